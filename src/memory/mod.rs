//! The plugin's own `GstMemory`, whose frame lives on the device, on the host or on both.

mod allocator;
mod pool;
mod recycler;
mod state;
mod storage;

pub use allocator::{storage_of, twin_of, wrap};
pub use pool::Pool;
pub use recycler::Recycler;
pub use storage::{Reading, Storage, Writing};
