//! Reductions into a thread's tally, which lose nothing. [`alfven_ir::accumulator`] defines them.

/// Each function adds the `chosen` lanes of `value`, of which lane `i` belongs to the entry
/// `entry + i * step`. The step is 0 or 1.
macro_rules! reductions {
    () => { pub mod reduce {
        use super::super::task::{Tally, Task};
        use super::{f64x, i64x, m64};

        operations! {
            /// The rounded sum, and what it lacks. The latter is NaN if the sum is not finite.
            fn two_sum(a: f64x::Vector, b: f64x::Vector) -> (f64x::Vector, f64x::Vector) {
                let sum = f64x::add(a, b);
                let from_b = f64x::sub(sum, a);
                (sum, f64x::add(f64x::sub(a, f64x::sub(sum, from_b)), f64x::sub(b, from_b)))
            }

            unsafe fn hand_over(
                task: &Task, tally: Tally, entry: i32, step: i32, value: i64x::Vector, chosen: m64::Vector,
            ) {
                let entries: [i32; i64x::LANES] =
                    core::array::from_fn(|lane| entry.wrapping_add(step * lane as i32));
                // SAFETY: the caller vouches for the task.
                unsafe { task.reduce_lanes(tally.reduction, &entries, &i64x::lanes(value), m64::to_bits(chosen)) }
            }

            /// Each lane holds a pair of floats. One that can hold no more goes to the host.
            pub unsafe fn sum_f64x(
                task: &Task, tally: Tally, entry: i32, step: i32, value: f64x::Vector, chosen: m64::Vector,
            ) {
                let zero = f64x::splat(0.0);
                let value = f64x::select(chosen, value, zero);
                // SAFETY: the caller vouches for the task, whose tallies have room for a register.
                unsafe {
                    let Some(position) = tally.position(entry, step) else {
                        return hand_over(task, tally, entry, step, f64x::to_bits(value), chosen);
                    };
                    let words = [tally.high.add(position).cast::<f64>(), tally.low.add(position).cast()];
                    let (old_high, old_low) = (f64x::load(words[0], 0), f64x::load(words[1], 0));
                    let (mut high, rest) = two_sum(old_high, value);
                    let (mut low, lost) = two_sum(old_low, rest);
                    let is_full = f64x::ne(lost, zero);
                    if m64::any(is_full) {
                        for part in [old_high, old_low, value] {
                            hand_over(task, tally, entry, step, f64x::to_bits(part), is_full);
                        }
                        (high, low) = (f64x::select(is_full, zero, high), f64x::select(is_full, zero, low));
                    }
                    *words[0].cast() = f64x::lanes(high);
                    *words[1].cast() = f64x::lanes(low);
                }
            }

            /// Combines `word`, which stands for `value`, by addition or else by unsigned maximum.
            unsafe fn merge<const ADDS: bool>(
                task: &Task, tally: Tally, entry: i32, step: i32, [value, word]: [i64x::Vector; 2],
                chosen: m64::Vector,
            ) {
                let (word, sign) = (i64x::select(chosen, word, i64x::splat(0)), i64x::splat(i64::MIN));
                // SAFETY: as above.
                unsafe {
                    let Some(position) = tally.position(entry, step) else {
                        return hand_over(task, tally, entry, step, value, chosen);
                    };
                    let words = tally.high.add(position).cast::<i64>();
                    let old = i64x::load(words, 0);
                    let is_greater = i64x::lt(i64x::xor(old, sign), i64x::xor(word, sign));
                    let new = if ADDS { i64x::add(old, word) } else { i64x::select(is_greater, word, old) };
                    *words.cast() = i64x::lanes(new);
                }
            }

            pub unsafe fn sum_i64x(
                task: &Task, tally: Tally, entry: i32, step: i32, value: i64x::Vector, chosen: m64::Vector,
            ) {
                // SAFETY: as above.
                unsafe { merge::<true>(task, tally, entry, step, [value, value], chosen) }
            }

            pub unsafe fn extreme_i64x<const LEAST: bool>(
                task: &Task, tally: Tally, entry: i32, step: i32, value: i64x::Vector, chosen: m64::Vector,
            ) {
                let key = i64x::xor(value, i64x::splat(if LEAST { i64::MAX } else { i64::MIN }));
                // SAFETY: as above.
                unsafe { merge::<false>(task, tally, entry, step, [value, key], chosen) }
            }

            pub unsafe fn extreme_f64x<const LEAST: bool>(
                task: &Task, tally: Tally, entry: i32, step: i32, value: f64x::Vector, chosen: m64::Vector,
            ) {
                let (bits, ones) = (f64x::to_bits(value), i64x::splat(-1));
                let flips = i64x::select(i64x::lt(bits, i64x::splat(0)), ones, i64x::splat(i64::MIN));
                let key = i64x::xor(bits, if LEAST { i64x::not(flips) } else { flips });
                let key = i64x::select(f64x::eq(value, value), key, ones);
                // SAFETY: as above.
                unsafe { merge::<false>(task, tally, entry, step, [bits, key], chosen) }
            }
        }
    }};
}
