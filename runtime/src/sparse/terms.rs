//! The routines by which a rank sums its own terms exactly. Each thread has one cell.
//!
//! An exact sum is an [`accumulator`], which is a long fixed-point number with a word for each *place*. Real data use
//! only a short span of those places. So a first pass finds that span, and a second computes only its words.

use super::routines::{argument, divide, index, is, load, store, thread, with};
use crate::backend::Buffer;
use alfven_ir::accumulator::{INFINITY_WORD, NAN_WORD};
use alfven_ir::{
    ArrayId, Binary, Builder, Compare, FieldId, Finish, Layout, Op, Place, Precision, Reduction,
    Side, Type, Value, accumulator,
};

/// How many words of a sum one launch computes and one message carries. That covers terms whose magnitudes differ by a factor
/// of up to 2^170.
pub(super) const WORDS_AT_ONCE: usize = 8;
/// The words of a whole sum.
pub(super) const PLACES: usize = accumulator::DIGITS + 3;

/// What a rank adds to its items.
#[derive(Clone, Copy)]
pub(crate) enum Addends<'a> {
    /// A double for each listed item, lane after lane.
    Listed(&'a Buffer),
    /// A field for each lane, along lines of sight. The listed items are distinct, and are the pixels of a
    /// window that is `width` wide.
    Lines {
        fields: &'a [Buffer],
        /// The type in which each is stored.
        elements: &'a [Type],
        layout: Layout,
        precision: Precision,
        /// The axes of the grid along the window's columns, along its rows, and across the planes that a line passes through.
        axes: [usize; 3],
        width: usize,
        /// For each plane, two `Int`s: the pixel of its first interior vertex.
        shifts: &'a Buffer,
    },
}

/// The part of the [`Addends`] on which a routine's code depends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Terms {
    Listed,
    Lines {
        layout: Layout,
        precision: Precision,
        element: Type,
        axes: [usize; 3],
    },
}

/// The words of the sums: the first word of every cell, then the second of every cell, and so on.
const WORDS: ArrayId = ArrayId(0);
/// The listed values, the shifts of the planes, or the accumulators that [`spread`] fills.
const GIVEN: ArrayId = ArrayId(1);
/// The terms of slot `n` are those from `STARTS[n]` up to `STARTS[n + 1]`.
const STARTS: ArrayId = ArrayId(2);
/// Each term's position in the list.
const POSITIONS: ArrayId = ArrayId(3);

/// The arguments, which are all `Int`s: the numbers of slots, of cells and of listed items, the width of a
/// window, and the place of the first word.
fn arguments(b: &mut Builder) -> [Value; 5] {
    [0, 1, 2, 3, 4].map(|number| argument(b, number, Type::Int))
}

/// A loop over the terms of the thread's cell, as doubles. `step` updates the values that start as `initial`.
fn fold(
    b: &mut Builder,
    terms: Terms,
    initial: &[Value],
    step: impl FnOnce(&mut Builder, &[Value], Value) -> Vec<Value>,
) -> Vec<Value> {
    let ([slots, _, listed, width, _], cell) = (arguments(b), thread(b));
    let [lane, slot] = divide(b, cell, slots);
    let [row, column] = divide(b, slot, width);
    let next_slot = with(b, Binary::Add, slot, 1);
    let [first, end] = match terms {
        Terms::Listed => [slot, next_slot].map(|slot| load(b, STARTS, slot, Type::Int)),
        Terms::Lines { layout, axes, .. } => {
            let [none, planes] = [0, layout.interior[axes[2]]].map(|count| b.constant(count));
            let is_pixel = b.compare(Compare::Lt, slot, listed);
            [none, b.select(is_pixel, planes, none)]
        }
    };
    let has_terms = b.compare(Compare::Lt, first, end);
    let carried = b.begin_loop(&[&[has_terms, first], initial].concat());
    let value = match terms {
        Terms::Listed => {
            let position = load(b, POSITIONS, carried[1], Type::Int);
            let at = index(b, lane, listed, position);
            load(b, GIVEN, at, Type::F64)
        }
        Terms::Lines {
            layout,
            element,
            axes,
            ..
        } => on_line(b, (layout, element), axes, [column, row, carried[1]]),
    };
    let folded = step(b, &carried[2..], value);
    let next = with(b, Binary::Add, carried[1], 1);
    let goes_on = b.compare(Compare::Lt, next, end);
    b.end_loop([vec![goes_on, next], folded].concat());
    carried[2..].to_vec()
}

/// The field where the line of a pixel crosses a plane, or 0 if it passes outside the interior.
fn on_line(
    b: &mut Builder,
    (layout, element): (Layout, Type),
    axes: [usize; 3],
    mut at: [Value; 3],
) -> Value {
    let pair = with(b, Binary::Mul, at[2], 2);
    let mut is_inside = b.constant(true);
    for side in 0..2 {
        let entry = with(b, Binary::Add, pair, side as i64);
        let shift = load(b, GIVEN, entry, Type::Int);
        at[side] = b.sub(at[side], shift);
        let is_within = is_below(b, at[side], layout.interior[axes[side]] as usize);
        is_inside = b.and(is_inside, is_within);
    }
    let mut vertex = at;
    for (&axis, at) in axes.iter().zip(at) {
        vertex[axis] = with(b, Binary::Add, at, layout.ghosts[axis].into());
    }
    let value = b.load(Place::Field(FieldId(0), Side::In, vertex), element);
    let (value, nothing) = (b.convert(value, Type::F64), b.constant(0.0f64));
    b.select(is_inside, value, nothing)
}

