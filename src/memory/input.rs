//! Bringing an input buffer to the device: from the plugin's own memory, or from foreign memory.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use gst::buffer::BufferMap;
use gst::memory::MemoryMap;

use super::landing::{self, Landing};
use super::placement::{PlacedPlane, Placement};
use super::storage::Reading;
use super::stripes::Stripes;
use super::{allocator, pin};
use crate::device::{Buffer, CAT, Device, Fence, Queue};
use crate::error::{Error, Result};
use crate::format::FrameInfo;
use crate::ops::{DeviceFrame, Plane};

/// Foreign planes are laid in the landing buffer at multiples of this.
const LANDING_ALIGNMENT: usize = 256;

struct Upload {
    /// The host's address for byte `start` of the device buffer.
    from: *const u8,
    start: usize,
    /// Pinned memory to go through, laid out as the device buffer is.
    staging: Option<*mut u8>,
    stripes: Stripes,
}

enum ForeignBytes<'a> {
    Memory(MemoryMap<'a, gst::memory::Readable>),
    Merged(BufferMap<'a, gst::buffer::Readable>),
}

/// Mapped foreign bytes, and the planes in them with their indices.
struct Region<'a> {
    map: ForeignBytes<'a>,
    planes: Vec<(usize, PlacedPlane)>,
}

impl Region<'_> {
    fn is_pinned(&self, device: &'static Device) -> bool {
        let ForeignBytes::Memory(map) = &self.map else { return false };
        allocator::storage_of(map.memory()).is_some_and(|storage| std::ptr::eq(storage.device, device))
            || pin::visit(device, map)
    }

    /// The span of the planes.
    fn used(&self) -> (usize, &[u8]) {
        let extents = || self.planes.iter().map(|(_, plane)| &plane.extent);
        let span: Range<usize> =
            extents().map(|e| e.start).min().unwrap_or(0)..extents().map(|e| e.end).max().unwrap_or(0);
        let bytes: &[u8] = match &self.map {
            ForeignBytes::Memory(map) => map,
            ForeignBytes::Merged(map) => map,
        };
        (span.start, &bytes[span])
    }
}

/// An input frame while its reads are enqueued. Dropping it waits until foreign memory has been read.
pub struct Input<'a> {
    pub frame: DeviceFrame,
    /// What the frame's contents depend on, the uploads so far included.
    pub ready: Fence,
    uploads: Vec<Upload>,
    /// Earlier kernels that may still read what the uploads overwrite.
    earlier_readers: Fence,
    own: Option<Reading<'a>>,
    foreign: Vec<Region<'a>>,
}

impl<'a> Input<'a> {
    pub fn open(
        device: &'static Device,
        buffer: &'a gst::BufferRef,
        info: &FrameInfo,
        landing: &mut Landing,
    ) -> Result<Self> {
        let Placement { format, planes, interlaced, chroma_rows } = Placement::of(buffer, info)?;
        let mut input = Self {
            frame: DeviceFrame {
                format,
                width: info.width,
                height: info.height,
                interlaced,
                chroma_rows,
                planes: Vec::new(),
            },
            ready: Fence::default(),
            uploads: Vec::new(),
            earlier_readers: Fence::default(),
            own: None,
            foreign: Vec::new(),
        };
        let memory = buffer.peek_memory(0);
        let storage = allocator::storage_of(memory).filter(|storage| {
            std::ptr::eq(storage.device, device) && planes.iter().all(|plane| plane.extent.end <= memory.size())
        });
        match storage.map(|storage| storage.read_on_device()).transpose()?.flatten() {
            Some(reading) => {
                input.use_own(reading, planes.iter().map(|plane| plane.moved(0, memory.offset())).collect())
            }
            None => input.use_foreign(device, map_regions(buffer, &planes)?, landing)?,
        }
        if !input.uploads.is_empty() {
            input.earlier_readers = input.frame.planes[0].buffer.uses(&[Queue::Kernel]);
        }
        Ok(input)
    }

    fn use_own(&mut self, reading: Reading<'a>, planes: Vec<PlacedPlane>) {
        gst::log!(CAT, "input is {}", if reading.upload_from.is_some() { "in pinned memory" } else { "on the device" });
        self.frame.planes = planes.iter().map(|plane| on_device(plane, &reading.buffer)).collect();
        self.ready = reading.ready.clone();
        if let Some(from) = reading.upload_from {
            self.uploads.push(Upload {
                from,
                start: 0,
                staging: None,
                stripes: Stripes::new(0..reading.buffer.size(), planes),
            });
        }
        self.own = Some(reading);
    }

