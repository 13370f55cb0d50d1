//! A point in CUDA's work, and waiting for it without spinning.

use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use super::driver::{self, Driver, Status};
use crate::device::Handle;
use crate::error::Result;

const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// A CUDA event.
pub struct Checkpoint {
    driver: &'static Driver,
    event: Handle,
}

impl Checkpoint {
    /// Makes an event in the current context, which `record` is given to record.
    pub(super) fn new(driver: &'static Driver, record: impl FnOnce(*mut c_void) -> Status) -> Result<Self> {
        let mut event = ptr::null_mut();
        // SAFETY: the driver only writes the handle.
        driver.check("make an event", unsafe { driver.cuEventCreate(&mut event, driver::EVENT_DISABLE_TIMING) })?;
        let checkpoint = Self { driver, event: Handle(event) };
        driver.check("record an event", record(event)).map(|()| checkpoint)
    }

    /// `None` while the work before it has not ended.
    pub fn outcome(&self) -> Option<Result<()>> {
        // SAFETY: the event is alive.
        let status = unsafe { self.driver.cuEventQuery(self.event.0) };
        (status != driver::NOT_READY).then(|| self.driver.check("finish its work", status))
    }

    /// CUDA's own waits spin a core, which beside a busy model can last milliseconds. This polls between ever longer sleeps.
    pub fn wait(&self) -> Result<()> {
        let start = Instant::now();
        loop {
            if let Some(outcome) = self.outcome() {
                return outcome;
            }
            std::thread::sleep((start.elapsed() / 2).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
        }
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { self.driver.cuEventDestroy_v2(self.event.0) };
    }
}
