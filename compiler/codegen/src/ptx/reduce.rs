//! Reductions inside a kernel. See [`alfven_ir::accumulator`] for what they add to.
//!
//! Each thread gathers its vertices in registers, and each warp its threads. A sum of floats is held
//! without loss in a pair of `f64`; when the pair cannot take a value exactly, it is emptied into the
//! accumulator's digits. A block keeps those in shared memory, so data of a huge range stays cheap.

use super::arguments::ArgumentLayout;
use super::arithmetic::{convert, select};
use super::asm::{Asm, At, Reg, def, put};
use alfven_ir::accumulator::{self, INFINITY_WORD, NAN_WORD};
use alfven_ir::{ArrayId, Body, Op, Reduction, ReductionUse, Routine, Scalar, Type};

const WARP: i32 = 32;

/// The body with each reduction's target replaced by its position in the footprint, so that it can
/// be copied and reordered.
pub fn numbered(body: &Body) -> Body {
    let mut body = body.clone();
    let targets = body.insts.iter_mut().filter_map(|inst| match &mut inst.op {
        Op::Reduce { target, .. } => Some(target),
        _ => None,
    });
    targets
        .enumerate()
        .for_each(|(position, target)| *target = ArrayId(position as u32));
    body
}

/// The shared memory, from its start, that a routine's reductions use.
pub fn shared_bytes(routine: &Routine) -> usize {
    routine.footprint.reductions.iter().map(staged_bytes).sum()
}

fn staged_bytes(reduction: &ReductionUse) -> usize {
    let words = accumulator::words(reduction.kind, reduction.ty);
    if words > 1 && reduction.element.is_some() {
        8 * words
    } else {
        0
    }
}

/// One thread's share of all the reductions.
pub struct Reductions(Vec<Partial>);

struct Partial {
    kind: Reduction,
    words: usize,
    /// A pair of `F64`, or one word.
    held: Vec<Reg>,
    /// The address and size of the accumulators.
    accumulators: [Reg; 2],
    /// The address of the block's own accumulator.
    staged: Option<Reg>,
    /// For a profile, the entry to which `held` belongs.
    entry: Option<Reg>,
}

impl Reductions {
    /// Every thread of the block must run this.
    pub fn begin(asm: &mut Asm, routine: &Routine, arguments: &ArgumentLayout) -> Self {
        let mut shared_used = 0;
        let mut partials = Vec::new();
        for (position, reduction) in routine.footprint.reductions.iter().enumerate() {
            let words = accumulator::words(reduction.kind, reduction.ty);
            let held = if words > 1 {
                vec![asm.constant(0.0), asm.constant(0.0)]
            } else {
                vec![asm.constant(0i64)]
            };
            let staged = (staged_bytes(reduction) > 0).then(|| {
                let shared = def!(asm, Type::Int, "mov.u32", "shared");
                let staged = def!(asm, Type::Int, "add.s32", shared, shared_used);
                for_each_word(asm, words, |asm, bytes| {
                    let word = def!(asm, Type::Int, "add.s32", staged, bytes);
                    put!(asm, "st.shared.b64", At(word, 0), 0);
                });
                staged
            });
            shared_used += staged_bytes(reduction);
            let entry = reduction.element.is_none().then(|| asm.constant(0));
            partials.push(Partial {
                kind: reduction.kind,
                words,
                held,
                accumulators: arguments.accumulators(asm, position),
                staged,
                entry,
            });
        }
        if shared_used > 0 {
            put!(asm, "bar.sync", 0);
        }
        Reductions(partials)
    }

    pub fn add(&self, asm: &mut Asm, position: usize, index: Reg, value: Reg, guard: Option<Reg>) {
        let partial = &self.0[position];
        if let Some(entry) = partial.entry {
            let moved = def!(asm, Type::Bool, "setp.ne.s32", entry, index);
            asm.only_if(moved, |asm| partial.empty(asm));
            asm.assign(entry, index);
        }
        let mut value = convert(
            asm,
            value,
            if value.ty.is_float() {
                Type::F64
            } else {
                Type::Long
            },
        );
        if partial.kind != Reduction::Sum {
            value = key(asm, partial.kind, value);
        }
        partial.take(asm, value, guard);
    }

