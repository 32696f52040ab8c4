//! Decides which arrays are stored.

use alfven_ir::{ArrayId, Value};

use super::{MOST_SELECTED, Stored};
use crate::lower::emit::BodyPurpose;
use crate::lower::value::{access, convert};
use crate::lower::{Checked, Lowering, Reported, Ty, Val, stored};

/// The selects that one body may spend on indices that the host knows. Specialising removes those,
/// and a condition on the element stays one that the host can decide.
const MOST_UNIFORM_SELECTS: usize = 4096;

/// A variable that is given more computed scalars than this at once is stored, however it is indexed.
const MOST_COMPUTED: usize = 1024;

/// What is known of the arrays of the body under construction.
#[derive(Default)]
pub struct ArrayPlacement {
    /// The types that are stored, each with whether that is in the value of a global.
    types: Vec<(Ty, bool)>,
    /// Whether the value of a global is being evaluated. Those stay constants whatever the kernel
    /// does with arrays of the same type.
    pub is_in_global: bool,
    /// Whether the body can be lowered again. One whose code is not kept cannot.
    can_restart: bool,
    uniform_selects: usize,
}

impl ArrayPlacement {
    /// The first attempt at a body that can be lowered again.
    pub fn restartable() -> Self {
        ArrayPlacement {
            can_restart: true,
            ..ArrayPlacement::default()
        }
    }

    /// Keeps only the types that have turned out to need memory.
    pub fn for_next_attempt(self) -> Self {
        ArrayPlacement {
            types: self.types,
            ..Self::restartable()
        }
    }

    /// Whether a variable of this type is stored.
    pub fn is_stored(&self, ty: &Ty) -> bool {
        fn holds(ty: &Ty, wanted: &Ty) -> bool {
            let parts = if ty.is_array() { 1 } else { ty.width() };
            ty == wanted || (0..parts).any(|position| holds(ty.part(position), wanted))
        }

        let mut types = self.types.iter();
        types.any(|(stored, is_in_global)| {
            *is_in_global == self.is_in_global && holds(ty, stored) && !ty.has_handles()
        })
    }
}

/// Called before selects pick from, or assign to, a value of type `ty`. If that would take too
/// many, this abandons the body, so that it is lowered with such values stored.
pub fn prefer_memory(cx: &mut Lowering, ty: &Ty, index: Value) -> Checked<()> {
    if ty.leaves() <= MOST_SELECTED {
        return Ok(());
    }
    if cx.code.b.is_uniform(index) {
        cx.code.placement.uniform_selects += ty.leaves();
        if cx.code.placement.uniform_selects <= MOST_UNIFORM_SELECTS {
            return Ok(());
        }
    }
    restart_with_stored(cx, ty)
}

/// As [`prefer_memory`], before a variable is given the whole of `val`.
pub fn prefer_memory_for(cx: &mut Lowering, val: &Val) -> Checked<()> {
    match val {
        _ if cx.code.purpose == BodyPurpose::Host => Ok(()),
        Val::Aggregate(ty, _) if ty.leaves() > MOST_COMPUTED && !cx.code.is_constant(val) => {
            restart_with_stored(cx, ty)
        }
        _ => Ok(()),
    }
}

/// If the type is stored already, this value belongs to no variable, and stays as it is.
fn restart_with_stored(cx: &mut Lowering, ty: &Ty) -> Checked<()> {
    if ty.has_handles() || cx.code.placement.is_stored(ty) || !cx.code.placement.can_restart {
        return Ok(());
    }
    let placement = &mut cx.code.placement;
    placement.types.push((ty.clone(), placement.is_in_global));
    cx.report.findings.abandon_attempt();
    Err(Reported)
}

/// What a function does with one of its locals.
#[derive(Clone, Copy, PartialEq)]
pub enum LocalUsage {
    /// It may assign to it.
    Changed,
    /// It only reads it.
    Unchanged,
    /// It only reads it, and it is a parameter, so it can share the caller's memory.
    Borrowed,
}

/// What a new local holds when it is given `val`.
pub fn placed(cx: &mut Lowering, usage: LocalUsage, val: Val) -> Checked {
    prefer_memory_for(cx, &val)?;
    let is_table = || usage != LocalUsage::Changed && cx.code.is_constant(&val);
    let stored = match &val {
        Val::Stored(stored) if stored.is_temporary || usage == LocalUsage::Borrowed => {
            (**stored).clone()
        }
        Val::Stored(stored) => stored::stored_copy(cx, &stored.ty, &val)?,
        Val::Aggregate(ty, _) if cx.code.placement.is_stored(ty) && !is_table() => {
            stored::stored_copy(cx, ty, &val)?
        }
        _ => return Ok(val),
    };
    let is_temporary = false;
    Ok(Stored {
        is_temporary,
        ..stored
    }
    .into())
}

/// As [`convert::to_type`], but a stored value stays in memory, and a scalar fills memory.
pub fn to_type_in_place(cx: &mut Lowering, val: Val, to: &Ty) -> Checked {
    let is_like = |from: &Ty| {
        let ((from, sizes), (to, wanted)) = (from.dims(), to.dims());
        sizes == wanted && matches!((from, to), (Ty::Prim(_), Ty::Prim(to)) if !to.is_handle())
    };
    match &val {
        Val::Stored(stored) if stored.ty == *to => Ok(val),
        Val::Stored(stored) if is_like(&stored.ty) => Ok(stored::stored_copy(cx, to, &val)?.into()),
        Val::Scalar(..) if cx.code.placement.is_stored(to) => {
            Ok(stored::stored_copy(cx, to, &val)?.into())
        }
        &Val::Memory(array, _) => match copy_of_global(cx, array)? {
            copy @ Val::Stored(_) => to_type_in_place(cx, copy, to),
            _ => convert::to_type(cx, val, to),
        },
        _ => convert::to_type(cx, val, to),
    }
}

/// A global array in local memory, if its type is stored. Else it stays where it is.
pub fn copy_of_global(cx: &mut Lowering, array: ArrayId) -> Checked {
    let memory = cx.declared.memory(array);
    let ty = memory
        .fixed_sizes()
        .map(|sizes| Ty::array(memory.element.clone(), &sizes));
    let Some(ty) = ty.filter(|ty| cx.code.placement.is_stored(ty)) else {
        return Ok(cx.declared.array_value(array));
    };
    let (copy, first) = (stored::allocate_stored(cx, &ty)?, cx.code.int(0));
    fill_from_global(cx, &copy, array, first, 1)?;
    Ok(copy.into())
}

/// In a global array the first index is the fastest, so `stride` grows with each further one.
fn fill_from_global<'a>(
    cx: &mut Lowering<'a>,
    to: &Stored,
    array: ArrayId,
    first: Value,
    stride: usize,
) -> Checked<()> {
    let Ty::Array(_, length) = to.ty else {
        let element = access::element_at(cx, &cx.declared.array_value(array), first)?;
        return stored::store(cx, to, &element);
    };
    let trip = |cx: &mut Lowering<'a>, index, _| {
        let (part, step) = (
            stored::stored_part(&mut cx.code, to, index),
            cx.code.int(stride),
        );
        let skipped = cx.code.b.mul(index, step);
        let first = cx.code.b.add(first, skipped);
        fill_from_global(cx, &part, array, first, stride * length).map(|()| Val::Void)
    };
    stored::count_up(cx, 0..length, Val::Void, trip).map(drop)
}
