//! Finds a pyramid's levels by their region metas, and reads each one's pixels.
//!
//! ```text
//! cargo run --example pyramid_levels
//! ```

use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;
use gstgpuvision::FrameView;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    gstgpuvision::plugin_register_static()?;
    let pipeline = gst::parse::launch(
        "videotestsrc pattern=zone-plate kx2=40 ky2=40 num-buffers=1 ! video/x-raw,format=GRAY8,width=640,height=480 \
         ! gpupyramid levels=5 ! appsink name=sink",
    )?;
    let sink = pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("sink")).unwrap();
    pipeline.set_state(gst::State::Playing)?;
    let sample = sink.downcast::<gst_app::AppSink>().unwrap().pull_sample()?;
    pipeline.set_state(gst::State::Null)?;

    let buffer = sample.buffer().unwrap();
    let frame = FrameView::<u8>::new(buffer, sample.caps().unwrap())?;
    for level in buffer.iter_meta::<VideoRegionOfInterestMeta>().filter(|meta| meta.roi_type() == "pyramid-level") {
        let (x, y, width, height) = level.rect();
        let pixels = (y..y + height).flat_map(|row| &frame.row(row)[x as usize..(x + width) as usize]);
        let contrast = pixels.map(|pixel| u32::from(pixel.abs_diff(128))).sum::<u32>() / (width * height);
        println!("level {}: {width}x{height} at {x},{y} has contrast {contrast}", level.id());
    }
    Ok(())
}
