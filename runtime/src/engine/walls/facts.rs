//! What can be learnt about a boundary condition from its code.

use alfven_ir::derive::keep_effects;
use alfven_ir::{
    FieldId, Footprint, Layout, Op, Place, Routine, Scalar, Side, Source, Value, arithmetic,
};

/// What a condition does to one field.
#[derive(Clone, Debug)]
pub(super) struct Governed {
    pub field: FieldId,
    /// The other fields on which its new values depend.
    pub reads: Vec<FieldId>,
    /// Whether it sets interior vertices.
    pub alters: bool,
    /// Whether it sets every ghost layer without looking at what the ghosts held.
    pub overwrites: bool,
}

/// What a condition does at one face.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub governed: Vec<Governed>,
    /// The axes along which each vertex touches only its own index, so that columns are independent.
    pub local: [bool; 3],
    /// Those along which it also does the same at every index, so that it commutes with wrapping.
    pub uniform: [bool; 3],
    /// How many vertices it reads inward from the wall, the boundary vertex included.
    pub depth: i32,
}

impl Facts {
    /// `plane` is the index along the normal `axis` at which the condition is launched.
    pub fn of(
        routine: &Routine,
        slots: &[Scalar],
        layout: &Layout,
        axis: usize,
        plane: i32,
    ) -> Self {
        let known = known_values(routine, slots, axis, plane);
        let interior = layout.ghosts[axis]..layout.ghosts[axis] + layout.interior[axis];
        let alters = |field| {
            routine.body.insts.iter().any(|inst| match inst.op {
                Op::Store {
                    place: Place::Field(stored, Side::In, index),
                    value,
                    ..
                } if stored == field => {
                    let is_kept =
                        routine.body[value].op == Op::Load(Place::Field(field, Side::In, index));
                    !is_kept
                        && known[index[axis].index()]
                            .is_some_and(|index| interior.contains(&index.as_i32()))
                }
                _ => false,
            })
        };
        let layers = plane..plane + layout.ghosts[axis];
        let layer = |index: [Value; 3]| known[index[axis].index()].map(Scalar::as_i32);
        let stored = routine
            .footprint
            .fields
            .iter()
            .filter(|used| !used.indexed[Side::In as usize].stores.is_empty());
        let governed = stored.map(|used| Governed {
            field: used.field,
            reads: reads(routine, used.field),
            alters: alters(used.field),
            overwrites: layers_set(routine, used.field, &layers, layer)
                .is_some_and(|set| layers.clone().all(|layer| set.contains(&layer))),
        });
        let local = [0, 1, 2].map(|along| usize::from(along) == axis || is_local(routine, along));
        let uniform =
            [0, 1, 2].map(|along| local[usize::from(along)] && is_uniform(routine, along));
        let read = routine.body.insts.iter().filter_map(|inst| match inst.op {
            Op::Load(Place::Field(_, _, index)) => layer(index),
            Op::Tap { offset, .. } => Some(plane + i32::from(offset[axis])),
            _ => None,
        });
        let depth_of = |layer: i32| match plane < interior.start {
            true => layer.saturating_sub(interior.start - 1),
            false => interior.end.saturating_sub(layer),
        };
        Facts {
            governed: governed.collect(),
            local,
            uniform,
            depth: read.map(depth_of).fold(0, i32::max),
        }
    }

    pub fn of_field(&self, field: FieldId) -> Option<&Governed> {
        self.governed
            .iter()
            .find(|governed| governed.field == field)
    }
}

/// The values that follow from the slots and from the index along the normal.
fn known_values(
    routine: &Routine,
    slots: &[Scalar],
    axis: usize,
    plane: i32,
) -> Vec<Option<Scalar>> {
    let mut known: Vec<Option<Scalar>> = Vec::new();
    for inst in &routine.body.insts {
        let get = |operand: Value| known[operand.index()];
        known.push(match inst.op {
            Op::Slot(slot) => Some(slots[slot as usize]),
            Op::Vertex(along) => (usize::from(along) == axis).then_some(plane.into()),
            ref op
                if op
                    .operands()
                    .into_iter()
                    .all(|operand| get(operand).is_some()) =>
            {
                arithmetic::evaluate(op, inst.ty, |operand| get(operand).expect("just checked"))
            }
            _ => None,
        });
    }
    known
}

/// The indices along the normal at which a field is always set; or none, if one of this wall's `ghosts`
/// may be read first. The answer does not depend on how thin the subdomain is, so all ranks agree.
fn layers_set(
    routine: &Routine,
    field: FieldId,
    ghosts: &std::ops::Range<i32>,
    layer: impl Fn([Value; 3]) -> Option<i32>,
) -> Option<Vec<i32>> {
    let mut set = Vec::new();
    for inst in &routine.body.insts {
        match inst.op {
            Op::Store {
                place: Place::Field(stored, Side::In, index),
                guard,
                ..
            } if stored == field => {
                let is_uniform = matches!(routine.body[guard].op, Op::Const(_) | Op::Slot(_));
                set.extend(layer(index).filter(|_| is_uniform));
            }
            Op::Load(Place::Field(loaded, _, index)) if loaded == field => {
                layer(index).filter(|layer| !ghosts.contains(layer) || set.contains(layer))?;
            }
            Op::Tap { field: tapped, .. } if tapped == field => return None,
            _ => {}
        }
    }
    Some(set)
}

fn reads(routine: &Routine, field: FieldId) -> Vec<FieldId> {
    let sets_it = |op: &Op| matches!(op, Op::Store { place: Place::Field(stored, ..), .. } if *stored == field);
    let used = Footprint::of(&keep_effects(&routine.body, sets_it))
        .fields
        .into_iter();
    used.map(|used| used.field)
        .filter(|&other| other != field)
        .collect()
}

fn field_index(op: &Op) -> Option<[Value; 3]> {
    match *op {
        Op::Load(Place::Field(_, _, index))
        | Op::Store {
            place: Place::Field(_, _, index),
            ..
        } => Some(index),
        _ => None,
    }
}

fn is_local(routine: &Routine, axis: u8) -> bool {
    let sees_box = routine
        .host
        .insts
        .iter()
        .any(|inst| matches!(inst.op, Op::Source(Source::BoxStart(_) | Source::BoxEnd(_))));
    let mut indices = routine
        .body
        .insts
        .iter()
        .filter_map(|inst| field_index(&inst.op));
    !sees_box && indices.all(|index| routine.body[index[usize::from(axis)]].op == Op::Vertex(axis))
}

/// Whether the index along a local axis serves only to address fields.
fn is_uniform(routine: &Routine, axis: u8) -> bool {
    routine.body.insts.iter().all(|inst| {
        let operands = inst.op.operands().into_iter();
        let uses = operands
            .filter(|&operand| routine.body[operand].op == Op::Vertex(axis))
            .count();
        uses == usize::from(field_index(&inst.op).is_some())
    })
}
