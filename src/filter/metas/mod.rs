//! What an output buffer inherits from its input: times, flags, and metas that move with the picture.

mod analytics;
mod field_flags;
mod overlays;
mod regions;
pub mod source_meta;
mod transforms;

use gst::meta::MetaTransformCopy;
use gst_video::video_meta::tags;
use gst_video::{VideoCropMeta, VideoOverlayCompositionMeta, VideoRegionOfInterestMeta};

pub use regions::{BLOB, PYRAMID_LEVEL};

use crate::error::{Error, Result};
use crate::flow::applied_crop;
use crate::format::FrameInfo;
use crate::geometry::{Geometry, SourceMap};
use crate::report::Reporter;

type AnyMeta<'a> = gst::MetaRef<'a, gst::Meta>;

/// What an element has done to a frame.
pub struct Change<'a> {
    pub from: &'a FrameInfo,
    pub to: &'a FrameInfo,
    pub geometry: &'a Geometry,
}

impl Change<'_> {
    fn moves_pixels(&self) -> bool {
        !self.geometry.is_identity(self.from.picture_size())
    }
}

/// A meta that cannot follow the change is dropped, with one warning for its kind.
pub fn carry_over(
    input: &gst::BufferRef,
    output: &mut gst::BufferRef,
    change: &Change,
    reporter: &Reporter,
) -> Result<()> {
    input
        .copy_into(output, gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..)
        .map_err(|error| Error::input(error.to_string()))?;
    let crop = applied_crop(input, change.from);
    field_flags::correct(output, change, crop);
    for meta in input.iter_meta::<gst::Meta>() {
        let is_applied_crop = crop.is_some() && meta.downcast_ref::<VideoCropMeta>().is_some();
        if !is_applied_crop && !is_about_the_input_alone(&meta, change) && !follow(&meta, output, change) {
            let name = meta.api().name().trim_end_matches("API");
            reporter.warning_once(format!("{name} is dropped, because it cannot follow what is done to the picture"));
        }
    }
    if change.moves_pixels() {
        source_meta::add(output, change.geometry.map.then(&SourceMap::of(input).unwrap_or_default()));
    }
    Ok(())
}

/// Whether the meta describes the input's memory, or something else that the output no longer has.
fn is_about_the_input_alone(meta: &AnyMeta, change: &Change) -> bool {
    let collapses_a_pyramid = !change.moves_pixels() && change.from.sides() != change.to.sides();
    meta.has_tag::<gst::meta::tags::Memory>()
        || meta.has_tag::<gst::meta::tags::MemoryReference>()
        || collapses_a_pyramid && meta.downcast_ref().is_some_and(|region| regions::is_pyramid_level(region))
        || change.moves_pixels() && source_meta::is_one(meta)
}

/// Copies or moves the meta, as its tags ask. Returns false if that cannot be done.
fn follow(meta: &AnyMeta, output: &mut gst::BufferRef, change: &Change) -> bool {
    // Any other tag names something that a conversion may have made untrue, such as the colour space.
    if !meta.tags_contain_only(&["video", "size", "orientation"]) {
        return false;
    }
    let geometry = change.geometry;
    if change.moves_pixels() {
        if let Some(region) = meta.downcast_ref::<VideoRegionOfInterestMeta>() {
            regions::add_moved(region, output, geometry);
            return true;
        } else if let Some(crop) = meta.downcast_ref::<VideoCropMeta>() {
            regions::moved_rectangle(crop.rect(), geometry).map(|rect| VideoCropMeta::add(output, rect));
            return true;
        } else if let Some(overlay) = meta.downcast_ref::<VideoOverlayCompositionMeta>() {
            overlays::add_moved(overlay, output, geometry);
            return true;
        } else if analytics::is_relation_meta(meta) {
            return analytics::add_moved(meta, output, change);
        } else if meta.has_tag::<tags::Size>()
            || meta.has_tag::<tags::Orientation>() && !geometry.map.keeps_orientation()
        {
            return transforms::add_moved(meta, output, change);
        }
    }
    // A meta that refuses a plain copy is not meant to leave its buffer, and no element passes it on.
    let _ = meta.transform(output, &MetaTransformCopy::new(..));
    true
}
