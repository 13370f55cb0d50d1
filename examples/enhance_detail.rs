//! Strengthens a picture's fine detail by collapsing its Laplacian pyramid with gains.
//!
//! ```text
//! cargo run --example enhance_detail in.jpg out.png 2.5 1.5
//! ```

use gst::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, from, to, gains @ ..] = &arguments[..] else { return Err("name a picture, a PNG file and gains".into()) };
    let gains = gains.iter().map(|gain| gain.parse()).collect::<Result<Vec<f64>, _>>()?;
    gst::init()?;
    gstgpuvision::plugin_register_static()?;

    let pipeline = gst::parse::launch(
        "filesrc name=from ! decodebin ! gpucolorconvert ! video/x-raw,format=RGB ! gpupyramid kind=laplacian \
         ! gpupyrcollapse name=collapse ! pngenc snapshot=true ! filesink name=to",
    )?;
    let element = |name| pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name(name)).unwrap();
    element("from").set_property("location", from);
    element("to").set_property("location", to);
    element("collapse").set_property("gains", gst::Array::new(gains));

    pipeline.set_state(gst::State::Playing)?;
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline.bus().unwrap().timed_pop_filtered(gst::ClockTime::NONE, &ends).unwrap();
    pipeline.set_state(gst::State::Null)?;
    if let gst::MessageView::Error(error) = end.view() { Err(error.error().into()) } else { Ok(()) }
}
