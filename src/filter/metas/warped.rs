//! Moving metas with a warped picture, in which a rectangle does not stay one.

use gst_video::video_meta::tags;
use gst_video::{VideoCropMeta, VideoOverlayCompositionMeta, VideoRegionOfInterestMeta};

use super::{AnyMeta, analytics, regions};
use crate::geometry::Edges;
use crate::warp::Warp;

/// Returns whether the meta could be moved, or `None` if it has no positions and can be copied.
pub(super) fn add_moved(meta: &AnyMeta, output: &mut gst::BufferRef, warp: &Warp) -> Option<bool> {
    if let Some(region) = meta.downcast_ref::<VideoRegionOfInterestMeta>() {
        if let Some(rect) = shown_part(regions::edges_of(region.rect()), warp) {
            regions::add_copy(region, output, rect, |blob| moved_blob(blob, warp));
        }
    } else if let Some(crop) = meta.downcast_ref::<VideoCropMeta>() {
        shown_part(regions::edges_of(crop.rect()), warp).map(|rect| VideoCropMeta::add(output, rect));
    } else if analytics::is_relation_meta(meta) {
        return Some(analytics::add_moved(meta, output, |_| false, |detection| detection.warped(warp)));
    } else {
        let has_positions = meta.has_tag::<tags::Size>()
            || meta.has_tag::<tags::Orientation>()
            || meta.downcast_ref::<VideoOverlayCompositionMeta>().is_some();
        return has_positions.then_some(false);
    }
    Some(true)
}

fn shown_part(area: Edges, warp: &Warp) -> Option<regions::Rectangle> {
    let ([across, down], (width, height)) = (warp.bounds_of(area)?, warp.output_size);
    let cut = |[low, high]: [f64; 2], side: u32| {
        let [first, end] = [low, high].map(|edge| edge.round().clamp(0.0, side.into()) as u32);
        (high > 0.0 && low < side.into()).then_some((first, end - first))
    };
    let ((x, width), (y, height)) = cut(across, width).zip(cut(down, height))?;
    Some((x, y, width, height))
}

/// A blob's scale follows the area around it.
fn moved_blob([x, y, scale]: regions::Blob, warp: &Warp) -> Option<regions::Blob> {
    let [at, right, below] = [warp.image_of([x, y])?, warp.image_of([x + 1.0, y])?, warp.image_of([x, y + 1.0])?];
    let area = (right[0] - at[0]) * (below[1] - at[1]) - (right[1] - at[1]) * (below[0] - at[0]);
    Some([at[0], at[1], scale * area.abs().sqrt()])
}
