//! Device memory that CUDA writes and OpenCL reads, so that frames from NVIDIA's decoder stay on the GPU.

use std::ffi::{CString, c_int, c_void};
use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use cudarc::driver::sys as cu;
use opencl3::device::Device as ClDevice;

use super::buffer::SLACK;
use super::{Buffer, CAT, Device, Driver, Event, Fence, Queue, Queues};
use crate::error::{Cause, Error, Result};

/// CUDA's own waits spin a core, or cost more than these sleeps.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Each thread's own stream in the current context.
const THREAD_STREAM: cu::CUstream = ptr::without_provenance_mut(2);

/// `clEnqueueAcquireExternalMemObjectsKHR`, and its opposite.
type Handover =
    unsafe extern "C" fn(*mut c_void, u32, *const *mut c_void, u32, *const *mut c_void, *mut *mut c_void) -> i32;

/// A device as CUDA knows it.
#[derive(Clone, Copy)]
pub struct Cuda {
    pub ordinal: c_int,
    acquire: Handover,
    release: Handover,
}

fn check(action: &str, status: cu::CUresult) -> Result<()> {
    status.result().map_err(|_| Error::new(Cause::Driver, format!("CUDA failed to {action} ({status:?})")))
}

/// Whether an element in this process can make CUDA frames. Other processes never pay for starting CUDA.
pub fn is_in_use() -> bool {
    glib::Type::from_name("GstCudaContext").is_some()
}

impl Device {
    /// `None` unless a shared buffer has been made on this device.
    pub fn cuda(self: &Arc<Self>) -> Option<Cuda> {
        let find = || {
            let cuda = Cuda::of(self)?;
            let trial = SharedBuffer::new(self, cuda, 1);
            trial.inspect_err(|error| gst::info!(CAT, "CUDA frames go through the host: {error}")).ok().map(|_| cuda)
        };
        is_in_use().then(|| *self.cuda.get_or_init(find)).flatten()
    }
}

impl Cuda {
    fn of(device: &Device) -> Option<Self> {
        let [domain, bus, slot, function] = device.info.pci_address.filter(|_| device.info.driver == Driver::Nvidia)?;
        let address = CString::new(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}")).ok()?;
        let (runtime, platform) =
            (cl3::load_library().as_ref().ok()?, ClDevice::new(device.info.id.0).platform().ok()?);
        let [acquire, release] = [c"clEnqueueAcquireExternalMemObjectsKHR", c"clEnqueueReleaseExternalMemObjectsKHR"]
            .map(|name| runtime.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
        let mut ordinal = 0;
        // SAFETY: the extension gives both functions this type, and CUDA's library is there before it is called.
        unsafe {
            let [acquire, release] =
                [acquire?, release?].map(|address| mem::transmute::<*mut c_void, Option<Handover>>(address));
            let (acquire, release) = acquire.zip(release).filter(|_| cu::is_culib_present())?;
            cu::cuInit(0).result().ok()?;
            cu::cuDeviceGetByPCIBusId(&mut ordinal, address.as_ptr()).result().ok()?;
            Some(Self { ordinal, acquire, release })
        }
    }

    /// Whether `address` lies in this device's memory, and in a context where it can be copied. Pooled memory has none.
    pub fn holds(&self, address: u64) -> bool {
        attribute(address, cu::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1)
            .is_ok_and(|at| at == self.ordinal)
            && context_of(address).is_ok_and(|context| !context.is_null())
    }
}

fn context_of(address: u64) -> Result<cu::CUcontext> {
    attribute(address, cu::CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT, ptr::null_mut())
}

/// `value` has the attribute's type.
fn attribute<T>(address: u64, name: cu::CUpointer_attribute, mut value: T) -> Result<T> {
    // SAFETY: CUDA only looks the address up, and writes one value.
    check("find a frame", unsafe { cu::cuPointerGetAttribute((&raw mut value).cast(), name, address) }).map(|()| value)
}

/// A range of CUDA's addresses, and whatever is mapped there.
struct Reservation {
    address: u64,
    size: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and no copy outlasts its call.
        unsafe {
            cu::cuMemUnmap(self.address, self.size);
            cu::cuMemAddressFree(self.address, self.size);
        }
    }
}

