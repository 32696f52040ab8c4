//! The values of a model's parameters and arrays: those that were given, and the defaults of the rest.
//!
//! A default is computed when it is first needed, and again after something that it reads has
//! changed. A number with neither a value nor a default is *unset*. It reads as NaN or -1, and every
//! result that depends on it says so. A switch in that state is simply off: false, or an enum's first
//! constant.

mod defaults;
mod evaluate;
mod fixed;
mod losses;
mod tables;

pub use evaluate::{Moment, Occasion};
pub use tables::{CoordinateSystem, TableSpan};

use crate::{ArrayId, Body, Model, Op, ParameterId, Place, Scalar, Source};
use defaults::is_switch;
use evaluate::Evaluated;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Something that the host sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Item {
    /// A parameter or an input.
    Parameter(ParameterId),
    /// An array.
    Array(ArrayId),
}

impl Item {
    /// Its name in the model.
    pub fn name(self, model: &Model) -> &str {
        match self {
            Item::Parameter(parameter) => &model[parameter].name,
            Item::Array(array) => &model[array].name,
        }
    }

    /// Computes its value if it is not given one.
    pub fn default(self, model: &Model) -> Option<&Body> {
        match self {
            Item::Parameter(parameter) => model[parameter].default.as_ref(),
            Item::Array(array) => model[array].default.as_ref(),
        }
    }

    /// Those that a body reads, without repeats.
    pub fn read_by(body: &Body) -> Vec<Item> {
        let read = body.insts.iter().filter_map(|inst| match inst.op {
            Op::Source(Source::Parameter(parameter, _) | Source::Given(parameter)) => {
                Some(Item::Parameter(parameter))
            }
            Op::Entry { array, .. }
            | Op::Fetch { output: array, .. }
            | Op::Load(Place::Array(array, ..)) => Some(Item::Array(array)),
            _ => None,
        });
        Vec::from_iter(read.collect::<BTreeSet<_>>())
    }
}

/// A value that the host has computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// The value.
    pub scalar: Scalar,
    /// Something unset on which it depends.
    pub unset: Option<Item>,
}

impl From<Scalar> for Known {
    fn from(scalar: Scalar) -> Self {
        Known {
            scalar,
            unset: None,
        }
    }
}

/// Why a value cannot be given or computed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(pub String);

type Result<T> = std::result::Result<T, SettingError>;

#[derive(Clone, Debug, Default)]
struct ItemState {
    values: Vec<Known>,
    given: bool,
    /// Whether `values` is up to date.
    current: bool,
    changed_at: u64,
    /// The items whose defaults or extents read this one.
    dependents: Vec<Item>,
}

/// The values of one model's parameters and arrays.
#[derive(Clone, Debug)]
pub struct Settings {
    model: Arc<Model>,
    /// The parameters, then the arrays.
    entries: Vec<ItemState>,
    /// By [`ArrayId`].
    tables: Vec<Option<tables::TableSlot>>,
    epoch: u64,
    /// The epoch at which the ranges of the defaults were last checked.
    checked_at: Option<u64>,
    /// Scratch, kept so that evaluating allocates nothing.
    cells: Vec<Evaluated>,
    stack: Vec<Item>,
}

