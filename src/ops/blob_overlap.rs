//! Blobs as discs, and keeping only the stronger of two that overlap.

use std::f32::consts::PI;

/// A disc answers most strongly at the scale that is its radius divided by this.
const RADIUS_PER_SCALE: f32 = 2.0;
/// To find overlaps quickly, each kept blob is listed in the cells that it touches of a grid. This is a cell's side in
/// pixels.
const SQUARE: f32 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blob {
    pub x: f32,
    pub y: f32,
    pub scale: f32,
    pub response: f32,
    pub dark: bool,
}

impl Blob {
    pub fn radius(&self) -> f32 {
        RADIUS_PER_SCALE * self.scale
    }

    /// The share of the smaller disc that lies within the other.
    fn overlap(&self, other: &Self) -> f32 {
        let (small, large) = (self.radius().min(other.radius()), self.radius().max(other.radius()));
        let distance = ((self.x - other.x).powi(2) + (self.y - other.y).powi(2)).sqrt();
        if distance <= large - small || distance >= large + small {
            return f32::from(distance < large);
        }
        // The common chord cuts a segment off each disc.
        let segment = |own: f32, other: f32| {
            let cosine = (distance * distance + own * own - other * other) / (2.0 * distance * own);
            let angle = 2.0 * cosine.clamp(-1.0, 1.0).acos();
            own * own * (angle - angle.sin()) / 2.0
        };
        (segment(small, large) + segment(large, small)) / (PI * small * small)
    }
}

/// Returns the `most` strongest blobs, in order. A blob is left out if a stronger one of the same shade covers more
/// than half of it.
pub fn without_overlaps(mut blobs: Vec<Blob>, most: usize) -> Vec<Blob> {
    blobs.sort_unstable_by(|a, b| {
        let by_place = || a.y.total_cmp(&b.y).then(a.x.total_cmp(&b.x)).then(a.scale.total_cmp(&b.scale));
        b.response.total_cmp(&a.response).then_with(by_place)
    });
    let (across, down) = blobs.iter().fold((0, 0), |(across, down), blob| {
        (((blob.x / SQUARE) as usize).max(across), ((blob.y / SQUARE) as usize).max(down))
    });
    let mut squares = vec![Vec::<Blob>::new(); (across + 1) * (down + 1)];
    let stands_apart = |blob: &Blob| {
        let span = |centre: f32, last: usize| {
            ((centre - blob.radius()) / SQUARE) as usize..=last.min(((centre + blob.radius()) / SQUARE) as usize)
        };
        let touched = || span(blob.y, down).flat_map(|y| span(blob.x, across).map(move |x| y * (across + 1) + x));
        let covers = |kept: &Blob| kept.dark == blob.dark && kept.overlap(blob) > 0.5;
        let is_covered = touched().any(|square| squares[square].iter().any(covers));
        if !is_covered {
            touched().for_each(|square| squares[square].push(*blob));
        }
        !is_covered
    };
    blobs.into_iter().filter(stands_apart).take(most).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_weaker_blob_of_the_same_shade_and_mostly_covered_goes() {
        let blob = |x, scale, response, dark| Blob { x, y: 30.0, scale, response, dark };
        let strong = blob(30.0, 5.0, 1.0, true);
        // Equal discs share half their area when 0.808 radii apart.
        let cases = [
            (38.0, 5.0, true, 1),
            (38.2, 5.0, true, 2),
            (30.0, 5.0, false, 2),
            (37.0, 1.0, true, 1),
            (60.0, 20.0, true, 1),
        ];
        for (x, scale, dark, left) in cases {
            let kept = without_overlaps(vec![blob(x, scale, 0.5, dark), strong], 9);
            assert_eq!((kept[0], kept.len()), (strong, left), "{x} {scale}");
        }
    }
}
