//! Lists the steps from one format's samples to another's.

use super::matrices::{self, Affine};
use super::tidy::tidy;
use super::{ColourSettings, Step, Steps};
use crate::format::{ALPHA, Depth, Format, FrameInfo, Model, SampleType};

/// How pixels reach the steps.
#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    /// As they are stored, but for chroma, which interpolation has multiplied by this.
    Read { chroma_gain: u32 },
    /// Through the scaler's filter, which goes at `Step::Scale`.
    Scaled,
}

impl Arrival {
    pub const AS_STORED: Self = Self::Read { chroma_gain: 1 };
}

/// What the numbers mean between two steps.
#[derive(Clone, Copy, PartialEq)]
struct Values {
    model: Model,
    /// Each channel's maximum. A float format's is 1.
    top: [u32; 4],
    in_floats: bool,
    chroma_gain: u32,
    turn: u32,
    limited_range: bool,
    /// From RGB to this model, for video YUV.
    matrix: Option<Affine>,
}

impl Values {
    fn of(info: &FrameInfo) -> Self {
        let format = &info.format;
        Self {
            top: if format.bits() < 8 { [255; 4] } else { format.maxima() },
            turn: format.turn,
            limited_range: info.has_limited_range(),
            matrix: (format.model == Model::Yuv).then(|| matrices::rgb_to_yuv(info.colorimetry.matrix())),
            ..Self::plain(format.model, format.depth())
        }
    }

    fn plain(model: Model, depth: Depth) -> Self {
        let top = match depth {
            Depth::U8 => 255,
            Depth::U16 => 65535,
            Depth::F32 => 1,
        };
        let turn = if model.has_hue() { 360 } else { 0 };
        Self { model, top: [top; 4], in_floats: top == 1, chroma_gain: 1, turn, limited_range: false, matrix: None }
    }

    fn encoding(&self) -> Affine {
        matrices::to_samples(self.model, self.top[0], self.limited_range)
    }
}

/// The steps from samples as read to samples to write.
pub fn plan(input: &FrameInfo, output: &FrameInfo, settings: &ColourSettings, arrival: Arrival) -> Steps {
    let (from, to) = (&input.format, &output.format);
    let overshoots = input.has_limited_range() || matches!(from.model, Model::Yuv | Model::YCrCb | Model::Xyz);
    let mut planner = Planner {
        steps: Vec::new(),
        now: Values::of(input),
        needs_clip: !from.is_float() && (overshoots || matches!(arrival, Arrival::Scaled)),
    };
    planner.unpack(from, settings);
    if from.is_float()
        && from.model.has_hue()
        && ((from.model, from.turn) != (to.model, to.turn) || matches!(arrival, Arrival::Scaled))
    {
        planner.push(Step::WrapHue);
    }
    let mut depth = from.depth().max(to.depth());
    match arrival {
        Arrival::Read { chroma_gain } => planner.now.chroma_gain = chroma_gain,
        Arrival::Scaled => depth = planner.scale(depth),
    }
    planner.convert(Values::of(output), depth, to.is_subsampled());
    if matches!(to.model, Model::Rgb | Model::Grey) {
        planner.clip_decoded();
    }
    planner.pack(to, to.has_alpha() && !from.has_alpha(), settings);
    tidy(planner.steps)
}

struct Planner {
    steps: Vec<Step>,
    now: Values,
    /// Whether integer samples may have decoded to RGB outside 0..1.
    needs_clip: bool,
}

impl Planner {
    fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    fn unpack(&mut self, from: &Format, settings: &ColourSettings) {
        match from.sample {
            SampleType::Float => self.push(Step::FromBits),
            SampleType::Half => self.push(Step::FromHalves),
            SampleType::Int if from.bits() < 8 => {
                self.push(Step::WidenToBytes { bits: bit_counts(from), replicate: !settings.zero_low_bits });
            }
            SampleType::Int => {}
        }
    }

    fn pack(&mut self, to: &Format, makes_alpha: bool, settings: &ColourSettings) {
        // Subsampled chroma is filtered before it is rounded.
        let rounding = if to.is_subsampled() { self.steps.pop() } else { None };
        if makes_alpha {
            let in_floats = self.now.in_floats || rounding.is_some();
            self.push(if in_floats { Step::OpaqueFloats } else { Step::OpaqueInts { top: self.now.top[ALPHA] } });
        }
        self.steps.extend(rounding.into_iter().flat_map(|rounding| [Step::SubsampleChroma, rounding]));
        if settings.normalisation.is_some() && to.is_float() {
            self.push(Step::Normalise);
        }
        match to.sample {
            SampleType::Float => self.push(Step::ToBits),
            SampleType::Half => self.push(Step::ToHalves),
            SampleType::Int if to.bits() < 8 => self.push(Step::NarrowFromBytes { bits: bit_counts(to) }),
            SampleType::Int => {}
        }
    }

