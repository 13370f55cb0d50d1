//! The choices for opening sources, and for making batches.

use std::time::Duration;

use crate::converter::ConverterSettings;
use crate::resize::{Fit, Method};

/// How [`Video::open`](super::Video::open) reads its sources.
#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// With `Some(n)`, each step has the next n frames of all the sources, which take turns. The last may have fewer.
    pub batch: Option<usize>,
    /// A gst-launch fragment that follows each decoder, such as `gpublobdetect`.
    pub filter: Option<String>,
    /// The OpenCL device, as the elements' `device` property names it.
    pub device: Option<String>,
    /// A source other than a local file fails once it has been silent for this long.
    pub timeout: Duration,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { batch: None, filter: None, device: None, timeout: Duration::from_secs(10) }
    }
}

/// The type of a batch's samples. Floats run from 0 to 1 before they are normalised.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleKind {
    F32,
    F16,
    U8,
}

/// The order of a batch's axes: pictures, channels, rows and columns.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Nchw,
    Nhwc,
}

/// A batch's channels.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Rgb,
    Bgr,
    Grey,
}

/// What the pictures of a [`Batch`](super::Batch) are like.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchOptions {
    /// The width and the height.
    pub size: (u32, u32),
    pub fit: Fit,
    pub method: Method,
    /// Red, green and blue. It is normalised as a pixel would be.
    pub border: [u8; 3],
    /// Each float is (v − mean) / std. Both are for red, green and blue, whatever the order of the channels.
    pub mean: [f64; 3],
    pub std: [f64; 3],
    pub samples: SampleKind,
    pub layout: Layout,
    pub colour: Colour,
}

impl BatchOptions {
    /// Pictures of this width and height, stretched, as planes of red, green and blue floats.
    pub fn new(size: (u32, u32)) -> Self {
        let ConverterSettings { method, mean, std, .. } = ConverterSettings::default();
        let (samples, layout, colour) = (SampleKind::F32, Layout::Nchw, Colour::Rgb);
        Self { size, fit: Fit::Stretch, method, border: [0; 3], mean, std, samples, layout, colour }
    }

    pub(super) fn converter_settings(&self) -> ConverterSettings {
        let (Self { fit, method, mean, std, .. }, [red, green, blue]) = (*self, self.border);
        ConverterSettings {
            device: None,
            method,
            fit,
            border_color: u32::from_be_bytes([255, red, green, blue]),
            mean,
            std,
        }
    }

    pub(super) fn caps(&self) -> gst::Caps {
        let channels = match (self.colour, self.layout) {
            (Colour::Rgb, Layout::Nchw) => "RGBP",
            (Colour::Rgb, Layout::Nhwc) => "RGB",
            (Colour::Bgr, Layout::Nchw) => "BGRP",
            (Colour::Bgr, Layout::Nhwc) => "BGR",
            (Colour::Grey, _) => "GRAY",
        };
        let depth = match self.samples {
            SampleKind::F32 => "_F32LE",
            SampleKind::F16 => "_F16LE",
            SampleKind::U8 if self.colour == Colour::Grey => "8",
            SampleKind::U8 => "",
        };
        let [width, height] = [self.size.0, self.size.1].map(|side| i32::try_from(side).unwrap_or(i32::MAX));
        let caps = gst::Caps::builder("video/x-raw").field("format", format!("{channels}{depth}"));
        caps.field("width", width).field("height", height).field("colorimetry", "sRGB").build()
    }

    pub(super) fn shape(&self, pictures: usize) -> [usize; 4] {
        let (width, height) = (self.size.0 as usize, self.size.1 as usize);
        let channels = if self.colour == Colour::Grey { 1 } else { 3 };
        match self.layout {
            Layout::Nchw => [pictures, channels, height, width],
            Layout::Nhwc => [pictures, height, width, channels],
        }
    }
}
