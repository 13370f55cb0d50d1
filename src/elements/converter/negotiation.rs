//! The output caps that the converters settle on, and when a change of settings calls for new ones.

use parking_lot::Mutex;

use super::settings::Settings;
use crate::caps;
use crate::format::FrameInfo;
use crate::resize::{Fit, Framing, Shape};

/// The latest negotiation.
#[derive(Default)]
pub struct Negotiation(Mutex<Option<Outcome>>);

struct Outcome {
    input_caps: gst::Caps,
    /// What a new element would have chosen.
    first_choice: gst::Caps,
    /// `None` for caps that only pass through, such as a DMABuf's.
    frames: Option<[FrameInfo; 2]>,
    downstream_fixes_size: bool,
    downstream_fixes_pixel_aspect: bool,
}

impl Negotiation {
    /// `present` are the caps that the source pad has now.
    pub fn choose<const RESIZES: bool>(
        &self,
        settings: &Settings<RESIZES>,
        input: &gst::Caps,
        options: &gst::Caps,
        present: Option<gst::Caps>,
    ) -> gst::Caps {
        let first_choice = first_choice(settings, input, options);
        let latest = &mut *self.0.lock();
        // Muxers refuse a change of caps. So only downstream and the settings may change them without need.
        let may_keep =
            latest.as_ref().is_some_and(|latest| latest.input_caps != *input || latest.first_choice == first_choice);
        let still_serves = |present: &gst::Caps| {
            may_keep && present.can_intersect(options) && caps::keeping::serves_as_well(input, present, &first_choice)
        };
        let chosen = present.filter(still_serves).unwrap_or_else(|| first_choice.clone());
        let fixes = |field| options.iter().all(|option| caps::is_fixed_field(option, field));
        *latest = Some(Outcome {
            input_caps: input.clone(),
            first_choice,
            frames: FrameInfo::from_caps(input).ok().zip(FrameInfo::from_caps(&chosen).ok()).map(Into::into),
            downstream_fixes_size: fixes("width") && fixes("height"),
            downstream_fixes_pixel_aspect: fixes(caps::size::PIXEL_ASPECT),
        });
        chosen
    }

    /// This runs for every frame of a pan or zoom, so it reasons about the change and does not choose caps again.
    pub fn keeps_caps<const RESIZES: bool>(&self, before: &Settings<RESIZES>, after: &Settings<RESIZES>) -> bool {
        let latest = self.0.lock();
        let Some(outcome @ Outcome { frames: Some([from, _]), .. }) = &*latest else { return false };
        let what_decides_the_format = |settings: &Settings<RESIZES>| {
            let light = settings.configured_if_valid().light;
            (
                settings.normalises(),
                settings.applies_levels_to(&from.format),
                settings.changes_nothing(|| vec![from.format]),
                light.gamma_mode,
                light.primaries_mode,
            )
        };
        let (format_before, format_after) = (what_decides_the_format(before), what_decides_the_format(after));
        format_before == format_after
            && before.framing().zip(after.framing()).is_none_or(|(before, after)| outcome.keeps_size(&before, &after))
    }
}

impl Outcome {
    fn keeps_size(&self, before: &Framing, after: &Framing) -> bool {
        let Some([from, to]) = &self.frames else { return false };
        let [Ok(old), Ok(new)] = [before, after].map(|framing| framing.picture(Shape::of(from))) else { return false };
        let how_it_negotiates = |framing: &Framing| {
            let has_fields = to.may_be_interlaced() || to.field_of.is_some();
            (framing.fit == Fit::Auto, framing.swaps_axes(), has_fields && swaps_fields(framing, from, to))
        };
        // With `fit=auto`, the output's pixel aspect ratio follows the picture's shape unless downstream fixes it.
        let keeps_pixel_aspect =
            after.fit != Fit::Auto || self.downstream_fixes_pixel_aspect || old.has_aspect_of(&new);
        how_it_negotiates(before) == how_it_negotiates(after)
            && (old == new || self.downstream_fixes_size && keeps_pixel_aspect)
    }
}

fn swaps_fields(framing: &Framing, from: &FrameInfo, to: &FrameInfo) -> bool {
    framing.between(from, to).is_ok_and(|geometry| geometry.swaps_fields())
}

fn first_choice<const RESIZES: bool>(
    settings: &Settings<RESIZES>,
    input: &gst::Caps,
    options: &gst::Caps,
) -> gst::Caps {
    let changes_nothing = settings.changes_nothing(|| input.iter().flat_map(caps::formats_of).collect());
    let features = input.features(0).filter(|features| caps::can_be_mapped(features)).map(ToOwned::to_owned);
    let downstream_takes_input = input.is_subset(options);
    let mappable = options.iter_with_features().filter(|(_, features)| caps::can_be_mapped(features));
    let options: &gst::Caps = &mappable.map(|(option, _)| option.to_owned()).collect();
    let Some(first_option) = options.structure(0) else { return input.clone() };
    // Caps that cannot be used get their error when they are set.
    let Ok(mut from) = FrameInfo::from_caps(input) else {
        return if changes_nothing && downstream_takes_input {
            input.clone()
        } else {
            caps::fixated_structure(first_option)
        };
    };

    if settings.applies_levels_to(&from.format) {
        // The levels say what the codes mean, whatever range the caps name.
        from.colorimetry = from.colorimetry_with_full_range();
    }
    let light = settings.configured_if_valid().light;
    let colour = caps::colour::ColourChoice::new(&from, &light, first_option);
    let may_pass = changes_nothing && !colour.must_tone_map();
    let prefers_square = settings.framing().is_some_and(|framing| framing.fit != Fit::Auto);
    if may_pass && downstream_takes_input && !prefers_square {
        return input.clone();
    }

    let keeps_fields =
        |option: &&gst::StructureRef| from.may_be_interlaced() && option.get("interlace-mode") != Ok("progressive");
    let with_fields: gst::Caps = options.iter().filter(keeps_fields).map(ToOwned::to_owned).collect();
    let Some(mut chosen) = colour.choose_format(if with_fields.is_empty() { options } else { &with_fields }) else {
        return gst::Caps::new_empty();
    };
    if let Some(framing) = settings.framing() {
        let picture = framing.picture(Shape::of(&from)).unwrap_or(Shape::of(&from));
        caps::size::choose_size(picture, prefers_square, &mut chosen);
    }
    colour.describe(&mut chosen);
    let mut output = caps::fixated_structure(&chosen);
    let is_readable_as_is = downstream_takes_input || features.is_some();
    output.make_mut().set_features(0, features);

    let Ok(to) = FrameInfo::from_caps(&output) else { return output };
    // Downstream may list fields that upstream leaves to their defaults. That is no reason to convert.
    if to == from && may_pass && is_readable_as_is {
        return input.clone();
    }
    if settings.framing().is_some_and(|framing| swaps_fields(&framing, &from, &to)) {
        caps::swap_field_order(&mut output);
    }
    output
}
