//! Copies of boxes between buffers, as every back end takes them.

use alfven_ir::Layout;

/// The corner of a box in one of a list of buffers. All numbers count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// Which buffer of the list.
    pub buffer: usize,
    /// Where the box's first element is.
    pub offset: usize,
    /// From one row to the next, and from one plane to the next.
    pub pitch: [usize; 2],
}

impl Strided {
    /// A box of a field that starts at the local vertex `corner`.
    pub fn in_field(buffer: usize, layout: &Layout, corner: [i32; 3]) -> Self {
        Strided {
            buffer,
            offset: layout.stored_at(corner),
            pitch: [layout.pitch[1], layout.pitch[2]],
        }
    }

    /// A box of this size with no gaps.
    pub fn packed(buffer: usize, offset: usize, size: [usize; 3]) -> Self {
        Strided {
            buffer,
            offset,
            pitch: [size[0], size[0] * size[1]],
        }
    }

    /// One past the last element of a box of this size, which is not empty.
    pub fn end(&self, size: [usize; 3]) -> usize {
        self.offset + size[0] + (size[1] - 1) * self.pitch[0] + (size[2] - 1) * self.pitch[1]
    }
}

/// A copy of a box that is not empty. Within one list, no copy writes what another reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxCopy {
    /// What is read.
    pub from: Strided,
    /// What is written.
    pub to: Strided,
    /// The extent along x, y and z.
    pub size: [usize; 3],
}
