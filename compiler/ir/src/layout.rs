//! Where the vertices of a subdomain lie in a buffer.

use crate::{Box3, Offset, Precision, Type};
use serde::{Deserialize, Serialize};

/// Every buffer, and every interior row in it, starts on a multiple of this many bytes.
pub const ROW_ALIGNMENT: usize = 128;

/// The storage that all fields of a subdomain share. Sizes and offsets count elements.
///
/// At least [`ROW_ALIGNMENT`] bytes lie before the first interior row and after the last vertex, so
/// that a vector or a 16-byte copy may overhang a row. That, and the alignment of rows, holds for elements
/// of the precision that it was made for. Narrower fields have the same indices, and so fewer bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// The size of the interior.
    pub interior: [i32; 3],
    /// The ghost layers on each side; 0 along an inactive axis.
    pub ghosts: [i32; 3],
    /// The layers beyond the ghosts, which only fused launches use. Their local indices lie outside the padded box.
    pub margin: [i32; 3],
    /// From a vertex to the next along each axis. Along x it is 1.
    pub pitch: [usize; 3],
    /// Where the local vertex (0, 0, 0) lies.
    pub origin: usize,
    /// The length of a buffer.
    pub len: usize,
}

impl Layout {
    /// The layout, or none if its indices or its size in bytes would overflow.
    pub fn new(interior: [i32; 3], ghosts: [i32; 3], precision: Precision) -> Option<Self> {
        Layout::with_margin(interior, ghosts, [0; 3], precision)
    }

    /// The same with more layers beyond the ghosts.
    pub fn with_margin(
        interior: [i32; 3],
        ghosts: [i32; 3],
        margin: [i32; 3],
        precision: Precision,
    ) -> Option<Self> {
        let (line, depth) = (ROW_ALIGNMENT / precision.bytes(), |axis: usize| {
            ghosts[axis] + margin[axis]
        });
        let padded =
            |axis: usize| usize::try_from(interior[axis].checked_add(2 * depth(axis))?).ok();
        // A row of one vertex is not worth aligning.
        let row = if padded(0)? == 1 {
            1
        } else {
            padded(0)?.next_multiple_of(line)
        };
        let plane = row.checked_mul(padded(1)?)?;
        let first = (depth(0).max(1) as usize).next_multiple_of(line) - depth(0) as usize;
        let len = plane.checked_mul(padded(2)?)?.checked_add(first + line)?;
        let origin =
            first + margin[0] as usize + margin[1] as usize * row + margin[2] as usize * plane;
        isize::try_from(len.checked_mul(precision.bytes())?).ok()?;
        Some(Layout {
            interior,
            ghosts,
            margin,
            pitch: [1, row, plane],
            origin,
            len,
        })
    }

    /// The size of a buffer of such elements.
    pub fn bytes(&self, element: Type) -> usize {
        // A CPU may read a whole register from the last vertex, of which halves fill only a part.
        let slack = if element == Type::F16 {
            ROW_ALIGNMENT / 2
        } else {
            0
        };
        self.len * element.bytes() + slack
    }

    /// The size with ghosts.
    pub fn padded(&self) -> [i32; 3] {
        std::array::from_fn(|axis| self.interior[axis] + 2 * self.ghosts[axis])
    }

    /// The interior vertices.
    pub fn interior_box(&self) -> Box3 {
        Box3 {
            start: self.ghosts,
            end: std::array::from_fn(|axis| self.ghosts[axis] + self.interior[axis]),
        }
    }

    /// All vertices.
    pub fn padded_box(&self) -> Box3 {
        Box3 {
            start: [0; 3],
            end: self.padded(),
        }
    }

    /// Where a local vertex lies, if there is such a vertex.
    pub fn index(&self, vertex: [i32; 3]) -> Option<usize> {
        self.padded_box()
            .contains(vertex)
            .then(|| self.stored_at(vertex))
    }

    /// Where a local vertex, or one of the margin, lies.
    pub fn stored_at(&self, vertex: [i32; 3]) -> usize {
        let steps = (0..3).map(|axis| vertex[axis] as isize * self.pitch[axis] as isize);
        self.origin.wrapping_add_signed(steps.sum())
    }
}

/// All that a back end may build into its code about the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Geometry {
    /// The storage.
    pub layout: Layout,
    /// The periodic axes along which the subdomain is its own neighbour, and whose ghosts the back
    /// end looks after, by wrapping its taps or by storing images.
    pub wrap: [bool; 3],
}

impl Geometry {
    /// The vertex that a tap reads, when taps wrap.
    pub fn tapped(&self, vertex: [i32; 3], offset: Offset) -> [i32; 3] {
        std::array::from_fn(|axis| {
            let (ghosts, moved) = (
                self.layout.ghosts[axis],
                vertex[axis] + i32::from(offset[axis]),
            );
            match (ghosts, self.wrap[axis]) {
                (0, _) => vertex[axis],
                (_, true) => (moved - ghosts).rem_euclid(self.layout.interior[axis]) + ghosts,
                (_, false) => moved,
            }
        })
    }
}
