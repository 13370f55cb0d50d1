//! The elements among real decoders, encoders, mixers and players.

use std::path::PathBuf;

use gst::prelude::*;

use crate::conversions::check;
use crate::integral::check_table;
use crate::pyramids::{check_down, check_up};
use crate::rig::Running;
use crate::support::colour::Options;
use crate::support::frame::Frame;

const FRAMES: usize = 12;
const SINK: &str = "appsink name=sink sync=false";

/// A file that is deleted when dropped.
struct Clip(PathBuf);

impl Clip {
    /// `encoder` takes I420 at 854x480, a width that decoders pad.
    fn new(name: &str, encoder: &str) -> Self {
        let clip = Self(std::env::temp_dir().join(format!("gpuvision-{}-{name}", std::process::id())));
        let source = format!(
            "videotestsrc num-buffers={FRAMES} horizontal-speed=7 ! video/x-raw,format=I420,width=854,height=480"
        );
        let pipeline = Running::prepare(&format!("{source} ! {encoder} ! filesink name=file"));
        pipeline.element::<gst::Element>("file").set_property("location", &clip.0);
        pipeline.play();
        pipeline.finish().unwrap();
        clip
    }

    fn through(&self, elements: &str) -> Vec<Frame> {
        let pipeline = Running::prepare(&format!("filesrc name=file ! decodebin ! {elements} ! {SINK}"));
        pipeline.element::<gst::Element>("file").set_property("location", &self.0);
        pipeline.play();
        let frames = pipeline.frames("sink");
        assert_eq!(frames.len(), FRAMES);
        frames
    }
}

impl Drop for Clip {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).unwrap();
    }
}

const H264: &str = "openh264enc ! h264parse ! mp4mux";
const TO_RGBA: &str = "gpucolorconvert ! video/x-raw,format=RGBA";

#[test]
fn decoders_feed_the_elements() {
    for (name, encoder) in
        [("h264", H264), ("vp9", "vp9enc deadline=1 cpu-used=8 ! matroskamux"), ("jpeg", "jpegenc ! matroskamux")]
    {
        let clip = Clip::new(name, encoder);
        for (decoded, converted) in clip.through("video/x-raw").iter().zip(clip.through(TO_RGBA)).step_by(3) {
            check(decoded, &converted, Options::default());
        }
    }
}

#[test]
fn an_h264_clip_goes_through_a_chain_of_three() {
    let clip = Clip::new("chain", H264);
    let [converted, doubled, summed] = ["", "! gpupyrup", "! gpupyrup ! queue ! gpuintegral"]
        .map(|rest| clip.through(&format!("{TO_RGBA} {rest}")).remove(FRAMES - 1));
    check_up(&converted, &doubled);
    check_table(&doubled, &summed, false, false);
}

#[test]
fn a_pyramid_step_fits_between_a_decoder_and_an_encoder() {
    let clip = Clip::new("recode", H264);
    let (decoded, halved) = (clip.through("video/x-raw"), clip.through("gpupyrdown"));
    check_down(&decoded[5], &halved[5]);
    let recoded = clip.through("gpupyrdown ! jpegenc quality=100 ! jpegdec");
    let (before, after) = (&halved[5].picture()[0].values, &recoded[5].picture()[0].values);
    assert!(before.iter().zip(after).map(|(a, b)| (a - b).abs()).sum::<f64>() < 2.0 * before.len() as f64);
}

#[test]
fn playbin_takes_them_as_its_video_filter() {
    let clip = Clip::new("playbin", H264);
    let player = Running::prepare("playbin");
    let sink = gst_app::AppSink::builder().sync(false).caps(&"video/x-raw,format=RGBA".parse().unwrap()).build();
    player.0.set_property("uri", glib::filename_to_uri(&clip.0, None).unwrap());
    player.0.set_property(
        "video-filter",
        gst::parse::bin_from_description(&format!("{TO_RGBA} ! gpupyrdown"), true).unwrap(),
    );
    player.0.set_property("video-sink", &sink);
    player.0.set_property_from_str("flags", "video");
    player.play();
    let played: Vec<_> = std::iter::from_fn(|| sink.try_pull_sample(gst::ClockTime::from_seconds(60))).collect();
    assert_eq!(played.len(), FRAMES);
    check_down(&clip.through(TO_RGBA)[3], &Frame::from_sample(&played[3]));
}

#[test]
fn a_compositor_and_an_overlay_work_on_their_frames() {
    let source = "videotestsrc num-buffers=6 horizontal-speed=3 ! video/x-raw,format=NV12,width=96,height=64 ! gpucolorconvert ! video/x-raw,format=BGRA";
    let frames = |rest: &str| Running::start(&format!("{source} ! {rest} ! {SINK}")).frames("sink");
    let plain = frames("identity");
    let mixed = frames("compositor background=black ! video/x-raw,format=BGRA ! gpupyrup");
    let pipeline = Running::prepare(&format!("{source} ! overlaycomposition name=overlay ! gpupyrup ! {SINK}"));
    pipeline.element::<gst::Element>("overlay").connect("draw", false, |_| {
        let mut white = gst::Buffer::from_mut_slice(vec![255u8; 96 * 8 * 4]);
        gst_video::VideoMeta::add(
            white.make_mut(),
            gst_video::VideoFrameFlags::empty(),
            gst_video::VideoFormat::Bgra,
            96,
            8,
        )
        .unwrap();
        let bar =
            gst_video::VideoOverlayRectangle::new_raw(&white, 0, 0, 96, 8, gst_video::VideoOverlayFormatFlags::empty());
        Some(gst_video::VideoOverlayComposition::new([&bar]).unwrap().to_value())
    });
    pipeline.play();
    let drawn = pipeline.frames("sink");
    assert_eq!((mixed.len(), drawn.len()), (6, 6));
    for (index, mut frame) in plain.into_iter().enumerate() {
        check_up(&frame, &mixed[index]);
        frame.bytes[..96 * 8 * 4].fill(255);
        check_up(&frame, &drawn[index]);
    }
}

#[test]
fn an_image_writer_and_its_sibling_get_full_range() {
    let pipeline = Running::start(&format!(
        "videotestsrc num-buffers=1 pattern=pinwheel \
         ! video/x-raw,format=I420,colorimetry=bt709 ! gpucolorconvert ! tee name=t ! queue ! pngenc ! fakesink t. ! queue ! {SINK}"
    ));
    let levels = pipeline.frames("sink").remove(0).bytes;
    assert_eq!((levels.iter().min(), levels.iter().max()), (Some(&0), Some(&255)));
}
