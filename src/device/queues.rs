//! One stream's command queues, and enqueuing on them.

use std::ffi::c_void;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::command_queue::CommandQueue;
use super::context::{Action, Status};
use super::event::History;
use super::{Device, Driver, Event, Fence};
use crate::error::Result;

/// Each queue is in order. There are three, so that one frame's upload overlaps another's kernels and a third's download.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Upload,
    Kernel,
    Download,
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Upload, Self::Kernel, Self::Download];
}

/// Each stream has queues of its own, so that it never waits behind another. A chain of elements shares them.
pub struct Queues {
    pub device: Arc<Device>,
    /// Each is made when it is first used.
    queues: [OnceCell<Arc<CommandQueue>>; 3],
    history: Arc<History>,
}

impl Queues {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), queues: Default::default(), history: History::new(device) })
    }

    fn queue(&self, queue: Queue) -> Result<&Arc<CommandQueue>> {
        let make = || CommandQueue::new(&self.device);
        match (queue, self.device.info.driver) {
            (Queue::Kernel, Driver::Pocl) => self.device.common_kernel_queue.get_or_try_init(make),
            _ => self.queues[queue as usize].get_or_try_init(make),
        }
    }

    /// Whether the next launch should ask the driver for an event. See `CommandQueue`.
    pub(super) fn launch_wants_event(&self) -> Result<bool> {
        Ok(self.queue(Queue::Kernel)?.wants_event())
    }

    /// Enqueues one command behind `after`. It may not start until its event is flushed, polled or waited for.
    ///
    /// `command` calls the driver with the queue's handle and the length and address of a wait list. It returns
    /// the command's event, which for a launch may be null.
    pub(super) fn enqueue(
        &self,
        queue: Queue,
        action: Action,
        after: &Fence,
        command: impl FnOnce(*mut c_void, u32, *const *mut c_void) -> Status<*mut c_void>,
    ) -> Result<Event> {
        let (device, queue) = (&self.device, self.queue(queue)?);
        let waits = after.wait_list_for(queue);
        let (slot, number) = queue
            .add(|handle| device.context.enqueue(action, waits, |count, waits| command(handle, count, waits)))
            .map_err(device.failed_to(action.description()))?;
        Ok(self.history.record(queue, number, action, slot))
    }
}
