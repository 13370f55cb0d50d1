//! Choosing a converter's output format, colorimetry and chroma siting.

use gst_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat, VideoTransferFunction,
};

use super::{HDR_FIELDS, best_offer, choices, formats_of, loss, prefer_chroma_site};
use crate::colour::light::{self, GammaMode, LightSettings, PrimariesMode};
use crate::colour::matrices;
use crate::format::{Format, FrameInfo, Model, default_chroma_site, default_colorimetry, is_limited};

/// Chooses the output's colour fields for one input.
pub struct ColourChoice<'a> {
    from: &'a FrameInfo,
    light: &'a LightSettings,
    must_tone_map: bool,
}

impl<'a> ColourChoice<'a> {
    /// `preferred` is the first structure that downstream offers.
    pub fn new(from: &'a FrameInfo, light: &'a LightSettings, preferred: &gst::StructureRef) -> Self {
        // playbin and `videoconvert ! sink` list the sink's own formats first, and then anything. videoconvert would
        // take HDR and only relabel it, so an 8-bit sink has to be recognised by that first structure.
        let must_tone_map = light.gamma_mode == GammaMode::Auto
            && light::is_hdr(&from.colorimetry)
            && !preferred.has_field("colorimetry")
            && formats_of(preferred).iter().all(|format| format.bits() <= 8);
        Self { from, light, must_tone_map }
    }

    /// Whether HDR input has to become SDR, even if downstream would also accept it as it is.
    pub fn must_tone_map(&self) -> bool {
        self.must_tone_map
    }

    /// The one of `options` that suits the input best, with its format set.
    pub fn choose_format(&self, options: &gst::Caps) -> Option<gst::Structure> {
        let (from, wants_420) = (&self.from.format, options.structure(0).is_some_and(leads_with_420));
        best_offer(options, |index, option, format| {
            let misfit = nearest_offer(&self.natural_colorimetry(format, self.from.height), format, option).0;
            let is_unwanted = misfit.misleads || wants_420 && is_needlessly_fine(from, format);
            let is_not_the_sinks = self.must_tone_map && index > 0;
            (loss::drops_a_kind(from, format), is_not_the_sinks, is_unwanted, loss::rank(from, format), misfit)
        })
    }

    /// Sets colorimetry and chroma siting as near to the input's as `chosen` allows. Its format and size are fixed.
    pub fn describe(&self, chosen: &mut gst::StructureRef) {
        let (Some(&format), Ok(height)) = (formats_of(chosen).first(), chosen.get::<i32>("height")) else { return };
        let (from, height) = (self.from, height.cast_unsigned());
        let colorimetry = nearest_offer(&self.natural_colorimetry(&format, height), &format, chosen).1;
        if light::is_hdr(&from.colorimetry)
            && colorimetry.parse().is_ok_and(|new| light::transfers_differ(&from.colorimetry, &new))
        {
            chosen.remove_fields(HDR_FIELDS);
        }
        chosen.set("colorimetry", colorimetry);
        if format.is_subsampled() {
            let site = if from.format.is_subsampled() { from.chroma_site } else { default_chroma_site(height) };
            prefer_chroma_site(chosen, site);
        }
    }

    /// Whether whatever reads this format expects SDR with BT.709 primaries, and is unlikely to read the label.
    fn expects_sdr(&self, to: &Format) -> bool {
        let from = &self.from.format;
        let is_shallow = to.bits() < 10 && !(to.model == Model::Yuv && to.bits() >= from.bits());
        let is_tensor = to.is_float() && !from.is_float();
        self.must_tone_map || is_shallow || is_tensor || to.model.is_cie()
    }

