//! The manual's arithmetic of light, one pixel at a time. Light is in nits.

pub type Rgb = [f64; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Linear,
    Srgb,
    Video,
    Pq,
    Hlg,
}

/// The published matrices to XYZ.
pub const BT709: [Rgb; 3] =
    [[0.412391, 0.357584, 0.180481], [0.212639, 0.715169, 0.072192], [0.019331, 0.119195, 0.950532]];
pub const BT2020: [Rgb; 3] =
    [[0.636958, 0.144617, 0.168881], [0.262700, 0.677998, 0.059302], [0.0, 0.028073, 1.060985]];
pub const DISPLAY_P3: [Rgb; 3] =
    [[0.486571, 0.265668, 0.198217], [0.228975, 0.691739, 0.079287], [0.0, 0.045113, 1.043944]];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space(pub Curve, pub [Rgb; 3]);

impl Space {
    /// For full-range RGB.
    pub fn colorimetry(&self) -> String {
        let primaries = [(BT709, 1), (BT2020, 7), (DISPLAY_P3, 11)].into_iter().find(|(gamut, _)| *gamut == self.1);
        format!("1:1:{}:{}", [1, 7, 5, 14, 15][self.0 as usize], primaries.unwrap().1)
    }

    fn luminance(&self, rgb: Rgb) -> f64 {
        times(self.1, rgb)[1]
    }

    fn nits(&self, code: Rgb) -> Rgb {
        let code = code.map(|v| if v > 0.0 { v.min(if self.0 == Curve::Linear { 1e6 } else { 1.0 }) } else { 0.0 });
        match self.0 {
            Curve::Linear => code.map(|v| 203.0 * v),
            Curve::Srgb => code.map(|v| 203.0 * srgb_light(v)),
            Curve::Video => code.map(|v| 203.0 * v.powf(2.4)),
            Curve::Pq => code.map(pq_nits),
            Curve::Hlg => {
                let scene = code.map(|v| {
                    if v <= 0.5 { v * v / 3.0 } else { (((v - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12.0 }
                });
                scene.map(|v| 1000.0 * self.luminance(scene).powf(0.2) * v)
            }
        }
    }

    fn code(&self, nits: Rgb) -> Rgb {
        let sdr = nits.map(|v| (v / 203.0).min(1.0));
        match self.0 {
            Curve::Linear => nits.map(|v| v / 203.0),
            Curve::Srgb => sdr.map(|v| if v <= 0.0031308 { 12.92 * v } else { 1.055 * v.powf(1.0 / 2.4) - 0.055 }),
            Curve::Video => sdr.map(|v| v.powf(1.0 / 2.4)),
            Curve::Pq => nits.map(|v| pq_code(v.min(1e4))),
            Curve::Hlg => {
                let gain = (self.luminance(nits) / 1000.0).max(1e-30).powf(-0.2 / 1.2) / 1000.0;
                let scene = nits.map(|v| (v * gain).min(1.0));
                scene.map(|v| {
                    if v <= 1.0 / 12.0 {
                        (3.0 * v).sqrt()
                    } else {
                        0.17883277 * (12.0 * v - 0.28466892).ln() + 0.55991073
                    }
                })
            }
        }
    }
}

fn times(matrix: [Rgb; 3], vector: Rgb) -> Rgb {
    matrix.map(|row| (0..3).map(|c| row[c] * vector[c]).sum())
}

/// By Cramer's rule.
fn solve(matrix: [Rgb; 3], result: Rgb) -> Rgb {
    let determinant = |m: [Rgb; 3]| -> f64 {
        (0..3).map(|c| m[0][c] * (m[1][(c + 1) % 3] * m[2][(c + 2) % 3] - m[1][(c + 2) % 3] * m[2][(c + 1) % 3])).sum()
    };
    let replaced = |column| [0, 1, 2].map(|r| [0, 1, 2].map(|c| if c == column { result[r] } else { matrix[r][c] }));
    [0, 1, 2].map(|column| determinant(replaced(column)) / determinant(matrix))
}

fn srgb_light(v: f64) -> f64 {
    if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) }
}

pub fn pq_code(nits: f64) -> f64 {
    let y = (nits / 1e4).powf(0.1593017578125);
    ((0.8359375 + 18.8515625 * y) / (1.0 + 18.6875 * y)).powf(78.84375)
}

fn pq_nits(code: f64) -> f64 {
    let root = code.powf(1.0 / 78.84375);
    1e4 * ((root - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * root)).powf(1.0 / 0.1593017578125)
}

fn tone_mapped(nits: Rgb, peak: f64, display: f64) -> Rgb {
    let largest = nits.into_iter().fold(0.0, f64::max);
    let (e, m) = ((pq_code(largest) / pq_code(peak)).min(1.0), pq_code(display) / pq_code(peak));
    let k = 1.5 * m - 0.5;
    if peak <= display || e <= k {
        return nits;
    }
    let t = (e - k) / (1.0 - k);
    let (t2, t3) = (t * t, t * t * t);
    let e = (2.0 * t3 - 3.0 * t2 + 1.0) * k + (t3 - 2.0 * t2 + t) * (1.0 - k) + (3.0 * t2 - 2.0 * t3) * m;
    nits.map(|v| v * pq_nits(e * pq_code(peak)) / largest)
}

/// Between float RGB of two spaces. `nudge` is added to the linear light, as a share of its largest channel.
pub fn convert(code: Rgb, from: Space, to: Space, peak: f64, nudge: f64) -> Rgb {
    let is_sdr = |curve| matches!(curve, Curve::Srgb | Curve::Video);
    let to = if is_sdr(from.0) && is_sdr(to.0) { Space(from.0, to.1) } else { to };
    let mut nits = from.nits(code);
    if from.1 != to.1 {
        nits = solve(to.1, times(from.1, nits));
        let (grey, lowest) = (to.luminance(nits), nits.into_iter().fold(0.0, f64::min));
        if lowest < 0.0 {
            nits = nits.map(|v| grey + (v - grey) * grey / (grey - lowest));
        }
    }
    nits = nits.map(|v| (v + nudge * nits.into_iter().fold(0.0, f64::max)).max(0.0));
    to.code(match (from.0, to.0) {
        (Curve::Pq, Curve::Hlg) => tone_mapped(nits, peak, 1000.0),
        (Curve::Pq, to) if is_sdr(to) => tone_mapped(nits, peak, 203.0),
        (Curve::Hlg, to) if is_sdr(to) => tone_mapped(nits, 1000.0, 203.0),
        _ => nits,
    })
}

/// Lab and Luv of sRGB, in CIE's units.
pub fn lab_and_luv(rgb: Rgb) -> [Rgb; 2] {
    let [xyz, white] = [rgb.map(srgb_light), [1.0; 3]].map(|light| times(super::colour::TO_XYZ, light));
    let [x, y, z] =
        [0, 1, 2].map(|c| xyz[c] / white[c]).map(|t| if t > 0.008856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 });
    let l = 116.0 * y - 16.0;
    let [uv, white] = [xyz, white].map(|[x, y, z]| [4.0 * x, 9.0 * y].map(|n| n / (x + 15.0 * y + 3.0 * z).max(1e-30)));
    [[l, 500.0 * (x - y), 200.0 * (y - z)], [l, 13.0 * l * (uv[0] - white[0]), 13.0 * l * (uv[1] - white[1])]]
}
