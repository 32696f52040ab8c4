//! One V-cycle as a list of launches and exchanges. Making the list needs no device.
//!
//! The points of a level are its *nodes*. Each level smooths by two steps of Jacobi's method with Chebyshev's weights,
//! restricts its *defect* (the residual that is left) to the next coarser level, adds that level's correction, and smooths
//! twice more. The last level is one node, and is solved exactly. Coarsening joins only the nodes that lie closest together, so
//! it copes with cells of any shape and with stretched axes.
//!
//! Near a pole, nodes are coupled far more strongly along the azimuth than elsewhere, so no one coarsening suits the whole
//! grid. Then an outer cycle coarsens the azimuth alone, and its smoother is an inner cycle over the other axes, in all planes
//! at once.
//!
//! A *slab* is the set of ranks that have the same position along one axis of the process grid.

use std::array::from_fn;
use std::ops::Range;

use alfven_ir::{Box3, Layout};
use alfven_step::Enclosure;

use super::line::{Line, Mixture};
use super::metric::Metric;
use super::passes::{CyclePass, OperatorUse};
use crate::Decomposition;
use crate::backend::Strided;
use crate::transport::Moves;

/// Coarsening joins two nodes if their gap is at most this times the smallest gap of the level.
const ALIKE: f64 = 1.5;

/// The numbers of a cycle's buffers. The first two are the caller's fields, and the next four are scratch space that all levels
/// share. Each coarse level then has two of its own, for its residual and its correction.
pub(super) const RESIDUAL: usize = 0;
pub(super) const CORRECTION: usize = 1;
const SPARE: usize = 2;
const HALFWAY: usize = 3;
const OUTER_DEFECT: usize = 4;
const OUTER_CORRECTION: usize = 5;

/// Where the nodes of a level lie in a buffer.
#[derive(Clone, Copy)]
struct LevelWindow {
    buffer: usize,
    /// The index that the node (0, 0, 0) would have.
    origin: i64,
    pitch: [i64; 2],
}

impl LevelWindow {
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
        pass: CyclePass,
        size: [i32; 3],
        /// The result, the source and the estimate.
        buffers: [usize; 3],
        /// The routine's arguments, except for the last two: the shift, which may differ in each run, and `weight`.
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
    /// The tables `NUMBERS` and `NODES` of [`super::passes`], which are equally long.
    pub numbers: Vec<f64>,
    pub nodes: Vec<i32>,
}

/// For each axis, a span of nodes for each slab.
type Spans = [Vec<Range<i32>>; 3];

/// A range of nodes along one axis that the slab `taker` needs and the slab `giver` holds. They may be the same slab.
#[derive(Clone)]
struct SlabPiece {
    giver: usize,
    taker: usize,
    from: i32,
    to: Range<i32>,
    is_own: bool,
}

