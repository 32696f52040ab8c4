//! Declarations and assignments.

use std::mem;

use alfven_ir::{Command, ParameterId, ParameterKind};

use super::scope::{LocalRole, Scope};
use super::{expr, lints, names};
use crate::ast::{
    self, BinaryOp, Declarator, Expr, ExprKind, QualifierKind, QualifierKind as Q, Qualifiers,
};
use crate::diagnostic::Diagnostic;
use crate::lower::declare::{Binding, structs};
use crate::lower::report::Reporter;
use crate::lower::stored::{self, Stored, placement};
use crate::lower::symbols::{GlobalSymbol, Level, Symbol};
use crate::lower::value::access::{self, reaches_memory};
use crate::lower::value::{Accessor, convert, losses, memory, operators};
use crate::lower::{Checked, Lowering, Ty, Val, refuse};
use crate::source::Span;

pub fn declare_locals<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    qualifiers: &Qualifiers,
    ty: Option<&ast::Type>,
    declarators: &'a [Declarator],
) {
    if qualifiers.has(QualifierKind::Shared) {
        refuse::unsupported(cx, "`__shared__` memory");
    }
    let role = if qualifiers.has(QualifierKind::Const) {
        LocalRole::Constant
    } else {
        LocalRole::Variable
    };
    for Declarator { name, dims, init } in declarators {
        let val = initial_value(cx, scope, ty, dims, init.as_ref()).unwrap_or(Val::Poison);
        if init.is_some() {
            lints::warn_if_unread(cx, scope, &name.name, name.span);
        }
        scope.add(cx, &name.name, name.span, role, val);
    }
}

/// The value of a local or a constant. With an array as its value, `ty` is that of an element.
pub fn initial_value<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    ty: Option<&ast::Type>,
    dims: &'a [Expr],
    init: Option<&'a Expr>,
) -> Checked {
    let Some(written) = ty else {
        return match init {
            Some(init) => expr::value_in_place(cx, scope, init).and_then(|val| storable(cx, val)),
            None => cx.report.fail("a declaration needs a type or a value"),
        };
    };
    let element = structs::named_type(cx, &written.name)?;
    let val = init
        .map(|init| expr::initialiser(cx, scope, init, &element))
        .transpose()?;
    if let Some(Val::Memory(array, _)) = val
        && written.is_array
        && dims.is_empty()
        && cx.declared.memory(array).fixed_sizes().is_none()
    {
        return Ok(cx.declared.array_value(array));
    }
    let sizes = match &val {
        _ if !dims.is_empty() => expr::constant_sizes(cx, scope, dims)?,
        Some(Val::Braces(parts)) if written.is_array || lists_elements(parts, &element) => {
            vec![parts.len()]
        }
        Some(Val::Aggregate(ty, _)) => ty.dims().1,
        Some(Val::Stored(stored)) => stored.ty.dims().1,
        Some(Val::Memory(array, _)) => cx.declared.memory(*array).fixed_sizes().unwrap_or_default(),
        _ => Vec::new(),
    };
    let ty = Ty::array(element, &sizes);
    let ty = match cx.code.placement.is_stored(&ty) {
        true if val.is_none() => return Ok(stored::allocate_stored(cx, &ty)?.into()),
        true => cx.report.check_size(&ty).map(|()| ty)?,
        false => cx.report.within_limits(ty)?,
    };
    if let Some((init, val)) = init.zip(val.as_ref()) {
        losses::check_declared_integer(cx, init, val, &ty);
    }
    match val {
        Some(val) => placement::to_type_in_place(cx, val, &ty),
        None => Ok(ty.build(&mut |prim| cx.blank(prim))),
    }
}

/// What a local without a type holds. Arrays are values, so one in memory is copied if it can be.
fn storable(cx: &mut Lowering, val: Val) -> Checked {
    match val {
        Val::Void => cx.report.mismatch("a value", &val),
        Val::Memory(array, _) if cx.declared.memory(array).fixed_sizes().is_some() => {
            match placement::copy_of_global(cx, array)? {
                Val::Memory(..) => memory::read_whole(cx, array),
                copy => Ok(copy),
            }
        }
        _ => convert::settle(cx, val),
    }
}

/// `place = value`, or with `op` a compound assignment. A plain assignment to a new name declares a local.
pub fn assignment<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    place: &'a Expr,
    op: Option<BinaryOp>,
    value: &'a Expr,
) -> Checked<()> {
    let val = expr::value_in_place(cx, scope, value);
    match new_name(cx, scope, place).filter(|_| op.is_none()) {
        Some(name) => {
            let val = val.and_then(|val| storable(cx, val)).unwrap_or(Val::Poison);
            let role = if is_integer_literal(value) {
                LocalRole::FromLiteral
            } else {
                LocalRole::Variable
            };
            lints::warn_if_unread(cx, scope, name, place.span);
            scope.add(cx, name, place.span, role, val);
            Ok(())
        }
        None => assign_to(cx, scope, place, op, val?),
    }
}

