//! The `ComputeSteps` of a simulation, each made ready to interpret when it is first run.

use std::collections::BTreeSet;
use std::sync::Arc;

use alfven_ir::{
    ArrayId, Body, BoundsId, Command, Item, Model, Op, ParameterId, ParameterKind, Settings,
    Source, Steps, StepsId, Value,
};
use rustc_hash::FxHashMap;

use super::forward;
use super::recorder::{CallSite, Recorder};
use crate::refusal::{Refusal, Result};
use crate::{Target, body_tools};

/// A `ComputeSteps` that is ready to interpret.
pub(super) struct PreparedSteps {
    /// How messages name it.
    pub title: String,
    pub bounds: Option<BoundsId>,
    pub body: Body,
    /// One for each call of a kernel in the body.
    pub callees: FxHashMap<Value, CallSite>,
    /// For each assignment to a parameter, the items that it changes.
    pub changes: FxHashMap<Value, Vec<Item>>,
    /// The profiles to which its kernels, or those of the steps that it runs, apply a stencil. There is no
    /// such list for a `ComputeSteps` that only strings others together.
    pub stencilled: Option<Vec<ArrayId>>,
}

/// By [`StepsId`]: the model's, then those that the host has added.
pub(super) struct Programs {
    all: Vec<(Steps, Option<Arc<PreparedSteps>>)>,
    declared: usize,
}

fn commands(body: &Body) -> impl Iterator<Item = Command> {
    body.insts.iter().filter_map(|inst| match inst.op {
        Op::Command { command, .. } => Some(command),
        _ => None,
    })
}

/// The switches that decide what a step does although they are not set.
fn unset_switches(settings: &Settings, body: &Body) -> Vec<ParameterId> {
    let is_unset = |&parameter: &ParameterId| {
        settings.has_unset_switch(parameter)
            && settings.model()[parameter].kind != ParameterKind::Input
    };
    let steers = |&parameter: &ParameterId| {
        let follows = body_tools::dependents(
            body,
            |_, op| matches!(*op, Op::Source(Source::Parameter(read, _)) if read == parameter),
        );
        body.iter().any(|(value, inst)| match inst.op {
            Op::Loop => follows[value.index() + 1],
            _ => inst.op.guard().is_some_and(|guard| follows[guard.index()]),
        })
    };
    let read = Item::read_by(body)
        .into_iter()
        .filter_map(|item| match item {
            Item::Parameter(parameter) => Some(parameter),
            Item::Array(_) => None,
        });
    read.filter(is_unset).filter(steers).collect()
}

impl Programs {
    pub fn new(model: &Model) -> Self {
        Programs {
            all: model
                .steps
                .iter()
                .map(|steps| (steps.clone(), None))
                .collect(),
            declared: model.steps.len(),
        }
    }

    pub fn add(&mut self, steps: Steps) -> StepsId {
        let known = self.all[self.declared..]
            .iter()
            .position(|(other, _)| *other == steps);
        if known.is_none() {
            self.all.push((steps, None));
        }
        StepsId(known.map_or(self.all.len() - 1, |known| self.declared + known) as u32)
    }

    /// The commands of a `ComputeSteps` and of all that it runs.
    fn reachable(&self, steps: StepsId) -> Vec<Command> {
        let (mut seen, mut pending, mut found) = (BTreeSet::from([steps]), vec![steps], Vec::new());
        while let Some(next) = pending.pop() {
            for command in commands(&self.all[next.index()].0.body) {
                match command {
                    Command::Run(inner) if seen.insert(inner) => pending.push(inner),
                    _ => found.push(command),
                }
            }
        }
        found
    }

    pub fn assigned_by(&self, steps: StepsId) -> BTreeSet<ParameterId> {
        let given = self
            .reachable(steps)
            .into_iter()
            .filter_map(|command| match command {
                Command::Give(parameter) => Some(parameter),
                _ => None,
            });
        given.collect()
    }

    pub fn ready(
        &mut self,
        id: StepsId,
        settings: &Settings,
        recorder: &mut Recorder,
        target: Target,
    ) -> Result<Arc<PreparedSteps>> {
        if let Some(program) = &self.all[id.index()].1 {
            return Ok(program.clone());
        }
        let (steps, model) = (&self.all[id.index()].0, settings.model());
        let title = format!("`{}`", steps.name);
        // On several ranks a reduction passes through the hosts anyway.
        let (body, mut forwarded) = match target.launches_are_dear && !recorder.grid.is_split() {
            true => forward::outputs(model, &steps.body),
            false => (steps.body.clone(), FxHashMap::default()),
        };
        let is_local = body_tools::dependents(&body, |_, op| recorder.differs_between_ranks(op));

        let (mut callees, mut changes) = (FxHashMap::default(), FxHashMap::default());
        let mut calls = 0..;
        for (value, inst) in body.iter() {
            let steering = match &inst.op {
                Op::Command {
                    command: Command::Call(kernel),
                    operands,
                    guard,
                } => {
                    let has_local_arguments =
                        operands.iter().any(|operand| is_local[operand.index()]);
                    let code = calls.next().and_then(|call| forwarded.remove(&call));
                    callees.insert(value, recorder.callee(*kernel, code, has_local_arguments));
                    vec![*guard]
                }
                Op::Command { command, .. } => {
                    if let &Command::Give(parameter) = command {
                        changes.insert(
                            value,
                            settings.with_dependents(&[Item::Parameter(parameter)]),
                        );
                    }
                    inst.op.operands()
                }
                Op::Loop => vec![Value(value.0 + 1)],
                _ => continue,
            };
            if steering.iter().any(|operand| is_local[operand.index()]) {
                return Err(Refusal::new(format!(
                    "{}: what {title} does here depends on a parameter that differs between ranks, such as \
                     `AC_nlocal`, so the ranks would part ways; use one of the whole grid, such as `AC_ngrid`",
                    model.describe(inst.at)
                )));
            }
        }

        for parameter in unset_switches(settings, &body) {
            recorder.warn(format!(
                "{title} reads `{}`, which is not set and so is false, or its enum's first constant",
                model[parameter].name
            ));
        }

        let has_calls = id.index() < self.declared || !callees.is_empty();
        let stencilled = self
            .reachable(id)
            .into_iter()
            .flat_map(|command| match command {
                Command::Call(kernel) => &model[kernel].profile_stencils[..],
                _ => &[],
            });
        let stencilled = has_calls.then(|| stencilled.copied().collect());
        let program = Arc::new(PreparedSteps {
            title,
            bounds: steps.bounds,
            body,
            callees,
            changes,
            stencilled,
        });
        Ok(self.all[id.index()].1.insert(program).clone())
    }
}