pub struct SharedBuffer {
    pub buffer: Arc<Buffer>,
    cuda: Cuda,
    mapped: Reservation,
}

impl SharedBuffer {
    pub fn new(device: &Arc<Device>, cuda: Cuda, size: usize) -> Result<Self> {
        let check = |status| check("share memory with OpenCL", status);
        let location =
            cu::CUmemLocation { type_: cu::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: cuda.ordinal };
        let as_descriptor = cu::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        let access = cu::CUmemAccessDesc { location, flags: cu::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
        let (mut grain, mut address, mut handle, mut descriptor) = (1, 0, 0, -1 as c_int);
        // SAFETY: every pointer is to a local of the type that the call takes.
        let mapped = unsafe {
            let properties = cu::CUmemAllocationProp {
                type_: cu::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                requestedHandleTypes: as_descriptor,
                location,
                win32HandleMetaData: ptr::null_mut(),
                allocFlags: mem::zeroed(),
            };
            let least = cu::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
            check(cu::cuMemGetAllocationGranularity(&mut grain, &properties, least))?;
            let size = (size + SLACK).next_multiple_of(grain);
            check(cu::cuMemAddressReserve(&mut address, size, 0, 0, 0))?;
            let mapped = Reservation { address, size };
            check(cu::cuMemCreate(&mut handle, size, &properties, 0))?;
            let exported = check(cu::cuMemMap(address, size, 0, handle, 0))
                .and_then(|()| check(cu::cuMemSetAccess(address, size, &access, 1)))
                .and_then(|()| {
                    check(cu::cuMemExportToShareableHandle((&raw mut descriptor).cast(), handle, as_descriptor, 0))
                });
            // The mapping keeps the memory.
            cu::cuMemRelease(handle);
            exported.map(|()| mapped)?
        };
        let buffer = Buffer::imported(device, descriptor, mapped.size - SLACK).inspect_err(|_| {
            // SAFETY: OpenCL takes the descriptor over only when it succeeds.
            unsafe { libc::close(descriptor) };
        })?;
        Ok(Self { buffer, cuda, mapped })
    }

    /// Copies `size` bytes, which fit, from CUDA's `address`, and returns once they have been read.
    /// `is_pending` says that other work in their context may still be writing them.
    pub fn fill(&self, address: u64, size: usize, is_pending: bool) -> Result<()> {
        self.buffer.uses(&[Queue::Kernel]).wait()?;
        let mut context = context_of(address)?;
        let check = |status| check("copy a frame", status);
        // SAFETY: CUDA checks both ranges. The copy runs in the frame's own context, which the frame keeps alive.
        unsafe {
            check(cu::cuCtxPushCurrent_v2(context))?;
            let mut status = if is_pending { cu::cuCtxSynchronize() } else { cu::CUresult::CUDA_SUCCESS };
            if status == cu::CUresult::CUDA_SUCCESS {
                status = cu::cuMemcpyDtoDAsync_v2(self.mapped.address, address, size, THREAD_STREAM);
            }
            let mut is_running = status == cu::CUresult::CUDA_SUCCESS;
            while is_running {
                std::thread::sleep(POLL_INTERVAL);
                status = cu::cuStreamQuery(THREAD_STREAM);
                is_running = status == cu::CUresult::CUDA_ERROR_NOT_READY;
            }
            cu::cuCtxPopCurrent_v2(&mut context);
            check(status)
        }
    }

    /// Kernels may read the buffer between this and `release`.
    pub fn acquire(&self, queues: &Arc<Queues>) -> Result<Event> {
        self.hand_over(queues, self.cuda.acquire)
    }

    pub fn release(&self, queues: &Arc<Queues>) -> Result<Event> {
        self.hand_over(queues, self.cuda.release)
    }

    fn hand_over(&self, queues: &Arc<Queues>, function: Handover) -> Result<Event> {
        // The kernels' flush sends it on. With many streams, each call into the driver waits for its lock.
        let event =
            queues.enqueue(Queue::Kernel, "share a frame with CUDA", &Fence::default(), |on, count, waits| {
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
