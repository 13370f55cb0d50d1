//! The warp of the manual, one output sample at a time, with the formulas as OpenCV's documentation has them.

use std::f64::consts::PI;

use super::colour;
use super::frame::Frame;
use super::picture::{Grid, Picture};
use super::scale::weight;
use super::spec::Model;

pub const METHODS: [&str; 4] = ["bilinear2", "bilinear", "catrom", "nearest-neighbour"];

#[derive(Clone, Debug, Default)]
pub struct Warping {
    pub method: &'static str,
    /// fx, fy, cx and cy, or nothing.
    pub matrix: Vec<f64>,
    pub distortion: Vec<f64>,
    pub is_fisheye: bool,
    pub lens_fov: f64,
    pub is_equirectangular: bool,
    /// Pan, tilt and roll.
    pub angles: [f64; 3],
    pub fov: f64,
    pub homography: Vec<f64>,
    pub border: u32,
}

/// Where an output position comes from. It is `None` if that is out of sight, and NaN if it is too close to call.
type Source = Option<[f64; 2]>;
const UNSURE: Source = Some([f64::NAN; 2]);

fn spin([a, b]: [f64; 2], degrees: f64) -> [f64; 2] {
    let (sin, cos) = degrees.to_radians().sin_cos();
    [a * cos - b * sin, a * sin + b * cos]
}

impl Warping {
    pub fn properties(&self) -> Vec<(&'static str, String)> {
        let list = |numbers: &[f64]| format!("{numbers:?}").replace('[', "<").replace(']', ">");
        vec![
            ("method", self.method.into()),
            ("camera-matrix", list(&self.matrix)),
            ("distortion", list(&self.distortion)),
            ("distortion-model", if self.is_fisheye { "fisheye" } else { "auto" }.into()),
            ("lens-fov", self.lens_fov.to_string()),
            ("projection", if self.is_equirectangular { "equirectangular" } else { "perspective" }.into()),
            ("pan", self.angles[0].to_string()),
            ("tilt", self.angles[1].to_string()),
            ("roll", self.angles[2].to_string()),
            ("fov", self.fov.to_string()),
            ("homography", list(&self.homography)),
            ("border-color", self.border.to_string()),
        ]
    }

    /// A radius after distortion. For a fisheye it is an angle.
    fn distorted(&self, r: f64) -> f64 {
        let k = |i: usize| self.distortion.get(i).copied().unwrap_or(0.0);
        let [r2, r4, r6, r8] = [2, 4, 6, 8].map(|power| r.powi(power));
        match self.is_fisheye {
            true => r * (1.0 + k(0) * r2 + k(1) * r4 + k(2) * r6 + k(3) * r8),
            false => r * (1.0 + k(0) * r2 + k(1) * r4 + k(4) * r6) / (1.0 + k(5) * r2 + k(6) * r4 + k(7) * r6),
        }
    }

    /// The radius at which that stops growing, and how close to it is too close to call. Tangential terms move it a little.
    fn limit(&self) -> [f64; 2] {
        if self.lens_fov > 0.0 {
            return [self.lens_fov.to_radians() / 2.0, 1e-4];
        }
        let (most, step) = (if self.is_fisheye { PI } else { 30.0 }, 1e-3);
        let mut radii = (1..).map(|i| f64::from(i) * step);
        let limit = radii.find(|&r| r >= most || self.distorted(r + step) <= self.distorted(r)).unwrap();
        [limit, if self.is_fisheye { 5e-3 } else { 0.03 * limit }]
    }

    /// From a ray to the plane of the camera matrix.
    fn through_lens(&self, [x, y, z]: [f64; 3], [limit, doubt]: [f64; 2]) -> Source {
        let (is_fisheye, off_axis) = (self.is_fisheye || self.lens_fov > 0.0, x.hypot(y).max(1e-30));
        let r = if is_fisheye { off_axis.atan2(z) } else { off_axis / z };
        if (r - limit).abs() < doubt {
            return UNSURE;
        } else if !(0.0..limit).contains(&r) {
            return None;
        }
        let [radial_x, radial_y] = [x, y].map(|part| part / off_axis * self.distorted(r));
        if is_fisheye {
            return Some([radial_x, radial_y]);
        }
        let k = |i: usize| self.distortion.get(i).copied().unwrap_or(0.0);
        let (x, y, r2) = (x / z, y / z, r * r);
        let [x, y] = [
            radial_x + 2.0 * k(2) * x * y + k(3) * (r2 + 2.0 * x * x) + k(8) * r2 + k(9) * r2 * r2,
            radial_y + k(2) * (r2 + 2.0 * y * y) + 2.0 * k(3) * x * y + k(10) * r2 + k(11) * r2 * r2,
        ];
        let ((sin_x, cos_x), (sin_y, cos_y)) = (k(12).sin_cos(), k(13).sin_cos());
        let depth = sin_y * x - cos_y * sin_x * y + cos_y * cos_x;
        Some([cos_x * x / depth, (cos_y * y - sin_x * sin_y * x) / depth])
    }

