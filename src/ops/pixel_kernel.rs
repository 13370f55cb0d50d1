//! A kernel that uses the reader and perhaps the writer, built for the formats and alignments that it meets.

use std::ops::Range;

use super::kernel::{BuiltKernel, Recipe};
use super::{DeviceFrame, Launches};
use crate::device::{Argument, Device};
use crate::error::Result;
use crate::format::{Channel, Format, FrameInfo};

/// What a program must know about one side's frames.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub format: Format,
    alignment: usize,
}

impl Side {
    fn new(format: Format, planes: impl Iterator<Item = (usize, i32)>) -> Self {
        let all = planes.fold(0, |all, (offset, stride)| all | offset | stride.unsigned_abs() as usize);
        Self { format, alignment: [16, 4].into_iter().find(|alignment| all % alignment == 0).unwrap_or(1) }
    }

    pub fn expected(info: &FrameInfo) -> Self {
        Self::new(info.format, info.planes.iter().map(|plane| (plane.offset, plane.stride)))
    }

    pub fn of_plane(info: &FrameInfo, plane: usize) -> Self {
        let layout = info.planes[plane];
        Self::new(info.format.plane_alone(plane), [(layout.offset, layout.stride)].into_iter())
    }

    fn of(frame: &DeviceFrame) -> Self {
        Self::new(frame.format, frame.planes.iter().map(|plane| (plane.offset, plane.stride)))
    }

    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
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
            ("SWAP", format.big_endian.into()),
            ("FLOAT", format.float.into()),
            ("PADDED", format.padded.into()),
            ("CHANNELS", channels.len()),
            ("PLANES", format.plane_count()),
            ("SUB_X", format.subsampling.0 as usize),
            ("SUB_Y", format.subsampling.1 as usize),
            ("ALIGN", self.alignment),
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
    variants: Vec<((Side, Option<Side>), BuiltKernel)>,
}

impl PixelKernel {
    /// Builds for the expected frames now, and for others when they come.
    pub fn new(recipe: Recipe, input: Side, output: Option<Side>) -> Result<Self> {
        let mut kernel = Self { recipe, variants: Vec::new() };
        kernel.variant(input, output)?;
        Ok(kernel)
    }

    fn variant(&mut self, mut input: Side, mut output: Option<Side>) -> Result<&mut BuiltKernel> {
        let on_cpu = self.recipe.device.is_cpu();
        if on_cpu {
            // Alignment gains a CPU nothing, and it reads foreign memory in place, which has no slack.
            input.alignment = 1;
            output = output.map(|side| Side { alignment: 4, ..side });
        }
        if let Some(index) = self.variants.iter().position(|(sides, _)| *sides == (input, output)) {
            return Ok(&mut self.variants[index].1);
        }
        let mut recipe = input.describe(self.recipe.clone(), "IN", false);
        if let Some(output) = output {
            let bytes = widest_row(&output.format, recipe.lanes);
            let is_one_store = bytes.is_power_of_two() && bytes <= output.alignment;
            let staged_bytes = if on_cpu || is_one_store { 0 } else { bytes };
            recipe.local_bytes_per_item += staged_bytes;
            recipe = output.describe(recipe, "OUT", true).define("STAGED_BYTES", staged_bytes);
        }
        self.variants.insert(0, ((input, output), recipe.build()?));
        Ok(&mut self.variants[0].1)
    }

    /// The work-group that a kernel with no output will run with.
    pub fn group_for(&mut self, input: &DeviceFrame) -> Result<[usize; 2]> {
        Ok(self.variant(Side::of(input), None)?.group)
    }

    /// Enough work-items to cover a row of `width` pixels.
    pub fn items_across(&self, width: u32) -> usize {
        self.recipe.device.items_across((width as usize).div_ceil(self.recipe.lanes))
    }

    /// Passes `SOURCE_PARAMETERS`, then `TARGET_PARAMETERS` if there is an output, then `extra`.
    pub fn launch(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: Option<(&DeviceFrame, Range<u32>)>,
        extra: &[Argument],
        items: [usize; 2],
    ) -> Result<()> {
        let source = Geometry::of(input);
        let target = output
            .as_ref()
            .map(|(frame, rows)| (&*frame.planes[0].buffer, Geometry::of(frame), [rows.start, rows.end]));
        let mut arguments = Vec::with_capacity(12 + extra.len());
        // Each buffer that is named costs the driver time.
        arguments.extend(
            (0..4).map(|index| {
                input.planes.get(index).map_or(Argument::NoBuffer, |plane| Argument::Buffer(&plane.buffer))
            }),
        );
        arguments.extend(source.arguments());
        if let Some((buffer, geometry, rows)) = &target {
            arguments.push(Argument::Buffer(buffer));
            arguments.extend(geometry.arguments());
            arguments.push(Argument::value(rows));
        }
        arguments.extend_from_slice(extra);
        self.variant(Side::of(input), output.map(|(frame, _)| Side::of(frame)))?.launch(launches, &arguments, items)
    }
}

struct Geometry {
    offsets: [u64; 4],
    strides: [i32; 4],
    size: [u32; 4],
}

impl Geometry {
    fn of(frame: &DeviceFrame) -> Self {
        let planes = [0, 1, 2, 3].map(|index| &frame.planes[index % frame.planes.len()]);
        Self {
            offsets: planes.map(|plane| plane.offset as u64),
            strides: planes.map(|plane| plane.stride),
            size: [frame.width, frame.height, frame.chroma_rows, 0],
        }
    }

    fn arguments(&self) -> [Argument<'_>; 3] {
        [Argument::value(&self.offsets), Argument::value(&self.strides), Argument::value(&self.size)]
    }
}
