//! Which rank owns which points.

use super::Distribution;
use super::arrangement::{Arrangement, Coordinate, spell};
use crate::{Error, Heading, Peer, Result};
use alfven_ir::Box3;
use std::ops::Range;

/// A grid, cut into one box for each rank. Triples are in x, y, z order.
///
/// Along each axis the sizes differ by at most one point, and the larger come first.
#[derive(Clone, Debug)]
pub struct Decomposition {
    pub(crate) grid: [i32; 3],
    pub(crate) ghosts: [i32; 3],
    pub(crate) arrangement: Arrangement,
    forced_axes: [bool; 3],
}

impl Decomposition {
    /// Spreads the interior points of `grid` over ranks, in the launcher's order.
    pub(crate) fn new(
        grid: [i32; 3],
        ghosts: [i32; 3],
        ranks: usize,
        choices: &Distribution,
    ) -> Result<Self> {
        // Periodic images lie up to a whole grid beyond either end.
        let is_addressable =
            |axis: usize| grid[axis] > 0 && grid[axis].saturating_add(ghosts[axis]) < 1 << 30;
        if !(0..3).all(is_addressable) {
            return Err(Error::Invalid(format!(
                "a grid of {} is out of range: each axis takes 1 to 2^30 points",
                spell(grid)
            )));
        }
        let arrangement = Arrangement::choose(choices.process_grid, ranks, grid)?;
        Ok(Self {
            grid,
            ghosts,
            arrangement,
            forced_axes: choices.forced_axes,
        })
    }

    /// How many subdomains lie along each axis.
    pub fn process_grid(&self) -> [usize; 3] {
        self.arrangement.extent
    }

    /// The block of the process grid that each node owns, if there are several nodes of equal size.
    pub fn node_block(&self) -> Option<[usize; 3]> {
        self.arrangement.node_block()
    }

    /// Where a rank lies in the process grid.
    ///
    /// # Panics
    /// If there is no such rank, as do the other queries.
    pub fn coordinate(&self, rank: usize) -> [usize; 3] {
        assert!(
            rank < self.ranks(),
            "there is no rank {rank} among {}",
            self.ranks()
        );
        self.arrangement.coordinate(rank)
    }

    /// The interior points that a rank owns along each axis, counted from 0.
    pub fn points(&self, rank: usize) -> [Range<usize>; 3] {
        let Box3 { start, end } = self.subdomain(rank);
        std::array::from_fn(|axis| start[axis] as usize..end[axis] as usize)
    }

    /// The rank at any displacement from another in the process grid, wrapping around its ends.
    pub fn displaced(&self, rank: usize, displacement: [isize; 3]) -> usize {
        let (from, extent) = (self.coordinate(rank), self.process_grid());
        self.arrangement.rank_at(std::array::from_fn(|axis| {
            (from[axis] + displacement[axis].rem_euclid(extent[axis] as isize) as usize)
                % extent[axis]
        }))
    }

    /// A rank's neighbour along axis 0, 1 or 2, wrapping around the ends, as the peer of a message.
    pub fn neighbour(&self, rank: usize, axis: usize, heading: Heading) -> Result<Peer> {
        if axis > 2 {
            return Err(Error::Invalid(format!(
                "there is no axis {axis}: x, y and z are 0, 1 and 2"
            )));
        }
        let mut displacement = [0; 3];
        displacement[axis] = if heading == Heading::Forward { 1 } else { -1 };
        Ok(Peer::neighbour(
            self.displaced(rank, displacement),
            axis,
            heading,
        ))
    }

    pub(crate) fn ranks(&self) -> usize {
        self.process_grid().iter().product()
    }

    /// A rank's interior, in global coordinates that do not count ghosts.
    pub(crate) fn subdomain(&self, rank: usize) -> Box3 {
        let coordinate = self.coordinate(rank);
        let cut = |step| std::array::from_fn(|axis| self.cut(axis, coordinate[axis] + step));
        Box3::new(cut(0), cut(1))
    }

    /// The rank whose interior holds a global point.
    pub(crate) fn owner(&self, point: [i32; 3]) -> usize {
        let coordinate: Coordinate = std::array::from_fn(|axis| self.slab_of(axis, point[axis]));
        self.arrangement.rank_at(coordinate)
    }

    /// Whether ghosts along the axis travel as messages.
    pub(crate) fn is_partitioned(&self, axis: usize) -> bool {
        self.process_grid()[axis] > 1 || self.forced_axes[axis]
    }

    /// A rank's share, as the step compiler takes it.
    pub(crate) fn share(&self, rank: usize) -> alfven_step::Share {
        alfven_step::Share {
            subdomain: self.subdomain(rank),
            coordinate: self.coordinate(rank),
            processes: self.process_grid(),
            is_partitioned: [0, 1, 2].map(|axis| self.is_partitioned(axis)),
        }
    }

    /// The first point of a slab along an axis.
    pub(crate) fn cut(&self, axis: usize, slab: usize) -> i32 {
        let (points, slabs, slab) = (
            self.grid[axis],
            self.process_grid()[axis] as i32,
            slab as i32,
        );
        slab * (points / slabs) + slab.min(points % slabs)
    }

    /// The slab that holds an interior point along an axis.
    pub(crate) fn slab_of(&self, axis: usize, point: i32) -> usize {
        let (points, slabs) = (self.grid[axis], self.process_grid()[axis] as i32);
        let (small, larger) = (points / slabs, points % slabs);
        // The first quotient is right within the larger slabs and the second beyond them; elsewhere
        // each falls short.
        (point / (small + 1)).max((point - larger) / small) as usize
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn decompose(grid: [i32; 3], ranks: usize) -> Decomposition {
        Decomposition::new(grid, [3; 3], ranks, &Distribution::default()).unwrap()
    }

    #[test]
    fn every_point_has_exactly_one_owner() {
        for ranks in [1, 3, 5, 6, 7, 8, 17, 29] {
            let decomposition = decompose([23, 17, 29], ranks);
            let mut owned = 0;
            for rank in 0..ranks {
                let subdomain = decomposition.subdomain(rank);
                assert!(
                    subdomain
                        .points()
                        .all(|point| decomposition.owner(point) == rank)
                );
                owned += subdomain.volume();
            }
            assert_eq!(owned, 23 * 17 * 29);
        }
    }

    #[test]
    fn neighbours_wrap_at_any_displacement() {
        let line = decompose([1, 1, 50], 5);
        assert_eq!(
            [-1, -13, 7].map(|steps| line.displaced(0, [9, -9, steps])),
            [4, 2, 2]
        );
        assert_eq!(line.neighbour(4, 2, Heading::Forward).unwrap().rank(), 0);
        assert!(line.neighbour(0, 3, Heading::Forward).is_err());
    }

    #[test]
    fn an_axis_that_would_overflow_is_refused() {
        assert!(
            Decomposition::new([i32::MAX, 1, 1], [3, 0, 0], 1, &Distribution::default()).is_err()
        );
    }
}
