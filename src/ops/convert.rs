//! Any format to any other, in one launch.

use std::ops::Range;

use gst_video::VideoChromaSite;

use super::kernel::{Recipe, cl_files};
use super::pixel_kernel::{PixelKernel, Side, lanes_for, widest_row};
use super::{DeviceFrame, Launches, steps};
use crate::device::{CAT, Device};
use crate::error::Result;
use crate::format::FrameInfo;

#[derive(Clone, Copy, Default)]
pub struct ConvertSettings {
    pub nearest_chroma: bool,
    pub zero_low_bits: bool,
}

/// How one side's chroma lies along one axis.
#[derive(Clone, Copy, PartialEq)]
struct Sampling {
    factor: u32,
    filter: &'static str,
}

const NEAREST: &str = "NEAREST";

impl Sampling {
    fn across_and_down(info: &FrameInfo, settings: ConvertSettings) -> [Self; 2] {
        let (across, down) = info.format.subsampling;
        [(across, VideoChromaSite::H_COSITED), (down, VideoChromaSite::V_COSITED)].map(|(factor, cosited)| Self {
            factor,
            filter: match (factor == 1 || settings.nearest_chroma, info.chroma_site.contains(cosited)) {
                (true, _) => NEAREST,
                (false, true) => "COSITED",
                (false, false) => "CENTRED",
            },
        })
    }

    /// `UP_GAIN` in `cl/chroma.cl`.
    fn gain(self) -> u32 {
        if self.factor > 1 { 2 * self.factor } else { 1 }
    }
}

pub struct Convert {
    recipe: Recipe,
    sides: (Side, Side),
    block_rows: u32,
    /// For progressive and for interlaced frames. A mixed stream needs both.
    kernels: [Option<PixelKernel>; 2],
}

impl Convert {
    pub fn new(
        device: &'static Device,
        input: &FrameInfo,
        output: &FrameInfo,
        settings: ConvertSettings,
    ) -> Result<Self> {
        let [up, down] = [input, output].map(|info| Sampling::across_and_down(info, settings));
        let (steps, finish) = steps::plan(input, output, up[0].gain() * up[1].gain(), !settings.zero_low_bits);
        let mut recipe = Recipe::new(device, c"convert", cl_files!["read", "write", "colour", "chroma", "convert"])
            .define("STEPS(p)", steps.expression())
            .define("FINISH(p)", finish.expression());
        // Chroma that lies the same way on both sides is copied: repeated going up, picked going down.
        let copied = [0, 1].map(|axis| up[axis] == down[axis] && up[axis].filter != NEAREST);
        let luma_uses_chroma = input.colorimetry.matrix().kr_kb().ok() != output.colorimetry.matrix().kr_kb().ok();
        for (axis, name) in ["X", "Y"].into_iter().enumerate() {
            let filter = |side: [Sampling; 2]| if copied[axis] { NEAREST } else { side[axis].filter };
            recipe =
                recipe.define(format_args!("UP_{name}"), filter(up)).define(format_args!("DOWN_{name}"), filter(down));
            if luma_uses_chroma && copied.contains(&true) {
                recipe = recipe.define(format_args!("LUMA_UP_{name}"), up[axis].filter);
            }
        }
        let pixel_bytes = widest_row(&input.format, 4).max(widest_row(&output.format, 4)) / 4;
        recipe.lanes = lanes_for(device, &output.format, if pixel_bytes > 4 { 4 } else { 16 });
        gst::info!(
            CAT,
            "{input} to {output}: read (chroma {} {}), {steps}chroma {} {}, {finish}write",
            up[0].filter,
            up[1].filter,
            down[0].filter,
            down[1].filter
        );
        let mut convert = Self {
            recipe,
            sides: (Side::expected(input), Side::expected(output)),
            block_rows: up[1].factor.max(down[1].factor),
            kernels: [None, None],
        };
        convert.kernel(convert.fields(input.may_be_interlaced()))?;
        Ok(convert)
    }

    /// Fields only matter when rows share chroma.
    fn fields(&self, interlaced: bool) -> u32 {
        1 + u32::from(interlaced && self.block_rows > 1)
    }

    fn kernel(&mut self, fields: u32) -> Result<&mut PixelKernel> {
        Ok(match &mut self.kernels[fields as usize - 1] {
            Some(kernel) => kernel,
            empty => empty.insert(PixelKernel::new(
                self.recipe.clone().define("FIELDS", fields),
                self.sides.0,
                Some(self.sides.1),
            )?),
        })
    }

    pub fn enqueue(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: &DeviceFrame,
        rows: Range<u32>,
    ) -> Result<()> {
        let fields = self.fields(input.interlaced);
        let blocks = (rows.end - rows.start).div_ceil(fields * self.block_rows) * fields;
        let kernel = self.kernel(fields)?;
        let items = [kernel.items_across(input.width), blocks as usize];
        kernel.launch(launches, input, Some((output, rows)), &[], items)
    }
}
