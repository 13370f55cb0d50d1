//! Building the resize kernel.

use crate::colour::Arrival;
use crate::error::Result;
use crate::ops::convert::conversion::{Conversion, ShortFilter};
use crate::ops::convert::list::MOST_LISTED_BUFFERS;
use crate::ops::pixel_kernel::{Expected, PixelKernel, lanes_for, widest_row};
use crate::ops::program::{LocalMemory, ProgramSource, cl_files};

/// The largest tile that a work-group makes, in pixels across and down.
const GPU_TILE: [usize; 2] = [64, 16];
pub const CPU_TILE: [usize; 2] = [256, 64];
/// The gathering kernel's tile is up to this many times as high as its work-group.
pub const GATHERED_ROWS: u32 = 4;
/// `MOST_TAPS` in `cl/resize_gather.cl`.
pub const MOST_GATHERED_TAPS: u32 = 4;
/// An output with more pixels than this has enough tiles to keep a device busy without slices.
const LARGEST_SLICED_OUTPUT: u64 = 256 * 256;

/// What selects the kernel's code, beside the conversion itself.
#[derive(Clone, Copy, PartialEq)]
pub struct Variant {
    /// 2 for interlaced output, whose fields are two pictures. Otherwise 1.
    pub fields: u32,
    /// Whether the pictures' parameters are in a buffer.
    pub is_listed: bool,
    pub takes_many_sources: bool,
    /// Whether the colour steps come before the filter. That is for RGB to subsampled YUV of the same size, with a
    /// wide chroma filter, which can then go straight from the converted pixels to the output's chroma samples.
    pub converts_first: bool,
    /// Whether tiles can be sliced. The code for that slows a GPU by a few percent even where it does not run.
    pub can_slice: bool,
    /// Whether it is the kernel of `cl/resize_gather.cl`.
    pub gathers: bool,
}

impl Variant {
    pub fn for_one(conversion: &Conversion, interlaced: bool, keeps_places: bool) -> Self {
        let converts_first = keeps_places
            && conversion.downsamples_chroma_widely()
            && !conversion.input.format.is_subsampled()
            && !conversion.converts_light;
        let [from, to] =
            [&conversion.input, &conversion.output].map(|info| u64::from(info.width) * u64::from(info.height));
        let can_slice = to <= LARGEST_SLICED_OUTPUT && from > to;
        Self {
            fields: 1 + u32::from(interlaced),
            is_listed: interlaced,
            takes_many_sources: false,
            converts_first,
            can_slice,
            gathers: false,
        }
    }

    pub fn for_list(interlaced: bool) -> Self {
        Self {
            fields: 1 + u32::from(interlaced),
            is_listed: true,
            takes_many_sources: true,
            converts_first: false,
            can_slice: true,
            gathers: false,
        }
    }

    /// The gathering kernel in place of this one, if the conversion has one. It gives some taps a weight of 0, which
    /// an infinite float would turn into NaN.
    pub fn gathering(self, Conversion { device, input, output, settings, .. }: &Conversion) -> Option<Self> {
        let is_simple_input = !input.format.is_bayer() && !input.format.is_float() && self.fields == 1;
        let is_simple_output = !output.format.is_subsampled() && !settings.colour.carries_alpha(input, output);
        let is_possible = self.takes_many_sources && !device.is_cpu() && is_simple_input && is_simple_output;
        is_possible.then_some(Self { gathers: true, can_slice: false, ..self })
    }

    /// Whether chroma is filtered straight to the output's chroma samples, and not to every pixel first.
    pub fn filters_chroma_directly(&self, conversion: &Conversion) -> bool {
        conversion.keeps_chroma_apart() || self.converts_first
    }

    /// The filters of `cl/chroma_down.cl` that follow the resizing, along x and along y.
    pub fn chroma_down(&self, conversion: &Conversion) -> [ShortFilter; 2] {
        match self.filters_chroma_directly(conversion) {
            true => [ShortFilter::Nearest; 2],
            false => conversion.output_chroma.map(|grid| ShortFilter::for_grid(conversion.settings.chroma.down, grid)),
        }
    }
}

