//! One allocation that both CUDA and OpenCL can address.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{self, Access, Address, AllocationProperties, Driver, Status, Stream};
use super::{Cuda, CudaFrame, Handover};
use crate::device::buffer::SLACK;
use crate::device::context::Action;
use crate::device::{Buffer, Device, Event, Fence, Queue, Queues};
use crate::error::Result;

const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// A range of CUDA's addresses, and whatever is mapped there.
struct Reservation {
    driver: &'static Driver,
    address: Address,
    size: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and no copy outlasts its call. OpenCL has its own reference to the memory.
        unsafe {
            self.driver.cuMemUnmap(self.address, self.size);
            self.driver.cuMemAddressFree(self.address, self.size);
        }
    }
}

pub struct SharedBuffer {
    pub buffer: Arc<Buffer>,
    cuda: Cuda,
    reservation: Reservation,
}

impl SharedBuffer {
    pub fn new(device: &Arc<Device>, cuda: Cuda, size: usize) -> Result<Self> {
        let (driver, properties) = (cuda.driver, AllocationProperties::exportable(cuda.ordinal));
        let check = |status| driver.check("share memory with OpenCL", status);
        let (mut granularity, mut address, mut handle, mut descriptor) = (1, 0, 0, -1);
        // SAFETY: the handle is mapped over the whole of a range that is reserved here.
        let reservation = unsafe {
            check(driver.cuMemGetAllocationGranularity(&mut granularity, &properties, driver::GRANULARITY_MINIMUM))?;
            let size = (size + SLACK).next_multiple_of(granularity);
            check(driver.cuMemAddressReserve(&mut address, size, 0, 0, 0))?;
            let reservation = Reservation { driver, address, size };
            check(driver.cuMemCreate(&mut handle, size, &properties, 0))?;
            let as_descriptor = driver::HANDLE_TYPE_FILE_DESCRIPTOR;
            let exported = check(driver.cuMemMap(address, size, 0, handle, 0))
                .and_then(|()| check(driver.cuMemSetAccess(address, size, &Access::read_and_write(cuda.ordinal), 1)))
                .and_then(|()| check(driver.cuMemExportToShareableHandle(&mut descriptor, handle, as_descriptor, 0)));
            // The mapping keeps the memory alive without the handle.
            driver.cuMemRelease(handle);
            exported.map(|()| reservation)?
        };
        let buffer = Buffer::imported(device, descriptor, reservation.size - SLACK).inspect_err(|_| {
            // SAFETY: OpenCL takes the descriptor over only when it succeeds.
            unsafe { libc::close(descriptor) };
        })?;
        Ok(Self { buffer, cuda, reservation })
    }

    /// Copies the frame's first `size` bytes into this buffer, and returns once they have been read.
    pub fn fill(&self, frame: &CudaFrame, size: usize) -> Result<()> {
        self.buffer.uses(&[Queue::Kernel]).wait()?;
        let driver = self.cuda.driver;
        frame.with_contents(|address, stream| {
            // SAFETY: CUDA checks both ranges, and the stream belongs to the current context.
            let status = unsafe {
                match driver.cuMemcpyDtoDAsync_v2(self.reservation.address, address, size, stream) {
                    driver::SUCCESS => sleep_until_done(driver, stream),
                    failure => failure,
                }
            };
            driver.check("copy a frame", status)
        })
    }

    /// Kernels may read the buffer between this and `release`.
    pub fn acquire(&self, queues: &Arc<Queues>) -> Result<Event> {
        self.hand_over(queues, self.cuda.acquire)
    }

    pub fn release(&self, queues: &Arc<Queues>) -> Result<Event> {
        self.hand_over(queues, self.cuda.release)
    }

    /// The command is not flushed, because the kernels' flush sends it on. With many streams, every call into the
    /// driver has to wait for its lock.
    fn hand_over(&self, queues: &Arc<Queues>, function: Handover) -> Result<Event> {
        let event = queues.enqueue(Queue::Kernel, Action::ShareWithCuda, &Fence::default(), |on, count, waits| {
            let mut event = ptr::null_mut();
            // SAFETY: the queue, the buffer and the events are alive.
            match unsafe { function(on, 1, &self.buffer.handle.0, count, waits, &mut event) } {
                0 => Ok(event),
                code => Err(code),
            }
        })?;
        self.buffer.note_use(Queue::Kernel, &event);
        Ok(event)
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        self.buffer.uses(&[Queue::Kernel]).settle();
    }
}

/// Waits for the work that is on the stream now. CUDA's own waits spin a core, which beside a busy model can last
/// milliseconds, so this polls an event between ever longer sleeps.
///
/// # Safety
///
/// The stream must belong to the current context.
unsafe fn sleep_until_done(driver: &Driver, stream: Stream) -> Status {
    let (start, mut event) = (Instant::now(), ptr::null_mut());
    // SAFETY: the event is made, used and destroyed here.
    unsafe {
        let created = driver.cuEventCreate(&mut event, driver::EVENT_DISABLE_TIMING);
        if created != driver::SUCCESS {
            return created;
        }
        let mut status = driver.cuEventRecord(event, stream);
        let mut is_running = status == driver::SUCCESS;
        while is_running {
            std::thread::sleep((start.elapsed() / 2).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
            status = driver.cuEventQuery(event);
            is_running = status == driver::NOT_READY;
        }
        driver.cuEventDestroy_v2(event);
        status
    }
}
