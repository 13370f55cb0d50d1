//! `gpucolorconvert` converts any format to any other, as the caps ask.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! video/x-raw,format=NV12 ! gpucolorconvert ! video/x-raw,format=BGR ! fakesink
//! ```

use std::sync::Mutex;

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;

use crate::caps;
use crate::error::Result;
use crate::filter::{Filter, FilterImpl, Setup};
use crate::format::FrameInfo;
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
        let mut chosen = caps::colour::choose_format(&from, &options);
        if let Some(chosen) = &mut chosen {
            caps::colour::describe_colour(&from, chosen);
        }
        let fixed = caps::fixated(chosen);
        // Downstream may list fields that upstream leaves to their defaults. That is no reason to convert.
        if FrameInfo::from_caps(&fixed).is_ok_and(|to| to == from) { given.clone() } else { fixed }
    }
}

impl FilterImpl for ColorConvert {
    type Plan = Convert;
    const WORKS_IN_STRIPES: bool = true;

    /// Encoders repeat any colorimetry that they are shown, on all their formats, so none is shown.
    fn caps_rule(&self, _: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        let mut any_format = structure.to_owned();
        any_format.remove_field("format");
        any_format.remove_fields(caps::COLOUR_FIELDS);
        vec![any_format]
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
