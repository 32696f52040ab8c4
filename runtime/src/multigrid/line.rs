//! One axis of one level: its nodes, its part of the operator, and how it passes values to the next level.
//!
//! The nodes of the finest level are the vertices whose values are unknown. A coarser level cuts each run of nodes that lie
//! close together into half as many cells, rounded up, with a node in the middle of each, and keeps the other nodes. On an axis
//! that is not stretched, the run is the whole line. The new nodes need not lie on finer ones, so any size coarsens evenly:
//!
//! ```text
//!   x   o   o   o   o   o|      a fixed vertex on the left, and a mirror on the right
//!     |  o     o     o   |
//!     |    o        o    |
//!     |        o         |
//! ```
//!
//! A *place* is a position along the axis, in cells of the finest level. Everything here follows from the whole grid, and so
//! does not depend on the ranks, except for `cuts`, which says which ranks hold which nodes.

use std::ops::Range;

use alfven_step::Face;

use super::metric::Chain;

/// On a severed line, the coupling between nodes counts this much more in the diagonal. Jacobi's method on whole planes then
/// damps the waves along the line best.
const OVERRATING: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
struct LineNode {
    place: f64,
    /// The ends of the cell that it stands for.
    cell: [f64; 2],
    /// The size of that cell, in cells of its own level. A node on a mirror wall has half of one.
    share: f64,
}

/// One axis of one level.
#[derive(Clone, Debug)]
pub(super) struct Line<'a> {
    chain: &'a Chain,
    /// The place of the chain's first vertex.
    origin: f64,
    nodes: Vec<LineNode>,
    /// Unless the axis is periodic, how far beyond each end a solution falls to zero.
    slack: Option<[f64; 2]>,
    /// Whether the links between nodes are cut, so that each is solved for as if its neighbours were zero.
    is_severed: bool,
    /// The first node of each slab of ranks, and then the number of nodes. A slab may have none.
    pub cuts: Vec<i32>,
}

/// For each node of one line, the nodes of another of which it is a weighted sum. On a periodic axis those
/// may lie beyond the ends.
pub(super) struct Mixture(pub Vec<Vec<(i32, f64)>>);

impl Mixture {
    /// The most terms that a node has.
    pub fn width(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The range of the other line's nodes that these nodes read.
    pub fn sources(&self, nodes: Range<i32>) -> Range<i32> {
        let read = nodes
            .flat_map(|node| &self.0[node as usize])
            .map(|term| term.0);
        (read.clone().min().zip(read.max())).map_or(0..0, |(first, last)| first..last + 1)
    }
}

impl<'a> Line<'a> {
    /// The line of the vertices that no wall fixes, of which there must be at least one. The slabs of ranks start at `cuts`.
    pub fn finest(chain: &'a Chain, cuts: &[i32], faces: Option<[Face; 2]>) -> Self {
        let [below, above] = faces.map_or([0; 2], |faces| faces.map(|face| face.fixed));
        let count = cuts[cuts.len() - 1] - below - above;
        let shares = faces.map_or([1.0; 2], |faces| faces.map(|face| face.share));
        let mut end = 0.0;
        let node = |node: i32| {
            let [low, high] = [node == 0, node == count - 1].map(f64::from);
            let share = (1.0 + low * (shares[0] - 1.0) + high * (shares[1] - 1.0)).max(0.5);
            end += share;
            LineNode {
                place: f64::from(node) + shares[0] - 0.5,
                cell: [end - share, end],
                share,
            }
        };
        Line {
            chain,
            origin: shares[0] - 0.5 - f64::from(below),
            nodes: (0..count).map(node).collect(),
            slack: faces.map(|faces| faces.map(|face| 1.0 / face.leak - (face.share - 0.5))),
            is_severed: false,
            cuts: Vec::from_iter(cuts.iter().map(|cut| (cut - below).clamp(0, count))),
        }
    }

    pub fn severed(&self) -> Self {
        Line {
            is_severed: true,
            ..self.clone()
        }
    }

    pub fn count(&self) -> i32 {
        self.nodes.len() as i32
    }

    /// Whether the operator reads a node's neighbours.
    pub fn has_links(&self) -> bool {
        self.count() > 1 && !self.is_severed
    }

    pub fn is_periodic(&self) -> bool {
        self.slack.is_none()
    }

    /// The nodes that a slab holds.
    pub fn slab(&self, slab: usize) -> Range<i32> {
        self.cuts[slab]..self.cuts[slab + 1]
    }

