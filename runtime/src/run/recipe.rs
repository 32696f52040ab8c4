//! Turns the options `--init`, `--step` and `--feed` into two `ComputeSteps`, one that starts the run and one that is a
//! time step. So they run through the same planner as the model's own.

use super::listing::{self, Feed, ListItem};
use super::stock::{self, Import};
use super::{Run, conventions};
use crate::engine::TimeStep;
use crate::snapshot::StepOptions;
use crate::{Error, Result};
use alfven_ir::{Builder, Model, Origin, ParameterId, Steps, StepsId};
use alfven_step::Host;
use std::collections::BTreeSet;

/// The two `ComputeSteps` of a run.
pub(super) struct Recipe {
    pub init: StepsId,
    /// Its result is the time step, if there is one.
    pub step: StepsId,
    pub time_step: Option<TimeStep>,
    /// If the step begins by finding its time step: that part alone, with the time step as its result.
    pub foresight: Option<StepsId>,
    /// The parameters that a step may assign to.
    pub assigned: BTreeSet<ParameterId>,
    /// The parameters that a step, or `init` if it runs, may assign to. Their values are not known before the run.
    pub unsettled: BTreeSet<ParameterId>,
    /// Whether `init` does anything.
    pub has_init: bool,
    /// Whether the model has no `init` although the user has not asked to do without one.
    pub lacks_init: bool,
}

impl Recipe {
    /// Looks up the names in the options, and follows the conventions where they name nothing. Without `options`, the
    /// caller takes the steps. `left_to_host` are the parameters whose values come from an earlier run, and not from
    /// the user.
    pub fn new(
        run: &Run,
        options: Option<&StepOptions>,
        host: &mut Host,
        left_to_host: &BTreeSet<ParameterId>,
        import: Option<&Import>,
    ) -> Result<Self> {
        let model = host.settings.model().clone();
        let feeds = options.map_or(&run.steps.feeds, |options| &options.feeds);
        let mut feeds = feeds
            .iter()
            .map(|(input, source)| Feed::new(&model, input, source))
            .collect::<Result<Vec<_>>>()?;
        let is_free = |host: &mut Host, feeds: &[Feed], name: &str| {
            conventions::is_left_to_host(host, left_to_host, name)
                .filter(|&free| feeds.iter().all(|feed| feed.input != free))
        };
        feeds.extend(is_free(host, &feeds, "AC_current_time").map(Feed::of_time));

        let (step, finds_time_step) = match options.map(|options| &options.step) {
            None => (Vec::new(), false),
            Some(Some(list)) => (listing::items(host, list)?, false),
            Some(None) => {
                conventions::step(host, |host, name| is_free(host, &feeds, name).is_some())?
            }
        };
        let list = match import {
            Some(import) => import.init(&mut host.settings).to_owned(),
            None => stock::init_list(
                &model,
                run.init.as_deref().unwrap_or(conventions::init(&model)),
            )?,
        };
        let mut init = listing::items(host, &list)?;
        let has_init = !init.is_empty();
        let lacks_init = run.init.is_none() && !has_init && options.is_some();
        if run.is_first() || run.restart.is_some() {
            init.extend(listing::items(host, stock::after_init(&model))?);
        }
        let init = add(
            host,
            "--init",
            strung(&model, &init, &feeds).finish(Vec::new()),
        );

        let foresight = finds_time_step.then(|| strung(&model, &step[..1], &feeds));
        let untimed = add(
            host,
            "--step",
            strung(&model, &step, &feeds).finish(Vec::new()),
        );
        let assigned = host.assigned_by(untimed);
        let mut unsettled = assigned.clone();
        if run.restart.is_none() {
            unsettled.extend(host.assigned_by(init));
        }
        let time_step = match options.and_then(|options| options.time_step.as_deref()) {
            Some(name) => {
                Some(TimeStep::named(&model, name).ok_or_else(|| no_time_step(&model, name))?)
            }
            None => TimeStep::usual(&mut host.settings, &unsettled),
        };
        let step = add(
            host,
            "--step",
            TimeStep::finish(
                time_step.filter(|_| options.is_some()),
                &model,
                strung(&model, &step, &feeds),
            ),
        );
        let foresight =
            foresight.map(|b| add(host, "--step", TimeStep::finish(time_step, &model, b)));
        Ok(Recipe {
            foresight,
            init,
            step,
            time_step,
            assigned,
            unsettled,
            has_init,
            lacks_init,
        })
    }
}

/// A `ComputeSteps` that runs the items of a list.
pub(crate) fn steps_of_list(host: &mut Host, list: &str) -> Result<StepsId> {
    let (model, items) = (host.settings.model().clone(), listing::items(host, list)?);
    Ok(add(
        host,
        list,
        strung(&model, &items, &[]).finish(Vec::new()),
    ))
}

fn no_time_step(model: &Model, name: &str) -> Error {
    let parameters = model
        .parameters
        .iter()
        .filter(|parameter| !parameter.origin.library)
        .map(|parameter| &parameter.name);
    let known = parameters
        .chain(model.arrays.iter().map(|array| &array.name))
        .chain(model.constants.iter().map(|constant| &constant.name));
    let hint = alfven_text::suggestion(
        name,
        known.map(String::as_str).filter(|&known| known != name),
    );
    Error::Invalid(format!(
        "the model has no parameter, input, output or `const real` `{name}` that holds one number, to take the time step from{hint}"
    ))
}

fn add(host: &mut Host, name: &str, body: alfven_ir::Body) -> StepsId {
    host.add_steps(Steps {
        name: name.to_owned(),
        origin: Origin::default(),
        bounds: None,
        body,
    })
}

/// The items one after another. The inputs are fed before each, so that one can compute what the next is fed.
fn strung(model: &Model, items: &[ListItem], feeds: &[Feed]) -> Builder {
    let mut b = Builder::for_steps();
    for item in items {
        feeds
            .iter()
            .chain(&item.feeds)
            .for_each(|feed| feed.give(model, &mut b));
        let always = b.constant(true);
        b.command(item.command, Vec::new(), always);
    }
    b
}
