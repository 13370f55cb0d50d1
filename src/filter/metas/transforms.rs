//! Asking a meta of any other kind to move itself, through the transforms that GStreamer defines.

use std::marker::PhantomData;

use glib::translate::ToGlibPtr;
use gst::meta::MetaTransform;
use gst_video::video_meta::VideoMetaTransformScale;
use gst_video::{VideoFormat, VideoInfo, ffi};

use super::{AnyMeta, Change};
use crate::geometry::{Geometry, Rect};

/// Returns false if the meta knows no transform that describes the change.
pub(super) fn add_moved(meta: &AnyMeta, output: &mut gst::BufferRef, change: &Change) -> bool {
    // The transforms read only the size, and `VideoInfo` does not know the added formats.
    let infos = [change.from, change.to]
        .map(|info| VideoInfo::builder(VideoFormat::Gray8, info.width, info.picture_size().1).build());
    let [Ok(from), Ok(to)] = &infos else { return false };
    // A meta that was written before 1.28 may take an unknown transform for a plain copy.
    let has_matrix = gst::version() >= (1, 28, 0, 0);
    has_matrix && meta.transform(output, &Matrix::new(from, to, change.geometry)).is_ok()
        || only_resizes(change) && meta.transform(output, &VideoMetaTransformScale::new(from, to)).is_ok()
}

fn only_resizes(Change { from, to, geometry, .. }: &Change) -> bool {
    let Geometry { map, input, shown, .. } = geometry;
    [*input, *shown] == [from, to].map(|info| Rect::sized(info.picture_size()))
        && map.x0.abs() + map.y0.abs() < 1e-6
        && map.keeps_orientation()
}

/// `GstVideoMetaTransformMatrix` of GStreamer 1.28. The bindings have it only when they are built for that version.
#[repr(C)]
struct Matrix<'a> {
    in_info: *const ffi::GstVideoInfo,
    in_rectangle: ffi::GstVideoRectangle,
    out_info: *const ffi::GstVideoInfo,
    out_rectangle: ffi::GstVideoRectangle,
    /// From input to output positions, each counted from the corner of its rectangle.
    matrix: [[f32; 3]; 3],
    infos: PhantomData<&'a VideoInfo>,
}

impl<'a> Matrix<'a> {
    fn new(from: &'a VideoInfo, to: &'a VideoInfo, Geometry { map, input, shown, .. }: &Geometry) -> Self {
        let forwards = map.inverse();
        let (x, y) = forwards.apply(input.x.into(), input.y.into());
        let matrix = [
            [forwards.xx, forwards.xy, x - f64::from(shown.x)],
            [forwards.yx, forwards.yy, y - f64::from(shown.y)],
            [0.0, 0.0, 1.0],
        ];
        let rectangle = |rect: &Rect| {
            let [x, y, w, h] = [rect.x, rect.y, rect.width, rect.height].map(u32::cast_signed);
            ffi::GstVideoRectangle { x, y, w, h }
        };
        Self {
            in_info: from.to_glib_none().0,
            in_rectangle: rectangle(input),
            out_info: to.to_glib_none().0,
            out_rectangle: rectangle(shown),
            matrix: matrix.map(|row| row.map(|weight| weight as f32)),
            infos: PhantomData,
        }
    }
}

// SAFETY: the struct has the layout that a transform function expects with this quark.
unsafe impl MetaTransform for Matrix<'_> {
    type GLibType = Self;

    fn quark() -> glib::Quark {
        glib::Quark::from_static_str(glib::gstr!("gst-video-matrix"))
    }

    fn as_ptr(&self) -> *const Self {
        self
    }
}
