//! Reads of fields, and stores to them by index.
//!
//! A `Field` value is a *handle*, which is the field's number. A handle that is not a constant stands for each field
//! that it can be, under the condition that it is that one. Specialising on the kernel's arguments leaves only one of them.

pub mod profiles;
pub mod qualifiers;
pub mod rays;
pub mod stencils;

use std::collections::BTreeSet;

use alfven_ir::{Compare, FieldId, NO_SUCH_FIELD, Offset, Op, Place, Scalar, Side, Value};
use rustc_hash::FxHashSet;

use super::emit::{BodyPurpose, Memo, MemoKey};
use super::symbols::Level;
use super::value::access;
use super::{Checked, Lowering, Prim, Val, refuse};
use crate::syntax::Dialect;
pub use stencils::StencilTaps;

/// The numbers below `count` that `handle` can be, each with whether it is.
pub fn candidates_of(
    cx: &mut Lowering,
    handle: Value,
    count: usize,
    what: &str,
) -> Checked<Vec<(usize, Value)>> {
    if let Some(number) = cx.code.constant(handle).map(|number| number.as_i32()) {
        return match usize::try_from(number) {
            Ok(number) if number < count => Ok(vec![(number, cx.code.b.constant(true))]),
            _ if cx.code.decided(cx.code.guard) != Some(true) => Ok(Vec::new()),
            _ if number == -1 => cx
                .report
                .fail(format!("this handle has not been given a {what}")),
            _ => cx.report.fail(format!(
                "there is no {what} number {number}: the model has {count}"
            )),
        };
    }
    let mut numbers = BTreeSet::new();
    let (mut seen, mut pending) = (FxHashSet::default(), vec![handle]);
    while let Some(value) = pending.pop() {
        match cx.code.b.body()[value].op {
            _ if !seen.insert(value) => {}
            Op::Const(number) => numbers.extend(
                usize::try_from(number.as_i32())
                    .ok()
                    .filter(|&number| number < count),
            ),
            Op::Select(_, a, b) => pending.extend([a, b]),
            _ => {
                numbers.extend(0..count);
                break;
            }
        }
    }
    cx.report.spend(numbers.len() + seen.len())?;
    Ok(numbers
        .into_iter()
        .map(|number| (number, cx.code.equals(handle, number)))
        .collect())
}

/// The fields that a handle can be, each with whether it is that one.
pub fn fields_of(cx: &mut Lowering, handle: Value) -> Checked<Vec<(FieldId, Value)>> {
    if cx.code.is_in_steps() {
        let number = cx
            .code
            .constant(handle)
            .map(|number| number.as_i32() as usize);
        let field = number.and_then(|number| cx.declared.model().fields.get(number));
        let what = field.map(|field| format!("the field `{}`", field.name));
        refuse::check_not_in_steps(cx, what.as_deref().unwrap_or("a field"))?;
    }
    // Only the library reaches its own fields, and by name.
    let count = match cx.code.constant(handle).is_some()
        && cx.symbols.level_of(cx.report.at) != Level::User
    {
        true => cx.declared.model().fields.len(),
        false => cx.declared.own_fields(),
    };
    let candidates = candidates_of(cx, handle, count, "field")?;
    require_field(cx, handle, count);
    let checked = candidates.into_iter().map(|(number, is_this)| {
        let field = FieldId(number as u32);
        qualifiers::check_storage(cx, field, is_this).map(|()| (field, is_this))
    });
    checked.collect()
}

/// Fails where a handle is not below `count`. An index beyond an array of fields gives a choice that ends
/// in -1, and reads zero as with any array.
fn require_field(cx: &mut Lowering, handle: Value, count: usize) {
    let is_field = |number: Scalar| (number.as_i32() as usize) < count;
    let key = MemoKey::Numbered(handle, cx.code.guard);
    if cx.code.constant(handle).is_some_and(is_field) || cx.code.recall(key).is_some() {
        return;
    }
    cx.code.remember(key, Memo::Val(Val::Void));
    let (mut seen, mut pending) = (FxHashSet::default(), vec![handle]);
    while let Some(value) = pending.pop() {
        match cx.code.b.body()[value].op {
            _ if !seen.insert(value) => {}
            Op::Select(_, a, b) => pending.extend([a, b]),
            Op::Const(number) if is_field(number) => {}
            Op::Const(number) if number.as_i32() == -1 && value != handle => {}
            _ => {
                let (first, end, b) = (cx.code.int(0), cx.code.int(count), &mut cx.code.b);
                let [low, high] = [
                    b.compare(Compare::Lt, handle, first),
                    b.compare(Compare::Le, end, handle),
                ];
                let is_outside = b.or(low, high);
                return refuse::fail_where(cx, is_outside, NO_SUCH_FIELD);
            }
        }
    }
}

/// What `read` gives for the candidate that holds, or zero.
pub fn read_any<'a, T>(
    cx: &mut Lowering<'a>,
    candidates: Vec<(T, Value)>,
    mut read: impl FnMut(&mut Lowering<'a>, T) -> Checked<Value>,
) -> Checked {
    let mut result = cx.code.b.number(cx.real.ir(), 0);
    for (candidate, is_this) in candidates.into_iter().rev() {
        let value = read(cx, candidate)?;
        result = cx.code.b.select(is_this, value, result);
    }
    Ok(Val::Scalar(cx.real, result))
}

