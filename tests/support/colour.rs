//! The colour arithmetic of the manual, one pixel at a time.

use gst_video::{VideoColorMatrix, VideoColorRange, VideoInfo};

use super::frame::Frame;
use super::picture::{Grid, Picture};
use super::spec::{Model, Spec};

type Pixel = [f64; 3];

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub nearest: bool,
    pub zero_low_bits: bool,
}

/// How one side's numbers stand for colours.
#[derive(Clone, Copy, PartialEq)]
struct Coding {
    model: Model,
    /// 1 for floats.
    top: f64,
    hue_range: f64,
    limited: bool,
    red_and_blue: (f64, f64),
    cosited: [bool; 2],
}

impl Coding {
    fn of(frame: &Frame) -> Self {
        let spec = &frame.spec;
        let mut coding = Self {
            hue_range: spec.hue_range,
            ..Self::plain(spec.model, if spec.bits[0] < 8 { 255.0 } else { spec.top(0) })
        };
        if spec.standard.is_some() {
            let info = VideoInfo::from_caps(&frame.caps).unwrap();
            coding.limited = info.colorimetry().range() == VideoColorRange::Range16_235;
            let default_site = if frame.height > 576 { "mpeg2" } else { "jpeg" };
            let site = frame.caps.structure(0).unwrap().get("chroma-site").unwrap_or(default_site);
            coding.cosited = [site != "jpeg", site == "cosited"];
            coding.red_and_blue = match info.colorimetry().matrix() {
                VideoColorMatrix::Bt709 => (0.2126, 0.0722),
                VideoColorMatrix::Bt2020 => (0.2627, 0.0593),
                VideoColorMatrix::Smpte240m => (0.212, 0.087),
                VideoColorMatrix::Fcc => (0.30, 0.11),
                _ => (0.299, 0.114),
            };
        }
        coding
    }

    fn plain(model: Model, top: f64) -> Self {
        Self { model, top, hue_range: 360.0, limited: false, red_and_blue: (0.0, 0.0), cosited: [false; 2] }
    }

    fn is_float(&self) -> bool {
        self.top == 1.0
    }

    fn has_hue(&self) -> bool {
        matches!(self.model, Model::Hsv | Model::Hls)
    }

    /// A channel's number is `offset + scale * value`.
    fn offset_and_scale(&self, channel: usize) -> (f64, f64) {
        let (level, half) = ((self.top + 1.0) / 256.0, if self.is_float() { 0.5 } else { (self.top + 1.0) / 2.0 });
        match (self.model, channel, self.limited) {
            (Model::Hsv | Model::Hls, 0, _) => (0.0, self.hue_range / 360.0),
            (Model::Yuv, 1.., true) => (half, 224.0 * level),
            (Model::Yuv | Model::YCrCb, 1.., false) => (half, self.top),
            (_, _, true) => (16.0 * level, 219.0 * level),
            _ => (0.0, self.top),
        }
    }

    fn values(&self, pixel: Pixel) -> Pixel {
        [0, 1, 2].map(|c| (pixel[c] - self.offset_and_scale(c).0) / self.offset_and_scale(c).1)
    }

    fn numbers(&self, values: Pixel) -> Pixel {
        [0, 1, 2].map(|c| self.offset_and_scale(c).0 + self.offset_and_scale(c).1 * values[c])
    }

    fn rounded(&self, numbers: Pixel) -> Pixel {
        if self.is_float() { numbers } else { numbers.map(|n| n.round().clamp(0.0, self.top)) }
    }

    /// The same colour at another depth, not yet rounded.
    fn recoded(&self, pixel: Pixel, to: &Self) -> Pixel {
        if self.limited == to.limited && matches!(self.model, Model::Rgb | Model::Grey) {
            return pixel.map(|n| n * to.top / self.top);
        }
        to.numbers(self.values(pixel))
    }
}

pub const TO_XYZ: [Pixel; 3] =
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]];
const FROM_XYZ: [Pixel; 3] =
    [[3.240479, -1.53715, -0.498535], [-0.969256, 1.875991, 0.041556], [0.055648, -0.204043, 1.057311]];

fn shift(value: f64, bits: i32) -> f64 {
    (value / f64::from(1 << bits) + 0.5).floor()
}

