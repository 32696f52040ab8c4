//! Memory that a back end owns.

use std::sync::Arc;

/// One allocation, freed when dropped.
pub trait Memory: Send + Sync {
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

impl Buffer {
    /// The whole of an allocation of `len` bytes.
    pub fn new(memory: impl Memory + 'static, len: usize) -> Self {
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
