//! Function bodies, blocks and branches.

use std::mem;
use std::rc::Rc;

use alfven_ir::{Source, Type, Value};

use super::flow::{self, ExitKind, Exits};
use super::scope::{LocalRole, Scope};
use super::{assign, calls, expr, lints, loops};
use crate::ast::{Block, Expr, Function, Stmt, StmtKind};
use crate::lower::declare::structs;
use crate::lower::report::CallFrame;
use crate::lower::stored::whole;
use crate::lower::symbols::Callable;
use crate::lower::value::convert;
use crate::lower::{Checked, Lowering, Prim, Reported, Val};
use crate::source::Span;
use crate::syntax::Dialect;

/// Lowers the body of a function. `call` is where it is called, or `None` for a kernel or a `ComputeSteps`.
pub fn run_function<'a>(
    cx: &mut Lowering<'a>,
    definition: &Rc<Callable<'a>>,
    call: Option<Span>,
    arguments: Vec<Val>,
) -> Checked {
    let function = definition.function().expect("only a function has a body");
    let frame = CallFrame::of(
        definition.clone(),
        call.map(|span| (span, arguments.clone())),
    );
    let mut scope = Scope::of(definition.clone());
    cx.in_frame(frame, |cx| {
        function_body(cx, &mut scope, function, arguments)
    })
}

fn function_body<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    function: &'a Function,
    arguments: Vec<Val>,
) -> Checked {
    let role = match cx.parsed.dialect {
        Dialect::Current => LocalRole::Parameter,
        Dialect::V2 => LocalRole::Argument,
    };
    for (param, argument) in function.params.iter().zip(arguments) {
        scope.add(cx, &param.name.name, param.name.span, role, argument);
    }
    let mut flow = run_block(cx, scope, &function.body);
    cx.report.at = function.name.span;
    if flow.exits[ExitKind::Break as usize].is_some()
        || flow.exits[ExitKind::Continue as usize].is_some()
    {
        return cx.report.fail(format!(
            "`{}` has a `break` or `continue` outside any loop",
            function.name.name
        ));
    }
    let always_returns = flow.diverges;
    match flow::rejoin(cx, &mut flow, ExitKind::Return) {
        _ if cx.report.findings.is_halted() => Err(Reported),
        None => Ok(Val::Void),
        Some((_, Val::Poison)) => Err(Reported),
        Some((_, result)) if always_returns => Ok(result),
        Some((_, Val::Void)) => Ok(Val::Void),
        Some((returned, result)) => {
            lints::warn_if_return_is_missing(&mut cx.report, function);
            if let Val::Stored(stored) = &result {
                let zero = cx.code.number(Prim::Int, 0);
                return Ok(whole::choose_stored(cx, &stored.ty, returned, &result, &zero)?.into());
            }
            Ok(result.with_leaves(&mut |prim, value| {
                let zero = cx.blank(prim);
                cx.code.b.select(returned, value, zero)
            }))
        }
    }
}

pub fn run_block<'a>(cx: &mut Lowering<'a>, scope: &mut Scope<'a>, block: &'a Block) -> Exits {
    in_block(cx, scope, |cx, scope| {
        let mut flow = Exits::default();
        for stmt in &block.stmts {
            flow::extend(cx, &mut flow, |cx| {
                cx.nested(|cx| run_statement(cx, scope, stmt))
                    .unwrap_or_default()
            });
            if flow.diverges || cx.report.findings.is_halted() {
                break;
            }
        }
        flow
    })
}

/// Runs `f`, and then ends the life of the locals that it has declared.
pub fn in_block<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    f: impl FnOnce(&mut Lowering<'a>, &mut Scope<'a>) -> Exits,
) -> Exits {
    let outer = scope.locals().len();
    let mut flow = f(cx, scope);
    scope.truncate(&mut cx.code.state.locals, outer);
    for exit in flow.exits.iter_mut().flatten() {
        exit.state.locals.truncate(outer);
    }
    flow
}

