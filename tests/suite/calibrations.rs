//! `gpuwarp`'s calibration files. `tests/python/compare_warps.py` has those that OpenCV itself writes.

use std::path::PathBuf;

use gst::prelude::*;

use crate::rig::{Rig, assert_mentions, seeded};
use crate::support::frame::{Frame, caps};
use crate::support::picture::assert_close;
use crate::warps::warper;

const NUMBERS: &str = "camera-matrix=<50,51,31.5,24> distortion=<-0.25,0.0625,0.001,0.002>";

const OPENCV: &str = "%YAML:1.0
---
calibration_time: \"Mon 3 Jan\"
image_width: 64
image_height: 48
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 50., 0., 3.15e+01, 0., 51.,
       24., 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -2.5e-01, 6.25e-02, 1.e-03, 2.e-03, 0. ]
";
const XML: &str = r#"<?xml version="1.0"?>
<opencv_storage>
<!-- Température -->
<cameraMatrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols><dt>d</dt>
  <data>
    50. 0. 31.5 0. 51. 24. 0. 0. 1.</data></cameraMatrix>
<distCoeffs type_id="opencv-matrix"><rows>1</rows><cols>5</cols><dt>d</dt><data>-0.25 0.0625 0.001 0.002 0.</data></distCoeffs>
</opencv_storage>
"#;
/// As `json.dump` writes NumPy's lists.
const JSON: &str = "{\n\t\"mtx\": [[50.0, 0.0, 31.5], [0.0, 51.0, 24.0], [0.0, 0.0, 1.0]],\n\t\"dist\":[[-0.25, 0.0625, 0.001, 0.002, 0]]\n}";
/// It was made at twice the size.
const ROS: &str = "image_width: 128
image_height: 96
camera_name: narrow_stereo
camera_matrix: {rows: 3, cols: 3, data: [100, 0, 63.5, 0, 102, 48.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.25, 0.0625, 0.001, 0.002, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [100, 0, 63.5, 0, 0, 102, 48.5, 0, 0, 0, 1, 0]}
";
const ROS_MESSAGE: &str = "header:\n  seq: 7\nheight: 48\nwidth: 64\ndistortion_model: \"plumb_bob\"
d:\n- -0.25\n- 0.0625\n- 0.001\n- 0.002\n- 0.0\nk: [50, 0, 31.5, 0, 51, 24, 0, 0, 1]\nr: [0, 0, 0, 0, 0, 0, 0, 0, 0]
p: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]\n---\nheader:\n";
const KALIBR: &str = "cam0:
  camera_model: pinhole
  intrinsics: &same [50, 51, 31.5, 24]
  distortion_model: radtan
  distortion_coeffs: [-0.25, 0.0625, 0.001, 0.002]
  resolution: [64, 48]
cam1:
  T_cn_cnm1:
  - [1, 0, 0, 0.1]
  camera_model: pinhole
  intrinsics: *same
  distortion_model: equidistant
  distortion_coeffs: [-0.25, 0.0625, 0.001, 0.002]
  resolution: [64, 48]
";
const STEREO: &str = "%YAML:1.0\nM1: [40, 0, 30, 0, 40, 20, 0, 0, 1]\nD1: [0, 0, 0, 0, 0]
M2: [50, 0, 31.5, 0, 51, 24, 0, 0, 1]\nD2: [-0.25, 0.0625, 0.001, 0.002, 0]\nR: [0, 1, 0, -1, 0, 0, 0, 0, 1]\n";

/// A file whose name has a space and quotes. It is removed when this is dropped.
struct Saved(PathBuf);

impl Saved {
    fn new(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = std::env::temp_dir().join(format!("gpuvision {} \"{name}\" é!", std::process::id()));
        std::fs::write(&path, bytes).unwrap();
        Self(path)
    }

    fn warper(&self, properties: &str) -> Rig {
        let rig = warper(properties, "BGR");
        rig.element("it").set_property("calibration", self.0.to_str().unwrap());
        rig
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).unwrap();
    }
}

fn frame() -> Frame {
    Frame::random(&caps("NV12,chroma-site=mpeg2", 64, 48), &mut seeded(290))
}

