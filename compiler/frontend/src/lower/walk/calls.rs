//! Inlines calls.

use std::rc::Rc;

use alfven_ir::{Source, Type};

use super::overloads::{self, Match};
use super::scope::Scope;
use super::{commands, expr, names, statements, unmatched};
use crate::ast::{self, Call, ExprKind, Ident};
use crate::lower::declare::Binding;
use crate::lower::fields::stencils;
use crate::lower::stored::{self, placement, whole};
use crate::lower::symbols::{Callable, Callee, Level, Pattern};
use crate::lower::value::{convert, memory};
use crate::lower::{Checked, Lowering, Prim, Reported, Ty, Val, builtin};

pub fn call_expr<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, call: &'a ast::Call) -> Checked {
    if let Some(result) = special_form(cx, scope, call) {
        return result;
    }
    let arguments = expr::values_in_place(cx, scope, &call.args)?;
    call_by_name(cx, scope, &call.callee, &arguments)
}

/// Calls the definition or the built-in function that best fits the arguments.
pub fn call_by_name<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    callee: &Ident,
    arguments: &[Val],
) -> Checked {
    let overloads = cx
        .symbols
        .functions
        .get(&*callee.name)
        .cloned()
        .unwrap_or_default();
    cx.report.spend(overloads.len() / 4)?;
    // What a model defines never changes what the prelude does.
    let highest = if cx.report.is_in_prelude() {
        Level::Prelude
    } else {
        Level::User
    };
    let visible = overloads
        .iter()
        .filter(|definition| definition.level <= highest);
    let mut matches: Vec<Match> = visible
        .filter_map(|definition| overloads::try_match(cx, definition, arguments))
        .collect();
    matches.sort_by_key(|candidate| candidate.rank);
    let are_scalars = arguments
        .iter()
        .all(|argument| matches!(argument, Val::Scalar(..)));
    if matches
        .first()
        .is_none_or(|best| best.rank.is_numeric && are_scalars)
        && let Some(built_in) = builtin::find(&callee.name)
        && (matches.is_empty() || built_in.takes(arguments.len()))
    {
        return builtin::call(cx, &callee.name, built_in, arguments);
    }
    let Some(best) = matches.first() else {
        return unmatched::without_match(cx, scope, callee, &overloads, arguments);
    };
    let tied: Vec<_> = matches
        .iter()
        .filter(|other| other.rank == best.rank)
        .map(|other| other.definition.clone())
        .collect();
    if tied.len() > 1 && best.mapped.is_empty() && best.definition.level == Level::User {
        let error = cx.report.error(format!(
            "the call `{}` is ambiguous",
            cx.report.describe_call(&callee.name, arguments)
        ));
        return Err(cx.report.raise(unmatched::with_candidates(
            cx,
            error,
            "these fit equally well:",
            &tied,
        )));
    }
    match best.mapped[..] {
        [] => inline(cx, &best.definition, arguments),
        _ => call_per_part(cx, scope, callee, arguments, &best.mapped),
    }
}

/// Calls an elemental function for each member or element of the leading argument.
fn call_per_part<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    callee: &Ident,
    arguments: &[Val],
    mapped: &[usize],
) -> Checked {
    if let Some(array) = call_per_stored_element(cx, scope, callee, arguments, mapped)? {
        return Ok(array);
    }
    let mut arguments = arguments.to_vec();
    for &position in mapped {
        arguments[position] = match arguments[position] {
            Val::Memory(array, _) => memory::read_whole(cx, array)?,
            ref other => stored::split_up(cx, other.clone())?,
        };
    }
    let like = arguments[mapped[0]].ty().ok_or(Reported)?;
    let is_same_kind = |position: &&usize| {
        arguments[**position]
            .ty()
            .is_some_and(|ty| ty.is_array() == like.is_array())
    };
    let split: Vec<usize> = mapped.iter().filter(is_same_kind).copied().collect();
    if split
        .iter()
        .any(|&position| arguments[position].parts().len() != like.width())
    {
        return cx.report.fail(format!(
            "the arguments of `{}` have different numbers of parts",
            cx.report.describe_call(&callee.name, &arguments)
        ));
    }
    let mut results = Vec::new();
    for part in 0..like.width() {
        let mut one = arguments.clone();
        for &position in &split {
            one[position] = arguments[position].parts()[part].clone();
        }
        let result = cx.nested(|cx| call_by_name(cx, scope, callee, &one))?;
        results.push(stored::split_up(cx, result)?);
    }
    convert::assemble(cx, &like, results)
}

