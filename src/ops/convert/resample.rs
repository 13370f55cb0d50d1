//! The conversion that moves pixels: `cl/scale.cl`, with the taps that `scale` works out.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::{COSITED, DOWN, LINEAR_CHROMA, NEAREST, Task, UP, chroma_grids};
use crate::colour::{self, Arrival, Step};
use crate::device::{Argument, Buffer};
use crate::error::{Result, get_or_try};
use crate::format::Model;
use crate::geometry::Rect;
use crate::log::log;
use crate::ops::kernel::{Recipe, cl_files};
use crate::ops::pixel_kernel::{PixelKernel, Side, lanes_for, widest_row};
use crate::ops::{DeviceFrame, Launches};
use crate::scale::{Axis, Filter, Grid, Method, Taps};

/// The largest tile that a work-group makes.
const GPU_TILE: [usize; 2] = [64, 16];
const CPU_TILE: [usize; 2] = [256, 32];
/// Tiles shrink until each compute unit has this many.
const TILES_PER_UNIT: u32 = 3;
/// But one that takes fewer samples than this is not worth cutting.
const FEWEST_SAMPLES: f64 = 4096.0;

#[derive(Default)]
pub struct Resample {
    /// For progressive and for interlaced frames.
    kernels: [Option<PixelKernel>; 2],
    tables: Option<Tables>,
}

/// `scaling` in `cl/scale.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Scaling {
    /// For full-size planes and for chroma, along the input's x and y: where its table starts, and its entries.
    axes: [[[u32; 2]; 2]; 2],
    picture: [u32; 4],
    tile: [u32; 2],
    swaps_axes: u32,
    fields: u32,
}

/// What a frame's metas and flags can change about the taps.
#[derive(Clone, Copy, PartialEq)]
struct Variant {
    window: Option<Rect>,
    size: (u32, u32),
    chroma_rows: u32,
    interlaced: bool,
}

struct Tables {
    variant: Variant,
    buffer: Arc<Buffer>,
    scaling: Scaling,
}

/// For full-size planes, and for chroma along an axis.
fn filters(task: &Task, from: Grid, to: Grid) -> [Filter; 2] {
    let method = task.settings.chroma[if to.factor > from.factor { DOWN } else { UP }];
    let chosen = (method != LINEAR_CHROMA && from.factor.max(to.factor) > 1).then(|| method.into());
    let (filter, chroma) = match task.settings.scaling.filter(|_| !task.keeps_places()) {
        Some((_, filter)) => (filter, filter),
        // These give what `Pointwise` makes of the whole frame.
        None if to.factor > from.factor && !to.cosited => (Method::Nearest.into(), Method::Area.into()),
        None => (Method::Nearest.into(), LINEAR_CHROMA.into()),
    };
    [filter, chosen.unwrap_or(chroma)]
}

/// Whether pixels are converted before the filter, so that a wide one can take chroma down.
fn converts_first(task: &Task) -> bool {
    task.keeps_places() && task.has_wide_chroma(DOWN) && !task.input.format.is_subsampled() && !task.converts_light
}

/// Whether chroma is filtered straight to the output's samples, and not to every pixel first.
fn keeps_chroma_apart(task: &Task) -> bool {
    let has_own_chroma = task.input.format.model == Model::Yuv && !task.mixes_luma_and_chroma();
    task.output.format.is_subsampled() && has_own_chroma || converts_first(task)
}

/// `Geometry::reach`, for either kernel.
pub(super) fn reach(task: &Task) -> f64 {
    let ratio = (task.geometry.map.yx + task.geometry.map.yy).abs();
    let fields = if task.output.may_be_interlaced() { 2.0 } else { 1.0 };
    let [from, to] = [&task.input, &task.output].map(|info| f64::from(info.format.subsampling.1));
    let chroma = [UP, DOWN].map(|way| Filter::from(task.settings.chroma[way]));
    let widest = [filters(task, Grid::PIXELS, Grid::PIXELS)[0], chroma[UP], chroma[DOWN]]
        .into_iter()
        .map(|filter| filter.reach(ratio * to / from));
    fields * (from * (widest.fold(1.0, f64::max) + 1.0) + to * ratio)
}

fn fields(task: &Task, interlaced: bool) -> u32 {
    1 + u32::from(interlaced && task.output.format.subsampling.1 > 1)
}

