//! The weights with which each output sample takes the input's, along one axis of one plane.

use std::ops::Range;

use super::{Filter, Method};

/// How a plane's samples lie along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Pixels to a sample.
    pub factor: u32,
    /// Whether a sample lies on its first pixel, and not amid them all.
    pub cosited: bool,
}

impl Grid {
    pub const PIXELS: Self = Self { factor: 1, cosited: true };

    /// The position of sample 0.
    fn site(self) -> f64 {
        if self.cosited { 0.5 } else { f64::from(self.factor) / 2.0 }
    }
}

/// One of the input's axes and the output's axis that follows it, in pixels.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Output position p comes from `start + p * step`.
    pub start: f64,
    pub step: f64,
    pub output_pixels: u32,
    /// The output pixels that show the picture.
    pub shown: Range<u32>,
    /// The input pixels that may be taken.
    pub usable: Range<u32>,
    /// 2 if alternate pixels belong to two fields, each of which is scaled alone.
    pub fields: u32,
    /// Whether each field is made from the other.
    pub swaps_fields: bool,
}

/// The samples that make one output sample: `first`, and on from there in steps of the number of fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Taps {
    pub first: u32,
    /// Empty outside the picture.
    pub weights: Vec<f32>,
    /// Holds those samples. Unlike them, it only ever moves one way along the axis.
    pub bounds: Range<u32>,
}

impl Axis {
    /// One entry for each output sample. The input's plane has `available` samples.
    pub fn taps(&self, from: Grid, available: u32, to: Grid, filter: &Filter) -> Vec<Taps> {
        let count = self.output_pixels.div_ceil(to.factor).next_multiple_of(self.fields);
        (0..count).map(|index| self.taps_of(index, from, available, to, filter)).collect()
    }

    fn taps_of(&self, index: u32, from: Grid, available: u32, to: Grid, filter: &Filter) -> Taps {
        let (fields, own_field) = (self.fields, index % self.fields);
        let usable_in = |field: u32| {
            let in_field = |pixels: u32| (pixels + fields - 1 - field) / fields;
            let end = in_field(self.usable.end).div_ceil(from.factor).min(in_field(available));
            (in_field(self.usable.start) / from.factor).min(end.saturating_sub(1))..end
        };
        // A single row has only one field.
        let field = (own_field + u32::from(self.swaps_fields)) % fields;
        let field =
            if self.usable.len() == 1 || available == 1 { self.usable.start % fields % available } else { field };
        let usable = usable_in(field);

        let in_own_field = f64::from(index / fields * to.factor) + to.site();
        let in_output = f64::from(fields) * (in_own_field - 0.5) + f64::from(own_field) + 0.5;
        let in_field = (self.start + self.step * in_output - f64::from(field) - 0.5) / f64::from(fields) + 0.5;
        // Sample j lies at j + ½.
        let centre = (in_field - from.site()) / f64::from(from.factor) + 0.5;
        let ratio = self.step.abs() * f64::from(to.factor) / f64::from(from.factor);

        let within = |position: f64| (position as u32).clamp(usable.start, usable.end - 1);
        // A centre on the line between two samples belongs to the one that comes later in the output.
        let nearest = within(centre + 1e-9 * self.step.signum());
        let reach = if filter.method == Method::Nearest { 0.0 } else { filter.reach(ratio) };
        let (low, high) = (within(centre - reach + 0.5).min(nearest), within(centre + reach - 0.5).max(nearest));
        let bounds = low * fields + field..high * fields + field + 1;
        if !self.shown.contains(&(index / fields * to.factor * fields + own_field)) {
            return Taps { first: bounds.start, weights: Vec::new(), bounds };
        }

        let weights: Vec<f64> =
            (low..=high).map(|sample| filter.weight(f64::from(sample) + 0.5 - centre, ratio)).collect();
        let sum: f64 = weights.iter().sum();
        // Zeros are left out, so that an infinite neighbour does not spread.
        let counts = |weight: &f64| weight.abs() > 1e-9 * sum;
        match weights.iter().position(counts).zip(weights.iter().rposition(counts)).filter(|_| sum > 1e-6) {
            Some((first, last)) => Taps {
                first: (low + first as u32) * fields + field,
                weights: weights[first..=last].iter().map(|weight| (weight / sum) as f32).collect(),
                bounds,
            },
            None => Taps { first: nearest * fields + field, weights: vec![1.0], bounds },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(input: u32, output: u32) -> Axis {
        let step = f64::from(input) / f64::from(output);
        Axis {
            start: 0.0,
            step,
            output_pixels: output,
            shown: 0..output,
            usable: 0..input,
            fields: 1,
            swaps_fields: false,
        }
    }

    fn scaled(row: &[f32], axis: &Axis, from: Grid, method: Method) -> Vec<f32> {
        let sum = |taps: &Taps| {
            let samples = row[taps.first as usize..].iter().step_by(axis.fields as usize);
            taps.weights.iter().zip(samples).map(|(weight, sample)| weight * sample).sum::<f32>().round()
        };
        axis.taps(from, row.len() as u32, Grid::PIXELS, &method.into()).iter().map(sum).collect()
    }

    #[test]
    fn known_rows() {
        let row = [0.0, 0.0, 0.0, 240.0, 0.0, 0.0, 0.0, 120.0];
        let methods = [Method::Bilinear2, Method::Bilinear, Method::Area, Method::Catrom, Method::Lanczos];
        let results = methods.map(|method| scaled(&row, &axis(8, 2), Grid::PIXELS, method));
        assert_eq!(results, [[43.0, 47.0], [0.0, 0.0], [60.0, 30.0], [44.0, 48.0], [44.0, 52.0]]);
    }

    #[test]
    fn chroma_is_taken_from_where_it_is_sited() {
        let up = |cosited| scaled(&[100.0, 200.0], &axis(4, 4), Grid { factor: 2, cosited }, Method::Bilinear2);
        assert_eq!([up(true), up(false)], [[100.0, 150.0, 200.0, 200.0], [100.0, 125.0, 175.0, 200.0]]);
    }

    #[test]
    fn fields_stay_apart() {
        let rows = [10.0, 200.0].repeat(9);
        assert_eq!(
            scaled(&rows, &Axis { fields: 2, ..axis(18, 4) }, Grid::PIXELS, Method::Lanczos),
            [10.0, 200.0].repeat(2)
        );
        let cropped = Axis { start: 3.0, usable: 3..7, fields: 2, swaps_fields: true, ..axis(4, 4) };
        assert_eq!(scaled(&rows, &cropped, Grid::PIXELS, Method::Lanczos), [200.0, 10.0].repeat(2));
    }

    #[test]
    fn taps_stay_within_the_plane_and_their_bounds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let (input, fields) = (rng.u32(1..40), rng.u32(1..3));
            let [from, to] = [(); 2].map(|()| Grid { factor: 1 << rng.u32(..3), cosited: rng.bool() });
            let axis = Axis { usable: rng.u32(..input)..input, fields, ..axis(input, rng.u32(1..40)) };
            let method = [Method::Nearest, Method::Area, Method::Lanczos, Method::FourTap][rng.usize(..4)];
            let available = input.div_ceil(from.factor);
            for Taps { first, weights, bounds } in axis.taps(from, available, to, &method.into()) {
                let last = first + (weights.len() as u32).saturating_sub(1) * fields;
                assert!(
                    bounds.contains(&first) && bounds.contains(&last) && bounds.end <= available,
                    "{axis:?} {from:?}"
                );
                assert!(weights.is_empty() || (weights.iter().sum::<f32>() - 1.0).abs() < 1e-4);
            }
        }
    }
}
