//! Mapping someone else's buffer, without merging its memories.

use std::ops::Range;

use gst::memory::{MappedMemory, Readable};

use crate::error::{Error, Result};
use crate::flow::layout::PlaneBytes;
use crate::format::PerPlane;

/// Mapped bytes that hold some of a frame's planes.
pub struct Region {
    pub map: MappedMemory<Readable>,
    /// The part of the map from the first byte of any plane to the last.
    span: Range<usize>,
    /// Each plane with its index in the frame. Its offsets count from the start of the span.
    pub planes: Vec<(usize, PlaneBytes)>,
}

impl Region {
    /// The offsets of `planes` count from the start of the buffer, in which this map begins at byte `start`.
    fn new(map: MappedMemory<Readable>, planes: Vec<(usize, &PlaneBytes)>, start: usize) -> Self {
        let first = planes.iter().map(|(_, plane)| plane.extent.start).min().unwrap_or(start);
        let end = planes.iter().map(|(_, plane)| plane.extent.end).max().unwrap_or(start);
        let planes = planes.into_iter().map(|(index, plane)| (index, plane.moved(first, 0))).collect();
        Self { map, span: first - start..end - start, planes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map[self.span.clone()]
    }
}

/// Maps each memory that holds a plane, or the whole buffer if a plane straddles two.
pub fn map(buffer: &gst::BufferRef, planes: &[PlaneBytes]) -> Result<Vec<Region>> {
    let mapped = |memory: Option<gst::Memory>| {
        let map = memory.and_then(|memory| memory.into_mapped_memory_readable().ok());
        map.ok_or_else(|| Error::input("The input buffer cannot be mapped for reading"))
    };
    let (mut regions, mut start) = (Vec::new(), 0);
    for memory in buffer.iter_memories_owned() {
        let end = start + memory.size();
        let is_within = |(_, plane): &(usize, &PlaneBytes)| start <= plane.extent.start && plane.extent.end <= end;
        let within: Vec<_> = planes.iter().enumerate().filter(is_within).collect();
        if !within.is_empty() {
            regions.push(Region::new(mapped(Some(memory))?, within, start));
        }
        start = end;
    }
    if regions.iter().map(|region| region.planes.len()).sum::<usize>() < planes.len() {
        regions.clear();
        regions.push(Region::new(mapped(buffer.all_memory())?, planes.iter().enumerate().collect(), 0));
    }
    Ok(regions)
}

/// The planes of several regions, put back in the frame's order.
pub fn in_order<T>(mut planes: Vec<(usize, T)>) -> PerPlane<T> {
    planes.sort_by_key(|(index, _)| *index);
    planes.into_iter().map(|(_, plane)| plane).collect()
}
