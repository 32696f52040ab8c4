//! What a vertex carries from one statement to the next. A branch copies it, and merges the copies afterwards.

use std::collections::BTreeMap;
use std::rc::Rc;

use alfven_ir::{ArrayId, Builder, FieldId, Reduction, Value};

use super::Locals;

/// A write or a reduction that waits for the end of the kernel.
#[derive(Clone, Copy, PartialEq)]
pub struct Deferred {
    pub value: Value,
    /// Whether the vertex has asked for it.
    pub guard: Value,
}

type DeferredEffects = Rc<BTreeMap<DeferredEffect, Deferred>>;

#[derive(Clone)]
pub struct VertexState {
    /// The values of the locals of the innermost call. A state that has returned has none.
    pub locals: Locals,
    pub pending: DeferredEffects,
    /// How many random numbers the vertex has drawn.
    pub draws: Value,
    /// How many it has drawn of the random numbers that all vertices share.
    pub shared_draws: Value,
}

impl VertexState {
    pub fn new(draws: Value) -> Self {
        VertexState {
            locals: Locals::default(),
            pending: Rc::default(),
            draws,
            shared_draws: draws,
        }
    }

    pub fn without_locals(&self) -> Self {
        VertexState {
            locals: Locals::default(),
            pending: self.pending.clone(),
            draws: self.draws,
            shared_draws: self.shared_draws,
        }
    }

    /// Takes the draws and the deferred effects from `then` where `condition` holds.
    pub fn merge_effects(&mut self, b: &mut Builder, condition: Value, then: &VertexState) {
        self.draws = b.select(condition, then.draws, self.draws);
        self.shared_draws = b.select(condition, then.shared_draws, self.shared_draws);
        let never = b.constant(false);
        for (effect, arms) in differences(&then.pending, &self.pending) {
            let [first, second] = arms.map(|arm| arm.map_or(never, |deferred| deferred.guard));
            // A value that no vertex has asked for needs no select.
            let values = arms
                .iter()
                .flatten()
                .filter(|deferred| deferred.guard != never);
            let value = values
                .map(|deferred| deferred.value)
                .reduce(|x, y| b.select(condition, x, y));
            let idle = arms[1].or(arms[0]).expect("one arm has the effect");
            let merged = Deferred {
                value: value.unwrap_or(idle.value),
                guard: b.select(condition, first, second),
            };
            Rc::make_mut(&mut self.pending).insert(effect, merged);
        }
    }
}

/// The effects that two states do not agree on.
fn differences(
    a: &DeferredEffects,
    b: &DeferredEffects,
) -> Vec<(DeferredEffect, [Option<Deferred>; 2])> {
    let mut found = Vec::new();
    if Rc::ptr_eq(a, b) {
        return found;
    }
    let mut sides = [a, b].map(|side| side.iter().peekable());
    while let Some(effect) = sides
        .iter_mut()
        .filter_map(|side| Some(*side.peek()?.0))
        .min()
    {
        let arms = sides.each_mut().map(|side| {
            side.next_if(|(next, _)| **next == effect)
                .map(|(_, deferred)| *deferred)
        });
        if arms[0] != arms[1] {
            found.push((effect, arms));
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeferredEffect {
    Write(FieldId),
    WriteProfile(ArrayId),
    /// Into an element of an output, or into a profile.
    Reduce {
        target: ArrayId,
        element: usize,
        kind: Reduction,
        ending: Ending,
    },
}

/// What becomes of a sum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Total,
    AddedToOld,
    Mean,
    Norm,
}
