//! The arithmetic of cropping, turning and scaling. Nothing here touches a device.
//!
//! `framing` turns the settings into a `Geometry`, and `taps` turns that and a `filter` into weights.

mod filter;
mod framing;
mod taps;

pub use filter::{Filter, Filter as ResizeFilter, Method};
pub use framing::{Fit, Framing, Shape};
pub use taps::{Axis, Grid, Taps};
