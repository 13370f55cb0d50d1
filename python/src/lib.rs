//! The Python package: a binding of `gstgpuvision::video`. `gpuvision/_native.pyi` has its types.
//!
//! Every call that may wait releases the GIL first, and takes no lock before that.

#![warn(clippy::undocumented_unsafe_blocks)]

mod arrays;
mod batch;
mod devices;
mod dlpack;
mod frames;
mod options;
mod video;

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(gpuvision, Error, PyException, "A source or a device has failed.");

fn raised(error: gstgpuvision::Error) -> PyErr {
    if error.is_bad_input() { PyValueError::new_err(error.to_string()) } else { Error::new_err(error.to_string()) }
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        Error,
        batch::Batch,
        devices::{Device, devices},
        frames::{Frame, Frames, Region, from_arrays},
        video::{Pipeline, Video, open},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let at_exit = wrap_pyfunction!(super::video::close_all, module)?;
        module.py().import("atexit")?.call_method1("register", (at_exit,)).map(drop)
    }
}
