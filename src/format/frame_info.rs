//! What fixed caps say about a frame, for every format. `VideoInfo` refuses the added ones.

use std::fmt;

use gst_video::{
    VideoChromaSite, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFieldOrder, VideoFormat, VideoInfo,
    VideoInterlaceMode, VideoMeta,
};

use super::colorimetry::{chroma_site, colorimetry, is_limited, peak};
use super::{Format, PerPlane};
use crate::error::{Error, Result, require};

/// The longest side of an input frame.
pub const MAX_SIDE: u32 = 32_768;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlaneLayout {
    pub offset: usize,
    /// Negative for a picture stored bottom-up.
    pub stride: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FrameInfo {
    pub format: Format,
    pub width: u32,
    pub height: u32,
    /// A pixel's width and height.
    pub pixel_aspect: (u32, u32),
    pub colorimetry: VideoColorimetry,
    pub chroma_site: VideoChromaSite,
    pub interlace_mode: VideoInterlaceMode,
    pub field_order: VideoFieldOrder,
    /// With `interlace-mode=alternate`, the height of the whole frame. Each buffer then holds one field, which the
    /// other fields here describe as a progressive picture of half as many rows.
    pub field_of: Option<u32>,
    /// The brightest that HDR metadata says a pixel is, in nits.
    pub peak: Option<f64>,
    /// The default layout, which holds unless a buffer has a `VideoMeta`.
    pub planes: PerPlane<PlaneLayout>,
    pub size: usize,
}

impl FrameInfo {
    pub fn from_caps(caps: &gst::CapsRef) -> Result<Self> {
        let not_understood = || Error::input(format!("These caps do not describe a frame: {caps}"));
        let structure = caps.structure(0).filter(|_| caps.is_fixed()).ok_or_else(not_understood)?;
        let format = format_of(structure).ok_or_else(not_understood)?;
        let side = |name| structure.get::<i32>(name).ok().filter(|&side| side > 0).map(i32::cast_unsigned);
        let (width, height) = side("width").zip(side("height")).ok_or_else(not_understood)?;
        // Outputs may be larger than inputs. This bound only keeps strides within 32 bits.
        require!(width.max(height) <= 1 << 25, "{}", too_large(width, height));

        let mut described = caps.to_owned();
        if let Some(known) = described.make_mut().structure_mut(0).filter(|_| !format.standard) {
            known.set_name("video/x-raw");
            known.set("format", if format.channels().len() == 1 { "GRAY8" } else { "RGB" });
            known.set("width", 1);
        }
        let field_of = (structure.get("interlace-mode") == Ok("alternate")).then_some(height);
        let packed = Self::packed(format, width, field_of.map_or(height, |height| height.div_ceil(2)));
        let video = VideoInfo::from_caps(&described).map_err(|_| {
            // GStreamer's own estimate of the size leaves subsampling out.
            let pixel_bytes = format.channels().iter().map(|channel| channel.bits).sum::<u32>().div_ceil(8);
            match u64::from(pixel_bytes) * u64::from(width.next_multiple_of(128)) * u64::from(height) {
                size @ 0xf000_0000.. => {
                    Error::input(format!("GStreamer counts a {packed} frame as {size} bytes, and its limit is 4 GiB"))
                }
                _ => not_understood(),
            }
        })?;
        let mut info = Self {
            pixel_aspect: match (video.par().numer(), video.par().denom()) {
                (across @ 1.., down @ 1..) => (across.cast_unsigned(), down.cast_unsigned()),
                _ => (1, 1),
            },
            colorimetry: colorimetry(structure, format.model, height, video.colorimetry()),
            field_order: video.field_order(),
            chroma_site: if format.is_subsampled() { chroma_site(structure, height) } else { VideoChromaSite::NONE },
            interlace_mode: if field_of.is_some() { VideoInterlaceMode::Progressive } else { video.interlace_mode() },
            field_of,
            peak: peak(caps),
            ..packed
        };
        if format.standard {
            let layouts = video.offset().iter().zip(video.stride());
            info.planes = layouts.map(|(&offset, &stride)| PlaneLayout { offset, stride }).collect();
            info.size = video.size();
        }
        Ok(info)
    }

    /// A progressive, full-range frame in the layout of the added formats.
    pub fn packed(format: Format, width: u32, height: u32) -> Self {
        let mut size = 0;
        let planes = (0..format.plane_count())
            .map(|plane| {
                // bayer2rgb rounds the pixels up, and not the bytes.
                let stride = format
                    .row_bytes(plane, if format.is_bayer() { width.next_multiple_of(4) } else { width })
                    .next_multiple_of(4);
                let offset = size;
                size += stride * format.rows(plane, height, false) as usize;
                PlaneLayout { offset, stride: stride as i32 }
            })
            .collect();
        Self {
            format,
            width,
            height,
            pixel_aspect: (1, 1),
            colorimetry: VideoColorimetry::new(
                VideoColorRange::Range0_255,
                gst_video::VideoColorMatrix::Rgb,
                gst_video::VideoTransferFunction::Unknown,
                VideoColorPrimaries::Unknown,
            ),
            chroma_site: VideoChromaSite::NONE,
            interlace_mode: VideoInterlaceMode::Progressive,
            field_order: VideoFieldOrder::Unknown,
            field_of: None,
            peak: None,
            planes,
            size,
        }
    }

    /// Checks an input's size against the limit. It comes before other checks, so that the error names the real cause.
    pub fn check_sides(caps: &gst::CapsRef) -> Result<()> {
        let side = |name| caps.structure(0).and_then(|fields| fields.get::<i32>(name).ok()).unwrap_or(0).max(0);
        let [width, height] = ["width", "height"].map(|name| side(name).cast_unsigned());
        require!(width.max(height) <= MAX_SIDE, "{}", too_large(width, height));
        Ok(())
    }

    pub fn sides(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    /// The size that the caps give. It is twice as high as `sides()` where each buffer holds one field.
    pub fn picture_size(&self) -> (u32, u32) {
        (self.width, self.field_of.unwrap_or(self.height))
    }

    pub fn may_be_interlaced(&self) -> bool {
        self.interlace_mode != VideoInterlaceMode::Progressive
    }

    pub fn rows(&self, plane: usize) -> u32 {
        self.format.rows(plane, self.height, self.may_be_interlaced())
    }

    pub fn colorimetry_with_full_range(&self) -> VideoColorimetry {
        let named = &self.colorimetry;
        VideoColorimetry::new(VideoColorRange::Range0_255, named.matrix(), named.transfer(), named.primaries())
    }

    pub fn has_limited_range(&self) -> bool {
        is_limited(self.format.model, &self.colorimetry) && !self.format.is_bayer()
    }

    /// The buffer's video meta. Cameras attach one to Bayer frames too, but it has no planes and says nothing.
    pub fn video_meta<'a>(&self, buffer: &'a gst::BufferRef) -> Option<gst::MetaRef<'a, VideoMeta>> {
        buffer.meta::<VideoMeta>().filter(|meta| meta.n_planes() > 0 || !self.format.is_bayer())
    }

    /// Bayer has no agreed stride, and cameras do not signal theirs. It is the buffer's size over its height where that
    /// gives whole samples and holds a row, and otherwise `bayer2rgb`'s.
    fn bayer_stride(&self, size: usize) -> Option<i32> {
        let (stride, unit) = (size / self.height as usize, self.format.unit_bytes as usize);
        let fits = size.is_multiple_of(unit * self.height as usize) && stride >= self.format.row_bytes(0, self.width);
        stride.try_into().ok().filter(|_| fits)
    }

    /// Where the planes of this buffer lie. They are not yet checked against its size.
    pub fn layout_of(&self, buffer: &gst::BufferRef) -> Result<PerPlane<PlaneLayout>> {
        let Some(meta) = self.video_meta(buffer) else {
            let mut planes = self.planes.clone();
            if self.format.is_bayer() {
                planes[0].stride = self.bayer_stride(buffer.size()).unwrap_or(planes[0].stride);
            }
            return Ok(planes);
        };
        let same_format = !self.format.standard || meta.format() == VideoFormat::from_string(self.format.name);
        require!(
            same_format && meta.n_planes() as usize == self.planes.len(),
            "The buffer's video meta says {} in {} planes, but the caps say {} in {}",
            format!("{:?}", meta.format()).to_uppercase(),
            meta.n_planes(),
            self.format.name,
            self.planes.len()
        );
        let layouts = meta.offset().iter().zip(meta.stride());
        Ok(layouts.map(|(&offset, &stride)| PlaneLayout { offset, stride }).collect())
    }
}

/// The format that the caps name. Some industrial cameras call all deep Bayer `rggb16` or the like, and may give the
/// bits that are used and their byte order in fields of their own.
fn format_of(structure: &gst::StructureRef) -> Option<Format> {
    let name: &str = structure.get("format").ok()?;
    let format = Format::by_name(name)?;
    let Some(pattern) = name.strip_suffix("16").filter(|_| format.is_bayer()) else { return Some(format) };
    let order = if structure.get("endianness") == Ok(4321) { "be" } else { "le" };
    Format::by_name(&format!("{pattern}{}{order}", structure.get::<i32>("bpp").unwrap_or(16)))
}

fn too_large(width: u32, height: u32) -> String {
    format!("The frame is {width}x{height}, and a side may be at most {MAX_SIDE}")
}

impl fmt::Display for FrameInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{} {}", self.width, self.height, self.format.name)
    }
}