fn xyz(matrix: [Pixel; 3], pixel: Pixel, float: bool) -> Pixel {
    let dot = |row: Pixel| (0..3).map(|c| row[c] * pixel[c]).sum::<f64>();
    matrix.map(|row| if float { dot(row) } else { shift(dot(row.map(|weight| (weight * 4096.0).round())), 12) })
}

fn ratio(a: f64, b: f64) -> f64 {
    if b == 0.0 { 0.0 } else { a / b }
}

/// From RGB to `model`, both up to `top`. Hue is in degrees, or for 8-bit HSV in parts of `hue_range`.
pub fn encode(model: Model, [r, g, b]: Pixel, top: f64, hue_range: f64) -> Pixel {
    let (float, half) = (top == 1.0, (top + 1.0) / 2.0);
    let y = if float { 0.299 * r + 0.587 * g + 0.114 * b } else { shift(4899.0 * r + 9617.0 * g + 1868.0 * b, 14) };
    let (v, m) = (r.max(g).max(b), r.min(g).min(b));
    let d = v - m;
    let n = if v == r {
        g - b
    } else if v == g {
        b - r + 2.0 * d
    } else {
        r - g + 4.0 * d
    };
    let hue = || (60.0 * ratio(n, d)).rem_euclid(360.0);
    match (model, float) {
        (Model::Grey, _) => [y; 3],
        (Model::YCrCb, true) => [y, 0.713 * (r - y) + 0.5, 0.564 * (b - y) + 0.5],
        (Model::YCrCb, false) => [y, shift(11682.0 * (r - y), 14) + half, shift(9241.0 * (b - y), 14) + half],
        (Model::Xyz, _) => xyz(TO_XYZ, [r, g, b], float),
        (Model::Hsv, false) => {
            let h = shift(n * ratio(hue_range * 4096.0, 6.0 * d).round(), 12);
            [if h < 0.0 { h + hue_range } else { h }, shift(d * ratio(255.0 * 4096.0, v).round(), 12), v]
        }
        (Model::Hsv, true) => [hue(), ratio(d, v.abs()), v],
        (Model::Hls, _) => [hue(), (v + m) / 2.0, ratio(d, if v + m < 1.0 { v + m } else { (1.0 - v) + (1.0 - m) })],
        _ => [r, g, b],
    }
}

/// From `model` to RGB, both up to `top`. Hue models come as floats.
pub fn decode(model: Model, [a, b, c]: Pixel, top: f64) -> Pixel {
    let sectors = |high: f64, low: f64| {
        let position = if a.is_finite() { a.rem_euclid(360.0) / 60.0 } else { 0.0 };
        let (rise, fall) = (low + (high - low) * position.fract(), high - (high - low) * position.fract());
        [
            [high, rise, low],
            [fall, high, low],
            [low, high, rise],
            [low, fall, high],
            [rise, low, high],
            [high, low, fall],
        ][position as usize % 6]
    };
    match (model, top == 1.0) {
        (Model::Grey, _) => [a; 3],
        (Model::YCrCb, true) => {
            [a + 1.403 * (b - 0.5), a - 0.714 * (b - 0.5) - 0.344 * (c - 0.5), a + 1.773 * (c - 0.5)]
        }
        (Model::YCrCb, false) => {
            let (cr, cb) = (b - (top + 1.0) / 2.0, c - (top + 1.0) / 2.0);
            [a + shift(22987.0 * cr, 14), a + shift(-11698.0 * cr - 5636.0 * cb, 14), a + shift(29049.0 * cb, 14)]
        }
        (Model::Xyz, float) => xyz(FROM_XYZ, [a, b, c], float),
        (Model::Hsv, _) => sectors(c, c * (1.0 - b)),
        (Model::Hls, _) => {
            let high = if b <= 0.5 { b * (1.0 + c) } else { b + c - b * c };
            sectors(high, 2.0 * b - high)
        }
        _ => [a, b, c],
    }
}

/// Pairs that the manual defines outright. Others are defined through a rounded RGB picture.
pub fn is_direct(from: &Spec, to: &Spec) -> bool {
    let is_exact = |model| matches!(model, Model::Grey | Model::Rgb);
    from.model == to.model
        || is_exact(from.model)
        || to.model == Model::Rgb
        || (from.model, to.model) == (Model::Yuv, Model::Grey)
}

