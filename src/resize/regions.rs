//! Which rectangles of a frame to cut out: marked regions, or tiles that cover it.

use crate::geometry::{Edges, Rect};

/// The whole pixels of a region that has been scaled about its centre and clipped to the frame, if any are left.
pub fn expanded_and_clipped(region: Edges, expand: f64, (width, height): (u32, u32)) -> Option<Rect> {
    let span = |[low, high]: [f64; 2], side: u32| {
        let growth = (high - low) * (expand - 1.0) / 2.0;
        // The cast takes a negative edge to 0.
        let [first, end] = [low - growth, high + growth].map(|edge| ((edge + 0.5) as u32).min(side));
        (first < end).then(|| (first, end - first))
    };
    let ((x, width), (y, height)) = span(region[0], width).zip(span(region[1], height))?;
    Some(Rect { x, y, width, height })
}

/// Tiles of this size, row by row. `overlap` is below 1. A tile is cut down to a frame that is smaller than it.
pub fn tiles(frame: (u32, u32), tile: (u32, u32), overlap: f64) -> impl Iterator<Item = Rect> {
    let (width, height) = (tile.0.min(frame.0), tile.1.min(frame.1));
    let lefts = tile_starts(frame.0, tile.0, overlap);
    tile_starts(frame.1, tile.1, overlap).flat_map(move |y| lefts.clone().map(move |x| Rect { x, y, width, height }))
}

/// The last tile moves back to end at the frame's edge.
fn tile_starts(side: u32, tile: u32, overlap: f64) -> impl Iterator<Item = u32> + Clone {
    let (step, last) = (tile - (overlap * f64::from(tile)) as u32, side.saturating_sub(tile));
    (0..last).step_by(step as usize).chain([last])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_grows_about_its_centre_and_is_then_clipped() {
        let cut = |edges, expand| expanded_and_clipped(edges, expand, (100, 50));
        assert_eq!(cut([[10.0, 30.0], [0.0, 10.0]], 1.2), Some(Rect { x: 8, y: 0, width: 24, height: 11 }));
        assert_eq!(cut([[-9e9, 9e9], [49.0, 50.0]], 1.0), Some(Rect { x: 0, y: 49, width: 100, height: 1 }));
        assert_eq!(cut([[100.0, 110.0], [0.0, 10.0]], 1.0), None);
        assert_eq!(cut([[100.0, 110.0], [0.0, 10.0]], 2.0), Some(Rect { x: 95, y: 0, width: 5, height: 15 }));
        assert_eq!(cut([[f64::NAN; 2], [0.0, 10.0]], 1.0), None);
    }

    #[test]
    fn tiles_overlap_and_end_at_the_edge() {
        let starts = |side, tile, overlap| tile_starts(side, tile, overlap).collect::<Vec<_>>();
        assert_eq!(starts(1920, 640, 0.2), [0, 512, 1024, 1280]);
        assert_eq!(starts(1280, 640, 0.0), [0, 640]);
        assert_eq!([starts(640, 640, 0.5), starts(100, 640, 0.5)], [[0]; 2]);
        assert_eq!(starts(3, 1, 0.99), [0, 1, 2]);
        let corners: Vec<_> = tiles((5, 3), (3, 4), 0.0).map(|tile| (tile.x, tile.y, tile.size())).collect();
        assert_eq!(corners, [(0, 0, (3, 3)), (2, 0, (3, 3))]);
    }
}
