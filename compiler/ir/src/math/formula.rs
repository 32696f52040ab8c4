//! Values with operators, so that the functions read as formulas. Each operator appends exactly
//! one operation: nothing fuses unless it says `mul_add`.

use super::format::Format;
use crate::{Binary, Builder, Compare, Scalar, Type, Unary, Value};
use std::cell::RefCell;

/// A builder that many numbers can share.
pub struct FormulaWriter(RefCell<Builder>);

/// A value of the IR, of any type. Its operators append instructions.
#[derive(Clone, Copy)]
pub struct Formula<'w> {
    writer: &'w FormulaWriter,
    value: Value,
}

/// A number, or a literal that takes the type of the number that it meets.
pub trait FormulaOperand<'w>: Copy {
    fn beside(self, other: Formula<'w>) -> Formula<'w>;
}

impl<'w> FormulaOperand<'w> for Formula<'w> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'w, T: Into<Scalar> + Copy> FormulaOperand<'w> for T {
    fn beside(self, other: Formula<'w>) -> Formula<'w> {
        other.like(self)
    }
}

impl FormulaWriter {
    /// Appends what `formula` computes.
    pub fn append(builder: &mut Builder, formula: impl FnOnce(&Self) -> Formula) -> Value {
        let writer = FormulaWriter(RefCell::new(std::mem::take(builder)));
        let result = formula(&writer).value;
        *builder = writer.0.into_inner();
        result
    }

    pub fn number(&self, value: Value) -> Formula<'_> {
        Formula {
            writer: self,
            value,
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'w, T: FormulaOperand<'w>> std::ops::$trait<T> for Formula<'w> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let other = other.beside(self);
                self.emit(|b| b.binary(Binary::$op, self.value, other.value))
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or,
    BitXor bitxor Xor, Shl shl Shl, Shr shr ShrLogical
);

impl std::ops::Neg for Formula<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<'w> Formula<'w> {
    fn emit(self, build: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.writer.number(build(&mut self.writer.0.borrow_mut()))
    }

    pub fn ty(self) -> Type {
        self.writer.0.borrow().ty(self.value)
    }

    pub fn format(self) -> &'static Format {
        Format::of(self.ty())
    }

    /// A constant of this number's type.
    pub fn like(self, constant: impl Into<Scalar>) -> Self {
        self.emit(|b| b.number(b.ty(self.value), constant))
    }

    pub fn unary(self, op: Unary) -> Self {
        self.emit(|b| b.unary(op, self.value))
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn convert(self, to: Type) -> Self {
        self.emit(|b| b.convert(self.value, to))
    }

    pub fn bits(self) -> Self {
        let integer = self.format().integer;
        self.emit(|b| b.reinterpret(self.value, integer))
    }

    /// The float that has these bits.
    pub fn float(self) -> Self {
        let real = if self.ty() == Type::Int {
            Type::F32
        } else {
            Type::F64
        };
        self.emit(|b| b.reinterpret(self.value, real))
    }

    pub fn mul_add(self, factor: impl FormulaOperand<'w>, term: impl FormulaOperand<'w>) -> Self {
        let (factor, term) = (factor.beside(self), term.beside(self));
        self.emit(|b| b.fma(self.value, factor.value, term.value))
    }

    /// By Horner's rule, from the coefficient of the highest power.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let leading = self.like(coefficients[0]);
        coefficients[1..]
            .iter()
            .fold(leading, |sum, &next| sum.mul_add(self, next))
    }

    fn compare(self, op: Compare, other: Self) -> Self {
        self.emit(|b| b.compare(op, self.value, other.value))
    }

    pub fn equals(self, other: impl FormulaOperand<'w>) -> Self {
        self.compare(Compare::Eq, other.beside(self))
    }

    pub fn differs(self, other: impl FormulaOperand<'w>) -> Self {
        self.compare(Compare::Ne, other.beside(self))
    }

    pub fn below(self, other: impl FormulaOperand<'w>) -> Self {
        self.compare(Compare::Lt, other.beside(self))
    }

    pub fn above(self, other: impl FormulaOperand<'w>) -> Self {
        other.beside(self).compare(Compare::Lt, self)
    }

    /// True for -0 as well. A NaN has either sign, so the answer must not matter for one.
    pub fn has_sign(self) -> Self {
        self.bits().below(0)
    }

    /// This number, which has no sign, with that of `other`.
    pub fn with_sign_of(self, other: Self) -> Self {
        (self.bits() | other.bits() & other.like(-0.0).bits()).float()
    }

    /// This number, or `other` where `condition` holds.
    pub fn unless(self, condition: Self, other: impl FormulaOperand<'w>) -> Self {
        let other = other.beside(self);
        self.emit(|b| b.select(condition.value, other.value, self.value))
    }

    /// While this condition holds, `step` gives the next condition and the next state.
    pub fn repeat<const N: usize>(
        self,
        state: [Self; N],
        step: impl FnOnce([Self; N]) -> (Self, [Self; N]),
    ) -> [Self; N] {
        let values = |condition: Self, state: [Self; N]| -> Vec<Value> {
            [condition]
                .iter()
                .chain(&state)
                .map(|number| number.value)
                .collect()
        };
        let carried = self.writer.0.borrow_mut().begin_loop(&values(self, state));
        let state = std::array::from_fn(|index| self.writer.number(carried[1 + index]));
        let (again, next) = step(state);
        self.writer.0.borrow_mut().end_loop(values(again, next));
        state
    }
}
