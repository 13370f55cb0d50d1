//! Device buffers and transfers.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use opencl3::command_queue as queue;
use opencl3::memory as cl;
use opencl3::types::CL_NON_BLOCKING;
use parking_lot::Mutex;

use super::hooks::{Counter, Fault};
use super::{Device, Driver, Event, Fence, Handle, Queue, Queues};
use crate::error::{Result, require};
use crate::log::log;

/// Kernels may read one vector beyond a row: 16 pixels of 16 bytes.
pub(super) const SLACK: usize = 256;
/// A smaller buffer uploads in the kernels' queue. Waiting for another queue would cost more than overlapping gains.
const SMALLEST_OVERLAPPED_UPLOAD: usize = 1 << 20;

pub struct Buffer {
    device: Arc<Device>,
    pub(super) handle: Handle,
    /// Unlike the handle, this is never used again.
    pub(super) serial: u64,
    size: usize,
    owns_memory: bool,
    /// The latest command of each kind that touches this buffer.
    last_uses: Mutex<[Option<Event>; 3]>,
}

impl Device {
    pub fn check_allocation(&self, size: usize, what: impl std::fmt::Display) -> Result<()> {
        let (name, most) = (&self.info.name, self.info.max_allocation.saturating_sub(SLACK as u64));
        require!(size as u64 <= most, "{what} needs {size} bytes, and {name} can allocate at most {most}");
        Ok(())
    }
}

impl Buffer {
    pub fn on_device(device: &Arc<Device>, size: usize) -> Result<Arc<Self>> {
        // PoCL allocates any other buffer at its first use, and aborts if that fails.
        if device.info.driver == Driver::Pocl {
            return Self::on_host(device, size);
        }
        Self::create(device, cl::CL_MEM_READ_WRITE, size, ptr::null_mut())
    }

    /// Memory that the host can map without a copy. On a discrete GPU it is pinned.
    pub fn on_host(device: &Arc<Device>, size: usize) -> Result<Arc<Self>> {
        Self::create(device, cl::CL_MEM_READ_WRITE | cl::CL_MEM_ALLOC_HOST_PTR, size, ptr::null_mut())
    }

    /// A read-only buffer with a copy of these values, of which there is at least one.
    pub fn holding<T: bytemuck::NoUninit>(device: &Arc<Device>, values: &[T]) -> Result<Arc<Self>> {
        let (flags, bytes) = (cl::CL_MEM_READ_ONLY | cl::CL_MEM_COPY_HOST_PTR, bytemuck::cast_slice::<_, u8>(values));
        Self::create(device, flags, bytes.len(), bytes.as_ptr().cast_mut().cast())
    }

    /// A read-only buffer over someone else's bytes, with no slack.
    ///
    /// # Safety
    ///
    /// The bytes must stay valid until the buffer is dropped and its commands have ended.
    pub unsafe fn over(device: &Arc<Device>, bytes: &[u8]) -> Result<Arc<Self>> {
        let flags = cl::CL_MEM_READ_ONLY | cl::CL_MEM_USE_HOST_PTR;
        Self::create(device, flags, bytes.len(), bytes.as_ptr().cast_mut().cast())
    }

    /// Another API's memory, which has room for the slack. The driver takes over the file descriptor.
    pub(super) fn imported(device: &Arc<Device>, descriptor: i32, size: usize) -> Result<Arc<Self>> {
        // From `cl_khr_external_memory`.
        const OPAQUE_FD: u64 = 0x2060;
        const DEVICE_LIST: u64 = 0x2051;
        let properties = [OPAQUE_FD, descriptor as u64, DEVICE_LIST, device.info.id.0 as u64, 0, 0];
        let (context, flags) = (device.context.0, cl::CL_MEM_READ_WRITE);
        // SAFETY: both lists end in 0.
        Self::made_by(device, size, true, || unsafe {
            cl::create_buffer_with_properties(context, properties.as_ptr(), flags, size + SLACK, ptr::null_mut())
        })
    }

    fn create(device: &Arc<Device>, flags: u64, size: usize, host: *mut c_void) -> Result<Arc<Self>> {
        let padded = if host.is_null() { size + SLACK } else { size };
        // SAFETY: `host` is null, or is copied now, or the caller of `over` vouches for it.
        Self::made_by(device, size, host.is_null(), || unsafe {
            cl::create_buffer(device.context.0, flags, padded, host)
        })
    }

