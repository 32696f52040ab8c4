//! Large local arrays that are indexed at run time. These are *stored*, which means kept in the vertex's own memory.
//!
//! ```text
//! real t[1000]                        %0 = local 1000
//! for i in 0:n { t[i] = F }           loop ... store %0[i], tap F
//! ```
//!
//! Any other array is split into scalars, and an index that is not a constant then costs a select for each element.
//! We learn that an array must be stored only when we meet such an index, or a very large value. The body is then lowered
//! again from its start, and this time every variable that holds an array of that type is stored.
//!
//! Arrays are values, but a stored one changes in place. That is sound because only a statement
//! changes a variable, and only one of its own function. So an expression may hand a stored array
//! on, to a function too, and it is copied when it is given to another variable.

pub mod placement;
pub mod whole;

use std::rc::Rc;

use alfven_ir::{Builder, Compare, Op, Place, Type, Value};

use super::emit::Emitter;
use super::value::convert;
use super::{Checked, Lowering, Prim, Ty, Val};
pub use placement::{ArrayPlacement, LocalUsage};

/// Up to this many scalars, selects are about as fast as memory, and specialising may remove them.
const MOST_SELECTED: usize = 64;

/// An array, or a struct with one, or a part of those, in local memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub ty: Ty,
    /// For each type of scalar in it, the IR's array and the index of the first one.
    runs: Vec<(Value, Value)>,
    /// Whether the indices that led to it were all in range.
    exists: Value,
    /// Whether it is the result of an operation, which nothing else refers to.
    is_temporary: bool,
}

/// How many scalars of a type of the IR a value holds.
fn count(ty: &Ty, kind: Type) -> usize {
    match ty {
        Ty::Prim(prim) => usize::from(prim.ir() == kind),
        Ty::Struct(record) => record.members.iter().map(|(_, ty)| count(ty, kind)).sum(),
        Ty::Array(element, length) => length * count(element, kind),
    }
}

/// New memory, which holds zeros.
pub fn allocate_stored(cx: &mut Lowering, ty: &Ty) -> Checked<Stored> {
    cx.report.check_size(ty)?;
    cx.report.spend(1 + ty.leaves() / 16)?;
    let first = cx.code.int(0);
    let kinds = [Type::Bool, Type::Int, Type::Long, Type::F32, Type::F64].into_iter();
    let lengths = kinds.map(|kind| (kind, count(ty, kind) as u32));
    let runs = lengths
        .filter(|&(_, length)| length > 0)
        .map(|(kind, length)| (cx.code.b.local(length, kind), first));
    Ok(Stored {
        runs: runs.collect(),
        ty: ty.clone(),
        exists: cx.code.b.constant(true),
        is_temporary: true,
    })
}

/// Where a member or an element lies. Unless the index is a constant, all parts have one type.
pub fn stored_part(code: &mut Emitter, whole: &Stored, index: Value) -> Stored {
    let known = code.constant(index).map(|index| index.as_i32() as usize);
    let member = known.filter(|&position| !whole.ty.is_array() && position < whole.ty.width());
    let ty = whole.ty.part(member.unwrap_or(0));
    let mut runs = whole.runs.clone();
    for (array, first) in &mut runs {
        let kind = code.b.ty(*array);
        let skipped = match member {
            Some(position) => {
                let earlier = (0..position).map(|other| count(whole.ty.part(other), kind));
                code.int(earlier.sum())
            }
            None => {
                let stride = code.int(count(ty, kind));
                code.b.mul(index, stride)
            }
        };
        *first = code.b.add(*first, skipped);
    }
    let (zero, width) = (code.int(0), code.int(whole.ty.width()));
    let b = &mut code.b;
    let bounds = [(Compare::Le, zero, index), (Compare::Lt, index, width)];
    let exists = bounds.into_iter().fold(whole.exists, |all, (op, x, y)| {
        let holds = b.compare(op, x, y);
        b.and(all, holds)
    });
    Stored {
        ty: ty.clone(),
        runs,
        exists,
        is_temporary: false,
    }
}

/// The place of a scalar. It has none if it is an element of an empty array.
fn place_of(b: &mut Builder, scalar: &Stored, prim: Prim) -> Option<Place> {
    let mut runs = scalar.runs.iter();
    let &(array, index) = runs.find(|(array, _)| b.ty(*array) == prim.ir())?;
    let nowhere = b.constant(-1);
    Some(Place::Local(array, b.select(scalar.exists, index, nowhere)))
}

