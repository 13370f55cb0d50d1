//! A GPU's primary context, in which PyTorch, CuPy, JAX and any other user of the CUDA runtime work.

use std::ptr;

use super::driver::{self, Address, Driver, Status};
use super::{Checkpoint, Cuda};
use crate::device::Handle;
use crate::error::Result;

/// A reference to it.
pub struct PrimaryContext {
    driver: &'static Driver,
    ordinal: i32,
    handle: Handle,
}

/// A stream of the primary context. 1 is the default stream, and 2 the thread's own.
#[derive(Clone, Copy)]
pub struct CudaStream(usize);

impl CudaStream {
    /// # Safety
    ///
    /// The number must be 1, 2 or the `CUstream` of a stream in the primary context that outlives this.
    pub unsafe fn new(number: usize) -> Self {
        Self(number)
    }
}

impl PrimaryContext {
    pub fn of(Cuda { driver, ordinal, .. }: Cuda) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver only writes the handle.
        driver.check("find a model's context", unsafe { driver.cuDevicePrimaryCtxRetain(&mut handle, ordinal) })?;
        Ok(Self { driver, ordinal, handle: Handle(handle) })
    }

    fn while_current<T>(&self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained, and is popped again.
        unsafe {
            self.driver.check("enter a model's context", self.driver.cuCtxPushCurrent_v2(self.handle.0))?;
            let result = work(self.driver);
            self.driver.cuCtxPopCurrent_v2(ptr::null_mut());
            result
        }
    }

    /// Passes once the work so far has ended on all of the context's streams. It cannot be that of one stream, because
    /// a consumer may have destroyed its stream by the time it drops a tensor.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        // SAFETY: the event is of this context. Drivers before 555 can only wait here, and the event then counts as passed.
        let record = |event| unsafe {
            self.driver.cuCtxRecordEvent(self.handle.0, event).unwrap_or_else(|| self.driver.cuCtxSynchronize())
        };
        self.while_current(|_| Checkpoint::new(self.driver, record))
    }

    /// Has the stream wait until the counter at this address has reached the value. The count may wrap around.
    pub(super) fn hold_back(&self, stream: CudaStream, counter: Address, value: u32) -> Result<()> {
        let stream = ptr::with_exposed_provenance_mut(stream.0);
        // SAFETY: the stream is of this context, and CUDA checks the address.
        let wait = |driver: &Driver| unsafe {
            driver.cuStreamWaitValue32_v2(stream, counter, value, driver::WAIT_FOR_AT_LEAST)
        };
        self.while_current(|driver| driver.check("have a stream wait for a batch", wait(driver)))
    }

    /// Sets the counter, on a stream that waits for no other.
    pub(super) fn set_counter(&self, counter: Address, value: u32) -> Result<()> {
        self.while_current(|driver| {
            let (check, mut stream) = (|status: Status| driver.check("set a counter", status), ptr::null_mut());
            // SAFETY: the stream is made here, and CUDA keeps it until its work has ended. CUDA checks the address.
            unsafe {
                check(driver.cuStreamCreate(&mut stream, driver::STREAM_NON_BLOCKING))?;
                let set = check(driver.cuMemsetD32Async(counter, value, 1, stream));
                driver.cuStreamDestroy_v2(stream);
                set
            }
        })
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain in `of`.
        unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.ordinal) };
    }
}
