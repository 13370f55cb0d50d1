//! Plans a conversion as a list of the steps in `cl/colour.cl`.

use std::fmt;

use crate::format::colour::{self, Affine};
use crate::format::{ALPHA, Depth, Format, FrameInfo, Model};

/// What the numbers mean between two steps.
#[derive(Clone, Copy, PartialEq)]
struct Values {
    model: Model,
    /// Each channel's maximum. Floats have 1.
    top: [u32; 4],
    turn: u32,
    limited_range: bool,
    /// From RGB to this model, for video YUV.
    matrix: Option<Affine>,
}

impl Values {
    fn of(info: &FrameInfo) -> Self {
        let format = &info.format;
        Self {
            model: format.model,
            top: if format.bits() < 8 { [255; 4] } else { format.maxima() },
            turn: format.turn,
            limited_range: info.has_limited_range(),
            matrix: (format.model == Model::Yuv).then(|| colour::rgb_to_yuv(info.colorimetry.matrix())),
        }
    }

    fn plain(model: Model, depth: Depth) -> Self {
        let top = match depth {
            Depth::U8 => 255,
            Depth::U16 => 65535,
            Depth::F32 => 1,
        };
        Self { model, top: [top; 4], turn: if model.has_hue() { 360 } else { 0 }, limited_range: false, matrix: None }
    }

    fn is_float(&self) -> bool {
        self.top[0] == 1
    }

    fn encoding(&self) -> Affine {
        colour::to_samples(self.model, self.top[0], self.limited_range)
    }
}

