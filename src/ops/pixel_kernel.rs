//! A kernel that uses the reader and perhaps the writer, built for the formats and alignments that it meets.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use smallvec::SmallVec;

use super::kernel::{BuiltKernel, Recipe, cl_files};
use super::{DeviceFrame, Launches};
use crate::device::{Argument, Device};
use crate::error::{Result, require};
use crate::format::{Channel, Format, FrameInfo, Layout, Packing};

/// What a program must know about one side's frames.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub format: Format,
    alignment: usize,
    in_one_buffer: bool,
}

impl Side {
    fn new(format: Format, planes: impl Iterator<Item = (usize, i32)>) -> Self {
        let all = planes.fold(0, |all, (offset, stride)| all | offset | stride.unsigned_abs() as usize);
        Self {
            format,
            alignment: [16, 4].into_iter().find(|alignment| all % alignment == 0).unwrap_or(1),
            in_one_buffer: true,
        }
    }

    pub fn expected(info: &FrameInfo) -> Self {
        Self::new(info.format, info.planes.iter().map(|plane| (plane.offset, plane.stride)))
    }

    pub fn of_plane(info: &FrameInfo, plane: usize) -> Self {
        let layout = info.planes[plane];
        Self::new(info.format.plane_alone(plane), [(layout.offset, layout.stride)].into_iter())
    }

    fn of(frame: &DeviceFrame) -> Self {
        let side = Self::new(frame.format, frame.planes.iter().map(|plane| (plane.offset, plane.stride)));
        Self {
            in_one_buffer: frame.planes.iter().all(|plane| Arc::ptr_eq(&plane.buffer, &frame.planes[0].buffer)),
            ..side
        }
    }

    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Puts the reader for this side ahead of the recipe's files.
    fn with_reader(&self, recipe: Recipe) -> Recipe {
        let recipe = self.describe(recipe, "IN", false);
        let gathering = |recipe: Recipe, width: u32, [luma, chroma]: [u32; 2], zigzag| {
            let recipe = recipe.define("IN_TILE_WIDTH", width).flag("IN_ZIGZAG", zigzag);
            recipe
                .define("IN_TILE_HEIGHT(plane)", format_args!("((plane) ? {chroma} : {luma})"))
                .after(cl_files!["read", "gather"])
        };
        match self.format.layout {
            Layout::Tiles { width_bytes, heights, zigzag } => gathering(recipe, width_bytes, heights, zigzag),
            Layout::Mosaic { red: (x, y) } => {
                recipe.define("RED_X", x).define("RED_Y", y).after(cl_files!["read", "rows", "mosaic"])
            }
            _ if self.format.packing != Packing::Whole => gathering(recipe, 0, [0; 2], false),
            _ => recipe.after(cl_files!["read", "rows"]),
        }
    }

    fn describe(&self, mut recipe: Recipe, prefix: &str, with_padding: bool) -> Recipe {
        let format = self.format.in_words();
        let channels = if with_padding { format.channels_and_padding() } else { format.channels() };
        let per_channel =
            |value: fn(&Channel) -> u32| [0, 1, 2, 3].map(|index| value(&channels[index % channels.len()]));
        let tables = [
            ("PLANE", per_channel(|channel| channel.plane as u32)),
            ("OFFSET", per_channel(|channel| channel.offset)),
            ("STEP", per_channel(|channel| channel.step)),
            ("SHIFT", per_channel(|channel| channel.shift)),
            ("BITS", per_channel(|channel| channel.bits)),
            ("LEAD", [0, 1, 2, 3].map(|plane| format.lead_channel(plane) as u32)),
        ];
        for (name, [a, b, c, d]) in tables {
            recipe = recipe.define(format_args!("{prefix}_{name}(i)"), format_args!("PICK(i, {a}, {b}, {c}, {d})"));
        }
        let numbers = [
            ("UNIT_BYTES", format.unit_bytes as usize),
            ("PACKING", format.packing as usize),
            ("SWAP", format.big_endian.into()),
            ("FLOAT", format.is_float().into()),
            ("PADDED", format.padded.into()),
            ("CHANNELS", channels.len()),
            ("PLANES", format.plane_count()),
            ("SUB_X", format.subsampling.0 as usize),
            ("SUB_Y", format.subsampling.1 as usize),
            ("ALIGN", self.alignment),
            ("ONE_BUFFER", self.in_one_buffer.into()),
        ];
        numbers.into_iter().fold(recipe, |recipe, (name, value)| recipe.define(format_args!("{prefix}_{name}"), value))
    }
}

/// The most bytes that `lanes` pixels take in any plane.
pub fn widest_row(format: &Format, lanes: usize) -> usize {
    (0..format.plane_count()).map(|plane| format.row_bytes(plane, lanes as u32)).max().unwrap_or(0)
}

/// A CPU fills its widest registers. A GPU takes `on_gpu`, or more where it would not store whole words.
pub fn lanes_for(device: &Device, output: &Format, on_gpu: usize) -> usize {
    let stores_words =
        |&lanes: &usize| (0..output.plane_count()).all(|plane| output.row_bytes(plane, lanes as u32).is_multiple_of(4));
    let least = if device.is_cpu() { 16 } else { on_gpu };
    [2, 4, 8].into_iter().filter(stores_words).find(|&lanes| lanes >= least).unwrap_or(16)
}

