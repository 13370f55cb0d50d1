//! Removing the padding between rows, which a tensor may not have.

use super::program::{BuiltKernel, ProgramSource, cl_files};
use super::{DeviceFrame, Launches};
use crate::device::{Argument, Buffer, Extent};
use crate::error::{Result, get_or_try};

/// Its kernel is built when it is first needed. The usual sizes of tensors have no padding in the first place.
#[derive(Default)]
pub struct Tighten(Option<BuiltKernel>);

impl Tighten {
    /// Copies the rows of a `GRAY8` frame to the start of the buffer, back to back.
    pub fn enqueue(&mut self, launches: &mut Launches, from: &DeviceFrame, to: &Buffer) -> Result<()> {
        let device = &launches.queues.device;
        let kernel = get_or_try(&mut self.0, || ProgramSource::new(device, c"tighten", cl_files!["tighten"]).build())?;
        let (plane, row_bytes) = (&from.planes[0], from.width as usize);
        let (offset, size) = (plane.offset as u64, [from.width, from.height]);
        let arguments = [
            Argument::Buffer(plane.extent(row_bytes, from.height)),
            Argument::value(&offset),
            Argument::value(&plane.stride),
            Argument::Buffer(Extent::first_bytes(to, row_bytes * from.height as usize)),
            Argument::value(&size),
        ];
        // The rows are along x, because a GPU allows only 65,535 groups along y.
        let across = device.items_across(kernel.group[0]);
        kernel.launch(
            launches,
            &arguments,
            [(from.height as usize).div_ceil(kernel.group[1]) * across, kernel.group[1]],
        )
    }
}
