//! Checks that a body keeps the rules of the IR. A flaw is always a bug in Alfven.

use crate::{Binary, Body, FieldId, Finish, Inst, Op, Place, Type, Unary, Value};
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
    let mut checker = Checker {
        body,
        visible: vec![false; body.insts.len()],
        open: Vec::new(),
        written: FxHashSet::default(),
    };
    for (at, inst) in body.iter() {
        checker.admit(at, inst).map_err(|rule| Flaw { at, rule })?;
    }
    let unclosed = checker.open.first().map(|&at| (at, "is never closed"));
    let hidden = body
        .results
        .iter()
        .find(|&&result| !checker.sees(result) || is_local(body, result));
    match unclosed.or(hidden.map(|&at| (at, "is a result, but not visible"))) {
        Some((at, rule)) => Err(Flaw { at, rule }),
        None => Ok(()),
    }
}

/// The error is the rule that is broken.
type RuleCheck = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> RuleCheck {
    holds.then_some(()).ok_or(rule)
}

/// What the instructions so far allow the next one to do.
struct Checker<'a> {
    body: &'a Body,
    visible: Vec<bool>,
    /// The loops that are not yet closed.
    open: Vec<Value>,
    written: FxHashSet<FieldId>,
}

impl Checker<'_> {
    fn sees(&self, value: Value) -> bool {
        self.visible.get(value.index()) == Some(&true)
    }

    fn admit(&mut self, at: Value, inst: &Inst) -> RuleCheck {
        let sees_operands = inst.op.all_operands(|operand| self.sees(operand));
        require(sees_operands, "uses a value that it cannot see")?;
        require(types_agree(self.body, inst), "has the wrong types")?;
        require(only_moves_halves(self.body, inst), "computes with `F16`")?;
        require(
            names_locals_rightly(self.body, &inst.op),
            "misuses a local array",
        )?;
        self.visible[at.index()] =
            inst.op.guard().is_none() && !matches!(inst.op, Op::Loop | Op::Repeat(_));
        match &inst.op {
            Op::Loop => self.open_loop(at),
            Op::Carried(initial) => self.carry(at, *initial),
            Op::Repeat(next) => self.close_loop(next),
            Op::Write { field, .. } => require(
                self.open.is_empty() && self.written.insert(*field),
                "writes in a loop, or again",
            ),
            Op::Previous(field) => require(
                !self.written.contains(field),
                "reads `previous` after the write",
            ),
            Op::Reduce { .. } => require(self.open.is_empty(), "reduces in a loop"),
            _ => Ok(()),
        }
    }

    fn open_loop(&mut self, at: Value) -> RuleCheck {
        self.open.push(at);
        let is_condition = |inst: &Inst| matches!(inst.op, Op::Carried(_)) && inst.ty == Type::Bool;
        let first = self.body.insts.get(at.index() + 1);
        require(first.is_some_and(is_condition), "has no condition")
    }

    fn carry(&self, at: Value, initial: Value) -> RuleCheck {
        let starts_outside = self.open.last().is_some_and(|&opening| initial < opening);
        require(starts_outside, "does not start from outside its loop")?;
        let is_at_head = matches!(
            self.body.insts[at.index() - 1].op,
            Op::Loop | Op::Carried(_)
        );
        require(is_at_head, "is not at the head of a loop")
    }

    fn close_loop(&mut self, next: &[Value]) -> RuleCheck {
        let opening = self.open.pop().ok_or("closes no loop")?;
        let shape = self.body.loop_at(opening.index());
        self.visible[shape.carried.end..shape.repeat].fill(false);
        let carried = self.body.insts[shape.carried].iter().map(|inst| inst.ty);
        let next = next.iter().map(|&next| self.body[next].ty);
        require(carried.eq(next), "does not match the carried values")
    }
}

fn only_moves_halves(body: &Body, inst: &Inst) -> bool {
    let has_half = inst.ty == Type::F16
        || !inst
            .op
            .all_operands(|operand| body[operand].ty != Type::F16);
    match inst.op {
        _ if !has_half => true,
        Op::Convert(a) => inst.ty.is_float() && body[a].ty.is_float(),
        Op::Const(_) | Op::Slot(_) | Op::Write { .. } => true,
        Op::Tap { .. } | Op::Upstream { .. } | Op::Previous(_) => true,
        ref op => op.place().is_some() && op.local_array().is_none(),
    }
}

fn is_local(body: &Body, value: Value) -> bool {
    matches!(body[value].op, Op::Local { .. })
}

/// A local place names a local array, and nothing else does.
fn names_locals_rightly(body: &Body, op: &Op) -> bool {
    let mut locals = 0;
    op.for_each_operand(|operand| locals += usize::from(is_local(body, operand)));
    match op.local_array() {
        Some(array) => is_local(body, array) && locals == 1,
        None => locals == 0,
    }
}

