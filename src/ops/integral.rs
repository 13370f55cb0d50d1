//! Summed-area tables. `cl/integral_sums.cl` explains the two launches.

use std::sync::Arc;

use super::pixel_kernel::{Expected, PixelKernel, lanes_for, widest_row};
use super::program::{ProgramSource, cl_files};
use super::{DeviceFrame, Launches, Operation, Picture};
use crate::colour::{self, Arrival, ColourSettings};
use crate::device::{Argument, Buffer, Device, Extent};
use crate::error::Result;
use crate::format::{Format, FrameInfo, Model};

/// A band's height is a multiple of this.
const BAND_STEP: u32 = 8;
const BANDS_PER_UNIT: u32 = 4;

/// `bands` in `cl/integral_sums.cl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Bands {
    vectors_across: u32,
    rows_per_band: u32,
    count: u32,
    per_run: u32,
}

pub struct Integral {
    sum_columns: PixelKernel,
    finish: PixelKernel,
    columns: Arc<Buffer>,
    column_bytes: usize,
    bands: Bands,
    picture_scale: f32,
}

impl Integral {
    /// The last entry of an all-white frame's table.
    pub fn largest_sum(format: &Format, width: u32, height: u32, squared: bool) -> u128 {
        u128::from(format.maxima()[0]).pow(1 + u32::from(squared)) * u128::from(width) * u128::from(height)
    }

    /// `output` is a table or a picture, of the input's size or one more on each side.
    pub fn new(device: &Arc<Device>, input: &FrameInfo, output: &FrameInfo, squared: bool) -> Result<Self> {
        let (summed, table) = (input.format.summed_channels(), output.format);
        let is_table = table.model == Model::Sums;
        let is_wide_table = is_table && table.bits() == 64;
        let lacks_doubles = is_wide_table && table.is_float() && !device.info.has_doubles;
        let largest = Self::largest_sum(&summed, input.width, input.height, squared);
        let may_wrap = is_table && !table.is_float() && !is_wide_table;
        let (sum_type, parts, sum_bytes) = match (summed.is_float(), is_wide_table) {
            (true, true) => (if lacks_doubles { "ulong" } else { "double" }, 1, 8),
            (true, false) => ("float", 2, 8),
            _ if may_wrap || largest <= u32::MAX.into() => ("uint", 1, 4),
            _ => ("ulong", 1, 8),
        };
        let channels = summed.channels().len();
        let lanes = lanes_for(device, &table, if widest_row(&summed, 1) > 4 { 2 } else { 4 });
        let source = |name, files| {
            let mut source = ProgramSource::new(device, name, files);
            source.lanes = lanes;
            source = source.preceded_by(cl_files!["doubles"]).flag("SOFT_DOUBLES", lacks_doubles && summed.is_float());
            source.define("SUM_TYPE", sum_type).define("SUM_PARTS", parts).flag("SQUARED", squared)
        };
        let side = Expected::frames(input).with_format(summed);

        let mut sum_columns = source(c"integral_columns", cl_files!["integral_sums", "integral_columns"]);
        let mut finish = source(c"integral_finish", cl_files!["colour", "integral_sums", "integral_finish"])
            .flag("PAD", output.width > input.width);
        // As many rows at a time as a GPU's registers hold.
        let rows = if device.is_cpu() { 1 } else { 128 / (lanes.min(4) * sum_bytes * channels.next_power_of_two()) };
        if !device.is_cpu() {
            // The sums of a column's bands are added up one after another. Narrow, tall groups keep that chain short.
            (sum_columns.group, sum_columns.local_memory.per_item) =
                ([16 / lanes.min(4), 64], channels * lanes * sum_bytes);
            (finish.group, finish.local_memory.per_item) = ([256, 1], rows * channels * sum_bytes * 3 / 2);
        }
        finish = match (is_table, table.is_float(), is_wide_table) {
            (false, ..) => finish.define("PICTURE(pixels)", picture_steps(&summed, output)),
            (true, false, false) => finish.define("TABLE_TYPE", "uint"),
            (true, false, true) => finish.define("TABLE_TYPE", "ulong"),
            (true, true, false) => finish.define("TABLE_TYPE", "float"),
            (true, true, true) if lacks_doubles => finish,
            (true, true, true) => finish.define("TABLE_TYPE", "double"),
        };

        let bands_wanted = BANDS_PER_UNIT * device.info.compute_units.max(1);
        let band_rows = output.height.div_ceil(bands_wanted).next_multiple_of(BAND_STEP);
        let vectors = input.width.div_ceil(lanes as u32);
        let band_bytes = channels * vectors as usize * lanes * sum_bytes;
        let bands = output.height.div_ceil(band_rows);
        let column_bytes = (bands as usize + sum_columns.group[1]) * band_bytes;
        Ok(Self {
            sum_columns: PixelKernel::new(sum_columns.define("ROWS", BAND_STEP), side, None)?,
            finish: PixelKernel::new(finish.define("ROWS", rows), side, Some(Expected::frames(output)))?,
            columns: Buffer::on_device(device, column_bytes)?,
            column_bytes,
            bands: Bands { vectors_across: vectors, rows_per_band: band_rows, count: bands, per_run: 0 },
            picture_scale: (1.0 / largest as f64) as f32,
        })
    }

    pub fn sum(&mut self, launches: &mut Launches, input: &DeviceFrame, output: &DeviceFrame) -> Result<()> {
        let in_window = input.window.map(|window| input.part(window));
        let input = in_window.as_ref().unwrap_or(input);
        // There is one run for each row of the work-group, whose size depends on the variant.
        self.sum_columns.select_for(input)?;
        let bands = Bands { per_run: self.bands.count.div_ceil(self.sum_columns.group()[1] as u32), ..self.bands };
        let columns = Argument::Buffer(Extent::first_bytes(&self.columns, self.column_bytes));
        let arguments = [columns, Argument::value(&bands), Argument::value(&self.picture_scale)];
        self.sum_columns.launch(launches, input, None, &arguments[..2], [bands.vectors_across as usize, 1])?;
        self.finish.launch(launches, input, Some((output, output.all_rows())), &arguments, [1, bands.count as usize])
    }
}

impl Operation for Integral {
    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        self.sum(launches, picture.source, picture.target)
    }
}

/// When the output is a picture, these steps round each entry's share of the largest possible sum to its samples.
fn picture_steps(summed: &Format, picture: &FrameInfo) -> String {
    let mut shares = summed.float_scratch();
    (shares.model, shares.hue_range) = (picture.format.model, 0);
    colour::plan(&FrameInfo::packed(shares, 1, 1), picture, &ColourSettings::default(), Arrival::AS_STORED).expression()
}
