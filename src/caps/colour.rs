//! Choosing a converter's output format, colorimetry and chroma siting.

use gst_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat, VideoInfo,
    VideoTransferFunction,
};

use super::{HDR_FIELDS, choices, formats_of, loss, prefer_chroma_site};
use crate::colour::light::{self, GammaMode, LightSettings, PrimariesMode};
use crate::colour::matrices;
use crate::format::{Format, FrameInfo, Model, default_chroma_site, is_limited};

/// The one of `options` that suits the input best, with its format set.
pub fn choose_format(from: &FrameInfo, light: &LightSettings, options: &gst::Caps) -> Option<gst::Structure> {
    let wants_420 = options.structure(0).is_some_and(leads_with_420);
    let offers = options.iter().flat_map(|option| formats_of(option).into_iter().map(move |format| (option, format)));
    let (option, format) = offers.min_by_key(|(option, format)| {
        let misfit = nearest_offer(&natural_colorimetry(from, light, format, from.height), format, option).0;
        let is_unwanted = misfit.misleads || wants_420 && is_needlessly_fine(&from.format, format);
        (loss::drops_a_kind(&from.format, format), is_unwanted, loss::rank(&from.format, format), misfit)
    })?;
    let mut chosen = option.to_owned();
    chosen.set("format", format.name);
    Some(chosen)
}

/// Lists reach a converter in its own order, finest first, unless their maker insists on another.
/// An encoder that moves plain 4:2:0 to the front names the profile that every player takes.
fn leads_with_420(option: &gst::StructureRef) -> bool {
    formats_of(option)
        .first()
        .is_some_and(|first| first.subsampling == (2, 2) && first.bits() == 8 && !first.has_alpha())
}

/// Whether `to` is YUV beyond 4:2:0 that the input does not bring along.
fn is_needlessly_fine(from: &Format, to: &Format) -> bool {
    let is_kept = from.subsampling == to.subsampling && from.depth() >= to.depth() || !from.is_subsampled();
    to.model == Model::Yuv && to.subsampling.1 == 1 && !(from.model == Model::Yuv && is_kept)
}

/// Sets colorimetry and chroma siting as near to the input's as `chosen` allows. Its format and size are fixed.
pub fn describe_colour(from: &FrameInfo, light: &LightSettings, chosen: &mut gst::StructureRef) {
    let (Some(&format), Ok(height)) = (formats_of(chosen).first(), chosen.get::<i32>("height")) else { return };
    let height = height.cast_unsigned();
    let colorimetry = nearest_offer(&natural_colorimetry(from, light, &format, height), &format, chosen).1;
    if light::is_hdr(&from.colorimetry)
        && colorimetry.parse().is_ok_and(|new| light::differences(&from.colorimetry, &new)[0])
    {
        chosen.remove_fields(HDR_FIELDS);
    }
    chosen.set("colorimetry", colorimetry);
    if format.is_subsampled() {
        let site = if from.format.is_subsampled() { from.chroma_site } else { default_chroma_site(height) };
        prefer_chroma_site(chosen, site);
    }
}

/// What the output has where downstream leaves the choice.
fn natural_colorimetry(from: &FrameInfo, light: &LightSettings, to: &Format, height: u32) -> VideoColorimetry {
    // Eight bits are too few for HDR or a wide gamut, and what takes them seldom reads the label.
    let is_shallow = to.bits() < 10 && !(to.model == Model::Yuv && to.bits() >= from.format.bits());
    let leaves_hdr = is_shallow && light.gamma_mode == GammaMode::Auto && light::is_hdr(&from.colorimetry);
    let leaves_gamut = is_shallow
        && light.primaries_mode == PrimariesMode::Auto
        && (leaves_hdr || !light::is_usual_gamut(&from.colorimetry));
    let transfer = match (
        leaves_hdr || leaves_gamut && light.gamma_mode == GammaMode::Auto && !light::is_sdr(&from.colorimetry),
        to.model,
    ) {
        (true, Model::Yuv) => VideoTransferFunction::Bt709,
        (true, _) => VideoTransferFunction::Srgb,
        (false, _) => from.colorimetry.transfer(),
    };
    let primaries = if leaves_gamut { VideoColorPrimaries::Bt709 } else { from.colorimetry.primaries() };
    let keeps_encoding = from.format.model == to.model && to.model != Model::Grey && !leaves_gamut;
    let usual_matrix = |format| {
        VideoInfo::builder(format, 1, height)
            .build()
            .map_or(VideoColorMatrix::Bt709, |info| info.colorimetry().matrix())
    };
    let matrix = match to.model {
        Model::Yuv if keeps_encoding => from.colorimetry.matrix(),
        Model::Yuv => usual_matrix(VideoFormat::I420),
        Model::Grey => usual_matrix(VideoFormat::Gray8),
        _ => VideoColorMatrix::Rgb,
    };
    let is_limited = if keeps_encoding { from.has_limited_range() } else { to.model == Model::Yuv };
    let range = if is_limited { VideoColorRange::Range16_235 } else { VideoColorRange::Range0_255 };
    VideoColorimetry::new(range, matrix, transfer, primaries)
}

/// How far a colorimetry is from the natural one. Earlier fields outweigh later ones.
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
            changes_of_light: light::differences(offer, natural).map(u8::from).iter().sum(),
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
