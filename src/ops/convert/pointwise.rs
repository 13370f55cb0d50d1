//! The conversion that leaves each pixel in its place: `cl/convert.cl`.

use std::ops::Range;

use super::{DOWN, NEAREST, Task, UP, chroma_grids};
use crate::colour::{self, Arrival};
use crate::device::Argument;
use crate::error::{Result, get_or_try};
use crate::log::log;
use crate::ops::kernel::{Recipe, cl_files};
use crate::ops::pixel_kernel::{PixelKernel, Side, lanes_for, widest_row};
use crate::ops::{DeviceFrame, Launches};

/// Kernels for progressive and for interlaced frames. A mixed stream needs both.
#[derive(Default)]
pub struct Pointwise([Option<PixelKernel>; 2]);

/// The rows that share chroma on either side, which a work-item takes together.
fn block_rows(task: &Task) -> u32 {
    task.input.format.subsampling.1.max(task.output.format.subsampling.1)
}

/// Fields only matter when rows share chroma.
fn fields(task: &Task, interlaced: bool) -> u32 {
    1 + u32::from(interlaced && block_rows(task) > 1)
}

fn build(task: &Task, fields: u32) -> Result<PixelKernel> {
    let Task { device, input, output, settings, .. } = task;
    let [up, down] = [input, output].map(chroma_grids);
    // `UP_GAIN` in `cl/chroma_up.cl`.
    let chroma_gain = up.iter().map(|grid| if grid.factor > 1 { 2 * grid.factor } else { 1 }).product();
    let steps = colour::plan(input, output, &settings.colour, Arrival::Read { chroma_gain });
    log!(Info, "{input} to {output}: {steps}");

    let files = cl_files!["write", "colour", "light", "chroma_down", "chroma_up", "convert"];
    let mut recipe = task
        .with_steps(Recipe::new(device, c"convert", files), &steps)
        .define("FIELDS", fields)
        .define("BLOCK_ROWS", block_rows(task));
    // Chroma that lies the same way on both sides is copied: repeated going up, picked going down.
    let copied = [0, 1].map(|axis| {
        let is_filtered = [UP, DOWN].iter().any(|&way| task.chroma_filter(way, up[axis]) != NEAREST);
        up[axis] == down[axis] && is_filtered && !task.converts_light
    });
    for (axis, name) in ["X", "Y"].into_iter().enumerate() {
        let [going_up, going_down] =
            [UP, DOWN].map(|way| if copied[axis] { NEAREST } else { task.chroma_filter(way, [up, down][way][axis]) });
        recipe = recipe.define(format_args!("UP_{name}"), going_up).define(format_args!("DOWN_{name}"), going_down);
        if task.mixes_luma_and_chroma() && copied.contains(&true) {
            recipe = recipe.define(format_args!("LUMA_UP_{name}"), task.chroma_filter(UP, up[axis]));
        }
    }
    let pixel_bytes = widest_row(&input.format, 4).max(widest_row(&output.format, 4)) / 4;
    let is_heavy = !input.format.is_plain() || [input, output].iter().any(|info| info.format.model.is_cie());
    let on_gpu = match pixel_bytes > 4 || task.converts_light || !device.info.has_many_registers {
        false if input.format.is_mosaic() => 8,
        false if !is_heavy => 16,
        _ => 4,
    };
    recipe.lanes = lanes_for(device, &output.format, on_gpu);
    PixelKernel::new(recipe, Side::expected(input), Some(Side::expected(output)))
}

impl Pointwise {
    pub(super) fn prepare(&mut self, task: &Task) -> Result<()> {
        self.kernel(task, fields(task, task.output.may_be_interlaced())).map(drop)
    }

    fn kernel(&mut self, task: &Task, fields: u32) -> Result<&mut PixelKernel> {
        get_or_try(&mut self.0[fields as usize - 1], || build(task, fields))
    }

    pub(super) fn enqueue(
        &mut self,
        task: &Task,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: &DeviceFrame,
        rows: Range<u32>,
    ) -> Result<()> {
        let fields = fields(task, output.interlaced);
        let blocks = (rows.end - rows.start).div_ceil(fields * block_rows(task)) * fields;
        let kernel = self.kernel(task, fields)?;
        let items = [kernel.items_across(input.width), blocks as usize];
        kernel.launch(launches, input, Some((output, rows)), &[Argument::value(&task.live)], items)
    }
}
