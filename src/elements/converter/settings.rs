//! The values of the converters' properties, and what they mean for a plan.

use gst::prelude::*;
use gst_video::{
    VideoAlphaMode, VideoChromaMode, VideoDitherMethod, VideoMatrixMode, VideoOrientationMethod as Turn,
    VideoResamplerMethod as Resampler,
};

use crate::colour::light::{GammaMode, LightSettings, PrimariesMode};
use crate::colour::{ColourSettings, Mask};
use crate::error::{Error, Result, require};
use crate::ops::{ConvertSettings, LINEAR_CHROMA};
use crate::scale::{Filter, Framing, Method};

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionChromaFilter")]
pub enum ChromaFilter {
    #[enum_value(name = "Interpolate at the sited position going up, and average going down", nick = "linear")]
    Linear,
    #[enum_value(name = "Repeat going up, and take the first sample going down", nick = "nearest")]
    Nearest,
}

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

pub const CROPS: [&str; 4] = ["crop-left", "crop-right", "crop-top", "crop-bottom"];
pub const BLACK: u32 = 0xff00_0000;

#[derive(Clone, PartialEq)]
pub struct Settings {
    scales: bool,
    chroma_resampler: Resampler,
    chroma_mode: VideoChromaMode,
    low_bits: LowBits,
    demosaic: Demosaic,
    dither: VideoDitherMethod,
    dither_quantization: u32,
    alpha_mode: VideoAlphaMode,
    alpha_value: f64,
    matrix_mode: VideoMatrixMode,
    pub light: LightSettings,
    n_threads: u32,
    config: Option<gst::Structure>,
    filter: Filter,
    /// Its turn may be `Auto`.
    framing: Framing,
    border_color: u32,
    mean: Vec<f64>,
    std: Vec<f64>,
    pub tagged_turn: Turn,
    pub tags_are_stale: bool,
}

/// The properties that are one field each.
macro_rules! plain_properties {
    ($($name:literal => $($field:ident).+,)*) => {
        impl Settings {
            /// `None` if there is no such property, or the value is of another type.
            fn set_plain(&mut self, name: &str, value: &glib::Value) -> Option<()> {
                match name {
                    $($name => self.$($field).+ = value.get().ok()?,)*
                    _ => return None,
                }
                Some(())
            }

            fn get_plain(&self, name: &str) -> Option<glib::Value> {
                match name {
                    $($name => Some(self.$($field).+.to_value()),)*
                    _ => None,
                }
            }
        }
    };
}

plain_properties! {
    "chroma-resampler" => chroma_resampler,
    "chroma-mode" => chroma_mode,
    "low-bits" => low_bits,
    "demosaic" => demosaic,
    "dither" => dither,
    "dither-quantization" => dither_quantization,
    "alpha-mode" => alpha_mode,
    "alpha-value" => alpha_value,
    "matrix-mode" => matrix_mode,
    "gamma-mode" => light.gamma_mode,
    "primaries-mode" => light.primaries_mode,
    "tone-map" => light.tone_map,
    "source-peak" => light.source_peak,
    "n-threads" => n_threads,
    "converter-config" => config,
    "method" => filter.method,
    "sharpness" => filter.sharpness,
    "sharpen" => filter.sharpen,
    "fit" => framing.fit,
    "add-borders" => framing.add_borders,
    "video-direction" => framing.turn,
    "border-color" => border_color,
}

fn method_of(resampler: Resampler) -> Method {
    match resampler {
        Resampler::Nearest => Method::Nearest,
        Resampler::Cubic => Method::Mitchell,
        Resampler::Sinc => Method::Sinc,
        Resampler::Lanczos => Method::Lanczos,
        _ => LINEAR_CHROMA,
    }
}

impl Settings {
    pub fn new(scales: bool) -> Self {
        Self {
            scales,
            chroma_resampler: Resampler::Linear,
            chroma_mode: VideoChromaMode::Full,
            low_bits: LowBits::Replicate,
            demosaic: Demosaic::Malvar,
            dither: VideoDitherMethod::None,
            dither_quantization: 1,
            alpha_mode: VideoAlphaMode::Copy,
            alpha_value: 1.0,
            matrix_mode: VideoMatrixMode::Full,
            light: LightSettings {
                gamma_mode: GammaMode::Auto,
                primaries_mode: PrimariesMode::Auto,
                ..LightSettings::default()
            },
            n_threads: 1,
            config: None,
            filter: Method::default().into(),
            framing: Framing::default(),
            border_color: BLACK,
            mean: vec![0.0; 3],
            std: vec![1.0; 3],
            tagged_turn: Turn::Identity,
            tags_are_stale: false,
        }
    }

    /// GObject has checked the value's type.
    pub fn set(&mut self, name: &str, value: &glib::Value) {
        let numbers = || {
            value
                .get::<gst::ArrayRef>()
                .map_or(&[][..], |array| array.as_slice())
                .iter()
                .filter_map(|n| n.get::<f64>().ok())
        };
        let followed_tag = self.follows_tag();
        match (name, CROPS.iter().position(|crop| *crop == name)) {
            (_, Some(side)) => self.framing.crop[side] = value.get::<i32>().unwrap_or(0).cast_unsigned(),
            ("chroma-filter", _) if value.get() == Ok(ChromaFilter::Nearest) => {
                self.chroma_resampler = Resampler::Nearest
            }
            ("chroma-filter", _) => self.chroma_resampler = Resampler::Linear,
            ("envelope", _) => self.filter.envelope = value.get().ok(),
            ("mean", _) => self.mean = numbers().collect(),
            ("std", _) => self.std = numbers().collect(),
            _ => drop(self.set_plain(name, value)),
        }
        self.tags_are_stale |= followed_tag != self.follows_tag();
    }

