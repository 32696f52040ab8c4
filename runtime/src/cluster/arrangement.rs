//! The process grid: how many subdomains lie along each axis, and which rank has which.

use super::ProcessGrid;
use crate::{Error, Result};
use std::sync::Arc;

/// A position in, or the size of, a process grid.
pub(crate) type Coordinate = [usize; 3];

#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    pub extent: Coordinate,
    order: Order,
}

#[derive(Clone, Debug)]
enum Order {
    /// The bits of a rank are dealt to these axes in turn.
    Morton(Vec<usize>),
    LastAxisFastest,
    /// Each node owns a block. An index counts coordinates with the last axis fastest.
    Blocks {
        block: Coordinate,
        index_of_rank: Arc<[usize]>,
        rank_at_index: Arc<[usize]>,
    },
}

impl Arrangement {
    /// Arranges the ranks so that each has some of `grid`.
    pub fn choose(choice: ProcessGrid, ranks: usize, grid: [i32; 3]) -> Result<Self> {
        let grid = grid.map(|points| points as usize);
        let axes: &[usize] = match choice {
            ProcessGrid::Auto => &[2, 1, 0],
            ProcessGrid::Pencils => &[1, 2],
            ProcessGrid::Slabs => &[2],
            ProcessGrid::Exactly(extent) => return Self::exactly(extent, ranks, grid),
        };
        let active: Vec<usize> = axes
            .iter()
            .copied()
            .filter(|&axis| grid[axis] > 1)
            .collect();
        if ranks.is_power_of_two() && !active.is_empty() {
            let extent = deal_bits(ranks - 1, &active).map(|last| last + 1);
            if fits(extent, grid) {
                return Ok(Self {
                    extent,
                    order: Order::Morton(active),
                });
            }
        }
        match least_surface(ranks, grid, &active) {
            Some(extent) => Self::exactly(extent, ranks, grid),
            None if choice == ProcessGrid::Slabs => Self::exactly([1, 1, ranks], ranks, grid),
            None => Err(Error::Invalid(format!(
                "a grid of {} cannot be split among {ranks} ranks without leaving one empty",
                spell(grid)
            ))),
        }
    }

    fn exactly(extent: Coordinate, ranks: usize, grid: Coordinate) -> Result<Self> {
        let needed = extent
            .iter()
            .fold(1, |product: usize, &count| product.saturating_mul(count));
        if needed != ranks {
            return Err(Error::Invalid(format!(
                "a process grid of {} needs {needed} ranks, but the run has {ranks}",
                spell(extent)
            )));
        }
        match (0..3).find(|&axis| extent[axis] > grid[axis]) {
            Some(axis) => Err(Error::Invalid(format!(
                "{} ranks along {} cannot share {} points: a subdomain would have size 0",
                extent[axis],
                ["x", "y", "z"][axis],
                grid[axis]
            ))),
            None => Ok(Self {
                extent,
                order: Order::LastAxisFastest,
            }),
        }
    }

    /// Gives each node a block, so that more faces stay on it. `nodes` lists each node's ranks.
    /// Nodes of unequal size keep the launcher's order.
    pub fn in_node_blocks(self, nodes: &[Vec<usize>]) -> Self {
        let per_node = nodes[0].len();
        let Some(block) = node_block(self.extent, per_node) else {
            return self;
        };
        if nodes.len() == 1 || nodes.iter().any(|ranks| ranks.len() != per_node) {
            return self;
        }
        let node_grid = std::array::from_fn(|axis| self.extent[axis] / block[axis]);
        let mut index_of_rank = vec![0; nodes.len() * per_node];
        let mut rank_at_index = index_of_rank.clone();
        for (node, ranks) in nodes.iter().enumerate() {
            for (seat, &rank) in ranks.iter().enumerate() {
                let (outer, inner) = (unflatten(node, node_grid), unflatten(seat, block));
                let coordinate =
                    std::array::from_fn(|axis| outer[axis] * block[axis] + inner[axis]);
                index_of_rank[rank] = flatten(coordinate, self.extent);
                rank_at_index[index_of_rank[rank]] = rank;
            }
        }
        let (index_of_rank, rank_at_index) = (index_of_rank.into(), rank_at_index.into());
        Self {
            order: Order::Blocks {
                block,
                index_of_rank,
                rank_at_index,
            },
            ..self
        }
    }

