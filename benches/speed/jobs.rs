//! The work that is timed.

use std::fmt;

use crate::support::frame::caps;
use crate::support::scale::Scaling;

pub type Size = (usize, usize);
pub const HD: Size = (1920, 1080);
pub const UHD: Size = (3840, 2160);
pub const HDR10: &str = "P010_10LE,colorimetry=bt2100-pq";
pub const BAYER: &str = "rggb";

#[derive(Clone, Copy, PartialEq, Debug, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Convert,
    Scale,
    Up,
    Down,
    Integral,
    Pyramid,
    Orb,
    /// A Laplacian pyramid, and its collapse.
    Laplacian,
    Blobs,
    /// Convert to RGBA, halve, and convert to the output format.
    Chain,
}

#[derive(Clone, serde::Serialize)]
pub struct Job {
    pub operation: Operation,
    pub from: String,
    /// Empty where the element chooses.
    pub to: String,
    pub size: Size,
    pub scaled: Option<Scaled>,
}

#[derive(Clone, serde::Serialize)]
pub struct Scaled {
    pub size: Size,
    pub method: &'static str,
    pub rotation: &'static str,
    pub crop: [usize; 4],
    /// Letterboxed and normalised.
    pub is_tensor: bool,
}

impl Scaled {
    pub fn settings(&self) -> Scaling {
        Scaling {
            method: self.method,
            fit: if self.is_tensor { "contain" } else { "stretch" },
            rotation: self.rotation,
            crop: self.crop,
            border: 0xff72_7272,
            normalisation: self.is_tensor.then_some([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]),
        }
    }
}

impl Job {
    pub fn convert(from: &str, to: &str, size: Size) -> Self {
        Self { operation: Operation::Convert, from: from.into(), to: to.into(), size, scaled: None }
    }

    pub fn scale(from: &str, size: Size, to: &str, to_size: Size) -> Self {
        let scaled =
            Scaled { size: to_size, method: "bilinear2", rotation: "identity", crop: [0; 4], is_tensor: false };
        Self { operation: Operation::Scale, scaled: Some(scaled), ..Self::convert(from, to, size) }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Scaled)) -> Self {
        self.scaled.as_mut().map(change);
        self
    }

    pub fn tensor(size: Size, method: &'static str) -> Self {
        Self::scale("NV12", size, "RGBP_F32LE", (640, 640)).with(|job| (job.method, job.is_tensor) = (method, true))
    }

    /// The fields that downstream asks for.
    pub fn wanted(&self) -> String {
        let size =
            self.scaled.as_ref().map(|Scaled { size: (width, height), .. }| format!(",width={width},height={height}"));
        format!("format={}{}", self.to, size.unwrap_or_default())
    }

    pub fn new(operation: Operation, format: &str, size: Size) -> Self {
        Self { operation, ..Self::convert(format, "", size) }
    }

    pub fn input_caps(&self) -> gst::Caps {
        caps(&self.from, self.size.0, self.size.1)
    }

    pub fn elements(&self) -> String {
        let filter = |format: &str| format!("capsfilter caps=video/x-raw,format={format}");
        match self.operation {
            Operation::Convert => format!("gpucolorconvert ! {}", filter(&self.to)),
            Operation::Scale => {
                let properties = self.scaled.iter().flat_map(|scaled| scaled.settings().properties());
                let properties: String = properties.map(|(name, value)| format!(" {name}=\"{value}\"")).collect();
                format!("gpuconvertscale{properties} ! capsfilter caps=video/x-raw,{}", self.wanted())
            }
            Operation::Up => "gpupyrup".into(),
            Operation::Down => "gpupyrdown".into(),
            Operation::Integral => "gpuintegral".into(),
            Operation::Pyramid => "gpupyramid".into(),
            Operation::Orb => "gpupyramid levels=8 scale=0.8409".into(),
            Operation::Laplacian => "gpupyramid kind=laplacian ! gpupyrcollapse".into(),
            Operation::Blobs => "gpublobdetect".into(),
            Operation::Chain => {
                format!("gpucolorconvert ! {} ! gpupyrdown ! gpucolorconvert ! {}", filter("RGBA"), filter(&self.to))
            }
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self { from, to, .. }, (width, height)) = (self, self.size);
        match self.operation {
            Operation::Convert | Operation::Scale => write!(formatter, "{from} → {to}"),
            Operation::Chain => write!(formatter, "{from} → RGBA → pyrDown → {to}"),
            Operation::Up => write!(formatter, "pyrUp {from}"),
            Operation::Down => write!(formatter, "pyrDown {from}"),
            Operation::Integral => write!(formatter, "integral {from}"),
            Operation::Pyramid => write!(formatter, "pyramid {from}"),
            Operation::Orb => write!(formatter, "ORB pyramid {from}"),
            Operation::Laplacian => write!(formatter, "Laplacian and collapse {from}"),
            Operation::Blobs => write!(formatter, "blobs {from}"),
        }?;
        write!(formatter, " {width}x{height}")?;
        let Some(Scaled { size: (width, height), method, rotation, crop, .. }) = &self.scaled else { return Ok(()) };
        let notes = [(*rotation != "identity", ", rotated"), (*crop != [0; 4], ", cropped")]
            .map(|(is, note)| if is { note } else { "" });
        write!(formatter, " → {width}x{height}, {method}{}", notes.concat())
    }
}
