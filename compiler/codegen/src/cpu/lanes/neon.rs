//! The vector instructions of 64-bit Arm. A mask is a vector of integers with no bits or all bits.

macro_rules! operations {
    ($($function:item)*) => {$(#[inline] #[target_feature(enable = "neon")] $function)*};
}

pub mod m64 {
    use core::arch::aarch64::*;
    pub use core::arch::aarch64::{
        uint64x2_t as Vector, vandq_u64 as and, veorq_u64 as xor, vorrq_u64 as or,
    };
    pub const LANES: usize = 2;
    operations! {
        fn places() -> Vector { vreinterpretq_u64_s64(super::i64x::from_lanes([1, 2])) }
        pub fn to_bits(a: Vector) -> u32 { vaddvq_u64(and(a, places())) as u32 }
        pub fn from_bits(bits: u32) -> Vector { vtstq_u64(vdupq_n_u64(bits as u64), places()) }
    }
    mask_operations!();
}

pub mod m32 {
    use core::arch::aarch64::*;
    pub use core::arch::aarch64::{
        uint32x4_t as Vector, vandq_u32 as and, veorq_u32 as xor, vorrq_u32 as or,
    };
    pub const LANES: usize = 4;
    operations! {
        fn places() -> Vector { vreinterpretq_u32_s32(super::i32x::from_lanes([1, 2, 4, 8])) }
        pub fn to_bits(a: Vector) -> u32 { vaddvq_u32(and(a, places())) }
        pub fn from_bits(bits: u32) -> Vector { vtstq_u32(vdupq_n_u32(bits), places()) }
    }
    mask_operations!();
}

pub mod f64x {
    use super::{i64x as int, m64 as mask};
    pub use core::arch::aarch64::{
        float64x2_t as Vector, vaddq_f64 as add, vbslq_f64 as select, vceqq_f64 as eq,
        vcleq_f64 as le, vcltq_f64 as lt, vcvtq_f64_s64 as from_int, vcvtq_s64_f64 as truncate,
        vdivq_f64 as div, vdupq_n_f64 as splat, vmulq_f64 as mul, vrndmq_f64 as floor,
        vrndnq_f64 as nearest, vrndpq_f64 as ceil, vrndq_f64 as trunc, vsqrtq_f64 as sqrt,
        vsubq_f64 as sub,
    };
    pub type Lane = f64;
    pub const LANES: usize = 2;
    operations! {
        pub fn fma(a: Vector, b: Vector, c: Vector) -> Vector { core::arch::aarch64::vfmaq_f64(c, a, b) }
    }
    float_operations!();
    store_by_lane!();
}

pub mod f32x {
    use super::{i32x as int, m32 as mask};
    pub use core::arch::aarch64::{
        float32x4_t as Vector, vaddq_f32 as add, vbslq_f32 as select, vceqq_f32 as eq,
        vcleq_f32 as le, vcltq_f32 as lt, vcvtq_f32_s32 as from_int, vcvtq_s32_f32 as truncate,
        vdivq_f32 as div, vdupq_n_f32 as splat, vmulq_f32 as mul, vrndmq_f32 as floor,
        vrndnq_f32 as nearest, vrndpq_f32 as ceil, vrndq_f32 as trunc, vsqrtq_f32 as sqrt,
        vsubq_f32 as sub,
    };
    pub type Lane = f32;
    pub const LANES: usize = 4;
    operations! {
        pub fn fma(a: Vector, b: Vector, c: Vector) -> Vector { core::arch::aarch64::vfmaq_f32(c, a, b) }
    }
    float_operations!();
    store_by_lane!();
}

pub mod i64x {
    use super::m64 as mask;
    pub use core::arch::aarch64::{
        int64x2_t as Vector, vaddq_s64 as add, vandq_s64 as and, vbslq_s64 as select,
        vceqq_s64 as eq, vcltq_s64 as lt, vdupq_n_s64 as splat, veorq_s64 as xor, vorrq_s64 as or,
        vsubq_s64 as sub,
    };
    use core::arch::aarch64::{
        vreinterpretq_s64_u64, vreinterpretq_u64_s64, vshlq_s64 as left, vshlq_u64,
    };
    pub type Lane = i64;
    pub const LANES: usize = 2;
    by_lane! { mul: Lane::wrapping_mul; }
    operations! {
        fn right(a: Vector, count: Vector) -> Vector { left(a, neg(count)) }
        fn right_logical(a: Vector, count: Vector) -> Vector {
            vreinterpretq_s64_u64(vshlq_u64(vreinterpretq_u64_s64(a), neg(count)))
        }
    }
    integer_operations!();
}

pub mod i32x {
    use super::m32 as mask;
    pub use core::arch::aarch64::{
        int32x4_t as Vector, vaddq_s32 as add, vandq_s32 as and, vbslq_s32 as select,
        vceqq_s32 as eq, vcltq_s32 as lt, vdupq_n_s32 as splat, veorq_s32 as xor, vmulq_s32 as mul,
        vorrq_s32 as or, vsubq_s32 as sub,
    };
    use core::arch::aarch64::{
        vreinterpretq_s32_u32, vreinterpretq_u32_s32, vshlq_s32 as left, vshlq_u32,
    };
    pub type Lane = i32;
    pub const LANES: usize = 4;
    operations! {
        fn right(a: Vector, count: Vector) -> Vector { left(a, neg(count)) }
        fn right_logical(a: Vector, count: Vector) -> Vector {
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), neg(count)))
        }
    }
    integer_operations!();
}

pub mod convert {
    use super::{f32x, f64x, i32x, i64x};
    use core::arch::aarch64::*;
    operations! {
        pub fn m64_from_m32(a: uint32x4_t) -> [uint64x2_t; 2] {
            [vreinterpretq_u64_u32(vzip1q_u32(a, a)), vreinterpretq_u64_u32(vzip2q_u32(a, a))]
        }
        pub fn m32_from_m64(low: uint64x2_t, high: uint64x2_t) -> uint32x4_t { vmovn_high_u64(vmovn_u64(low), high) }
        pub fn f64x_from_f32x(a: float32x4_t) -> [float64x2_t; 2] { [vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)] }
        pub fn f32x_from_f64x(low: float64x2_t, high: float64x2_t) -> float32x4_t {
            vcvt_high_f32_f64(vcvt_f32_f64(low), high)
        }
        pub fn i64x_from_i32x(a: int32x4_t) -> [int64x2_t; 2] { [vmovl_s32(vget_low_s32(a)), vmovl_high_s32(a)] }
        pub fn i32x_from_i64x(low: int64x2_t, high: int64x2_t) -> int32x4_t { vmovn_high_s64(vmovn_s64(low), high) }
        pub fn f64x_from_i32x(a: int32x4_t) -> [float64x2_t; 2] {
            let [low, high] = i64x_from_i32x(a);
            [f64x::from_int(low), f64x::from_int(high)]
        }
        fn truncate_f64(low: float64x2_t, high: float64x2_t) -> int32x4_t {
            i32x_from_i64x(f64x::truncate(low), f64x::truncate(high))
        }
    }
    conversions!();
}

reductions!();