    /// The block that each node owns, if the ranks were reordered.
    pub fn node_block(&self) -> Option<Coordinate> {
        match self.order {
            Order::Blocks { block, .. } => Some(block),
            _ => None,
        }
    }

    pub fn coordinate(&self, rank: usize) -> Coordinate {
        match &self.order {
            Order::Morton(axes) => deal_bits(rank, axes),
            Order::LastAxisFastest => unflatten(rank, self.extent),
            Order::Blocks { index_of_rank, .. } => unflatten(index_of_rank[rank], self.extent),
        }
    }

    pub fn rank_at(&self, coordinate: Coordinate) -> usize {
        match &self.order {
            Order::Morton(axes) => {
                let bits = self.extent.iter().product::<usize>().ilog2();
                interleave_bits(coordinate, axes, bits as usize)
            }
            Order::LastAxisFastest => flatten(coordinate, self.extent),
            Order::Blocks { rank_at_index, .. } => rank_at_index[flatten(coordinate, self.extent)],
        }
    }
}

/// A size as people write it.
pub(crate) fn spell([x, y, z]: [impl std::fmt::Display; 3]) -> String {
    format!("{x}x{y}x{z}")
}

fn fits(extent: Coordinate, grid: Coordinate) -> bool {
    (0..3).all(|axis| extent[axis] <= grid[axis])
}

fn flatten([x, y, z]: Coordinate, extent: Coordinate) -> usize {
    (x * extent[1] + y) * extent[2] + z
}

fn unflatten(index: usize, [_, y, z]: Coordinate) -> Coordinate {
    [index / (y * z), index / z % y, index % z]
}

/// Hands the bits of a rank, lowest first, to the axes in turn.
fn deal_bits(rank: usize, axes: &[usize]) -> Coordinate {
    let mut coordinate = [0; 3];
    for bit in 0..(usize::BITS - rank.leading_zeros()) as usize {
        coordinate[axes[bit % axes.len()]] |= (rank >> bit & 1) << (bit / axes.len());
    }
    coordinate
}

/// Undoes [`deal_bits`] for a rank of so many bits.
fn interleave_bits(coordinate: Coordinate, axes: &[usize], bits: usize) -> usize {
    let mut rank = 0;
    for bit in 0..bits {
        let (axis, place) = (axes[bit % axes.len()], bit / axes.len());
        rank |= (coordinate[axis] >> place & 1) << bit;
    }
    rank
}

/// The extent whose largest subdomain has the least surface. Ties keep x, then y, whole: rows are
/// contiguous along x, so its faces cost the most to pack.
fn least_surface(ranks: usize, grid: Coordinate, axes: &[usize]) -> Option<Coordinate> {
    let divisors =
        |number: usize| (1..=number).filter(move |&divisor| number.is_multiple_of(divisor));
    let surface = |extent: &Coordinate| -> u128 {
        let side = |axis: usize| grid[axis % 3].div_ceil(extent[axis % 3]) as u128;
        (0..3)
            .filter(|&axis| grid[axis] > 1)
            .map(|axis| side(axis + 1) * side(axis + 2))
            .sum()
    };
    divisors(ranks)
        .flat_map(|x| divisors(ranks / x).map(move |y| [x, y, ranks / x / y]))
        .filter(|&extent| fits(extent, grid))
        .filter(|extent| (0..3).all(|axis| extent[axis] == 1 || axes.contains(&axis)))
        .min_by_key(surface)
}

