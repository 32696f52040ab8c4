//! Host memory, which costs nothing until it is touched.

use crate::backend::{Buffer, Memory};
use crate::{Error, Result};
use alfven_ir::ROW_ALIGNMENT;
use memmap2::{MmapOptions, MmapRaw};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Successive buffers start this much further into their mappings. Otherwise the same vertex of all
/// fields would fall into one set of each cache.
const STAGGER: usize = 3 * 4096 + 5 * ROW_ALIGNMENT;
const STAGGERED_POSITIONS: usize = 32;

struct Mapping {
    pages: MmapRaw,
    offset: usize,
}

// SAFETY: it owns the pages, and lends out no reference to them.
unsafe impl Memory for Mapping {
    fn bytes(&self) -> usize {
        self.pages.len() - self.offset
    }

    fn address(&self) -> u64 {
        (self.pages.as_ptr().expose_provenance() + self.offset) as u64
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.pages.as_mut_ptr().wrapping_add(self.offset))
    }
}

/// Memory full of zeros.
pub fn allocate(bytes: usize) -> Result<Buffer> {
    static BUFFERS: AtomicUsize = AtomicUsize::new(0);
    let offset = BUFFERS.fetch_add(1, Ordering::Relaxed) % STAGGERED_POSITIONS * STAGGER;
    let pages = MmapOptions::new()
        .len(bytes.saturating_add(offset).max(1))
        .map_anon()
        .map_err(|cause| {
            Error::Backend(format!("cannot allocate {bytes} bytes of memory: {cause}"))
        })?;
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        // Only advice: where it is refused, small pages serve.
        let _ = pages.advise(memmap2::Advice::HugePage);
    }
    let pages = pages.into();
    Ok(Buffer::new(Mapping { pages, offset }, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_hold_zeros() {
        for bytes in [0, 1, 5000, 5 << 20] {
            let buffer = allocate(bytes).unwrap();
            assert_eq!(buffer.address() % ROW_ALIGNMENT as u64, 0);
            let mut data = vec![1; bytes];
            super::super::download(&buffer, &mut data);
            assert!(data.iter().all(|&byte| byte == 0));
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(matches!(allocate(usize::MAX / 2), Err(Error::Backend(_))));
    }
}
