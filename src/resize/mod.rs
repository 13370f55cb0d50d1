//! The arithmetic of cropping, rotating and resizing. Nothing here touches a device.
//!
//! `framing` turns an element's settings into a `Geometry`. `axis` turns one axis of that, and a `filter`, into the few
//! numbers from which the kernel works out its weights. `regions` has the rectangles that `gpuregioncrop` cuts out.

mod axis;
mod filter;
mod framing;
pub mod regions;

pub use axis::{Axis, PixelAxis, SampleGrid};
pub use filter::{Method, ResizeFilter, SHAPE_ENTRIES};
pub use framing::{Crop, Fit, Framing, Shape};
