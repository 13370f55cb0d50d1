//! Reading the plugin's frames through CUDA.

use std::mem::MaybeUninit;

use gst::ffi;

use super::storage_of;
use crate::device::cuda::MAP_CUDA;
use crate::error::{Cause, Error, Result, require};

/// A frame that the plugin has made on an NVIDIA GPU, as a CUDA device pointer. It is a map of the frame's memory with
/// `GST_MAP_READ | GST_MAP_CUDA`.
///
/// The pointer is valid in every CUDA context of that GPU. The memory may be reused once this is dropped, so CUDA
/// must have finished reading it by then.
pub struct CudaMap {
    memory: gst::Memory,
    info: ffi::GstMapInfo,
}

// SAFETY: a map of the plugin's memory is tied to no thread, and its info is never changed.
unsafe impl Send for CudaMap {}
// SAFETY: as above.
unsafe impl Sync for CudaMap {}

impl CudaMap {
    /// Waits until the device has made the frame.
    ///
    /// # Errors
    ///
    /// Fails if the buffer is not one memory that the plugin has made, if its device is not NVIDIA's, or if that failed.
    pub fn new(buffer: &gst::BufferRef) -> Result<Self> {
        let memory = buffer.memory(0).filter(|_| buffer.n_memory() == 1);
        let storage = memory.as_deref().and_then(storage_of);
        let device = &storage.ok_or_else(|| Error::input("The buffer was not made by gpuvision"))?.queues.device;
        require!(device.cuda().is_some(), "{} cannot share its memory with CUDA", device.info.name);
        let (memory, mut info) = (memory.expect("it has storage"), MaybeUninit::uninit());
        // SAFETY: the memory is alive, and a map that succeeds fills the info.
        unsafe {
            match ffi::gst_memory_map(memory.as_mut_ptr(), info.as_mut_ptr(), ffi::GST_MAP_READ | MAP_CUDA) {
                0 => Err(Error::new(Cause::Driver, "The device failed to make the frame, or to share it with CUDA")),
                _ => Ok(Self { memory, info: info.assume_init() }),
            }
        }
    }

    /// The `CUdeviceptr` of the first byte.
    pub fn pointer(&self) -> u64 {
        self.info.data as u64
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.info.size
    }
}

impl Drop for CudaMap {
    fn drop(&mut self) {
        // SAFETY: this undoes the map in `new`.
        unsafe { ffi::gst_memory_unmap(self.memory.as_mut_ptr(), &mut self.info) };
    }
}
