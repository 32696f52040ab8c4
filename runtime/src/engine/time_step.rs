//! Finds the parameter, output or constant that holds a model's time step, so that the clock can follow it.

use super::parameter_value;
use alfven_ir::{
    ArrayId, ArrayKind, Body, Builder, Command, DataType, Item, Model, Op, Origin, ParameterId,
    Settings, Source, Steps, StepsId, Value,
};
use alfven_step::Host;
use std::collections::BTreeSet;

const USUAL_NAMES: [&str; 4] = ["AC_dt", "dt", "time_step", "timestep"];

/// Where the time step is read from, after each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeStep {
    Parameter(ParameterId),
    Output(ArrayId),
    /// By its position among the model's constants.
    Constant(usize),
}

impl TimeStep {
    /// The parameter, the output or the constant of this name, if it is a number.
    pub fn named(model: &Model, name: &str) -> Option<Self> {
        let output = ArrayId::named(model, name)
            .filter(|&array| matches!(model[array].kind, ArrayKind::Output { .. }));
        let constant = model
            .constants
            .iter()
            .position(|constant| constant.name == name);
        ParameterId::named(model, name)
            .filter(|&parameter| matches!(model[parameter].ty.leaves()[..], [ty] if ty != alfven_ir::Type::Bool))
            .map(TimeStep::Parameter)
            .or(output.map(TimeStep::Output))
            .or(constant.map(TimeStep::Constant))
    }

    /// The first real with one of the [`USUAL_NAMES`] that has a value, or will get one from the parameters that the
    /// step has `assigned`.
    pub fn usual(settings: &mut Settings, assigned: &BTreeSet<ParameterId>) -> Option<Self> {
        let model = settings.model().clone();
        let assigned = Vec::from_iter(assigned.iter().copied().map(Item::Parameter));
        let assigned = settings.with_dependents(&assigned);
        USUAL_NAMES
            .iter()
            .filter_map(|name| TimeStep::named(&model, name))
            .find(|&candidate| match candidate {
                TimeStep::Output(output) => model[output].element.is_float(),
                TimeStep::Parameter(parameter) => {
                    matches!(model[parameter].ty, DataType::Scalar(ty) if ty.is_float())
                        && (assigned.contains(&Item::Parameter(parameter))
                            || parameter_value(settings, parameter).is_ok())
                }
                TimeStep::Constant(_) => true,
            })
    }

    /// Ends the body of a `ComputeSteps` with the time step as its result.
    pub fn finish(time_step: Option<Self>, model: &Model, mut b: Builder) -> Body {
        let value = match time_step {
            None => return b.finish(Vec::new()),
            Some(TimeStep::Parameter(parameter)) => b.push(
                Op::Source(Source::Parameter(parameter, 0)),
                model[parameter].ty.leaves()[0],
            ),
            Some(TimeStep::Output(output)) => {
                let (index, wanted) = (b.constant(0), b.constant(true));
                b.push(
                    Op::Fetch {
                        output,
                        index,
                        wanted,
                    },
                    model[output].element,
                )
            }
            Some(TimeStep::Constant(position)) => {
                let (mut body, constant) = (b.finish(Vec::new()), &model.constants[position].value);
                let start = body.insts.len() as u32;
                let moved = |value: Value| Value(start + value.0);
                body.insts
                    .extend(constant.insts.iter().map(|inst| alfven_ir::Inst {
                        op: inst.op.map(moved),
                        ..*inst
                    }));
                body.results = vec![moved(constant.results[0])];
                return body;
            }
        };
        b.finish(vec![value])
    }
}

/// A `ComputeSteps` that runs `steps` and gives the time step.
pub(super) fn with_length(host: &mut Host, steps: StepsId) -> StepsId {
    let model = host.settings.model().clone();
    let (assigned, mut b) = (host.assigned_by(steps), Builder::for_steps());
    let always = b.constant(true);
    b.command(Command::Run(steps), Vec::new(), always);
    let body = TimeStep::finish(TimeStep::usual(&mut host.settings, &assigned), &model, b);
    host.add_steps(Steps {
        name: "advance".to_owned(),
        origin: Origin::default(),
        bounds: None,
        body,
    })
}
