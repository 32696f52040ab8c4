//! How each value changes from one lane to the next, so that most indexed accesses need no gather.

use alfven_ir::{Binary, Body, Op, Routine, Value};
use std::ops::Range;

/// How a value changes along x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// Not at all.
    Same,
    /// It rises by one.
    Ramp,
    /// In any way.
    Any,
}

/// How the entry of each reduction changes along x, which decides the form of its tally. One with
/// [`Spread::Any`] has no use for a tally.
pub fn entry_spreads(routine: &Routine) -> Vec<Spread> {
    if routine.footprint.reductions.is_empty() {
        return Vec::new();
    }
    let spreads = spreads(&routine.body);
    let spread = |inst: &alfven_ir::Inst| match inst.op {
        Op::Reduce { index, .. } => Some(spreads[index.index()]),
        _ => None,
    };
    routine.body.insts.iter().filter_map(spread).collect()
}

/// The spread of each value of a body.
pub fn spreads(body: &Body) -> Vec<Spread> {
    let mut spreads = vec![Spread::Same; body.insts.len()];
    let mut position = 0;
    while position < body.insts.len() {
        let extent = body.extent(position);
        position = extent.end;
        // A carried value counts as the same in all lanes until that proves false.
        while update(body, extent.clone(), &mut spreads) && extent.len() > 1 {}
    }
    spreads
}

/// Goes over some instructions once, and says whether a spread changed.
fn update(body: &Body, positions: Range<usize>, spreads: &mut [Spread]) -> bool {
    let (mut changed, mut first_carried, mut next_values) = (false, 0, &[][..]);
    for position in positions {
        let of = |value: Value| spreads[value.index()];
        let spread = match body.insts[position].op {
            Op::Loop => {
                (first_carried, next_values) =
                    (position + 1, body.next_values(&body.loop_at(position)));
                continue;
            }
            Op::Carried(initial) => {
                let next = next_values[position - first_carried];
                of_all([initial, next, Value(first_carried as u32)].map(of))
            }
            Op::Vertex(0) => Spread::Ramp,
            Op::Tap { .. } | Op::Previous(_) | Op::Local { .. } => Spread::Any,
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => match (op, of(a), of(b)) {
                (_, Spread::Ramp, Spread::Same) => Spread::Ramp,
                (Binary::Add, Spread::Same, Spread::Ramp) => Spread::Ramp,
                (_, a, b) => of_all([a, b]),
            },
            ref op => of_all(op.operands().into_iter().map(of)),
        };
        changed |= std::mem::replace(&mut spreads[position], spread) != spread;
    }
    changed
}

fn of_all(operands: impl IntoIterator<Item = Spread>) -> Spread {
    if operands.into_iter().all(|spread| spread == Spread::Same) {
        Spread::Same
    } else {
        Spread::Any
    }
}
