//! The [`Disk`] trait, through which snapshots change files so that tests can make each change fail. Also hints to the
//! operating system about large files.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::panic::RefUnwindSafe;
use std::path::Path;

pub(crate) use hints::{release, start_flushing};

/// The changes to files on which a snapshot's safety rests. Tests make each of them fail.
pub(crate) trait Disk: Debug + Sync + RefUnwindSafe {
    /// Claims the space of a file, so that a full disk shows at once. False if the file system cannot.
    fn reserve(&self, file: &File, bytes: u64) -> io::Result<bool>;

    fn write_at(&self, file: &File, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Waits until a file, or the names in a folder, are on the disk.
    fn sync(&self, file: &File) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a folder with all that it holds, or a link.
    fn remove_all(&self, path: &Path) -> io::Result<()>;
}

/// The real file system.
#[derive(Debug)]
pub(crate) struct System;

impl Default for &'static dyn Disk {
    fn default() -> Self {
        &System
    }
}

impl Disk for System {
    fn reserve(&self, file: &File, bytes: u64) -> io::Result<bool> {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match hints::reserve(file, bytes) {
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                Err(error)
            }
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn write_at(&self, file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_all(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }
}

#[cfg(target_os = "linux")]
mod hints {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;

    pub fn reserve(file: &File, bytes: u64) -> io::Result<()> {
        // SAFETY: the call takes an open descriptor and touches no memory of ours.
        match unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes as libc::off_t) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Lets the disk work while we fill the next pages. Errors show in the final sync.
    pub fn start_flushing(file: &File) {
        // SAFETY: as above.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    /// Lets the system reuse the memory that caches these bytes, so that a later read asks the disk.
    pub fn release(file: &File, bytes: Range<u64>) {
        let [start, len] = [bytes.start, bytes.end - bytes.start].map(|at| at as libc::off_t);
        // SAFETY: as above.
        unsafe { libc::posix_fadvise(file.as_raw_fd(), start, len, libc::POSIX_FADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
mod hints {
    use std::fs::File;
    use std::io;

    pub fn reserve(_: &File, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn start_flushing(_: &File) {}

    pub fn release(_: &File, _: std::ops::Range<u64>) {}
}
