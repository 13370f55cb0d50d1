//! Every format that the plugin knows.

use gst_video::{VideoFormat, VideoFormatInfo};
use once_cell::sync::Lazy;

use super::{ALPHA, Channel, Format, Model};

/// What videoconvert takes on GStreamer 1.22, less tiled, paletted and bit-packed layouts.
/// Deep formats come first, since a source that may choose takes the first that it has.
const STANDARD: &str = "\
    AYUV64 ARGB64 ARGB64_LE ABGR64_LE RGBA64_LE BGRA64_LE ARGB64_BE ABGR64_BE RGBA64_BE BGRA64_BE \
    GBRA_12LE GBRA_12BE Y412_LE Y412_BE A444_10LE A444_10BE GBRA_10LE GBRA_10BE A422_10LE A422_10BE \
    A420_10LE A420_10BE RGB10A2_LE BGR10A2_LE Y410 RGBA BGRA ARGB ABGR GBRA AYUV VUYA A420 AV12 \
    Y444_16LE Y444_16BE v216 P016_LE P016_BE Y444_12LE Y444_12BE GBR_12LE GBR_12BE I422_12LE \
    I422_12BE Y212_LE Y212_BE I420_12LE I420_12BE P012_LE P012_BE Y444_10LE Y444_10BE GBR_10LE \
    GBR_10BE r210 I422_10LE I422_10BE Y210 I420_10LE I420_10BE P010_10LE P010_10BE \
    RGB BGR RGBx BGRx xRGB xBGR RGBP BGRP GBR Y444 NV24 IYU2 v308 Y42B NV16 NV61 YUY2 UYVY YVYU \
    VYUY I420 YV12 NV12 NV21 Y41B YUV9 YVU9 RGB16 BGR16 RGB15 BGR15 GRAY16_LE GRAY16_BE GRAY8";

/// Formats that hold a colour at each pixel: GStreamer's own, then the added ones.
pub fn pictures() -> &'static [Format] {
    static PICTURES: Lazy<Vec<Format>> =
        Lazy::new(|| STANDARD.split_whitespace().map(standard).chain(added()).collect());
    &PICTURES
}

/// Formats of integral images.
pub fn tables() -> &'static [Format] {
    static TABLES: Lazy<Vec<Format>> = Lazy::new(|| {
        let mut tables: Vec<Format> = Vec::new();
        for picture in pictures().iter().filter(|picture| picture.can_be_summed()) {
            for (suffix, bits) in [("U32LE", 32), ("U64LE", 64), ("F64LE", 64), ("F32LE", 32)] {
                let name = format!("{}_SUM_{suffix}", picture.table_prefix());
                if tables.iter().all(|table| table.name != name) {
                    let table = interleaved(name, Model::Sums, &picture.summed_channels().places(), bits);
                    tables.push(Format { float: suffix.starts_with('F'), ..table });
                }
            }
        }
        tables
    });
    &TABLES
}

impl Format {
    pub fn can_be_summed(&self) -> bool {
        self.model == Model::Yuv || self.has_whole_samples()
    }

    /// The channel order that names this format's integral images.
    pub fn table_prefix(&self) -> String {
        let letters = match self.model {
            Model::Rgb => ["R", "G", "B", "A"],
            Model::YCrCb => ["Y", "Cr", "Cb", "A"],
            Model::Xyz => ["X", "Y", "Z", "A"],
            Model::Hsv => ["H", "S", "V", "A"],
            Model::Hls => ["H", "L", "S", "A"],
            Model::Grey | Model::Yuv | Model::Sums => return "GRAY".into(),
        };
        let mut named: Vec<_> = self.places().into_iter().zip(letters).collect();
        named.sort_unstable();
        named.into_iter().map(|(_, letter)| letter).collect()
    }

    /// How many channels are stored before each one.
    fn places(&self) -> Vec<u32> {
        let address = |channel: &Channel| (channel.plane, channel.offset);
        let before = |channel| self.channels().iter().filter(|other| address(other) < address(channel)).count();
        self.channels().iter().map(|channel| before(channel) as u32).collect()
    }
}

