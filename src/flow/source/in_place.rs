//! Someone else's memory on a CPU, whose kernels read it where it lies.

use std::sync::Arc;

use super::regions::{self, Region};
use super::{Opened, Source, in_buffer};
use crate::device::{Buffer, Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;

struct InPlace(Vec<(Arc<Buffer>, Region)>);

pub(super) fn open(queues: &Queues, buffer: &gst::BufferRef, planes: &[PlaneBytes]) -> Result<Opened<'static>> {
    let (mut source, mut placed) = (InPlace(Vec::new()), Vec::new());
    for region in regions::map(buffer, planes)? {
        // SAFETY: the source keeps the map, and its drop waits for the kernels that read this buffer.
        let over = unsafe { Buffer::over(&queues.device, region.bytes()) }?;
        placed.extend(region.planes.iter().map(|(index, plane)| (*index, in_buffer(plane, &over))));
        source.0.push((over, region));
    }
    Ok(Opened { source: Box::new(source), planes: regions::in_order(placed), ready: Fence::default() })
}

impl Source for InPlace {}

impl Drop for InPlace {
    fn drop(&mut self) {
        for (buffer, region) in self.0.drain(..) {
            buffer.uses(&[Queue::Kernel]).settle_and_drop((buffer, region));
        }
    }
}
