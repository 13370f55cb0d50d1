//! The converters' properties, as `gst-inspect-1.0` lists them.

use gst::prelude::*;
use gst_video::VideoResamplerMethod;

use super::settings::Settings;
use crate::filter::{Property, VideoDirection};

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionChromaFilter")]
enum ChromaFilter {
    #[enum_value(name = "Interpolate at the sited position going up, and average going down", nick = "linear")]
    Linear,
    #[enum_value(name = "Repeat going up, and take the first sample going down", nick = "nearest")]
    Nearest,
}

/// What `videoconvertscale` reports until `envelope` is set.
const DEFAULT_ENVELOPE: f64 = 2.0;

pub fn all<const RESIZES: bool>() -> Vec<Property<Settings<RESIZES>>> {
    let mut properties = colour();
    properties.extend(sensor_levels());
    properties.extend(resizing(RESIZES));
    if RESIZES {
        properties.extend(border_and_normalisation());
        properties.extend(geometry());
    }
    properties
}

/// `gpucolorconvert`'s, and those for the border and for tensors.
pub fn for_warping() -> impl Iterator<Item = Property<Settings<true>>> {
    colour().into_iter().chain(sensor_levels()).chain(resizing(false)).chain(border_and_normalisation())
}

fn sensor_levels<const RESIZES: bool>() -> [Property<Settings<RESIZES>>; 4] {
    const CODES: std::ops::RangeInclusive<f64> = -1e30..=1e30;
    let properties: [Property<Settings<RESIZES>>; 4] = [
        Property::number("black-level", |s| &mut s.black_level, CODES, "The code of black in Bayer, grey or RGB input"),
        Property::number(
            "white-level",
            |s| &mut s.white_level,
            CODES,
            "The code of white. 0 takes the format's maximum",
        ),
        Property::numbers("gains", |s| &mut s.gains, "The white balance, for R, G and B. One value serves all three"),
        Property::flag(
            "linear-input",
            |s| &mut s.linear_input,
            "The samples are proportional to light, as a raw sensor's are, so the output's transfer function is applied",
        ),
    ];
    properties.map(|property| property.on_set(|s| s.levels_are_set = true))
}

fn colour<const RESIZES: bool>() -> Vec<Property<Settings<RESIZES>>> {
    let chroma_filter = glib::ParamSpecEnum::builder_with_default("chroma-filter", ChromaFilter::Linear)
        .blurb("How subsampled chroma is resampled");
    let config = glib::ParamSpecBoxed::builder::<gst::Structure>("converter-config")
        .blurb("GstVideoConverter's options, which take precedence over the properties of the same meaning");
    vec![
        Property::with_accessors(
            chroma_filter.mutable_playing().controllable().build(),
            |s: &mut Settings<RESIZES>| match s.chroma_resampler {
                VideoResamplerMethod::Nearest => ChromaFilter::Nearest,
                _ => ChromaFilter::Linear,
            },
            |s, filter| {
                s.chroma_resampler = match filter {
                    ChromaFilter::Nearest => VideoResamplerMethod::Nearest,
                    ChromaFilter::Linear => VideoResamplerMethod::Linear,
                }
            },
        ),
        Property::choice(
            "chroma-resampler",
            |s| &mut s.chroma_resampler,
            "The same setting as chroma-filter, with more choices",
        ),
        Property::choice(
            "chroma-mode",
            |s| &mut s.chroma_mode,
            "Whether chroma is filtered when it is upsampled, when it is downsampled, or both",
        ),
        Property::choice(
            "low-bits",
            |s| &mut s.low_bits,
            "What fills the low bits when 5-bit and 6-bit channels are unpacked",
        ),
        Property::choice("demosaic", |s| &mut s.demosaic, "How Bayer input becomes RGB"),
        Property::<Settings<RESIZES>>::choice(
            "dither",
            |s| &mut s.dither,
            "bayer is an ordered dither. The error-diffusing methods all get one blue-noise mask",
        )
        .on_set(|s| s.dither_is_set = true),
        Property::count(
            "dither-quantization",
            |s| &mut s.dither_quantization,
            0..=u32::MAX,
            "The step between output values. Above 1 it dithers, with bayer unless dither has been set",
        ),
        Property::choice(
            "alpha-mode",
            |s| &mut s.alpha_mode,
            "Whether alpha is copied, set to alpha-value or multiplied by it",
        ),
        Property::number(
            "alpha-value",
            |s| &mut s.alpha_value,
            0.0..=1.0,
            "For alpha-mode, and for input without alpha",
        ),
        Property::choice("matrix-mode", |s| &mut s.matrix_mode, "Whose YUV matrix is used"),
        Property::choice("gamma-mode", |s| &mut s.light.gamma_mode, "When the transfer function is converted"),
        Property::choice("primaries-mode", |s| &mut s.light.primaries_mode, "When the primaries are converted"),
        Property::choice(
            "tone-map",
            |s| &mut s.light.tone_map,
            "What becomes of highlights that the output cannot show",
        ),
        Property::number(
            "source-peak",
            |s| &mut s.light.source_peak,
            0.0..=10_000.0,
            "The peak luminance of PQ or linear input, in nits. 0 takes it from the caps",
        ),
        Property::count(
            "n-threads",
            |s| &mut s.n_threads,
            0..=u32::MAX,
            "Has no effect, since the device does the work",
        ),
        Property::with_spec(config.mutable_playing().build(), |s| &mut s.config),
    ]
}

