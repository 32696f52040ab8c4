//! Members and elements of values.

use std::rc::Rc;

use alfven_ir::{Compare, Scalar, Type, Value};

use super::{convert, memory, merge, numbers, operators};
use crate::ast::{BinaryOp, Expr, ExprKind, Ident};
use crate::lower::emit::Emitter;
use crate::lower::report::Reporter;
use crate::lower::stored::{self, placement};
use crate::lower::{Checked, Lowering, Prim, Reported, Ty, Val, refuse};

/// A loop is not unrolled for the sake of a larger array. Its scalars would all be alive at once,
/// and the time that an assembler takes grows with the square of their number.
const LARGEST_UNROLLED: usize = 512;

/// What leads from a value to a part of it: `.name` or `[index]`.
pub enum Accessor<'a> {
    Member(&'a Ident),
    Index(Val, &'a Expr),
}

/// Whether `accessors` begin with the indices of a field, a struct of fields, a profile or an array in memory.
pub fn reaches_memory(base: &Val, accessors: &[Accessor]) -> bool {
    let Some(Accessor::Index(first, _)) = accessors.first() else {
        return false;
    };
    match base {
        Val::Memory(..) => true,
        Val::Scalar(prim, _) => prim.is_handle(),
        // One index picks a member, as it does of any struct.
        Val::Aggregate(ty @ Ty::Struct(_), _) => {
            let indices = accessors
                .iter()
                .take_while(|accessor| matches!(accessor, Accessor::Index(..)));
            ty.is_handles() && (first.is_named("int3") || indices.count() == 3)
        }
        _ => false,
    }
}

/// The part of `val` that the accessors lead to.
pub fn follow<'a>(cx: &mut Lowering<'a>, mut val: Val, mut accessors: &[Accessor<'a>]) -> Checked {
    let picks = picks_to_keep(&cx.code, &val);
    while let Some(accessor) = accessors.first() {
        (val, accessors) = match reaches_memory(&val, accessors) {
            true => memory::read_memory(cx, &val, accessors)?,
            false => (part_of(cx, val, accessor)?, &accessors[1..]),
        };
    }
    cx.code.picked_elements = cx.code.picked_elements.min(picks);
    Ok(val)
}

/// A cap on `picked_elements` for after a part of `whole` has been found, so that picking from a very
/// large array does not count as a reason to unroll.
pub fn picks_to_keep(code: &Emitter, whole: &Val) -> usize {
    match whole {
        Val::Aggregate(ty, _) if ty.leaves() > LARGEST_UNROLLED => code.picked_elements,
        _ => usize::MAX,
    }
}

/// The part of `base` that one accessor picks.
pub fn part_of<'a>(cx: &mut Lowering<'a>, base: Val, accessor: &Accessor<'a>) -> Checked {
    let base = convert::settle(cx, base)?;
    match (accessor, &base) {
        (_, Val::Stored(whole)) => match position_in(cx, &whole.ty, accessor)? {
            Some(index) => stored::read_part(cx, whole, index),
            None => Ok(base),
        },
        (Accessor::Member(name), Val::Aggregate(ty @ Ty::Struct(_), parts)) => {
            Ok(member_position(&mut cx.report, ty, name)?
                .map_or(base.clone(), |position| parts[position].clone()))
        }
        (Accessor::Member(name), _) => cx
            .report
            .mismatch(&format!("a struct with a member `{}`", name.name), &base),
        (Accessor::Index(index, text), Val::Aggregate(ty, parts))
            if ty.is_array() || is_homogeneous(ty) =>
        {
            let index = cx.pointing_at(text, |cx| as_index(cx, index))?;
            check_written_index(cx, index, parts.len(), text)?;
            element_at(cx, &base, index)
        }
        (Accessor::Index(..), _) => cx.report.mismatch("something that can be indexed", &base),
    }
}

/// The member or the element that an accessor picks, or none if it picks the whole.
pub fn position_in<'a>(
    cx: &mut Lowering<'a>,
    ty: &Ty,
    accessor: &Accessor<'a>,
) -> Checked<Option<Value>> {
    match accessor {
        Accessor::Member(name) => {
            Ok(member_position(&mut cx.report, ty, name)?.map(|position| cx.code.int(position)))
        }
        Accessor::Index(index, text) if ty.is_array() || is_homogeneous(ty) => {
            let index = cx.pointing_at(text, |cx| as_index(cx, index))?;
            check_written_index(cx, index, ty.width(), text)?;
            Ok(Some(index))
        }
        Accessor::Index(..) => cx
            .report
            .fail(format!("`{}` cannot be indexed", cx.report.type_name(ty))),
    }
}

