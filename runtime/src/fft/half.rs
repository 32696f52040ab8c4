//! The half of the modes that is computed for a real field. The others are their complex conjugates.

use alfven_ir::Box3;

/// The modes whose index along `axis` is at most half of the grid's size. Each other mode is the conjugate of its *opposite*,
/// the mode with the negated wavenumbers.
#[derive(Clone, Copy)]
pub struct Half {
    /// The size of the whole grid.
    pub size: [i32; 3],
    /// The axes that are transformed.
    pub along: [bool; 3],
    /// The first of those axes. It is the one along which the modes are halved.
    pub axis: usize,
}

impl Half {
    /// An axis with one vertex is not transformed. If that leaves no axis, x is taken.
    pub fn new(size: [i32; 3], along: [bool; 3]) -> Self {
        let mut along = [0, 1, 2].map(|axis| along[axis] && size[axis] > 1);
        let axis = along.iter().position(|&is_along| is_along).unwrap_or(0);
        along[axis] = true;
        Half { size, along, axis }
    }

    pub fn axes(self) -> Vec<usize> {
        (0..3).filter(|&axis| self.along[axis]).collect()
    }

    fn between(self, start: i32, end: i32) -> Box3 {
        let mut part = Box3::new([0; 3], self.size);
        (part.start[self.axis], part.end[self.axis]) = (start, end);
        part
    }

    pub fn modes(self) -> Box3 {
        self.between(0, self.size[self.axis] / 2 + 1)
    }

    /// The modes outside this half.
    pub fn rest(self) -> Box3 {
        self.between(self.size[self.axis] / 2 + 1, self.size[self.axis])
    }

    /// The modes of this half whose opposites lie in `rest`.
    pub fn paired(self) -> Box3 {
        self.between(1, (self.size[self.axis] + 1) / 2)
    }
}
