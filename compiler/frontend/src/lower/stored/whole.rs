//! Operations on whole stored arrays. They are loops, so the code does not grow with the array.

use std::rc::Rc;

use alfven_ir::Value;

use super::{Stored, placement};
use crate::lower::value::convert;
use crate::lower::{Checked, Lowering, Ty, Val, stored};

/// An operation on one element of each operand.
type OfElements<'f, L> = &'f dyn Fn(&mut L, &[Val]) -> Checked;

/// The array of what `f` gives for corresponding elements. A scalar or a struct goes with every
/// element. There is none if no operand is a stored array, or if `f` writes, reduces or draws
/// random numbers, which this loop does not carry.
pub fn map_stored<'a>(
    cx: &mut Lowering<'a>,
    operands: &[Val],
    f: OfElements<Lowering<'a>>,
) -> Checked<Option<Val>> {
    let Some((length, operands)) = side_by_side(cx, operands)? else {
        return Ok(None);
    };
    let (first, mark, before) = (cx.code.int(0), cx.mark(), cx.code.state.without_locals());
    let sample = at_element(cx, &operands, first, f)?;
    cx.rewind(&mark);
    let state = &mut cx.code.state;
    let only_computes = state.draws == before.draws && Rc::ptr_eq(&state.pending, &before.pending);
    (state.pending, state.draws) = (before.pending, before.draws);
    let Some(element) = sample.ty().filter(|ty| only_computes && !ty.has_handles()) else {
        return Ok(None);
    };
    let result = stored::allocate_stored(cx, &Ty::array(element, &[length]))?;
    stored::count_up(cx, 0..length, Val::Void, |cx, index, _| {
        let (val, place) = (
            at_element(cx, &operands, index, f)?,
            stored::stored_part(&mut cx.code, &result, index),
        );
        stored::store(cx, &place, &val).map(|()| Val::Void)
    })?;
    Ok(Some(result.into()))
}

/// As [`map_stored`], for scalar terms that `combine` joins from the first on.
pub fn fold_stored<'a>(
    cx: &mut Lowering<'a>,
    operands: &[Val],
    term: OfElements<Lowering<'a>>,
    combine: OfElements<Lowering<'a>>,
) -> Checked<Option<Val>> {
    let are_arrays = (operands.iter()).all(|val| val.ty().is_some_and(|ty| ty.is_array()));
    let Some((length @ 2.., operands)) = side_by_side(cx, operands)?.filter(|_| are_arrays) else {
        return Ok(None);
    };
    let step = |cx: &mut Lowering<'a>, index, so_far| {
        let next = at_element(cx, &operands, index, term)?;
        combine(cx, &[so_far, next])
    };
    // The first two give the result its type: the sum of truth values is an `int`.
    let [first, second] = [0, 1].map(|index| cx.code.int(index));
    let start = at_element(cx, &operands, first, term)?;
    let start = step(cx, second, start)?;
    stored::count_up(cx, 2..length, start, step).map(Some)
}

/// The length that the arrays among the operands share, and the operands with all those stored.
fn side_by_side(cx: &mut Lowering, operands: &[Val]) -> Checked<Option<(usize, Vec<Val>)>> {
    let length = operands.iter().find_map(|val| match val {
        Val::Stored(stored) if stored.ty.is_array() => Some(stored.ty.width()),
        _ => None,
    });
    let Some(length) = length else {
        return Ok(None);
    };
    let mut prepared = Vec::new();
    for operand in operands {
        let operand = match *operand {
            Val::Memory(array, _) => placement::copy_of_global(cx, array)?,
            _ => operand.clone(),
        };
        let is_stored = matches!(&operand, Val::Stored(stored) if stored.ty.is_array());
        let val = if is_stored {
            operand
        } else {
            convert::decay(cx, operand)?
        };
        prepared.push(match val.ty() {
            Some(Ty::Array(_, other)) if other != length => return Ok(None),
            Some(ty) if ty.is_array() && !is_stored => stored::stored_copy(cx, &ty, &val)?.into(),
            _ => val,
        });
    }
    Ok(Some((length, prepared)))
}

fn at_element<'a>(
    cx: &mut Lowering<'a>,
    operands: &[Val],
    index: Value,
    f: OfElements<Lowering<'a>>,
) -> Checked {
    let element = |operand: &Val| match operand {
        Val::Stored(array) => stored::read_part(cx, array, index),
        _ => Ok(operand.clone()),
    };
    let elements = operands.iter().map(element).collect::<Checked<Vec<_>>>()?;
    f(cx, &elements)
}

/// A copy of `then` where `condition` holds, and of `otherwise` elsewhere.
pub fn choose_stored(
    cx: &mut Lowering,
    ty: &Ty,
    condition: Value,
    then: &Val,
    otherwise: &Val,
) -> Checked<Stored> {
    let result = stored::stored_copy(cx, ty, otherwise)?;
    cx.only_if(condition, |cx| stored::store(cx, &result, then))?;
    Ok(result)
}
