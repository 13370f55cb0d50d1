//! Lists the OpenCL devices that the `device` property can name.
//!
//! ```text
//! cargo run --example devices
//! ```

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    for device in gstgpuvision::list_devices()? {
        println!("{device}");
    }
    Ok(())
}
