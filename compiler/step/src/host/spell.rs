//! Writes a test of a step much as the model has it, for `alfven emit plan`.

use alfven_ir::{Binary, Body, Compare, Model, Op, Source, Unary, Value};

/// Deeper operands are left out.
const MOST_LEVELS: usize = 5;

pub(super) fn spell(model: &Model, body: &Body, value: Value) -> String {
    let text = operand(model, body, value, 0);
    text.strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'))
        .map_or(text.clone(), str::to_owned)
}

fn operand(model: &Model, body: &Body, value: Value, level: usize) -> String {
    let of = |inner: &Value| operand(model, body, *inner, level + 1);
    let infix = |sign: &str, a, b| format!("({} {sign} {})", of(a), of(b));
    match &body[value].op {
        Op::Const(scalar) => scalar.to_string(),
        Op::Source(Source::Parameter(parameter, _)) => model[*parameter].name.clone(),
        Op::Source(Source::Step) => "AC_step".to_owned(),
        Op::Source(Source::Time) => "AC_time".to_owned(),
        Op::Source(Source::Iteration) => "AC_ITERATION_NUMBER".to_owned(),
        Op::Fetch { output: array, .. } | Op::Entry { array, .. } => model[*array].name.clone(),
        Op::Carried(_) => "a local".to_owned(),
        _ if level == MOST_LEVELS => "...".to_owned(),
        Op::Convert(inner) => of(inner),
        Op::Unary(Unary::Not, inner) => format!("!{}", of(inner)),
        Op::Unary(Unary::Neg, inner) => format!("-{}", of(inner)),
        Op::Compare(Compare::Lt, a, b) => infix("<", a, b),
        Op::Compare(Compare::Le, a, b) => infix("<=", a, b),
        Op::Compare(Compare::Eq, a, b) => infix("==", a, b),
        Op::Compare(Compare::Ne, a, b) => infix("!=", a, b),
        Op::Binary(Binary::And, a, b) => infix("&&", a, b),
        Op::Binary(Binary::Or, a, b) => infix("||", a, b),
        Op::Binary(Binary::Add, a, b) => infix("+", a, b),
        Op::Binary(Binary::Sub, a, b) => infix("-", a, b),
        Op::Binary(Binary::Mul, a, b) => infix("*", a, b),
        Op::Binary(Binary::Div, a, b) => infix("/", a, b),
        Op::Binary(Binary::Rem, a, b) => infix("%", a, b),
        _ => "...".to_owned(),
    }
}