/// Not yet rounded.
fn convert_pixel(pixel: Pixel, from: &Coding, to: &Coding) -> Pixel {
    let unclipped = convert_unclipped(pixel, from, to);
    let is_decoded = !from.is_float() && to.is_float() && matches!(to.model, Model::Rgb | Model::Grey);
    if is_decoded { unclipped.map(|value| value.clamp(0.0, 1.0)) } else { unclipped }
}

fn convert_unclipped(pixel: Pixel, from: &Coding, to: &Coding) -> Pixel {
    if from.model == to.model && from.model != Model::Yuv {
        return from.recoded(pixel, to);
    }
    if [from.model, to.model].contains(&Model::Yuv) {
        let [a, b, c] = from.values(pixel);
        let (red, blue) = from.red_and_blue;
        let [r, g, b] = match (from.model, to.model) {
            (Model::Yuv, Model::Grey) | (Model::Grey, _) => [a; 3],
            (Model::Yuv, _) => {
                let (r, b) = (a + 2.0 * (1.0 - red) * c, a + 2.0 * (1.0 - blue) * b);
                [r, (a - red * r - blue * b) / (1.0 - red - blue), b]
            }
            _ => [a, b, c],
        };
        let (red, blue) = to.red_and_blue;
        let y = red * r + (1.0 - red - blue) * g + blue * b;
        return to.numbers(if to.model == Model::Yuv {
            [y, (b - y) / (2.0 - 2.0 * blue), (r - y) / (2.0 - 2.0 * red)]
        } else {
            [r, g, b]
        });
    }
    let top = if from.is_float() || to.is_float() {
        1.0
    } else if from.top.max(to.top) > 255.0 {
        65535.0
    } else {
        255.0
    };
    let step = |pixel, from: &Coding, to: &Coding| to.rounded(from.recoded(pixel, to));
    let rgb = Coding::plain(Model::Rgb, top);

    let source = Coding::plain(from.model, if from.has_hue() { 1.0 } else { top });
    let decoded = Coding::plain(Model::Rgb, source.top);
    let pixel = decoded.rounded(decode(from.model, step(pixel, from, &source), source.top));
    if to.model == Model::Rgb {
        return decoded.recoded(pixel, to);
    }
    let pixel = step(pixel, &decoded, &rgb);
    let pixel = if from.is_float() { pixel } else { pixel.map(|value| value.clamp(0.0, top)) };
    if (to.model, top) == (Model::Hsv, 255.0) {
        return encode(Model::Hsv, pixel, top, to.hue_range);
    }
    let target = Coding::plain(to.model, if to.has_hue() { 1.0 } else { top });
    let pixel = step(pixel, &rgb, &Coding::plain(Model::Rgb, target.top));
    target.recoded(target.rounded(encode(to.model, pixel, target.top, 360.0)), to)
}

/// The taps that make sample `index` of a row going up, or going down, by `factor`.
fn taps(index: usize, factor: usize, cosited: bool, nearest: bool, up: bool) -> Vec<(f64, f64)> {
    let (at, n) = (index as f64, factor as f64);
    match (up, nearest, cosited) {
        (true, true, _) => vec![((at / n).floor(), 1.0)],
        (true, false, _) => {
            let position = (at - if cosited { 0.0 } else { (n - 1.0) / 2.0 }) / n;
            let past = position - position.floor();
            vec![(position.floor(), 1.0 - past), (position.floor() + 1.0, past)]
        }
        (false, true, _) => vec![(at * n, 1.0)],
        (false, false, true) => {
            (1 - factor as i32..factor as i32).map(f64::from).map(|d| (at * n + d, (n - d.abs()) / (n * n))).collect()
        }
        (false, false, false) => (0..factor).map(|d| (at * n + d as f64, 1.0 / n)).collect(),
    }
}

fn resample(grid: &Grid, size: (usize, usize), frame: &Frame, nearest: [bool; 2], up: bool) -> Grid {
    let (factors, cosited) = (frame.spec.subsampling, Coding::of(frame).cosited);
    let fields = 1 + usize::from(frame.interlaced);
    let across = Grid::from_fn(size.0, grid.height, |x, y| {
        let taps = taps(x, factors.0, cosited[0], nearest[0], up);
        taps.iter().map(|(at, weight)| weight * grid.at((*at as usize).min(grid.width - 1), y)).sum()
    });
    Grid::from_fn(size.0, size.1, |x, y| {
        let (field, taps) = (y % fields, taps(y / fields, factors.1, cosited[1], nearest[1], up));
        let last = (grid.height - field).div_ceil(fields) - 1;
        taps.iter().map(|(at, weight)| weight * across.at(x, (*at as usize).min(last) * fields + field)).sum()
    })
}