/// Calls, each of which takes the result of the one before.
#[derive(Default)]
pub struct Steps(Vec<(&'static str, String)>);

impl Steps {
    /// The calls as one OpenCL C expression of `p`.
    pub fn expression(&self) -> String {
        self.0.iter().fold("(p)".into(), |inner, (name, arguments)| format!("{name}({inner}{arguments})"))
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(name, _)| write!(formatter, "{name}, "))
    }
}

/// The steps from samples as read to samples to write. Chroma arrives multiplied by `chroma_gain`.
/// For a subsampled output, the second list is what follows the chroma filter.
pub fn plan(input: &FrameInfo, output: &FrameInfo, chroma_gain: u32, replicate_low_bits: bool) -> (Steps, Steps) {
    let (from, to) = (&input.format, &output.format);
    let mut planner = Planner {
        steps: Vec::new(),
        now: Values::of(input),
        chroma_gain,
        may_overshoot: !from.float && can_overshoot(input),
    };
    if from.float {
        planner.step("from_bits", []);
    } else if from.bits() < 8 {
        planner.step("widen_to_bytes", [bit_counts(from), replicate_low_bits.to_string()]);
    }
    if from.model.has_hue() && (from.model, from.turn) != (to.model, to.turn) && from.float {
        planner.step("wrap_hue", []);
    }
    planner.convert(Values::of(output), from.depth().max(to.depth()), to.is_subsampled());
    if matches!(to.model, Model::Rgb | Model::Grey) {
        planner.clip_decoded();
    }

    let last_unrounded = planner.steps.len() - usize::from(to.is_subsampled());
    if to.float {
        planner.step("to_bits", []);
    }
    if to.has_alpha() && !from.has_alpha() {
        let opaque = if to.float { 1f32.to_bits() } else { planner.now.top[ALPHA] };
        planner.step("set_alpha", [opaque.to_string()]);
    }
    if to.bits() < 8 {
        planner.step("narrow_from_bytes", [bit_counts(to)]);
    }
    let finish = if to.is_subsampled() { planner.steps.split_off(last_unrounded) } else { Vec::new() };
    (Steps(planner.steps), Steps(finish))
}

fn can_overshoot(input: &FrameInfo) -> bool {
    input.has_limited_range() || matches!(input.format.model, Model::Yuv | Model::YCrCb | Model::Xyz)
}

struct Planner {
    steps: Vec<(&'static str, String)>,
    now: Values,
    chroma_gain: u32,
    /// Whether integer samples may have decoded to RGB outside 0..1.
    may_overshoot: bool,
}

impl Planner {
    fn step(&mut self, name: &'static str, arguments: impl IntoIterator<Item = String>) {
        self.steps.push((name, arguments.into_iter().map(|argument| format!(", {argument}")).collect()));
    }

    fn convert(&mut self, to: Values, depth: Depth, to_subsampled: bool) {
        match (self.now.model, to.model) {
            (Model::Yuv, Model::Yuv) if self.now == to && self.chroma_gain == 1 && !to_subsampled => {}
            (Model::Rgb | Model::Yuv, Model::Yuv) | (Model::Yuv, Model::Rgb) => self.through_matrices(to),
            (Model::Yuv, Model::Grey) => self.linear(colour::GREY_TO_RGB, to),
            (from, model) if from == model => self.change_depth(to),
            _ => {
                self.decode(depth);
                self.clip_decoded();
                self.encode(to, depth);
            }
        }
    }

    fn clip_decoded(&mut self) {
        if self.now.is_float() && std::mem::take(&mut self.may_overshoot) {
            self.step("clip", []);
        }
    }

    /// To full-range RGB at `depth`.
    fn decode(&mut self, depth: Depth) {
        let (model, rgb) = (self.now.model, Values::plain(Model::Rgb, depth));
        if model == Model::Yuv {
            return self.through_matrices(rgb);
        }
        self.change_depth(Values::plain(model, if model.has_hue() { Depth::F32 } else { depth }));
        let top = [rgb.top[0].to_string()];
        match (model, self.now.is_float()) {
            (Model::Grey, false) => self.step("grey_to_rgb", []),
            (Model::Grey, true) => self.affine(colour::GREY_TO_RGB, 1.0),
            (Model::YCrCb, false) => self.step("ycrcb_to_rgb", top),
            (Model::YCrCb, true) => self.affine(colour::YCRCB_TO_RGB, 1.0),
            (Model::Xyz, _) => self.xyz_matrix(colour::XYZ_TO_RGB),
            (Model::Hsv, _) => self.step("hsv_to_rgb", []),
            (Model::Hls, _) => self.step("hls_to_rgb", []),
            (Model::Rgb | Model::Yuv | Model::Sums, _) => {}
        }
        self.now = Values { model: Model::Rgb, turn: 0, ..self.now };
        self.change_depth(rgb);
    }

    /// From full-range RGB at `depth`.
    fn encode(&mut self, to: Values, mut depth: Depth) {
        match (to.model, depth) {
            (Model::Yuv, _) => return self.through_matrices(to),
            (Model::Hsv, Depth::U8) => {
                self.now = to;
                return self.step("rgb_to_hsv_bytes", [to.turn.to_string()]);
            }
            (Model::Hsv | Model::Hls, _) => depth = Depth::F32,
            _ => {}
        }
        self.change_depth(Values::plain(Model::Rgb, depth));
        let top = [self.now.top[0].to_string()];
        match (to.model, self.now.is_float()) {
            (Model::Grey, false) => self.step("rgb_to_grey", []),
            (Model::Grey, true) => self.affine(colour::RGB_TO_GREY, 1.0),
            (Model::YCrCb, false) => self.step("rgb_to_ycrcb", top),
            (Model::YCrCb, true) => self.affine(colour::RGB_TO_YCRCB, 1.0),
            (Model::Xyz, _) => self.xyz_matrix(colour::RGB_TO_XYZ),
            (Model::Hsv, _) => self.step("rgb_to_hsv", []),
            (Model::Hls, _) => self.step("rgb_to_hls", []),
            (Model::Rgb | Model::Yuv | Model::Sums, _) => {}
        }
        self.now = Values::plain(to.model, depth);
        self.change_depth(to);
    }

    /// Between RGB and YUV, or two kinds of YUV, as one matrix.
    fn through_matrices(&mut self, to: Values) {
        if self.now.is_float() {
            // Otherwise one NaN would turn a pixel green.
            self.step("clip", []);
        }
        let identity = Affine::scaling([1.0; 3]);
        self.linear(self.now.matrix.map_or(identity, Affine::inverse).then(to.matrix.unwrap_or(identity)), to);
    }

    /// Within one model.
    fn change_depth(&mut self, to: Values) {
        let from = self.now;
        if from == to {
            return;
        }
        if from.model == Model::YCrCb || from.limited_range != to.limited_range {
            return self.linear(Affine::scaling([1.0; 3]), to);
        }
        if !from.is_float() && !to.is_float() && !from.model.has_hue() {
            self.step("rescale", [vector("uint4", from.top), vector("uint4", to.top)]);
        } else {
            if !from.is_float() {
                self.normalise();
            }
            if !to.is_float() {
                self.quantise(to);
            }
        }
        self.now = to;
    }

    fn normalise(&mut self) {
        let mut divisors = self.now.top.map(f64::from);
        self.step("to_floats", []);
        if self.now.model.has_hue() {
            self.affine(Affine::scaling([360.0 / f64::from(self.now.turn), 1.0, 1.0]), 1.0);
            self.step("wrap_hue_once", []);
            divisors[0] = 1.0;
        }
        self.step("divide", [floats(divisors), floats(divisors.map(f64::recip))]);
    }

    fn quantise(&mut self, to: Values) {
        let (mut unit, mut top) = ([1.0; 4], to.top.map(f64::from));
        if to.model.has_hue() {
            (unit[0], top[0]) = (360.0, to.turn.into());
        }
        self.step("quantise", [floats(unit), floats(top)]);
        if to.model.has_hue() {
            self.step("wrap_whole_hue", [to.turn.to_string()]);
        }
    }

    /// Applies `matrix` to the true values, with the ranges and depths of both sides folded into it.
    fn linear(&mut self, matrix: Affine, to: Values) {
        if !self.now.is_float() {
            self.step("to_floats", []);
        }
        let ungain = 1.0 / f64::from(std::mem::replace(&mut self.chroma_gain, 1));
        let whole = Affine::scaling([1.0, ungain, ungain])
            .then(self.now.encoding().inverse())
            .then(matrix)
            .then(to.encoding())
            .then(Affine::scaling([1.0 / f64::from(to.top[0]); 3]));
        self.affine(whole, 1.0 / f64::from(self.now.top[ALPHA]));
        if !to.is_float() {
            self.quantise(to);
        }
        self.now = to;
    }

    fn affine(&mut self, matrix: Affine, alpha_gain: f64) {
        self.step("affine", matrix.0.map(floats).into_iter().chain([float(alpha_gain)]));
    }

    fn xyz_matrix(&mut self, matrix: Affine) {
        if self.now.is_float() {
            return self.affine(matrix, 1.0);
        }
        let rows = matrix.0.map(|row| vector("int4", row.map(|weight| (weight * 4096.0).round() as i32)));
        self.step("fixed_matrix", rows.into_iter().chain([self.now.top[0].to_string()]));
    }
}

fn vector(kind: &str, [a, b, c, d]: [impl fmt::Display; 4]) -> String {
    format!("({kind})({a}, {b}, {c}, {d})")
}

fn float(value: f64) -> String {
    format!("{:e}f", value as f32)
}

fn floats(values: [f64; 4]) -> String {
    vector("float4", values.map(float))
}

fn bit_counts(format: &Format) -> String {
    vector("int4", format.maxima().map(u32::count_ones))
}
