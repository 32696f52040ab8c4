//! Decides which arrays are stored.

use std::mem;

use alfven_ir::{ArrayId, Value};

use super::{MOST_SELECTED, Stored};
use crate::lower::context::{Context, Purpose, Role};
use crate::lower::{Lowerer, Outcome, Stop, Ty, Val};
use crate::source::Span;

/// The selects that one body may spend on indices that the host knows. Specialising removes those,
/// and a condition on the element stays one that the host can decide.
const MOST_UNIFORM_SELECTS: usize = 4096;

/// A variable that is given more computed scalars than this at once is stored, however it is indexed.
const MOST_COMPUTED: usize = 1024;

/// What is known of the arrays of the body under construction.
#[derive(Default)]
pub struct Placement {
    /// The types that are stored, each with whether that is in the value of a global.
    types: Vec<(Ty, bool)>,
    /// Whether the value of a global is being evaluated. Those stay constants whatever the kernel
    /// does with arrays of the same type.
    pub is_in_global: bool,
    /// Whether the body can be lowered again. One whose code is not kept cannot.
    can_restart: bool,
    uniform_selects: usize,
}

impl Lowerer<'_> {
    /// As [`Self::apart`], and again for as long as `f` meets further arrays that must be stored.
    pub(in crate::lower) fn whole_body<T>(
        &mut self,
        purpose: Purpose,
        span: Span,
        mut f: impl FnMut(&mut Self) -> T,
    ) -> (T, Context) {
        let mut types = Vec::new();
        loop {
            let attempt = self.findings.begin_attempt();
            let (result, mut cx) = self.apart(purpose, span, |this| {
                this.cx.placement.types = mem::take(&mut types);
                this.cx.placement.can_restart = true;
                f(this)
            });
            if !self.findings.undo_if_abandoned(attempt) {
                return (result, cx);
            }
            types = mem::take(&mut cx.placement.types);
        }
    }

    /// Whether a variable of this type is stored.
    pub(in crate::lower) fn is_stored(&self, ty: &Ty) -> bool {
        fn holds(ty: &Ty, wanted: &Ty) -> bool {
            let parts = if ty.is_array() { 1 } else { ty.width() };
            ty == wanted || (0..parts).any(|position| holds(ty.part(position), wanted))
        }
        let placement = &self.cx.placement;
        let mut types = placement.types.iter();
        types.any(|(stored, is_in_global)| {
            *is_in_global == placement.is_in_global && holds(ty, stored) && !ty.has_handles()
        })
    }

    /// Called before selects pick from, or assign to, a value of type `ty`. If that would take too
    /// many, this abandons the body, so that it is lowered with such values stored.
    pub(in crate::lower) fn prefer_memory(&mut self, ty: &Ty, index: Value) -> Outcome<()> {
        if ty.leaves() <= MOST_SELECTED {
            return Ok(());
        }
        if self.cx.b.is_uniform(index) {
            self.cx.placement.uniform_selects += ty.leaves();
            if self.cx.placement.uniform_selects <= MOST_UNIFORM_SELECTS {
                return Ok(());
            }
        }
        self.restart_with_stored(ty)
    }

    /// As [`Self::prefer_memory`], before a variable is given the whole of `val`.
    pub(in crate::lower) fn prefer_memory_for(&mut self, val: &Val) -> Outcome<()> {
        match val {
            _ if self.cx.purpose == Purpose::Host => Ok(()),
            Val::Aggregate(ty, _) if ty.leaves() > MOST_COMPUTED && !self.is_constant(val) => {
                self.restart_with_stored(ty)
            }
            _ => Ok(()),
        }
    }

    /// If the type is stored already, the value in hand is no variable's, and stays as it is.
    fn restart_with_stored(&mut self, ty: &Ty) -> Outcome<()> {
        if ty.has_handles() || self.is_stored(ty) || !self.cx.placement.can_restart {
            return Ok(());
        }
        let placement = &mut self.cx.placement;
        placement.types.push((ty.clone(), placement.is_in_global));
        self.findings.abandon_attempt();
        Err(Stop)
    }

    /// What the new local `name` holds when it is given `val`.
    pub(in crate::lower) fn placed(&mut self, name: &str, role: Role, val: Val) -> Outcome {
        self.prefer_memory_for(&val)?;
        let may_change =
            || matches!(role, Role::Variable | Role::Argument) && self.is_assigned_to(name);
        let is_lent = || matches!(role, Role::Parameter | Role::Argument) && !may_change();
        let is_table = || self.is_constant(&val) && !may_change();
        let stored = match &val {
            Val::Stored(stored) if stored.is_temporary || is_lent() => (**stored).clone(),
            Val::Stored(stored) => self.stored_copy(&stored.ty, &val)?,
            Val::Aggregate(ty, _) if self.is_stored(ty) && !is_table() => {
                self.stored_copy(ty, &val)?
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

    pub(in crate::lower) fn is_constant(&self, val: &Val) -> bool {
        match *val {
            Val::Scalar(_, value) => self.constant(value).is_some(),
            _ => val.parts().iter().all(|part| self.is_constant(part)),
        }
    }

    /// As [`Self::convert`], but a stored value stays in memory, and a scalar fills memory.
    pub(in crate::lower) fn convert_in_place(&mut self, val: Val, to: &Ty) -> Outcome {
        let is_like = |from: &Ty| {
            let ((from, sizes), (to, wanted)) = (from.dims(), to.dims());
            sizes == wanted && matches!((from, to), (Ty::Prim(_), Ty::Prim(to)) if !to.is_handle())
        };
        match &val {
            Val::Stored(stored) if stored.ty == *to => Ok(val),
            Val::Stored(stored) if is_like(&stored.ty) => Ok(self.stored_copy(to, &val)?.into()),
            Val::Scalar(..) if self.is_stored(to) => Ok(self.stored_copy(to, &val)?.into()),
            &Val::Memory(array) => match self.copy_of_global(array)? {
                copy @ Val::Stored(_) => self.convert_in_place(copy, to),
                _ => self.convert(val, to),
            },
            _ => self.convert(val, to),
        }
    }

    /// A global array in local memory, if its type is stored. Else it stays where it is.
    pub(in crate::lower) fn copy_of_global(&mut self, array: ArrayId) -> Outcome {
        let memory = self.storage.memory(array);
        let ty = memory
            .fixed_sizes()
            .map(|sizes| Ty::array(memory.element.clone(), &sizes));
        let Some(ty) = ty.filter(|ty| self.is_stored(ty)) else {
            return Ok(Val::Memory(array));
        };
        let (copy, first) = (self.allocate_stored(&ty)?, self.int(0));
        self.fill_from_global(&copy, array, first, 1)?;
        Ok(copy.into())
    }

    /// In a global array the first index is the fastest, so `stride` grows with each further one.
    fn fill_from_global(
        &mut self,
        to: &Stored,
        array: ArrayId,
        first: Value,
        stride: usize,
    ) -> Outcome<()> {
        let Ty::Array(_, length) = to.ty else {
            let element = self.element(&Val::Memory(array), first)?;
            return self.store(to, &element);
        };
        let trip = |this: &mut Self, index, _| {
            let (part, step) = (this.stored_part(to, index), this.int(stride));
            let skipped = this.cx.b.mul(index, step);
            let first = this.cx.b.add(first, skipped);
            this.fill_from_global(&part, array, first, stride * length)
                .map(|()| Val::Void)
        };
        self.count_up(0..length, Val::Void, trip).map(drop)
    }
}
