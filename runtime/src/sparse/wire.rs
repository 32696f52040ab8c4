//! How cells are written in a packet, and how they are added on arrival.

use super::routines::{argument, divide, index, is, load, store, thread, with};
use alfven_ir::{ArrayId, Binary, Builder, Compare, Type, Unary, Value};

/// The type in which a sparse plan's values travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wire {
    /// Sums are exact and rounded once, so they have the same bits for any ranks and tiers.
    #[default]
    Exact,
    /// Partial sums are rounded to `f64`. From here on, results depend on where the ranks run.
    F64,
    /// Partial sums are rounded to `f32`.
    F32,
    /// Partial sums are scaled by a power of two, taken from the greatest, and rounded to 16 bits.
    F16,
}

/// The meaning of the 64-bit cells that a pass moves: accumulator words, or doubles that travel in some type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Codec {
    Words,
    F64,
    F32,
    F16,
}

/// Column after column, a cell for each slot.
const TABLE: ArrayId = ArrayId(0);
/// Column after column, a value for each of the [`SLOTS`].
const PACKET: ArrayId = ArrayId(1);
/// The slots that go to one peer, or come from it. None is listed twice.
const SLOTS: ArrayId = ArrayId(2);

impl Codec {
    /// How doubles travel on a wire.
    pub fn of(wire: Wire) -> Self {
        match wire {
            Wire::Exact | Wire::F64 => Self::F64,
            Wire::F32 => Self::F32,
            Wire::F16 => Self::F16,
        }
    }

    /// The type of a packet's elements, and how many values each holds. One thread handles one element.
    fn element(self) -> (Type, usize) {
        match self {
            Self::Words => (Type::Long, 1),
            Self::F64 => (Type::F64, 1),
            Self::F32 => (Type::F32, 1),
            Self::F16 => (Type::Int, 2),
        }
    }

    pub fn threads(self, values: usize) -> usize {
        values.div_ceil(self.element().1)
    }

    pub fn bytes(self, values: usize) -> usize {
        self.threads(values) * self.element().0.bytes()
    }

    fn cell(self) -> Type {
        match self {
            Self::Words => Type::Long,
            _ => Type::F64,
        }
    }
}

/// The power of two that puts `bound` just below the top of the range of 16-bit floats.
pub(super) fn f16_scale(bound: f64) -> f64 {
    let exponent = (15.0 - bound.log2().ceil()).clamp(-1022.0, 1023.0);
    f64::from_bits(((exponent as i64 + 1023) as u64) << 52)
}

/// The arguments of `pack` and `unpack`, in order.
struct WireArguments {
    table_slots: Value,
    packet_slots: Value,
    values: Value,
    is_forward: Value,
    scale: Value,
}

impl WireArguments {
    fn new(b: &mut Builder) -> Self {
        Self {
            table_slots: argument(b, 0, Type::Int),
            packet_slots: argument(b, 1, Type::Int),
            values: argument(b, 2, Type::Int),
            is_forward: argument(b, 3, Type::Bool),
            scale: argument(b, 4, Type::F64),
        }
    }

    /// The cell of the nth value of the thread's element, and whether there is such a value.
    fn cell(&self, b: &mut Builder, codec: Codec, nth: usize) -> [Value; 2] {
        let thread = thread(b);
        let first = with(b, Binary::Mul, thread, codec.element().1 as i64);
        let value = with(b, Binary::Add, first, nth as i64);
        let [column, entry] = divide(b, value, self.packet_slots);
        let slot = load(b, SLOTS, entry, Type::Int);
        let exists = b.compare(Compare::Lt, value, self.values);
        [index(b, column, self.table_slots, slot), exists]
    }
}

/// Copies cells into a packet. A forward pass also zeroes them, since a later stage may add to them again.
pub(super) fn pack(b: &mut Builder, codec: Codec) {
    let (given, (ty, count)) = (WireArguments::new(b), codec.element());
    let mut element = b.number(ty, 0);
    for nth in 0..count {
        let [at, exists] = given.cell(b, codec, nth);
        let cell = load(b, TABLE, at, codec.cell());
        let (zero, empties) = (b.number(codec.cell(), 0), b.and(exists, given.is_forward));
        store(b, TABLE, at, zero, empties);
        element = match codec {
            Codec::F16 => {
                let scaled = b.mul(cell, given.scale);
                let half = to_f16(b, scaled);
                let shifted = with(b, Binary::Shl, half, 16 * nth as i64);
                b.or(element, shifted)
            }
            _ => b.convert(cell, ty),
        };
    }
    let (thread, always) = (thread(b), b.constant(true));
    store(b, PACKET, thread, element, always);
}

