//! The blob detector of the manual, in doubles.

use gst_video::VideoRegionOfInterestMeta;

use super::filters::integral;
use super::picture::Grid;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blob {
    pub x: f64,
    pub y: f64,
    pub scale: f64,
    pub response: f64,
    pub dark: bool,
}

impl Blob {
    pub fn from_structure(fields: &gst::StructureRef) -> Self {
        let [x, y, scale, response] = ["x", "y", "scale", "response"].map(|name| fields.get::<f64>(name).unwrap());
        Self { x, y, scale, response, dark: fields.get("dark").unwrap() }
    }

    /// In the order of their ids.
    pub fn all_on(buffer: &gst::BufferRef) -> Vec<Self> {
        let mut regions: Vec<_> =
            buffer.iter_meta::<VideoRegionOfInterestMeta>().filter(|region| region.roi_type() == "blob").collect();
        regions.sort_by_key(|region| region.id());
        regions.iter().map(|region| Self::from_structure(region.param("blob").unwrap())).collect()
    }
}

/// The response and shade of the filter of this size, if it lies within the picture.
fn respond(table: &Grid, x: isize, y: isize, size: isize) -> Option<(f64, bool)> {
    let (lobe, reach) = (size / 3, size / 2);
    if x < reach || y < reach || x + reach + 1 >= table.width as isize || y + reach + 1 >= table.height as isize {
        return None;
    }
    let sum = |left: isize, top: isize, width: isize, height: isize| {
        let at = |dx, dy| table.at((x + left + dx) as usize, (y + top + dy) as usize);
        (at(width, height) - at(0, height) - at(width, 0) + at(0, 0)) / (255.0 * (size * size) as f64)
    };
    let lobes = [(0, 1.0), (1, -2.0), (2, 1.0)].map(|(index, weight)| (index * lobe - reach, weight));
    let xx: f64 = lobes.iter().map(|&(start, weight)| weight * sum(start, 1 - lobe, lobe, 2 * lobe - 1)).sum();
    let yy: f64 = lobes.iter().map(|&(start, weight)| weight * sum(1 - lobe, start, 2 * lobe - 1, lobe)).sum();
    let xy =
        sum(-lobe, -lobe, lobe, lobe) + sum(1, 1, lobe, lobe) - sum(1, -lobe, lobe, lobe) - sum(-lobe, 1, lobe, lobe);
    Some((xx * yy - (0.9 * xy).powi(2), xx + yy > 0.0))
}

fn determinant(m: [[f64; 3]; 3]) -> f64 {
    (0..3).map(|i| m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3])).sum()
}

fn peak(table: &Grid, x: isize, y: isize, size: isize, step: isize, threshold: f64) -> Option<Blob> {
    let (value, dark) = respond(table, x, y, size).filter(|(value, _)| *value > threshold)?;
    let near = |[dx, dy, ds]: [isize; 3]| {
        respond(table, x + dx * step, y + dy * step, size + 6 * ds * step).map(|(value, _)| value)
    };
    for index in (0..27).filter(|&index| index != 13) {
        near([index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1]).filter(|&other| other < value)?;
    }
    let moved = |moves: &[(usize, isize)]| {
        near([0, 1, 2].map(|axis| moves.iter().filter(|m| m.0 == axis).map(|m| m.1).sum())).unwrap()
    };
    let slope = [0, 1, 2].map(|i| (moved(&[(i, 1)]) - moved(&[(i, -1)])) / 2.0);
    let hessian = [0, 1, 2].map(|i| {
        [0, 1, 2].map(|j| match i == j {
            true => moved(&[(i, 1)]) + moved(&[(i, -1)]) - 2.0 * value,
            false => {
                [(1, 1), (1, -1), (-1, 1), (-1, -1)]
                    .iter()
                    .map(|&(a, b)| (a * b) as f64 * moved(&[(i, a), (j, b)]))
                    .sum::<f64>()
                    / 4.0
            }
        })
    });
    let shift = [0, 1, 2]
        .map(|i| -determinant([0, 1, 2].map(|row| if row == i { slope } else { hessian[row] })) / determinant(hessian));
    shift.iter().all(|by| by.abs() < 1.0).then(|| Blob {
        x: x as f64 + shift[0] * step as f64,
        y: y as f64 + shift[1] * step as f64,
        scale: 1.2 / 9.0 * (size as f64 + 6.0 * step as f64 * shift[2]),
        response: value + (0..3).map(|i| slope[i] * shift[i] / 2.0).sum::<f64>().max(0.0),
        dark,
    })
}

/// Strongest first.
pub fn detect(grey: &Grid, threshold: f64, octaves: u32) -> Vec<Blob> {
    let (table, mut blobs) = (integral(grey, false, true), Vec::new());
    for step in (0..octaves).map(|octave| 1 << octave) {
        for size in [12 * step + 3, 18 * step + 3] {
            for y in (0..grey.height as isize).step_by(step as usize) {
                blobs.extend(
                    (0..grey.width as isize)
                        .step_by(step as usize)
                        .filter_map(|x| peak(&table, x, y, size, step, threshold)),
                );
            }
        }
    }
    blobs.sort_by(|a, b| b.response.total_cmp(&a.response));
    blobs
}
