//! What one stretch leaves to the next: which ghosts are fresh, and which buffers there are.
//!
//! The language's rules say when ghosts are refreshed, but a plan leaves out what no kernel reads. So the state keeps
//! both what the rules have done and what memory really holds.

use alfven_ir::{FieldId, Model};

use crate::walls::{ConditionSet, Walls};
use crate::{Reach, Shared};

/// All that a plan depends on besides its events. It is the same on every rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The conditions under which the ghosts were filled.
    pub(crate) walls: Option<Shared<Walls>>,
    pub(crate) fields: Vec<FieldState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FieldState {
    pub ghosts: Ghosts,
    /// Whether some kernel indexes it at other vertices.
    pub is_indexed: bool,
    /// Whether it has an out buffer. Until it has, that counts as zeros and writes go to the in buffer.
    pub has_out: bool,
    /// Whether it is still as it was allocated.
    pub is_zero: bool,
    /// The in buffer, then the out buffer if there is one, then spares. It has none until something fills it.
    pub buffers: u8,
}

/// The ghosts of a field's in buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ghosts {
    /// The conditions that the language's rules have applied since the current `ComputeSteps` began.
    pub applied: ConditionSet,
    /// Whether the rules have refreshed this version, in this `ComputeSteps` or an earlier one. Memory may not show it
    /// yet.
    pub is_due: bool,
    /// The ghosts that equal the interior vertices whose images they are.
    pub images: Reach,
    /// The ghosts that hold what a refresh would put there now.
    pub covered: Reach,
    /// The axes whose ghosts a refresh left out because taps wrapped.
    pub wrapped: [bool; 3],
    /// Whether the ghosts that are interior vertices of other ranks are up to date.
    pub has_seams: bool,
}

impl State {
    /// Every field is zero, and has no buffer.
    pub fn new(model: &Model) -> Self {
        let field = FieldState {
            ghosts: Ghosts::default(),
            is_indexed: false,
            has_out: false,
            is_zero: true,
            buffers: 0,
        };
        State {
            walls: None,
            fields: vec![field; FieldId::stored(model).len()],
        }
    }

    /// Whether a field has memory. One that has none is zero, and so are its ghosts.
    pub fn is_filled(&self, field: FieldId) -> bool {
        self.fields[field.index()].buffers > 0
    }

    /// Whether a field has an out buffer of its own.
    pub fn has_out(&self, field: FieldId) -> bool {
        self.fields[field.index()].has_out
    }

    /// Whether some kernel indexes a field at other vertices.
    pub fn is_indexed(&self, field: FieldId) -> bool {
        self.fields[field.index()].is_indexed
    }

    /// Whether the language's rules have refreshed a field's ghosts, so that [`crate::StepEvent::Look`] may have to fill
    /// them.
    pub fn is_due(&self, field: FieldId) -> bool {
        self.fields[field.index()].ghosts.is_due
    }

    /// How many buffers all the fields have.
    pub fn buffers(&self) -> usize {
        self.fields
            .iter()
            .map(|field| usize::from(field.buffers))
            .sum()
    }

    /// The bytes of all those buffers.
    pub fn bytes(&self, grid: &crate::Grid, elements: &crate::Elements) -> u128 {
        let bytes = |(field, &element): (&FieldState, _)| {
            u128::from(field.buffers) * grid.layout.bytes(element) as u128
        };
        self.fields.iter().zip(elements.all()).map(bytes).sum()
    }

    /// How many buffers one field has.
    pub fn buffers_of(&self, field: FieldId) -> usize {
        self.fields[field.index()].buffers.into()
    }

    /// This state without the spare buffers, which only fused launches need.
    pub fn without_spares(&self) -> State {
        let fields = self.fields.iter().map(|&field| FieldState {
            buffers: field.buffers.min(1 + u8::from(field.has_out)),
            ..field
        });
        State {
            walls: self.walls.clone(),
            fields: fields.collect(),
        }
    }

    /// This state with every ghost stale.
    pub fn stale(&self) -> State {
        let fields = self.fields.iter().map(|&field| FieldState {
            ghosts: Ghosts::default(),
            ..field
        });
        State {
            walls: None,
            fields: fields.collect(),
        }
    }
}
