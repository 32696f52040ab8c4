//! What one stretch leaves to the next: which ghosts are fresh, and which buffers there are.

use alfven_ir::{FieldId, Model};

use crate::walls::{Level, Walls};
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
    /// The conditions that the language's rules have applied in this run.
    pub applied: Level,
    /// Whether those rules have refreshed this version, in this run or an earlier one. Memory may lag.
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

    /// Whether [`crate::Event::Look`] may have anything to do.
    pub fn is_due(&self, field: FieldId) -> bool {
        self.fields[field.index()].ghosts.is_due
    }

    /// The buffers of all fields.
    pub fn buffers(&self) -> usize {
        self.fields
            .iter()
            .map(|field| usize::from(field.buffers))
            .sum()
    }

    /// Their bytes.
    pub fn bytes(&self, grid: &crate::Grid, elements: &crate::Elements) -> u128 {
        let bytes = |(field, &element): (&FieldState, _)| {
            u128::from(field.buffers) * grid.layout.bytes(element) as u128
        };
        self.fields.iter().zip(elements.all()).map(bytes).sum()
    }

    /// The buffers of one field.
    pub fn buffers_of(&self, field: FieldId) -> usize {
        self.fields[field.index()].buffers.into()
    }

    /// The same, with no buffer that only adds speed.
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

    /// The same, with every ghost stale.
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
