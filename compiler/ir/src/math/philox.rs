//! Philox 4×32 with ten rounds: a keyed scrambling of a counter, so random numbers need no state.

use super::format::Format;
use super::formula::Formula;
use crate::Type;

const WORD: i64 = 0xffff_ffff;
const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// Each word is a `Long` below 2^32.
fn scramble<'w>(mut counter: [Formula<'w>; 4], mut key: [Formula<'w>; 2]) -> [Formula<'w>; 4] {
    for _ in 0..ROUNDS {
        let (left, right) = (counter[0] * MULTIPLIERS[0], counter[2] * MULTIPLIERS[1]);
        counter = [
            (right >> 32) ^ counter[1] ^ key[0],
            right & WORD,
            (left >> 32) ^ counter[3] ^ key[1],
            left & WORD,
        ];
        key = [0, 1].map(|n| (key[n] + KEY_STEPS[n]) & WORD);
    }
    counter
}

/// Both precisions take the same leading bits, so they draw nearly the same numbers.
pub fn uniform<'w>(
    key: Formula<'w>,
    draw: Formula<'w>,
    vertex: Formula<'w>,
    real: Type,
) -> Formula<'w> {
    let format = Format::of(real);
    let counter = [
        vertex & WORD,
        vertex >> 32,
        draw.convert(Type::Long) & WORD,
        key.like(0),
    ];
    let [high, low, ..] = scramble(counter, [key & WORD, key >> 32]);
    let fraction = (((high << 32) | low) >> (64 - format.fraction_bits)).convert(format.integer);
    let from_one_to_two = (fraction | (format.bias << format.fraction_bits)).float();
    from_one_to_two.like(2.0) - from_one_to_two
}
