//! Finds blobs: grey, integral image, responses, peaks, and the strongest of those that stand apart.

use std::sync::Arc;

use super::blob_overlap::{Blob, without_overlaps};
use super::program::{BuiltKernel, ProgramSource, cl_files};
use super::{Clear, Convert, DeviceFrame, Integral, Launches, Operation, Picture, Plane};
use crate::device::{Argument, Buffer, Device, Extent, Queues};
use crate::error::Result;
use crate::format::{Format, FrameInfo};

pub const MAX_OCTAVES: u32 = 6;
const LAYERS: usize = 4;
const BINS: usize = 256;
/// The 32-bit words of counters at the start of the results. The sorted candidates follow, so that one download brings
/// both.
const TALLY: usize = (1 + 2 * BINS).next_multiple_of(4);

#[derive(Clone, Copy, PartialEq)]
pub struct BlobSettings {
    pub threshold: f64,
    pub octaves: u32,
    pub max_blobs: u32,
}

/// `candidate` in `cl/blobs.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Candidate {
    x: f32,
    y: f32,
    scale: f32,
    /// The response, with its lowest bit saying whether the blob is dark, as in `cl/shade.cl`.
    response: u32,
}

impl From<Candidate> for Blob {
    fn from(Candidate { x, y, scale, response }: Candidate) -> Self {
        Self { x, y, scale, response: f32::from_bits(response & !1), dark: response & 1 == 1 }
    }
}

pub struct BlobDetector {
    to_grey: Convert,
    integral: Integral,
    clear: Clear,
    respond: BuiltKernel,
    find_peaks: BuiltKernel,
    sort: BuiltKernel,
    grey: DeviceFrame,
    table: DeviceFrame,
    responses: Arc<Buffer>,
    tally: Plane,
    candidates: Arc<Buffer>,
    /// The queues in which the last frame was analysed.
    queues: Option<Arc<Queues>>,
    pub settings: BlobSettings,
}

/// A square of four cells holds at most one peak.
fn most_peaks(width: u32, height: u32) -> usize {
    (0..MAX_OCTAVES).map(|octave| width.div_ceil(2 << octave) as usize * height.div_ceil(2 << octave) as usize).sum()
}

fn response_bytes(width: u32, height: u32) -> usize {
    LAYERS * 4 * width as usize * height as usize
}

fn source(device: &Arc<Device>, name: &'static std::ffi::CStr, gpu_group: [usize; 2]) -> ProgramSource {
    let mut source =
        ProgramSource::new(device, name, cl_files!["shade", "blobs"]).define("BINS", BINS).define("TALLY", TALLY);
    if !device.is_cpu() {
        source.group = gpu_group;
    }
    source
}

impl BlobDetector {
    pub fn new(device: &Arc<Device>, input: &FrameInfo, settings: BlobSettings) -> Result<Self> {
        let named = |name| Format::by_name(name).expect("the catalogue has grey formats");
        let grey = FrameInfo::packed(named("GRAY8"), input.width, input.height);
        let table = FrameInfo::packed(named("GRAY_SUM_U32LE"), input.width + 1, input.height + 1);
        let (room, response_bytes) = (most_peaks(input.width, input.height), response_bytes(input.width, input.height));
        device.check_allocation(response_bytes, format_args!("Finding blobs in a {input} frame"))?;
        Ok(Self {
            to_grey: Convert::plain(device, input, &grey)?,
            integral: Integral::new(device, &grey, &table, false)?,
            clear: Clear::default(),
            respond: source(device, c"blob_responses", [64, 4]).build()?,
            find_peaks: source(device, c"blob_peaks", [64, 4]).build()?,
            sort: source(device, c"blob_sort", [64, 1]).build()?,
            grey: DeviceFrame::scratch(device, &grey)?,
            table: DeviceFrame::scratch(device, &table)?,
            responses: Buffer::on_device(device, response_bytes)?,
            tally: Plane {
                buffer: Buffer::on_device(device, 4 * TALLY + room * size_of::<Candidate>())?,
                offset: 0,
                stride: 0,
            },
            candidates: Buffer::on_device(device, room * size_of::<Candidate>())?,
            queues: None,
            settings,
        })
    }
}

