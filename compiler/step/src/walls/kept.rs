//! Finds the fields whose ghosts are *state*: they carry information from one step to the next, as the interior does.
//!
//! That is so exactly when what a ghost held before a refresh can be read after it. A condition may read it before
//! setting it, or leave it as it is, or a kernel may read it without a refresh. The answer holds for every `BoundConds`
//! of the model and for any values of the parameters that can change, since one refresh may keep what another has set.

use alfven_ir::{
    ArrayKind, Binary, Body, Bounds, Command, FieldId, FieldUse, Footprint, Inst, Model, Op, Place,
    Source, Type, Unary, Value, passes,
};

use super::facts::{Fixed, accesses};
use crate::variant::{LaunchRole, in_role, loaded_elsewhere};
use crate::{Grid, axis_of};

/// With more tests than this, a set of guards is not searched for a case that it leaves out.
const MOST_TESTS: usize = 10;

/// For each field, whether its ghosts are state.
pub(crate) fn kept_ghosts(model: &Model, grid: &Grid, fixed: &Fixed) -> Vec<bool> {
    let flat = grid.ghosts().map(|layers| layers == 0);
    // The faces at which a condition governs a field, and yet stores nothing on this grid.
    let mut left = Vec::new();
    let faces_of = |bounds: &Bounds| -> Vec<([i32; 3], Body)> {
        let each = bounds
            .conditions
            .iter()
            .flat_map(|&(faces, kernel)| faces.normals().map(move |normal| (normal, kernel)));
        each.filter(|&(normal, _)| !flat[axis_of(normal)])
            .map(|(normal, kernel)| {
                let body = in_role(
                    model,
                    &model[kernel].body,
                    LaunchRole::Condition(normal),
                    flat,
                );
                let code = fixed.at_face(&body, normal);
                let stored = stored_fields(&code);
                left.extend(
                    stored_fields(&body)
                        .into_iter()
                        .filter(|field| !stored.contains(field))
                        .map(|field| (field, normal)),
                );
                (normal, code)
            })
            .collect()
    };
    let all: Vec<_> = model.bounds.iter().map(faces_of).collect();
    let seen = seen_layers(model, all.iter().flatten());
    let mut is_kept = vec![false; FieldId::stored(model).len()];
    let is_seen = |&(field, normal): &(FieldId, [i32; 3])| {
        seen[field.index()][axis_of(normal)][usize::from(normal[axis_of(normal)] > 0)] > 0
    };
    let left = left.into_iter().filter(is_seen).map(|(field, _)| field);
    for field in left.chain(read_unrefreshed(model)) {
        is_kept[field.index()] = true;
    }
    for (bounds, faces) in model.bounds.iter().zip(&all) {
        for (normal, code) in faces {
            let mut keep = |field: FieldId| is_kept[field.index()] = true;
            note_old_values(code, *normal, grid, &seen, &mut keep);
            // Beside another face, a condition reads the other field's ghosts, which nothing may have set.
            for field in read_for_others(code, *normal) {
                let is_set_at = |face: [i32; 3]| {
                    let (axis, is_high) = (axis_of(face), face[axis_of(face)] > 0);
                    let governs = |(at, code): &([i32; 3], Body)| {
                        *at == face && stored_fields(code).contains(&field)
                    };
                    flat[axis]
                        || face[axis] * normal[axis] != 0
                        || bounds.periodic.has(axis, is_high)
                        || faces.iter().any(governs)
                };
                if !model[field].communicated
                    || !alfven_ir::Faces(0b11_1111).normals().all(is_set_at)
                {
                    keep(field);
                }
            }
        }
    }
    is_kept
}

/// The fields whose ghosts a call in some `ComputeSteps` may read as they are: by index, or to sum them into the
/// ghosts of a profile. What they hold may date from before that `ComputeSteps` has first been met.
fn read_unrefreshed(model: &Model) -> Vec<FieldId> {
    let has_ghost_sums = (model.kernels.iter()).any(|kernel| !kernel.profile_stencils.is_empty());
    let is_ghost_sum = |op: &Op| matches!(*op, Op::Reduce { target, .. } if has_ghost_sums && matches!(model[target].kind, ArrayKind::Profile(_)));
    let may_read =
        |inst: &Inst| matches!(inst.op, Op::Load(Place::Field(..))) || is_ghost_sum(&inst.op);
    let mut fields = Vec::new();
    for (steps, inst) in model
        .steps
        .iter()
        .flat_map(|steps| steps.body.insts.iter().map(move |inst| (steps, inst)))
    {
        let Op::Command {
            command: Command::Call(kernel),
            ref operands,
            ..
        } = inst.op
        else {
            continue;
        };
        if !model[kernel].body.insts.iter().any(may_read) {
            continue;
        }
        let body = passes::rewrite(&model[kernel].body, |b, _, op| match *op {
            Op::Source(Source::Argument(number)) => {
                Some(b.constant(steps.body.constant(*operands.get(number as usize)?)?))
            }
            _ => None,
        });
        fields.extend(loaded_elsewhere(&body));
        let summed = Footprint::of(&passes::keep_effects(&body, is_ghost_sum)).fields;
        let is_unrefreshed = |used: &&FieldUse| used.previous || !model[used.field].communicated;
        fields.extend(summed.iter().filter(is_unrefreshed).map(|used| used.field));
    }
    fields
}

