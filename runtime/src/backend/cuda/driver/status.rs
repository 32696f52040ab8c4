//! Calls into the driver, and what their results mean.
//!
//! cust declares each function as returning `CUresult`, a Rust enum that lacks the newer codes, and
//! to receive one of those would be undefined. [`call!`] therefore takes the function and its
//! parameter types from cust, and reads the result as the C `int` that it is.

use crate::{Error, Result};
use cust::sys::CUresult;
use std::ffi::{CStr, c_char};

unsafe extern "C" {
    // cust's declarations of these take the enum as well.
    fn cuGetErrorName(error: i32, name: *mut *const c_char) -> i32;
    fn cuGetErrorString(error: i32, text: *mut *const c_char) -> i32;
}

/// A pointer to a function of the driver.
pub(super) trait DriverFunction {
    /// The same with an integer result.
    type Plain;

    fn plain(self) -> Self::Plain;
}

macro_rules! driver_functions {
    ($($parameter:ident)*) => {
        impl<$($parameter),*> DriverFunction for unsafe extern "C" fn($($parameter),*) -> CUresult {
            type Plain = unsafe extern "C" fn($($parameter),*) -> i32;

            fn plain(self) -> Self::Plain {
                // SAFETY: both are function pointers, and the C function does return an `int`.
                unsafe { std::mem::transmute::<Self, Self::Plain>(self) }
            }
        }
        driver_functions!(@shorter $($parameter)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { driver_functions!($($rest)*); };
}

driver_functions!(A B C D E F G H I J K);

/// Calls a function of `cust::sys`, inside the caller's `unsafe` block, and gives its [`Status`].
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        use $crate::backend::cuda::driver::status::{DriverFunction, Status};
        let function: unsafe extern "C" fn($(call!(@inferred $argument)),*) -> _ = cust::sys::$name;
        Status(function.plain()($($argument),*))
    }};
}
pub(super) use call;

/// What a function of the driver returned.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Status(pub i32);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const OUT_OF_MEMORY: Status = Status(CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32);
    pub const NO_DEVICE: Status = Status(CUresult::CUDA_ERROR_NO_DEVICE as i32);
    pub const NOT_READY: Status = Status(CUresult::CUDA_ERROR_NOT_READY as i32);
    pub const PEER_ALREADY_ENABLED: Status =
        Status(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED as i32);

    /// An error unless it is success. `action` completes "cannot ...".
    pub fn check(self, action: impl std::fmt::Display) -> Result<()> {
        match self {
            Status::SUCCESS => Ok(()),
            _ => Err(Error::Backend(format!("cannot {action}: {self}"))),
        }
    }

    /// The same, for a failure that leaves no GPU to use.
    pub fn check_available(self, action: impl std::fmt::Display) -> Result<()> {
        self.check(action)
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    /// For `drop`, which has nobody to tell. A broken context fails its next checked call as well.
    pub fn ignore(self) {}

    /// The cause and the cure, for the codes at which a user can act.
    fn advice(self) -> Option<&'static str> {
        Some(match self.0 {
            2 => "the GPU is out of memory",
            34 => {
                "the libcuda.so.1 that was loaded is the CUDA toolkit's stub library, not a driver; \
                 install the NVIDIA driver, or take the stub's folder out of LD_LIBRARY_PATH"
            }
            35 | 36 | 222 => "the NVIDIA driver is too old; update it",
            46 => {
                "the GPU is busy or reserved by another process; see its compute mode in nvidia-smi"
            }
            100 => "no CUDA GPU is visible; see nvidia-smi and CUDA_VISIBLE_DEVICES",
            218 => "the driver rejects the PTX",
            221 | 223 => {
                "the driver's PTX compiler is missing or switched off; install \
                 libnvidia-ptxjitcompiler and unset CUDA_DISABLE_PTX_JIT"
            }
            803 | 804 => {
                "libcuda.so.1 does not match the NVIDIA kernel module; reboot after a driver \
                 update, and look for another copy on LD_LIBRARY_PATH"
            }
            805..=810 => "the multi-process service (MPS) failed; see the log of its daemon",
            _ => return None,
        })
    }

    /// The stub library has no such texts.
    fn text(self, look_up: unsafe extern "C" fn(i32, *mut *const c_char) -> i32) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: both functions take any code, and store null or a pointer to a static C string.
        unsafe {
            (look_up(self.0, &mut text) == 0 && !text.is_null())
                .then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let cause = self.advice().map(str::to_owned);
        let cause = cause.or_else(|| self.text(cuGetErrorString));
        let name = self.text(cuGetErrorName);
        write!(
            f,
            "{} ({} {})",
            cause.as_deref().unwrap_or("the NVIDIA driver failed"),
            name.as_deref().unwrap_or("CUDA error"),
            self.0
        )
    }
}

/// The text that the driver left in a buffer, up to its terminator.
pub(super) fn text_in(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kind_21_a_driver_mismatch_names_its_cause() {
        for (code, cause) in [
            (34, "stub library"),
            (46, "busy"),
            (100, "no CUDA GPU"),
            (222, "too old"),
            (803, "does not match"),
            (12345, "12345"),
        ] {
            let message = Status(code).check("start").unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
