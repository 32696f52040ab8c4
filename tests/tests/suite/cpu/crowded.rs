//! Random kernels that keep far more values than there are registers, through loops, branches and passes.

use super::resized;
use alfven_ir::{
    ArrayId, Binary, Builder, Compare, FieldId, Op, Place, Precision, Scalar, Side, Type, Value,
};
use alfven_tests::trial::{self, Trial};
use fastrand::Rng;

const NUMBERS: [Type; 4] = [Type::Int, Type::Long, Type::F32, Type::F64];
const TABLE_LENGTH: i32 = 29;

struct Generator {
    b: Builder,
    rng: Rng,
    real: Type,
    /// All of them reach the result.
    values: Vec<Value>,
}

/// A kernel of about that many random steps.
pub fn crowded(seed: u64, steps: usize) -> Trial {
    let (mut rng, mut b) = (Rng::with_seed(seed), Builder::new());
    let precision = [Precision::F64, Precision::F32][seed as usize % 2];
    let mut trial = resized(trial::stencils(0), [rng.i32(1..40), 2, 2], 1, precision);
    let table = |ty| (1..=TABLE_LENGTH).map(move |n| Scalar::from(n).convert(ty));
    trial.arrays = NUMBERS.map(|ty| table(ty).collect()).into();
    let (real, count) = (precision.real(), rng.usize(3..70));
    let mut input = |_| {
        let offset = [(); 3].map(|()| rng.i8(-1..=1));
        let tap = b.tap(FieldId(rng.u32(..12)), offset, real);
        let scale = b.number(real, 100);
        let scaled = b.mul(tap, scale);
        b.convert([tap, scaled][rng.usize(..2)], NUMBERS[rng.usize(..4)])
    };
    let values = (0..count).map(&mut input).collect();
    let mut generator = Generator {
        b,
        rng,
        real,
        values,
    };
    generator.block(steps / 2, 0);
    generator.write(FieldId(0));
    generator.block(steps / 2, 0);
    generator.write(FieldId(1));
    Trial {
        name: format!("crowded/{seed}"),
        body: generator.b.finish(Vec::new()),
        wild: false,
        launches: 1,
        ..trial
    }
}

impl Generator {
    /// A value that stays finite and small, so that no mistake is lost in an infinity.
    fn operand(&mut self, ty: Type) -> Value {
        let value = match self.rng.u8(..12) {
            0 => self.b.number(ty, self.rng.i32(-50..50)),
            1 => self.b.push(Op::Vertex(self.rng.u8(..3)), Type::Int),
            2 => self.b.tap(FieldId(self.rng.u32(..12)), [0; 3], self.real),
            _ => self.values[self.rng.usize(..self.values.len())],
        };
        self.b.convert(value, ty)
    }

    fn condition(&mut self) -> Value {
        let ty = NUMBERS[self.rng.usize(..4)];
        let [a, b] = [(); 2].map(|()| self.operand(ty));
        self.b.compare(Compare::Lt, a, b)
    }

    fn block(&mut self, steps: usize, depth: u32) {
        for _ in 0..steps {
            let (changed, other) = (self.position(), self.position());
            match self.rng.u8(..30) {
                0 if depth < 2 => self.add_loop(depth),
                1 if self.b.ty(self.values[changed]) == self.b.ty(self.values[other]) => {
                    self.values.swap(changed, other)
                }
                _ => self.values[changed] = self.change(self.values[changed]),
            }
        }
    }

    fn position(&mut self) -> usize {
        self.rng.usize(..self.values.len())
    }

    fn change(&mut self, old: Value) -> Value {
        let ty = self.b.ty(old);
        let mut other = match self.rng.u8(..8) {
            0 => self.look_up(ty),
            1 => {
                let (condition, [a, b]) = (self.condition(), [(); 2].map(|()| self.operand(ty)));
                self.b.select(condition, a, b)
            }
            _ => self.operand(ty),
        };
        if !ty.is_float() {
            let mask = self.b.number(ty, 1023);
            let sum = self.b.add(old, other);
            return self.b.and(sum, mask);
        }
        let factor = self.b.number(ty, 0.2 + 0.3 * self.rng.f64());
        if self.rng.bool() {
            other = self.b.neg(other);
        }
        let product = self.b.mul(other, factor);
        match self.rng.bool() {
            true => self.b.fma(old, factor, product),
            false => self.b.sub(product, old),
        }
    }

    /// An element of a table, whose index follows x and may bend, or leave the table at either end.
    fn look_up(&mut self, ty: Type) -> Value {
        let x = self.b.push(Op::Vertex(self.rng.u8(..2)), Type::Int);
        let [shift, bend] = [-20..20, 0..40].map(|range| self.b.constant(self.rng.i32(range)));
        let mut index = self.b.add(x, shift);
        if self.rng.bool() {
            index = self.b.binary(Binary::Min, index, bend);
        }
        let table = NUMBERS.iter().position(|&other| other == ty).unwrap();
        (self.b).load(Place::Array(ArrayId(table as u32), Side::In, index), ty)
    }

    /// A loop or a branch that carries some of the values, perhaps more than fit the registers.
    fn add_loop(&mut self, depth: u32) {
        let mut changed: Vec<usize> = (0..self.values.len()).collect();
        self.rng.shuffle(&mut changed);
        changed.truncate(self.rng.usize(1..=self.values.len()));
        let (any, three) = (self.operand(Type::Int), self.b.constant(3));
        let mut initial = vec![self.condition(), self.b.and(any, three)];
        initial.extend(changed.iter().map(|&position| self.values[position]));
        let carried = self.b.begin_loop(&initial);
        for (&position, &value) in changed.iter().zip(&carried[2..]) {
            self.values[position] = value;
        }
        let outside = self.values.clone();
        self.block(12, depth + 1);
        let (zero, one) = (self.b.constant(0), self.b.constant(1));
        let again = match self.rng.bool() {
            true => self.b.compare(Compare::Lt, zero, carried[1]),
            false => self.b.constant(false),
        };
        let mut next = vec![again, self.b.sub(carried[1], one)];
        next.extend(changed.iter().map(|&position| self.values[position]));
        // Some carried values change places.
        for _ in 0..4 {
            let [a, b] = [(); 2].map(|()| self.rng.usize(2..next.len()));
            if self.b.ty(next[a]) == self.b.ty(next[b]) {
                next.swap(a, b);
            }
        }
        self.b.end_loop(next);
        self.values = outside;
    }

    fn write(&mut self, field: FieldId) {
        let mut value = self.b.number(self.real, 0);
        for &term in &self.values {
            let term = self.b.convert(term, self.real);
            value = self.b.add(value, term);
        }
        let guard = self.b.constant(true);
        self.b.effect(Op::Write {
            field,
            value,
            guard,
        });
    }
}
