//! The values of the converters' properties, and what they mean for the conversion.

use std::borrow::Cow;

use gst_video::{
    VideoAlphaMode, VideoChromaMode, VideoDitherMethod, VideoMatrixMode, VideoOrientationMethod, VideoResamplerMethod,
};

use super::{config, properties};
use crate::colour::light::LightSettings;
use crate::colour::{Alpha, ColourSettings, Dither, Mask, Normalisation, SensorLevels};
use crate::error::{Error, Result};
use crate::filter::Setup;
use crate::format::Format;
use crate::ops::{ChromaFilters, ConvertSettings};
use crate::resize::{Framing, Method, ResizeFilter};

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionLowBits")]
pub enum LowBits {
    #[enum_value(name = "Repeat the high bits, so that white stays white", nick = "replicate")]
    Replicate,
    #[enum_value(name = "Zeros, as in OpenCV", nick = "zero")]
    Zero,
}

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionDemosaic")]
pub enum Demosaic {
    #[enum_value(name = "Malvar, He and Cutler's 5x5 filters", nick = "malvar")]
    Malvar,
    #[enum_value(name = "The mean of the nearest samples of each colour", nick = "bilinear")]
    Bilinear,
}

/// `RESIZES` is false for `gpucolorconvert` alone. `properties.rs` describes the fields.
#[derive(Clone, PartialEq)]
pub struct Settings<const RESIZES: bool> {
    pub chroma_resampler: VideoResamplerMethod,
    pub chroma_mode: VideoChromaMode,
    pub low_bits: LowBits,
    pub demosaic: Demosaic,
    pub black_level: f64,
    pub white_level: f64,
    pub gains: Vec<f64>,
    pub linear_input: bool,
    /// Once one of those four has been set, even to its default, the program applies them. No later value builds another.
    pub levels_are_set: bool,
    pub dither: VideoDitherMethod,
    pub dither_is_set: bool,
    pub dither_quantization: u32,
    pub alpha_mode: VideoAlphaMode,
    pub alpha_value: f64,
    pub matrix_mode: VideoMatrixMode,
    pub light: LightSettings,
    pub n_threads: u32,
    pub config: Option<gst::Structure>,
    pub filter: ResizeFilter,
    /// Its orientation may be `Auto`, which `framing()` resolves.
    pub framing: Framing,
    pub border_color: u32,
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
    /// What the stream's `image-orientation` tag says. This is no property, but it is staged as they are.
    pub tagged_orientation: VideoOrientationMethod,
}

impl<const RESIZES: bool> Default for Settings<RESIZES> {
    fn default() -> Self {
        Self {
            chroma_resampler: VideoResamplerMethod::Linear,
            chroma_mode: VideoChromaMode::Full,
            low_bits: LowBits::Replicate,
            demosaic: Demosaic::Malvar,
            black_level: 0.0,
            white_level: 0.0,
            gains: vec![1.0; 3],
            linear_input: false,
            levels_are_set: false,
            dither: VideoDitherMethod::None,
            dither_is_set: false,
            dither_quantization: 1,
            alpha_mode: VideoAlphaMode::Copy,
            alpha_value: 1.0,
            matrix_mode: VideoMatrixMode::Full,
            light: LightSettings::AUTO,
            n_threads: 1,
            config: None,
            filter: Method::default().into(),
            framing: Framing::default(),
            border_color: ColourSettings::default().border,
            mean: vec![0.0; 3],
            std: vec![1.0; 3],
            tagged_orientation: VideoOrientationMethod::Identity,
        }
    }
}

properties!(Settings<false>: properties::all());
properties!(Settings<true>: properties::all());

pub fn method_of(resampler: VideoResamplerMethod) -> Method {
    match resampler {
        VideoResamplerMethod::Nearest => Method::Nearest,
        VideoResamplerMethod::Cubic => Method::Mitchell,
        VideoResamplerMethod::Sinc => Method::Sinc,
        VideoResamplerMethod::Lanczos => Method::Lanczos,
        _ => ChromaFilters::LINEAR,
    }
}

