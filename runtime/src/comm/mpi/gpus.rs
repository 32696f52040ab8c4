//! Whether the MPI library takes the addresses of GPU memory. One that does not would crash on them, so
//! this cannot be found out by trying.

use crate::comm::GpuAwareness;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use std::ffi::c_int;
use std::path::Path;

fn is_enabled_in_cray_mpich() -> bool {
    std::env::var_os("MPICH_GPU_SUPPORT_ENABLED").is_some_and(|value| value == "1")
}

/// Cray MPICH reaches GPUs through a library that only Cray's compiler wrappers link, and it looks for
/// that when it starts. If there is none to load, MPI says so itself.
pub(super) fn load_cray_transport() {
    let root = std::env::var_os("CRAY_MPICH_ROOTDIR").filter(|_| is_enabled_in_cray_mpich());
    if let Some(root) = root {
        let path = Path::new(&root).join("gtl/lib/libmpi_gtl_cuda.so");
        // SAFETY: it is a part of the MPI library that the program is linked to.
        std::mem::forget(unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_GLOBAL) });
    }
}

/// Calls MPI, so the caller must have the turn.
pub(super) fn awareness() -> GpuAwareness {
    if is_enabled_in_cray_mpich() {
        return GpuAwareness::Aware;
    }
    // SAFETY: Open MPI and MPICH both declare this extension as `int (void)`.
    let answer = unsafe {
        let program = Library::this();
        let query = program.get::<extern "C" fn() -> c_int>(b"MPIX_Query_cuda_support");
        query.ok().map(|query| query() == 1)
    };
    let library = mpi::environment::library_version().unwrap_or_default();
    judge(&library, answer)
}

/// Before version 5, Open MPI answers with a flag of its own build. But it is often UCX that moves the
/// bytes, and that may have been built the other way.
fn judge(library: &str, answer: Option<bool>) -> GpuAwareness {
    let version = library.strip_prefix("Open MPI v");
    let major = version.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    match answer {
        Some(true) if major.is_some_and(|major| major < 5) => GpuAwareness::Likely,
        Some(false) if major.is_some_and(|major| major < 5) => GpuAwareness::Unknown,
        Some(true) => GpuAwareness::Aware,
        Some(false) => GpuAwareness::Unaware,
        None => GpuAwareness::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::GpuAwareness::*;
    use super::*;

    #[test]
    fn the_answer_of_open_mpi_4_is_not_trusted_either_way() {
        let verdicts =
            |library| [Some(true), Some(false), None].map(|answer| judge(library, answer));
        assert_eq!(
            verdicts("Open MPI v4.1.4, package: Debian"),
            [Likely, Unknown, Unknown]
        );
        assert_eq!(verdicts("Open MPI v5.0.3"), [Aware, Unaware, Unknown]);
        assert_eq!(verdicts("MPICH Version: 4.2.0"), [Aware, Unaware, Unknown]);
    }
}
