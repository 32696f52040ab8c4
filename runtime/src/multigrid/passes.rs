//! The routines of a cycle. They reach all memory as flat arrays, and take sizes as arguments, so that each
//! is compiled once for all levels.
//!
//! A launch covers a box that starts at (0, 0, 0). The arguments of a *window* on an array are the index of
//! that corner, and the steps to the next row and the next plane.

use alfven_ir::{
    ArrayId, Builder, Compare, Op, Place, Precision, Routine, Side, Source, Type, Value,
};

/// What is done with the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum OperatorUse {
    /// A step of Jacobi's method from zero.
    Start,
    /// A step of it from an estimate.
    Relax,
    /// The right-hand side minus the operator applied to an estimate.
    Defect,
}

/// What a launch does at each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CyclePass {
    /// Applies the operator. On a curved grid, its terms of y and z have factors.
    Jacobi { sweep: OperatorUse, is_curved: bool },
    /// A weighted sum of nodes of another level, with this many terms along each axis. Along an axis with
    /// none, the two levels have the same nodes.
    Mix { widths: [usize; 3], adds: bool },
}

/// The arrays of [`CyclePass::Jacobi`]. Its arguments are a window on each of these three, then for each axis the start of its
/// coefficients and its number of nodes, and last the shift and the weight.
const RESULT: ArrayId = ArrayId(0);
const SOURCE: ArrayId = ArrayId(1);
const ESTIMATE: ArrayId = ArrayId(2);
/// For each axis, [`super::line::Line::coefficients`] or the weights of a sum. The first entry of every node comes first, then
/// the second of every node, and so on.
const NUMBERS: ArrayId = ArrayId(3);
/// The nodes that go with the weights. The arguments of [`CyclePass::Mix`] are two windows, and then for each axis
/// the start of both tables and the number of its nodes.
const NODES: ArrayId = ArrayId(4);

struct PassWriter {
    b: Builder,
    real: Type,
    arguments: u32,
    here: [Value; 3],
}

#[derive(Clone, Copy)]
struct WindowArguments {
    array: ArrayId,
    corner: Value,
    pitch: [Value; 2],
}

impl PassWriter {
    fn argument(&mut self, ty: Type) -> Value {
        self.arguments += 1;
        (self.b).push(Op::Source(Source::Argument(self.arguments - 1)), ty)
    }

    fn window(&mut self, array: ArrayId) -> WindowArguments {
        WindowArguments {
            array,
            corner: self.argument(Type::Int),
            pitch: [0; 2].map(|_| self.argument(Type::Int)),
        }
    }

    /// The index along x is added last, so that the rest is computed once for a row.
    fn place(&mut self, window: WindowArguments, [x, y, z]: [Value; 3]) -> Place {
        let (row, plane) = (
            self.b.mul(y, window.pitch[0]),
            self.b.mul(z, window.pitch[1]),
        );
        let index = [plane, row, x]
            .into_iter()
            .fold(window.corner, |sum, part| self.b.add(sum, part));
        Place::Array(window.array, Side::In, index)
    }

    fn load(&mut self, window: WindowArguments, node: [Value; 3]) -> Value {
        let place = self.place(window, node);
        self.b.load(place, self.real)
    }

    fn store(&mut self, window: WindowArguments, value: Value) {
        let (place, guard) = (self.place(window, self.here), self.b.constant(true));
        self.b.effect(Op::Store {
            place,
            value,
            guard,
        });
    }

    /// The index of each of this node's entries in the table of an axis.
    fn entries(&mut self, axis: usize, entries: usize) -> Vec<Value> {
        let (mut start, nodes) = (self.argument(Type::Int), self.argument(Type::Int));
        let entry = |_| {
            let index = self.b.add(start, self.here[axis]);
            start = self.b.add(start, nodes);
            index
        };
        (0..entries).map(entry).collect()
    }

    fn number(&mut self, index: Value) -> Value {
        (self.b).load(Place::Array(NUMBERS, Side::In, index), self.real)
    }

