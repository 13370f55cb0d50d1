//! OpenCL: device choice, queues, buffers, events and programs.
//!
//! This wraps `opencl3`'s plain functions, since its own handles panic on a driver error.

mod buffer;
mod discovery;
mod event;
pub mod hooks;
mod program;
mod queue;

use std::ffi::c_void;
use std::ptr;

use once_cell::sync::Lazy;
use opencl3::context::context::create_context;
use parking_lot::Mutex;

pub use buffer::{Buffer, Mapping};
pub use discovery::{DeviceInfo, DeviceKind, list_devices};
pub use event::{Event, Fence};
pub use program::{Argument, Kernel};
pub use queue::Queue;

use crate::error::{Cause, Error, Result};
use hooks::{Counter, Hooks};
use queue::CommandQueue;

pub static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("gpuvision", gst::DebugColorFlags::empty(), Some("Image processing with OpenCL"))
});

/// A pointer that the driver owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Handle(*mut c_void);

// SAFETY: OpenCL calls are thread-safe, but for setting a kernel's arguments, which takes `&mut Kernel`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// An open device. A process has one of each, and keeps it, because a context is slow to make.
pub struct Device {
    pub info: DeviceInfo,
    context: Handle,
    queues: [CommandQueue; 3],
    programs: program::Cache,
    pub hooks: Hooks,
}

impl Device {
    /// Opens the device that `selector` names, or the best one when it is empty.
    pub fn open(selector: &str) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());
        let (hooks, selector) = Hooks::from_selector(selector);
        let info = hooks.adjust(discovery::choose(list_devices()?, selector)?);
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| device.info == info && device.hooks == hooks) {
            return Ok(device);
        }
        let context = create_context(&[info.id.0], ptr::null(), None, ptr::null_mut())
            .map_err(failed_to(&format!("open {}", info.name)))?;
        let queue = || CommandQueue::new(Handle(context), &info);
        let queues = [queue()?, queue()?, queue()?];
        gst::info!(CAT, "opened {info}");
        hooks.count(Counter::Contexts, 1);
        let programs = program::Cache::default();
        let device = Box::leak(Box::new(Self { info, context: Handle(context), queues, programs, hooks }));
        open.push(device);
        Ok(device)
    }

    pub fn is_cpu(&self) -> bool {
        self.info.kind == DeviceKind::Cpu
    }

    /// The work-items for a row that a GPU covers with `on_gpu` of them. On a CPU, one walks it all.
    pub fn items_across(&self, on_gpu: usize) -> usize {
        if self.is_cpu() { 1 } else { on_gpu }
    }
}

fn failed_to(action: &str) -> impl FnOnce(i32) -> Error {
    use opencl3::error_codes::*;
    move |code| {
        let reason = match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE => "the device is out of memory",
            CL_OUT_OF_HOST_MEMORY => "the host is out of memory",
            CL_OUT_OF_RESOURCES => "the device is out of resources or was reset",
            CL_DEVICE_NOT_AVAILABLE => "the device is not available",
            CL_INVALID_BUFFER_SIZE => "the device cannot allocate that much",
            CL_BUILD_PROGRAM_FAILURE => "the driver's compiler refused it",
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => "earlier work failed",
            _ => "the driver reported an error",
        };
        Error::new(Cause::Driver, format!("OpenCL failed to {action}: {reason} ({}, {code})", error_text(code)))
    }
}
