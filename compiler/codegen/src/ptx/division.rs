//! Divisions and square roots of 64-bit floats, several at a time.
//!
//! The GPU has no instruction for either. The assembler makes each a chain of dependent multiply-adds with a
//! branch for extreme operands, and cannot overlap work across that branch, so the arithmetic units mostly
//! wait. Here independent chains stand side by side and share one branch, behind which the plain instruction
//! serves the extreme operands. Both ways round correctly, so the bits are the same.

use super::arithmetic;
use super::asm::{Asm, Reg, RegList, def, put};
use crate::order::permuted;
use alfven_ir::Type::{Bool, F32, F64, Int};
use alfven_ir::{Binary, Body, Op, Unary, Value};

/// More chains would not fill the units better, and each takes registers.
const MOST_CHAINS: usize = 4;
/// How far ahead a chain is looked for, and how many other instructions may move up with a group.
const WINDOW: usize = 150;
const MOST_MOVED: usize = 40;

fn is_chain(body: &Body, position: usize) -> bool {
    let inst = &body.insts[position];
    inst.ty == F64
        && matches!(
            inst.op,
            Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Sqrt, _)
        )
}

/// Moves chains up to stand right after an earlier one on which they do not depend.
pub fn gathered(body: &Body) -> Body {
    let count = body.insts.len();
    let (mut order, mut is_placed, mut position) = (Vec::new(), vec![false; count], 0);
    while position < count {
        let extent = body.extent(position);
        let (mut moved, mut group) = (Vec::new(), Vec::from_iter(extent.clone()));
        if is_placed[position] {
            group.clear();
        } else if is_chain(body, position) {
            let ahead = (position + 1..count.min(position + WINDOW))
                .take_while(|&later| body.insts[later].op != Op::Loop)
                .filter(|&later| is_chain(body, later) && !is_placed[later]);
            for later in ahead {
                if let Some(more) = with_operands(body, later, &is_placed, &moved)
                    .filter(|_| group.len() < MOST_CHAINS)
                {
                    moved = more;
                    group.push(later);
                }
            }
        }
        moved.sort_unstable();
        for next in moved.into_iter().chain(group) {
            is_placed[next] = true;
            order.push(next);
        }
        position = extent.end;
    }
    permuted(body, &order)
}

/// `moved`, and what else must move up for a chain, unless that is too much or must stay.
fn with_operands(
    body: &Body,
    chain: usize,
    is_placed: &[bool],
    moved: &[usize],
) -> Option<Vec<usize>> {
    let (mut moved, mut pending) = (moved.to_vec(), body.insts[chain].op.operands());
    while let Some(value) = pending.pop() {
        let (position, op) = (value.index(), &body[value].op);
        if !is_placed[position] && !moved.contains(&position) {
            let is_pure = op.is_arithmetic() || matches!(op, Op::Tap { .. } | Op::Previous(_));
            if !is_pure || is_chain(body, position) || moved.len() == MOST_MOVED {
                return None;
            }
            moved.push(position);
            pending.extend(op.operands());
        }
    }
    Some(moved)
}

/// How many independent chains stand in a row from a position on.
pub fn group_at(body: &Body, first: usize) -> usize {
    let is_free = |&position: &usize| {
        let operands = body.insts[position].op.operands();
        is_chain(body, position) && operands.iter().all(|operand| operand.index() < first)
    };
    (first..body.insts.len())
        .take(MOST_CHAINS)
        .take_while(is_free)
        .count()
}

/// Emits a group, and gives its results.
pub fn emit(asm: &mut Asm, group: &[Op], get: impl Fn(Value) -> Reg) -> Vec<Reg> {
    let mut reciprocals: Vec<(Value, Reg)> = Vec::new();
    let mut chain = |op: &Op| match *op {
        Op::Binary(_, a, b) => {
            let known = reciprocals.iter().find(|(divisor, _)| *divisor == b);
            let inverse = known.map_or_else(|| reciprocal(asm, get(b)), |&(_, inverse)| inverse);
            reciprocals.push((b, inverse));
            quotient(asm, get(a), get(b), inverse)
        }
        _ => root(asm, get(op.operands()[0])),
    };
    let chains = Vec::from_iter(group.iter().map(&mut chain));
    let all_hold = (chains.iter().map(|&(_, holds)| holds))
        .reduce(|a, b| def!(asm, Bool, "and.pred", a, b))
        .expect("a group has a chain");
    let any_fails = def!(asm, Bool, "not.pred", all_hold);
    asm.only_if(any_fails, |asm| {
        for (op, &(result, holds)) in group.iter().zip(&chains) {
            let fails = def!(asm, Bool, "not.pred", holds);
            asm.only_if(fails, |asm| {
                let exact = arithmetic::emit(asm, op, F64, &get).expect("it is arithmetic");
                asm.assign(result, exact);
            });
        }
    });
    chains.into_iter().map(|(result, _)| result).collect()
}

