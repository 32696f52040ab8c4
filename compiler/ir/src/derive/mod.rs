//! From a kernel to the routines that run it.

use crate::passes::{self, Steering};
use crate::{
    ArrayId, Binary, Body, Builder, Call, Faces, KernelId, Model, Op, ParameterId, Place,
    Precision, Routine, Scalar, Side, Source, Type, Value,
};

/// What a kernel is launched for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Its work on interior vertices.
    Interior,
    /// A boundary condition at one face. The fields that it sets are still chosen at each launch.
    Condition {
        /// The outward normal.
        normal: [i32; 3],
        /// The arguments that are constants.
        constants: Vec<Option<Scalar>>,
    },
    /// Only its reductions into this profile, at ghost vertices.
    GhostSums(ArrayId),
}

impl Role {
    /// The role of a boundary condition's call at the face with this normal.
    pub fn condition(call: &Call, normal: [i32; 3]) -> Role {
        let arguments = call.arguments.results.iter();
        let constants = arguments
            .map(|&argument| call.arguments.constant(argument))
            .collect();
        Role::Condition { normal, constants }
    }
}

/// The profiles that `call` reduces into and to which a call of `calls` applies a stencil.
pub fn profiles_with_ghosts(model: &Model, calls: &[Call], call: &Call) -> Vec<ArrayId> {
    let insts = &model[call.kernel].body.insts;
    let is_target = |profile| {
        insts
            .iter()
            .any(|inst| matches!(inst.op, Op::Reduce { target, .. } if target == profile))
    };
    let has_stencil = |profile| {
        calls
            .iter()
            .any(|call| model[call.kernel].profile_stencils.contains(&profile))
    };
    ArrayId::all(model)
        .filter(|&profile| has_stencil(profile) && is_target(profile))
        .collect()
}

/// The outward normals of a set of faces.
pub fn normals(faces: Faces) -> impl Iterator<Item = [i32; 3]> {
    let all = (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]);
    all.filter(move |&(axis, sign)| faces.has(axis, sign > 0))
        .map(|(axis, sign)| std::array::from_fn(|other| if other == axis { sign } else { 0 }))
}

/// A kernel in one role, ready to be specialised.
#[derive(Clone, Debug)]
pub struct Derivation {
    name: String,
    precision: Precision,
    body: Body,
    steering: Steering,
}

impl Derivation {
    /// `flat` names the axes without ghosts. No decision depends on a source that `varies`, which is
    /// how all ranks come to the same footprint.
    pub fn new(
        model: &Model,
        kernel: KernelId,
        role: &Role,
        flat: [bool; 3],
        varies: impl Fn(Source) -> bool,
    ) -> Self {
        let mut body = model[kernel].body.clone();
        if flat.contains(&true) {
            body = passes::flatten_axes(&body, flat);
        }
        if let Role::Condition { normal, constants } = role {
            body = passes::rewrite(&body, |b, _, op| match *op {
                Op::Source(Source::Normal(axis)) => Some(b.constant(normal[usize::from(axis)])),
                Op::Source(Source::Argument(index)) => Some(b.constant(constants[index as usize]?)),
                _ => None,
            });
        }
        let body = in_role(model, body, role);
        let varies = |source| matches!(source, Source::Governs(_)) || varies(source);
        Derivation {
            name: model[kernel].name.clone(),
            precision: model.precision,
            steering: Steering::except(&body, varies),
            body,
        }
    }

    /// The kernel's code before it is specialised.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// Computes the decisions on the host.
    pub fn decisions(&self) -> &Body {
        &self.steering.host
    }

    /// The kernel's code for launches with these decisions.
    pub fn specialise(&self, decisions: &[Scalar]) -> Body {
        self.steering.specialise(&self.body, decisions)
    }

    /// The routine for launches with these decisions.
    pub fn routine(&self, decisions: &[Scalar]) -> Routine {
        Routine::new(&self.name, self.precision, &self.specialise(decisions))
    }
}

/// The routine that serves a kernel in this role whatever the parameters, arguments, face and grid.
pub fn generic(model: &Model, kernel: KernelId, role: &Role) -> Routine {
    let body = in_role(model, model[kernel].body.clone(), role);
    Routine::new(&model[kernel].name, model.precision, &body)
}

fn in_role(model: &Model, mut body: Body, role: &Role) -> Body {
    if let Role::GhostSums(profile) = role {
        let is_wanted = |op: &Op| matches!(op, Op::Reduce { target, .. } if target == profile);
        body = keep_effects(&body, is_wanted);
    }
    shadow_overwritten_profiles(model, &mut body);
    if *role == Role::Interior {
        return body;
    }
    // A tap from a ghost vertex could leave the buffer, whereas a load is checked.
    passes::rewrite(&body, |b, value, op| match *op {
        Op::Tap { field, offset } if offset != [0; 3] => {
            let index = [0, 1, 2].map(|axis| moved(b, model, axis, offset[usize::from(axis)]));
            Some(b.load(Place::Field(field, Side::In, index), body[value].ty))
        }
        _ => None,
    })
}

/// The profile whose out buffer `array` is a copy of, if it is none of the model's own arrays. The
/// runtime makes the copy before each call.
pub fn shadowed(model: &Model, array: ArrayId) -> Option<ArrayId> {
    array.0.checked_sub(model.arrays.len() as u32).map(ArrayId)
}

/// Many vertices share an entry of a profile, so a kernel that writes one reads `previous` from a copy.
fn shadow_overwritten_profiles(model: &Model, body: &mut Body) {
    let written: Vec<ArrayId> = body
        .insts
        .iter()
        .filter_map(|inst| match inst.op {
            Op::Store {
                place: Place::Array(array, Side::Out, _),
                ..
            } => Some(array),
            _ => None,
        })
        .collect();
    for inst in &mut body.insts {
        if let Op::Load(Place::Array(array, side @ Side::Out, _)) = &mut inst.op
            && written.contains(array)
        {
            (*array, *side) = (ArrayId(array.0 + model.arrays.len() as u32), Side::In);
        }
    }
}

/// The vertex's index plus `offset`, which counts as 0 along an axis without ghosts.
fn moved(b: &mut Builder, model: &Model, axis: u8, offset: i8) -> Value {
    let index = b.push(Op::Vertex(axis), Type::Int);
    let mut step = b.constant(i32::from(offset));
    if let Some(ghosts) = ParameterId::named(model, "AC_nmin") {
        let ghosts = b.push(
            Op::Source(Source::Parameter(ghosts, axis.into())),
            Type::Int,
        );
        let one = b.constant(1);
        let active = b.binary(Binary::Min, ghosts, one);
        step = b.mul(active, step);
    }
    b.add(index, step)
}

/// The body with only the effects that are wanted, and what they need.
pub fn keep_effects(body: &Body, is_wanted: impl Fn(&Op) -> bool) -> Body {
    let mut body = body.clone();
    for inst in &mut body.insts {
        if inst.op.has_outward_effect() && !is_wanted(&inst.op) {
            inst.op = Op::Const(false.into());
        }
    }
    passes::prune(&body)
}