fn standard(name: &'static str) -> Format {
    let info = VideoFormatInfo::from_format(VideoFormat::from_string(name));
    let unit_bytes = match (info.depth()[0], info.pixel_stride()[0]) {
        (8, _) => 1,
        (10, 4) if name != "Y210" => 4,
        _ => 2,
    };
    let mut format = Format {
        name,
        model: match (info.is_gray(), info.is_yuv()) {
            (true, _) => Model::Grey,
            (_, true) => Model::Yuv,
            _ => Model::Rgb,
        },
        standard: true,
        float: false,
        unit_bytes,
        big_endian: name.ends_with("BE") || name == "r210",
        subsampling: match info.n_components() {
            1 => (1, 1),
            _ => (1 << info.w_sub()[1], 1 << info.h_sub()[1]),
        },
        turn: 0,
        slots: Default::default(),
        channel_count: info.n_components() as usize,
        padded: name.contains('x'),
    };
    for (index, slot) in format.slots.iter_mut().enumerate().take(format.channel_count) {
        *slot = Channel {
            plane: info.plane()[index] as usize,
            // Rounding up mends the P010 family, which gives V's offset in samples.
            offset: info.poffset()[index].div_ceil(unit_bytes),
            step: info.pixel_stride()[index] as u32 / unit_bytes,
            shift: info.shift()[index],
            bits: info.depth()[index],
        };
    }
    if format.padded {
        let offset = if name.starts_with('x') { 0 } else { 3 };
        format.slots[ALPHA] = Channel { offset, ..format.slots[0] };
    }
    if let Some(places) = corrected_places(name) {
        for (slot, (offset, shift)) in format.slots.iter_mut().zip(places) {
            (slot.offset, slot.shift) = (offset, shift);
        }
    }
    format
}

/// Each channel's offset and shift, where `VideoFormatInfo` is wrong or silent.
fn corrected_places(name: &str) -> Option<[(u32, u32); 4]> {
    let shifts = |shifts: [u32; 4]| shifts.map(|shift| (0, shift));
    Some(match name {
        "BGR16" => shifts([0, 5, 11, 0]),
        "BGR15" => shifts([0, 5, 10, 0]),
        "r210" | "BGR10A2_LE" => shifts([20, 10, 0, 30]),
        "RGB10A2_LE" => shifts([0, 10, 20, 30]),
        "Y410" => shifts([10, 0, 20, 30]),
        "VYUY" => [1, 2, 0, 0].map(|offset| (offset, 0)),
        "Y210" => [0, 1, 3, 0].map(|offset| (offset, 6)),
        "Y212_LE" | "Y212_BE" => [0, 1, 3, 0].map(|offset| (offset, 4)),
        "Y412_LE" | "Y412_BE" => [1, 0, 2, 3].map(|offset| (offset, 4)),
        _ => return None,
    })
}

/// `places` gives each channel's position in the pixel.
fn interleaved(name: String, model: Model, places: &[u32], bits: u32) -> Format {
    let units = bits.div_ceil(32);
    let mut slots = [Channel::default(); 4];
    for (slot, place) in slots.iter_mut().zip(places) {
        let step = places.len() as u32 * units;
        *slot = Channel { offset: place * units, step, bits, ..Channel::default() };
    }
    Format {
        turn: match (model.has_hue(), bits, name.ends_with("_FULL")) {
            (false, ..) => 0,
            (_, 32, _) => 360,
            (.., true) => 256,
            _ => 180,
        },
        name: name.leak(),
        model,
        standard: false,
        float: bits == 32,
        unit_bytes: bits / units / 8,
        big_endian: false,
        subsampling: (1, 1),
        slots,
        channel_count: places.len(),
        padded: false,
    }
}

fn added() -> Vec<Format> {
    let rgb = |name: &str, places, bits| interleaved(name.into(), Model::Rgb, places, bits);
    let mut planar = rgb("RGBP_F32LE", &[0, 0, 0], 32);
    for (plane, slot) in planar.slots.iter_mut().enumerate() {
        (slot.plane, slot.step) = (plane, 1);
    }
    let mut argb1555 = Format { name: "ARGB1555", standard: false, channel_count: 4, ..standard("RGB15") };
    argb1555.slots[ALPHA] = Channel { shift: 15, bits: 1, ..argb1555.slots[0] };
    let mut formats = vec![
        rgb("RGBA_F32LE", &[0, 1, 2, 3], 32),
        rgb("BGRA_F32LE", &[2, 1, 0, 3], 32),
        rgb("RGB_F32LE", &[0, 1, 2], 32),
        rgb("BGR_F32LE", &[2, 1, 0], 32),
        planar,
        rgb("RGB48_LE", &[0, 1, 2], 16),
        rgb("BGR48_LE", &[2, 1, 0], 16),
        argb1555,
        interleaved("GRAY_F32LE".into(), Model::Grey, &[0], 32),
    ];
    let models = [("YCrCb", Model::YCrCb), ("XYZ", Model::Xyz), ("HSV", Model::Hsv), ("HLS", Model::Hls)];
    for (stem, model) in models {
        let other = if model.has_hue() { ("_FULL", 8) } else { ("_16LE", 16) };
        for (suffix, bits) in [("", 8), other, ("_F32LE", 32)] {
            formats.push(interleaved(format!("{stem}{suffix}"), model, &[0, 1, 2], bits));
            formats.push(interleaved(format!("{stem}A{suffix}"), model, &[0, 1, 2, 3], bits));
        }
    }
    formats
}
