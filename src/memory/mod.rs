//! The plugin's own `GstMemory`, whose frame lives on the device, on the host or on both.

mod allocator;
mod cuda_map;
mod pool;
mod recycler;
mod state;
mod storage;

pub use allocator::{buffer_with, storage_of, twin_of, wrap};
pub use cuda_map::CudaMap;
pub use pool::Pool;
pub use recycler::{Lease, Recycler};
pub use storage::{Reading, Storage, Writing};