impl Operation for BlobDetector {
    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        let settings = self.settings;
        let device = &self.queues.insert(launches.queues.clone()).device;
        self.to_grey.enqueue(launches, &Picture::whole(picture.source, &self.grey))?;
        self.integral.sum(launches, &self.grey, &self.table)?;
        self.clear.rectangle(launches, &self.tally, 4 * TALLY, 1)?;
        let (size, threshold) = ([self.grey.width, self.grey.height], settings.threshold as f32);
        let candidate_bytes = most_peaks(self.grey.width, self.grey.height) * size_of::<Candidate>();
        let [table, responses, tally, candidates] = [
            self.table.planes[0].extent(4 * self.table.width as usize, self.table.height),
            Extent::first_bytes(&self.responses, response_bytes(self.grey.width, self.grey.height)),
            Extent::first_bytes(&self.tally.buffer, 4 * TALLY + candidate_bytes),
            Extent::first_bytes(&self.candidates, candidate_bytes),
        ]
        .map(Argument::Buffer);
        for step in (0..settings.octaves).map(|octave| 1u32 << octave) {
            let grid = size.map(|side| side.div_ceil(step));
            let weights = [1, 2, 3, 4].map(|layer| (1.0 / (255.0 * f64::from(6 * step * layer + 3).powi(2))) as f32);
            let [size, cells, step, weights, threshold] = [
                Argument::value(&size),
                Argument::value(&grid),
                Argument::value(&step),
                Argument::value(&weights),
                Argument::value(&threshold),
            ];
            let arguments = [table, size, responses, cells, step, weights, threshold, tally, candidates];
            let items = [device.items_across(grid[0] as usize), grid[1] as usize];
            self.respond.launch(launches, &arguments[..6], items)?;
            self.find_peaks.launch(launches, &arguments, items)?;
        }
        let items = if device.is_cpu() { 4 } else { 2048 };
        self.sort.launch(launches, &[tally, candidates], [items, 1])
    }
}

impl BlobDetector {
    pub fn frame_size(&self) -> (u32, u32) {
        (self.grey.width, self.grey.height)
    }

    /// Waits for the last frame's blobs, strongest first.
    pub fn results(&self) -> Result<Vec<Blob>> {
        let Some(queues) = &self.queues else { return Ok(Vec::new()) };
        let (buffer, wanted) = (&self.tally.buffer, self.settings.max_blobs as usize);
        // Overlapping candidates are dropped, so ever more are downloaded until enough are left.
        let mut reading = 4 * wanted.min(1024);
        loop {
            let words = buffer.read::<u32>(queues, (TALLY + 4 * reading).min(buffer.size() / 4))?;
            let (all, candidates) = (words[0] as usize, bytemuck::cast_slice::<_, Candidate>(&words[TALLY..]));
            // Candidates are sorted into bins by strength, but within a bin their order varies from run to run. Only
            // whole bins are used, so that the result does not.
            let ends_of_bins = words[1..=BINS].iter().rev().scan(0, |end, &bin| {
                *end += bin as usize;
                Some(*end)
            });
            let count = ends_of_bins.take_while(|&end| end <= candidates.len()).last().unwrap_or(0);
            let blobs = without_overlaps(candidates[..count].iter().copied().map(Blob::from).collect(), wanted);
            if blobs.len() == wanted || count == all {
                return Ok(blobs);
            }
            reading *= 4;
        }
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
        let device = &crate::choice::open_device("").unwrap().0;
        let queues = &Queues::new(device);
        let mut source = ProgramSource::new(device, c"probe", &[include_str!("../../cl/shade.cl"), PROBE]);
        source.group = [1, 1];
        let (mut probe, out) = (source.build().unwrap(), Buffer::on_device(device, 24).unwrap());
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
            let arguments = [Argument::Buffer(Extent::first_bytes(&out, 24)), Argument::value(&value)];
            probe.launch(&mut Launches::new(queues, Default::default()), &arguments, [1, 1]).unwrap();
            let bits = cleared.to_bits();
            assert_eq!(out.read::<u32>(queues, 6).unwrap(), [bits, bits, 0, bits + 1, bits, 1], "{value:e}");
        }
    }
}
