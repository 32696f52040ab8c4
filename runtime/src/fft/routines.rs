//! The routines of a transform. They see every buffer as a flat array, whose id is the buffer's number.
//!
//! Whichever axis is transformed, neighbouring vertices along x use neighbouring elements. So accesses coalesce on a GPU, and
//! are whole vectors on a CPU. The only exception is the loads of the later passes along x.

use super::butterfly::{self, Complex, multiply};
use super::half::Half;
use super::spread::Sheet;
use alfven_ir::{
    ArrayId, Binary, Body, Box3, Builder, Compare, Finish, Op, Place, Reduction, Side, Source,
    Type, Unary, Value,
};

/// The part of a [`super::line::LinePass`] that one rank does, counted in the elements that it holds.
pub struct LocalPass {
    pub axis: usize,
    pub blocks: usize,
    pub radix: usize,
    pub span: usize,
    /// The rows from this one on are zero on every rank, and are not loaded. Leaving out a row can change the sign of a zero,
    /// so all ranks must leave out the same ones.
    pub given_rows: usize,
    pub reads: usize,
    pub keeps: usize,
    pub twiddles: Option<FactorTable>,
    pub before: Option<FactorTable>,
    pub after: Option<FactorTable>,
    pub divisor: Option<f64>,
}

/// A list of complex factors.
#[derive(Clone, Copy)]
pub struct FactorTable {
    pub buffer: usize,
    /// Where the real parts and the imaginary parts start in the buffer.
    pub starts: [usize; 2],
}

/// An element of a sheet, and the stride from it to the next one along some axis.
#[derive(Clone, Copy)]
struct Cursor {
    planes: [Option<usize>; 2],
    index: Value,
    pitch: usize,
}

/// A routine under construction.
pub struct RoutineWriter {
    b: Builder,
    real: Type,
    vertex: [Value; 3],
}

impl RoutineWriter {
    pub fn new(real: Type) -> Self {
        let mut b = Builder::new();
        let vertex = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
        RoutineWriter { b, real, vertex }
    }

    /// `value op number`. Integers wrap, so an index comes out right even if one of its terms overflows.
    fn with(&mut self, op: Binary, value: Value, number: usize) -> Value {
        let number = self.b.constant(number as i32);
        self.b.binary(op, value, number)
    }

    fn is_below(&mut self, value: Value, limit: i32) -> Value {
        let limit = self.b.constant(limit);
        self.b.compare(Compare::Lt, value, limit)
    }

    /// A cursor that starts at `at` and moves along `axis`.
    fn cursor(&mut self, sheet: &Sheet, at: [Value; 3], axis: usize) -> Cursor {
        let [y, z] = [1, 2].map(|axis| self.with(Binary::Mul, at[axis], sheet.pitch[axis]));
        let row = self.b.add(y, z);
        let index = self.b.add(row, at[0]);
        Cursor {
            planes: sheet.planes,
            index: self.with(Binary::Add, index, sheet.origin as usize),
            pitch: sheet.pitch[axis],
        }
    }

    fn place(&mut self, buffer: usize, index: Value, further: usize) -> Place {
        let index = self.with(Binary::Add, index, further);
        Place::Array(ArrayId(buffer as u32), Side::In, index)
    }

    fn load(&mut self, cursor: Cursor, steps: usize) -> Complex {
        cursor.planes.map(|plane| match plane {
            Some(plane) => {
                let place = self.place(plane, cursor.index, steps * cursor.pitch);
                self.b.load(place, self.real)
            }
            None => self.b.number(self.real, 0),
        })
    }

    fn store(&mut self, cursor: Cursor, steps: usize, number: Complex, guard: Value) {
        for (plane, value) in cursor.planes.into_iter().zip(number) {
            if let Some(plane) = plane {
                let place = self.place(plane, cursor.index, steps * cursor.pitch);
                self.b.effect(Op::Store {
                    place,
                    value,
                    guard,
                });
            }
        }
    }

    fn load_at(&mut self, sheet: &Sheet, at: [Value; 3]) -> Complex {
        let cursor = self.cursor(sheet, at, 0);
        self.load(cursor, 0)
    }

