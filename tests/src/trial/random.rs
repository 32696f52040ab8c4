//! Random kernels that use all of the IR: mixed types, loops, guards, memory and reductions.

use super::code::{COMPARISONS, TYPES, binary_operators, unary_operators};
use super::{Trial, stencils};
use crate::values;
use alfven_ir::{
    ArrayId, Binary, Builder, Compare, FieldId, Finish, Function, Op, Place, Reduction, Scalar,
    Side, Type, Value,
};
use fastrand::Rng;

/// The fields that are tapped and written. The next one is stored to by index.
const FIELDS: u32 = 2;
const TABLE_LENGTH: i32 = 6;

/// A kernel of some sixty random operations, whose results are all observed.
pub fn random(seed: u64) -> Trial {
    let mut rng = Rng::with_seed(!seed);
    let mut trial = stencils::on_random_grid(format!("random/{seed}"), seed, &mut rng, 600);
    trial.wild = rng.bool();
    let mut b = Builder::new();
    let visible = stencils::stencil_sums(&mut b, &mut trial, &mut rng, FIELDS);
    trial.body = b.finish(Vec::new());
    let mut generator = Generator {
        trial,
        rng,
        visible,
        locals: Vec::new(),
        // No march serves a kernel that has any.
        has_locals: seed % 4 >= 2,
        depth: 0,
    };
    generator.add_inputs();
    let inputs = generator.visible.len();
    generator.block(50);
    generator.add_effects();
    generator.trial.observe(&generator.visible[inputs..]);
    generator.trial
}

struct Generator {
    trial: Trial,
    rng: Rng,
    /// The values that the next instruction may use.
    visible: Vec<Value>,
    /// The local arrays that it may use.
    locals: Vec<Value>,
    has_locals: bool,
    /// How many loops are open.
    depth: u32,
}

impl Generator {
    fn choose<T: Copy>(&mut self, list: &[T]) -> T {
        list[self.rng.usize(..list.len())]
    }

    fn scalar(&mut self, ty: Type) -> Scalar {
        match self.rng.u8(..4) {
            0 => self.choose(&values::edges(ty)),
            1 => Scalar::from(self.rng.i32(-1..=2)).convert(ty),
            _ if ty == Type::Bool => self.rng.bool().into(),
            _ => Scalar::from(12.0 * self.rng.f64() - 4.0).convert(ty),
        }
    }

    fn table(&mut self, ty: Type, length: i32) -> ArrayId {
        let contents = (0..length).map(|_| self.scalar(ty)).collect();
        self.trial.array(contents)
    }

    /// Gives every type a value that varies with the vertex, and one that does not.
    fn add_inputs(&mut self) {
        let vertex = self.trial.vertex_number();
        for ty in TYPES {
            let (array, scalar) = (self.table(ty, self.trial.vertices()), self.scalar(ty));
            self.visible.push(
                self.trial
                    .push(Op::Load(Place::Array(array, Side::In, vertex)), ty),
            );
            self.visible.push(self.trial.argument(scalar));
        }
        let axis = self.rng.u8(..3);
        self.visible
            .push(self.trial.push(Op::Vertex(axis), Type::Int));
        self.visible.push(
            self.trial
                .push(Op::Previous(FieldId(0)), self.trial.precision.real()),
        );
    }

    /// A constant, or a visible value, and more often a recent one.
    fn operand(&mut self, ty: Type) -> Value {
        if self.rng.u8(..6) == 0 {
            let scalar = self.scalar(ty);
            return self.trial.constant(scalar);
        }
        let of_type: Vec<Value> = self
            .visible
            .iter()
            .copied()
            .filter(|&value| self.trial.ty(value) == ty)
            .collect();
        let oldest = if self.rng.bool() {
            of_type.len().saturating_sub(3)
        } else {
            0
        };
        self.choose(&of_type[oldest..])
    }

    /// An `Int` from a little below 0 to a little above `length`, or at times any at all.
    fn index(&mut self, length: i32) -> Value {
        let any = self.operand(Type::Int);
        if self.rng.u8(..4) == 0 {
            any
        } else {
            self.trial.with_constant(Binary::Rem, any, length + 2)
        }
    }

    fn block(&mut self, length: u32) {
        for _ in 0..length {
            if self.depth < 2 && self.rng.u8(..25) == 0 {
                self.add_loop();
            } else if self.has_locals && self.rng.u8(..4) == 0 {
                self.use_local_array();
            } else {
                let ty = self.choose(&TYPES);
                let op = self.operation(ty);
                self.visible.push(self.trial.push(op, ty));
            }
        }
    }

    fn operation(&mut self, ty: Type) -> Op {
        let (a, b, number) = (self.operand(ty), self.operand(ty), self.choose(&TYPES[1..]));
        match self.rng.u8(..16) {
            0 | 1 => Op::Unary(self.choose(unary_operators(ty)), a),
            2 | 3 => Op::Select(self.operand(Type::Bool), a, b),
            4 | 5 => {
                let from = self.choose(&TYPES);
                Op::Convert(self.operand(from))
            }
            6 => Op::Entry {
                array: self.table(ty, TABLE_LENGTH),
                index: self.index(TABLE_LENGTH),
            },
            7..12 if ty == Type::Bool => Op::Compare(
                self.choose(&COMPARISONS),
                self.operand(number),
                self.operand(number),
            ),
            7 | 8 if ty.is_float() => Op::Fma(a, b, self.operand(ty)),
            9 if ty.is_float() && self.rng.bool() => {
                let function = self.choose(&Function::ALL);
                Op::Call(function, [a, b][..function.arity()].to_vec())
            }
            10 if ty == self.trial.precision.real() => {
                let vertex = self
                    .trial
                    .geometry
                    .layout
                    .padded()
                    .map(|side| self.index(side));
                Op::Load(Place::Field(FieldId(1), Side::In, vertex))
            }
            11 if self.rng.bool() => {
                let bits = self.operand(number);
                Op::Convert(self.trial.reinterpret(bits))
            }
            _ => Op::Binary(self.choose(binary_operators(ty)), a, b),
        }
    }

