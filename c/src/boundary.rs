//! What crosses to and from C: pointers that may be null, and errors as a status with a message.

use alfven::dynamic::Guest;
use alfven::{Error, Result};
use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call has ended.
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one scope for all")]
pub enum Status {
    /// It has succeeded.
    AlfvenOk = 0,
    /// A value, a size, an option or a pointer cannot be used, or a step has refused to go on.
    AlfvenInvalid = 1,
    /// The text of the model has a fault.
    AlfvenModel = 2,
    /// The model has nothing of that name, or that has no value.
    AlfvenUnknownName = 3,
    /// A value is of the wrong type.
    AlfvenWrongType = 4,
    /// This build or this machine lacks a back end, or MPI.
    AlfvenUnavailable = 5,
    /// A device or its driver has failed.
    AlfvenBackend = 6,
    /// The ranks could not exchange data, or another rank has failed.
    AlfvenCommunication = 7,
    /// A run has produced NaN or infinity.
    AlfvenNotFinite = 8,
    /// A step was given up.
    AlfvenStopped = 9,
    /// A file could not be read or written.
    AlfvenFile = 10,
    /// The simulation is left half changed, and can only be closed.
    AlfvenBroken = 11,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Says why the last call of this thread that failed did so. The text lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_message() -> *const c_char {
    MESSAGE
        .try_with(|message| message.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// Fails with ALFVEN_INVALID and this message. It is for a binding to another language that checks arguments
/// of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_refuse(why: *const c_char) -> Status {
    // SAFETY: the caller keeps to the header.
    call(|| Err(Error::Invalid(unsafe { text(why, "why") }?.to_owned())))
}

/// Runs the body of a C function in the standard floating-point mode, and turns its error or panic into a status.
pub fn call(work: impl FnOnce() -> Result<()>) -> Status {
    let _guest = Guest::enter();
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::of_panic(&*panic))) else {
        return Status::AlfvenOk;
    };
    // A handler that runs at exit may find the thread's storage gone.
    let _ = MESSAGE.try_with(|message| message.replace(c_string(&error.to_string())));
    match error {
        Error::Model(_) => Status::AlfvenModel,
        Error::Unknown(_) => Status::AlfvenUnknownName,
        Error::Type(_) => Status::AlfvenWrongType,
        Error::Unavailable(_) => Status::AlfvenUnavailable,
        Error::Backend(_) => Status::AlfvenBackend,
        Error::Communication(_) | Error::RankFailed(_) => Status::AlfvenCommunication,
        Error::NotFinite(_) => Status::AlfvenNotFinite,
        Error::Interrupted(_) => Status::AlfvenStopped,
        Error::Io { .. } => Status::AlfvenFile,
        Error::Broken(_) => Status::AlfvenBroken,
        _ => Status::AlfvenInvalid,
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no zero is left")
}

/// Refuses a null pointer, by the name of its argument.
pub fn given<T>(pointer: Option<T>, argument: &str) -> Result<T> {
    pointer.ok_or_else(|| Error::Invalid(format!("`{argument}` is a null pointer")))
}

pub unsafe fn path<'a>(pointer: *const c_char, argument: &str) -> Result<&'a OsStr> {
    given((!pointer.is_null()).then_some(()), argument)?;
    // SAFETY: the caller's text ends with a zero.
    Ok(OsStr::from_bytes(
        unsafe { CStr::from_ptr(pointer) }.to_bytes(),
    ))
}

pub unsafe fn text<'a>(pointer: *const c_char, argument: &str) -> Result<&'a str> {
    // SAFETY: as the caller's.
    let bytes = unsafe { path(pointer, argument) }?;
    bytes
        .to_str()
        .ok_or_else(|| Error::Invalid(format!("`{argument}` is not text in UTF-8")))
}

/// The names of a list that is parted by commas.
pub fn names(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).collect()
}

fn checked<T>(pointer: *const T, count: usize, argument: &str) -> Result<*const T> {
    if count > isize::MAX as usize / size_of::<T>() || !pointer.is_aligned() {
        return Err(Error::Invalid(format!(
            "`{argument}` is misaligned, or cannot have {count} elements"
        )));
    }
    match count {
        0 => Ok(std::ptr::dangling()),
        _ => given((!pointer.is_null()).then_some(pointer), argument),
    }
}

pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, argument: &str) -> Result<&'a [T]> {
    // SAFETY: the caller has so many elements there.
    Ok(unsafe { std::slice::from_raw_parts(checked(pointer, count, argument)?, count) })
}

pub unsafe fn slice_mut<'a, T>(
    pointer: *mut T,
    count: usize,
    argument: &str,
) -> Result<&'a mut [T]> {
    // SAFETY: the caller has room for so many elements there, and lends it for the call.
    Ok(unsafe {
        std::slice::from_raw_parts_mut(checked(pointer, count, argument)?.cast_mut(), count)
    })
}
