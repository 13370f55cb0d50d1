//! A batch, and the ways in which other libraries read it.

use gstgpuvision::video::{self, SampleKind};
use pyo3::exceptions::{PyBufferError, PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::arrays::{array_of, array_over, boxes_of, numpy};
use crate::frames::place_in;
use crate::options::SAMPLE_KINDS;
use crate::{dlpack, raised};

/// Pictures of one size, as a tensor.
///
/// `torch.from_dlpack`, `cupy.from_dlpack` and `jax.dlpack.from_dlpack` take it with no copy: on NVIDIA as a CUDA
/// tensor, and elsewhere as a host tensor. `numpy.asarray` works on both. It is never overwritten while they may read it.
#[pyclass(module = "gpuvision", frozen)]
pub struct Batch(pub video::Batch);

impl Batch {
    fn type_name(&self) -> &'static str {
        SAMPLE_KINDS.iter().find(|(_, kind)| *kind == self.0.samples()).map_or("", |(name, _)| name)
    }

    /// The map that keeps the batch on the host, and its address.
    fn on_host(&self, py: Python<'_>) -> PyResult<(gst::MappedBuffer<gst::buffer::Readable>, usize)> {
        let map = py.detach(|| self.0.map_on_host()).map_err(raised)?;
        let address = if map.is_empty() { 0 } else { map.as_ptr().expose_provenance() };
        Ok((map, address))
    }
}

#[pymethods]
impl Batch {
    #[getter]
    fn shape(&self) -> (usize, usize, usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        numpy(py)?.call_method1("dtype", (self.type_name(),))
    }

    /// Maps boxes in picture `index`, as N x 4 of x1, y1, x2, y2, back to its frame. They are not clipped.
    fn to_source<'py>(&self, index: isize, boxes: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let missing = || PyIndexError::new_err(format!("The batch has no picture {index}"));
        let picture = place_in(index, self.__len__()).ok_or_else(missing)?;
        let (py, (boxes, shape)) = (boxes.py(), boxes_of(boxes)?);
        let mapped = boxes.into_iter().flat_map(|corners| self.0.to_source(picture, corners).map(|edge| edge as f32));
        array_of(py, mapped.collect(), &shape, "=f4")
    }

    fn __len__(&self) -> usize {
        self.0.shape()[0]
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let type_code = match self.0.samples() {
            SampleKind::F32 => "<f4",
            SampleKind::F16 => "<f2",
            SampleKind::U8 => "|u1",
        };
        // SAFETY: the map keeps the batch's samples in place, and nothing here reads them.
        let view = unsafe { array_over(py, self.on_host(py)?, &self.0.shape(), type_code) }?;
        let array = numpy(py)?.call_method1(if copy == Some(true) { "array" } else { "asarray" }, (&view, dtype))?;
        if copy == Some(false) && !array.is(&view) {
            return Err(PyValueError::new_err(format!(
                "A batch of {} needs a copy to change its type",
                self.type_name()
            )));
        }
        Ok(array)
    }

    fn __dlpack_device__(&self) -> dlpack::Device {
        self.0.cuda_device().map_or(dlpack::HOST, |ordinal| (dlpack::CUDA, ordinal))
    }

    /// Work on `stream` waits for the batch. Its memory is reused only after the work of all the consumer's streams.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<dlpack::Device>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let _ = max_version;
        let (own, shape, samples) = (self.__dlpack_device__(), self.0.shape(), self.0.samples());
        match (dl_device.unwrap_or(own), copy) {
            (dlpack::HOST, Some(true)) => self.__array__(py, None, copy)?.call_method0("__dlpack__"),
            // SAFETY: the map keeps the batch there.
            (dlpack::HOST, _) => unsafe { dlpack::capsule(py, self.on_host(py)?, dlpack::HOST, shape, samples) },
            (device, None | Some(false)) if device == own => {
                // With no stream or with -1, the host waits. 0 is not allowed, and can only mean the default stream.
                let stream = stream.and_then(|number| usize::try_from(number).ok());
                // SAFETY: DLPack has the consumer pass a stream of its own.
                let stream = stream.map(|number| unsafe { video::CudaStream::new(number.max(1)) });
                let loan = py.detach(|| self.0.lend_to_cuda(stream)).map_err(raised)?;
                let address = loan.pointer() as usize;
                // SAFETY: the loan keeps the batch there.
                unsafe { dlpack::capsule(py, (loan, address), device, shape, samples) }
            }
            (device, _) => Err(PyBufferError::new_err(format!(
                "A batch on DLPack's device {own:?} cannot be copied to {device:?}"
            ))),
        }
    }

    fn __repr__(&self) -> String {
        let place = self.0.cuda_device().map_or("the host".into(), |ordinal| format!("cuda:{ordinal}"));
        format!("<gpuvision.Batch {:?} of {} for {place}>", self.shape(), self.type_name())
    }
}
