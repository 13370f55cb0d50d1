//! What an output buffer inherits from its input.

use glib::translate::IntoGlib;
use gst::meta::MetaTransformCopy;
use gst_video::prelude::*;
use gst_video::video_meta::{VideoMetaTransformScale, tags};
use gst_video::{
    VideoBufferFlags, VideoCropMeta, VideoFormat, VideoInfo, VideoOverlayCompositionMeta, VideoRegionOfInterestMeta,
};

use super::{overlays, source_meta};
use crate::error::{Error, Result};
use crate::flow::applied_crop;
use crate::format::FrameInfo;
use crate::geometry::{Geometry, Rect, SourceMap};

/// The type of the region metas that mark a pyramid's levels.
pub const PYRAMID_LEVEL: &str = "pyramid-level";
/// The type of a blob's region meta, and the name of its parameters.
pub const BLOB: &str = "blob";

/// Copies flags and times. Metas are copied, moved or dropped by their tags, as videoconvertscale does.
pub fn carry_over(
    (input, from): (&gst::BufferRef, &FrameInfo),
    (output, to): (&mut gst::BufferRef, &FrameInfo),
    geometry: &Geometry,
) -> Result<()> {
    input
        .copy_into(output, gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..)
        .map_err(|error| Error::input(error.to_string()))?;
    let crop = applied_crop(input, from);
    if from.may_be_interlaced() {
        mend_field_flags(output, to, geometry.swaps_fields() != crop.is_some_and(|crop| crop.y % 2 == 1));
    }
    let moves = geometry.map != SourceMap::default() || geometry.input.size() != from.sides();
    for meta in input.iter_meta::<gst::Meta>() {
        let region = meta.downcast_ref::<VideoRegionOfInterestMeta>();
        let is_level = region.is_some_and(|region| type_of(region) == glib::Quark::from_str(PYRAMID_LEVEL).into_glib());
        let is_spent = meta.downcast_ref::<VideoCropMeta>().is_some() && crop.is_some()
            || is_level && !moves && from.sides() != to.sides()
            || moves && source_meta::is_one(&meta);
        if is_spent || !meta.tags_contain_only(&["video", "size", "orientation"]) {
            continue;
        }
        // A meta that cannot make the change is dropped.
        if moves && (meta.has_tag::<tags::Size>() || meta.downcast_ref::<VideoOverlayCompositionMeta>().is_some()) {
            add_moved(&meta, output, geometry, [from, to]);
        } else if geometry.map.keeps_orientation() || !meta.has_tag::<tags::Orientation>() {
            let _ = meta.transform(output, &MetaTransformCopy::new(..));
        }
    }
    if moves {
        source_meta::add(output, geometry.map.then(&SourceMap::of(input).unwrap_or_default()));
    }
    Ok(())
}

fn mend_field_flags(output: &mut gst::BufferRef, to: &FrameInfo, swaps_fields: bool) {
    use VideoBufferFlags as Flags;
    if !to.may_be_interlaced() {
        output.unset_video_flags(Flags::INTERLACED | Flags::TFF | Flags::RFF | Flags::ONEFIELD);
    } else if swaps_fields && output.video_flags().contains(Flags::TFF) {
        output.unset_video_flags(Flags::TFF);
    } else if swaps_fields {
        output.set_video_flags(Flags::TFF);
    }
}

fn add_moved(
    meta: &gst::MetaRef<gst::Meta>,
    output: &mut gst::BufferRef,
    geometry: &Geometry,
    frames: [&FrameInfo; 2],
) {
    let only_scales = [geometry.input, geometry.picture] == frames.map(|info| Rect::sized(info.sides()))
        && (geometry.map.x0.abs() + geometry.map.y0.abs() < 1e-6 && geometry.map.keeps_orientation());
    if let Some(region) = meta.downcast_ref::<VideoRegionOfInterestMeta>() {
        add_moved_region(region, output, geometry);
    } else if let Some(crop) = meta.downcast_ref::<VideoCropMeta>() {
        moved(crop.rect(), geometry).map(|rect| VideoCropMeta::add(output, rect));
    } else if let Some(overlay) = meta.downcast_ref::<VideoOverlayCompositionMeta>() {
        overlays::add_moved(overlay, output, geometry);
    } else if only_scales
        && let [Ok(from), Ok(to)] =
            frames.map(|info| VideoInfo::builder(VideoFormat::Gray8, info.width, info.height).build())
    {
        let _ = meta.transform(output, &VideoMetaTransformScale::new(&from, &to));
    }
}

/// Rounds down, as GStreamer's own scaling does.
fn moved((x, y, width, height): (u32, u32, u32, u32), geometry: &Geometry) -> Option<(u32, u32, u32, u32)> {
    let [[left, right], [top, bottom]] = geometry.place(Rect { x, y, width, height }.edges())?;
    Some([left, top, right - left, bottom - top].map(|length| (length + 1e-6) as u32).into())
}

/// GStreamer's own scaling of a region drops its parameters.
fn add_moved_region(region: &VideoRegionOfInterestMeta, output: &mut gst::BufferRef, geometry: &Geometry) {
    let Some(rect) = moved(region.rect(), geometry) else { return };
    let mut copy = VideoRegionOfInterestMeta::add(output, BLOB, rect);
    // SAFETY: the meta is live, and this holds the only reference to it.
    unsafe { (*copy.as_mut_ptr()).roi_type = type_of(region) };
    copy.set_id(region.id());
    copy.set_parent_id(region.parent_id());
    for mut parameters in region.params().map(ToOwned::to_owned) {
        if let (true, [Ok(x), Ok(y), Ok(scale)]) =
            (parameters.has_name(BLOB), ["x", "y", "scale"].map(|name| parameters.get::<f64>(name)))
        {
            let forwards = geometry.map.inverse();
            // A blob is counted from the middle of the first pixel, which a flip puts at the other end.
            let ((x, y), (right, down)) =
                (forwards.apply(x, y), (forwards.xx + forwards.xy, forwards.yx + forwards.yy));
            parameters.set("x", x - f64::from(u8::from(right < 0.0)));
            parameters.set("y", y - f64::from(u8::from(down < 0.0)));
            parameters.set("scale", scale * right.abs());
        }
        copy.add_param(parameters);
    }
}

/// A region's type as its quark. One without a type has 0, on which `roi_type` crashes.
fn type_of(region: &VideoRegionOfInterestMeta) -> glib::ffi::GQuark {
    // SAFETY: the wrapper is the C struct, and is live.
    unsafe { (*std::ptr::from_ref(region).cast::<gst_video::ffi::GstVideoRegionOfInterestMeta>()).roi_type }
}
