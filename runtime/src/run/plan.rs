//! What a step consists of, and taking steps.

use super::conventions::Courant;
use super::{Clock, Run, conventions, listing};
use crate::engine::{Engine, SequenceId};
use crate::{Error, KernelReport, Result};
use alfven_ir::{ArrayId, ArrayKind, BoundsId, Item, KernelId, Model, ParameterId, Scalar, Side};
use std::time::Instant;

/// Where the value of an input comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Values(Vec<Scalar>),
    /// A parameter or an output.
    Variable(Item),
    /// The time at the start of the step.
    Time,
    /// The number of steps before this one.
    Step,
    Courant(Courant),
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    /// A sequence, and the kernels that it calls.
    Run(SequenceId, Vec<KernelId>),
    Fill(BoundsId),
    Give(ParameterId, Source),
}

/// The actions that start a run, and those of each step.
pub(super) struct Plan {
    pub init: Vec<Action>,
    step: Vec<Action>,
    /// What holds the length of a step, once the step is over.
    pub time_step: Option<Item>,
}

/// The parameter or the output of this name.
pub(super) fn variable(model: &Model, name: &str) -> Option<Item> {
    let is_output = |&array: &ArrayId| matches!(model[array].kind, ArrayKind::Output { .. });
    let output = ArrayId::named(model, name)
        .filter(is_output)
        .map(Item::Array);
    ParameterId::named(model, name)
        .map(Item::Parameter)
        .or(output)
}

pub(super) fn require_variable(model: &Model, name: &str) -> Result<Item> {
    variable(model, name).ok_or_else(|| {
        let parameters = model
            .parameters
            .iter()
            .map(|parameter| parameter.name.as_str());
        let hint = alfven_text::suggestion(
            name,
            parameters.chain(model.arrays.iter().map(|array| array.name.as_str())),
        );
        Error::Invalid(format!(
            "the model has no parameter, input or output `{name}`{hint}"
        ))
    })
}

/// The value of a parameter or an output.
pub(super) fn read(engine: &mut Engine, variable: Item) -> Result<Vec<Scalar>> {
    match variable {
        Item::Parameter(parameter) => engine.parameter(parameter),
        Item::Array(output) => {
            let mut values = engine.read_array(output, Side::In)?;
            if engine.model[output].kind == (ArrayKind::Output { global: false }) {
                crate::engine::take_from_first_rank(engine.comm(), &mut values)?;
            }
            Ok(values)
        }
    }
}

impl Plan {
    /// Looks up what `run` names, and fills in the conventions. If `has_own_step`, the caller steps.
    pub fn new(run: &Run, engine: &mut Engine, has_own_step: bool) -> Result<Self> {
        let model = engine.model.clone();
        let mut feeds = Vec::new();
        for (input, source) in &run.feeds {
            feeds.push(listing::assignment(&model, input, source)?);
        }
        conventions::feed_time(engine, &mut feeds);
        let is_fed = |parameter| feeds.iter().any(|&(fed, _)| fed == parameter);
        let step = match &run.step {
            _ if has_own_step => Vec::new(),
            Some(list) => listing::actions(engine, list)?,
            None => conventions::step(engine, is_fed)?,
        };
        let init = listing::actions(
            engine,
            run.init.as_deref().unwrap_or(conventions::init(&model)),
        )?;
        let time_step = match &run.time_step {
            Some(name) => Some(require_variable(&model, name)?),
            None => conventions::time_step(engine, &step, is_fed),
        };
        let plan = Plan {
            init: with_feeds(init, &feeds),
            step: with_feeds(step, &feeds),
            time_step,
        };
        for action in &plan.step {
            match action {
                Action::Give(parameter, _) if !engine.fed.contains(parameter) => {
                    engine.fed.push(*parameter)
                }
                _ => {}
            }
        }
        Ok(plan)
    }

    /// Compiles all that will run in one batch, and checks that it fits the memory.
    pub fn prepare(&self, engine: &mut Engine, with_init: bool) -> Result<()> {
        let init = if with_init { &self.init[..] } else { &[] };
        engine.prepare(&Vec::from_iter(
            sequences(init).chain(sequences(&self.step)),
        ))
    }

