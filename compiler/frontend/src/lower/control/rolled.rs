//! Makes a loop of the IR, which carries exactly the scalars that a trip changes.

use std::rc::Rc;

use alfven_ir::{Type, Value};

use super::flow::{Deferred, Exit, Flow, State, Way};
use super::loops::Header;
use crate::ast::Block;
use crate::lower::{Lowerer, Outcome, Val};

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
        let [draws, shared_draws] = [self.state.draws, self.state.shared_draws].map(&mut *f);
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
                shared_draws,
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
    /// Lowers a trip again and again, until it changes only what the loop carries.
    pub(super) fn rolled(
        &mut self,
        header: &Header<'a>,
        body: &'a Block,
        goes_on: Value,
    ) -> Outcome<Flow> {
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
        let returned = match (self.rejoin(&mut flow, Way::Return), &before.returned) {
            (Some((taken, result)), Some((_, kept))) => {
                Some((taken, self.carry_result(taken, result, kept)))
            }
            (returned, kept) => returned.or_else(|| kept.clone()),
        };
        (
            again,
            Carried {
                state: self.cx.state.clone(),
                returned,
            },
        )
    }

    /// The result of a `return` in the form in which the loop keeps it: as scalars that it carries,
    /// or in memory that was set aside before it.
    fn carry_result(&mut self, taken: Value, result: Val, kept: &Val) -> Val {
        let carried = match kept {
            _ if result.ty() != kept.ty() => Ok(result),
            Val::Stored(place) => {
                let stored = self.only_if(taken, |this| this.store(place, &result));
                stored.map(|()| kept.clone())
            }
            _ => self.split(result),
        };
        carried.unwrap_or_else(|_| kept.clone())
    }

    /// Gives the entry of a loop a place for each effect and result that a trip turned out to have.
    fn reshape(&mut self, entry: &mut Carried, after: &Carried, effect_types: &[Type]) {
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
        entry.returned = after.returned.as_ref().map(|(_, result)| {
            let nothing_yet = match result {
                Val::Stored(stored) => self
                    .allocate_stored(&stored.ty)
                    .map_or(Val::Poison, Val::from),
                _ => result.with_leaves(&mut |prim, _| self.blank(prim)),
            };
            (never, nothing_yet)
        });
    }
}
