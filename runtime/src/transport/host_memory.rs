//! Host memory that the other processes of a node can map.
//!
//! A segment is an anonymous file, which others open through its owner's `/proc` entry. So it has no
//! name that two jobs could share, only its user can open it, and it cannot outlive its job.

use crate::backend::{Buffer, Memory};
use crate::{Error, Result};
use memmap2::MmapRaw;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// How another process finds a segment.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct SegmentAddress {
    path: String,
    /// Tells the segment from whatever a process with the same id in another container has open.
    label: String,
}

struct SharedMapping(MmapRaw);

// SAFETY: it owns the mapping, whose file never shrinks, and lends out no reference to it.
unsafe impl Memory for SharedMapping {
    fn bytes(&self) -> usize {
        self.0.len()
    }

    fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.0.as_mut_ptr())
    }
}

/// Zeroed memory, which others can open for as long as the file is kept.
///
/// `huge_pages` takes reserved huge pages if there are enough, and otherwise asks for transparent ones.
pub(super) fn create(
    bytes: usize,
    key: u64,
    huge_pages: bool,
) -> Result<(Buffer, File, SegmentAddress)> {
    let label = format!("alfven-{key:016x}");
    let reserved =
        huge_pages.then(|| map_new(&label, bytes.next_multiple_of(HUGE_PAGE_BYTES), true));
    let (mapping, file) = reserved
        .and_then(io::Result::ok)
        .map_or_else(|| map_new(&label, bytes, false), Ok)
        .map_err(Error::io(format!(
            "cannot make {bytes} bytes of shared memory"
        )))?;
    #[cfg(target_os = "linux")]
    if huge_pages {
        // Only advice: a kernel that declines it gives small pages.
        let _ = mapping.advise(memmap2::Advice::HugePage);
    }
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    Ok((
        Buffer::new(SharedMapping(mapping), bytes),
        file,
        SegmentAddress { path, label },
    ))
}

#[cfg(target_os = "linux")]
fn map_new(label: &str, bytes: usize, huge_pages: bool) -> io::Result<(MmapRaw, File)> {
    use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
    let mut flags = MemfdFlags::CLOEXEC;
    flags.set(MemfdFlags::HUGETLB, huge_pages);
    let file = File::from(memfd_create(label, flags)?);
    // Reserving the pages now makes a shortage an error here, not a bus error in some later step.
    let reserve = || fallocate(&file, FallocateFlags::empty(), 0, bytes.max(1) as u64);
    rustix::io::retry_on_intr(reserve)?;
    Ok((MmapRaw::map_raw(&file)?, file))
}

#[cfg(not(target_os = "linux"))]
fn map_new(_: &str, _: usize, _: bool) -> io::Result<(MmapRaw, File)> {
    Err(io::Error::other("it needs Linux"))
}

pub(super) fn open(address: &SegmentAddress, bytes: usize) -> Result<Buffer> {
    let map = || {
        if !std::fs::read_link(&address.path)?
            .to_string_lossy()
            .contains(&address.label)
        {
            return Err(io::Error::other("it belongs to another process"));
        }
        let mapping =
            MmapRaw::map_raw(&File::options().read(true).write(true).open(&address.path)?)?;
        if mapping.len() < bytes {
            return Err(io::Error::other("it is too small"));
        }
        Ok(Buffer::new(SharedMapping(mapping), bytes))
    };
    map().map_err(Error::io(format!(
        "cannot open the shared memory at {}",
        address.path
    )))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_segment_is_seen_through_a_second_mapping_until_its_file_closes() {
        for huge_pages in [false, true] {
            let (own, file, address) = create(5000, 7 + u64::from(huge_pages), huge_pages).unwrap();
            let mapped = open(&address, 5000).unwrap();
            assert_ne!(own.address(), mapped.address());
            crate::backend::host::upload(&[42], &own.slice(4999, 1));
            let mut seen = [0];
            crate::backend::host::download(&mapped.slice(4999, 1), &mut seen);
            assert_eq!(seen, [42]);
            assert!(
                open(
                    &SegmentAddress {
                        label: "alfven-other".into(),
                        ..address.clone()
                    },
                    5000
                )
                .is_err()
            );
            assert!(open(&address, 1 << 30).is_err());
            drop(file);
            assert!(open(&address, 5000).is_err());
        }
    }
}
