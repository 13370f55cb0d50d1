//! Frames as real cameras and decoders push them: their caps, strides and metas, from their source code.
//!
//! The sources are v4l2src (`gstv4l2object.c`, `gstv4l2bufferpool.c`), libcamerasrc (`gstlibcamera-utils.cpp`,
//! `gstlibcamerapool.cpp`), aravissrc (`gstaravis.c`), pylonsrc (`gstpylonsrc.cpp`), the libav decoders
//! (`gstavviddec.c`), the VA decoders (`gstvabasedec.c`) and NVIDIA's (`gstcudamemory.cpp`). Drivers choose the
//! pitches, so those are typical values. Nothing here was captured from a device.

use gst::prelude::*;
use gst_video::{VideoCropMeta, VideoFormat};

use crate::contract::SUBJECTS;
use crate::conversions::converter;
use crate::rig::{Rig, assert_mentions, init, seeded, share_of, warnings_on};
use crate::support::frame::{Frame, caps};

const WIDTH: usize = 102;
const HEIGHT: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Metas {
    None,
    Video,
    /// A video meta of format `ENCODED`, with no planes and so no stride.
    EmptyVideo,
    /// The video meta describes a larger frame, and a crop meta marks the picture at this column and row.
    Crop(usize, usize),
    /// A video meta, a timestamp, and the vendor's own meta, which is tagged as video and has no transform.
    Pylon,
}

struct Source {
    name: &'static str,
    /// The format, and the fields beside the size and the frame rate.
    fields: &'static str,
    /// A full label that means the same, where the source's is partial.
    means: Option<&'static str>,
    strides: &'static [usize],
    /// The rows that the first plane has room for.
    rows: usize,
    has_memory_per_plane: bool,
    metas: Metas,
}

const fn source(name: &'static str, fields: &'static str, strides: &'static [usize], metas: Metas) -> Source {
    Source { name, fields, means: None, strides, rows: HEIGHT, has_memory_per_plane: false, metas }
}

const SOURCES: [Source; 25] = [
    source(
        "v4l2src webcam",
        "YUY2,pixel-aspect-ratio=1/1,interlace-mode=progressive,colorimetry=2:4:7:1",
        &[204],
        Metas::Video,
    ),
    source("v4l2src grey", "GRAY8,colorimetry=2:4:7:1", &[128], Metas::Video),
    source("v4l2src depth", "GRAY16_LE,colorimetry=2:4:7:1", &[204], Metas::None),
    Source {
        means: Some("GRAY8,colorimetry=2:4:0:0"),
        ..source("v4l2src raw grey", "GRAY8,colorimetry=2:0:0:0", &[104], Metas::None)
    },
    Source { rows: 64, ..source("v4l2src NV12", "NV12,colorimetry=bt709", &[128, 128], Metas::Video) },
    Source {
        rows: 64,
        has_memory_per_plane: true,
        ..source("v4l2src NV12M", "NV12,colorimetry=bt709", &[128, 128], Metas::Video)
    },
    source("v4l2src Bayer", "grbg,colorimetry=sRGB", &[128], Metas::EmptyVideo),
    source("v4l2src deep Bayer", "rggb10le,colorimetry=1:1:0:0", &[256], Metas::None),
    Source {
        has_memory_per_plane: true,
        ..source("libcamerasrc sYCC", "I420,colorimetry=1:4:7:1", &[128, 64, 64], Metas::Video)
    },
    Source {
        has_memory_per_plane: true,
        ..source("libcamerasrc NV12", "NV12,colorimetry=2:4:5:4", &[128, 128], Metas::Video)
    },
    source("libcamerasrc Bayer", "bggr,colorimetry=1:1:1:0", &[128], Metas::EmptyVideo),
    source("aravissrc grey", "GRAY8", &[104], Metas::None),
    source("aravissrc UYVY", "UYVY", &[204], Metas::None),
    source("aravissrc deep Bayer", "gbrg12le", &[204], Metas::None),
    Source { means: Some("rggb16le"), ..source("industrial Bayer", "rggb16", &[204], Metas::None) },
    Source {
        means: Some("rggb12be"),
        ..source("industrial Bayer with bpp", "rggb16,bpp=12,endianness=4321", &[204], Metas::None)
    },
    source("pylonsrc grey", "GRAY8", &[102], Metas::Pylon),
    source("pylonsrc BGR", "BGR", &[306], Metas::Pylon),
    source("pylonsrc Bayer", "rggb", &[102], Metas::EmptyVideo),
    Source {
        means: Some("I420,colorimetry=1:4:0:0"),
        ..source("avdec full range", "I420,colorimetry=1:0:0:0", &[104, 52, 52], Metas::None)
    },
    Source { rows: 68, ..source("avdec direct rendering", "I420,chroma-site=mpeg2", &[128, 64, 64], Metas::Video) },
    Source { rows: 64, ..source("VA decoder", "P010_10LE,colorimetry=bt2100-pq", &[256, 256], Metas::Video) },
    Source { rows: 64, ..source("VA decoder with a crop", "NV12,colorimetry=bt709", &[128, 128], Metas::Crop(8, 4)) },
    source("NVIDIA decoder", "NV12,colorimetry=bt709,chroma-site=mpeg2", &[512, 512], Metas::Video),
    source("NVIDIA decoder 4:4:4", "Y444,colorimetry=bt709", &[512, 512, 512], Metas::Video),
];

