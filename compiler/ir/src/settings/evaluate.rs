//! Evaluates a body on the host, and notes for each value which unset or pending item it depends on.
//!
//! A `select` depends only on its condition and the chosen side, and `false && x` does not depend on `x`. So two
//! defaults may read each other, as the spacing and the length of the grid do, provided that one of them takes another
//! branch.

use super::defaults::unset_value;
use super::{Item, Known, Settings};
use crate::interpreter::{Address, Effect, Interpreter, Machine, Read};
use crate::{
    ArrayId, Binary, Body, Box3, Inst, Op, Place, Scalar, Source, Type, Value, arithmetic,
};

/// What a host body can read besides the settings. See [`Source`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Occasion<'a> {
    /// The kernel's arguments, flattened.
    pub arguments: &'a [Known],
    /// The box that is launched.
    pub region: Box3,
    /// When the launch is.
    pub moment: Moment,
}

/// The values that change by themselves as a simulation goes on. See [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    /// The key of the random numbers.
    pub random_key: i64,
    /// How many times this request has already run the `ComputeSteps`.
    pub iteration: i32,
    /// The steps that have been taken.
    pub step: i64,
    /// The time at the start of the step.
    pub time: f64,
}

/// Why a value cannot be trusted. The later variant outweighs the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Unset(Item),
    /// The item's default has yet to be computed.
    Pending(Item),
}

/// Why a body has no results.
pub(super) enum Blocker {
    /// The item's default must be computed first.
    Needs(Item),
    /// The message of a `Fail` whose guard holds, and depends on nothing unset.
    Refused(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Evaluated {
    pub scalar: Scalar,
    pub gap: Option<Gap>,
}

impl Evaluated {
    fn whole(scalar: impl Into<Scalar>) -> Self {
        Evaluated {
            scalar: scalar.into(),
            gap: None,
        }
    }

    fn lacking(self, gap: Option<Gap>) -> Self {
        Evaluated {
            gap: self.gap.max(gap),
            ..self
        }
    }
}

impl From<Known> for Evaluated {
    fn from(known: Known) -> Self {
        Evaluated::whole(known.scalar).lacking(known.unset.map(Gap::Unset))
    }
}

/// Fills `cells` with one for each instruction.
pub(super) fn run(
    settings: &Settings,
    body: &Body,
    occasion: &Occasion,
    cells: &mut Vec<Evaluated>,
) -> Result<(), Blocker> {
    cells.clear();
    let needs_interpreter = |inst: &Inst| matches!(inst.op, Op::Loop | Op::Local { .. });
    if body.insts.iter().any(needs_interpreter) {
        return interpret(settings, body, occasion, cells);
    }
    for inst in &body.insts {
        let get = |value: Value| cells[value.index()];
        let cell = match inst.op {
            Op::Source(source) => settings.source(source, inst.ty, occasion),
            Op::Entry { array, index } | Op::Load(Place::Array(array, _, index)) => {
                let index = get(index);
                settings
                    .element(array, index.scalar.as_i32(), inst.ty)
                    .lacking(index.gap)
            }
            Op::Select(condition, a, b) => match get(condition) {
                Evaluated {
                    gap: gap @ Some(Gap::Pending(_)),
                    ..
                } => Evaluated { gap, ..get(a) },
                Evaluated { scalar, gap } => get(if scalar.as_bool() { a } else { b }).lacking(gap),
            },
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) if inst.ty == Type::Bool => {
                let decides = |cell: &Evaluated| {
                    cell.gap.is_none() && cell.scalar.as_bool() == (op == Binary::Or)
                };
                let deciding = [get(a), get(b)].into_iter().find(decides);
                deciding.unwrap_or_else(|| compute(&inst.op, inst.ty, cells))
            }
            Op::Fail { ref message, guard } => match get(guard).gap {
                Some(Gap::Pending(needed)) => return Err(Blocker::Needs(needed)),
                None if get(guard).scalar.as_bool() => {
                    return Err(Blocker::Refused(message.clone()));
                }
                _ => get(guard),
            },
            ref op => compute(op, inst.ty, cells),
        };
        cells.push(cell);
    }
    Ok(())
}

fn compute(op: &Op, ty: Type, cells: &[Evaluated]) -> Evaluated {
    let gap = std::cell::Cell::new(None);
    let scalar = arithmetic::evaluate(op, ty, |operand| {
        gap.set(gap.get().max(cells[operand.index()].gap));
        cells[operand.index()].scalar
    });
    Evaluated {
        scalar: scalar.unwrap_or(Scalar::zero(ty)),
        gap: gap.get(),
    }
}

/// Runs the body on the interpreter. Every result then counts as depending on all that the body has read.
fn interpret(
    settings: &Settings,
    body: &Body,
    occasion: &Occasion,
    cells: &mut Vec<Evaluated>,
) -> Result<(), Blocker> {
    // A loop might never end on the stand-in for a value that is pending.
    let mut items = Item::read_by(body).into_iter();
    if let Some(needed) = items.find(|&item| !settings.entry(item).current) {
        return Err(Blocker::Needs(needed));
    }
    let mut host = SettingsMachine {
        settings,
        occasion,
        gap: None,
        refusal: None,
    };
    let mut interpreter = Interpreter::new(body);
    interpreter.run(&mut host);
    if let (Some(message), None) = (host.refusal, host.gap) {
        return Err(Blocker::Refused(message));
    }
    cells.extend(body.iter().map(|(value, _)| Evaluated {
        scalar: interpreter.value(value),
        gap: host.gap,
    }));
    Ok(())
}

/// The settings as the interpreter sees them.
struct SettingsMachine<'a> {
    settings: &'a Settings,
    occasion: &'a Occasion<'a>,
    gap: Option<Gap>,
    refusal: Option<String>,
}

