//! Where a frame comes from. Each kind of memory is a `Source` in a file of its own, and `Input::open` picks one.

mod cuda;
mod foreign;
mod in_place;
mod own;
mod pin;
mod regions;
mod staging;
mod upload;

use std::ops::Range;
use std::sync::Arc;

pub use own::own_storage;

use super::layout::{BufferLayout, PlaneBytes};
use crate::device::{Buffer, Fence, Queues};
use crate::error::Result;
use crate::format::{FrameInfo, PerPlane};
use crate::ops::{DeviceFrame, Plane};

/// When a crop meta marks a window of the frame, chroma filters read up to this many rows above and below it.
const ROWS_AROUND_A_WINDOW: u32 = 32;

/// Lasts while an element enqueues its reads. Dropping it waits until borrowed memory is no longer needed.
trait Source {
    /// Whether the frame is on the host, so that `upload` has to upload it.
    fn needs_upload(&self) -> bool {
        false
    }

    /// Enqueues the upload of these rows of a frame that is `height` high, and adds its events to `ready`.
    fn upload(&mut self, _rows: Range<u32>, _height: u32, _ready: &mut Fence) -> Result<()> {
        Ok(())
    }

    /// Called once all kernels that read the frame are enqueued. Returns any commands that give the memory back to its
    /// owner.
    fn finish(&mut self, _ready: &Fence) -> Result<Fence> {
        Ok(Fence::default())
    }
}

/// A source, the planes in which kernels will find its frame, and the commands that those planes wait for so far.
struct Opened<'a> {
    source: Box<dyn Source + 'a>,
    planes: PerPlane<Plane>,
    ready: Fence,
}

/// The device memory where one stream's frames arrive.
#[derive(Default)]
pub struct InputBuffers {
    slots: staging::Slots,
    copies: cuda::Copies,
}

pub struct Input<'a> {
    pub frame: DeviceFrame,
    /// What the frame's contents depend on, the uploads so far included.
    pub ready: Fence,
    source: Box<dyn Source + 'a>,
}

impl<'a> Input<'a> {
    pub fn open(
        queues: &Arc<Queues>,
        buffer: &'a gst::BufferRef,
        info: &FrameInfo,
        input_buffers: &mut InputBuffers,
    ) -> Result<Self> {
        let BufferLayout { planes, size: (width, height), window, interlaced, chroma_rows } =
            BufferLayout::of(buffer, info)?;
        let Opened { source, planes, ready } = match own::open(queues, buffer, &planes)? {
            Some(opened) => opened,
            None if queues.device.is_cpu() => in_place::open(queues, buffer, &planes)?,
            None => match cuda::open(queues, buffer, &planes, &mut input_buffers.copies)? {
                Some(opened) => opened,
                None => foreign::open(queues, buffer, &planes, &mut input_buffers.slots)?,
            },
        };
        let frame = DeviceFrame { format: info.format, width, height, window, interlaced, chroma_rows, planes };
        Ok(Self { frame, ready, source })
    }

    pub fn needs_upload(&self) -> bool {
        self.source.needs_upload()
    }

    /// Brings these rows of the caps' frame to the device.
    pub fn upload(&mut self, mut rows: Range<u32>) -> Result<()> {
        if let Some(window) = self.frame.window {
            rows = (window.y + rows.start).saturating_sub(ROWS_AROUND_A_WINDOW)
                ..window.y + rows.end + ROWS_AROUND_A_WINDOW;
        }
        if self.frame.format.is_bayer() {
            rows = rows.start.saturating_sub(2)..rows.end + 2;
        }
        // All rows that share chroma come together. Two fields' chroma rows alternate.
        let step = self.frame.format.subsampling.1 * (1 + u32::from(self.frame.interlaced));
        let rows = rows.start / step * step..rows.end.next_multiple_of(step);
        self.source.upload(rows, self.frame.height, &mut self.ready)
    }

    /// Call this once all kernels that read the frame are enqueued. Returns any commands that give the memory back.
    pub fn finish(mut self) -> Result<Fence> {
        self.source.finish(&self.ready)
    }
}

fn in_buffer(plane: &PlaneBytes, buffer: &Arc<Buffer>) -> Plane {
    Plane { buffer: buffer.clone(), offset: plane.origin, stride: plane.stride }
}