/// Adds a packet's values to the cells in a forward pass, and replaces the cells in a backward one.
pub(super) fn unpack(b: &mut Builder, codec: Codec) {
    let (given, (ty, count), thread) = (WireArguments::new(b), codec.element(), thread(b));
    let element = load(b, PACKET, thread, ty);
    for nth in 0..count {
        let value = match codec {
            Codec::F16 => {
                let half = with(b, Binary::ShrLogical, element, 16 * nth as i64);
                let scaled = from_f16(b, half);
                b.div(scaled, given.scale)
            }
            _ => b.convert(element, codec.cell()),
        };
        let [at, exists] = given.cell(b, codec, nth);
        let old = load(b, TABLE, at, codec.cell());
        let sum = b.add(old, value);
        let new = b.select(given.is_forward, sum, value);
        store(b, TABLE, at, new, exists);
    }
}

/// Two to the power of an `Int`.
fn power_of_two(b: &mut Builder, exponent: Value) -> Value {
    let biased = with(b, Binary::Add, exponent, 1023);
    let biased = b.convert(biased, Type::Long);
    let bits = with(b, Binary::Shl, biased, 52);
    b.reinterpret(bits, Type::F64)
}

/// The bits of the nearest 16-bit float, as an `Int`.
fn to_f16(b: &mut Builder, value: Value) -> Value {
    let bits = b.reinterpret(value, Type::Long);
    let top = with(b, Binary::ShrLogical, bits, 48);
    let top = b.convert(top, Type::Int);
    let exponent = with(b, Binary::And, top, 0x7ff0);
    let exponent = with(b, Binary::ShrLogical, exponent, 4);
    // The exponent above that of subnormal f16s. The leading bit of a normal number adds the missing 1 to it below.
    let exponent = with(b, Binary::Sub, exponent, 1023 - 14);
    let exponent = with(b, Binary::Max, exponent, 0);
    let most = b.constant(24);
    let to_units = b.sub(most, exponent);
    let (to_units, magnitude) = (power_of_two(b, to_units), b.unary(Unary::Abs, value));
    let units = b.mul(magnitude, to_units);
    let units = b.unary(Unary::Nearest, units);
    let (units, base) = (
        b.convert(units, Type::Int),
        with(b, Binary::Shl, exponent, 10),
    );
    let finite = b.add(base, units);
    let (fits, is_nan) = (
        is(b, magnitude, Compare::Lt, 65520),
        b.compare(Compare::Ne, value, value),
    );
    let [infinity, nan] = [0x7c00, 0x7e00].map(|bits: i32| b.constant(bits));
    let beyond = b.select(is_nan, nan, infinity);
    let (unsigned, sign) = (
        b.select(fits, finite, beyond),
        with(b, Binary::And, top, 0x8000),
    );
    b.or(sign, unsigned)
}

/// The 16-bit float in the low bits of an `Int`.
fn from_f16(b: &mut Builder, half: Value) -> Value {
    let unsigned = with(b, Binary::And, half, 0x7fff);
    let exponent = with(b, Binary::ShrLogical, unsigned, 10);
    let exponent = with(b, Binary::Max, exponent, 1);
    let exponent = with(b, Binary::Sub, exponent, 1);
    let base = with(b, Binary::Shl, exponent, 10);
    let (units, unit) = (b.sub(unsigned, base), with(b, Binary::Sub, exponent, 24));
    let (units, unit) = (b.convert(units, Type::F64), power_of_two(b, unit));
    let finite = b.mul(units, unit);
    let [infinity, nan] = [f64::INFINITY, f64::NAN].map(|value| b.constant(value));
    let [is_finite, is_infinite] = [Compare::Lt, Compare::Eq].map(|op| is(b, unsigned, op, 0x7c00));
    let beyond = b.select(is_infinite, infinity, nan);
    let magnitude = b.select(is_finite, finite, beyond);
    let (sign, negated) = (with(b, Binary::And, half, 0x8000), b.neg(magnitude));
    let is_positive = is(b, sign, Compare::Eq, 0);
    b.select(is_positive, magnitude, negated)
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::{Scalar, interpreter};
    use half::f16;

    #[test]
    fn sixteen_bits_on_the_wire_are_the_nearest_half() {
        let mut b = Builder::new();
        let given = argument(&mut b, 0, Type::F64);
        let half = to_f16(&mut b, given);
        let back = from_f16(&mut b, half);
        let body = b.finish(vec![back]);
        let near_halves = (0..u16::MAX).step_by(7).flat_map(|bits| {
            let [low, high] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f64());
            [0.0, 0.25, 0.5, 0.75].map(|share| low + share * (high - low))
        });
        let edges = [
            65519.0,
            65520.0,
            1e300,
            -1e-300,
            f64::NEG_INFINITY,
            f64::NAN,
        ];
        for value in near_halves.chain(edges) {
            let found = interpreter::results(&body, &mut |_, _| Scalar::from(value))[0].as_f64();
            let expected = f16::from_f64(value).to_f64();
            let is_same = found.to_bits() == expected.to_bits();
            assert!(is_same || (found.is_nan() && expected.is_nan()), "{value}");
        }
    }
}
