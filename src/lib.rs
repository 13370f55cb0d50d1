//! GStreamer elements for colour conversion, scaling, warps, pyramids, integral images and blobs on any OpenCL device.
//!
//! An app that links this crate registers the elements with one call:
//!
//! ```
//! gst::init()?;
//! gstgpuvision::plugin_register_static()?;
//! let pipeline = gst::parse::launch("videotestsrc ! gpucolorconvert ! video/x-raw,format=HSV ! fakesink")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`video`] goes from files and cameras to batches of tensors, and [`CudaMap`] reads a frame where it lies on the GPU.
//! [`Converter`] does what `gpuconvertscale` does without a pipeline, for many frames at once.
//! [`FrameView`] reads the frames that come out, [`PyramidInfo`] says where a pyramid's levels are,
//! [`SourceMap`] leads from a scaled frame back to its source, and [`list_devices`] shows what the `device` property can name.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

#[forbid(unsafe_code)]
mod caps;
#[forbid(unsafe_code)]
mod choice;
#[forbid(unsafe_code)]
mod colour;
#[forbid(unsafe_code)]
mod converter;
mod device;
#[forbid(unsafe_code)]
mod elements;
mod error;
mod filter;
mod flow;
mod format;
mod geometry;
mod log;
mod memory;
#[forbid(unsafe_code)]
mod ops;
mod report;
#[forbid(unsafe_code)]
mod resize;
#[forbid(unsafe_code)]
pub mod video;
#[forbid(unsafe_code)]
mod warp;

pub use converter::{Converter, ConverterSettings, Frame};
pub use device::{DeviceInfo, DeviceKind, list_devices};
pub use error::Error;
pub use format::{FrameView, Level, PyramidInfo, Sample};
pub use geometry::SourceMap;
pub use memory::CudaMap;
pub use resize::{Crop, Fit, Method};

#[cfg(feature = "test-hooks")]
#[doc(hidden)]
pub use device::hooks;

mod plugin {
    #![allow(missing_docs, clippy::undocumented_unsafe_blocks)]
    use crate::elements::register;

    gst::plugin_define!(
        gpuvision,
        env!("CARGO_PKG_DESCRIPTION"),
        register,
        env!("CARGO_PKG_VERSION"),
        "MIT/X11",
        env!("CARGO_PKG_NAME"),
        env!("CARGO_PKG_NAME"),
        "The gpuvision project"
    );
}

/// Registers the elements with GStreamer, which must be initialised. No device is opened.
///
/// If the process has already loaded a copy of the plugin, that one stays, since GObject has each type only once.
///
/// # Errors
///
/// Fails if GStreamer refuses the plugin.
pub fn plugin_register_static() -> Result<(), glib::BoolError> {
    if glib::Type::from_name(filter::TYPE_NAME).is_some() { Ok(()) } else { plugin::plugin_register_static() }
}
