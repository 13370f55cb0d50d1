//! Whether the output can keep its caps when the input's change. A muxer ends a recording whose caps change.

use super::{COLOUR_FIELDS, HDR_FIELDS, loss};
use crate::colour::light;
use crate::format::{FrameInfo, Model};

/// Whether the `present` caps describe the new `input` as truly as the `first_choice` for it does. They may have
/// another colorimetry or chroma siting, since those are converted, and another format if that loses no more.
pub fn serves_as_well(input: &gst::Caps, present: &gst::Caps, first_choice: &gst::Caps) -> bool {
    let infos = [input, present, first_choice].map(|caps| FrameInfo::from_caps(caps));
    let [Ok(from), Ok(old), Ok(new)] = &infos else { return false };
    let is_hdr = light::is_hdr(&old.colorimetry);
    let rest_of = |caps: &gst::Caps| {
        let mut rest = caps.clone();
        for fields in rest.make_mut().iter_mut() {
            fields.remove_fields(COLOUR_FIELDS);
            // The next three are compared in `FrameInfo`, where an absent field equals its default.
            fields.remove_fields(["format", super::size::PIXEL_ASPECT, "interlace-mode"]);
            fields.remove_fields(HDR_FIELDS.into_iter().filter(|_| !is_hdr));
        }
        rest
    };
    // A change of range would move the values of a depth or thermal camera.
    let moves_grey = old.format.model == Model::Grey && old.has_limited_range() != new.has_limited_range();
    rest_of(present) == rest_of(first_choice)
        && (old.pixel_aspect, old.interlace_mode, old.field_of) == (new.pixel_aspect, new.interlace_mode, new.field_of)
        && loss::losses(&from.format, &old.format) <= loss::losses(&from.format, &new.format)
        && !moves_grey
}
