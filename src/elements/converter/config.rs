//! The `converter-config` property: `GstVideoConverter`'s options, each standing for one of the element's properties.

use gst::prelude::*;

use super::settings::{Settings, method_of};
use crate::colour::light::{GammaMode, PrimariesMode};
use crate::error::{Result, require};

pub fn apply<const RESIZES: bool>(
    config: &gst::StructureRef,
    mut settings: Settings<RESIZES>,
) -> Result<Settings<RESIZES>> {
    for (option, value) in config.iter() {
        let is_applied = apply_option(option, value, &mut settings).is_some();
        require!(is_applied, "converter-config has {option}, which this element cannot follow as it is given");
    }
    Ok(settings)
}

/// `None` if the option is unknown, or its value is of the wrong type or out of range.
fn apply_option<const RESIZES: bool>(
    option: &str,
    value: &glib::Value,
    settings: &mut Settings<RESIZES>,
) -> Option<()> {
    let number = |range: std::ops::RangeInclusive<f64>| value.get::<f64>().ok().filter(|number| range.contains(number));
    match option.split_once('.')?.1 {
        "dither-method" => (settings.dither, settings.dither_is_set) = (value.get().ok()?, true),
        "dither-quantization" => settings.dither_quantization = value.get().ok()?,
        "alpha-mode" => settings.alpha_mode = value.get().ok()?,
        "alpha-value" => settings.alpha_value = number(0.0..=1.0)?,
        "chroma-mode" => settings.chroma_mode = value.get().ok()?,
        "chroma-resampler-method" => settings.chroma_resampler = value.get().ok()?,
        "matrix-mode" => settings.matrix_mode = value.get().ok()?,
        "gamma-mode" => settings.light.gamma_mode = with_the_same_number::<GammaMode>(value)?,
        "primaries-mode" => settings.light.primaries_mode = with_the_same_number::<PrimariesMode>(value)?,
        "resampler-method" => settings.filter.method = method_of(value.get().ok()?),
        "envelope" => settings.filter.envelope = Some(number(1.0..=5.0)?),
        "sharpness" => settings.filter.sharpness = number(0.5..=1.5)?,
        "sharpen" => settings.filter.sharpen = number(0.0..=1.0)?,
        "border-argb" => settings.border_color = value.get().ok()?,
        "threads" => settings.n_threads = value.get().ok()?,
        _ => return None,
    }
    Some(())
}

/// The plugin's own gamma and primaries modes extend GStreamer's, and keep their numbers.
fn with_the_same_number<T: StaticType + for<'a> glib::value::FromValue<'a>>(value: &glib::Value) -> Option<T> {
    let number = glib::EnumValue::from_value(value)?.1.value();
    glib::EnumClass::with_type(T::static_type())?.to_value(number)?.get().ok()
}
