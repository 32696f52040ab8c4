//! Memory that a back end owns.

use std::sync::Arc;

/// One allocation, freed when dropped.
///
/// # Safety
/// Back ends read and write through what it hands out. So the methods must always give the same answers,
/// and as long as it lives, [`Memory::bytes`] bytes from the address, and from the pointer if there is one,
/// must be valid to read and write from any thread, with no Rust reference to them.
pub unsafe trait Memory: Send + Sync {
    /// Its size.
    fn bytes(&self) -> usize;

    /// Where it starts, for the back end's kernels. It is a multiple of [`alfven_ir::ROW_ALIGNMENT`].
    fn address(&self) -> u64;

    /// Where it starts for the host, if the host can reach it.
    fn host_pointer(&self) -> Option<*mut u8>;
}

/// A range of bytes in an allocation, which it keeps alive. A clone is the same bytes.
#[derive(Clone)]
pub struct Buffer {
    memory: Arc<dyn Memory>,
    offset: usize,
    len: usize,
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} bytes at {:#x}", self.len, self.address())
    }
}

impl Buffer {
    /// The first `len` bytes of an allocation. Panics if it has fewer.
    pub fn new(memory: impl Memory + 'static, len: usize) -> Self {
        assert!(len <= memory.bytes(), "a buffer leaves its allocation");
        Buffer {
            memory: Arc::new(memory),
            offset: 0,
            len,
        }
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The `len` bytes from `offset` on. Panics if they are not all inside.
    pub fn slice(&self, offset: usize, len: usize) -> Buffer {
        assert!(
            offset <= self.len && len <= self.len - offset,
            "a slice leaves its buffer"
        );
        Buffer {
            memory: self.memory.clone(),
            offset: self.offset + offset,
            len,
        }
    }

    /// See [`Memory::address`].
    pub fn address(&self) -> u64 {
        self.memory.address() + self.offset as u64
    }

    /// See [`Memory::host_pointer`].
    pub fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.memory.host_pointer()?.wrapping_add(self.offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Empty;

    // SAFETY: it has no bytes.
    unsafe impl Memory for Empty {
        fn bytes(&self) -> usize {
            0
        }

        fn address(&self) -> u64 {
            0
        }

        fn host_pointer(&self) -> Option<*mut u8> {
            None
        }
    }

    #[test]
    #[should_panic = "leaves its allocation"]
    fn a_buffer_cannot_be_longer_than_its_memory() {
        Buffer::new(Empty, 1);
    }
}
