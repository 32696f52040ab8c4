//! How far the vertices on a wall are from what their condition would make of them.
//!
//! Conditions are applied before a kernel reads a field, not after one writes it. A step can therefore
//! end with a wall vertex that is not what the model's author has in mind.

use alfven_ir::passes::keep_effects;
use alfven_ir::{
    ArrayId, Binary, Body, Box3, FieldId, Finish, KernelId, Op, Place, Reduction, Type, Unary,
};

use super::{Walls, facts};
use crate::body_tools;

/// A measure of one field at one wall.
pub struct Drift {
    /// The field.
    pub field: FieldId,
    /// The condition.
    pub condition: KernelId,
    /// The outward normal of the wall.
    pub normal: [i32; 3],
    /// It changes no field, and has one reduction: the greatest change that the condition would make.
    pub body: Body,
    /// This rank's part of the wall.
    pub plane: Box3,
}

impl Walls {
    /// A measure for each wall that alters a field.
    pub(crate) fn drifts(&self, field: FieldId) -> Vec<Drift> {
        let altering = self.of_field(field).filter(|(wall, governed)| {
            governed.alters
                && wall.refusal.is_none()
                && !wall.facts.has_effects
                && wall.facts.local == [true; 3]
        });
        let drifts = altering.filter_map(|(wall, _)| {
            let (axis, interior) = (wall.axis(), self.grid.layout.interior_box());
            let mut plane = interior;
            plane.start[axis] = if wall.normal[axis] < 0 {
                0
            } else {
                interior.end[axis]
            };
            plane.end[axis] =
                plane.start[axis] + i32::from(self.grid.touches(axis, wall.normal[axis]));
            let body =
                greatest_change(facts::setting(&wall.variant.body, &[field]), axis, interior)?;
            Some(Drift {
                field,
                condition: wall.variant.kernel,
                normal: wall.normal,
                body,
                plane,
            })
        });
        drifts.collect()
    }
}

/// Replaces the stores of a condition by a reduction over those that hit the interior.
fn greatest_change(mut body: Body, axis: usize, interior: Box3) -> Option<Body> {
    let stores = body
        .iter_with_depth()
        .filter_map(|(_, inst, depth)| match inst.op {
            Op::Store {
                place: place @ Place::Field(_, _, index),
                value,
                guard,
            } if depth == 0 => Some((place, index[axis], value, guard, inst.at)),
            _ => None,
        });
    let stores: Vec<_> = stores.collect();
    let &(_, _, value, _, at) = stores.first()?;
    let real = body[value].ty;
    let mut push = |op, ty| body_tools::push(&mut body, op, ty, at);
    let mut greatest = push(Op::Const(alfven_ir::Scalar::zero(real)), real);
    let [first, end] = [interior.start, interior.end]
        .map(|corner| push(Op::Const(corner[axis].into()), Type::Int));
    for (place, layer, value, mut guard, _) in stores {
        for test in [
            Op::Compare(alfven_ir::Compare::Le, first, layer),
            Op::Compare(alfven_ir::Compare::Lt, layer, end),
        ] {
            let test = push(test, Type::Bool);
            guard = push(Op::Binary(Binary::And, guard, test), Type::Bool);
        }
        let old = push(Op::Load(place), real);
        let change = push(Op::Binary(Binary::Sub, value, old), real);
        let size = push(Op::Unary(Unary::Abs, change), real);
        let larger = push(Op::Binary(Binary::Max, greatest, size), real);
        greatest = push(Op::Select(guard, larger, greatest), real);
    }
    let (index, guard) = (
        push(Op::Const(0.into()), Type::Int),
        push(Op::Const(true.into()), Type::Bool),
    );
    let (kind, target, finish) = (Reduction::Max, ArrayId(0), Finish::Total);
    push(
        Op::Reduce {
            kind,
            target,
            index,
            value: greatest,
            guard,
            finish,
        },
        Type::Bool,
    );
    Some(body_tools::tidy(&keep_effects(&body, |op| {
        matches!(op, Op::Reduce { .. })
    })))
}