    /// The map for an input and an output of these sizes.
    pub fn map(&self, from: [f64; 2], to: [f64; 2]) -> impl Fn([f64; 2]) -> Source {
        let (limit, [pan, tilt, roll]) = (self.limit(), self.angles);
        let centre = from.map(|side| (side - 1.0) / 2.0);
        move |[mut x, mut y]| {
            let mut canvas = to;
            if let [a, b, c, d, e, f, g, h, i] = self.homography[..] {
                let ([a, b, c], [d, e, f]) = ([a - g * x, b - h * x, i * x - c], [d - g * y, e - h * y, i * y - f]);
                (x, y, canvas) = ((c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d), from);
            }
            let scaled = [(x + 0.5) * from[0] / canvas[0] - 0.5, (y + 0.5) * from[1] / canvas[1] - 0.5];
            let focal = from[0].min(from[1]) / self.lens_fov.to_radians();
            let [fx, fy, cx, cy] = match self.matrix[..] {
                [fx, fy, cx, cy] => [fx, fy, cx, cy],
                _ if self.lens_fov > 0.0 => [focal, focal, centre[0], centre[1]],
                _ => {
                    let [x, y] = spin([scaled[0] - centre[0], scaled[1] - centre[1]], roll);
                    return Some([x + centre[0], y + centre[1]]);
                }
            };
            let half = if self.fov == 0.0 && self.lens_fov > 0.0 { 90.0 } else { self.fov }.to_radians() / 2.0;
            let step = if self.is_equirectangular { half } else { half.tan() } * 2.0 / canvas[0];
            let [x, y] = match half {
                0.0 => [(scaled[0] - cx) / fx, (scaled[1] - cy) / fy],
                _ => [(x + 0.5 - canvas[0] / 2.0) * step, (y + 0.5 - canvas[1] / 2.0) * step],
            };
            let [x, y, z] = match (self.is_equirectangular, (x.abs() - PI).max(y.abs() - PI / 2.0)) {
                (false, _) => [x, y, 1.0],
                (true, ..-1e-4) => [x.sin() * y.cos(), y.sin(), x.cos() * y.cos()],
                (true, ..1e-4) => return UNSURE,
                _ => return None,
            };
            let [x, y] = spin([x, y], roll);
            let [y, z] = spin([y, z], tilt);
            let [z, x] = spin([z, x], pan);
            self.through_lens([x, y, z], limit).map(|[x, y]| [fx * x + cx, fy * y + cy])
        }
    }

    /// The value of a grid around a position, with the filter widened by these factors. Both count its own samples.
    fn filter(&self, grid: &Grid, weights: Option<&Grid>, at: [f64; 2], widening: [f64; 2]) -> f64 {
        let [across, down] = [(0, grid.width), (1, grid.height)].map(|(axis, count)| {
            let at = at[axis].clamp(0.0, count as f64 - 1.0);
            if self.method == "nearest-neighbour" {
                return vec![(at.round() as usize, if (at.fract() - 0.5).abs() < 2e-3 { f64::NAN } else { 1.0 })];
            }
            let (shape, widening) = (self.method.replace("bilinear2", "bilinear"), widening[axis].clamp(1.0, 32.0));
            let near = (at - 2.0 * widening) as usize..count.min((at + 2.0 * widening) as usize + 1);
            near.map(|i| (i, weight(&shape, (i as f64 - at) / widening, 1.0))).filter(|tap| tap.1 != 0.0).collect()
        });
        let taps = across.iter().flat_map(|&(x, a)| down.iter().map(move |&(y, b)| (x, y, a * b)));
        let weighed = taps.map(|(x, y, weight)| (grid.at(x, y), weight * weights.map_or(1.0, |alpha| alpha.at(x, y))));
        let (sum, total) =
            weighed.fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
        sum / total
    }

