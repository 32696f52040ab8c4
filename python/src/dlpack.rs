//! Hands a view to another library as a DLPack capsule. The structs are those of `dlpack.h`, version 1.0.
//!
//! Each capsule owns a clone of the view, so the memory lives for as long as its consumer needs it.

use alfven::dynamic;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const FLOAT: u8 = 2;
const IS_COPIED: u64 = 2;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`, for consumers that name no version.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: Tensor,
}

trait Header: Sized {
    /// The name of its capsule, until a consumer takes it.
    const NAME: &CStr;

    fn new(tensor: Tensor, flags: u64) -> Self;
}

impl Header for Unversioned {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, _: u64) -> Self {
        Unversioned {
            tensor,
            context: ptr::null_mut(),
            deleter: delete::<Self>,
        }
    }
}

impl Header for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, flags: u64) -> Self {
        Versioned {
            version: [1, 0],
            context: ptr::null_mut(),
            deleter: delete::<Self>,
            flags,
            tensor,
        }
    }
}

/// A header with all that it points to.
#[repr(C)]
struct CapsuleContents<H> {
    header: H,
    shape_and_strides: Vec<i64>,
    view: dynamic::View,
}

/// Any thread may call it, with or without the GIL.
unsafe extern "C" fn delete<H>(header: *mut H) {
    // SAFETY: a header is the first member of a boxed export, and its owner deletes it once.
    drop(unsafe { Box::from_raw(header.cast::<CapsuleContents<H>>()) });
}

unsafe extern "C" fn delete_unless_taken<H: Header>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes our capsule. A consumer that owns the header has renamed it.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, H::NAME.as_ptr()) == 1 {
            delete::<H>(ffi::PyCapsule_GetPointer(capsule, H::NAME.as_ptr()).cast());
        }
    }
}

#[pyclass(frozen, module = "alfven._native")]
pub struct View {
    pub view: dynamic::View,
    pub is_copy: bool,
}

impl View {
    fn export<'py, H: Header>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let view = self.view.clone();
        let numbers = view.region.shape().into_iter().chain(view.strides);
        let shape_and_strides = Vec::from_iter(numbers.map(|number| number as i64));
        let tensor = Tensor {
            data: ptr::with_exposed_provenance_mut(view.address() as usize),
            device: self.device().into(),
            dimensions: 3,
            code: FLOAT,
            bits: 8 * view.element_bytes as u8,
            lanes: 1,
            shape: shape_and_strides.as_ptr(),
            strides: shape_and_strides[3..].as_ptr(),
            byte_offset: 0,
        };
        let header = H::new(tensor, if self.is_copy { IS_COPIED } else { 0 });
        let export = NonNull::from(Box::leak(Box::new(CapsuleContents {
            header,
            shape_and_strides,
            view,
        })));
        // SAFETY: the export lives until it is deleted, which any thread may do.
        unsafe {
            PyCapsule::new_with_pointer_and_destructor(
                py,
                export.cast(),
                H::NAME,
                Some(delete_unless_taken::<H>),
            )
        }
    }
}

#[pymethods]
impl View {
    fn capsule<'py>(&self, py: Python<'py>, is_versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
        match is_versioned {
            true => self.export::<Versioned>(py),
            false => self.export::<Unversioned>(py),
        }
    }

    fn device(&self) -> (i32, i32) {
        self.view.gpu.map_or((CPU, 0), |gpu| (CUDA, gpu as i32))
    }

    fn address(&self) -> u64 {
        self.view.address()
    }

    fn corners(&self) -> ([usize; 3], [usize; 3]) {
        (self.view.region.start, self.view.region.end)
    }

    fn strides(&self) -> [usize; 3] {
        self.view.strides
    }

    fn is_stale(&self) -> bool {
        self.view.is_stale()
    }
}
