//! A camera's calibration, and reading one from the files of OpenCV, ROS and Kalibr.

mod document;

use std::io::Read;
use std::path::Path;

use super::{Homography, Model};
use crate::error::{Error, Result, require};
use document::{Node, simplified};

const MOST_BYTES: u64 = 16_000_000;

/// The keys that are in use for each thing, simplified.
const MATRIX: &[&str] = &["cameramatrix", "intrinsics", "intrinsicmatrix", "mtx", "k", "m"];
const DISTORTION: &[&str] =
    &["distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d"];
const RECTIFICATION: &[&str] = &["rectificationmatrix", "r"];
const PROJECTION: &[&str] = &["projectionmatrix", "p"];
/// What follows those keys where one map has several cameras, as with `M1` and `M2`.
const SUFFIXES: &[&str] = &["", "0", "1", "2", "3", "left", "right", "l", "r"];

#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub model: Model,
    pub matrix: Homography,
    pub distortion: Vec<f64>,
    /// The size of the pictures that it was made with, if that is known.
    pub size: Option<(u32, u32)>,
    pub rectification: Option<Homography>,
    /// The camera matrix of the rectified picture.
    pub projection: Option<Homography>,
}

impl Calibration {
    pub fn new(model: Model, matrix: &[f64], distortion: &[f64]) -> Result<Self> {
        let (matrix, distortion) = (camera_matrix(matrix)?, distortion.into());
        Ok(Self { model, matrix, distortion, size: None, rectification: None, projection: None })
    }

    /// An empty `camera` takes the file's first. A `model` overrides the file's.
    pub fn read(path: &Path, camera: &str, model: Option<Model>) -> Result<Self> {
        let (unreadable, mut bytes) = (|error| Error::input(format!("It cannot be read: {error}")), Vec::new());
        // Opening a pipe would wait for its writer.
        require!(path.metadata().map_err(unreadable)?.is_file(), "It is not a file");
        std::fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        require!(bytes.len() as u64 <= MOST_BYTES, "It is larger than {} MB", MOST_BYTES / 1_000_000);

        let root = Node::parse(&bytes)?;
        let cameras = Entry::all_in(&root);
        require!(
            !cameras.is_empty(),
            "It has no camera matrix. It must be YAML, XML or JSON, with a key such as camera_matrix, K or M1"
        );
        let found = cameras.iter().find(|entry| camera.trim().is_empty() || entry.is_called(&simplified(camera)));
        let names = || cameras.iter().map(Entry::name).take(16).collect::<Vec<_>>();
        found
            .ok_or_else(|| Error::input(format!("It has no camera {camera:?}, only {:?}", names())))?
            .calibration(model)
    }
}

/// Takes fx, fy, cx and cy, or a matrix of 3 × 3 or 3 × 4 row by row.
fn camera_matrix(numbers: &[f64]) -> Result<Homography> {
    let (fx, skew, cx, fy, cy) = match *numbers {
        [fx, fy, cx, cy] => (fx, 0.0, cx, fy, cy),
        [fx, skew, cx, 0.0, fy, cy, 0.0, 0.0, _] | [fx, skew, cx, _, 0.0, fy, cy, _, 0.0, 0.0, _, _] => {
            (fx, skew, cx, fy, cy)
        }
        _ => return Err(Error::input(format!("A camera matrix is fx, fy, cx, cy or OpenCV's 3 x 3, not {numbers:?}"))),
    };
    require!(
        numbers.iter().all(|&number| (number as f32).is_finite()),
        "A camera matrix has to be finite, not {numbers:?}"
    );
    require!(fx > 0.0 && fy > 0.0, "The focal lengths have to be above 0, and are {fx} and {fy}");
    Ok(Homography([[fx, skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]]))
}

/// One camera of a file.
struct Entry<'a> {
    /// The map that has its keys, and that map's own key.
    map: &'a Node,
    key: &'a str,
    suffix: &'static str,
    root: &'a Node,
}

impl<'a> Entry<'a> {
    /// Cameras are at the top of the file, or in maps up to two levels down, as Kalibr's `cam0` is.
    fn all_in(root: &'a Node) -> Vec<Self> {
        let children =
            |(_, node): (&'a str, &'a Node)| node.children.iter().take(256).map(|(key, child)| (&key[..], &**child));
        let top = [("", root)].into_iter();
        let maps = top.clone().chain(top.clone().flat_map(children)).chain(top.flat_map(children).flat_map(children));
        let entries =
            maps.take(1024).flat_map(|(key, map)| SUFFIXES.iter().map(move |suffix| Self { map, key, suffix, root }));
        // `k1` may also be a distortion coefficient, which is a single number.
        entries
            .filter(|entry| entry.map.find(MATRIX, entry.suffix).is_some_and(|(_, node)| node.words().nth(1).is_some()))
            .collect()
    }

    fn name(&self) -> String {
        match (self.key, self.suffix) {
            ("", "") => self.word(&["cameraname"]).unwrap_or_default(),
            (key, suffix) => format!("{key}{suffix}"),
        }
    }

