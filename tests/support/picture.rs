//! A frame's samples as numbers.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f64>,
}

/// One grid for each channel, in the colour model's order.
pub type Picture = Vec<Grid>;

impl Grid {
    pub fn from_fn(width: usize, height: usize, mut value: impl FnMut(usize, usize) -> f64) -> Self {
        Self { width, height, values: (0..width * height).map(|index| value(index % width, index / width)).collect() }
    }

    pub fn at(&self, x: usize, y: usize) -> f64 {
        assert!(x < self.width);
        self.values[y * self.width + x]
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self { values: self.values.iter().copied().map(change).collect(), ..*self }
    }

    pub fn part(&self, columns: Range<usize>, rows: Range<usize>) -> Self {
        Self::from_fn(columns.len(), rows.len(), |x, y| self.at(columns.start + x, rows.start + y))
    }
}

/// Panics at the first sample that is further from its expected value than `tolerance(channel, index)`.
#[track_caller]
pub fn assert_close(actual: &[Grid], expected: &[Grid], what: &str, tolerance: impl Fn(usize, usize) -> f64) {
    assert_eq!(actual.len(), expected.len(), "{what}: channels");
    for (channel, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(
            (actual.width, actual.height),
            (expected.width, expected.height),
            "{what}: size of channel {channel}"
        );
        for (index, (&got, &wanted)) in actual.values.iter().zip(&expected.values).enumerate() {
            let (x, y) = (index % actual.width, index / actual.width);
            assert!(
                got == wanted || (got - wanted).abs() <= tolerance(channel, index),
                "{what}: channel {channel} at {x},{y} is {got}, not {wanted}"
            );
        }
    }
}

#[track_caller]
pub fn assert_equal(actual: &[Grid], expected: &[Grid], what: &str) {
    assert_close(actual, expected, what, |_, _| 0.0);
}
