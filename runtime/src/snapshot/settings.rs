//! Which parameters a restart takes from its snapshot, and how the two runs differ.
//!
//! The snapshot's values win over those of the simulation, with two exceptions: those that the user has told it to
//! [forget](Snapshot::forget), and the limits and periods of the run. Every difference is reported in a note.

use super::manifest::{self, ArrayEntry, SavedPrecision, StepOptions};
use super::regrid::is_spacing;
use super::{Snapshot, capture};
use crate::clock::MODEL_SCHEDULE;
use crate::engine::parameter_value;
use crate::{Error, Result};
use alfven_conf as conf;
use alfven_ir::{
    ArrayId, ArrayKind, Item, Model, Op, ParameterId, ParameterKind, Place, Scalar, Settings,
};
use alfven_step::{Grid, Host};
use std::collections::BTreeSet;

/// A parameter with its leaves.
type GivenParameter = (ParameterId, Vec<Scalar>);

/// A parameter's value as a manifest holds it, unless it is unset.
fn json_of(settings: &mut Settings, parameter: ParameterId) -> Option<serde_json::Value> {
    let leaves = parameter_value(settings, parameter).ok()?;
    Some(manifest::to_json(
        &leaves,
        &settings.model()[parameter].ty.unsigned_leaves(),
    ))
}

pub(super) fn is_set_by_kernels(model: &Model, array: ArrayId) -> bool {
    let mut insts = model.kernels.iter().flat_map(|kernel| &kernel.body.insts);
    insts.any(
        |inst| matches!(inst.op, Op::Store { place: Place::Array(set, ..), .. } if set == array),
    )
}

/// Whether two values are the same as far as an f32 can tell, and it can hold them.
fn agree_as_floats(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    match (a.as_array().zip(b.as_array()), a.as_f64().zip(b.as_f64())) {
        (Some((a, b)), _) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree_as_floats(a, b))
        }
        (_, Some((x, y))) if a.is_f64() && (x as f32).is_normal() => x as f32 == y as f32,
        _ => a == b,
    }
}

impl Snapshot {
    fn has_precision_of(&self, model: &Model) -> bool {
        self.manifest.precision == SavedPrecision::of(model.precision)
    }

    /// Whether two values differ by no more than a change of the precision explains.
    fn is_rounding(&self, model: &Model, values: [Option<&serde_json::Value>; 2]) -> bool {
        matches!(values, [Some(a), Some(b)] if !self.has_precision_of(model) && agree_as_floats(a, b))
    }

    /// Whether a parameter has its value from the snapshot, or from a user who has overridden the snapshot.
    pub(crate) fn settles(&self, name: &str) -> bool {
        self.manifest.parameters.contains_key(name)
            || self.forgotten.iter().any(|other| other == name)
    }

