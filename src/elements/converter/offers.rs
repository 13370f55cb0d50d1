//! The caps that the converters offer on one pad, given the other's.

use super::settings::Settings;
use crate::caps;
use crate::format::{Format, Model};

/// What becomes of an interlaced frame that is resized.
#[derive(Clone, Copy, PartialEq)]
pub enum Fields {
    /// Its fields are kept apart where that is possible.
    Kept,
    /// It is always taken as one progressive picture.
    Merged,
}

pub fn other_caps<const RESIZES: bool>(
    settings: &Settings<RESIZES>,
    direction: gst::PadDirection,
    structure: &gst::StructureRef,
    fields: Fields,
) -> Vec<gst::Structure> {
    let mut offers = raw_offers(settings, direction, structure, fields);
    if direction == gst::PadDirection::Src {
        let mut bayer = offers.clone();
        for offer in &mut bayer {
            offer.set_name(caps::BAYER);
            offer.remove_field("format");
        }
        offers.append(&mut bayer);
    }
    offers
}

fn raw_offers<const RESIZES: bool>(
    settings: &Settings<RESIZES>,
    direction: gst::PadDirection,
    structure: &gst::StructureRef,
    fields: Fields,
) -> Vec<gst::Structure> {
    let is_input = direction == gst::PadDirection::Sink;
    let can_normalise = |format: &Format| format.is_float() && matches!(format.model, Model::Rgb | Model::Grey);
    if settings.normalises() && !is_input && !caps::formats_of(structure).iter().any(can_normalise) {
        return Vec::new();
    }
    let mut other = structure.to_owned();
    other.set_name("video/x-raw");
    let is_offered = |format: &Format| !(settings.normalises() && is_input) || can_normalise(format);
    other.set("format", caps::format_list(caps::pictures_where(is_offered)));
    // No colorimetry is offered, because encoders repeat any that they are shown, on all their formats.
    other.remove_fields(caps::COLOUR_FIELDS);
    let Some(framing) = settings.framing() else { return vec![other] };
    caps::size::open_size(&mut other);
    caps::forget_pyramid(&mut other);

    // Interlaced video keeps its fields, or else is taken as one progressive picture. A rotation needs the second,
    // and a stream with one field in each buffer allows only the first.
    let mut progressive = other.clone();
    caps::as_one_picture(direction, &mut progressive);
    let may_be_progressive = match is_input {
        true => structure.get("interlace-mode") != Ok("alternate"),
        false => structure
            .can_intersect(&gst::Structure::builder(structure.name()).field("interlace-mode", "progressive").build()),
    };
    [(fields == Fields::Kept && !framing.swaps_axes()).then_some(other), may_be_progressive.then_some(progressive)]
        .into_iter()
        .flatten()
        .collect()
}
