//! The frames of a step.

use std::sync::Arc;

use gstgpuvision::video;
use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList};

use crate::arrays::{array_of, boxes_of, matrices_of, numpy};
use crate::batch::Batch;
use crate::devices::DeviceChoice;
use crate::options::batch_options;
use crate::raised;

/// An index as Python counts them, where -1 is the last.
pub fn place_in(index: isize, count: usize) -> Option<usize> {
    usize::try_from(index).ok().or(count.checked_add_signed(index)).filter(|&place| place < count)
}

/// A sequence of frames, which may differ in size and format.
///
/// `resize`, `crop` and `warp` see each frame upright, in SDR and with square pixels. Their options are:
///
/// - `fit`: "stretch" (the default), "contain" to letterbox, or "cover" to cut off what stands out
/// - `method`: "bilinear2" (the default, which antialiases as Pillow does), "bilinear" (as cv2 does), "catrom",
///   "lanczos", "area", "nearest-neighbour", or another of `gpuconvertscale`'s
/// - `border`: a grey level, or red, green and blue, from 0 (the default) to 255
/// - `mean`, `std`: one number, or three for red, green and blue. Floats run from 0 to 1 before them.
/// - `dtype`: "float32" (the default), "float16" or "uint8"
/// - `layout`: "nchw" (the default) or "nhwc"
/// - `color`: "rgb" (the default), "bgr" or "gray"
#[pyclass(module = "gpuvision", frozen, sequence)]
pub struct Frames(Arc<video::Frames>);

impl Frames {
    pub fn new(frames: video::Frames) -> Self {
        Self(Arc::new(frames))
    }

    fn as_list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, (0..self.0.len()).map(|index| Frame { frames: self.0.clone(), index }))
    }
}

