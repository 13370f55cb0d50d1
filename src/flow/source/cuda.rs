//! A frame in CUDA's memory on the same GPU. It is copied within the GPU, so its owner has it back at once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Opened, Source, in_buffer};
use crate::device::cuda::{CudaFrame, SharedBuffer};
use crate::device::{Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;
use crate::log::log;

const MOST_COPIES: usize = 4;
const COPY_TIME: std::time::Duration = std::time::Duration::from_micros(100);

/// The shared buffers that one stream's frames are copied to, oldest first.
#[derive(Default)]
pub struct Copies(VecDeque<Arc<SharedBuffer>>);

struct Copied {
    queues: Arc<Queues>,
    /// `None` once OpenCL has released it.
    acquired: Option<Arc<SharedBuffer>>,
}

/// Returns `None` unless the frame is in CUDA memory on this GPU. One on another GPU is then mapped to the host.
pub(super) fn open(
    queues: &Arc<Queues>,
    buffer: &gst::BufferRef,
    planes: &[PlaneBytes],
    Copies(copies): &mut Copies,
) -> Result<Option<Opened<'static>>> {
    if buffer.iter_memories().next().and_then(CudaFrame::of).is_none() {
        return Ok(None);
    }
    let Some((frame, cuda)) = CudaFrame::readable_by(&queues.device, buffer) else {
        log!(Info, "input is in CUDA memory that this device cannot share, so it goes through the host");
        return Ok(None);
    };
    log!(Log, "input is in CUDA memory");

    let size = planes.iter().map(|plane| plane.extent.end).max().unwrap_or(0);
    copies.retain(|copy| copy.buffer.size() >= size);
    let is_full = copies.len() == MOST_COPIES;
    let copy =
        match copies.pop_front_if(|oldest| is_full || oldest.buffer.uses(&[Queue::Kernel]).is_done().unwrap_or(true)) {
            Some(oldest) => oldest,
            None => Arc::new(SharedBuffer::new(&queues.device, cuda, size)?),
        };
    copy.release(queues)?.wait()?;
    let copied = copy.start_copy(&frame, 0..size)?;
    // The copy has only just started, so a poll now would be wasted.
    std::thread::sleep(COPY_TIME);
    copied.wait()?;
    copies.push_back(copy.clone());
    Ok(Some(Opened {
        planes: planes.iter().map(|plane| in_buffer(plane, &copy.buffer)).collect(),
        ready: copy.acquire(queues)?,
        source: Box::new(Copied { queues: queues.clone(), acquired: Some(copy) }),
    }))
}

impl Source for Copied {
    fn finish(&mut self, _: &Fence) -> Result<Fence> {
        self.acquired.take().map_or(Ok(Fence::default()), |copy| copy.release(&self.queues))
    }
}

impl Drop for Copied {
    /// After an error, `finish` is never called.
    fn drop(&mut self) {
        let _ = self.finish(&Fence::default());
    }
}
