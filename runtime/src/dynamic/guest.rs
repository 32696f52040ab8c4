//! Sets the processor's floating-point mode for the length of a call from C, Fortran or Python.

use std::marker::PhantomData;

/// While it lives, this thread computes as Alfven's results require. Afterwards the thread is as it was.
///
/// A host in C, Fortran or Python may flush tiny numbers to zero or trap on NaN, which would change our bits
/// or end the process. A binding to such a language keeps one for the length of each call.
#[must_use]
pub struct Guest {
    arithmetic: arithmetic::Mode,
    /// It belongs to its thread.
    _thread: PhantomData<*const ()>,
}

impl Guest {
    /// Notes the thread's state, and sets the standard one.
    pub fn enter() -> Self {
        Guest {
            arithmetic: arithmetic::exchange(arithmetic::STANDARD),
            _thread: PhantomData,
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        arithmetic::exchange(self.arithmetic);
    }
}

#[cfg(target_arch = "x86_64")]
mod arithmetic {
    /// The register MXCSR.
    pub type Mode = u32;
    pub const STANDARD: Mode = 0x1f80;

    pub fn exchange(new: Mode) -> Mode {
        let mut old = 0;
        // SAFETY: both words are ours, and the new mode is Rust's own or the one that the thread came with.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new, options(nostack))
        };
        old
    }
}

#[cfg(target_arch = "aarch64")]
mod arithmetic {
    /// The register FPCR.
    pub type Mode = u64;
    pub const STANDARD: Mode = 0;

    pub fn exchange(new: Mode) -> Mode {
        let old;
        // SAFETY: the new mode is Rust's own or the one that the thread came with.
        unsafe {
            std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new, options(nostack))
        };
        old
    }
}

/// On other processors the host must keep to the standard mode itself.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arithmetic {
    pub type Mode = ();
    pub const STANDARD: Mode = ();

    pub fn exchange(_: Mode) -> Mode {}
}
