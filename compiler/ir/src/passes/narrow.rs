//! Reads and writes each field in the type of its elements.
//!
//! ```text
//! a: f64 = tap F                  n: f32 = tap F
//!                                 a: f64 = convert n
//! r: f32 = convert (a + 1)   =>   r: f32 = convert (a + 1)
//! w: f64 = convert r
//! write F, w                      write F, r
//! ```
//!
//! It comes after fusion, so the stages of a launch hand each other reals, which have been rounded.

use crate::{Body, FieldId, Inst, Op, Place, Type, Value};
use rustc_hash::FxHashSet;

/// `element` gives the type of each field of a body that reads and writes reals.
pub fn narrow(body: &Body, element: impl Fn(FieldId) -> Type) -> Body {
    // What lies behind such a value belongs to an earlier stage, and would be computed again.
    let staged = FxHashSet::from_iter(body.insts.iter().filter_map(|inst| match inst.op {
        Op::Shifted { value, .. } => Some(value),
        _ => None,
    }));
    let (mut new, mut renamed) = (Body::default(), Vec::<Value>::new());
    let mut has_changed = false;
    for inst in &body.insts {
        let mut push = |op, ty| {
            new.insts.push(Inst {
                op,
                ty,
                at: inst.at,
            });
            Value(new.insts.len() as u32 - 1)
        };
        let mut op = inst.op.map(|operand| renamed[operand.index()]);
        let held = op.field_mut().map(|field| element(*field));
        let mut ty = inst.ty;
        match (held, &inst.op, &mut op) {
            (
                Some(held),
                &(Op::Write { value: wide, .. } | Op::Store { value: wide, .. }),
                Op::Write { value, .. } | Op::Store { value, .. },
            ) if body[wide].ty != held => {
                has_changed = true;
                *value = match body[wide].op {
                    Op::Convert(rounded) if body[rounded].ty == held && !staged.contains(&wide) => {
                        renamed[rounded.index()]
                    }
                    _ => push(Op::Convert(*value), held),
                };
            }
            (
                Some(held),
                Op::Tap { .. } | Op::Upstream { .. } | Op::Previous(_) | Op::Load(Place::Field(..)),
                _,
            ) => ty = held,
            _ => {}
        }
        let mut value = push(op, ty);
        if ty != inst.ty {
            (value, has_changed) = (push(Op::Convert(value), inst.ty), true);
        }
        renamed.push(value);
    }
    if !has_changed {
        return body.clone();
    }
    new.results = Vec::from_iter(body.results.iter().map(|result| renamed[result.index()]));
    super::checked("narrow", super::prune(&new))
}
