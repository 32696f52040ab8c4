//! Every operation on every pair of edge values.

use super::Trial;
use super::code::{COMPARISONS, TYPES, binary_operators, unary_operators};
use crate::values;
use alfven_ir::{Compare, Function, Op, Place, Precision, Scalar, Side, Type, Value};
use fastrand::Rng;

/// A trial of the operators for each type, and one of the elementary functions for each precision.
pub fn tables() -> Vec<Trial> {
    let functions = [Type::F32, Type::F64].map(functions);
    TYPES
        .map(operators)
        .into_iter()
        .chain(functions)
        .chain([halves()])
        .collect()
}

/// A trial in which two operands run through `list`, one along x and the other along y.
fn over_pairs(name: String, list: Vec<Scalar>) -> (Trial, [Value; 2]) {
    let (ty, side) = (list[0].ty(), list.len() as i32);
    let mut trial = Trial::plain(name, Precision::F64, [side, side, 1]);
    let array = trial.array(list);
    let operands = [0, 1].map(|axis| {
        let index = trial.push(Op::Vertex(axis), Type::Int);
        trial.push(Op::Entry { array, index }, ty)
    });
    (trial, operands)
}

fn operators(ty: Type) -> Trial {
    let edges = values::edges(ty);
    let (mut trial, [a, b]) = over_pairs(format!("operators/{ty}"), edges.clone());
    let mut results = Vec::new();
    results.extend(
        unary_operators(ty)
            .iter()
            .map(|&op| trial.push(Op::Unary(op, a), ty)),
    );
    results.extend(TYPES.map(|to| trial.push(Op::Convert(a), to)));
    results.extend(
        binary_operators(ty)
            .iter()
            .map(|&op| trial.binary(op, a, b)),
    );
    // Back ends have shorter code for constant operands.
    for &edge in edges.iter().take(6).chain(edges.last()) {
        let constant = trial.constant(edge);
        results.extend(
            binary_operators(ty)
                .iter()
                .map(|&op| trial.binary(op, a, constant)),
        );
    }
    if ty != Type::Bool {
        results.extend(COMPARISONS.map(|op| trial.compare(op, a, b)));
        results.push(trial.reinterpret(a));
    }
    if ty.is_float() {
        results.push(trial.push(Op::Fma(a, b, a), ty));
    }
    trial.observe(&results);
    trial
}

/// Rounding to 16 bits, from just below, on and just above the middle between two neighbours.
fn halves() -> Trial {
    let size = |bits: u64| Scalar::from_bits(Type::F16, bits).as_f64().min(65536.0);
    let middles =
        [0, 1, 0x3ff, 0x3c00, 0x3c01, 0x7bff].map(|low| (size(low) + size(low + 1)) / 2.0);
    let near = middles
        .into_iter()
        .flat_map(|it| [it.next_down(), it, it.next_up(), -it.next_up()]);
    let far = [-0.0, 1e-300, 1e300, f64::NEG_INFINITY, f64::NAN];
    let list = Vec::from_iter(near.chain(far).map(Scalar::from));
    let (mut trial, [wide, _]) = over_pairs("halves".to_owned(), list);
    let (single, given) = (
        trial.push(Op::Convert(wide), Type::F32),
        trial.argument(0.1.into()),
    );
    let mut results = Vec::new();
    for value in [wide, single, given] {
        let half = trial.push(Op::Convert(value), Type::F16);
        results.extend([Type::F32, Type::F64].map(|ty| trial.push(Op::Convert(half), ty)));
    }
    trial.observe(&results);
    trial
}

fn functions(real: Type) -> Trial {
    let (mut trial, [edge, other]) = over_pairs(format!("functions/{real}"), values::edges(real));
    let mut rng = Rng::with_seed(0);
    let random = (0..trial.vertices())
        .map(|_| values::argument(&mut rng, real))
        .collect();
    let (array, vertex) = (trial.array(random), trial.vertex_number());
    let random = trial.push(Op::Load(Place::Array(array, Side::In, vertex)), real);
    // A function of one argument meets the edges in the rows where the other is NaN.
    let is_number = trial.compare(Compare::Eq, other, other);
    let argument = trial.push(Op::Select(is_number, random, edge), real);
    let mut results = Vec::new();
    for function in Function::ALL {
        let lists = match function.arity() {
            1 => vec![vec![argument]],
            _ => vec![vec![edge, other], vec![random, other]],
        };
        results.extend(
            lists
                .into_iter()
                .map(|arguments| trial.push(Op::Call(function, arguments), real)),
        );
    }
    trial.observe(&results);
    trial
}
