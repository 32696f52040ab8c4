//! The choices that fix a model's rounding. They follow from the form of its expressions alone.

use super::Builder;
use crate::{Binary, Offset, Op, Type, Unary, Value};

/// Taps that are combined before one multiplication.
struct StencilTerm {
    magnitude: Value,
    plane: TapPlane,
    /// Each tap, and whether its coefficient is minus the magnitude.
    taps: Vec<(Offset, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TapPlane {
    At(i8),
    /// Straight above or below the vertex.
    ZAxis,
}

impl Builder {
    /// `a + b`, fused with a product that varies from vertex to vertex; `b`'s if both are.
    pub fn fused_add(&mut self, a: Value, b: Value) -> Value {
        if let Some((x, y)) = self.factors(b) {
            self.fma(x, y, a)
        } else if let Some((x, y)) = self.factors(a) {
            self.fma(x, y, b)
        } else {
            self.add(a, b)
        }
    }

    /// `a - b`, fused as in [`Builder::fused_add`].
    pub fn fused_sub(&mut self, a: Value, b: Value) -> Value {
        if self.factors(a).is_none() && self.factors(b).is_none() {
            return self.sub(a, b);
        }
        let negated = self.neg(b);
        self.fused_add(a, negated)
    }

    fn factors(&mut self, value: Value) -> Option<(Value, Value)> {
        if self.is_uniform(value) || !self.ty(value).is_float() {
            return None;
        }
        match self.body[value].op {
            Op::Binary(Binary::Mul, x, y) => Some((x, y)),
            Op::Unary(Unary::Neg, product) => {
                let (x, y) = self.factors(product)?;
                Some(if self.is_uniform(x) {
                    (self.neg(x), y)
                } else {
                    (x, self.neg(y))
                })
            }
            _ => None,
        }
    }

    /// The sum over distinct offsets of a coefficient times what `read` gives there.
    ///
    /// Taps of one z plane whose coefficients are equal or opposite in form are combined before the
    /// multiplication, as are such taps on the z axis. The terms are added in rising z, and those of
    /// the z axis last. A schedule that moves along z can thus keep the sum over the planes that it
    /// has passed in one register. A tap whose coefficient is a literal 0 is left out.
    pub fn stencil_sum(
        &mut self,
        taps: &[(Offset, Value)],
        real: Type,
        mut read: impl FnMut(&mut Self, Offset) -> Value,
    ) -> Value {
        let mut sum = None;
        for term in self.terms(taps) {
            // The last tap counts positive, so that stencils of either sign share the difference.
            let flipped = term.taps.last().is_some_and(|&(_, negative)| negative);
            let [added, subtracted] = [flipped, !flipped].map(|sign| {
                let offsets = term.taps.iter().filter(|&&(_, negative)| negative == sign);
                let values: Vec<Value> = offsets.map(|&(offset, _)| read(self, offset)).collect();
                values.into_iter().reduce(|a, b| self.add(a, b))
            });
            let added = added.expect("a term has a last tap");
            let combined = subtracted.map_or(added, |subtracted| self.sub(added, subtracted));
            let coefficient = if flipped {
                self.neg(term.magnitude)
            } else {
                term.magnitude
            };
            sum = Some(match sum {
                Some(sum) => self.fma(coefficient, combined, sum),
                None => self.mul(coefficient, combined),
            });
        }
        sum.unwrap_or_else(|| self.number(real, 0))
    }

    fn terms(&mut self, taps: &[(Offset, Value)]) -> Vec<StencilTerm> {
        let mut taps = taps.to_vec();
        taps.retain(|&(_, coefficient)| {
            self.as_constant(coefficient)
                .is_none_or(|constant| constant.as_bool())
        });
        taps.sort_by_key(|&([x, y, z], _)| (z, y, x));
        let mut terms: Vec<StencilTerm> = Vec::new();
        for (offset, coefficient) in taps {
            let (negative, magnitude) = self.split_sign(coefficient);
            let plane = match offset {
                [0, 0, z] if z != 0 => TapPlane::ZAxis,
                [_, _, z] => TapPlane::At(z),
            };
            match terms
                .iter_mut()
                .find(|term| (term.magnitude, term.plane) == (magnitude, plane))
            {
                Some(term) => term.taps.push((offset, negative)),
                None => terms.push(StencilTerm {
                    magnitude,
                    plane,
                    taps: vec![(offset, negative)],
                }),
            }
        }
        terms.sort_by_key(|term| term.plane);
        terms
    }
}
