//! The arithmetic that an instruction can do. [`crate::arithmetic`] carries it out.

use serde::{Deserialize, Serialize};

/// An operation on one value, with a result of the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// Flips a float's sign; wraps on integers.
    Neg,
    /// Clears a float's sign; wraps on integers.
    Abs,
    /// Logical on `Bool`, bitwise on integers.
    Not,
    /// Correctly rounded.
    Sqrt,
    /// To a whole float, downward.
    Floor,
    /// To a whole float, upward.
    Ceil,
    /// To a whole float, toward zero.
    Trunc,
    /// To the nearest whole float, with ties to even.
    Nearest,
}

/// An operation on two values. Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    /// On numbers.
    Add,
    /// On numbers.
    Sub,
    /// On numbers.
    Mul,
    /// On numbers. Integers round toward zero, `x / 0` is 0 and `MIN / -1` is `MIN`.
    Div,
    /// On integers: `x - x / y * y`, so `x % 0` is `x`.
    Rem,
    /// On numbers. As C's `fmin`, a single NaN is passed over; -0 is less than +0.
    Min,
    /// On numbers, as `Min`.
    Max,
    /// On `Bool` and integers.
    And,
    /// On `Bool` and integers.
    Or,
    /// On `Bool` and integers.
    Xor,
    /// On integers. Every shift takes its count modulo the width.
    Shl,
    /// On integers, copying the sign.
    Shr,
    /// On integers, filling with zeros.
    ShrLogical,
}

/// A comparison. Integers are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    /// Equal.
    Eq,
    /// Not equal, or unordered.
    Ne,
    /// Less.
    Lt,
    /// Less or equal.
    Le,
}

/// A function of floats with the meaning of its C namesake, within 2 ulp. [`crate::math`] defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are C's")]
pub enum Function {
    Exp,
    Log,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Round,
    Atan2,
    Pow,
}

impl Function {
    /// Every function, in order of declaration.
    pub const ALL: [Function; 15] = {
        use Function::*;
        [
            Exp, Log, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Round, Atan2, Pow,
        ]
    };

    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        if matches!(self, Function::Atan2 | Function::Pow) {
            2
        } else {
            1
        }
    }
}