    fn end(&self) -> f64 {
        self.nodes[self.nodes.len() - 1].cell[1]
    }

    /// The place of a node, which on a periodic axis may lie beyond the ends.
    fn place(&self, node: i32) -> f64 {
        let turns = f64::from(node.div_euclid(self.count()));
        self.nodes[node.rem_euclid(self.count()) as usize].place + turns * self.end()
    }

    /// The integral from `from` to `to` of a step function, which is `density(i)` between `start + i` and `start + i + 1`.
    fn integral(&self, [from, to]: [f64; 2], start: f64, density: impl Fn(i64) -> f64) -> f64 {
        let (from, to) = (from - start, to - start);
        let part = |cell: i64| (to.min(cell as f64 + 1.0) - from.max(cell as f64)) * density(cell);
        (from.floor() as i64..to.ceil() as i64).map(part).sum()
    }

    /// The entry of a vertex or a link, by an index that may lie beyond the ends.
    fn entry(&self, entries: &[f64], index: i64) -> f64 {
        entries[match self.is_periodic() {
            true => index.rem_euclid(self.chain.mass.len() as i64),
            false => index.clamp(0, entries.len() as i64 - 1),
        } as usize]
    }

    fn over_links(&self, entries: &[f64], places: [f64; 2]) -> f64 {
        self.integral(places, self.origin - 1.0, |link| self.entry(entries, link))
    }

    /// The integral of the mass, times some `factors`, over the cell of a node.
    fn mass(&self, node: i32, factors: Option<&[f64]>) -> f64 {
        let factor = |vertex| factors.map_or(1.0, |factors| self.entry(factors, vertex));
        let density = |vertex| self.entry(&self.chain.mass, vertex) * factor(vertex);
        self.integral(self.nodes[node as usize].cell, self.origin - 0.5, density)
    }

    fn resistance(&self, from: f64, to: f64) -> f64 {
        self.over_links(&self.chain.resistance, [from, to])
    }

    /// The gap from each node to the next, as [`Chain::length`] measures it.
    pub fn gaps(&self) -> Vec<f64> {
        let pairs = self.nodes.windows(2).filter(|_| !self.is_severed);
        let gap =
            |pair: &[LineNode]| self.over_links(&self.chain.length, [pair[0].place, pair[1].place]);
        pairs.map(gap).collect()
    }

    /// The next coarser line, which joins nodes whose gap is at most `limit`. None if no gap is that small.
    pub fn coarser(&self, limit: f64) -> Option<Self> {
        let (gaps, mut nodes, mut parents) = (self.gaps(), Vec::new(), Vec::new());
        let mut first = 0;
        for last in
            (0..self.nodes.len()).filter(|&node| gaps.get(node).is_none_or(|&gap| gap > limit))
        {
            nodes.extend(halved(&self.nodes[first..=last]));
            parents.extend((first..=last).step_by(2));
            first = last + 1;
        }
        // A coarse node goes to the slab that holds its parent.
        let before = |&cut: &i32| parents.partition_point(|&parent| parent < cut as usize) as i32;
        (nodes.len() < self.nodes.len()).then(|| Line {
            nodes,
            slack: self.slack.map(|slack| slack.map(|slack| slack.max(0.0))),
            cuts: self.cuts.iter().map(before).collect(),
            ..*self
        })
    }

    /// The resistance from the outermost node to where a solution falls to zero, beyond the low and the high end.
    fn reach(&self) -> Option<[f64; 2]> {
        let (slack, end) = (self.slack?, self.end());
        let insets = [
            self.resistance(0.0, self.place(0)),
            self.resistance(self.place(self.count() - 1), end),
        ];
        let per_cell = [0.0, end].map(|wall| 2.0 * self.resistance(wall - 0.25, wall + 0.25));
        Some(
            [0, 1].map(|side| {
                (slack[side] * per_cell[side] + insets[side]).max(0.125 * per_cell[side])
            }),
        )
    }

    /// The five coefficients of a node. With the first three as `a`, `b` and `c`, this axis's term of minus the Laplacian is
    /// `c * u[node] - a * u[node - 1] - b * u[node + 1]`. The last two are the means of [`Chain::factors`] over the node's cell.
    pub fn coefficients(&self, node: i32) -> [f64; 5] {
        let is_end = [node == 0, node == self.count() - 1];
        let [(below, low), (above, high)] = [0, 1].map(|side| match self.slack {
            Some(_) if is_end[side] => (0.0, self.reach().map_or(0.0, |reach| 1.0 / reach[side])),
            None if self.count() == 1 => (0.0, 0.0),
            _ => {
                let upper = node + side as i32;
                let link = 1.0 / self.resistance(self.place(upper - 1), self.place(upper));
                match self.is_severed {
                    true => (0.0, OVERRATING * link),
                    false => (link, link),
                }
            }
        });
        let [of_y, of_z] = (self.chain.factors.each_ref()).map(|it| self.mass(node, Some(it)));
        let mass = self.mass(node, None);
        [below, above, low + high, of_y, of_z].map(|it| it / mass)
    }

