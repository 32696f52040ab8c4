//! Conversions between types, and the building of structs.

use std::rc::Rc;

use alfven_ir::Value;

use super::access::transposed;
use super::{COMPLEX_FIELD, Number, StructType, losses, memory, numbers};
use crate::lower::declare::structs;
use crate::lower::report::Reporter;
use crate::lower::{Checked, Lowering, Prim, Reported, Ty, Val, fields, stored};
use crate::syntax::Dialect;

/// Applies `f` to every scalar, and gathers the results in the same shape.
pub fn map<'a>(
    cx: &mut Lowering<'a>,
    val: &Val,
    f: &mut impl FnMut(&mut Lowering<'a>, &Val) -> Checked,
) -> Checked {
    let Val::Aggregate(ty, parts) = val else {
        return f(cx, val);
    };
    cx.report.spend(parts.len())?;
    let parts = parts
        .iter()
        .map(|part| map(cx, part, f))
        .collect::<Checked<_>>()?;
    assemble(cx, ty, parts)
}

/// The aggregate shaped like `like` that holds `parts`, whose types may be others than its own.
pub fn assemble(cx: &mut Lowering, like: &Ty, mut parts: Vec<Val>) -> Checked {
    if parts.iter().all(|part| *part == Val::Void) && !parts.is_empty() {
        return Ok(Val::Void);
    }
    let Ty::Struct(record) = like else {
        let element = unify_all(cx, &mut parts)?;
        return Ok(Val::Aggregate(
            cx.report
                .within_limits(Ty::array(element, &[parts.len()]))?,
            parts.into(),
        ));
    };
    let types = parts.iter().map(|part| {
        part.ty()
            .map_or_else(|| cx.report.mismatch("a number or a struct", part), Ok)
    });
    let types = types.collect::<Checked<Vec<Ty>>>()?;
    let holds = |ty: &&Ty| {
        ty.width() == types.len()
            && types
                .iter()
                .enumerate()
                .all(|(position, part)| ty.part(position) == part)
    };
    if holds(&like) {
        return Ok(Val::Aggregate(like.clone(), parts.into()));
    }
    if like.is_named(COMPLEX_FIELD) {
        let complex = structs::core_type(cx, "complex");
        return assemble(cx, &complex, parts);
    }

    let squares = ["Matrix", "Tensor"]
        .into_iter()
        .filter_map(|name| cx.declared.structs().named(name));
    let declared = cx
        .declared
        .structs()
        .with_members_of(record)
        .iter()
        .chain(squares)
        .find(holds)
        .cloned();
    let ty = match declared {
        Some(ty) => ty,
        None => derived_struct(&mut cx.report, record, types)?,
    };
    Ok(Val::Aggregate(ty, parts.into()))
}

fn derived_struct(report: &mut Reporter, like: &StructType, types: Vec<Ty>) -> Checked<Ty> {
    let members: Vec<_> = like
        .members
        .iter()
        .map(|(name, _)| name.clone())
        .zip(types)
        .collect();
    let written: Vec<String> = members
        .iter()
        .map(|(name, ty)| format!("{} {name}", report.type_name(ty)))
        .collect();
    let mut record = StructType::new(format!("{{{}}}", written.join(", ")), members);
    record.derived = true;
    report.within_limits(Ty::Struct(Rc::new(record)))
}