    pub(super) fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::Invalid(format!(
            "cannot restart from {}: {why}",
            self.path.display()
        ))
    }

    /// The value that the snapshot has for a parameter.
    fn saved(&self, model: &Model, parameter: ParameterId) -> Option<&serde_json::Value> {
        let (saved, name) = (&self.manifest.parameters, &model[parameter].name);
        saved.get(name).or_else(|| {
            let short = String::from_iter(name.chars().filter(char::is_ascii));
            saved
                .get(&short)
                .filter(|_| model.spelt_in_full(&short) == name)
        })
    }

    /// The array of the model that takes the elements of an entry, if there is one.
    pub(super) fn array_of(&self, model: &Model, entry: &ArrayEntry) -> Option<ArrayId> {
        ArrayId::named(model, model.spelt_in_full(&entry.name)).filter(|&array| {
            model[array].kind != ArrayKind::Constant && !self.forgotten.contains(&model[array].name)
        })
    }

    /// The leaves that the snapshot has for a parameter.
    pub(super) fn leaves(
        &self,
        model: &Model,
        parameter: ParameterId,
    ) -> Result<Option<Vec<Scalar>>> {
        let declared = &model[parameter];
        let Some(text) = self.saved(model, parameter).map(manifest::to_conf) else {
            return Ok(None);
        };
        let values = conf::value(model, &declared.ty, &text)
            .or_else(|_| conf::value(model, &declared.ty, &format!("[{text}]")));
        values
            .map(Some)
            .map_err(|why| self.refusal(format!("it has {} = {text}: {why}", declared.name)))
    }

    /// The parameters that a restart gives again, with their values, and a note for each that thereby
    /// overrules what the settings were given.
    fn overruling(&self, settings: &mut Settings) -> Result<(Vec<GivenParameter>, Vec<String>)> {
        let (model, mut given, mut notes) = (settings.model().clone(), Vec::new(), Vec::new());
        for (name, text) in self.given() {
            let name = model.spelt_in_full(name);
            let is_wanted =
                |&parameter: &ParameterId| !self.forgotten.contains(&model[parameter].name);
            let Some(parameter) = ParameterId::named(&model, name).filter(is_wanted) else {
                continue;
            };
            let own = json_of(settings, parameter)
                .filter(|_| settings.is_given(Item::Parameter(parameter)));
            // Three things are not taken from the snapshot: the run's limits and periods; the spacing in a regrid,
            // which needs the new size; and a value that differs only by rounding, since the .conf has the digits that
            // an f32 has lost.
            if (own.is_some() && MODEL_SCHEDULE.contains(&name))
                || (self.regrids && is_spacing(name))
                || self.is_rounding(&model, [own.as_ref(), self.saved(&model, parameter)])
            {
                continue;
            }
            if let Some(own) = own.filter(|own| Some(own) != self.saved(&model, parameter)) {
                let own = manifest::to_conf(&own);
                notes.push(format!("`{name}` keeps its value from the snapshot, {text}, and not that of the .conf, {own}; --set changes it"));
            }
            given.extend(
                self.leaves(&model, parameter)?
                    .map(|leaves| (parameter, leaves)),
            );
        }
        // A `run_const` can only be compared, and its default may depend on the others.
        given.sort_by_key(|&(parameter, _)| model[parameter].kind == ParameterKind::RunConstant);
        Ok((given, notes))
    }

    /// Gives settings the snapshot's parameters before a simulation is built, and says which it overrules.
    pub(crate) fn overrule(&self, settings: &mut Settings) -> Result<Vec<String>> {
        let (given, mut notes) = self.overruling(settings)?;
        given
            .iter()
            .try_for_each(|(parameter, leaves)| settings.give(*parameter, leaves))?;
        let size = ParameterId::named(settings.model(), "AC_ngrid")
            .filter(|&size| !settings.is_given(Item::Parameter(size)));
        size.map_or(Ok(()), |size| {
            settings.give(size, &self.manifest.grid.size.map(Scalar::from))
        })?;
        // Tables of switches must be known before the model is compiled for them.
        let model = settings.model().clone();
        let saved = (self.manifest.arrays.iter()).filter_map(|entry| self.array_of(&model, entry));
        for array in saved.filter(|&array| model[array].kind == ArrayKind::Parameter) {
            notes.extend(self.restore_table(settings, array)?);
        }
        Ok(notes)
    }

    /// Gives a simulation that it [fits](Snapshot::fit) the parameters, and says which that overrules.
    pub(crate) fn restore_settings(&self, host: &mut Host) -> Result<Vec<String>> {
        let model = host.settings.model().clone();
        let (given, mut notes) = self.overruling(&mut host.settings)?;
        for (parameter, leaves) in given {
            host.give(parameter, &leaves).map_err(|why| {
                let (name, value) = (&model[parameter].name, self.saved(&model, parameter));
                let value = value.map(manifest::to_conf).unwrap_or_default();
                self.refusal(format!("it has {name} = {value}: {why}"))
            })?;
        }
        for array in ArrayId::all(&model) {
            notes.extend(self.restore_table(&mut host.settings, array)?);
        }
        Ok(notes)
    }

    /// Gives back an array of parameters, and says how it or a `gmem` array differs from what the host was given.
    fn restore_table(&self, settings: &mut Settings, array: ArrayId) -> Result<Option<String>> {
        let model = settings.model().clone();
        let (name, kind) = (&model[array].name, &model[array].kind);
        if !matches!(kind, ArrayKind::Parameter | ArrayKind::Device) {
            return Ok(None);
        }
        let is_given = settings.is_given(Item::Array(array));
        let mut entries = self.manifest.arrays.iter();
        let Some(entry) = entries.find(|entry| self.array_of(&model, entry) == Some(array)) else {
            let is_anew = is_given || self.forgotten.contains(name);
            return Ok(
                is_anew.then(|| format!("`{name}` does not take its elements from the snapshot"))
            );
        };
        // What the .conf gives to an array that kernels set is only its first state.
        let is_compared = is_given && !is_set_by_kernels(&model, array);
        if entry.checksums.len() > 1 || !(is_compared || *kind == ArrayKind::Parameter) {
            return Ok(None);
        }
        let (saved, own) = if settings.is_table(array) {
            let saved = self.read_copy(entry, 0, model[array].element)?;
            (saved, settings.whole_table(array)?.iter())
        } else {
            let length = settings.extents(array)?.iter().product();
            let saved = self.read_elements(entry, 0, model[array].element, length)?;
            (saved, settings.contents(array)?.unwrap_or_default().iter())
        };
        let differs = is_compared && own.map(|element| element.scalar).ne(saved.iter().copied());
        if *kind == ArrayKind::Parameter {
            let is_allowed = settings.require_unless_folded(Item::Array(array), &saved);
            is_allowed.map_err(|why| self.refusal(why))?;
            settings.give_array(array, &saved);
        }
        Ok(differs.then(|| format!("`{name}` keeps its elements from the snapshot, and not those of the .conf; --set or --load changes them")))
    }

    /// Of the parameters that a step `may_assign`, gives back those that the run before had assigned.
    pub(crate) fn restore_assigned(
        &self,
        host: &mut Host,
        may_assign: &BTreeSet<ParameterId>,
    ) -> Result<()> {
        let model = host.settings.model().clone();
        for &parameter in may_assign {
            let (name, assigned) = (&model[parameter].name, self.manifest.assigned.as_ref());
            if assigned.is_none_or(|assigned| assigned.contains(name))
                && !self.forgotten.contains(name)
                && let Some(leaves) = self.leaves(&model, parameter)?
            {
                host.give(parameter, &leaves)
                    .map_err(|why| self.refusal(why))?;
                host.assigned.insert(parameter);
            }
        }
        Ok(())
    }

    /// What a restart's steps are: what it is `given`, and else what the run before was. The model's own
    /// step, if it `has_usual_step`, counts as given. Each change goes to `differences`.
    pub(crate) fn step_options(
        &self,
        given: &StepOptions,
        has_usual_step: bool,
        differences: &mut Vec<String>,
    ) -> StepOptions {
        let Some(before) = &self.manifest.steps else {
            return given.clone();
        };
        let mut now = given.clone();
        if !has_usual_step {
            now.step = now.step.or(before.step.clone());
        }
        let bare = |list: &Option<String>| {
            list.as_deref()
                .unwrap_or("step")
                .replace(char::is_whitespace, "")
        };
        let is_same_step = bare(&now.step) == bare(&before.step);
        if is_same_step {
            now.time_step = now.time_step.or(before.time_step.clone());
            let is_new = |(input, _): &&(String, String)| {
                given.feeds.iter().all(|(other, _)| other != input)
                    && !self.forgotten.contains(input)
            };
            now.feeds
                .splice(..0, before.feeds.iter().filter(is_new).cloned());
        }
        let sorted = |options: &StepOptions| BTreeSet::from_iter(options.feeds.clone());
        if !is_same_step || now.time_step != before.time_step || sorted(&now) != sorted(before) {
            differences.push(format!(
                "the run before had {before}, and this one has {now}"
            ));
        } else if now != *given {
            differences.push(format!("as in the run before, this one has {now}"));
        }
        now
    }

    /// How the model and the parameters that a host now has differ from those of the run before.
    pub(crate) fn differences(&self, host: &mut Host) -> Vec<String> {
        let (model, mut found) = (host.settings.model().clone(), Vec::new());
        // The hash also changes with the precision.
        let has_changed = self.has_precision_of(&model)
            && self.manifest.model_hash != capture::model_hash(&model);
        if has_changed && self.manifest.steps.is_none() {
            found.push(
                "the model, or the version of Alfven, has changed since the snapshot was taken"
                    .to_owned(),
            );
        } else if has_changed {
            found.push("the model has changed since the snapshot was taken".to_owned());
        }
        let arrays = self.manifest.arrays.iter().filter(|entry| {
            !entry.previous && ArrayId::named(&model, model.spelt_in_full(&entry.name)).is_none()
        });
        let gone = self
            .manifest
            .given
            .iter()
            .filter(|name| ParameterId::named(&model, model.spelt_in_full(name)).is_none());
        found.extend(
            gone.chain(arrays.map(|entry| &entry.name))
                .map(|name| format!("the snapshot has `{name}`, which the model lacks")),
        );

        // A manifest has a built-in parameter only if it was given. The others follow from those.
        let mut before = Settings::new(model.clone());
        for parameter in ParameterId::all(&model) {
            let _told_below = self
                .leaves(&model, parameter)
                .map(|leaves| leaves.map(|leaves| before.give(parameter, &leaves)));
        }
        for parameter in ParameterId::all(&model) {
            let (declared, is_given) = (
                &model[parameter],
                host.settings.is_given(Item::Parameter(parameter)),
            );
            let saved = self.saved(&model, parameter).cloned();
            if Grid::is_from_decomposition(&declared.name) || (saved.is_none() && !is_given) {
                continue;
            }
            let [then, now] = [
                saved.or_else(|| json_of(&mut before, parameter)),
                json_of(&mut host.settings, parameter),
            ];
            if then != now && !self.is_rounding(&model, [then.as_ref(), now.as_ref()]) {
                let [then, now] = [then, now].map(|value| {
                    value
                        .as_ref()
                        .map_or("not set".to_owned(), manifest::to_conf)
                });
                found.push(format!(
                    "`{}` is {now}, and was {then} in the run before",
                    declared.name
                ));
            }
        }
        found
    }

    /// Whether some settings make the physics of the run before, as far as parameters do.
    pub(crate) fn has_parameters_of(&self, settings: &mut Settings) -> bool {
        let model = settings.model().clone();
        ParameterId::all(&model).all(|parameter| {
            let name = &model[parameter].name;
            match self.saved(&model, parameter) {
                _ if MODEL_SCHEDULE.contains(&&**name) || Grid::is_from_decomposition(name) => true,
                Some(saved) => json_of(settings, parameter).as_ref() == Some(saved),
                None => !settings.is_given(Item::Parameter(parameter)),
            }
        })
    }

    /// The names of the arrays, profiles and outputs that it holds.
    pub(crate) fn arrays(&self) -> impl Iterator<Item = &str> {
        self.manifest.arrays.iter().map(|entry| entry.name.as_str())
    }
}
