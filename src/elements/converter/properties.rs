//! The converters' properties, as `gst-inspect-1.0` lists them.

use glib::{ParamSpec, ParamSpecBoolean, ParamSpecBoxed, ParamSpecDouble, ParamSpecEnum, ParamSpecInt, ParamSpecUInt};
use gst::prelude::*;
use gst_video::{VideoAlphaMode, VideoChromaMode, VideoDitherMethod, VideoMatrixMode, VideoResamplerMethod};

use super::settings::{BLACK, CROPS, ChromaFilter, Demosaic, LowBits};
use crate::colour::light::{GammaMode, PrimariesMode, ToneMap};
use crate::filter::VideoDirection;
use crate::scale::{Fit, Method};

macro_rules! described {
    ($builder:expr, $blurb:expr) => {
        $builder.blurb($blurb).mutable_playing().controllable().build()
    };
}

fn choice<T>(name: &str, default: T, blurb: &str) -> ParamSpec
where
    T: StaticType + glib::translate::FromGlib<i32> + glib::translate::IntoGlib<GlibType = i32>,
{
    described!(ParamSpecEnum::builder_with_default(name, default), blurb)
}

fn number(name: &str, [least, default, most]: [f64; 3], blurb: &str) -> ParamSpec {
    described!(ParamSpecDouble::builder(name).minimum(least).default_value(default).maximum(most), blurb)
}

pub fn all(scales: bool) -> Vec<ParamSpec> {
    let of_scaler = |blurb| if scales { blurb } else { "Has no effect, since nothing is scaled" };
    let mut properties = vec![
        choice("chroma-filter", ChromaFilter::Linear, "How subsampled chroma is resampled"),
        choice(
            "chroma-resampler",
            VideoResamplerMethod::Linear,
            "The same setting as chroma-filter, with more choices",
        ),
        choice("chroma-mode", VideoChromaMode::Full, "Which ways chroma is filtered, and not just repeated or picked"),
        choice("low-bits", LowBits::Replicate, "What fills the low bits when 5-bit and 6-bit channels are unpacked"),
        choice("demosaic", Demosaic::Malvar, "How a Bayer mosaic becomes RGB"),
        choice(
            "dither",
            VideoDitherMethod::None,
            "bayer is an ordered dither. The error-diffusing ones all get one blue-noise mask",
        ),
        described!(
            ParamSpecUInt::builder("dither-quantization").default_value(1),
            "With a dither, the step between output values"
        ),
        choice("alpha-mode", VideoAlphaMode::Copy, "Whether alpha is copied, set to alpha-value or multiplied by it"),
        number("alpha-value", [0.0, 1.0, 1.0], "For alpha-mode, and for an input without alpha"),
        choice("matrix-mode", VideoMatrixMode::Full, "Whose YUV matrix is used"),
        choice("gamma-mode", GammaMode::Auto, "When the transfer function is converted"),
        choice("primaries-mode", PrimariesMode::Auto, "When the primaries are converted"),
        choice("tone-map", ToneMap::Bt2390, "What becomes of light that the output cannot show"),
        number(
            "source-peak",
            [0.0, 0.0, 10_000.0],
            "The brightest light in PQ or linear input, in nits. 0 takes it from the caps",
        ),
        described!(
            ParamSpecUInt::builder("n-threads").default_value(1),
            "Has no effect, since the device does the work"
        ),
        ParamSpecBoxed::builder::<gst::Structure>("converter-config")
            .blurb("GstVideoConverter's options, which take precedence over the properties of the same meaning")
            .mutable_playing()
            .build(),
        choice("method", Method::Bilinear2, of_scaler("The scaler's filter")),
        described!(
            ParamSpecBoolean::builder("add-borders").default_value(true),
            of_scaler("With fit=auto, keep the picture's shape by adding borders")
        ),
        number(
            "envelope",
            [1.0, 2.0, 5.0],
            of_scaler("The lobes of sinc, and of lanczos, which has 3 until this is set"),
        ),
        number("sharpness", [0.5, 1.0, 1.5], of_scaler("Narrows the filters that widen, or below 1 widens them more")),
        number("sharpen", [0.0, 0.0, 1.0], of_scaler("Sharpens lanczos")),
    ];
    if scales {
        properties.extend(framing());
    }
    properties
}

fn framing() -> impl Iterator<Item = ParamSpec> {
    let number = ParamSpecDouble::builder("value").minimum(-1e9).maximum(1e9).build();
    let per_channel =
        |name, blurb| gst::ParamSpecArray::builder(name).element_spec(&number).blurb(blurb).mutable_playing().build();
    let crop = |name| {
        described!(
            ParamSpecInt::builder(name).minimum(0),
            "Pixels to cut from that side of the input, before it is turned"
        )
    };
    let others = [
        choice("fit", Fit::Auto, "What to do when the output's shape is not the picture's"),
        described!(
            ParamSpecUInt::builder("border-color").default_value(BLACK),
            "As ARGB. It is converted and normalised as a pixel of the picture would be"
        ),
        glib::ParamSpecOverride::for_interface::<VideoDirection>("video-direction"),
        per_channel("mean", "Subtracted from R, G and B, which run from 0 to 1. One value serves all three"),
        per_channel("std", "Divides R, G and B after the mean is subtracted. One value serves all three"),
    ];
    others.into_iter().chain(CROPS.map(crop))
}
