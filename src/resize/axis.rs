//! How the output's samples along one axis of one plane follow from the input's. `cl/resize_taps.cl` takes it from here.

use std::ops::Range;

use super::{Method, ResizeFilter};

/// `POSITION_FRACTION_BITS` in `cl/resize_taps.cl`.
const FIXED_POINT_ONE: f64 = (1u64 << 44) as f64;

/// How a plane's samples lie along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleGrid {
    /// The pixels that share a sample. It is a power of two, such as 2 for the chroma of NV12.
    pub factor: u32,
    /// Whether a sample lies on the first of its pixels. Otherwise it lies in their middle.
    pub cosited: bool,
}

impl SampleGrid {
    pub const PIXELS: Self = Self { factor: 1, cosited: true };

    /// The samples that cover this many pixels. Shifting is several times faster than dividing.
    fn samples_for(self, pixels: u32) -> u32 {
        (pixels + self.factor - 1) >> self.factor.trailing_zeros()
    }

    /// The position of sample 0, in pixels from the frame's edge.
    fn first_position(self) -> f64 {
        if self.cosited { 0.5 } else { f64::from(self.factor) / 2.0 }
    }
}

/// One of the input's axes and the output's axis that follows it, in pixels of the whole frames.
#[derive(Clone, Debug)]
pub struct PixelAxis {
    /// Output position p comes from input position `start + p * step`. Positions count from the frame's edge.
    pub start: f64,
    pub step: f64,
    pub output_pixels: u32,
    /// The output pixels that show the picture.
    pub shown: Range<u32>,
    /// The input pixels that may be read.
    pub usable: Range<u32>,
    /// 2 if alternate pixels belong to two fields, each of which is resized on its own. Otherwise 1.
    pub fields: u32,
    /// The output's field that is being made, and the input's field that it is made from.
    pub field: u32,
    pub source_field: u32,
}

/// `filter` in `cl/resize_taps.cl`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
struct Filter {
    radius: f32,
    shape: i32,
    entries_per_sample: f32,
    ceiling: f32,
}

/// `axis` in `cl/resize_taps.cl`, which describes the fields. Samples are counted within their field.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Axis {
    centre: i64,
    step: i64,
    shown: [u32; 2],
    usable: [u32; 2],
    last_output: u32,
    reach: f32,
    least_total: f32,
    source_field: u32,
    filter: Filter,
}

impl PixelAxis {
    /// How many of the first `pixels` pixels belong to this field.
    fn in_field(&self, pixels: u32, field: u32) -> u32 {
        if self.fields == 1 { pixels } else { (pixels + 1 - field) / 2 }
    }

    /// Where an output sample's centre lies in the input's plane, in which sample j of the field lies at j.
    fn centre_of(&self, sample: u32, source_field: u32, from: SampleGrid, to: SampleGrid) -> f64 {
        let fields = f64::from(self.fields);
        let in_own_field = f64::from(sample * to.factor) + to.first_position();
        let in_output = fields * (in_own_field - 0.5) + f64::from(self.field) + 0.5;
        let in_input = self.start + self.step * in_output;
        let in_source_field = (in_input - f64::from(source_field) - 0.5) / fields + 0.5;
        (in_source_field - from.first_position()) / f64::from(from.factor)
    }

