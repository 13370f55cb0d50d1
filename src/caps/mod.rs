//! Caps: what the elements offer, and what they choose. Nothing here touches a device.

pub mod colour;
pub mod keeping;
pub mod loss;
pub mod size;

use gst::prelude::*;

use crate::format::{Format, bayer_formats, pictures, tables};

/// Fields that say how samples encode colour, beside the format.
pub const COLOUR_FIELDS: [&str; 2] = ["colorimetry", "chroma-site"];

pub const BAYER: &str = "video/x-bayer";
/// The caps feature of CUDA memory, which the elements read on the GPU without mapping it.
pub const CUDA_MEMORY: &str = "memory:CUDAMemory";
/// Fields that describe HDR video.
const HDR_FIELDS: [&str; 2] = ["content-light-level", "mastering-display-info"];

/// Whether frames with these features are in ordinary memory.
pub fn can_be_mapped(features: &gst::CapsFeaturesRef) -> bool {
    let is_foreign =
        |feature: &glib::GStr| feature.starts_with("memory:") && feature != gst::CAPS_FEATURE_MEMORY_SYSTEM_MEMORY;
    !features.is_any() && !features.iter().any(is_foreign)
}

pub fn is_cuda_memory(features: &gst::CapsFeaturesRef) -> bool {
    !features.is_any() && features.is_equal(&gst::CapsFeatures::new([CUDA_MEMORY]))
}

/// Repeats each structure for system memory with the CUDA memory feature.
pub fn add_cuda_memory(caps: &mut gst::Caps) {
    let is_plain = |(structure, features): &(&gst::StructureRef, &gst::CapsFeaturesRef)| {
        !structure.has_name(BAYER) && !features.is_any() && features.is_equal(&gst::CAPS_FEATURES_MEMORY_SYSTEM_MEMORY)
    };
    for (structure, _) in caps.clone().iter_with_features().filter(is_plain) {
        caps.merge_structure_full(structure.to_owned(), Some(gst::CapsFeatures::new([CUDA_MEMORY])));
    }
}

/// A converter's pad template: every format in system memory, any format under other caps features, and on the sink pad
/// Bayer.
pub fn converter_template(direction: gst::PadDirection) -> gst::Caps {
    let mut caps = gst::Caps::from(with_formats(pictures_where(|_| true)));
    let (mut any, mut bayer) = (with_formats([]), with_formats(bayer_formats().iter().copied()));
    any.remove_field("format");
    caps.make_mut().append_structure_full(any, Some(gst::CapsFeatures::new_any()));
    bayer.set_name(BAYER);
    if direction == gst::PadDirection::Sink {
        caps.make_mut().append_structure(bayer);
    }
    caps
}

/// Any size is accepted here, so that one over the limit gets an error that explains it.
pub fn with_formats(formats: impl IntoIterator<Item = Format>) -> gst::Structure {
    gst::Structure::builder("video/x-raw")
        .field("format", format_list(formats))
        .field("width", gst::IntRange::new(1, i32::MAX))
        .field("height", gst::IntRange::new(1, i32::MAX))
        .field("framerate", gst::FractionRange::new(gst::Fraction::new(0, 1), gst::Fraction::new(i32::MAX, 1)))
        .build()
}

pub fn pictures_where(wanted: impl Fn(&Format) -> bool) -> impl Iterator<Item = Format> {
    pictures().iter().copied().filter(wanted)
}

pub fn format_list(formats: impl IntoIterator<Item = Format>) -> gst::List {
    let mut seen = std::collections::HashSet::new();
    gst::List::new(formats.into_iter().map(|format| format.name).filter(|name| seen.insert(*name)))
}

/// The values that a field allows, if it is one value or a list.
pub fn choices<'a>(structure: &'a gst::StructureRef, field: &str) -> &'a [glib::SendValue] {
    match structure.value(field) {
        Ok(value) => value.get::<gst::ListRef>().map_or(std::slice::from_ref(value), |list| list.as_slice()),
        Err(_) => &[],
    }
}

/// The known formats that a structure allows.
pub fn formats_of(structure: &gst::StructureRef) -> Vec<Format> {
    if !structure.has_field("format") {
        return [pictures(), tables()].concat();
    }
    choices(structure, "format").iter().filter_map(|value| Format::by_name(value.get().ok()?)).collect()
}