fn widen(bits: u32, value: f64, options: Options) -> f64 {
    match bits as i32 {
        bits @ (5 | 6) => {
            value * 2f64.powi(8 - bits)
                + if options.zero_low_bits { 0.0 } else { (value / 2f64.powi(2 * bits - 8)).floor() }
        }
        _ => value,
    }
}

pub fn cosited(frame: &Frame) -> [bool; 2] {
    Coding::of(frame).cosited
}

pub fn have_one_matrix(a: &Frame, b: &Frame) -> bool {
    Coding::of(a).red_and_blue == Coding::of(b).red_and_blue
}

/// A full-size grid, filtered down to a frame's chroma.
pub fn subsampled(grid: &Grid, like: &Frame) -> Grid {
    let (across, down) = like.spec.subsampling;
    resample(grid, (grid.width.div_ceil(across), grid.height.div_ceil(down)), like, [false; 2], false)
}

/// The grids that the resizer filters. Hue is decoded first.
pub fn before_scaling(from: &Frame) -> Picture {
    let widened = |(grid, &bits): (&Grid, &u32)| grid.map(|value| widen(bits, value, Options::default()));
    let mut picture: Picture = from.picture().iter().zip(&from.spec.bits).map(widened).collect();
    let coding = Coding::of(from);
    for index in (0..from.width * from.height).filter(|_| coding.has_hue()) {
        let rgb = convert_pixel([0, 1, 2].map(|c| picture[c].values[index]), &coding, &Coding::plain(Model::Rgb, 1.0));
        (0..3).for_each(|c| picture[c].values[index] = rgb[c]);
    }
    picture
}

/// From filtered samples of those grids to samples that are not yet rounded.
pub fn after_scaling(from: &Frame, to: &Frame) -> impl Fn(Pixel) -> Pixel + use<> {
    let (rgb, clips) = (Coding::plain(Model::Rgb, 1.0), !from.spec.float);
    let (input, output) = (if from.spec.has_hue() { rgb } else { Coding::of(from) }, Coding::of(to));
    move |pixel| {
        if input.model == Model::Yuv {
            return convert_pixel(pixel, &input, &output);
        }
        let colour = decode(input.model, input.recoded(pixel, &Coding::plain(input.model, 1.0)), 1.0);
        let clipped = colour.map(|value| value.clamp(0.0, 1.0));
        convert_pixel(if clips || output.model == Model::Yuv { clipped } else { colour }, &rgb, &output)
    }
}

/// An ARGB colour as a frame's samples.
pub fn border(argb: u32, to: &Frame) -> [f64; 4] {
    let [alpha, r, g, b] = argb.to_be_bytes().map(f64::from);
    let [a, b, c] = convert_pixel([r, g, b], &Coding::plain(Model::Rgb, 255.0), &Coding::of(to));
    [a, b, c, alpha / 255.0 * to.spec.top(to.spec.channels() - 1)]
}

