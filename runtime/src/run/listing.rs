//! Reads a list of things to run, such as `find_dt, stage(number=0), smooth(T, 0.5)`.

use crate::catalogue::{signature, type_name};
use crate::{Error, Result};
use alfven_conf as conf;
use alfven_ir::{
    self as ir, ArrayId, ArrayKind, BoundsId, Builder, Command, KernelId, Model, Op, ParameterId,
    Scalar, Steps, StepsId, Type,
};
use alfven_step::Host;

/// One thing to run, and the inputs to set before it.
pub(super) struct ListItem {
    pub feeds: Vec<Feed>,
    pub command: Command,
}

/// An input or a parameter, and where its value comes from.
pub(super) struct Feed {
    pub input: ParameterId,
    source: FeedSource,
}

enum FeedSource {
    Values(Vec<Scalar>),
    Parameter(ParameterId),
    Output(ArrayId),
    /// The time at the start of the step, or the number of steps before it.
    Clock(ir::Source, Type),
}

/// The items of a list of `ComputeSteps`, kernels and `BoundConds`.
///
/// In the parentheses after an item, `NAME=VALUE` sets an input or a parameter first, and the other
/// entries are a kernel's arguments.
pub(super) fn items(host: &mut Host, list: &str) -> Result<Vec<ListItem>> {
    let model = host.settings.model().clone();
    let item = |text: &str| {
        let (name, entries) = match text.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((name, inside)) => (name.trim(), split(inside)),
            None => (text, Vec::new()),
        };
        let feeds = entries.iter().filter_map(|entry| entry.split_once('='));
        let feeds = feeds
            .map(|(input, source)| Feed::new(&model, input.trim(), source.trim()))
            .collect::<Result<_>>()?;
        let arguments: Vec<&str> = entries
            .into_iter()
            .filter(|entry| !entry.contains('='))
            .collect();
        Ok(ListItem {
            feeds,
            command: command(host, name, &arguments)?,
        })
    };
    split(list).into_iter().map(item).collect()
}

impl Feed {
    /// `source` is `time`, `step`, an output, a parameter, or a value.
    pub fn new(model: &Model, input: &str, source: &str) -> Result<Self> {
        let output = |name| {
            ArrayId::named(model, name)
                .filter(|&array| matches!(model[array].kind, ArrayKind::Output { .. }))
        };
        let names = || {
            model
                .parameters
                .iter()
                .map(|parameter| &*parameter.name)
                .chain(model.arrays.iter().map(|array| &*array.name))
        };
        let parameter = ParameterId::named(model, input).ok_or_else(|| {
            Error::Invalid(match output(input) {
                Some(_) => format!("`{input}` is an output: only inputs and parameters can be fed"),
                None => format!(
                    "the model has no parameter, input or output `{input}`{}",
                    alfven_text::suggestion(input, names())
                ),
            })
        })?;
        let other = ParameterId::named(model, source).filter(|&other| other != parameter);
        let source = match (other, output(source), source) {
            (Some(other), ..) => FeedSource::Parameter(other),
            (_, Some(output), _) => FeedSource::Output(output),
            (.., "time") => return Feed::of_time(parameter).fitting(model),
            (.., "step") => FeedSource::Clock(ir::Source::Step, Type::Long),
            _ => FeedSource::Values(conf::exact_value(model, &model[parameter].ty, source).map_err(|why| {
                let hint = alfven_text::suggestion(source, model.arrays.iter().map(|array| array.name.as_str()));
                Error::Invalid(format!("`{input}` takes `time`, `step`, an output, a parameter or a value: {why}{hint}"))
            })?),
        };
        Feed {
            input: parameter,
            source,
        }
        .fitting(model)
    }

    pub fn of_time(input: ParameterId) -> Self {
        Feed {
            input,
            source: FeedSource::Clock(ir::Source::Time, Type::F64),
        }
    }