    pub fn get(&self, name: &str) -> glib::Value {
        self.get_plain(name).unwrap_or_else(|| match (name, CROPS.iter().position(|crop| *crop == name)) {
            (_, Some(side)) => self.framing.crop[side].cast_signed().to_value(),
            ("chroma-filter", _) if self.chroma_resampler == Resampler::Nearest => ChromaFilter::Nearest.to_value(),
            ("chroma-filter", _) => ChromaFilter::Linear.to_value(),
            ("envelope", _) => self.filter.envelope.unwrap_or(2.0).to_value(),
            ("mean", _) => gst::Array::new(self.mean.iter().copied()).to_value(),
            _ => gst::Array::new(self.std.iter().copied()).to_value(),
        })
    }

    /// With `converter-config`'s options in place of the properties.
    pub fn configured(&self) -> Result<Self> {
        let mut settings = self.clone();
        for (option, value) in self.config.iter().flat_map(|config| config.iter()) {
            let name = match option.split_once('.').map_or("", |(_, name)| name) {
                "dither-method" => "dither",
                "chroma-resampler-method" => "chroma-resampler",
                "border-argb" => "border-color",
                "threads" => "n-threads",
                name => name,
            };
            // GStreamer's two modes have the numbers of the plugin's own.
            let number = glib::EnumValue::from_value(value).map(|(_, named)| named.value());
            let as_own = |kind| glib::EnumClass::with_type(kind)?.to_value(number?);
            let value = match (name, value.get::<f64>()) {
                ("gamma-mode", _) => as_own(GammaMode::static_type()),
                ("primaries-mode", _) => as_own(PrimariesMode::static_type()),
                ("resampler-method", _) => value.get().ok().map(|resampler| method_of(resampler).to_value()),
                ("envelope", Ok(lobes @ 1.0..=5.0)) => {
                    settings.filter.envelope = Some(lobes);
                    continue;
                }
                ("sharpness", Ok(..0.5 | 1.5001..)) | ("sharpen" | "alpha-value", Ok(..0.0 | 1.0001..)) => None,
                _ => Some(glib::Value::clone(value)),
            };
            let name = if name == "resampler-method" { "method" } else { name };
            let is_taken = value.and_then(|value| settings.set_plain(name, &value)).is_some();
            require!(is_taken, "converter-config has {option}, which this element cannot follow as it is given");
        }
        Ok(settings)
    }

    pub fn follows_tag(&self) -> bool {
        self.framing.turn == Turn::Auto
    }

    /// `None` in the element that does not scale.
    pub fn framing(&self) -> Option<Framing> {
        let turn = if self.follows_tag() { self.tagged_turn } else { self.framing.turn };
        self.scales.then_some(Framing { turn, ..self.framing })
    }

    pub fn normalises(&self) -> bool {
        self.mean.iter().any(|&mean| mean != 0.0) || self.std.iter().any(|&deviation| deviation != 1.0)
    }

    /// Whether there is nothing to do between equal caps.
    pub fn is_neutral(&self) -> bool {
        !self.normalises() && !self.framing().is_some_and(|framing| framing.changes_picture())
    }

    pub fn for_plan(&self) -> Result<ConvertSettings> {
        let per_channel = |name, values: &[f64], unset| match *values {
            [] => Ok([unset; 3]),
            [all] => Ok([all; 3]),
            [red, green, blue] => Ok([red, green, blue]),
            _ => Err(Error::input(format!("{name} needs one value or three, not {values:?}"))),
        };
        let [mean, std] = [per_channel("mean", &self.mean, 0.0)?, per_channel("std", &self.std, 1.0)?];
        require!(std.iter().all(|&deviation| (deviation as f32).is_normal()), "std cannot be 0, and is {std:?}");
        let mask = if self.dither == VideoDitherMethod::Bayer { Mask::Bayer } else { Mask::BlueNoise };
        let is_filtered = |only| self.chroma_mode == VideoChromaMode::Full || self.chroma_mode == only;
        Ok(ConvertSettings {
            colour: ColourSettings {
                zero_low_bits: self.low_bits == LowBits::Zero,
                matrix_mode: self.matrix_mode,
                light: self.light,
                alpha: match (self.alpha_mode, self.alpha_value) {
                    // videoconvert does not set an alpha of 1 either.
                    (VideoAlphaMode::Copy, value) | (_, value @ 1.0) => (Some(1.0), value),
                    (VideoAlphaMode::Mult, value) => (Some(value), value),
                    (_, value) => (None, value),
                },
                dither: (self.dither != VideoDitherMethod::None).then_some((mask, self.dither_quantization)),
                normalisation: self.normalises().then_some([mean, std]),
                border: self.border_color,
            },
            chroma: [VideoChromaMode::UpsampleOnly, VideoChromaMode::DownsampleOnly]
                .map(|way| if is_filtered(way) { method_of(self.chroma_resampler) } else { Method::Nearest }),
            bilinear_demosaic: self.demosaic == Demosaic::Bilinear,
            scaling: self.framing().map(|framing| (framing, self.filter)),
        })
    }
}
