//! The resizer of the manual, one output sample at a time, in two dimensions at once.

use std::f64::consts::PI;

use super::colour;
use super::frame::Frame;
use super::picture::{Grid, Picture};
use super::spec::Model;

pub const METHODS: [&str; 11] = [
    "nearest-neighbour",
    "bilinear",
    "bilinear2",
    "area",
    "catrom",
    "lanczos",
    "4-tap",
    "sinc",
    "hermite",
    "spline",
    "mitchell",
];
pub const ROTATIONS: [&str; 8] = ["identity", "horiz", "vert", "180", "90r", "90l", "ul-lr", "ur-ll"];

#[derive(Clone, Debug)]
pub struct Scaling {
    pub method: &'static str,
    pub fit: &'static str,
    pub rotation: &'static str,
    /// Left, right, top and bottom.
    pub crop: [usize; 4],
    pub border: u32,
    /// The means and the standard deviations.
    pub normalisation: Option<[[f64; 3]; 2]>,
}

impl Default for Scaling {
    fn default() -> Self {
        Self {
            method: "bilinear2",
            fit: "stretch",
            rotation: "identity",
            crop: [0; 4],
            border: 0xff00_0000,
            normalisation: None,
        }
    }
}

pub fn weight(method: &str, distance: f64, ratio: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let (plain, x) = (distance.abs(), distance.abs() / ratio.max(1.0));
    let cubic = |b: f64, c: f64| match x {
        ..1.0 => (12.0 - 9.0 * b - 6.0 * c) * x.powi(3) + (12.0 * b + 6.0 * c - 18.0) * x * x + 6.0 - 2.0 * b,
        ..2.0 => {
            -(b + 6.0 * c) * x.powi(3) + (6.0 * b + 30.0 * c) * x * x - (12.0 * b + 48.0 * c) * x + 8.0 * b + 24.0 * c
        }
        _ => 0.0,
    };
    match method {
        "bilinear" => (1.0 - plain).max(0.0),
        "bilinear2" => (1.0 - x).max(0.0),
        "area" => ((distance + 0.5).min(ratio / 2.0) - (distance - 0.5).max(-ratio / 2.0)).max(0.0),
        "lanczos" if x < 3.0 => sinc(x) * sinc(x / 3.0),
        "sinc" if x < 2.0 => sinc(x),
        "4-tap" if plain < 2.0 => sinc(plain),
        "catrom" => cubic(0.0, 0.5),
        "hermite" => cubic(0.0, 0.0),
        "spline" => cubic(1.0, 0.0),
        "mitchell" => cubic(1.0 / 3.0, 1.0 / 3.0),
        _ => 0.0,
    }
}

/// Where the picture lies in the output and what it shows, for square pixels.
struct Placing<'a> {
    scaling: &'a Scaling,
    cropped: [f64; 2],
    /// In the output.
    corner: [f64; 2],
    sides: [f64; 2],
    /// The part of the cropped and rotated picture that is shown.
    window: [f64; 2],
}

impl<'a> Placing<'a> {
    fn new(scaling: &'a Scaling, from: &Frame, to: &Frame) -> Self {
        let [left, right, top, bottom] = scaling.crop;
        let cropped = [from.width - left - right, from.height - top - bottom].map(|side| side as f64);
        let rotated = if scaling.swaps() { [cropped[1], cropped[0]] } else { cropped };
        let whole = [to.width, to.height].map(|side| side as f64);
        let ratios = [whole[0] / rotated[0], whole[1] / rotated[1]];
        let (sides, window) = match scaling.fit {
            "contain" => (rotated.map(|side| (side * ratios[0].min(ratios[1]) + 1e-9).round().max(1.0)), rotated),
            "cover" => (whole, whole.map(|side| side / ratios[0].max(ratios[1]))),
            _ => (whole, rotated),
        };
        Self { scaling, cropped, corner: [0, 1].map(|i| ((whole[i] - sides[i]) / 2.0).floor()), sides, window }
    }

    fn shows(&self, x: usize, y: usize) -> bool {
        [x, y].iter().enumerate().all(|(i, &at)| (0.0..self.sides[i]).contains(&(at as f64 - self.corner[i])))
    }

