//! Colour conversions as lists of typed steps. Nothing here touches a device.
//!
//! `planner` lists the steps between two formats, `tidy` drops and joins some, and `opencl` writes them as calls of
//! the functions in `cl/colour.cl` and `cl/light.cl`.

mod dither;
pub mod light;
pub mod matrices;
mod opencl;
mod planner;
mod step;
mod tidy;
mod values;

use gst_video::VideoMatrixMode;

pub use dither::Mask;
pub use light::{Light, LightSettings};
pub use planner::{Arrival, plan};
pub use step::{Step, Steps};

/// What a user can set about a conversion's colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColourSettings {
    pub zero_low_bits: bool,
    pub matrix_mode: VideoMatrixMode,
    pub light: LightSettings,
    /// The output's alpha is the input's times the first, or with `None` is the second, which also serves an input without.
    pub alpha: (Option<f64>, f64),
    /// With the step between the values that it leaves, counted at 8 or 16 bits.
    pub dither: Option<(Mask, u32)>,
    /// The mean and the standard deviation of R, G and B.
    pub normalisation: Option<[[f64; 3]; 2]>,
    /// ARGB.
    pub border: u32,
}

impl Default for ColourSettings {
    fn default() -> Self {
        Self {
            zero_low_bits: false,
            matrix_mode: VideoMatrixMode::Full,
            light: LightSettings::default(),
            alpha: (Some(1.0), 1.0),
            dither: None,
            normalisation: None,
            border: 0,
        }
    }
}

/// The settings' numbers, which reach a kernel as an argument so that a change builds nothing.
/// `live_values` in `cl/colour.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct LiveValues {
    gain: [f32; 3],
    offset: [f32; 3],
    alpha_gain: f32,
    alpha: f32,
    tone: [f32; 3],
    border: [u32; 4],
}

impl ColourSettings {
    pub fn live_values(&self, light: &Light) -> LiveValues {
        let [mean, deviation] = self.normalisation.unwrap_or([[0.0; 3], [1.0; 3]]);
        LiveValues {
            gain: deviation.map(|deviation| deviation.recip() as f32),
            offset: [0, 1, 2].map(|channel| (-mean[channel] / deviation[channel]) as f32),
            alpha_gain: self.alpha.0.unwrap_or(0.0) as f32,
            alpha: self.alpha.1 as f32,
            tone: light.tone,
            border: self.border.rotate_left(8).to_be_bytes().map(u32::from),
        }
    }
}
