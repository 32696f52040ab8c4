//! The buffers of the fields. Plans say how many each has, and which holds what.

use super::zeros::Zeros;
use crate::Result;
use crate::backend::{Backend, Buffer};
use crate::rank::Budget;
use alfven_ir::{FieldId, Type};
use alfven_step::plan::{Plan, Version};
use alfven_step::{Elements, Grid, State};

/// The buffers of each field: its in buffer, then its out buffer if it has one, then the spares of fused launches. A
/// field that nothing has filled has none, and reads from the shared [`Zeros`].
pub(crate) struct Fields(Vec<Vec<Buffer>>, pub(super) Zeros);

impl Fields {
    /// No field has a buffer yet.
    pub fn new(count: usize) -> Self {
        Fields(vec![Vec::new(); count], Zeros::default())
    }

    pub fn is_filled(&self, field: FieldId) -> bool {
        !self.0[field.index()].is_empty()
    }

    /// One buffer of a field. A field that is not filled must have been [made readable](Self::make_readable) first.
    pub fn buffer(&self, field: FieldId, position: u8) -> &Buffer {
        match &self.0[field.index()][..] {
            [] => self.1.of(field),
            own => &own[usize::from(position)],
        }
    }

    /// The buffer that holds a version of a field while this plan runs.
    pub fn of(&self, plan: &Plan, version: Version) -> &Buffer {
        self.buffer(plan[version].field, plan[version].buffer)
    }

    /// Adds the buffers that a plan needs: all of them, or none.
    pub fn grow(
        &mut self,
        plan: &Plan,
        (grid, elements): (&Grid, &Elements),
        budget: &mut Budget,
        backend: &mut dyn Backend,
    ) -> Result<()> {
        let gained = plan
            .fields
            .iter()
            .flat_map(|passage| std::iter::repeat_n(elements[passage.field], passage.gained()));
        let mut new = allocate(&Vec::from_iter(gained), grid, budget, backend)?.into_iter();
        for passage in &plan.fields {
            let buffers = &mut self.0[passage.field.index()];
            buffers.extend(new.by_ref().take(passage.gains_in.into()));
            if passage.gains_out {
                buffers.splice(1..1, new.next());
            }
            buffers.extend(new.by_ref().take(passage.gains_spares.into()));
        }
        Ok(())
    }

    /// Frees the buffers beyond those that a state counts.
    pub fn trim(&mut self, state: &State, budget: &mut Budget) {
        for (field, buffers) in self.0.iter_mut().enumerate() {
            let freed = buffers.drain(state.buffers_of(FieldId(field as u32))..);
            budget.release(freed.map(|buffer| buffer.len()).sum());
        }
    }

    /// Puts the buffers in the order in which a plan leaves them.
    pub fn trade(&mut self, plan: &Plan) {
        for passage in &plan.fields {
            passage
                .trades
                .iter()
                .for_each(|&[a, b]| self.0[passage.field.index()].swap(a.into(), b.into()));
        }
    }
}

fn allocate(
    elements: &[Type],
    grid: &Grid,
    budget: &mut Budget,
    backend: &mut dyn Backend,
) -> Result<Vec<Buffer>> {
    let sizes = elements.iter().map(|&element| grid.layout.bytes(element));
    budget.require_buffers(grid, sizes.clone().map(|bytes| bytes as u128).sum())?;
    let buffers = sizes
        .clone()
        .map(|bytes| backend.allocate(bytes))
        .collect::<Result<Vec<_>>>()?;
    budget.commit(1, sizes.sum(), String::new).map(|()| buffers)
}