    fn source(&self, position: [f64; 2]) -> [f64; 2] {
        let [w, h] = self.cropped;
        let rotated = if self.scaling.swaps() { [h, w] } else { [w, h] };
        let [x, y] = [0, 1].map(|i| {
            (rotated[i] - self.window[i]) / 2.0 + (position[i] - self.corner[i]) * self.window[i] / self.sides[i]
        });
        let [x, y] = match self.scaling.rotation {
            "horiz" => [w - x, y],
            "vert" => [x, h - y],
            "180" => [w - x, h - y],
            "90r" => [y, h - x],
            "90l" => [w - y, x],
            "ul-lr" => [y, x],
            "ur-ll" => [w - y, h - x],
            _ => [x, y],
        };
        [x + self.scaling.crop[0] as f64, y + self.scaling.crop[2] as f64]
    }

    /// The value at an output position, for an output sample of `span` pixels, of a grid that lies as `lie` says.
    fn filter(
        &self,
        grid: &Grid,
        alpha: Option<&Grid>,
        lie: [(usize, f64); 2],
        position: [f64; 2],
        span: [usize; 2],
    ) -> f64 {
        let (centre, next) = (self.source(position), self.source([0, 1].map(|i| position[i] + span[i] as f64)));
        let [across, down] = [0, 1].map(|i| {
            let (factor, site) = lie[i];
            let (first, step) = (self.scaling.crop[2 * i], (next[i] - centre[i]) / factor as f64);
            let samples = first / factor..(first + self.cropped[i] as usize).div_ceil(factor);
            let at = (centre[i] - site) / factor as f64;
            let taps: Vec<_> = samples
                .clone()
                .map(|j| (j, weight(self.scaling.method, j as f64 - at, step.abs())))
                .filter(|tap| tap.1 != 0.0)
                .collect();
            let nearest = ((at + 0.5 + 1e-7 * step.signum()) as usize).clamp(samples.start, samples.end - 1);
            if taps.iter().map(|tap| tap.1).sum::<f64>() > 1e-6 { taps } else { vec![(nearest, 1.0)] }
        });
        let (mut sum, mut total) = (0.0, 0.0);
        for (&(x, a), &(y, b)) in across.iter().flat_map(|a| down.iter().map(move |b| (a, b))) {
            let covered = |alpha: &Grid| {
                let columns = x * lie[0].0..alpha.width.min((x + 1) * lie[0].0);
                let rows = (0..lie[1].0).map(|row| (y * lie[1].0 + row).min(alpha.height - 1));
                rows.flat_map(|row| columns.clone().map(move |column| alpha.at(column, row))).sum::<f64>().max(1e-12)
            };
            let weight = a * b * alpha.map_or(1.0, covered);
            (sum, total) = (sum + weight * grid.at(x, y), total + weight);
        }
        sum / total
    }
}

impl Scaling {
    pub fn swaps(&self) -> bool {
        ROTATIONS[4..].contains(&self.rotation)
    }

    pub fn properties(&self) -> Vec<(&'static str, String)> {
        let [mean, std] =
            self.normalisation.unwrap_or([[0.0; 3], [1.0; 3]]).map(|[r, g, b]| format!("<{r:?},{g:?},{b:?}>"));
        let mut properties = vec![
            ("method", self.method.into()),
            ("fit", self.fit.into()),
            ("video-direction", self.rotation.into()),
            ("border-color", self.border.to_string()),
            ("mean", mean),
            ("std", std),
        ];
        properties.extend(
            ["crop-left", "crop-right", "crop-top", "crop-bottom"].into_iter().zip(self.crop.map(|by| by.to_string())),
        );
        properties
    }

    /// Where an output position came from.
    pub fn source(&self, from: &Frame, to: &Frame, position: [f64; 2]) -> [f64; 2] {
        Placing::new(self, from, to).source(position)
    }

