//! Device memory that both CUDA and OpenCL can address, so that frames go from NVIDIA's decoder to a model without
//! leaving the GPU.

mod checkpoint;
mod driver;
mod frame;
mod gate;
mod primary_context;
mod shared_buffer;

use std::ffi::{CString, c_int, c_void};
use std::mem;
use std::sync::Arc;

use opencl3::device::Device as ClDevice;

pub use checkpoint::Checkpoint;
pub use frame::{CONTEXT_TYPE, CudaFrame, MAP_CUDA, context_for_decoders};
pub use gate::Gate;
pub use primary_context::CudaStream;
use primary_context::PrimaryContext;
pub use shared_buffer::SharedBuffer;

use super::{Device, Driver};
use crate::log::log;

/// `clEnqueueAcquireExternalMemObjectsKHR` or `clEnqueueReleaseExternalMemObjectsKHR`.
type Handover =
    unsafe extern "C" fn(*mut c_void, u32, *const *mut c_void, u32, *const *mut c_void, *mut *mut c_void) -> i32;

/// An OpenCL device as CUDA knows it.
#[derive(Clone, Copy)]
pub struct Cuda {
    pub ordinal: c_int,
    driver: &'static driver::Driver,
    acquire: Handover,
    release: Handover,
}

/// Whether an element in this process can make CUDA frames. Other processes never pay for starting CUDA.
pub fn is_in_use() -> bool {
    // NVIDIA's plugin registers one or both when it loads, depending on its version.
    ["GstCudaAllocator", "GstCudaContext"].into_iter().any(|name| glib::Type::from_name(name).is_some())
}

impl Device {
    /// `None` unless a trial has shown that CUDA can share memory with this device. The first call starts CUDA.
    pub fn cuda(self: &Arc<Self>) -> Option<Cuda> {
        let find = || {
            let cuda = Cuda::of(self)?;
            let trial = SharedBuffer::new(self, cuda, 1);
            trial.inspect_err(|error| log!(Info, "CUDA frames go through the host: {error}")).ok().map(|_| cuda)
        };
        *self.cuda.get_or_init(find)
    }
}

impl Cuda {
    fn of(device: &Device) -> Option<Self> {
        let [domain, bus, slot, function] = device.info.pci_address.filter(|_| device.info.driver == Driver::Nvidia)?;
        let address = CString::new(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}")).ok()?;
        let (runtime, platform) =
            (cl3::load_library().as_ref().ok()?, ClDevice::new(device.info.id.0).platform().ok()?);
        let [acquire, release] = [c"clEnqueueAcquireExternalMemObjectsKHR", c"clEnqueueReleaseExternalMemObjectsKHR"]
            .map(|name| runtime.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()))
            // SAFETY: the extension gives both functions this type.
            .map(|address| unsafe { mem::transmute::<*mut c_void, Option<Handover>>(address?) });
        let (driver, mut ordinal) = (driver::Driver::get()?, 0);
        // SAFETY: the address is a C string.
        let is_found = unsafe { driver.cuDeviceGetByPCIBusId(&mut ordinal, address.as_ptr()) } == driver::SUCCESS;
        is_found.then_some(Self { ordinal, driver, acquire: acquire?, release: release? })
    }
}
