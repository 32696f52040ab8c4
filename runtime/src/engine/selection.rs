//! Parts of the grid, and where their vertices lie when they are packed.

use crate::backend::Strided;
use alfven_ir::Box3;
use std::array::from_fn;

/// Some vertices of the grid, in global indices and in a definite order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Selection {
    /// The vertices of each, x fastest, follow those of the one before.
    pub(super) boxes: Vec<Box3>,
}

pub(super) fn unsigned(size: [i32; 3]) -> [usize; 3] {
    size.map(|points| points as usize)
}

impl Selection {
    /// The vertices of a box.
    pub fn of_box(region: Box3) -> Self {
        Selection {
            boxes: Vec::from_iter((!region.is_empty()).then_some(region)),
        }
    }

    /// `count` consecutive vertices of a box, from number `first` on: the rest of a row, the rest of a
    /// plane, whole planes, whole rows, and the start of a row.
    pub fn of_run(within: Box3, mut first: usize, count: usize) -> Self {
        let (size, end, mut boxes) = (unsigned(within.size()), first + count, Vec::new());
        let strides = [1, size[0], size[0] * size[1]];
        while first < end {
            let corner: [usize; 3] = from_fn(|axis| first / strides[axis] % size[axis]);
            let fits =
                |&axis: &usize| first.is_multiple_of(strides[axis]) && end - first >= strides[axis];
            let along = (0..3).rfind(fits).expect("one vertex always fits");
            let length = ((end - first) / strides[along]).min(size[along] - corner[along]);
            let extent = |axis: usize| {
                if axis < along {
                    size[axis]
                } else if axis == along {
                    length
                } else {
                    1
                }
            };
            let piece = Box3::new(
                corner.map(|index| index as i32),
                from_fn(|axis| (corner[axis] + extent(axis)) as i32),
            );
            boxes.push(piece.shifted(within.start));
            first += piece.volume();
        }
        Selection { boxes }
    }

    /// All vertices of a box, in order, as runs of at most `most`.
    pub fn runs_of(region: Box3, most: usize) -> impl Iterator<Item = Self> {
        let volume = region.volume();
        let firsts = (0..volume).step_by(most);
        firsts.map(move |first| Self::of_run(region, first, most.min(volume - first)))
    }

    /// Its boxes, in order.
    pub fn into_boxes(self) -> Vec<Box3> {
        self.boxes
    }

    /// The number of vertices.
    pub fn volume(&self) -> usize {
        self.boxes.iter().map(Box3::volume).sum()
    }

    /// The parts that lie in `window`, each with its place among the packed vertices in buffer `buffer`.
    pub(super) fn pieces(
        &self,
        window: Box3,
        buffer: usize,
    ) -> impl Iterator<Item = (Box3, Strided)> {
        let mut offset = 0;
        self.boxes.iter().filter_map(move |whole| {
            let (piece, mut place) = (
                whole.intersect(&window),
                Strided::packed(buffer, offset, unsigned(whole.size())),
            );
            offset += whole.volume();
            (!piece.is_empty()).then(|| {
                let [x, y, z] = unsigned(from_fn(|axis| piece.start[axis] - whole.start[axis]));
                place.offset += x + y * place.pitch[0] + z * place.pitch[1];
                (piece, place)
            })
        })
    }
}

/// The byte ranges of the rows of a piece.
pub(super) fn rows(
    piece: Box3,
    place: Strided,
    element_bytes: usize,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    let [nx, ny, nz] = unsigned(piece.size());
    let starts = (0..nz).flat_map(move |z| {
        (0..ny).map(move |y| place.offset + y * place.pitch[0] + z * place.pitch[1])
    });
    starts.map(move |start| start * element_bytes..(start + nx) * element_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_at_most_five_boxes_that_hold_its_vertices_in_order() {
        let within = Box3::new([1, 2, 3], [5, 5, 7]);
        let all: Vec<_> = within.points().collect();
        for first in 0..all.len() {
            for count in 0..=all.len() - first {
                let boxes = Selection::of_run(within, first, count).boxes;
                assert!(boxes.len() <= 5);
                assert_eq!(
                    boxes.iter().flat_map(Box3::points).collect::<Vec<_>>(),
                    all[first..][..count]
                );
            }
        }
    }

    #[test]
    fn places_beyond_32_bits_do_not_wrap() {
        let (grid, last) = (
            Box3::new([0; 3], [1300; 3]),
            Box3::new([1299; 3], [1300; 3]),
        );
        assert_eq!(
            Selection::of_run(grid, 2_196_999_999, 1),
            Selection::of_box(last)
        );
        let (_, place) = Selection::of_box(grid).pieces(last, 0).next().unwrap();
        assert_eq!(
            rows(last, place, 8).next(),
            Some(17_575_999_992..17_576_000_000)
        );
    }
}
