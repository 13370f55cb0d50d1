//! `gpupyrcollapse` turns a Laplacian pyramid back into a picture, with a gain for each level.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpupyramid kind=laplacian ! gpupyrcollapse gains="<2,1.5>" ! videoconvert ! autovideosink
//! ```

use gst::prelude::*;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::pyramid::{LAPLACIAN, pyramid_formats};
use super::pyrstep::progressive;
use crate::caps::{self, loss};
use crate::error::{Result, require};
use crate::filter::{FilterImpl, Setup};
use crate::format::{Format, PyramidInfo};
use crate::ops::{Collapse, Job};

#[derive(Default)]
pub struct PyrCollapse {
    gains: Mutex<Vec<f64>>,
}

fn laplacian_pyramids() -> gst::Structure {
    let mut structure = progressive(pyramid_formats().filter_map(|format| format.as_floats()));
    structure.set("pyramid-kind", LAPLACIAN);
    structure
}

element! {
    GpuPyrCollapse(PyrCollapse), "GstGpuPyrCollapse", "GPU pyramid collapse", "Filter/Converter/Video",
    "Rebuilds the picture from gpupyramid's Laplacian pyramid, with a gain for each level of detail",
    sink: laplacian_pyramids(),
    src: progressive(pyramid_formats()),
}

impl ObjectImpl for PyrCollapse {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<[glib::ParamSpec; 1]> = Lazy::new(|| {
            let gain = glib::ParamSpecDouble::builder("gain").minimum(-1e6).maximum(1e6).default_value(1.0).build();
            [gst::ParamSpecArray::builder("gains")
                .nick("Gains")
                .blurb("One factor a level, finest first, and 1 where not given. <2,1.5> sharpens, and <0> smooths")
                .element_spec(&gain)
                .mutable_playing()
                .build()]
        });
        &*PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, _: &glib::ParamSpec) {
        let gains = value.get::<gst::ArrayRef>().map_or(&[][..], |array| array.as_slice());
        *self.gains.lock() = gains.iter().map(|gain| gain.get().unwrap_or(1.0)).collect();
    }

    fn property(&self, _: usize, _: &glib::ParamSpec) -> glib::Value {
        gst::Array::new(self.gains.lock().iter().copied()).to_value()
    }
}

impl BaseTransformImpl for PyrCollapse {
    makes_new_frames!();

    fn fixate_caps(&self, direction: gst::PadDirection, given: &gst::Caps, options: gst::Caps) -> gst::Caps {
        match PyramidInfo::from_caps(given).ok().and_then(|info| Format::by_name(info.format())) {
            Some(source) => caps::fixated(caps::best_format(&options, |to| (*to != source, loss::rank(&source, to)))),
            None => self.parent_fixate_caps(direction, given, options),
        }
    }
}

impl FilterImpl for PyrCollapse {
    type Plan = Collapse;

    fn caps_rule(&self, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        let given = caps::formats_of(structure);
        let is_alike = |format: &Format| {
            given.iter().any(|own| (own.model, own.channels().len()) == (format.model, format.channels().len()))
        };
        let mut other = structure.to_owned();
        caps::forget_pyramid(&mut other);
        other.remove_fields(["width", "height"]);
        other.set("format", caps::format_list(pyramid_formats().filter(is_alike)));
        let names = [("pyramid-width", "width"), ("pyramid-height", "height")];
        let is_downstream = direction == gst::PadDirection::Sink;
        caps::copy_fields(structure, &mut other, if is_downstream { names } else { names.map(|(a, b)| (b, a)) });
        vec![other]
    }

    fn plan(&self, setup: &Setup) -> Result<Collapse> {
        let (info, input) = (PyramidInfo::from_caps(setup.input_caps)?, setup.input);
        let (width, height) = info.frame_size();
        require!(info.scale() == 0.5, "A Laplacian pyramid's scale must be 0.5, not {}", info.scale());
        require!(
            (input.width, input.height) == (width, height),
            "This pyramid's frame must be {width}x{height}, not {input}"
        );
        Collapse::new(setup.device, &info, input, setup.output)
    }

    fn transform_frame(&self, collapse: &mut Collapse, job: Job) -> Result<()> {
        let gains: Vec<f32> = self.gains.lock().iter().map(|&gain| gain as f32).collect();
        collapse.enqueue(job, &gains)
    }
}
