//! The scaler's filters, as functions of distance.

use std::f64::consts::PI;

/// The values up to `Mitchell` are `videoscale`'s.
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
pub struct Filter {
    pub method: Method,
    /// The lobes of `Sinc` and `Lanczos`, if not their usual 2 and 3.
    pub envelope: Option<f64>,
    /// Narrows the filters that widen.
    pub sharpness: f64,
    /// From 0 to 1. It sharpens `Lanczos`.
    pub sharpen: f64,
}

impl From<Method> for Filter {
    fn from(method: Method) -> Self {
        Self { method, envelope: None, sharpness: 1.0, sharpen: 0.0 }
    }
}

impl Filter {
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

    fn stretch(&self, ratio: f64) -> f64 {
        match self.method {
            Method::Nearest | Method::Bilinear | Method::FourTap => 1.0,
            Method::Area => ratio + 1.0,
            _ => ratio.max(1.0) / self.sharpness,
        }
    }

    /// Samples this far from the centre have no weight. `ratio` is the input samples to an output sample.
    pub fn reach(&self, ratio: f64) -> f64 {
        self.lobes() * self.stretch(ratio)
    }

    /// The weight of a sample at this distance from the centre, before all are scaled to sum to 1.
    pub fn weight(&self, distance: f64, ratio: f64) -> f64 {
        let x = distance.abs() / self.stretch(ratio);
        match self.method {
            _ if x >= self.lobes() => 0.0,
            Method::Nearest => 1.0,
            Method::Area => (self.reach(ratio) - distance.abs()).min(ratio).min(1.0),
            Method::Bilinear | Method::Bilinear2 => 1.0 - x,
            Method::FourTap | Method::Sinc => sinc(x),
            Method::Lanczos => sinc(x) * sinc(x / self.lobes()) - if ratio == 1.0 { 0.0 } else { self.sharpening(x) },
            Method::Hermite => cubic(x, 0.0, 0.0),
            Method::Spline => cubic(x, 1.0, 0.0),
            Method::Catrom => cubic(x, 0.0, 0.5),
            Method::Mitchell => cubic(x, 1.0 / 3.0, 1.0 / 3.0),
        }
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
