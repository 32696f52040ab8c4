//! Keeps the start of a run from replacing the data that the user has loaded.
//!
//! A model's `init` usually lays down a field that the user may want to load instead, and then derives other
//! things from it. So a write to loaded data is left out unless its value follows from those data:
//!
//! ```text
//! write(SPEED, 2000.0)                   write(SPEED, SPEED)           it would replace the data
//! write(SPEED, smooth(SPEED))      =>    write(SPEED, smooth(SPEED))   it works on them
//! write(MODULUS, SPEED * SPEED)          write(MODULUS, SPEED * SPEED)
//! ```

use std::collections::BTreeSet;

use alfven_ir::{ArrayId, Body, FieldId, Model, Op, Place, Side, Source, Type};

use crate::stretch::Call;
use crate::variant::Variant;
use crate::{Shared, Stretch, flow};

/// Something that kernels can read and set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    /// A field.
    Field(FieldId),
    /// An array, a profile or an output.
    Array(ArrayId),
}

impl Data {
    fn name(self, model: &Model) -> &str {
        match self {
            Data::Field(field) => &model[field].name,
            Data::Array(array) => &model[array].name,
        }
    }

    /// What an operation reads or sets.
    fn of(op: &Op) -> Option<Data> {
        match (op, op.place()) {
            (&(Op::Tap { field, .. } | Op::Previous(field) | Op::Write { field, .. }), _)
            | (_, Some(Place::Field(field, ..))) => Some(Data::Field(field)),
            (&(Op::Entry { array, .. } | Op::Reduce { target: array, .. }), _)
            | (_, Some(Place::Array(array, ..))) => Some(Data::Array(array)),
            _ => None,
        }
    }
}

/// What has been loaded, and what has come of it so far.
#[derive(Clone)]
pub(super) struct Loaded {
    lineages: Vec<Lineage>,
    /// For each variant and the positions of the effects that were left out of it, what runs instead.
    guarded: Vec<(Shared<Variant>, Vec<usize>, Shared<Variant>)>,
    pub notes: Vec<String>,
}

#[derive(Clone)]
struct Lineage {
    loaded: Data,
    /// All that follows from it, itself included.
    derived: BTreeSet<Data>,
    /// Whether the host has read some of that, so that any argument may follow from it.
    reaches_host: bool,
}

impl Loaded {
    pub fn new(loaded: Vec<Data>) -> Self {
        let lineage = |loaded| Lineage {
            loaded,
            derived: BTreeSet::from([loaded]),
            reaches_host: false,
        };
        Loaded {
            lineages: loaded.into_iter().map(lineage).collect(),
            guarded: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn note_fetch(&mut self, output: ArrayId) {
        for lineage in &mut self.lineages {
            lineage.reaches_host |= lineage.derived.contains(&Data::Array(output));
        }
    }

    /// The call that takes the place of `call`.
    pub fn guard(&mut self, model: &Model, call: Call, stretch: &mut Stretch) -> Call {
        let (variant, mut left_out) = (&call.variant, Vec::new());
        for lineage in 0..self.lineages.len() {
            let replacing = self.lineages[lineage].follow(&variant.body);
            if !replacing.is_empty() {
                self.note_companions(model, variant, lineage);
            }
            left_out.extend(replacing);
        }
        if left_out.is_empty() {
            return call;
        }
        let known = self
            .guarded
            .iter()
            .position(|(other, same, _)| (other, same) == (variant, &left_out));
        let position = known.unwrap_or_else(|| {
            let guarded = Variant::new(
                variant.kernel,
                variant.role,
                without(&variant.body, &left_out),
            );
            self.guarded
                .push((variant.clone(), left_out, Shared::new(guarded)));
            self.guarded.len() - 1
        });
        let guarded = self.guarded[position].2.clone();
        let value = |source| {
            let position = variant
                .sources
                .iter()
                .position(|other| other == source)
                .expect("no source is added");
            stretch.values[call.values as usize + position]
        };
        let values: Vec<_> = guarded.sources.iter().map(value).collect();
        Call {
            variant: guarded,
            values: stretch.keep(&values),
        }
    }

    /// A kernel may compute other data from the very value that it would have given the loaded ones.
    fn note_companions(&mut self, model: &Model, variant: &Variant, lineage: usize) {
        let is_apart = |data: &Data| {
            self.lineages.iter().all(|other| other.loaded != *data)
                && !self.lineages[lineage].derived.contains(data)
        };
        let set = variant
            .body
            .insts
            .iter()
            .filter(|inst| inst.op.guard().is_some())
            .filter_map(|inst| Data::of(&inst.op));
        let companions: BTreeSet<Data> = set.filter(is_apart).collect();
        let names = Vec::from_iter(
            companions
                .iter()
                .map(|data| format!("`{}`", data.name(model))),
        );
        let note = format!(
            "`{}` would set the loaded `{}`, and also sets {}, which will not follow the loaded data; \
             whatever should follow them belongs in a later kernel",
            model[variant.kernel].name,
            self.lineages[lineage].loaded.name(model),
            names.join(", ")
        );
        if !names.is_empty() && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Lineage {
    /// Adds what a call derives, and returns the positions of its effects that would replace the loaded data.
    fn follow(&mut self, body: &Body) -> Vec<usize> {
        let follows = flow::dependents(body, |_, op| match op {
            Op::Source(Source::Argument(_)) => self.reaches_host,
            _ => {
                op.guard().is_none()
                    && Data::of(op).is_some_and(|data| self.derived.contains(&data))
            }
        });
        let mut replacing = Vec::new();
        for (effect, inst) in body.iter().filter(|(_, inst)| inst.op.guard().is_some()) {
            let Some(data) = Data::of(&inst.op) else {
                continue;
            };
            if follows[effect.index()] {
                self.derived.insert(data);
            } else if data == self.loaded && !changes_only_some(body, &inst.op) {
                replacing.push(effect.index());
            }
        }
        replacing
    }
}

/// Whether an effect sets chosen places and leaves the others as they are, which is work on the data.
fn changes_only_some(body: &Body, op: &Op) -> bool {
    match *op {
        Op::Store {
            place: Place::Field(_, _, index),
            guard,
            ..
        } => {
            body.constant(guard).is_none()
                || (0..3).any(|axis| body[index[usize::from(axis)]].op != Op::Vertex(axis))
        }
        Op::Reduce { finish, .. } => finish == alfven_ir::Finish::AddedToOld,
        _ => false,
    }
}

/// A write that is left out passes the old value on, so that `previous` comes to hold the loaded data too.
fn without(body: &Body, left_out: &[usize]) -> Body {
    let mut body = body.clone();
    for &position in left_out {
        let (at, effect) = (
            body.insts[position].at,
            flow::take_effect(&mut body.insts[position]),
        );
        let guard = flow::push(&mut body, Op::Const(true.into()), Type::Bool, at);
        let mut old = |op, like: alfven_ir::Value| {
            let ty = body[like].ty;
            flow::push(&mut body, op, ty, at)
        };
        let passing = match effect {
            Op::Write { field, value, .. } => Op::Write {
                field,
                value: old(
                    Op::Tap {
                        field,
                        offset: [0; 3],
                    },
                    value,
                ),
                guard,
            },
            Op::Store {
                place: place @ Place::Array(array, Side::Out, index),
                value,
                ..
            } => Op::Store {
                place,
                value: old(Op::Load(Place::Array(array, Side::In, index)), value),
                guard,
            },
            _ => continue,
        };
        flow::push(&mut body, passing, Type::Bool, at);
    }
    flow::tidy(&body)
}
