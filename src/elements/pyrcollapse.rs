//! `gpupyrcollapse` turns a Laplacian pyramid back into a picture, with a gain for each level.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpupyramid kind=laplacian ! gpupyrcollapse gains="<2,1.5>" ! videoconvert ! autovideosink
//! ```

use gst_base::subclass::prelude::*;

use super::pyramid::{LAPLACIAN, pyramid_formats};
use super::pyrstep::progressive;
use crate::caps::{self, loss};
use crate::error::{Result, require};
use crate::filter::{FilterImpl, Property, Setup, StagedSettings};
use crate::format::{Format, PyramidInfo};
use crate::ops::{Collapse, Update};

#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    gains: Vec<f64>,
}

properties!(Settings: [Property::<Settings>::numbers("gains", |s| &mut s.gains,
    "One factor a level, finest first, and 1 where not given. <2,1.5> sharpens, and <0> smooths")]);

#[derive(Default)]
pub struct PyrCollapse {
    settings: StagedSettings<Settings>,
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

impl BaseTransformImpl for PyrCollapse {
    makes_new_frames!();
}

impl FilterImpl for PyrCollapse {
    type Settings = Settings;
    type Operation = Collapse;

    fn settings(&self) -> &StagedSettings<Settings> {
        &self.settings
    }

    fn choose_output(&self, _: &Settings, input: &gst::Caps, options: gst::Caps) -> gst::Caps {
        match PyramidInfo::from_caps(input).ok().and_then(|info| Format::by_name(info.format())) {
            Some(source) => caps::best_format(&options, |to| (*to != source, loss::rank(&source, to))),
            None => options,
        }
    }

    fn keeps_caps(&self, _: &Settings, _: &Settings) -> bool {
        true
    }

    fn other_caps(_: &Settings, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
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

    fn check(Settings { gains }: &Settings) -> Result<()> {
        require!(gains.iter().all(|gain| gain.abs() <= 1e6), "gains have to be within ±1,000,000, and are {gains:?}");
        Ok(())
    }

    fn build(settings: &Settings, setup: &Setup) -> Result<Collapse> {
        let (info, input) = (PyramidInfo::from_caps(setup.input_caps)?, setup.input);
        let (width, height) = info.frame_size();
        require!(info.scale() == 0.5, "A Laplacian pyramid's scale must be 0.5, not {}", info.scale());
        require!(
            (input.width, input.height) == (width, height),
            "This pyramid's frame must be {width}x{height}, not {input}"
        );
        Collapse::new(&setup.queues.device, &info, input, setup.output, &settings.gains)
    }

    fn update(collapse: &mut Collapse, settings: &Settings, _: &Setup) -> Result<Update> {
        collapse.gains.clone_from(&settings.gains);
        Ok(Update::InPlace)
    }
}
