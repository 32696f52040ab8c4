//! Boxes of grid points.

use serde::{Deserialize, Serialize};

/// A half-open box of grid points. Every triple is in x, y, z order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Box3 {
    /// The first point inside.
    pub start: [i32; 3],
    /// One past the last point inside.
    pub end: [i32; 3],
}

impl Box3 {
    /// The box `[start, end)`. It is empty if `end` does not exceed `start` on some axis.
    pub const fn new(start: [i32; 3], end: [i32; 3]) -> Self {
        Self { start, end }
    }

    /// Points along each axis, never negative.
    pub fn size(&self) -> [i32; 3] {
        std::array::from_fn(|axis| (self.end[axis] - self.start[axis]).max(0))
    }

    /// The number of points.
    pub fn volume(&self) -> usize {
        self.size().iter().map(|&points| points as usize).product()
    }

    /// Whether the box holds no point.
    pub fn is_empty(&self) -> bool {
        self.size().contains(&0)
    }

    /// The points in both boxes, which may be none.
    pub fn intersect(&self, other: &Self) -> Self {
        Self {
            start: std::array::from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: std::array::from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// The same box, moved by `offset`.
    pub fn shifted(&self, offset: [i32; 3]) -> Self {
        Self {
            start: std::array::from_fn(|axis| self.start[axis] + offset[axis]),
            end: std::array::from_fn(|axis| self.end[axis] + offset[axis]),
        }
    }

    /// Whether `point` lies inside.
    pub fn contains(&self, point: [i32; 3]) -> bool {
        (0..3).all(|axis| (self.start[axis]..self.end[axis]).contains(&point[axis]))
    }

    /// Every point, x fastest.
    pub fn points(&self) -> impl Iterator<Item = [i32; 3]> + use<> {
        let Self { start, end } = *self;
        (start[2]..end[2]).flat_map(move |z| {
            (start[1]..end[1]).flat_map(move |y| (start[0]..end[0]).map(move |x| [x, y, z]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn disjoint_boxes_meet_in_nothing() {
        let common = Box3::new([0; 3], [2; 3]).intersect(&Box3::new([3, 3, 0], [5; 3]));
        assert!(common.is_empty());
        assert_eq!((common.volume(), common.points().count()), (0, 0));
    }

    #[test]
    fn volume_passes_32_bits() {
        assert_eq!(Box3::new([0; 3], [1300; 3]).volume(), 2_197_000_000);
    }

    #[test]
    fn points_run_along_x_first() {
        let points: Vec<_> = Box3::new([0; 3], [2, 2, 1])
            .shifted([1, 0, 5])
            .points()
            .collect();
        assert_eq!(points, [[1, 0, 5], [2, 0, 5], [1, 1, 5], [2, 1, 5]]);
    }
}
