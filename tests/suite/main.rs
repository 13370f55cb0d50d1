//! The elements, tested from outside.
//!
//! They run on the device that `GST_GPUVISION_DEVICE` names. `scripts/test` runs a part of them again with
//! that device simulating a GPU.

#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

mod analytics;
mod blobs;
mod calibrations;
mod changes;
mod colours;
mod contract;
mod conversions;
mod cuda;
mod defaults;
mod drivers;
mod drop_in;
mod encoders;
mod fields;
mod integral;
mod levels;
mod light;
mod lists;
mod mosaics;
mod negotiation;
mod neighbours;
mod pyramids;
mod regions;
mod rig;
mod scaling;
mod scaling_context;
mod small_frames;
mod soak;
mod sources;
mod stored;
mod streams;
mod transfers;
mod warps;
