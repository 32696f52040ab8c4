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

    /// The same place, counted in smaller elements of which `parts` make one. That lets one list copy boxes of several
    /// widths.
    pub fn in_parts(self, parts: usize) -> Self {
        Strided {
            offset: self.offset * parts,
            pitch: self.pitch.map(|pitch| pitch * parts),
            ..self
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

impl BoxCopy {
    /// Its low and its high part along an axis.
    pub fn halves(self, axis: usize) -> [Self; 2] {
        let (mut low, mut high) = (self, self);
        low.size[axis] /= 2;
        high.size[axis] -= low.size[axis];
        for corner in [&mut high.from, &mut high.to] {
            corner.offset += low.size[axis] * [1, corner.pitch[0], corner.pitch[1]][axis];
        }
        [low, high]
    }
}
