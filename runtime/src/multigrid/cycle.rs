//! One V-cycle as a list of launches and exchanges. Making it needs no device.
//!
//! On each level: two steps of Jacobi's method with Chebyshev's weights, the defect to the next level, that
//! level's correction back, and the same two steps again. The last level is one node, and is solved exactly.
//! Only the axes with the finest spacing are coarsened, so cells may have any shape.

use std::array::from_fn;
use std::ops::Range;

use alfven_ir::{Box3, Layout};
use alfven_step::Enclosure;

use super::line::{Line, Mixture};
use super::passes::Pass;
use crate::Decomposition;
use crate::backend::Strided;
use crate::transport::Moves;

/// An axis is coarsened if its spacing is at most this times the least.
const ALIKE: f64 = 1.5;

/// The buffers of a cycle. The first two are fields, and the next two serve every level in turn. Each coarse level
/// then has two of its own.
pub(super) const RESIDUAL: usize = 0;
pub(super) const CORRECTION: usize = 1;
const SPARE: usize = 2;
const HALFWAY: usize = 3;

/// Where the nodes of a level lie in a buffer.
#[derive(Clone, Copy)]
struct Window {
    buffer: usize,
    /// The index that the node (0, 0, 0) would have.
    origin: i64,
    pitch: [i64; 2],
}

impl Window {
    fn index(&self, [x, y, z]: [i32; 3]) -> i64 {
        self.origin + i64::from(x) + i64::from(y) * self.pitch[0] + i64::from(z) * self.pitch[1]
    }

    fn arguments(&self, corner: [i32; 3]) -> [i32; 3] {
        [self.index(corner), self.pitch[0], self.pitch[1]].map(|number| number as i32)
    }

    fn strided(&self, corner: [i32; 3]) -> Strided {
        Strided {
            buffer: 0,
            offset: self.index(corner) as usize,
            pitch: self.pitch.map(|pitch| pitch as usize),
        }
    }
}

/// One thing that a cycle does.
pub(super) enum Action {
    Launch {
        pass: Pass,
        size: [i32; 3],
        /// The result, the source and the estimate.
        buffers: [usize; 3],
        /// All but the last two, which are the shift and this weight.
        arguments: Vec<i32>,
        weight: f64,
    },
    /// Runs one of the [`Cycle::exchanges`] within a buffer.
    Exchange { number: usize, buffer: usize },
}

/// One rank's part in a cycle. Every rank has the same passes and exchanges.
#[derive(Default)]
pub(super) struct Cycle {
    pub actions: Vec<Action>,
    pub exchanges: Vec<Moves>,
    /// The elements that each buffer must have.
    pub lengths: Vec<usize>,
    /// The two tables of [`super::passes`], of equal length.
    pub numbers: Vec<f64>,
    pub nodes: Vec<i32>,
}

/// For each axis, a span of nodes for each slab.
type Spans = [Vec<Range<i32>>; 3];

/// Nodes along an axis that a slab takes from one slab, which may be itself.
#[derive(Clone)]
struct Piece {
    giver: usize,
    taker: usize,
    from: i32,
    to: Range<i32>,
    is_own: bool,
}

fn pieces(line: &Line, wanted: &[Range<i32>]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (taker, span) in wanted.iter().enumerate() {
        let (mut node, end) = match line.is_periodic() {
            true => (span.start, span.end),
            false => (span.start.max(0), span.end.min(line.count())),
        };
        while node < end {
            let from = node.rem_euclid(line.count());
            let giver = line.cuts.partition_point(|&cut| cut <= from) - 1;
            let to = node..end.min(node + line.cuts[giver + 1] - from);
            let is_own = giver == taker && from == node;
            node = to.end;
            pieces.push(Piece {
                giver,
                taker,
                from,
                to,
                is_own,
            });
        }
    }
    pieces
}

fn hull(a: Box3, b: Box3) -> Box3 {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => Box3::new(
            from_fn(|axis| a.start[axis].min(b.start[axis])),
            from_fn(|axis| a.end[axis].max(b.end[axis])),
        ),
    }
}