impl Machine for SettingsMachine<'_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        let cell = match what {
            Read::Source(source) => self.settings.source(source, ty, self.occasion),
            Read::Load(Address::Array(array, _, index)) => self.settings.element(array, index, ty),
            _ => Evaluated::whole(Scalar::zero(ty)),
        };
        self.gap = self.gap.max(cell.gap);
        cell.scalar
    }

    fn apply(&mut self, effect: Effect) {
        if let Effect::Fail(message) = effect {
            self.refusal.get_or_insert_with(|| message.to_owned());
        }
    }
}

impl Settings {
    pub(super) fn source(&self, source: Source, ty: Type, occasion: &Occasion) -> Evaluated {
        match source {
            Source::Parameter(parameter, leaf) => {
                self.leaf(Item::Parameter(parameter), leaf as usize, ty)
            }
            Source::Given(parameter) => Evaluated::whole(self.is_given(Item::Parameter(parameter))),
            Source::Argument(index) => occasion.arguments[index as usize].into(),
            Source::BoxStart(axis) => Evaluated::whole(occasion.region.start[usize::from(axis)]),
            Source::BoxEnd(axis) => Evaluated::whole(occasion.region.end[usize::from(axis)]),
            // A boundary condition has its normal built in, and nothing else has one.
            Source::Normal(_) => Evaluated::whole(0),
            Source::RandomKey => Evaluated::whole(occasion.moment.random_key),
            Source::Iteration => Evaluated::whole(occasion.moment.iteration),
            Source::Step => Evaluated::whole(occasion.moment.step),
            Source::Time => Evaluated::whole(occasion.moment.time),
        }
    }

    pub(super) fn element(&self, array: ArrayId, index: i32, ty: Type) -> Evaluated {
        let item = Item::Array(array);
        if !self.is_given(item) && self.model[array].default.is_none() {
            return Evaluated::whole(unset_value(ty)).lacking(Some(Gap::Unset(item)));
        }
        self.leaf(item, usize::try_from(index).unwrap_or(usize::MAX), ty)
    }

    fn leaf(&self, item: Item, index: usize, ty: Type) -> Evaluated {
        let (entry, zero) = (self.entry(item), Evaluated::whole(Scalar::zero(ty)));
        if !entry.current {
            return zero.lacking(Some(Gap::Pending(item)));
        }
        entry.values.get(index).map_or(zero, |&known| known.into())
    }
}
