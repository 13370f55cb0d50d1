//! The part of a warp that may change on every frame.

use super::camera::centre_of;
use super::{Camera, Homography, Optics, Projection, Warp};
use crate::error::{Result, require};
use crate::resize::Shape;

/// `gpuwarp`'s properties of these names. Angles are in degrees.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub pan: f64,
    pub tilt: f64,
    pub roll: f64,
    pub fov: f64,
    pub homography: Vec<f64>,
}

impl View {
    pub fn warp(&self, camera: Option<&Camera>, projection: Projection, input: Shape, output: Shape) -> Result<Warp> {
        let Self { pan, tilt, roll, fov, .. } = *self;
        require!(
            [pan, tilt, roll, fov].iter().all(|angle| angle.is_finite()),
            "pan, tilt, roll and fov have to be finite, and are {pan}, {tilt}, {roll} and {fov}"
        );
        // The canvas is the picture that the view fills. A homography leads on from there to the output's own pixels.
        let (canvas, to_canvas) = match &self.homography[..] {
            [] => (output, Homography::IDENTITY),
            numbers => (input, Homography::invertible(numbers, "homography")?.inverse()),
        };
        let [x, y, z] = [0, 1, 2];
        let towards = |from, to, degrees: f64| Homography::rotation(from, to, degrees.to_radians());
        let (pan_by, tilt_by, roll_by) = (towards(z, x, pan), towards(y, z, tilt), towards(x, y, roll));
        let to_input_size = Homography::resizing(canvas.size, input.size);

        let (from_canvas, optics) = match camera {
            Some(camera) => {
                let from_canvas = match Some(fov).filter(|&fov| fov != 0.0).or(camera.usual_fov) {
                    Some(fov) => centred(focal_length(fov, projection, canvas.size.0)?, canvas).inverse(),
                    None => to_input_size.then(&camera.corrected.inverse()),
                };
                let rotation = roll_by.then(&tilt_by).then(&pan_by).then(&camera.rectification.inverse());
                (from_canvas, Some(Optics { projection, rotation, lens: camera.lens }))
            }
            None => {
                require!(
                    [pan, tilt, fov] == [0.0; 3] && projection == Projection::Perspective,
                    "pan, tilt, fov and projection need a lens: set calibration, camera-matrix or lens-fov"
                );
                let centred = centred(1.0, input);
                let rolling =
                    if roll == 0.0 { Homography::IDENTITY } else { centred.inverse().then(&roll_by).then(&centred) };
                (to_input_size.then(&rolling), None)
            }
        };
        Ok(Warp::new(to_canvas.then(&from_canvas), optics, input.size, output.size))
    }
}

/// In pixels across.
fn focal_length(fov: f64, projection: Projection, width: u32) -> Result<f64> {
    let half_width = match projection {
        Projection::Perspective => {
            require!(
                fov < 180.0,
                "A perspective view is narrower than 180 degrees, and fov is {fov}. projection=equirectangular goes up to 360"
            );
            (fov.to_radians() / 2.0).tan()
        }
        Projection::Equirectangular => fov.to_radians() / 2.0,
    };
    Ok(f64::from(width) / 2.0 / half_width)
}

/// A camera matrix whose principal point is the picture's centre.
fn centred(focal_length: f64, Shape { size, pixel }: Shape) -> Homography {
    Homography::scaling([focal_length, focal_length * f64::from(pixel.0) / f64::from(pixel.1)], centre_of(size))
}

#[cfg(test)]
mod tests {
    use super::super::camera::Keep;
    use super::super::{CameraSettings, outline};
    use super::*;

    const SHAPE: Shape = Shape { size: (641, 481), pixel: (1, 1) };

    fn warp(settings: &CameraSettings, view: &View) -> Warp {
        view.warp(Camera::new(settings, SHAPE).unwrap().as_ref(), settings.projection, SHAPE, SHAPE).unwrap()
    }

    #[test]
    fn a_view_pans_right_tilts_up_and_rolls_clockwise() {
        let fisheye = CameraSettings { lens_fov: 180.0, ..CameraSettings::default() };
        let source = |view, position| warp(&fisheye, &view).source_of(position).unwrap().map(f64::round);
        assert_eq!(source(View { pan: 45.0, ..View::default() }, [320.0, 240.0]), [440.0, 240.0]);
        assert_eq!(source(View { tilt: 45.0, ..View::default() }, [320.0, 240.0]), [320.0, 120.0]);
        assert_eq!(source(View { roll: 90.0, ..View::default() }, [640.5, 240.0]), [320.0, 360.0]);
        assert_eq!(warp(&fisheye, &View { pan: 91.0, ..View::default() }).source_of([320.0, 240.0]), None);
    }

    #[test]
    fn valid_shows_no_border_and_all_loses_nothing_and_neither_zooms_further() {
        let edge = || outline([[0.0, 640.0], [0.0, 480.0]], 640);
        let margin = |[x, y]: [f64; 2]| x.min(640.0 - x).min(y).min(480.0 - y);
        for k1 in [-0.15, 0.0, 0.3] {
            let [valid, all] = [Keep::Valid, Keep::All].map(|keep| {
                let (camera_matrix, distortion) = (vec![500.0, 505.0, 310.0, 250.0], vec![k1, 0.02, 1e-3, -2e-3]);
                warp(&CameraSettings { camera_matrix, distortion, keep, ..CameraSettings::default() }, &View::default())
            });
            let in_input = edge().map(|at| margin(valid.source_of(at).unwrap())).fold(f64::MAX, f64::min);
            let in_output = edge().map(|at| margin(all.image_of(at).unwrap())).fold(f64::MAX, f64::min);
            assert!(in_input.abs() < 0.3 && in_output.abs() < 0.01, "{k1}: {in_input}, {in_output}");
            assert!(all.may_shrink || k1 > 0.0);
        }
    }
}
