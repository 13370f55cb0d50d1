//! One in-order OpenCL queue. It numbers its commands from 1, so that their order is known without asking the driver.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use opencl3::command_queue as cl;
use parking_lot::Mutex;

use super::context::{Context, Status};
use super::{Device, Handle};
use crate::error::Result;

pub(super) struct CommandQueue {
    handle: Handle,
    /// The number of the newest command.
    enqueued: AtomicU64,
    /// The number of the newest command that has been sent to the device.
    flushed: AtomicU64,
    /// Held while a command is enqueued, so that the numbers are in the driver's order.
    enqueuing: Mutex<()>,
}

impl CommandQueue {
    pub fn new(device: &Device) -> Result<Arc<Self>> {
        // SAFETY: the context was made for this device.
        let handle = unsafe { cl::create_command_queue(device.context.handle.0, device.info.id.0, 0) }
            .map_err(device.failed_to("make a queue"))?;
        Ok(Arc::new(Self {
            handle: Handle(handle),
            enqueued: 0.into(),
            flushed: 0.into(),
            enqueuing: Mutex::default(),
        }))
    }

    /// `enqueue` gets the queue's handle. Returns its result and the command's number.
    pub fn add<T>(&self, enqueue: impl FnOnce(*mut c_void) -> Status<T>) -> Status<(T, u64)> {
        let _enqueuing = self.enqueuing.lock();
        let (result, number) = (enqueue(self.handle.0)?, self.enqueued.load(Acquire) + 1);
        self.enqueued.store(number, Release);
        Ok((result, number))
    }

    /// Makes sure that this command is sent to the device. One flush sends every command before it, so none is repeated.
    pub fn flush_through(&self, number: u64, context: &Context) -> Status {
        if self.flushed.load(Acquire) < number {
            let enqueued = self.enqueued.load(Acquire);
            context.flush(self.handle)?;
            self.flushed.fetch_max(enqueued, Release);
        }
        Ok(())
    }

    pub fn ends_with(&self, number: u64) -> bool {
        self.enqueued.load(Acquire) == number
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver keeps the queue until its commands have ended.
        let _ = unsafe { cl::release_command_queue(self.handle.0) };
    }
}
