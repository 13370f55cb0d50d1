//! `gpuwarp` corrects a lens, looks around inside a fisheye picture or applies a homography, in the pass that converts.
//!
//! ```text
//! gst-launch-1.0 videotestsrc ! gpuwarp lens-fov=180 pan=30 fov=70 ! video/x-raw,format=BGR ! fakesink
//! ```

mod settings;

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::negotiation::Negotiation;
use super::offers;
use crate::caps;
use crate::error::Result;
use crate::filter::{FilterImpl, Setup, StagedSettings};
use crate::ops::{Convert, Launches, Operation, Picture, Update};
use crate::resize::Shape;
use crate::warp::{Camera, CameraSettings, Warp};
use settings::Settings;

#[derive(Default)]
pub struct WarpFilter {
    settings: StagedSettings<Settings>,
    negotiation: Negotiation,
}

element! {
    GpuWarp(WarpFilter), "GstGpuWarp", "GPU lens corrector and warper", "Filter/Converter/Effect/Video",
    "Undistorts a calibrated camera, pans within a fisheye picture or applies a homography, and converts in the same pass",
    sink: caps::converter_template(gst::PadDirection::Sink),
    src: caps::converter_template(gst::PadDirection::Src),
}

impl BaseTransformImpl for WarpFilter {
    makes_new_frames!();
}

pub struct Warper {
    convert: Convert,
    /// With the settings that it was made from, so that a new view reads no file.
    camera: (CameraSettings, Option<Camera>),
    warp: Warp,
}

impl Operation for Warper {
    fn warp(&self) -> Option<&Warp> {
        Some(&self.warp).filter(|warp| !warp.is_identity())
    }

    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        self.convert.enqueue_warped(launches, picture, &self.warp)
    }
}

fn warp_for(settings: &Settings, camera: Option<&Camera>, setup: &Setup) -> Result<Warp> {
    settings.view.warp(camera, settings.camera.projection, Shape::of(setup.input), Shape::of(setup.output))
}

/// Where downstream leaves both sides open, the output has the input's size and pixel aspect ratio.
fn prefer_shape_of(input: &gst::StructureRef, option: &mut gst::StructureRef) {
    if caps::is_fixed_field(option, "width") || caps::is_fixed_field(option, "height") {
        return;
    }
    let (Ok(width), Ok(height)) = (input.get::<i32>("width"), input.get::<i32>("height")) else { return };
    let pixel = input.get(caps::size::PIXEL_ASPECT).unwrap_or(gst::Fraction::new(1, 1));
    let mut shape = gst::Structure::builder(option.name()).field("width", width).field("height", height).build();
    if option.has_field(caps::size::PIXEL_ASPECT) {
        shape.set(caps::size::PIXEL_ASPECT, pixel);
    }
    if option.can_intersect(&shape) {
        shape.iter().for_each(|(field, value)| option.set_value(field, value.clone()));
    }
}

impl FilterImpl for WarpFilter {
    type Settings = Settings;
    type Operation = Warper;

    fn settings(&self) -> &StagedSettings<Settings> {
        &self.settings
    }

    fn other_caps(settings: &Settings, from: gst::PadDirection, given: &gst::StructureRef) -> Vec<gst::Structure> {
        offers::other_caps(&settings.conversion, from, given, offers::Fields::Merged)
    }

    fn choose_output(&self, settings: &Settings, input: &gst::Caps, mut options: gst::Caps) -> gst::Caps {
        if let Some(input) = input.structure(0) {
            options.make_mut().iter_mut().for_each(|option| prefer_shape_of(input, option));
        }
        self.negotiation.choose(&settings.conversion, input, &options, self.obj().src_pad().current_caps())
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

    fn build(settings: &Settings, setup: &Setup) -> Result<Warper> {
        let Setup { queues, input, output, .. } = *setup;
        super::check_output_size(output)?;
        let camera = Camera::new(&settings.camera, Shape::of(input))?;
        let warp = warp_for(settings, camera.as_ref(), setup)?;
        let mut convert = Convert::new(&queues.device, input, output, settings.conversion.for_conversion(setup)?)?;
        convert.prepare_for_warps()?;
        Ok(Warper { convert, camera: (settings.camera.clone(), camera), warp })
    }

    fn update(warper: &mut Warper, settings: &Settings, setup: &Setup) -> Result<Update> {
        if warper.camera.0 != settings.camera {
            warper.camera = (settings.camera.clone(), Camera::new(&settings.camera, Shape::of(setup.input))?);
        }
        warper.warp = warp_for(settings, warper.camera.1.as_ref(), setup)?;
        match warper.convert.set_settings(settings.conversion.for_conversion(setup)?) {
            true => Ok(Update::InPlace),
            false => warper.convert.prepare_for_warps().map(|()| Update::Rebuilt),
        }
    }
}