/// As a loop, if the leading argument is a stored array and the function only computes.
fn call_per_stored_element<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    callee: &Ident,
    arguments: &[Val],
    mapped: &[usize],
) -> Checked<Option<Val>> {
    let is_array = |&&position: &&usize| match &arguments[position] {
        Val::Memory(..) => true,
        other => other.ty().is_some_and(|ty| ty.is_array()),
    };
    let arrays: Vec<usize> = mapped.iter().filter(is_array).copied().collect();
    let has_handles =
        |&position: &usize| arguments[position].ty().is_some_and(|ty| ty.has_handles());
    if !matches!(arguments[mapped[0]], Val::Stored(_))
        || arrays.first() != mapped.first()
        || arrays.iter().any(has_handles)
    {
        return Ok(None);
    }
    let operands: Vec<Val> = arrays
        .iter()
        .map(|&position| arguments[position].clone())
        .collect();
    whole::map_stored(cx, &operands, &|cx, elements| {
        let mut one = arguments.to_vec();
        for (&position, element) in arrays.iter().zip(elements) {
            one[position] = element.clone();
        }
        cx.nested(|cx| call_by_name(cx, scope, callee, &one))
    })
}

fn inline<'a>(cx: &mut Lowering<'a>, definition: &Rc<Callable<'a>>, arguments: &[Val]) -> Checked {
    match definition.callee {
        Callee::Function(_) => {}
        Callee::Stencil(stencil) => {
            let target = pass(cx, arguments[0].clone(), &Pattern::Handle)?;
            return stencils::apply_stencil(cx, definition, stencil, &target);
        }
        Callee::Intrinsic(_) => unreachable!("a declaration matches no call"),
    }
    if cx.report.is_inside(definition) {
        return cx.report.fail(format!(
            "`{}` calls itself, and functions cannot be recursive",
            definition.name()
        ));
    }
    let patterns = overloads::patterns_of(cx, definition).ok_or(Reported)?;
    let passed = arguments
        .iter()
        .zip(patterns)
        .map(|(argument, pattern)| pass(cx, argument.clone(), pattern));
    let passed = passed.collect::<Checked<Vec<Val>>>()?;
    statements::run_function(cx, definition, Some(cx.report.at), passed)
}

fn pass(cx: &mut Lowering, argument: Val, pattern: &Pattern) -> Checked {
    match (pattern, &argument) {
        (Pattern::Handle | Pattern::Of(Ty::Prim(Prim::Field)), Val::Scalar(Prim::Int, _))
            if cx.symbols.numbers_are_fields =>
        {
            convert::construct(cx, &Ty::Prim(Prim::Field), vec![argument])
        }
        (Pattern::Of(ty), _) => placement::to_type_in_place(cx, argument, ty),
        (Pattern::ArrayOf(element), Val::Aggregate(..) | Val::Stored(_)) => {
            let sizes = argument.ty().ok_or(Reported)?.dims().1;
            placement::to_type_in_place(cx, argument, &Ty::array(element.clone(), &sizes))
        }
        _ => convert::settle(cx, argument),
    }
}

/// A call whose argument is a name and not a value.
fn special_form<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, call: &'a Call) -> Option<Checked> {
    let (form @ ("ac_is_loaded" | "__has_value"), [argument]) =
        (&*call.callee.name, &call.args[..])
    else {
        return commands::try_command(cx, scope, call);
    };
    let binding = match &argument.kind {
        ExprKind::Name(name) => names::global_binding(cx, scope, name),
        _ => None,
    };
    Some(match binding {
        Some(Binding::Parameter(id, _))
            if form == "__has_value" && cx.declared.model()[id].default.is_none() =>
        {
            Ok(Val::Scalar(
                Prim::Bool,
                cx.code.source(Source::Given(id), Type::Bool),
            ))
        }
        // Whether the model has a global of that name, and it is not a parameter that was left unset.
        _ if form == "__has_value" => Ok(cx.code.number(Prim::Bool, binding.is_some())),
        Some(Binding::Parameter(id, _)) => Ok(Val::Scalar(
            Prim::Bool,
            cx.code.source(Source::Given(id), Type::Bool),
        )),
        Some(Binding::Constant) => Ok(cx.code.number(Prim::Bool, true)),
        _ => expr::value(cx, scope, argument).and_then(|_| {
            cx.report
                .fail("`ac_is_loaded` takes the name of a parameter that is not an array")
        }),
    })
}
