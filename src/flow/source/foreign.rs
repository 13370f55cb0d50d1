//! Someone else's memory on a GPU. It is uploaded as it is if it is pinned, and through a pinned copy if not.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::regions::{self, Region};
use super::staging::{self, Slots};
use super::{Opened, Source, in_buffer, pin};
use crate::device::{Buffer, Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;
use crate::flow::stripes::Stripes;
use crate::log::log;
use crate::memory::storage_of;

/// Regions are laid in the device's buffer at multiples of this.
const REGION_ALIGNMENT: usize = 256;

struct Foreign {
    queues: Arc<Queues>,
    buffer: Arc<Buffer>,
    uploads: Vec<Upload>,
    /// Kernels that may still read what the uploads overwrite.
    earlier_readers: Fence,
}

struct Upload {
    region: Region,
    /// Where the region goes in the device's buffer.
    start: usize,
    /// Pinned memory to go through, laid out as the device's buffer is.
    staging: Option<*mut u8>,
    stripes: Stripes,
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
    let (mut uploads, mut placed, mut start) = (Vec::new(), Vec::new(), 0);
    for region in regions {
        let goes_direct = queues.device.info.shares_memory || is_pinned(queues, &region);
        log!(Log, "input is foreign memory, which {}", if goes_direct { "uploads directly" } else { "is staged" });
        let staging = (!goes_direct).then(|| slot.staging(queues)).transpose()?;
        let planes = || region.planes.iter().map(|(index, plane)| (*index, plane.moved(0, start)));
        placed.extend(planes().map(|(index, plane)| (index, in_buffer(&plane, &slot.buffer))));
        let stripes = Stripes::new(start..start + region.bytes().len(), planes().map(|(_, plane)| plane).collect());
        let next = start + room(&region);
        uploads.push(Upload { region, start, staging, stripes });
        start = next;
    }
    let earlier_readers = slot.buffer.uses(&[Queue::Kernel]);
    let source = Foreign { queues: queues.clone(), buffer: slot.buffer.clone(), uploads, earlier_readers };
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

    fn bring(&mut self, rows: Range<u32>, height: u32, ready: &mut Fence) -> Result<()> {
        for Upload { region, start, staging, stripes } in &mut self.uploads {
            for range in stripes.advance(rows.clone(), height) {
                let mut from = &region.bytes()[range.start - *start..range.end - *start];
                if let Some(staging) = staging {
                    // SAFETY: the range lies within the staging, which no upload reads any more.
                    let to = unsafe { slice::from_raw_parts_mut(staging.add(range.start), range.len()) };
                    staging::copy(from, to);
                    from = to;
                }
                // SAFETY: the staging is not rewritten or freed before its uploads end, and `drop` waits before it unmaps.
                ready.push(unsafe { self.buffer.upload(&self.queues, range, from.as_ptr(), &self.earlier_readers) }?);
            }
        }
        Ok(())
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if self.uploads.iter().any(|upload| upload.staging.is_none()) {
            let regions: Vec<_> = self.uploads.drain(..).map(|upload| upload.region).collect();
            self.buffer.uses(&[Queue::Upload]).settle_and_drop(regions);
        }
    }
}
