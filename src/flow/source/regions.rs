//! Mapping someone else's buffer, without merging its memories.

use std::ops::Range;

use gst::buffer::BufferMap;
use gst::memory::MemoryMap;

use crate::error::{Error, Result};
use crate::flow::layout::PlaneBytes;
use crate::format::PerPlane;

pub enum Mapped<'a> {
    Memory(MemoryMap<'a, gst::memory::Readable>),
    Merged(BufferMap<'a, gst::buffer::Readable>),
}

/// Mapped bytes that hold some of a frame's planes.
pub struct Region<'a> {
    pub map: Mapped<'a>,
    /// Within the map, from the first byte of any plane to the last.
    span: Range<usize>,
    /// Each with its index in the frame, and counted from the start of the span.
    pub planes: Vec<(usize, PlaneBytes)>,
}

impl<'a> Region<'a> {
    /// `planes` are counted from `start` bytes before the map.
    fn new(map: Mapped<'a>, planes: Vec<(usize, &PlaneBytes)>, start: usize) -> Self {
        let first = planes.iter().map(|(_, plane)| plane.extent.start).min().unwrap_or(start);
        let end = planes.iter().map(|(_, plane)| plane.extent.end).max().unwrap_or(start);
        let planes = planes.into_iter().map(|(index, plane)| (index, plane.moved(first, 0))).collect();
        Self { map, span: first - start..end - start, planes }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.map {
            Mapped::Memory(map) => &map[self.span.clone()],
            Mapped::Merged(map) => &map[self.span.clone()],
        }
    }
}

/// Maps each memory that holds a plane, or the whole buffer if a plane straddles two.
pub fn map<'a>(buffer: &'a gst::BufferRef, planes: &[PlaneBytes]) -> Result<Vec<Region<'a>>> {
    let unmappable = |_| Error::input("The input buffer cannot be mapped for reading");
    let (mut regions, mut start) = (Vec::new(), 0);
    for memory in buffer.iter_memories() {
        let end = start + memory.size();
        let is_within = |(_, plane): &(usize, &PlaneBytes)| start <= plane.extent.start && plane.extent.end <= end;
        let within: Vec<_> = planes.iter().enumerate().filter(is_within).collect();
        if !within.is_empty() {
            regions.push(Region::new(Mapped::Memory(memory.map_readable().map_err(unmappable)?), within, start));
        }
        start = end;
    }
    if regions.iter().map(|region| region.planes.len()).sum::<usize>() < planes.len() {
        regions.clear();
        let map = Mapped::Merged(buffer.map_readable().map_err(unmappable)?);
        regions.push(Region::new(map, planes.iter().enumerate().collect(), 0));
    }
    Ok(regions)
}

/// The planes of several regions, put back in the frame's order.
pub fn in_order<T>(mut planes: Vec<(usize, T)>) -> PerPlane<T> {
    planes.sort_by_key(|(index, _)| *index);
    planes.into_iter().map(|(_, plane)| plane).collect()
}
