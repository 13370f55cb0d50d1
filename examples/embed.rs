//! Links the plugin into an app, and runs three elements on a video file.
//!
//! ```text
//! cargo run --example embed clip.mp4
//! ```

use gst::prelude::*;
use gstgpuvision::{FrameView, PyramidInfo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a video file")?;
    gst::init()?;
    gstgpuvision::plugin_register_static()?;

    let pipeline = gst::parse::launch(
        "filesrc name=file ! decodebin ! gpucolorconvert name=convert ! video/x-raw,format=GRAY8 ! gpupyrup \
         ! gpuintegral ! video/x-raw,format=GRAY_SUM_U64LE ! appsink name=sink sync=false max-buffers=3",
    )?;
    let element = |name| pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name(name)).unwrap();
    element("file").set_property("location", path);
    let sink = element("sink").downcast::<gst_app::AppSink>().unwrap();
    pipeline.set_state(gst::State::Playing)?;
    println!("Running on {}", element("convert").property::<String>("device-name"));

    let mut size = None;
    while let Some(sample) = sink.try_pull_sample(60.seconds()) {
        let table = FrameView::<u64>::new(sample.buffer().unwrap(), sample.caps().unwrap())?;
        let (width, height) = *size.insert((table.width(), table.height()));
        let total = table.pixel(width - 1, height - 1)[0];
        println!("mean brightness {:.1}", total as f64 / f64::from(width) / f64::from(height));
    }
    pipeline.set_state(gst::State::Null)?;

    let (width, height) = size.ok_or("the file gave no frames")?;
    println!("Its pyramid would have {:?}", PyramidInfo::new(3, 0.5, width, height, "GRAY8")?.levels());
    Ok(())
}
