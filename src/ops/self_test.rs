//! A short check that a device's compiler and arithmetic give known answers: `cl/self_test.cl`.

use std::sync::Arc;

use super::pixel_kernel::{Expected, PixelKernel, lanes_for};
use super::program::{ProgramSource, cl_files};
use super::{DeviceFrame, Launches};
use crate::device::{Buffer, Device, Fence, Queues};
use crate::error::Result;
use crate::format::{Format, FrameInfo};

/// The test row covers several vectors, the last of them only in part.
const WIDTH: usize = 43;

/// One sample of the input.
struct Sample<'a> {
    value: u32,
    /// The same channel in its vector's earlier lanes.
    earlier: &'a [u32],
    pixel: [u32; 3],
    channel: usize,
}

/// A construct that kernels rely on, and the result that it should give for a sample. Only the lowest byte is compared.
type Answer = (&'static str, fn(&Sample) -> u32);
const ANSWERS: [Answer; 10] = [
    ("moving pixels", |at| at.value),
    ("moving lanes", |at| at.earlier.last().unwrap_or(&0) ^ (at.earlier.iter().sum::<u32>() + at.value)),
    ("comparing vectors", |&Sample { pixel: [r, g, b], channel, .. }| {
        [r.max(g).max(b), r.min(g).min(b), if r > g { b } else { (2 * b).saturating_sub(100).min(255) }][channel]
    }),
    ("rounding floats", |at| (f64::from(at.value) * 1.5 - 64.0).clamp(0.0, 255.0).round_ties_even() as u32),
    ("keeping to IEEE 754", |at| if at.value < 128 { nearest_multiple(at.value, 8) } else { 0 }),
    ("dividing", |at| (255.0 * 4096.0 / f64::from(at.value.max(1))).round() as u32),
    ("powers", |at| at.value),
    ("half floats", |at| nearest_multiple(at.value, 2)),
    ("64-bit integers", |at| ((u64::from(at.value) * 0x1_fedc_ba98) >> 29) as u32),
    ("barriers and atomics", |at| at.value),
];

fn nearest_multiple(value: u32, step: u32) -> u32 {
    (f64::from(value) / f64::from(step)).round_ties_even() as u32 * step
}

/// The first construct that the device gets wrong.
pub fn first_wrong_answer(device: &Arc<Device>) -> Result<Option<&'static str>> {
    let rgb = Format::by_name("RGB").expect("the catalogue has RGB");
    let [input, output] = [1, ANSWERS.len() as u32].map(|rows| FrameInfo::packed(rgb, WIDTH as u32, rows));
    let mut source =
        ProgramSource::new(device, c"self_test", cl_files!["colour", "light", "integral_sums", "self_test"]);
    source.lanes = lanes_for(device, &rgb, 4);
    let (lanes, source) =
        (source.lanes, source.define("SUM_TYPE", "uint").define("SUM_PARTS", 1).flag("SQUARED", false));
    let mut kernel = PixelKernel::new(source, Expected::frames(&input), Some(Expected::frames(&output)))?;

    // The buffer holds the row twice over, since a kernel may read past a row's end.
    let samples: Vec<u8> = (0..6 * WIDTH).map(|index| (index * index * 29 + index * 78) as u8).collect();
    let (from, to) =
        (DeviceFrame::in_buffer(&input, &Buffer::holding(device, &samples)?), DeviceFrame::scratch(device, &output)?);
    let queues = Queues::new(device);
    let mut launches = Launches::new(&queues, Fence::default());
    let items = [kernel.items_across(input.width), ANSWERS.len()];
    kernel.launch(&mut launches, &from, Some((&to, to.all_rows())), &[], items)?;
    let made = to.planes[0].buffer.read::<u8>(&queues, output.size)?;

    let sample = |x: usize, channel: usize| u32::from(samples[3 * x + channel]);
    let is_right = |row: &[u8], answer: fn(&Sample) -> u32| {
        (0..3 * WIDTH).all(|index| {
            let (x, channel) = (index / 3, index % 3);
            let earlier: Vec<_> = (x - x % lanes..x).map(|x| sample(x, channel)).collect();
            let pixel = [0, 1, 2].map(|channel| sample(x, channel));
            row[index] == answer(&Sample { value: pixel[channel], earlier: &earlier, pixel, channel }) as u8
        })
    };
    let mut rows = made.chunks(output.planes[0].stride as usize).zip(ANSWERS);
    Ok(rows.find(|(row, (_, answer))| !is_right(row, *answer)).map(|(_, (construct, _))| construct))
}