    fn jacobi(&mut self, sweep: OperatorUse, is_curved: bool) {
        let [result, source, estimate] = [RESULT, SOURCE, ESTIMATE].map(|array| self.window(array));
        let entries = [0, 1, 2].map(|axis| self.entries(axis, 5));
        let [mut diagonal, weight] = [0; 2].map(|_| self.argument(self.real));
        let (zero, mut defect) = (self.b.number(self.real, 0), self.load(source, self.here));
        for axis in (0..3).rev() {
            let mut factor = self.b.number(self.real, 1);
            for across in entries[..axis].iter().filter(|_| is_curved) {
                let next = self.number(across[2 + axis]);
                factor = self.b.mul(factor, next);
            }
            let own = self.number(entries[axis][2]);
            let own = self.b.mul(factor, own);
            diagonal = self.b.add(diagonal, own);
            for (side, step) in [(0, -1), (1, 1)]
                .into_iter()
                .filter(|_| sweep != OperatorUse::Start)
            {
                let (mut node, step) = (self.here, self.b.constant(step));
                node[axis] = self.b.add(node[axis], step);
                let (link, neighbour) =
                    (self.number(entries[axis][side]), self.load(estimate, node));
                // Beyond a wall the memory may hold anything.
                let is_wall = self.b.compare(Compare::Eq, link, zero);
                let neighbour = self.b.select(is_wall, zero, neighbour);
                let link = self.b.mul(factor, link);
                defect = self.b.fma(link, neighbour, defect);
            }
        }
        let old = if sweep == OperatorUse::Start {
            zero
        } else {
            self.load(estimate, self.here)
        };
        if sweep != OperatorUse::Start {
            let minus_diagonal = self.b.neg(diagonal);
            defect = self.b.fma(minus_diagonal, old, defect);
        }
        if sweep == OperatorUse::Defect {
            return self.store(result, defect);
        }
        // The one node of the coarsest level has no equation if the problem is singular.
        let (is_singular, step) = (
            self.b.compare(Compare::Eq, diagonal, zero),
            self.b.div(weight, diagonal),
        );
        let step = self.b.select(is_singular, zero, step);
        let new = self.b.fma(step, defect, old);
        self.store(result, new);
    }

    fn mix(&mut self, widths: [usize; 3], adds: bool) {
        let [result, source] = [RESULT, SOURCE].map(|array| self.window(array));
        let one = self.b.number(self.real, 1);
        let [along_x, along_y, along_z] = [0, 1, 2].map(|axis| {
            let entries = self.entries(axis, widths[axis]).into_iter();
            let terms = Vec::from_iter(entries.map(|index| {
                let node = self.b.load(Place::Array(NODES, Side::In, index), Type::Int);
                (node, self.number(index))
            }));
            if terms.is_empty() {
                vec![(self.here[axis], one)]
            } else {
                terms
            }
        });
        let mut sum = match adds {
            true => self.load(result, self.here),
            false => self.b.number(self.real, 0),
        };
        for &(z, z_weight) in &along_z {
            for &(y, y_weight) in &along_y {
                for &(x, x_weight) in &along_x {
                    let across = self.b.mul(z_weight, y_weight);
                    let (weight, term) =
                        (self.b.mul(across, x_weight), self.load(source, [x, y, z]));
                    sum = self.b.fma(weight, term, sum);
                }
            }
        }
        self.store(result, sum);
    }
}

impl CyclePass {
    pub fn routine(self, precision: Precision) -> Routine {
        let mut b = Builder::new();
        let mut code = PassWriter {
            here: [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int)),
            b,
            real: precision.real(),
            arguments: 0,
        };
        let name = match self {
            CyclePass::Jacobi { sweep, .. } => match sweep {
                OperatorUse::Start => "multigrid_start",
                OperatorUse::Relax => "multigrid_relax",
                OperatorUse::Defect => "multigrid_defect",
            },
            CyclePass::Mix { .. } => "multigrid_mix",
        };
        match self {
            CyclePass::Mix { widths, adds } => code.mix(widths, adds),
            CyclePass::Jacobi { sweep, is_curved } => code.jacobi(sweep, is_curved),
        }
        Routine::new(name, precision, &code.b.finish(Vec::new()))
    }
}
