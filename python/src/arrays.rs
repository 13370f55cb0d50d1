//! To and from NumPy's arrays, through its Python interface, so that one build serves every version of it.

use std::any::Any;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};

pub fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static NUMPY: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    NUMPY.get_or_try_init(py, || py.import("numpy").map(Bound::unbind)).map(|module| module.bind(py))
}

/// The numbers in anything that NumPy can read, and their shape.
pub fn floats_of(object: &Bound<'_, PyAny>) -> PyResult<(Vec<f64>, Vec<usize>)> {
    let py = object.py();
    let array = numpy(py)?.call_method1(pyo3::intern!(py, "ascontiguousarray"), (object, pyo3::intern!(py, "d")))?;
    let buffer = PyBuffer::<f64>::get(&array)?;
    Ok((buffer.to_vec(py)?, buffer.shape().into()))
}

/// The boxes in an array whose last axis has x1, y1, x2 and y2, and its shape. An empty list has none.
pub fn boxes_of(object: &Bound<'_, PyAny>) -> PyResult<(Vec<[f64; 4]>, Vec<usize>)> {
    let (numbers, shape) = floats_of(object)?;
    match shape[..] {
        [0] => Ok((Vec::new(), vec![0, 4])),
        [.., 4] => Ok((numbers.as_chunks().0.into(), shape)),
        _ => Err(PyValueError::new_err(format!(
            "Boxes are N x 4, as x1, y1, x2, y2, and these have the shape {shape:?}"
        ))),
    }
}

/// The matrices in an array whose last two axes are 2 x 3 or 3 x 3. An empty list has none.
pub fn matrices_of(object: &Bound<'_, PyAny>) -> PyResult<Vec<[[f64; 3]; 3]>> {
    let (numbers, shape) = floats_of(object)?;
    let rows: &[[f64; 3]] = numbers.as_chunks().0;
    match shape[..] {
        [0] => Ok(Vec::new()),
        [.., 2, 3] => Ok(rows.as_chunks().0.iter().map(|&[first, second]| [first, second, [0.0, 0.0, 1.0]]).collect()),
        [.., 3, 3] => Ok(rows.as_chunks().0.into()),
        _ => Err(PyValueError::new_err(format!(
            "Matrices are N x 2 x 3 or N x 3 x 3, and these have the shape {shape:?}"
        ))),
    }
}

/// Lends memory to NumPy, whose array keeps this alive.
#[pyclass(module = "gpuvision", frozen)]
struct Memory {
    _owner: Box<dyn Any + Send + Sync>,
    address: usize,
    shape: Vec<usize>,
    type_code: String,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("data", (self.address, false))?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item("typestr", &self.type_code)?;
        Ok(interface)
    }
}

/// A writable array over the samples at this address, with no copy.
///
/// # Safety
///
/// `owner` must keep that many samples of that type there, and Rust must not read them again.
pub unsafe fn array_over<'py>(
    py: Python<'py>,
    (owner, address): (impl Any + Send + Sync, usize),
    shape: &[usize],
    type_code: &str,
) -> PyResult<Bound<'py, PyAny>> {
    if shape.contains(&0) {
        return numpy(py)?.call_method1("empty", (shape, type_code));
    }
    let memory = Memory { _owner: Box::new(owner), address, shape: shape.into(), type_code: type_code.into() };
    numpy(py)?.call_method1("asarray", (memory,))
}

/// An array that takes these samples over.
pub fn array_of<'py, T: Copy + Send + Sync + 'static>(
    py: Python<'py>,
    mut samples: Vec<T>,
    shape: &[usize],
    type_code: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let sample_bytes: usize = type_code[2..].parse()?;
    assert_eq!(size_of_val(&samples[..]), sample_bytes * shape.iter().product::<usize>());
    let address = samples.as_mut_ptr().expose_provenance();
    // SAFETY: the vector has that many bytes, which do not move with it.
    unsafe { array_over(py, (samples, address), shape, type_code) }
}