    /// Returns the depth for the rest of the way.
    fn scale(&mut self, depth: Depth) -> Depth {
        if self.now.model.has_hue() {
            self.decode(Depth::F32);
        }
        self.hold_in_floats();
        self.push(Step::Scale);
        if self.now.model == Model::Yuv {
            return depth;
        }
        // Filtered samples are no longer whole, so OpenCV's integer arithmetic does not apply.
        self.linear(Affine::IDENTITY, Values::plain(self.now.model, Depth::F32));
        Depth::F32
    }

    fn convert(&mut self, to: Values, depth: Depth, to_subsampled: bool) {
        match (self.now.model, to.model) {
            (Model::Yuv, Model::Yuv) if self.now == to && !to_subsampled => {}
            (Model::Rgb | Model::Yuv, Model::Yuv) | (Model::Yuv, Model::Rgb) => self.through_matrices(to),
            (Model::Yuv, Model::Grey) => self.linear(matrices::GREY_TO_RGB, to),
            (from, model) if from == model => self.change_depth(to),
            _ => {
                self.decode(depth);
                self.clip_decoded();
                self.push(Step::Waypoint);
                self.encode(to, depth);
            }
        }
    }

    fn clip_decoded(&mut self) {
        if self.now.in_floats && std::mem::take(&mut self.needs_clip) {
            self.push(Step::Clip);
        }
    }

    /// To full-range RGB at `depth`.
    fn decode(&mut self, depth: Depth) {
        let (model, rgb) = (self.now.model, Values::plain(Model::Rgb, depth));
        if model == Model::Yuv {
            return self.through_matrices(rgb);
        }
        self.change_depth(Values::plain(model, if model.has_hue() { Depth::F32 } else { depth }));
        self.push(Step::Waypoint);
        match (model, self.now.in_floats) {
            (Model::Grey, false) => self.push(Step::GreyToRgb),
            (Model::Grey, true) => self.affine(matrices::GREY_TO_RGB),
            (Model::YCrCb, false) => self.push(Step::YCrCbToRgb { top: rgb.top[0] }),
            (Model::YCrCb, true) => self.affine(matrices::YCRCB_TO_RGB),
            (Model::Xyz, _) => self.xyz_matrix(matrices::XYZ_TO_RGB),
            (Model::Hsv, _) => self.push(Step::HsvToRgb),
            (Model::Hls, _) => self.push(Step::HlsToRgb),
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
                return self.push(Step::RgbToHsvBytes { turn: to.turn });
            }
            (Model::Hsv | Model::Hls, _) => depth = Depth::F32,
            _ => {}
        }
        self.change_depth(Values::plain(Model::Rgb, depth));
        match (to.model, self.now.in_floats) {
            (Model::Grey, false) => self.push(Step::RgbToGrey),
            (Model::Grey, true) => self.affine(matrices::RGB_TO_GREY),
            (Model::YCrCb, false) => self.push(Step::RgbToYCrCb { top: self.now.top[0] }),
            (Model::YCrCb, true) => self.affine(matrices::RGB_TO_YCRCB),
            (Model::Xyz, _) => self.xyz_matrix(matrices::RGB_TO_XYZ),
            (Model::Hsv, _) => self.push(Step::RgbToHsv),
            (Model::Hls, _) => self.push(Step::RgbToHls),
            (Model::Rgb | Model::Yuv | Model::Sums, _) => {}
        }
        self.push(Step::Waypoint);
        self.now = Values::plain(to.model, depth);
        self.change_depth(to);
    }

    /// Between RGB and YUV, or two kinds of YUV, as one matrix.
    fn through_matrices(&mut self, to: Values) {
        if self.now.top[0] == 1 {
            // Otherwise one NaN would turn a pixel green.
            self.push(Step::Clip);
        }
        let to_rgb = self.now.matrix.map_or(Affine::IDENTITY, Affine::inverse);
        self.linear(to_rgb.then(to.matrix.unwrap_or(Affine::IDENTITY)), to);
    }

    /// Within one model.
    fn change_depth(&mut self, to: Values) {
        let from = self.now;
        if from == to {
            return;
        }
        if from.model == Model::YCrCb || from.limited_range != to.limited_range {
            return self.linear(Affine::IDENTITY, to);
        }
        if !from.in_floats && !to.in_floats && !from.model.has_hue() {
            self.push(Step::Rescale { from: from.top, to: to.top });
        } else {
            if !from.in_floats {
                self.divide_by_top();
            }
            if !to.in_floats {
                self.quantise(to);
            }
        }
        self.now = to;
    }

    fn hold_in_floats(&mut self) {
        if !std::mem::replace(&mut self.now.in_floats, true) {
            self.push(Step::ToFloats);
        }
    }

    fn divide_by_top(&mut self) {
        let mut divisors = self.now.top.map(f64::from);
        self.hold_in_floats();
        if self.now.model.has_hue() {
            self.affine(Affine::scaling([360.0 / f64::from(self.now.turn), 1.0, 1.0]));
            self.push(Step::WrapHueOnce);
            divisors[0] = 1.0;
        }
        self.push(Step::Divide(divisors));
    }

    fn quantise(&mut self, to: Values) {
        let (mut unit, mut top) = ([1.0; 4], to.top.map(f64::from));
        if to.model.has_hue() {
            (unit[0], top[0]) = (360.0, to.turn.into());
        }
        self.push(Step::Quantise { unit, top });
        if to.model.has_hue() {
            self.push(Step::WrapWholeHue { turn: to.turn });
        }
    }

    /// Applies `matrix` to the true values, from the samples of one side to those of the other.
    fn linear(&mut self, matrix: Affine, to: Values) {
        self.hold_in_floats();
        let ungain = 1.0 / f64::from(self.now.chroma_gain);
        self.affine(Affine::scaling([1.0, ungain, ungain]));
        self.push(Step::Affine {
            matrix: self.now.encoding().inverse(),
            alpha_gain: 1.0 / f64::from(self.now.top[ALPHA]),
        });
        self.affine(matrix);
        self.affine(to.encoding());
        self.affine(Affine::scaling([1.0 / f64::from(to.top[0]); 3]));
        if !to.in_floats {
            self.quantise(to);
        }
        self.now = to;
    }

    fn affine(&mut self, matrix: Affine) {
        self.push(Step::Affine { matrix, alpha_gain: 1.0 });
    }

    fn xyz_matrix(&mut self, matrix: Affine) {
        if self.now.in_floats {
            self.affine(matrix)
        } else {
            self.push(Step::FixedMatrix { matrix, top: self.now.top[0] })
        }
    }
}