/// Gives bare braces the one struct that has such members, or else a built-in type that suits them.
pub fn settle(cx: &mut Lowering, val: Val) -> Checked {
    let Val::Braces(parts) = &val else {
        return Ok(val);
    };
    let mut parts = parts
        .iter()
        .map(|part| settle(cx, part.clone()))
        .collect::<Checked<Vec<_>>>()?;
    cx.report.spend(cx.declared.structs().all().len() / 8)?;
    let mut exact = cx.declared.structs().all().filter(|ty| {
        ty.width() == parts.len()
            && parts
                .iter()
                .enumerate()
                .all(|(position, part)| part.ty().as_ref() == Some(ty.part(position)))
    });
    if let (Some(only), None) = (exact.next(), exact.next()) {
        return Ok(Val::Aggregate(only.clone(), parts.into()));
    }
    let name = match (unify_all(cx, &mut parts)?, parts.len()) {
        (Ty::Prim(Prim::Bool), 3) => "bool3".into(),
        (Ty::Prim(Prim::Int), 3) => "int3".into(),
        (Ty::Prim(Prim::Field), count @ 2..=4) => format!("Field{count}"),
        (Ty::Prim(_), count @ 2..=5) => format!("real{count}"),
        (row, 3) if row.is_named("real3") || row.is_named("int3") => "Matrix".into(),
        _ => {
            let error = cx.report.error("the type of these braces is not known");
            return Err(cx
                .report
                .raise(error.help("name it, as in `(real3){x, y, z}`")));
        }
    };
    let ty = structs::core_type(cx, &name);
    to_type(cx, val, &ty)
}

/// The numbers that a value stands for in arithmetic: fields and profiles give their `value`.
pub fn decay(cx: &mut Lowering, val: Val) -> Checked {
    match &val {
        Val::Scalar(prim, _) if prim.is_handle() => fields::value_of(cx, &val),
        Val::Aggregate(ty, _) if ty.has_handles() => {
            map(cx, &val, &mut |cx, part| decay(cx, part.clone()))
        }
        Val::Scalar(..) | Val::Aggregate(..) => Ok(val),
        Val::Braces(_) => settle(cx, val).and_then(|val| decay(cx, val)),
        Val::Memory(array, _) => memory::read_whole(cx, *array),
        Val::Stored(_) => stored::split_up(cx, val),
        _ => cx.report.mismatch("a number", &val),
    }
}

/// The one number that a value stands for. A field or a profile gives its `value`.
pub fn as_number(cx: &mut Lowering, val: Val) -> Checked<Number> {
    match val {
        Val::Scalar(prim, value) if !prim.is_handle() => Ok((prim, value)),
        Val::Scalar(..) => decay(cx, val).and_then(|val| as_number(cx, val)),
        _ => cx.report.mismatch("a number", &val),
    }
}

/// As [`as_number`], converted to `to`.
pub fn to_prim(cx: &mut Lowering, val: Val, to: Prim) -> Checked<Value> {
    let number = as_number(cx, val)?;
    Ok(numbers::cast(&mut cx.code.b, number, to))
}

fn assigned(cx: &mut Lowering, number: Number, to: Prim) -> Value {
    let value = numbers::cast(&mut cx.code.b, number, to);
    losses::check_assigned_integer(cx, number, (to, value));
    value
}

/// Converts as an assignment does.
pub fn to_type(cx: &mut Lowering, val: Val, to: &Ty) -> Checked {
    let val = stored::split_up(cx, val)?;
    if let Some(numbers) = holding_numbers(cx, to, std::slice::from_ref(&val)) {
        return to_type(cx, val, &numbers);
    }
    match (&val, to) {
        (Val::Scalar(from, _), Ty::Prim(to)) if from == to => Ok(val),
        (Val::Aggregate(from, _), _) if from == to => Ok(val),
        (&Val::Scalar(from, handle), &Ty::Prim(to))
            if from.is_handle() && to.is_whole() && to != Prim::Bool =>
        {
            Ok(Val::Scalar(
                to,
                numbers::cast(&mut cx.code.b, (Prim::Int, handle), to),
            ))
        }
        (Val::Scalar(..), &Ty::Prim(to)) if !to.is_handle() => {
            let number = as_number(cx, val)?;
            Ok(Val::Scalar(to, assigned(cx, number, to)))
        }
        (Val::Scalar(..), _) if !to.has_handles() => {
            let number = as_number(cx, val)?;
            cx.report.spend(to.leaves())?;
            Ok(to.build(&mut |prim| assigned(cx, number, prim)))
        }
        (Val::Braces(parts), Ty::Prim(_)) if parts.len() == 1 => to_type(cx, parts[0].clone(), to),
        (Val::Braces(parts), &Ty::Prim(prim)) if parts.is_empty() => {
            Ok(Val::Scalar(prim, cx.blank(prim)))
        }
        (Val::Braces(parts), Ty::Struct(_) | Ty::Array(..)) => fill(cx, parts, to),
        (Val::Aggregate(Ty::Struct(from), parts), Ty::Struct(record)) if from.is_like(record) => {
            convert_parts(cx, parts, to)
        }
        (Val::Aggregate(from @ Ty::Array(..), _), Ty::Array(..)) => {
            let (element, sizes) = to.dims();
            if from.dims().1.iter().product::<usize>() != sizes.iter().product::<usize>() {
                return cx
                    .report
                    .mismatch(&format!("`{}`", cx.report.type_name(to)), &val);
            }
            let elements = val
                .elements()
                .into_iter()
                .map(|part| to_type(cx, part, element))
                .collect::<Checked<Vec<_>>>()?;
            cx.report.spend(elements.len())?;
            Ok(Val::from_elements(to, &elements))
        }
        (Val::Aggregate(Ty::Struct(_), _), Ty::Array(_, length)) => {
            convert_parts(cx, &vec![val.clone(); *length], to)
        }
        (&Val::Memory(array, _), Ty::Array(..)) => {
            memory::read_whole(cx, array).and_then(|val| to_type(cx, val, to))
        }
        _ => cx
            .report
            .mismatch(&format!("`{}`", cx.report.type_name(to)), &val),
    }
}

