//! The keyword options of `resize` and `crop`.

use gstgpuvision::video::{BatchOptions, Colour, Layout, SampleKind};
use gstgpuvision::{Fit, Method};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::arrays::{floats_of, numpy};

pub const SAMPLE_KINDS: [(&str, SampleKind); 3] =
    [("float32", SampleKind::F32), ("float16", SampleKind::F16), ("uint8", SampleKind::U8)];
const FITS: [(&str, Fit); 3] = [("stretch", Fit::Stretch), ("contain", Fit::Contain), ("cover", Fit::Cover)];
/// These are `gpuconvertscale`'s names. Asking GObject for them would clash with an installed copy of the plugin.
const METHODS: [(&str, Method); 11] = [
    ("bilinear2", Method::Bilinear2),
    ("bilinear", Method::Bilinear),
    ("catrom", Method::Catrom),
    ("lanczos", Method::Lanczos),
    ("area", Method::Area),
    ("nearest-neighbour", Method::Nearest),
    ("4-tap", Method::FourTap),
    ("sinc", Method::Sinc),
    ("hermite", Method::Hermite),
    ("spline", Method::Spline),
    ("mitchell", Method::Mitchell),
];
const LAYOUTS: [(&str, Layout); 2] = [("nchw", Layout::Nchw), ("nhwc", Layout::Nhwc)];
const COLOURS: [(&str, Colour); 4] =
    [("rgb", Colour::Rgb), ("bgr", Colour::Bgr), ("gray", Colour::Grey), ("grey", Colour::Grey)];

pub fn batch_options(size: &Bound<'_, PyAny>, keywords: Option<&Bound<'_, PyDict>>) -> PyResult<BatchOptions> {
    let [width, height] = whole_numbers("size", size, 1..=u32::MAX)?;
    let mut options = BatchOptions::new((width, height));
    for (name, value) in keywords.into_iter().flatten() {
        match name.cast::<PyString>()?.to_str()? {
            "fit" => options.fit = choice("fit", value.extract()?, &FITS)?,
            "method" => options.method = choice("method", value.extract()?, &METHODS)?,
            "border" => options.border = whole_numbers("border", &value, 0..=255)?.map(|level| level as u8),
            "mean" => options.mean = numbers("mean", &value)?,
            "std" => options.std = numbers("std", &value)?,
            "dtype" => options.samples = sample_kind(&value)?,
            "layout" => options.layout = choice("layout", value.extract()?, &LAYOUTS)?,
            "color" => options.colour = choice("color", value.extract()?, &COLOURS)?,
            name => {
                let known = "fit, method, border, mean, std, dtype, layout and color";
                return Err(PyTypeError::new_err(format!("There is no option {name:?}. The options are {known}")));
            }
        }
    }
    Ok(options)
}

fn choice<T: Copy>(option: &str, given: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
        PyValueError::new_err(format!("{option} cannot be {given:?}. It is one of {names:?}"))
    })
}

/// It takes a name, NumPy's type, or PyTorch's, which prints as "torch.float16".
fn sample_kind(given: &Bound<'_, PyAny>) -> PyResult<SampleKind> {
    let as_dtype = || numpy(given.py())?.call_method1("dtype", (given,));
    let text =
        if given.is_instance_of::<PyString>() { given.str() } else { as_dtype().as_ref().unwrap_or(given).str() }?;
    choice("dtype", text.to_str()?.trim_start_matches("torch."), &SAMPLE_KINDS)
}

/// One number serves for all.
fn numbers<const N: usize>(option: &str, given: &Bound<'_, PyAny>) -> PyResult<[f64; N]> {
    let is_text = given.is_instance_of::<PyString>() || given.is_none();
    let numbers = match given.extract::<Vec<f64>>() {
        _ if is_text => return Err(PyTypeError::new_err(format!("{option} takes numbers, not {given:?}"))),
        Ok(numbers) => numbers,
        Err(_) => floats_of(given)?.0,
    };
    match numbers[..] {
        [all] => Ok([all; N]),
        _ => numbers
            .try_into()
            .map_err(|_| PyValueError::new_err(format!("{option} needs one number or {N}, not {given}"))),
    }
}

fn whole_numbers<const N: usize>(
    option: &str,
    given: &Bound<'_, PyAny>,
    range: std::ops::RangeInclusive<u32>,
) -> PyResult<[u32; N]> {
    let numbers: [f64; N] = numbers(option, given)?;
    if numbers.iter().any(|&number| f64::from(number as u32) != number || !range.contains(&(number as u32))) {
        let limit = if *range.end() < u32::MAX { format!("to {}", range.end()) } else { "up".into() };
        return Err(PyValueError::new_err(format!(
            "{option} needs whole numbers from {} {limit}, not {given}",
            range.start()
        )));
    }
    Ok(numbers.map(|number| number as u32))
}
