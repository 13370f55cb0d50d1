//! DLPack capsules, through which PyTorch, CuPy and JAX take a tensor with no copy.

use std::any::Any;
use std::ffi::{CStr, c_void};

use gstgpuvision::video::SampleKind;
use pyo3::ffi;
use pyo3::prelude::*;

/// A `DLDevice`'s type and number.
pub type Device = (i32, i32);
pub const HOST: Device = (1, 0);
pub const CUDA: i32 = 2;

/// A consumer renames the capsule when it takes the tensor over.
const UNUSED: &CStr = c"dltensor";

/// `DLManagedTensor`, followed by what it points to and keeps alive.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    axes: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
    manager: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Tensor),

    shape_and_strides: [[i64; 4]; 2],
    _owner: Box<dyn Any + Send>,
}

unsafe extern "C" fn delete(tensor: *mut Tensor) {
    // SAFETY: the pointer came from the box in `capsule`, and is deleted once.
    drop(unsafe { Box::from_raw(tensor) });
}

unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule that it is destroying. With its first name, that still owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

/// # Safety
///
/// `owner` must keep a tensor of this shape and type at the address on that device, with no padding.
pub unsafe fn capsule(
    py: Python<'_>,
    (owner, address): (impl Any + Send, usize),
    device: Device,
    shape: [usize; 4],
    samples: SampleKind,
) -> PyResult<Bound<'_, PyAny>> {
    const UNSIGNED: u8 = 1;
    const FLOAT: u8 = 2;
    let (type_code, bits) = match samples {
        SampleKind::F32 => (FLOAT, 32),
        SampleKind::F16 => (FLOAT, 16),
        SampleKind::U8 => (UNSIGNED, 8),
    };
    let strides = [1, 2, 3, 4].map(|next_axis| shape[next_axis..].iter().product());
    let tensor = Box::into_raw(Box::new(Tensor {
        data: std::ptr::with_exposed_provenance_mut(address),
        device: device.into(),
        axes: 4,
        type_code,
        bits,
        lanes: 1,
        shape: std::ptr::null(),
        strides: std::ptr::null(),
        byte_offset: 0,
        manager: std::ptr::null_mut(),
        deleter: delete,
        shape_and_strides: [shape, strides].map(|numbers| numbers.map(|number| number as i64)),
        _owner: Box::new(owner),
    }));
    // SAFETY: the tensor stays where it is until it is deleted, by the capsule or else here.
    unsafe {
        [(*tensor).shape, (*tensor).strides] =
            [0, 1].map(|which| (&raw const (*tensor).shape_and_strides[which]).cast());
        let capsule = ffi::PyCapsule_New(tensor.cast(), UNUSED.as_ptr(), Some(delete_if_unused));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(tensor))
    }
}
