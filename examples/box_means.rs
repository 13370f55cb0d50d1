//! Reads the mean colour of boxes from an integral image. Each takes four look-ups, whatever its size.
//!
//! ```text
//! cargo run --example box_means
//! ```

use gst::prelude::*;
use gstgpuvision::FrameView;

/// The table is padded, so entry x, y sums everything above and left of pixel x, y.
fn mean(table: &FrameView<u32>, [left, top, right, bottom]: [u32; 4]) -> [u32; 3] {
    [0, 1, 2].map(|channel| {
        let at = |x, y| table.pixel(x, y)[channel];
        // Wrapping keeps this exact even where a large frame's U32LE table has wrapped.
        let sum =
            at(right, bottom).wrapping_sub(at(left, bottom)).wrapping_sub(at(right, top).wrapping_sub(at(left, top)));
        sum / ((right - left) * (bottom - top))
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    gstgpuvision::plugin_register_static()?;
    let pipeline = gst::parse::launch(
        "videotestsrc pattern=smpte100 num-buffers=1 ! video/x-raw,format=RGB,width=700,height=400 \
         ! gpuintegral pad=true ! video/x-raw,format=RGB_SUM_U32LE ! appsink name=sink",
    )?;
    let sink = pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("sink")).unwrap();
    pipeline.set_state(gst::State::Playing)?;
    let sample = sink.downcast::<gst_app::AppSink>().unwrap().pull_sample()?;
    pipeline.set_state(gst::State::Null)?;

    let table = FrameView::<u32>::new(sample.buffer().unwrap(), sample.caps().unwrap())?;
    for bar in 0..7 {
        println!("bar {bar}: {:?}", mean(&table, [100 * bar, 0, 100 * bar + 100, 400]));
    }
    Ok(())
}