    /// Every thread of the block must run this, and the block must consist of whole warps.
    pub fn end(&self, asm: &mut Asm) {
        for partial in &self.0 {
            match partial.entry {
                None => partial.gather_warp(asm),
                Some(entry) => {
                    let first = def!(asm, Type::Int, "shfl.sync.idx.b32", entry, 0, WARP - 1, -1);
                    let agrees = def!(asm, Type::Bool, "setp.eq.s32", entry, first);
                    let all_agree = def!(asm, Type::Bool, "vote.sync.all.pred", agrees, -1);
                    asm.only_if(all_agree, |asm| partial.gather_warp(asm));
                }
            }
            partial.empty(asm);
        }
        if self.0.iter().any(|partial| partial.staged.is_some()) {
            put!(asm, "bar.sync", 0);
        }
        for partial in &self.0 {
            let Some(staged) = partial.staged else {
                continue;
            };
            for_each_word(asm, partial.words, |asm, bytes| {
                let from = def!(asm, Type::Int, "add.s32", staged, bytes);
                let word = def!(asm, Type::Long, "ld.shared.b64", At(from, 0));
                let to = asm.displaced(partial.accumulators[0], bytes);
                merge_word(asm, Reduction::Sum, At(to, 0), word);
            });
        }
    }
}

impl Partial {
    /// Adds a value of the type that is held. Zero changes nothing.
    fn take(&self, asm: &mut Asm, mut value: Reg, guard: Option<Reg>) {
        if let Some(guard) = guard {
            let nothing = asm.constant(Scalar::zero(value.ty));
            value = select(asm, guard, value, nothing);
        }
        match self.held[..] {
            [high, low] => {
                let (new_high, error) = two_sum(asm, high, value);
                let (new_low, lost) = two_sum(asm, low, error);
                // NaN counts as lost, which covers overflow and values that are not finite.
                let zero = asm.constant(0.0);
                let inexact = def!(asm, Type::Bool, "setp.neu.f64", lost, zero);
                asm.only_if(inexact, |asm| {
                    self.empty(asm);
                    asm.assign(new_high, value);
                    asm.assign(new_low, zero);
                });
                asm.assign(high, new_high);
                asm.assign(low, new_low);
            }
            [word] if self.kind == Reduction::Sum => put!(asm, "add.s64", word, word, value),
            _ => put!(asm, "max.u64", self.held[0], self.held[0], value),
        }
    }

    /// Leaves all that the warp holds with its first thread.
    fn gather_warp(&self, asm: &mut Asm) {
        let lane = def!(asm, Type::Int, "mov.u32", "%laneid");
        let distance = asm.constant(WARP / 2);
        asm.repeat_while(
            |asm| def!(asm, Type::Bool, "setp.gt.s32", distance, 0),
            |asm| {
                let theirs: Vec<Reg> = self
                    .held
                    .iter()
                    .map(|&held| shuffle_down(asm, held, distance))
                    .collect();
                let gives = def!(asm, Type::Bool, "setp.ge.s32", lane, distance);
                let takes = def!(asm, Type::Bool, "not.pred", gives);
                self.clear(asm, Some(gives));
                theirs
                    .into_iter()
                    .for_each(|value| self.take(asm, value, Some(takes)));
                put!(asm, "shr.u32", distance, distance, 1);
            },
        );
    }

    fn clear(&self, asm: &mut Asm, guard: Option<Reg>) {
        let zero = asm.constant(Scalar::zero(self.held[0].ty));
        self.held
            .iter()
            .for_each(|&held| asm.when(guard).assign(held, zero));
    }

