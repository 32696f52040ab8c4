//! The end of a reduction, with a thread for each accumulator.
//!
//! It gives the bits of [`accumulator::total`] and [`accumulator::finish`], and like them computes in 64 bits and
//! narrows after each operation. It restates them in PTX so that the next kernel can use the result without a trip to
//! the host. A sum of floats usually fills only a few of its digits, so the kernel loads all at once to find those, and
//! carries through them alone.

use alfven_ir::accumulator::{self, DIGITS, INFINITY_WORD, NAN_WORD};
use alfven_ir::{Finish, Reduction, Scalar, Type};

/// The name of the kernel.
pub const ENTRY: &str = "alfven_conclude";
/// The threads of a block. Each streams through its own words, so blocks are small and spread out.
pub const BLOCK_THREADS: u32 = 32;

const PARAMETER_BYTES: usize = 48;

/// What one launch concludes.
#[derive(Clone, Copy, Debug)]
pub struct ConcludeArguments {
    /// How the values were combined.
    pub kind: Reduction,
    /// The type of the target's elements, a number.
    pub ty: Type,
    /// What the target becomes.
    pub finish: Finish<Scalar>,
    /// The address of the accumulators, which are left empty.
    pub accumulators: u64,
    /// The address of the target.
    pub target: u64,
    /// How many accumulators and elements there are.
    pub count: u32,
}

impl ConcludeArguments {
    /// The blocks to launch, along x.
    pub fn blocks(&self) -> u32 {
        self.count.div_ceil(BLOCK_THREADS)
    }

    /// The kernel's parameter.
    pub fn bytes(&self) -> Vec<u8> {
        let (finish, operand) = match self.finish {
            Finish::Total => (0, Scalar::zero(self.ty)),
            Finish::AddedToOld => (1, Scalar::zero(self.ty)),
            Finish::Over(divisor) => (2, divisor),
            Finish::RootOfTimes(factor) => (3, factor),
        };
        let kind = match self.kind {
            Reduction::Sum => 0,
            Reduction::Min => 1,
            Reduction::Max => 2,
        };
        let float = self.ty.is_float();
        let operand = operand.convert(if float { Type::F64 } else { Type::Long });
        let stride = 8 * accumulator::words(self.kind, self.ty) as u32;
        let wide = [self.accumulators, self.target, operand.bits()];
        let narrow = [
            self.count,
            stride,
            self.ty.bytes() as u32,
            kind,
            finish,
            float.into(),
        ];
        let wide = wide.into_iter().flat_map(u64::to_le_bytes);
        wide.chain(narrow.into_iter().flat_map(u32::to_le_bytes))
            .collect()
    }
}

pub(super) fn kernel() -> String {
    let (sum, floats, integers) = (exact_sum(), float_ending(), integer_ending());
    format!(
        ".visible .entry {ENTRY}(.param .align 8 .b8 args[{PARAMETER_BYTES}])
.maxntid {BLOCK_THREADS}, 1, 1
{{
    .reg .pred %p, %q, %is_sum, %is_min, %is_float, %is_narrow, %is_empty, %negative;
    .reg .b32 %r, %index, %kind, %finish, %low, %high, %place, %top, %zeros;
    .reg .b64 %rd, %words, %target, %operand, %word, %carry, %address, %bits, %whole;
    .reg .b64 %digit, %recent, %older, %leading, %third, %sticky;
    .reg .f32 %single;
    .reg .f64 %total, %fd;

    mov.u32 %r, %ctaid.x;
    mov.u32 %index, %tid.x;
    mad.lo.u32 %index, %r, {BLOCK_THREADS}, %index;
    ld.param.u32 %r, [args+24];
    setp.ge.u32 %p, %index, %r;
    @%p ret;
    ld.param.u64 %words, [args];
    ld.param.u32 %r, [args+28];
    mad.wide.u32 %words, %index, %r, %words;
    ld.param.u64 %target, [args+8];
    ld.param.u32 %r, [args+32];
    mad.wide.u32 %target, %index, %r, %target;
    setp.eq.u32 %is_narrow, %r, 4;
    ld.param.u64 %operand, [args+16];
    ld.param.u32 %kind, [args+36];
    setp.eq.u32 %is_sum, %kind, 0;
    setp.eq.u32 %is_min, %kind, 1;
    ld.param.u32 %finish, [args+40];
    ld.param.u32 %r, [args+44];
    setp.ne.u32 %is_float, %r, 0;
    and.pred %p, %is_sum, %is_float;
    @%p bra EXACT_SUM;

    // One word: a sum of integers, or the key of an extreme.
    ld.global.u64 %word, [%words];
    st.global.u64 [%words], 0;
    mov.b64 %whole, %word;
    @%is_sum bra INTEGER;
    setp.eq.u64 %is_empty, %word, 0;
    @%is_min not.b64 %word, %word;
    xor.b64 %whole, %word, 0x8000000000000000;
    and.pred %p, %is_empty, %is_narrow;
    @%is_float bra FLOAT_KEY;
    @%p selp.b64 %whole, 0x7fffffff, -2147483648, %is_min;
    bra INTEGER;
FLOAT_KEY:
    setp.ge.s64 %p, %word, 0;
    @%p not.b64 %whole, %word;
    @%is_empty selp.b64 %whole, 0x7ff0000000000000, 0xfff0000000000000, %is_min;
    mov.b64 %total, %whole;
    bra FLOAT;

EXACT_SUM:
{sum}
FLOAT:
{floats}
INTEGER:
{integers}}}
"
    )
}