fn per_channel(name: &str, values: &[f64], unset: f64) -> Result<[f64; 3]> {
    match *values {
        [] => Ok([unset; 3]),
        [all] => Ok([all; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err(Error::input(format!("{name} needs one value or three, not {values:?}"))),
    }
}

impl<const RESIZES: bool> Settings<RESIZES> {
    /// These settings with the options of `converter-config` in place of the properties.
    pub fn configured(&self) -> Result<Cow<'_, Self>> {
        let Some(config) = &self.config else { return Ok(Cow::Borrowed(self)) };
        config::apply(config, self.clone()).map(Cow::Owned)
    }

    /// For negotiation. A bad `converter-config` is ignored there, and gets its error once the caps are set.
    pub fn configured_if_valid(&self) -> Cow<'_, Self> {
        self.configured().unwrap_or(Cow::Borrowed(self))
    }

    pub fn follows_tag(&self) -> bool {
        self.framing.orientation == VideoOrientationMethod::Auto
    }

    /// `None` in `gpucolorconvert`.
    pub fn framing(&self) -> Option<Framing> {
        let orientation = if self.follows_tag() { self.tagged_orientation } else { self.framing.orientation };
        RESIZES.then_some(Framing { orientation, ..self.framing })
    }

    pub fn framing_or_unchanged(&self) -> Framing {
        self.framing().unwrap_or(Framing::UNCHANGED)
    }

    pub fn normalises(&self) -> bool {
        self.mean.iter().any(|&mean| mean != 0.0) || self.std.iter().any(|&deviation| deviation != 1.0)
    }

    /// Whether frames in these formats would come out as they went in, when both pads have the same caps.
    pub fn changes_nothing(&self, formats: impl FnOnce() -> Vec<Format>) -> bool {
        if self.normalises() || self.levels_are_set || self.framing().is_some_and(|framing| framing.changes_picture()) {
            return false;
        }
        let configured = self.configured_if_valid();
        let (changes_alpha, dither) = (configured.alpha().changes_input_alpha(), configured.dither());
        let quantises = dither.filter(|dither| dither.quantization > 1);
        let is_changed = |format: &Format| {
            changes_alpha && format.has_alpha() || quantises.is_some_and(|dither| dither.applies_to(format))
        };
        !changes_alpha && quantises.is_none() || !formats().iter().any(is_changed)
    }

    pub fn applies_levels_to(&self, format: &Format) -> bool {
        self.levels_are_set && SensorLevels::suit(format)
    }

    /// An app that moves a thermal camera's window one property at a time may pass through one that is empty.
    pub fn with_last_valid_levels(&self, active: &Self) -> Option<(Self, String)> {
        let (black, white) = (self.black_level, self.white_level);
        (white != 0.0 && black >= white).then(|| {
            let replacement = Self { black_level: active.black_level, white_level: active.white_level, ..self.clone() };
            (
                replacement,
                format!(
                    "The black level of {black} is not below the white level of {white}, so the last valid ones stay"
                ),
            )
        })
    }

    fn levels(&self, Setup { input, reporter, .. }: &Setup) -> Result<Option<SensorLevels>> {
        let (black, white, is_linear) = (self.black_level, self.white_level, self.linear_input);
        let levels =
            SensorLevels { black, white, gains: per_channel("gains", &self.gains, 1.0)?, is_linear, curve: None };
        if self.applies_levels_to(&input.format) {
            return levels.check(&input.format).map(|()| Some(levels));
        }
        if levels != SensorLevels::default() {
            reporter
                .warning_once(format!("Sensor levels are for Bayer, grey and RGB, and not for {}", input.format.name));
        }
        Ok(None)
    }

    fn alpha(&self) -> Alpha {
        let value = self.alpha_value;
        match self.alpha_mode {
            // videoconvert also copies alpha when it is asked to set it to 1.
            _ if value == 1.0 => Alpha::default(),
            VideoAlphaMode::Copy => Alpha { gain: Some(1.0), constant: value },
            VideoAlphaMode::Mult => Alpha { gain: Some(value), constant: value },
            _ => Alpha { gain: None, constant: value },
        }
    }

    fn dither(&self) -> Option<Dither> {
        let mask = match self.dither {
            // videoconvert dithers by default, so `dither-quantization` works there without `dither`.
            VideoDitherMethod::None if !self.dither_is_set && self.dither_quantization > 1 => Mask::Bayer,
            VideoDitherMethod::None => return None,
            VideoDitherMethod::Bayer => Mask::Bayer,
            _ => Mask::BlueNoise,
        };
        Some(Dither { mask, quantization: self.dither_quantization })
    }

    fn normalisation(&self) -> Result<Option<Normalisation>> {
        Normalisation::new(per_channel("mean", &self.mean, 0.0)?, per_channel("std", &self.std, 1.0)?)
    }

    pub fn for_conversion(&self, setup: &Setup) -> Result<ConvertSettings> {
        let settings = self.configured()?;
        let chroma_filter = |only_this_way| match [VideoChromaMode::Full, only_this_way].contains(&settings.chroma_mode)
        {
            true => method_of(settings.chroma_resampler),
            false => Method::Nearest,
        };
        Ok(ConvertSettings {
            colour: ColourSettings {
                zero_low_bits: settings.low_bits == LowBits::Zero,
                levels: settings.levels(setup)?,
                matrix_mode: settings.matrix_mode,
                light: settings.light,
                alpha: settings.alpha(),
                dither: settings.dither(),
                normalisation: settings.normalisation()?,
                border: settings.border_color,
            },
            chroma: ChromaFilters {
                up: chroma_filter(VideoChromaMode::UpsampleOnly),
                down: chroma_filter(VideoChromaMode::DownsampleOnly),
            },
            bilinear_demosaic: settings.demosaic == Demosaic::Bilinear,
            filter: RESIZES.then_some(settings.filter),
        })
    }
}
