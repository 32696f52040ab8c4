//! Plain Rust for any processor: a register is an array of 64 bits, and a mask is its bits.

// On x86-64 this serves only processors without fused multiply-add, which are slow in any case, so
// it is not worth the time that inlining adds to every user's build.
macro_rules! operations {
    ($($function:item)*) => {$(
        #[cfg_attr(target_arch = "x86_64", inline(never))]
        #[cfg_attr(not(target_arch = "x86_64"), inline)]
        $function
    )*};
}

macro_rules! common {
    ($lane:ty, $lanes:literal) => {
        pub type Lane = $lane;
        pub type Vector = [Lane; LANES];
        pub const LANES: usize = $lanes;
        operations! {
            pub fn splat(lane: Lane) -> Vector { [lane; LANES] }
            pub fn eq(a: Vector, b: Vector) -> u32 { mask::from_lanes(from_fn(|lane| (a[lane] == b[lane]).into())) }
            pub fn lt(a: Vector, b: Vector) -> u32 { mask::from_lanes(from_fn(|lane| (a[lane] < b[lane]).into())) }
            pub fn select(chosen: u32, a: Vector, b: Vector) -> Vector {
                from_fn(|lane| if chosen >> lane & 1 != 0 { a[lane] } else { b[lane] })
            }
        }
    };
}

macro_rules! modules {
    ($lanes:literal: $masks:ident, $floats:ident of $float:ty, $integers:ident of $integer:ty) => {
        pub mod $masks {
            pub type Vector = u32;
            pub const LANES: usize = $lanes;
            operations! {
                pub fn to_bits(a: u32) -> u32 { a }
                pub fn from_bits(bits: u32) -> u32 { bits & ALL }
                pub fn and(a: u32, b: u32) -> u32 { a & b }
                pub fn or(a: u32, b: u32) -> u32 { a | b }
                pub fn xor(a: u32, b: u32) -> u32 { a ^ b }
            }
            mask_operations!();
        }

        pub mod $floats {
            use super::{$integers as int, $masks as mask};
            use core::array::from_fn;
            common!($float, $lanes);
            by_lane! { add: |a, b| a + b; sub: |a, b| a - b; mul: |a, b| a * b; div: |a, b| a / b; }
            operations! {
                pub fn fma(a: Vector, b: Vector, c: Vector) -> Vector { from_fn(|lane| a[lane].mul_add(b[lane], c[lane])) }
                pub fn sqrt(a: Vector) -> Vector { a.map(Lane::sqrt) }
                pub fn nearest(a: Vector) -> Vector { a.map(Lane::round_ties_even) }
                pub fn floor(a: Vector) -> Vector { a.map(Lane::floor) }
                pub fn ceil(a: Vector) -> Vector { a.map(Lane::ceil) }
                pub fn trunc(a: Vector) -> Vector { a.map(Lane::trunc) }
                pub fn le(a: Vector, b: Vector) -> u32 { lt(a, b) | eq(a, b) }
                pub fn from_int(a: int::Vector) -> Vector { a.map(|lane| lane as Lane) }
                fn truncate(a: Vector) -> int::Vector { a.map(|lane| lane as int::Lane) }
            }
            float_operations!();
            store_by_lane!();
        }

        pub mod $integers {
            use super::$masks as mask;
            use core::array::from_fn;
            common!($integer, $lanes);
            by_lane! {
                add: Lane::wrapping_add;
                sub: Lane::wrapping_sub;
                mul: Lane::wrapping_mul;
                and: |a, b| a & b;
                or: |a, b| a | b;
                xor: |a, b| a ^ b;
                left: |a, b| a << b;
                right: |a, b| a >> b;
                right_logical: |a, b| (a.cast_unsigned() >> b).cast_signed();
            }
            integer_operations!();
        }
    };
}

modules!(1: m64, f64x of f64, i64x of i64);
modules!(2: m32, f32x of f32, i32x of i32);

pub mod convert {
    use super::{f32x, f64x, i32x, i64x};
    operations! {
        pub fn m64_from_m32(a: u32) -> [u32; 2] { [a & 1, a >> 1] }
        pub fn m32_from_m64(low: u32, high: u32) -> u32 { low | high << 1 }
        pub fn f64x_from_f32x(a: [f32; 2]) -> [[f64; 1]; 2] { a.map(|lane| [lane.into()]) }
        pub fn f32x_from_f64x([low]: [f64; 1], [high]: [f64; 1]) -> [f32; 2] { [low as f32, high as f32] }
        pub fn i64x_from_i32x(a: [i32; 2]) -> [[i64; 1]; 2] { a.map(|lane| [lane.into()]) }
        pub fn i32x_from_i64x([low]: [i64; 1], [high]: [i64; 1]) -> [i32; 2] { [low as i32, high as i32] }
        pub fn f64x_from_i32x(a: [i32; 2]) -> [[f64; 1]; 2] { a.map(|lane| [lane.into()]) }
        fn truncate_f64([low]: [f64; 1], [high]: [f64; 1]) -> [i32; 2] { [low as i32, high as i32] }
    }
    conversions!();
}

reductions!();
