//! Where a lens puts each ray in the picture, by OpenCV's pinhole and fisheye models.
//!
//! A ray has x to the right, y down and z along the optical axis. It first becomes an *ideal point*, which is where a
//! perfect lens of that kind would put it, in focal lengths. A polynomial then distorts that point.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::{Homography, Point};
use crate::error::{Result, require};

pub type Ray = [f64; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    /// An ideal point's radius is the tangent of its ray's angle to the axis.
    Pinhole,
    /// It is that angle itself.
    Fisheye,
}

/// The coefficients, with OpenCV's names. r is an ideal point's radius.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distortion {
    /// For r², r⁴, r⁶ and r⁸: k1 to k3, and a fisheye's k4.
    pub numerator: [f64; 4],
    /// A pinhole's k4 to k6.
    pub denominator: [f64; 3],
    /// p1 and p2.
    pub tangential: [f64; 2],
    /// s1 to s4.
    pub prism: [f64; 4],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    pub model: Model,
    pub distortion: Distortion,
    /// From a distorted point to the picture: the sensor's tilt, and then the camera matrix.
    pub to_pixels: Homography,
    /// Ideal points beyond this radius are not in the picture. The polynomial would fold them back into it.
    pub limit: f64,
}

impl Distortion {
    fn apply(&self, [x, y]: Point) -> Point {
        let (r2, [p1, p2], [s1, s2, s3, s4]) = (x * x + y * y, self.tangential, self.prism);
        let polynomial = |terms: &[f64]| 1.0 + terms.iter().rev().fold(0.0, |sum, term| (sum + term) * r2);
        let radial = polynomial(&self.numerator) / polynomial(&self.denominator);
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x) + (s1 + s2 * r2) * r2,
            y * radial + 2.0 * p2 * x * y + p1 * (r2 + 2.0 * y * y) + (s3 + s4 * r2) * r2,
        ]
    }

    /// The least radius at which distorted points stop moving outwards, in any of several directions.
    fn limit(&self, model: Model) -> f64 {
        const STEPS: u32 = 2048;
        let radius = |step: u32| match (model, f64::from(step) / f64::from(STEPS)) {
            (Model::Pinhole, share) => (share * FRAC_PI_2).tan(),
            (Model::Fisheye, share) => share * PI,
        };
        let directions = [0, 1, 2, 3, 4, 5, 6, 7].map(|eighths| (f64::from(eighths) * TAU / 8.0).sin_cos());
        let mut reached = [0.0; 8];
        let last_growing = (1..STEPS).map(radius).take_while(|radius| {
            directions.iter().zip(&mut reached).all(|((sin, cos), reached)| {
                let [x, y] = self.apply([radius * cos, radius * sin]);
                let along = x * cos + y * sin;
                along > std::mem::replace(reached, along)
            })
        });
        last_growing.last().unwrap_or(0.0)
    }
}

impl Lens {
    /// `coefficients` are in OpenCV's order, and may be none. As in `cv2.initUndistortRectifyMap`, skew is ignored.
    pub fn new(model: Model, camera_matrix: &Homography, coefficients: &[f64]) -> Result<Self> {
        let (counts, needed) = match model {
            Model::Pinhole => (&[0, 4, 5, 8, 12, 14][..], "A pinhole lens has 4, 5, 8, 12 or 14"),
            Model::Fisheye => (&[0, 4][..], "A fisheye lens has 4"),
        };
        let count = coefficients.len();
        require!(counts.contains(&count), "{needed} distortion coefficients, and these are {count}: {coefficients:?}");
        require!(
            coefficients.iter().all(|&coefficient| (coefficient as f32).is_finite()),
            "The distortion coefficients have to be finite, and are {coefficients:?}"
        );
        let at = |index: usize| coefficients.get(index).copied().unwrap_or(0.0);
        let distortion = match model {
            Model::Fisheye => Distortion { numerator: [0, 1, 2, 3].map(at), ..Distortion::default() },
            Model::Pinhole => Distortion {
                numerator: [at(0), at(1), at(4), 0.0],
                denominator: [5, 6, 7].map(at),
                tangential: [2, 3].map(at),
                prism: [8, 9, 10, 11].map(at),
            },
        };
        let [[fx, _, cx], [_, fy, cy], _] = camera_matrix.0;
        let to_pixels = tilted_sensor(at(12), at(13)).then(&Homography::scaling([fx, fy], [cx, cy]));
        Ok(Self { model, distortion, to_pixels, limit: distortion.limit(model) })
    }