    /// Linear interpolation from the next coarser line to this one.
    pub fn interpolation(&self, coarse: &Line) -> Mixture {
        let (reach, last) = (coarse.reach(), coarse.count() - 1);
        let terms = |&LineNode { place, .. }: &LineNode| {
            let node = coarse.nodes.partition_point(|it| it.place <= place) as i32 - 1;
            let (below, above) = (coarse.place(node), coarse.place(node + 1));
            let fading = |from, to, reach: f64| (1.0 - self.resistance(from, to) / reach).max(0.0);
            match reach {
                Some([reach, _]) if node < 0 => vec![(0, fading(place, above, reach))],
                Some([_, reach]) if node == last => vec![(last, fading(below, place, reach))],
                _ if place == below => vec![(node, 1.0)],
                _ => {
                    let beyond = (place - below) / (above - below);
                    vec![(node, 1.0 - beyond), (node + 1, beyond)]
                }
            }
        };
        Mixture(self.nodes.iter().map(terms).collect())
    }

    /// The restriction from this line to the next coarser one. It is the transpose of the interpolation, weighted by the
    /// masses, which keeps the cycle symmetric.
    pub fn restriction(&self, coarse: &Line) -> Mixture {
        let mut mixture = vec![Vec::new(); coarse.nodes.len()];
        for (fine, terms) in (0..).zip(self.interpolation(coarse).0) {
            for (node, weight) in terms {
                let (turns, node) = (
                    node.div_euclid(coarse.count()),
                    node.rem_euclid(coarse.count()),
                );
                let share = self.mass(fine, None) / coarse.mass(node, None);
                mixture[node as usize].push((fine - turns * self.count(), weight * share));
            }
        }
        Mixture(mixture)
    }
}

/// Half as many nodes, rounded up, each of which takes an equal part of the run's cells.
fn halved(run: &[LineNode]) -> Vec<LineNode> {
    if let [only] = run {
        return vec![*only];
    }
    let count = run.len().div_ceil(2);
    let part = run.iter().map(|node| node.share).sum::<f64>() / count as f64;
    let (mut ends, mut passed) = (vec![run[0].cell[0]], 0.0);
    for &LineNode { cell, share, .. } in run {
        while ends.len() < count && ends.len() as f64 * part <= passed + share {
            let within = (ends.len() as f64 * part - passed) / share;
            ends.push(cell[0] + within * (cell[1] - cell[0]));
        }
        passed += share;
    }
    ends.push(run[run.len() - 1].cell[1]);
    let node = |ends: &[f64]| LineNode {
        place: ends[0].midpoint(ends[1]),
        cell: [ends[0], ends[1]],
        share: 1.0,
    };
    ends.windows(2).map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIRROR: Face = Face {
        fixed: 0,
        share: 0.5,
        leak: 0.0,
    };

    #[test]
    fn between_closed_ends_constants_survive_interpolation_and_totals_survive_restriction() {
        for (count, faces) in (2..40).flat_map(|count| [(count, None), (count, Some([MIRROR; 2]))])
        {
            let rising = |count: i32| Vec::from_iter((0..count).map(|it| 1.0 + f64::from(it)));
            let chain = Chain {
                mass: rising(count),
                factors: [rising(count), rising(count)],
                resistance: rising(count + 1),
                length: rising(count + 1),
            };
            let fine = Line::finest(&chain, &[0, count], faces);
            let coarse = fine.coarser(20.0).unwrap();
            for terms in fine.interpolation(&coarse).0 {
                assert!((terms.iter().map(|term| term.1).sum::<f64>() - 1.0).abs() < 1e-14);
            }
            let mut total: f64 = (0..count).map(|node| fine.mass(node, None)).sum();
            for (node, terms) in (0..).zip(fine.restriction(&coarse).0) {
                total -= terms.iter().map(|term| term.1).sum::<f64>() * coarse.mass(node, None);
            }
            assert!(total.abs() < 1e-11, "{count} nodes");
        }
    }
}
