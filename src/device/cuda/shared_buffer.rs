//! One allocation that both CUDA and OpenCL can address.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::driver::{self, Access, Address, AllocationProperties, Driver};
use super::{Checkpoint, Cuda, CudaFrame, Handover};
use crate::device::buffer::SLACK;
use crate::device::context::Action;
use crate::device::{Buffer, Device, Event, Fence, Queue, Queues};
use crate::error::{Result, get_or_try, require};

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
    /// The command with which OpenCL took the buffer, while it has it.
    acquired: Mutex<Option<Event>>,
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
        Ok(Self { buffer, cuda, reservation, acquired: Mutex::default() })
    }

    /// CUDA's pointer to the buffer. It may be used once the buffer has been released.
    pub fn address(&self) -> Address {
        self.reservation.address
    }

    /// Starts copying the frame's first bytes to this range, on the frame's own stream. The buffer must have been
    /// released. It and the frame's buffer must be kept until the checkpoint has passed.
    pub fn start_copy(&self, frame: &CudaFrame, to: Range<usize>) -> Result<Checkpoint> {
        require!(to.end <= self.buffer.size(), "A frame would be copied to byte {} of a buffer", to.end);
        let driver = self.cuda.driver;
        // SAFETY: the range lies within this buffer, CUDA checks the other, and the stream is of the current context.
        frame.with_contents(|from, stream| unsafe {
            driver.check(
                "copy a frame",
                driver.cuMemcpyDtoDAsync_v2(self.address() + to.start as u64, from, to.len(), stream),
            )?;
            Checkpoint::new(driver, |event| driver.cuEventRecord(event, stream))
        })
    }

    /// Takes the buffer for OpenCL, unless it has it already. Commands that use the buffer must follow the fence.
    pub fn acquire(&self, queues: &Arc<Queues>) -> Result<Fence> {
        let acquired = &mut *self.acquired.lock();
        Ok(get_or_try(acquired, || self.hand_over(queues, self.cuda.acquire, &self.buffer.uses(&[Queue::Kernel])))?
            .clone()
            .into())
    }

    /// Gives the buffer back to CUDA, which may use it once the fence has ended.
    pub fn release(&self, queues: &Arc<Queues>) -> Result<Fence> {
        let acquired = &mut *self.acquired.lock();
        if acquired.is_some() {
            self.hand_over(queues, self.cuda.release, &self.buffer.uses(&Queue::ALL))?;
            *acquired = None;
        }
        Ok(self.buffer.uses(&[Queue::Kernel]))
    }

    /// The command is not flushed, because the kernels' flush sends it on. With many streams, every call into the
    /// driver has to wait for its lock.
    fn hand_over(&self, queues: &Arc<Queues>, function: Handover, after: &Fence) -> Result<Event> {
        let event = queues.enqueue(Queue::Kernel, Action::ShareWithCuda, after, |on, count, waits| {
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