fn is_bayer(fields: &str) -> bool {
    fields.starts_with(char::is_lowercase)
}

fn caps_of(fields: &str) -> gst::Caps {
    let kind = if is_bayer(fields) { "bayer" } else { "raw" };
    format!("video/x-{kind},framerate=30/1,width={WIDTH},height={HEIGHT},format={fields}").parse().unwrap()
}

impl Source {
    /// Random pixels in the default layout. Chroma is flat if there is a crop, since samples beyond that count too.
    fn picture(&self, rng: &mut fastrand::Rng) -> Frame {
        let sample_bytes = if self.fields.split(',').next().unwrap().len() > 4 { 2 } else { 1 };
        if is_bayer(self.fields) {
            let grey = if sample_bytes == 2 { "GRAY16_LE" } else { "GRAY8" };
            let mut frame = Frame::random(&caps(grey, WIDTH.next_multiple_of(4), HEIGHT), rng);
            frame.planes[0].row_bytes = WIDTH * sample_bytes;
            return Frame { caps: caps_of(self.means.unwrap_or(self.fields)), ..frame };
        }
        let mut frame = Frame::random(&caps_of(self.means.unwrap_or(self.fields)), rng);
        if matches!(self.metas, Metas::Crop(..)) {
            frame.bytes[frame.planes[1].offset..].fill(FILLER);
        }
        frame
    }

