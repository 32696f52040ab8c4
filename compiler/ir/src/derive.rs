//! From a kernel to the routines that run it. The runtime and the build-time generator both go this
//! way, so that the routines built into a program are the ones that it will ask for.

use crate::passes::{self, Steering};
use crate::{
    ArrayId, Binary, Body, Builder, Call, Faces, Item, KernelId, Known, Model, Occasion, Op,
    ParameterId, Place, Precision, Routine, Scalar, SettingError, Settings, Side, Source, Type,
    Value, builtin,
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
    let (index, mut step) = (
        b.push(Op::Vertex(axis), Type::Int),
        b.constant(i32::from(offset)),
    );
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
        if inst.op.guard().is_some() && !is_wanted(&inst.op) {
            inst.op = Op::Const(false.into());
        }
    }
    passes::prune(&body)
}

/// Every routine that a runtime with these settings may ask for: the built-in ones, the generic one
/// of each kernel, and the specialised ones of the calls that the settings decide.
pub fn expected_routines(settings: &mut Settings) -> Vec<Routine> {
    let model = settings.model().clone();
    let mut routines = builtin::all(model.precision);
    let mut add = |routine: Routine| {
        if !routines.contains(&routine) {
            routines.push(routine);
        }
    };
    for kernel in KernelId::all(&model).filter(|&kernel| !model[kernel].is_condition) {
        add(generic(&model, kernel, &Role::Interior));
    }
    for (call, role) in calls_in_roles(&model) {
        add(generic(&model, call.kernel, &role));
        // A fault in the settings is for the run to report, since the host may yet repair it.
        specialised(settings, call, &role)
            .into_iter()
            .flatten()
            .for_each(&mut add);
    }
    routines
}

fn calls_in_roles(model: &Model) -> Vec<(&Call, Role)> {
    let mut calls = Vec::new();
    for steps in &model.steps {
        for call in &steps.calls {
            calls.push((call, Role::Interior));
            let profiles = profiles_with_ghosts(model, &steps.calls, call).into_iter();
            calls.extend(profiles.map(|profile| (call, Role::GhostSums(profile))));
        }
    }
    for (faces, call) in model.bounds.iter().flat_map(|bounds| &bounds.conditions) {
        calls.extend(normals(*faces).map(|normal| (call, Role::condition(call, normal))));
    }
    calls
}

/// The routines of a call's first two iterations, where no decision waits for an input.
fn specialised(
    settings: &mut Settings,
    call: &Call,
    role: &Role,
) -> Result<Vec<Routine>, SettingError> {
    let model = settings.model().clone();
    let flat = flat_axes(settings)?;
    let derivation = Derivation::new(&model, call.kernel, role, flat, |_| false);
    let (mut arguments, mut decisions, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for iteration in 0..2 {
        let occasion = Occasion {
            iteration,
            ..Occasion::default()
        };
        settings.evaluate(&call.arguments, &occasion, &mut arguments)?;
        let occasion = Occasion {
            arguments: &arguments,
            ..occasion
        };
        settings.evaluate(derivation.decisions(), &occasion, &mut decisions)?;
        let waits = |decision: &Known| match decision.unset {
            Some(Item::Parameter(parameter)) => {
                model[parameter].kind == crate::ParameterKind::Input
            }
            _ => false,
        };
        let scalars: Vec<Scalar> = decisions.iter().map(|decision| decision.scalar).collect();
        if !decisions.iter().any(waits) && !seen.contains(&scalars) {
            seen.push(scalars);
        }
    }
    Ok(seen
        .iter()
        .map(|decisions| derivation.routine(decisions))
        .collect())
}

/// The axes that are known to have no ghosts.
fn flat_axes(settings: &mut Settings) -> Result<[bool; 3], SettingError> {
    let Some(ghosts) = ParameterId::named(settings.model(), "AC_nmin") else {
        return Ok([false; 3]);
    };
    let (ghosts, none) = (settings.value(ghosts)?, Known::from(Scalar::from(0)));
    Ok(std::array::from_fn(|axis| ghosts.get(axis) == Some(&none)))
}