    /// Refuses a source with another number of values than the input has.
    fn fitting(self, model: &Model) -> Result<Self> {
        let given = match &self.source {
            FeedSource::Values(values) => values.len(),
            FeedSource::Parameter(other) => model[*other].ty.leaves().len(),
            FeedSource::Output(output) => {
                let extents = &model[*output].extents;
                extents
                    .results
                    .iter()
                    .map(|&extent| {
                        extents
                            .constant(extent)
                            .map_or(0, |extent| extent.as_i32() as usize)
                    })
                    .product()
            }
            FeedSource::Clock(..) => 1,
        };
        let (name, wanted) = (&model[self.input].name, model[self.input].ty.leaves().len());
        (given == wanted)
            .then_some(self)
            .ok_or_else(|| Error::Invalid(format!("`{name}` takes {wanted} values, not {given}")))
    }

    /// Appends the assignment.
    pub fn give(&self, model: &Model, b: &mut Builder) {
        let always = b.constant(true);
        let leaves = (0..).zip(model[self.input].ty.leaves()).map(|(leaf, ty)| {
            let value = match self.source {
                FeedSource::Values(ref values) => b.constant(values[leaf as usize]),
                FeedSource::Parameter(other) => b.push(
                    Op::Source(ir::Source::Parameter(other, leaf)),
                    model[other].ty.leaves()[leaf as usize],
                ),
                FeedSource::Output(output) => {
                    let index = b.constant(leaf as i32);
                    b.push(
                        Op::Fetch {
                            output,
                            index,
                            wanted: always,
                        },
                        model[output].element,
                    )
                }
                FeedSource::Clock(source, ty) => b.push(Op::Source(source), ty),
            };
            b.convert(value, ty)
        });
        let leaves = leaves.collect();
        b.command(Command::Give(self.input), leaves, always);
    }
}

fn command(host: &mut Host, name: &str, arguments: &[&str]) -> Result<Command> {
    let model = host.settings.model().clone();
    let kernel = KernelId::named(&model, name).filter(|&kernel| !model[kernel].is_condition);
    match (
        StepsId::named(&model, name),
        kernel,
        BoundsId::named(&model, name),
    ) {
        (Some(steps), ..) if arguments.is_empty() => Ok(Command::Run(steps)),
        (_, Some(kernel), _) => {
            let (bounds, origin) = (bounds_of_bare_kernels(&model), model[kernel].origin.clone());
            Ok(Command::Run(host.add_steps(Steps {
                name: name.to_owned(),
                origin,
                bounds,
                body: call(&model, kernel, arguments)?,
            })))
        }
        (None, _, Some(bounds)) if arguments.is_empty() => Ok(Command::Fill(bounds)),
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
    let of_step = StepsId::named(model, "step").and_then(|step| model[step].bounds);
    of_step.or_else(|| BoundsId::all(model).find(|&bounds| !model[bounds].origin.library))
}

/// A call whose arguments are values, or names of parameters and inputs.
fn call(model: &Model, kernel: KernelId, arguments: &[&str]) -> Result<ir::Body> {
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
    let (mut builder, mut results) = (Builder::for_steps(), Vec::new());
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
    let always = builder.constant(true);
    builder.at = declared.origin.at;
    builder.command(Command::Call(kernel), results, always);
    Ok(builder.finish(Vec::new()))
}

/// The pieces between the commas that no bracket encloses.
pub(super) fn split(list: &str) -> Vec<&str> {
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
pub(crate) fn offers(model: &Model) -> String {
    let steps = model
        .steps
        .iter()
        .filter(|steps| !ir::is_internal(&steps.name))
        .map(|steps| steps.name.clone());
    let kernels = model
        .kernels
        .iter()
        .filter(|kernel| !kernel.is_condition && !kernel.origin.library);
    let inputs = model
        .parameters
        .iter()
        .filter(|input| input.kind == ir::ParameterKind::Input && input.name != "AC_shear_delta_y");
    let outputs = model.arrays.iter().filter(|array| {
        matches!(array.kind, ir::ArrayKind::Output { .. }) && !ir::is_internal(&array.name)
    });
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