struct Planner<'a> {
    cycle: Cycle,
    decomposition: &'a Decomposition,
    /// This rank's slab along each axis.
    slabs: [usize; 3],
    /// One over the square of the grid's spacing.
    stiffness: [f64; 3],
}

impl Cycle {
    pub fn new(
        (decomposition, rank): (&Decomposition, usize),
        layout: &Layout,
        enclosure: &Enclosure,
        stiffness: [f64; 3],
    ) -> Self {
        let lines: [Line; 3] = from_fn(|axis| {
            let slabs = 0..=decomposition.process_grid()[axis];
            let cuts = Vec::from_iter(slabs.map(|slab| decomposition.cut(axis, slab)));
            Line::finest(&cuts, enclosure.faces[axis])
        });
        let start = decomposition.subdomain(rank).start;
        let fixed = enclosure
            .faces
            .map(|faces| faces.map_or(0, |faces| faces[0].fixed));
        let mut field = Window {
            buffer: RESIDUAL,
            origin: layout.origin as i64,
            pitch: [layout.pitch[1] as i64, layout.pitch[2] as i64],
        };
        field.origin = field.index(from_fn(|axis| {
            layout.ghosts[axis] + fixed[axis] - start[axis]
        }));
        let mut planner = Planner {
            cycle: Cycle {
                lengths: vec![0; HALFWAY + 1],
                ..Cycle::default()
            },
            decomposition,
            slabs: decomposition.coordinate(rank),
            stiffness,
        };
        planner.level(
            &lines,
            field,
            Window {
                buffer: CORRECTION,
                ..field
            },
        );
        planner.cycle
    }
}