    /// What the output has where downstream leaves the choice.
    fn natural_colorimetry(&self, to: &Format, height: u32) -> VideoColorimetry {
        let (from, expects_sdr) = (&self.from.colorimetry, self.expects_sdr(to));
        let may_convert_transfer = expects_sdr && self.light.gamma_mode == GammaMode::Auto;
        let leaves_hdr = may_convert_transfer && light::is_hdr(from);
        let leaves_gamut = expects_sdr
            && self.light.primaries_mode == PrimariesMode::Auto
            && (leaves_hdr || !light::is_usual_gamut(from));
        // Linear and logarithmic video stay as they are, except for Lab and Luv, which are computed from sRGB.
        let becomes_sdr =
            leaves_hdr || may_convert_transfer && !light::is_sdr(from) && (leaves_gamut || to.model.is_cie());
        let transfer = match (becomes_sdr, to.model) {
            (true, Model::Yuv) => VideoTransferFunction::Bt709,
            (true, _) => VideoTransferFunction::Srgb,
            (false, _) => from.transfer(),
        };
        let primaries = if leaves_gamut { VideoColorPrimaries::Bt709 } else { from.primaries() };

        let keeps_encoding = self.from.format.model == to.model && !leaves_gamut;
        let matrix = match to.model {
            Model::Yuv if leaves_hdr => VideoColorMatrix::Bt709,
            Model::Yuv if keeps_encoding => from.matrix(),
            Model::Yuv => default_colorimetry(VideoFormat::I420, height).matrix(),
            Model::Grey => default_colorimetry(VideoFormat::Gray8, height).matrix(),
            _ => VideoColorMatrix::Rgb,
        };
        let is_limited = if keeps_encoding { self.from.has_limited_range() } else { to.model == Model::Yuv };
        let range = if is_limited { VideoColorRange::Range16_235 } else { VideoColorRange::Range0_255 };
        VideoColorimetry::new(range, matrix, transfer, primaries)
    }
}

/// Downstream's lists normally come back in the converter's own order, finest first. An encoder that moves plain 4:2:0
/// to the front does so because that is the profile which every player takes.
fn leads_with_420(option: &gst::StructureRef) -> bool {
    formats_of(option)
        .first()
        .is_some_and(|first| first.subsampling == (2, 2) && first.bits() == 8 && !first.has_alpha())
}

/// Whether `to` is YUV with finer chroma than 4:2:0, although the input is not in such a format itself.
fn is_needlessly_fine(from: &Format, to: &Format) -> bool {
    let is_kept = from.subsampling == to.subsampling && from.depth() >= to.depth() || !from.is_subsampled();
    to.model == Model::Yuv && to.subsampling.1 == 1 && !(from.model == Model::Yuv && is_kept)
}

/// How far a colorimetry is from the one that would be chosen freely. Earlier fields outweigh later ones.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    /// Most readers would get such a frame wrong: YUV without a YUV matrix, or newly limited RGB or grey.
    misleads: bool,
    changes_of_light: u8,
    /// In millionths of full scale.
    change_of_samples: u32,
    changes_of_label: u8,
}

impl Misfit {
    fn of(offer: &VideoColorimetry, natural: &VideoColorimetry, model: Model) -> Self {
        let [offered, wanted] = [offer, natural].map(|side| matrices::encoding(model, side).0);
        let weights = offered.as_flattened().iter().zip(wanted.as_flattened());
        let same_curve = offer.transfer() == natural.transfer();
        let same_gamut = offer.primaries() == natural.primaries();
        Self {
            misleads: match model {
                Model::Yuv => offer.matrix().kr_kb().is_err(),
                _ => is_limited(model, offer) && !is_limited(model, natural),
            },
            changes_of_light: u8::from(light::transfers_differ(offer, natural))
                + u8::from(light::gamuts_differ(offer, natural)),
            change_of_samples: (1e6 * weights.map(|(a, b)| (a - b).abs()).sum::<f64>()) as u32,
            changes_of_label: [
                same_curve,
                same_gamut,
                offer.range() == natural.range(),
                offer.matrix() == natural.matrix(),
            ]
            .map(|same| u8::from(!same))
            .iter()
            .sum(),
        }
    }
}

fn nearest_offer(natural: &VideoColorimetry, to: &Format, option: &gst::StructureRef) -> (Misfit, String) {
    let offers = choices(option, "colorimetry").iter().filter_map(|offer| offer.get::<String>().ok());
    let judged = offers.map(|text| match text.parse() {
        Ok(offer) => (Misfit::of(&offer, natural, to.model), text),
        Err(_) => (Misfit { misleads: true, changes_of_light: u8::MAX, ..Misfit::default() }, text),
    });
    judged.min_by(|a, b| a.0.cmp(&b.0)).unwrap_or_else(|| (Misfit::default(), natural.to_string()))
}
