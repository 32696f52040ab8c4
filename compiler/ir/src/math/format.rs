//! What differs between `f32` and `f64`.

use super::constants::{DOUBLE, SINGLE};
use crate::Type;

/// Polynomials, highest power first, and constants split into parts of falling size.
pub struct Constants {
    /// P in exp(r) = 1 + r + r² P(r), for |r| ≤ ln(2)/2.
    pub exp: &'static [f64],
    /// P in 2 atanh(s) = 2s + s³ P(s²), for |s| ≤ 3 - 2√2.
    pub log: &'static [f64],
    /// P in sin(x) = x + x³ P(x²), for |x| ≤ π/4.
    pub sin: &'static [f64],
    /// P in cos(x) = 1 - x²/2 + x⁴ P(x²), for |x| ≤ π/4.
    pub cos: &'static [f64],
    /// As `sin`, for |x| ≤ 1/2.
    pub asin: &'static [f64],
    /// As `sin`, for |x| ≤ 1.
    pub atan: &'static [f64],
    /// As `sin`, for |x| ≤ 1.
    pub sinh: &'static [f64],
    /// As `sin`, for |x| ≤ 5/8.
    pub tanh: &'static [f64],
    /// The first part is so short that its product with any exponent is exact.
    pub ln_2: [f64; 2],
    /// As `ln_2`.
    pub log10_2: [f64; 2],
    pub log10_e: [f64; 2],
    pub half_pi: [f64; 3],
}

pub struct Format {
    pub real: Type,
    /// The integer type of the same width.
    pub integer: Type,
    pub fraction_bits: i64,
    pub bias: i64,
    /// Beyond this, exp, sinh and cosh have all overflowed or underflowed.
    pub exp_limit: f64,
    /// Up to here, three parts of π/2 reduce an angle accurately.
    pub angle_limit: f64,
    pub constants: Constants,
}

impl Format {
    pub fn of(real: Type) -> &'static Format {
        match real {
            Type::F32 => &Format {
                real: Type::F32,
                integer: Type::Int,
                fraction_bits: 23,
                bias: 127,
                exp_limit: 105.0,
                angle_limit: (1 << 17) as f64,
                constants: SINGLE,
            },
            _ => &Format {
                real: Type::F64,
                integer: Type::Long,
                fraction_bits: 52,
                bias: 1023,
                exp_limit: 750.0,
                angle_limit: (1 << 30) as f64,
                constants: DOUBLE,
            },
        }
    }

    /// The power of two from which on the last bit counts ones.
    pub fn first_integer(&self) -> f64 {
        (1i64 << self.fraction_bits) as f64
    }

    /// Adding this to a number rounds it, and leaves the integer in the low bits of the sum.
    pub fn rounder(&self) -> f64 {
        1.5 * self.first_integer()
    }

    pub fn least_normal(&self) -> f64 {
        match self.real {
            Type::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }
}