fn fma(asm: &mut Asm, a: Reg, b: Reg, c: Reg) -> Reg {
    def!(asm, F64, "fma.rn.f64", a, b, c)
}

/// `c - a * b`, rounded once.
fn residual(asm: &mut Asm, a: Reg, b: Reg, c: Reg) -> Reg {
    let negated = def!(asm, F64, "neg.f64", a);
    fma(asm, negated, b, c)
}

/// The low and the high word.
fn words(asm: &mut Asm, real: Reg) -> [Reg; 2] {
    let words = [Int; 2].map(|ty| asm.register(ty));
    put!(asm, "mov.b64", RegList(&words), real);
    words
}

fn from_words(asm: &mut Asm, words: [Reg; 2]) -> Reg {
    def!(asm, F64, "mov.b64", RegList(&words))
}

/// The high word as a float, whose comparisons test the exponent for free.
fn scale(asm: &mut Asm, real: Reg) -> Reg {
    let [_, high] = words(asm, real);
    def!(asm, F32, "mov.b32", high)
}

/// A step of third order and one of Newton's on the hardware's estimate. Its last bit is set, without which a
/// divisor whose digits are all ones would round the wrong way.
fn reciprocal(asm: &mut Asm, b: Reg) -> Reg {
    let (one, last_bit) = (asm.constant(1.0), asm.constant(1));
    let estimate = def!(asm, F64, "rcp.approx.ftz.f64", b);
    let [_, high] = words(asm, estimate);
    let rough = from_words(asm, [last_bit, high]);
    let error = residual(asm, b, rough, one);
    let error = fma(asm, error, error, error);
    let close = fma(asm, rough, error, rough);
    let error = residual(asm, b, close, one);
    fma(asm, close, error, close)
}

/// Markstein's correction, and whether it holds: the remainder cannot underflow, and the quotient is normal.
fn quotient(asm: &mut Asm, a: Reg, b: Reg, reciprocal: Reg) -> (Reg, Reg) {
    let rough = def!(asm, F64, "mul.rn.f64", a, reciprocal);
    let remainder = residual(asm, b, rough, a);
    let quotient = fma(asm, reciprocal, remainder, rough);

    let [a, b, result] = [a, b, quotient].map(|real| scale(asm, real));
    let [zero, least_dividend, least_normal] =
        [0, 0x0360_0000, 0x0010_0000].map(|bits| asm.constant(f32::from_bits(bits)));
    // It is NaN if the divisor is huge.
    let result = def!(asm, F32, "fma.rn.f32", zero, b, result);
    let [a, result] = [a, result].map(|scale| def!(asm, F32, "abs.f32", scale));
    let is_large = def!(asm, Bool, "setp.geu.f32", a, least_dividend);
    let is_normal = def!(asm, Bool, "setp.gt.f32", result, least_normal);
    (quotient, def!(asm, Bool, "and.pred", is_large, is_normal))
}

/// The same for a square root, which holds for finite operands that are not tiny.
fn root(asm: &mut Asm, a: Reg) -> (Reg, Reg) {
    const LEAST: i32 = 0x0350_0000;
    const INFINITE: i32 = 0x7ff0_0000;
    const HALVING: i32 = 0x0010_0000;
    let [one, half, three_eighths] = [1.0, 0.5, 0.375].map(|number| asm.constant(number));
    let [_, high] = words(asm, a);
    let excess = def!(asm, Int, "sub.s32", high, LEAST);
    let estimate = def!(asm, F64, "rsqrt.approx.ftz.f64", a);
    let [_, high] = words(asm, estimate);
    let rough = from_words(asm, [excess, high]);
    let square = def!(asm, F64, "mul.rn.f64", rough, rough);
    let error = residual(asm, square, a, one);
    let (series, step) = (
        fma(asm, error, three_eighths, half),
        def!(asm, F64, "mul.rn.f64", rough, error),
    );
    let inverse = fma(asm, series, step, rough);

    let root = def!(asm, F64, "mul.rn.f64", a, inverse);
    let remainder = residual(asm, root, root, a);
    let [low, high] = words(asm, inverse);
    let high = def!(asm, Int, "sub.s32", high, HALVING);
    let halved = from_words(asm, [low, high]);
    let holds = def!(asm, Bool, "setp.lt.u32", excess, INFINITE - LEAST);
    (fma(asm, remainder, halved, root), holds)
}
