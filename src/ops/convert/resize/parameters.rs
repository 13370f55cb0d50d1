//! What the resize kernel is told about one picture.

use bytemuck::Zeroable;

use super::program::{MOST_GATHERED_TAPS, Variant};
use super::shapes::Shapes;
use super::tiling::Tiling;
use crate::error::{Result, require};
use crate::geometry::Rect;
use crate::ops::Picture;
use crate::ops::convert::conversion::{ChromaFilters, Conversion};
use crate::ops::frame_layout::FrameLayout;
use crate::resize::{Axis, Method, PixelAxis, ResizeFilter, SampleGrid};

const X: usize = 0;
const Y: usize = 1;

/// `picture` in `cl/resize_tile.cl`, which describes the fields. Each pair of axes is the output's x and then its y.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct PictureParameters {
    input: FrameLayout,
    output: FrameLayout,
    pub full_size: [Axis; 2],
    chroma: [Axis; 2],
    pub shown_columns: [u32; 2],
    pub shown_rows: [u32; 2],
    pub rows: [u32; 2],
    pub swaps_axes: u32,
    field: u32,
    pub tiling: Tiling,
}

impl PictureParameters {
    pub fn with_tiling(self, tiling: Tiling) -> Self {
        Self { tiling, ..self }
    }

    /// Whether `cl/resize_gather.cl` can make the picture.
    pub fn has_few_taps(&self) -> bool {
        let is_short = |axis: &Axis| axis.triangle_taps().is_some_and(|taps| taps <= MOST_GATHERED_TAPS);
        self.swaps_axes == 0 && self.full_size.iter().chain(&self.chroma).all(is_short)
    }

    /// All but the tiling, which depends on the launch's other pictures too.
    pub fn new(
        conversion: &Conversion,
        variant: Variant,
        shapes: &Shapes,
        picture: &Picture,
        [input, output]: [FrameLayout; 2],
        field: u32,
    ) -> Result<Self> {
        let Picture { source, geometry, target, rows, .. } = picture;
        let (swaps_axes, cropped, (width, height)) = (geometry.map.swaps_axes(), geometry.input, source.visible_size());
        // The kernel trusts these, as it does the frames' layouts.
        require!(
            cropped.width.min(cropped.height) > 0
                && cropped.x + cropped.width <= width
                && cropped.y + cropped.height <= height,
            "A launch would read {cropped:?} of a {width}x{height} frame"
        );
        require!(rows.end <= target.height, "A launch would make row {} of {}", rows.end, target.height);
        require!(!swaps_axes || variant.fields == 1, "The fields of an interlaced frame cannot be rotated");

        let Rect { x, y, width: shown_width, height: shown_height } = geometry.shown;
        let mut parameters = Self {
            input,
            output,
            shown_columns: [x, x + shown_width],
            shown_rows: [y, y + shown_height],
            rows: [rows.start, rows.end],
            swaps_axes: swaps_axes.into(),
            field,
            ..Self::zeroed()
        };
        let keeps_places = conversion.keeps_places(geometry, source.visible_size());
        let is_direct = variant.filters_chroma_directly(conversion);
        let shape_of = |filter: &ResizeFilter| shapes.start_of(filter);
        for input_axis in [X, Y] {
            let output_axis = input_axis ^ usize::from(swaps_axes);
            let (mut pixels, side) =
                (pixel_axis(picture, input_axis, variant.fields, field), [source.width, source.height][input_axis]);
            let filter = conversion.settings.filter.filter(|_| !keeps_places).unwrap_or(Method::Nearest.into());
            parameters.full_size[output_axis] =
                pixels.between((SampleGrid::PIXELS, side), SampleGrid::PIXELS, &filter, shape_of);
            if !conversion.input.format.is_subsampled() && !is_direct {
                continue;
            }
            if keeps_places {
                // A crop meta shows a window of the whole frame's conversion, so chroma is also taken from beyond it.
                pixels.usable = 0..side;
            }
            let from = conversion.input_chroma[input_axis];
            let to = if is_direct { conversion.output_chroma[output_axis] } else { SampleGrid::PIXELS };
            let available = [side.div_ceil(from.factor), source.chroma_rows][input_axis];
            let filter = chroma_filter(conversion, keeps_places, from, to);
            parameters.chroma[output_axis] = pixels.between((from, available), to, &filter, shape_of);
        }
        Ok(parameters)
    }
}

/// One of the input's axes, in pixels of the frame that the buffer holds.
fn pixel_axis(Picture { source, geometry, target, .. }: &Picture, axis: usize, fields: u32, field: u32) -> PixelAxis {
    let (map, output_axis) = (&geometry.map, axis ^ usize::from(geometry.map.swaps_axes()));
    let window_start = source.window.map_or(0, |window| [window.x, window.y][axis]);
    let span = |rect: &Rect, axis: usize| [rect.x..rect.x + rect.width, rect.rows()][axis].clone();
    let usable = span(&geometry.input, axis);
    let (fields, field) = if axis == Y { (fields, field) } else { (1, 0) };
    let swaps_fields = fields > 1 && geometry.swaps_fields() != (window_start % 2 == 1);
    PixelAxis {
        start: f64::from(window_start) + [map.x0, map.y0][axis],
        // One term of each sum is 0.
        step: [map.xx + map.xy, map.yx + map.yy][axis],
        output_pixels: [target.width, target.height][output_axis],
        shown: span(&geometry.shown, output_axis),
        usable: window_start + usable.start..window_start + usable.end,
        fields,
        field,
        source_field: field ^ u32::from(swaps_fields),
    }
}

fn chroma_filter(conversion: &Conversion, keeps_places: bool, from: SampleGrid, to: SampleGrid) -> ResizeFilter {
    let (goes_down, ChromaFilters { up, down }) = (to.factor > from.factor, conversion.settings.chroma);
    let chosen = if goes_down { down } else { up };
    match conversion.settings.filter {
        _ if chosen != ChromaFilters::LINEAR && from.factor.max(to.factor) > 1 => chosen.into(),
        Some(filter) if !keeps_places => filter,
        // These two give what the pointwise kernel makes of the whole frame.
        _ if goes_down && !to.cosited => Method::Area.into(),
        _ => ChromaFilters::LINEAR.into(),
    }
}
