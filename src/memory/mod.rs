//! Frames that live on the device, on the host or on both, and moving them between the two.

mod allocator;
mod input;
mod landing;
mod pin;
mod placement;
mod pool;
mod processor;
mod storage;
mod store;
mod stripes;

pub use placement::applied_crop;
pub use pool::Pool;
pub use processor::Processor;
pub use store::Reporter;
