//! Splits a routine that is too large for one march into parts, which a block runs one after another.
//!
//! Each part takes a run of the routine's writes and reductions, with all that they need; what two
//! parts share is computed twice. A cut is refused where a later part would read what an earlier one
//! has overwritten: `previous`, or a field that may be updated in place.

use alfven_ir::{FieldId, FieldUse, Footprint, Op, Routine, Value, passes::keep_effects};

/// At most `parts` routines of about equal numbers of taps, whose footprints list the fields in the
/// positions of the original's. `routine` has its reductions numbered.
pub fn split(routine: &Routine, parts: u32) -> Result<Vec<Routine>, &'static str> {
    if parts == 1 {
        return Ok(vec![routine.clone()]);
    }
    let effects: Vec<Value> = routine
        .body
        .iter()
        .filter(|(_, inst)| inst.op.guard().is_some())
        .map(|(value, _)| value)
        .collect();
    if !effects.iter().all(|&effect| {
        matches!(
            routine.body[effect].op,
            Op::Write { .. } | Op::Reduce { .. }
        )
    }) {
        return Err("its stores and prints must stay in order");
    }
    let needs: Vec<Footprint> = effects
        .iter()
        .map(|effect| part(routine, std::slice::from_ref(effect)).footprint)
        .collect();
    let limits: Vec<usize> = (1..=routine.footprint.tap_count()).collect();
    let least =
        limits.partition_point(|&limit| cuts(routine, &needs, limit).len() > parts as usize);
    let starts = cuts(routine, &needs, limits.get(least).copied().unwrap_or(0));
    if starts.len() != parts as usize {
        return Err("it does not fall into that many parts");
    }
    let ends = starts.iter().copied().skip(1).chain([effects.len()]);
    Ok(starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| part(routine, &effects[start..end]))
        .collect())
}

/// The first effect of each part, if a part ends where it can once it would pass `limit` taps.
fn cuts(routine: &Routine, needs: &[Footprint], limit: usize) -> Vec<usize> {
    let mut starts = vec![0];
    let mut taken = rustc_hash::FxHashSet::default();
    for (effect, footprint) in needs.iter().enumerate() {
        let taps = || {
            footprint
                .fields
                .iter()
                .flat_map(|used| used.taps.iter().map(|&tap| (used.field, tap)))
        };
        let new = taps().filter(|tap| !taken.contains(tap)).count();
        if new > 0
            && !taken.is_empty()
            && taken.len() + new > limit
            && can_cut(routine, needs, effect)
        {
            starts.push(effect);
            taken.clear();
        }
        taken.extend(taps());
    }
    starts
}

fn can_cut(routine: &Routine, needs: &[Footprint], at: usize) -> bool {
    let (before, after) = needs.split_at(at);
    routine
        .footprint
        .fields
        .iter()
        .enumerate()
        .all(|(position, whole)| {
            let would_see_it = |used: &FieldUse| {
                used.previous
                    || used.indexed.iter().any(|indexed| indexed.loads)
                    || !used.taps.is_empty() && !whole.reads_off_centre()
            };
            before
                .iter()
                .all(|needs| needs.fields[position].write.is_none())
                || !after
                    .iter()
                    .any(|needs| would_see_it(&needs.fields[position]))
        })
}

fn part(routine: &Routine, effects: &[Value]) -> Routine {
    let body = keep_effects(&routine.body, |op| {
        effects.iter().any(|&effect| routine.body[effect].op == *op)
    });
    with_body(routine, body)
}

/// Other code for a routine, whose footprint lists the fields in the same positions and types.
pub fn with_body(routine: &Routine, body: alfven_ir::Body) -> Routine {
    let mut footprint = Footprint::of(&body);
    let used = |field: FieldId| {
        footprint
            .fields
            .iter()
            .find(|used| used.field == field)
            .cloned()
    };
    footprint.fields = routine
        .footprint
        .fields
        .iter()
        .map(|whole| FieldUse {
            element: whole.element,
            ..used(whole.field).unwrap_or_else(|| FieldUse::none(whole.field, whole.element))
        })
        .collect();
    Routine {
        name: routine.name.clone(),
        precision: routine.precision,
        host: Default::default(),
        body,
        footprint,
        failure: None,
    }
}
