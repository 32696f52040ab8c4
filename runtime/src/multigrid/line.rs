//! One axis of one level: its nodes, its part of the operator, and how it passes values to the next level.
//!
//! The finest level has the unknown vertices. Each coarser one cuts the same length into half as many
//! equal cells, rounded up, with a node in the middle of each. Its nodes need not lie on finer ones, so any
//! size coarsens evenly:
//!
//! ```text
//!   x   o   o   o   o   o|      a fixed vertex on the left, and a mirror on the right
//!     |  o     o     o   |
//!     |    o        o    |
//!     |        o         |
//! ```
//!
//! Lengths are in cells of the finest level. All that is here follows from the whole grid, so it is the same
//! for any ranks; only `cuts` says who holds what.

use std::ops::Range;

use alfven_step::Face;

/// One axis of one level.
#[derive(Clone, Debug)]
pub(super) struct Line {
    /// Where each node lies, and the length that it stands for.
    nodes: Vec<(f64, f64)>,
    /// From a node to the next.
    pub spacing: f64,
    length: f64,
    /// Unless the axis is periodic, how far beyond each end a solution falls to zero.
    slack: Option<[f64; 2]>,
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

    /// The span of all that these nodes read.
    pub fn sources(&self, nodes: Range<i32>) -> Range<i32> {
        let read = nodes
            .flat_map(|node| &self.0[node as usize])
            .map(|term| term.0);
        (read.clone().min().zip(read.max())).map_or(0..0, |(first, last)| first..last + 1)
    }
}

impl Line {
    /// The unknowns of an axis whose slabs start at `cuts`, and which has one at least.
    pub fn finest(cuts: &[i32], faces: Option<[Face; 2]>) -> Self {
        let [below, above] = faces.map_or([0; 2], |faces| faces.map(|face| face.fixed));
        let count = cuts[cuts.len() - 1] - below - above;
        let shares = faces.map_or([1.0; 2], |faces| faces.map(|face| face.share));
        let share = |node: i32| {
            let [low, high] = [node == 0, node == count - 1].map(f64::from);
            (1.0 + low * (shares[0] - 1.0) + high * (shares[1] - 1.0)).max(0.5)
        };
        let nodes = (0..count).map(|node| (f64::from(node) + shares[0] - 0.5, share(node)));
        Line {
            nodes: nodes.collect(),
            spacing: 1.0,
            length: (0..count).map(share).sum(),
            slack: faces.map(|faces| faces.map(|face| 1.0 / face.leak - (face.share - 0.5))),
            cuts: Vec::from_iter(cuts.iter().map(|cut| (cut - below).clamp(0, count))),
        }
    }

    pub fn count(&self) -> i32 {
        self.nodes.len() as i32
    }

    pub fn is_periodic(&self) -> bool {
        self.slack.is_none()
    }

    /// The nodes that a slab holds.
    pub fn slab(&self, slab: usize) -> Range<i32> {
        self.cuts[slab]..self.cuts[slab + 1]
    }

    pub fn coarser(&self) -> Self {
        let count = self.nodes.len().div_ceil(2);
        let spacing = self.length / count as f64;
        let nodes = (0..count).map(|node| ((node as f64 + 0.5) * spacing, spacing));
        // A coarse node goes to the slab that holds the fine one of twice its number.
        Line {
            nodes: nodes.collect(),
            spacing,
            length: self.length,
            slack: self.slack.map(|slack| slack.map(|slack| slack.max(0.0))),
            cuts: Vec::from_iter(self.cuts.iter().map(|cut| (cut + 1) / 2)),
        }
    }

    /// From the outermost node to where a solution falls to zero, beyond the low and the high end.
    fn reach(&self) -> Option<[f64; 2]> {
        let (first, last) = (self.nodes[0], self.nodes[self.nodes.len() - 1]);
        let inset = |(_, share): (f64, f64)| share - 0.5 * self.spacing;
        let slack = self.slack?;
        Some([slack[0] + inset(first), slack[1] + inset(last)].map(|reach| reach.max(0.125)))
    }

    /// Minus the second derivative at a node is the last of these times the node, less the first two times
    /// its neighbours below and above.
    pub fn coefficients(&self, node: i32) -> [f64; 3] {
        let (link, share) = (1.0 / self.spacing, self.nodes[node as usize].1);
        let is_end = [node == 0, node == self.count() - 1];
        let [(below, low), (above, high)] = [0, 1].map(|side| match self.reach() {
            Some(reach) if is_end[side] => (0.0, 1.0 / reach[side]),
            None if self.count() == 1 => (0.0, 0.0),
            _ => (link, link),
        });
        [below / share, above / share, (low + high) / share]
    }

    /// This line's nodes from those of the next coarser one, along straight lines.
    pub fn interpolation(&self, coarse: &Line) -> Mixture {
        let terms = |&(place, _): &(f64, f64)| {
            let cells = place / coarse.spacing - 0.5;
            let (node, beyond) = (cells.floor() as i32, cells - cells.floor());
            let last = coarse.count() - 1;
            let fading = |cells: f64, reach: f64| (1.0 - cells * coarse.spacing / reach).max(0.0);
            match coarse.reach() {
                Some([reach, _]) if node < 0 => vec![(0, fading(-cells, reach))],
                Some([_, reach]) if node >= last => {
                    vec![(last, fading(cells - f64::from(last), reach))]
                }
                _ if beyond == 0.0 => vec![(node, 1.0)],
                _ => vec![(node, 1.0 - beyond), (node + 1, beyond)],
            }
        };
        Mixture(self.nodes.iter().map(terms).collect())
    }

    /// The coarse nodes from this line's. It is the transpose of interpolation, which keeps the cycle symmetric.
    pub fn restriction(&self, coarse: &Line) -> Mixture {
        let mut mixture = vec![Vec::new(); coarse.nodes.len()];
        for (fine, terms) in (0..).zip(self.interpolation(coarse).0) {
            for (node, weight) in terms {
                let (turns, node) = (
                    node.div_euclid(coarse.count()),
                    node.rem_euclid(coarse.count()),
                );
                let share = self.nodes[fine as usize].1 / coarse.spacing;
                mixture[node as usize].push((fine - turns * self.count(), weight * share));
            }
        }
        Mixture(mixture)
    }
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
            let fine = Line::finest(&[0, count], faces);
            let coarse = fine.coarser();
            for terms in fine.interpolation(&coarse).0 {
                assert!((terms.iter().map(|term| term.1).sum::<f64>() - 1.0).abs() < 1e-14);
            }
            let weights = fine.restriction(&coarse).0.into_iter().flatten();
            let total: f64 = weights.map(|term| term.1 * coarse.spacing).sum();
            assert!((total - fine.length).abs() < 1e-12, "{count} nodes");
        }
    }
}