    fn finish_with(mut self, sheet: &Sheet, number: Complex) -> Body {
        let (cursor, always) = (self.cursor(sheet, self.vertex, 0), self.b.constant(true));
        self.store(cursor, 0, number, always);
        self.b.finish(Vec::new())
    }

    /// A number times an entry of a table, if there is a table.
    fn scaled(
        &mut self,
        number: Complex,
        table: Option<FactorTable>,
        index: Value,
        steps: usize,
    ) -> Complex {
        let Some(table) = table else { return number };
        let factor = table.starts.map(|start| {
            let place = self.place(table.buffer, index, start + steps);
            self.b.load(place, self.real)
        });
        multiply(&mut self.b, number, factor)
    }

    fn or_zero(&mut self, condition: Value, number: Complex) -> Complex {
        let zero = self.b.number(self.real, 0);
        number.map(|part| self.b.select(condition, part, zero))
    }

    /// Whether `index + steps` is below `limit`, for an index that is below `bound`.
    fn is_within(&mut self, (index, bound): (Value, usize), steps: usize, limit: usize) -> Value {
        match limit.saturating_sub(steps) {
            room if room >= bound => self.b.constant(true),
            room => self.is_below(index, room as i32),
        }
    }

    /// Each vertex is one butterfly, whose number is its index along the axis.
    pub fn pass(mut self, pass: &LocalPass, from: &Sheet, to: &Sheet) -> Body {
        let &LocalPass {
            axis,
            blocks,
            radix,
            span,
            ..
        } = pass;
        let (number, count) = (self.vertex[axis], blocks * span);
        let block = match span {
            _ if blocks == 1 => self.b.constant(0),
            _ if span.is_power_of_two() => self.with(Binary::Shr, number, span.ilog2() as usize),
            _ => self.with(Binary::Div, number, span),
        };
        let [passed, skipped] =
            [span, span * (radix - 1)].map(|size| self.with(Binary::Mul, block, size));
        let (column, first) = (self.b.sub(number, passed), self.b.add(number, skipped));
        let mut start = self.vertex;
        start[axis] = first;
        let (source, target) = (
            self.cursor(from, start, axis),
            self.cursor(to, self.vertex, axis),
        );

        let bound = (blocks - 1) * span * radix + span;
        let inputs = Vec::from_iter((0..radix).map(|row| {
            if row >= pass.given_rows {
                return [self.b.number(self.real, 0); 2];
            }
            let input = self.load(source, row * span);
            let input = self.scaled(input, pass.before, first, row * span);
            let is_given = self.is_within((first, bound), row * span, pass.reads);
            self.or_zero(is_given, input)
        }));
        let mut results = butterfly::transform(&mut self.b, &inputs);
        for (row, result) in results.iter_mut().enumerate() {
            if row > 0 {
                *result = self.scaled(*result, pass.twiddles, column, (row - 1) * span);
            }
            *result = self.scaled(*result, pass.after, number, row * count);
            if let Some(divisor) = pass.divisor {
                let divisor = self.b.number(self.real, divisor);
                *result = result.map(|part| self.b.div(part, divisor));
            }
        }
        // No load may move past a store, so these come last.
        for (row, result) in results
            .into_iter()
            .enumerate()
            .take(pass.keeps.div_ceil(count))
        {
            let is_kept = self.is_within((number, count), row * count, pass.keeps);
            self.store(target, row * count, result, is_kept);
        }
        self.b.finish(Vec::new())
    }

    /// The conjugate of the mode opposite to the vertex's.
    fn opposite(&mut self, modes: &Opposites) -> Complex {
        let at = [0, 1, 2].map(|axis| {
            if !modes.half.along[axis] {
                return self.vertex[axis];
            }
            let negated = self.b.neg(self.vertex[axis]);
            let is_before = self.is_below(negated, modes.extent.start[axis]);
            let wrapped = self.with(Binary::Add, negated, modes.half.size[axis] as usize);
            self.b.select(is_before, wrapped, negated)
        });
        let [re, im] = self.load_at(&modes.sheet, at);
        [re, self.b.neg(im)]
    }

    /// Fills in the modes that were not computed: for a real field, each is the conjugate of its opposite.
    pub fn unfold(mut self, opposites: &Opposites, to: &Sheet) -> Body {
        let mode = self.opposite(opposites);
        self.finish_with(to, mode)
    }

