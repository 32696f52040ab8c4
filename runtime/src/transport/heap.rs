//! A rank's *heap* is one allocation that holds the inboxes of all its links, so that a peer has only one thing to map.

use crate::backend::Buffer;
use crate::{Error, Result};

/// Pieces start on this many bytes, as all buffers do, and are at least as long.
pub(super) const GRANULE: usize = alfven_ir::ROW_ALIGNMENT;

/// Where consecutive pieces lie in a heap. The heap is sized from them, so it cannot run out.
///
/// Subdomains differ in size, so peers are told their offsets and never assume their own.
pub(super) struct Pieces {
    /// One more than there are pieces.
    offsets: Vec<usize>,
}

impl Pieces {
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut offsets = vec![0];
        for length in lengths {
            offsets.push(offsets[offsets.len() - 1] + rounded(length));
        }
        Self { offsets }
    }

    pub fn bytes(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    pub fn offset(&self, piece: usize) -> usize {
        self.offsets[piece]
    }

    pub fn cut(&self, heap: &Buffer, piece: usize) -> Buffer {
        heap.slice(
            self.offsets[piece],
            self.offsets[piece + 1] - self.offsets[piece],
        )
    }
}

pub(super) fn rounded(length: usize) -> usize {
    length.max(1).next_multiple_of(GRANULE)
}

/// Refuses, before allocating, what the user's limit or the device cannot hold.
pub(super) fn check_room(needed: usize, limit: Option<usize>, free_memory: u64) -> Result<()> {
    let (available, bound) = match limit {
        Some(limit) if needed > limit => (limit as u64, "the heap limit allows"),
        // Zero stands for a system that does not tell.
        _ if free_memory > 0 && needed as u64 > free_memory => (free_memory, "free memory is"),
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!(
        "the exchange buffers need {needed} bytes, but {bound} {available}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_consecutive_and_aligned() {
        let pieces = Pieces::new([1, 0, 300, 5 << 30]);
        assert_eq!(
            [0, 1, 2, 3].map(|piece| pieces.offset(piece)),
            [0, 128, 256, 640]
        );
        assert_eq!(pieces.bytes(), 640 + (5 << 30));
    }

    #[test]
    fn a_heap_larger_than_free_memory_is_refused() {
        let refusal = check_room(4096, None, 1000).unwrap_err().to_string();
        assert!(
            refusal.contains("4096") && refusal.contains("1000"),
            "{refusal}"
        );
        assert!(check_room(1000, Some(1000), 1000).is_ok());
    }
}