    /// Moves what is held into the accumulator.
    fn empty(&self, asm: &mut Asm) {
        let [mut accumulator, size] = self.accumulators;
        if let Some(entry) = self.entry {
            let bytes = def!(asm, Type::Long, "mul.wide.s32", entry, 8 * self.words);
            let outside = def!(asm, Type::Bool, "setp.ge.u64", bytes, size);
            self.clear(asm, Some(outside));
            accumulator = def!(asm, Type::Long, "add.s64", accumulator, bytes);
        }
        if let [high, low] = self.held[..] {
            // A loop over the pair halves the code. The low part is zero if the high one is not finite.
            let zero = asm.constant(0.0);
            let holds_any = |asm: &mut Asm| {
                let [high, low] =
                    [high, low].map(|part| def!(asm, Type::Bool, "setp.neu.f64", part, zero));
                def!(asm, Type::Bool, "or.pred", high, low)
            };
            asm.repeat_while(holds_any, |asm| {
                deposit(asm, self.staged.unwrap_or(accumulator), high);
                asm.assign(high, low);
                asm.assign(low, zero);
            });
        } else {
            merge_word(asm, self.kind, At(accumulator, 0), self.held[0]);
            self.clear(asm, None);
        }
    }
}

/// Shares an accumulator's words among the threads of the block. `each` gets a word's byte offset.
fn for_each_word(asm: &mut Asm, words: usize, each: impl FnOnce(&mut Asm, Reg)) {
    let (word, threads) = (asm.constant(0), asm.constant(1));
    for axis in 0..3 {
        let (index, size) = (asm.special("tid", axis), asm.special("ntid", axis));
        put!(asm, "mad.lo.s32", word, index, threads, word);
        put!(asm, "mul.lo.s32", threads, threads, size);
    }
    asm.repeat_while(
        |asm| def!(asm, Type::Bool, "setp.lt.s32", word, words),
        |asm| {
            let bytes = def!(asm, Type::Int, "shl.b32", word, 3);
            each(asm, bytes);
            put!(asm, "add.s32", word, word, threads);
        },
    );
}

/// The rounded sum and its exact error.
fn two_sum(asm: &mut Asm, a: Reg, b: Reg) -> (Reg, Reg) {
    let sum = def!(asm, Type::F64, "add.rn.f64", a, b);
    let b_taken = def!(asm, Type::F64, "sub.rn.f64", sum, a);
    let a_taken = def!(asm, Type::F64, "sub.rn.f64", sum, b_taken);
    let a_left = def!(asm, Type::F64, "sub.rn.f64", a, a_taken);
    let b_left = def!(asm, Type::F64, "sub.rn.f64", b, b_taken);
    (sum, def!(asm, Type::F64, "add.rn.f64", a_left, b_left))
}

/// As [`accumulator::key`].
fn key(asm: &mut Asm, kind: Reduction, value: Reg) -> Reg {
    let bits = def!(asm, Type::Long, "mov.b64", value);
    let mut flipped = asm.constant(i64::MIN);
    if value.ty.is_float() {
        let sign = def!(asm, Type::Long, "shr.s64", bits, 63);
        flipped = def!(asm, Type::Long, "or.b64", flipped, sign);
    }
    let key = def!(asm, Type::Long, "xor.b64", bits, flipped);
    if kind == Reduction::Min {
        put!(asm, "not.b64", key, key);
    }
    if value.ty.is_float() {
        let is_nan = def!(asm, Type::Bool, "setp.neu.f64", value, value);
        put!(asm.when(is_nan), "mov.b64", key, -1);
    }
    key
}

fn halves(asm: &mut Asm, value: Reg) -> [Reg; 2] {
    let [low, high] = [Type::Int; 2].map(|ty| asm.register(ty));
    put!(asm, "mov.b64", format!("{{{low}, {high}}}"), value);
    [low, high]
}

