//! Which boxes travel between two ranks: a pure function of the decomposition.
//!
//! A rank's ghost segments are intersected with every owner's interior and its periodic images.
//! Here rank 1 of four needs three layers on its high side, from owners only two points thick:
//!
//! ```text
//!   global point   0 1 | 2 3 | 4 5 | 6 7
//!   owner          0 0 | 1 1 | 2 2 | 3 3
//!   rank 1 needs             [ 4 5   6 ]     two layers from rank 2, one from rank 3
//! ```
//!
//! Both ends of a message list its pieces by the same call, so their order needs no tags.

use crate::Decomposition;
use alfven_ir::Box3;
use alfven_step::Reach;
use alfven_step::plan::Supply;

/// The exchange that moves the most, which decides how large packets can be.
const ALL_PERIODIC: Supply = Supply::Interiors {
    periodic: [true; 3],
};
const ALL_WALLS: Supply = Supply::Walls {
    periodic: [false; 3],
};

/// A box that one rank copies to another, in the local coordinates of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HaloPiece {
    pub from: Box3,
    pub to: Box3,
    /// False for a rank's own periodic image along axes that are not forced: a plain copy.
    pub travels: bool,
}

/// A run of points along one axis with one owner.
#[derive(Clone, Copy)]
struct OwnedSpan {
    slab: usize,
    start: i32,
    end: i32,
    /// From these points to the ones that they are images of.
    shift: i32,
}

/// Cuts the global points `start..end` of an axis at the seams between owners.
fn spans(
    decomposition: &Decomposition,
    sources: Supply,
    axis: usize,
    start: i32,
    end: i32,
) -> Vec<OwnedSpan> {
    let points = decomposition.grid[axis];
    let (mut next, end) = match sources {
        Supply::Interiors { periodic } if !periodic[axis] => (start.max(0), end.min(points)),
        Supply::Deep { periodic } if !periodic[axis] => {
            let ghosts = decomposition.ghosts[axis];
            (start.max(-ghosts), end.min(points + ghosts))
        }
        _ => (start, end),
    };
    let has_images = match sources {
        Supply::Interiors { .. } => true,
        Supply::Walls { .. } => false,
        Supply::Deep { periodic } => periodic[axis],
    };
    let mut spans = Vec::new();
    while next < end {
        let (shift, slab, seam);
        if has_images {
            shift = next.rem_euclid(points) - next;
            slab = decomposition.slab_of(axis, next + shift);
            seam = decomposition.cut(axis, slab + 1) - shift;
        } else {
            // The outermost ranks also own the ghosts of the whole grid.
            (shift, slab) = (0, decomposition.slab_of(axis, next.clamp(0, points - 1)));
            let cut = decomposition.cut(axis, slab + 1);
            seam = if cut < points { cut } else { end };
        }
        spans.push(OwnedSpan {
            slab,
            start: next,
            end: seam.min(end),
            shift,
        });
        next = seam;
    }
    spans
}

/// Every rank that this one may send to or receive from, in rising order. It may be among them.
pub(crate) fn neighbours(decomposition: &Decomposition, rank: usize) -> Vec<usize> {
    let interior = decomposition.subdomain(rank);
    let [xs, ys, zs] = std::array::from_fn(|axis| {
        let ghosts = decomposition.ghosts[axis];
        let (start, end) = (interior.start[axis] - ghosts, interior.end[axis] + ghosts);
        spans(decomposition, ALL_PERIODIC, axis, start, end)
    });
    let mut ranks: Vec<usize> = product(&xs, &ys, &zs)
        .map(|spans| {
            decomposition
                .arrangement
                .rank_at(spans.map(|span| span.slab))
        })
        .collect();
    ranks.sort_unstable();
    ranks.dedup();
    ranks
}

