//! Splitting a launch so that most of it can run while halos travel.

use alfven_ir::Box3;
use alfven_step::Reach;

/// An interior, cut into boxes that cover it exactly once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    /// Reads no ghost. It may be empty.
    pub inner: Box3,
    /// At most six, none empty.
    pub slabs: Vec<Box3>,
}

/// Cuts `interior` so that the inner box reads none of `reach`, and its edges lie between tiles.
pub(crate) fn split(interior: Box3, reach: &Reach, tile: [i32; 3]) -> Split {
    let (mut inner, mut slabs) = (interior, Vec::new());
    for axis in (0..3).rev() {
        let ([below, above], tile) = (reach.depth(axis), tile[axis].max(1));
        let size = interior.size()[axis];
        let start = (below + tile - 1) / tile * tile;
        let end = if above == 0 {
            size
        } else {
            (size - above) / tile * tile
        };
        if start >= end {
            return Split {
                inner: Box3::default(),
                slabs: vec![interior],
            };
        }
        let (mut low, mut high) = (inner, inner);
        (inner.start[axis], inner.end[axis]) =
            (interior.start[axis] + start, interior.start[axis] + end);
        (low.end[axis], high.start[axis]) = (inner.start[axis], inner.end[axis]);
        slabs.extend([low, high].into_iter().filter(|slab| !slab.is_empty()));
    }
    Split { inner, slabs }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boxes_cover_each_point_once_and_the_inner_reads_no_ghost() {
        for (size, tile) in [3, 5, 6, 7, 13]
            .into_iter()
            .flat_map(|size| [(size, [1; 3]), (size, [4, 2, 1])])
        {
            let interior = Box3::new([3; 3], [3 + size, 16, 3 + size]);
            let Split { inner, slabs } = split(interior, &Reach::full([3; 3]), tile);
            assert_eq!(
                inner.volume() + slabs.iter().map(Box3::volume).sum::<usize>(),
                interior.volume()
            );
            for point in interior.points() {
                assert_eq!(
                    slabs
                        .iter()
                        .chain([&inner])
                        .filter(|part| part.contains(point))
                        .count(),
                    1
                );
            }
            for shift in [-3, 3] {
                assert_eq!(
                    inner.shifted([shift; 3]).intersect(&interior).volume(),
                    inner.volume()
                );
            }
        }
    }

    #[test]
    fn edges_lie_between_tiles_and_only_where_ghosts_are_read() {
        let reach = Reach::full([3; 3]).wrapped([true, false, false]);
        let Split { inner, slabs } = split(Box3::new([3; 3], [103; 3]), &reach, [32, 8, 1]);
        assert_eq!(
            (inner, slabs.len()),
            (Box3::new([3, 11, 6], [103, 99, 100]), 4)
        );
    }
}