    /// Adds to each mode the conjugate of its opposite, if that lies in the other half. The inverse transform of this half then
    /// has the same real part as that of all modes.
    pub fn fold(mut self, from: &Sheet, opposites: &Opposites, to: &Sheet) -> Body {
        let (own, other) = (self.load_at(from, self.vertex), self.opposite(opposites));
        let is_paired = self.is_paired(opposites.half);
        let other = self.or_zero(is_paired, other);
        let sum = butterfly::add(&mut self.b, own, other);
        self.finish_with(to, sum)
    }

    /// Divides each mode by its eigenvalue: the routine's argument plus one entry of the table for each axis. A mode whose
    /// opposite lies in the other half is doubled, as [`RoutineWriter::fold`] would do. A mode whose divisor is zero is
    /// dropped.
    pub fn divide(
        mut self,
        half: Half,
        modes: &Sheet,
        (table, starts): (usize, [usize; 3]),
    ) -> Body {
        let mut divisor = self.b.push(Op::Source(Source::Argument(0)), self.real);
        for axis in (0..3).rev() {
            let place = self.place(table, self.vertex[axis], starts[axis]);
            let entry = self.b.load(place, self.real);
            divisor = self.b.add(divisor, entry);
        }
        let (mode, is_paired) = (self.load_at(modes, self.vertex), self.is_paired(half));
        let [zero, one, two] = [0, 1, 2].map(|number| self.b.number(self.real, number));
        let copies = self.b.select(is_paired, two, one);
        let factor = self.b.div(copies, divisor);
        let is_kept = self.b.compare(Compare::Ne, divisor, zero);
        let quotient = mode.map(|part| self.b.mul(factor, part));
        let quotient = self.or_zero(is_kept, quotient);
        self.finish_with(modes, quotient)
    }

    /// Whether the opposite of the vertex's mode lies in the other half.
    fn is_paired(&mut self, half: Half) -> Value {
        let (paired, index) = (half.paired(), self.vertex[half.axis]);
        let [is_before, is_below_end] =
            [paired.start, paired.end].map(|corner| self.is_below(index, corner[half.axis]));
        let has_begun = self.b.not(is_before);
        self.b.and(has_begun, is_below_end)
    }

    /// Adds the energy of each mode and its opposite to their shell. The three arguments are the steps of the
    /// wavenumber along the axes, in units of a shell.
    pub fn shells(mut self, half: Half, modes: &Sheet) -> Body {
        let squares = [0, 1, 2].map(|axis| {
            let period = self.b.constant(half.size[axis]);
            let from_end = self.b.sub(period, self.vertex[axis]);
            let steps = self.b.binary(Binary::Min, self.vertex[axis], from_end);
            let steps = self.b.convert(steps, Type::F64);
            let step = self
                .b
                .push(Op::Source(Source::Argument(axis as u32)), Type::F64);
            let wavenumber = self.b.mul(steps, step);
            self.b.mul(wavenumber, wavenumber)
        });
        let (mode, is_paired) = (self.load_at(modes, self.vertex), self.is_paired(half));
        let b = &mut self.b;
        let square = squares[1..]
            .iter()
            .fold(squares[0], |sum, &next| b.add(sum, next));
        let length = b.unary(Unary::Sqrt, square);
        let shell = b.unary(Unary::Nearest, length);
        let [re, im] = mode.map(|part| b.convert(part, Type::F64));
        let energy = b.mul(re, re);
        let energy = b.fma(im, im, energy);
        let [both, one] = [1.0, 0.5].map(|weight: f64| b.constant(weight));
        let weight = b.select(is_paired, both, one);
        let reduce = Op::Reduce {
            kind: Reduction::Sum,
            target: ArrayId(0),
            index: b.convert(shell, Type::Int),
            value: b.mul(weight, energy),
            guard: b.constant(true),
            finish: Finish::Total,
        };
        b.effect(reduce);
        self.b.finish(Vec::new())
    }
}

/// Where to find opposite modes. The sheet has each at the negated indices, or one period further if those lie below `extent`.
pub struct Opposites {
    pub sheet: Sheet,
    pub extent: Box3,
    pub half: Half,
}
