//! Reads a list of things to run, such as `find_dt, stage(number=0), smooth(T, 0.5)`.

use super::plan::{self, Action, Source};
use crate::engine::Engine;
use crate::{Error, Result};
use alfven_conf as conf;
use alfven_ir::{
    self as ir, BoundsId, Call, DataType, Item, KernelId, Model, Op, ParameterId, StepsId,
};

/// The actions of a list of `ComputeSteps`, kernels and `BoundConds`.
///
/// In the parentheses after an item, `NAME=VALUE` sets an input or a parameter first, and the other
/// entries are a kernel's arguments.
pub(super) fn actions(engine: &mut Engine, list: &str) -> Result<Vec<Action>> {
    let model = engine.model.clone();
    let mut actions = Vec::new();
    for item in split(list) {
        let (name, entries) = match item.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((name, inside)) => (name.trim(), split(inside)),
            None => (item, Vec::new()),
        };
        for (input, source) in entries.iter().filter_map(|entry| entry.split_once('=')) {
            let (parameter, source) = assignment(&model, input.trim(), source.trim())?;
            actions.push(Action::Give(parameter, source));
        }
        let arguments: Vec<&str> = entries
            .into_iter()
            .filter(|entry| !entry.contains('='))
            .collect();
        actions.push(action(engine, name, &arguments)?);
    }
    Ok(actions)
}

/// An input and its source: `time`, `step`, an output, a parameter, or a value.
pub(super) fn assignment(
    model: &Model,
    input: &str,
    source: &str,
) -> Result<(ParameterId, Source)> {
    let Item::Parameter(parameter) = plan::require_variable(model, input)? else {
        return Err(Error::Invalid(format!(
            "`{input}` is an output: only inputs and parameters can be fed"
        )));
    };
    let value = || {
        conf::exact_value(model, &model[parameter].ty, source).map_err(|why| {
            let hint = alfven_text::suggestion(
                source,
                model.arrays.iter().map(|array| array.name.as_str()),
            );
            Error::Invalid(format!(
                "`{input}` takes `time`, `step`, an output, a parameter or a value: {why}{hint}"
            ))
        })
    };
    let other = plan::variable(model, source).filter(|&item| item != Item::Parameter(parameter));
    let source = match (other, source) {
        (Some(variable), _) => Source::Variable(variable),
        (None, "time") => Source::Time,
        (None, "step") => Source::Step,
        (None, _) => Source::Values(value()?),
    };
    Ok((parameter, source))
}

fn action(engine: &mut Engine, name: &str, arguments: &[&str]) -> Result<Action> {
    let model = engine.model.clone();
    let kernel = KernelId::named(&model, name).filter(|&kernel| !model[kernel].is_condition);
    match (
        StepsId::named(&model, name),
        kernel,
        BoundsId::named(&model, name),
    ) {
        (Some(steps), ..) if arguments.is_empty() => Ok(Action::Run(
            steps.into(),
            model[steps].calls.iter().map(|call| call.kernel).collect(),
        )),
        (_, Some(kernel), _) => {
            let sequence = engine.add_sequence(
                bounds_of_bare_kernels(&model),
                vec![call(&model, kernel, arguments)?],
            );
            Ok(Action::Run(sequence, vec![kernel]))
        }
        (None, _, Some(bounds)) if arguments.is_empty() => Ok(Action::Fill(bounds)),
        (None, None, None) => {
            let steps = model.steps.iter().map(|steps| steps.name.as_str());
            let hint = alfven_text::suggestion(
                name,
                steps.chain(model.kernels.iter().map(|kernel| kernel.name.as_str())),
            );
            Err(Error::Invalid(format!(
                "the model has no ComputeSteps or kernel `{name}`{hint}\n{}",
                offers(&model)
            )))
        }
        _ => Err(Error::Invalid(format!(
            "`{name}` takes no arguments; to set an input, write `{name}(INPUT=VALUE)`"
        ))),
    }
}

/// Those of `step`, or else the first that the model itself declares.
fn bounds_of_bare_kernels(model: &Model) -> Option<BoundsId> {
    let of_step = StepsId::named(model, "step").map(|step| model[step].bounds);
    of_step.or_else(|| BoundsId::all(model).find(|&bounds| !model[bounds].origin.library))
}

