//! `gpupyrup` doubles a picture and `gpupyrdown` halves it, with a Gaussian filter.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpupyrdown ! gpupyrup ! videoconvert ! autovideosink
//! ```

use gst_base::subclass::prelude::*;

use crate::caps;
use crate::error::Result;
use crate::filter::{FilterImpl, Setup};
use crate::format::{Format, FrameInfo, Model, SampleType};
use crate::geometry::Geometry;
use crate::ops::{Direction, Job, Resize};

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

/// `doubles` is whether the other pad has the larger frame.
fn other_sizes(structure: &gst::StructureRef, doubles: bool) -> Vec<gst::Structure> {
    let mut structure = structure.to_owned();
    caps::forget_pyramid(&mut structure);
    // YUV's default matrix and siting depend on the size, so they must be spelt out.
    if let Ok(info) = FrameInfo::from_caps(&gst::Caps::from(structure.clone()))
        && info.format.model == Model::Yuv
    {
        if !structure.has_field("colorimetry") {
            structure.set("colorimetry", info.colorimetry.to_string());
        }
        if info.format.is_subsampled() {
            caps::prefer_chroma_site(&mut structure, info.chroma_site);
        }
    }
    let sizes = match doubles {
        true => [
            caps::map_sides(&structure, |low, high| (2 * low - i64::from(low < high), 2 * high)),
            caps::map_sides(&structure, |low, high| (2 * low - 1, 2 * high)),
        ],
        false => [caps::map_sides(&structure, |low, high| ((low + 1) / 2, (high + 1) / 2)), None],
    };
    sizes.into_iter().flatten().collect()
}

/// A side that downstream leaves open is not cut.
fn largest_size(options: &gst::Caps) -> gst::Caps {
    let mut chosen = options.structure(0).map(ToOwned::to_owned);
    for field in ["width", "height"] {
        chosen.as_mut().map(|chosen| chosen.fixate_field_nearest_int(field, i32::MAX));
    }
    caps::fixated(chosen)
}

macro_rules! pyramid_step {
    ($wrapper:ident($imp:ident), $direction:expr, $type_name:literal, $title:literal, $description:literal) => {
        #[derive(Default)]
        pub struct $imp;

        element! {
            $wrapper($imp), $type_name, $title, "Filter/Converter/Video/Scaler", $description,
            sink: caps::with_formats(caps::pictures_where(can_filter)),
            src: progressive(caps::pictures_where(can_filter)),
        }

        impl ObjectImpl for $imp {}

        impl BaseTransformImpl for $imp {
            makes_new_frames!();

            fn fixate_caps(&self, _: gst::PadDirection, _: &gst::Caps, options: gst::Caps) -> gst::Caps {
                largest_size(&options)
            }
        }

        impl FilterImpl for $imp {
            type Plan = Resize;

            fn caps_rule(&self, from: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
                let mut structure = structure.to_owned();
                caps::as_one_picture(from, &mut structure);
                other_sizes(&structure, (from == gst::PadDirection::Sink) == ($direction == Direction::Up))
            }

            fn plan(&self, setup: &Setup) -> Result<Resize> {
                Resize::new(setup.device, $direction, setup.input, setup.output)
            }

            fn geometry(resize: &Resize) -> Option<Geometry> {
                Some(resize.geometry)
            }

            fn transform_frame(&self, resize: &mut Resize, job: Job) -> Result<()> {
                resize.enqueue(job)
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
