//! Writing 10-bit samples that share bytes. Their groups fit no vector, so they are packed by a launch of their own.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Argument, Device};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::ops::program::{BuiltKernel, ProgramSource, cl_files};
use crate::ops::{DeviceFrame, Launches};

pub struct Pack {
    kernel: BuiltKernel,
    /// The output with each sample in a short, for the conversion to write.
    unpacked: DeviceFrame,
}

impl Pack {
    /// `None` if the writer can make the format itself.
    pub fn unpacked_info(output: &FrameInfo) -> Option<FrameInfo> {
        let format = output.format.with_units_in_shorts()?;
        // Interlaced video may have one more row of chroma.
        let FrameInfo { planes, size, .. } = FrameInfo::packed(format, output.width, output.height.next_multiple_of(4));
        Some(FrameInfo { format, planes, size, ..output.clone() })
    }

    pub fn new(device: &Arc<Device>, output: &FrameInfo, unpacked: &FrameInfo) -> Result<Self> {
        let kernel = ProgramSource::new(device, c"pack", cl_files!["pack"])
            .define("OUT_PACKING", output.format.packing as u8)
            .build()?;
        Ok(Self { kernel, unpacked: DeviceFrame::scratch(device, unpacked)? })
    }

    /// The frame for the conversion to write in place of this one.
    pub fn unpacked_for(&mut self, target: &DeviceFrame) -> &DeviceFrame {
        self.unpacked.interlaced = target.interlaced;
        &self.unpacked
    }

    pub fn enqueue(&mut self, launches: &mut Launches, output: &DeviceFrame, rows: Range<u32>) -> Result<()> {
        for (index, (from, to)) in self.unpacked.planes.iter().zip(&output.planes).enumerate() {
            let [first, end] = [rows.start, rows.end].map(|rows| output.format.rows(index, rows, output.interlaced));
            let (rows, row_bytes) = ([first, end], self.unpacked.format.row_bytes(index, output.width));
            let row_samples = row_bytes as u32 / 2;
            let offsets = [from.offset as u64, to.offset as u64];
            let arguments = [
                Argument::Buffer(from.extent(row_bytes, end)),
                Argument::value(&offsets[0]),
                Argument::value(&from.stride),
                Argument::Buffer(to.extent(to.stride as usize, end)),
                Argument::value(&offsets[1]),
                Argument::value(&to.stride),
                Argument::value(&rows),
                Argument::value(&row_samples),
            ];
            let across = launches.queues.device.items_across((to.stride as usize).div_ceil(16));
            self.kernel.launch(launches, &arguments, [across, (end - first) as usize])?;
        }
        Ok(())
    }
}
