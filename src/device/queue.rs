//! A device's queues, and enqueuing on them.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use opencl3::command_queue as cl;

use super::hooks::{Fault, Hooks};
use super::{Device, DeviceInfo, Event, Fence, Handle, failed_to};
use crate::error::Result;

/// The three in-order queues that every element on a device shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Upload,
    Kernel,
    Download,
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Upload, Self::Kernel, Self::Download];
}

/// Commands are numbered from 1, as they are enqueued.
pub(super) struct CommandQueue {
    handle: Handle,
    enqueued: AtomicU64,
    flushed: AtomicU64,
}

impl CommandQueue {
    pub(super) fn new(context: Handle, device: &DeviceInfo) -> Result<Self> {
        // SAFETY: the context was made for this device.
        let handle =
            unsafe { cl::create_command_queue(context.0, device.id.0, 0) }.map_err(failed_to("make a queue"))?;
        Ok(Self { handle: Handle(handle), enqueued: 0.into(), flushed: 0.into() })
    }

    /// Makes sure that this command runs. One flush serves every command before it, so none is repeated.
    pub(super) fn flush_through(&self, number: u64, hooks: &Hooks) -> Result<(), i32> {
        if self.flushed.load(SeqCst) < number {
            let enqueued = self.enqueued.load(SeqCst);
            hooks.fault(Fault::Flush).and_then(|()| cl::flush(self.handle.0))?;
            self.flushed.fetch_max(enqueued, SeqCst);
        }
        Ok(())
    }

    pub(super) fn ends_with(&self, number: u64) -> bool {
        self.enqueued.load(SeqCst) == number
    }
}

impl Device {
    /// Enqueues one command behind `after`. It may not start until its event is flushed, polled or waited for.
    pub(super) fn enqueue(
        &'static self,
        queue: Queue,
        action: &'static str,
        after: &Fence,
        command: impl FnOnce(*mut c_void, u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event> {
        let CommandQueue { handle, enqueued, .. } = &self.queues[queue as usize];
        let waits = after.running_outside(queue);
        let list = if waits.is_empty() { ptr::null() } else { waits.as_ptr() };
        let event = self
            .hooks
            .fault(Fault::Enqueue)
            .and_then(|()| command(handle.0, waits.len() as u32, list))
            .map_err(failed_to(action))?;
        let number = enqueued.fetch_add(1, SeqCst) + 1;
        Ok(Event::new(self, Handle(event), (queue, number), action))
    }
}
