//! `gpupyramid` puts all levels of a Gaussian or Laplacian pyramid in one frame.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpupyramid levels=5 ! videoconvert ! autovideosink
//! ```

use gst_base::subclass::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use super::pyrstep::{can_filter, progressive};
use crate::caps;
use crate::error::{Result, require};
use crate::filter::metas::PYRAMID_LEVEL;
use crate::filter::{FilterImpl, Property, Setup, StagedSettings};
use crate::format::{Format, Model, PyramidInfo};
use crate::ops;

pub const LAPLACIAN: &str = "laplacian";

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionPyramidKind")]
pub enum Kind {
    #[enum_value(name = "Each level is the one before, blurred and shrunk", nick = "gaussian")]
    Gaussian,
    #[enum_value(
        name = "Each level is the detail that the next one lacks, as floats. Needs scale 0.5",
        nick = "laplacian"
    )]
    Laplacian,
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    levels: u32,
    scale: f64,
    kind: Kind,
}

impl Default for Settings {
    fn default() -> Self {
        Self { levels: 4, scale: 0.5, kind: Kind::Gaussian }
    }
}

properties!(Settings: [
    Property::<Settings>::count("levels", |s| &mut s.levels, 1..=PyramidInfo::MAX_LEVELS,
        "The number of levels, the picture itself included"),
    Property::number("scale", |s| &mut s.scale, 0.0..=1.0,
        "Each level's size relative to the one before, above 0 and below 1. ORB's is 0.8409"),
    Property::choice("kind", |s| &mut s.kind, "What the levels hold"),
]);

#[derive(Default)]
pub struct Pyramid {
    settings: StagedSettings<Settings>,
}

pub fn pyramid_formats() -> impl Iterator<Item = Format> {
    caps::pictures_where(|format| can_filter(format) && format.model != Model::Yuv && !format.model.is_cie())
}

/// The formats whose Laplacian pyramid has one of the formats in `floats`.
fn sources_of(floats: &[Format]) -> gst::List {
    caps::format_list(pyramid_formats().filter(|format| format.as_floats().is_some_and(|own| floats.contains(&own))))
}

element! {
    GpuPyramid(Pyramid), "GstGpuPyramid", "GPU image pyramid", "Filter/Converter/Video",
    "Packs all levels of a Gaussian or Laplacian pyramid into one frame, with a region meta for each",
    sink: caps::with_formats(pyramid_formats()),
    src: progressive(pyramid_formats()),
}

impl BaseTransformImpl for Pyramid {
    makes_new_frames!();
}

impl FilterImpl for Pyramid {
    type Settings = Settings;
    type Operation = ops::Pyramid;

    fn settings(&self) -> &StagedSettings<Settings> {
        &self.settings
    }

    fn other_caps(
        settings: &Settings,
        direction: gst::PadDirection,
        structure: &gst::StructureRef,
    ) -> Vec<gst::Structure> {
        let (given, is_laplacian) = (caps::formats_of(structure), settings.kind == Kind::Laplacian);
        let mut other = structure.to_owned();
        caps::forget_pyramid(&mut other);
        caps::as_one_picture(direction, &mut other);
        other.remove_fields(["width", "height"]);
        if direction == gst::PadDirection::Src {
            caps::copy_fields(structure, &mut other, [("pyramid-width", "width"), ("pyramid-height", "height")]);
            if is_laplacian {
                other.set("format", sources_of(&given));
            }
            return vec![other];
        }
        other.set("pyramid-kind", if is_laplacian { LAPLACIAN } else { "gaussian" });
        other.set("pyramid-levels", settings.levels as i32);
        other.set("pyramid-scale", settings.scale);
        caps::copy_fields(
            structure,
            &mut other,
            [("width", "pyramid-width"), ("height", "pyramid-height"), ("format", "pyramid-format")],
        );
        if is_laplacian {
            other.set("format", caps::format_list(given.iter().filter_map(Format::as_floats)));
        }
        // If the settings allow no pyramid of this size, the output's size stays open, and `build` later reports the
        // reason.
        if let Ok(info) = PyramidInfo::from_structure(&other) {
            let (width, height) = info.frame_size();
            other.set("width", width as i32);
            other.set("height", height as i32);
        }
        vec![other]
    }

    fn build(settings: &Settings, setup: &Setup) -> Result<ops::Pyramid> {
        let info = PyramidInfo::from_caps(setup.output_caps)?;
        let is_laplacian = settings.kind == Kind::Laplacian;
        require!(!is_laplacian || info.scale() == 0.5, "A Laplacian pyramid's scale must be 0.5, not {}", info.scale());
        ops::Pyramid::new(&setup.queues.device, info, is_laplacian, setup.input, setup.output)
    }

    fn annotate(&self, pyramid: &ops::Pyramid, buffer: &mut gst::BufferRef) -> Result<()> {
        for (id, level) in (0..).zip(pyramid.info.levels()) {
            VideoRegionOfInterestMeta::add(buffer, PYRAMID_LEVEL, (level.x, level.y, level.width, level.height))
                .set_id(id);
        }
        Ok(())
    }
}
