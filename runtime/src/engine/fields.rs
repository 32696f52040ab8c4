//! The buffers of the fields, and what is known about their ghosts.
//!
//! A field starts with one buffer and is written in place for as long as no kernel could tell. Its
//! second buffer, which until then stands for zeros, is allocated when one could.

use super::budget::Budget;
use super::grid::spell;
use super::program::Invocation;
use super::walls::Walls;
use super::{Engine, Grid};
use crate::Result;
use crate::backend::{Backend, Buffer};
use crate::halo::Reach;
use alfven_ir::{FieldId, Kernel, Model, Op, Place, Side, Swap};

/// One field on this rank.
pub(super) struct Field {
    pub input: Buffer,
    pub output: Option<Buffer>,
    /// Takes the second of two writes in one launch.
    pub spare: Option<Buffer>,
    pub auxiliary: bool,
    /// Whether some kernel can tell what the out buffer held before its write.
    pub has_history: bool,
    /// Whether a call has indexed it directly at other vertices, and so sees its ghosts as they are.
    pub is_indexed: bool,
    /// Whether it is still as it was allocated.
    pub is_pristine: bool,
    /// The ghosts that equal the interior vertices whose images they are.
    pub fresh: Reach,
    /// The axes whose ghosts count as refreshed although taps wrapped instead.
    pub owed: [bool; 3],
    /// The run in which all its conditions were last applied.
    pub walled_in: u64,
    /// The run in which those that alter interior vertices were.
    pub altered_in: u64,
}

impl Field {
    /// Notes that the interior has changed.
    pub fn mark_stale(&mut self) {
        self.is_pristine = false;
        self.fresh = Reach::default();
        self.owed = [false; 3];
        (self.walled_in, self.altered_in) = (0, 0);
    }

    /// Exchanges the buffers, if there are two.
    pub fn swap(&mut self) {
        if let Some(output) = &mut self.output {
            std::mem::swap(&mut self.input, output);
        }
        self.mark_stale();
    }

    /// The buffer that takes writes. An auxiliary field uses its second one only if `apart`.
    pub fn target(&self, apart: bool) -> &Buffer {
        self.output
            .as_ref()
            .filter(|_| apart || !self.auxiliary)
            .unwrap_or(&self.input)
    }
}

fn commit_buffers(budget: &mut Budget, grid: &Grid, count: usize) -> Result<()> {
    budget.commit(count, grid.buffer_bytes(), || {
        format!("a grid of {}", spell(grid.size))
    })
}

/// Every field, with one buffer.
pub(super) fn allocate(
    model: &Model,
    grid: &Grid,
    budget: &mut Budget,
    backend: &mut dyn Backend,
) -> Result<Vec<Field>> {
    commit_buffers(budget, grid, model.fields.len())?;
    let mut fields = Vec::new();
    for declared in &model.fields {
        fields.push(Field {
            input: backend.allocate(grid.buffer_bytes())?,
            output: None,
            spare: None,
            auxiliary: declared.auxiliary,
            has_history: false,
            is_indexed: false,
            is_pristine: true,
            fresh: Reach::default(),
            owed: [false; 3],
            walled_in: 0,
            altered_in: 0,
        });
    }
    model
        .kernels
        .iter()
        .for_each(|kernel| note_uses(kernel, &mut fields));
    Ok(fields)
}

/// Notes what a kernel could observe, whatever its arguments and the parameters.
fn note_uses(kernel: &Kernel, fields: &mut [Field]) {
    let (body, uniform) = (&kernel.body, kernel.body.uniform_values());
    if kernel.swap == Swap::Everything {
        fields.iter_mut().for_each(|field| field.has_history = true);
    }
    for inst in &body.insts {
        match inst.op {
            Op::Previous(field) => fields[field.index()].has_history = true,
            Op::Write { field, guard, .. } => {
                fields[field.index()].has_history |=
                    !uniform[guard.index()] || kernel.swap != Swap::Written;
            }
            Op::Load(Place::Field(field, Side::Out, _))
            | Op::Store {
                place: Place::Field(field, Side::Out, _),
                ..
            } => fields[field.index()].has_history = true,
            _ => {}
        }
    }
}

