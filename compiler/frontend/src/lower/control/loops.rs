//! Loops. One is unrolled for as long as its test is a constant and that pays; the rest of it
//! becomes a loop of the IR, which carries exactly the scalars that a trip changes.

use std::rc::Rc;

use alfven_ir::{Compare, Op, Unary, Value};

use super::flow::{Deferred, Exit, Flow, State, Way};
use crate::ast::{Block, Expr, Ident};
use crate::lower::context::Role;
use crate::lower::{Lowerer, Outcome, Prim, Val};

/// The trips that are unrolled even if that removes no indexing.
const FEW_TRIPS: usize = 32;
/// The steps of evaluation that unrolling one loop may take, unless it visits fields.
const UNROLLING_BUDGET: usize = 200_000;

enum Header<'a> {
    While(&'a Expr),
    /// Counts the local in slot `counter` up to `end`, and perhaps names an element of an array.
    Count {
        counter: usize,
        end: Value,
        each: Option<(&'a Ident, Val)>,
    },
}

/// What the lowerer had done when a loop began.
struct Tally {
    work: usize,
    insts: usize,
    handles: usize,
    elements: usize,
}

/// All that a loop of the IR may carry.
struct Carried {
    state: State,
    /// Whether the function has returned, and what.
    returned: Option<(Value, Val)>,
}

impl Carried {
    fn map(&self, f: &mut impl FnMut(Value) -> Value) -> Carried {
        let locals = self
            .state
            .locals
            .iter()
            .map(|local| local.with_leaves(&mut |_, leaf| f(leaf)))
            .collect();
        let draws = f(self.state.draws);
        let pending = self.state.pending.iter().map(|(&effect, deferred)| {
            (
                effect,
                Deferred {
                    value: f(deferred.value),
                    guard: f(deferred.guard),
                },
            )
        });
        let pending = Rc::new(pending.collect());
        let returned = self
            .returned
            .as_ref()
            .map(|(taken, result)| (f(*taken), result.with_leaves(&mut |_, leaf| f(leaf))));
        Carried {
            state: State {
                locals,
                pending,
                draws,
            },
            returned,
        }
    }

    fn leaves(&self) -> Vec<Value> {
        let mut leaves = Vec::new();
        self.map(&mut |leaf| {
            leaves.push(leaf);
            leaf
        });
        leaves
    }

    /// Replaces the leaves that `mask` marks.
    fn with(&self, mask: &[bool], values: &[Value]) -> Carried {
        let (mut mask, mut values) = (mask.iter(), values.iter().copied());
        self.map(&mut |leaf| {
            if mask.next() == Some(&true) {
                values.next().unwrap_or(leaf)
            } else {
                leaf
            }
        })
    }

    fn has_shape_of(&self, other: &Carried) -> bool {
        let result = |carried: &Carried| carried.returned.as_ref().map(|(_, result)| result.ty());
        self.state.pending.keys().eq(other.state.pending.keys())
            && result(self) == result(other)
            && self
                .state
                .locals
                .iter()
                .map(Val::ty)
                .eq(other.state.locals.iter().map(Val::ty))
    }
}

fn masked(values: &[Value], mask: &[bool]) -> impl Iterator<Item = Value> {
    values
        .iter()
        .zip(mask)
        .filter(|(_, kept)| **kept)
        .map(|(value, _)| *value)
}

impl<'a> Lowerer<'a> {
    pub(super) fn while_loop(&mut self, condition: &'a Expr, body: &'a Block) -> Flow {
        self.repeat(&Header::While(condition), body)
    }

    pub(super) fn range_loop(
        &mut self,
        variable: &'a Ident,
        bounds: [&'a Expr; 2],
        body: &'a Block,
    ) -> Outcome<Flow> {
        let [start, end] = [(bounds[0], Unary::Trunc), (bounds[1], Unary::Ceil)]
            .map(|(bound, rounding)| self.bound_of_range(bound, rounding));
        let (start, end) = (start?, end?);
        Ok(self.scope(|this| {
            let counter = this.add_local(
                &variable.name,
                variable.span,
                Role::Variable,
                Val::Scalar(Prim::Int, start),
            );
            this.repeat(
                &Header::Count {
                    counter,
                    end,
                    each: None,
                },
                body,
            )
        }))
    }

    /// A handle counts as its number. The counter runs while it is below the end, even a real one.
    fn bound_of_range(&mut self, bound: &'a Expr, rounding: Unary) -> Outcome<Value> {
        let val = self.expr(bound)?;
        self.at = bound.span;
        match val {
            Val::Scalar(prim, value) if prim.is_float() && self.varies(value) => {
                let error = self.error("the bounds of a range must be integers");
                Err(self.report(
                    error.help("convert with `int(...)`; `int(F)` is the number of the field `F`"),
                ))
            }
            Val::Scalar(prim, value) if prim.is_float() => {
                let whole = self.cx.b.unary(rounding, value);
                Ok(self.cast((prim, whole), Prim::Int))
            }
            _ => self.index(&val),
        }
    }

    pub(super) fn each_loop(
        &mut self,
        variable: &'a Ident,
        array: &'a Expr,
        body: &'a Block,
    ) -> Outcome<Flow> {
        let elements = self.expr(array)?;
        self.at = array.span;
        let end = self.length(&elements)?;
        Ok(self.scope(|this| {
            let zero = this.number(Prim::Int, 0);
            let counter = this.add_local("", variable.span, Role::Variable, zero);
            this.repeat(
                &Header::Count {
                    counter,
                    end,
                    each: Some((variable, elements)),
                },
                body,
            )
        }))
    }

    fn counter(&mut self, slot: usize) -> Value {
        match self.cx.state.locals[slot] {
            Val::Scalar(_, value) => value,
            _ => self.int(i32::MAX as usize),
        }
    }

    fn goes_on(&mut self, header: &Header<'a>) -> Value {
        match *header {
            Header::While(condition) => self.test(condition),
            Header::Count { counter, end, .. } => {
                let counter = self.counter(counter);
                self.cx.b.compare(Compare::Lt, counter, end)
            }
        }
    }

    fn trip(&mut self, header: &Header<'a>, body: &'a Block) -> Flow {
        let span = self.at;
        let mut flow = self.scope(|this| {
            if let Header::Count {
                counter,
                each: Some((name, array)),
                ..
            } = header
            {
                let index = this.counter(*counter);
                let element = this.element(array, index).unwrap_or(Val::Poison);
                this.add_local(&name.name, name.span, Role::Variable, element);
            }
            this.block(body)
        });
        self.move_to(span);
        self.rejoin(&mut flow, Way::Continue);
        if let Header::Count { counter: slot, .. } = *header {
            let (counter, one) = (self.counter(slot), self.int(1));
            self.cx.state.locals[slot] = Val::Scalar(Prim::Int, self.cx.b.add(counter, one));
        }
        flow
    }

    fn tally(&self) -> Tally {
        Tally {
            work: self.findings.work,
            insts: self.cx.b.body().insts.len(),
            handles: self.cx.picked_handles,
            elements: self.cx.picked_elements,
        }
    }

    fn repeat(&mut self, header: &Header<'a>, body: &'a Block) -> Flow {
        let mut flow = Flow::default();
        let start = self.tally();
        for trips in 0.. {
            if flow.diverges || self.spend(1).is_err() {
                break;
            }
            let goes_on = self.after(&flow, |this| this.goes_on(header));
            match self.decided(goes_on) {
                Some(false) => break,
                Some(true) if trips == 0 || self.unrolling_pays(header, &flow, &start, trips) => {
                    self.extend(&mut flow, |this| this.trip(header, body));
                }
                _ => {
                    self.extend(&mut flow, |this| {
                        this.rolled(header, body, goes_on).unwrap_or_default()
                    });
                    break;
                }
            }
        }
        self.rejoin(&mut flow, Way::Break);
        flow
    }

    /// Whether to unroll another trip, judging by those so far.
    fn unrolling_pays(
        &mut self,
        header: &Header<'a>,
        flow: &Flow,
        start: &Tally,
        done: usize,
    ) -> bool {
        let left = match *header {
            Header::While(_) if flow.has_exits() => return false,
            Header::While(_) => 1,
            Header::Count { counter, end, .. } => {
                let bounds = [self.counter(counter), end]
                    .map(|bound| self.constant(bound).map_or(0, |bound| bound.as_i64()));
                (bounds[1] - bounds[0]) as usize
            }
        };
        let (now, trips) = (self.tally(), done + left);
        if now.handles > start.handles
            && trips <= self.model.fields.len() + self.storage.profiles.len()
        {
            return true;
        }
        let mut code = self.cx.b.body().insts[start.insts..]
            .iter()
            .rev()
            .take(FEW_TRIPS);
        let folds_away = code.all(|inst| matches!(inst.op, Op::Const(_)));
        let cost = (now.work - start.work).div_ceil(done).saturating_mul(trips);
        cost <= UNROLLING_BUDGET
            && (trips <= FEW_TRIPS || folds_away || now.elements > start.elements)
    }

    /// Lowers a trip again and again, until it changes only what the loop carries.
    fn rolled(&mut self, header: &Header<'a>, body: &'a Block, goes_on: Value) -> Outcome<Flow> {
        let enters = self.cx.b.and(self.cx.guard, goes_on);
        let mut entry = Carried {
            state: self.snapshot(),
            returned: None,
        };
        let mut mask = Vec::new();
        let carried = loop {
            let initial = entry.leaves();
            mask.resize(initial.len(), false);
            self.cx.state = entry.state.clone();
            self.spend(1 + initial.len() / 4)?;
            let mark = self.mark();
            let heads: Vec<Value> = std::iter::once(enters)
                .chain(masked(&initial, &mask))
                .collect();
            let carried = self.cx.b.begin_loop(&heads);
            let before = entry.with(&mask, &carried[1..]);
            let (again, after) = self.rolled_trip(header, body, &before);
            if !after.has_shape_of(&before) {
                let types: Vec<_> = after
                    .state
                    .pending
                    .values()
                    .map(|deferred| self.cx.b.ty(deferred.value))
                    .collect();
                self.rewind(&mark);
                self.reshape(&mut entry, &after, &types);
                mask.clear();
                continue;
            }
            let (next, known) = (after.leaves(), mask.clone());
            for (is_carried, (old, new)) in mask.iter_mut().zip(before.leaves().iter().zip(&next)) {
                *is_carried |= old != new;
            }
            if mask != known && !self.findings.is_halted() {
                self.rewind(&mark);
                continue;
            }
            if self.decided(again) == Some(true) {
                let _ = self.fail::<()>("this loop never ends");
            }
            mask = known;
            self.cx
                .b
                .end_loop(std::iter::once(again).chain(masked(&next, &mask)).collect());
            self.cx.forget(&mark);
            break carried;
        };
        let Carried { state, returned } = entry.with(&mask, &carried[1..]);
        let mut flow = Flow::default();
        flow.exits[Way::Return as usize] = returned.map(|(taken, result)| {
            Box::new(Exit {
                taken,
                state: state.without_locals(),
                result,
            })
        });
        self.cx.state = state;
        Ok(flow)
    }

    /// Whether there is another trip, and what it starts from.
    fn rolled_trip(
        &mut self,
        header: &Header<'a>,
        body: &'a Block,
        before: &Carried,
    ) -> (Value, Carried) {
        self.cx.state = before.state.clone();
        let mut flow = self.trip(header, body);
        let again = if flow.diverges {
            self.cx.b.constant(false)
        } else {
            let (stays, goes_on) = (
                self.stays(&flow),
                self.after(&flow, |this| this.goes_on(header)),
            );
            self.cx.b.and(stays, goes_on)
        };
        self.rejoin(&mut flow, Way::Break);
        let returned = self
            .rejoin(&mut flow, Way::Return)
            .or_else(|| before.returned.clone());
        (
            again,
            Carried {
                state: self.cx.state.clone(),
                returned,
            },
        )
    }

    /// Gives the entry of a loop a place for each effect and result that a trip turned out to have.
    fn reshape(&mut self, entry: &mut Carried, after: &Carried, effect_types: &[alfven_ir::Type]) {
        let never = self.cx.b.constant(false);
        for (&effect, &ty) in after.state.pending.keys().zip(effect_types) {
            let idle = Deferred {
                value: self.cx.b.number(ty, 0),
                guard: never,
            };
            Rc::make_mut(&mut entry.state.pending)
                .entry(effect)
                .or_insert(idle);
        }
        entry
            .state
            .locals
            .merge(&after.state.locals, |local, changed| {
                if local.ty() != changed.ty() {
                    *local = Val::Poison;
                }
            });
        entry.returned = after
            .returned
            .as_ref()
            .map(|(_, result)| (never, result.with_leaves(&mut |prim, _| self.blank(prim))));
    }
}
