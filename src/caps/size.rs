//! Choosing the size and the pixel aspect ratio of a resized output.

use gst::Fraction;

use super::formats_of;
use crate::resize::Shape;

pub const PIXEL_ASPECT: &str = "pixel-aspect-ratio";

/// Lets the other pad have any size and pixel aspect ratio.
pub fn open_size(structure: &mut gst::StructureRef) {
    for side in ["width", "height"] {
        structure.set(side, gst::IntRange::new(1, i32::MAX));
    }
    if structure.has_field(PIXEL_ASPECT) {
        structure.set(PIXEL_ASPECT, gst::FractionRange::new(Fraction::new(1, i32::MAX), Fraction::new(i32::MAX, 1)));
    }
}

/// The nearest fraction whose terms fit in caps.
fn fraction(above: u128, below: u128) -> Fraction {
    let (mut divisor, mut rest) = (above, below);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let divisor = divisor * (above.max(below) / divisor).div_ceil(i32::MAX as u128);
    Fraction::new((above / divisor).max(1) as i32, (below / divisor).max(1) as i32)
}

struct Allowed<'a>(&'a gst::StructureRef);

impl Allowed<'_> {
    fn side(&self, field: &str, wanted: u128) -> u128 {
        let mut copy = self.0.to_owned();
        copy.fixate_field_nearest_int(field, wanted.clamp(1, i32::MAX as u128) as i32);
        copy.get::<i32>(field).map_or(wanted, |side| side.max(1) as u128)
    }

    /// The allowed multiple of `step` that is nearest to `ideal`, or `side` if neither of those beside it is allowed.
    fn multiple(&self, field: &str, side: u128, ideal: f64, step: u32) -> u128 {
        let below = side - side % u128::from(step);
        let allowed = [below + u128::from(step), below].into_iter().filter(|&near| self.side(field, near) == near);
        let distance = |near: &u128| (*near as f64 - ideal).abs();
        allowed.min_by(|a, b| distance(a).total_cmp(&distance(b))).filter(|_| below != side).unwrap_or(side)
    }

    fn pixel(&self, wanted: Fraction) -> Fraction {
        let mut copy = self.0.to_owned();
        if copy.has_field(PIXEL_ASPECT) {
            copy.fixate_field_nearest_fraction(PIXEL_ASPECT, wanted);
        }
        copy.get(PIXEL_ASPECT).unwrap_or(wanted)
    }
}

/// Fixes the size and the pixel aspect ratio so that the display aspect ratio is kept, if `chosen` allows that. Unless
/// pixels are to be square, the pixel aspect ratio changes before a side does, as in `videoconvertscale`.
pub fn choose_size(picture: Shape, prefers_square: bool, chosen: &mut gst::StructureRef) {
    let allowed = Allowed(chosen);
    let [own_width, own_height] = [picture.size.0, picture.size.1].map(u128::from);
    let (wide, high) = (own_width * u128::from(picture.pixel.0), own_height * u128::from(picture.pixel.1));
    let (width, height) = (allowed.side("width", own_width), allowed.side("height", own_height));
    let exact = fraction(wide * height, high * width);
    let pixel = allowed.pixel(if prefers_square { Fraction::new(1, 1) } else { exact });

    // With this pixel aspect ratio, each side follows from the other.
    let (across, down) = (wide * pixel.denom().max(1) as u128, high * pixel.numer().max(1) as u128);
    let (ideal_width, ideal_height) = ((height * across + down / 2) / down, (width * down + across / 2) / across);
    let keeping_height = (allowed.side("width", ideal_width), height);
    let keeping_width = (width, allowed.side("height", ideal_height));
    let border_if_height_is_kept = keeping_height.0.abs_diff(ideal_width) * height;
    let border_if_width_is_kept = keeping_width.1.abs_diff(ideal_height) * width;
    let pixel_is_given = prefers_square || chosen.get::<Fraction>(PIXEL_ASPECT).is_ok();
    let mut size = match (chosen.get::<i32>("width").is_ok(), chosen.get::<i32>("height").is_ok()) {
        _ if pixel == exact => (width, height),
        (true, _) => keeping_width,
        (_, true) => keeping_height,
        _ if !pixel_is_given && border_if_height_is_kept.min(border_if_width_is_kept) > 0 => (width, height),
        _ if border_if_width_is_kept < border_if_height_is_kept => keeping_width,
        _ => keeping_height,
    };
    // Encoders refuse 4:2:0 with an odd side.
    if prefers_square
        && let Some((step_across, step_down)) = formats_of(chosen).first().map(|format| format.subsampling)
    {
        let aspect = across as f64 / down as f64;
        size.0 = allowed.multiple("width", size.0, size.1 as f64 * aspect, step_across);
        size.1 = allowed.multiple("height", size.1, size.0 as f64 / aspect, step_down);
    }
    chosen.set("width", size.0 as i32);
    chosen.set("height", size.1 as i32);
    if chosen.has_field(PIXEL_ASPECT) || pixel != Fraction::new(1, 1) {
        chosen.set(PIXEL_ASPECT, pixel);
    }
}