impl Engine {
    /// Notes the fields that a call is about to index. It goes by the specialised routine, since libraries
    /// hold kernels that could index any field and never run. `lent` are the conditions in use.
    pub(super) fn note_indexing(
        &mut self,
        invocation: &Invocation,
        lent: Option<&mut Walls>,
    ) -> Result<()> {
        let mut is_news = false;
        for &field in &invocation.variant().indexed {
            self.settle_ghosts(field)?;
            is_news |= !std::mem::replace(&mut self.fields[field.index()].is_indexed, true);
        }
        if is_news {
            let all = self.walls.iter_mut().flatten().map(|walls| &mut **walls);
            all.chain(lent).for_each(|walls| walls.version += 1);
        }
        Ok(())
    }

    /// Gives each of these fields its second buffer, if all of them fit. Not collective.
    pub(super) fn require_outputs(
        &mut self,
        wanted: impl IntoIterator<Item = FieldId>,
    ) -> Result<()> {
        let lacks_one = |field: &FieldId| self.fields[field.index()].output.is_none();
        let mut lacking: Vec<FieldId> = wanted.into_iter().filter(lacks_one).collect();
        lacking.sort();
        lacking.dedup();
        commit_buffers(&mut self.budget, &self.grid, lacking.len())?;
        for field in lacking {
            self.fields[field.index()].output =
                Some(self.backend.allocate(self.grid.buffer_bytes())?);
        }
        Ok(())
    }

    /// Whether the out buffer belongs to the state of the run, since it holds data that a kernel can see.
    pub fn previous_is_state(&self, field: FieldId) -> bool {
        let field = &self.fields[field.index()];
        field.has_history && !field.auxiliary && field.output.is_some()
    }

    /// Whether a swap exchanges anything.
    pub fn has_two_buffers(&self, field: FieldId) -> bool {
        let field = &self.fields[field.index()];
        field.output.is_some() && !field.auxiliary
    }

    /// Whether a kernel can see ghosts that no refresh sets: it indexes them, or a condition keeps them.
    pub fn ghosts_are_state(&self, field: FieldId) -> bool {
        let keeps = |kernel: &Kernel| {
            kernel.body.insts.iter().any(|inst| match inst.op {
                Op::Store {
                    place: place @ Place::Field(stored, ..),
                    value,
                    ..
                } => stored == field && kernel.body[value].op == Op::Load(place),
                _ => false,
            })
        };
        let mut conditions = self
            .model
            .kernels
            .iter()
            .filter(|kernel| kernel.is_condition);
        self.is_indexed(field) || conditions.any(keeps)
    }

    /// Whether some kernel sees its ghosts without asking for a refresh.
    pub fn is_indexed(&self, field: FieldId) -> bool {
        self.fields[field.index()].is_indexed
    }

    /// One buffer of a field. The out buffer of an auxiliary field is its in buffer. Not collective.
    pub fn buffer(&mut self, field: FieldId, side: Side) -> Result<Buffer> {
        if side == Side::In || self.fields[field.index()].auxiliary {
            return Ok(self.fields[field.index()].input.clone());
        }
        self.require_outputs([field])?;
        Ok(self.fields[field.index()].target(true).clone())
    }

    /// As [`Engine::buffer`], for a caller that will change it.
    pub fn buffer_to_change(&mut self, field: FieldId, side: Side) -> Result<Buffer> {
        if side == Side::In || self.fields[field.index()].auxiliary {
            self.settle_ghosts(field)?;
            self.fields[field.index()].mark_stale();
        }
        self.buffer(field, side)
    }

    /// The bytes of device memory that the fields, arrays and accumulators take on this rank.
    pub fn memory_in_use(&self) -> u64 {
        self.budget.committed()
    }
}
