//! `gpucolorconvert` converts any format to any other, as the caps ask.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! video/x-raw,format=NV12 ! gpucolorconvert ! video/x-raw,format=BGR ! fakesink
//! ```

use std::sync::Mutex;

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::{VideoColorMatrix, VideoColorRange, VideoColorimetry};

use crate::error::Result;
use crate::filter::{Filter, FilterImpl, Setup, caps};
use crate::format::{FrameInfo, Model, loss};
use crate::ops::{Convert, ConvertSettings, Job};

#[derive(Clone, Copy, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionChromaFilter")]
pub enum ChromaFilter {
    #[default]
    #[enum_value(name = "Interpolate at the sited position going up, and average going down", nick = "linear")]
    Linear,
    #[enum_value(name = "Repeat going up, and take the first sample going down", nick = "nearest")]
    Nearest,
}

#[derive(Clone, Copy, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionLowBits")]
pub enum LowBits {
    #[default]
    #[enum_value(name = "Repeat the high bits, so that white stays white", nick = "replicate")]
    Replicate,
    #[enum_value(name = "Zeros, as in OpenCV", nick = "zero")]
    Zero,
}

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = GpuColorConvert)]
pub struct ColorConvert {
    #[property(
        get,
        set,
        mutable_playing,
        nick = "Chroma filter",
        blurb = "How subsampled chroma is resampled",
        default
    )]
    chroma_filter: Mutex<ChromaFilter>,
    #[property(
        get,
        set,
        mutable_playing,
        nick = "Low bits",
        blurb = "What fills the low bits when 5-bit and 6-bit channels are unpacked",
        default
    )]
    low_bits: Mutex<LowBits>,
}

element! {
    GpuColorConvert(ColorConvert), "GstGpuColorConvert", "GPU colour converter", "Filter/Converter/Video/Colorspace",
    "Converts between RGB, grey, YUV, YCrCb, XYZ, HSV and HLS at 8 bits, 16 bits and float, as the caps ask",
    sink: caps::with_formats(caps::pictures_where(|_| true)),
    src: caps::with_formats(caps::pictures_where(|_| true)),
}

#[glib::derived_properties]
impl ObjectImpl for ColorConvert {
    fn notify(&self, property: &glib::ParamSpec) {
        if property.owner_type() == Self::type_() {
            self.obj().upcast_ref::<Filter>().replan();
        }
        self.parent_notify(property);
    }
}

impl BaseTransformImpl for ColorConvert {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = true;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn fixate_caps(&self, direction: gst::PadDirection, given: &gst::Caps, options: gst::Caps) -> gst::Caps {
        if given.is_subset(&options) {
            return given.clone();
        }
        let Ok(from) = FrameInfo::from_caps(given) else {
            return self.parent_fixate_caps(direction, given, options);
        };
        let unchanged = options.intersect_with_mode(given, gst::CapsIntersectMode::First);
        let options = if unchanged.is_empty() { options } else { unchanged };
        let mut chosen = caps::best_format(&options, |to| loss::rank(&from.format, to));
        if let Some(chosen) = &mut chosen {
            describe_colour(&from, chosen);
        }
        let fixed = caps::fixated(chosen);
        // Downstream may list fields that upstream leaves to their defaults. That is no reason to convert.
        if FrameInfo::from_caps(&fixed).is_ok_and(|to| to == from) { given.clone() } else { fixed }
    }
}

/// Sets colorimetry and chroma siting as near to the input's as the format and downstream allow.
fn describe_colour(from: &FrameInfo, chosen: &mut gst::Structure) {
    let mut bare = chosen.clone();
    bare.remove_fields(caps::COLOUR_FIELDS);
    let Ok(default) = FrameInfo::from_caps(&caps::fixated(Some(bare))) else { return };
    let encoding = if from.format.model == default.format.model { from } else { &default };
    let range = if encoding.has_limited_range() { VideoColorRange::Range16_235 } else { VideoColorRange::Range0_255 };
    let matrix = if default.format.model == Model::Yuv { encoding.colorimetry.matrix() } else { VideoColorMatrix::Rgb };
    let matrix = if default.format.model == Model::Grey { default.colorimetry.matrix() } else { matrix };
    let wanted = VideoColorimetry::new(range, matrix, from.colorimetry.transfer(), from.colorimetry.primaries());
    let distance = |text: &String| {
        text.parse::<VideoColorimetry>().map_or([true; 4], |offer| {
            [
                offer.transfer() != wanted.transfer(),
                offer.primaries() != wanted.primaries(),
                offer.range() != range,
                offer.matrix() != matrix,
            ]
        })
    };
    let offers = caps::choices(chosen, "colorimetry").iter().filter_map(|offer| offer.get::<String>().ok());
    let colorimetry = offers.min_by_key(distance).unwrap_or_else(|| wanted.to_string());
    chosen.set("colorimetry", colorimetry);

    if default.format.is_subsampled() {
        let site = if from.format.is_subsampled() { from.chroma_site } else { default.chroma_site };
        caps::prefer_chroma_site(chosen, site);
    }
}

impl FilterImpl for ColorConvert {
    type Plan = Convert;
    const WORKS_IN_STRIPES: bool = true;

    fn caps_rule(&self, _: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        let mut any_format = structure.to_owned();
        any_format.remove_field("format");
        any_format.remove_fields(caps::COLOUR_FIELDS);
        vec![structure.to_owned(), any_format]
    }

    fn plan(&self, setup: &Setup) -> Result<Convert> {
        let settings = ConvertSettings {
            nearest_chroma: self.obj().chroma_filter() == ChromaFilter::Nearest,
            zero_low_bits: self.obj().low_bits() == LowBits::Zero,
        };
        Convert::new(setup.device, setup.input, setup.output, settings)
    }

    fn transform_frame(&self, convert: &mut Convert, job: Job) -> Result<()> {
        convert.enqueue(job.launches, job.input, job.output, job.rows)
    }
}
