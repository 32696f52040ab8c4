//! Checks that a body keeps the rules of the IR. A flaw is always a bug in Alfven.

use crate::{Binary, Body, Finish, Inst, Op, Place, Type, Unary, Value};
use rustc_hash::FxHashSet;

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("instruction %{} {rule}", at.0)]
pub struct Flaw {
    /// The instruction that breaks it.
    pub at: Value,
    /// What is wrong.
    pub rule: &'static str,
}

/// Finds the first flaw.
pub fn verify(body: &Body) -> Result<(), Flaw> {
    let mut visible = vec![false; body.insts.len()];
    let mut open: Vec<usize> = Vec::new();
    let mut written = FxHashSet::default();
    let is_visible = |visible: &[bool], value: &Value| visible.get(value.index()) == Some(&true);
    for (at, inst) in body.iter() {
        let require = |holds: bool, rule| {
            if holds {
                Ok(())
            } else {
                Err(Flaw { at, rule })
            }
        };
        require(
            inst.op
                .operands()
                .iter()
                .all(|operand| is_visible(&visible, operand)),
            "uses a value that it cannot see",
        )?;
        require(types_agree(body, inst), "has the wrong types")?;
        match &inst.op {
            Op::Loop => {
                let condition = body.insts.get(at.index() + 1);
                require(
                    matches!(
                        condition,
                        Some(Inst {
                            op: Op::Carried(_),
                            ty: Type::Bool,
                            ..
                        })
                    ),
                    "has no condition",
                )?;
                open.push(at.index());
            }
            Op::Carried(initial) => {
                require(
                    open.last()
                        .is_some_and(|&opening| initial.index() < opening),
                    "does not start from outside its loop",
                )?;
                require(
                    matches!(body.insts[at.index() - 1].op, Op::Loop | Op::Carried(_)),
                    "is not at the head of a loop",
                )?;
            }
            Op::Repeat(next) => {
                let shape = body.loop_at(open.pop().ok_or(Flaw {
                    at,
                    rule: "closes no loop",
                })?);
                let carried = body.insts[shape.carried.clone()].iter().map(|inst| inst.ty);
                require(
                    carried.eq(next.iter().map(|&next| body[next].ty)),
                    "does not match the carried values",
                )?;
                visible[shape.carried.end..at.index()].fill(false);
            }
            Op::Write { field, .. } => require(
                open.is_empty() && written.insert(*field),
                "writes in a loop, or again",
            )?,
            Op::Previous(field) => {
                require(!written.contains(field), "reads `previous` after the write")?
            }
            Op::Reduce { .. } => require(open.is_empty(), "reduces in a loop")?,
            _ => {}
        }
        visible[at.index()] =
            inst.op.guard().is_none() && !matches!(inst.op, Op::Loop | Op::Repeat(_));
    }
    if let Some(&opening) = open.first() {
        return Err(Flaw {
            at: Value(opening as u32),
            rule: "is never closed",
        });
    }
    let hidden = body
        .results
        .iter()
        .find(|result| !is_visible(&visible, result));
    hidden.map_or(Ok(()), |&at| {
        Err(Flaw {
            at,
            rule: "is a result, but not visible",
        })
    })
}

fn types_agree(body: &Body, inst: &Inst) -> bool {
    let ty = inst.ty;
    let of = |value: Value| body[value].ty;
    let all_are = |ty: Type, values: &[Value]| values.iter().all(|&value| of(value) == ty);
    let is_indexed = |place: Place| match place {
        Place::Field(_, _, index) => all_are(Type::Int, &index),
        Place::Array(_, _, index) => of(index) == Type::Int,
    };
    let guarded = inst.op.guard().is_none_or(|guard| of(guard) == Type::Bool);
    guarded
        && match inst.op {
            Op::Const(scalar) => scalar.ty() == ty,
            Op::Vertex(axis) => axis < 3 && ty == Type::Int,
            Op::Unary(op, a) => of(a) == ty && unary_accepts(op, ty),
            Op::Binary(op, a, b) => all_are(ty, &[a, b]) && binary_accepts(op, ty),
            Op::Compare(_, a, b) => ty == Type::Bool && of(a) == of(b) && of(a) != Type::Bool,
            Op::Fma(a, b, c) => ty.is_float() && all_are(ty, &[a, b, c]),
            Op::Select(condition, a, b) => of(condition) == Type::Bool && all_are(ty, &[a, b]),
            Op::Reinterpret(a) => of(a) != ty && of(a).bytes() == ty.bytes(),
            Op::Call(function, ref arguments) => {
                ty.is_float() && arguments.len() == function.arity() && all_are(ty, arguments)
            }
            Op::Previous(_) => ty.is_float(),
            // A schedule passes values of any type through taps and writes of its own.
            Op::Tap { .. } | Op::Write { .. } => true,
            Op::Entry { index, .. } => of(index) == Type::Int,
            Op::Load(place) | Op::Store { place, .. } => is_indexed(place),
            Op::Reduce {
                index,
                value,
                finish,
                ..
            } => {
                let finishes = match finish {
                    Finish::Over(operand) | Finish::RootOfTimes(operand) => {
                        of(value).is_float() && of(operand) == of(value)
                    }
                    Finish::Total | Finish::AddedToOld => true,
                };
                finishes && of(index) == Type::Int && of(value) != Type::Bool
            }
            Op::Print { ref arguments, .. } => arguments
                .iter()
                .all(|&argument| !matches!(of(argument), Type::Bool | Type::F32)),
            Op::Carried(initial) => of(initial) == ty,
            Op::Source(_)
            | Op::Slot(_)
            | Op::Convert(_)
            | Op::Fail { .. }
            | Op::Loop
            | Op::Repeat(_) => true,
        }
}

fn unary_accepts(op: Unary, ty: Type) -> bool {
    match op {
        Unary::Neg | Unary::Abs => ty != Type::Bool,
        Unary::Not => !ty.is_float(),
        Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Nearest => ty.is_float(),
    }
}

fn binary_accepts(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Mul | Div | Min | Max => ty != Type::Bool,
        And | Or | Xor => !ty.is_float(),
        Rem | Shl | Shr | ShrLogical => ty.is_integer(),
    }
}