fn bit_counts(format: &Format) -> [u32; 4] {
    format.maxima().map(u32::count_ones)
}

#[cfg(test)]
mod tests {
    use super::super::step::Held;
    use super::*;
    use crate::format::pictures;

    fn frame(format: &str) -> FrameInfo {
        gst::init().unwrap();
        FrameInfo::from_caps(&format!("video/x-raw,width=8,height=8,format={format}").parse::<gst::Caps>().unwrap())
            .unwrap()
    }

    fn names(from: &str, to: &str, arrival: Arrival) -> String {
        let steps = plan(&frame(from), &frame(to), &ColourSettings::default(), arrival).0;
        let name = |step: &Step| format!("{step:?}").split([' ', '(']).next().unwrap().to_owned();
        steps.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_pair_of_formats_has_a_plan_whose_types_fit() {
        gst::init().unwrap();
        let frames: Vec<_> = pictures().iter().map(|format| frame(format.name)).collect();
        for (from, to) in frames.iter().flat_map(|from| frames.iter().map(move |to| (from, to))) {
            let chroma_gain = if from.format.is_subsampled() { 4 } else { 1 };
            for arrival in [Arrival::Read { chroma_gain }, Arrival::Scaled] {
                let steps = plan(from, to, &ColourSettings::default(), arrival);
                let mut signatures = steps.0.iter().filter_map(Step::signature);
                let end = signatures.try_fold(Held::Ints, |held, [takes, gives]| (held == takes).then_some(gives));
                assert_eq!(end, Some(Held::Ints), "{from} to {to}: {steps}");
                assert_eq!(
                    steps.0.contains(&Step::SubsampleChroma),
                    to.format.is_subsampled(),
                    "{from} to {to}: {steps}"
                );
                assert!(!steps.expression().contains("NaN") && !steps.expression().contains("inf"));
            }
        }
    }

    #[test]
    fn common_conversions_take_few_steps() {
        let read = Arrival::Read { chroma_gain: 16 };
        assert_eq!(names("RGB", "BGR", Arrival::AS_STORED), "");
        assert_eq!(names("NV12", "BGRA", read), "ToFloats Affine Quantise OpaqueInts");
        assert_eq!(names("NV12", "HSV", read), "ToFloats Affine Quantise RgbToHsvBytes");
        assert_eq!(names("BGRx", "NV12", Arrival::AS_STORED), "ToFloats Affine SubsampleChroma Quantise");
        assert_eq!(names("NV12", "RGBP_F32LE", Arrival::Scaled), "ToFloats Scale Affine Clip ToBits");
        assert_eq!(names("HSV_F32LE", "RGB", Arrival::Scaled), "FromBits WrapHue HsvToRgb Scale Quantise");
    }
}
