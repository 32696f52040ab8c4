"""Derives the constants of the elementary functions and writes src/math/constants.rs.

Each polynomial interpolates at Chebyshev nodes, with the lowest degree that meets its tolerance.
Needs mpmath and rustfmt.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import mpmath as mp

mp.mp.prec = 400

Real: TypeAlias = mp.mpf
CHUNK_BITS = 52
CHUNKS = 23


@dataclass
class Fit:
    """A polynomial for `function`, whose error reaches the result times `weight`, relatively."""

    function: Callable[[Real], Real]
    low: Real
    high: Real
    weight: Callable[[Real], Real]


def odd(function: Callable[[Real], Real], limit: Real) -> Fit:
    """P in function(x) = x + x^3 P(x^2), for x up to the limit."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        Real(0),
        limit**2,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def twice_atanh_over(z: Real) -> Real:
    return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


HALF_LN2 = mp.ln2 / 2 * 1.001
# A little over pi/4, since the quadrant comes from a rounded product.
OCTANT = Real(0.795)
LOG_RANGE = (3 - 2 * mp.sqrt(2)) ** 2

FITS = {
    "exp": Fit(
        lambda r: (mp.expm1(r) - r) / r**2 if abs(r) > 1e-40 else Real(0.5),
        -HALF_LN2,
        HALF_LN2,
        lambda r: r**2 / mp.exp(r),
    ),
    "log": Fit(lambda z: (twice_atanh_over(z) - 2) / z, Real(0), LOG_RANGE, lambda z: z / 2),
    "sin": odd(mp.sin, OCTANT),
    "cos": Fit(
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        Real(0),
        OCTANT**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
    ),
    "asin": odd(mp.asin, Real(0.5)),
    "atan": odd(mp.atan, Real(1)),
    "sinh": odd(mp.sinh, Real(1)),
    "tanh": odd(mp.tanh, Real(0.625)),
}
PRECISE_LOG = Fit(
    lambda z: (twice_atanh_over(z) - 2 - 2 * z / 3) / z**2,
    Real(0),
    LOG_RANGE,
    lambda z: z**2 / 2,
)


def rounded(value: Real, bits: int) -> float:
    with mp.workprec(bits):
        return float(+value)


def polynomial(fit: Fit, bits: int, tolerance: float) -> list[float]:
    """The coefficients, highest power first."""
    points = [fit.low + (fit.high - fit.low) * n / 101 for n in range(1, 102)]
    for terms in range(2, 30):
        found = mp.chebyfit(fit.function, [fit.low, fit.high], terms)
        error = max(abs((mp.polyval(found, x) - fit.function(x)) * fit.weight(x)) for x in points)
        if error < tolerance:
            return [rounded(coefficient, bits) for coefficient in found]
    raise ValueError("no polynomial meets the tolerance")


def split(value: Real, *widths: int) -> list[float]:
    """Numbers of these many bits whose sum is as near to the value as can be."""
    parts: list[float] = []
    for bits in widths:
        parts.append(rounded(value - mp.fsum(parts), bits))
    return parts


def constants(name: str, bits: int, exponent_bits: int) -> str:
    # Any exponent times a constant this short is exact.
    short = bits - exponent_bits
    fields = {key: f"&{polynomial(fit, bits, 0.2 * 2.0**-bits)}" for key, fit in FITS.items()}
    fields["ln_2"] = str(split(mp.ln2, short, bits))
    fields["log10_2"] = str(split(mp.log10(2), short, bits))
    fields["log10_e"] = str(split(1 / mp.ln10, bits, bits))
    fields["half_pi"] = str(split(mp.pi / 2, bits, bits, bits))
    body = "".join(f"{key}: {value}," for key, value in fields.items())
    return f"pub const {name}: Constants = Constants {{ {body} }};\n"


def two_over_pi() -> list[float]:
    with mp.workprec(CHUNK_BITS * CHUNKS + 100):
        digits = int(mp.ldexp(2 / mp.pi, CHUNK_BITS * CHUNKS))
    return [float((digits >> CHUNK_BITS * n) % 2**CHUNK_BITS) for n in reversed(range(CHUNKS))]


def main() -> None:
    path = Path(__file__).parents[1] / "src/math/constants.rs"
    path.write_text(f"""//! Written by `tools/math_constants.py`. Do not edit.

#![allow(clippy::approx_constant, reason = "these are the leading parts of longer constants")]

use super::format::Constants;

{constants("DOUBLE", 53, 11)}
{constants("SINGLE", 24, 8)}
/// P in 2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²), to 68 bits.
pub const PRECISE_LOG: &[f64] = &{polynomial(PRECISE_LOG, 53, 2.0**-68)};

pub const TWO_THIRDS: [f64; 2] = {split(Real(2) / 3, 53, 53)};

/// The digits of 2/π in base 2^{CHUNK_BITS}.
pub const TWO_OVER_PI: &[f64] = &{two_over_pi()};
""")
    subprocess.run(["rustfmt", "--edition", "2024", path], check=True)


if __name__ == "__main__":
    main()
