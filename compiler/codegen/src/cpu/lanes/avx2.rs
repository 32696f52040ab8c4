//! AVX2 with fused multiply-add. A mask is a vector of integers that are 0 or -1.

macro_rules! operations {
    ($($function:item)*) => {$(#[inline] #[target_feature(enable = "avx2,fma")] $function)*};
}

pub mod m64 {
    pub use super::i64x::{LANES, Vector, and, or, xor};
    use core::arch::x86_64::*;
    operations! {
        pub fn to_bits(a: Vector) -> u32 { _mm256_movemask_pd(_mm256_castsi256_pd(a)) as u32 }
        pub fn from_bits(bits: u32) -> Vector {
            let places = _mm256_setr_epi64x(1, 2, 4, 8);
            _mm256_cmpeq_epi64(and(_mm256_set1_epi64x(bits as i64), places), places)
        }
    }
    mask_operations!();
}

pub mod m32 {
    pub use super::i32x::{LANES, Vector, and, or, xor};
    use core::arch::x86_64::*;
    operations! {
        pub fn to_bits(a: Vector) -> u32 { _mm256_movemask_ps(_mm256_castsi256_ps(a)) as u32 }
        pub fn from_bits(bits: u32) -> Vector {
            let places = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
            _mm256_cmpeq_epi32(and(_mm256_set1_epi32(bits as i32), places), places)
        }
    }
    mask_operations!();
}

pub mod f64x {
    use super::{i64x as int, m64 as mask};
    use core::arch::x86_64::*;
    pub use core::arch::x86_64::{
        __m256d as Vector, _mm256_add_pd as add, _mm256_ceil_pd as ceil, _mm256_div_pd as div,
        _mm256_floor_pd as floor, _mm256_fmadd_pd as fma, _mm256_mul_pd as mul,
        _mm256_set1_pd as splat, _mm256_sqrt_pd as sqrt, _mm256_sub_pd as sub,
    };
    pub type Lane = f64;
    pub const LANES: usize = 4;
    operations! {
        pub fn nearest(a: Vector) -> Vector { _mm256_round_pd::<8>(a) }
        pub fn trunc(a: Vector) -> Vector { _mm256_round_pd::<11>(a) }
        pub fn eq(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_pd::<_CMP_EQ_OQ>(a, b)) }
        pub fn lt(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_pd::<_CMP_LT_OQ>(a, b)) }
        pub fn le(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_pd::<_CMP_LE_OQ>(a, b)) }
        pub fn select(chosen: __m256i, a: Vector, b: Vector) -> Vector { _mm256_blendv_pd(b, a, from_bits(chosen)) }
        pub fn from_int(a: __m256i) -> Vector { from_lanes(int::lanes(a).map(|lane| lane as f64)) }
        fn truncate(a: Vector) -> __m256i { int::from_lanes(lanes(a).map(|lane| lane as i64)) }
        // A masked store is slow on AMD's processors.
        pub unsafe fn store(to: *mut Lane, chosen: __m256i, a: Vector) {
            // SAFETY: the caller vouches for the memory.
            unsafe {
                if mask::to_bits(chosen) == mask::ALL { _mm256_storeu_pd(to, a) } else { _mm256_maskstore_pd(to, chosen, a) }
            }
        }
    }
    float_operations!();
}

pub mod f32x {
    use super::{i32x as int, m32 as mask};
    use core::arch::x86_64::*;
    pub use core::arch::x86_64::{
        __m256 as Vector, _mm256_add_ps as add, _mm256_ceil_ps as ceil,
        _mm256_cvtepi32_ps as from_int, _mm256_cvttps_epi32 as truncate, _mm256_div_ps as div,
        _mm256_floor_ps as floor, _mm256_fmadd_ps as fma, _mm256_mul_ps as mul,
        _mm256_set1_ps as splat, _mm256_sqrt_ps as sqrt, _mm256_sub_ps as sub,
    };
    pub type Lane = f32;
    pub const LANES: usize = 8;
    operations! {
        pub fn nearest(a: Vector) -> Vector { _mm256_round_ps::<8>(a) }
        pub fn trunc(a: Vector) -> Vector { _mm256_round_ps::<11>(a) }
        pub fn eq(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_ps::<_CMP_EQ_OQ>(a, b)) }
        pub fn lt(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_ps::<_CMP_LT_OQ>(a, b)) }
        pub fn le(a: Vector, b: Vector) -> __m256i { to_bits(_mm256_cmp_ps::<_CMP_LE_OQ>(a, b)) }
        pub fn select(chosen: __m256i, a: Vector, b: Vector) -> Vector { _mm256_blendv_ps(b, a, from_bits(chosen)) }
        pub unsafe fn store(to: *mut Lane, chosen: __m256i, a: Vector) {
            // SAFETY: the caller vouches for the memory.
            unsafe {
                if mask::to_bits(chosen) == mask::ALL { _mm256_storeu_ps(to, a) } else { _mm256_maskstore_ps(to, chosen, a) }
            }
        }
    }
    float_operations!();
}

