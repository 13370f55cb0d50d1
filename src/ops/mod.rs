//! The operations. Each plans its launches and enqueues them, and knows nothing of pads or caps.

mod blob_overlap;
mod blobs;
mod clear;
mod convert;
mod integral;
mod kernel;
mod pixel_kernel;
mod proof;
mod pyramid;
mod pyramid_filter;

use std::ops::Range;
use std::sync::Arc;

pub use blob_overlap::Blob;
pub use blobs::{BlobDetector, BlobSettings, MAX_OCTAVES};
pub use clear::Clear;
pub use convert::{ChromaFilters, Convert, ConvertSettings};
pub use integral::Integral;
pub use proof::first_wrong_answer;
pub use pyramid::{Collapse, Pyramid};
pub use pyramid_filter::{Direction, PyramidStep};

use crate::device::{Buffer, Device, Fence, Queues};
use crate::error::Result;
use crate::format::{Format, FrameInfo, PerPlane};
use crate::geometry::{Geometry, Rect};

#[derive(Clone)]
pub struct Plane {
    pub buffer: Arc<Buffer>,
    pub offset: usize,
    pub stride: i32,
}

/// A frame, or a part of one, as kernels see it. All planes of an output share one buffer.
#[derive(Clone)]
pub struct DeviceFrame {
    pub format: Format,
    pub width: u32,
    pub height: u32,
    /// The caps' frame, where a crop meta cuts that out of a subsampled one.
    pub window: Option<Rect>,
    pub interlaced: bool,
    pub chroma_rows: u32,
    pub planes: PerPlane<Plane>,
}

impl DeviceFrame {
    /// A frame in its default layout.
    pub fn in_buffer(info: &FrameInfo, buffer: &Arc<Buffer>) -> Self {
        let planes = info.planes.iter().map(|plane| Plane {
            buffer: buffer.clone(),
            offset: plane.offset,
            stride: plane.stride,
        });
        Self {
            format: info.format,
            width: info.width,
            height: info.height,
            window: None,
            interlaced: false,
            chroma_rows: info.rows(info.format.chroma_plane()),
            planes: planes.collect(),
        }
    }

    fn scratch(device: &Arc<Device>, info: &FrameInfo) -> Result<Self> {
        device.check_allocation(info.size, format_args!("A {}x{} working frame", info.width, info.height))?;
        Ok(Self::in_buffer(info, &Buffer::on_device(device, info.size)?))
    }

    /// A rectangle whose corner is that of a chroma sample.
    fn part(&self, part: Rect) -> Self {
        let chroma_rows = self.format.rows(self.format.chroma_plane(), part.height, false);
        let mut frame = Self { width: part.width, height: part.height, window: None, chroma_rows, ..self.clone() };
        for (index, plane) in frame.planes.iter_mut().enumerate().take(self.format.plane_count()) {
            let down = (part.y / self.format.plane_subsampling(index).1) as isize * plane.stride as isize;
            plane.offset = (plane.offset + self.format.row_bytes(index, part.x)).wrapping_add_signed(down);
        }
        frame
    }

    fn plane_alone(&self, plane: usize) -> Self {
        let (across, down) = self.format.plane_subsampling(plane);
        Self {
            format: self.format.plane_alone(plane),
            width: self.width.div_ceil(across),
            height: self.height.div_ceil(down),
            planes: [self.planes[plane].clone()].into_iter().collect(),
            ..*self
        }
    }

    fn all_rows(&self) -> Range<u32> {
        0..self.height
    }
}

/// The launches for one frame.
pub struct Launches {
    pub queues: Arc<Queues>,
    /// What the next launch must wait for. Later ones follow it in the same queue.
    pub after: Fence,
    pub enqueued: Fence,
}

impl Launches {
    pub fn new(queues: &Arc<Queues>, after: Fence) -> Self {
        Self { queues: queues.clone(), after, enqueued: Fence::default() }
    }
}

/// Kernels and working memory that make one kind of frame from another.
pub trait Operation: std::any::Any + Send {
    /// Where the output's pixels come from. With `None`, they keep their places and frames are made whole.
    fn geometry(&self) -> Option<Geometry> {
        None
    }

    /// Enqueues the kernels for a frame that is on the device.
    fn enqueue(&mut self, job: Job) -> Result<()>;
}

pub struct Job<'a> {
    pub launches: &'a mut Launches,
    pub input: &'a DeviceFrame,
    /// The same as `input` for an element that passes frames through.
    pub output: &'a DeviceFrame,
    /// The output rows to make: all of them, unless the plan's geometry has a reach.
    pub rows: Range<u32>,
}
