//! Commands in flight, and how they ended.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock, Weak};

use opencl3::event as cl;
use parking_lot::Mutex;

use super::Device;
use super::command_queue::{CommandQueue, DriverEvent, EventSlot};
use super::context::{Action, Status};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Event(Arc<Command>);

struct Command {
    history: Arc<History>,
    queue: Arc<CommandQueue>,
    /// The command's place in that queue.
    number: u64,
    action: Action,
    slot: EventSlot,
    injected_failure: Status,
    outcome: OnceLock<Result<()>>,
}

/// One stream's commands. A command behind a failed one may never run, so a long wait looks here for such a failure.
pub(super) struct History {
    device: Arc<Device>,
    recent: Mutex<Vec<Weak<Command>>>,
    first_failure: OnceLock<Error>,
}

impl History {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), recent: Mutex::default(), first_failure: OnceLock::new() })
    }

    pub fn record(self: &Arc<Self>, queue: &Arc<CommandQueue>, number: u64, action: Action, slot: EventSlot) -> Event {
        let (history, queue, injected_failure) = (self.clone(), queue.clone(), self.device.context.injected_failure());
        let command =
            Arc::new(Command { history, queue, number, action, slot, injected_failure, outcome: OnceLock::new() });
        let mut recent = self.recent.lock();
        if recent.len() == recent.capacity() {
            recent.retain(|command| command.strong_count() > 0);
            recent.reserve(16);
        }
        recent.push(Arc::downgrade(&command));
        Event(command)
    }

    /// Polls every command that may still run, and returns the first failure of any.
    fn find_failure(&self) -> Option<&Error> {
        let commands: Vec<_> = self.recent.lock().iter().filter_map(Weak::upgrade).collect();
        for command in commands {
            Event(command).outcome();
        }
        self.first_failure.get()
    }
}

impl Event {
    pub(super) fn device(&self) -> &Device {
        &self.0.history.device
    }

    fn driver_event(&self) -> Status<&DriverEvent> {
        self.0.queue.event_in(&self.0.slot, &self.device().context).as_ref().map_err(|&code| code)
    }

    /// For a command that a poll has found to be still running, which therefore has a driver's event.
    pub(super) fn handle(&self) -> *mut c_void {
        self.driver_event().map_or(std::ptr::null_mut(), |event| event.handle.0)
    }

    pub(super) fn is_in(&self, queue: &Arc<CommandQueue>) -> bool {
        Arc::ptr_eq(&self.0.queue, queue)
    }

    pub(super) fn shares_queue_with(&self, other: &Self) -> bool {
        self.is_in(&other.0.queue)
    }

    /// Whether `other` is sure to end after this.
    pub(super) fn precedes(&self, other: &Self) -> bool {
        self.shares_queue_with(other) && self.0.number < other.0.number
    }

    pub(super) fn is_last_in_queue(&self) -> bool {
        self.0.queue.ends_with(self.0.number)
    }

    /// Sends the command to the device now. If that fails, the next poll tries again and reports it.
    pub(super) fn flush(&self) {
        let _ = self.0.queue.flush_through(self.0.number, &self.device().context);
    }

    fn status(&self) -> i32 {
        let query = |event: &DriverEvent| cl::get_event_info(event.handle.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS);
        self.driver_event().and_then(query).map_or_else(|code| code, i32::from)
    }

    /// What an earlier poll has found. This does not ask the driver.
    pub(super) fn known_outcome(&self) -> Option<&Result<()>> {
        self.0.outcome.get()
    }

    pub(super) fn has_worked(&self) -> bool {
        self.known_outcome().is_some_and(Result::is_ok)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.known_outcome().is_some_and(Result::is_err)
    }

    /// Polls the driver. `None` while the command has not ended.
    pub(super) fn outcome(&self) -> Option<&Result<()>> {
        let (command, device) = (&*self.0, self.device());
        self.known_outcome().or_else(|| {
            let ended = |status: Status| {
                command.outcome.get_or_init(|| status.map_err(device.failed_to(command.action.description())))
            };
            if let Ok(event) = self.driver_event()
                && let Err(code) = command.queue.flush_through(event.number, &device.context)
            {
                // The command is still queued, and must end before its memory is given up.
                let _ = cl::wait_for_events(&[self.handle()]);
                return Some(ended(Err(code)));
            }
            match self.status() {
                // OpenCL makes results visible after a wait, but not after a poll. This wait returns at once.
                cl::CL_COMPLETE => Some(ended(cl::wait_for_events(&[self.handle()]).and(command.injected_failure))),
                code @ ..0 => {
                    let outcome = ended(Err(code));
                    outcome.as_ref().err().map(|error| command.history.first_failure.set(error.clone()));
                    Some(outcome)
                }
                _ => None,
            }
        })
    }

    /// Gives up on a command that has not started if its stream has failed, since it may then never start.
    pub(super) fn abandon_if_stuck(&self) {
        if let Some(failure) = self.0.history.find_failure().filter(|_| self.status() > cl::CL_RUNNING) {
            self.0.outcome.get_or_init(|| Err(failure.clone()));
        }
    }

    /// Whether a wait has given up on the command, and the driver still has not ended it.
    pub(super) fn is_stuck(&self) -> bool {
        self.has_failed() && self.status() > cl::CL_COMPLETE
    }
}
