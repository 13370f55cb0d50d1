//! A frame in another allocator's host memory, for a GPU. Pinned memory is uploaded directly, and any other by way of a
//! pinned copy.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::regions::{self, Region};
use super::staging::{self, Slots};
use super::upload::Upload;
use super::{Opened, Source, in_buffer, pin};
use crate::device::{Buffer, Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;
use crate::log::log;
use crate::memory::storage_of;

/// Regions are laid in the device's buffer at multiples of this.
const REGION_ALIGNMENT: usize = 256;

struct Foreign {
    queues: Arc<Queues>,
    buffer: Arc<Buffer>,
    parts: Vec<Part>,
}

struct Part {
    region: Region,
    /// Where the region goes in the device's buffer.
    start: usize,
    /// Pinned memory to go through, laid out as the device's buffer is.
    staging: Option<*mut u8>,
    upload: Upload,
}

pub(super) fn open(
    queues: &Arc<Queues>,
    buffer: &gst::BufferRef,
    planes: &[PlaneBytes],
    slots: &mut Slots,
) -> Result<Opened<'static>> {
    let regions = regions::map(buffer, planes)?;
    let room = |region: &Region| region.bytes().len().next_multiple_of(REGION_ALIGNMENT);
    let slot = slots.next_slot(&queues.device, regions.iter().map(room).sum())?;
    let (mut parts, mut placed, mut start) = (Vec::new(), Vec::new(), 0);
    for region in regions {
        let goes_direct = queues.device.info.shares_memory || is_pinned(queues, &region);
        log!(Log, "input is foreign memory, which {}", if goes_direct { "uploads directly" } else { "is staged" });
        let staging = (!goes_direct).then(|| slot.staging(queues)).transpose()?;
        let planes = || region.planes.iter().map(|(index, plane)| (*index, plane.moved(0, start)));
        placed.extend(planes().map(|(index, plane)| (index, in_buffer(&plane, &slot.buffer))));
        let upload =
            Upload::new(&slot.buffer, start..start + region.bytes().len(), planes().map(|(_, plane)| plane).collect());
        let next = start + room(&region);
        parts.push(Part { region, start, staging, upload });
        start = next;
    }
    let source = Foreign { queues: queues.clone(), buffer: slot.buffer.clone(), parts };
    Ok(Opened { source: Box::new(source), planes: regions::in_order(placed), ready: Fence::default() })
}

fn is_pinned(queues: &Arc<Queues>, region: &Region) -> bool {
    let map = &region.map;
    storage_of(map.memory()).is_some_and(|storage| Arc::ptr_eq(&storage.queues.device, &queues.device))
        || pin::visit(queues, map)
}

impl Source for Foreign {
    fn needs_upload(&self) -> bool {
        true
    }

    fn upload(&mut self, rows: Range<u32>, height: u32, ready: &mut Fence) -> Result<()> {
        for Part { region, start, staging, upload } in &mut self.parts {
            let locate = |range: Range<usize>| {
                let bytes = &region.bytes()[range.start - *start..range.end - *start];
                let Some(staging) = staging else { return bytes.as_ptr() };
                // SAFETY: the range lies within the staging, which no upload reads any more.
                let staged = unsafe { slice::from_raw_parts_mut(staging.add(range.start), range.len()) };
                staging::copy(bytes, staged);
                staged.as_ptr()
            };
            // SAFETY: the staging is not rewritten or freed before its uploads end, and `drop` waits before it unmaps.
            unsafe { upload.advance(&self.queues, (rows.clone(), height), ready, locate) }?;
        }
        Ok(())
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if self.parts.iter().any(|part| part.staging.is_none()) {
            let regions: Vec<_> = self.parts.drain(..).map(|part| part.region).collect();
            self.buffer.uses(&[Queue::Upload]).settle_and_drop(regions);
        }
    }
}
