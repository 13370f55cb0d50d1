//! Zeroing the parts of an output that no pixel covers.

use super::program::{BuiltKernel, ProgramSource, cl_files};
use super::{Launches, Plane};
use crate::device::Argument;
use crate::error::{Result, get_or_try};

/// Its kernel is built when it is first needed, which for most frames is never.
#[derive(Default)]
pub struct Clear(Option<BuiltKernel>);

impl Clear {
    /// Zeroes the first `bytes` bytes of the first `rows` rows.
    pub fn rectangle(&mut self, launches: &mut Launches, plane: &Plane, bytes: usize, rows: u32) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let device = &launches.queues.device;
        let kernel = get_or_try(&mut self.0, || ProgramSource::new(device, c"clear", cl_files!["clear"]).build())?;
        let (offset, size) = (plane.offset as u64, [bytes as u32, rows]);
        let arguments = [
            Argument::Buffer(plane.extent(bytes, rows)),
            Argument::value(&offset),
            Argument::value(&plane.stride),
            Argument::value(&size),
        ];
        kernel.launch(launches, &arguments, [device.items_across(bytes.div_ceil(32)), rows as usize])
    }
}