fn shuffle_down(asm: &mut Asm, value: Reg, distance: Reg) -> Reg {
    let [low, high] = halves(asm, value).map(|half| {
        def!(
            asm,
            Type::Int,
            "shfl.sync.down.b32",
            half,
            distance,
            WARP - 1,
            -1
        )
    });
    def!(asm, value.ty, "mov.b64", format!("{{{low}, {high}}}"))
}

/// Merges into a word in global memory, at a `Long` address, or adds to one in shared memory.
fn merge_word(asm: &mut Asm, kind: Reduction, to: At, word: Reg) {
    let matters = def!(asm, Type::Bool, "setp.ne.s64", word, 0);
    if to.0.ty == Type::Long {
        let operation = if kind == Reduction::Sum { "add" } else { "max" };
        return put!(asm.when(matters), "red.global.{operation}.u64", to, word);
    }
    // Shared memory has only 32-bit additions in hardware.
    asm.only_if(matters, |asm| {
        let [low, high] = halves(asm, word);
        let before = def!(asm, Type::Int, "atom.shared.add.u32", to, low);
        let after = def!(asm, Type::Int, "add.s32", before, low);
        let carries = def!(asm, Type::Bool, "setp.lt.u32", after, low);
        put!(asm.when(carries), "add.s32", high, high, 1);
        put!(asm, "red.shared.add.u32", At(to.0, to.1 + 4), high);
    });
}

/// As [`accumulator::add_float`]. A value that is not finite adds 1 to the word that counts its kind.
fn deposit(asm: &mut Asm, accumulator: Reg, value: Reg) {
    let bits = def!(asm, Type::Long, "mov.b64", value);
    let magnitude = def!(asm, Type::Long, "and.b64", bits, i64::MAX);
    let exponent = def!(asm, Type::Long, "shr.u64", magnitude, 52);
    let shift = def!(asm, Type::Long, "max.s64", exponent, 1);
    put!(asm, "sub.s64", shift, shift, 1);
    let implied = def!(asm, Type::Long, "shl.b64", shift, 52);
    let significand = def!(asm, Type::Long, "sub.s64", magnitude, implied);
    let shift = convert(asm, shift, Type::Int);
    let place = def!(asm, Type::Int, "shr.u32", shift, 5);
    let within = def!(asm, Type::Int, "and.b32", shift, 31);
    let negative = def!(asm, Type::Bool, "setp.lt.s64", bits, 0);
    let sign = def!(asm, Type::Long, "selp.b64", -1, 1, negative);

    let special = def!(asm, Type::Bool, "setp.eq.s64", exponent, 0x7ff);
    asm.only_if(special, |asm| {
        let is_nan = def!(asm, Type::Bool, "setp.neu.f64", value, value);
        put!(
            asm,
            "selp.b32",
            place,
            INFINITY_WORD + 1,
            INFINITY_WORD,
            negative
        );
        put!(asm, "selp.b32", place, NAN_WORD, place, is_nan);
        put!(asm, "mov.b32", within, 0);
        put!(asm, "mov.b64", significand, 1);
        put!(asm, "mov.b64", sign, 1);
    });

    let opcode = if accumulator.ty == Type::Long {
        "mad.wide"
    } else {
        "mad.lo"
    };
    let first = def!(asm, accumulator.ty, "{opcode}.s32", place, 8, accumulator);
    let lowest = def!(asm, Type::Long, "shl.b64", significand, within);
    let rest_shift = def!(asm, Type::Int, "sub.s32", 32, within);
    let rest = def!(asm, Type::Long, "shr.u64", significand, rest_shift);
    let highest = def!(asm, Type::Long, "shr.u64", rest, 32);
    for (offset, digit) in [(0, lowest), (8, rest), (16, highest)] {
        let digit = def!(asm, Type::Long, "and.b64", digit, u32::MAX);
        let signed = def!(asm, Type::Long, "mul.lo.s64", digit, sign);
        merge_word(asm, Reduction::Sum, At(first, offset), signed);
    }
}
