//! The colour fields of caps, with the defaults for those that are absent or unknown.

use glib::translate::IntoGlib;
use gst_video::{
    VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat, VideoInfo,
};

use super::Model;

/// HDR metadata outside this range of nits is a mistake, such as a value in the wrong unit or a placeholder.
const PLAUSIBLE_PEAKS: std::ops::RangeInclusive<f64> = 5.0..=10_000.0;

/// What GStreamer assumes when caps name no colorimetry.
pub fn default_colorimetry(format: VideoFormat, height: u32) -> VideoColorimetry {
    let info = VideoInfo::builder(format, 1, height.min(super::MAX_SIDE)).build();
    info.expect("a frame of one column is never too large").colorimetry()
}

/// `parsed` is `VideoInfo`'s reading of the caps, which discards all four fields when it dislikes the matrix.
/// Here the other three are kept: cameras label full-range video as `1:0:0:0`.
pub(super) fn colorimetry(
    structure: &gst::StructureRef,
    model: Model,
    height: u32,
    parsed: VideoColorimetry,
) -> VideoColorimetry {
    let named = structure.get::<&str>("colorimetry").ok().and_then(|text| text.parse::<VideoColorimetry>().ok());
    let Some(named) = named else { return parsed };
    let matrix = match (model, named.matrix(), named.primaries()) {
        (Model::Yuv, VideoColorMatrix::Unknown, VideoColorPrimaries::Bt2020) => VideoColorMatrix::Bt2020,
        (Model::Yuv, VideoColorMatrix::Unknown, _) => default_colorimetry(VideoFormat::I420, height).matrix(),
        // YUV with an RGB matrix has kept the label of what it was converted from, so none of it can be trusted.
        (Model::Yuv, VideoColorMatrix::Rgb, _) => return default_colorimetry(VideoFormat::I420, height),
        (Model::Yuv, matrix, _) => matrix,
        _ => parsed.matrix(),
    };
    VideoColorimetry::new(named.range(), matrix, named.transfer(), named.primaries())
}

/// The content's peak luminance in nits: MaxCLL, else the mastering display's maximum.
pub(super) fn peak(caps: &gst::CapsRef) -> Option<f64> {
    let content =
        gst_video::VideoContentLightLevel::from_caps(caps).map(|level| f64::from(level.max_content_light_level()));
    let display = gst_video::VideoMasteringDisplayInfo::from_caps(caps)
        .map(|display| f64::from(display.max_display_mastering_luminance()) / 1e4);
    [content, display].into_iter().flatten().find(|nits| PLAUSIBLE_PEAKS.contains(nits))
}

/// The x and y of red, green, blue and white. Unknown primaries are BT.709's.
pub fn chromaticities(primaries: VideoColorPrimaries) -> [[f64; 2]; 4] {
    let known = if primaries == VideoColorPrimaries::Unknown { VideoColorPrimaries::Bt709 } else { primaries };
    // SAFETY: GStreamer returns a static entry, or null for primaries that it does not know.
    match unsafe { gst_video::ffi::gst_video_color_primaries_get_info(known.into_glib()).as_ref() } {
        // GStreamer has 0 for the thirds of SMPTE 428's white.
        Some(of) => {
            [[of.Rx, of.Ry], [of.Gx, of.Gy], [of.Bx, of.By], if of.Wy > 0.0 { [of.Wx, of.Wy] } else { [1.0 / 3.0; 2] }]
        }
        None => chromaticities(VideoColorPrimaries::Bt709),
    }
}

/// YUV of unknown range is limited.
pub fn is_limited(model: Model, colorimetry: &VideoColorimetry) -> bool {
    match (model, colorimetry.range()) {
        (Model::Yuv, range) => range != VideoColorRange::Range0_255,
        (Model::Rgb | Model::Grey, range) => range == VideoColorRange::Range16_235,
        _ => false,
    }
}

/// `VideoInfo` in 1.22 ignores the field when caps have no colorimetry, and has no default when they do.
pub(super) fn chroma_site(structure: &gst::StructureRef, height: u32) -> VideoChromaSite {
    let named = structure.get::<&str>("chroma-site").ok().and_then(|name| name.parse().ok());
    named.unwrap_or(default_chroma_site(height))
}

pub fn default_chroma_site(height: u32) -> VideoChromaSite {
    if height > 576 { VideoChromaSite::H_COSITED } else { VideoChromaSite::NONE }
}