fn build(task: &Task, fields: u32) -> Result<PixelKernel> {
    let Task { device, input, output, settings, .. } = task;
    let arrival = if converts_first(task) { Arrival::ConvertedFirst } else { Arrival::Scaled };
    let steps = colour::plan(input, output, &settings.colour, arrival);
    log!(Info, "{input} to {output}: {steps}");
    let (decode, rest) = steps.split(Step::Scale);
    let border = colour::plan_border(input, output, &settings.colour).split(Step::SubsampleChroma).0;

    let is_apart = keeps_chroma_apart(task);
    let down = chroma_grids(output).map(|grid| if is_apart { NEAREST } else { task.chroma_filter(DOWN, grid) });
    let (lanes, block_rows) = (lanes_for(device, &output.format, 4), output.format.subsampling.1 as usize);
    let filters = if device.is_cpu() { cl_files!["scale_on_cpu", "scale"] } else { cl_files!["scale_on_gpu", "scale"] };
    let start = Recipe::new(device, c"scale", filters).after(cl_files![
        "write",
        "colour",
        "light",
        "chroma_down",
        "scale_taps"
    ]);
    let mut recipe = task
        .with_steps(start, &rest)
        .define("DECODE(p)", decode.expression())
        .define("BORDER(p, at)", border.expression())
        .define("CONVERTED", border.result_type())
        .define("FIELDS", fields)
        .define("BLOCK_ROWS", block_rows)
        .define("DOWN_X", down[0])
        .define("DOWN_Y", down[1])
        .flag("CHROMA_APART", is_apart)
        .flag(
            "WEIGHTED",
            settings.colour.carries_alpha(input, output) && settings.scaling.is_some() && !converts_first(task),
        );
    recipe.lanes = lanes;
    if device.is_cpu() {
        recipe = recipe.define("TILE_WIDTH", CPU_TILE[0]).define("TILE_HEIGHT", CPU_TILE[1]);
    } else {
        recipe = recipe.define("TILE_WIDTH", "(GROUP_X * LANES)").define("TILE_HEIGHT", "(GROUP_Y * BLOCK_ROWS)");
        let channels = input.format.channels().len();
        let tile_floats = lanes * if is_apart { (channels - 2) * block_rows + 1 } else { channels * block_rows };
        let margin = tile_floats * usize::from(down.contains(&COSITED)) / 4 + tile_floats / 8;
        // The stores are staged in the space that held the columns.
        let columns = (4 * lanes).max(widest_row(&output.format, lanes) / 4);
        recipe.group = [GPU_TILE[0] / lanes, GPU_TILE[1] / block_rows];
        (recipe.local_bytes_per_item, recipe.local_budget) = (4 * (tile_floats + margin + columns), 32 << 10);
        recipe = recipe.define("COLUMNS_PER_ITEM", columns);
        recipe.has_own_staging = true;
    }
    PixelKernel::new(recipe, Side::expected(input), Some(Side::expected(output)))
}

/// The input's x and y, for full-size planes and for chroma.
fn taps(task: &Task, variant: Variant) -> [[Vec<Taps>; 2]; 2] {
    let (map, picture, cropped) = (task.geometry.map, task.geometry.picture, task.geometry.input);
    let window = variant.window.unwrap_or(Rect::sized(variant.size));
    let pair = |(across, down): (u32, u32)| [across, down];
    let by_axis = [0, 1].map(|axis| {
        let along = axis ^ usize::from(map.swaps_axes());
        let (corner, side) = ([window.x, window.y][axis], pair(variant.size)[axis]);
        let [first, end] = cropped.edges()[axis].map(|edge| corner + edge as u32);
        let [first_shown, end_shown] = picture.edges()[along].map(|edge| edge as u32);
        let pixels = Axis {
            start: f64::from(corner) + [map.x0, map.y0][axis],
            step: [map.xx + map.xy, map.yx + map.yy][axis],
            output_pixels: pair(task.output.sides())[along],
            shown: first_shown..end_shown,
            usable: first..end,
            fields: 1 + u32::from(axis == 1 && variant.interlaced),
            swaps_fields: task.geometry.swaps_fields() != (corner % 2 == 1),
        };
        // A crop meta shows a window of the whole frame's conversion, so chroma is also taken from beyond it.
        let chroma = if task.keeps_places() { Axis { usable: 0..side, ..pixels.clone() } } else { pixels.clone() };
        let from = chroma_grids(&task.input)[axis];
        let to = if keeps_chroma_apart(task) { chroma_grids(&task.output)[along] } else { Grid::PIXELS };
        let available = [side.div_ceil(from.factor), variant.chroma_rows][axis];
        let [filter, chroma_filter] = filters(task, from, to);
        let has_own_taps = task.input.format.is_subsampled() || keeps_chroma_apart(task);
        [
            pixels.taps(Grid::PIXELS, side, Grid::PIXELS, &filter),
            if has_own_taps { chroma.taps(from, available, to, &chroma_filter) } else { Vec::new() },
        ]
    });
    let [[x, chroma_x], [y, chroma_y]] = by_axis;
    [[x, y], [chroma_x, chroma_y]]
}

