//! Commands in flight, and waiting for them without spinning.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use opencl3::event as cl;

use super::{Device, Handle, Queue, failed_to};
use crate::error::Result;

const SHORTEST_SLEEP: Duration = Duration::from_micros(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Event(Arc<Command>);

struct Command {
    device: &'static Device,
    handle: Handle,
    queue: Queue,
    action: &'static str,
    /// A failure that the driver's status will not show.
    hidden_failure: Result<(), i32>,
    outcome: OnceLock<Result<()>>,
}

impl Event {
    pub(super) fn new(
        device: &'static Device,
        handle: Handle,
        queue: Queue,
        action: &'static str,
        hidden_failure: Result<(), i32>,
    ) -> Self {
        Self(Arc::new(Command { device, handle, queue, action, hidden_failure, outcome: OnceLock::new() }))
    }

    /// `None` while the command has not ended.
    fn outcome(&self) -> Option<&Result<()>> {
        let command = &*self.0;
        command.outcome.get().or_else(|| {
            let status = cl::get_event_info(command.handle.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS);
            let outcome = match status.map_or_else(|code| code, i32::from) {
                cl::CL_COMPLETE => command.hidden_failure,
                code @ ..0 => Err(code),
                _ => return None,
            };
            Some(command.outcome.get_or_init(|| outcome.map_err(failed_to(command.action))))
        })
    }

    pub fn wait(&self) -> Result<()> {
        let start = Instant::now();
        loop {
            if let Some(outcome) = self.outcome() {
                return outcome.clone();
            }
            // A CPU driver sleeps in its own wait. NVIDIA's spins a core, and its callbacks come late.
            if !(self.0.device.is_cpu() && cl::wait_for_events(&[self.0.handle.0]).is_ok()) {
                static K: once_cell::sync::Lazy<[usize; 2]> =
                    once_cell::sync::Lazy::new(|| [crate::ops::knob("SLACK", 0), crate::ops::knob("SLEEP", 10)]); //TEMP
                if K[0] > 0 {
                    unsafe {
                        libc::prctl(libc::PR_SET_TIMERSLACK, K[0]);
                    }
                } //TEMP
                std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(K[1] as u64), LONGEST_SLEEP));
            }
        }
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { cl::release_event(self.handle.0) };
    }
}

/// Commands that something depends on, in the order that they were enqueued.
#[derive(Clone, Default)]
pub struct Fence(Vec<Event>);

impl Fence {
    pub fn push(&mut self, event: Event) {
        self.0.push(event);
    }

    pub fn join(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Whether all have ended. Fails as soon as one is known to have failed.
    pub fn is_done(&self) -> Result<bool> {
        for event in &self.0 {
            match event.outcome() {
                Some(outcome) => outcome.clone()?,
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Stops at the first failure, since what stands behind a failed command may never run.
    pub fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(Event::wait)
    }

    /// Waits until none of the commands touches memory any more, whether they worked or not.
    pub fn settle(&self) {
        for event in &self.0 {
            let _ = event.wait();
        }
    }

    /// What a command on `queue` has to wait for. Ended commands are left out, failed ones too.
    pub(super) fn running_outside(&self, queue: Queue) -> Vec<*mut c_void> {
        let others = self.0.iter().filter(|event| event.0.queue != queue);
        static K: once_cell::sync::Lazy<usize> = once_cell::sync::Lazy::new(|| crate::ops::knob("NOPOLL", 0)); //TEMP
        others
            .filter(|event| if *K == 1 { event.0.outcome.get().is_none() } else { event.outcome().is_none() })
            .map(|event| event.0.handle.0)
            .collect()
    }
}

impl FromIterator<Event> for Fence {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        Self(events.into_iter().collect())
    }
}

impl From<Event> for Fence {
    fn from(event: Event) -> Self {
        Self(vec![event])
    }
}
