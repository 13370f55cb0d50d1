//! One stream's command queues, and enqueuing on them.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use once_cell::sync::OnceCell;
use opencl3::command_queue as cl;
use parking_lot::Mutex;

use super::event::WeakEvent;
use super::hooks::Fault;
use super::{Device, Driver, Event, Fence, Handle};
use crate::error::{Error, Result};

/// Each is in order. They are apart so that successive frames' transfers overlap.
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
    /// Keeps the numbers in the driver's order.
    turn: Mutex<()>,
}

impl CommandQueue {
    fn new(device: &Device) -> Result<Arc<Self>> {
        // SAFETY: the context was made for this device.
        let handle = unsafe { cl::create_command_queue(device.context.0, device.info.id.0, 0) }
            .map_err(device.failed_to("make a queue"))?;
        Ok(Arc::new(Self { handle: Handle(handle), enqueued: 0.into(), flushed: 0.into(), turn: Mutex::default() }))
    }

    /// Makes sure that this command runs. One flush serves every command before it, so none is repeated.
    pub(super) fn flush_through(&self, number: u64, device: &Device) -> Result<(), i32> {
        if self.flushed.load(SeqCst) < number {
            let enqueued = self.enqueued.load(SeqCst);
            device.hooks.fault(Fault::Flush).and_then(|()| cl::flush(self.handle.0))?;
            self.flushed.fetch_max(enqueued, SeqCst);
        }
        Ok(())
    }

    pub(super) fn ends_with(&self, number: u64) -> bool {
        self.enqueued.load(SeqCst) == number
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver keeps the queue until its commands have ended.
        let _ = unsafe { cl::release_command_queue(self.handle.0) };
    }
}

/// The queues of one stream, so that it never stands behind another. A chain of elements shares them.
pub struct Queues {
    pub device: Arc<Device>,
    /// Each is made when first used.
    queues: [OnceCell<Arc<CommandQueue>>; 3],
    /// Where a long wait looks for a failure that it may stand behind.
    recent: Mutex<Vec<WeakEvent>>,
    /// The first failure that the driver reported.
    pub(super) failure: OnceLock<Error>,
}

impl Queues {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self {
            device: device.clone(),
            queues: Default::default(),
            recent: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    fn queue(&self, queue: Queue) -> Result<&Arc<CommandQueue>> {
        let make = || CommandQueue::new(&self.device);
        match (queue, self.device.info.driver) {
            (Queue::Kernel, Driver::Pocl) => self.device.common_kernel_queue.get_or_try_init(make),
            _ => self.queues[queue as usize].get_or_try_init(make),
        }
    }

    /// Enqueues one command behind `after`. It may not start until its event is flushed, polled or waited for.
    pub(super) fn enqueue(
        self: &Arc<Self>,
        queue: Queue,
        action: &'static str,
        after: &Fence,
        command: impl FnOnce(*mut c_void, u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event> {
        let (device, queue) = (&self.device, self.queue(queue)?);
        let mut waits = after.running_outside(queue);
        waits.extend(device.hooks.blockage(device.context));
        let list = if waits.is_empty() { ptr::null() } else { waits.as_ptr() };

        let turn = queue.turn.lock();
        let handle = device
            .hooks
            .fault(Fault::Enqueue)
            .and_then(|()| device.hooks.loss())
            .and_then(|()| command(queue.handle.0, waits.len() as u32, list))
            .map_err(device.failed_to(action))?;
        let number = queue.enqueued.fetch_add(1, SeqCst) + 1;
        drop(turn);

        let event = Event::new(self.clone(), queue.clone(), number, Handle(handle), action);
        let mut recent = self.recent.lock();
        if recent.len() == recent.capacity() {
            recent.retain(WeakEvent::is_alive);
            recent.reserve(16);
        }
        recent.push(event.downgrade());
        Ok(event)
    }

    /// Polls every command that may still run, and returns the first failure of any.
    pub(super) fn find_failure(&self) -> Option<&Error> {
        let events: Vec<_> = self.recent.lock().iter().filter_map(WeakEvent::upgrade).collect();
        for event in events {
            event.outcome();
        }
        self.failure.get()
    }
}