fn stored_fields(code: &Body) -> Vec<FieldId> {
    let stores = |used: &&FieldUse| used.indexed.iter().any(|side| !side.stores.is_empty());
    Footprint::of(code)
        .fields
        .iter()
        .filter(stores)
        .map(|used| used.field)
        .collect()
}

/// The fields from which a condition computes other fields.
fn read_for_others(code: &Body, normal: [i32; 3]) -> Vec<FieldId> {
    let mut read = Vec::new();
    for field in stored_fields(code) {
        let own = super::facts::setting(code, &[field]);
        read.extend(
            accesses(&own, axis_of(normal))
                .map(|access| access.field)
                .filter(|&other| other != field),
        );
    }
    read
}

/// For each field, how many layers of ghosts anything reads beyond each face, by axis and side.
fn seen_layers<'a>(
    model: &Model,
    conditions: impl Iterator<Item = &'a ([i32; 3], Body)>,
) -> Vec<[[u32; 2]; 3]> {
    let (mut seen, all) = (
        vec![[[0; 2]; 3]; FieldId::stored(model).len()],
        [[model.ghost_width; 2]; 3],
    );
    let has_ghost_sums = model
        .kernels
        .iter()
        .any(|kernel| !kernel.profile_stencils.is_empty());
    for kernel in model.kernels.iter().filter(|kernel| !kernel.is_condition) {
        let footprint = Footprint::of(&kernel.body);
        let sums_ghosts = has_ghost_sums
            && footprint
                .reductions
                .iter()
                .any(|used| used.element.is_none());
        for used in &footprint.fields {
            for (axis, layers) in seen[used.field.index()].iter_mut().enumerate() {
                let reach = if sums_ghosts {
                    all[axis]
                } else {
                    used.reach(axis)
                };
                *layers = [0, 1].map(|side| layers[side].max(reach[side]));
            }
        }
    }
    for field in conditions.flat_map(|(normal, code)| read_for_others(code, *normal)) {
        seen[field.index()] = all;
    }
    seen
}

/// Passes to `keep` each field of which one condition reads an old ghost, or may leave one.
fn note_old_values(
    code: &Body,
    normal: [i32; 3],
    grid: &Grid,
    seen: &[[[u32; 2]; 3]],
    keep: &mut impl FnMut(FieldId),
) {
    let axis = axis_of(normal);
    let (ghosts, side) = (grid.region(normal), normal[axis]);
    let ghosts = ghosts.start[axis]..ghosts.end[axis];
    let mut stores: Vec<(FieldId, i32, Value)> = Vec::new();
    let is_set = |stores: &[(FieldId, i32, Value)], field, layer| {
        let there = stores
            .iter()
            .filter(|store| (store.0, store.1) == (field, layer));
        one_always_holds(code, &Vec::from_iter(there.map(|store| store.2)))
    };
    for access in accesses(code, axis) {
        match (
            access.layer.filter(|_| access.is_local == [true; 3]),
            access.stored,
        ) {
            (None, _) => keep(access.field),
            (Some(layer), Some((_, guard))) if !access.is_in_loop => {
                stores.push((access.field, layer, guard))
            }
            (Some(layer), None)
                if ghosts.contains(&layer) && !is_set(&stores, access.field, layer) =>
            {
                keep(access.field)
            }
            _ => {}
        }
    }
    let innermost = if side < 0 {
        ghosts.end - 1
    } else {
        ghosts.start
    };
    for field in stored_fields(code) {
        let layers = seen[field.index()][axis][usize::from(side > 0)] as i32;
        if !(0..layers).all(|depth| is_set(&stores, field, innermost + side * depth)) {
            keep(field);
        }
    }
}

/// Whether one of these guards holds however the tests in them turn out, as with `if` and `else`.
fn one_always_holds(code: &Body, guards: &[Value]) -> bool {
    /// The truth of a guard, where bit n of `case` is that of test n. It adds the tests that it meets.
    fn holds(
        code: &Body,
        guard: Value,
        case: u32,
        tests: &mut Vec<Value>,
        budget: &mut usize,
    ) -> Option<bool> {
        *budget = budget.checked_sub(1)?;
        let mut of = |operand| holds(code, operand, case, tests, budget);
        Some(match code[guard].op {
            Op::Const(truth) => truth.as_bool(),
            Op::Unary(Unary::Not, a) => !of(a)?,
            Op::Binary(Binary::And, a, b) => of(a)? && of(b)?,
            Op::Binary(Binary::Or, a, b) => of(a)? || of(b)?,
            Op::Select(condition, a, b) if code[guard].ty == Type::Bool => match of(condition)? {
                true => of(a)?,
                false => of(b)?,
            },
            _ => {
                let known = tests.iter().position(|&test| test == guard);
                let position = known.unwrap_or(tests.len());
                tests.extend(known.is_none().then_some(guard));
                (position < MOST_TESTS).then(|| case >> position & 1 != 0)?
            }
        })
    }

    let (mut tests, mut case) = (Vec::new(), 0);
    while case < 1 << tests.len().min(MOST_TESTS) {
        if !guards
            .iter()
            .any(|&guard| holds(code, guard, case, &mut tests, &mut 256) == Some(true))
        {
            return false;
        }
        case += 1;
    }
    true
}
