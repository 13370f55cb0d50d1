//! Colour conversions as lists of typed steps. Nothing here touches a device.
//!
//! `planner` lists the steps between two formats, `tidy` drops and joins some, and `opencl` writes them as calls of
//! the functions in `cl/colour.cl`.

pub mod matrices;
mod opencl;
mod planner;
mod step;
mod tidy;

pub use planner::{Arrival, plan};
pub use step::{Step, Steps};

/// What a user can set about a conversion's colours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ColourSettings {
    pub zero_low_bits: bool,
    /// The mean and the standard deviation of R, G and B.
    pub normalisation: Option<[[f64; 3]; 2]>,
    /// ARGB.
    pub border: u32,
}

/// The settings' numbers, which reach a kernel as an argument so that a change builds nothing.
/// `live_values` in `cl/colour.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct LiveValues {
    gain: [f32; 3],
    offset: [f32; 3],
    border: [u32; 4],
}

impl ColourSettings {
    pub fn live_values(&self) -> LiveValues {
        let [mean, deviation] = self.normalisation.unwrap_or([[0.0; 3], [1.0; 3]]);
        LiveValues {
            gain: deviation.map(|deviation| deviation.recip() as f32),
            offset: [0, 1, 2].map(|channel| (-mean[channel] / deviation[channel]) as f32),
            border: self.border.rotate_left(8).to_be_bytes().map(u32::from),
        }
    }
}