pub mod i64x {
    use super::{f64x as float, m64 as mask};
    pub use core::arch::x86_64::{
        __m256i as Vector, _mm256_add_epi64 as add, _mm256_and_si256 as and,
        _mm256_cmpeq_epi64 as eq, _mm256_or_si256 as or, _mm256_set1_epi64x as splat,
        _mm256_sub_epi64 as sub, _mm256_xor_si256 as xor,
    };
    use core::arch::x86_64::{
        _mm256_cmpgt_epi64, _mm256_mul_epu32, _mm256_sllv_epi64 as left,
        _mm256_srlv_epi64 as right_logical,
    };
    pub type Lane = i64;
    pub const LANES: usize = 4;
    operations! {
        pub fn lt(a: Vector, b: Vector) -> Vector { _mm256_cmpgt_epi64(b, a) }
        pub fn select(chosen: Vector, a: Vector, b: Vector) -> Vector {
            float::to_bits(float::select(chosen, float::from_bits(a), float::from_bits(b)))
        }
        fn right(a: Vector, count: Vector) -> Vector {
            let sign = lt(a, splat(0));
            xor(right_logical(xor(a, sign), count), sign)
        }
        pub fn mul(a: Vector, b: Vector) -> Vector {
            let half = splat(32);
            let cross = add(_mm256_mul_epu32(right_logical(a, half), b), _mm256_mul_epu32(a, right_logical(b, half)));
            add(_mm256_mul_epu32(a, b), left(cross, half))
        }
    }
    integer_operations!();
}

pub mod i32x {
    use super::{f32x as float, m32 as mask};
    pub use core::arch::x86_64::{
        __m256i as Vector, _mm256_add_epi32 as add, _mm256_and_si256 as and,
        _mm256_cmpeq_epi32 as eq, _mm256_mullo_epi32 as mul, _mm256_or_si256 as or,
        _mm256_set1_epi32 as splat, _mm256_sub_epi32 as sub, _mm256_xor_si256 as xor,
    };
    use core::arch::x86_64::{
        _mm256_cmpgt_epi32, _mm256_sllv_epi32 as left, _mm256_srav_epi32 as right,
        _mm256_srlv_epi32 as right_logical,
    };
    pub type Lane = i32;
    pub const LANES: usize = 8;
    operations! {
        pub fn lt(a: Vector, b: Vector) -> Vector { _mm256_cmpgt_epi32(b, a) }
        pub fn select(chosen: Vector, a: Vector, b: Vector) -> Vector {
            float::to_bits(float::select(chosen, float::from_bits(a), float::from_bits(b)))
        }
    }
    integer_operations!();
}

pub mod convert {
    pub use self::{i32x_from_i64x as m32_from_m64, i64x_from_i32x as m64_from_m32};
    use super::{f32x, f64x, i32x, i64x};
    use core::arch::x86_64::*;
    operations! {
        fn split(a: __m256i) -> [__m128i; 2] { [_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a)] }
        pub fn f64x_from_f32x(a: __m256) -> [__m256d; 2] {
            [_mm256_cvtps_pd(_mm256_castps256_ps128(a)), _mm256_cvtps_pd(_mm256_extractf128_ps::<1>(a))]
        }
        pub fn f32x_from_f64x(low: __m256d, high: __m256d) -> __m256 {
            _mm256_setr_m128(_mm256_cvtpd_ps(low), _mm256_cvtpd_ps(high))
        }
        pub fn i64x_from_i32x(a: __m256i) -> [__m256i; 2] {
            [_mm256_cvtepi32_epi64(split(a)[0]), _mm256_cvtepi32_epi64(split(a)[1])]
        }
        pub fn i32x_from_i64x(low: __m256i, high: __m256i) -> __m256i {
            let evens = _mm256_shuffle_ps::<0b10_00_10_00>(f32x::from_bits(low), f32x::from_bits(high));
            _mm256_permute4x64_epi64::<0b11_01_10_00>(f32x::to_bits(evens))
        }
        pub fn f64x_from_i32x(a: __m256i) -> [__m256d; 2] {
            [_mm256_cvtepi32_pd(split(a)[0]), _mm256_cvtepi32_pd(split(a)[1])]
        }
        fn truncate_f64(low: __m256d, high: __m256d) -> __m256i {
            _mm256_setr_m128i(_mm256_cvttpd_epi32(low), _mm256_cvttpd_epi32(high))
        }
    }
    conversions!();
}

reductions!();
