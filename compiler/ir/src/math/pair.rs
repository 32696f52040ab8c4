//! Numbers of twice the precision, held as an unevaluated sum.

use super::formula::{Formula, FormulaOperand};

/// `high + low`, where `low` is much the smaller.
#[derive(Clone, Copy)]
pub struct Pair<'w> {
    pub high: Formula<'w>,
    pub low: Formula<'w>,
}

impl<'w> Pair<'w> {
    /// The exact sum, provided that `large` is zero or a multiple of the last place of `small`.
    pub fn sum(large: Formula<'w>, small: Formula<'w>) -> Self {
        let high = large + small;
        Pair {
            high,
            low: (large - high) + small,
        }
    }

    /// The exact product.
    pub fn product(a: Formula<'w>, b: impl FormulaOperand<'w>) -> Self {
        let high = a * b;
        Pair {
            high,
            low: a.mul_add(b, -high),
        }
    }

    /// The product with `high + low`.
    pub fn times<T: FormulaOperand<'w>>(self, [high, low]: [T; 2]) -> Self {
        let leading = Pair::product(self.high, high);
        Pair {
            low: self.high.mul_add(low, self.low.mul_add(high, leading.low)),
            ..leading
        }
    }

    /// Adds a correction to the low part.
    pub fn plus(self, correction: Formula<'w>) -> Self {
        Pair {
            low: self.low + correction,
            ..self
        }
    }

    /// The same sum, with the high part as near to it as can be.
    pub fn normalised(self) -> Self {
        Pair::sum(self.high, self.low)
    }

    pub fn rounded(self) -> Formula<'w> {
        self.high + self.low
    }

    /// This pair, or `other` where `condition` holds.
    pub fn unless(self, condition: Formula<'w>, other: Self) -> Self {
        Pair {
            high: self.high.unless(condition, other.high),
            low: self.low.unless(condition, other.low),
        }
    }
}