    /// Takes up to `count` steps: fewer if the time reaches `until`, or a time step is not finite.
    pub fn advance(
        &self,
        engine: &mut Engine,
        clock: &mut Clock,
        count: u64,
        until: Option<f64>,
    ) -> Result<()> {
        let is_batched = self
            .step
            .iter()
            .all(|action| matches!(action, Action::Run(..)))
            && !matches!(self.time_step, Some(Item::Array(_)));
        if is_batched {
            let dt = self.dt(engine)?;
            clock.advance(0, dt);
            let count = until.map_or(count, |time| clock.steps_to(time).min(count));
            engine.advance(&Vec::from_iter(sequences(&self.step)), count)?;
            clock.advance(count, dt);
            return Ok(());
        }
        one_by_one(clock, count, until, |clock| {
            perform(&self.step, engine, clock)?;
            self.dt(engine)
        })
    }

    fn dt(&self, engine: &mut Engine) -> Result<f64> {
        let values = self
            .time_step
            .map(|variable| read(engine, variable))
            .transpose()?;
        Ok(values
            .and_then(|values| Some(values.first()?.as_f64()))
            .unwrap_or(1.0))
    }

    /// The mean seconds of each call of a step, with the ghosts that it needs, over `steps` steps.
    pub fn time_calls(&self, engine: &mut Engine, clock: Clock, steps: u64) -> Result<Vec<f64>> {
        let mut totals = Vec::new();
        for _ in 0..steps {
            engine.synchronize(None)?;
            engine.call_ends = Some(vec![Instant::now()]);
            let outcome = perform(&self.step, engine, clock);
            let ends = engine.call_ends.take().unwrap_or_default();
            outcome?;
            totals.resize(ends.len() - 1, 0.0);
            for (total, call) in totals.iter_mut().zip(ends.windows(2)) {
                *total += (call[1] - call[0]).as_secs_f64() / steps as f64;
            }
        }
        Ok(totals)
    }

    /// How each call of a step runs.
    pub fn kernel_reports(&self, engine: &Engine) -> Vec<KernelReport> {
        sequences(&self.step)
            .flat_map(|sequence| engine.kernel_reports(sequence))
            .collect()
    }
}

/// As [`Plan::advance`], for a `step` that returns its own length.
pub(super) fn one_by_one(
    clock: &mut Clock,
    count: u64,
    until: Option<f64>,
    mut step: impl FnMut(Clock) -> Result<f64>,
) -> Result<()> {
    for _ in 0..count {
        let dt = step(*clock)?;
        clock.advance(1, dt);
        if !dt.is_finite() || until.is_some_and(|time| clock.steps_to(time) == 0) {
            break;
        }
    }
    Ok(())
}

pub(super) fn perform(actions: &[Action], engine: &mut Engine, clock: Clock) -> Result<()> {
    actions.iter().try_for_each(|action| match action {
        Action::Run(sequence, _) => engine.advance(&[*sequence], 1),
        Action::Fill(bounds) => engine.apply_bounds(*bounds),
        Action::Give(parameter, source) => {
            let values = match source {
                Source::Values(values) => values.clone(),
                Source::Variable(variable) => read(engine, *variable)?,
                Source::Time => vec![clock.time().into()],
                Source::Step => vec![(clock.step() as i64).into()],
                Source::Courant(rule) => vec![rule.time_step(engine)?.into()],
            };
            engine.give(*parameter, &values)
        }
    })
}

fn sequences(actions: &[Action]) -> impl Iterator<Item = SequenceId> {
    actions.iter().filter_map(|action| match action {
        Action::Run(sequence, _) => Some(*sequence),
        _ => None,
    })
}

/// Feeds the inputs before each item, so that one item can compute what the next is fed.
fn with_feeds(actions: Vec<Action>, feeds: &[(ParameterId, Source)]) -> Vec<Action> {
    let mut fed = Vec::new();
    let mut starts_item = true;
    for action in actions {
        if starts_item {
            fed.extend(
                feeds
                    .iter()
                    .cloned()
                    .map(|(parameter, source)| Action::Give(parameter, source)),
            );
        }
        starts_item = !matches!(action, Action::Give(..));
        fed.push(action);
    }
    fed
}
