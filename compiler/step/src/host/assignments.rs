//! Tracks how far a [survey](super::survey) can trust the parameters that steps assign to.
//!
//! A survey runs a step once and goes round each loop once. So a parameter that the step changes may have other values
//! in a real run, and the survey must not decide a branch or report a fault by it as if it were fixed.

use alfven_ir::{Item, ParameterId};
use rustc_hash::FxHashMap;

use super::interpreter::Certainty;

#[derive(Default)]
pub(super) struct Assignments {
    /// An item that has no entry is [`Certainty::Fixed`].
    certainties: FxHashMap<Item, Certainty>,
    /// The items that the current `ComputeSteps` may change.
    changeable: Vec<Item>,
    /// All that has been changed, in order.
    changed: Vec<Item>,
}

impl Assignments {
    pub fn certainty(&self, item: Item) -> Certainty {
        let known = self.certainties.get(&item);
        known.copied().unwrap_or(Certainty::Fixed)
    }

    /// Notes the start of a `ComputeSteps` that may change these items. It may run again, so it counts as a loop.
    pub fn begin(&mut self, changeable: Vec<Item>) {
        self.changeable = changeable;
        self.open_loop();
    }

    /// Notes an assignment to `parameter`. `changes` has that parameter, and the defaults that depend on it.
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
