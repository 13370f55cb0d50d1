//! Reads all of a frame's regions as one N × 3 × H × W array of floats, as a classifier takes them, with no copy.
//!
//! ```text
//! cargo run --example region_batches
//! ```

use gst::prelude::*;

const SIDE: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    gstgpuvision::plugin_register_static()?;
    let pipeline = gst::parse::launch(&format!(
        "videotestsrc num-buffers=3 pattern=smpte100 ! gpuregioncrop regions=tiles tile-width=160 tile-height=240 \
         ! video/x-raw,format=RGBP_F32LE,width={SIDE},height={SIDE} ! queue ! appsink name=sink"
    ))?;
    let sink = pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("sink"));
    let sink = sink.and_downcast::<gst_app::AppSink>().ok_or("there is no appsink")?;
    pipeline.set_state(gst::State::Playing)?;

    // A frame's outputs arrive one by one, and the last has the marker flag.
    while let Ok(sample) = sink.pull_sample() {
        let Some(last) = sample.buffer().filter(|buffer| buffer.flags().contains(gst::BufferFlags::MARKER)) else {
            continue;
        };
        // Each output's memory is a part of the same parent, which holds all of them and nothing else.
        let bytes = last.peek_memory(0).parent().ok_or("the output is not part of a batch")?.map_readable()?;
        let batch: &[[[[f32; SIDE]; SIDE]; 3]] = bytemuck::cast_slice(&bytes);
        let corners: Vec<_> = batch.iter().map(|planes| planes.map(|plane| plane[0][0].round())).collect();
        println!("{}: {} x 3 x {SIDE} x {SIDE}, with corners {corners:?}", last.pts().display(), batch.len());
    }
    pipeline.set_state(gst::State::Null)?;
    Ok(())
}
