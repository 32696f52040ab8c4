//! Loops. One is unrolled for as long as its test is a constant and that pays; the rest of it
//! becomes a loop of the IR.

use alfven_ir::{Compare, Op, Unary, Value};

use super::flow::{Flow, Way};
use crate::ast::{Block, Expr, Ident};
use crate::lower::context::Role;
use crate::lower::{Lowerer, Outcome, Prim, Val};

/// The trips that are unrolled even if that removes no indexing.
const FEW_TRIPS: usize = 32;
/// The steps of evaluation that unrolling one loop may take, unless it visits fields.
const UNROLLING_BUDGET: usize = 200_000;

pub(super) enum Header<'a> {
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
        let elements = self.expr_in_place(array)?;
        // The loop sees the elements as they are now, whatever it assigns.
        let elements = self.placed("", Role::Constant, elements)?;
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

    pub(super) fn goes_on(&mut self, header: &Header<'a>) -> Value {
        match *header {
            Header::While(condition) => self.test(condition),
            Header::Count { counter, end, .. } => {
                let counter = self.counter(counter);
                self.cx.b.compare(Compare::Lt, counter, end)
            }
        }
    }

    pub(super) fn trip(&mut self, header: &Header<'a>, body: &'a Block) -> Flow {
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
}