impl Planner<'_> {
    fn spans(&self, span: impl Fn(usize, usize) -> Range<i32>) -> Spans {
        from_fn(|axis| {
            (0..self.decomposition.process_grid()[axis])
                .map(|slab| span(axis, slab))
                .collect()
        })
    }

    fn own(&self, spans: &Spans) -> Box3 {
        let own = |axis: usize| &spans[axis][self.slabs[axis]];
        Box3::new(
            from_fn(|axis| own(axis).start),
            from_fn(|axis| own(axis).end),
        )
    }

    fn held(&self, lines: &[Line; 3]) -> Spans {
        self.spans(|axis, slab| lines[axis].slab(slab))
    }

    /// The nodes that the operator reads.
    fn stencilled(&self, lines: &[Line; 3]) -> Spans {
        self.spans(|axis, slab| match lines[axis].slab(slab) {
            held if held.is_empty() || lines[axis].count() == 1 => held,
            held => held.start - 1..held.end + 1,
        })
    }

    /// The nodes of another level that the nodes of `lines` are mixed from.
    fn mixed(&self, lines: &[Line; 3], mixtures: &[Option<Mixture>; 3]) -> Spans {
        self.spans(|axis, slab| match &mixtures[axis] {
            Some(mixture) => mixture.sources(lines[axis].slab(slab)),
            None => lines[axis].slab(slab),
        })
    }

    /// Lays a box of nodes into a buffer.
    fn window(&mut self, buffer: usize, nodes: Box3) -> Window {
        let lengths = &mut self.cycle.lengths;
        lengths.resize(lengths.len().max(buffer + 1), 0);
        lengths[buffer] = lengths[buffer].max(nodes.volume());
        let [x, y, _] = nodes.size().map(i64::from);
        let window = Window {
            buffer,
            origin: 0,
            pitch: [x, x * y],
        };
        Window {
            origin: -window.index(nodes.start),
            ..window
        }
    }

    /// The exchange that gives each rank the nodes that it wants and does not hold. Without `corners`, those are
    /// only the ones beside a face of its own.
    fn exchange(
        &mut self,
        lines: &[Line; 3],
        window: Window,
        wanted: &Spans,
        corners: bool,
    ) -> (usize, usize) {
        let (all, mut moves) = (
            [0, 1, 2].map(|axis| pieces(&lines[axis], &wanted[axis])),
            Moves::default(),
        );
        for sends in [true, false] {
            let ends = |piece: &Piece| {
                if sends {
                    (piece.giver, piece.taker)
                } else {
                    (piece.taker, piece.giver)
                }
            };
            let mine = [0, 1, 2].map(|axis| {
                Vec::from_iter(
                    all[axis]
                        .iter()
                        .filter(|piece| ends(piece).0 == self.slabs[axis]),
                )
            });
            for choice in
                Box3::new([0; 3], mine.each_ref().map(|pieces| pieces.len() as i32)).points()
            {
                let chosen: [&Piece; 3] = from_fn(|axis| mine[axis][choice[axis] as usize]);
                let outside = chosen.iter().filter(|piece| !piece.is_own).count();
                if outside == 0 || (outside > 1 && !corners) {
                    continue;
                }
                let peer = self
                    .decomposition
                    .arrangement
                    .rank_at(chosen.map(|piece| ends(piece).1));
                let size = chosen.map(|piece| piece.to.len());
                match sends {
                    true => moves.send(peer, window.strided(chosen.map(|piece| piece.from)), size),
                    false => moves.receive(
                        peer,
                        window.strided(chosen.map(|piece| piece.to.start)),
                        size,
                    ),
                }
            }
        }
        self.cycle.exchanges.push(moves);
        (self.cycle.exchanges.len() - 1, window.buffer)
    }

    fn run(&mut self, (number, buffer): (usize, usize)) {
        self.cycle.actions.push(Action::Exchange { number, buffer });
    }

    /// Appends a table with `width` entries for each node, and returns its arguments.
    fn table(
        &mut self,
        nodes: Range<i32>,
        width: usize,
        entry: impl Fn(i32, usize) -> (i32, f64),
    ) -> [i32; 2] {
        let start = self.cycle.numbers.len() as i32;
        for nth in 0..width {
            for (node, number) in nodes.clone().map(|node| entry(node, nth)) {
                self.cycle.nodes.push(node);
                self.cycle.numbers.push(number);
            }
        }
        [start, nodes.len() as i32]
    }

    /// Sets a box of `result`, or adds to it, from `source`, which holds the box `read`.
    fn mix(
        &mut self,
        (result, nodes): (Window, Box3),
        (source, read): (Window, Box3),
        mixtures: [Option<&Mixture>; 3],
        adds: bool,
    ) {
        let widths = mixtures.map(|mixture| mixture.map_or(0, Mixture::width));
        let mut arguments = [result.arguments(nodes.start), source.arguments(read.start)].concat();
        for (axis, mixture) in mixtures.into_iter().enumerate() {
            // A node with fewer terms reads its first again, which is sure to hold a number.
            let entry = |node: i32, nth: usize| {
                let terms = mixture.map_or(&[][..], |mixture| &mixture.0[node as usize]);
                let (node, weight) = terms.get(nth).copied().unwrap_or((terms[0].0, 0.0));
                (node - read.start[axis], weight)
            };
            arguments.extend(self.table(nodes.start[axis]..nodes.end[axis], widths[axis], entry));
        }
        self.cycle.actions.push(Action::Launch {
            pass: Pass::Mix { widths, adds },
            size: nodes.size(),
            buffers: [result.buffer, source.buffer, source.buffer],
            arguments,
            weight: 0.0,
        });
    }

    /// The same in two launches, if x changes and another axis does too. A sum along x cannot use whole vectors,
    /// so it is taken where the rows are fewest.
    fn transfer(
        &mut self,
        result: (Window, Box3),
        source: (Window, Box3),
        mixtures: &[Option<Mixture>; 3],
        is_upward: bool,
    ) {
        let [x, y, z] = mixtures.each_ref().map(Option::as_ref);
        if x.is_none() || (y.is_none() && z.is_none()) {
            return self.mix(result, source, [x, y, z], is_upward);
        }
        let (along, across) = ([x, None, None], [None, y, z]);
        let (fine, mut nodes, first, second) = match is_upward {
            true => (result.1, source.1, along, across),
            false => (source.1, result.1, across, along),
        };
        (nodes.start[0], nodes.end[0]) = (fine.start[0], fine.end[0]);
        let halfway = (self.window(HALFWAY, nodes), nodes);
        self.mix(halfway, source, first, false);
        self.mix(result, halfway, second, is_upward);
    }

    fn level(&mut self, lines: &[Line; 3], residual: Window, correction: Window) {
        let (held, stencilled) = (self.own(&self.held(lines)), self.stencilled(lines));
        let mut tables = Vec::new();
        for (axis, (line, stiffness)) in lines.iter().zip(self.stiffness).enumerate() {
            let entry = |node, nth: usize| (0, stiffness * line.coefficients(node)[nth]);
            tables.extend(self.table(held.start[axis]..held.end[axis], 3, entry));
        }
        let jacobi = |this: &mut Self, pass, result: Window, estimate: Window, weight| {
            let windows = [result, residual, estimate];
            let arguments = windows.map(|window| window.arguments(held.start));
            this.cycle.actions.push(Action::Launch {
                pass,
                size: held.size(),
                buffers: windows.map(|window| window.buffer),
                arguments: [arguments.as_flattened(), &tables].concat(),
                weight,
            });
        };

        let strength: [f64; 3] = from_fn(|axis| match &lines[axis] {
            line if line.count() == 1 => 0.0,
            line => self.stiffness[axis] / (line.spacing * line.spacing),
        });
        if lines.iter().all(|line| line.count() == 1) {
            return jacobi(self, Pass::Start, correction, correction, 1.0);
        }
        let strongest = strength.into_iter().fold(0.0, f64::max);
        let is_weak =
            |axis: usize| lines[axis].count() == 1 || strength[axis] * ALIKE * ALIKE < strongest;
        let coarse: [Line; 3] = from_fn(|axis| {
            if is_weak(axis) {
                lines[axis].clone()
            } else {
                lines[axis].coarser()
            }
        });
        let mixtures = |mixture: fn(&Line, &Line) -> Mixture| {
            from_fn(|axis| (!is_weak(axis)).then(|| mixture(&lines[axis], &coarse[axis])))
        };
        let (down, up) = (mixtures(Line::restriction), mixtures(Line::interpolation));
        let (restricted, interpolated) = (self.mixed(&coarse, &down), self.mixed(lines, &up));

        // Over its diagonal, the operator has the waves that the next level cannot hold between `lowest` and 2.
        let weakest = (0..3)
            .filter(|&axis| !is_weak(axis))
            .fold(strongest, |least, axis| least.min(strength[axis]));
        let lowest = weakest / strength.iter().sum::<f64>();
        let weights = [1.0, -1.0].map(|sign| {
            2.0 / (2.0 + lowest + sign * (2.0 - lowest) * std::f64::consts::FRAC_1_SQRT_2)
        });

        let spare = self.window(SPARE, hull(self.own(&stencilled), self.own(&restricted)));
        let coarse_held = self.own(&self.held(&coarse));
        let coarse_kept = hull(self.own(&self.stencilled(&coarse)), self.own(&interpolated));
        let [coarse_residual, coarse_correction] =
            [coarse_held, coarse_kept].map(|nodes| self.window(self.cycle.lengths.len(), nodes));
        let [spare_rim, rim] =
            [spare, correction].map(|window| self.exchange(lines, window, &stencilled, false));
        let defect_rim = self.exchange(lines, spare, &restricted, true);
        let coarse_rim = self.exchange(&coarse, coarse_correction, &interpolated, true);

        jacobi(self, Pass::Start, spare, spare, weights[0]);
        self.run(spare_rim);
        jacobi(self, Pass::Relax, correction, spare, weights[1]);
        self.run(rim);
        jacobi(self, Pass::Defect, spare, correction, 0.0);
        self.run(defect_rim);
        self.transfer(
            (coarse_residual, coarse_held),
            (spare, self.own(&restricted)),
            &down,
            false,
        );
        self.level(&coarse, coarse_residual, coarse_correction);
        self.run(coarse_rim);
        self.transfer(
            (correction, held),
            (coarse_correction, self.own(&interpolated)),
            &up,
            true,
        );
        self.run(rim);
        jacobi(self, Pass::Relax, spare, correction, weights[1]);
        self.run(spare_rim);
        jacobi(self, Pass::Relax, correction, spare, weights[0]);
    }
}