/// Which member a name is. `m.data` and `m.row` are the whole of `m`, and have no position.
fn member_position(report: &mut Reporter, ty: &Ty, name: &Ident) -> Checked<Option<usize>> {
    let Ty::Struct(record) = ty else {
        return report.fail(format!("an array has no member `{}`", name.name));
    };
    match record.names().position(|member| member == &*name.name) {
        None if matches!(
            (&*record.name, &*name.name),
            ("Matrix", "data" | "row") | ("Tensor", "data")
        ) =>
        {
            Ok(None)
        }
        None => {
            let members = record.names().collect::<Vec<_>>().join("`, `");
            let error = report.error_at(
                name.span,
                format!("`{}` has no member `{}`", record.name, name.name),
            );
            Err(report.raise(
                error
                    .note(format!("its members are `{members}`"))
                    .suggest(&name.name, record.names()),
            ))
        }
        position => Ok(position),
    }
}

/// An index as an `Int`. A handle counts as its number.
pub fn as_index(cx: &mut Lowering, index: &Val) -> Checked<Value> {
    match *index {
        Val::Scalar(prim @ (Prim::Long | Prim::Ulong | Prim::Uint), value) => {
            // Wrapping could bring a huge index back into range.
            let long = numbers::cast(&mut cx.code.b, (prim, value), Prim::Long);
            let (narrow, outside) = (cx.code.b.convert(long, Type::Int), cx.code.b.constant(-1));
            let widened = cx.code.b.convert(narrow, Type::Long);
            let fits = cx.code.b.compare(Compare::Eq, widened, long);
            Ok(cx.code.b.select(fits, narrow, outside))
        }
        Val::Scalar(prim, value) if !prim.is_float() => Ok(cx.code.b.convert(value, Type::Int)),
        _ => cx.report.mismatch("an integer as the index", index),
    }
}

/// Checks an index against `length`. An error points at `text`, where the index is written.
pub fn check_written_index(
    cx: &mut Lowering,
    index: Value,
    length: usize,
    text: &Expr,
) -> Checked<()> {
    let is_literal = matches!(text.kind, ExprKind::Int(_));
    cx.pointing_at(text, |cx| check_index(cx, index, length, is_literal))
}

/// Refuses a constant index that is out of range, unless a branch may keep the vertex from it.
/// No branch excuses a literal.
fn check_index(cx: &mut Lowering, index: Value, length: usize, is_literal: bool) -> Checked<()> {
    let Some(index) = cx.code.constant(index).map(Scalar::as_i32) else {
        return Ok(());
    };
    let is_reached = cx.code.decided(cx.code.guard);
    if usize::try_from(index).is_ok_and(|index| index < length) || is_reached == Some(false) {
        return Ok(());
    }
    let message = format!("the index {index} is out of range for {length} elements");
    if is_reached == Some(true) || is_literal {
        return cx.report.fail(message);
    }
    match cx.code.is_reached_by_choice() {
        true => refuse::refuse_if(cx, cx.code.guard, message),
        false => cx.report.warn_user(message),
    }
    Ok(())
}

/// An element of an array or a struct. Out of range it is zero.
pub fn element_at(cx: &mut Lowering, base: &Val, index: Value) -> Checked {
    let (whole, parts) = match base {
        Val::Memory(array, _) => return memory::load_element(cx, *array, index),
        Val::Stored(whole) => return stored::read_part(cx, whole, index),
        Val::Aggregate(whole, parts) => (whole, parts),
        _ => return cx.report.mismatch("an array", base),
    };
    let ty = whole.part(0);
    if let Some(position) = cx.code.constant(index) {
        cx.code.picked_handles += usize::from(ty.has_handles());
        cx.code.picked_elements += usize::from(whole.leaves() <= LARGEST_UNROLLED);
        let part = parts.get(position.as_i32() as usize).cloned();
        return Ok(part.unwrap_or_else(|| ty.build(&mut |prim| cx.blank(prim))));
    }
    if !cx.code.is_constant(base) {
        placement::prefer_memory(cx, whole, index)?;
    }
    cx.report.spend(parts.len() * ty.leaves() / 4)?;
    let rows: Vec<Vec<Value>> = parts.iter().map(Val::leaves).collect();
    Ok(ty.build_numbered(|column, prim| {
        let values: Vec<Value> = rows.iter().map(|row| row[column]).collect();
        pick(cx, prim, &values, index)
    }))
}

