//! Colour matrices and ranges.

use gst_video::{VideoColorMatrix, VideoColorPrimaries, VideoColorimetry, VideoTransferFunction};

use crate::format::{Model, is_limited};

/// Three rows, each of three weights and a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [[f64; 4]; 3]);

pub const RGB_TO_XYZ: Affine = Affine([
    [0.412453, 0.357580, 0.180423, 0.0],
    [0.212671, 0.715160, 0.072169, 0.0],
    [0.019334, 0.119193, 0.950227, 0.0],
]);
pub const XYZ_TO_RGB: Affine = Affine([
    [3.240479, -1.53715, -0.498535, 0.0],
    [-0.969256, 1.875991, 0.041556, 0.0],
    [0.055648, -0.204043, 1.057311, 0.0],
]);
pub const RGB_TO_GREY: Affine = Affine([[0.299, 0.587, 0.114, 0.0], [0.0; 4], [0.0; 4]]);
/// Also serves YUV, whose first channel is its grey.
pub const GREY_TO_RGB: Affine = Affine([[1.0, 0.0, 0.0, 0.0]; 3]);
pub const RGB_TO_YCRCB: Affine = Affine([
    RGB_TO_GREY.0[0],
    [0.713 * (1.0 - 0.299), 0.713 * -0.587, 0.713 * -0.114, 0.5],
    [0.564 * -0.299, 0.564 * -0.587, 0.564 * (1.0 - 0.114), 0.5],
]);
pub const YCRCB_TO_RGB: Affine = Affine([
    [1.0, 1.403, 0.0, -0.5 * 1.403],
    [1.0, -0.714, -0.344, 0.5 * (0.714 + 0.344)],
    [1.0, 0.0, 1.773, -0.5 * 1.773],
]);

impl Affine {
    pub const IDENTITY: Self = Self::scaling([1.0; 3]);

    pub const fn scaling([a, b, c]: [f64; 3]) -> Self {
        Self([[a, 0.0, 0.0, 0.0], [0.0, b, 0.0, 0.0], [0.0, 0.0, c, 0.0]])
    }

    /// This map followed by `next`.
    pub fn then(self, next: Self) -> Self {
        Self(next.0.map(|row| {
            std::array::from_fn(|column| {
                let constant = if column == 3 { row[3] } else { 0.0 };
                let sum = (0..3).map(|i| row[i] * self.0[i][column]).sum::<f64>() + constant;
                // What should cancel must be 0, so that kernels skip it.
                if sum.abs() < 1e-13 { 0.0 } else { sum }
            })
        }))
    }

    pub fn inverse(self) -> Self {
        let m = self.0;
        let cofactor = |row: usize, column: usize| {
            let (r, s, c, d) = ((row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3);
            m[r][c] * m[s][d] - m[r][d] * m[s][c]
        };
        let determinant: f64 = (0..3).map(|column| m[0][column] * cofactor(0, column)).sum();
        Self(std::array::from_fn(|row| {
            let [a, b, c] = [0, 1, 2].map(|column| cofactor(column, row) / determinant);
            [a, b, c, -(a * m[0][3] + b * m[1][3] + c * m[2][3])]
        }))
    }
}

/// From RGB in 0..1 to luma in 0..1 and chroma in -0.5..0.5.
pub fn rgb_to_yuv(matrix: VideoColorMatrix) -> Affine {
    let (red, blue) = matrix.kr_kb().unwrap_or((0.299, 0.114));
    let green = 1.0 - red - blue;
    let (u, v) = (0.5 / (1.0 - blue), 0.5 / (1.0 - red));
    Affine([[red, green, blue, 0.0], [-red * u, -green * u, 0.5, 0.0], [0.5, -green * v, -blue * v, 0.0]])
}

/// From values in 0..1, or chroma in -0.5..0.5, to samples up to `maximum`. Floats have a maximum of 1.
pub fn to_samples(model: Model, maximum: u32, limited_range: bool) -> Affine {
    let steps = f64::from(maximum + 1);
    let (level, centre) = if maximum == 1 { (1.0 / 255.0, 0.5) } else { (steps / 256.0, steps / 2.0) };
    let (maximum, has_chroma) = (f64::from(maximum), matches!(model, Model::Yuv | Model::YCrCb));
    Affine(std::array::from_fn(|channel| {
        let mut row = [0.0; 4];
        (row[channel], row[3]) = match (has_chroma && channel > 0, limited_range) {
            (true, true) => (224.0 * level, centre),
            (true, false) => (maximum, centre),
            (false, true) => (219.0 * level, 16.0 * level),
            (false, false) => (maximum, 0.0),
        };
        row
    }))
}

/// From RGB to a model's samples, both in 0..1, as far as the colorimetry has a say in that.
pub fn encoding(model: Model, colorimetry: &VideoColorimetry) -> Affine {
    let range = to_samples(model, 1, is_limited(model, colorimetry));
    if model == Model::Yuv { rgb_to_yuv(colorimetry.matrix()).then(range) } else { range }
}

/// The SDR curves count as one family, within which nothing is converted.
pub fn is_sdr(colorimetry: &VideoColorimetry) -> bool {
    use VideoTransferFunction::*;
    !matches!(colorimetry.transfer(), Gamma10 | Log100 | Log316 | Smpte2084 | AribStdB67)
}

/// So do the gamuts of SD and HD video.
pub fn is_usual_gamut(colorimetry: &VideoColorimetry) -> bool {
    use VideoColorPrimaries::*;
    matches!(colorimetry.primaries(), Unknown | Bt709 | Smpte170m | Smpte240m | Bt470bg | Ebu3213)
}
