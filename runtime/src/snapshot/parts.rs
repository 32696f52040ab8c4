//! One rank's part of a field: its copy on the host, and its way into a file that all ranks share.

use super::checksum;
use crate::{Error, Result, npy};
use alfven_ir::{Box3, Type};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

/// How much is summed and then written, while it is in the cache.
const PIECE_BYTES: usize = 512 << 10;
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

    /// Writes the part of each of these files in `folder`, and returns its shares of their checksums.
    pub fn write_all(self, folder: &Path, files: Vec<(String, HostCopy)>) -> Result<Vec<u64>> {
        let failed = |path: &Path| Error::io(format!("cannot write {}", path.display()));
        let sync = |(file, path): (File, PathBuf)| file.sync_all().map_err(failed(&path));
        let (mut shares, mut unsynced) = (Vec::new(), None);
        for (name, mut data) in files {
            let path = folder.join(name);
            let (share, file) = self.write(&path, &mut data).map_err(failed(&path))?;
            shares.push(share);
            // Waiting for the file before, and not for this one, keeps the disk busy.
            unsynced.replace((file, path)).map_or(Ok(()), sync)?;
        }
        unsynced.map_or(Ok(()), sync).map(|()| shares)
    }

    /// Writes the part. Returns its share of the checksum, and the file, which has yet to be synced.
    fn write(self, path: &Path, mut data: &mut [u8]) -> io::Result<(u64, File)> {
        let mut file = File::options().write(true).open(path)?;
        let (bytes, mut share, mut unflushed) = (self.ty.bytes(), 0u64, 0);
        for (first, length) in npy::runs(self.size, self.part) {
            file.seek(SeekFrom::Start(
                npy::HEADER_BYTES as u64 + first * bytes as u64,
            ))?;
            let run = data
                .split_off_mut(..length * bytes)
                .expect("the data fill the box");
            for (first, piece) in (first..)
                .step_by(PIECE_BYTES / bytes)
                .zip(run.chunks_mut(PIECE_BYTES))
            {
                checksum::unify_nans(piece, self.ty);
                share = share.wrapping_add(checksum::of_run(first, piece, self.ty));
                file.write_all(piece)?;
                unflushed += piece.len();
                // Short rows share their pages with other ranks, which would dirty them again.
                if unflushed >= FLUSHED_AT_ONCE && self.part.size()[0] == self.size[0] {
                    start_flushing(&file);
                    unflushed = 0;
                }
            }
        }
        Ok((share, file))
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