impl Tables {
    /// A table has a `run` for each output sample, and then rows of weights: the first of each, the second, and so on.
    fn new(task: &Task, variant: Variant, kernel: &PixelKernel) -> Result<Self> {
        let (mut words, mut scaling) = (Vec::<u32>::new(), Scaling::zeroed());
        let all = taps(task, variant);
        for (place, table) in scaling.axes.as_flattened_mut().iter_mut().zip(all.as_flattened()) {
            *place = [words.len() as u32, table.len() as u32];
            words.extend(
                table
                    .iter()
                    .flat_map(|taps| [taps.first, taps.weights.len() as u32, taps.bounds.start, taps.bounds.end]),
            );
            for tap in 0..most_taps(table) {
                words.extend(table.iter().map(|taps| taps.weights.get(tap).map_or(0, |weight| weight.to_bits())));
            }
            words.resize(words.len().next_multiple_of(4), 0);
        }
        let Rect { x, y, width, height } = task.geometry.picture;
        scaling.picture = [x, y, x + width, y + height];
        scaling.tile = tile(task, kernel, most_taps(&all[0][1]));
        (scaling.swaps_axes, scaling.fields) =
            (task.geometry.map.swaps_axes().into(), 1 + u32::from(variant.interlaced));
        Ok(Self { variant, buffer: Buffer::holding(&task.device, &words)?, scaling })
    }
}

fn most_taps(table: &[Taps]) -> usize {
    table.iter().map(|taps| taps.weights.len()).max().unwrap_or(0)
}

/// A small output with wide filters is cut into smaller tiles, so that the whole device has work.
fn tile(task: &Task, kernel: &PixelKernel, taps_down: usize) -> [u32; 2] {
    let (format, map, picture) = (&task.output.format, task.geometry.map, task.geometry.picture);
    let (lanes, group) = (kernel.lanes() as u32, kernel.group().map(|side| side as u32));
    let mut tile = match task.device.is_cpu() {
        true => CPU_TILE.map(|side| side as u32),
        false => [group[0] * lanes, group[1] * format.subsampling.1],
    };
    // Each tile's rows must start as aligned as the frame's.
    let can_halve = |tile: [u32; 2], axis: usize| match axis {
        0 => {
            tile[0] > lanes
                && (0..format.plane_count()).all(|plane| format.row_bytes(plane, tile[0] / 2).is_multiple_of(16))
        }
        _ => tile[1] > format.subsampling.1,
    };
    let tiles = |tile: [u32; 2]| picture.width.div_ceil(tile[0]) * picture.height.div_ceil(tile[1]);
    let samples = |tile: [u32; 2]| f64::from(tile[0] * tile[1]) * (map.xx + map.xy).abs() * taps_down as f64;
    // Long runs along the input's rows read best, so the other side goes first.
    let order = if map.swaps_axes() { [0, 1] } else { [1, 0] };
    while let Some(axis) = order.into_iter().find(|&axis| can_halve(tile, axis))
        && tiles(tile) < TILES_PER_UNIT * task.device.info.compute_units
        && samples(tile) > FEWEST_SAMPLES
    {
        tile[axis] /= 2;
    }
    tile
}

impl Resample {
    pub(super) fn prepare(&mut self, task: &Task) -> Result<()> {
        let fields = fields(task, task.output.may_be_interlaced());
        get_or_try(&mut self.kernels[fields as usize - 1], || build(task, fields)).map(drop)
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
        let kernel = get_or_try(&mut self.kernels[fields as usize - 1], || build(task, fields))?;
        kernel.select(input, Some(output))?;
        let (size, interlaced) = ((input.width, input.height), output.interlaced);
        let variant = Variant { window: input.window, size, chroma_rows: input.chroma_rows, interlaced };
        self.tables.take_if(|tables| tables.variant != variant);
        let Tables { buffer, scaling, .. } = get_or_try(&mut self.tables, || Tables::new(task, variant, kernel))?;

        let tiles =
            [output.width.div_ceil(scaling.tile[0]), (rows.len() as u32).div_ceil(scaling.tile[1] * fields) * fields];
        let items = [0, 1].map(|axis| tiles[axis] as usize * kernel.group()[axis]);
        let extra = [Argument::value(&task.live), Argument::Buffer(buffer), Argument::value(scaling)];
        kernel.launch(launches, input, Some((output, rows)), &extra, items)
    }
}
