//! Steps as OpenCL C.

use std::fmt::Display;

use super::light::Curve;
use super::step::Held;
use super::{Step, Steps};

impl Steps {
    /// The calls as one expression of `pixels` and of `context`, which points to a `step_context`.
    pub fn expression(&self) -> String {
        self.0.iter().fold("(pixels)".into(), applied)
    }

    /// The definition of `DITHER_MASK`, if a step needs it.
    pub fn dither_mask(&self) -> Option<String> {
        let mask =
            self.0.iter().find_map(|step| if let Step::Dither { mask, .. } = step { Some(mask) } else { None })?;
        Some(mask.thresholds().iter().map(|threshold| format!("{threshold},")).collect())
    }

    /// The type of that expression.
    pub fn result_type(&self) -> &'static str {
        if self.held() == Held::Ints { "ints" } else { "floats" }
    }
}

fn applied(inner: String, step: &Step) -> String {
    let Some((name, arguments)) = call(step) else { return inner };
    let called = format!("{name}({})", [vec![inner.clone()], arguments].concat().join(", "));
    match step {
        Step::EncodeIfLinear(_) => format!("((context)->parameters->levels.is_linear ? {called} : {inner})"),
        _ => called,
    }
}

/// The function, and its arguments after the pixel.
fn call(step: &Step) -> Option<(&'static str, Vec<String>)> {
    let number = |value: u32| vec![value.to_string()];
    Some(match *step {
        Step::FromBits => ("from_bits", vec![]),
        Step::ToBits => ("to_bits", vec![]),
        Step::FromHalves => ("from_halves", vec![]),
        Step::ToHalves => ("to_halves", vec![]),
        Step::ToFloats => ("to_floats", vec![]),
        Step::WidenToBytes { bits, replicate } => ("widen_to_bytes", vec![vector("int4", bits), replicate.to_string()]),
        Step::NarrowFromBytes { bits } => ("narrow_from_bytes", vec![vector("int4", bits)]),
        Step::Rescale { from, to } => ("rescale", vec![vector("uint4", from), vector("uint4", to)]),
        Step::Divide(by) => ("divide", vec![floats(by), floats(by.map(f64::recip))]),
        Step::Quantise { unit, top } => ("quantise", vec![floats(unit), floats(top)]),
        Step::Dither { top, step, chroma_span, .. } => {
            ("dither", vec!["context".into(), floats(top), vector("int4", step), chroma_span.to_string()])
        }
        Step::Limit(top) => ("limit", vec![float(top)]),
        Step::Levels => ("apply_levels", vec!["context".into()]),
        Step::EncodeIfLinear(curve) => return call(&Step::FromLight(curve)),
        Step::ToLight(curve) | Step::FromLight(curve) => {
            let (names, arguments) = match curve {
                Curve::Power(power) => (
                    ["raise_each"; 2],
                    vec![float(if matches!(step, Step::ToLight(_)) { power } else { power.recip() })],
                ),
                Curve::Piecewise { joint, slope, offset, power } => {
                    (["piecewise_to_light", "piecewise_from_light"], vec![floats([joint, slope, offset, power])])
                }
                Curve::Log { decades } => (["log_to_light", "log_from_light"], vec![float(decades)]),
                Curve::Pq => (["pq_to_light", "pq_from_light"], vec![]),
                Curve::Hlg => (["hlg_to_light", "hlg_from_light"], vec![]),
            };
            (names[usize::from(matches!(step, Step::FromLight(_)))], arguments)
        }
        Step::LuminancePower { luminance, power } => ("luminance_power", vec![floats(luminance), float(power)]),
        Step::IntoGamut { luminance } => ("into_gamut", vec![floats(luminance)]),
        Step::ToneMap => ("tone_map", vec!["context".into()]),
        Step::XyzToLab => ("xyz_to_lab", vec![]),
        Step::LabToXyz => ("lab_to_xyz", vec![]),
        Step::XyzToLuv([u, v]) => ("xyz_to_luv", vec![floats([u, v, 0.0, 0.0])]),
        Step::LuvToXyz([u, v]) => ("luv_to_xyz", vec![floats([u, v, 0.0, 0.0])]),
        Step::AlphaInts { scales, top } => ("alpha_ints", vec!["context".into(), scales.to_string(), top.to_string()]),
        Step::AlphaFloats { scales } => ("alpha_floats", vec!["context".into(), scales.to_string()]),
        Step::Clip => ("clip", vec![]),
        Step::Affine { matrix, alpha_gain } => {
            ("affine", matrix.0.map(floats).into_iter().chain([float(alpha_gain)]).collect())
        }
        Step::FixedMatrix { matrix, top } => {
            let rows = matrix.0.map(|row| vector("int4", row.map(|weight| (weight * 4096.0).round() as i32)));
            ("fixed_matrix", rows.into_iter().chain(number(top)).collect())
        }
        Step::GreyToRgb => ("grey_to_rgb", vec![]),
        Step::RgbToGrey => ("rgb_to_grey", vec![]),
        Step::RgbToYCrCb { top } => ("rgb_to_ycrcb", number(top)),
        Step::YCrCbToRgb { top } => ("ycrcb_to_rgb", number(top)),
        Step::RgbToHsvBytes { hue_range } => ("rgb_to_hsv_bytes", number(hue_range)),
        Step::RgbToHsv => ("rgb_to_hsv", vec![]),
        Step::RgbToHls => ("rgb_to_hls", vec![]),
        Step::HsvToRgb => ("hsv_to_rgb", vec![]),
        Step::HlsToRgb => ("hls_to_rgb", vec![]),
        Step::WrapHue => ("wrap_hue", vec![]),
        Step::WrapHueOnce => ("wrap_hue_once", vec![]),
        Step::WrapWholeHue { hue_range } => ("wrap_whole_hue", number(hue_range)),
        Step::OpaqueInts { top } => ("opaque_ints", number(top)),
        Step::OpaqueFloats => ("opaque_floats", vec![]),
        Step::Normalise => ("normalise", vec!["context".into()]),
        Step::Waypoint | Step::Resize | Step::SubsampleChroma => return None,
    })
}

fn vector(kind: &str, [a, b, c, d]: [impl Display; 4]) -> String {
    format!("({kind})({a}, {b}, {c}, {d})")
}

fn float(value: f64) -> String {
    format!("{:e}f", value as f32)
}

fn floats(values: [f64; 4]) -> String {
    vector("float4", values.map(float))
}
