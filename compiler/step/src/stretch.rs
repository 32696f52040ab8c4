//! The record of what a step asks for, between two points at which the host must wait or loop.

use alfven_ir::{ArrayId, FieldId, Item, Scalar, Side};

use crate::Shared;
use crate::variant::Variant;
use crate::walls::Walls;

/// Events in order, and the numbers that they use. A plan depends on the events alone.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    /// What happens.
    pub events: Vec<StepEvent>,
    /// Arguments, parameters and times, each as it was at its event.
    pub values: Vec<Scalar>,
}

/// One thing that a step, or a host program, asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StepEvent {
    /// These boundary conditions hold from here on. The number is where their sources start in [`Stretch::values`].
    Under(Shared<Walls>, u32),
    /// A `ComputeSteps` starts, so all ghosts count as stale.
    Begin,
    /// A kernel runs.
    Call(RecordedCall),
    /// Every ghost is filled.
    Fill,
    /// The host has changed something that a condition may read.
    Changed(Item),
    /// Sets an element of an output. The numbers are the element, and the position of its value in [`Stretch::values`].
    Set(ArrayId, u32, u32),
    /// The host is about to read the ghosts of a field.
    Look(FieldId),
    /// The host is about to read a field at the vertices of neighbouring ranks.
    Seams(FieldId),
    /// A later call will index a field, and see its ghosts as they are.
    Index(FieldId),
    /// The host is about to change a buffer of a field. An out buffer is made if there is none.
    Open(FieldId, Side),
    /// The host exchanges the buffers of a field.
    Swap(FieldId),
}

/// A call of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordedCall {
    pub(crate) variant: Shared<Variant>,
    /// Where the variant's sources start in [`Stretch::values`].
    pub(crate) values: u32,
}

impl StepEvent {
    /// This event, if the values of its stretch are moved to start at `first`.
    pub(crate) fn with_values_from(&self, first: u32) -> StepEvent {
        let mut event = self.clone();
        if let StepEvent::Under(_, values)
        | StepEvent::Call(RecordedCall { values, .. })
        | StepEvent::Set(_, _, values) = &mut event
        {
            *values += first;
        }
        event
    }
}

impl Stretch {
    /// Appends values, and says where they start.
    pub(crate) fn keep(&mut self, values: &[Scalar]) -> u32 {
        self.values.extend_from_slice(values);
        (self.values.len() - values.len()) as u32
    }

    pub(crate) fn clear(&mut self) {
        self.events.clear();
        self.values.clear();
    }
}
