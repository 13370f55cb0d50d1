//! The steps that a conversion is made of.

use std::fmt;

use super::Mask;
use super::light::Curve;
use super::matrices::Affine;

/// A pixel is four channels, in its model's order and then alpha. Alpha passes through every step that does not name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Samples that hold a float's or a half float's bits, and back.
    FromBits,
    ToBits,
    FromHalves,
    ToHalves,
    ToFloats,
    /// 565 and 555.
    WidenToBytes {
        bits: [u32; 4],
        replicate: bool,
    },
    NarrowFromBytes {
        bits: [u32; 4],
    },
    /// Between two sets of maxima, exactly.
    Rescale {
        from: [u32; 4],
        to: [u32; 4],
    },
    Divide([f64; 4]),
    /// From 0..unit to whole numbers in 0..top.
    Quantise {
        unit: [f64; 4],
        top: [f64; 4],
    },
    /// From 0..1 to multiples of `step` up to `top`. Chroma has a sample for so many pixels across.
    Dither {
        mask: Mask,
        top: [f64; 4],
        step: [u32; 4],
        chroma_span: u32,
    },
    /// To 0..1.
    Clip,
    /// Each colour channel, to between 0 and this.
    Limit(f64),
    ToLight(Curve),
    FromLight(Curve),
    /// HLG's system gamma.
    LuminancePower {
        luminance: [f64; 4],
        power: f64,
    },
    IntoGamut {
        luminance: [f64; 4],
    },
    /// By the live curve.
    ToneMap,
    XyzToLab,
    LabToXyz,
    /// With white's u' and v'.
    XyzToLuv([f64; 2]),
    LuvToXyz([f64; 2]),
    Affine {
        matrix: Affine,
        alpha_gain: f64,
    },
    /// With OpenCV's 12-bit weights.
    FixedMatrix {
        matrix: Affine,
        top: u32,
    },
    GreyToRgb,
    RgbToGrey,
    RgbToYCrCb {
        top: u32,
    },
    YCrCbToRgb {
        top: u32,
    },
    RgbToHsvBytes {
        hue_range: u32,
    },
    RgbToHsv,
    RgbToHls,
    HsvToRgb,
    HlsToRgb,
    /// For any hue, for one below two turns, and for one that was rounded.
    WrapHue,
    WrapHueOnce,
    WrapWholeHue {
        hue_range: u32,
    },
    OpaqueInts {
        top: u32,
    },
    OpaqueFloats,
    /// To the live alpha, or times the live gain.
    AlphaInts {
        scales: bool,
        top: u32,
    },
    AlphaFloats {
        scales: bool,
    },
    /// By the live mean and standard deviation.
    Normalise,

    /// Results are defined through the values here, so no step is joined across it.
    Waypoint,
    /// Where the scaler's filter goes.
    Resize,
    /// Where the chroma of a subsampled output is filtered.
    SubsampleChroma,
}

/// How a pixel is held: as `ints` or as `floats` in `cl/lanes.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Ints,
    Floats,
}

impl Step {
    /// What it takes and what it gives. `None` if it takes either and changes nothing.
    pub fn signature(&self) -> Option<[Held; 2]> {
        use {Held::*, Step::*};
        Some(match self {
            Waypoint => return None,
            FromBits | FromHalves | ToFloats => [Ints, Floats],
            ToBits | ToHalves | Quantise { .. } | Dither { .. } => [Floats, Ints],
            WidenToBytes { .. }
            | NarrowFromBytes { .. }
            | Rescale { .. }
            | FixedMatrix { .. }
            | GreyToRgb
            | RgbToGrey
            | RgbToYCrCb { .. }
            | YCrCbToRgb { .. }
            | RgbToHsvBytes { .. }
            | WrapWholeHue { .. }
            | OpaqueInts { .. }
            | AlphaInts { .. } => [Ints, Ints],
            Divide(_)
            | Clip
            | Affine { .. }
            | RgbToHsv
            | RgbToHls
            | HsvToRgb
            | HlsToRgb
            | WrapHue
            | WrapHueOnce
            | OpaqueFloats
            | AlphaFloats { .. }
            | Limit(_)
            | ToLight(_)
            | FromLight(_)
            | LuminancePower { .. }
            | IntoGamut { .. }
            | ToneMap
            | XyzToLab
            | LabToXyz
            | XyzToLuv(_)
            | LuvToXyz(_)
            | Normalise
            | Resize
            | SubsampleChroma => [Floats, Floats],
        })
    }
}

/// Each takes the result of the one before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps(pub(super) Vec<Step>);

impl Steps {
    /// How the pixel is held after the last step.
    pub fn held(&self) -> Held {
        self.0.iter().rev().find_map(Step::signature).map_or(Held::Ints, |[_, gives]| gives)
    }

    /// The steps before a marker, and those after it. Without the marker, all come before.
    pub fn split(&self, marker: Step) -> (Self, Self) {
        let mut parts = self.0.splitn(2, |step| *step == marker).map(|part| Self(part.to_vec()));
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Read")?;
        self.0.iter().try_for_each(|step| write!(formatter, " → {step:.5?}"))?;
        formatter.write_str(" → Write")
    }
}
