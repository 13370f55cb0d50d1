//! Moving regions of interest with the picture. GStreamer's own transform would drop their parameters.

use glib::ffi::GQuark;
use glib::translate::IntoGlib;
use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use crate::geometry::{Edges, Geometry, Rect};

/// The type of the region metas that mark a pyramid's levels.
pub const PYRAMID_LEVEL: &str = "pyramid-level";
/// The type of a blob's region meta, and the name of its parameters.
pub const BLOB: &str = "blob";

/// A meta's x, y, width and height.
pub(super) type Rectangle = (u32, u32, u32, u32);
/// A blob's x, y and scale.
pub(super) type Blob = [f64; 3];

pub(super) fn edges_of((x, y, width, height): Rectangle) -> Edges {
    Rect { x, y, width, height }.edges()
}

/// The part of the area that the output shows, if any. It is rounded down, as GStreamer's own scaling does.
pub(super) fn moved_rectangle(area: Edges, geometry: &Geometry) -> Option<Rectangle> {
    let [[left, right], [top, bottom]] = geometry.place(area)?;
    Some([left, top, right - left, bottom - top].map(|length| (length + 1e-6) as u32).into())
}

pub(super) fn add_moved(region: &VideoRegionOfInterestMeta, output: &mut gst::BufferRef, geometry: &Geometry) {
    if let Some(rect) = moved_rectangle(edges_of(region.rect()), geometry) {
        add_copy(region, output, rect, |blob| Some(moved_blob(blob, geometry)));
    }
}

/// The bindings would look the type up by its name, under a process-wide lock.
pub(super) fn add(
    buffer: &mut gst::BufferRef,
    kind: GQuark,
    (x, y, width, height): Rectangle,
) -> gst::MetaRefMut<'_, VideoRegionOfInterestMeta, gst::meta::Standalone> {
    let add = gst_video::ffi::gst_buffer_add_video_region_of_interest_meta_id;
    // SAFETY: the buffer is writable, and owns the new meta.
    unsafe {
        let meta = add(buffer.as_mut_ptr(), kind, x, y, width, height);
        VideoRegionOfInterestMeta::from_mut_ptr(buffer, meta)
    }
}

pub(super) fn add_copy(
    region: &VideoRegionOfInterestMeta,
    output: &mut gst::BufferRef,
    rect: Rectangle,
    moved_blob: impl Fn(Blob) -> Option<Blob>,
) {
    let mut copy = add(output, type_of(region), rect);
    copy.set_id(region.id());
    copy.set_parent_id(region.parent_id());
    for mut parameters in region.params().map(ToOwned::to_owned) {
        const FIELDS: [&str; 3] = ["x", "y", "scale"];
        if parameters.has_name(BLOB)
            && let [Ok(x), Ok(y), Ok(scale)] = FIELDS.map(|name| parameters.get(name))
            && let Some(moved) = moved_blob([x, y, scale])
        {
            FIELDS.into_iter().zip(moved).for_each(|(name, value)| parameters.set(name, value));
        }
        copy.add_param(parameters);
    }
}

pub(super) fn moved_blob([x, y, scale]: Blob, geometry: &Geometry) -> Blob {
    let forwards = geometry.map.inverse();
    let ((x, y), (right, down)) = (forwards.apply(x, y), (forwards.xx + forwards.xy, forwards.yx + forwards.yy));
    // A blob's position counts from the centre of the first pixel, which a flip puts at the other end.
    [x - f64::from(u8::from(right < 0.0)), y - f64::from(u8::from(down < 0.0)), scale * right.abs()]
}

pub(super) fn is_pyramid_level(region: &VideoRegionOfInterestMeta) -> bool {
    type_of(region) == glib::Quark::from_str(PYRAMID_LEVEL).into_glib()
}

/// A region's type as its quark. A region without a type has 0, on which the bindings' `roi_type` crashes.
pub(super) fn type_of(region: &VideoRegionOfInterestMeta) -> GQuark {
    // SAFETY: the wrapper is the C struct, and is live.
    unsafe { (*std::ptr::from_ref(region).cast::<gst_video::ffi::GstVideoRegionOfInterestMeta>()).roi_type }
}
