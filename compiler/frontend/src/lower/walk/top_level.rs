//! Evaluates text that stands outside any function, such as a size, a default or a stencil's coefficient.

use alfven_ir::Value;

use super::scope::Scope;
use super::{assign, calls, expr, names};
use crate::ast::{self, Expr, Ident};
use crate::lower::declare::Binding;
use crate::lower::{Checked, Lowering, Ty, Val};

/// The value of an expression.
pub fn value<'a>(cx: &mut Lowering<'a>, expr: &'a Expr) -> Checked {
    expr::value(cx, &Scope::default(), expr)
}

/// The values of a call's arguments.
pub fn values_of<'a>(cx: &mut Lowering<'a>, exprs: &'a [Expr]) -> Checked<Vec<Val>> {
    expr::values_of(cx, &Scope::default(), exprs)
}

/// The value of an expression, as an `int`.
pub fn integer_of<'a>(cx: &mut Lowering<'a>, expr: &'a Expr) -> Checked<Value> {
    expr::integer_of(cx, &Scope::default(), expr)
}

/// An `int` that must be a constant. `what` names it in the error.
pub fn constant_int<'a>(cx: &mut Lowering<'a>, expr: &'a Expr, what: &str) -> Checked<i32> {
    expr::constant_int(cx, &Scope::default(), expr, what)
}

/// The sizes of an array, which must be constants.
pub fn constant_sizes<'a>(cx: &mut Lowering<'a>, dims: &'a [Expr]) -> Checked<Vec<usize>> {
    expr::constant_sizes(cx, &Scope::default(), dims)
}

/// The default of a global. Braces in a literal array build an `element`.
pub fn initialiser<'a>(cx: &mut Lowering<'a>, expr: &'a Expr, element: &Ty) -> Checked {
    expr::initialiser(cx, &Scope::default(), expr, element)
}

/// The value of a constant with this declaration.
pub fn initial_value<'a>(
    cx: &mut Lowering<'a>,
    ty: Option<&ast::Type>,
    dims: &'a [Expr],
    init: Option<&'a Expr>,
) -> Checked {
    assign::initial_value(cx, &Scope::default(), ty, dims, init)
}

/// Calls a function.
pub fn call_by_name(cx: &mut Lowering, callee: &Ident, arguments: &[Val]) -> Checked {
    calls::call_by_name(cx, &Scope::default(), callee, arguments)
}

/// The value of the global of this name.
pub fn global(cx: &mut Lowering, name: &str) -> Checked {
    names::global(cx, &Scope::default(), name)
}

/// Where the global of this name lives, if there is one.
pub fn global_binding(cx: &mut Lowering, name: &str) -> Option<Binding> {
    names::global_binding(cx, &Scope::default(), name)
}

/// The scalars of a global that the prelude declares.
pub fn built_in(cx: &mut Lowering, name: &str) -> Checked<Vec<Value>> {
    Ok(global(cx, name)?.leaves())
}
