//! The half of the modes that is computed for a real field. The others are their complex conjugates.

use alfven_ir::Box3;

/// The modes up to the middle of one axis. Each other mode is the conjugate of its *opposite*, whose
/// wavenumbers are the negatives of its own.
#[derive(Clone, Copy)]
pub struct Half {
    /// Of the whole grid.
    pub size: [i32; 3],
    /// The axes that are transformed.
    pub along: [bool; 3],
    /// The first of those.
    pub axis: usize,
}

impl Half {
    /// An axis with one vertex is left as it is, unless there is no other.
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

    /// The other modes.
    pub fn rest(self) -> Box3 {
        self.between(self.size[self.axis] / 2 + 1, self.size[self.axis])
    }

    /// The opposites of the other modes.
    pub fn paired(self) -> Box3 {
        self.between(1, (self.size[self.axis] + 1) / 2)
    }
}