pub fn build(conversion: &Conversion, variant: Variant) -> Result<PixelKernel> {
    let Conversion { device, input, output, settings, .. } = conversion;
    let arrival = if variant.converts_first { Arrival::ConvertedFirst } else { Arrival::Resized };
    let is_weighted =
        settings.colour.carries_alpha(input, output) && settings.filter.is_some() && !variant.converts_first;
    let [down_x, down_y] = variant.chroma_down(conversion);

    let kernel_file = match (device.is_cpu(), variant.gathers) {
        (true, _) => cl_files!["resize_on_cpu"],
        (false, false) => cl_files!["resize_on_gpu"],
        (false, true) => cl_files!["resize_gather"],
    };
    let shared_files = cl_files!["colour", "light", "chroma_down", "filtering", "resize_taps", "resize_tile"];
    let mut source = conversion
        .with_steps_around_filter(
            ProgramSource::new(device, c"resize", kernel_file).preceded_by(shared_files),
            arrival,
            is_weighted,
        )
        .define("FIELDS", variant.fields)
        .define("BLOCK_ROWS", output.format.subsampling.1)
        .define("DOWN_X", down_x as u8)
        .define("DOWN_Y", down_y as u8)
        .flag("CHROMA_DIRECT", variant.filters_chroma_directly(conversion))
        .flag("CAN_SLICE", variant.can_slice)
        .flag("GATHERS", variant.gathers)
        .flag("LISTED", variant.is_listed);
    source.lanes = lanes_for(device, &output.format, 4);
    source = if device.is_cpu() {
        source.define("TILE_WIDTH", CPU_TILE[0]).define("TILE_HEIGHT", CPU_TILE[1]).define("TILE_MEMORY", "private")
    } else if variant.gathers {
        for_gathering(source)
    } else {
        with_local_memory(source, conversion, variant, is_weighted).with_few_registers(48)
    };
    let (from, to) = (Expected::frames(input), Some(Expected::frames(output)));
    match variant.takes_many_sources {
        true => PixelKernel::with_source_buffers(source, from, to, MOST_LISTED_BUFFERS),
        false => PixelKernel::new(source, from, to),
    }
}

fn for_gathering(mut source: ProgramSource) -> ProgramSource {
    // The sizes of models' inputs are mostly multiples of 32, which is this group's width in pixels.
    source.group = [8, 16];
    // Each tap of a column or a row takes 8 bytes, in each of two passes.
    let samples = source.group[0] * source.lanes + source.group[1] * GATHERED_ROWS as usize;
    source.local_memory.per_group = 2 * 8 * MOST_GATHERED_TAPS as usize * samples;
    source
        .define("TILE_WIDTH", "(GROUP_X * LANES)")
        .define("TILE_HEIGHT", format_args!("(GROUP_Y * {GATHERED_ROWS})"))
        .define("TILE_MEMORY", "local")
        .with_few_registers(64)
}

/// On a GPU, each work-item writes one block of the tile, so the tile shrinks with the work-group.
///
/// This estimates `TILE_FLOATS` and `CHUNK_FLOATS` of the kernel for one work-item, from which `ProgramSource` chooses
/// the largest group within the budget. The estimate is close for a full-size tile and low for a very small one, whose
/// total is far below what any device has.
fn with_local_memory(
    mut source: ProgramSource,
    conversion: &Conversion,
    variant: Variant,
    is_weighted: bool,
) -> ProgramSource {
    let (input, output, lanes) = (&conversion.input.format, &conversion.output.format, source.lanes);
    let (is_direct, block_rows) = (variant.filters_chroma_directly(conversion), output.subsampling.1 as usize);
    let channels = input.channels().len();
    // A block has a row of vectors for each channel and each of its rows. Directly filtered chroma is smaller: both its
    // channels together take no more than one row.
    let sample_rows = if is_direct { (channels - 2) * block_rows + 1 } else { channels * block_rows };
    let chroma_alpha_rows = if is_weighted && (input.is_subsampled() || is_direct) { block_rows } else { 0 };
    let tile = lanes * (sample_rows + chroma_alpha_rows);
    // Each row of the tile has one spare vector beside its 16. A co-sited chroma filter adds a margin left and above.
    let (spare_vectors, has_margin) = (tile / 12, variant.chroma_down(conversion).contains(&ShortFilter::Cosited));
    let margins = spare_vectors + if has_margin { tile / 4 } else { 0 };
    // These sizes were the fastest on an H200. A single pass has all channels in its chunk at once, and gains from a
    // larger one. The writer's staging reuses the chunk, which must be large enough for that too.
    let chunk_vectors = if input.is_subsampled() || is_direct { 4 } else { 6 };
    let chunk = (chunk_vectors * lanes).max(widest_row(output, lanes) / 4);
    // The taps of a tile's columns and rows take 16 bytes each, in each of two passes.
    let per_group = 2 * 16 * (GPU_TILE[0] + lanes + GPU_TILE[1] + block_rows);
    source.local_memory =
        LocalMemory { per_item: 4 * (tile + margins + chunk), per_group, budget: 40 << 10, includes_staging: true };
    source.group = [GPU_TILE[0] / lanes, GPU_TILE[1] / block_rows];
    source
        .define("TILE_WIDTH", "(GROUP_X * LANES)")
        .define("TILE_HEIGHT", "(GROUP_Y * BLOCK_ROWS)")
        .define("TILE_MEMORY", "local")
        .define("CHUNK_FLOATS_PER_ITEM", chunk)
}