    /// The axis from an input plane that has `available` samples to an output plane. `shape_of` says where a filter's
    /// table lies among those that the kernel gets.
    #[inline(always)]
    pub fn between(
        &self,
        (from, available): (SampleGrid, u32),
        to: SampleGrid,
        filter: &ResizeFilter,
        shape_of: impl Fn(&ResizeFilter) -> i32,
    ) -> Axis {
        // A single row has only one field.
        let has_one_row = self.fields > 1 && (self.usable.len() == 1 || available == 1);
        let source_field = if has_one_row { self.usable.start % self.fields % available } else { self.source_field };
        let usable_end =
            from.samples_for(self.in_field(self.usable.end, source_field)).min(self.in_field(available, source_field));
        let usable_first =
            from.samples_for(self.in_field(self.usable.start, source_field) + 1).min(usable_end).saturating_sub(1);

        let output_samples = |pixels: u32| to.samples_for(self.in_field(pixels, self.field));
        let last_output = output_samples(self.output_pixels).saturating_sub(1);
        let shown_first = output_samples(self.shown.start).min(last_output);
        let shown_end = output_samples(self.shown.end).max(shown_first + 1);

        let mut centre = self.centre_of(shown_first, source_field, from, to);
        let step = self.step * f64::from(to.factor) / f64::from(from.factor);
        let is_copy = step.abs() == 1.0 && (centre - centre.round()).abs() < 1e-9 && filter.copies_aligned_samples();
        let filter = if is_copy { &Method::Nearest.into() } else { filter };
        let is_nearest = filter.method == Method::Nearest;
        if is_nearest {
            // A centre exactly between two samples takes the one that comes later in the output.
            centre += 1e-7 * step.signum();
        }
        let radius = filter.radius(step.abs());
        Axis {
            centre: (centre * FIXED_POINT_ONE) as i64,
            step: (step * FIXED_POINT_ONE) as i64,
            shown: [shown_first, shown_end],
            usable: [usable_first, usable_end],
            last_output,
            // A sample at the radius has no weight. It is left out, so that an infinite float does not spread.
            reach: if is_nearest { 0.0 } else { (radius * (1.0 - 1e-6)) as f32 },
            // Negative lobes can cancel the rest at an edge, and dividing by what is left would amplify noise.
            least_total: if filter.is_triangle() { 0.0 } else { 0.05 },
            source_field,
            filter: Filter {
                radius: radius as f32,
                shape: if filter.is_triangle() { -1 } else { shape_of(filter) },
                entries_per_sample: (f64::from(super::filter::SHAPE_STEPS) / radius) as f32,
                ceiling: filter.ceiling(step.abs()) as f32,
            },
        }
    }
}

impl Axis {
    /// The input samples to each output sample.
    fn ratio(&self) -> f64 {
        self.step.abs() as f64 / FIXED_POINT_ONE
    }

    /// The most taps that an output sample has, or `None` if the filter is no triangle.
    pub fn triangle_taps(&self) -> Option<u32> {
        (self.filter.shape <= 0 && self.least_total == 0.0).then(|| ((2.0 * self.reach) as u32).saturating_add(1))
    }

    pub fn shown_samples(&self) -> u32 {
        self.shown[1] - self.shown[0]
    }

    /// About how many input samples this many neighbouring output samples take.
    pub fn inputs_for(&self, outputs: u32) -> f64 {
        let outputs = outputs.min(self.shown_samples());
        let inputs = self.ratio() * f64::from(outputs - 1) + f64::from(2.0 * self.reach).max(1.0);
        inputs.min(f64::from(self.usable[1] - self.usable[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stretched(input: u32, output: u32) -> PixelAxis {
        let (step, shown, usable) = (f64::from(input) / f64::from(output), 0..output, 0..input);
        PixelAxis { start: 0.0, step, output_pixels: output, shown, usable, fields: 1, field: 0, source_field: 0 }
    }

    fn centre_and_step(axis: &PixelAxis, from: SampleGrid) -> [f64; 2] {
        let axis = axis.between((from, 100), SampleGrid::PIXELS, &Method::Spline.into(), |_| 0);
        [axis.centre, axis.step].map(|fixed| fixed as f64 / FIXED_POINT_ONE)
    }

    #[test]
    fn chroma_is_taken_from_where_it_is_sited() {
        assert_eq!(centre_and_step(&stretched(8, 2), SampleGrid::PIXELS), [1.5, 4.0]);
        let up = |cosited| centre_and_step(&stretched(4, 4), SampleGrid { factor: 2, cosited });
        assert_eq!([up(true), up(false)], [[0.0, 0.5], [-0.25, 0.5]]);
    }

    #[test]
    fn each_field_keeps_its_place_in_the_frame() {
        let field = |field| PixelAxis { fields: 2, field, source_field: field, ..stretched(16, 8) };
        assert_eq!([0, 1].map(|n| centre_and_step(&field(n), SampleGrid::PIXELS)), [[0.25, 2.0], [0.75, 2.0]]);
    }

    #[test]
    fn usable_samples_are_never_none_and_lie_within_the_plane() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let (input, fields) = (rng.u32(1..40), rng.u32(1..3));
            let [from, to] = [(); 2].map(|()| SampleGrid { factor: 1 << rng.u32(..3), cosited: rng.bool() });
            let [field, source_field] = [(); 2].map(|()| rng.u32(..fields));
            let pixels = PixelAxis {
                usable: rng.u32(..input)..input,
                fields,
                field,
                source_field,
                ..stretched(input, rng.u32(1..40))
            };
            let available = input.div_ceil(from.factor);
            let Axis { usable: [first, end], source_field, .. } =
                pixels.between((from, available), to, &Method::Lanczos.into(), |_| 0);
            assert!(first < end && (end - 1) * fields + source_field < available, "{pixels:?} {from:?}");
        }
    }
}
