//! Formats that no kernel reads or writes pass through GStreamer's own converter, on the host.

use gst_video::prelude::*;
use gst_video::{
    VideoConverter, VideoConverterConfig, VideoCropMeta, VideoFormat, VideoFrameRef, VideoInfo, VideoMeta,
};

use super::applied_crop;
use crate::caps::loss;
use crate::error::{Error, Result, get_or_try};
use crate::format::{Format, FrameInfo, pictures};

pub struct HostConversion {
    from: VideoInfo,
    to: VideoInfo,
    converter: Option<VideoConverter>,
}

fn failed(error: glib::BoolError) -> Error {
    Error::input(format!("GStreamer's converter cannot take the frame: {error}"))
}

/// The same frame in the nearest format that kernels handle.
fn stand_in(caps: &gst::Caps, format: &Format) -> gst::Caps {
    let candidates = pictures().iter().filter(|other| other.standard && other.is_plain());
    let mut caps = caps.clone();
    caps.make_mut()
        .set("format", candidates.min_by_key(|other| loss::rank(format, other)).map_or("AYUV64", |other| other.name));
    caps
}

impl HostConversion {
    /// Returns the frame as kernels read or write it. If its format is not the caps', this also returns the conversion
    /// between the two.
    pub fn if_needed(caps: &gst::Caps, direction: gst::PadDirection) -> Result<(FrameInfo, Option<Self>)> {
        let (info, is_input) = (FrameInfo::from_caps(caps)?, direction == gst::PadDirection::Sink);
        if if is_input { info.format.can_be_read() } else { info.format.can_be_written() } {
            return Ok((info, None));
        }
        let plain = stand_in(caps, &info.format);
        let (from, to) = if is_input { (caps, &plain) } else { (&plain, caps) };
        let [from, to] = [from, to].map(|caps| VideoInfo::from_caps(caps).map_err(failed));
        Ok((FrameInfo::from_caps(&plain)?, Some(Self { from: from?, to: to?, converter: None })))
    }

    /// If the buffer's crop meta marks the picture within a padded frame, the whole padded frame is converted, and the
    /// new buffer gets the same crop meta.
    pub fn convert(&mut self, buffer: &gst::BufferRef, plain: &FrameInfo) -> Result<gst::Buffer> {
        let (meta, crop) = (buffer.meta::<VideoMeta>(), applied_crop(buffer, plain));
        let size = meta.as_ref().filter(|_| crop.is_some()).map(|meta| (meta.width(), meta.height()));
        let [from, to] = [&self.from, &self.to].map(|info| resized(info, size));
        let (from, to) = (from?, to?);
        let is_true = |meta: &VideoMeta| {
            meta.format() == from.format() && meta.width() >= from.width() && meta.height() >= from.height()
        };
        if meta.is_some_and(|meta| !is_true(&meta)) || buffer.size() < from.size() {
            let (size, name) = (buffer.size(), from.name());
            return Err(Error::input(format!(
                "The buffer has {size} bytes, and does not hold the {name} frame of {}",
                from.size()
            )));
        }
        self.converter.take_if(|converter| *converter.in_info() != from);
        let converter =
            get_or_try(&mut self.converter, || VideoConverter::new(&from, &to, Some(unfiltered(&to))).map_err(failed))?;

        let mut converted = gst::Buffer::from_mut_slice(zeros(to.size())?);
        let output = converted.make_mut();
        output.set_video_flags(buffer.video_flags());
        let source = VideoFrameRef::from_buffer_ref_readable(buffer, &from).map_err(failed)?;
        converter.frame_ref(&source, &mut VideoFrameRef::from_buffer_ref_writable(output, &to).map_err(failed)?);
        if let Some(crop) = crop {
            VideoMeta::add_from_info(output, gst_video::VideoFrameFlags::empty(), &to).map_err(failed)?;
            VideoCropMeta::add(output, (crop.x, crop.y, crop.width, crop.height));
        }
        Ok(converted)
    }

    /// Converts progressive frames into one memory, where they lie back to back.
    pub fn convert_all(
        &mut self,
        buffers: impl Iterator<Item = gst::Buffer>,
        plain: &FrameInfo,
    ) -> Result<gst::Memory> {
        let mut all = Vec::new();
        for buffer in buffers {
            all.extend_from_slice(&self.convert(&buffer, plain)?.map_readable().map_err(failed)?);
        }
        Ok(gst::Memory::from_mut_slice(all))
    }
}

fn zeros(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| Error::input(format!("The host is out of memory for {size} bytes")))?;
    bytes.resize(size, 0);
    Ok(bytes)
}

fn resized(info: &VideoInfo, size: Option<(u32, u32)>) -> Result<VideoInfo> {
    let Some((width, height)) = size else { return Ok(info.clone()) };
    let colorimetry = info.colorimetry();
    let builder = VideoInfo::builder(info.format(), width, height).interlace_mode(info.interlace_mode());
    builder.colorimetry(&colorimetry).chroma_site(info.chroma_site()).build().map_err(failed)
}

/// Has GStreamer's converter only rearrange samples. A palette keeps the default dither, which its few colours need.
fn unfiltered(to: &VideoInfo) -> VideoConverterConfig {
    let mut config = VideoConverterConfig::new();
    config.set_chroma_mode(gst_video::VideoChromaMode::None);
    if to.format() != VideoFormat::Rgb8p {
        config.set_dither_method(gst_video::VideoDitherMethod::None);
    }
    config
}