    /// The picture as this source would push it.
    fn buffer(&self, frame: &Frame) -> gst::Buffer {
        let (left, top) = if let Metas::Crop(left, top) = self.metas { (left, top) } else { (0, 0) };
        let (mut planes, mut offsets) = (Vec::<Vec<u8>>::new(), Vec::new());
        for (index, (plane, &stride)) in frame.planes.iter().zip(self.strides).enumerate() {
            let rows_per_row = HEIGHT / plane.rows;
            let mut bytes = vec![FILLER; stride * self.rows / rows_per_row];
            for y in 0..plane.rows {
                bytes[(top / rows_per_row + y) * stride + left..][..plane.row_bytes]
                    .copy_from_slice(frame.row(index, y));
            }
            offsets.push(planes.iter().map(Vec::len).sum());
            planes.push(bytes);
        }
        let mut buffer = gst::Buffer::new();
        let writable = buffer.make_mut();
        for bytes in if self.has_memory_per_plane { planes } else { vec![planes.concat()] } {
            writable.append_memory(gst::Memory::from_mut_slice(bytes));
        }
        let strides: Vec<_> = self.strides.iter().map(|&stride| stride as i32).collect();
        match self.metas {
            Metas::None => {}
            Metas::Video => frame.describe(writable, &offsets, &strides),
            Metas::EmptyVideo => {
                let encoded = glib::translate::IntoGlib::into_glib(VideoFormat::Encoded);
                let [width, height] = [WIDTH, HEIGHT].map(|side| side as u32);
                // SAFETY: the buffer is writable, and both arrays have four entries.
                unsafe {
                    let buffer = writable.as_mut_ptr();
                    gst_video::ffi::gst_buffer_add_video_meta_full(
                        buffer, 0, encoded, width, height, 0, &[0; 4], &[0; 4],
                    )
                };
            }
            Metas::Crop(..) => {
                Frame { width: 112, height: self.rows, ..frame.clone() }.describe(writable, &offsets, &strides);
                VideoCropMeta::add(writable, (left as u32, top as u32, WIDTH as u32, HEIGHT as u32));
            }
            Metas::Pylon => {
                static REGISTER: std::sync::Once = std::sync::Once::new();
                let refuse = |_: &mut _, _: &_, _: &_, _| false;
                REGISTER
                    .call_once(|| gst::meta::CustomMeta::register_with_transform("TestPylonMeta", &["video"], refuse));
                frame.describe(writable, &offsets, &strides);
                gst::meta::CustomMeta::add(writable, "TestPylonMeta").unwrap();
                let clock = gst::Caps::new_empty_simple("timestamp/x-pylon");
                gst::ReferenceTimestampMeta::add(writable, &clock, 1.seconds(), None);
            }
        }
        buffer
    }
}

const FILLER: u8 = 0x5a;

/// An element that does not take a source's format gets it through the converter, as it would from a user.
#[test]
fn every_element_makes_of_real_frames_what_it_makes_of_tidy_ones() {
    let mut rng = seeded(430);
    for source in share_of(&SOURCES) {
        let (tidy, real_caps) = (source.picture(&mut rng), caps_of(source.fields));
        for subject in SUBJECTS {
            let is_taken = subject.rig().harness.srcpad().unwrap().peer_query_accept_caps(&real_caps);
            let front = if is_taken { "" } else { "gpucolorconvert ! capsfilter caps=video/x-raw,format=BGR ! " };
            let mut rigs = [(); 2].map(|()| Rig::new(&format!("{front}{}", subject.elements)));
            let expected = subject.product(&rigs[0].pass(&tidy.caps, tidy.buffer()));
            let made = subject.product(&rigs[1].pass(&real_caps, source.buffer(&tidy)));
            assert!(made == expected && warnings_on(&rigs[1].bus).is_empty(), "{}: {}", source.name, subject.elements);
        }
    }
}

#[test]
fn a_bayer_frame_with_a_tail_has_the_default_stride_and_a_short_one_is_refused() {
    let frame = SOURCES.iter().find(|source| source.name == "pylonsrc Bayer").unwrap().picture(&mut seeded(431));
    let sized = |size| gst::Buffer::from_slice(Vec::from_iter(frame.bytes.iter().copied().cycle().take(size)));
    let mut rig = converter("", "RGB");
    assert_eq!(rig.run_buffer(&frame.caps, sized(8192)).bytes, rig.run(&frame).bytes);
    assert_mentions(&rig.refusal(&frame.caps, sized(100 * HEIGHT)), &["5000 bytes", "102x50 rggb"]);
}

#[test]
fn an_odd_number_of_zigzag_tiles_is_refused() {
    init();
    let caps = caps("NV12_64Z32", 192, 64);
    let mut buffer = gst::Buffer::with_size(3 * 3 * 2048).unwrap();
    let (offsets, strides) = ([0, 6 * 2048], [2 << 16 | 3, 1 << 16 | 3]);
    Frame::blank(&caps).describe(buffer.make_mut(), &offsets, &strides);
    assert_mentions(&converter("", "RGB").refusal(&caps, buffer), &["even number of tiles", "not 3"]);
}