/// Rounds a sum of floats into `%total`, and empties its words.
fn exact_sum() -> String {
    let scan: String = (0..DIGITS)
        .map(|place| {
            format!(
                "    ld.global.u64 %word, [%words+{}];
    setp.ne.u64 %p, %word, 0;
    @%p min.u32 %low, %low, {place};
    @%p mov.u32 %high, {place};
",
                8 * place
            )
        })
        .collect();
    // Adding a NaN or an infinity of each kind that was counted gives the IEEE result.
    let specials = [
        (NAN_WORD, f64::NAN),
        (INFINITY_WORD, f64::INFINITY),
        (INFINITY_WORD + 1, f64::NEG_INFINITY),
    ];
    let specials = specials.map(|(word, value)| {
        let (offset, bits) = (8 * word, Scalar::from(value).bits());
        format!(
            "    ld.global.u64 %word, [%words+{offset}];
    setp.ne.u64 %p, %word, 0;
    @%p add.rn.f64 %fd, %fd, 0d{bits:016X};
    @%p st.global.u64 [%words+{offset}], 0;
"
        )
    });
    let specials = specials.concat();
    format!(
        "    mov.u32 %low, {DIGITS};
    mov.u32 %high, 0;
{scan}    mov.f64 %fd, 0d0000000000000000;
{specials}    min.u32 %low, %low, %high;

    // The sign is that of the highest word, once the others have carried into it.
    mov.u32 %place, %low;
    mov.u64 %carry, 0;
SIGN:
    mad.wide.u32 %address, %place, 8, %words;
    ld.global.u64 %word, [%address];
    add.s64 %word, %word, %carry;
    shr.s64 %carry, %word, 32;
    add.u32 %place, %place, 1;
    setp.le.u32 %p, %place, %high;
    @%p bra SIGN;
    setp.lt.s64 %negative, %word, 0;

    // Of the magnitude, keep the highest digit that is not zero, the two below it, and whether any
    // lower one is set. %recent holds the two digits before this one, and %older the rest.
    mov.u32 %place, %low;
    mov.u32 %top, 0;
    mov.u64 %carry, 0;
    mov.u64 %recent, 0;
    mov.u64 %older, 0;
    mov.u64 %leading, 0;
    mov.u64 %third, 0;
    mov.u64 %sticky, 0;
MAGNITUDE:
    setp.le.u32 %q, %place, %high;
    mad.wide.u32 %address, %place, 8, %words;
    mov.u64 %word, 0;
    @%q ld.global.u64 %word, [%address];
    @%q st.global.u64 [%address], 0;
    @%negative neg.s64 %word, %word;
    add.s64 %word, %word, %carry;
    shr.s64 %carry, %word, 32;
    shl.b64 %digit, %word, 32;
    setp.ne.u64 %p, %digit, 0;
    and.b64 %rd, %recent, 0xffffffff;
    shr.u64 %recent, %recent, 32;
    or.b64 %recent, %recent, %digit;
    @%p mov.u64 %leading, %recent;
    @%p mov.u64 %third, %rd;
    @%p mov.u64 %sticky, %older;
    @%p mov.u32 %top, %place;
    or.b64 %older, %older, %rd;
    add.u32 %place, %place, 1;
    @%q bra MAGNITUDE;

    // Shift the first set bit to the top of 64, and let the lowest stand for all that is cut off.
    clz.b64 %zeros, %leading;
    shl.b64 %leading, %leading, %zeros;
    shl.b64 %third, %third, %zeros;
    shr.u64 %rd, %third, 32;
    or.b64 %leading, %leading, %rd;
    and.b64 %third, %third, 0xffffffff;
    or.b64 %sticky, %sticky, %third;
    setp.ne.u64 %p, %sticky, 0;
    @%p or.b64 %leading, %leading, 1;

    // Scale by 2^(32 (top - 1) - 1074 - zeros), in two exact halves.
    cvt.rn.f64.u64 %total, %leading;
    setp.neu.f64 %q, %fd, 0d0000000000000000;
    @%q mov.f64 %total, %fd;
    @%q bra FLOAT;
    mad.lo.u32 %top, %top, 16, {HALF_SCALE_BIAS};
    sub.u32 %r, %top, %zeros;
    cvt.u64.u32 %bits, %r;
    shl.b64 %bits, %bits, 52;
    mov.b64 %fd, %bits;
    mul.rn.f64 %total, %total, %fd;
    cvt.u64.u32 %bits, %top;
    shl.b64 %bits, %bits, 52;
    mov.b64 %fd, %bits;
    mul.rn.f64 %total, %total, %fd;
    @%negative neg.f64 %total, %total;
"
    )
}