/// What `sender` copies into the ghosts of `receiver` that lie within `reach`.
pub(crate) fn pieces(
    decomposition: &Decomposition,
    sources: Supply,
    reach: &Reach,
    sender: usize,
    receiver: usize,
) -> Vec<HaloPiece> {
    let (owner, interior) = (
        decomposition.coordinate(sender),
        decomposition.subdomain(receiver),
    );
    let to_local = |rank| {
        let start = decomposition.subdomain(rank).start;
        std::array::from_fn(|axis| decomposition.ghosts[axis] - start[axis])
    };
    let (to_sender, to_receiver) = (to_local(sender), to_local(receiver));
    let mut segments: Vec<Box3> = reach.segments(interior).collect();
    if let Supply::Walls { periodic } = sources {
        if sender == receiver {
            return Vec::new();
        }
        segments = segments
            .into_iter()
            .flat_map(|segment| at_walls(decomposition, periodic, segment))
            .collect();
    }
    let mut pieces = Vec::new();
    for segment in segments {
        let [xs, ys, zs] = std::array::from_fn(|axis| {
            let mut spans = spans(
                decomposition,
                sources,
                axis,
                segment.start[axis],
                segment.end[axis],
            );
            spans.retain(|span| span.slab == owner[axis]);
            spans
        });
        pieces.extend(product(&xs, &ys, &zs).map(|spans| {
            let ghosts = Box3::new(spans.map(|span| span.start), spans.map(|span| span.end));
            let crosses =
                |axis: usize| spans[axis].shift != 0 && decomposition.is_partitioned(axis);
            HaloPiece {
                from: ghosts
                    .shifted(spans.map(|span| span.shift))
                    .shifted(to_sender),
                to: ghosts.shifted(to_receiver),
                travels: sender != receiver || (0..3).any(crosses),
            }
        }));
    }
    pieces.retain(|piece| sender != receiver || piece.from != piece.to);
    pieces
}

/// The most points of one field that any exchange sends from `sender` to `receiver`.
pub(crate) fn most_points(
    decomposition: &Decomposition,
    margin: [i32; 3],
    sender: usize,
    receiver: usize,
) -> usize {
    let points = |sources, margin: [i32; 3]| -> usize {
        let everything = Reach::full(std::array::from_fn(|axis| {
            decomposition.ghosts[axis] + margin[axis]
        }));
        let pieces = pieces(decomposition, sources, &everything, sender, receiver);
        pieces
            .iter()
            .filter(|piece| piece.travels)
            .map(|piece| piece.to.volume())
            .sum()
    };
    let deep = (0..8).filter(|_| margin != [0; 3]).map(|axes| {
        let periodic = [1, 2, 4].map(|bit| axes & bit != 0);
        points(Supply::Deep { periodic }, margin)
    });
    deep.chain([ALL_PERIODIC, ALL_WALLS].map(|sources| points(sources, [0; 3])))
        .fold(0, usize::max)
}

/// The parts of a global box that lie on or beyond a wall, without overlap.
fn at_walls(decomposition: &Decomposition, periodic: [bool; 3], mut rest: Box3) -> Vec<Box3> {
    let mut parts = Vec::new();
    for axis in (0..3).filter(|&axis| !periodic[axis] && decomposition.ghosts[axis] > 0) {
        let (mut low, mut high) = (rest, rest);
        let last = (decomposition.grid[axis] - 1).max(1);
        low.end[axis] = rest.end[axis].min(1);
        high.start[axis] = rest.start[axis].max(last);
        (rest.start[axis], rest.end[axis]) = (rest.start[axis].max(1), rest.end[axis].min(last));
        parts.extend([low, high].into_iter().filter(|part| !part.is_empty()));
    }
    parts
}

