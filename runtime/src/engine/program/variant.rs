//! A kernel under one set of decisions, and its compiled code.

use crate::backend::Prepared;
use crate::halo::Reach;
use alfven_ir::{Body, FieldId, FieldUse, Item, Op, Place, Routine, Scalar, Side, Source};
use std::sync::{Arc, OnceLock};

/// A routine, with what the back end has made of it for each set of wrapped axes.
pub(in crate::engine) struct Code {
    pub routine: Arc<Routine>,
    prepared: [OnceLock<Prepared>; 8],
}

impl Code {
    pub fn new(routine: impl Into<Arc<Routine>>) -> Arc<Self> {
        Arc::new(Code {
            routine: routine.into(),
            prepared: Default::default(),
        })
    }

    pub fn prepared(&self, [x, y, z]: [bool; 3]) -> &OnceLock<Prepared> {
        &self.prepared[usize::from(x) + 2 * usize::from(y) + 4 * usize::from(z)]
    }
}

/// A kernel under one set of decisions.
pub(in crate::engine) struct Variant {
    pub(super) decisions: Vec<Scalar>,
    /// The specialised routine. Its footprint decides refreshes, swaps and reductions.
    pub exact: Arc<Routine>,
    /// What runs: the same, or else the generic routine.
    pub code: Arc<Code>,
    /// The fields that it writes and cannot write in place.
    pub apart: Vec<FieldId>,
    /// Those that it stores to by index, or loads at other vertices.
    pub indexed: Vec<FieldId>,
    pub(super) inputs: Inputs,
}

impl Variant {
    /// Whether the specialised routine is the one that runs.
    pub fn is_specialised(&self) -> bool {
        Arc::ptr_eq(&self.exact, &self.code.routine)
    }

    /// Whether it reaches a field by index, even at its own vertex, or changes an array.
    pub fn indexes_fields_or_stores_arrays(&self) -> bool {
        let footprint = &self.exact.footprint;
        let mut field_sides = footprint.fields.iter().flat_map(|used| &used.indexed);
        let mut array_sides = footprint.arrays.iter().flat_map(|used| &used.indexed);
        field_sides.any(|side| side.any()) || array_sides.any(|side| !side.stores.is_empty())
    }

    /// The ghosts that its taps read.
    pub fn reach(used: &FieldUse) -> Reach {
        Reach::of_offsets(used.taps.iter().copied())
    }
}

/// What some host bodies read.
#[derive(Default)]
pub(super) struct Inputs {
    pub items: Vec<Item>,
    pub random_key: bool,
    pub iteration: bool,
    pub region: bool,
}

impl Inputs {
    pub fn of(bodies: &[&Body]) -> Self {
        let reads = |wanted: fn(Source) -> bool| {
            let mut insts = bodies.iter().flat_map(|body| &body.insts);
            insts.any(|inst| matches!(inst.op, Op::Source(source) if wanted(source)))
        };
        Inputs {
            items: bodies.iter().flat_map(|body| Item::read_by(body)).collect(),
            random_key: reads(|source| source == Source::RandomKey),
            iteration: reads(|source| source == Source::Iteration),
            region: reads(|source| matches!(source, Source::BoxStart(_) | Source::BoxEnd(_))),
        }
    }
}

/// The fields that `exact` writes and whose two buffers `running` needs to be distinct.
pub(super) fn written_apart(exact: &Routine, running: &Routine) -> Vec<FieldId> {
    let taps_after_write = |field| {
        let insts = running.body.insts.iter();
        let mut later = insts.skip_while(
            |inst| !matches!(inst.op, Op::Write { field: written, .. } if written == field),
        );
        later.any(|inst| matches!(inst.op, Op::Tap { field: tapped, .. } if tapped == field))
    };
    let conflicts = |field: &FieldId| {
        let used = &running.footprint.fields[running.footprint.field_position(*field)];
        used.reads_off_centre() || used.indexed[Side::In as usize].any() || taps_after_write(*field)
    };
    let written = exact
        .footprint
        .fields
        .iter()
        .filter(|used| used.write.is_some());
    written.map(|used| used.field).filter(conflicts).collect()
}

/// See [`Variant::indexed`].
pub(super) fn indexed_fields(body: &Body) -> Vec<FieldId> {
    let is_here = |index: [alfven_ir::Value; 3]| {
        (0..3).all(|axis| body[index[usize::from(axis)]].op == Op::Vertex(axis))
    };
    let indexed = body.insts.iter().filter_map(|inst| match inst.op {
        Op::Load(Place::Field(field, _, index)) if !is_here(index) => Some(field),
        Op::Store {
            place: Place::Field(field, ..),
            ..
        } => Some(field),
        _ => None,
    });
    Vec::from_iter(indexed.collect::<std::collections::BTreeSet<_>>())
}
