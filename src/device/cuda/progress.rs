//! How far the work of a CUDA library such as PyTorch has come. Those all use a GPU's primary context.

use std::ptr;

use super::Cuda;
use super::driver::{self, Driver};
use crate::device::Handle;
use crate::error::Result;

/// A reference to the primary context.
pub struct PrimaryContext {
    driver: &'static Driver,
    ordinal: i32,
    pub(super) handle: Handle,
}

/// Passes once all the work that the context had, on any of its streams, has ended.
pub struct Checkpoint {
    driver: &'static Driver,
    event: Handle,
}

impl PrimaryContext {
    pub fn of(Cuda { driver, ordinal, .. }: Cuda) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver only writes the handle.
        driver.check("find a model's context", unsafe { driver.cuDevicePrimaryCtxRetain(&mut handle, ordinal) })?;
        Ok(Self { driver, ordinal, handle: Handle(handle) })
    }

    /// This covers the whole context, because a consumer may have destroyed its stream by the time it drops a tensor.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let (driver, context) = (self.driver, self.handle.0);
        let check = |status| driver.check("wait for a model's work", status);
        let mut checkpoint = Checkpoint { driver, event: Handle(ptr::null_mut()) };
        // SAFETY: the context is retained, and is popped again. The event is made in it.
        unsafe {
            check(driver.cuCtxPushCurrent_v2(context))?;
            let recorded =
                check(driver.cuEventCreate(&mut checkpoint.event.0, driver::EVENT_DISABLE_TIMING)).and_then(|()| {
                    // Drivers before 555 can only wait here and now. An event that was never recorded counts as passed.
                    check(
                        driver
                            .cuCtxRecordEvent(context, checkpoint.event.0)
                            .unwrap_or_else(|| driver.cuCtxSynchronize()),
                    )
                });
            driver.cuCtxPopCurrent_v2(ptr::null_mut());
            recorded.map(|()| checkpoint)
        }
    }
}

impl Checkpoint {
    /// A context that has failed runs nothing any more, so that counts as well.
    pub fn has_passed(&self) -> bool {
        // SAFETY: the event is alive.
        unsafe { self.driver.cuEventQuery(self.event.0) != driver::NOT_READY }
    }

    pub fn wait(&self) {
        driver::sleep_until(|| self.has_passed());
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver refuses a null event.
        unsafe { self.driver.cuEventDestroy_v2(self.event.0) };
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain in `of`.
        unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.ordinal) };
    }
}
