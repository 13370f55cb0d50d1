//! `gpucolorconvert` converts any format to any other, as the caps ask. `gpuconvertscale` also crops, turns, scales,
//! pads and normalises. They are one implementation, the first with its geometry fixed.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! video/x-raw,format=NV12 ! gpucolorconvert ! video/x-raw,format=BGR ! fakesink
//! gst-launch-1.0 videotestsrc ! gpuconvertscale fit=contain ! video/x-raw,format=RGBP_F32LE,width=640,height=640 ! fakesink
//! ```

mod negotiation;
mod orientation;
mod properties;
mod settings;

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use crate::caps;
use crate::error::{Result, require};
use crate::filter::{Filter, FilterImpl, Setup, VideoDirection, VideoDirectionImpl};
use crate::format::MAX_SIDE;
use crate::geometry::Geometry;
use crate::ops::{Convert, Job};
use settings::Settings;

struct Converter {
    settings: Mutex<Settings>,
    /// The input's caps and downstream's answer, when the output's were last chosen.
    last_choice: Mutex<Option<[gst::Caps; 2]>>,
}

impl Converter {
    fn new(scales: bool) -> Self {
        Self { settings: Mutex::new(Settings::new(scales)), last_choice: Mutex::default() }
    }

    fn settings(&self) -> Settings {
        self.settings.lock().clone()
    }

    /// A change takes effect on the next frame. Caps are negotiated again only if they would come out otherwise,
    /// since that drains the pipeline.
    fn change(&self, element: &Filter, change: impl FnOnce(&mut Settings)) {
        let mut locked = self.settings.lock();
        let before = locked.clone();
        change(&mut locked);
        let after = locked.clone();
        drop(locked);
        if after == before {
            return;
        }
        element.set_prefer_passthrough(after.is_neutral());
        element.replan();
        let last_choice = self.last_choice.lock().clone();
        let keeps_caps = |[given, options]: [gst::Caps; 2]| {
            negotiation::offers_alike(&before, &after)
                && negotiation::fixate(&before, &given, &options) == negotiation::fixate(&after, &given, &options)
        };
        if !last_choice.is_some_and(keeps_caps) || after.is_neutral() != before.is_neutral() && element.is_passthrough()
        {
            element.reconfigure_src();
        }
    }

    fn fixate(&self, given: &gst::Caps, options: gst::Caps) -> gst::Caps {
        let fixed = negotiation::fixate(&self.settings(), given, &options);
        *self.last_choice.lock() = Some([given.clone(), options]);
        fixed
    }

    fn plan(&self, Setup { device, input, output, .. }: &Setup) -> Result<Convert> {
        require!(
            output.width.max(output.height) <= MAX_SIDE,
            "The output is {output}, and a side may be at most {MAX_SIDE}"
        );
        Convert::new(device, input, output, self.settings().configured()?.for_plan()?)
    }
}

macro_rules! converter {
    ($wrapper:ident($imp:ident), scales: $scales:literal, $($description:tt)*) => {
        pub struct $imp(Converter);

        impl Default for $imp {
            fn default() -> Self {
                Self(Converter::new($scales))
            }
        }

        element! { $wrapper($imp), $($description)* }

        impl ObjectImpl for $imp {
            fn properties() -> &'static [glib::ParamSpec] {
                static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(|| properties::all($scales));
                &PROPERTIES
            }

            fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
                self.0.change(self.obj().upcast_ref(), |settings| settings.set(spec.name(), value));
            }

            fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
                self.0.settings.lock().get(spec.name())
            }
        }

        impl BaseTransformImpl for $imp {
            makes_new_frames!();

            fn fixate_caps(&self, _: gst::PadDirection, given: &gst::Caps, options: gst::Caps) -> gst::Caps {
                self.0.fixate(given, options)
            }

            fn sink_event(&self, event: gst::Event) -> bool {
                self.parent_sink_event(orientation::follow(&self.0, self.obj().upcast_ref(), event))
            }

            fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
                orientation::resend_tags(&self.0, self.obj().upcast_ref());
                self.parent_submit_input_buffer(is_discont, buffer)
            }
        }

        impl FilterImpl for $imp {
            type Plan = Convert;
            const PLANS_AHEAD: bool = $scales;
            const FORWARDS_METAS: bool = true;

            fn caps_rule(&self, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
                negotiation::offers(&self.0.settings(), direction, structure)
            }

            fn passes_equal_caps(&self) -> bool {
                self.0.settings.lock().is_neutral()
            }

            fn plan(&self, setup: &Setup) -> Result<Convert> {
                self.0.plan(setup)
            }

            fn geometry(convert: &Convert) -> Option<Geometry> {
                Some(convert.geometry())
            }

            fn transform_frame(&self, convert: &mut Convert, job: Job) -> Result<()> {
                convert.enqueue(job.launches, job.input, job.output, job.rows)
            }
        }
    };
}

converter! {
    GpuColorConvert(ColorConvert), scales: false,
    "GstGpuColorConvert", "GPU colour converter", "Filter/Converter/Video/Colorspace",
    "Converts between RGB, grey, YUV, YCrCb, XYZ, HSV, HLS, Lab and Luv, and from Bayer and HDR, as the caps ask",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
}

converter! {
    GpuConvertScale(ConvertScale), scales: true,
    "GstGpuConvertScale", "GPU converter and scaler", "Filter/Converter/Video/Scaler/Colorspace",
    "Crops, turns, scales, converts, pads and normalises in one pass, such as from a decoded frame to a network's tensor",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
    implements: VideoDirection,
}

impl VideoDirectionImpl for ConvertScale {}