/// What `read` gives for the field that `handle` is.
pub fn read_field<'a>(
    cx: &mut Lowering<'a>,
    handle: &Val,
    read: impl FnMut(&mut Lowering<'a>, FieldId) -> Checked<Value>,
) -> Checked {
    let &Val::Scalar(Prim::Field, handle) = handle else {
        return cx.report.mismatch("a field", handle);
    };
    let fields = fields_of(cx, handle)?;
    read_any(cx, fields, read)
}

/// A condition runs among the ghosts, where a tap could leave the buffer; a load cannot.
pub fn read_at_offset(cx: &mut Lowering, field: FieldId, offset: Offset) -> Value {
    if cx.code.purpose != BodyPurpose::Condition {
        return cx.code.b.tap(field, offset, cx.real.ir());
    }
    let vertex = cx.code.vertex();
    let index = std::array::from_fn(|axis| {
        let step = cx.code.b.constant(i32::from(offset[axis]));
        cx.code.b.add(vertex[axis], step)
    });
    cx.code
        .b
        .load(Place::Field(field, Side::In, index), cx.real.ir())
}

/// A field at a constant number of vertices from this one.
pub fn neighbour(cx: &mut Lowering, handle: &Val, steps: &[Val]) -> Checked {
    let (mut offset, width) = ([0; 3], cx.declared.model().ghost_width);
    for (along, step) in offset.iter_mut().zip(steps) {
        let step = access::as_index(cx, step)?;
        *along = match cx.code.constant(step).map(|step| step.as_i32()) {
            Some(step) if step.unsigned_abs() <= width => step as i8,
            Some(step) => {
                let error = cx.report.error(format!(
                    "this reads {step} vertices away, but the ghost width is {width}"
                ));
                return Err(cx.report.raise(error.help(format!(
                    "write `hostdefine STENCIL_ORDER ({})`",
                    2 * u64::from(step.unsigned_abs())
                ))));
            }
            None => {
                let error = cx
                    .report
                    .error("the offsets of a neighbour must be constants");
                return Err(cx
                    .report
                    .raise(error.help("read both neighbours, and choose between their values")));
            }
        };
    }
    read_field(cx, handle, |cx, field| {
        Ok(read_at_offset(cx, field, offset))
    })
}

/// `value` of a field or a profile.
pub fn value_of(cx: &mut Lowering, handle: &Val) -> Checked {
    match handle {
        Val::Scalar(Prim::Profile(_), _) => profiles::profile_near(cx, handle, Side::In, [0; 3]),
        _ => read_field(cx, handle, |cx, field| {
            Ok(read_at_offset(cx, field, [0; 3]))
        }),
    }
}

/// `previous` of a field or a profile.
pub fn previous_of(cx: &mut Lowering, handle: &Val) -> Checked {
    if let Val::Scalar(Prim::Profile(_), _) = handle {
        return profiles::profile_near(cx, handle, Side::Out, [0; 3]);
    }
    read_field(cx, handle, |cx, field| {
        Ok(match cx.declared.model()[field].auxiliary {
            true => read_at_offset(cx, field, [0; 3]),
            false => cx.code.b.push(Op::Previous(field), cx.real.ir()),
        })
    })
}

/// In the 2.x dialect, indexing near the vertex is how stencils are written.
pub fn load_field(cx: &mut Lowering, handle: &Val, index: [Value; 3]) -> Checked {
    let offset = match cx.parsed.dialect {
        Dialect::V2 => offset_from_vertex(cx, index)?,
        Dialect::Current => None,
    };
    read_field(cx, handle, |cx, field| {
        Ok(match offset {
            Some(offset) => read_at_offset(cx, field, offset),
            None => cx
                .code
                .b
                .load(Place::Field(field, Side::In, index), cx.real.ir()),
        })
    })
}

fn offset_from_vertex(cx: &mut Lowering, index: [Value; 3]) -> Checked<Option<Offset>> {
    let vertex = cx.code.vertex();
    let mut offset = [0; 3];
    for axis in 0..3 {
        let difference = cx.code.b.sub(index[axis], vertex[axis]);
        let Some(step) = cx.code.constant(difference).map(|step| step.as_i32()) else {
            refuse::unsupported(
                cx,
                "reading a field at a distance from the vertex that is not a constant",
            );
            return Ok(None);
        };
        if step.unsigned_abs() > cx.declared.model().ghost_width {
            return cx.report.fail(format!(
                "this reads {step} vertices away, but the ghost width is {}",
                cx.declared.model().ghost_width
            ));
        }
        offset[axis] = step as i8;
    }
    Ok(Some(offset))
}

/// Sets the vertex at a local index of the field that `handle` is.
pub fn store_field(
    cx: &mut Lowering,
    handle: Value,
    side: Side,
    index: [Value; 3],
    value: Value,
) -> Checked<()> {
    for (field, is_this) in fields_of(cx, handle)? {
        let guard = cx.code.b.and(cx.code.guard, is_this);
        let side = if cx.declared.model()[field].auxiliary {
            Side::In
        } else {
            side
        };
        let value = qualifiers::as_stored(cx, field, value)?;
        cx.code.b.effect(Op::Store {
            place: Place::Field(field, side, index),
            value,
            guard,
        });
    }
    Ok(())
}