/// Whether an integer lies in `0..end`.
fn is_below(b: &mut Builder, value: Value, end: usize) -> Value {
    let is_negative = is(b, value, Compare::Lt, 0);
    let (is_natural, is_less) = (b.not(is_negative), is(b, value, Compare::Lt, end as i64));
    b.and(is_natural, is_less)
}

/// What [`accumulator::add_float`] adds for a value: a place, and three `Long` digits from there on.
fn digits(b: &mut Builder, value: Value) -> (Value, [Value; 3]) {
    let bits = b.reinterpret(value, Type::Long);
    let is_negative = is(b, bits, Compare::Lt, 0);
    let magnitude = with(b, Binary::And, bits, i64::MAX);
    let exponent = with(b, Binary::ShrLogical, magnitude, 52);
    let shift = with(b, Binary::Max, exponent, 1);
    let shift = with(b, Binary::Sub, shift, 1);
    let excess = with(b, Binary::Shl, shift, 52);
    let significand = b.sub(magnitude, excess);
    let (up, digit_bits) = (with(b, Binary::And, shift, 31), b.constant(32i64));
    let down = b.sub(digit_bits, up);
    let low = b.binary(Binary::Shl, significand, up);
    let rest = b.binary(Binary::ShrLogical, significand, down);
    let digits = [low, rest, with(b, Binary::ShrLogical, rest, 32)];

    let is_finite = is(b, exponent, Compare::Lt, 0x7ff);
    let is_nan = b.compare(Compare::Ne, value, value);
    let [nan, above, below] =
        [NAN_WORD, INFINITY_WORD, INFINITY_WORD + 1].map(|word| b.constant(word as i64));
    let counter = b.select(is_negative, below, above);
    let counter = b.select(is_nan, nan, counter);
    let place = with(b, Binary::ShrLogical, shift, 5);
    let digit = |nth: usize| {
        let digit = with(b, Binary::And, digits[nth], 0xffff_ffff);
        let negated = b.neg(digit);
        let signed = b.select(is_negative, negated, digit);
        let count = b.constant(i64::from(nth == 0));
        b.select(is_finite, signed, count)
    };
    let digits = std::array::from_fn(digit);
    (b.select(is_finite, place, counter), digits)
}

/// Finds the highest and the lowest place of any term that is not zero. The lowest is found as a maximum too, of [`PLACES`]
/// minus the place.
pub(super) fn span(b: &mut Builder, terms: Terms) {
    let zero = b.constant(0i64);
    let greatest = fold(b, terms, &[zero; 2], |b, greatest, value| {
        let (place, _) = digits(b, value);
        let (places, counts) = (b.constant(PLACES as i64), is(b, value, Compare::Ne, 0));
        let sides = [place, b.sub(places, place)].into_iter().zip(greatest);
        let raise = |(side, &greatest)| {
            let raised = b.binary(Binary::Max, greatest, side);
            b.select(counts, raised, greatest)
        };
        sides.map(raise).collect()
    });
    for (position, value) in (0i32..).zip(greatest) {
        let (index, guard) = (b.constant(position), b.constant(true));
        let value = b.convert(value, Type::F64);
        b.effect(Op::Reduce {
            kind: Reduction::Max,
            target: ArrayId(4),
            index,
            value,
            guard,
            finish: Finish::Total,
        });
    }
}

/// Sets [`WORDS_AT_ONCE`] words of each cell, or as many as the table has room for.
pub(super) fn words(b: &mut Builder, terms: Terms) {
    let ([_, cells, _, _, first], zero) = (arguments(b), b.constant(0i64));
    let first = b.convert(first, Type::Long);
    let words = fold(b, terms, &[zero; WORDS_AT_ONCE], |b, words, value| {
        let (place, digits) = digits(b, value);
        let place = b.sub(place, first);
        let add = |(word, &sum): (i64, &Value)| {
            let mut more = zero;
            for (nth, digit) in (0..).zip(digits) {
                let lands_here = is(b, place, Compare::Eq, word - nth);
                more = b.select(lands_here, digit, more);
            }
            b.add(sum, more)
        };
        (0..).zip(words).map(add).collect()
    });
    let (cell, always) = (thread(b), b.constant(true));
    for (word, sum) in (0i32..).zip(words) {
        let word = b.constant(word);
        let at = index(b, word, cells, cell);
        store(b, WORDS, at, sum, always);
    }
}

/// Expands the words of some cells into whole accumulators, so that the back end can round them. Each thread writes one word.
/// The arguments are the first cell, the number of all cells, and the first place and the length of the span.
pub(super) fn spread(b: &mut Builder) {
    let [first_cell, cells, first_place, span, _] = arguments(b);
    let (thread, places) = (thread(b), b.constant(PLACES as i32));
    let [cell, place] = divide(b, thread, places);
    let (cell, word) = (b.add(first_cell, cell), b.sub(place, first_place));
    let at = index(b, word, cells, cell);
    let (value, zero) = (load(b, WORDS, at, Type::Long), b.constant(0i64));
    let (is_past_first, is_before_end) = (
        is_below(b, word, PLACES),
        b.compare(Compare::Lt, word, span),
    );
    let is_used = b.and(is_past_first, is_before_end);
    let (value, always) = (b.select(is_used, value, zero), b.constant(true));
    store(b, GIVEN, thread, value, always);
}