/// What `source`, a picture of a frame like `from`, must become in a frame like `to`. Not yet rounded.
pub fn convert(source: &Picture, from: &Frame, to: &Frame, options: Options) -> Picture {
    let (width, height) = (source[0].width, source[0].height);
    let (input, output) = (Coding::of(from), Coding::of(to));
    let full_size = |nearest: [bool; 2]| -> Picture {
        let grids: Vec<Grid> = (0..3)
            .map(|channel| match channel % from.spec.channels().min(3) {
                c @ 1.. if from.spec.subsampling != (1, 1) => {
                    resample(&source[c], (width, height), from, nearest, true)
                }
                c => source[c].map(|value| widen(from.spec.bits[c], value, options)),
            })
            .collect();
        let pixels: Vec<_> = (0..width * height)
            .map(|i| convert_pixel([0, 1, 2].map(|c| grids[c].values[i]), &input, &output))
            .collect();
        (0..3)
            .map(|channel| Grid { width, height, values: pixels.iter().map(|pixel| pixel[channel]).collect() })
            .collect()
    };
    let mut result = full_size([options.nearest; 2]);
    if to.spec.subsampling != (1, 1) {
        let factors = |frame: &Frame| [frame.spec.subsampling.0, frame.spec.subsampling.1];
        let copied = [0, 1].map(|axis| {
            options.nearest || (factors(from)[axis], input.cosited[axis]) == (factors(to)[axis], output.cosited[axis])
        });
        let [across, down] = factors(to);
        let rows =
            (0..).take_while(|y| (if to.interlaced { y / 2 * 2 * down + y % 2 } else { y * down }) < height).count();
        for (channel, grid) in full_size(copied).iter().enumerate().skip(1) {
            result[channel] = resample(grid, (width.div_ceil(across), rows), to, copied, false);
        }
    }
    result.truncate(to.spec.channels());
    if to.spec.channels() == 4 {
        let top = if to.spec.bits[3] == 1 { 255.0 } else { to.spec.top(3) };
        result.push(
            source
                .get(3)
                .map_or(Grid::from_fn(width, height, |_, _| top), |alpha| alpha.map(|a| a * top / from.spec.top(3))),
        );
    }
    result
}

/// Checks `actual`, a picture of `to`, against the reference, as closely as the manual promises.
#[track_caller]
pub fn assert_converted(source: &Picture, from: &Frame, actual: &Picture, to: &Frame, options: Options) {
    assert_near(source, from, &convert(source, from, to, options), actual, to);
}

/// As `assert_converted`, with the reference's result given.
#[track_caller]
pub fn assert_near(source: &Picture, from: &Frame, exact: &Picture, actual: &Picture, to: &Frame) {
    let (input, output) = (&from.spec, &to.spec);
    let has_yuv =
        [input.model, output.model].contains(&Model::Yuv) || Coding::of(from).limited != Coding::of(to).limited;
    let is_8_bit_hsv = output.model == Model::Hsv && input.depth().max(output.depth()) == 8;
    let has_real_hue = input.model != output.model && (input.has_hue() || output.has_hue() && !is_8_bit_hsv);
    let is_inexact = has_yuv
        || has_real_hue
        || input.float
        || input.model != output.model && input.depth() != output.depth() && input.model == Model::YCrCb;
    let is_grey = |index: usize| {
        let values = || source.iter().take(3).map(|grid| grid.values[index] / input.top(0));
        values().fold(0.0, f64::max) - values().fold(1.0, f64::min) < 0.001
    };
    for (channel, (actual, exact)) in actual.iter().zip(exact).enumerate() {
        assert_eq!((actual.width, actual.height), (exact.width, exact.height));
        let (is_hue, bits) = (output.has_hue() && channel == 0, output.bits[channel]);
        let top = if output.bits[0] < 8 { 255.0 } else { output.top(channel) };
        let tolerance = match (output.float, is_hue) {
            (true, true) => 0.05,
            (true, false) if bits == 16 => 5e-4 * exact.values.iter().fold(1.0, |most, value| value.abs().max(most)),
            (true, false) => 1e-5,
            _ if is_inexact => 0.5 + (top * 2e-5).max(0.01),
            _ => 0.5 + 1e-9,
        };
        for (index, (&got, &exact)) in actual.values.iter().zip(&exact.values).enumerate() {
            let limited = |value: f64| if output.float { value } else { value.clamp(0.0, top) };
            let is_right = if is_hue {
                let distance = (got - exact).rem_euclid(output.hue_range);
                distance.min(output.hue_range - distance) <= tolerance
                    && (got < output.hue_range || (input.model, input.hue_range) == (output.model, output.hue_range))
            } else if output.bits[0] < 8 {
                let packed =
                    |value: f64| if bits == 1 { value.min(1.0) } else { (value / 2f64.powi(8 - bits as i32)).floor() };
                (packed(limited(exact - tolerance).ceil())..=packed(limited(exact + tolerance).floor())).contains(&got)
            } else {
                (got - limited(exact)).abs() <= tolerance
            };
            let is_unstable = has_real_hue && output.has_hue() && input.depth() > 8 && channel < 3;
            let (x, y) = (index % actual.width, index / actual.width);
            assert!(
                is_right || is_unstable && is_grey(index),
                "channel {channel} at {x},{y} is {got}, not {exact}\n{}\n{}",
                from.caps,
                to.caps
            );
        }
    }
}