fn run_statement<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    stmt: &'a Stmt,
) -> Checked<Exits> {
    cx.move_to(stmt.span);
    match &stmt.kind {
        StmtKind::Declare {
            qualifiers,
            ty,
            declarators,
        } => assign::declare_locals(cx, scope, qualifiers, ty.as_ref(), declarators),
        StmtKind::Assign { place, op, value } => assign::assignment(cx, scope, place, *op, value)?,
        StmtKind::Unpack { places, value } => assign::unpack(cx, scope, places, value),
        StmtKind::Call(call) => _ = calls::call_expr(cx, scope, call)?,
        StmtKind::Return(value) => {
            let result = value
                .as_ref()
                .map_or(Ok(Val::Void), |value| returned_value(cx, scope, value));
            return Ok(flow::leave(
                cx,
                ExitKind::Return,
                result.unwrap_or(Val::Poison),
            ));
        }
        StmtKind::Break => return Ok(flow::leave(cx, ExitKind::Break, Val::Void)),
        StmtKind::Continue => return Ok(flow::leave(cx, ExitKind::Continue, Val::Void)),
        StmtKind::If { arms, otherwise } => {
            return Ok(branches(cx, scope, arms, otherwise.as_ref()));
        }
        StmtKind::While { condition, body } => {
            return Ok(loops::while_loop(cx, scope, condition, body));
        }
        StmtKind::ForRange {
            variable,
            start,
            end,
            body,
        } => return loops::range_loop(cx, scope, variable, [start, end], body),
        StmtKind::ForEach {
            variable,
            array,
            body,
        } => return loops::each_loop(cx, scope, variable, array, body),
        StmtKind::Block(block) => return Ok(run_block(cx, scope, block)),
    }
    Ok(Exits::default())
}

fn returned_value<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, value: &'a Expr) -> Checked {
    let val = expr::value_in_place(cx, scope, value)?;
    if cx.code.is_in_steps() && val == Val::Void {
        let error = cx
            .report
            .error_at(value.span, "`return` takes this call as its value");
        return Err(cx
            .report
            .raise(error.help("to leave before the call, write `{ return }`")));
    }
    let function = scope
        .function()
        .and_then(|definition| definition.function());
    match function {
        Some(Function {
            result: Some(ty), ..
        }) if !(ty.is_array && matches!(val, Val::Memory(..))) => {
            let ty = structs::named_type(cx, &ty.name)?;
            convert::to_type(cx, val, &ty)
        }
        Some(Function {
            is_kernel: true, ..
        }) if val != Val::Void => cx.report.fail("a kernel cannot return a value"),
        _ => convert::settle(cx, val),
    }
}

/// The truth of a condition. One that has an error is left open, so that both ways are checked.
pub fn test<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, condition: &'a Expr) -> Value {
    expr::truth_of(cx, scope, condition).unwrap_or_else(|Reported| {
        let unknown = cx.code.source(Source::BoxStart(0), Type::Int);
        cx.code.equals(unknown, 0)
    })
}

fn branches<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    arms: &'a [(Expr, Block)],
    otherwise: Option<&'a Block>,
) -> Exits {
    let (entry, span) = (cx.code.guard, cx.report.at);
    let mut open = Vec::new();
    let mut last = otherwise;
    for (condition, block) in arms {
        cx.move_to(condition.span);
        let holds = test(cx, scope, condition);
        match cx.code.decided(holds) {
            Some(true) => {
                last = Some(block);
                break;
            }
            Some(false) => {}
            None => {
                let before = flow::snapshot(cx);
                let flow = cx.only_if(holds, |cx| run_block(cx, scope, block));
                open.push((holds, (flow, mem::replace(&mut cx.code.state, before))));
                let fails = cx.code.b.not(holds);
                cx.code.guard = cx.code.b.and(cx.code.guard, fails);
            }
        }
    }
    let flow = last.map_or_else(Exits::default, |block| run_block(cx, scope, block));
    cx.code.guard = entry;
    cx.move_to(span);
    open.into_iter()
        .rfold(flow, |rest, (holds, arm)| flow::join(cx, holds, arm, rest))
}