/// `a, b, c = value`
pub fn unpack<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    places: &'a [Expr],
    value: &'a Expr,
) {
    let val = expr::value(cx, scope, value)
        .and_then(|val| storable(cx, val))
        .and_then(|val| match val.parts().len() {
            count if count == places.len() => Ok(val),
            _ => cx
                .report
                .mismatch(&format!("a struct of {} members", places.len()), &val),
        });
    for (position, place) in places.iter().enumerate() {
        let part = val
            .as_ref()
            .map_or(Val::Poison, |val| val.parts()[position].clone());
        match new_name(cx, scope, place) {
            Some(name) => _ = scope.add(cx, name, place.span, LocalRole::Variable, part),
            None => _ = assign_to(cx, scope, place, None, part),
        }
    }
}

/// The name that an assignment to `place` declares. Only a global from earlier in the text stops it.
fn new_name<'a>(cx: &Lowering<'a>, scope: &Scope<'a>, place: &'a Expr) -> Option<&'a str> {
    let ExprKind::Name(name) = &place.kind else {
        return None;
    };
    let function = scope.function()?;
    let is_global = match cx.symbols.values.get(&**name) {
        Some(&Symbol::Global(index)) => {
            let global = cx.symbols.globals[index];
            let is_alias = global.is_const && global.level != Level::User || global.is_on_demand();
            let is_earlier =
                global.order < function.order && function.level == Level::User && !is_alias;
            is_earlier || is_assigned_in_steps(cx, global)
        }
        Some(Symbol::Enumerator(..)) => false,
        None if cx.code.is_in_steps() && is_clock(name) => true,
        None => function.level == Level::User && cx.declared.parts().contains_key(&**name),
    };
    (scope.find(name).is_none() && !is_global).then_some(name)
}

fn assign_to<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    place: &'a Expr,
    op: Option<BinaryOp>,
    val: Val,
) -> Checked<()> {
    let (root, accessors) = expr::split_path(cx, scope, place)?;
    let ExprKind::Name(name) = &root.kind else {
        return cx.report.fail("this cannot be assigned to");
    };
    let slot = scope.find(name);
    if let Some(Binding::Parameter(parameter, _)) =
        names::global_binding(cx, scope, name).filter(|_| cx.code.is_in_steps())
    {
        return assign_parameter(cx, scope, parameter, root, &accessors, op, val);
    }
    let mut old = match (slot, names::global_binding(cx, scope, name)) {
        (None, Some(Binding::Memory(array))) => cx.declared.array_value(array),
        _ => expr::value_in_place(cx, scope, root)?,
    };
    let picks = access::picks_to_keep(&cx.code, &old);
    for (position, accessor) in accessors.iter().enumerate() {
        if reaches_memory(&old, &accessors[position..]) {
            return memory::assign_in_memory(cx, &old, &accessors[position..], op, val);
        }
        if let (Val::Aggregate(ty, _), Accessor::Index(Val::Scalar(_, index), _)) = (&old, accessor)
            && cx.code.constant(*index).is_none()
        {
            placement::prefer_memory(cx, ty, *index)?;
        }
        old = access::part_of(cx, old, accessor)?;
    }
    cx.code.picked_elements = cx.code.picked_elements.min(picks);
    let Some(slot) = slot else {
        return match old {
            Val::Memory(..) => memory::assign_in_memory(cx, &old, &[], op, val),
            _ => Err(cx.report.raise(read_only_global(cx, name, root.span, &old))),
        };
    };
    check_local(&mut cx.report, scope, slot, root.span, &old, op, &val)?;
    if let Val::Stored(variable) = cx.code.state.locals[slot].clone() {
        return assign_stored(cx, &variable, &accessors, old, op, val);
    }
    let new = access::updated(cx, old, op, val)?;
    placement::prefer_memory_for(cx, &new)?;
    let mut local = mem::replace(&mut cx.code.state.locals[slot], Val::Poison);
    let result = access::put(cx, &mut local, &accessors, &new);
    cx.code.state.locals[slot] = local;
    result
}

/// `old` is the part of the variable that `accessors` lead to.
fn assign_stored<'a>(
    cx: &mut Lowering<'a>,
    variable: &Stored,
    accessors: &[Accessor<'a>],
    old: Val,
    op: Option<BinaryOp>,
    val: Val,
) -> Checked<()> {
    let mut place = variable.clone();
    for accessor in accessors {
        if let Some(index) = access::position_in(cx, &place.ty, accessor)? {
            place = stored::stored_part(&mut cx.code, &place, index);
        }
    }
    let new = match op {
        Some(op) => operators::binary(cx, op, old, val)?,
        None => val,
    };
    let new = match new {
        Val::Scalar(..) if place.ty.is_array() => convert::decay(cx, new)?,
        _ => placement::to_type_in_place(cx, new, &place.ty)?,
    };
    stored::store(cx, &place, &new)
}

