//! Elementary functions and random numbers, written once as IR so that all back ends agree.

use crate::interpreter::{self, Read};
use crate::{Body, Builder, Function, Op, Scalar, Type, Value};
use std::sync::OnceLock;

/// Appends the instructions that compute `function`. They hold no `Op::Call`.
pub fn expand(_b: &mut Builder, function: Function, _arguments: &[Value]) -> Value {
    todo!("{function:?}")
}

/// A number in (0, 1] of type `real`, from a `Long` key, the `Int` count of the vertex's earlier
/// draws and the vertex's `Long` index in the whole grid.
pub fn random(_b: &mut Builder, _key: Value, _draw: Value, _vertex: Value, _real: Type) -> Value {
    todo!()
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
