//! Regions of a frame, as x, y, width and height.

use fastrand::Rng;

pub type Rectangle = (u32, u32, u32, u32);

/// Adds a region meta of this type for each, with its place in the list as its id.
pub fn mark(buffer: &mut gst::BufferRef, kind: &str, regions: &[Rectangle]) {
    for (id, &region) in (0..).zip(regions) {
        gst_video::VideoRegionOfInterestMeta::add(buffer, kind, region).set_id(id);
    }
}

/// A region within the frame, each of whose sides is in this range.
pub fn random_within(
    (width, height): (usize, usize),
    sides: std::ops::RangeInclusive<u32>,
    rng: &mut Rng,
) -> Rectangle {
    let [across, down] = [(); 2].map(|()| rng.u32(sides.clone()));
    (rng.u32(..=width as u32 - across), rng.u32(..=height as u32 - down), across, down)
}

/// The pixels to cut from the left, right, top and bottom for this region, or `None` if it is skipped.
pub fn crop_for((x, y, across, down): Rectangle, expand: f64, (width, height): (usize, usize)) -> Option<[usize; 4]> {
    let cuts = |start: u32, length: u32, side: usize| {
        let (centre, half) = (f64::from(start) + f64::from(length) / 2.0, f64::from(length) * expand / 2.0);
        let [first, end] = [centre - half, centre + half].map(|edge| edge.clamp(0.0, side as f64).round() as usize);
        (first < end).then_some([first, side - end])
    };
    let ([left, right], [top, bottom]) = (cuts(x, across, width)?, cuts(y, down, height)?);
    Some([left, right, top, bottom])
}
