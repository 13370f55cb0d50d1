//! `gpuintegral` makes the summed-area table of each frame, or a picture of it.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpuintegral ! videoconvert ! autovideosink
//! ```

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;

use crate::caps::{self, loss};
use crate::error::Result;
use crate::filter::{Filter, FilterImpl, Setup};
use crate::format::{Format, FrameInfo, Model, tables};
use crate::ops::{self, Job};

#[derive(Clone, Copy, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionIntegralMode")]
pub enum Mode {
    #[default]
    #[enum_value(name = "Sum the samples", nick = "sum")]
    Sum,
    #[enum_value(name = "Sum their squares", nick = "squared")]
    Squared,
}

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = GpuIntegral)]
pub struct Integral {
    #[property(get, set, mutable_playing, nick = "Mode", blurb = "What to sum", default)]
    mode: Mutex<Mode>,
    #[property(
        get,
        set,
        mutable_playing,
        nick = "Pad",
        blurb = "Add a first row and column of zeros, as cv2.integral does"
    )]
    pad: AtomicBool,
    /// The mode that the table's type was chosen for. The property may already be ahead of it.
    negotiated_squares: AtomicBool,
}

/// Each input format with the outputs that it can give: its tables, then pictures of as many channels.
static OUTPUTS: Lazy<Vec<(Format, Vec<Format>)>> = Lazy::new(|| {
    let outputs = |input: &Format| {
        let (prefix, channels) = (format!("{}_SUM", input.table_prefix()), input.summed_channels().channels().len());
        let tables =
            tables().iter().filter(|table| table.name.starts_with(&prefix) && (table.is_float() || !input.is_float()));
        let pictures = caps::pictures_where(|picture| {
            matches!(picture.model, Model::Grey | Model::Rgb)
                && picture.has_whole_samples()
                && picture.channels().len() == channels
        });
        tables.copied().chain(pictures).collect()
    };
    caps::pictures_where(Format::can_be_summed).map(|input| (input, outputs(&input))).collect()
});

element! {
    GpuIntegral(Integral), "GstGpuIntegral", "GPU integral image", "Filter/Converter/Video",
    "Makes each channel's summed-area table (luma's, for YUV) in a type that cannot overflow, or a picture of it",
    sink: caps::with_formats(OUTPUTS.iter().map(|(input, _)| *input)),
    src: caps::with_formats(OUTPUTS.iter().flat_map(|(_, outputs)| outputs.iter().copied())),
}

#[glib::derived_properties]
impl ObjectImpl for Integral {
    fn notify(&self, property: &glib::ParamSpec) {
        if property.owner_type() == Self::type_() {
            self.obj().reconfigure_src();
        }
        self.parent_notify(property);
    }
}

impl BaseTransformImpl for Integral {
    makes_new_frames!();

    fn fixate_caps(&self, direction: gst::PadDirection, given: &gst::Caps, options: gst::Caps) -> gst::Caps {
        let Ok(from) = FrameInfo::from_caps(given) else {
            return self.parent_fixate_caps(direction, given, options);
        };
        let squared = self.obj().mode() == Mode::Squared;
        if self.negotiated_squares.swap(squared, Relaxed) != squared {
            self.obj().upcast_ref::<Filter>().replan();
        }
        let fits_32_bits =
            ops::Integral::largest_sum(&from.format, from.width, from.height, squared) <= u32::MAX.into();
        caps::fixated(caps::best_format(&options, |to| {
            let table_rank = match (to.model, to.is_float(), to.bits()) {
                (Model::Sums, false, 32) if fits_32_bits => 0,
                (Model::Sums, false, 64) => 1,
                (Model::Sums, true, 64) => 2,
                (Model::Sums, true, _) => 3,
                (Model::Sums, ..) => 4,
                _ => 5,
            };
            (table_rank, loss::rank(&from.format.summed_channels(), to))
        }))
    }
}

impl FilterImpl for Integral {
    type Plan = ops::Integral;

    fn caps_rule(&self, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        let (given, pad) = (caps::formats_of(structure), i64::from(self.obj().pad()));
        let (formats, growth) = if direction == gst::PadDirection::Sink {
            let reached = OUTPUTS.iter().filter(|(input, _)| given.contains(input));
            (caps::format_list(reached.flat_map(|(_, outputs)| outputs.iter().copied())), pad)
        } else {
            let reaching = OUTPUTS.iter().filter(|(_, outputs)| outputs.iter().any(|output| given.contains(output)));
            (caps::format_list(reaching.map(|(input, _)| *input)), -pad)
        };
        let Some(mut other) = caps::map_sides(structure, |low, high| (low + growth, high + growth)) else {
            return Vec::new();
        };
        other.set("format", formats);
        other.remove_fields(caps::COLOUR_FIELDS);
        caps::forget_pyramid(&mut other);
        vec![other]
    }

    fn plan(&self, setup: &Setup) -> Result<ops::Integral> {
        ops::Integral::new(setup.device, setup.input, setup.output, self.negotiated_squares.load(Relaxed))
    }

    fn transform_frame(&self, integral: &mut ops::Integral, job: Job) -> Result<()> {
        integral.enqueue(job.launches, job.input, job.output)
    }
}
