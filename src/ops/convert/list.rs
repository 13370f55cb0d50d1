//! What the kernels that take a list of pictures share: cutting it into launches, and getting it to the device.

use std::sync::Arc;

use crate::device::{Buffer, Extent, TableUploads};
use crate::error::{Result, get_or_try};
use crate::format::Format;
use crate::ops::frame_layout::FrameBuffers;
use crate::ops::{Launches, Picture};

/// OpenCL 1.2 has no pointers within buffers, so each source buffer of a list is an argument of its own.
pub const MOST_LISTED_BUFFERS: usize = 32;

/// Whether two pictures are made of one frame, which need its layout worked out only once.
pub fn share_frames(a: &&Picture, b: &&Picture) -> bool {
    std::ptr::eq(a.source, b.source) && std::ptr::eq(a.target, b.target)
}

/// The longest runs of the pictures whose sources lie in no more buffers than a launch takes.
pub fn split_into_launches<'a, 'b>(
    mut rest: &'a [&'b Picture<'b>],
    format: &'a Format,
) -> impl Iterator<Item = &'a [&'b Picture<'b>]> {
    std::iter::from_fn(move || {
        let mut sources = FrameBuffers::default();
        let fitting = rest.chunk_by(share_frames).take_while(|pictures| {
            sources.add_source(pictures[0].source, format);
            sources.extents.len() <= MOST_LISTED_BUFFERS
        });
        rest.split_off(..fitting.map(<[_]>::len).sum()).filter(|together| !together.is_empty())
    })
}

/// One buffer serves launch after launch, because its uploads go in the kernels' own queue.
#[derive(Default)]
pub struct ListBuffer {
    buffer: Option<Arc<Buffer>>,
    uploads: TableUploads,
}

impl ListBuffer {
    pub fn upload(&mut self, launches: &mut Launches, words: Vec<u32>) -> Result<Extent<'_>> {
        let bytes = 4 * words.len();
        self.buffer.take_if(|buffer| buffer.size() < bytes);
        let buffer =
            get_or_try(&mut self.buffer, || Buffer::on_device(&launches.queues.device, bytes.next_power_of_two()))?;
        launches.enqueued.join(&self.uploads.upload(buffer, launches.queues, words)?);
        Ok(Extent::first_bytes(buffer, bytes))
    }
}