impl Settings {
    /// Nothing is given yet.
    pub fn new(model: Arc<Model>) -> Self {
        let mut settings = Settings {
            entries: vec![ItemState::default(); model.parameters.len() + model.arrays.len()],
            tables: tables::slots(&model),
            model: model.clone(),
            epoch: 0,
            checked_at: None,
            cells: Vec::new(),
            stack: Vec::new(),
        };
        let parameters = ParameterId::all(&model).map(Item::Parameter);
        for item in parameters.chain(ArrayId::all(&model).map(Item::Array)) {
            let extents = match item {
                Item::Array(array) => Some(&model[array].extents),
                Item::Parameter(_) => None,
            };
            let bodies = item.default(&model).into_iter().chain(extents);
            for read in bodies.flat_map(Item::read_by) {
                settings.entry_mut(read).dependents.push(item);
            }
        }
        for array in ArrayId::all(&model) {
            for read in settings.read_by_table(array) {
                settings.entry_mut(read).dependents.push(Item::Array(array));
            }
        }
        settings
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    fn position(&self, item: Item) -> usize {
        match item {
            Item::Parameter(parameter) => parameter.index(),
            Item::Array(array) => self.model.parameters.len() + array.index(),
        }
    }

    fn entry(&self, item: Item) -> &ItemState {
        &self.entries[self.position(item)]
    }

    fn entry_mut(&mut self, item: Item) -> &mut ItemState {
        let position = self.position(item);
        &mut self.entries[position]
    }

    /// Gives a parameter one value for each leaf. They are converted to the leaves' types.
    pub fn give(&mut self, parameter: ParameterId, values: &[Scalar]) -> Result<()> {
        let model = self.model.clone();
        let declared = &model[parameter];
        let mut count = 0;
        declared.ty.for_each_leaf(&mut |_| count += 1);
        if count != values.len() {
            let (name, given) = (&declared.name, values.len());
            return Err(SettingError(format!(
                "`{name}` takes {count} values, not {given}"
            )));
        }
        let entry = self.entry_mut(Item::Parameter(parameter));
        let mut changed = !entry.given;
        entry.values.resize(count, Scalar::from(false).into());
        let mut pairs = entry.values.iter_mut().zip(values);
        declared.ty.for_each_leaf(&mut |leaf| {
            let (old, new) = pairs.next().expect("the leaves were counted");
            let new = Known::from(new.convert(leaf.leaf_type()));
            changed |= std::mem::replace(old, new) != new;
        });
        if changed {
            self.mark_given(Item::Parameter(parameter));
        }
        Ok(())
    }

    /// Gives an array its elements. Their number is checked by [`Settings::contents`].
    pub fn give_array(&mut self, array: ArrayId, values: &[Scalar]) {
        let element = self.model[array].element;
        let converted = values.iter().map(|value| value.convert(element).into());
        self.entry_mut(Item::Array(array)).values = converted.collect();
        self.mark_given(Item::Array(array));
    }

    fn mark_given(&mut self, item: Item) {
        self.epoch += 1;
        let epoch = self.epoch;
        self.entry_mut(item).given = true;
        let mut changed = std::mem::take(&mut self.stack);
        changed.push(item);
        while let Some(next) = changed.pop() {
            let entry = self.entry_mut(next);
            // A given array may still change, in its extents.
            let stands = entry.given && next != item && matches!(next, Item::Parameter(_));
            if entry.changed_at != epoch && !stands {
                entry.changed_at = epoch;
                entry.current = entry.given;
                changed.extend(&entry.dependents);
            }
        }
        self.stack = changed;
    }

    /// Whether the `.conf` or the host gave it.
    pub fn is_given(&self, item: Item) -> bool {
        self.entry(item).given
    }

    /// Whether it has a switch that is off only because there is neither a value nor a default.
    pub fn has_unset_switch(&self, parameter: ParameterId) -> bool {
        let (declared, mut found) = (&self.model[parameter], false);
        declared
            .ty
            .for_each_leaf(&mut |leaf| found |= is_switch(leaf));
        found && declared.default.is_none() && !self.is_given(Item::Parameter(parameter))
    }

    /// A number that rises whenever a value changes.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether any of `items` may have changed since [`Settings::epoch`] was `epoch`.
    pub fn changed_since(&self, items: &[Item], epoch: u64) -> bool {
        epoch != self.epoch
            && items
                .iter()
                .any(|&item| self.entry(item).changed_at > epoch)
    }

    /// These items, and all whose defaults or extents depend on them. The list is sorted.
    pub fn with_dependents(&self, items: &[Item]) -> Vec<Item> {
        let mut found = BTreeSet::new();
        let mut pending = items.to_vec();
        while let Some(item) = pending.pop() {
            if found.insert(item) {
                let dependents = self.entry(item).dependents.iter();
                pending.extend(dependents.filter(|&&dependent| !self.is_given(dependent)));
            }
        }
        Vec::from_iter(found)
    }

    /// The leaves of a parameter.
    pub fn value(&mut self, parameter: ParameterId) -> Result<&[Known]> {
        self.resolve(Item::Parameter(parameter))?;
        Ok(&self.entry(Item::Parameter(parameter)).values)
    }

    /// The leaves of the parameter of this name, if there is one and nothing that it needs is unset.
    pub fn named(&mut self, name: &str) -> Result<Option<Vec<Scalar>>> {
        let Some(parameter) = ParameterId::named(&self.model, name) else {
            return Ok(None);
        };
        let leaves = self.value(parameter)?.iter();
        Ok(leaves
            .map(|leaf| leaf.unset.is_none().then_some(leaf.scalar))
            .collect())
    }

    /// The extents of an array, fastest first. Their product fits an `Int`.
    pub fn extents(&mut self, array: ArrayId) -> Result<Vec<usize>> {
        let model = self.model.clone();
        let name = &model[array].name;
        let mut extents = Vec::new();
        self.evaluate(&model[array].extents, &Occasion::default(), &mut extents)?;
        if let Some(unset) = extents.iter().find_map(|extent| extent.unset) {
            let unset = unset.name(&model);
            return Err(SettingError(format!(
                "the size of `{name}` needs `{unset}`, which is not set"
            )));
        }
        let extents: Vec<i32> = extents
            .iter()
            .map(|extent| extent.scalar.as_i32())
            .collect();
        let length = extents
            .iter()
            .try_fold(1i32, |length, &extent| length.checked_mul(extent));
        if length.is_none() || extents.iter().any(|&extent| extent < 0) {
            return Err(SettingError(format!(
                "`{name}` cannot have the size {extents:?}: an array holds from 0 to 2^31 - 1 elements"
            )));
        }
        Ok(extents.iter().map(|&extent| extent as usize).collect())
    }

    /// The elements of an array, or none if it was not given and has no default.
    pub fn contents(&mut self, array: ArrayId) -> Result<Option<&[Known]>> {
        let item = Item::Array(array);
        if let Some(span) = self.table_span(array)? {
            return Ok(self.whole_table(array)?.get(span.local));
        }
        if !self.is_given(item) && self.model[array].default.is_none() {
            return Ok(None);
        }
        let length: usize = self.extents(array)?.iter().product();
        self.resolve(item)?;
        let values = &self.entry(item).values;
        if values.len() != length {
            let (name, given) = (item.name(&self.model), values.len());
            return Err(SettingError(format!(
                "`{name}` has {length} elements, but is given {given}"
            )));
        }
        Ok(Some(values))
    }
}
