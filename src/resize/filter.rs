//! The filters to resize with, as functions of distance.

use std::f64::consts::PI;

/// The steps of a table from the centre to the radius. With one to five lobes, each lobe has a whole number of them.
pub const SHAPE_STEPS: u32 = 960;
/// `SHAPE_ENTRIES` in `cl/resize_taps.cl`.
pub const SHAPE_ENTRIES: usize = 1024;

/// A filter to resize with. The values up to `Mitchell` are `videoscale`'s.
///
/// A widened filter is stretched by the ratio when a picture is shrunk, which antialiases it.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionScaleMethod")]
pub enum Method {
    #[enum_value(name = "The sample under the centre, as cv2's INTER_NEAREST_EXACT", nick = "nearest-neighbour")]
    Nearest,
    #[enum_value(name = "A triangle that is never widened, as cv2's INTER_LINEAR", nick = "bilinear")]
    Bilinear,
    #[enum_value(name = "Four taps of a sinc, never widened", nick = "4-tap")]
    FourTap,
    #[enum_value(name = "Three lobes, as Pillow's LANCZOS", nick = "lanczos")]
    Lanczos,
    #[default]
    #[enum_value(
        name = "A widened triangle, as Pillow's BILINEAR and torchvision with antialiasing",
        nick = "bilinear2"
    )]
    Bilinear2,
    #[enum_value(name = "Two lobes of a sinc", nick = "sinc")]
    Sinc,
    #[enum_value(name = "Hermite cubic", nick = "hermite")]
    Hermite,
    #[enum_value(name = "Cubic B-spline", nick = "spline")]
    Spline,
    #[enum_value(name = "Catmull-Rom cubic, as Pillow's BICUBIC", nick = "catrom")]
    Catrom,
    #[enum_value(name = "Mitchell cubic", nick = "mitchell")]
    Mitchell,
    #[enum_value(name = "The mean of the area covered, as cv2's INTER_AREA", nick = "area")]
    Area,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResizeFilter {
    pub method: Method,
    /// The lobes of `Sinc` and `Lanczos`, if not their usual 2 and 3.
    pub envelope: Option<f64>,
    /// Narrows the filters that widen.
    pub sharpness: f64,
    /// From 0 to 1. It sharpens `Lanczos`.
    pub sharpen: f64,
}

impl From<Method> for ResizeFilter {
    fn from(method: Method) -> Self {
        Self { method, envelope: None, sharpness: 1.0, sharpen: 0.0 }
    }
}

impl ResizeFilter {
    fn lobes(&self) -> f64 {
        match self.method {
            Method::Nearest | Method::Area => 0.5,
            Method::Bilinear | Method::Bilinear2 | Method::Hermite => 1.0,
            Method::FourTap | Method::Spline | Method::Catrom | Method::Mitchell => 2.0,
            Method::Sinc => self.envelope.unwrap_or(2.0),
            Method::Lanczos => self.envelope.unwrap_or(3.0),
        }
    }

    /// What `sharpen` subtracts from Lanczos: a blur, as in an unsharp mask.
    ///
    /// Up to 0.25 this is GStreamer's term, which has a window of two lobes. At 0.43 that would cancel the sum of the
    /// weights and give noise, so the rest of the range only goes on to 0.3.
    fn sharpening(&self, x: f64) -> f64 {
        let amount = self.sharpen.min(0.25) + (self.sharpen - 0.25).max(0.0) * (0.05 / 0.75);
        if x < 2.0 { amount * (self.lobes() - 1.0).min(1.0) * sinc(x / 2.0) } else { 0.0 }
    }

    /// Whether the kernel computes its weights as a triangle, and so needs no table.
    pub fn is_triangle(&self) -> bool {
        matches!(self.method, Method::Nearest | Method::Bilinear | Method::Bilinear2 | Method::Area)
    }

    /// Whether an output sample that lies exactly on an input sample is simply that sample, when nothing is resized.
    pub fn copies_aligned_samples(&self) -> bool {
        self.sharpness == 1.0 && !matches!(self.method, Method::Spline | Method::Mitchell)
    }

    /// Samples from this distance on have no weight. `ratio` is the input samples to each output sample.
    pub fn radius(&self, ratio: f64) -> f64 {
        self.lobes()
            * match self.method {
                Method::Nearest | Method::Bilinear | Method::FourTap => 1.0,
                Method::Area => ratio + 1.0,
                _ => ratio.max(1.0) / self.sharpness,
            }
    }

    /// A triangle's weight is its radius less the distance, but at most this. For `Area`, that is the length by which
    /// an input sample and the output sample overlap.
    pub fn ceiling(&self, ratio: f64) -> f64 {
        if self.method == Method::Area { ratio.min(1.0) } else { f32::MAX.into() }
    }

    /// The weight at `x` lobes from the centre, for a filter that is not a triangle.
    fn weight(&self, x: f64) -> f64 {
        match self.method {
            Method::Lanczos => sinc(x) * sinc(x / self.lobes()) - self.sharpening(x),
            Method::Hermite => cubic(x, 0.0, 0.0),
            Method::Spline => cubic(x, 1.0, 0.0),
            Method::Catrom => cubic(x, 0.0, 0.5),
            Method::Mitchell => cubic(x, 1.0 / 3.0, 1.0 / 3.0),
            _ => sinc(x),
        }
    }

    /// The tangent to the filter at each step from its centre, as its intercept and its slope.
    /// The radius lies at `SHAPE_STEPS`, and the entries beyond it are 0.
    pub fn shape_table(self) -> impl Iterator<Item = [f32; 2]> {
        let at = move |step: f64| self.weight((step * self.lobes() / f64::from(SHAPE_STEPS)).abs());
        let lines = (0..=SHAPE_STEPS).map(f64::from).map(move |step| {
            let slope = at(step + 0.5) - at(step - 0.5);
            [(at(step) - slope * step) as f32, slope as f32]
        });
        lines.chain(std::iter::repeat([0.0; 2])).take(SHAPE_ENTRIES)
    }
}

fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

/// Mitchell and Netravali's family, for x from 0 to 2.
fn cubic(x: f64, b: f64, c: f64) -> f64 {
    if x < 1.0 {
        1.0 - b / 3.0 + x * x * (2.0 * b + c - 3.0 + x * (2.0 - 1.5 * b - c))
    } else {
        (2.0 - x).powi(2) * (b / 6.0 * (2.0 - x) + c * (1.0 - x))
    }
}