    /// The camera of `M2` is also called `M2` and `cam2`.
    fn is_called(&self, name: &str) -> bool {
        let before_suffix = name.strip_suffix(self.suffix).filter(|_| !self.suffix.is_empty());
        simplified(&self.name()) == name
            || before_suffix.is_some_and(|before| ["cam", "camera"].contains(&before) || MATRIX.contains(&before))
    }

    /// A value of this camera's own, or else one that its map or the file has for all its cameras.
    fn shared(&self, names: &[&str]) -> Option<(&str, &Node)> {
        self.map.find(names, self.suffix).or_else(|| self.map.find(names, "")).or_else(|| self.root.find(names, ""))
    }

    fn word(&self, names: &[&str]) -> Option<String> {
        self.shared(names)?.1.words().next().map(|word| word.trim_matches('"').chars().take(100).collect())
    }

    fn numbers(&self, names: &[&str]) -> Result<Option<Vec<f64>>> {
        self.map.find(names, self.suffix).map(numbers_in).transpose()
    }

    fn calibration(&self, chosen: Option<Model>) -> Result<Calibration> {
        let projection_model = self.word(&["cameramodel"]).map_or("pinhole".into(), |word| simplified(&word));
        require!(
            projection_model == "pinhole",
            "Its camera_model is {projection_model}, and only pinhole is supported"
        );
        let named = self.word(&["distortionmodel"]).map(|word| simplified(&word)).filter(|name| !name.is_empty());
        let distortion = self.numbers(DISTORTION)?.or((named.as_deref() == Some("none")).then(Vec::new));
        let distortion = distortion.ok_or_else(|| {
            Error::input(
                "It has no distortion coefficients, under a key such as distortion_coefficients, distCoeffs or D",
            )
        })?;
        let model = chosen.map_or_else(|| self.model(named.as_deref(), distortion.len()), Ok)?;
        let mut calibration = Calibration::new(model, &self.numbers(MATRIX)?.unwrap_or_default(), &distortion)?;
        calibration.size = self.size()?;

        // ROS fills what is unknown with zeros. Without a projection, R is the rotation between two cameras.
        let is_known = |numbers: &Vec<f64>| numbers.iter().any(|&number| number != 0.0);
        if let Some(projection) = self.numbers(PROJECTION)?.filter(|numbers| numbers.len() > 4 && is_known(numbers)) {
            calibration.projection = Some(camera_matrix(&projection)?);
            let rectification = self.numbers(RECTIFICATION)?.filter(is_known);
            calibration.rectification = rectification
                .map(|numbers| Homography::invertible(&numbers, "The rectification matrix"))
                .transpose()?;
        }
        Ok(calibration)
    }

    fn model(&self, named: Option<&str>, coefficients: usize) -> Result<Model> {
        // OpenCV's calibration tutorial writes this flag.
        let is_flagged =
            self.word(&["fisheyemodel", "fisheye"]).map(|word| ["1", "true"].contains(&&*simplified(&word)));
        match (named, is_flagged) {
            (Some("plumbbob" | "rationalpolynomial" | "radtan" | "radialtangential" | "pinhole" | "none"), _)
            | (None, Some(false)) => Ok(Model::Pinhole),
            (Some("equidistant" | "equi" | "fisheye" | "kannalabrandt"), _) | (None, Some(true)) => Ok(Model::Fisheye),
            (Some(other), _) => Err(Error::input(format!(
                "Its distortion model is {other}, and not plumb_bob, rational_polynomial, radtan or equidistant"
            ))),
            (None, None) if coefficients == 4 => Err(Error::input(
                "It has four coefficients and names no model, which is ambiguous. Set distortion-model to pinhole or fisheye",
            )),
            (None, None) => Ok(Model::Pinhole),
        }
    }

    fn size(&self) -> Result<Option<(u32, u32)>> {
        let keys = [&["resolution", "imagesize"], &["imagewidth", "width"], &["imageheight", "height"]];
        let sides = match keys.map(|names| self.shared(names)) {
            [_, Some(width), Some(height)] => [numbers_in(width)?, numbers_in(height)?].concat(),
            [Some(both), ..] => numbers_in(both)?,
            _ => return Ok(None),
        };
        match sides[..] {
            [width @ 1.0..1e6, height @ 1.0..1e6] => Ok(Some((width as u32, height as u32))),
            _ => Err(Error::input(format!("Its image size is {sides:?}, which is not a width and a height"))),
        }
    }
}

fn numbers_in((key, node): (&str, &Node)) -> Result<Vec<f64>> {
    require!(!node.has_named_values(), "Its {key} has to be a list of numbers or a matrix, and not a map of names");
    let not_a_number = |word: &str| Error::input(format!("Its {key} has \"{word:.40}\" where a number should be"));
    node.words().take(16).map(|word| word.parse().map_err(|_| not_a_number(word))).collect()
}
