//! `open`, and iterating over what it returns.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use gstgpuvision::video::{self, OpenOptions, Source};
use parking_lot::{Mutex, MutexGuard};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::devices::DeviceChoice;
use crate::frames::Frames;
use crate::raised;

/// How long a wait goes on before it looks for Ctrl-C, and lets another thread close the video.
const PATIENCE: Duration = Duration::from_millis(50);

/// `None` once it is closed.
type Shared = Mutex<Option<video::Video>>;

static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// A source given as the start of a gst-launch line, such as `Pipeline("v4l2src device=/dev/video2")`.
#[pyclass(module = "gpuvision", frozen)]
pub struct Pipeline(Source);

#[pymethods]
impl Pipeline {
    #[new]
    fn new(description: String) -> Self {
        Self(Source::Pipeline(description))
    }

    fn __repr__(&self) -> String {
        format!("gpuvision.Pipeline({:?})", self.0)
    }
}

/// Sources that are being decoded. Each step of iteration gives a `Frames`.
///
/// A source that fails raises `Error`, and iteration can then go on with the others.
#[pyclass(module = "gpuvision", frozen)]
pub struct Video {
    video: Arc<Shared>,
    description: String,
    /// The name of the device in use.
    #[pyo3(get)]
    device: String,
}

fn source_of(object: &Bound<'_, PyAny>) -> Option<Source> {
    match object.cast::<Pipeline>() {
        Ok(pipeline) => Some(pipeline.get().0.clone()),
        _ if object.is_instance_of::<PyString>() => object.extract::<OsString>().ok().map(Source::from_text),
        _ => object.extract::<PathBuf>().ok().map(Source::Path),
    }
}

fn sources_of(sources: &Bound<'_, PyAny>) -> PyResult<Vec<Source>> {
    let wrong = |object: &Bound<'_, PyAny>| {
        PyTypeError::new_err(format!("A source is a path, a URI or a gpuvision.Pipeline, not {}", object.get_type()))
    };
    if let Some(only) = source_of(sources) {
        return Ok(vec![only]);
    }
    let each = sources.try_iter().map_err(|_| wrong(sources))?;
    each.map(|source| source.and_then(|source| source_of(&source).ok_or_else(|| wrong(&source)))).collect()
}

/// Starts decoding one source or a list of them. A source is a path, a URI or a `Pipeline`. Still images count.
///
/// Each step of iteration has the next frame of each open source, or with `batch=n` the next n frames of all of them.
/// A file gives every frame, and a live source its newest. At most 16 files are open at a time.
///
/// `filter` is a gst-launch fragment that follows each decoder. `device` is one of `devices()`, its index or a part of
/// its name. A source other than a local file fails once it has been silent for `timeout` seconds.
#[pyfunction]
#[pyo3(signature = (sources, *, batch=None, filter=None, device=None, timeout=10.0))]
pub fn open(
    sources: &Bound<'_, PyAny>,
    batch: Option<isize>,
    filter: Option<String>,
    device: Option<DeviceChoice>,
    timeout: f64,
) -> PyResult<Video> {
    if timeout.is_nan() || timeout <= 0.0 {
        return Err(PyValueError::new_err(format!("timeout has to be above 0, and is {timeout}")));
    }
    let (py, sources) = (sources.py(), sources_of(sources)?);
    let description = match &sources[..] {
        [only] => format!("{only:?}"),
        several => format!("{} sources", several.len()),
    };
    let options = OpenOptions {
        batch: batch.map(|count| count.max(0).cast_unsigned()),
        filter,
        device: device.map(DeviceChoice::selector),
        timeout: Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX),
    };
    py.detach(|| {
        let video = video::Video::open(sources, &options).map_err(raised)?;
        let (device, video) = (video.device_name().into(), Arc::new(Mutex::new(Some(video))));
        let open = &mut *OPEN.lock();
        open.retain(|video| video.strong_count() > 0);
        open.push(Arc::downgrade(&video));
        Ok(Video { video, description, device })
    })
}

#[pymethods]
impl Video {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Frames>> {
        loop {
            let step = py.detach(|| {
                let mut video = self.video.lock();
                let step = video.as_mut().map_or(Poll::Ready(None), |video| video.poll(PATIENCE));
                MutexGuard::unlock_fair(video);
                step
            });
            match step {
                Poll::Ready(frames) => return Ok(frames.transpose().map_err(raised)?.map(Frames::new)),
                Poll::Pending => py.check_signals()?,
            }
        }
    }

    /// Stops all sources, which ends iteration. Frames and batches stay valid.
    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.video.lock() = None);
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.close(_exception.py());
    }

    fn __repr__(&self) -> String {
        format!("<gpuvision.Video of {} on {}>", self.description, self.device)
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        // A pipeline may have elements that are written in Python, which need the GIL in order to stop.
        Python::try_attach(|py| self.close(py));
    }
}

/// Runs at exit, since a decoder or a kernel that is still at work then can crash the process.
#[pyfunction]
pub fn close_all(py: Python<'_>) {
    py.detach(|| {
        let open = std::mem::take(&mut *OPEN.lock());
        open.iter().filter_map(Weak::upgrade).for_each(|video| *video.lock() = None);
        video::release_devices();
    });
}
