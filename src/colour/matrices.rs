//! Colour matrices and ranges.

use gst_video::{VideoColorMatrix, VideoColorPrimaries, VideoColorimetry};

use crate::format::{Model, chromaticities, is_limited};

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
/// Takes the first channel as grey. For YUV, that is its luma.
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

    pub fn apply(self, [a, b, c]: [f64; 3]) -> [f64; 3] {
        self.0.map(|row| row[0] * a + row[1] * b + row[2] * c + row[3])
    }

    /// This map followed by `next`.
    pub fn then(self, next: Self) -> Self {
        Self(next.0.map(|row| {
            std::array::from_fn(|column| {
                let constant = if column == 3 { row[3] } else { 0.0 };
                let sum = (0..3).map(|i| row[i] * self.0[i][column]).sum::<f64>() + constant;
                // Terms that cancel are made exactly 0, so that the kernels' compiler drops them.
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
/// Lab and Luv come from CIE's units.
pub fn to_samples(model: Model, maximum: u32, limited_range: bool) -> Affine {
    if model.is_cie() && maximum > 1 {
        // Each channel's lowest value and its span.
        let [(a, a_span), (b, b_span)] =
            if model == Model::Lab { [(-128.0, 255.0); 2] } else { [(-134.0, 354.0), (-140.0, 262.0)] };
        return Affine([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, -a], [0.0, 0.0, 1.0, -b]])
            .then(Affine::scaling([100.0, a_span, b_span].map(|span| 255.0 / span)));
    }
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

/// The matrix from RGB to a colour model, both from 0 to 1, for the models whose matrix depends on the colorimetry.
pub fn encoding(model: Model, colorimetry: &VideoColorimetry) -> Affine {
    let range = to_samples(model, 1, is_limited(model, colorimetry));
    if model == Model::Yuv { rgb_to_yuv(colorimetry.matrix()).then(range) } else { range }
}

/// XYZ of the white that OpenCV's matrix has.
pub fn opencv_white() -> [f64; 3] {
    RGB_TO_XYZ.0.map(|row| row.iter().sum())
}

fn xyz_of([x, y]: [f64; 2]) -> [f64; 3] {
    [x, y, 1.0 - x - y]
}

/// From linear RGB to XYZ, with white at Y = 1.
fn primaries_to_xyz(primaries: VideoColorPrimaries) -> Affine {
    let [red, green, blue, white] = chromaticities(primaries).map(xyz_of);
    let unscaled = Affine([0, 1, 2].map(|row| [red[row], green[row], blue[row], 0.0]));
    Affine::scaling(unscaled.inverse().apply(white.map(|share| share / white[1]))).then(unscaled)
}

/// Each linear channel's share of the luminance. The fourth value, for alpha, is 0.
pub fn luminance(primaries: VideoColorPrimaries) -> [f64; 4] {
    primaries_to_xyz(primaries).0[1]
}

/// Between two kinds of linear RGB. With `keeps_white`, Bradford's adaptation takes one white to the other.
pub fn between_primaries(from: VideoColorPrimaries, to: VideoColorPrimaries, keeps_white: bool) -> Affine {
    const CONES: Affine =
        Affine([[0.8951, 0.2664, -0.1614, 0.0], [-0.7502, 1.7135, 0.0367, 0.0], [0.0389, -0.0685, 1.0296, 0.0]]);
    let [from, to] = [from, to].map(|primaries| primaries_to_xyz(primaries).then(CONES));
    let [old, new] = [from, to].map(|side| side.apply([1.0; 3]));
    from.then(Affine::scaling([0, 1, 2].map(|cone| if keeps_white { new[cone] / old[cone] } else { 1.0 })))
        .then(to.inverse())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn primaries_give_the_published_matrices_and_keep_white() {
        gst::init().unwrap();
        use VideoColorPrimaries::*;
        let near = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(near(&between_primaries(Bt2020, Bt709, true).0[0], &[1.6605, -0.5876, -0.0728]));
        assert!(near(&luminance(Bt2020), &[0.2627, 0.6780, 0.0593]));
        for from in [Unknown, Bt470m, Film, Adobergb, Smptest428, Smpterp431, Smpteeg432] {
            assert!(near(&between_primaries(from, Bt2020, true).apply([1.0; 3]), &[1.0; 3]), "{from:?}");
        }
    }
}
