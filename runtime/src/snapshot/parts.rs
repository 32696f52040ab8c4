//! One rank's part of a field: its copy on the host, and its way into a file that all ranks share.

use crate::{Error, Result, npy};
use alfven_ir::{Box3, Type};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::{Deref, DerefMut};
use std::path::Path;

/// How much is written before the disk is told to start on it.
const FLUSHED_AT_ONCE: usize = 8 << 20;

/// Zeroed memory in huge pages where the system has them: faulting in small ones takes as long as the disk.
pub(crate) struct HostCopy(memmap2::MmapMut);

impl HostCopy {
    pub fn new(bytes: usize) -> Result<Self> {
        let map = memmap2::MmapMut::map_anon(bytes);
        let map = map.map_err(Error::io(format!(
            "cannot allocate {bytes} bytes for a copy of a field"
        )))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(HostCopy(map))
    }
}

impl Deref for HostCopy {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for HostCopy {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Where a rank's data belong in the file of a field.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub size: [i32; 3],
    pub part: Box3,
    pub ty: Type,
}

impl Placement {
    /// Makes the file, with its header.
    pub fn create(self, path: &Path) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        file.write_all(&npy::header(self.ty, &npy::shape_of(self.size)))?;
        reserve(
            &file,
            npy::HEADER_BYTES + Box3::new([0; 3], self.size).volume() * self.ty.bytes(),
        )
    }

    /// Writes the part, and returns once it is on the disk.
    pub fn write(self, path: &Path, mut data: &[u8]) -> io::Result<()> {
        let mut file = File::options().write(true).open(path)?;
        let mut unflushed = 0;
        for (first, length) in npy::runs(self.size, self.part) {
            file.seek(SeekFrom::Start(
                npy::HEADER_BYTES as u64 + first * self.ty.bytes() as u64,
            ))?;
            let run = data
                .split_off(..length * self.ty.bytes())
                .expect("the data fill the box");
            for piece in run.chunks(FLUSHED_AT_ONCE) {
                file.write_all(piece)?;
                unflushed += piece.len();
                // Short rows share their pages with other ranks, which would dirty them again.
                if unflushed >= FLUSHED_AT_ONCE && self.part.size()[0] == self.size[0] {
                    start_flushing(&file);
                    unflushed = 0;
                }
            }
        }
        file.sync_all()
    }
}

/// Claims the space where the file system can, so that a full disk shows at once and whoever writes.
#[cfg(target_os = "linux")]
fn reserve(file: &File, bytes: usize) -> io::Result<()> {
    // SAFETY: the call takes an open descriptor and touches no memory of ours.
    let status = unsafe {
        libc::fallocate(
            std::os::fd::AsRawFd::as_raw_fd(file),
            0,
            0,
            bytes as libc::off_t,
        )
    };
    let error = io::Error::last_os_error();
    let has_no_room = matches!(
        error.raw_os_error(),
        Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG)
    );
    if status != 0 && has_no_room {
        Err(error)
    } else {
        Ok(())
    }
}

/// Lets the disk work while we fill the next pages. Errors show in the final sync.
#[cfg(target_os = "linux")]
fn start_flushing(file: &File) {
    // SAFETY: the call takes an open descriptor and touches no memory of ours.
    unsafe {
        libc::sync_file_range(
            std::os::fd::AsRawFd::as_raw_fd(file),
            0,
            0,
            libc::SYNC_FILE_RANGE_WRITE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn reserve(_: &File, _: usize) -> io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn start_flushing(_: &File) {}