/// A call whose arguments are values, or names of parameters and inputs.
fn call(model: &Model, kernel: KernelId, arguments: &[&str]) -> Result<Call> {
    let declared = &model[kernel];
    let refuse = |why: String| {
        Error::Invalid(format!(
            "cannot call `{}`: {why}",
            signature(model, declared)
        ))
    };
    if arguments.len() != declared.arguments.len() {
        let (wanted, given) = (declared.arguments.len(), arguments.len());
        return Err(refuse(format!(
            "it takes {wanted} arguments in parentheses, and is given {given}"
        )));
    }
    let (mut builder, mut results) = (ir::Builder::new(), Vec::new());
    for (text, (_, ty)) in arguments.iter().zip(&declared.arguments) {
        let Some(parameter) = ParameterId::named(model, text) else {
            let values = conf::exact_value(model, ty, text).map_err(refuse)?;
            results.extend(values.into_iter().map(|value| builder.constant(value)));
            continue;
        };
        let (from, to) = (model[parameter].ty.leaves(), ty.leaves());
        if from.len() != to.len() {
            return Err(refuse(format!(
                "`{text}` is not of type {}",
                type_name(model, ty)
            )));
        }
        for (leaf, (from, to)) in (0..).zip(from.into_iter().zip(to)) {
            let value = builder.push(Op::Source(ir::Source::Parameter(parameter, leaf)), from);
            results.push(builder.convert(value, to));
        }
    }
    Ok(Call {
        kernel,
        arguments: builder.finish(results),
        at: declared.origin.at,
    })
}

/// The pieces between the commas that no bracket encloses.
fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let pieces = list.split(|letter| {
        depth += i32::from("({[".contains(letter)) - i32::from(")}]".contains(letter));
        letter == ',' && depth == 0
    });
    pieces
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .collect()
}

/// What a model declares for a host to run, set and read.
pub fn offers(model: &Model) -> String {
    let steps = model.steps.iter().map(|steps| steps.name.clone());
    let kernels = model
        .kernels
        .iter()
        .filter(|kernel| !kernel.is_condition && !kernel.origin.library);
    let inputs = model
        .parameters
        .iter()
        .filter(|input| input.kind == ir::ParameterKind::Input && input.name != "AC_shear_delta_y");
    let outputs = model
        .arrays
        .iter()
        .filter(|array| matches!(array.kind, ir::ArrayKind::Output { .. }));
    let rows: [(&str, Vec<String>); 5] = [
        ("ComputeSteps", steps.collect()),
        (
            "kernels",
            kernels.map(|kernel| signature(model, kernel)).collect(),
        ),
        (
            "fields",
            model
                .fields
                .iter()
                .map(|field| field.name.clone())
                .collect(),
        ),
        ("inputs", inputs.map(|input| input.name.clone()).collect()),
        (
            "outputs",
            outputs.map(|output| output.name.clone()).collect(),
        ),
    ];
    let rows = rows.iter().filter(|(_, names)| !names.is_empty());
    let rows: Vec<String> = rows
        .map(|(kind, names)| format!("  {kind:<14}{}", names.join(", ")))
        .collect();
    if rows.is_empty() {
        "  (it declares nothing to run)".to_owned()
    } else {
        rows.join("\n")
    }
}

fn signature(model: &Model, kernel: &ir::Kernel) -> String {
    let arguments = kernel
        .arguments
        .iter()
        .map(|(name, ty)| format!("{} {name}", type_name(model, ty)));
    format!("{}({})", kernel.name, Vec::from_iter(arguments).join(", "))
}

fn type_name(model: &Model, ty: &DataType) -> String {
    match ty {
        DataType::Scalar(ty) if *ty == model.precision.real() => "real".to_owned(),
        DataType::Scalar(ty) => ty.to_string(),
        DataType::Unsigned(ty) => ty.integer_name(true).to_owned(),
        DataType::Enum(id) => model[*id].name.clone(),
        DataType::Field => "Field".to_owned(),
        DataType::Struct(name, _) => name.clone(),
        DataType::Array(element, length) => format!("{}[{length}]", type_name(model, element)),
    }
}
