//! The kernels of `cl/pyramid.cl`, and one step up or down with them.

use std::ops::Range;

use super::kernel::{Recipe, cl_files};
use super::pixel_kernel::{PixelKernel, Side, lanes_for, widest_row};
use super::steps::Steps;
use super::{DeviceFrame, Job, Launches};
use crate::device::{Argument, Device};
use crate::error::Result;
use crate::format::FrameInfo;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Up,
    /// A weighted sum of Up and another frame, through these steps.
    UpCombined(&'a Steps),
    Down,
    Blur,
    Sample,
}

pub(super) struct Filter {
    kernel: PixelKernel,
    rows_per_item: usize,
}

impl Filter {
    pub fn new(device: &'static Device, kind: Kind, input: Side, output: Side) -> Result<Self> {
        let recipe = |name, switch| {
            Recipe::new(device, name, cl_files!["read", "write", "colour", "pyramid"]).flag(switch, true)
        };
        let pixel_bytes = widest_row(&input.format, 1);
        let channels = input.format.channels().len();
        // Up reads half a vector, which must be whole words.
        let up_lanes = match pixel_bytes {
            1 => 16,
            2 | 3 | 6 => 8,
            _ => 4,
        };
        // Neighbouring work-items should read close together.
        let down_lanes = match pixel_bytes {
            1 => 8,
            2..8 => 4,
            _ => 2,
        };
        let many_rows = if channels == 1 { 8 } else { 4 };
        let (mut recipe, lanes, rows_per_item) = match kind {
            Kind::Up => (
                recipe(c"pyramid_up", "PYRAMID_UP"),
                up_lanes,
                if pixel_bytes <= 4 && !device.is_cpu() { 8 } else { many_rows },
            ),
            Kind::UpCombined(steps) => {
                (recipe(c"pyramid_up", "PYRAMID_UP").define("COMBINE(p)", steps.expression()), 4, 4)
            }
            Kind::Down => (recipe(c"pyramid_down", "PYRAMID_DOWN").define("DECIMATE", 2), down_lanes, many_rows / 2),
            Kind::Blur => (recipe(c"pyramid_down", "PYRAMID_DOWN").define("DECIMATE", 1), 4, many_rows),
            Kind::Sample => (recipe(c"pyramid_sample", "PYRAMID_SAMPLE"), 4, 1),
        };
        recipe.lanes = lanes_for(device, &output.format, lanes);
        Ok(Self { kernel: PixelKernel::new(recipe.define("ROWS", rows_per_item), input, Some(output))?, rows_per_item })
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
        let mut both = coarse.clone();
        both.planes.push(base.planes[0].clone());
        self.enqueue_rows(launches, &both, output, output.all_rows(), &[Argument::value(&gains)])
    }
}

/// Up or Down, plane by plane.
pub struct Resize(Vec<Filter>);

impl Resize {
    pub fn new(device: &'static Device, direction: Direction, input: &FrameInfo, output: &FrameInfo) -> Result<Self> {
        let kind = if direction == Direction::Up { Kind::Up } else { Kind::Down };
        let filters = (0..input.planes.len())
            .map(|plane| Filter::new(device, kind, Side::of_plane(input, plane), Side::of_plane(output, plane)));
        filters.collect::<Result<_>>().map(Self)
    }

    pub fn enqueue(&mut self, job: Job) -> Result<()> {
        for (plane, filter) in self.0.iter_mut().enumerate() {
            let down = job.output.format.plane_subsampling(plane).1;
            let rows = job.rows.start / down..job.rows.end.div_ceil(down);
            filter.enqueue_rows(
                job.launches,
                &job.input.plane_alone(plane),
                &job.output.plane_alone(plane),
                rows,
                &[],
            )?;
        }
        Ok(())
    }
}
