//! Keeps the start of a run from replacing the data that the user has loaded.
//!
//! A model's `init` usually lays down a field that the user may want to load instead, and then works on it
//! and derives other things from it. So a write that would replace loaded data is left out, until a call has read them:
//!
//! ```text
//! write(SPEED, 2000.0)                   write(SPEED, SPEED)           it would replace the data
//! write(SPEED, smooth(SPEED))      =>    write(SPEED, smooth(SPEED))   it works on them
//! write(MODULUS, SPEED * SPEED)          write(MODULUS, SPEED * SPEED)
//! ```

use std::collections::BTreeSet;

use alfven_ir::{ArrayId, Body, FieldId, Model, Op, Place, Type};

use crate::stretch::RecordedCall;
use crate::variant::Variant;
use crate::{Shared, Stretch, body_tools};

/// Something that kernels can read and set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loadable {
    /// A field.
    Field(FieldId),
    /// An array, a profile or an output.
    Array(ArrayId),
}

impl Loadable {
    /// As the model spells it.
    pub fn name(self, model: &Model) -> &str {
        match self {
            Loadable::Field(field) => &model[field].name,
            Loadable::Array(array) => &model[array].name,
        }
    }

    /// What an operation reads or sets.
    fn of(op: &Op) -> Option<Loadable> {
        match (op, op.place()) {
            (&(Op::Tap { field, .. } | Op::Previous(field) | Op::Write { field, .. }), _)
            | (&Op::Upstream { field, .. }, _)
            | (_, Some(Place::Field(field, ..))) => Some(Loadable::Field(field)),
            (&(Op::Entry { array, .. } | Op::Reduce { target: array, .. }), _)
            | (_, Some(Place::Array(array, ..))) => Some(Loadable::Array(array)),
            _ => None,
        }
    }
}

/// The data that the user has loaded, and what the calls so far have done with them.
#[derive(Clone)]
pub(super) struct LoadedData {
    all: BTreeSet<Loadable>,
    /// The loaded data that no call has read yet.
    unread: BTreeSet<Loadable>,
    /// For each variant and the positions of the effects that were left out of it, what runs instead.
    guarded: Vec<(Shared<Variant>, Vec<usize>, Shared<Variant>)>,
    pub notes: Vec<String>,
}

impl LoadedData {
    pub fn new(loaded: Vec<Loadable>) -> Self {
        LoadedData {
            all: BTreeSet::from_iter(loaded.iter().copied()),
            unread: BTreeSet::from_iter(loaded),
            guarded: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The call that takes the place of `call`.
    pub fn guard(
        &mut self,
        model: &Model,
        call: RecordedCall,
        stretch: &mut Stretch,
    ) -> RecordedCall {
        let variant = &call.variant;
        let left_out = self.follow(model, variant);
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
        RecordedCall {
            variant: guarded,
            values: stretch.keep(&values),
        }
    }

    /// Notes what a call reads, and returns the positions of its effects that would replace unread data.
    fn follow(&mut self, model: &Model, variant: &Variant) -> Vec<usize> {
        let (body, kernel) = (&variant.body, &model[variant.kernel].name);
        // The loaded data are in the in buffer.
        let read_by = |op: &Op| {
            let is_read = op.guard().is_none() && !matches!(op, Op::Previous(_));
            Loadable::of(op).filter(|data| is_read && self.all.contains(data))
        };
        let read = BTreeSet::from_iter(body.insts.iter().filter_map(|inst| read_by(&inst.op)));
        let follows = body_tools::dependents(body, |_, op| read_by(op).is_some());
        let (mut set, mut following, mut replacing) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for (value, inst) in body.iter() {
            let Some(data) = Loadable::of(&inst.op).filter(|_| inst.op.guard().is_some()) else {
                continue;
            };
            set.insert(data);
            if follows[value.index()] {
                following.insert(data);
            }
            if self.all.contains(&data) && !changes_only_some(body, &inst.op) {
                replacing.push((data, value.index()));
            }
        }
        replacing.retain(|(data, _)| !(read.contains(data) && following.contains(data)));

        let companions = set
            .difference(&self.all)
            .filter(|data| !following.contains(data));
        let companions = Vec::from_iter(companions.map(|data| format!("`{}`", data.name(model))));
        for &(data, _) in &replacing {
            let name = data.name(model);
            let note = match self.unread.contains(&data) {
                true if companions.is_empty() => continue,
                // They may be computed from the very value that it would have given the loaded data.
                true => format!(
                    "`{kernel}` would set the loaded `{name}`, and also sets {}, which will not follow the loaded data; \
                     whatever should follow them belongs in a later kernel",
                    companions.join(", ")
                ),
                false => format!(
                    "`{kernel}` replaces the loaded `{name}`, since an earlier kernel has read it"
                ),
            };
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        replacing.retain(|(data, _)| self.unread.contains(data));
        self.unread.retain(|data| !read.contains(data));
        Vec::from_iter(replacing.into_iter().map(|(_, position)| position))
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

/// A field's write that is left out passes the old value on, so that `previous` comes to hold the loaded data too.
/// A profile's does not, since the swap would lose its loaded ghost entries.
fn without(body: &Body, left_out: &[usize]) -> Body {
    let mut body = body.clone();
    for &position in left_out {
        let at = body.insts[position].at;
        if let Op::Write { field, value, .. } = body_tools::take_effect(&mut body.insts[position]) {
            let (ty, offset) = (body[value].ty, [0; 3]);
            let value = body_tools::push(&mut body, Op::Tap { field, offset }, ty, at);
            let guard = body_tools::push(&mut body, Op::Const(true.into()), Type::Bool, at);
            let passing = Op::Write {
                field,
                value,
                guard,
            };
            body_tools::push(&mut body, passing, Type::Bool, at);
        }
    }
    body_tools::tidy(&body)
}
