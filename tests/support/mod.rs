//! Frames as plain numbers, and a plain reference for every operation. None of it uses the plugin's code.

pub mod blobs;
pub mod clock;
pub mod colour;
pub mod filters;
pub mod frame;
pub mod light;
pub mod mosaic;
pub mod picture;
pub mod regions;
pub mod scale;
pub mod spec;
pub mod warp;
