//! What an output buffer inherits from its input.

use glib::translate::IntoGlib;
use gst_video::prelude::*;
use gst_video::video_meta::VideoMetaTransformScale;
use gst_video::{VideoCropMeta, VideoFormat, VideoInfo, VideoRegionOfInterestMeta};

use crate::error::{Error, Result};
use crate::format::FrameInfo;
use crate::memory::applied_crop;

/// The type of the region metas that mark a pyramid's levels.
pub const PYRAMID_LEVEL: &str = "pyramid-level";
/// The type of a blob's region meta, and the name of its parameters.
pub const BLOB: &str = "blob";

/// Copies flags and times. Metas are copied, scaled or dropped by their tags, as videoconvertscale does.
pub fn carry_over(
    input: &gst::BufferRef,
    from: &FrameInfo,
    output: &mut gst::BufferRef,
    to: &FrameInfo,
    scales: bool,
) -> Result<()> {
    input
        .copy_into(output, gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..)
        .map_err(|error| Error::input(error.to_string()))?;
    if from.may_be_interlaced() && !to.may_be_interlaced() {
        use gst_video::VideoBufferFlags as Flags;
        output.unset_video_flags(Flags::INTERLACED | Flags::TFF | Flags::RFF | Flags::ONEFIELD);
    }
    let keeps_size = (from.width, from.height) == (to.width, to.height);
    let sized = |info: &FrameInfo| VideoInfo::builder(VideoFormat::Gray8, info.width, info.height).build().ok();
    for meta in input.iter_meta::<gst::Meta>() {
        let is_spent_crop = meta.downcast_ref::<VideoCropMeta>().is_some() && applied_crop(input, from).is_some();
        let region = meta.downcast_ref::<VideoRegionOfInterestMeta>();
        let is_lost_level = !scales
            && !keeps_size
            && region.is_some_and(|region| type_of(region) == glib::Quark::from_str(PYRAMID_LEVEL).into_glib());
        if is_spent_crop || is_lost_level || !meta.tags_contain_only(&["video", "size", "orientation"]) {
            continue;
        }
        // A meta that cannot make the change is dropped.
        if !(scales && meta.has_tag::<gst_video::video_meta::tags::Size>()) {
            let _ = meta.transform(output, &gst::meta::MetaTransformCopy::new(..));
        } else if let Some(region) = region {
            add_scaled(output, region, from, to);
        } else if let Some((from, to)) = sized(from).zip(sized(to)) {
            let _ = meta.transform(output, &VideoMetaTransformScale::new(&from, &to));
        }
    }
    Ok(())
}

/// GStreamer's own scaling of a region drops its parameters.
fn add_scaled(output: &mut gst::BufferRef, region: &VideoRegionOfInterestMeta, from: &FrameInfo, to: &FrameInfo) {
    let scaled = |length: u32, old: u32, new: u32| (u64::from(length) * u64::from(new) / u64::from(old)) as u32;
    let (across, down) = (|x| scaled(x, from.width, to.width), |y| scaled(y, from.height, to.height));
    let (x, y, width, height) = region.rect();
    let mut copy = VideoRegionOfInterestMeta::add(output, BLOB, (across(x), down(y), across(width), down(height)));
    // SAFETY: the meta is live, and this holds the only reference to it.
    unsafe { (*copy.as_mut_ptr()).roi_type = type_of(region) };
    copy.set_id(region.id());
    copy.set_parent_id(region.parent_id());
    for mut parameters in region.params().map(ToOwned::to_owned) {
        if parameters.has_name(BLOB) {
            let (across, down) =
                (f64::from(to.width) / f64::from(from.width), f64::from(to.height) / f64::from(from.height));
            for (field, factor) in [("x", across), ("y", down), ("scale", across)] {
                let length = parameters.get::<f64>(field).ok();
                parameters.set_if_some(field, length.map(|length| length * factor));
            }
        }
        copy.add_param(parameters);
    }
}

/// A region's type as its quark. One without a type has 0, on which `roi_type` crashes.
fn type_of(region: &VideoRegionOfInterestMeta) -> glib::ffi::GQuark {
    // SAFETY: the pointer is to the live meta.
    unsafe { (*std::ptr::from_ref(region).cast::<gst_video::ffi::GstVideoRegionOfInterestMeta>()).roi_type }
}