#[pymethods]
impl Frames {
    /// A `Batch` with one picture for each frame. `size` is (width, height). See `Frames` for the options.
    #[pyo3(signature = (size, **options))]
    fn resize(&self, size: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Batch> {
        let options = batch_options(size, options)?;
        size.py().detach(|| self.0.resize(&options)).map(Batch).map_err(raised)
    }

    /// A `Batch` with one picture for each box, in order. `size` is (width, height). See `Frames` for the options.
    ///
    /// `boxes` has one N x 4 array of x1, y1, x2, y2 for each frame, or its `regions`. A box is clipped to its frame,
    /// and gives the border's colour if nothing is left.
    #[pyo3(signature = (boxes, size, **options))]
    fn crop(
        &self,
        boxes: &Bound<'_, PyAny>,
        size: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Batch> {
        let options = batch_options(size, options)?;
        let boxes: Vec<_> = boxes.try_iter()?.map(|of_frame| Ok(boxes_of(&of_frame?)?.0)).collect::<PyResult<_>>()?;
        size.py().detach(|| self.0.crop(&boxes, &options)).map(Batch).map_err(raised)
    }

    /// A `Batch` with one picture for each matrix, in order. `size` is (width, height). See `Frames` for the options.
    ///
    /// `matrices` has one N x 2 x 3 or N x 3 x 3 array for each frame, as cv2.warpAffine and cv2.warpPerspective take
    /// them. `method` is "bilinear2", "bilinear", "catrom" or "nearest-neighbour", and `fit` plays no part.
    #[pyo3(signature = (matrices, size, **options))]
    fn warp(
        &self,
        matrices: &Bound<'_, PyAny>,
        size: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Batch> {
        let options = batch_options(size, options)?;
        let matrices: Vec<_> = matrices.try_iter()?.map(|of_frame| matrices_of(&of_frame?)).collect::<PyResult<_>>()?;
        size.py().detach(|| self.0.warp(&matrices, &options)).map(Batch).map_err(raised)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match index.extract().ok().and_then(|index| place_in(index, self.0.len())) {
            Some(place) => Frame { frames: self.0.clone(), index: place }.into_bound_py_any(index.py()),
            None => self.as_list(index.py())?.as_any().get_item(index),
        }
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.as_list(py)?.try_iter()
    }

    fn __repr__(&self) -> String {
        let sources: Vec<_> = self.0.iter().map(video::Frame::source).collect();
        format!("<gpuvision.Frames: {} of sources {sources:?}>", sources.len())
    }
}

/// One frame. Its size and all its coordinates are those of the picture when upright and with square pixels.
#[pyclass(module = "gpuvision", frozen)]
pub struct Frame {
    frames: Arc<video::Frames>,
    index: usize,
}

impl Frame {
    fn get(&self) -> &video::Frame {
        &self.frames[self.index]
    }
}

#[pymethods]
impl Frame {
    /// The index of its source in the list.
    #[getter]
    fn source(&self) -> usize {
        self.get().source()
    }

    /// Its time in the stream in seconds, or None if it has none.
    #[getter]
    fn timestamp(&self) -> Option<f64> {
        self.get().timestamp().map(gst::ClockTime::seconds_f64)
    }

    /// (width, height).
    #[getter]
    fn size(&self) -> (u32, u32) {
        self.get().size()
    }

    /// The name of the format that `array` has, such as "NV12".
    #[getter]
    fn format(&self) -> &str {
        self.get().format()
    }

    /// The regions or detections that an element in the filter has marked.
    #[getter]
    fn regions(&self) -> Vec<Region> {
        self.get().regions().into_iter().map(Region).collect()
    }

    /// A copy of the frame as it left the decoder or the filter: in its own format, and not rotated.
    ///
    /// It is H x W for grey, H x W x C for interleaved formats and C x H x W for planar ones. Subsampled planes lie one
    /// below the other, as OpenCV has them.
    fn array<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let array = py.detach(|| self.get().array()).map_err(raised)?;
        array_of(py, array.bytes, &array.shape, &array.type_code)
    }

    fn __repr__(&self) -> String {
        let ((width, height), time) = (self.size(), self.timestamp().map(|seconds| format!(" at {seconds:.3} s")));
        format!(
            "<gpuvision.Frame {width}x{height} {} of source {}{}>",
            self.format(),
            self.source(),
            time.unwrap_or_default()
        )
    }
}

/// A marked region of a frame. It also acts as its box, so that a list of them can go to `Frames.crop`.
#[pyclass(module = "gpuvision", frozen, sequence)]
pub struct Region(video::Region);

#[pymethods]
impl Region {
    /// Its type or label, such as "blob".
    #[getter]
    fn label(&self) -> &str {
        &self.0.label
    }

    /// (x1, y1, x2, y2).
    #[getter(r#box)]
    fn corners(&self) -> (f64, f64, f64, f64) {
        self.0.corners.into()
    }

    #[getter]
    fn id(&self) -> i32 {
        self.0.id
    }

    /// The numbers, flags and texts that its element has attached, such as a blob's "response".
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        for (name, value) in self.0.parameters.iter().flat_map(|fields| fields.iter()) {
            let value = match value.type_() {
                glib::Type::BOOL => value.get::<bool>().ok().into_bound_py_any(py),
                glib::Type::F32 | glib::Type::F64 => converted::<f64>(value).into_bound_py_any(py),
                glib::Type::I32 | glib::Type::U32 | glib::Type::I64 | glib::Type::U64 => {
                    converted::<i64>(value).into_bound_py_any(py)
                }
                _ => converted::<String>(value).into_bound_py_any(py),
            };
            all.set_item(name.as_str(), value?)?;
        }
        Ok(all)
    }

    fn __len__(&self) -> usize {
        4
    }

    fn __getitem__(&self, index: isize) -> PyResult<f64> {
        place_in(index, 4)
            .map(|place| self.0.corners[place])
            .ok_or_else(|| PyIndexError::new_err("A box has 4 numbers"))
    }

    fn __repr__(&self) -> String {
        format!("<gpuvision.Region {:?} {} at {:?}>", self.0.label, self.0.id, self.corners())
    }
}

fn converted<T: glib::value::ValueType>(value: &glib::Value) -> Option<T> {
    value.transform::<T>().ok()?.get_owned().ok()
}

/// `Frames` with a copy of each array, which is H x W x 3 RGB or H x W grey and may have any strides.
///
/// Samples are uint8, uint16, or float32 from 0 to 1.
#[pyfunction]
#[pyo3(signature = (arrays, *, device=None))]
pub fn from_arrays(arrays: &Bound<'_, PyAny>, device: Option<DeviceChoice>) -> PyResult<Frames> {
    let samples: Vec<_> = arrays.try_iter()?.map(|array| sample_of(&array?)).collect::<PyResult<_>>()?;
    let device = device.map(DeviceChoice::selector);
    arrays.py().detach(|| video::Frames::from_samples(&samples, device.as_deref())).map(Frames::new).map_err(raised)
}

fn sample_of(array: &Bound<'_, PyAny>) -> PyResult<gst::Sample> {
    let array = numpy(array.py())?.call_method1("ascontiguousarray", (array,))?;
    let dtype = array.getattr("dtype")?;
    let [grey, rgb] = match dtype.getattr("str")?.extract()? {
        "|u1" => ["GRAY8", "RGB"],
        "<u2" => ["GRAY16_LE", "RGB48_LE"],
        "<f4" => ["GRAY_F32LE", "RGB_F32LE"],
        _ => {
            return Err(PyTypeError::new_err(format!("A picture's samples are uint8, uint16 or float32, not {dtype}")));
        }
    };
    let buffer = PyUntypedBuffer::get(&array)?;
    let (format, size) = match *buffer.shape() {
        [height, width] | [height, width, 1] => (grey, (width, height)),
        [height, width, 3] => (rgb, (width, height)),
        ref shape => {
            let wanted = "from_arrays takes a list of pictures, each H x W x 3 or H x W";
            return Err(PyValueError::new_err(format!("{wanted}, and one has the shape {shape:?}")));
        }
    };
    // SAFETY: the buffer keeps that many bytes in place, and has no gaps. The GIL is held while they are read.
    let bytes = unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast::<u8>(), buffer.len_bytes()) };
    video::Frames::sample_of(bytes, format, size).map_err(raised)
}