/// Factors the ranks of a node into a block that divides the process grid.
fn node_block(extent: Coordinate, per_node: usize) -> Option<Coordinate> {
    let (mut block, mut left) = ([1; 3], per_node);
    while left > 1 {
        let before = left;
        for axis in 0..3 {
            let room = extent[axis] / block[axis];
            let shared =
                |&factor: &usize| left.is_multiple_of(factor) && room.is_multiple_of(factor);
            let prime = (2..=left).find(shared).unwrap_or(1);
            block[axis] *= prime;
            left /= prime;
        }
        if left == before {
            return None;
        }
    }
    Some(block)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrange(choice: ProcessGrid, ranks: usize) -> Arrangement {
        Arrangement::choose(choice, ranks, [512; 3]).unwrap()
    }

    #[test]
    fn powers_of_two_take_morton_order() {
        let extents = [2, 4, 8, 16, 32, 64].map(|ranks| arrange(ProcessGrid::Auto, ranks).extent);
        assert_eq!(
            extents,
            [
                [1, 1, 2],
                [1, 2, 2],
                [2, 2, 2],
                [2, 2, 4],
                [2, 4, 4],
                [4, 4, 4]
            ]
        );
        let morton = arrange(ProcessGrid::Auto, 16);
        assert_eq!(
            [5, 11].map(|rank| morton.coordinate(rank)),
            [[1, 0, 1], [0, 1, 3]]
        );
        assert_eq!(arrange(ProcessGrid::Pencils, 8).extent, [1, 4, 2]);
        assert_eq!(arrange(ProcessGrid::Slabs, 8).extent, [1, 1, 8]);
    }

    #[test]
    fn other_counts_and_flat_grids_take_the_least_surface() {
        let extent = |ranks, grid| {
            Arrangement::choose(ProcessGrid::Auto, ranks, grid)
                .unwrap()
                .extent
        };
        assert_eq!(extent(6, [64; 3]), [1, 2, 3]);
        assert_eq!(extent(7, [64, 640, 64]), [1, 7, 1]);
        assert_eq!(extent(8, [64, 64, 1]), [2, 4, 1]);
        assert_eq!(extent(64, [1024, 2, 2]), [64, 1, 1]);
        assert_eq!(extent(1, [1; 3]), [1; 3]);
    }

    #[test]
    fn ranks_and_coordinates_are_inverses() {
        for choice in [ProcessGrid::Auto, ProcessGrid::Pencils, ProcessGrid::Slabs] {
            for ranks in 1..=70 {
                let arrangement = arrange(choice, ranks);
                assert!(
                    (0..ranks)
                        .all(|rank| arrangement.rank_at(arrangement.coordinate(rank)) == rank)
                );
            }
        }
    }

    #[test]
    fn a_chosen_grid_counts_its_last_axis_fastest_and_must_match() {
        assert_eq!(
            arrange(ProcessGrid::Exactly([2, 3, 2]), 12).rank_at([1, 2, 1]),
            11
        );
        assert_eq!(
            arrange(ProcessGrid::Exactly([2, 3, 2]), 12).coordinate(1),
            [0, 0, 1]
        );
        let refusal = |choice, ranks| {
            Arrangement::choose(choice, ranks, [16, 16, 8])
                .unwrap_err()
                .to_string()
        };
        assert!(
            refusal(ProcessGrid::Exactly([2, 2, 1]), 6)
                .contains("needs 4 ranks, but the run has 6")
        );
        assert!(refusal(ProcessGrid::Slabs, 9).contains("9 ranks along z cannot share 8 points"));
        assert!(refusal(ProcessGrid::Auto, 17).contains("17 ranks"));
    }

    #[test]
    fn a_node_block_divides_the_grid() {
        assert_eq!(node_block([4, 4, 2], 8), Some([2, 2, 2]));
        assert_eq!(node_block([4, 2, 2], 4), Some([2, 2, 1]));
        assert_eq!(node_block([1, 14, 3], 7), Some([1, 7, 1]));
        assert_eq!(node_block([5, 1, 1], 3), None);
    }

    #[test]
    fn each_node_owns_a_block_however_the_launcher_dealt_the_ranks() {
        let round_robin: Vec<Vec<usize>> =
            (0..4).map(|node| (node..16).step_by(4).collect()).collect();
        let blocks = arrange(ProcessGrid::Exactly([4, 2, 2]), 16).in_node_blocks(&round_robin);
        let indices = |node: usize| -> Vec<_> {
            round_robin[node]
                .iter()
                .map(|&rank| flatten(blocks.coordinate(rank), blocks.extent))
                .collect()
        };
        assert_eq!([indices(0), indices(1)], [[0, 2, 4, 6], [1, 3, 5, 7]]);
        assert!((0..16).all(|rank| blocks.rank_at(blocks.coordinate(rank)) == rank));
        let unequal = arrange(ProcessGrid::Auto, 6).in_node_blocks(&[vec![0, 1], vec![2, 3, 4, 5]]);
        assert_eq!(unequal.node_block(), None);
    }
}