    fn use_foreign(&mut self, device: &'static Device, regions: Vec<Region<'a>>, landing: &mut Landing) -> Result<()> {
        let mut placed = Vec::new();
        let size = regions.iter().map(|region| region.used().1.len().next_multiple_of(LANDING_ALIGNMENT)).sum();
        let mut next = 0;
        landing.next_frame();
        for region in &regions {
            let (first, bytes) = region.used();
            let (buffer, start) = if device.is_cpu() {
                // SAFETY: `self` keeps the map, and its drop waits for the kernels that read this buffer.
                (unsafe { Buffer::over(device, bytes) }?, 0)
            } else {
                let buffer = landing.buffer(size)?;
                let goes_direct = device.info.shares_memory || region.is_pinned(device);
                gst::log!(
                    CAT,
                    "input is foreign memory, which {}",
                    if goes_direct { "uploads directly" } else { "is staged" }
                );
                let staging = (!goes_direct).then(|| landing.staging(size)).transpose()?;
                let planes = region.planes.iter().map(|(_, plane)| plane.moved(first, next)).collect();
                let stripes = Stripes::new(next..next + bytes.len(), planes);
                self.uploads.push(Upload { from: bytes.as_ptr(), start: next, staging, stripes });
                (buffer, next)
            };
            placed.extend(
                region.planes.iter().map(|(index, plane)| (*index, on_device(&plane.moved(first, start), &buffer))),
            );
            next += bytes.len().next_multiple_of(LANDING_ALIGNMENT);
        }
        placed.sort_by_key(|(index, _)| *index);
        self.frame.planes = placed.into_iter().map(|(_, plane)| plane).collect();
        self.foreign = regions;
        Ok(())
    }

    pub fn needs_upload(&self) -> bool {
        !self.uploads.is_empty()
    }

    /// Enqueues the upload of the first `rows` rows, or with `None` of all that is left.
    pub fn upload(&mut self, rows: Option<u32>) -> Result<()> {
        let buffer = &self.frame.planes[0].buffer;
        for upload in &mut self.uploads {
            for range in upload.stripes.advance(rows) {
                // SAFETY: the range lies within the host bytes and the staging. A storage's bytes and the staging
                // are not rewritten or freed before their uploads end, and `drop` waits before it unmaps foreign ones.
                let event = unsafe {
                    let mut from = upload.from.add(range.start - upload.start);
                    if let Some(staging) = upload.staging {
                        let to = slice::from_raw_parts_mut(staging.add(range.start), range.len());
                        landing::copy(slice::from_raw_parts(from, range.len()), to);
                        from = to.as_ptr();
                    }
                    buffer.upload(range, from, &self.earlier_readers)
                };
                self.ready.push(event?);
            }
        }
        Ok(())
    }

    /// Call once all reads are enqueued. Returns what was enqueued in finishing.
    pub fn finish(&mut self) -> Result<Fence> {
        self.own.take().map_or(Ok(Fence::default()), |reading| reading.finish(self.ready.clone()))
    }
}

impl Drop for Input<'_> {
    fn drop(&mut self) {
        let is_staged = self.needs_upload() && self.uploads.iter().all(|upload| upload.staging.is_some());
        if !self.foreign.is_empty() && !is_staged {
            let reader = if self.needs_upload() { Queue::Upload } else { Queue::Kernel };
            self.frame.planes.iter().for_each(|plane| plane.buffer.uses(&[reader]).settle());
        }
    }
}

fn on_device(plane: &PlacedPlane, buffer: &Arc<Buffer>) -> Plane {
    Plane { buffer: buffer.clone(), offset: plane.origin, stride: plane.stride }
}

/// Maps each memory that holds a plane, or the whole buffer if a plane straddles two.
fn map_regions<'a>(buffer: &'a gst::BufferRef, planes: &[PlacedPlane]) -> Result<Vec<Region<'a>>> {
    let unmappable = |_| Error::input("The input buffer cannot be mapped for reading");
    let (mut regions, mut start) = (Vec::new(), 0);
    for memory in buffer.iter_memories() {
        let end = start + memory.size();
        let within =
            planes.iter().enumerate().filter(|(_, plane)| start <= plane.extent.start && plane.extent.end <= end);
        let planes: Vec<_> = within.map(|(index, plane)| (index, plane.moved(start, 0))).collect();
        if !planes.is_empty() {
            regions.push(Region { map: ForeignBytes::Memory(memory.map_readable().map_err(unmappable)?), planes });
        }
        start = end;
    }
    if regions.iter().map(|region| region.planes.len()).sum::<usize>() < planes.len() {
        regions.clear();
        let map = ForeignBytes::Merged(buffer.map_readable().map_err(unmappable)?);
        regions.push(Region { map, planes: planes.iter().cloned().enumerate().collect() });
    }
    Ok(regions)
}
