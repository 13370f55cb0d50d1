//! The kernels of `cl/pyramid_*.cl`, and one step up or down with them.

use std::ops::Range;
use std::sync::Arc;

use super::frame_layout::FrameBuffers;
use super::pixel_kernel::{Expected, PixelKernel, lanes_for, widest_row};
use super::program::{ProgramSource, cl_files};
use super::{Convert, DeviceFrame, Launches, Operation, Picture};
use crate::colour::Steps;
use crate::device::{Argument, Device};
use crate::error::{Result, get_or_try};
use crate::format::{Format, FrameInfo};
use crate::geometry::Geometry;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Up,
    /// A weighted sum of one frame and the pyrUp of another. These colour steps then round it to the output's samples.
    UpCombined(&'a Steps),
    Down,
    Blur,
    Sample,
}

pub(super) struct PyramidFilter {
    kernel: PixelKernel,
    rows_per_item: usize,
}

/// What one lane of a sum holds, as `cl/pyramid_sums.cl` names it, and whether that lane has 16 bits.
fn lane_contents(device: &Device, kind: Kind, input: &Format, output: &Format) -> (&'static str, bool) {
    let (channels, first) = (input.channels().len(), input.channels()[0]);
    let fills_its_row = input.plane_count() == 1 && first.step as usize == channels && input.has_whole_samples();
    let sums_fit_16_bits = first.bits == 8 && !output.is_float();
    let is_down_on_cpu = device.is_cpu() && matches!(kind, Kind::Down | Kind::Blur);
    match kind {
        // Taking channels apart is slow on a CPU, so it is done once for an output row, not for each of its five inputs.
        _ if is_down_on_cpu && channels > 1 && fills_its_row => ("INTERLEAVED", sums_fit_16_bits),
        _ if sums_fit_16_bits && channels > 1 => ("TWO_CHANNELS", false),
        Kind::Up | Kind::Down | Kind::Blur if sums_fit_16_bits && device.is_cpu() => ("ONE_SAMPLE", true),
        Kind::Up if sums_fit_16_bits => ("TWO_PIXELS", false),
        _ => ("ONE_SAMPLE", false),
    }
}

impl PyramidFilter {
    pub fn new(device: &Arc<Device>, kind: Kind, input: Expected, output: Expected) -> Result<Self> {
        let up = || ProgramSource::new(device, c"pyramid_up", cl_files!["colour", "pyramid_sums", "pyramid_up"]);
        let down_file =
            if device.is_cpu() { cl_files!["pyramid_down_on_cpu"] } else { cl_files!["pyramid_down_on_gpu"] };
        let down = || ProgramSource::new(device, c"pyramid_down", down_file).preceded_by(cl_files!["pyramid_sums"]);
        let sample = || ProgramSource::new(device, c"pyramid_sample", cl_files!["pyramid_sums", "pyramid_sample"]);
        let pixel_bytes = widest_row(&input.format, 1);
        let channels = input.format.channels().len();
        // A work-item of pyrUp reads half as many pixels as it writes, and those must come to whole 32-bit words.
        let up_lanes = match pixel_bytes {
            1 => 16,
            2 | 3 | 6 => 8,
            _ => 4,
        };
        // pyrDown takes fewer pixels at a time, so that neighbouring work-items read bytes that lie close together.
        let down_lanes = match pixel_bytes {
            1 => 8,
            2..8 => 4,
            _ => 2,
        };
        let many_rows = if channels == 1 { 8 } else { 4 };
        let (mut source, mut lanes, mut rows_per_item) = match kind {
            Kind::Up => (up(), up_lanes, if pixel_bytes <= 4 { 8 } else { many_rows }),
            Kind::UpCombined(steps) => (up().define("COMBINE(pixels)", steps.expression()), 4, 4),
            Kind::Down => (down().define("DECIMATE", 2), down_lanes, many_rows / 2),
            Kind::Blur => (down().define("DECIMATE", 1), 4, many_rows),
            Kind::Sample => (sample(), 4, 1),
        };
        if !device.info.has_many_registers {
            (lanes, rows_per_item) = match kind {
                Kind::Up | Kind::UpCombined(_) => (lanes.min(8), 2),
                _ => (lanes.min(4), 1),
            };
        }
        // Work-items can pass the pixels at their edges to each other through local memory. That takes registers, and
        // for pixels of 8 bytes it is slower than reading them twice.
        let shares_edges =
            matches!(kind, Kind::Down) && !device.is_cpu() && device.info.has_many_registers && pixel_bytes != 8;
        source.local_memory.per_item = usize::from(shares_edges) * rows_per_item * channels * 3 * 4;
        source = source.flag("SHARES_EDGES", shares_edges);
        let (contents, has_short_sums) = lane_contents(device, kind, &input.format.in_words(), &output.format);
        source = source.define("LANE_CONTENTS", contents).flag("SHORT_SUMS", has_short_sums);
        source.lanes = lanes_for(device, &output.format, lanes);
        Ok(Self { kernel: PixelKernel::new(source.define("ROWS", rows_per_item), input, Some(output))?, rows_per_item })
    }