    /// What `from` must become in these rows of a frame like `to`, not yet rounded. It has NaN where that is too close to call.
    pub fn apply(&self, from: &Frame, to: &Frame, rows: std::ops::Range<usize>) -> Picture {
        let [from_size, to_size] = [from, to].map(|frame| [frame.width as f64, frame.height as f64]);
        let (map, source, convert) =
            (self.map(from_size, to_size), colour::before_scaling(from), colour::after_scaling(from, to));
        // Along each axis, the pixels that a channel's sample covers, and how far past the first of them it lies.
        let lie = |frame: &Frame, channel: usize| {
            let ((across, down), cosited) = (frame.spec.subsampling_of(channel), colour::cosited(frame));
            [(across as f64, cosited[0]), (down as f64, cosited[1])]
                .map(|(span, cosited)| (span, if cosited { 0.0 } else { (span - 1.0) / 2.0 }))
        };
        let weights_of = |channel: usize| {
            let (alpha, (across, down)) =
                (source.get(3).filter(|_| to.spec.channels() == 4)?, from.spec.subsampling_of(channel));
            Some(Grid::from_fn(source[channel].width, source[channel].height, |x, y| {
                let rows = (0..down).map(|row| (y * down + row).min(from.height - 1));
                let covered =
                    rows.flat_map(|y| (x * across..from.width.min((x + 1) * across)).map(move |x| alpha.at(x, y)));
                covered.sum::<f64>().max(1e-12)
            }))
        };
        let weights = [weights_of(0), weights_of(1), weights_of(2), None];
        let (lies, border) = ([0, 1, 2, 0].map(|channel| lie(from, channel)), colour::border(self.border, to));

        let sample = |index: [usize; 2], own: [(f64, f64); 2]| {
            let [x, y] = [0, 1].map(|i| (index[i] as f64 * own[i].0 + own[i].1).min(to_size[i] - 1.0));
            let Some(at) = map([x, y]) else { return border };
            let inside = (0..2).map(|i| (at[i] + 0.5).min(from_size[i] - 0.5 - at[i])).fold(f64::MAX, f64::min);
            let neighbours = [map([x + own[0].0, y]), map([x, y + own[1].0])];
            if inside < -2e-3 {
                return border;
            } else if inside < 2e-3 || neighbours.iter().chain([&Some(at)]).flatten().any(|point| point[0].is_nan()) {
                return [f64::NAN; 4];
            }
            let most = if self.method == "bilinear2" { f64::MAX } else { own[0].0.max(own[1].0) };
            let footprint = [0, 1].map(|i| match neighbours {
                [Some(right), Some(below)] => (right[i] - at[i]).hypot(below[i] - at[i]).min(most),
                _ => 0.0,
            });
            let filtered = |c: usize| {
                let at = [0, 1].map(|i| (at[i] - lies[c][i].1) / lies[c][i].0);
                self.filter(
                    &source[c % source.len()],
                    weights[c].as_ref(),
                    at,
                    [0, 1].map(|i| footprint[i] / lies[c][i].0),
                )
            };
            let pixel = [0, 1, 2].map(|c| filtered(if from.spec.model == Model::Grey { 0 } else { c }));
            let alpha = if source.len() == 4 { (filtered(3) / from.spec.top(3)).clamp(0.0, 1.0) } else { 1.0 };
            let [a, b, c] = convert(pixel);
            let is_defined = pixel.iter().all(|value| !value.is_nan()) && (alpha > 0.02 || to.spec.channels() < 4);
            if is_defined { [a, b, c, alpha * to.spec.top(to.spec.channels() - 1)] } else { [f64::NAN; 4] }
        };
        let plane = |channel: usize| {
            let (own, (across, down)) = (lie(to, channel), to.spec.subsampling_of(channel));
            Grid::from_fn(to.width.div_ceil(across), rows.len().div_ceil(down), |x, y| {
                sample([x, y + rows.start / down], own)[channel]
            })
        };
        (0..to.spec.channels()).map(plane).collect()
    }
}
