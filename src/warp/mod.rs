//! Where each pixel of a warped picture comes from. Nothing here touches a device.
//!
//! A `Camera` is the lasting part, from a `calibration` file or from numbers. With a `View` of it, it gives a `Warp`.
//! `cl/warp_map.cl` computes the same positions as `Warp::source_of`.

mod calibration;
mod camera;
mod homography;
mod lens;
mod view;

use std::f64::consts::{FRAC_PI_2, PI};

pub use camera::{Camera, CameraSettings};
pub use homography::{Homography, Point};
pub use lens::{Distortion, Lens, Model};
pub use view::View;

use crate::geometry::{Edges, Rect};
use lens::Ray;

/// A smaller footprint widens no filter, as in `cl/warp_sample.cl`.
const LEAST_WIDENING: f64 = 1.001;

/// How the output lays rays out on its plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionProjection")]
pub enum Projection {
    #[default]
    #[enum_value(name = "As a pinhole camera sees it, so that straight lines are straight", nick = "perspective")]
    Perspective,
    #[enum_value(
        name = "Longitude across and latitude down, for panoramas up to 360 degrees",
        nick = "equirectangular"
    )]
    Equirectangular,
}

impl Projection {
    fn ray_at(self, [x, y]: Point) -> Option<Ray> {
        match self {
            Self::Perspective => Some([x, y, 1.0]),
            Self::Equirectangular => {
                (x.abs() <= PI && y.abs() <= FRAC_PI_2).then(|| [x.sin() * y.cos(), y.sin(), x.cos() * y.cos()])
            }
        }
    }

    fn point_of(self, [x, y, z]: Ray) -> Option<Point> {
        match self {
            Self::Perspective => (z > 0.0).then(|| [x / z, y / z]),
            Self::Equirectangular => Some([x.atan2(z), y.atan2(x.hypot(z))]),
        }
    }
}

/// The way from the output's plane to the input, through a lens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Optics {
    pub projection: Projection,
    /// From the output's rays to the lens's.
    pub rotation: Homography,
    pub lens: Lens,
}

/// The map between one output and its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Warp {
    /// From the output's pixels to the projection's plane, or without `optics` straight to the input's pixels.
    pub to_plane: Homography,
    pub optics: Option<Optics>,
    pub input_size: (u32, u32),
    pub output_size: (u32, u32),
    /// Whether neighbouring output pixels may lie further apart in the input than its own do.
    pub may_shrink: bool,
}

impl Warp {
    pub fn new(to_plane: Homography, optics: Option<Optics>, input_size: (u32, u32), output_size: (u32, u32)) -> Self {
        let warp = Self { to_plane: to_plane.normalised(), optics, input_size, output_size, may_shrink: true };
        Self { may_shrink: warp.greatest_footprint().is_none_or(|footprint| footprint > LEAST_WIDENING), ..warp }
    }

    /// Where an output position comes from, which may be outside the input.
    pub fn source_of(&self, position: Point) -> Option<Point> {
        let point = self.to_plane.apply(position);
        let Some(Optics { projection, rotation, lens }) = &self.optics else { return Some(point) };
        lens.project(rotation.times(projection.ray_at(point)?))
    }

    /// Where an input position goes, which may be outside the output.
    pub fn image_of(&self, position: Point) -> Option<Point> {
        let point = match &self.optics {
            Some(optics) => {
                optics.projection.point_of(optics.rotation.inverse().times(optics.lens.unproject(position)))?
            }
            None => position,
        };
        Some(self.to_plane.inverse().apply(point))
    }

    /// The whole warp as one matrix, unless it goes through a lens.
    pub fn as_homography(&self) -> Option<Homography> {
        self.optics.is_none().then_some(self.to_plane)
    }

    pub fn is_identity(&self) -> bool {
        self.as_homography() == Some(Homography::IDENTITY) && self.input_size == self.output_size
    }

    /// The rectangle around what becomes of an area of the input. It is not clipped, and `None` if all is out of sight.
    pub fn bounds_of(&self, area: Edges) -> Option<Edges> {
        // Edges are measured from a pixel's corner, and the warp's positions from its centre.
        let [from_centres, from_corners] = [-0.5, 0.5].map(|by| move |point: Point| point.map(|part| part + by));
        let warped_outline = outline(area, 16).filter_map(|point| self.image_of(from_centres(point)).map(from_corners));
        // An area that reaches behind the view, or around a panorama's pole, covers more than its outline shows.
        let covered_edge = outline(Rect::sized(self.output_size).edges(), 8).filter(|&point| {
            let source = self.source_of(from_centres(point)).map(from_corners);
            source.is_some_and(|source| (0..2).all(|axis| (area[axis][0]..area[axis][1]).contains(&source[axis])))
        });
        bounds(warped_outline.chain(covered_edge))
    }

    /// How far an output pixel reaches along an axis of the input, at most. `None` if that cannot be told, because a part
    /// of the view is beyond the lens. The map is smooth, so this looks at a grid, and then ever closer around its peak.
    fn greatest_footprint(&self) -> Option<f64> {
        let footprint_at = |[x, y]: Point| {
            let [at, right, below] =
                [self.source_of([x, y])?, self.source_of([x + 1.0, y])?, self.source_of([x, y + 1.0])?];
            let [across, down] = [0, 1].map(|axis| (right[axis] - at[axis]).powi(2) + (below[axis] - at[axis]).powi(2));
            Some(across.max(down).sqrt()).filter(|footprint| footprint.is_finite())
        };
        let (mut peak, halves) = (camera::centre_of(self.output_size), camera::centre_of(self.output_size));
        let mut greatest = footprint_at(peak)?;
        let is_uniform = self.as_homography().is_some_and(|map| map.is_affine());
        // Each round looks so many steps to each side, and a step is this share of half the picture.
        for (steps, spacing) in [(3, 1.0 / 3.0), (1, 1.0 / 6.0), (1, 1.0 / 12.0), (1, 1.0 / 24.0)] {
            if is_uniform || greatest > LEAST_WIDENING {
                break;
            }
            let centre = peak;
            for offset in (-steps..=steps).flat_map(|y| (-steps..=steps).map(move |x| [x, y].map(f64::from))) {
                let at = [0, 1].map(|i| (centre[i] + offset[i] * spacing * halves[i]).clamp(0.0, 2.0 * halves[i]));
                let footprint = footprint_at(at)?;
                if footprint > greatest {
                    (greatest, peak) = (footprint, at);
                }
            }
        }
        Some(greatest)
    }
}

/// Points all around a rectangle, so many to a side. They include its corners.
pub fn outline([[left, right], [top, bottom]]: Edges, per_side: u32) -> impl Iterator<Item = Point> {
    (0..per_side).flat_map(move |step| {
        let [across, down] = [right - left, bottom - top].map(|side| side * f64::from(step) / f64::from(per_side));
        [[left + across, top], [right, top + down], [right - across, bottom], [left, bottom - down]]
    })
}

/// The rectangle around some points, if there are any.
pub fn bounds(points: impl Iterator<Item = Point>) -> Option<Edges> {
    let joined = |a: Edges, b: Edges| [0, 1].map(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])]);
    points.map(|point| point.map(|part| [part; 2])).reduce(joined)
}
