//! The work that is timed.

use std::fmt;

use crate::support::frame::caps;

pub type Size = (usize, usize);
pub const HD: Size = (1920, 1080);
pub const UHD: Size = (3840, 2160);

#[derive(Clone, Copy, PartialEq, Debug, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Convert,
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
}

impl Job {
    pub fn convert(from: &str, to: &str, size: Size) -> Self {
        Self { operation: Operation::Convert, from: from.into(), to: to.into(), size }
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
            Operation::Convert => write!(formatter, "{from} → {to}"),
            Operation::Chain => write!(formatter, "{from} → RGBA → pyrDown → {to}"),
            Operation::Up => write!(formatter, "pyrUp {from}"),
            Operation::Down => write!(formatter, "pyrDown {from}"),
            Operation::Integral => write!(formatter, "integral {from}"),
            Operation::Pyramid => write!(formatter, "pyramid {from}"),
            Operation::Orb => write!(formatter, "ORB pyramid {from}"),
            Operation::Laplacian => write!(formatter, "Laplacian and collapse {from}"),
            Operation::Blobs => write!(formatter, "blobs {from}"),
        }?;
        write!(formatter, " {width}x{height}")
    }
}
