//! How each value changes from one lane to the next, so that most indexed accesses need no gather.

use alfven_ir::{Binary, Body, Op, Value};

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

/// The spread of each value of a body.
pub fn spreads(body: &Body) -> Vec<Spread> {
    let mut spreads = vec![Spread::Same; body.insts.len()];
    // A carried value counts as the same in all lanes until that proves false.
    loop {
        let mut changed = false;
        let mut opening = 0;
        for (value, inst) in body.iter() {
            let of = |value: Value| spreads[value.index()];
            let spread = match inst.op {
                Op::Loop => {
                    opening = value.index();
                    continue;
                }
                Op::Carried(initial) => {
                    let shape = body.loop_at(opening);
                    let next = body.next_values(&shape)[value.index() - shape.carried.start];
                    of_all([initial, next, Value(shape.carried.start as u32)].map(of))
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
            changed |= std::mem::replace(&mut spreads[value.index()], spread) != spread;
        }
        if !changed {
            return spreads;
        }
    }
}

fn of_all(operands: impl IntoIterator<Item = Spread>) -> Spread {
    if operands.into_iter().all(|spread| spread == Spread::Same) {
        Spread::Same
    } else {
        Spread::Any
    }
}