/// A member or an element, which stays in memory if it is large itself.
pub fn read_part(cx: &mut Lowering, whole: &Stored, index: Value) -> Checked {
    let part = stored_part(&mut cx.code, whole, index);
    match part.ty.leaves() > MOST_SELECTED {
        true => Ok(part.into()),
        false => load_stored(cx, &part),
    }
}

fn load_stored(cx: &mut Lowering, stored: &Stored) -> Checked {
    if let Ty::Prim(prim) = stored.ty {
        let value = match place_of(&mut cx.code.b, stored, prim) {
            Some(place) => cx.code.b.load(place, prim.ir()),
            None => cx.blank(prim),
        };
        return Ok(Val::Scalar(prim, value));
    }
    cx.report.spend(stored.ty.width())?;
    let parts = (0..stored.ty.width()).map(|position| {
        let index = cx.code.int(position);
        let part = stored_part(&mut cx.code, stored, index);
        load_stored(cx, &part)
    });
    let parts = parts.collect::<Checked<Rc<[Val]>>>()?;
    Ok(Val::Aggregate(stored.ty.clone(), parts))
}

/// The value as separate scalars, which is what all code takes that does not ask for a stored one.
pub fn split_up(cx: &mut Lowering, val: Val) -> Checked {
    match val {
        Val::Stored(stored) => load_stored(cx, &stored),
        _ => Ok(val),
    }
}

/// Assigns a value of the same shape, or fills with a scalar, where the vertex gets here.
pub fn store<'a>(cx: &mut Lowering<'a>, to: &Stored, val: &Val) -> Checked<()> {
    let store_part = |cx: &mut Lowering<'a>, index: Value| {
        let part = match val {
            Val::Scalar(..) => val.clone(),
            Val::Stored(from) => read_part(cx, from, index)?,
            _ => {
                let position = cx.code.constant(index).expect("only memory is looped over");
                val.parts()[position.as_i32() as usize].clone()
            }
        };
        let place = stored_part(&mut cx.code, to, index);
        store(cx, &place, &part)
    };
    match (&to.ty, val) {
        (&Ty::Prim(prim), _) => {
            let value = convert::to_prim(cx, val.clone(), prim)?;
            if let Some(place) = place_of(&mut cx.code.b, to, prim) {
                let guard = cx.code.guard;
                cx.code.b.effect(Op::Store {
                    place,
                    value,
                    guard,
                });
            }
            Ok(())
        }
        (&Ty::Array(_, length), Val::Scalar(..) | Val::Stored(_)) => {
            let trip = |cx: &mut Lowering<'a>, index, _| store_part(cx, index).map(|()| Val::Void);
            count_up(cx, 0..length, Val::Void, trip).map(drop)
        }
        _ => {
            cx.report.spend(to.ty.width())?;
            (0..to.ty.width()).try_for_each(|position| {
                let index = cx.code.int(position);
                store_part(cx, index)
            })
        }
    }
}

/// A copy of `val`, as for [`store`].
pub fn stored_copy(cx: &mut Lowering, ty: &Ty, val: &Val) -> Checked<Stored> {
    let copy = allocate_stored(cx, ty)?;
    store(cx, &copy, val).map(|()| copy)
}

/// A loop of the IR, in which `trip` gives the next value of `carried` from the index and the last.
pub fn count_up<'a>(
    cx: &mut Lowering<'a>,
    range: std::ops::Range<usize>,
    carried: Val,
    trip: impl FnOnce(&mut Lowering<'a>, Value, Val) -> Checked,
) -> Checked {
    if range.is_empty() {
        return Ok(carried);
    }
    let (start, end, one) = (
        cx.code.int(range.start),
        cx.code.int(range.end),
        cx.code.int(1),
    );
    let initial = [vec![cx.code.guard, start], carried.leaves()].concat();
    let before_loop = cx.code.mark();
    let heads = cx.code.b.begin_loop(&initial);
    let mut values = heads[2..].iter().copied();
    let carried = carried.with_leaves(&mut |_, old| values.next().unwrap_or(old));
    let next = match trip(cx, heads[1], carried.clone()) {
        Ok(next) => next,
        Err(stop) => {
            cx.code.b.end_loop(heads);
            cx.code.forget(before_loop);
            return Err(stop);
        }
    };
    let b = &mut cx.code.b;
    let index = b.add(heads[1], one);
    let again = b.compare(Compare::Lt, index, end);
    b.end_loop([vec![again, index], next.leaves()].concat());
    cx.code.forget(before_loop);
    Ok(carried)
}

impl From<Stored> for Val {
    fn from(stored: Stored) -> Val {
        Val::Stored(Rc::new(stored))
    }
}
