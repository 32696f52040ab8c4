//! Operations on whole stored arrays. They are loops, so the code does not grow with the array.

use std::rc::Rc;

use alfven_ir::Value;

use super::Stored;
use crate::lower::{Lowerer, Outcome, Ty, Val};

/// An operation on one element of each operand.
type OfElements<'f, L> = &'f dyn Fn(&mut L, &[Val]) -> Outcome;

impl Lowerer<'_> {
    /// The array of what `f` gives for corresponding elements. A scalar or a struct goes with every
    /// element. There is none if no operand is a stored array, or if `f` writes, reduces or draws
    /// random numbers, which this loop does not carry.
    pub(in crate::lower) fn map_stored(
        &mut self,
        operands: &[Val],
        f: OfElements<Self>,
    ) -> Outcome<Option<Val>> {
        let Some((length, operands)) = self.side_by_side(operands)? else {
            return Ok(None);
        };
        let (first, mark, before) = (self.int(0), self.mark(), self.cx.state.without_locals());
        let sample = self.at_element(&operands, first, f)?;
        self.rewind(&mark);
        let state = &mut self.cx.state;
        let only_computes =
            state.draws == before.draws && Rc::ptr_eq(&state.pending, &before.pending);
        (state.pending, state.draws) = (before.pending, before.draws);
        let Some(element) = sample.ty().filter(|ty| only_computes && !ty.has_handles()) else {
            return Ok(None);
        };
        let result = self.allocate_stored(&Ty::array(element, &[length]))?;
        self.count_up(0..length, Val::Void, |this, index, _| {
            let (val, place) = (
                this.at_element(&operands, index, f)?,
                this.stored_part(&result, index),
            );
            this.store(&place, &val).map(|()| Val::Void)
        })?;
        Ok(Some(result.into()))
    }

    /// As [`Self::map_stored`], for scalar terms that `combine` joins from the first on.
    pub(in crate::lower) fn fold_stored(
        &mut self,
        operands: &[Val],
        term: OfElements<Self>,
        combine: OfElements<Self>,
    ) -> Outcome<Option<Val>> {
        let are_arrays = (operands.iter()).all(|val| val.ty().is_some_and(|ty| ty.is_array()));
        let Some((length @ 2.., operands)) = self.side_by_side(operands)?.filter(|_| are_arrays)
        else {
            return Ok(None);
        };
        let step = |this: &mut Self, index, so_far| {
            let next = this.at_element(&operands, index, term)?;
            combine(this, &[so_far, next])
        };
        // The first two give the result its type: the sum of truth values is an `int`.
        let [first, second] = [0, 1].map(|index| self.int(index));
        let start = self.at_element(&operands, first, term)?;
        let start = step(self, second, start)?;
        self.count_up(2..length, start, step).map(Some)
    }

    /// The length that the arrays among the operands share, and the operands with all those stored.
    fn side_by_side(&mut self, operands: &[Val]) -> Outcome<Option<(usize, Vec<Val>)>> {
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
                Val::Memory(array) => self.copy_of_global(array)?,
                _ => operand.clone(),
            };
            let is_stored = matches!(&operand, Val::Stored(stored) if stored.ty.is_array());
            let val = if is_stored {
                operand
            } else {
                self.decay(operand)?
            };
            prepared.push(match val.ty() {
                Some(Ty::Array(_, other)) if other != length => return Ok(None),
                Some(ty) if ty.is_array() && !is_stored => self.stored_copy(&ty, &val)?.into(),
                _ => val,
            });
        }
        Ok(Some((length, prepared)))
    }

    fn at_element(&mut self, operands: &[Val], index: Value, f: OfElements<Self>) -> Outcome {
        let element = |operand: &Val| match operand {
            Val::Stored(array) => self.read_part(array, index),
            _ => Ok(operand.clone()),
        };
        let elements = operands.iter().map(element).collect::<Outcome<Vec<_>>>()?;
        f(self, &elements)
    }

    /// A copy of `then` where `condition` holds, and of `otherwise` elsewhere.
    pub(in crate::lower) fn choose_stored(
        &mut self,
        ty: &Ty,
        condition: Value,
        then: &Val,
        otherwise: &Val,
    ) -> Outcome<Stored> {
        let result = self.stored_copy(ty, otherwise)?;
        self.only_if(condition, |this| this.store(&result, then))?;
        Ok(result)
    }
}
