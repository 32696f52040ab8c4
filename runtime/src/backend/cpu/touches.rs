//! Finds the offsets at which each vertex of a launch reads and writes, which decide its order in a sweep.
//!
//! A tap has its offset written in it. A boundary condition computes its indices instead, but only from the vertex and
//! from values that the host knows. So on the condition's own plane, each index is the vertex's plus a constant.

use super::tiles::Touch;
use crate::backend::Launch;
use alfven_ir::{Binary, Geometry, Op, Place, Routine, Scalar, Side, Type, Value, arithmetic};

/// Further than this from its vertex, an access could overflow an index.
const FURTHEST: i32 = 1 << 20;

/// What is known of a value at all vertices of a launch.
#[derive(Clone, Copy)]
enum KnownValue {
    Same(Scalar),
    /// The index of the vertex along an axis, plus a constant.
    Near(usize, i32),
    Nothing,
}

/// Whether a launch may write the field at a position of its footprint.
pub fn may_write(routine: &Routine, launch: &Launch, field: usize) -> bool {
    let may_hold = |guard| routine.known(guard, launch.slots) != Some(false.into());
    routine.footprint.fields[field].write.is_some_and(may_hold)
}

fn touch(field: usize, side: Side, offsets: [[i32; 2]; 3], writes: bool) -> Touch {
    Touch {
        buffer: 2 * field + side as usize,
        offsets,
        writes,
        images: [false; 3],
    }
}

/// What a launch does to fields other than by index. The number of a buffer is twice the position of its field,
/// plus its side.
pub fn fixed(routine: &Routine, geometry: &Geometry, launch: &Launch) -> Vec<Touch> {
    let (footprint, ghosts) = (&routine.footprint, geometry.layout.ghosts);
    let mut touches = Vec::new();
    for (field, used) in footprint.fields.iter().enumerate() {
        if !used.taps.is_empty() {
            let offsets = [0, 1, 2].map(|axis| {
                let [below, above] = used.reach(axis).map(|reach| reach as i32);
                [-below, above].map(|offset| offset * i32::from(ghosts[axis] > 0))
            });
            touches.push(touch(field, Side::In, offsets, false));
        }
        if may_write(routine, launch, field) {
            touches.push(Touch {
                images: [0, 1, 2].map(|axis| geometry.wrap[axis] && ghosts[axis] > 0),
                ..touch(field, Side::Out, [[0; 2]; 3], true)
            });
        } else if used.previous {
            touches.push(touch(field, Side::Out, [[0; 2]; 3], false));
        }
    }
    touches
}

/// The same with its accesses by index, unless one of those may be anywhere.
pub fn all(routine: &Routine, geometry: &Geometry, launch: &Launch) -> Option<Vec<Touch>> {
    let (footprint, mut touches) = (&routine.footprint, fixed(routine, geometry, launch));
    if !footprint
        .fields
        .iter()
        .any(|used| used.indexed.iter().any(|side| side.any()))
    {
        return Some(touches);
    }

    let (known, region) = (known_values(routine, launch), launch.region);
    for inst in &routine.body.insts {
        let Some(Place::Field(field, side, index)) = inst.op.place() else {
            continue;
        };
        let offset_along = |axis: usize| match known[index[axis].index()] {
            KnownValue::Near(along, offset) if along == axis => Some(offset),
            KnownValue::Same(index) if region.size()[axis] == 1 => {
                index.as_i32().checked_sub(region.start[axis])
            }
            _ => None,
        };
        let is_near = |offset: &i32| (-FURTHEST..FURTHEST).contains(offset);
        let [x, y, z] = [0, 1, 2].map(|axis| offset_along(axis).filter(is_near));
        let offsets = [x?, y?, z?].map(|offset| [offset; 2]);
        let new = touch(
            footprint.field_position(field),
            side,
            offsets,
            inst.op.guard().is_some(),
        );
        let is_alike = |old: &&mut Touch| Touch { offsets, ..**old } == new;
        match touches.iter_mut().find(is_alike) {
            Some(old) => {
                for (ends, [offset, _]) in old.offsets.iter_mut().zip(offsets) {
                    *ends = [ends[0].min(offset), ends[1].max(offset)];
                }
            }
            None => touches.push(new),
        }
    }
    Some(touches)
}

fn known_values(routine: &Routine, launch: &Launch) -> Vec<KnownValue> {
    let mut known: Vec<KnownValue> = Vec::with_capacity(routine.body.insts.len());
    for inst in &routine.body.insts {
        let of = |value: Value| {
            known
                .get(value.index())
                .copied()
                .unwrap_or(KnownValue::Nothing)
        };
        let same = |value: Value| match of(value) {
            KnownValue::Same(scalar) => Some(scalar),
            _ => None,
        };
        let mut is_same = inst.op.is_arithmetic();
        inst.op
            .for_each_operand(|operand| is_same &= same(operand).is_some());
        let new = match inst.op {
            Op::Slot(slot) => KnownValue::Same(launch.slots[slot as usize]),
            Op::Vertex(axis) => match launch.region.size()[usize::from(axis)] {
                1 => KnownValue::Same(launch.region.start[usize::from(axis)].into()),
                _ => KnownValue::Near(axis.into(), 0),
            },
            ref op if is_same => {
                let value =
                    arithmetic::evaluate(op, inst.ty, |operand| same(operand).expect("all are"));
                value.map_or(KnownValue::Nothing, KnownValue::Same)
            }
            Op::Select(condition, a, b) => same(condition).map_or(KnownValue::Nothing, |holds| {
                of(if holds.as_bool() { a } else { b })
            }),
            Op::Binary(op, a, b) if inst.ty == Type::Int => match (op, of(a), of(b)) {
                (Binary::Add, KnownValue::Near(axis, offset), KnownValue::Same(step))
                | (Binary::Add, KnownValue::Same(step), KnownValue::Near(axis, offset)) => {
                    KnownValue::Near(axis, offset.wrapping_add(step.as_i32()))
                }
                (Binary::Sub, KnownValue::Near(axis, offset), KnownValue::Same(step)) => {
                    KnownValue::Near(axis, offset.wrapping_sub(step.as_i32()))
                }
                _ => KnownValue::Nothing,
            },
            _ => KnownValue::Nothing,
        };
        known.push(new);
    }
    known
}