    /// A loop of up to seven trips, which may differ by vertex, end early, and store on its way.
    fn add_loop(&mut self) {
        let (zero, any) = (self.trial.constant(0), self.operand(Type::Int));
        let trips = self.trial.with_constant(Binary::And, any, 7);
        let mut initial = vec![self.trial.compare(Compare::Lt, zero, trips), zero];
        let repeated = self.choose(&TYPES);
        initial.extend([self.choose(&TYPES), repeated, repeated].map(|ty| self.operand(ty)));
        self.trial.effect(Op::Loop);
        let carried: Vec<Value> = initial
            .iter()
            .map(|&value| self.trial.push(Op::Carried(value), self.trial.ty(value)))
            .collect();
        self.visible.extend(&carried[1..]);
        let (outside, locals_outside) = (self.visible.len(), self.locals.len());
        self.depth += 1;
        self.block(6);
        if self.rng.bool() {
            self.store_and_reload();
        }
        self.depth -= 1;
        let count = self.trial.with_constant(Binary::Add, carried[1], 1);
        let mut again = self.trial.compare(Compare::Lt, count, trips);
        if self.rng.u8(..3) == 0 {
            let goes_on = self.operand(Type::Bool);
            again = self.trial.binary(Binary::And, again, goes_on);
        }
        // The last takes the old value of another, which a back end must not have overwritten.
        let next = vec![
            again,
            count,
            self.operand(self.trial.ty(carried[2])),
            self.operand(repeated),
            carried[3],
        ];
        self.trial.effect(Op::Repeat(next));
        self.visible.truncate(outside);
        self.locals.truncate(locals_outside);
    }

    /// Stores to and loads from a local array, which at times is new. Some are never used again, so
    /// that later ones take their place.
    fn use_local_array(&mut self) {
        if self.locals.is_empty() || self.rng.u8(..3) == 0 {
            if self.locals.len() > 1 && self.depth == 0 {
                self.locals.pop();
            }
            let (ty, length) = (self.choose(&TYPES), self.rng.u32(1..4));
            self.locals.push(self.trial.push(Op::Local { length }, ty));
        }
        let array = self.locals[self.rng.usize(..self.locals.len())];
        let ty = self.trial.ty(array);
        for _ in 0..self.rng.u8(..3) {
            let (place, value, guard) = (
                Place::Local(array, self.index(1)),
                self.operand(ty),
                self.guard(),
            );
            self.trial.effect(Op::Store {
                place,
                value,
                guard,
            });
        }
        let place = Place::Local(array, self.index(1));
        self.visible.push(self.trial.push(Op::Load(place), ty));
    }

    /// A guarded store to the vertex's own element of an array or a field, between two loads of it.
    fn store_and_reload(&mut self) {
        let (place, ty) = if self.rng.bool() {
            let vertex = [0, 1, 2].map(|axis| self.trial.push(Op::Vertex(axis), Type::Int));
            (
                Place::Field(FieldId(FIELDS), Side::In, vertex),
                self.trial.precision.real(),
            )
        } else {
            // The array is too short for the last vertices.
            let ty = self.choose(&TYPES);
            let array = self.table(ty, self.trial.vertices() * 2 / 3);
            (
                Place::Array(
                    array,
                    self.choose(&[Side::In, Side::Out]),
                    self.trial.vertex_number(),
                ),
                ty,
            )
        };
        self.visible.push(self.trial.push(Op::Load(place), ty));
        let (value, guard) = (self.operand(ty), self.operand(Type::Bool));
        self.trial.effect(Op::Store {
            place,
            value,
            guard,
        });
        self.visible.push(self.trial.push(Op::Load(place), ty));
    }

    fn guard(&mut self) -> Value {
        if self.rng.bool() {
            self.operand(Type::Bool)
        } else {
            self.trial.constant(true)
        }
    }

    fn add_effects(&mut self) {
        self.store_and_reload();
        for _ in 0..self.rng.u8(..4) {
            let kind = self.choose(&[
                Reduction::Sum,
                Reduction::Sum,
                Reduction::Min,
                Reduction::Max,
            ]);
            let (ty, axis) = (self.choose(&TYPES[1..]), self.rng.u8(..6));
            let (index, length) = match self.trial.geometry.layout.padded().get(usize::from(axis)) {
                Some(&length) => (self.trial.push(Op::Vertex(axis), Type::Int), length),
                None => (self.trial.constant(0), 1),
            };
            let (target, value, guard) = (self.table(ty, length), self.operand(ty), self.guard());
            let factor = self.scalar(ty);
            let finish = match self.rng.u8(..6) {
                0 => Finish::AddedToOld,
                1 if ty.is_float() => Finish::Over(self.trial.argument(factor)),
                2 if ty.is_float() => Finish::RootOfTimes(self.trial.argument(factor)),
                _ => Finish::Total,
            };
            self.trial.effect(Op::Reduce {
                kind,
                target,
                index,
                value,
                guard,
                finish,
            });
        }
        for field in (0..FIELDS).map(FieldId) {
            let (value, guard) = (self.operand(self.trial.precision.real()), self.guard());
            self.trial.effect(Op::Write {
                field,
                value,
                guard,
            });
        }
    }
}
