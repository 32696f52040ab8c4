//! Which ghosts of a field a kernel reads.
//!
//! The ghosts around a box form 26 *segments*: 6 faces, 12 edges and 8 corners.

use alfven_ir::{Box3, Offset};

/// The direction of each of the 26 ghost segments, with the interior in the middle.
const DIRECTIONS: Box3 = Box3::new([-1; 3], [2; 3]);

/// For each ghost segment, how many layers are needed along each axis that leads to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    /// In the order of [`DIRECTIONS`]; all zero for a segment that is not needed.
    layers: [[u8; 3]; 27],
}

impl Reach {
    /// What taps at these offsets read when they run over the whole interior.
    pub fn of_offsets(offsets: impl IntoIterator<Item = Offset>) -> Self {
        let mut reach = Self::default();
        for offset in offsets.into_iter().map(|offset| offset.map(i32::from)) {
            reach = reach.union(&Self::from_fn(|direction| {
                let is_read =
                    (0..3).all(|axis| [0, offset[axis].signum()].contains(&direction[axis]));
                is_read.then(|| offset.map(i32::abs))
            }));
        }
        reach
    }

    /// Every ghost.
    pub fn full(ghosts: [i32; 3]) -> Self {
        Self::from_fn(|direction| {
            (0..3)
                .all(|axis| direction[axis] == 0 || ghosts[axis] > 0)
                .then_some(ghosts)
        })
    }

    fn from_fn(mut layers: impl FnMut([i32; 3]) -> Option<[i32; 3]>) -> Self {
        let mut reach = Self::default();
        for (slot, direction) in reach.layers.iter_mut().zip(DIRECTIONS.points()) {
            let layers = layers(direction).unwrap_or_default();
            *slot = std::array::from_fn(|axis| (layers[axis] * direction[axis].abs()) as u8);
        }
        reach
    }

    /// The ghosts that either of the two needs.
    pub fn union(mut self, other: &Self) -> Self {
        let pairs = self
            .layers
            .as_flattened_mut()
            .iter_mut()
            .zip(other.layers.as_flattened());
        pairs.for_each(|(own, &other)| *own = other.max(*own));
        self
    }

    /// Whether it includes all of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.union(other) == *self
    }

    /// The segments that `present` does not cover.
    pub fn beyond(mut self, present: &Self) -> Self {
        for (layers, present) in self.layers.iter_mut().zip(&present.layers) {
            if (0..3).all(|axis| layers[axis] <= present[axis]) {
                *layers = [0; 3];
            }
        }
        self
    }

    /// Whether no ghost is needed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether any ghost in a direction is needed.
    pub(crate) fn has(&self, [x, y, z]: [i32; 3]) -> bool {
        self.layers[(13 + x + 3 * y + 9 * z) as usize] != [0; 3]
    }

    /// What is left to fetch when the kernel wraps its own loads along `axes`.
    pub fn wrapped(mut self, axes: [bool; 3]) -> Self {
        for (layers, direction) in self.layers.iter_mut().zip(DIRECTIONS.points()) {
            if (0..3).any(|axis| axes[axis] && direction[axis] != 0) {
                *layers = [0; 3];
            }
        }
        self
    }

    /// The segments that lie beyond an end of one of these axes.
    pub(crate) fn across(&self, axes: [bool; 3]) -> Self {
        self.beyond(&self.wrapped(axes))
    }

    /// The most layers needed below and above the interior along an axis.
    pub fn depth(&self, axis: usize) -> [i32; 2] {
        [-1, 1].map(|side| {
            let on_side = self
                .layers
                .iter()
                .zip(DIRECTIONS.points())
                .filter(|(_, direction)| direction[axis] == side);
            on_side
                .map(|(layers, _)| layers[axis].into())
                .max()
                .unwrap_or(0)
        })
    }

    /// The needed ghosts around `interior`, a box for each segment.
    pub fn segments(&self, interior: Box3) -> impl Iterator<Item = Box3> {
        let needed = self
            .layers
            .iter()
            .zip(DIRECTIONS.points())
            .filter(|(layers, _)| **layers != [0; 3]);
        needed.map(move |(layers, direction)| {
            let mut segment = interior;
            for axis in 0..3 {
                let (start, end, layers) = (
                    interior.start[axis],
                    interior.end[axis],
                    i32::from(layers[axis]),
                );
                (segment.start[axis], segment.end[axis]) = match direction[axis] {
                    -1 => (start - layers, start),
                    0 => (start, end),
                    _ => (end, end + layers),
                };
            }
            segment
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERIOR: Box3 = Box3::new([0; 3], [8; 3]);

    #[test]
    fn the_shell_is_26_segments() {
        let volumes: Vec<_> = Reach::full([3; 3])
            .segments(INTERIOR)
            .map(|segment| segment.volume())
            .collect();
        let count = |volume| volumes.iter().filter(|&&other| other == volume).count();
        assert_eq!(
            [count(3 * 64), count(9 * 8), count(27), volumes.len()],
            [6, 12, 8, 26]
        );
        assert_eq!(Reach::full([3, 3, 0]).segments(INTERIOR).count(), 8);
        assert_eq!(
            Reach::full([3; 3])
                .wrapped([true, true, false])
                .segments(INTERIOR)
                .count(),
            2
        );
    }

    #[test]
    fn only_what_taps_reach_is_needed() {
        let upwind = Reach::of_offsets([[-2, 0, 0], [-1, 0, 0], [0, 0, 0]]);
        assert_eq!(
            upwind.segments(INTERIOR).collect::<Vec<_>>(),
            [Box3::new([-2, 0, 0], [0, 8, 8])]
        );
        assert_eq!(upwind.depth(0), [2, 0]);
        let diagonal = Reach::of_offsets([[1, 1, 0]]);
        assert_eq!(
            diagonal
                .segments(INTERIOR)
                .map(|segment| segment.volume())
                .collect::<Vec<_>>(),
            [64, 64, 8]
        );
        assert!(Reach::full([1; 3]).covers(&diagonal) && !Reach::full([1; 3]).covers(&upwind));
        assert!(Reach::of_offsets([[0; 3]]).is_empty());
    }
}
