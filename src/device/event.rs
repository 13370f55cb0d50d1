//! Commands in flight, and how they ended.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock, Weak};

use opencl3::event as cl;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::hooks::Fault;
use super::queues::CommandQueue;
use super::{Device, Handle, Queues, waiting};
use crate::error::Result;

#[derive(Clone)]
pub struct Event(Arc<Command>);

pub(super) struct WeakEvent(Weak<Command>);

struct Command {
    stream: Arc<Queues>,
    queue: Arc<CommandQueue>,
    /// Its place in that queue.
    number: u64,
    handle: Handle,
    action: &'static str,
    /// A failure that the driver's status will not show.
    injected_failure: Result<(), i32>,
    outcome: OnceLock<Result<()>>,
}

impl Event {
    pub(super) fn new(
        stream: Arc<Queues>,
        queue: Arc<CommandQueue>,
        number: u64,
        handle: Handle,
        action: &'static str,
    ) -> Self {
        let injected_failure = stream.device.hooks.fault(Fault::Event);
        Self(Arc::new(Command { stream, queue, number, handle, action, injected_failure, outcome: OnceLock::new() }))
    }

    pub(super) fn downgrade(&self) -> WeakEvent {
        WeakEvent(Arc::downgrade(&self.0))
    }

    pub(super) fn device(&self) -> &Device {
        &self.0.stream.device
    }

    pub(super) fn handle(&self) -> *mut c_void {
        self.0.handle.0
    }

    /// Whether `other` ends after this anyway.
    pub(super) fn precedes(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.queue, &other.0.queue) && self.0.number < other.0.number
    }

    pub(super) fn is_last_in_queue(&self) -> bool {
        self.0.queue.ends_with(self.0.number)
    }

    /// Starts the command now. If that fails, the next poll tries again and reports it.
    pub(super) fn flush(&self) {
        let _ = self.0.queue.flush_through(self.0.number, self.device());
    }

    fn status(&self) -> i32 {
        cl::get_event_info(self.handle(), cl::CL_EVENT_COMMAND_EXECUTION_STATUS).map_or_else(|code| code, i32::from)
    }

    /// Polls the driver. `None` while the command has not ended.
    pub(super) fn outcome(&self) -> Option<&Result<()>> {
        let (command, device) = (&*self.0, self.device());
        command.outcome.get().or_else(|| {
            let ended = |outcome: Result<(), i32>| {
                command.outcome.get_or_init(|| outcome.map_err(device.failed_to(command.action)))
            };
            if let Err(code) = command.queue.flush_through(command.number, device) {
                // The command is still queued, and must end before its memory is given up.
                let _ = cl::wait_for_events(&[self.handle()]);
                return Some(ended(Err(code)));
            }
            match self.status() {
                // A poll is no synchronisation point. This wait is one, and returns at once.
                cl::CL_COMPLETE => Some(ended(cl::wait_for_events(&[self.handle()]).and(command.injected_failure))),
                code @ ..0 => {
                    let outcome = ended(Err(code));
                    outcome.as_ref().err().map(|error| command.stream.failure.set(error.clone()));
                    Some(outcome)
                }
                _ => None,
            }
        })
    }

    /// Ends a command that has not started, if its stream has failed: what stands behind a failure may never run.
    pub(super) fn abandon_if_stuck(&self) {
        if let Some(failure) = self.0.stream.find_failure().filter(|_| self.status() > cl::CL_RUNNING) {
            self.0.outcome.get_or_init(|| Err(failure.clone()));
        }
    }

    /// Whether a wait has given up on the command, and the driver still has not ended it.
    fn is_stuck(&self) -> bool {
        self.0.outcome.get().is_some_and(Result::is_err) && self.status() > cl::CL_COMPLETE
    }

    pub fn wait(&self) -> Result<()> {
        waiting::wait(self, self)
    }
}

impl WeakEvent {
    pub(super) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub(super) fn upgrade(&self) -> Option<Event> {
        self.0.upgrade().map(Event)
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { cl::release_event(self.handle.0) };
    }
}

/// Host memory that commands behind a failure may still touch, with those commands.
#[derive(Default)]
pub(super) struct StuckMemory(Mutex<Vec<(Fence, Box<dyn Send>)>>);

impl StuckMemory {
    pub(super) fn free_what_has_ended(&self) {
        let ended: Vec<_> = self.0.lock().extract_if(.., |(fence, _)| !fence.0.iter().any(Event::is_stuck)).collect();
        // Freeing memory may leave more here, so it happens without the lock.
        drop(ended);
    }
}

/// Commands that something depends on, in the order that they were enqueued.
#[derive(Clone, Default)]
pub struct Fence(SmallVec<[Event; 6]>);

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

    /// Fails if one has been seen to fail. It does not ask the driver.
    pub fn check(&self) -> Result<()> {
        self.0.iter().filter_map(|event| event.0.outcome.get()).try_for_each(Clone::clone)
    }

    /// Stops at the first failure.
    pub fn wait(&self) -> Result<()> {
        self.0.last().map_or(Ok(()), |goal| self.0.iter().try_for_each(|event| waiting::wait(event, goal)))
    }

    /// Waits for all the commands, whether they work or not.
    pub fn settle(&self) {
        for event in &self.0 {
            let _ = event.wait();
        }
    }

    /// Drops host memory that the commands read or write, once they cannot touch it any more.
    ///
    /// A command that a wait has given up on is still queued, and the driver may yet run it. Its memory is then left
    /// with the device, which frees it if the command ever ends.
    pub fn settle_and_drop(&self, memory: impl Send + 'static) {
        self.settle();
        let stuck: Self = self.0.iter().filter(|event| event.is_stuck()).cloned().collect();
        if let Some(first) = stuck.0.first().cloned() {
            first.device().stuck_memory.0.lock().push((stuck, Box::new(memory)));
        }
    }

    /// What a command on `queue` has to wait for. Ended commands are left out, since PoCL hangs behind a failed one.
    pub(super) fn running_outside(&self, queue: &Arc<CommandQueue>) -> Vec<*mut c_void> {
        let others = self.0.iter().filter(|event| !Arc::ptr_eq(&event.0.queue, queue));
        others.filter(|event| event.outcome().is_none()).map(Event::handle).collect()
    }
}

impl FromIterator<Event> for Fence {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        Self(events.into_iter().collect())
    }
}

impl From<Event> for Fence {
    fn from(event: Event) -> Self {
        Self::from_iter([event])
    }
}
