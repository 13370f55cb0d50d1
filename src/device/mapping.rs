//! A buffer as the host sees it.

use std::ptr;
use std::sync::Arc;

use opencl3::command_queue as cl;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use opencl3::types::CL_NON_BLOCKING;

use super::context::Action;
use super::{Buffer, Event, Fence, Handle, Queue, Queues};
use crate::error::Result;

/// Dropping it unmaps the buffer and waits for that.
pub struct Mapping {
    buffer: Arc<Buffer>,
    queues: Arc<Queues>,
    /// `None` once unmapped.
    address: Option<Handle>,
    pub writable: bool,
    pub ready: Event,
}

impl Mapping {
    /// Starts mapping the whole buffer.
    pub fn new(buffer: &Arc<Buffer>, queues: &Arc<Queues>, queue: Queue, writable: bool) -> Result<Self> {
        let flags = CL_MAP_READ | if writable { CL_MAP_WRITE } else { 0 };
        let (handle, size, mut address) = (buffer.handle.0, buffer.size(), ptr::null_mut());
        // SAFETY: the range is the buffer's own.
        let ready =
            buffer.enqueue(queues, queue, Action::Map, &buffer.uses(&Queue::ALL), |on, count, waits| unsafe {
                cl::enqueue_map_buffer(on, handle, CL_NON_BLOCKING, flags, 0, size, &mut address, count, waits)
            })?;
        Ok(Self { buffer: buffer.clone(), queues: queues.clone(), address: Some(Handle(address)), writable, ready })
    }

    /// Host memory that transfers can use at the link's full rate, ready for use.
    pub fn pinned(queues: &Arc<Queues>, size: usize) -> Result<Self> {
        let mapping = Self::new(&Buffer::on_host(&queues.device, size)?, queues, Queue::Download, true)?;
        mapping.ready.wait().map(|()| mapping)
    }

    /// Valid once `ready` has ended.
    pub fn address(&self) -> *mut u8 {
        self.address.map_or(ptr::null_mut(), |address| address.0.cast())
    }

    /// Starts handing the buffer back.
    pub fn unmap(mut self, queues: &Arc<Queues>, queue: Queue) -> Result<Event> {
        self.enqueue_unmap(queues, queue)
    }

    fn enqueue_unmap(&mut self, queues: &Arc<Queues>, queue: Queue) -> Result<Event> {
        let (buffer, address, after) = (&self.buffer, self.address().cast(), Fence::from(self.ready.clone()));
        // SAFETY: the address came from mapping this buffer, and is forgotten below.
        let event = buffer.enqueue(queues, queue, Action::Unmap, &after, |on, count, waits| unsafe {
            cl::enqueue_unmap_mem_object(on, buffer.handle.0, address, count, waits)
        })?;
        self.address = None;
        Ok(event)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.address.is_some() {
            // Waiting first keeps the unmap from holding up the stream's downloads.
            let _ = self.ready.wait();
            let _ = self.enqueue_unmap(&self.queues.clone(), Queue::Download).and_then(|event| event.wait());
        }
    }
}
