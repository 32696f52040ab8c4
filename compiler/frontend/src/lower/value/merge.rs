//! Chooses between two values by a condition that is known only at run time.

use std::rc::Rc;

use alfven_ir::Value;

use super::convert;
use crate::lower::stored::whole;
use crate::lower::{Checked, Lowering, Val};

/// `then` where `condition` holds and `otherwise` elsewhere, in a type that suits both.
pub fn choose(cx: &mut Lowering, condition: Value, then: Val, otherwise: Val) -> Checked {
    if is_same(&then, &otherwise) {
        return Ok(then);
    }
    if let (Val::Stored(stored), _) | (_, Val::Stored(stored)) = (&then, &otherwise)
        && then.ty() == otherwise.ty()
    {
        return Ok(whole::choose_stored(cx, &stored.ty, condition, &then, &otherwise)?.into());
    }
    let (then, otherwise) = convert::unify(cx, then, otherwise)?;
    Ok(select(cx, condition, &then, &otherwise))
}

/// As [`choose`], for values of one type.
pub fn select(cx: &mut Lowering, condition: Value, then: &Val, otherwise: &Val) -> Val {
    cx.report.findings.count_work(then.parts().len() / 8);
    match (then, otherwise) {
        _ if is_same(then, otherwise) => then.clone(),
        (&Val::Scalar(prim, a), &Val::Scalar(_, b)) => {
            Val::Scalar(prim, cx.code.b.select(condition, a, b))
        }
        (Val::Aggregate(ty, a), Val::Aggregate(_, b)) => {
            let parts = a
                .iter()
                .zip(b.iter())
                .map(|(a, b)| select(cx, condition, a, b));
            Val::Aggregate(ty.clone(), parts.collect())
        }
        _ => Val::Poison,
    }
}

/// A quick test that may miss equal aggregates.
pub fn is_same(a: &Val, b: &Val) -> bool {
    match (a, b) {
        (Val::Aggregate(_, a), Val::Aggregate(_, b)) | (Val::Braces(a), Val::Braces(b)) => {
            Rc::ptr_eq(a, b)
        }
        _ => a == b,
    }
}
