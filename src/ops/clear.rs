//! Zeroing the parts of an output that no pixel covers.

use super::kernel::{BuiltKernel, Recipe, cl_files};
use super::{DeviceFrame, Launches, Plane};
use crate::device::Argument;
use crate::error::{Result, get_or_try};

/// Its kernel is built when first needed, which for most frames is never.
#[derive(Default)]
pub struct Clear(Option<BuiltKernel>);

impl Clear {
    pub(super) fn rectangle(&mut self, launches: &mut Launches, corner: &Plane, bytes: usize, rows: u32) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let device = &launches.queues.device;
        let kernel = get_or_try(&mut self.0, || Recipe::new(device, c"clear", cl_files!["clear"]).build())?;
        let (offset, size) = (corner.offset as u64, [bytes as u32, rows]);
        let arguments = [
            Argument::Buffer(&corner.buffer),
            Argument::value(&offset),
            Argument::value(&corner.stride),
            Argument::value(&size),
        ];
        let across = device.items_across(bytes.div_ceil(32));
        kernel.launch(launches, &arguments, [across, rows as usize])
    }

    /// GStreamer's layouts leave spare rows after some planes, such as at odd heights.
    pub fn after_planes(&mut self, launches: &mut Launches, frame: &DeviceFrame) -> Result<()> {
        for (index, plane) in frame.planes.iter().enumerate() {
            let rows = frame.format.rows(index, frame.height, frame.interlaced);
            let offset = plane.offset + rows as usize * plane.stride as usize;
            let end = frame.planes.get(index + 1).map_or(plane.buffer.size(), |next| next.offset);
            self.rectangle(launches, &Plane { offset, ..plane.clone() }, end.saturating_sub(offset), 1)?;
        }
        Ok(())
    }
}
