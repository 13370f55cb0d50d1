//! How much a conversion loses, for choosing among formats.

use crate::format::{ALPHA, Format, Model, SampleType};

/// The worst losses, in order: stock elements cannot read the format, it has no colour, or it has only a palette's
/// colours.
pub fn drops_a_kind(from: &Format, to: &Format) -> [bool; 3] {
    [
        !to.standard && from.name != to.name,
        from.model != Model::Grey && to.model == Model::Grey,
        from.name != to.name && to.is_palette(1),
    ]
}

fn precision(format: &Format) -> u32 {
    if format.sample == SampleType::Half { 11 } else { format.bits() }
}

/// What a conversion loses. Less is better, and earlier entries outweigh all later ones.
pub fn losses(from: &Format, to: &Format) -> impl Ord + use<> {
    let alpha_bits = |format: &Format| format.channels().get(ALPHA).map_or(0, |alpha| alpha.bits);
    let has_colour = from.model != Model::Grey;
    let coarser = |from: u32, to: u32| if has_colour { to / from.min(to) } else { 1 };
    let losses = [
        coarser(from.subsampling.1, to.subsampling.1) * coarser(from.subsampling.0, to.subsampling.0),
        u32::from(from.has_alpha() && !to.has_alpha()),
        precision(from).saturating_sub(precision(to)),
        alpha_bits(from).saturating_sub(alpha_bits(to)),
        // The number of conversions between the models. Any two that are not RGB convert by way of RGB.
        u32::from(from.model != to.model) + u32::from(![from.model, Model::Rgb].contains(&to.model)),
    ];
    (drops_a_kind(from, to), losses)
}

/// Orders formats by their losses, and then by how little they change.
pub fn rank(from: &Format, to: &Format) -> impl Ord + use<> {
    let pixels_per_chroma = |format: &Format| format.subsampling.0 * format.subsampling.1;
    let changes = [
        precision(to).saturating_sub(precision(from)),
        pixels_per_chroma(from).abs_diff(pixels_per_chroma(to)),
        u32::from(from.has_alpha() != to.has_alpha()),
        u32::from(from.hue_range != to.hue_range),
        u32::from(from.name != to.name && !to.is_plain()),
        u32::from(to.big_endian),
        u32::from(from.name != to.name),
    ];
    (losses(from, to), changes)
}
