//! Lists the OpenCL devices that the `device` property can name, and checks each. A bug report should quote this.
//!
//! ```text
//! cargo run --example devices
//! ```

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    for device in gstgpuvision::list_devices()? {
        match device.check() {
            Ok(()) => println!("{device}: passed"),
            Err(error) => println!("{device}: refused. {error}"),
        }
    }
    Ok(())
}
