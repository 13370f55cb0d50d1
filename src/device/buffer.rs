//! Device buffers, their mappings, and transfers.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue as queue;
use opencl3::memory as cl;
use opencl3::types::CL_NON_BLOCKING;
use parking_lot::Mutex;

use super::hooks::{Counter, Fault};
use super::{CAT, Device, Event, Fence, Handle, Queue, failed_to};
use crate::error::{Result, require};

/// Kernels may read one vector beyond a row: 16 pixels of 16 bytes.
const SLACK: usize = 256;

pub struct Buffer {
    device: &'static Device,
    pub(super) handle: Handle,
    size: usize,
    owns_memory: bool,
    /// The latest command on each queue that touches this buffer.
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
    pub fn on_device(device: &'static Device, size: usize) -> Result<Arc<Self>> {
        // PoCL allocates any other buffer at its first use, and aborts if that fails.
        if device.info.platform == super::discovery::POCL {
            return Self::on_host(device, size);
        }
        Self::create(device, cl::CL_MEM_READ_WRITE, size, ptr::null_mut())
    }

    /// Memory that the host can map without a copy. On a discrete GPU it is pinned.
    pub fn on_host(device: &'static Device, size: usize) -> Result<Arc<Self>> {
        Self::create(device, cl::CL_MEM_READ_WRITE | cl::CL_MEM_ALLOC_HOST_PTR, size, ptr::null_mut())
    }

    /// A read-only buffer over someone else's bytes, with no slack.
    ///
    /// # Safety
    ///
    /// The bytes must stay valid until the buffer is dropped and its commands have ended.
    pub unsafe fn over(device: &'static Device, bytes: &[u8]) -> Result<Arc<Self>> {
        let flags = cl::CL_MEM_READ_ONLY | cl::CL_MEM_USE_HOST_PTR;
        Self::create(device, flags, bytes.len(), bytes.as_ptr().cast_mut().cast())
    }

    fn create(device: &'static Device, flags: u64, size: usize, host: *mut c_void) -> Result<Arc<Self>> {
        device.check_allocation(size, "A buffer")?;
        let owns_memory = host.is_null();
        let padded = if owns_memory { size + SLACK } else { size };
        let handle = device
            .hooks
            .fault(Fault::Allocation)
            // SAFETY: `host` is null, or the caller of `over` vouches for it.
            .and_then(|()| unsafe { cl::create_buffer(device.context.0, flags, padded, host) })
            .map_err(failed_to(&format!("allocate {size} bytes")))?;
        if owns_memory {
            gst::debug!(CAT, "allocated {size} bytes");
            device.hooks.count(Counter::Allocations, 1);
            device.hooks.count(Counter::LiveBytes, size as i64);
        }
        Ok(Arc::new(Self { device, handle: Handle(handle), size, owns_memory, last_uses: Mutex::default() }))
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
        self.last_uses.lock()[queue as usize] = Some(event.clone());
    }

    fn enqueue(
        &self,
        queue: Queue,
        action: &'static str,
        after: &Fence,
        command: impl FnOnce(*mut c_void, u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event> {
        let event = self.device.enqueue(queue, action, after, command)?;
        self.note_use(queue, &event);
        event.flush();
        Ok(event)
    }

    /// Starts copying from `from` into `range` of the buffer.
    ///
    /// # Safety
    ///
    /// That many bytes at `from` must stay valid and unchanged until the event ends.
    pub unsafe fn upload(&self, range: Range<usize>, from: *const u8, after: &Fence) -> Result<Event> {
        gst::log!(CAT, "upload of {} bytes", range.len());
        self.device.hooks.count(Counter::UploadedBytes, range.len() as i64);
        // SAFETY: the caller vouches for the pointer, and the driver checks the range.
        self.enqueue(Queue::Upload, "upload a frame", after, |on, count, waits| unsafe {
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
    pub unsafe fn download(&self, range: Range<usize>, to: *mut u8, after: &Fence) -> Result<Event> {
        gst::log!(CAT, "download of {} bytes", range.len());
        self.device.hooks.count(Counter::DownloadedBytes, range.len() as i64);
        // SAFETY: the caller vouches for the pointer, and the driver checks the range.
        self.enqueue(Queue::Download, "download a frame", after, |on, count, waits| unsafe {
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
    pub fn read<T: bytemuck::Pod>(&self, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        self.uses(&[Queue::Kernel]).wait()?;
        if count > 0 {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
            // SAFETY: `bytes` is not touched until the wait has ended.
            unsafe { self.download(0..bytes.len(), bytes.as_mut_ptr(), &Fence::default()) }?.wait()?;
        }
        Ok(values)
    }

    /// Starts mapping the whole buffer.
    pub fn map(self: &Arc<Self>, queue: Queue, writable: bool) -> Result<Mapping> {
        let flags = cl::CL_MAP_READ | if writable { cl::CL_MAP_WRITE } else { 0 };
        let mut address = ptr::null_mut();
        // SAFETY: the range is the buffer's own.
        let ready = self.enqueue(queue, "map a frame", &Fence::default(), |on, count, waits| unsafe {
            queue::enqueue_map_buffer(
                on,
                self.handle.0,
                CL_NON_BLOCKING,
                flags,
                0,
                self.size,
                &mut address,
                count,
                waits,
            )
        })?;
        Ok(Mapping { buffer: self.clone(), address: Some(Handle(address)), writable, ready })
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

/// A buffer as the host sees it. Dropping it unmaps the buffer and waits for that.
pub struct Mapping {
    buffer: Arc<Buffer>,
    /// `None` once unmapped.
    address: Option<Handle>,
    pub writable: bool,
    pub ready: Event,
}

impl Mapping {
    /// Host memory that transfers can use at the link's full rate, ready for use.
    pub fn pinned(device: &'static Device, size: usize) -> Result<Self> {
        let mapping = Buffer::on_host(device, size)?.map(Queue::Download, true)?;
        mapping.ready.wait().map(|()| mapping)
    }

    /// Valid once `ready` has ended.
    pub fn address(&self) -> *mut u8 {
        self.address.map_or(ptr::null_mut(), |address| address.0.cast())
    }

    /// Hands the buffer back ahead of the next kernel.
    pub fn unmap_for_kernels(mut self) -> Result<Event> {
        self.unmap(Queue::Kernel)
    }

    fn unmap(&mut self, queue: Queue) -> Result<Event> {
        let (buffer, address) = (&self.buffer, self.address().cast());
        // SAFETY: the address came from mapping this buffer, and is forgotten below.
        let event = buffer.enqueue(queue, "unmap a frame", &self.ready.clone().into(), |on, count, waits| unsafe {
            queue::enqueue_unmap_mem_object(on, buffer.handle.0, address, count, waits)
        })?;
        self.address = None;
        Ok(event)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.address.is_some() {
            // Waiting first keeps the unmap from holding up a queue that others share.
            let _ = self.ready.wait();
            let _ = self.unmap(Queue::Download).and_then(|event| event.wait());
        }
    }
}
