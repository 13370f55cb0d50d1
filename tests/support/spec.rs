//! What a format's name means.

use gst_video::{VideoFormat, VideoFormatInfo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Model {
    Grey,
    Rgb,
    Yuv,
    YCrCb,
    Xyz,
    Hsv,
    Hls,
    Lab,
    Luv,
    Table,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub model: Model,
    /// For each channel in the model's order, then alpha.
    pub bits: Vec<u32>,
    pub float: bool,
    pub hue_range: f64,
    pub subsampling: (usize, usize),
    /// `None` for an added format.
    pub standard: Option<VideoFormatInfo>,
    /// In an added format, each channel's position within the pixel.
    pub places: Vec<usize>,
}

impl Spec {
    pub fn of(name: &str) -> Self {
        let format = VideoFormat::from_string(name);
        if format == VideoFormat::Unknown || name.contains("_F") {
            return Self::added(name);
        }
        let info = VideoFormatInfo::from_format(format);
        let model = [(info.is_gray(), Model::Grey), (info.is_yuv(), Model::Yuv), (true, Model::Rgb)];
        Self {
            name: name.into(),
            model: model.into_iter().find(|(is, _)| *is).unwrap().1,
            bits: if info.has_palette() { vec![8; 4] } else { info.depth().to_vec() },
            float: false,
            hue_range: 0.0,
            subsampling: if info.is_yuv() { (1 << info.w_sub()[1], 1 << info.h_sub()[1]) } else { (1, 1) },
            standard: Some(info),
            places: Vec::new(),
        }
    }

    fn added(name: &str) -> Self {
        let stem = name.split('_').next().unwrap().trim_end_matches(|c: char| c.is_ascii_digit() || c == 'P');
        let stem = stem.replace("GRAY", "Y").replace("Cr", "U").replace("Cb", "W");
        let orders = [
            ("YUWA", Model::YCrCb),
            ("XYZA", Model::Xyz),
            ("HSVA", Model::Hsv),
            ("HLSA", Model::Hls),
            ("RGBA", Model::Rgb),
            ("LabA", Model::Lab),
            ("LuvA", Model::Luv),
        ];
        let (order, model) = orders.into_iter().find(|(order, _)| stem.chars().all(|c| order.contains(c))).unwrap();
        let places: Vec<usize> = order.chars().filter_map(|letter| stem.find(letter)).collect();
        let has = |part: &str| name.contains(part);
        let bits = [("64LE", 64), ("32LE", 32), ("16LE", 16), ("48", 16)].into_iter().find(|(part, _)| has(part));
        let float = has("_F16") || has("_F32") || has("_F64");
        Self {
            name: name.into(),
            model: [(has("_SUM_"), Model::Table), (places.len() == 1, Model::Grey), (true, model)]
                .into_iter()
                .find(|(is, _)| *is)
                .unwrap()
                .1,
            bits: if has("1555") { vec![5, 5, 5, 1] } else { vec![bits.map_or(8, |(_, bits)| bits); places.len()] },
            float,
            hue_range: [(float, 360.0), (has("_FULL"), 256.0), (true, 180.0)]
                .into_iter()
                .find(|(is, _)| *is)
                .unwrap()
                .1,
            subsampling: (1, 1),
            standard: None,
            places,
        }
    }

    pub fn channels(&self) -> usize {
        self.bits.len()
    }

    /// Whether samples lie in tiles, behind a palette, or at uneven steps.
    pub fn is_packed(&self) -> bool {
        self.standard.is_some_and(|info| info.is_tiled() || info.has_palette() || info.pixel_stride()[0] == 0)
    }

    /// Packed formats, Lab and Luv are checked apart from the rest.
    pub fn is_plain(&self) -> bool {
        !self.is_packed() && !matches!(self.model, Model::Lab | Model::Luv)
    }

    pub fn has_hue(&self) -> bool {
        matches!(self.model, Model::Hsv | Model::Hls)
    }

    pub fn top(&self, channel: usize) -> f64 {
        if self.float { 1.0 } else { 2f64.powi(self.bits[channel] as i32) - 1.0 }
    }

    /// 8, 16 or 32.
    pub fn depth(&self) -> u32 {
        if self.float { 32 } else { self.bits[0].next_power_of_two().max(8) }
    }

    pub fn subsampling_of(&self, channel: usize) -> (usize, usize) {
        if channel == 1 || channel == 2 { self.subsampling } else { (1, 1) }
    }
}
