//! Computes defaults in the order in which they turn out to be needed.

use super::evaluate::{self, Blocker, Evaluated, Gap};
use super::{Item, Known, Occasion, Result, SettingError, Settings};
use crate::{Body, DataType, Model, Op, Scalar, Type};

impl Settings {
    /// Computes the results of a body that the host evaluates.
    pub fn evaluate(
        &mut self,
        body: &Body,
        occasion: &Occasion,
        results: &mut Vec<Known>,
    ) -> Result<()> {
        loop {
            match self.attempt(body, occasion, results) {
                Ok(()) => return Ok(()),
                Err(Blocker::Needs(needed)) => self.resolve(needed)?,
                Err(Blocker::Refused(message)) => return Err(SettingError(message)),
            }
        }
    }

    /// What an [`Op::Source`] or an [`Op::Entry`] of type `ty` reads. `index` is that of an entry.
    pub fn read(&mut self, op: &Op, index: i32, ty: Type, occasion: &Occasion) -> Result<Known> {
        loop {
            let cell = match *op {
                Op::Source(source) => self.source(source, ty, occasion),
                Op::Entry { array, .. } => self.element(array, index, ty),
                _ => unreachable!("{op:?} reads no setting"),
            };
            match cell.gap {
                Some(Gap::Pending(needed)) => self.resolve(needed)?,
                Some(Gap::Unset(item)) => {
                    return Ok(Known {
                        scalar: cell.scalar,
                        unset: Some(item),
                    });
                }
                None => return Ok(cell.scalar.into()),
            }
        }
    }

    /// Brings an item up to date, after the defaults that it needs.
    pub(super) fn resolve(&mut self, item: Item) -> Result<()> {
        if self.entry(item).current {
            return Ok(());
        }
        let model = self.model.clone();
        let mut waiting = std::mem::take(&mut self.stack);
        waiting.push(item);
        while let Some(&next) = waiting.last() {
            match self.attempt_default(&model, next) {
                Ok(()) => drop(waiting.pop()),
                Err(Blocker::Needs(needed)) if waiting.contains(&needed) => {
                    return Err(cycle(&model, &waiting, needed));
                }
                Err(Blocker::Needs(needed)) => waiting.push(needed),
                Err(Blocker::Refused(message)) => {
                    let name = next.name(&model);
                    return Err(SettingError(format!("cannot compute `{name}`: {message}")));
                }
            }
        }
        self.stack = waiting;
        Ok(())
    }

    fn attempt_default(&mut self, model: &Model, item: Item) -> std::result::Result<(), Blocker> {
        let mut values = std::mem::take(&mut self.entry_mut(item).values);
        values.clear();
        let outcome = match (item.default(model), item) {
            (Some(body), _) => self.attempt(body, &Occasion::default(), &mut values),
            (None, Item::Parameter(parameter)) => {
                model[parameter].ty.for_each_leaf(&mut |leaf| {
                    let unset = (!is_switch(leaf)).then_some(item);
                    values.push(Known {
                        scalar: unset_leaf(model, leaf),
                        unset,
                    });
                });
                Ok(())
            }
            (None, Item::Array(_)) => Ok(()),
        };
        let entry = self.entry_mut(item);
        (entry.values, entry.current) = (values, outcome.is_ok());
        outcome
    }

    /// Computes results from what is up to date, or says what is in the way.
    fn attempt(
        &mut self,
        body: &Body,
        occasion: &Occasion,
        results: &mut Vec<Known>,
    ) -> std::result::Result<(), Blocker> {
        let mut cells = std::mem::take(&mut self.cells);
        let outcome = evaluate::run(self, body, occasion, &mut cells).and_then(|()| {
            results.clear();
            for result in &body.results {
                results.push(known(cells[result.index()])?);
            }
            Ok(())
        });
        self.cells = cells;
        outcome
    }
}

fn known(Evaluated { scalar, gap }: Evaluated) -> std::result::Result<Known, Blocker> {
    let unset = match gap {
        Some(Gap::Pending(needed)) => return Err(Blocker::Needs(needed)),
        Some(Gap::Unset(item)) => Some(item),
        None => None,
    };
    Ok(Known { scalar, unset })
}

fn cycle(model: &Model, waiting: &[Item], needed: Item) -> SettingError {
    let members = waiting
        .iter()
        .skip_while(|&&item| item != needed)
        .chain([&needed]);
    let names: Vec<String> = members
        .map(|item| format!("`{}`", item.name(model)))
        .collect();
    SettingError(format!(
        "defaults depend on each other: {}; give one of them a value",
        names.join(" needs ")
    ))
}

pub(super) fn is_switch(leaf: &DataType) -> bool {
    matches!(leaf, DataType::Enum(_) | DataType::Scalar(Type::Bool))
}

fn unset_leaf(model: &Model, leaf: &DataType) -> Scalar {
    match leaf {
        DataType::Enum(id) => model[*id]
            .constants
            .first()
            .map_or(0, |constant| constant.1)
            .into(),
        _ => unset_value(leaf.leaf_type()),
    }
}

pub(super) fn unset_value(ty: Type) -> Scalar {
    match ty {
        Type::Bool => false.into(),
        Type::Int | Type::Long => Scalar::from(-1).convert(ty),
        Type::F16 | Type::F32 | Type::F64 => Scalar::from(f64::NAN).convert(ty),
    }
}