/// Maps the lowest and highest allowed width, and then height. `None` if no size is left.
pub fn map_sides(structure: &gst::StructureRef, map: impl Fn(i64, i64) -> (i64, i64)) -> Option<gst::Structure> {
    let mut mapped = structure.to_owned();
    for field in ["width", "height"] {
        let sides = choices(structure, field).iter().filter_map(|value| {
            let range = value.get::<gst::IntRange<i32>>().map(|range| (range.min(), range.max()));
            let (low, high) = range.or(value.get::<i32>().map(|side| (side, side))).ok()?;
            let (low, high) = map(low.into(), high.into());
            let [low, high] = [low.max(1), high].map(|side| side.min(i32::MAX.into()) as i32);
            (low <= high)
                .then(|| if low == high { low.to_send_value() } else { gst::IntRange::new(low, high).to_send_value() })
        });
        match &sides.collect::<Vec<_>>()[..] {
            [] => return None,
            [only] => mapped.set_value(field, only.clone()),
            several => mapped.set(field, gst::List::from_values(several.iter().cloned())),
        }
    }
    Some(mapped)
}

/// Drops the fields that describe a pyramid, which a change of size makes untrue.
pub fn forget_pyramid(structure: &mut gst::StructureRef) {
    let fields = ["levels", "scale", "width", "height", "format", "kind"];
    structure.remove_fields(fields.map(|field| format!("pyramid-{field}")));
}

/// The first of `options` that has the format of lowest rank, with that format set.
pub fn best_format<R: Ord>(options: &gst::Caps, rank: impl Fn(&Format) -> R) -> gst::Caps {
    best_offer(options, |_, _, format| rank(format)).into_iter().collect()
}

/// As `best_format`, where the rank also depends on the structure that offers the format and on its index.
fn best_offer<R: Ord>(
    options: &gst::Caps,
    rank: impl Fn(usize, &gst::StructureRef, &Format) -> R,
) -> Option<gst::Structure> {
    let offers = options.iter().enumerate();
    let offers =
        offers.flat_map(|(index, option)| formats_of(option).into_iter().map(move |format| (index, option, format)));
    let (_, option, format) = offers.min_by_key(|(index, option, format)| rank(*index, option, format))?;
    let mut chosen = option.to_owned();
    chosen.set("format", format.name);
    Some(chosen)
}

/// Fixes whatever is still open.
pub fn fixated(mut caps: gst::Caps) -> gst::Caps {
    caps.fixate();
    caps
}

pub fn fixated_structure(structure: &gst::StructureRef) -> gst::Caps {
    fixated(structure.to_owned().into())
}

/// Whether the field has one integer or fraction, and not a range or a list.
pub fn is_fixed_field(structure: &gst::StructureRef, field: &str) -> bool {
    structure.value(field).is_ok_and(|value| value.is::<i32>() || value.is::<gst::Fraction>())
}

pub fn swap_field_order(caps: &mut gst::Caps) {
    for structure in caps.make_mut().iter_mut() {
        match structure.get("field-order") {
            Ok("top-field-first") => structure.set("field-order", "bottom-field-first"),
            Ok("bottom-field-first") => structure.set("field-order", "top-field-first"),
            _ => {}
        }
    }
}

/// Sets the chroma siting, unless the structure rules this one out.
pub fn prefer_chroma_site(structure: &mut gst::StructureRef, site: gst_video::VideoChromaSite) {
    let name = site.to_string();
    if structure.has_field("chroma-site") {
        structure.fixate_field_str("chroma-site", name.as_str());
    } else {
        structure.set("chroma-site", name);
    }
}

/// Copies each field that `from` has to its second name in `to`.
pub fn copy_fields<const N: usize>(from: &gst::StructureRef, to: &mut gst::StructureRef, names: [(&str, &str); N]) {
    for (old, new) in names {
        if let Ok(value) = from.value(old) {
            to.set_value(new, value.clone());
        }
    }
}

/// An element that takes an interlaced frame as one picture accepts any, and makes progressive video.
pub fn as_one_picture(direction: gst::PadDirection, structure: &mut gst::StructureRef) {
    structure.remove_fields(["interlace-mode", "field-order"]);
    if direction == gst::PadDirection::Sink {
        structure.set("interlace-mode", "progressive");
    }
}
