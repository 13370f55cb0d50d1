//! Listing the devices, and naming one.

use gstgpuvision::{DeviceInfo, DeviceKind};
use pyo3::prelude::*;

use crate::raised;

/// An OpenCL device. It can be passed as `device`, as can its index or a part of its name.
#[pyclass(module = "gpuvision", frozen)]
pub struct Device(DeviceInfo);

#[pymethods]
impl Device {
    #[getter]
    fn index(&self) -> usize {
        self.0.index
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn platform(&self) -> &str {
        &self.0.platform
    }

    #[getter]
    fn driver_version(&self) -> &str {
        &self.0.driver_version
    }

    #[getter]
    fn kind(&self) -> &str {
        match self.0.kind {
            DeviceKind::DiscreteGpu => "discrete GPU",
            DeviceKind::IntegratedGpu => "integrated GPU",
            DeviceKind::Cpu => "CPU",
        }
    }

    fn __repr__(&self) -> String {
        format!("<gpuvision.Device {}>", self.0)
    }
}

/// The OpenCL devices of this machine.
#[pyfunction]
pub fn devices(py: Python<'_>) -> PyResult<Vec<Device>> {
    Ok(py.detach(gstgpuvision::list_devices).map_err(raised)?.into_iter().map(Device).collect())
}

#[derive(FromPyObject)]
pub enum DeviceChoice<'py> {
    #[pyo3(annotation = "str")]
    Name(String),
    #[pyo3(annotation = "int")]
    Index(usize),
    Device(Bound<'py, Device>),
}

impl DeviceChoice<'_> {
    pub fn selector(self) -> String {
        match self {
            Self::Name(name) => name,
            Self::Index(index) => index.to_string(),
            Self::Device(device) => device.get().0.index.to_string(),
        }
    }
}
