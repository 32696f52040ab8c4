//! IEEE 754 binary16, as its bits. The `half` crate rounds an `f64` twice, and we must round it once.

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7c00;
const NAN: u16 = 0x7e00;

/// The least number that has all its digits.
pub const MIN_POSITIVE: f64 = 1.0 / 16384.0;

fn two_to(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// The nearest, or of two the even one.
pub fn nearest(number: f64) -> u16 {
    if number.is_nan() {
        return NAN;
    }
    let size = number.abs().min(two_to(16));
    let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(-14);
    // The leading digit adds one to the exponent's field, and so does a carry.
    let digits = (size * two_to(10 - exponent)).round_ties_even() as u16;
    let sign = if number.is_sign_negative() { SIGN } else { 0 };
    sign | ((((exponent + 14) as u16) << 10) + digits)
}

/// The same number.
pub fn widen(bits: u16) -> f64 {
    let (field, fraction) = (i32::from((bits & !SIGN) >> 10), bits & 0x3ff);
    let size = match bits & !SIGN {
        INFINITY => f64::INFINITY,
        0..0x400 => f64::from(fraction) * two_to(-24),
        0x400..INFINITY => f64::from(0x400 | fraction) * two_to(field - 25),
        _ => f64::NAN,
    };
    if bits & SIGN == 0 { size } else { -size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_numbers_have_their_bits() {
        let known = [
            (1.0, 0x3c00),
            (-2.0, 0xc000),
            (65504.0, 0x7bff),
            (two_to(-24), 1),
            (-0.0, SIGN),
        ];
        for (number, bits) in known {
            assert_eq!(
                (nearest(number), widen(bits).to_bits()),
                (bits, number.to_bits())
            );
        }
        assert_eq!(
            [65519.99, 65520.0, 1e300].map(nearest),
            [0x7bff, INFINITY, INFINITY]
        );
        assert!(widen(nearest(f64::NAN)).is_nan());
    }

    #[test]
    fn the_last_bit_of_a_double_decides_between_any_two_neighbours() {
        for low in 0..INFINITY - 1 {
            let middle = (widen(low) + widen(low + 1)) / 2.0;
            assert_eq!(
                [widen(low), middle.next_down(), middle, middle.next_up()].map(nearest),
                [low, low, low + low % 2, low + 1]
            );
        }
    }
}
