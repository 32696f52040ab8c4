//! Two routines as one, with every operation of both unchanged.
//!
//! ```text
//! write F, w                          write F, w
//! (swap)                       =>     write spare of F, tap F + beta * w
//! write F, previous F + beta * tap F
//! ```

use alfven_ir::{Body, FieldId, Footprint, Inst, Op, Routine, Value, passes};

/// The routine that does `first`, a swap of what it wrote, and `second`, which must tap only centres.
///
/// Its slots are those of `first` and then of `second`. What `second` writes to a field that `first`
/// writes too goes to `spare` of that field.
pub(super) fn join(
    first: &Routine,
    second: &Routine,
    spare: impl Fn(FieldId) -> FieldId,
) -> Routine {
    let mut body = Body::default();
    let mut writes = append(&mut body, &first.body, |op| op);
    let written = |field| {
        writes.iter().find_map(|write| match write.op {
            Op::Write {
                field: other,
                value,
                ..
            } if other == field => Some(value),
            _ => None,
        })
    };
    let slots = first.host.results.len() as u32;
    let later_writes = append(&mut body, &second.body, |op| match op {
        Op::Slot(slot) => Op::Slot(slots + slot),
        // A conversion to the same type is the value itself.
        Op::Tap { field, .. } => written(field).map_or(op, Op::Convert),
        Op::Previous(field) if written(field).is_some() => Op::Tap {
            field,
            offset: [0; 3],
        },
        Op::Write {
            field,
            value,
            guard,
        } if written(field).is_some() => Op::Write {
            field: spare(field),
            value,
            guard,
        },
        op => op,
    });
    // Writes come last, so that a field which is written in place has been read by then.
    writes.extend(later_writes);
    body.insts.extend(writes);
    let body = passes::rewrite(&body, |_, _, _| None);
    let mut host = Body::default();
    append(&mut host, &first.host, |op| op);
    append(&mut host, &second.host, |op| op);
    Routine {
        name: format!("{}_and_{}", first.name, second.name),
        precision: first.precision,
        footprint: Footprint::of(&body),
        host,
        body,
        failure: None,
    }
}

/// Appends a body with each operation adapted, except for its writes, which it returns.
fn append(to: &mut Body, body: &Body, adapt: impl Fn(Op) -> Op) -> Vec<Inst> {
    let (start, mut writes) = (to.insts.len() as u32, Vec::new());
    let moved = |value: Value| Value(start + value.0);
    for inst in &body.insts {
        let mut inst = Inst {
            op: adapt(inst.op.map(moved)),
            ..*inst
        };
        if matches!(inst.op, Op::Write { .. }) {
            writes.push(inst.clone());
            inst.op = Op::Const(false.into());
        }
        to.insts.push(inst);
    }
    to.results.extend(body.results.iter().copied().map(moved));
    writes
}