    /// Where a ray lands, which may be outside the frame. `None` if the lens does not take it in.
    pub fn project(&self, [x, y, z]: Ray) -> Option<Point> {
        let off_axis = (x * x + y * y).sqrt();
        let factor = match self.model {
            _ if z <= 0.0 && (self.model == Model::Pinhole || off_axis == 0.0) => return None,
            Model::Fisheye if off_axis > 0.0 => off_axis.atan2(z) / off_axis,
            _ => z.recip(),
        };
        let ideal = [x * factor, y * factor];
        (off_axis * factor <= self.limit).then(|| self.to_pixels.apply(self.distortion.apply(ideal)))
    }

    /// The ray that lands on a position, or the nearest that the lens takes in if none does.
    pub fn unproject(&self, position: Point) -> Ray {
        let [x, y] = self.undistort(self.to_pixels.inverse().apply(position));
        match (self.model, x.hypot(y)) {
            (Model::Pinhole, _) | (_, 0.0) => [x, y, 1.0],
            (Model::Fisheye, angle) => [x * angle.sin() / angle, y * angle.sin() / angle, angle.cos()],
        }
    }

    /// Newton's method from the centre. Each step is halved until it gains something and stays within the limit.
    fn undistort(&self, target: Point) -> Point {
        const DELTA: f64 = 1e-6;
        let error = |ideal: Point| {
            let [x, y] = self.distortion.apply(ideal);
            [x - target[0], y - target[1]]
        };
        let squared = |[x, y]: Point| x * x + y * y;
        let mut ideal = [0.0; 2];
        for _ in 0..50 {
            let ([x, y], now @ [off_x, off_y]) = (ideal, error(ideal));
            if squared(now) < 1e-20 {
                break;
            }
            let [[xx, yx], [xy, yy]] =
                [[x + DELTA, y], [x, y + DELTA]].map(error).map(|[x, y]| [(x - off_x) / DELTA, (y - off_y) / DELTA]);
            let step = [yy * off_x - xy * off_y, xx * off_y - yx * off_x].map(|part| part / (xx * yy - xy * yx));
            let mut tries =
                (0..16).map(|halvings| 0.5f64.powi(halvings)).map(|part| [x - part * step[0], y - part * step[1]]);
            match tries.find(|&next| squared(next) < self.limit.powi(2) && squared(error(next)) < squared(now)) {
                Some(next) => ideal = next,
                None => break,
            }
        }
        ideal
    }
}

/// The projection onto a sensor that is tilted by these radians about x and then y, as behind a Scheimpflug lens.
fn tilted_sensor(about_x: f64, about_y: f64) -> Homography {
    let rotation = Homography::rotation(2, 1, about_x).then(&Homography::rotation(0, 2, about_y));
    let [x, y, z] = rotation.times([0.0, 0.0, 1.0]);
    rotation.then(&Homography::scaling([z; 2], [-x, -y]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MATRIX: Homography = Homography::scaling([500.0, 510.0], [320.0, 240.0]);
    const PINHOLE: [f64; 14] = [-0.3, 0.1, 1e-3, -2e-3, -0.01, 0.02, 0.01, 0.003, 1e-3, -5e-4, 2e-3, 4e-4, 0.02, -0.03];

    /// The positions are those of `cv2.projectPoints` and `cv2.fisheye.projectPoints`.
    #[test]
    fn rays_land_where_opencv_puts_them_and_are_found_again() {
        let cases = [
            (Model::Pinhole, &PINHOLE[..], [546.560699, 101.943763]),
            (Model::Fisheye, &[0.05, -0.02, 0.01, -0.002], [549.182255, 99.740460]),
        ];
        for (model, coefficients, wanted) in cases {
            let lens = Lens::new(model, &MATRIX, coefficients).unwrap();
            let [x, y] = lens.project([1.0, -0.6, 2.0]).unwrap();
            assert!((x - wanted[0]).hypot(y - wanted[1]) < 1e-5, "{model:?}: {x}, {y}");
            let [x, y, z] = lens.unproject(wanted);
            assert!((x / z - 0.5).hypot(y / z + 0.3) < 1e-7, "{model:?}");
        }
    }

    #[test]
    fn rays_that_would_fold_back_or_come_from_behind_are_not_taken_in() {
        // r - r³ / 3 stops growing at 1, and is back at the centre at √3.
        let barrel = Lens::new(Model::Pinhole, &MATRIX, &[-1.0 / 3.0, 0.0, 0.0, 0.0]).unwrap();
        assert!((barrel.limit - 1.0).abs() < 2e-3);
        assert_eq!([[1.7, 0.0, 1.0], [0.1, 0.0, -1.0]].map(|ray| barrel.project(ray)), [None; 2]);
        let [x, _, z] = barrel.unproject([2000.0, 240.0]);
        assert!((x / z - 1.0).abs() < 0.01);

        let fisheye = Lens::new(Model::Fisheye, &MATRIX, &[]).unwrap();
        assert!((fisheye.project([1.0, 0.0, -1.0]).unwrap()[0] - (320.0 + 500.0 * 0.75 * PI)).abs() < 1e-9);
    }
}
