//! `gpupyrup` doubles a picture and `gpupyrdown` halves it, with a Gaussian filter.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpupyrdown ! gpupyrup ! videoconvert ! autovideosink
//! ```

use gst_base::subclass::prelude::*;

use crate::caps;
use crate::error::Result;
use crate::filter::{FilterImpl, Setup, StagedSettings};
use crate::format::{Format, FrameInfo, Model, SampleType};
use crate::ops::{Direction, PyramidStep};

/// The formats that a pyramid filter works on, channel by channel.
pub fn can_filter(format: &Format) -> bool {
    let is_planar = format.plane_count() > 1;
    format.is_plain()
        && !format.model.has_hue()
        && format.sample != SampleType::Half
        && (is_planar || format.has_whole_samples() && !format.is_subsampled())
}

pub fn progressive(formats: impl IntoIterator<Item = Format>) -> gst::Structure {
    let mut structure = caps::with_formats(formats);
    structure.set("interlace-mode", "progressive");
    structure
}

#[derive(Clone, Default, PartialEq)]
pub struct NoSettings;

properties!(NoSettings: []);

/// YUV's default matrix and chroma siting depend on the frame's size, so the output's caps have to name the input's.
fn with_explicit_colour(structure: &gst::StructureRef) -> gst::Structure {
    let mut structure = structure.to_owned();
    if let Ok(info) = FrameInfo::from_caps(&gst::Caps::from(structure.clone()))
        && info.format.model == Model::Yuv
    {
        let named = structure.get::<&str>("colorimetry").ok().and_then(|text| text.parse().ok());
        if named != Some(info.colorimetry) {
            structure.set("colorimetry", info.colorimetry.to_string());
        }
        if info.format.is_subsampled() {
            caps::prefer_chroma_site(&mut structure, info.chroma_site);
        }
    }
    structure
}

/// `doubles` is whether the other pad has the larger frame.
fn other_sizes(structure: &gst::StructureRef, doubles: bool) -> Vec<gst::Structure> {
    let mut structure = structure.to_owned();
    caps::forget_pyramid(&mut structure);
    let sizes = match doubles {
        true => [
            caps::map_sides(&structure, |low, high| (2 * low - i64::from(low < high), 2 * high)),
            caps::map_sides(&structure, |low, high| (2 * low - 1, 2 * high)),
        ],
        false => [caps::map_sides(&structure, |low, high| ((low + 1) / 2, (high + 1) / 2)), None],
    };
    sizes.into_iter().flatten().collect()
}

/// `gpupyrup` can make a side one pixel short of double. Where downstream leaves the choice, it makes the full size.
fn largest_size(options: &gst::Caps) -> gst::Caps {
    let mut chosen: gst::Caps = options.iter().take(1).map(ToOwned::to_owned).collect();
    for structure in chosen.make_mut().iter_mut() {
        structure.fixate_field_nearest_int("width", i32::MAX);
        structure.fixate_field_nearest_int("height", i32::MAX);
    }
    chosen
}

macro_rules! pyramid_step {
    ($wrapper:ident($imp:ident), $direction:expr, $type_name:literal, $title:literal, $description:literal) => {
        #[derive(Default)]
        pub struct $imp(StagedSettings<NoSettings>);

        element! {
            $wrapper($imp), $type_name, $title, "Filter/Converter/Video/Scaler", $description,
            sink: caps::with_formats(caps::pictures_where(can_filter)),
            src: progressive(caps::pictures_where(can_filter)),
        }

        impl BaseTransformImpl for $imp {
            makes_new_frames!();
        }

        impl FilterImpl for $imp {
            type Settings = NoSettings;
            type Operation = PyramidStep;

            fn settings(&self) -> &StagedSettings<NoSettings> {
                &self.0
            }

            fn other_caps(_: &NoSettings, from: gst::PadDirection, given: &gst::StructureRef) -> Vec<gst::Structure> {
                let mut structure = with_explicit_colour(given);
                caps::as_one_picture(from, &mut structure);
                other_sizes(&structure, (from == gst::PadDirection::Sink) == ($direction == Direction::Up))
            }

            fn choose_output(&self, _: &NoSettings, _: &gst::Caps, options: gst::Caps) -> gst::Caps {
                largest_size(&options)
            }

            fn build(_: &NoSettings, setup: &Setup) -> Result<PyramidStep> {
                PyramidStep::new(&setup.queues.device, $direction, setup.input, setup.output)
            }
        }
    };
}

pyramid_step! {
    GpuPyrUp(PyrUp), Direction::Up, "GstGpuPyrUp", "GPU pyramid up",
    "Doubles the width and height with a Gaussian filter. Downstream may ask for one pixel less on either side"
}
pyramid_step! {
    GpuPyrDown(PyrDown), Direction::Down, "GstGpuPyrDown", "GPU pyramid down",
    "Halves the width and height, rounding up, with a 5x5 Gaussian filter"
}
