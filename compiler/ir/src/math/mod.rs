//! Elementary functions and random numbers, written once as IR so that all back ends agree.
//!
//! Each function is within 2 ulp everywhere and has C's special values. It reduces its argument to
//! a small range and evaluates a polynomial there. All is straight-line code in the argument's own
//! precision, with two exceptions: a huge trigonometric argument enters a loop, and `pow` always
//! works in `f64`.

mod constants;
mod exponential;
mod format;
mod formula;
mod inverse;
mod logarithm;
mod pair;
mod philox;
mod trigonometric;

use crate::interpreter::{self, Read};
use crate::{Body, Builder, Function, Op, Scalar, Type, Unary, Value};
use formula::{Formula, FormulaWriter};
use std::sync::OnceLock;

/// Appends the instructions that compute `function`. They hold no `Op::Call`.
pub fn expand(b: &mut Builder, function: Function, arguments: &[Value]) -> Value {
    FormulaWriter::append(b, |writer| {
        let x = writer.number(arguments[0]);
        let y = || writer.number(arguments[1]);
        match function {
            Function::Exp => exponential::exp(x),
            Function::Log => logarithm::log(x),
            Function::Log10 => logarithm::log10(x),
            Function::Sin => trigonometric::sin(x),
            Function::Cos => trigonometric::cos(x),
            Function::Tan => trigonometric::tan(x),
            Function::Asin => inverse::asin(x),
            Function::Acos => inverse::acos(x),
            Function::Atan => inverse::atan2(x, x.like(1.0)),
            Function::Sinh => exponential::sinh(x),
            Function::Cosh => exponential::cosh(x),
            Function::Tanh => exponential::tanh(x),
            Function::Round => round(x),
            Function::Atan2 => inverse::atan2(x, y()),
            Function::Pow => exponential::pow(x, y()),
        }
    })
}

/// Halves go away from zero. Adding a full half would also carry the number just below one half.
fn round(x: Formula) -> Formula {
    let almost_half = x.like(0.5 - 0.25 / x.format().first_integer());
    (x + almost_half.with_sign_of(x)).unary(Unary::Trunc)
}

/// A number in (0, 1] of type `real`, from a `Long` key, the `Int` count of the vertex's earlier
/// draws and the vertex's `Long` index in the whole grid.
pub fn random(b: &mut Builder, key: Value, draw: Value, vertex: Value, real: Type) -> Value {
    FormulaWriter::append(b, |writer| {
        let [key, draw, vertex] = [key, draw, vertex].map(|value| writer.number(value));
        philox::uniform(key, draw, vertex, real)
    })
}

/// What the expansion of `function` gives.
pub fn evaluate(function: Function, arguments: &[Scalar]) -> Scalar {
    static BODIES: [[OnceLock<Body>; 2]; Function::ALL.len()] =
        [const { [const { OnceLock::new() }; 2] }; _];
    let ty = arguments[0].ty();
    let body = BODIES[function as usize][usize::from(ty == Type::F64)].get_or_init(|| {
        let mut b = Builder::new();
        let slots: Vec<Value> = (0..function.arity())
            .map(|slot| b.push(Op::Slot(slot as u32), ty))
            .collect();
        let result = expand(&mut b, function, &slots);
        b.finish(vec![result])
    });
    interpreter::results(body, &mut |read, _| match read {
        Read::Slot(slot) => arguments[slot as usize],
        _ => unreachable!("an elementary function reads only its arguments"),
    })[0]
}