    /// What `from` must become in a frame like `to`, in these rows. Not yet rounded.
    pub fn apply(&self, from: &Frame, to: &Frame, rows: std::ops::Range<usize>) -> Picture {
        let (placing, source) = (Placing::new(self, from, to), colour::before_scaling(from));
        let lie = |frame: &Frame, channel: usize| {
            let (factors, cosited) = (frame.spec.subsampling_of(channel), colour::cosited(frame));
            [(factors.0, cosited[0]), (factors.1, cosited[1])]
                .map(|(n, cosited)| (n, if cosited { 0.5 } else { n as f64 / 2.0 }))
        };
        let (lies, convert) = ([0, 1, 2].map(|channel| lie(from, channel)), colour::after_scaling(from, to));
        let border = colour::border(self.border, to);
        let weights = source.get(3).filter(|_| to.spec.channels() == 4);
        // The sample of a plane that lies as `own` says.
        let sample = |x: usize, y: usize, own: [(usize, f64); 2]| {
            let ([x, y], span) = ([x * own[0].0, (y + rows.start / own[1].0) * own[1].0], [own[0].0, own[1].0]);
            if !placing.shows(x, y) {
                return border;
            }
            let position = [x as f64 + own[0].1, y as f64 + own[1].1];
            let filtered = |c: usize| placing.filter(&source[c % source.len()], weights, lies[c], position, span);
            let [a, b, c] = convert([0, 1, 2].map(filtered));
            let alpha = source
                .get(3)
                .map_or(1.0, |alpha| placing.filter(alpha, None, lies[0], position, span) / from.spec.top(3));
            let alpha = if from.spec.float { alpha } else { alpha.clamp(0.0, 1.0) };
            [a, b, c, alpha * to.spec.top(to.spec.channels() - 1)]
        };
        let planes = |own: [(usize, f64); 2]| {
            let (width, height) = (to.width.div_ceil(own[0].0), rows.len().div_ceil(own[1].0));
            let samples: Vec<_> = (0..width * height).map(|i| sample(i % width, i / width, own)).collect();
            [0, 1, 2, 3].map(|c| Grid { width, height, values: samples.iter().map(|sample| sample[c]).collect() })
        };
        let mut picture = planes(lie(to, 0)).to_vec();
        if to.spec.subsampling != (1, 1) {
            let chroma = match from.spec.model == Model::Yuv && colour::have_one_matrix(from, to) {
                true => planes(lie(to, 1)).to_vec(),
                false => picture.iter().map(|grid| colour::subsampled(grid, to)).collect(),
            };
            picture[1..3].clone_from_slice(&chroma[1..3]);
        }
        picture.truncate(to.spec.channels());
        for (c, grid) in picture.iter_mut().enumerate().take(3) {
            if let Some([mean, std]) = self.normalisation {
                *grid = grid.map(|value| (value - mean[c]) / std[c]);
            }
        }
        picture
    }
}

/// Holds a scaled picture to the manual's bounds, and to much tighter ones where rounding is all that may differ.
#[track_caller]
pub fn assert_scaled(actual: &Picture, exact: &Picture, to: &Frame, what: &str) {
    let spec = &to.spec;
    let limit = |(c, grid): (usize, &Grid)| {
        if spec.float { grid.clone() } else { grid.map(|value| value.clamp(0.0, spec.top(c))) }
    };
    let exact: Picture = exact.iter().enumerate().map(limit).collect();
    super::picture::assert_close(actual, &exact, what, |c, index| {
        // Where negative lobes all but cancel alpha, the colour is neither defined nor seen.
        let alpha = exact.get(3).map(|alpha| {
            let (across, down) = spec.subsampling_of(c);
            alpha.at(index % exact[c].width * across, index / exact[c].width * down) / spec.top(3)
        });
        match (spec.float, spec.bits[c]) {
            _ if c < 3 && alpha.is_some_and(|alpha| alpha < 0.02) => f64::INFINITY,
            (true, 16) => 1e-3 * exact[c].values[index].abs().max(0.5),
            (true, _) => 2e-4 * exact[c].values[index].abs().max(1.0),
            (false, _) => 0.5 + 2e-4 * spec.top(c),
        }
    });
}
