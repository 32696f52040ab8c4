//! Parts of the grid.

use crate::engine::Selection;
use crate::{Error, Result};
use alfven_ir::Box3;
use alfven_step::Grid;
use std::array::from_fn;
use std::ops::{BitOr, Range};

/// A half-open box of vertices, in x, y, z order.
///
/// Indices are those of the language's `globalVertexIdx`. They count ghosts, so with a ghost width of 3
/// the interior starts at `[3, 3, 3]`. Three ranges convert into a box: `[3..10, 3..10, 5..6]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The first vertex inside.
    pub start: [usize; 3],
    /// One past the last.
    pub end: [usize; 3],
}

impl Region {
    /// The shape of an array that holds it: `[nz, ny, nx]`, so that x is fastest.
    pub fn shape(&self) -> [usize; 3] {
        [2, 1, 0].map(|axis| self.end[axis].saturating_sub(self.start[axis]))
    }

    pub(crate) fn of(region: Box3) -> Self {
        let unsigned = |corner: [i32; 3]| corner.map(|index| index as usize);
        Region {
            start: unsigned(region.start),
            end: unsigned(region.end),
        }
    }

    /// The same box, if it lies in the grid.
    pub(crate) fn inside(self, grid: &Grid) -> Result<Box3> {
        let Region { start, end } = self;
        let limit = Region::of(grid.padded()).end;
        if !(0..3).all(|axis| start[axis] <= end[axis] && end[axis] <= limit[axis]) {
            return Err(Error::Invalid(format!(
                "the box from {start:?} to {end:?} does not lie in the grid, which with its ghosts runs from [0, 0, 0] to {limit:?}"
            )));
        }
        Ok(Box3::new(
            start.map(|index| index as i32),
            end.map(|index| index as i32),
        ))
    }
}

impl From<[Range<usize>; 3]> for Region {
    fn from(ranges: [Range<usize>; 3]) -> Self {
        Region {
            start: from_fn(|axis| ranges[axis].start),
            end: from_fn(|axis| ranges[axis].end),
        }
    }
}

/// The vertices that a copy reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Part {
    /// A box.
    Box(Region),
    /// Consecutive vertices of the grid with its ghosts, x fastest. As an array it has the shape `[1, 1, count]`.
    Run {
        /// The first, as x, y, z.
        start: [usize; 3],
        /// How many.
        count: usize,
    },
}

impl<R: Into<Region>> From<R> for Part {
    fn from(region: R) -> Self {
        Part::Box(region.into())
    }
}

impl Part {
    /// The shape of an array that holds it.
    pub fn shape(&self) -> [usize; 3] {
        match *self {
            Part::Box(region) => region.shape(),
            Part::Run { count, .. } => [1, 1, count],
        }
    }

    /// Its vertices, if they lie in the grid.
    pub(super) fn inside(self, grid: &Grid) -> Result<Selection> {
        let (start, count) = match self {
            Part::Box(region) => return region.inside(grid).map(Selection::of_box),
            Part::Run { start, count } => (start, count),
        };
        let (padded, size) = (grid.padded(), Region::of(grid.padded()).end);
        let first = (0..3)
            .all(|axis| start[axis] < size[axis])
            .then(|| start[0] + size[0] * (start[1] + size[1] * start[2]));
        match first {
            Some(first) if count <= padded.volume() - first => {
                Ok(Selection::of_run(padded, first, count))
            }
            _ => Err(Error::Invalid(format!(
                "a run of {count} vertices from {start:?} does not lie in the grid, which with its ghosts has the size {size:?}"
            ))),
        }
    }
}

/// A set of faces of the whole grid. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Faces(pub(super) alfven_ir::Faces);

macro_rules! faces {
    ($($name:ident = $bits:literal: $doc:literal,)*) => {
        impl Faces {$(
            #[doc = $doc]
            pub const $name: Faces = Faces(alfven_ir::Faces($bits));
        )*}
    };
}

faces! {
    X_TOP = 1: "The high end of x.",
    X_BOT = 2: "The low end of x.",
    Y_TOP = 4: "The high end of y.",
    Y_BOT = 8: "The low end of y.",
    Z_TOP = 16: "The high end of z.",
    Z_BOT = 32: "The low end of z.",
    X = 3: "Both ends of x.",
    Y = 12: "Both ends of y.",
    Z = 48: "Both ends of z.",
    ALL = 63: "All six.",
}

impl BitOr for Faces {
    type Output = Faces;

    fn bitor(self, other: Faces) -> Faces {
        Faces(alfven_ir::Faces(self.0.0 | other.0.0))
    }
}

/// The sign with which a wall mirrors a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parity {
    /// A ghost equals its mirror image.
    Symmetric,
    /// A ghost is minus its mirror image.
    Antisymmetric,
}
