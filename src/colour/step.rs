//! The steps that a conversion is made of.

use std::fmt;

use super::Mask;
use super::light::Curve;
use super::matrices::Affine;

/// A pixel is four channels, in its model's order and then alpha. Alpha passes through every step that does not name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The reader and the writer hold a float's or a half float's bits in an integer. These four convert to and from
    /// that.
    FromBits,
    ToBits,
    FromHalves,
    ToHalves,
    ToFloats,
    /// Widens the 5-bit and 6-bit channels of `RGB16` and `RGB15` to 8 bits. The next step is its inverse.
    WidenToBytes {
        bits: [u32; 4],
        replicate: bool,
    },
    NarrowFromBytes {
        bits: [u32; 4],
    },
    /// Applies the sensor levels in `colour_parameters`, which takes colour to the range from 0 to 1.
    Levels,
    /// `FromLight`, if those levels say that the input is linear.
    EncodeIfLinear(Curve),
    /// Changes integer depth: the `from` maxima become the `to` maxima, with exact rounding.
    Rescale {
        from: [u32; 4],
        to: [u32; 4],
    },
    Divide([f64; 4]),
    /// Rounds floats from 0 to `unit` to integers from 0 to `top`.
    Quantise {
        unit: [f64; 4],
        top: [f64; 4],
    },
    /// Dithers floats from 0 to 1 to multiples of `step` up to `top`. `chroma_span` pixels across share a chroma
    /// sample.
    Dither {
        mask: Mask,
        top: [f64; 4],
        step: [u32; 4],
        chroma_span: u32,
    },
    /// Clips to the range from 0 to 1.
    Clip,
    /// Clips each colour channel to the range from 0 to this value.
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
    /// Applies the tone curve in the kernel's `colour_parameters`.
    ToneMap,
    XyzToLab,
    LabToXyz,
    /// Takes the u' and v' of the white point.
    XyzToLuv([f64; 2]),
    LuvToXyz([f64; 2]),
    Affine {
        matrix: Affine,
        alpha_gain: f64,
    },
    /// An integer matrix with OpenCV's 12-bit weights.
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
    /// These bring hue into one circle: any float, a float below 720 degrees, and an integer that has rounded up to
    /// 360.
    WrapHue,
    WrapHueOnce,
    WrapWholeHue {
        hue_range: u32,
    },
    OpaqueInts {
        top: u32,
    },
    OpaqueFloats,
    /// Sets alpha to the constant in `colour_parameters`, or with `scales` multiplies it by the gain there.
    AlphaInts {
        scales: bool,
        top: u32,
    },
    AlphaFloats {
        scales: bool,
    },
    /// Subtracts the mean and divides by the standard deviation, both from `colour_parameters`.
    Normalise,

    /// Stops `tidy` from joining the steps on its two sides, where the documented result depends on the values in
    /// between.
    Waypoint,
    /// Marks where the resizing filter runs.
    Resize,
    /// Marks where the chroma of a subsampled output is filtered.
    SubsampleChroma,
}

/// How a pixel is held: as `ints` or as `floats` in `cl/vectors.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Ints,
    Floats,
}

impl Step {
    /// How the step's input and output are held. `None` if it takes either and leaves that as it is.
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
            | Levels
            | EncodeIfLinear(_)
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

/// A list of steps, each of which takes the result of the one before.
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