/// In the 2.x dialect, a `ScalarField` or a `VectorField` that is given numbers is a `Scalar`
/// or a `Vector`.
pub fn holding_numbers(cx: &Lowering, ty: &Ty, given: &[Val]) -> Option<Ty> {
    fn is_numbers(val: &Val) -> bool {
        match val {
            Val::Braces(parts) => parts.iter().any(is_numbers),
            _ => val.ty().is_some_and(|ty| !ty.has_handles()),
        }
    }
    match ty {
        _ if cx.parsed.dialect != Dialect::V2 || !given.iter().any(is_numbers) => None,
        Ty::Prim(Prim::Field) => Some(Ty::Prim(cx.real)),
        _ if ty.is_named("Field3") => cx.declared.structs().named("real3").cloned(),
        _ => None,
    }
}

fn convert_parts(cx: &mut Lowering, parts: &[Val], to: &Ty) -> Checked {
    cx.report.spend(parts.len())?;
    let parts = parts
        .iter()
        .enumerate()
        .map(|(position, part)| to_type(cx, part.clone(), to.part(position)));
    Ok(Val::Aggregate(to.clone(), parts.collect::<Checked<_>>()?))
}

/// An aggregate from a list of its parts or of all its scalars. `{}` and `{0}` are zero.
fn fill(cx: &mut Lowering, parts: &[Val], to: &Ty) -> Checked {
    let is_zero = |part: &Val| match *part {
        Val::Scalar(prim, value) => !prim.is_handle() && cx.code.decided(value) == Some(false),
        _ => false,
    };
    if parts.len() == to.width() {
        convert_parts(cx, parts, to)
    } else if parts.len() <= 1 && parts.iter().all(is_zero) {
        Ok(to.build(&mut |prim| cx.blank(prim)))
    } else if parts.len() == to.leaves() && !to.has_handles() {
        let numbers = parts
            .iter()
            .map(|part| as_number(cx, part.clone()))
            .collect::<Checked<Vec<_>>>()?;
        Ok(to.build_numbered(|position, prim| assigned(cx, numbers[position], prim)))
    } else {
        cx.report.fail(format!(
            "`{}` is built from {} values, not {}",
            cx.report.type_name(to),
            to.width(),
            parts.len()
        ))
    }
}

