//! Global memory.

use std::ops::Range;

use super::Trap;

/// Buffers lie this far apart, so that no stray index reaches a neighbour.
const SPACING: u64 = 1 << 40;

/// The global memory of a simulated device: buffers, each at an address of its own.
#[derive(Debug, Default)]
pub struct Memory {
    buffers: Vec<Option<Vec<u8>>>,
}

impl Memory {
    /// Adds a buffer and returns its address, which is aligned for any use.
    pub fn alloc(&mut self, contents: Vec<u8>) -> u64 {
        self.buffers.push(Some(contents));
        self.buffers.len() as u64 * SPACING
    }

    /// Removes the buffer at `address`, and returns its contents. The address is never used again.
    pub fn free(&mut self, address: u64) -> Option<Vec<u8>> {
        self.buffers.get_mut(locate(address).0)?.take()
    }

    /// The `len` bytes at `address`.
    pub fn bytes(&self, address: u64, len: usize) -> Result<&[u8], Trap> {
        let (index, offset) = locate(address);
        let Some(Some(buffer)) = self.buffers.get(index) else {
            return Err(Trap::Unmapped(address));
        };
        Ok(&buffer[range("a buffer", offset, len, buffer.len())?])
    }

    /// The `len` bytes at `address`, to be changed.
    pub fn bytes_mut(&mut self, address: u64, len: usize) -> Result<&mut [u8], Trap> {
        let (index, offset) = locate(address);
        let Some(Some(buffer)) = self.buffers.get_mut(index) else {
            return Err(Trap::Unmapped(address));
        };
        let range = range("a buffer", offset, len, buffer.len())?;
        Ok(&mut buffer[range])
    }
}

/// The nearest buffer, and the offset from its start.
fn locate(address: u64) -> (usize, i64) {
    let slot = address.wrapping_add(SPACING / 2) / SPACING;
    (
        (slot as usize).wrapping_sub(1),
        address.wrapping_sub(slot * SPACING) as i64,
    )
}

/// The indices of `bytes` bytes from `offset` on, if they are within `size`.
pub(super) fn range(
    space: &'static str,
    offset: i64,
    bytes: usize,
    size: usize,
) -> Result<Range<usize>, Trap> {
    match usize::try_from(offset) {
        Ok(start) if start + bytes <= size => Ok(start..start + bytes),
        _ => Err(Trap::OutOfBounds {
            space,
            offset,
            bytes,
            size,
        }),
    }
}
