//! `gpuwarp`'s properties: those of the conversion, the camera and the view.

use gst::prelude::*;

use crate::elements::converter::{properties, settings};
use crate::filter::Property;
use crate::resize::{Framing, Method};
use crate::warp::{CameraSettings, View};

/// The values of `Method` that a warp has.
#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionWarpMethod")]
enum WarpMethod {
    #[enum_value(name = "The nearest sample, as cv2's INTER_NEAREST", nick = "nearest-neighbour")]
    Nearest,
    #[enum_value(name = "Two samples each way, as cv2's INTER_LINEAR", nick = "bilinear")]
    Bilinear,
    #[enum_value(name = "The same, and where the picture is shrunk the mean over each pixel", nick = "bilinear2")]
    Bilinear2,
    #[enum_value(name = "Catmull-Rom cubic over four samples each way", nick = "catrom")]
    Catrom,
}

const METHODS: [(WarpMethod, Method); 4] = [
    (WarpMethod::Nearest, Method::Nearest),
    (WarpMethod::Bilinear, Method::Bilinear),
    (WarpMethod::Bilinear2, Method::Bilinear2),
    (WarpMethod::Catrom, Method::Catrom),
];

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub conversion: settings::Settings<true>,
    pub camera: CameraSettings,
    pub view: View,
}

impl Default for Settings {
    fn default() -> Self {
        let conversion = settings::Settings { framing: Framing::UNCHANGED, ..Default::default() };
        Self { conversion, camera: CameraSettings::default(), view: View::default() }
    }
}

properties!(Settings: of_the_conversion().chain(of_the_camera()).chain(of_the_view()).collect::<Vec<_>>());

fn of_the_conversion() -> impl Iterator<Item = Property<Settings>> {
    let method = glib::ParamSpecEnum::builder_with_default("method", WarpMethod::Bilinear2).blurb("The filter");
    let method = Property::with_accessors(
        method.mutable_playing().controllable().build(),
        |s: &mut settings::Settings<true>| {
            METHODS.iter().find(|pair| pair.1 == s.filter.method).map_or(WarpMethod::Bilinear2, |pair| pair.0)
        },
        |s, new| s.filter.method = METHODS.iter().find(|pair| pair.0 == new).map_or(Method::Bilinear2, |pair| pair.1),
    );
    let shared = properties::for_warping().filter(|property| property.spec.name() != "method");
    shared.chain([method]).map(|property| property.within(|s: &mut Settings| &mut s.conversion))
}

fn of_the_camera() -> [Property<Settings>; 8] {
    [
        Property::text(
            "calibration",
            |s| &mut s.camera.calibration,
            "A calibration file from OpenCV (YAML, XML or JSON), ROS or Kalibr",
        ),
        Property::text(
            "camera",
            |s| &mut s.camera.camera,
            "Which camera of a file that has several, such as cam1. Empty takes the first",
        ),
        Property::numbers("camera-matrix", |s| &mut s.camera.camera_matrix, "Instead of a file: <fx,fy,cx,cy>"),
        Property::numbers(
            "distortion",
            |s| &mut s.camera.distortion,
            "With camera-matrix: OpenCV's 4, 5, 8, 12 or 14 coefficients",
        ),
        Property::choice("distortion-model", |s| &mut s.camera.distortion_model, "What the coefficients describe"),
        Property::number(
            "lens-fov",
            |s| &mut s.camera.lens_fov,
            0.0..=360.0,
            "Instead of a calibration: an equidistant fisheye of so many degrees, whose circle spans the shorter side",
        ),
        Property::choice(
            "keep",
            |s| &mut s.camera.keep,
            "How much of the corrected picture is shown, unless fov is set",
        ),
        Property::choice("projection", |s| &mut s.camera.projection, "How the output shows its rays"),
    ]
}

fn of_the_view() -> [Property<Settings>; 5] {
    const ANY: std::ops::RangeInclusive<f64> = f64::MIN..=f64::MAX;
    [
        Property::number("pan", |s| &mut s.view.pan, ANY, "Degrees to look to the right, after roll and tilt"),
        Property::number("tilt", |s| &mut s.view.tilt, ANY, "Degrees to look up, after roll"),
        Property::number("roll", |s| &mut s.view.roll, ANY, "Degrees to rotate the view clockwise"),
        Property::number(
            "fov",
            |s| &mut s.view.fov,
            0.0..=360.0,
            "The output's horizontal field of view in degrees. 0 follows keep, or is 90 with lens-fov",
        ),
        Property::numbers(
            "homography",
            |s| &mut s.view.homography,
            "Nine numbers from input to output, as cv2.warpPerspective takes them. It applies after the lens",
        ),
    ]
}
