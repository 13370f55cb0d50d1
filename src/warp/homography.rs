//! Projective maps of the plane.

use crate::error::{Result, require};
use crate::geometry::SourceMap;

/// A position as x and y. Here, as in OpenCV, a pixel's centre has whole coordinates.
pub type Point = [f64; 2];

/// A 3 × 3 matrix, row by row. It maps (x, y, 1) to a multiple of (x', y', 1), or rotates a ray.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Homography(pub [[f64; 3]; 3]);

impl Homography {
    pub const IDENTITY: Self = Self::scaling([1.0; 2], [0.0; 2]);

    /// Multiplies by `factors`, and then adds `offset`. With focal lengths and a principal point, it is a camera matrix.
    pub const fn scaling(factors: [f64; 2], offset: Point) -> Self {
        Self([[factors[0], 0.0, offset[0]], [0.0, factors[1], offset[1]], [0.0, 0.0, 1.0]])
    }

    pub const fn translation(offset: Point) -> Self {
        Self::scaling([1.0; 2], offset)
    }

    /// From a picture's pixels to those of the same picture at another size.
    pub fn resizing(from: (u32, u32), to: (u32, u32)) -> Self {
        let factors = [f64::from(to.0) / f64::from(from.0), f64::from(to.1) / f64::from(from.1)];
        Self::scaling(factors, factors.map(|factor| (factor - 1.0) / 2.0))
    }

    /// Rotates axis `from` towards axis `to`, where x, y and z are 0, 1 and 2.
    pub fn rotation(from: usize, to: usize, radians: f64) -> Self {
        let ((sin, cos), Self(mut rows)) = (radians.sin_cos(), Self::IDENTITY);
        [rows[from][from], rows[to][from], rows[from][to], rows[to][to]] = [cos, sin, -sin, cos];
        Self(rows)
    }

    /// Takes nine numbers row by row, or the first six of an affine map. `name` is for the error.
    pub fn invertible(numbers: &[f64], name: &str) -> Result<Self> {
        require!([6, 9].contains(&numbers.len()), "{name} needs 9 numbers, or 6 if it is affine, not {numbers:?}");
        require!(numbers.iter().all(|number| number.is_finite()), "{name} has to be finite, and is {numbers:?}");
        let mut matrix = Self::IDENTITY;
        matrix.0.as_flattened_mut()[..numbers.len()].copy_from_slice(numbers);
        let products = matrix.determinant_terms();
        let (sum, size) = (products.iter().sum::<f64>(), products.iter().map(|term| term.abs()).sum::<f64>());
        require!(sum.abs() > 1e-12 * size, "{name} is singular, so it leaves no picture: {numbers:?}");
        Ok(matrix)
    }

    fn determinant_terms(&self) -> [f64; 6] {
        let [[a, b, c], [d, e, f], [g, h, i]] = self.0;
        [a * e * i, b * f * g, c * d * h, -c * e * g, -b * d * i, -a * f * h]
    }

    pub fn inverse(&self) -> Self {
        let (determinant, at) =
            (self.determinant_terms().iter().sum::<f64>(), |y: usize, x: usize| self.0[y % 3][x % 3]);
        let cofactor = |y: usize, x: usize| at(y + 1, x + 1) * at(y + 2, x + 2) - at(y + 1, x + 2) * at(y + 2, x + 1);
        Self([0, 1, 2].map(|y| [0, 1, 2].map(|x| cofactor(x, y) / determinant)))
    }

    /// This map, followed by `next`.
    pub fn then(&self, next: &Self) -> Self {
        Self(next.0.map(|row| [0, 1, 2].map(|x| (0..3).map(|i| row[i] * self.0[i][x]).sum())))
    }

    pub fn times(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        self.0.map(|row| row[0] * x + row[1] * y + row[2] * z)
    }

    pub fn apply(&self, [x, y]: Point) -> Point {
        let [x, y, z] = self.times([x, y, 1.0]);
        [x / z, y / z]
    }

    pub fn is_affine(&self) -> bool {
        self.0[2][..2] == [0.0; 2]
    }

    /// The same map of the plane, with numbers that fit a float. If it is affine, its last row is 0, 0, 1.
    pub fn normalised(&self) -> Self {
        let largest = self.0[2].into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
        Self(self.0.map(|row| row.map(|weight| weight / largest)))
    }

    /// The same map as a `SourceMap`, which measures from a pixel's corner. `None` unless it is affine.
    pub fn as_source_map(&self) -> Option<SourceMap> {
        let [[xx, xy, x0], [yx, yy, y0], _] = self.shifted(0.5).normalised().0;
        self.is_affine().then_some(SourceMap { xx, xy, x0, yx, yy, y0 })
    }

    /// The same map, where all coordinates on both sides are greater by so much.
    fn shifted(&self, by: f64) -> Self {
        Self::translation([-by; 2]).then(self).then(&Self::translation([by; 2]))
    }
}

impl From<SourceMap> for Homography {
    fn from(SourceMap { xx, xy, x0, yx, yy, y0 }: SourceMap) -> Self {
        Self([[xx, xy, x0], [yx, yy, y0], [0.0, 0.0, 1.0]]).shifted(-0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_compose_and_invert() {
        let keystone = Homography::invertible(&[2.0, 0.5, 3.0, -1.0, 4.0, 7.0, 0.01, 0.02, 1.0], "it").unwrap();
        let [x, y] = keystone.then(&Homography::translation([1.0, 2.0])).inverse().apply([8.0, 9.0]);
        let [x, y] = keystone.apply([x, y]);
        assert!((x - 7.0).abs() + (y - 7.0).abs() < 1e-12);
        assert_eq!(keystone.as_source_map(), None);
        assert_eq!(Homography::resizing((4, 4), (8, 2)).as_source_map(), Some(SourceMap::scaling(2.0, 0.5)));
    }

    #[test]
    fn singularity_does_not_depend_on_the_scale() {
        assert!(Homography::invertible(&[1e-9, 0.0, 0.0, 0.0, 1e-9, 0.0, 0.0, 0.0, 1e-9], "it").is_ok());
        assert!(Homography::invertible(&[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], "it").is_err());
    }
}
