//! Several outputs of one frame. They lie back to back in one memory, and each buffer has a part of it.

use gst::BufferFlags;

use super::metas::{Change, Inheritance, Region};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::Geometry;
use crate::memory;
use crate::report::Reporter;

/// GStreamer counts a memory's sub-memories in 15 bits.
const MOST_SUB_MEMORIES: usize = 1 << 14;

/// The outputs to make of one frame: for each, its geometry and the region that it shows.
#[derive(Default)]
pub struct Cutouts<'a> {
    pub geometries: Vec<Geometry>,
    pub regions: Vec<Region<'a>>,
}

/// The part of a batch's memory that holds each of its frames.
pub(super) fn frames_in(batch: &gst::Memory, frame_size: usize) -> impl Iterator<Item = gst::Buffer> {
    let mut parent = batch.clone();
    (0..batch.size()).step_by(frame_size).enumerate().map(move |(index, start)| {
        if index > 0 && index.is_multiple_of(MOST_SUB_MEMORIES) {
            parent = memory::twin_of(batch);
        }
        memory::buffer_with(parent.share(start..start + frame_size))
    })
}

/// Makes each output a buffer with the input's times, and with those of its metas that are about the whole frame.
pub(super) fn into_list(
    input: &gst::BufferRef,
    batch: &gst::Memory,
    Cutouts { geometries, regions }: &Cutouts,
    [from, to]: [&FrameInfo; 2],
    reporter: &Reporter,
) -> Result<gst::BufferList> {
    let inheritance = Inheritance::without_regions(input, from);
    let mut list = gst::BufferList::new_sized(regions.len());
    for (index, mut buffer) in frames_in(batch, batch.size() / regions.len()).enumerate() {
        let (output, change) = (buffer.make_mut(), &Change { from, to, geometry: &geometries[index], warp: None });
        inheritance.pass_to_cutout(output, change, &regions[index], reporter)?;
        output.unset_flags(BufferFlags::MARKER | if index > 0 { BufferFlags::DISCONT } else { BufferFlags::empty() });
        if index + 1 == regions.len() {
            output.set_flags(BufferFlags::MARKER);
        }
        list.make_mut().add(buffer);
    }
    Ok(list)
}
