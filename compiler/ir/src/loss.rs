//! Numbers that their type cannot hold. The arithmetic stays total; this only says what was lost.

use crate::{Binary, DataType, Function, Op, Scalar, Type, Value};
use std::fmt;
use std::ops::RangeInclusive;

/// What became of a number outside the range of its type. It displays as the rest of a sentence
/// whose subject is the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    /// What is held in its place.
    held: Scalar,
    is_unsigned: bool,
}

impl Loss {
    /// The loss of a float that stands for a number which is neither zero nor infinite.
    pub fn of_float(held: Scalar) -> Option<Loss> {
        let is_lost = !held.is_normal() && !held.as_f64().is_nan();
        is_lost.then_some(Loss {
            held,
            is_unsigned: false,
        })
    }

    /// The loss of a float that was read from `numeral`, whose own value may lie beyond every type.
    pub fn of_numeral(numeral: &str, held: Scalar) -> Option<Loss> {
        let mut digits = numeral.chars().take_while(|c| !c.is_alphabetic());
        Loss::of_float(held).filter(|_| digits.any(|digit| matches!(digit, '1'..='9')))
    }

    /// The loss of an integer that stands for `exact`.
    pub fn of_integer(exact: i128, held: Scalar, is_unsigned: bool) -> Option<Loss> {
        let loss = Loss { held, is_unsigned };
        (held.as_integer(is_unsigned) != exact).then_some(loss)
    }

    /// The loss of an operation that gave `held`, unless an operand had left its range before. Integers count as
    /// signed.
    pub fn of_operation(op: &Op, held: Scalar, get: impl Fn(Value) -> Scalar) -> Option<Loss> {
        use Binary::{Add, Div, Mul, Sub};
        use Function::{Cosh, Exp, Pow, Sinh};
        let exact = |value| get(value).as_integer(false);
        let operands_are_normal = || op.all_operands(|operand| get(operand).is_normal());
        match *op {
            Op::Binary(op, a, b) if held.ty().is_integer() => match op {
                Add => Loss::of_integer(exact(a) + exact(b), held, false),
                Sub => Loss::of_integer(exact(a) - exact(b), held, false),
                Mul => Loss::of_integer(exact(a) * exact(b), held, false),
                _ => None,
            },
            Op::Convert(a) if held.ty().is_integer() && get(a).ty() != Type::Bool => {
                Loss::of_integer(exact(a), held, false)
            }
            _ if !held.ty().is_float() || !operands_are_normal() => None,
            Op::Binary(Mul | Div, ..) | Op::Convert(_) | Op::Call(Exp | Pow | Sinh | Cosh, _) => {
                Loss::of_float(held)
            }
            // A sum that comes out small is exact.
            Op::Binary(Add | Sub, ..) | Op::Fma(..) if held.as_f64().is_infinite() => {
                Loss::of_float(held)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Loss { held, is_unsigned } = *self;
        let ty = held.ty();
        if ty.is_integer() {
            let name = ty.integer_name(is_unsigned);
            let held = held.as_integer(is_unsigned);
            write!(f, "is out of range for `{name}`, and becomes {held}")
        } else if held.as_f64().is_infinite() {
            write!(f, "is too large for {ty}, and becomes {held}")
        } else if held.as_bool() {
            write!(f, "is so small that {ty} keeps only some of its digits")
        } else {
            write!(f, "is too small for {ty}, and becomes 0")
        }
    }
}

impl Scalar {
    /// Whether it is a float with all its digits, and not zero.
    pub(crate) fn is_normal(self) -> bool {
        match self.ty() {
            Type::F16 => (crate::half::MIN_POSITIVE..f64::INFINITY).contains(&self.as_f64().abs()),
            Type::F32 => self.as_f32().is_normal(),
            Type::F64 => self.as_f64().is_normal(),
            _ => false,
        }
    }

    /// The whole number that it stands for. A float is cut toward zero.
    pub fn as_integer(self, is_unsigned: bool) -> i128 {
        match self.ty() {
            Type::F16 | Type::F32 | Type::F64 => self.as_f64() as i128,
            _ if is_unsigned => self.bits().into(),
            _ => self.as_i64().into(),
        }
    }
}

impl Type {
    /// What the language calls the integer of this width.
    pub fn integer_name(self, is_unsigned: bool) -> &'static str {
        match (self, is_unsigned) {
            (Type::Long, true) => "size_t",
            (Type::Long, false) => "long",
            (_, true) => "uint",
            (_, false) => "int",
        }
    }

    /// The values of the integer of this width.
    pub fn integer_range(self, is_unsigned: bool) -> RangeInclusive<i128> {
        let count = 1_i128 << (8 * self.bytes());
        let least = if is_unsigned { 0 } else { -count / 2 };
        least..=least + count - 1
    }
}

impl DataType {
    /// For each leaf, whether it is an unsigned integer.
    pub fn unsigned_leaves(&self) -> Vec<bool> {
        let mut leaves = Vec::new();
        self.for_each_leaf(&mut |leaf| leaves.push(matches!(leaf, DataType::Unsigned(_))));
        leaves
    }
}
