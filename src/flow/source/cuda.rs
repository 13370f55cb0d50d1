//! A frame in CUDA's memory on the same GPU. It is copied within the GPU, so its owner has it back at once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Opened, Source, in_buffer};
use crate::device::cuda::SharedBuffer;
use crate::device::{CAT, Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;

/// These three are from GStreamer's `gstcudamemory.h`, which has no Rust binding.
const MEMORY_TYPE: &str = "gst.cuda.memory";
const MAP_DEVICE_POINTER: u32 = gst::ffi::GST_MAP_FLAG_LAST << 1;
const NEEDS_SYNC: u32 = gst::ffi::GST_MEMORY_FLAG_LAST << 2;

const MOST_COPIES: usize = 4;

/// Oldest first.
#[derive(Default)]
pub struct Copies(VecDeque<Arc<SharedBuffer>>);

struct Copied {
    queues: Arc<Queues>,
    copy: Arc<SharedBuffer>,
}

/// The device pointer, which lasts as long as the memory.
fn address_of(memory: &gst::MemoryRef) -> Option<u64> {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: a map that succeeds fills `info`.
    unsafe {
        let flags = gst::ffi::GST_MAP_READ | MAP_DEVICE_POINTER;
        (gst::ffi::gst_memory_map(memory.as_mut_ptr(), info.as_mut_ptr(), flags) != 0).then(|| {
            let address = info.assume_init_ref().data as u64;
            gst::ffi::gst_memory_unmap(memory.as_mut_ptr(), info.as_mut_ptr());
            address
        })
    }
}

/// `None` for any other frame. One on another GPU maps to the host, as any foreign memory does.
pub(super) fn open(
    queues: &Arc<Queues>,
    buffer: &gst::BufferRef,
    planes: &[PlaneBytes],
    Copies(copies): &mut Copies,
) -> Result<Option<Opened<'static>>> {
    let memory = buffer.iter_memories().next().filter(|memory| buffer.n_memory() == 1 && memory.is_type(MEMORY_TYPE));
    let found = memory.and_then(|memory| Some((memory, queues.device.cuda()?, address_of(memory)?)));
    let Some((memory, cuda, address)) = found.filter(|(_, cuda, address)| cuda.holds(*address)) else {
        return Ok(None);
    };
    gst::log!(CAT, "input is in CUDA's memory");

    let size = planes.iter().map(|plane| plane.extent.end).max().unwrap_or(0);
    copies.retain(|copy| copy.buffer.size() >= size);
    let is_full = copies.len() == MOST_COPIES;
    let copy =
        match copies.pop_front_if(|oldest| is_full || oldest.buffer.uses(&[Queue::Kernel]).is_done().unwrap_or(true)) {
            Some(oldest) => oldest,
            None => Arc::new(SharedBuffer::new(&queues.device, cuda, size)?),
        };
    // SAFETY: the memory is alive. The bindings drop flags that they do not know.
    let is_pending = unsafe { (*memory.as_ptr()).mini_object.flags } & NEEDS_SYNC != 0;
    copy.fill(address, size, is_pending)?;
    copies.push_back(copy.clone());
    Ok(Some(Opened {
        planes: planes.iter().map(|plane| in_buffer(plane, &copy.buffer)).collect(),
        ready: copy.acquire(queues)?.into(),
        source: Box::new(Copied { queues: queues.clone(), copy }),
    }))
}

impl Source for Copied {
    fn finish(&mut self, _: &Fence) -> Result<Fence> {
        Ok(self.copy.release(&self.queues)?.into())
    }
}
