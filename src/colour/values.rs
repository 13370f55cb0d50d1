//! What a pixel's numbers mean.

use gst_video::VideoMatrixMode;

use super::matrices::{self, Affine};
use crate::format::{Depth, FrameInfo, Model};

/// What the numbers mean between two steps.
#[derive(Clone, Copy, PartialEq)]
pub struct Values {
    pub model: Model,
    /// Each channel's maximum. A float format's is 1.
    pub top: [u32; 4],
    pub in_floats: bool,
    pub chroma_gain: u32,
    pub hue_range: u32,
    pub limited_range: bool,
    /// From RGB to this model, for video YUV.
    pub matrix: Option<Affine>,
}

impl Values {
    pub fn of(info: &FrameInfo) -> Self {
        let format = &info.format;
        Self {
            top: if format.bits() < 8 { [255; 4] } else { format.maxima() },
            hue_range: format.hue_range,
            limited_range: info.has_limited_range(),
            matrix: (format.model == Model::Yuv).then(|| matrices::rgb_to_yuv(info.colorimetry.matrix())),
            ..Self::plain(format.model, format.depth())
        }
    }

    pub fn plain(model: Model, depth: Depth) -> Self {
        let top = match depth {
            Depth::U8 => 255,
            Depth::U16 => 65535,
            Depth::F32 => 1,
        };
        let hue_range = if model.has_hue() { 360 } else { 0 };
        Self {
            model,
            top: [top; 4],
            in_floats: top == 1,
            chroma_gain: 1,
            hue_range,
            limited_range: false,
            matrix: None,
        }
    }

    pub fn encoding(&self) -> Affine {
        matrices::to_samples(self.model, self.top[0], self.limited_range)
    }

    /// The input's and the output's values, as videoconvert's `matrix-mode` has them interpreted.
    pub fn ends(input: &FrameInfo, output: &FrameInfo, mode: VideoMatrixMode) -> [Self; 2] {
        let (from, to) = (Self::of(input), Self::of(output));
        let borrowing = |own: Self, other: Self| Self {
            matrix: own.matrix.map(|_| other.matrix.unwrap_or(Affine::IDENTITY)),
            ..own
        };
        match mode {
            _ if ![from, to].iter().all(|side| matches!(side.model, Model::Rgb | Model::Yuv)) => [from, to],
            VideoMatrixMode::InputOnly => [from, borrowing(to, from)],
            VideoMatrixMode::OutputOnly => [borrowing(from, to), to],
            VideoMatrixMode::None => {
                [Self { model: to.model, limited_range: to.limited_range, matrix: to.matrix, ..from }, to]
            }
            _ => [from, to],
        }
    }
}
