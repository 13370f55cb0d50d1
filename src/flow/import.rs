//! Taking many frames out of CUDA's memory at once, for frames that more than one job will read.
//!
//! A job does the same for a single frame in `source/cuda.rs`. But it waits for each copy in turn, and beside a busy
//! model each wait lasts until the GPU next switches between contexts.

use std::sync::Arc;

use crate::device::Queues;
use crate::device::cuda::{Checkpoint, CudaFrame};
use crate::error::{Error, Result};
use crate::memory::{self, Lease, Recycler};

/// CUDA shares memory in multiples of this.
const PAGE: usize = 2 << 20;
/// Frames start at multiples of this, so that their rows stay as aligned as they were.
const ALIGNMENT: usize = 256;

pub struct Importer {
    queues: Arc<Queues>,
    pages: Arc<Recycler>,
}

/// The storage that some frames are copied to.
pub struct Imported {
    lease: Arc<Lease>,
    /// The copies that have not been waited for, each with the buffer that it reads.
    copying: Vec<(Checkpoint, gst::Buffer)>,
}

impl Importer {
    pub fn new(queues: &Arc<Queues>) -> Self {
        let pages = Recycler::new(PAGE, &Arc::default());
        pages.expect_cuda_maps();
        Self { queues: queues.clone(), pages }
    }

    /// Replaces each buffer that is in CUDA's memory on this GPU by a copy in the plugin's own, with the same metas.
    /// The copies may only be read after `Imported::wait`.
    pub fn start<'a>(&self, buffers: impl Iterator<Item = &'a mut gst::Buffer>) -> Result<Option<Imported>> {
        let device = &self.queues.device;
        let buffers: Vec<_> = buffers.filter(|buffer| CudaFrame::readable_by(device, buffer).is_some()).collect();
        if buffers.is_empty() {
            return Ok(None);
        }
        let size: usize = buffers.iter().map(|buffer| buffer.size().next_multiple_of(ALIGNMENT)).sum();
        let lease = Arc::new(self.pages.lease(&self.queues, size.div_ceil(PAGE)));
        let (shared, memory) = (lease.storage().write_with_cuda()?, memory::wrap(lease.clone()));
        let (mut imported, mut start) = (Imported { lease: lease.clone(), copying: Vec::new() }, 0);
        for buffer in buffers {
            let (place, frame) =
                (start..start + buffer.size(), CudaFrame::of(buffer.peek_memory(0)).expect("it is readable"));
            start = place.end.next_multiple_of(ALIGNMENT);
            imported.copying.push((shared.start_copy(&frame, place.clone())?, buffer.clone()));
            *buffer = with_memory(buffer, memory.share(place))?;
        }
        Ok(Some(imported))
    }
}

/// A buffer with the same times, flags and metas.
fn with_memory(buffer: &gst::BufferRef, memory: gst::Memory) -> Result<gst::Buffer> {
    let (mut copy, times_and_flags) =
        (memory::buffer_with(memory), gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS);
    buffer.copy_into(copy.make_mut(), times_and_flags, ..).map_err(|error| Error::input(error.to_string()))?;
    // GStreamer copies a video meta only together with the memory, so each meta is asked itself.
    for meta in buffer.iter_meta::<gst::Meta>() {
        let _ = meta.transform(copy.make_mut(), &gst::meta::MetaTransformCopy::new(..));
    }
    Ok(copy)
}

impl Imported {
    /// Waits for all the copies, which gives the decoders their frames back.
    pub fn wait(&mut self) -> Result<()> {
        self.copying.drain(..).map(|(checkpoint, _source)| checkpoint.wait()).fold(Ok(()), Result::and)
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        let _ = self.wait();
        // The hand-over then has until the storage is next filled to end. If it fails, it is tried again there.
        let _ = self.lease.storage().release_to_cuda();
    }
}