fn pick(cx: &mut Lowering, prim: Prim, values: &[Value], index: Value) -> Value {
    const LONGEST_CHAIN: usize = 8;
    if values.len() > LONGEST_CHAIN
        && !prim.is_handle()
        && let Some(constants) = values
            .iter()
            .map(|&value| cx.code.constant(value))
            .collect()
    {
        let table = cx.declared.constant_table(constants, cx.code.b.at);
        return cx.code.b.entry(table, index, prim.ir());
    }
    let outside = cx.blank(prim);
    values
        .iter()
        .enumerate()
        .rfold(outside, |rest, (position, &value)| {
            let is_this = cx.code.equals(index, position);
            cx.code.b.select(is_this, value, rest)
        })
}

/// The number of elements of an array. One in memory counts those of all its indices.
pub fn length_of(cx: &mut Lowering, array: &Val) -> Checked<Value> {
    match array {
        Val::Aggregate(Ty::Array(_, length), _) => Ok(cx.code.int(*length)),
        Val::Stored(stored) if stored.ty.is_array() => Ok(cx.code.int(stored.ty.width())),
        Val::Memory(array, _) => {
            let mut product = cx.code.int(1);
            for extent in cx.declared.memory(*array).extents.clone() {
                let extent = memory::extent_value(cx, extent)?;
                product = cx.code.b.mul(product, extent);
            }
            Ok(product)
        }
        _ => cx.report.mismatch("an array", array),
    }
}

/// `base.name(arguments)`
pub fn call_method(cx: &mut Lowering, base: &Val, name: &Ident, arguments: &[Val]) -> Checked {
    let (true, "row" | "col", [index]) = (base.is_named("Matrix"), &*name.name, arguments) else {
        let error = cx.report.error_at(
            name.span,
            format!(
                "`{}` has no method `{}`",
                cx.report.describe(base),
                cx.report.describe_call(&name.name, arguments)
            ),
        );
        return Err(cx
            .report
            .raise(error.note("the only methods are `row(int)` and `col(int)` of a `Matrix`")));
    };
    let index = as_index(cx, index)?;
    check_index(cx, index, 3, false)?;
    match &*name.name {
        "col" => element_at(cx, &transposed(base), index),
        _ => element_at(cx, base, index),
    }
}

fn is_homogeneous(ty: &Ty) -> bool {
    ty.width() > 0 && (1..ty.width()).all(|position| ty.part(position) == ty.part(0))
}

/// A `Matrix` or a `Tensor` with its first two indices exchanged.
pub fn transposed(square: &Val) -> Val {
    let Val::Aggregate(ty, rows) = square else {
        return square.clone();
    };
    let column = |j: usize| {
        Val::Aggregate(
            ty.part(0).clone(),
            rows.iter().map(|row| row.parts()[j].clone()).collect(),
        )
    };
    Val::Aggregate(ty.clone(), (0..rows.len()).map(column).collect())
}

/// What a place that holds `old` holds after the assignment.
pub fn updated(cx: &mut Lowering, old: Val, op: Option<BinaryOp>, val: Val) -> Checked {
    let ty = old.ty();
    let new = match op {
        Some(op) => operators::binary(cx, op, old.clone(), val)?,
        None => val,
    };
    match (ty, &old, &new) {
        (Some(ty), ..) => convert::to_type(cx, new, &ty),
        (None, Val::Poison, _) => Err(Reported),
        (None, Val::Text(_), Val::Text(_)) | (None, Val::Memory(..), Val::Memory(..)) => Ok(new),
        (None, ..) => cx.report.fail(format!(
            "a `{}` cannot be assigned to",
            cx.report.describe(&old)
        )),
    }
}

/// Replaces the part of `target` that `accessors` lead to. They have been checked by reading it.
pub fn put<'a>(
    cx: &mut Lowering<'a>,
    target: &mut Val,
    accessors: &[Accessor<'a>],
    new: &Val,
) -> Checked<()> {
    let Some((accessor, rest)) = accessors.split_first() else {
        *target = new.clone();
        return Ok(());
    };
    let Val::Aggregate(ty, parts) = target else {
        return cx.report.fail("this cannot be assigned to");
    };
    let index = match accessor {
        Accessor::Member(name) => match member_position(&mut cx.report, ty, name)? {
            Some(position) => cx.code.int(position),
            None => return put(cx, target, rest, new),
        },
        Accessor::Index(index, _) => as_index(cx, index)?,
    };
    if let Some(position) = cx.code.constant(index) {
        let part = Rc::make_mut(parts).get_mut(position.as_i32() as usize);
        return part.map_or(Ok(()), |part| put(cx, part, rest, new));
    }
    cx.report.spend(parts.len())?;
    for (position, part) in Rc::make_mut(parts).iter_mut().enumerate() {
        let mut changed = part.clone();
        put(cx, &mut changed, rest, new)?;
        let is_this = cx.code.equals(index, position);
        *part = merge::select(cx, is_this, &changed, part);
    }
    Ok(())
}
