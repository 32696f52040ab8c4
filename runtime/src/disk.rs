//! What we tell the system about large files. Only Linux is told; elsewhere nothing but speed differs.

pub(crate) use system::{release, reserve, start_flushing};

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;

    /// Claims the space where the file system can, so that a full disk shows at once and whoever writes.
    pub fn reserve(file: &File, bytes: usize) -> io::Result<()> {
        // SAFETY: the call takes an open descriptor and touches no memory of ours.
        let status = unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes as libc::off_t) };
        let error = io::Error::last_os_error();
        match error.raw_os_error() {
            Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) if status != 0 => Err(error),
            _ => Ok(()),
        }
    }

    /// Lets the disk work while we fill the next pages. Errors show in the final sync.
    pub fn start_flushing(file: &File) {
        // SAFETY: as above.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    /// Lets the system reuse the memory that caches these bytes.
    pub fn release(file: &File, bytes: Range<u64>) {
        let [start, len] = [bytes.start, bytes.end - bytes.start].map(|at| at as libc::off_t);
        // SAFETY: as above.
        unsafe { libc::posix_fadvise(file.as_raw_fd(), start, len, libc::POSIX_FADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;

    pub fn reserve(_: &File, _: usize) -> std::io::Result<()> {
        Ok(())
    }

    pub fn start_flushing(_: &File) {}

    pub fn release(_: &File, _: std::ops::Range<u64>) {}
}