/// `videoconvert` has these too, so both elements do.
fn resizing<const RESIZES: bool>(has_effect: bool) -> [Property<Settings<RESIZES>>; 5] {
    let blurb = |text| if has_effect { text } else { "Has no effect, and is here because videoconvert has it" };
    let envelope = glib::ParamSpecDouble::builder("envelope").minimum(1.0).default_value(DEFAULT_ENVELOPE).maximum(5.0);
    let envelope = envelope.blurb(blurb("The lobes of sinc, and of lanczos, which has 3 until this is set"));
    [
        Property::choice("method", |s| &mut s.filter.method, blurb("The filter to resize with")),
        Property::flag(
            "add-borders",
            |s| &mut s.framing.add_borders,
            blurb("With fit=auto, keep the aspect ratio by adding borders"),
        ),
        Property::with_accessors(
            envelope.mutable_playing().controllable().build(),
            |s: &mut Settings<RESIZES>| s.filter.envelope.unwrap_or(DEFAULT_ENVELOPE),
            |s, lobes| s.filter.envelope = Some(lobes),
        ),
        Property::number(
            "sharpness",
            |s| &mut s.filter.sharpness,
            0.5..=1.5,
            blurb("Above 1 narrows the antialiasing filters, and below 1 widens them"),
        ),
        Property::number("sharpen", |s| &mut s.filter.sharpen, 0.0..=1.0, blurb("Sharpens lanczos")),
    ]
}

fn border_and_normalisation<const RESIZES: bool>() -> [Property<Settings<RESIZES>>; 3] {
    [
        Property::count(
            "border-color",
            |s| &mut s.border_color,
            0..=u32::MAX,
            "As ARGB. It is converted and normalised as a pixel of the picture would be",
        ),
        Property::numbers(
            "mean",
            |s| &mut s.mean,
            "Subtracted from R, G and B, which run from 0 to 1. One value serves all three",
        ),
        Property::numbers(
            "std",
            |s| &mut s.std,
            "Divides R, G and B after the mean is subtracted. One value serves all three",
        ),
    ]
}

fn geometry<const RESIZES: bool>() -> [Property<Settings<RESIZES>>; 6] {
    const CROP: &str = "Pixels to cut from that side of the input, before it is rotated";
    [
        Property::choice(
            "fit",
            |s| &mut s.framing.fit,
            "What to do when the output's aspect ratio is not the picture's",
        ),
        Property::with_spec(glib::ParamSpecOverride::for_interface::<VideoDirection>("video-direction"), |s| {
            &mut s.framing.orientation
        }),
        Property::pixels("crop-left", |s| &mut s.framing.crop.left, CROP),
        Property::pixels("crop-right", |s| &mut s.framing.crop.right, CROP),
        Property::pixels("crop-top", |s| &mut s.framing.crop.top, CROP),
        Property::pixels("crop-bottom", |s| &mut s.framing.crop.bottom, CROP),
    ]
}
