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
        let mut regions: Vec<_> = buffer
            .iter_meta::<VideoRegionOfInterestMeta>()
            .filter(|region| region.param("blob").is_some_and(|blob| blob.has_field("dark")))
            .collect();
        regions.sort_by_key(|region| region.id());
        regions.iter().map(|region| Self::from_structure(region.param("blob").unwrap())).collect()
    }
}

/// A picture's table, and the table of that picture with its edges repeated `MARGIN` times.
struct Tables {
    plain: Grid,
    repeated: Grid,
}

const MARGIN: isize = 128;

/// The response and shade of the filter of this size. Each lobe counts with its mean within the picture.
fn respond(table: &Grid, x: isize, y: isize, size: isize) -> (f64, bool) {
    let (lobe, reach) = (size / 3, size / 2);
    // The mean of several rectangles together.
    let mean = |rectangles: &[[isize; 4]]| {
        let (mut sum, mut area) = (0.0, 0);
        for [left, top, width, height] in rectangles {
            let [x0, x1] = [0, *width].map(|by| (x + left + by).clamp(0, table.width as isize - 1) as usize);
            let [y0, y1] = [0, *height].map(|by| (y + top + by).clamp(0, table.height as isize - 1) as usize);
            sum += table.at(x1, y1) - table.at(x0, y1) - table.at(x1, y0) + table.at(x0, y0);
            area += (x1 - x0) * (y1 - y0);
        }
        sum / area as f64
    };
    let across = [0, 1, 2].map(|index| [index * lobe - reach, 1 - lobe, lobe, 2 * lobe - 1]);
    let down = across.map(|[left, top, width, height]| [top, left, height, width]);
    let [xx, yy] = [across, down].map(|[a, b, c]| 2.0 * (lobe * (2 * lobe - 1)) as f64 * (mean(&[a, c]) - mean(&[b])));
    let quadrant = |left, top| (lobe * lobe) as f64 * mean(&[[left, top, lobe, lobe]]);
    let xy = quadrant(-lobe, -lobe) + quadrant(1, 1) - quadrant(1, -lobe) - quadrant(-lobe, 1);
    let skew = if xy.is_nan() { 0.0 } else { 0.9 * xy };
    ((xx * yy - skew * skew) / (255.0 * (size * size) as f64).powi(2), xx + yy > 0.0)
}

fn determinant(m: [[f64; 3]; 3]) -> f64 {
    (0..3).map(|i| m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3])).sum()
}

fn peak(tables: &Tables, x: isize, y: isize, size: isize, step: isize, threshold: f64) -> Option<Blob> {
    let table = &tables.plain;
    let (value, dark) = Some(respond(table, x, y, size)).filter(|(value, _)| *value > threshold)?;
    // Beyond the picture, the cell on the other side stands in.
    let towards =
        |at: isize, by: isize, end: usize| at + if (0..end as isize - 1).contains(&(at + by)) { by } else { -by };
    let near = |[dx, dy, ds]: [isize; 3]| {
        respond(table, towards(x, dx * step, table.width), towards(y, dy * step, table.height), size + 6 * ds * step).0
    };
    let is_peak = (0..27).all(|index| index == 13 || near([index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1]) < value);
    if !is_peak || respond(&tables.repeated, x + MARGIN, y + MARGIN, size).0 <= threshold.max(0.15 * value) {
        return None;
    }
    let moved =
        |moves: &[(usize, isize)]| near([0, 1, 2].map(|axis| moves.iter().filter(|m| m.0 == axis).map(|m| m.1).sum()));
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
    let is_near = |shift: [f64; 3]| shift.iter().all(|by| by.abs() < 1.0);
    let to_edge = x.min(y).min(table.width as isize - 2 - x).min(table.height as isize - 2 - y);
    let is_cut = to_edge < size / 2 + 4 * step;
    let shift = if is_cut && !is_near(shift) { [0, 1, 2].map(|i| -slope[i] / hessian[i][i]) } else { shift };
    is_near(shift).then(|| Blob {
        x: x as f64 + shift[0] * step as f64,
        y: y as f64 + shift[1] * step as f64,
        scale: 1.2 / 9.0 * (size as f64 + 6.0 * step as f64 * shift[2]),
        response: value + (0..3).map(|i| slope[i] * shift[i] / 2.0).sum::<f64>().max(0.0),
        dark,
    })
}

/// Strongest first.
pub fn detect(grey: &Grid, threshold: f64, octaves: u32) -> Vec<Blob> {
    let margin = MARGIN as usize;
    let repeated = Grid::from_fn(grey.width + 2 * margin, grey.height + 2 * margin, |x, y| {
        grey.at(x.saturating_sub(margin).min(grey.width - 1), y.saturating_sub(margin).min(grey.height - 1))
    });
    let table = Tables { plain: integral(grey, false, true), repeated: integral(&repeated, false, true) };
    let mut blobs = Vec::new();
    for step in (0..octaves).map(|octave| 1 << octave) {
        let fits = |size: &isize| size + 6 * step <= grey.width.min(grey.height) as isize;
        for size in [12 * step + 3, 18 * step + 3].into_iter().filter(fits) {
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
    let mut kept: Vec<Blob> = Vec::new();
    for blob in blobs {
        if kept.iter().all(|other| other.dark != blob.dark || overlap(other, &blob) <= 0.5) {
            kept.push(blob);
        }
    }
    kept
}

/// The share of the smaller disc that the other covers, summed in thin strips across the line between them.
pub fn overlap(a: &Blob, b: &Blob) -> f64 {
    const STRIPS: usize = 4000;
    let (small, large) = (2.0 * a.scale.min(b.scale), 2.0 * a.scale.max(b.scale));
    let distance = (a.x - b.x).hypot(a.y - b.y);
    if distance > small + large {
        return 0.0;
    }
    let chord = |radius: f64, off_centre: f64| (radius * radius - off_centre * off_centre).max(0.0).sqrt();
    let places = || (0..STRIPS).map(|strip| small * ((2 * strip + 1) as f64 / STRIPS as f64 - 1.0));
    places().map(|at| chord(small, at).min(chord(large, at - distance))).sum::<f64>()
        / places().map(|at| chord(small, at)).sum::<f64>()
}
