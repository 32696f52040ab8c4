//! The state of a vertex, and the ways in which control leaves a piece of code.
//!
//! A `return`, `break` or `continue` takes a copy of the state with it, and the copies are merged
//! where control meets again. Their conditions are relative to the entry of the code that they
//! leave, so a choice that the host can take stays one even inside a branch on data.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use alfven_ir::Value;

use super::locals::Locals;
use crate::lower::builtin::Effect;
use crate::lower::{Lowerer, Outcome, Val};

/// A write or a reduction that waits for the end of the kernel.
#[derive(Clone, Copy, PartialEq)]
pub struct Deferred {
    pub value: Value,
    /// Whether the vertex has asked for it.
    pub guard: Value,
}

type Pending = Rc<BTreeMap<Effect, Deferred>>;

#[derive(Clone)]
pub struct State {
    /// Those of the innermost call. A state that has returned has none.
    pub locals: Locals,
    pub pending: Pending,
    /// How many random numbers the vertex has drawn.
    pub draws: Value,
    /// How many of those that all vertices share.
    pub shared_draws: Value,
}

impl State {
    pub fn new(draws: Value) -> Self {
        State {
            locals: Locals::default(),
            pending: Rc::default(),
            draws,
            shared_draws: draws,
        }
    }

    pub fn without_locals(&self) -> Self {
        State {
            locals: Locals::default(),
            pending: self.pending.clone(),
            draws: self.draws,
            shared_draws: self.shared_draws,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Return,
    Break,
    Continue,
}

pub struct Exit {
    pub taken: Value,
    pub state: State,
    pub result: Val,
}

/// How control leaves some code. The state at its end is the lowerer's own.
#[derive(Default)]
pub struct Flow {
    /// By [`Way`]. At most one is taken.
    pub exits: [Option<Box<Exit>>; 3],
    /// Whether one always is.
    pub diverges: bool,
}

impl Flow {
    pub fn has_exits(&self) -> bool {
        self.exits.iter().any(Option::is_some)
    }
}

impl Lowerer<'_> {
    pub(super) fn leave(&mut self, way: Way, result: Val) -> Flow {
        let state = match way {
            Way::Return => self.cx.state.without_locals(),
            _ => self.snapshot(),
        };
        let mut flow = Flow {
            diverges: true,
            ..Flow::default()
        };
        flow.exits[way as usize] = Some(Box::new(Exit {
            taken: self.cx.b.constant(true),
            state,
            result,
        }));
        flow
    }

    pub(super) fn snapshot(&mut self) -> State {
        self.findings.work += (self.cx.state.locals.chunks() + self.cx.state.pending.len()) / 16;
        self.cx.state.clone()
    }

    /// Whether none of the exits is taken.
    pub(super) fn stays(&mut self, flow: &Flow) -> Value {
        let mut left = self.cx.b.constant(false);
        for exit in flow.exits.iter().flatten() {
            left = self.cx.b.or(left, exit.taken);
        }
        self.cx.b.not(left)
    }

    /// Runs `f` for the vertices at which `condition` holds.
    pub(in crate::lower) fn only_if<T>(
        &mut self,
        condition: Value,
        f: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let guard = self.cx.b.and(self.cx.guard, condition);
        let outer = mem::replace(&mut self.cx.guard, guard);
        let result = f(self);
        self.cx.guard = outer;
        result
    }

    /// Runs `f` for the vertices that have not left `flow`.
    pub(super) fn after<T>(&mut self, flow: &Flow, f: impl FnOnce(&mut Self) -> T) -> T {
        if !flow.has_exits() {
            return f(self);
        }
        let stays = self.stays(flow);
        self.only_if(stays, f)
    }

    /// Appends the code that `f` lowers to that of `flow`.
    pub(super) fn extend(&mut self, flow: &mut Flow, f: impl FnOnce(&mut Self) -> Flow) {
        let mut next = self.after(flow, f);
        flow.diverges = next.diverges;
        if !next.has_exits() {
            return;
        }
        for way in 0..next.exits.len() {
            if let Some(later) = &mut next.exits[way] {
                let same_way = flow.exits[way].take();
                let reached = self.stays(flow);
                later.taken = self.cx.b.and(reached, later.taken);
                flow.exits[way] = same_way;
            }
        }
        for (earlier, later) in flow.exits.iter_mut().zip(next.exits) {
            *earlier = match (earlier.take(), later) {
                (Some(first), Some(second)) => {
                    let taken = self.cx.b.or(first.taken, second.taken);
                    Some(self.merge_exits(first.taken, *first, *second, taken))
                }
                (first, second) => first.or(second),
            };
        }
    }

    /// Joins the arms of a branch. The state of the second is the lowerer's own.
    pub(super) fn join(
        &mut self,
        condition: Value,
        (then, state): (Flow, State),
        otherwise: Flow,
    ) -> Flow {
        if otherwise.diverges {
            self.cx.state = state;
        } else if !then.diverges {
            self.merge_into_state(condition, state);
        }
        let mut flow = Flow {
            diverges: then.diverges && otherwise.diverges,
            ..Flow::default()
        };
        let never = self.cx.b.constant(false);
        for (joined, arms) in flow
            .exits
            .iter_mut()
            .zip(then.exits.into_iter().zip(otherwise.exits))
        {
            let [first, second] =
                [&arms.0, &arms.1].map(|arm| arm.as_ref().map_or(never, |exit| exit.taken));
            let taken = self.cx.b.select(condition, first, second);
            *joined = match arms {
                (Some(first), Some(second)) => {
                    Some(self.merge_exits(condition, *first, *second, taken))
                }
                (first, second) => first
                    .or(second)
                    .map(|exit| Box::new(Exit { taken, ..*exit })),
            };
        }
        flow
    }

    /// Lets the vertices that left by `way` go on from here, and gives that exit's condition and result.
    pub(super) fn rejoin(&mut self, flow: &mut Flow, way: Way) -> Option<(Value, Val)> {
        let Exit {
            taken,
            state,
            result,
        } = *flow.exits[way as usize].take()?;
        if mem::take(&mut flow.diverges) {
            let locals = mem::replace(&mut self.cx.state, state).locals;
            if way == Way::Return {
                self.cx.state.locals = locals;
            }
        } else {
            self.merge_into_state(taken, state);
        }
        Some((taken, result))
    }

    fn merge_exits(
        &mut self,
        condition: Value,
        first: Exit,
        second: Exit,
        taken: Value,
    ) -> Box<Exit> {
        let mut state = second.state;
        self.merge_states(condition, &first.state, &mut state);
        let result = self
            .choose(condition, first.result, second.result)
            .unwrap_or(Val::Poison);
        Box::new(Exit {
            taken,
            state,
            result,
        })
    }

    fn merge_into_state(&mut self, condition: Value, then: State) {
        let placeholder = self.cx.state.without_locals();
        let mut state = mem::replace(&mut self.cx.state, placeholder);
        self.merge_states(condition, &then, &mut state);
        self.cx.state = state;
    }

    fn merge_states(&mut self, condition: Value, then: &State, otherwise: &mut State) {
        otherwise.locals.merge(&then.locals, |second, first| {
            if !is_same(first, second) {
                *second = self
                    .choose(condition, first.clone(), second.clone())
                    .unwrap_or(Val::Poison);
            }
        });
        let b = &mut self.cx.b;
        otherwise.draws = b.select(condition, then.draws, otherwise.draws);
        otherwise.shared_draws = b.select(condition, then.shared_draws, otherwise.shared_draws);
        let never = b.constant(false);
        for (effect, arms) in differences(&then.pending, &otherwise.pending) {
            let [first, second] = arms.map(|arm| arm.map_or(never, |deferred| deferred.guard));
            // A value that no vertex has asked for needs no select.
            let values = arms
                .iter()
                .flatten()
                .filter(|deferred| deferred.guard != never);
            let value = values
                .map(|deferred| deferred.value)
                .reduce(|x, y| b.select(condition, x, y));
            let idle = arms[1].or(arms[0]).expect("one arm has the effect");
            let merged = Deferred {
                value: value.unwrap_or(idle.value),
                guard: b.select(condition, first, second),
            };
            Rc::make_mut(&mut otherwise.pending).insert(effect, merged);
        }
    }

    /// Evaluates one expression where `condition` holds and another elsewhere.
    pub(in crate::lower) fn either<T>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Outcome<T>,
        otherwise: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<(T, T)> {
        // An expression changes no local.
        let before = self.cx.state.without_locals();
        let first = self.only_if(condition, then);
        let state = self.cx.state.without_locals();
        let locals = mem::take(&mut self.cx.state.locals);
        self.cx.state = State { locals, ..before };
        let opposite = self.cx.b.not(condition);
        let second = self.only_if(opposite, otherwise);
        self.merge_into_state(condition, state);
        Ok((first?, second?))
    }

    /// `then` where `condition` holds and `otherwise` elsewhere, in a type that suits both.
    pub(in crate::lower) fn choose(
        &mut self,
        condition: Value,
        then: Val,
        otherwise: Val,
    ) -> Outcome {
        if is_same(&then, &otherwise) {
            return Ok(then);
        }
        if let (Val::Stored(stored), _) | (_, Val::Stored(stored)) = (&then, &otherwise)
            && then.ty() == otherwise.ty()
        {
            return Ok(self
                .choose_stored(&stored.ty, condition, &then, &otherwise)?
                .into());
        }
        let (then, otherwise) = self.unify(then, otherwise)?;
        Ok(self.select(condition, &then, &otherwise))
    }

    /// As [`Self::choose`], for values of one type.
    pub(in crate::lower) fn select(
        &mut self,
        condition: Value,
        then: &Val,
        otherwise: &Val,
    ) -> Val {
        self.findings.work += then.parts().len() / 8;
        match (then, otherwise) {
            _ if is_same(then, otherwise) => then.clone(),
            (&Val::Scalar(prim, a), &Val::Scalar(_, b)) => {
                Val::Scalar(prim, self.cx.b.select(condition, a, b))
            }
            (Val::Aggregate(ty, a), Val::Aggregate(_, b)) => {
                let parts = a
                    .iter()
                    .zip(b.iter())
                    .map(|(a, b)| self.select(condition, a, b));
                Val::Aggregate(ty.clone(), parts.collect())
            }
            _ => Val::Poison,
        }
    }
}

/// The effects that two states do not agree on.
fn differences(a: &Pending, b: &Pending) -> Vec<(Effect, [Option<Deferred>; 2])> {
    let mut found = Vec::new();
    if Rc::ptr_eq(a, b) {
        return found;
    }
    let mut sides = [a, b].map(|side| side.iter().peekable());
    while let Some(effect) = sides
        .iter_mut()
        .filter_map(|side| Some(*side.peek()?.0))
        .min()
    {
        let arms = sides.each_mut().map(|side| {
            side.next_if(|(next, _)| **next == effect)
                .map(|(_, deferred)| *deferred)
        });
        if arms[0] != arms[1] {
            found.push((effect, arms));
        }
    }
    found
}

/// A quick test that may miss equal aggregates.
fn is_same(a: &Val, b: &Val) -> bool {
    match (a, b) {
        (Val::Aggregate(_, a), Val::Aggregate(_, b)) | (Val::Braces(a), Val::Braces(b)) => {
            Rc::ptr_eq(a, b)
        }
        _ => a == b,
    }
}