fn product<'a>(
    xs: &'a [OwnedSpan],
    ys: &'a [OwnedSpan],
    zs: &'a [OwnedSpan],
) -> impl Iterator<Item = [OwnedSpan; 3]> + 'a {
    zs.iter().flat_map(move |&z| {
        ys.iter()
            .flat_map(move |&y| xs.iter().map(move |&x| [x, y, z]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Distribution, ProcessGrid};
    use std::collections::HashMap;

    fn global(decomposition: &Decomposition, rank: usize, local: [i32; 3]) -> [i32; 3] {
        let start = decomposition.subdomain(rank).start;
        std::array::from_fn(|axis| local[axis] - decomposition.ghosts[axis] + start[axis])
    }

    /// For each ghost that the pieces fill, the global point that it is filled from.
    fn filled(
        decomposition: &Decomposition,
        sources: Supply,
        rank: usize,
    ) -> HashMap<[i32; 3], [i32; 3]> {
        let mut filled = HashMap::new();
        for sender in neighbours(decomposition, rank) {
            assert!(neighbours(decomposition, sender).contains(&rank));
            let pieces = pieces(
                decomposition,
                sources,
                &Reach::full(decomposition.ghosts),
                sender,
                rank,
            );
            let travelling = pieces
                .iter()
                .filter(|piece| piece.travels)
                .map(|piece| piece.to.volume());
            assert!(travelling.sum::<usize>() <= most_points(decomposition, [0; 3], sender, rank));
            for (from, to) in pieces
                .iter()
                .flat_map(|piece| piece.from.points().zip(piece.to.points()))
            {
                let from = global(decomposition, sender, from);
                let nearest =
                    std::array::from_fn(|axis| from[axis].clamp(0, decomposition.grid[axis] - 1));
                assert_eq!(decomposition.owner(nearest), sender);
                assert_eq!(
                    filled.insert(global(decomposition, rank, to), from),
                    None,
                    "filled twice"
                );
            }
        }
        filled
    }

    #[test]
    fn every_ghost_comes_once_from_its_owner() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..40 {
            let grid: [i32; 3] = std::array::from_fn(|_| random.i32(1..8));
            let extent = grid.map(|points| random.usize(1..=points.min(4) as usize));
            let (width, periodic) = (random.i32(0..4), [(); 3].map(|()| random.bool()));
            let ghosts = grid.map(|points| if points == 1 { 0 } else { width });
            let choices = Distribution {
                process_grid: ProcessGrid::Exactly(extent),
                ..Default::default()
            };
            let decomposition =
                Decomposition::new(grid, ghosts, extent.iter().product(), &choices).unwrap();
            let rank = random.usize(..decomposition.ranks());
            let images = filled(&decomposition, Supply::Interiors { periodic }, rank);
            let walls = filled(&decomposition, Supply::Walls { periodic }, rank);
            let shell = Reach::full(ghosts);
            for ghost in shell
                .segments(decomposition.subdomain(rank))
                .flat_map(|segment| segment.points())
            {
                let within = |margin| {
                    let is_free = |axis: usize| periodic[axis] || ghosts[axis] == 0;
                    (0..3).all(|axis| {
                        is_free(axis) || (margin..grid[axis] - margin).contains(&ghost[axis])
                    })
                };
                let image = std::array::from_fn(|axis| ghost[axis].rem_euclid(grid[axis]));
                assert_eq!(images.get(&ghost), within(0).then_some(&image));
                let nearest = std::array::from_fn(|axis| ghost[axis].clamp(0, grid[axis] - 1));
                assert_eq!(
                    walls.get(&ghost),
                    (!within(1) && decomposition.owner(nearest) != rank).then_some(&ghost)
                );
            }
        }
    }

    #[test]
    fn each_of_4096_ranks_plans_with_its_26_neighbours_alone() {
        let decomposition =
            Decomposition::new([4100, 4096, 4090], [3; 3], 4096, &Distribution::default()).unwrap();
        let (sources, everything) = (ALL_PERIODIC, Reach::full([3; 3]));
        for rank in 0..4096 {
            let others: Vec<_> = neighbours(&decomposition, rank)
                .into_iter()
                .filter(|&peer| peer != rank)
                .collect();
            assert_eq!(others.len(), 26);
            let incoming = others
                .iter()
                .flat_map(|&peer| pieces(&decomposition, sources, &everything, peer, rank));
            let interior = decomposition.subdomain(rank);
            let padded = Box3::new(interior.start, interior.end.map(|end| end + 6));
            assert_eq!(
                incoming.map(|piece| piece.to.volume()).sum::<usize>(),
                padded.volume() - interior.volume()
            );
        }
    }

    #[test]
    fn only_a_forced_axis_sends_to_itself() {
        let choices = Distribution {
            forced_axes: [false, false, true],
            ..Default::default()
        };
        let forced = Decomposition::new([8; 3], [1; 3], 1, &choices).unwrap();
        assert_eq!(most_points(&forced, [0; 3], 0, 0), 2 * 10 * 10);
        let plain = Decomposition::new([8; 3], [1; 3], 1, &Distribution::default()).unwrap();
        assert_eq!(most_points(&plain, [0; 3], 0, 0), 0);
    }
}
