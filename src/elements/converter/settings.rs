//! The converters' properties.

use gst::prelude::*;
use gst_video::VideoOrientationMethod as Turn;

use crate::colour::ColourSettings;
use crate::error::{Error, Result, require};
use crate::filter::VideoDirection;
use crate::ops::ConvertSettings;
use crate::scale::{Fit, Framing, Method};

#[derive(Clone, Copy, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionChromaFilter")]
pub enum ChromaFilter {
    #[default]
    #[enum_value(name = "Interpolate at the sited position going up, and average going down", nick = "linear")]
    Linear,
    #[enum_value(name = "Repeat going up, and take the first sample going down", nick = "nearest")]
    Nearest,
}

#[derive(Clone, Copy, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionLowBits")]
pub enum LowBits {
    #[default]
    #[enum_value(name = "Repeat the high bits, so that white stays white", nick = "replicate")]
    Replicate,
    #[enum_value(name = "Zeros, as in OpenCV", nick = "zero")]
    Zero,
}

const CROPS: [&str; 4] = ["crop-left", "crop-right", "crop-top", "crop-bottom"];
const BLACK: u32 = 0xff00_0000;

#[derive(Clone, PartialEq)]
pub struct Settings {
    scales: bool,
    chroma_filter: ChromaFilter,
    low_bits: LowBits,
    method: Method,
    /// Its turn may be `Auto`.
    framing: Framing,
    border_color: u32,
    mean: Vec<f64>,
    std: Vec<f64>,
    pub tagged_turn: Turn,
    pub tags_are_stale: bool,
}

macro_rules! described {
    ($builder:expr, $nick:expr, $blurb:expr) => {
        $builder.nick($nick).blurb($blurb).mutable_playing().controllable().build()
    };
}

pub fn properties(scales: bool) -> Vec<glib::ParamSpec> {
    use glib::{ParamSpecBoolean, ParamSpecEnum, ParamSpecInt, ParamSpecUInt};
    let mut properties = vec![
        described!(
            ParamSpecEnum::builder::<ChromaFilter>("chroma-filter"),
            "Chroma filter",
            "How subsampled chroma is resampled"
        ),
        described!(
            ParamSpecEnum::builder::<LowBits>("low-bits"),
            "Low bits",
            "What fills the low bits when 5-bit and 6-bit channels are unpacked"
        ),
    ];
    if !scales {
        return properties;
    }
    let number = glib::ParamSpecDouble::builder("value").minimum(-1e9).maximum(1e9).build();
    let per_channel = |name, nick, blurb| {
        gst::ParamSpecArray::builder(name).element_spec(&number).nick(nick).blurb(blurb).mutable_playing().build()
    };
    properties.extend([
        described!(ParamSpecEnum::builder::<Method>("method"), "Method", "The scaler's filter"),
        described!(
            ParamSpecEnum::builder::<Fit>("fit"),
            "Fit",
            "What to do when the output's shape is not the picture's"
        ),
        described!(
            ParamSpecBoolean::builder("add-borders").default_value(true),
            "Add borders",
            "With fit=auto, keep the picture's shape by adding borders"
        ),
        described!(
            ParamSpecUInt::builder("border-color").default_value(BLACK),
            "Border colour",
            "As ARGB. It is converted and normalised as a pixel of the picture would be"
        ),
        glib::ParamSpecOverride::for_interface::<VideoDirection>("video-direction"),
        per_channel("mean", "Mean", "Subtracted from R, G and B, which run from 0 to 1. One value serves all three"),
        per_channel(
            "std",
            "Standard deviation",
            "Divides R, G and B after the mean is subtracted. One value serves all three",
        ),
    ]);
    properties.extend(CROPS.map(|name| {
        described!(
            ParamSpecInt::builder(name).minimum(0),
            name,
            "Pixels to cut from that side of the input, before it is turned"
        )
    }));
    properties
}

impl Settings {
    pub fn new(scales: bool) -> Self {
        Self {
            scales,
            chroma_filter: ChromaFilter::default(),
            low_bits: LowBits::default(),
            method: Method::default(),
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
        fn put<'a, T: glib::value::FromValue<'a>>(field: &mut T, value: &'a glib::Value) {
            if let Ok(value) = value.get() {
                *field = value;
            }
        }
        let numbers = || {
            value.get::<gst::ArrayRef>().map_or(&[][..], |array| array.as_slice()).iter().filter_map(|n| n.get().ok())
        };
        let followed_tag = self.follows_tag();
        match name {
            "chroma-filter" => put(&mut self.chroma_filter, value),
            "low-bits" => put(&mut self.low_bits, value),
            "method" => put(&mut self.method, value),
            "fit" => put(&mut self.framing.fit, value),
            "add-borders" => put(&mut self.framing.add_borders, value),
            "border-color" => put(&mut self.border_color, value),
            "video-direction" => put(&mut self.framing.turn, value),
            "mean" => self.mean = numbers().collect::<Vec<f64>>(),
            "std" => self.std = numbers().collect::<Vec<f64>>(),
            crop => self.framing.crop[crop_index(crop)] = value.get::<i32>().unwrap_or(0).cast_unsigned(),
        }
        self.tags_are_stale |= followed_tag != self.follows_tag();
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "chroma-filter" => self.chroma_filter.to_value(),
            "low-bits" => self.low_bits.to_value(),
            "method" => self.method.to_value(),
            "fit" => self.framing.fit.to_value(),
            "add-borders" => self.framing.add_borders.to_value(),
            "border-color" => self.border_color.to_value(),
            "video-direction" => self.framing.turn.to_value(),
            "mean" => gst::Array::new(self.mean.iter().copied()).to_value(),
            "std" => gst::Array::new(self.std.iter().copied()).to_value(),
            crop => self.framing.crop[crop_index(crop)].cast_signed().to_value(),
        }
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
        Ok(ConvertSettings {
            colour: ColourSettings {
                zero_low_bits: self.low_bits == LowBits::Zero,
                normalisation: self.normalises().then_some([mean, std]),
                border: self.border_color,
            },
            nearest_chroma: self.chroma_filter == ChromaFilter::Nearest,
            scaling: self.framing().map(|framing| (framing, self.method.into())),
        })
    }
}

fn crop_index(name: &str) -> usize {
    CROPS.iter().position(|crop| *crop == name).unwrap_or(0)
}