    fn made_by(
        device: &Arc<Device>,
        size: usize,
        owns_memory: bool,
        make: impl FnOnce() -> Result<*mut c_void, i32>,
    ) -> Result<Arc<Self>> {
        device.check_allocation(size, "A buffer")?;
        let handle = device
            .hooks
            .fault(Fault::Allocation)
            .and_then(|()| make())
            .map_err(device.failed_to(&format!("allocate {size} bytes")))?;
        if owns_memory {
            log!(Debug, "allocated {size} bytes");
            device.hooks.count(Counter::Allocations, 1);
            device.hooks.count(Counter::LiveBytes, size as i64);
        }
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (device, serial) = (device.clone(), SERIALS.fetch_add(1, Relaxed));
        Ok(Arc::new(Self { device, handle: Handle(handle), serial, size, owns_memory, last_uses: Mutex::default() }))
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// What a new command must wait for, so as not to disturb these queues' work on the buffer.
    pub fn uses(&self, queues: &[Queue]) -> Fence {
        let uses = self.last_uses.lock();
        queues.iter().filter_map(|&queue| uses[queue as usize].clone()).collect()
    }

    pub(super) fn note_use(&self, queue: Queue, event: &Event) {
        let last = &mut self.last_uses.lock()[queue as usize];
        if !last.as_ref().is_some_and(|last| event.precedes(last)) {
            *last = Some(event.clone());
        }
    }

    pub(super) fn enqueue(
        &self,
        queues: &Arc<Queues>,
        queue: Queue,
        action: &'static str,
        after: &Fence,
        command: impl FnOnce(*mut c_void, u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event> {
        let is_small_upload = queue == Queue::Upload && self.size < SMALLEST_OVERLAPPED_UPLOAD;
        let event = queues.enqueue(if is_small_upload { Queue::Kernel } else { queue }, action, after, command)?;
        self.note_use(queue, &event);
        event.flush();
        Ok(event)
    }

    /// Starts copying from `from` into `range` of the buffer.
    ///
    /// # Safety
    ///
    /// That many bytes at `from` must stay valid and unchanged until the event ends.
    pub unsafe fn upload(
        &self,
        queues: &Arc<Queues>,
        range: Range<usize>,
        from: *const u8,
        after: &Fence,
    ) -> Result<Event> {
        log!(Log, "upload of {} bytes", range.len());
        self.device.hooks.count(Counter::UploadedBytes, range.len() as i64);
        // SAFETY: the caller vouches for the pointer, and the driver checks the range.
        self.enqueue(queues, Queue::Upload, "upload a frame", after, |on, count, waits| unsafe {
            queue::enqueue_write_buffer(
                on,
                self.handle.0,
                CL_NON_BLOCKING,
                range.start,
                range.len(),
                from.cast(),
                count,
                waits,
            )
        })
    }

    /// Starts copying `range` of the buffer to `to`.
    ///
    /// # Safety
    ///
    /// That many bytes at `to` must stay valid and untouched until the event ends.
    pub unsafe fn download(
        &self,
        queues: &Arc<Queues>,
        range: Range<usize>,
        to: *mut u8,
        after: &Fence,
    ) -> Result<Event> {
        log!(Log, "download of {} bytes", range.len());
        self.device.hooks.count(Counter::DownloadedBytes, range.len() as i64);
        // SAFETY: the caller vouches for the pointer, and the driver checks the range.
        self.enqueue(queues, Queue::Download, "download a frame", after, |on, count, waits| unsafe {
            queue::enqueue_read_buffer(
                on,
                self.handle.0,
                CL_NON_BLOCKING,
                range.start,
                range.len(),
                to.cast(),
                count,
                waits,
            )
        })
    }

    /// Waits for the kernels that use the buffer, and copies `count` values out of it.
    pub fn read<T: bytemuck::Pod + Send>(&self, queues: &Arc<Queues>, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        self.uses(&[Queue::Kernel]).wait()?;
        if count > 0 {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
            // SAFETY: the values are not touched until the download has ended.
            let download = unsafe { self.download(queues, 0..bytes.len(), bytes.as_mut_ptr(), &Fence::default()) }?;
            if let Err(error) = download.wait() {
                Fence::from(download).settle_and_drop(values);
                return Err(error);
            }
        }
        Ok(values)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver keeps the memory until its commands have ended.
        let _ = unsafe { cl::release_mem_object(self.handle.0) };
        if self.owns_memory {
            self.device.hooks.count(Counter::LiveBytes, -(self.size as i64));
        }
    }
}
