//! Memory that holds machine code. It is written first and then made executable, and never both at once.

use memmap2::{Mmap, MmapMut};
use std::io;

/// Each piece starts on a line of the cache.
const ALIGNMENT: usize = 64;

/// Pieces of code in one mapping, so that many small ones share a page.
pub struct Executable {
    pages: Mmap,
    starts: Vec<usize>,
}

impl Executable {
    pub fn new(pieces: &[&[u8]]) -> io::Result<Self> {
        let (mut starts, mut end) = (Vec::new(), 0_usize);
        for piece in pieces {
            starts.push(end);
            end = (end + piece.len()).next_multiple_of(ALIGNMENT);
        }
        let mut pages = MmapMut::map_anon(end.max(1))?;
        for (piece, &start) in pieces.iter().zip(&starts) {
            pages[start..][..piece.len()].copy_from_slice(piece);
        }
        let pages = pages.make_exec()?;
        #[cfg(all(target_arch = "aarch64", unix))]
        publish(&pages);
        Ok(Executable { pages, starts })
    }

    /// Where a piece starts.
    pub fn start(&self, piece: usize) -> *const u8 {
        self.pages[self.starts[piece]..].as_ptr()
    }
}

/// On Arm the instruction cache does not see by itself what was written as data.
#[cfg(all(target_arch = "aarch64", unix))]
fn publish(code: &[u8]) {
    unsafe extern "C" {
        #[cfg(target_vendor = "apple")]
        fn sys_icache_invalidate(start: *const u8, len: usize);
        #[cfg(not(target_vendor = "apple"))]
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // SAFETY: the bytes are mapped, and neither function changes them.
    unsafe {
        #[cfg(target_vendor = "apple")]
        sys_icache_invalidate(code.as_ptr(), code.len());
        #[cfg(not(target_vendor = "apple"))]
        __clear_cache(code.as_ptr(), code.as_ptr_range().end);
    }
}
