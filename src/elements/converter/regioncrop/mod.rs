//! `gpuregioncrop` makes one output for each region or tile of a frame, all in one launch.
//!
//! ```text
//! gst-launch-1.0 videotestsrc pattern=ball ! gpublobdetect ! gpuregioncrop expand=1.2 ! video/x-raw,format=RGBP_F32LE ! fakesink
//! ```

mod cropper;
mod settings;

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::negotiation::Negotiation;
use super::offers;
use super::orientation::{OrientationTags, Oriented};
use crate::caps;
use crate::error::Result;
use crate::filter::{Cutouts, FilterImpl, Setup, StagedSettings, VideoDirection, VideoDirectionImpl};
use crate::ops::Update;
use crate::report::Reporter;
use cropper::Cropper;
use settings::Settings;

/// The width and height where downstream leaves both open. Most classifiers take this.
const DEFAULT_SIDE: i32 = 224;

#[derive(Default)]
pub struct RegionCrop {
    settings: StagedSettings<Settings>,
    negotiation: Negotiation,
    tags: OrientationTags,
}

element! {
    GpuRegionCrop(RegionCrop), "GstGpuRegionCrop", "GPU region cropper", "Filter/Converter/Video/Scaler",
    "Crops, resizes and converts every region, detection or tile of a frame in one pass, such as to a batch of tensors",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
    implements: VideoDirection,
}

impl VideoDirectionImpl for RegionCrop {}

impl BaseTransformImpl for RegionCrop {
    makes_new_frames!();
    follows_orientation_tags!();
}

impl Oriented for Settings {
    fn conversion(&self) -> &super::Settings<true> {
        &self.conversion
    }

    fn conversion_mut(&mut self) -> &mut super::Settings<true> {
        &mut self.conversion
    }
}

/// A frame gives any number of outputs, so they have no rate.
fn without_rate(structure: &mut gst::StructureRef) {
    structure.set("framerate", gst::Fraction::new(0, 1));
    structure.remove_field("max-framerate");
}

/// An open side is as long as the other.
fn fix_size(option: &mut gst::StructureRef) {
    let given = option.get("width").or(option.get("height")).unwrap_or(DEFAULT_SIDE);
    for side in ["width", "height"] {
        option.fixate_field_nearest_int(side, given);
    }
}

impl FilterImpl for RegionCrop {
    type Settings = Settings;
    type Operation = Cropper;

    fn settings(&self) -> &StagedSettings<Settings> {
        &self.settings
    }

    fn other_caps(settings: &Settings, from: gst::PadDirection, given: &gst::StructureRef) -> Vec<gst::Structure> {
        // Each region would have a field order of its own, so an interlaced frame is taken as one picture.
        let mut offers = offers::other_caps(&settings.conversion, from, given, offers::Fields::Merged);
        for offer in &mut offers {
            match from {
                gst::PadDirection::Sink => without_rate(offer),
                _ => offer.remove_fields(["framerate", "max-framerate"]),
            }
        }
        offers
    }

    fn choose_output(&self, settings: &Settings, input: &gst::Caps, mut options: gst::Caps) -> gst::Caps {
        let mut input = input.clone();
        input.make_mut().iter_mut().for_each(without_rate);
        options.make_mut().iter_mut().for_each(fix_size);
        self.negotiation.choose(&settings.conversion, &input, &options, self.obj().src_pad().current_caps())
    }

    fn keeps_caps(&self, before: &Settings, after: &Settings) -> bool {
        self.negotiation.keeps_caps(&before.conversion, &after.conversion)
    }

    fn replace_unusable(requested: &Settings, active: &Settings, _: &gst::StructureRef) -> Option<(Settings, String)> {
        let (conversion, warning) = requested.conversion.with_last_valid_levels(&active.conversion)?;
        Some((Settings { conversion, ..requested.clone() }, warning))
    }

    fn check(settings: &Settings) -> Result<()> {
        settings.conversion.configured().map(drop)
    }

    fn build(settings: &Settings, setup: &Setup) -> Result<Cropper> {
        super::check_output_size(setup.output)?;
        Cropper::new(settings, setup)
    }

    fn update(cropper: &mut Cropper, settings: &Settings, setup: &Setup) -> Result<Update> {
        cropper.update(settings, setup)
    }

    fn cutouts<'a>(cropper: &Cropper, buffer: &'a gst::BufferRef, reporter: &Reporter) -> Option<Result<Cutouts<'a>>> {
        Some(cropper.cutouts(buffer, reporter))
    }
}