#[test]
fn every_layout_gives_the_same_picture_however_it_was_saved() {
    let frame = frame();
    let files = [
        (OPENCV, "", ""),
        (XML, "", ""),
        (JSON, "", ""),
        (ROS, "camera=narrow_stereo", ""),
        (ROS_MESSAGE, "", ""),
        (KALIBR, "", ""),
        (KALIBR, "camera=CAM1", "distortion-model=fisheye"),
        (KALIBR, "distortion-model=fisheye", "distortion-model=fisheye"),
        (STEREO, "camera=M2", ""),
    ];
    for (text, properties, model) in files {
        let wanted = warper(&format!("{NUMBERS} {model}"), "BGR").run(&frame).picture();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants = [
            text.as_bytes().to_vec(),
            text.to_uppercase().replace("?XML VERSION", "?xml version").into_bytes(),
            format!("\n{}  \n\n", text.trim_end()).into_bytes(),
            text.chars().map(|letter| letter as u8).collect(),
            text.replace("\n  ", "\n\t\t").replace(": ", ":\u{a0}").into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into_bytes(),
        ];
        for bytes in variants {
            let made = Saved::new("layout", &bytes).warper(properties).run(&frame);
            assert_close(&made.picture(), &wanted, &String::from_utf8_lossy(&bytes), |_, _| 1.0);
        }
    }
}

#[test]
fn a_bad_file_gets_one_error_with_its_name_and_the_cause() {
    let (frame, deep, large) = (frame(), "<a>".repeat(100_000), "#".repeat(16_000_001));
    let cases: [(&str, &str, &[&str]); 15] = [
        ("", "", &["empty"]),
        ("K: {cx: 32, cy: 24, fx: 50, fy: 50}\nD: [0, 0, 0, 0, 0]", "", &["K has to be a list"]),
        ("width: 80\nheight: 45\nleft: {K: [50, 50, 32, 24], D: [0, 0, 0, 0, 0]}", "", &["80x45"]),
        ("fx: 50", "", &["no camera matrix"]),
        ("K: [50, 50, 32, 24]", "", &["no distortion coefficients"]),
        ("K: [50, 50, 32, 24]\nD: [0.1, 0, 0, 0]", "", &["ambiguous", "distortion-model"]),
        ("K: [50, 50, 32, 24", "", &["not valid YAML", "line"]),
        (&XML[..200], "", &["not valid XML"]),
        (&OPENCV.replace("51.", "fifty"), "", &["camera_matrix", "fifty"]),
        (&OPENCV.replace("height: 48", "height: 36"), "", &["64x36", "64x48"]),
        (&KALIBR.replace("pinhole", "omni"), "", &["omni"]),
        (&KALIBR.replace("radtan", "fov"), "", &["model is fov"]),
        (KALIBR, "camera=cam2", &["cam2", "cam0", "cam1"]),
        (&deep, "", &["nested"]),
        (&large, "", &["16 MB"]),
    ];
    for (text, properties, words) in cases {
        let file = Saved::new("bad", text);
        let error = file.warper(properties).refusal(&frame.caps, frame.buffer());
        assert_mentions(&error, &[words, &[file.0.to_str().unwrap()]].concat());
    }
    for (path, cause) in [("/no/such.yaml", "No such file"), ("/", "not a file")] {
        assert_mentions(
            &warper(&format!("calibration={path}"), "BGR").refusal(&frame.caps, frame.buffer()),
            &[path, cause],
        );
    }
}

#[test]
fn damaged_files_give_a_picture_or_an_error_that_names_a_cause() {
    let (frame, mut rng, mut refused) = (frame(), seeded(291), 0);
    let causes =
        ["empty", "not valid", "has no", "number", "matrix", "focal", "coefficients", "model", "size", "aspect ratio"];
    for round in 0..300 {
        let mut bytes = [OPENCV, XML, JSON, ROS, KALIBR][round % 5].as_bytes().to_vec();
        let [start, end] = [rng.usize(..bytes.len()), rng.usize(..bytes.len())];
        match rng.u8(..4) {
            0 => bytes.truncate(start),
            1 => bytes[start] = rng.u8(..),
            2 => bytes[start] = *rng.choice(b"[]{}<>:,-&*\"e9\n\t").unwrap(),
            _ => _ = bytes.drain(start.min(end)..start.max(end)),
        }
        let file = Saved::new("damaged", &bytes);
        let mut rig = file.warper("");
        rig.set_caps(&frame.caps);
        let (is_converted, errors) = (rig.harness.push(frame.buffer()).is_ok(), rig.errors());
        assert_eq!(errors.len(), usize::from(!is_converted), "{}", String::from_utf8_lossy(&bytes));
        for error in errors {
            let cause = error.split_once("é! cannot be used. ").unwrap().1;
            assert!(causes.iter().any(|word| cause.contains(word)), "{error}");
            refused += 1;
        }
    }
    assert!((100..290).contains(&refused), "{refused}");
}
