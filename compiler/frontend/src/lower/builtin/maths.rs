//! Elementary functions, extremes and random numbers.

use alfven_ir::{Binary, Builder, Compare, Function, Source, Type, Unary, Value, math};

use crate::ast::BinaryOp;
use crate::lower::emit::Emitter;
use crate::lower::value::{Number, convert, numbers, operators};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Val};

#[derive(Clone, Copy)]
pub enum Maths {
    Elementary(Function),
    /// An operation of the IR on floats.
    Exact(Unary),
    /// Keeps an integer an integer.
    Abs,
    Classify(FloatClass),
}

#[derive(Clone, Copy)]
pub enum FloatClass {
    Nan,
    Infinite,
    Finite,
}

/// Structs and arrays are taken member by member.
pub fn apply(cx: &mut Lowering, name: &str, function: Maths, arguments: &[Val]) -> Checked {
    let first = convert::decay(cx, arguments[0].clone())?;
    if first.is_named("complex") && !matches!(function, Maths::Abs | Maths::Exact(Unary::Abs)) {
        return cx
            .report
            .fail(format!("`{name}` is not defined for `complex`"));
    }
    match (function, arguments.get(1)) {
        (Maths::Elementary(function), Some(second)) => {
            let second = convert::decay(cx, second.clone())?;
            pairwise(cx, name, first, second, &|cx, a, b| {
                elementary(cx, function, a, b)
            })
        }
        _ => convert::map(cx, &first, &mut |cx, part| {
            convert::as_number(cx, part.clone()).map(|number| function_of(cx, function, number))
        }),
    }
}

fn pairwise<'a>(
    cx: &mut Lowering<'a>,
    name: &str,
    a: Val,
    b: Val,
    f: &dyn Fn(&mut Lowering<'a>, Number, Number) -> Val,
) -> Checked {
    match (&a, &b) {
        (&Val::Scalar(a, x), &Val::Scalar(b, y)) => Ok(f(cx, (a, x), (b, y))),
        _ => operators::zip(cx, name, &a, &b, &mut |cx, a, b| {
            pairwise(cx, name, a, b, f)
        }),
    }
}

fn float_type(cx: &Lowering, prim: Prim) -> Prim {
    if prim.is_float() { prim } else { cx.real }
}

fn function_of(cx: &mut Lowering, function: Maths, number: Number) -> Val {
    let prim = match function {
        Maths::Abs => number.0.common(Prim::Int),
        _ => float_type(cx, number.0),
    };
    let x = numbers::cast(&mut cx.code.b, number, prim);
    let b = &mut cx.code.b;
    match function {
        Maths::Elementary(function) => Val::Scalar(prim, b.call(function, &[x])),
        Maths::Exact(op) => Val::Scalar(prim, b.unary(op, x)),
        Maths::Abs if prim.is_unsigned() => Val::Scalar(prim, x),
        Maths::Abs => Val::Scalar(prim, b.unary(Unary::Abs, x)),
        Maths::Classify(class) => {
            let (magnitude, infinity) =
                (b.unary(Unary::Abs, x), b.number(prim.ir(), f64::INFINITY));
            Val::Scalar(
                Prim::Bool,
                match class {
                    FloatClass::Nan => b.compare(Compare::Ne, x, x),
                    FloatClass::Infinite => b.compare(Compare::Eq, magnitude, infinity),
                    FloatClass::Finite => b.compare(Compare::Lt, magnitude, infinity),
                },
            )
        }
    }
}

fn elementary(cx: &mut Lowering, function: Function, a: Number, b: Number) -> Val {
    let prim = float_type(cx, a.0.common(b.0));
    let (x, y) = (
        numbers::cast(&mut cx.code.b, a, prim),
        numbers::cast(&mut cx.code.b, b, prim),
    );
    let power = small_power(&mut cx.code, x, y).filter(|_| function == Function::Pow);
    Val::Scalar(
        prim,
        power.unwrap_or_else(|| cx.code.b.call(function, &[x, y])),
    )
}

