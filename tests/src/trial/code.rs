//! Appends instructions as they are, without the builder's folding, which is among the things tested.

use super::Trial;
use alfven_ir::{
    ArrayId, Binary, Compare, Inst, Location, Op, Place, Scalar, Side, Source, Type, Unary, Value,
};

pub const TYPES: [Type; 5] = [Type::Bool, Type::Int, Type::Long, Type::F32, Type::F64];
pub const COMPARISONS: [Compare; 4] = [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le];

pub fn unary_operators(ty: Type) -> &'static [Unary] {
    use Unary::*;
    match ty {
        Type::Bool => &[Not],
        Type::Int | Type::Long => &[Neg, Abs, Not],
        Type::F16 | Type::F32 | Type::F64 => &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Nearest],
    }
}

pub fn binary_operators(ty: Type) -> &'static [Binary] {
    use Binary::*;
    match ty {
        Type::Bool => &[And, Or, Xor],
        Type::Int | Type::Long => &[
            Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, ShrLogical,
        ],
        Type::F16 | Type::F32 | Type::F64 => &[Add, Sub, Mul, Div, Min, Max],
    }
}

impl Trial {
    pub(super) fn push(&mut self, op: Op, ty: Type) -> Value {
        self.body.insts.push(Inst {
            op,
            ty,
            at: Location::default(),
        });
        Value(self.body.insts.len() as u32 - 1)
    }

    pub(super) fn effect(&mut self, op: Op) {
        self.push(op, Type::Bool);
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    pub(super) fn constant(&mut self, scalar: impl Into<Scalar>) -> Value {
        let scalar = scalar.into();
        self.push(Op::Const(scalar), scalar.ty())
    }

    pub(super) fn argument(&mut self, scalar: Scalar) -> Value {
        self.arguments.push(scalar);
        self.push(
            Op::Source(Source::Argument(self.arguments.len() as u32 - 1)),
            scalar.ty(),
        )
    }

    pub(super) fn array(&mut self, contents: Vec<Scalar>) -> ArrayId {
        self.arrays.push(contents);
        ArrayId(self.arrays.len() as u32 - 1)
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.push(Op::Binary(op, a, b), self.ty(a))
    }

    pub(super) fn with_constant(&mut self, op: Binary, a: Value, constant: i32) -> Value {
        let constant = self.constant(constant);
        self.binary(op, a, constant)
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.push(Op::Compare(op, a, b), Type::Bool)
    }

    /// The same bits in the other type of their width. A NaN's bits are not defined, so it gives 0.
    pub(super) fn reinterpret(&mut self, a: Value) -> Value {
        let from = self.ty(a);
        let to = TYPES
            .into_iter()
            .find(|ty| *ty != from && ty.bytes() == from.bytes());
        let (is_number, zero) = (
            self.compare(Compare::Eq, a, a),
            self.constant(Scalar::zero(from)),
        );
        let number = self.push(Op::Select(is_number, a, zero), from);
        self.push(
            Op::Reinterpret(number),
            to.expect("a number has a twin type"),
        )
    }

    /// The number of vertices, ghosts included.
    pub(super) fn vertices(&self) -> i32 {
        self.geometry.layout.padded().iter().product()
    }

    /// The vertex's position among those.
    pub(super) fn vertex_number(&mut self) -> Value {
        let [nx, ny, _] = self.geometry.layout.padded();
        let [x, y, z] = [0, 1, 2].map(|axis| self.push(Op::Vertex(axis), Type::Int));
        [(ny, y), (nx, x)]
            .into_iter()
            .fold(z, |outer, (size, inner)| {
                let scaled = self.with_constant(Binary::Mul, outer, size);
                self.binary(Binary::Add, scaled, inner)
            })
    }

    /// Stores each value at each vertex, so that no error can hide behind a later operation.
    pub(super) fn observe(&mut self, values: &[Value]) {
        let (vertex, guard, vertices) =
            (self.vertex_number(), self.constant(true), self.vertices());
        for ty in TYPES {
            let values: Vec<Value> = values
                .iter()
                .copied()
                .filter(|&value| self.ty(value) == ty)
                .collect();
            let array = self.array(vec![Scalar::zero(ty); values.len() * vertices as usize]);
            for (row, value) in (0..).zip(values) {
                let index = self.with_constant(Binary::Add, vertex, row * vertices);
                self.effect(Op::Store {
                    place: Place::Array(array, Side::In, index),
                    value,
                    guard,
                });
            }
        }
    }
}
