//! A lens, together with the picture that shows it corrected when the view is straight ahead.

use super::calibration::Calibration;
use super::{Homography, Lens, Model, Projection, outline};
use crate::error::{Error, Result, require};
use crate::resize::Shape;

/// The horizontal field of view in degrees, for a fisheye without a calibration.
const FISHEYE_VIEW: f64 = 90.0;
/// A perspective view that has to take in rays further from its axis than this, in degrees, would show nothing else.
const WIDEST_KEPT_ANGLE: f64 = 80.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionDistortionModel")]
pub enum ModelChoice {
    #[default]
    #[enum_value(name = "The calibration file's, or else pinhole", nick = "auto")]
    Auto,
    #[enum_value(name = "As cv2.calibrateCamera has it, also called plumb_bob or radtan", nick = "pinhole")]
    Pinhole,
    #[enum_value(name = "As cv2.fisheye has it, also called equidistant", nick = "fisheye")]
    Fisheye,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionKeep")]
pub enum Keep {
    #[default]
    #[enum_value(name = "The focal length, as cv2.undistort does, or the file's projection", nick = "focal-length")]
    FocalLength,
    #[enum_value(name = "Zoom until no border shows", nick = "valid")]
    Valid,
    #[enum_value(name = "Zoom until the whole picture shows", nick = "all")]
    All,
}

/// `gpuwarp`'s properties of these names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CameraSettings {
    pub calibration: String,
    pub camera: String,
    pub camera_matrix: Vec<f64>,
    pub distortion: Vec<f64>,
    pub distortion_model: ModelChoice,
    pub lens_fov: f64,
    pub keep: Keep,
    pub projection: Projection,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub(super) lens: Lens,
    /// Rotates the lens's rays to those of the corrected picture, as a stereo pair needs it.
    pub(super) rectification: Homography,
    /// The camera matrix of the corrected picture, at the input's size.
    pub(super) corrected: Homography,
    /// The field of view in degrees that stands in for `corrected`, if there is no calibration.
    pub(super) usual_fov: Option<f64>,
}

impl Camera {
    /// `None` if the settings describe no lens. This may read a file, and take a few milliseconds.
    pub fn new(settings: &CameraSettings, input: Shape) -> Result<Option<Self>> {
        let CameraSettings { calibration: path, camera, camera_matrix, distortion, lens_fov, .. } = settings;
        let ways = [
            ("calibration", !path.is_empty()),
            ("camera-matrix", !camera_matrix.is_empty()),
            ("lens-fov", *lens_fov != 0.0),
        ];
        let given: Vec<_> = ways.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
        require!(given.len() <= 1, "{} each describe a lens, so only one may be set", given.join(" and "));
        require!(distortion.is_empty() || !camera_matrix.is_empty(), "distortion {distortion:?} needs a camera-matrix");

        let chosen_model = match settings.distortion_model {
            ModelChoice::Auto => None,
            ModelChoice::Pinhole => Some(Model::Pinhole),
            ModelChoice::Fisheye => Some(Model::Fisheye),
        };
        let camera = if !path.is_empty() {
            let from_file = Calibration::read(path.as_ref(), camera, chosen_model);
            let camera = from_file.and_then(|calibration| Self::calibrated(&calibration, input.size));
            camera.map_err(|error| Error::input(format!("The calibration {path} cannot be used. {error}")))?
        } else if !camera_matrix.is_empty() {
            let model = chosen_model.unwrap_or(Model::Pinhole);
            Self::calibrated(&Calibration::new(model, camera_matrix, distortion)?, input.size)?
        } else if *lens_fov != 0.0 {
            return Self::equidistant(*lens_fov, input).map(Some);
        } else {
            return Ok(None);
        };
        Ok(Some(camera.zoomed(settings.keep, settings.projection, input.size)))
    }

    fn calibrated(calibration: &Calibration, size: (u32, u32)) -> Result<Self> {
        let own_size = calibration.size.unwrap_or(size);
        let [own_width, own_height, width, height] = [own_size.0, own_size.1, size.0, size.1].map(f64::from);
        // Either size may have been rounded, as 854 × 480 is.
        require!(
            (own_width * height - width * own_height).abs() <= height.max(own_height),
            "It is for {own_width}x{own_height}, and the video has another aspect ratio with {width}x{height}"
        );
        let resizing = Homography::resizing(own_size, size);
        Ok(Self {
            lens: Lens::new(calibration.model, &calibration.matrix.then(&resizing), &calibration.distortion)?,
            rectification: calibration.rectification.unwrap_or(Homography::IDENTITY),
            corrected: calibration.projection.unwrap_or(calibration.matrix).then(&resizing),
            usual_fov: None,
        })
    }

    fn equidistant(degrees: f64, Shape { size, pixel }: Shape) -> Result<Self> {
        require!(degrees > 0.0 && degrees <= 360.0, "lens-fov has to be from 0 to 360, and is {degrees}");
        let ([width, height], pixel_width) = ([size.0, size.1].map(f64::from), f64::from(pixel.0) / f64::from(pixel.1));
        let focal_length = height.min(width * pixel_width) / degrees.to_radians();
        let matrix = Homography::scaling([focal_length / pixel_width, focal_length], centre_of(size));
        let lens = Lens { limit: degrees.to_radians() / 2.0, ..Lens::new(Model::Fisheye, &matrix, &[])? };
        Ok(Self { lens, rectification: Homography::IDENTITY, corrected: matrix, usual_fov: Some(FISHEYE_VIEW) })
    }

    /// Zooms about the picture's centre. Each pixel of the input's outline has one zoom that puts it on the edge of the
    /// corrected picture. The greatest of those leaves no border, and the least loses nothing.
    fn zoomed(self, keep: Keep, projection: Projection, size: (u32, u32)) -> Self {
        let centre = centre_of(size);
        let zooms = outline(centre.map(|half| [0.0, 2.0 * half]), size.0.max(size.1)).filter_map(|position| {
            let [x, y, mut z] = self.rectification.times(self.lens.unproject(position));
            if projection == Projection::Perspective {
                z = z.max(x.hypot(y) / WIDEST_KEPT_ANGLE.to_radians().tan());
            }
            let [x, y] = self.corrected.apply(projection.point_of([x, y, z])?);
            Some((centre[0] / (x - centre[0]).abs()).min(centre[1] / (y - centre[1]).abs()))
                .filter(|zoom| zoom.is_normal())
        });
        let zoom = match keep {
            Keep::FocalLength => None,
            Keep::Valid => zooms.reduce(f64::max),
            Keep::All => zooms.reduce(f64::min),
        };
        let Some(zoom) = zoom else { return self };
        let zooming = Homography::scaling([zoom; 2], centre.map(|centre| centre * (1.0 - zoom)));
        Self { corrected: self.corrected.then(&zooming), ..self }
    }
}

pub(super) fn centre_of((width, height): (u32, u32)) -> [f64; 2] {
    [width, height].map(|side| f64::from(side - 1) / 2.0)
}
