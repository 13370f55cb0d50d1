//! `gpucolorconvert` converts any format to any other, as the caps ask. `gpuconvertscale` also crops, rotates,
//! resizes, pads and normalises. They are one implementation, the first with its geometry fixed. `gpuregioncrop` in
//! `regioncrop/` and `gpuwarp` in `warp/` share their settings, their negotiation and their conversion.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! video/x-raw,format=NV12 ! gpucolorconvert ! video/x-raw,format=BGR ! fakesink
//! gst-launch-1.0 videotestsrc ! gpuconvertscale fit=contain ! video/x-raw,format=RGBP_F32LE,width=640,height=640 ! fakesink
//! ```

/// `BaseTransformImpl`'s methods, for an element that has `OrientationTags` in its field `tags`.
macro_rules! follows_orientation_tags {
    () => {
        fn sink_event(&self, event: gst::Event) -> bool {
            self.parent_sink_event(self.tags.follow(&self.settings, event))
        }

        fn submit_input_buffer(
            &self,
            is_discont: bool,
            buffer: gst::Buffer,
        ) -> Result<gst::FlowSuccess, gst::FlowError> {
            let submitted = self.parent_submit_input_buffer(is_discont, buffer)?;
            self.tags.resend_if_untrue(&self.settings, self.obj().upcast_ref());
            Ok(submitted)
        }
    };
}

mod config;
mod negotiation;
mod offers;
mod orientation;
mod properties;
mod regioncrop;
mod settings;
mod warp;

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

pub use regioncrop::GpuRegionCrop;
pub use warp::GpuWarp;

use crate::caps;
use crate::error::{Result, require};
use crate::filter::{FilterImpl, Setup, StagedSettings, VideoDirection, VideoDirectionImpl};
use crate::format::{FrameInfo, MAX_SIDE};
use crate::ops::{FramedConvert, Update};
use negotiation::Negotiation;
use orientation::OrientationTags;
use settings::Settings;

#[derive(Default)]
pub struct ColorConvert {
    settings: StagedSettings<Settings<false>>,
    negotiation: Negotiation,
}

#[derive(Default)]
pub struct ConvertScale {
    settings: StagedSettings<Settings<true>>,
    negotiation: Negotiation,
    tags: OrientationTags,
}

element! {
    GpuColorConvert(ColorConvert), "GstGpuColorConvert", "GPU colour converter", "Filter/Converter/Video/Colorspace",
    "Converts between RGB, grey, YUV, YCrCb, XYZ, HSV, HLS, Lab and Luv, and from Bayer and HDR, as the caps ask",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
}

element! {
    GpuConvertScale(ConvertScale), "GstGpuConvertScale", "GPU converter and scaler",
    "Filter/Converter/Video/Scaler/Colorspace",
    "Crops, rotates, resizes, converts, pads and normalises in one pass, such as from a decoded frame to a network's tensor",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
    implements: VideoDirection,
}

impl VideoDirectionImpl for ConvertScale {}

impl BaseTransformImpl for ColorConvert {
    makes_new_frames!();
}

impl BaseTransformImpl for ConvertScale {
    makes_new_frames!();
    follows_orientation_tags!();
}

macro_rules! converter {
    ($imp:ident, resizes: $resizes:literal) => {
        impl FilterImpl for $imp {
            type Settings = Settings<$resizes>;
            type Operation = FramedConvert;
            const BUILDS_DURING_PASSTHROUGH: bool = $resizes;
            const FORWARDS_METAS: bool = true;

            fn settings(&self) -> &StagedSettings<Self::Settings> {
                &self.settings
            }

            fn other_caps(
                settings: &Self::Settings,
                from: gst::PadDirection,
                given: &gst::StructureRef,
            ) -> Vec<gst::Structure> {
                offers::other_caps(settings, from, given, offers::Fields::Kept)
            }

            fn choose_output(&self, settings: &Self::Settings, input: &gst::Caps, options: gst::Caps) -> gst::Caps {
                self.negotiation.choose(settings, input, &options, self.obj().src_pad().current_caps())
            }

            fn allows_passthrough(settings: &Self::Settings, structure: &gst::StructureRef) -> bool {
                settings.changes_nothing(|| caps::formats_of(structure))
            }

            fn keeps_caps(&self, before: &Self::Settings, after: &Self::Settings) -> bool {
                self.negotiation.keeps_caps(before, after)
            }

            fn replace_unusable(
                requested: &Self::Settings,
                active: &Self::Settings,
                input: &gst::StructureRef,
            ) -> Option<(Self::Settings, String)> {
                let levels = requested.with_last_valid_levels(active);
                with_last_valid_crop(levels.as_ref().map_or(requested, |(usable, _)| usable), active, input).or(levels)
            }

            fn waits_for_tags(settings: &Self::Settings) -> bool {
                settings.follows_tag()
            }

            fn check(settings: &Self::Settings) -> Result<()> {
                settings.configured().map(drop)
            }

            fn build(settings: &Self::Settings, setup: &Setup) -> Result<FramedConvert> {
                build(settings, setup)
            }

            fn update(convert: &mut FramedConvert, settings: &Self::Settings, setup: &Setup) -> Result<Update> {
                convert.update(setup.queues, settings.for_conversion(setup)?, &settings.framing_or_unchanged())
            }
        }
    };
}

converter!(ColorConvert, resizes: false);
converter!(ConvertScale, resizes: true);

fn check_output_size(output: &FrameInfo) -> Result<()> {
    require!(
        output.width.max(output.height) <= MAX_SIDE,
        "The output is {output}, and a side may be at most {MAX_SIDE}"
    );
    Ok(())
}

fn build<const RESIZES: bool>(settings: &Settings<RESIZES>, setup: &Setup) -> Result<FramedConvert> {
    let Setup { queues, input, output, .. } = setup;
    check_output_size(output)?;
    FramedConvert::new(queues, input, output, settings.for_conversion(setup)?, &settings.framing_or_unchanged())
}

/// An app that moves a window one property at a time may pass through a crop that leaves nothing.
fn with_last_valid_crop<const RESIZES: bool>(
    requested: &Settings<RESIZES>,
    active: &Settings<RESIZES>,
    input: &gst::StructureRef,
) -> Option<(Settings<RESIZES>, String)> {
    let side = |name| input.get::<i32>(name).ok().map(i32::cast_unsigned);
    let size = side("width").zip(side("height"))?;
    let error = requested.framing.crop.of(size).err()?;
    active.framing.crop.of(size).ok()?;
    let mut replacement = requested.clone();
    replacement.framing.crop = active.framing.crop;
    Some((replacement, format!("{error}, so the last valid crop stays")))
}
