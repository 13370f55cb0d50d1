//! Building programs, once each, and launching their kernels.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use once_cell::sync::OnceCell;
use opencl3::{command_queue, kernel as cl, program};
use parking_lot::Mutex;

use super::hooks::{Counter, Fault};
use super::{Buffer, CAT, Device, Event, Fence, Handle, Queue, failed_to};
use crate::error::{Cause, Error, Result};

/// Programs by their source. Different ones can build at the same time.
#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<String, Arc<OnceCell<Handle>>>>);

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Buffer(&'a Buffer),
    NoBuffer,
    Value(&'a [u8]),
}

impl<'a> Argument<'a> {
    pub fn value<T: bytemuck::NoUninit>(value: &'a T) -> Self {
        Self::Value(bytemuck::bytes_of(value))
    }
}

/// A kernel holds its arguments, so each user has its own.
pub struct Kernel {
    device: &'static Device,
    handle: Handle,
}

fn build(device: &Device, source: &str, name: &CStr) -> Result<Handle> {
    let start = Instant::now();
    let action = format!("build the kernel {}", name.to_string_lossy());
    let sabotage = if device.hooks.fault(Fault::Build).is_err() { "#error injected fault\n" } else { "" };
    // opencl3 passes several strings wrongly.
    let source = [sabotage, source].concat();
    let handle = program::create_program_with_source(device.context.0, &[&source]).map_err(failed_to(&action))?;
    // Some drivers print the number of warnings on the process's standard error.
    if let Err(code) = program::build_program(handle, &[device.info.id.0], c"-cl-std=CL1.2 -w", None, ptr::null_mut()) {
        let log = program::get_program_build_info(handle, device.info.id.0, program::CL_PROGRAM_BUILD_LOG);
        // SAFETY: nothing else has seen the handle.
        let _ = unsafe { program::release_program(handle) };
        let log = log.map(String::from).unwrap_or_default();
        return Err(Error::new(Cause::Driver, format!("{}. Build log:\n{log}", failed_to(&action)(code))));
    }
    gst::debug!(CAT, "built {name:?} in {:.0?}", start.elapsed());
    device.hooks.count(Counter::Builds, 1);
    Ok(Handle(handle))
}

impl Kernel {
    pub fn new(device: &'static Device, source: String, name: &CStr) -> Result<Self> {
        let slot = device.programs.0.lock().entry(source.clone()).or_default().clone();
        let program = slot.get_or_try_init(|| build(device, &source, name))?;
        let handle = cl::create_kernel(program.0, name).map_err(failed_to("make a kernel"))?;
        Ok(Self { device, handle: Handle(handle) })
    }

    /// The largest work-group that this kernel's registers leave room for.
    pub fn max_group_items(&self) -> Result<usize> {
        cl::get_kernel_work_group_info(self.handle.0, self.device.info.id.0, cl::CL_KERNEL_WORK_GROUP_SIZE)
            .map(usize::from)
            .map_err(failed_to("query a kernel"))
    }

    /// Runs at least `items` work-items, in whole groups.
    pub fn launch(
        &mut self,
        arguments: &[Argument],
        items: [usize; 2],
        group: [usize; 2],
        after: &Fence,
    ) -> Result<Event> {
        for (index, argument) in (0..).zip(arguments) {
            let (size, value) = match argument {
                Argument::Buffer(buffer) => (size_of::<Handle>(), ptr::from_ref(&buffer.handle.0).cast()),
                Argument::NoBuffer => (size_of::<Handle>(), ptr::null()),
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            };
            // SAFETY: the driver copies `size` bytes from `value` before it returns.
            unsafe { cl::set_kernel_arg(self.handle.0, index, size, value) }
                .map_err(failed_to("set a kernel's argument"))?;
        }
        let items = [0, 1].map(|axis| items[axis].next_multiple_of(group[axis]));
        // SAFETY: both sizes have two entries, and the plugin's kernels stay within the frames that they are given.
        let event = self.device.enqueue(Queue::Kernel, "run a kernel", after, |on, count, waits| unsafe {
            command_queue::enqueue_nd_range_kernel(
                on,
                self.handle.0,
                2,
                ptr::null(),
                items.as_ptr(),
                group.as_ptr(),
                count,
                waits,
            )
        })?;
        for argument in arguments {
            if let Argument::Buffer(buffer) = argument {
                buffer.note_use(Queue::Kernel, &event);
            }
        }
        Ok(event)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver keeps the kernel until its launches have ended.
        let _ = unsafe { cl::release_kernel(self.handle.0) };
    }
}
