//! Draws a ring around each blob in a video: red for a dark one, green for a light one.
//! The arguments are the start and the end of a gst-launch line.
//!
//! ```text
//! cargo run --example draw_blobs "filesrc location=clip.mp4 ! decodebin" "videoconvert ! autovideosink"
//! ```

use gst::prelude::*;
use gst_video::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo, VideoRegionOfInterestMeta};

fn draw(buffer: &mut gst::BufferRef, info: &VideoInfo) -> Option<()> {
    let blobs: Vec<gst::Structure> = buffer
        .iter_meta::<VideoRegionOfInterestMeta>()
        .filter_map(|meta| Some(meta.param("blob")?.to_owned()))
        .collect();
    let mut frame = VideoFrameRef::from_buffer_ref_writable(buffer, info).ok()?;
    let stride = frame.plane_stride()[0] as usize;
    let pixels = frame.plane_data_mut(0).ok()?;
    for blob in blobs {
        let [x, y, scale] = ["x", "y", "scale"].map(|field| blob.get::<f64>(field).unwrap());
        let (radius, colour) = (2.0 * scale, if blob.get("dark").ok()? { [255, 0, 0] } else { [0, 255, 0] });
        for step in 0..(8.0 * radius) as u32 {
            let (down, across) = (f64::from(step) * 0.8 / radius).sin_cos();
            let column = ((x + radius * across).round() as u32).min(info.width() - 1) as usize;
            let row = ((y + radius * down).round() as u32).min(info.height() - 1) as usize;
            pixels[row * stride + 3 * column..][..3].copy_from_slice(&colour);
        }
    }
    Some(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let source = std::env::args().nth(1).unwrap_or("videotestsrc pattern=ball".into());
    let sink = std::env::args().nth(2).unwrap_or("videoconvert ! autovideosink".into());
    gst::init()?;
    gstgpuvision::plugin_register_static()?;

    let pipeline = gst::parse::launch(&format!(
        "{source} ! gpucolorconvert ! video/x-raw,format=RGB ! gpublobdetect name=detect max-blobs=100 ! {sink}"
    ))?;
    let detector = pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("detect")).unwrap();
    detector.static_pad("src").unwrap().add_probe(gst::PadProbeType::BUFFER, |pad, probe| {
        let info = VideoInfo::from_caps(&pad.current_caps().unwrap()).unwrap();
        draw(probe.buffer_mut().unwrap().make_mut(), &info);
        gst::PadProbeReturn::Ok
    });

    pipeline.set_state(gst::State::Playing)?;
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline.bus().unwrap().timed_pop_filtered(gst::ClockTime::NONE, &ends).unwrap();
    pipeline.set_state(gst::State::Null)?;
    if let gst::MessageView::Error(error) = end.view() { Err(error.error().into()) } else { Ok(()) }
}
