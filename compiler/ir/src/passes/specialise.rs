//! Specialises a kernel on the decisions that the host can take for it.
//!
//! ```text
//! %1 = eq stage, 0                            with %1 true:
//! %5 = select %1, %3, fma(previous T, ..)     write T, %3
//! write T, %5
//! ```
//!
//! The copy no longer reads `previous`, so its footprint is that of this one call.

use super::hoist::{frontier, host_part};
use super::rewrite;
use crate::{Body, Compare, Offset, Op, Scalar, Source, Type, Value};
use std::collections::{BTreeMap, BTreeSet};

/// The uniform values that decide what a kernel does: its conditions and the bounds of its loops.
#[derive(Clone, Debug)]
pub struct Steering {
    values: Vec<Value>,
    /// Computes them on the host. Its results are the *decisions*.
    pub host: Body,
}

impl Steering {
    /// Finds them in a kernel's body.
    pub fn of(body: &Body) -> Self {
        Self::except(body, |_| false)
    }

    /// Finds those that depend on no source which `varies`. The guard of a `Fail` steers even so.
    pub fn except(body: &Body, varies: impl Fn(Source) -> bool) -> Self {
        let uniform = body.uniform_values();
        let (settled, bounds_a_loop) = (settled_values(body, varies), loop_bounds(body, &uniform));
        let steers = |value: &Value| {
            settled[value.index()]
                && (body[*value].ty == Type::Bool || bounds_a_loop[value.index()])
        };
        let mut values: Vec<Value> = frontier(body, &uniform).filter(steers).collect();
        values.extend(body.insts.iter().filter_map(|inst| match inst.op {
            Op::Fail { guard, .. } if uniform[guard.index()] => Some(guard),
            _ => None,
        }));
        values.sort();
        values.dedup();
        Steering {
            host: host_part(body, &uniform, &values),
            values,
        }
    }

    /// The body that these were found in, for launches at which [`Steering::host`] gives `decisions`.
    pub fn specialise(&self, body: &Body, decisions: &[Scalar]) -> Body {
        rewrite(body, |b, value, _| {
            self.values
                .binary_search(&value)
                .ok()
                .map(|index| b.constant(decisions[index]))
        })
    }

    /// For each decision, whether it is open and the code still reads it once the others have been taken.
    pub fn still_read(&self, body: &Body, decisions: &[Option<Scalar>]) -> Vec<bool> {
        // No kernel has so many arguments.
        let stand_in = |index: usize| u32::MAX - index as u32;
        let rest = rewrite(body, |b, value, _| {
            let index = self.values.binary_search(&value).ok()?;
            let open = Op::Source(Source::Argument(stand_in(index)));
            Some(b.push(decisions[index].map_or(open, Op::Const), body[value].ty))
        });
        let read = BTreeSet::from_iter(rest.insts.iter().filter_map(|inst| match inst.op {
            Op::Source(Source::Argument(number)) => Some(number),
            _ => None,
        }));
        Vec::from_iter((0..decisions.len()).map(|index| read.contains(&stand_in(index))))
    }
}

/// For each value, whether it depends on no source that is fleeting or that `varies`.
fn settled_values(body: &Body, varies: impl Fn(Source) -> bool) -> Vec<bool> {
    let mut settled: Vec<bool> = Vec::with_capacity(body.insts.len());
    for inst in &body.insts {
        settled.push(match inst.op {
            Op::Source(source) => !source.is_fleeting() && !varies(source),
            _ => inst.op.all_operands(|operand| settled[operand.index()]),
        });
    }
    settled
}

/// For each value, whether it is an `Int` that a loop starts from or compares with.
fn loop_bounds(body: &Body, uniform: &[bool]) -> Vec<bool> {
    let mut is_bound = vec![false; body.insts.len()];
    for (value, inst, depth) in body.iter_with_depth() {
        if depth > 0
            && !uniform[value.index()]
            && matches!(inst.op, Op::Compare(..) | Op::Carried(_))
        {
            inst.op.for_each_operand(|operand| {
                is_bound[operand.index()] = body[operand].ty == Type::Int
            });
        }
    }
    is_bound
}

/// Fixes each value by which the host chooses among many things, such as the index of a field, to one of its choices.
/// Different values get different choices.
pub fn fix_choices(body: &Body) -> Body {
    const MANY: usize = 8;
    let mut choices: BTreeMap<Value, Vec<Scalar>> = BTreeMap::new();
    for decision in Steering::of(body).values {
        if let Op::Compare(Compare::Eq, chooser, choice) = body[decision].op {
            let known = choices.entry(chooser).or_default();
            known.extend(body.constant(choice));
        }
    }
    choices.retain(|_, choices| choices.len() >= MANY);
    let pick = |(turn, (chooser, choices)): (usize, (Value, Vec<Scalar>))| {
        (chooser, choices[turn % choices.len()])
    };
    let picked = BTreeMap::from_iter(choices.into_iter().enumerate().map(pick));
    rewrite(body, |b, value, _| {
        picked.get(&value).map(|&choice| b.constant(choice))
    })
}

/// Drops the offsets of taps along the axes that have no ghosts.
pub fn flatten_axes(body: &Body, inactive: [bool; 3]) -> Body {
    let flat =
        |offset: Offset| std::array::from_fn(|axis| offset[axis] * i8::from(!inactive[axis]));
    rewrite(body, |b, value, op| match *op {
        Op::Upstream {
            field,
            offset,
            to_ghost,
        } if flat(offset) != [0; 3] => {
            let offset = flat(offset);
            Some(b.push(
                Op::Upstream {
                    field,
                    offset,
                    to_ghost,
                },
                body[value].ty,
            ))
        }
        Op::Tap { field, offset } | Op::Upstream { field, offset, .. } => {
            Some(b.tap(field, flat(offset), body[value].ty))
        }
        _ => None,
    })
}
