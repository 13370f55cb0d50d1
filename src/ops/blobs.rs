//! Finds blobs: grey, integral image, responses, peaks, and the strongest of those.

use std::sync::Arc;

use super::kernel::{BuiltKernel, Recipe, cl_files};
use super::{Clear, Convert, ConvertSettings, DeviceFrame, Integral, Launches, Plane};
use crate::device::{Argument, Buffer, Device};
use crate::error::Result;
use crate::format::{Format, FrameInfo};

pub const MAX_OCTAVES: u32 = 6;
const LAYERS: usize = 4;
const BINS: usize = 256;
const TALLY_BYTES: usize = (2 + BINS) * 4;
const CANDIDATE_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub struct BlobSettings {
    pub threshold: f64,
    pub octaves: u32,
    pub max_blobs: u32,
}

/// `blob` in `cl/blobs.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Blob {
    pub x: f32,
    pub y: f32,
    pub scale: f32,
    pub response: f32,
    pub dark: u32,
}

pub struct BlobDetector {
    device: &'static Device,
    to_grey: Convert,
    integral: Integral,
    clear: Clear,
    respond: BuiltKernel,
    find_peaks: BuiltKernel,
    select: BuiltKernel,
    grey: DeviceFrame,
    table: DeviceFrame,
    responses: Arc<Buffer>,
    tally: Plane,
    candidates: Arc<Buffer>,
    kept: Arc<Buffer>,
    wanted: u32,
}

fn recipe(device: &'static Device, name: &'static std::ffi::CStr, gpu_group: [usize; 2]) -> Recipe {
    let mut recipe = Recipe::new(device, name, cl_files!["shade", "blobs"]).define("BINS", BINS);
    if !device.is_cpu() {
        recipe.group = gpu_group;
    }
    recipe
}

impl BlobDetector {
    pub fn new(device: &'static Device, input: &FrameInfo) -> Result<Self> {
        let named = |name| Format::by_name(name).expect("the catalogue has grey formats");
        let grey = FrameInfo::packed(named("GRAY8"), input.width, input.height);
        let table = FrameInfo::packed(named("GRAY_SUM_U32LE"), input.width + 1, input.height + 1);
        // A square of four cells holds at most one peak.
        let peaks =
            |octave: u32| input.width.div_ceil(2 << octave) as usize * input.height.div_ceil(2 << octave) as usize;
        let room: usize = (0..MAX_OCTAVES).map(peaks).sum();
        let response_bytes = LAYERS * 4 * input.width as usize * input.height as usize;
        device.check_allocation(response_bytes, format_args!("Finding blobs in a {input} frame"))?;
        Ok(Self {
            device,
            to_grey: Convert::new(device, input, &grey, ConvertSettings::default())?,
            integral: Integral::new(device, &grey, &table, false)?,
            clear: Clear::new(device),
            respond: recipe(device, c"blob_responses", [64, 4]).build()?,
            find_peaks: recipe(device, c"blob_peaks", [64, 4]).build()?,
            select: recipe(device, c"blob_select", [64, 1]).build()?,
            grey: DeviceFrame::scratch(device, &grey)?,
            table: DeviceFrame::scratch(device, &table)?,
            responses: Buffer::on_device(device, response_bytes)?,
            tally: Plane { buffer: Buffer::on_device(device, TALLY_BYTES)?, offset: 0, stride: 0 },
            candidates: Buffer::on_device(device, room * CANDIDATE_BYTES)?,
            kept: Buffer::on_device(device, room * size_of::<Blob>())?,
            wanted: 0,
        })
    }

    pub fn enqueue(&mut self, launches: &mut Launches, input: &DeviceFrame, settings: BlobSettings) -> Result<()> {
        self.to_grey.enqueue(launches, input, &self.grey, input.all_rows())?;
        self.integral.enqueue(launches, &self.grey, &self.table)?;
        self.clear.rectangle(launches, &self.tally, TALLY_BYTES, 1)?;
        let (size, threshold) = ([input.width, input.height], settings.threshold as f32);
        let [table, responses, tally, candidates, kept] =
            [&self.table.planes[0].buffer, &self.responses, &self.tally.buffer, &self.candidates, &self.kept]
                .map(|buffer| Argument::Buffer(buffer));
        for step in (0..settings.octaves).map(|octave| 1u32 << octave) {
            let grid = size.map(|side| side.div_ceil(step));
            let weights = [1, 2, 3, 4].map(|layer| (1.0 / (255.0 * f64::from(6 * step * layer + 3).powi(2))) as f32);
            let [size, cells, step] = [Argument::value(&size), Argument::value(&grid), Argument::value(&step)];
            let items = [self.device.items_across(grid[0] as usize), grid[1] as usize];
            self.respond.launch(launches, &[table, size, responses, cells, step, Argument::value(&weights)], items)?;
            let threshold = Argument::value(&threshold);
            self.find_peaks.launch(launches, &[responses, size, cells, step, threshold, tally, candidates], items)?;
        }
        self.wanted = settings.max_blobs;
        let items = if self.device.is_cpu() { 4 } else { 2048 };
        self.select.launch(launches, &[tally, candidates, Argument::value(&self.wanted), kept], [items, 1])
    }

    pub fn frame_size(&self) -> (u32, u32) {
        (self.grey.width, self.grey.height)
    }

    /// Waits for the last frame's blobs, strongest first.
    pub fn results(&self) -> Result<Vec<Blob>> {
        let count = self.tally.buffer.read::<u32>(1)?[0];
        let mut blobs = self.kept.read::<Blob>(count as usize)?;
        blobs.sort_unstable_by(|a, b| {
            let by_place = a.y.total_cmp(&b.y).then(a.x.total_cmp(&b.x)).then(a.scale.total_cmp(&b.scale));
            b.response.total_cmp(&a.response).then(by_place)
        });
        blobs.truncate(self.wanted as usize);
        Ok(blobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROBE: &str = "KERNEL probe(global uint *out, uint bits) {
        for (int dark = 0; dark < 2; dark++) {
            const uint tagged = with_shade(as_float(bits), dark);
            vstore3((uint3)(tagged, as_uint(without_shade(tagged)), is_dark(tagged)), dark, out);
        }
    }";

    #[test]
    fn the_shade_bit_is_set_cleared_and_read_on_any_float() {
        gst::init().unwrap();
        let device = Device::open("").unwrap();
        let mut recipe = Recipe::new(device, c"probe", &[include_str!("../../cl/shade.cl"), PROBE]);
        recipe.group = [1, 1];
        let (mut probe, out) = (recipe.build().unwrap(), Buffer::on_device(device, 24).unwrap());
        // Each value, and the same with its lowest bit clear.
        let cases: [(f32, f32); 7] = [
            (0.0, 0.0),
            (-0.0, -0.0),
            (0.25, 0.25),
            (-1.000_000_1, -1.0),
            (1e-45, 0.0),
            (-4e-45, -3e-45),
            (f32::MAX, 3.402_823_3e38),
        ];
        for (value, cleared) in cases {
            let arguments = [Argument::Buffer(&out), Argument::value(&value)];
            probe.launch(&mut Launches::default(), &arguments, [1, 1]).unwrap();
            let bits = cleared.to_bits();
            assert_eq!(out.read::<u32>(6).unwrap(), [bits, bits, 0, bits + 1, bits, 1], "{value:e}");
        }
    }
}
