//! The files `STOP` and `RELOAD`, by which a user steers a run that is under way.

use super::steps::{forget, is_hosted};
use crate::engine::{Engine, parameter_value};
use crate::run::Run;
use crate::run::recipe::Recipe;
use crate::{Communicator, Error, Notice, Result};
use alfven_conf as conf;
use alfven_ir::{ArrayId, Item, Model, ParameterId, ParameterKind, Scalar, Settings};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

const NAMES: [&str; 2] = ["STOP", "RELOAD"];

/// For each of the [`NAMES`], the paths at which to look for it, each with the modification time that was last seen there.
pub(in crate::run) struct Orders([Vec<(PathBuf, Option<SystemTime>)>; 2]);

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Orders {
    /// Watches the run's folder and the working directory, which for Astaroth are the same. A file that exists already counts
    /// only once it is touched again.
    pub fn of(run: &Run, model: &Model) -> Self {
        let listens = is_hosted(model) || run.astaroth_format == Some(true);
        let folders = run.folder().into_iter().chain([Path::new("")]);
        Orders(NAMES.map(|name| {
            let paths = (folders.clone().filter(|_| listens)).map(|folder| folder.join(name));
            Vec::from_iter(paths.map(|path| (path.clone(), changed_at(&path))))
        }))
    }

    /// Whether to stop, and whether to reload. Only the first rank looks.
    pub fn look(&mut self, comm: &Communicator) -> [bool; 2] {
        self.0.each_mut().map(|files| {
            let mut is_touched = false;
            for (path, seen) in files.iter_mut().filter(|_| comm.rank() == 0) {
                let now = changed_at(path).or(*seen);
                is_touched |= std::mem::replace(seen, now) != now;
            }
            is_touched
        })
    }
}

/// Sets the parameters whose values in the `.conf` files have changed, and returns the result of `vet`, the caller's check of
/// the new settings. If anything is wrong it warns and changes nothing, since a typing error must not end the run. Collective.
pub(in crate::run) fn reload<T>(
    engine: &mut Engine,
    recipe: &Recipe,
    vet: impl FnOnce(&mut Settings) -> Result<T>,
) -> Result<Option<T>> {
    let read = |(path, _): &(PathBuf, String)| {
        conf::read(path).map_err(|error| Error::reading(path)(error).to_string())
    };
    let texts = (engine.comm().rank() == 0).then(|| engine.conf_files.iter().map(read).collect());
    let texts: std::result::Result<Vec<String>, String> = engine.comm().broadcast_record(texts)?;
    let paths = engine.conf_files.iter().map(|(path, _)| path.clone());
    let files = texts.map(|texts| Vec::from_iter(paths.zip(texts)));

    let (old, step) = (engine.host.settings.clone(), engine.clock.step());
    let outcome = files.map_err(Error::Invalid).and_then(|files| {
        let news = revise(engine, recipe, &files)?;
        Ok((vet(&mut engine.host.settings)?, files, news))
    });
    let next_step = [(recipe.step, engine.clock.moment(step))];
    let outcome = outcome.and_then(|revised| {
        Error::of_refusals(&engine.survey(&next_step).refusals).map(|()| revised)
    });
    match engine.comm().agree(outcome) {
        Ok((vetted, files, news)) => {
            engine.conf_files = files;
            engine.comm().tell(news);
            Ok(Some(vetted))
        }
        Err(error) => {
            engine.host.settings = old;
            let warning = format!("RELOAD at step {step} changes nothing: {error}");
            engine.comm().tell([Notice::Warning(warning)]);
            Ok(None)
        }
    }
}

/// The settings that these files give by themselves, and their warnings.
fn settings_of(model: &Arc<Model>, files: &[(PathBuf, String)]) -> Result<(Settings, Vec<String>)> {
    let (mut settings, mut warnings) = (Settings::new(model.clone()), Vec::new());
    for (path, text) in files {
        let name = path.display().to_string();
        warnings.extend(conf::apply(&mut settings, text, &name)?);
    }
    Ok((settings, warnings))
}

/// Applies what differs between the old files and `files`, and returns the notices for the user. After an error the settings
/// are partly changed, and the caller must restore them.
fn revise(
    engine: &mut Engine,
    recipe: &Recipe,
    files: &[(PathBuf, String)],
) -> Result<Vec<Notice>> {
    let model = engine.model.clone();
    let (mut before, known) = settings_of(&model, &engine.conf_files)?;
    let (mut after, warnings) = settings_of(&model, files)?;
    let needs_restart = |name: &str| {
        Error::Invalid(format!(
            "`{name}` cannot change during a run; stop it, and restart with --set"
        ))
    };
    for array in ArrayId::all(&model) {
        if after.is_given(Item::Array(array)) && after.contents(array) != before.contents(array) {
            return Err(needs_restart(&model[array].name));
        }
    }

    let (host, mut names, mut is_physics) = (&mut engine.host, Vec::new(), false);
    let fixed = fixed_values(&mut host.settings);
    for parameter in ParameterId::all(&model) {
        let given = |settings: &mut Settings| {
            let is_given = settings.is_given(Item::Parameter(parameter));
            is_given.then(|| parameter_value(settings, parameter).ok())?
        };
        let Some(leaves) = given(&mut after).filter(|new| Some(new) != given(&mut before).as_ref())
        else {
            continue;
        };
        let name = &model[parameter].name;
        if leaves.iter().any(|leaf| leaf.as_f64().is_nan()) {
            return Err(Error::Invalid(format!("`{name}` has become NaN")));
        }
        if name == "AC_start_step" || recipe.assigned.contains(&parameter) {
            return Err(needs_restart(name));
        }
        match model[parameter].kind {
            ParameterKind::RunConstant => host.settings.give(parameter, &leaves)?,
            _ => host.give(parameter, &leaves)?,
        }
        if fixed_values(&mut host.settings) != fixed || host.settings.require_as_compiled().is_err()
        {
            return Err(needs_restart(name));
        }
        is_physics |= !crate::clock::MODEL_SCHEDULE.contains(&&**name);
        names.push(format!("`{name}`"));
    }
    forget(host, !is_physics, true)?;

    let changed = match &names[..] {
        [] => "nothing has changed in the .conf".to_owned(),
        names => format!("new values for {}", names.join(", ")),
    };
    let note = format!("RELOAD at step {}: {changed}", engine.clock.step());
    let warnings = warnings.into_iter().filter(|it| !known.contains(it));
    Ok(Vec::from_iter(
        (warnings.map(Notice::Warning)).chain([Notice::Note(note)]),
    ))
}

/// The values of the `run_const`s that a reload must not change, since the grid and the code depend on them. The model's own
/// reals, such as a viscosity, are not among them: they reach a kernel as arguments, and Astaroth lets them change too.
fn fixed_values(settings: &mut Settings) -> Vec<Option<Vec<Scalar>>> {
    let model = settings.model().clone();
    let is_fixed = |&parameter: &ParameterId| {
        let declared = &model[parameter];
        let is_real = declared.ty.leaves().iter().all(|ty| ty.is_float());
        declared.kind == ParameterKind::RunConstant && (declared.origin.library || !is_real)
    };
    let fixed = ParameterId::all(&model).filter(is_fixed);
    Vec::from_iter(fixed.map(|parameter| parameter_value(settings, parameter).ok()))
}
