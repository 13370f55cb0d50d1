//! Where an input buffer's planes lie, after its metas, checked against its size.

use std::ops::Range;

use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoCropMeta, VideoInterlaceMode, VideoMeta};

use crate::error::{Result, require};
use crate::format::{Format, FrameInfo};

#[derive(Clone)]
pub struct PlacedPlane {
    /// The first pixel.
    pub origin: usize,
    pub stride: i32,
    pub rows_per_row: u32,
    /// From the first to the last byte of any row.
    pub extent: Range<usize>,
}

impl PlacedPlane {
    /// The same plane, once byte `from` is called `to`.
    pub fn moved(&self, from: usize, to: usize) -> Self {
        let at = |offset: usize| offset - from + to;
        Self { origin: at(self.origin), extent: at(self.extent.start)..at(self.extent.end), ..*self }
    }
}

pub struct Placement {
    pub format: Format,
    pub planes: Vec<PlacedPlane>,
    pub interlaced: bool,
    pub chroma_rows: u32,
}

/// The corner of a crop meta that cuts the caps' frame out of a larger one.
/// Any other crop meta is about the caps' frame, and stays for a later element.
pub fn applied_crop(buffer: &gst::BufferRef, info: &FrameInfo) -> Option<(u32, u32)> {
    let (x, y, width, height) = buffer.meta::<VideoCropMeta>()?.rect();
    ((width, height) == (info.width, info.height)).then_some((x, y))
}

impl Placement {
    pub fn of(buffer: &gst::BufferRef, info: &FrameInfo) -> Result<Self> {
        let (left, top) = applied_crop(buffer, info).unwrap_or((0, 0));
        let (width, height) =
            buffer.meta::<VideoMeta>().map_or((info.width, info.height), |meta| (meta.width(), meta.height()));
        require!(
            left.saturating_add(info.width) <= width && top.saturating_add(info.height) <= height,
            "The buffer holds a {width}x{height} frame, but its caps and crop ask for {info} at {left},{top}"
        );
        let (mut format, mut layouts) = (info.format, info.layout_of(buffer)?);
        if left % format.subsampling.0 != 0 && layouts.len() == 1 {
            format = format.with_chroma_apart();
            layouts.push(layouts[0]);
        }
        let interlaced = match info.interlace_mode {
            VideoInterlaceMode::Mixed => buffer.video_flags().contains(VideoBufferFlags::INTERLACED),
            _ => info.may_be_interlaced(),
        };
        let place = |plane: usize, with_field_rows: bool| {
            let (layout, (across, down)) = (layouts[plane], format.plane_subsampling(plane));
            let row_bytes = format.row_bytes(plane, info.width) as i128;
            let row = |y: u32| {
                layout.offset as i128
                    + format.row_bytes(plane, left / across * across) as i128
                    + i128::from(top / down + y) * i128::from(layout.stride)
            };
            let rows = format.rows(plane, info.height, with_field_rows);
            let (start, end) = (row(0).min(row(rows - 1)), row(0).max(row(rows - 1)) + row_bytes);
            require!(
                rows == 1 || i128::from(layout.stride).abs() >= row_bytes,
                "Plane {plane} of a {info} frame has rows of {row_bytes} bytes, but its stride is {}",
                layout.stride
            );
            require!(
                start >= 0 && end <= buffer.size() as i128,
                "The buffer has {} bytes, but plane {plane} of a {info} frame with stride {} lies at bytes {start} to {end}",
                buffer.size(),
                layout.stride
            );
            Ok(PlacedPlane {
                origin: row(0) as usize,
                stride: layout.stride,
                rows_per_row: down,
                extent: start as usize..end as usize,
            })
        };
        let place_all = |with_field_rows| -> Result<Self> {
            let planes = (0..layouts.len()).map(|plane| place(plane, with_field_rows)).collect::<Result<_>>()?;
            Ok(Self {
                format,
                planes,
                interlaced,
                chroma_rows: format.rows(format.chroma_plane(), info.height, with_field_rows),
            })
        };
        // Not every producer has room for the second field's last chroma row.
        place_all(interlaced).or_else(|_| place_all(false))
    }
}