    fn enqueue_rows(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: &DeviceFrame,
        rows: Range<u32>,
        extra: &[Argument],
    ) -> Result<()> {
        let items = [self.kernel.items_across(output.width), rows.len().div_ceil(self.rows_per_item)];
        self.kernel.launch(launches, input, Some((output, rows)), extra, items)
    }

    pub fn enqueue(&mut self, launches: &mut Launches, input: &DeviceFrame, output: &DeviceFrame) -> Result<()> {
        self.enqueue_rows(launches, input, output, output.all_rows(), &[])
    }

    /// Makes `gains[0] * base + gains[1] * Up(coarse)`.
    pub fn combine(
        &mut self,
        launches: &mut Launches,
        [base, coarse]: [&DeviceFrame; 2],
        gains: [f32; 2],
        output: &DeviceFrame,
    ) -> Result<()> {
        let mut base_buffer = FrameBuffers::default();
        let base_layout = base_buffer.add_source(base, &base.format);
        let extra = [Argument::Buffer(base_buffer.extents[0]), Argument::value(&base_layout), Argument::value(&gains)];
        self.enqueue_rows(launches, coarse, output, output.all_rows(), &extra)
    }
}

/// pyrUp or pyrDown of a whole frame, plane by plane.
pub struct PyramidStep {
    filters: Vec<PyramidFilter>,
    input: FrameInfo,
    geometry: Geometry,
    /// Moves chroma onto the grid of a crop that starts between its samples.
    realign: Option<(Convert, DeviceFrame)>,
}

impl PyramidStep {
    pub fn new(device: &Arc<Device>, direction: Direction, input: &FrameInfo, output: &FrameInfo) -> Result<Self> {
        let kind = if direction == Direction::Up { Kind::Up } else { Kind::Down };
        let filters = (0..input.planes.len()).map(|plane| {
            PyramidFilter::new(device, kind, Expected::plane(input, plane), Expected::plane(output, plane))
        });
        // An output row needs two more input rows on each side, and a third because an odd height is not halved
        // exactly.
        let reach = f64::from(3 * input.format.subsampling.1);
        Ok(Self {
            filters: filters.collect::<Result<_>>()?,
            input: input.clone(),
            geometry: Geometry::stretched(input.sides(), output.sides(), reach),
            realign: None,
        })
    }
}

impl Operation for PyramidStep {
    fn geometry(&self) -> Option<Geometry> {
        Some(self.geometry)
    }

    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        let Picture { source: input, target: output, rows, .. } = picture;
        let (device, (across, down)) = (&launches.queues.device, input.format.subsampling);
        let input = match input.window {
            None => input,
            Some(window) if window.x % across == 0 && window.y % down == 0 => &input.part(window),
            Some(_) => {
                let info =
                    &FrameInfo { interlace_mode: gst_video::VideoInterlaceMode::Progressive, ..self.input.clone() };
                let (convert, aligned) = get_or_try(&mut self.realign, || {
                    Ok((Convert::plain(device, info, info)?, DeviceFrame::scratch(device, info)?))
                })?;
                convert.enqueue(launches, &Picture::whole(input, aligned))?;
                aligned
            }
        };
        for (plane, filter) in self.filters.iter_mut().enumerate() {
            let down = output.format.plane_subsampling(plane).1;
            let rows = rows.start / down..rows.end.div_ceil(down);
            filter.enqueue_rows(launches, &input.plane_alone(plane), &output.plane_alone(plane), rows, &[])?;
        }
        Ok(())
    }
}
