//! Steps as OpenCL C.

use std::fmt::Display;

use super::step::Held;
use super::{Step, Steps};

impl Steps {
    /// The calls as one expression of the pixel `p`, and of `at`, which points to its `surroundings`.
    pub fn expression(&self) -> String {
        self.0.iter().filter_map(call).fold("(p)".into(), |inner, (name, arguments)| {
            format!("{name}({})", [vec![inner], arguments].concat().join(", "))
        })
    }

    /// The type of that expression.
    pub fn result_type(&self) -> &'static str {
        if self.held() == Held::Ints { "ints" } else { "floats" }
    }
}

/// The function in `cl/colour.cl`, and its arguments after the pixel.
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
        Step::RgbToHsvBytes { turn } => ("rgb_to_hsv_bytes", number(turn)),
        Step::RgbToHsv => ("rgb_to_hsv", vec![]),
        Step::RgbToHls => ("rgb_to_hls", vec![]),
        Step::HsvToRgb => ("hsv_to_rgb", vec![]),
        Step::HlsToRgb => ("hls_to_rgb", vec![]),
        Step::WrapHue => ("wrap_hue", vec![]),
        Step::WrapHueOnce => ("wrap_hue_once", vec![]),
        Step::WrapWholeHue { turn } => ("wrap_whole_hue", number(turn)),
        Step::OpaqueInts { top } => ("opaque_ints", number(top)),
        Step::OpaqueFloats => ("opaque_floats", vec![]),
        Step::Normalise => ("normalise", vec!["at".into()]),
        Step::Waypoint | Step::Scale | Step::SubsampleChroma => return None,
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
