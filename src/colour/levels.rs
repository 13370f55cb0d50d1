//! A sensor's black level, white level and white balance.

use super::light::Curve;
use crate::error::{Result, require};
use crate::format::{Format, Model};

/// `LEVELLED_BITS` in `cl/read_bayer.cl`.
pub const LEVELLED_BAYER_BITS: u32 = 18;

/// v = clip((code − black) / (white − black) × gain, 0, 1).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SensorLevels {
    pub black: f64,
    /// 0 stands for the format's maximum.
    pub white: f64,
    /// For red, green and blue. Grey takes green's.
    pub gains: [f64; 3],
    /// Whether v is proportional to light, and so still needs a transfer function.
    pub is_linear: bool,
    /// That transfer function, where it is not the one that this conversion would choose.
    pub curve: Option<Curve>,
}

impl Default for SensorLevels {
    fn default() -> Self {
        Self { black: 0.0, white: 0.0, gains: [1.0; 3], is_linear: false, curve: None }
    }
}

/// `sensor_levels` in `cl/read.cl`.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct LevelParameters {
    black: f32,
    gains: [f32; 3],
    is_linear: u32,
}

impl SensorLevels {
    pub fn suit(format: &Format) -> bool {
        matches!(format.model, Model::Grey | Model::Rgb)
    }

    fn white_of(&self, format: &Format) -> f64 {
        // The channels of RGB16 and its relatives are widened to 8 bits first.
        let maximum = if format.bits() < 8 { 255 } else { format.maxima()[0] };
        if self.white == 0.0 { maximum.into() } else { self.white }
    }

    pub fn check(&self, format: &Format) -> Result<()> {
        let (black, white) = (self.black, self.white_of(format));
        require!(black < white, "The black level of {black} has to be below the white level of {white}");
        require!(
            self.gains.iter().all(|gain| (0.0..=1e6).contains(gain)),
            "gains have to be from 0 to 1,000,000, and are {:?}",
            self.gains
        );
        Ok(())
    }

    pub fn parameters(&self, format: &Format) -> LevelParameters {
        let gains = if format.model == Model::Grey { [self.gains[1]; 3] } else { self.gains };
        let gains = gains.map(|gain| (gain / (self.white_of(format) - self.black)) as f32);
        LevelParameters { black: self.black as f32, gains, is_linear: self.is_linear.into() }
    }
}