/// An assignment to an input, in a `ComputeSteps`.
fn assign_parameter<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    parameter: ParameterId,
    root: &'a Expr,
    accessors: &[Accessor<'a>],
    op: Option<BinaryOp>,
    val: Val,
) -> Checked<()> {
    if cx.declared.model()[parameter].kind != ParameterKind::Input && !cx.report.is_in_prelude() {
        let error = cx.report.error_at(
            root.span,
            format!(
                "cannot assign to the parameter `{}`",
                cx.declared.model()[parameter].name
            ),
        );
        let help = "a `ComputeSteps` can assign to an `input` or an `output`; \
                    give a type to declare a local of this name";
        return Err(cx.report.raise(error.help(help)));
    }
    let mut whole = expr::value(cx, scope, root)?;
    let old = accessors.iter().try_fold(whole.clone(), |part, accessor| {
        access::part_of(cx, part, accessor)
    })?;
    let new = access::updated(cx, old, op, val)?;
    access::put(cx, &mut whole, accessors, &new)?;
    cx.code
        .b
        .command(Command::Give(parameter), whole.leaves(), cx.code.guard);
    Ok(())
}

fn read_only_global(cx: &Lowering, name: &str, span: Span, old: &Val) -> Diagnostic {
    let error = cx
        .report
        .error_at(span, format!("cannot assign to the global `{name}`"));
    let help = match old.ty() {
        _ if cx.code.is_in_steps() && is_clock(name) => {
            "the clock moves by itself, by the time step after each step"
        }
        _ if cx.code.is_in_steps() => {
            "a `ComputeSteps` can assign to an `input` or an `output`, \
             and call a kernel that writes a field"
        }
        Some(ty) if ty.is_handles() => &format!("use `write({name}, ...)` to give it a new value"),
        _ => {
            "globals other than `gmem` arrays are read-only; \
             give a type to declare a local of this name"
        }
    };
    error.help(help)
}

fn check_local<'a>(
    report: &mut Reporter<'a>,
    scope: &Scope<'a>,
    slot: usize,
    span: Span,
    old: &Val,
    op: Option<BinaryOp>,
    new: &Val,
) -> Checked<()> {
    let local = &scope.locals()[slot];
    let (name, declared) = (local.name, local.span);
    let is_handle = |val: &Val| val.ty().is_some_and(|ty| ty.is_handles());
    let error = match local.role {
        LocalRole::Constant => {
            report.error_at(span, format!("cannot assign to the constant `{name}`"))
        }
        LocalRole::Parameter => report
            .error_at(span, format!("cannot assign to the parameter `{name}`"))
            .help(if is_handle(old) {
                "use `write` to give a field a new value"
            } else {
                "copy it to a local first"
            }),
        _ if is_handle(old) && (op.is_some() || new.ty().is_some() && !is_handle(new)) => report
            .error_at(span, format!("`{name}` holds a handle, not a number"))
            .help("start it from `value(...)`, or give it a type such as `real` or `real3`"),
        LocalRole::FromLiteral if matches!(new, Val::Scalar(prim, _) if !prim.is_whole()) => {
            let warning = Diagnostic::warning(
                report.at,
                format!("a real is cut to an integer here, because `{name}` is an `int`"),
            );
            let warning = warning.related(declared, "an integer literal made it `int`");
            report.warn(warning.help("write the literal as a real, such as `0.0`"));
            return Ok(());
        }
        _ => return Ok(()),
    };
    Err(report.raise(error.related(declared, "declared here")))
}

/// Whether braces hold several values of type `element`, and not the members of one.
fn lists_elements(parts: &[Val], element: &Ty) -> bool {
    match element {
        Ty::Prim(_) => parts.len() > 1,
        _ => parts
            .first()
            .is_some_and(|part| part.ty().as_ref() == Some(element)),
    }
}

fn is_integer_literal(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(_, operand) => is_integer_literal(operand),
        kind => matches!(kind, ExprKind::Int(_)),
    }
}

fn is_clock(name: &str) -> bool {
    matches!(name, "AC_step" | "AC_time")
}

/// Whether an assignment to its name is meant for a global, wherever that is declared.
fn is_assigned_in_steps<'a>(cx: &Lowering<'a>, global: GlobalSymbol<'a>) -> bool {
    let qualifiers = &global.declaration.qualifiers;
    let name = &global.declaration.declarator.name.name;
    cx.code.is_in_steps()
        && match cx.report.is_in_prelude() {
            // It stands in for a host program. None of its locals has such a name.
            true => !global.is_const && (name.starts_with("AC_") || alfven_ir::is_internal(name)),
            false => qualifiers.has(Q::Input) || qualifiers.has(Q::Output),
        }
}
