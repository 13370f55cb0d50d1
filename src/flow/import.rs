//! Taking many frames out of CUDA's memory at once, for frames that more than one job will read.
//!
//! A job does the same for a single frame in `source/cuda.rs`. But it waits for each copy in turn, and beside a busy
//! model each wait lasts until the GPU next switches between contexts.

use std::sync::Arc;

use crate::device::Queues;
use crate::device::cuda::{CudaFrame, FrameCopy};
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

/// The storage that some frames were copied to.
pub struct Imported(Arc<Lease>);

impl Importer {
    pub fn new(queues: &Arc<Queues>) -> Self {
        let pages = Recycler::new(PAGE, &Arc::default());
        pages.expect_cuda_maps();
        Self { queues: queues.clone(), pages }
    }

    /// Replaces each buffer that is in CUDA's memory on this GPU by a copy in the plugin's own, with the same metas.
    pub fn import<'a>(&self, buffers: impl Iterator<Item = &'a mut gst::Buffer>) -> Result<Option<Imported>> {
        let readable = |buffer: &gst::Buffer| CudaFrame::readable_by(&self.queues.device, buffer).is_some();
        let mut buffers: Vec<_> = buffers.filter(|buffer| readable(buffer)).collect();
        let (mut copies, mut size) = (Vec::new(), 0);
        for (frame, _) in buffers.iter().filter_map(|buffer| CudaFrame::readable_by(&self.queues.device, buffer)) {
            let to = size..size + frame.size();
            size = to.end.next_multiple_of(ALIGNMENT);
            copies.push(FrameCopy { frame, to });
        }
        if copies.is_empty() {
            return Ok(None);
        }
        let lease = Arc::new(self.pages.lease(&self.queues, size.div_ceil(PAGE)));
        lease.storage().fill_from_cuda(&copies)?;

        let (memory, places) =
            (memory::wrap(lease.clone()), copies.into_iter().map(|copy| copy.to).collect::<Vec<_>>());
        for (buffer, place) in buffers.iter_mut().zip(places) {
            let mut copy = memory::buffer_with(memory.share(place));
            // GStreamer copies a video meta only together with the memory, so each meta is asked itself.
            let times_and_flags = gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS;
            buffer.copy_into(copy.make_mut(), times_and_flags, ..).map_err(|error| Error::input(error.to_string()))?;
            for meta in buffer.iter_meta::<gst::Meta>() {
                let _ = meta.transform(copy.make_mut(), &gst::meta::MetaTransformCopy::new(..));
            }
            **buffer = copy;
        }
        Ok(Some(Imported(lease)))
    }
}

impl Drop for Imported {
    /// The hand-over then has until the storage is next filled to end. If it fails, it is tried again there.
    fn drop(&mut self) {
        let _ = self.0.storage().release_to_cuda();
    }
}
