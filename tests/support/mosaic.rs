//! Demosaicing, one sample at a time.

use super::picture::{Grid, Picture};

/// By the filters of Malvar, He and Cutler, "High-quality linear interpolation for demosaicing" (2004).
pub fn demosaiced(format: &str, samples: &Grid, malvar: bool) -> Picture {
    let colour_at = |x: usize, y: usize| "rgb".find(format.as_bytes()[y % 2 * 2 + x % 2] as char).unwrap();
    let mirrored = |at: i32, size: usize| {
        let period = (2 * size as i32 - 2).max(1);
        at.rem_euclid(period).min((-at).rem_euclid(period)) as usize
    };
    let value = |channel, x: usize, y: usize| {
        let at = |dx, dy| samples.at(mirrored(x as i32 + dx, samples.width), mirrored(y as i32 + dy, samples.height));
        let (own, corners) = (at(0, 0), at(1, 1) + at(1, -1) + at(-1, 1) + at(-1, -1));
        let [across, down, far_across, far_down] =
            [(1, 0), (0, 1), (2, 0), (0, 2)].map(|(dx, dy)| at(dx, dy) + at(-dx, -dy));
        let (mean, correction) = match colour_at(x, y) {
            here if here == channel => (own, 0.0),
            1 if colour_at(x + 1, y) == channel => (across / 2.0, 5.0 * own - corners - far_across + far_down / 2.0),
            1 => (down / 2.0, 5.0 * own - corners - far_down + far_across / 2.0),
            _ if channel == 1 => ((across + down) / 4.0, 4.0 * own - far_across - far_down),
            _ => (corners / 4.0, 6.0 * own - 1.5 * (far_across + far_down)),
        };
        if malvar { mean + correction / 8.0 } else { mean }
    };
    (0..3).map(|channel| Grid::from_fn(samples.width, samples.height, |x, y| value(channel, x, y))).collect()
}
