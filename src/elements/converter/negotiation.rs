//! The caps that the converters offer, and those that they settle on.

use super::settings::Settings;
use crate::caps;
use crate::format::{FrameInfo, Model};
use crate::scale::{Fit, Shape};

/// Encoders repeat any colorimetry that they are shown, on all their formats, so none is shown.
pub fn offers(settings: &Settings, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
    let mut offers = raw_offers(settings, direction, structure);
    if direction == gst::PadDirection::Src {
        let mut mosaics = offers.clone();
        for offer in &mut mosaics {
            offer.set_name(caps::BAYER);
            offer.remove_field("format");
        }
        offers.append(&mut mosaics);
    }
    offers
}

fn raw_offers(settings: &Settings, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
    let mut other = structure.to_owned();
    other.set_name("video/x-raw");
    other.set("format", caps::format_list(caps::pictures_where(|_| true)));
    other.remove_fields(caps::COLOUR_FIELDS);
    let Some(framing) = settings.framing() else { return vec![other] };
    caps::size::open_size(&mut other);
    caps::forget_pyramid(&mut other);
    let can_normalise =
        |format: &crate::format::Format| format.is_float() && matches!(format.model, Model::Rgb | Model::Grey);
    if structure.get("interlace-mode") == Ok("alternate") {
        return Vec::from_iter((!framing.swaps_axes()).then_some(other));
    }
    let mut one_picture = other.clone();
    caps::as_one_picture(direction, &mut one_picture);
    let mut offers = if framing.swaps_axes() { vec![one_picture] } else { vec![other, one_picture] };
    if direction == gst::PadDirection::Src {
        let progressive = gst::Structure::builder(structure.name()).field("interlace-mode", "progressive").build();
        offers.truncate(offers.len() - usize::from(!structure.can_intersect(&progressive)));
        offers.retain(|_| !settings.normalises() || caps::formats_of(structure).iter().any(can_normalise));
    } else if settings.normalises() {
        offers.iter_mut().for_each(|offer| offer.set("format", caps::format_list(caps::pictures_where(can_normalise))));
    }
    offers
}

/// Whether `offers` gives the same under both.
pub fn offers_alike(a: &Settings, b: &Settings) -> bool {
    let what_counts =
        |settings: &Settings| (settings.normalises(), settings.framing().map(|framing| framing.swaps_axes()));
    what_counts(a) == what_counts(b)
}

pub fn fixate(settings: &Settings, given: &gst::Caps, options: &gst::Caps) -> gst::Caps {
    let squares_pixels = settings.framing().is_some_and(|framing| framing.fit != Fit::Auto);
    let features = given.features(0).filter(|features| caps::can_be_mapped(features)).map(ToOwned::to_owned);
    let may_pass = given.is_subset(options);
    let made = options.iter_with_features().filter(|(_, features)| caps::can_be_mapped(features));
    let options: &gst::Caps = &made.map(|(option, _)| option.to_owned()).collect();
    if options.is_empty() || settings.is_neutral() && !squares_pixels && may_pass {
        return given.clone();
    }
    let may_pass = may_pass || features.is_some();
    // Caps that cannot be used get their error when they are set.
    let Ok(from) = FrameInfo::from_caps(given) else {
        return caps::fixated(options.structure(0).map(ToOwned::to_owned));
    };
    let keeps_fields =
        |option: &&gst::StructureRef| from.may_be_interlaced() && option.get("interlace-mode") != Ok("progressive");
    let with_fields: gst::Caps = options.iter().filter(keeps_fields).map(ToOwned::to_owned).collect();
    let light = settings.configured().as_ref().unwrap_or(settings).light;
    let mut chosen =
        caps::colour::choose_format(&from, &light, if with_fields.is_empty() { options } else { &with_fields });
    if let Some(chosen) = &mut chosen {
        if let Some(framing) = settings.framing() {
            caps::size::choose_size(
                framing.picture(Shape::of(&from)).unwrap_or(Shape::of(&from)),
                squares_pixels,
                chosen,
            );
        }
        caps::colour::describe_colour(&from, &light, chosen);
    }
    let mut fixed = caps::fixated(chosen);
    if !fixed.is_empty() {
        fixed.make_mut().set_features(0, features);
    }
    let Ok(to) = FrameInfo::from_caps(&fixed) else { return fixed };
    // Downstream may list fields that upstream leaves to their defaults. That is no reason to convert.
    if to == from && settings.is_neutral() && may_pass {
        return given.clone();
    }
    let geometry = settings.framing().and_then(|framing| framing.between(&from, &to).ok());
    if let Some(fields) =
        fixed.make_mut().structure_mut(0).filter(|_| geometry.is_some_and(|geometry| geometry.swaps_fields()))
    {
        match fields.get("field-order") {
            Ok("top-field-first") => fields.set("field-order", "bottom-field-first"),
            Ok("bottom-field-first") => fields.set("field-order", "top-field-first"),
            _ => {}
        }
    }
    fixed
}