/// `T(arguments)`
pub fn construct(cx: &mut Lowering, ty: &Ty, arguments: Vec<Val>) -> Checked {
    if ty.width() > 0
        && let Some(numbers) = holding_numbers(cx, ty, &arguments)
    {
        return construct(cx, &numbers, arguments);
    }
    match (ty, &arguments[..]) {
        (&Ty::Prim(handle), &[Val::Scalar(from, number)])
            if handle.is_handle() && from.is_whole() =>
        {
            cx.code.picked_handles += 1;
            Ok(Val::Scalar(
                handle,
                numbers::cast(&mut cx.code.b, (from, number), Prim::Int),
            ))
        }
        (Ty::Prim(_), [only]) => to_type(cx, only.clone(), ty),
        (Ty::Prim(_), _) => Err(cx.report.raise(cx.report.wrong_count(
            &cx.report.type_name(ty),
            1,
            arguments.len(),
        ))),
        (Ty::Struct(to), [only @ Val::Aggregate(Ty::Struct(from), _)]) if from.is_like(to) => {
            to_type(cx, only.clone(), ty)
        }
        (_, [only @ Val::Braces(_)]) if ty.width() > 1 => to_type(cx, only.clone(), ty),
        // Element [i][j][k] of a tensor is element [i][j] of its k-th argument.
        (_, [_, _, _]) if ty.is_named("Tensor") => {
            let by_row = transposed(&fill(cx, &arguments, ty)?);
            Ok(Val::Aggregate(
                ty.clone(),
                by_row.parts().iter().map(transposed).collect(),
            ))
        }
        _ => fill(cx, &arguments, ty),
    }
}

fn common_type(cx: &mut Lowering, a: &Val, b: &Val) -> Checked<Ty> {
    match (a, b) {
        _ if a.ty().is_some() && a.ty() == b.ty() => a.ty().ok_or(Reported),
        (Val::Poison, _) | (_, Val::Poison) => Err(Reported),
        (&Val::Scalar(a, _), &Val::Scalar(b, _)) => {
            let [a, b] = [a, b].map(|prim| if prim.is_handle() { cx.real } else { prim });
            Ok(Ty::Prim(a.common(b)))
        }
        (Val::Aggregate(ty, _), Val::Braces(_)) | (Val::Braces(_), Val::Aggregate(ty, _)) => {
            Ok(ty.clone())
        }
        (Val::Aggregate(like, first), Val::Aggregate(other, second))
            if first.len() == second.len() && like.is_array() == other.is_array() =>
        {
            let parts = first
                .iter()
                .zip(second.iter())
                .map(|(a, b)| Ok(unify(cx, a.clone(), b.clone())?.0));
            let parts = parts.collect::<Checked<_>>()?;
            assemble(cx, like, parts)?.ty().ok_or(Reported)
        }
        (
            Val::Braces(_) | Val::Memory(..),
            Val::Braces(_) | Val::Memory(..) | Val::Aggregate(..),
        )
        | (Val::Aggregate(..), Val::Memory(..)) => {
            let [a, b] = [a, b].map(|val| match *val {
                Val::Memory(array, _) => memory::read_whole(cx, array),
                _ => settle(cx, val.clone()),
            });
            common_type(cx, &a?, &b?)
        }
        (Val::Text(_), Val::Text(_)) => cx.report.fail("a string cannot be chosen at run time"),
        _ if a.ty().is_none() && a == b => cx.report.mismatch("a number or a struct", a),
        _ => cx.report.fail(format!(
            "this is `{}` in one case and `{}` in another",
            cx.report.describe(a),
            cx.report.describe(b)
        )),
    }
}

/// Converts two values to one type.
pub fn unify(cx: &mut Lowering, a: Val, b: Val) -> Checked<(Val, Val)> {
    let (a, b) = (stored::split_up(cx, a)?, stored::split_up(cx, b)?);
    let ty = common_type(cx, &a, &b)?;
    Ok((to_type(cx, a, &ty)?, to_type(cx, b, &ty)?))
}

/// Converts values to one type, which is `real` if there are none.
pub fn unify_all(cx: &mut Lowering, vals: &mut [Val]) -> Checked<Ty> {
    let Some(mut widest) = vals.first().cloned() else {
        return Ok(Ty::Prim(cx.real));
    };
    for val in vals.iter() {
        widest = unify(cx, widest, val.clone())?.0;
    }
    let ty = widest.ty().ok_or(Reported)?;
    for val in vals {
        *val = to_type(cx, val.clone(), &ty)?;
    }
    Ok(ty)
}
