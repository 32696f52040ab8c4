//! How far a [survey](super::survey) can trust the settings that steps assign to.

use alfven_ir::{Item, ParameterId};
use rustc_hash::FxHashMap;

use super::interpreter::Certainty;

#[derive(Default)]
pub(super) struct Assignments {
    /// What is not here is fixed.
    certainties: FxHashMap<Item, Certainty>,
    /// All that the `ComputeSteps` in hand may change.
    changeable: Vec<Item>,
    /// All that has been changed, in order.
    changed: Vec<Item>,
}

impl Assignments {
    pub fn certainty(&self, item: Item) -> Certainty {
        let known = self.certainties.get(&item);
        known.copied().unwrap_or(Certainty::Fixed)
    }

    /// A `ComputeSteps` starts that may change these, and may be run again.
    pub fn begin(&mut self, changeable: Vec<Item>) {
        self.changeable = changeable;
        self.open_loop();
    }

    /// A parameter is assigned, and that `changes` itself and the defaults that follow it.
    pub fn note(&mut self, parameter: ParameterId, changes: &[Item], certainty: Certainty) {
        doubt(&mut self.certainties, changes, certainty);
        self.certainties
            .insert(Item::Parameter(parameter), certainty);
        self.changed.extend(changes);
    }

    /// A later trip may find other values than the first. Returns a mark for [`Assignments::close_loop`].
    pub fn open_loop(&mut self) -> usize {
        doubt(&mut self.certainties, &self.changeable, Certainty::Varying);
        self.changed.len()
    }

    /// A survey takes one trip, so it does not know what the last one leaves.
    pub fn close_loop(&mut self, mark: usize) {
        doubt(
            &mut self.certainties,
            &self.changed[mark..],
            Certainty::Unknown,
        );
    }
}

fn doubt(certainties: &mut FxHashMap<Item, Certainty>, items: &[Item], least: Certainty) {
    for &item in items {
        let certainty = certainties.entry(item).or_insert(least);
        *certainty = least.max(*certainty);
    }
}