/// A power that a few multiplications give within the 2 ulp of `pow`.
fn small_power(code: &mut Emitter, x: Value, exponent: Value) -> Option<Value> {
    let exponent = code.constant(exponent)?.as_f64();
    let b = &mut code.b;
    let one = b.number(b.ty(x), 1);
    Some(match exponent {
        -1.0 => b.div(one, x),
        0.0 => one,
        1.0 => x,
        2.0 => b.mul(x, x),
        3.0 | 4.0 => {
            let square = b.mul(x, x);
            b.mul(square, if exponent == 3.0 { x } else { square })
        }
        _ => return None,
    })
}

/// `min` or `max` of several values, or of the members of one.
pub fn extreme(cx: &mut Lowering, name: &str, is_max: bool, arguments: &[Val]) -> Checked {
    let mut operands = arguments
        .iter()
        .map(|argument| convert::decay(cx, argument.clone()))
        .collect::<Checked<Vec<_>>>()?;
    if let [only] = &operands[..] {
        if only.parts().is_empty() {
            return cx.report.fail(format!(
                "`{name}` takes two or more numbers, or one struct or array"
            ));
        }
        let mut scalars = Vec::new();
        only.with_leaves(&mut |prim, value| {
            scalars.push(Val::Scalar(prim, value));
            value
        });
        operands = scalars;
    }
    cx.report.spend(operands.len())?;
    let mut operands = operands.into_iter();
    let first = operands.next().unwrap_or(Val::Void);
    operands.try_fold(first, |a, b| {
        pairwise(cx, name, a, b, &|cx, a, b| {
            extreme_of_two(&mut cx.code.b, is_max, a, b)
        })
    })
}

fn extreme_of_two(b: &mut Builder, is_max: bool, left: Number, right: Number) -> Val {
    let (prim, x, y) = numbers::promote(b, left, right);
    let (order, op) = match is_max {
        true => (BinaryOp::Gt, Binary::Max),
        false => (BinaryOp::Lt, Binary::Min),
    };
    // The IR's own extremes are signed.
    if prim.is_unsigned()
        && let Some(is_first) = numbers::compare(b, order, left, right)
    {
        return Val::Scalar(prim, b.select(is_first, x, y));
    }
    Val::Scalar(prim, b.binary(op, x, y))
}

/// A number that every vertex draws alike.
pub fn shared_random(cx: &mut Lowering) -> Val {
    let (key, one) = (
        cx.code.source(Source::RandomKey, Type::Long),
        cx.code.int(1),
    );
    let (b, draw) = (&mut cx.code.b, cx.code.state.shared_draws);
    // No vertex has this index, so the number is none of those of `rand_uniform`.
    let nowhere = b.constant(-1i64);
    let number = math::random(b, key, draw, nowhere, cx.real.ir());
    if cx.code.is_in_steps() {
        cx.code
            .b
            .command(alfven_ir::Command::Draw, Vec::new(), cx.code.guard);
    } else {
        cx.code.state.shared_draws = cx.code.b.add(draw, one);
    }
    Val::Scalar(cx.real, number)
}

/// A function of the call, the draw and the vertex's place in the whole grid, ghosts included.
pub fn random(cx: &mut Lowering) -> Checked {
    if cx.code.is_in_steps() {
        let error = cx.report.error(
            "`rand_uniform` draws a number for each vertex, and a `ComputeSteps` has no vertex",
        );
        return Err(cx
            .report
            .raise(error.help("`rand_shared()` draws one for the whole grid")));
    }
    let (position, sizes) = (
        top_level::built_in(cx, "__global_vertex")?,
        top_level::built_in(cx, "AC_mgrid")?,
    );
    let (key, one) = (
        cx.code.source(Source::RandomKey, Type::Long),
        cx.code.int(1),
    );
    let b = &mut cx.code.b;
    let mut vertex = b.constant(0i64);
    for axis in (0..3).rev() {
        let [index, size] = [position[axis], sizes[axis]].map(|value| b.convert(value, Type::Long));
        let rows = b.mul(vertex, size);
        vertex = b.add(rows, index);
    }
    let draw = cx.code.state.draws;
    cx.code.state.draws = b.add(draw, one);
    Ok(Val::Scalar(
        cx.real,
        math::random(b, key, draw, vertex, cx.real.ir()),
    ))
}