fn pieces(line: &Line, wanted: &[Range<i32>]) -> Vec<SlabPiece> {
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
            pieces.push(SlabPiece {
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

/// A level's nodes on this rank, and the arguments by which a launch finds their coefficients.
struct Operator {
    held: Box3,
    tables: Vec<i32>,
}

/// What passes values between a level and the next coarser one: `down` restricts the defect, and `up` interpolates.
struct Descent<'a> {
    coarse: [Line<'a>; 3],
    down: [Option<Mixture>; 3],
    up: [Option<Mixture>; 3],
    defect: LevelWindow,
}

struct CycleBuilder<'a> {
    cycle: Cycle,
    decomposition: &'a Decomposition,
    /// This rank's slab along each axis.
    slabs: [usize; 3],
    is_curved: bool,
    /// The first buffer that is not in use by the present level or a finer one.
    free: usize,
}

impl Cycle {
    pub fn new(
        (decomposition, rank): (&Decomposition, usize),
        layout: &Layout,
        enclosure: &Enclosure,
        metric: &Metric,
    ) -> Self {
        let lines: [Line; 3] = from_fn(|axis| {
            let slabs = 0..=decomposition.process_grid()[axis];
            let cuts = Vec::from_iter(slabs.map(|slab| decomposition.cut(axis, slab)));
            Line::finest(&metric.chains[axis], &cuts, enclosure.faces[axis])
        });
        let start = decomposition.subdomain(rank).start;
        let fixed = enclosure
            .faces
            .map(|faces| faces.map_or(0, |faces| faces[0].fixed));
        let mut field = LevelWindow {
            buffer: RESIDUAL,
            origin: layout.origin as i64,
            pitch: [layout.pitch[1] as i64, layout.pitch[2] as i64],
        };
        field.origin = field.index(from_fn(|axis| {
            layout.ghosts[axis] + fixed[axis] - start[axis]
        }));
        let mut builder = CycleBuilder {
            cycle: Cycle {
                lengths: vec![0; OUTER_CORRECTION + 1],
                ..Cycle::default()
            },
            decomposition,
            slabs: decomposition.coordinate(rank),
            is_curved: metric.is_curved,
            free: OUTER_CORRECTION + 1,
        };
        let correction = LevelWindow {
            buffer: CORRECTION,
            ..field
        };
        match metric.apart {
            Some(axis) => builder.outer_level(&lines, axis, [field, correction]),
            None => builder.level(&lines, [field, correction]),
        }
        builder.cycle
    }
}

impl CycleBuilder<'_> {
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
            held if held.is_empty() || !lines[axis].has_links() => held,
            held => held.start - 1..held.end + 1,
        })
    }

    /// The nodes of another level that `mixtures` read to compute the nodes of `lines`.
    fn mixed(&self, lines: &[Line; 3], mixtures: &[Option<Mixture>; 3]) -> Spans {
        self.spans(|axis, slab| match &mixtures[axis] {
            Some(mixture) => mixture.sources(lines[axis].slab(slab)),
            None => lines[axis].slab(slab),
        })
    }

    /// Lays a box of nodes into a buffer.
    fn window(&mut self, buffer: usize, nodes: Box3) -> LevelWindow {
        let lengths = &mut self.cycle.lengths;
        lengths.resize(lengths.len().max(buffer + 1), 0);
        lengths[buffer] = lengths[buffer].max(nodes.volume());
        let [x, y, _] = nodes.size().map(i64::from);
        let window = LevelWindow {
            buffer,
            origin: 0,
            pitch: [x, x * y],
        };
        LevelWindow {
            origin: -window.index(nodes.start),
            ..window
        }
    }

    /// Adds an exchange that gives each rank the nodes that it wants and does not hold, and returns what `run` takes. Without
    /// `corners`, it leaves out the nodes that lie beyond an edge or a corner of the rank's box.
    fn exchange(
        &mut self,
        lines: &[Line; 3],
        window: LevelWindow,
        wanted: &Spans,
        corners: bool,
    ) -> (usize, usize) {
        let (all, mut moves) = (
            [0, 1, 2].map(|axis| pieces(&lines[axis], &wanted[axis])),
            Moves::default(),
        );
        for sends in [true, false] {
            let ends = |piece: &SlabPiece| {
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
                let chosen: [&SlabPiece; 3] = from_fn(|axis| mine[axis][choice[axis] as usize]);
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

    /// Appends a table with `width` entries for each node. Returns its start and its number of nodes, as launches take them.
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

    /// Sets the box `nodes` of `result` to weighted sums of the box `read` of `source`, or adds those sums to it.
    fn mix(
        &mut self,
        (result, nodes): (LevelWindow, Box3),
        (source, read): (LevelWindow, Box3),
        mixtures: [Option<&Mixture>; 3],
        adds: bool,
    ) {
        let widths = mixtures.map(|mixture| mixture.map_or(0, Mixture::width));
        let mut arguments = [result.arguments(nodes.start), source.arguments(read.start)].concat();
        for (axis, mixture) in mixtures.into_iter().enumerate() {
            // A node with fewer terms is padded with its first one, at weight zero. Another node might hold NaN.
            let entry = |node: i32, nth: usize| {
                let terms = mixture.map_or(&[][..], |mixture| &mixture.0[node as usize]);
                let (node, weight) = terms.get(nth).copied().unwrap_or((terms[0].0, 0.0));
                (node - read.start[axis], weight)
            };
            arguments.extend(self.table(nodes.start[axis]..nodes.end[axis], widths[axis], entry));
        }
        self.cycle.actions.push(Action::Launch {
            pass: CyclePass::Mix { widths, adds },
            size: nodes.size(),
            buffers: [result.buffer, source.buffer, source.buffer],
            arguments,
            weight: 0.0,
        });
    }

    /// Restricts, or if `is_upward` interpolates and adds. If x and another axis are both coarsened, that takes two launches: a
    /// sum along x cannot use whole vectors, so it is done on the coarse y and z, where there are fewer rows.
    fn transfer(
        &mut self,
        result: (LevelWindow, Box3),
        source: (LevelWindow, Box3),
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

    /// Appends the tables of a level's coefficients.
    fn operator(&mut self, lines: &[Line; 3]) -> Operator {
        let held = self.own(&self.held(lines));
        let mut tables = Vec::new();
        for (axis, line) in lines.iter().enumerate() {
            let nodes = held.start[axis]..held.end[axis];
            let all = Vec::from_iter(nodes.clone().map(|node| line.coefficients(node)));
            let entry = |node, nth: usize| (0, all[(node - held.start[axis]) as usize][nth]);
            tables.extend(self.table(nodes, 5, entry));
        }
        Operator { held, tables }
    }

    /// The windows are the result, the source and the estimate.
    fn jacobi(
        &mut self,
        operator: &Operator,
        sweep: OperatorUse,
        windows: [LevelWindow; 3],
        weight: f64,
    ) {
        let arguments = windows.map(|window| window.arguments(operator.held.start));
        self.cycle.actions.push(Action::Launch {
            pass: CyclePass::Jacobi {
                sweep,
                is_curved: self.is_curved,
            },
            size: operator.held.size(),
            buffers: windows.map(|window| window.buffer),
            arguments: [arguments.as_flattened(), &operator.tables].concat(),
            weight,
        });
    }

    /// Prepares the transfers to and from the `coarse` lines. The window in `buffer` is large enough both for the defect that
    /// the restriction reads, and for an estimate that the operator reads.
    fn descent<'a>(
        &mut self,
        lines: &[Line<'a>; 3],
        coarse: [Option<Line<'a>>; 3],
        buffer: usize,
    ) -> Descent<'a> {
        let mixtures = |mixture: fn(&Line<'a>, &Line) -> Mixture| {
            from_fn(|axis| Some(mixture(&lines[axis], coarse[axis].as_ref()?)))
        };
        let (down, up) = (mixtures(Line::restriction), mixtures(Line::interpolation));
        let coarse = from_fn(|axis| coarse[axis].as_ref().unwrap_or(&lines[axis]).clone());
        let read = [self.stencilled(lines), self.mixed(&coarse, &down)];
        let defect = self.window(buffer, hull(self.own(&read[0]), self.own(&read[1])));
        Descent {
            coarse,
            down,
            up,
            defect,
        }
    }

    /// Takes the defect to the next level, has `solve` work there, and adds the result to the correction.
    fn correct<'a>(
        &mut self,
        (lines, correction): (&[Line<'a>; 3], LevelWindow),
        descent: &Descent<'a>,
        solve: impl FnOnce(&mut Self, &[Line<'a>; 3], [LevelWindow; 2]),
    ) {
        let Descent {
            coarse,
            down,
            up,
            defect,
        } = descent;
        let (restricted, interpolated) = (self.mixed(coarse, down), self.mixed(lines, up));
        let held = self.own(&self.held(coarse));
        let kept = hull(self.own(&self.stencilled(coarse)), self.own(&interpolated));
        let windows =
            [(0, held), (1, kept)].map(|(nth, nodes)| self.window(self.free + nth, nodes));

        let defect_rim = self.exchange(lines, *defect, &restricted, true);
        self.run(defect_rim);
        self.transfer(
            (windows[0], held),
            (*defect, self.own(&restricted)),
            down,
            false,
        );
        self.free += 2;
        solve(self, coarse, windows);
        self.free -= 2;
        let coarse_rim = self.exchange(coarse, windows[1], &interpolated, true);
        self.run(coarse_rim);
        let fine = (correction, self.own(&self.held(lines)));
        self.transfer(fine, (windows[1], self.own(&interpolated)), up, true);
    }

    fn level(&mut self, lines: &[Line; 3], [residual, correction]: [LevelWindow; 2]) {
        let operator = self.operator(lines);
        let gaps = lines.each_ref().map(Line::gaps);
        let least = |gaps: &Vec<f64>| gaps.iter().copied().fold(f64::INFINITY, f64::min);
        let limit = ALIKE * gaps.iter().map(least).fold(f64::INFINITY, f64::min);
        let coarse = lines.each_ref().map(|line| line.coarser(limit));
        if coarse.iter().all(Option::is_none) {
            return self.jacobi(
                &operator,
                OperatorUse::Start,
                [correction, residual, correction],
                1.0,
            );
        }

        // Divided by its diagonal, the operator has eigenvalues from `lowest` to 2 for the waves that are too short for the
        // next level. Chebyshev's weights damp that range best.
        let joined = gaps.iter().flatten().filter(|&&gap| gap <= limit);
        let widest = joined.copied().fold(0.0, f64::max);
        let strengths = gaps.iter().map(|gaps| widest / least(gaps));
        let lowest = 1.0 / strengths.map(|it| it * it).sum::<f64>();
        let weights = [1.0, -1.0].map(|sign| {
            2.0 / (2.0 + lowest + sign * (2.0 - lowest) * std::f64::consts::FRAC_1_SQRT_2)
        });

        let descent = self.descent(lines, coarse, SPARE);
        let (spare, stencilled) = (descent.defect, self.stencilled(lines));
        let [spare_rim, rim] =
            [spare, correction].map(|window| self.exchange(lines, window, &stencilled, false));
        let [outward, back] = [[spare, residual, correction], [correction, residual, spare]];

        self.jacobi(
            &operator,
            OperatorUse::Start,
            [spare, residual, spare],
            weights[0],
        );
        self.run(spare_rim);
        self.jacobi(&operator, OperatorUse::Relax, back, weights[1]);
        self.run(rim);
        self.jacobi(&operator, OperatorUse::Defect, outward, 0.0);
        self.correct((lines, correction), &descent, Self::level);
        self.run(rim);
        self.jacobi(&operator, OperatorUse::Relax, outward, weights[1]);
        self.run(spare_rim);
        self.jacobi(&operator, OperatorUse::Relax, back, weights[0]);
    }

    /// A level of the cycle that coarsens only `axis`.
    fn outer_level(
        &mut self,
        lines: &[Line; 3],
        axis: usize,
        [residual, correction]: [LevelWindow; 2],
    ) {
        let (mut planes, mut coarse) = (lines.clone(), [None, None, None]);
        planes[axis] = lines[axis].severed();
        coarse[axis] = lines[axis].coarser(f64::INFINITY);
        self.level(&planes, [residual, correction]);
        if coarse[axis].is_none() {
            return;
        }
        let (operator, descent) = (
            self.operator(lines),
            self.descent(lines, coarse, OUTER_DEFECT),
        );
        let rim = self.exchange(lines, correction, &self.stencilled(lines), false);
        let find_defect = |this: &mut Self| {
            this.run(rim);
            this.jacobi(
                &operator,
                OperatorUse::Defect,
                [descent.defect, residual, correction],
                0.0,
            );
        };
        find_defect(self);
        self.correct((lines, correction), &descent, |this, coarse, windows| {
            this.outer_level(coarse, axis, windows)
        });
        find_defect(self);
        let more = self.window(OUTER_CORRECTION, self.own(&self.stencilled(&planes)));
        self.level(&planes, [descent.defect, more]);
        self.mix(
            (correction, operator.held),
            (more, operator.held),
            [None; 3],
            true,
        );
    }
}