pub struct PixelKernel {
    recipe: Recipe,
    /// The one in use comes first.
    variants: Vec<((Side, Option<Side>), BuiltKernel)>,
}

impl PixelKernel {
    /// Builds for the expected frames now, and for others when they come.
    pub fn new(recipe: Recipe, input: Side, output: Option<Side>) -> Result<Self> {
        let mut kernel = Self { recipe, variants: Vec::new() };
        kernel.select_sides(input, output)?;
        Ok(kernel)
    }

    /// Puts the variant for these frames to use.
    pub fn select(&mut self, input: &DeviceFrame, output: Option<&DeviceFrame>) -> Result<()> {
        self.select_sides(Side::of(input), output.map(Side::of))
    }

    fn select_sides(&mut self, mut input: Side, mut output: Option<Side>) -> Result<()> {
        let on_cpu = self.recipe.device.is_cpu();
        input.in_one_buffer &= !on_cpu && !self.recipe.reads_two_frames;
        if on_cpu || !(input.format.is_plain() || input.format.is_mosaic()) {
            // Alignment gains nothing where samples are gathered, or on a CPU, which reads foreign memory with no slack.
            input.alignment = 1;
        }
        if on_cpu {
            output = output.map(|side| Side { alignment: 4, ..side });
        }
        if let Some(index) = self.variants.iter().position(|(sides, _)| *sides == (input, output)) {
            self.variants[..=index].rotate_right(1);
            return Ok(());
        }
        let mut recipe = input.with_reader(self.recipe.clone());
        if let Some(output) = output {
            let bytes = widest_row(&output.format, recipe.lanes);
            let is_one_store = bytes.is_power_of_two() && bytes <= output.alignment;
            let staged_bytes = if on_cpu || is_one_store { 0 } else { bytes };
            recipe.local_bytes_per_item += if recipe.has_own_staging { 0 } else { staged_bytes };
            recipe = output.describe(recipe, "OUT", true).define("STAGED_BYTES", staged_bytes);
        }
        self.variants.insert(0, ((input, output), recipe.build()?));
        Ok(())
    }

    /// The work-group of the variant in use.
    pub fn group(&self) -> [usize; 2] {
        self.variants[0].1.group
    }

    pub fn lanes(&self) -> usize {
        self.recipe.lanes
    }

    /// Enough work-items to cover a row of `width` pixels.
    pub fn items_across(&self, width: u32) -> usize {
        self.recipe.device.items_across((width as usize).div_ceil(self.recipe.lanes))
    }

    /// Passes `FRAME_PARAMETERS`, and then `extra`.
    pub fn launch(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: Option<(&DeviceFrame, Range<u32>)>,
        extra: &[Argument],
        items: [usize; 2],
    ) -> Result<()> {
        self.select(input, output.as_ref().map(|(frame, _)| *frame))?;
        let ((side, _), kernel) = &mut self.variants[0];
        let mut frames = Frames { input: FrameLayout::checked(input)?, ..Frames::zeroed() };
        let mut arguments = SmallVec::<[_; 12]>::from_elem(Argument::NoBuffer, 5);
        for (argument, plane) in arguments.iter_mut().zip(&input.planes).take(if side.in_one_buffer { 1 } else { 4 }) {
            *argument = Argument::Buffer(&plane.buffer);
        }
        if let Some((frame, rows)) = output {
            require!(rows.end <= frame.height, "A launch would make row {} of {}", rows.end, frame.height);
            (frames.output, frames.rows) = (FrameLayout::checked(frame)?, [rows.start, rows.end]);
            arguments[4] = Argument::Buffer(&frame.planes[0].buffer);
        }
        arguments.push(Argument::value(&frames));
        arguments.extend_from_slice(extra);
        kernel.launch(launches, &arguments, items)
    }
}

/// `frame_layouts` in `cl/read.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Frames {
    input: FrameLayout,
    output: FrameLayout,
    rows: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct FrameLayout {
    offsets: [u64; 4],
    strides: [i32; 4],
    size: [u32; 4],
}

impl FrameLayout {
    /// Kernels trust these numbers, so every plane is held against its buffer here.
    fn checked(frame: &DeviceFrame) -> Result<Self> {
        let (format, mut layout) = (&frame.format, Self::zeroed());
        for (index, plane) in frame.planes.iter().enumerate() {
            (layout.offsets[index], layout.strides[index]) = (plane.offset as u64, plane.stride);
        }
        // Tiles are only ever an input, and `flow::layout` has checked their number.
        let has_rows = !matches!(format.layout, Layout::Tiles { .. });
        for (index, plane) in frame.planes.iter().enumerate().take(if has_rows { format.plane_count() } else { 0 }) {
            let rows = if format.plane_subsampling(index).1 > 1 {
                frame.chroma_rows
            } else {
                format.rows(index, frame.height, false)
            };
            let (first, last) =
                (plane.offset as i64, plane.offset as i64 + i64::from(rows - 1) * i64::from(plane.stride));
            let (end, size) = (first.max(last) + format.row_bytes(index, frame.width) as i64, plane.buffer.size());
            require!(last >= 0 && end <= size as i64, "A launch would reach byte {end} of a buffer of {size}");
        }
        let chroma_bytes = format.row_bytes(format.chroma_plane(), frame.width) as u32;
        Ok(Self { size: [frame.width, frame.height, frame.chroma_rows, chroma_bytes], ..layout })
    }
}
