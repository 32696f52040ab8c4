//! Calls into the driver, and what their results mean.
//!
//! cust declares each function as returning `CUresult`, a Rust enum that lacks the newer codes, and
//! to receive one of those would be undefined. And a program that names one of the functions cannot start
//! without the driver. [`call!`] therefore takes only the parameter types from cust, looks the function up
//! in the loaded [`library`], and reads the result as the C `int` that it is.

use super::library;
use crate::{Error, Result};
use cust::sys::CUresult;
use std::ffi::{CStr, c_char};

/// A pointer to a function of the driver.
pub(super) trait DriverFunction {
    /// The same with an integer result.
    type Plain;

    fn at(address: usize) -> Self::Plain;
}

macro_rules! driver_functions {
    ($($parameter:ident)*) => {
        impl<$($parameter),*> DriverFunction for unsafe extern "C" fn($($parameter),*) -> CUresult {
            type Plain = unsafe extern "C" fn($($parameter),*) -> i32;

            fn at(address: usize) -> Self::Plain {
                let pointer = std::ptr::with_exposed_provenance::<()>(address);
                // SAFETY: the address is that of a function, and to call it is unsafe in its turn.
                unsafe { std::mem::transmute::<*const (), Self::Plain>(pointer) }
            }
        }
        driver_functions!(@shorter $($parameter)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { driver_functions!($($rest)*); };
}

driver_functions!(A B C D E F G H I J K);

/// The function at an address, with the type that `_declared` would give. That closure is never called, so
/// it is not compiled, and the linker never sees the name in it.
pub(super) fn typed<F: DriverFunction>(address: usize, _declared: impl FnOnce() -> F) -> F::Plain {
    F::at(address)
}

/// Calls a function of `cust::sys`, inside the caller's `unsafe` block, and gives its [`Status`].
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        use $crate::backend::cuda::driver::{library, status::{Status, typed}};
        static ADDRESS: std::sync::LazyLock<Option<usize>> =
            std::sync::LazyLock::new(|| library::address(stringify!($name)));
        let declared = || -> unsafe extern "C" fn($(call!(@inferred $argument)),*) -> _ { cust::sys::$name };
        match *ADDRESS {
            Some(address) => Status(typed(address, declared)($($argument),*)),
            None => Status::NO_SUCH_FUNCTION,
        }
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
    /// `CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER`, which cust lacks.
    pub const NO_SUCH_FUNCTION: Status = Status(36);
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
    fn text(self, function: &str) -> Option<String> {
        // cust's declarations of these take the enum as well.
        type LookUp = unsafe extern "C" fn(i32, *mut *const c_char) -> CUresult;
        let look_up = LookUp::at(library::address(function)?);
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
        let cause = cause.or_else(|| self.text("cuGetErrorString"));
        let name = self.text("cuGetErrorName");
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
    fn a_driver_mismatch_names_its_cause() {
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