fn types_agree(body: &Body, inst: &Inst) -> bool {
    let ty = inst.ty;
    let of = |value: Value| body[value].ty;
    let all_are = |ty: Type, values: &[Value]| values.iter().all(|&value| of(value) == ty);
    let is_indexed = |place: Place| match place {
        Place::Field(_, _, index) => all_are(Type::Int, &index),
        Place::Array(_, _, index) | Place::Local(_, index) => of(index) == Type::Int,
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
            Op::Previous(_) | Op::Upstream { .. } => ty.is_float(),
            // A schedule passes values of any type through taps and writes of its own.
            Op::Tap { .. } | Op::Write { .. } => true,
            Op::Entry { index, .. } => of(index) == Type::Int,
            Op::Load(Place::Local(array, _)) if of(array) != ty => false,
            Op::Store {
                place: Place::Local(array, _),
                value,
                ..
            } if of(array) != of(value) => false,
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
            Op::Carried(value) | Op::Shifted { value, .. } => of(value) == ty,
            Op::Fetch { index, wanted, .. } => (of(index), of(wanted)) == (Type::Int, Type::Bool),
            Op::Source(_)
            | Op::Slot(_)
            | Op::Local { .. }
            | Op::Convert(_)
            | Op::Fail { .. }
            | Op::Command { .. }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;

    const TRUE: Value = Value(0);
    const REAL: Value = Value(1);
    const FIELD: FieldId = FieldId(0);

    /// The flaw of these instructions, which follow `TRUE` and `REAL` and so count from 2.
    fn flaw(rest: &[(Op, Type)], results: &[Value]) -> Option<(u32, &'static str)> {
        let constants = [
            (Op::Const(true.into()), Type::Bool),
            (Op::Const(1.0.into()), Type::F64),
        ];
        let inst = |(op, ty)| Inst {
            op,
            ty,
            at: Location::default(),
        };
        let body = Body {
            insts: constants.iter().chain(rest).cloned().map(inst).collect(),
            results: results.to_vec(),
        };
        verify(&body).err().map(|flaw| (flaw.at.0, flaw.rule))
    }

    fn negation(value: u32) -> (Op, Type) {
        (Op::Unary(Unary::Not, Value(value)), Type::Bool)
    }

    fn write() -> (Op, Type) {
        (
            Op::Write {
                field: FIELD,
                value: REAL,
                guard: TRUE,
            },
            Type::Bool,
        )
    }

    /// A loop whose condition is value 3, with `inside` from 4 on.
    fn looped(inside: &[(Op, Type)], next: Value) -> Vec<(Op, Type)> {
        let head = [(Op::Loop, Type::Bool), (Op::Carried(TRUE), Type::Bool)];
        [&head, inside, &[(Op::Repeat(vec![next]), Type::Bool)]].concat()
    }

    #[test]
    fn operands_must_come_first_and_have_the_right_type() {
        assert_eq!(flaw(&[negation(0)], &[Value(2)]), None);
        assert_eq!(
            flaw(&[negation(2)], &[]),
            Some((2, "uses a value that it cannot see"))
        );
        assert_eq!(flaw(&[negation(1)], &[]), Some((2, "has the wrong types")));
    }

    #[test]
    fn only_the_carried_values_outlive_a_loop() {
        let code = looped(&[negation(3)], Value(4));
        assert_eq!(flaw(&code, &[Value(3)]), None);
        assert_eq!(
            flaw(&code, &[Value(4)]),
            Some((4, "is a result, but not visible"))
        );
    }

    #[test]
    fn a_local_array_is_named_by_places_of_its_type_and_by_nothing_else() {
        let (array, index) = (Value(2), Value(3));
        let after = |last: (Op, Type)| {
            let (array, index) = (Op::Local { length: 4 }, Op::Const(0.into()));
            flaw(&[(array, Type::F64), (index, Type::Int), last], &[])
        };
        let load = |array, ty| (Op::Load(Place::Local(array, index)), ty);
        let misuse = Some((4, "misuses a local array"));
        assert_eq!(after(load(array, Type::F64)), None);
        assert_eq!(
            after(load(array, Type::F32)),
            Some((4, "has the wrong types"))
        );
        assert_eq!(after(load(REAL, Type::F64)), misuse);
        assert_eq!(after((Op::Unary(Unary::Neg, array), Type::F64)), misuse);
    }

    #[test]
    fn a_loop_must_be_whole() {
        let code = looped(&[], TRUE);
        assert_eq!(flaw(&code[..1], &[]), Some((2, "has no condition")));
        assert_eq!(flaw(&code[..2], &[]), Some((2, "is never closed")));
        assert_eq!(
            flaw(&code[1..], &[]),
            Some((2, "does not start from outside its loop"))
        );
        assert_eq!(flaw(&code[2..], &[]), Some((2, "closes no loop")));
        assert_eq!(
            flaw(&looped(&[], REAL), &[]),
            Some((4, "does not match the carried values"))
        );
        let late = looped(&[negation(3), code[1].clone()], TRUE);
        assert_eq!(flaw(&late, &[]), Some((5, "is not at the head of a loop")));
    }

    #[test]
    fn a_field_is_written_once_outside_loops_and_after_previous() {
        let previous = || (Op::Previous(FIELD), Type::F64);
        assert_eq!(flaw(&[previous(), write()], &[]), None);
        assert_eq!(
            flaw(&[write(), previous()], &[]),
            Some((3, "reads `previous` after the write"))
        );
        assert_eq!(
            flaw(&[write(), write()], &[]),
            Some((3, "writes in a loop, or again"))
        );
        assert_eq!(
            flaw(&looped(&[write()], TRUE), &[]),
            Some((4, "writes in a loop, or again"))
        );
    }
}
