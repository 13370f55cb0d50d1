//! A frame as kernels see it: planes in device buffers.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Buffer, Device, Extent};
use crate::error::Result;
use crate::format::{Format, FrameInfo, PerPlane};
use crate::geometry::Rect;

#[derive(Clone)]
pub struct Plane {
    pub buffer: Arc<Buffer>,
    pub offset: usize,
    /// Negative for a picture that is stored bottom-up.
    pub stride: i32,
}

impl Plane {
    /// The bytes from the start of the first of these rows to the end of the last.
    pub fn extent(&self, row_bytes: usize, rows: u32) -> Extent<'_> {
        let (first, last) = (self.offset as i64, self.offset as i64 + (i64::from(rows) - 1) * i64::from(self.stride));
        Extent { buffer: &self.buffer, start: first.min(last), end: first.max(last) + row_bytes as i64 }
    }
}

/// A frame, or a part of one. All planes of an output are in one buffer.
#[derive(Clone)]
pub struct DeviceFrame {
    pub format: Format,
    pub width: u32,
    pub height: u32,
    /// The part that the caps describe, if a crop meta cuts that out of a frame whose pixels share chroma or bytes.
    pub window: Option<Rect>,
    pub interlaced: bool,
    /// The rows in a plane of chroma. An interlaced frame may have one more than its height suggests.
    pub chroma_rows: u32,
    pub planes: PerPlane<Plane>,
}

impl DeviceFrame {
    /// A progressive frame with default strides, at the start of the buffer.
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

    /// A frame in a new buffer, for an operation's intermediate results.
    pub(super) fn scratch(device: &Arc<Device>, info: &FrameInfo) -> Result<Self> {
        device.check_allocation(info.size, format_args!("A {}x{} working frame", info.width, info.height))?;
        Ok(Self::in_buffer(info, &Buffer::on_device(device, info.size)?))
    }

    /// A frame like this one that lies so many bytes further on.
    pub(super) fn offset_by(&self, bytes: usize) -> Self {
        let mut frame = self.clone();
        frame.planes.iter_mut().for_each(|plane| plane.offset += bytes);
        frame
    }

    /// The size without any padding around the window.
    pub fn visible_size(&self) -> (u32, u32) {
        self.window.map_or((self.width, self.height), |window| window.size())
    }

    /// A rectangle of the frame, as a frame of its own. Its corner must be that of a chroma sample.
    pub(super) fn part(&self, part: Rect) -> Self {
        let chroma_rows = self.format.rows(self.format.chroma_plane(), part.height, false);
        let mut frame = Self { width: part.width, height: part.height, window: None, chroma_rows, ..self.clone() };
        for (index, plane) in frame.planes.iter_mut().enumerate().take(self.format.plane_count()) {
            let down = (part.y / self.format.plane_subsampling(index).1) as isize * plane.stride as isize;
            plane.offset = (plane.offset + self.format.row_bytes(index, part.x)).wrapping_add_signed(down);
        }
        frame
    }

    /// One plane, as a frame of its own.
    pub(super) fn plane_alone(&self, plane: usize) -> Self {
        let (across, down) = self.format.plane_subsampling(plane);
        Self {
            format: self.format.plane_alone(plane),
            width: self.width.div_ceil(across),
            height: self.height.div_ceil(down),
            planes: [self.planes[plane].clone()].into_iter().collect(),
            ..*self
        }
    }

    pub(super) fn all_rows(&self) -> Range<u32> {
        0..self.height
    }
}
