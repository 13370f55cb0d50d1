//! Commands in flight, and waiting for them without spinning.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use opencl3::event as cl;

use super::hooks::Fault;
use super::{CommandQueue, Device, Handle, Queue, failed_to};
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
    /// Its place in that queue.
    number: u64,
    /// A failure that the driver's status will not show.
    injected_failure: Result<(), i32>,
    outcome: OnceLock<Result<()>>,
}

impl Event {
    pub(super) fn new(
        device: &'static Device,
        handle: Handle,
        (queue, number): (Queue, u64),
        action: &'static str,
    ) -> Self {
        let injected_failure = device.hooks.fault(Fault::Event);
        Self(Arc::new(Command { device, handle, queue, action, number, injected_failure, outcome: OnceLock::new() }))
    }

    fn queue(&self) -> &CommandQueue {
        &self.0.device.queues[self.0.queue as usize]
    }

    /// Starts the command now. If that fails, the next poll tries again and reports it.
    pub(super) fn flush(&self) {
        let _ = self.queue().flush_through(self.0.number, &self.0.device.hooks);
    }

    /// `None` while the command has not ended.
    fn outcome(&self) -> Option<&Result<()>> {
        let command = &*self.0;
        command.outcome.get().or_else(|| {
            let status = self
                .queue()
                .flush_through(command.number, &command.device.hooks)
                // The command is still queued, and must end before its memory is given up.
                .or_else(|code| cl::wait_for_events(&[command.handle.0]).and(Err(code)))
                .and_then(|()| cl::get_event_info(command.handle.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS));
            let outcome = match status.map_or_else(|code| code, i32::from) {
                // A poll is no synchronisation point. This wait is one, and returns at once.
                cl::CL_COMPLETE => cl::wait_for_events(&[command.handle.0]).and(command.injected_failure),
                code @ ..0 => Err(code),
                _ => return None,
            };
            Some(command.outcome.get_or_init(|| outcome.map_err(failed_to(command.action))))
        })
    }

    pub fn wait(&self) -> Result<()> {
        self.wait_on_the_way_to(self)
    }

    fn wait_on_the_way_to(&self, goal: &Self) -> Result<()> {
        let (start, mut punctual) = (Instant::now(), None);
        loop {
            if let Some(outcome) = self.outcome() {
                return outcome.clone();
            }
            // A CPU driver sleeps in its own wait. NVIDIA's spins a core, and its callbacks come late.
            if self.0.device.is_cpu() && cl::wait_for_events(&[self.0.handle.0]).is_ok() {
                continue;
            }
            // With nothing queued behind the goal, the device stands idle while this oversleeps.
            if goal.queue().ends_with(goal.0.number) {
                punctual.get_or_insert_with(Punctual::begin);
            }
            std::thread::sleep((start.elapsed() / 16).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
        }
    }
}

/// While it lasts, this thread's sleeps end on time. Linux lets them run 50 µs over by default.
struct Punctual {
    #[cfg(target_os = "linux")]
    usual_slack: libc::c_int,
}

impl Punctual {
    fn begin() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            // SAFETY: these calls take no pointers.
            usual_slack: unsafe {
                let usual = libc::prctl(libc::PR_GET_TIMERSLACK);
                libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong);
                usual
            },
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Punctual {
    fn drop(&mut self) {
        // SAFETY: this call takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, self.usual_slack.max(0) as libc::c_ulong) };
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
        self.0.last().map_or(Ok(()), |goal| self.0.iter().try_for_each(|event| event.wait_on_the_way_to(goal)))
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
        others.filter(|event| event.outcome().is_none()).map(|event| event.0.handle.0).collect()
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
