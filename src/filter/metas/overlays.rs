//! Moving subtitles and other overlays with the picture.

use gst_video::{
    VideoFormat, VideoFrameFlags, VideoMeta, VideoOverlayComposition, VideoOverlayCompositionMeta,
    VideoOverlayFormatFlags, VideoOverlayRectangle,
};

use crate::geometry::{Geometry, SourceMap};

pub fn add_moved(meta: &VideoOverlayCompositionMeta, output: &mut gst::BufferRef, geometry: &Geometry) {
    let rectangles: Vec<_> = meta.overlay().iter().filter_map(|rectangle| moved(&rectangle, geometry)).collect();
    if let Some(composition) =
        (!rectangles.is_empty()).then(|| VideoOverlayComposition::new(&rectangles).ok()).flatten()
    {
        VideoOverlayCompositionMeta::add(output, &composition);
    }
}

fn moved(rectangle: &VideoOverlayRectangle, geometry: &Geometry) -> Option<VideoOverlayRectangle> {
    let (x, y, width, height) = rectangle.render_rectangle();
    let area =
        [(x, width), (y, height)].map(|(start, length)| [f64::from(start), f64::from(start) + f64::from(length)]);
    geometry.place(area)?;
    let [(x, width), (y, height)] = geometry
        .map
        .inverse()
        .apply_to_edges(area)
        .map(|[low, high]| (low.round() as i32, ((high.round() - low.round()) as u32).max(1)));
    let mut moved =
        if geometry.map.keeps_orientation() { rectangle.copy() } else { rotated(rectangle, &geometry.map)? };
    moved.make_mut().set_render_rectangle(x, y, width, height);
    Some(moved)
}

/// The rectangle with its pixels flipped and rotated as the picture is.
fn rotated(rectangle: &VideoOverlayRectangle, map: &SourceMap) -> Option<VideoOverlayRectangle> {
    // With the global alpha flag, the pixels come without that alpha applied.
    let flags = rectangle.flags() | VideoOverlayFormatFlags::GLOBAL_ALPHA;
    let pixels = rectangle.pixels_unscaled_argb(flags);
    let (meta, bytes) = (pixels.meta::<VideoMeta>()?, pixels.map_readable().ok()?);
    let (width, height) = (meta.width() as usize, meta.height() as usize);
    let (across, down) = if map.swaps_axes() { (height, width) } else { (width, height) };
    let mut rotated = Vec::with_capacity(4 * width * height);
    for (x, y) in (0..down).flat_map(|y| (0..across).map(move |x| (x, y))) {
        let (x, y) = if map.swaps_axes() { (y, x) } else { (x, y) };
        let x = if map.xx + map.xy < 0.0 { width - 1 - x } else { x };
        let y = if map.yx + map.yy < 0.0 { height - 1 - y } else { y };
        rotated.extend_from_slice(bytes.get(meta.offset()[0] + y * meta.stride()[0] as usize + 4 * x..)?.get(..4)?);
    }
    let mut buffer = gst::Buffer::from_mut_slice(rotated);
    VideoMeta::add(buffer.make_mut(), VideoFrameFlags::empty(), VideoFormat::Bgra, across as u32, down as u32).ok()?;
    let mut rotated = VideoOverlayRectangle::new_raw(&buffer, 0, 0, 1, 1, rectangle.flags());
    rotated.make_mut().set_global_alpha(rectangle.global_alpha());
    Some(rotated)
}