/// The biased exponent of the square root of the unit of digit -1.
const HALF_SCALE_BIAS: u32 = 1023 - 16 - 537;

/// Finishes and stores `%total`.
fn float_ending() -> String {
    let narrow = "@%is_narrow cvt.rn.f32.f64 %single, %total;
    @%is_narrow cvt.f64.f32 %total, %single;";
    let (nan, narrow_nan) = (Scalar::from(f64::NAN).bits(), Scalar::from(f32::NAN).bits());
    format!(
        "    {narrow}
    mov.b64 %fd, %operand;
    setp.eq.u32 %p, %finish, 0;
    @%p bra STORE_FLOAT;
    setp.eq.u32 %p, %finish, 1;
    @%p bra ADD_FLOAT;
    setp.eq.u32 %p, %finish, 2;
    @%p bra DIVIDE_FLOAT;
    mul.rn.f64 %total, %total, %fd;
    {narrow}
    sqrt.rn.f64 %total, %total;
    bra STORE_FLOAT;
DIVIDE_FLOAT:
    div.rn.f64 %total, %total, %fd;
    bra STORE_FLOAT;
ADD_FLOAT:
    @%is_narrow ld.global.f32 %single, [%target];
    @%is_narrow cvt.f64.f32 %fd, %single;
    @!%is_narrow ld.global.f64 %fd, [%target];
    add.rn.f64 %total, %fd, %total;
STORE_FLOAT:
    setp.nan.f64 %p, %total, %total;
    cvt.rn.f32.f64 %single, %total;
    mov.b32 %r, %single;
    selp.b32 %r, {narrow_nan:#x}, %r, %p;
    mov.b64 %bits, %total;
    selp.b64 %bits, {nan:#x}, %bits, %p;
    @%is_narrow st.global.b32 [%target], %r;
    @!%is_narrow st.global.b64 [%target], %bits;
    ret;
"
    )
}

/// Finishes and stores `%whole`.
fn integer_ending() -> String {
    let narrow = "cvt.u32.u64 %r, %whole;
    @%is_narrow cvt.s64.s32 %whole, %r;";
    format!(
        "    {narrow}
    setp.eq.u32 %p, %finish, 0;
    @%p bra STORE_INTEGER;
    setp.eq.u32 %p, %finish, 1;
    @%p bra ADD_INTEGER;
    setp.eq.u32 %p, %finish, 2;
    @%p bra DIVIDE_INTEGER;
    mul.lo.s64 %whole, %whole, %operand;
    {narrow}
    max.s64 %whole, %whole, 0;
    cvt.rn.f64.s64 %total, %whole;
    sqrt.rn.f64 %total, %total;
    cvt.rzi.s64.f64 %whole, %total;
    bra STORE_INTEGER;
DIVIDE_INTEGER:
    // Dividing by 0 gives 0, and by -1 wraps: multiplying does both.
    add.s64 %rd, %operand, 1;
    setp.le.u64 %p, %rd, 1;
    @%p mul.lo.s64 %whole, %whole, %operand;
    @!%p div.s64 %whole, %whole, %operand;
    bra STORE_INTEGER;
ADD_INTEGER:
    @%is_narrow ld.global.u32 %r, [%target];
    @%is_narrow cvt.u64.u32 %rd, %r;
    @!%is_narrow ld.global.u64 %rd, [%target];
    add.s64 %whole, %whole, %rd;
STORE_INTEGER:
    cvt.u32.u64 %r, %whole;
    @%is_narrow st.global.b32 [%target], %r;
    @!%is_narrow st.global.b64 [%target], %whole;
    ret;
"
    )
}
