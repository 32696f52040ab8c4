//! Loads the driver when a GPU is first asked for, so that a machine without one can start the program.

use crate::{Error, Result};
use libloading::Library;
use std::sync::LazyLock;

const NAME: &str = "libcuda.so.1";

/// Never unloaded, so the addresses of its functions stay valid.
static DRIVER: LazyLock<std::result::Result<Library, libloading::Error>> =
    // SAFETY: it is NVIDIA's library, whose initialisers may run at any time.
    LazyLock::new(|| unsafe { Library::new(NAME) });

/// An error that says why, if the driver cannot be loaded.
pub(super) fn require() -> Result<()> {
    DRIVER
        .as_ref()
        .map(drop)
        .map_err(|cause| Error::Unavailable(format!("no NVIDIA driver was found ({cause})")))
}

/// Where the driver has the function of this name.
pub(super) fn address(name: &str) -> Option<usize> {
    // SAFETY: the symbol is read as an address, and not followed.
    let symbol = unsafe { DRIVER.as_ref().ok()?.get::<*const ()>(name.as_bytes()) };
    symbol.ok().map(|address| address.expose_provenance())
}
