//! Finds the defaults that leave the range of their type, such as `mass * mass` in f32.

use super::evaluate::{self, Evaluated};
use super::{Item, Occasion, Settings};
use crate::{ArrayId, Binary, Body, Loss, Model, Op, ParameterId};
use std::collections::BTreeSet;

impl Settings {
    /// A warning for each default of the model that its type cannot hold. A later call leaves out
    /// those that have not changed since.
    pub fn take_range_warnings(&mut self) -> Vec<String> {
        let (model, checked_at) = (self.model.clone(), self.checked_at.replace(self.epoch));
        let mut warnings = Vec::new();
        for item in self.defaults_in_use() {
            let is_new = checked_at.is_none_or(|epoch| self.changed_since(&[item], epoch));
            if is_new && let Some(loss) = self.loss_in_default(&model, item) {
                let name = item.name(&model);
                warnings.push(format!("a number in the default of `{name}` {loss}"));
            }
        }
        warnings
    }

    /// The defaults that the model declares, and those of the library that the model's code needs.
    fn defaults_in_use(&self) -> BTreeSet<Item> {
        let model = &*self.model;
        let parameters = ParameterId::all(model).filter(|&id| !model[id].origin.library);
        let arrays = ArrayId::all(model).filter(|&id| !model[id].origin.library);
        let kernels = model.kernels.iter().filter(|kernel| !kernel.origin.library);
        let mut pending: Vec<Item> = (parameters.map(Item::Parameter))
            .chain(arrays.map(Item::Array))
            .chain(kernels.flat_map(|kernel| Item::read_by(&kernel.body)))
            .collect();
        let mut found = BTreeSet::new();
        while let Some(item) = pending.pop() {
            if let Some(default) = item.default(model)
                && !self.is_given(item)
                && found.insert(item)
            {
                pending.extend(Item::read_by(default));
            }
        }
        found
    }

    /// What a default loses to the range of its type. One that cannot be computed is reported where it is needed, and
    /// not here.
    fn loss_in_default(&mut self, model: &Model, item: Item) -> Option<Loss> {
        let (body, mut cells) = (item.default(model)?, Vec::new());
        self.resolve(item).ok()?;
        evaluate::run(self, body, &Occasion::default(), &mut cells).ok()?;
        // The IR does not know signs, and unsigned arithmetic is meant to wrap.
        let is_unsigned = |item: Item| match item {
            Item::Parameter(id) => model[id].ty.unsigned_leaves().contains(&true),
            Item::Array(id) => model[id].is_unsigned,
        };
        let may_wrap = is_unsigned(item) || Item::read_by(body).into_iter().any(is_unsigned);
        first_loss(body, &cells, may_wrap)
    }
}

/// Follows the results back along the branches that were taken.
fn first_loss(body: &Body, cells: &[Evaluated], may_wrap: bool) -> Option<Loss> {
    let mut seen = vec![false; cells.len()];
    let mut pending = body.results.clone();
    while let Some(value) = pending.pop() {
        let (Evaluated { scalar, gap }, op) = (cells[value.index()], &body[value].op);
        if gap.is_some() || std::mem::replace(&mut seen[value.index()], true) {
            continue;
        }
        let loss = Loss::of_operation(op, scalar, |operand| cells[operand.index()].scalar);
        if loss.is_some() && (scalar.ty().is_float() || !may_wrap) {
            return loss;
        }
        match *op {
            Op::Select(condition, a, b) => {
                let is_first = cells[condition.index()].scalar.as_bool();
                pending.push(if is_first { a } else { b });
            }
            // A term that vanished beside a larger one is not missed.
            Op::Binary(Binary::Add | Binary::Sub | Binary::Min | Binary::Max, ..)
                if scalar.is_normal() => {}
            _ => op.for_each_operand(|operand| pending.push(operand)),
        }
    }
    None
}
