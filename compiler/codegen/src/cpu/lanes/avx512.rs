//! AVX-512, as on every processor since Skylake-SP and Zen 4.

macro_rules! operations {
    ($($function:item)*) => {$(#[inline] #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi2")] $function)*};
}

macro_rules! masks {
    ($module:ident: $bits:ty) => {
        pub mod $module {
            pub type Vector = $bits;
            pub const LANES: usize = Vector::BITS as usize;
            operations! {
                pub fn to_bits(a: Vector) -> u32 { a as u32 }
                pub fn from_bits(bits: u32) -> Vector { bits as Vector }
                pub fn and(a: Vector, b: Vector) -> Vector { a & b }
                pub fn or(a: Vector, b: Vector) -> Vector { a | b }
                pub fn xor(a: Vector, b: Vector) -> Vector { a ^ b }
            }
            mask_operations!();
        }
    };
}

masks!(m64: u8);
masks!(m32: u16);

pub mod f64x {
    use super::{i64x as int, m64 as mask};
    use core::arch::x86_64::*;
    pub use core::arch::x86_64::{
        __m512d as Vector, _mm512_add_pd as add, _mm512_cvtepi64_pd as from_int,
        _mm512_cvttpd_epi64 as truncate, _mm512_div_pd as div, _mm512_fmadd_pd as fma,
        _mm512_mask_storeu_pd as store, _mm512_mul_pd as mul, _mm512_set1_pd as splat,
        _mm512_sqrt_pd as sqrt, _mm512_sub_pd as sub,
    };
    pub type Lane = f64;
    pub const LANES: usize = 8;
    operations! {
        pub fn nearest(a: Vector) -> Vector { _mm512_roundscale_pd::<8>(a) }
        pub fn floor(a: Vector) -> Vector { _mm512_roundscale_pd::<9>(a) }
        pub fn ceil(a: Vector) -> Vector { _mm512_roundscale_pd::<10>(a) }
        pub fn trunc(a: Vector) -> Vector { _mm512_roundscale_pd::<11>(a) }
        pub fn eq(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(a, b) }
        pub fn lt(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(a, b) }
        pub fn le(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_pd_mask::<_CMP_LE_OQ>(a, b) }
        pub fn select(chosen: mask::Vector, a: Vector, b: Vector) -> Vector { _mm512_mask_blend_pd(chosen, b, a) }
    }
    float_operations!();
}

pub mod f32x {
    use super::{i32x as int, m32 as mask};
    use core::arch::x86_64::*;
    pub use core::arch::x86_64::{
        __m512 as Vector, _mm512_add_ps as add, _mm512_cvtepi32_ps as from_int,
        _mm512_cvttps_epi32 as truncate, _mm512_div_ps as div, _mm512_fmadd_ps as fma,
        _mm512_mask_storeu_ps as store, _mm512_mul_ps as mul, _mm512_set1_ps as splat,
        _mm512_sqrt_ps as sqrt, _mm512_sub_ps as sub,
    };
    pub type Lane = f32;
    pub const LANES: usize = 16;
    operations! {
        pub fn nearest(a: Vector) -> Vector { _mm512_roundscale_ps::<8>(a) }
        pub fn floor(a: Vector) -> Vector { _mm512_roundscale_ps::<9>(a) }
        pub fn ceil(a: Vector) -> Vector { _mm512_roundscale_ps::<10>(a) }
        pub fn trunc(a: Vector) -> Vector { _mm512_roundscale_ps::<11>(a) }
        pub fn eq(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b) }
        pub fn lt(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b) }
        pub fn le(a: Vector, b: Vector) -> mask::Vector { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b) }
        pub fn select(chosen: mask::Vector, a: Vector, b: Vector) -> Vector { _mm512_mask_blend_ps(chosen, b, a) }
    }
    float_operations!();
}

pub mod i64x {
    use super::m64 as mask;
    pub use core::arch::x86_64::{
        __m512i as Vector, _mm512_add_epi64 as add, _mm512_and_epi64 as and,
        _mm512_cmpeq_epi64_mask as eq, _mm512_cmplt_epi64_mask as lt, _mm512_mullo_epi64 as mul,
        _mm512_or_epi64 as or, _mm512_set1_epi64 as splat, _mm512_sub_epi64 as sub,
        _mm512_xor_epi64 as xor,
    };
    use core::arch::x86_64::{
        _mm512_mask_blend_epi64, _mm512_sllv_epi64 as left, _mm512_srav_epi64 as right,
        _mm512_srlv_epi64 as right_logical,
    };
    pub type Lane = i64;
    pub const LANES: usize = 8;
    operations! {
        pub fn select(chosen: mask::Vector, a: Vector, b: Vector) -> Vector { _mm512_mask_blend_epi64(chosen, b, a) }
    }
    integer_operations!();
}

pub mod i32x {
    use super::m32 as mask;
    pub use core::arch::x86_64::{
        __m512i as Vector, _mm512_add_epi32 as add, _mm512_and_epi32 as and,
        _mm512_cmpeq_epi32_mask as eq, _mm512_cmplt_epi32_mask as lt, _mm512_mullo_epi32 as mul,
        _mm512_or_epi32 as or, _mm512_set1_epi32 as splat, _mm512_sub_epi32 as sub,
        _mm512_xor_epi32 as xor,
    };
    use core::arch::x86_64::{
        _mm512_mask_blend_epi32, _mm512_sllv_epi32 as left, _mm512_srav_epi32 as right,
        _mm512_srlv_epi32 as right_logical,
    };
    pub type Lane = i32;
    pub const LANES: usize = 16;
    operations! {
        pub fn select(chosen: mask::Vector, a: Vector, b: Vector) -> Vector { _mm512_mask_blend_epi32(chosen, b, a) }
    }
    integer_operations!();
}

pub mod convert {
    use super::{f32x, f64x, i32x, i64x};
    use core::arch::x86_64::*;
    operations! {
        fn join(low: __m256i, high: __m256i) -> __m512i { _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high) }
        fn split(a: __m512i) -> [__m256i; 2] { [_mm512_castsi512_si256(a), _mm512_extracti64x4_epi64::<1>(a)] }
        pub fn m64_from_m32(a: u16) -> [u8; 2] { [a as u8, (a >> 8) as u8] }
        pub fn m32_from_m64(low: u8, high: u8) -> u16 { low as u16 | (high as u16) << 8 }
        pub fn f64x_from_f32x(a: __m512) -> [__m512d; 2] {
            [_mm512_cvtps_pd(_mm512_castps512_ps256(a)), _mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(a))]
        }
        pub fn f32x_from_f64x(low: __m512d, high: __m512d) -> __m512 {
            _mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high))
        }
        pub fn i64x_from_i32x(a: __m512i) -> [__m512i; 2] {
            [_mm512_cvtepi32_epi64(split(a)[0]), _mm512_cvtepi32_epi64(split(a)[1])]
        }
        pub fn i32x_from_i64x(low: __m512i, high: __m512i) -> __m512i {
            join(_mm512_cvtepi64_epi32(low), _mm512_cvtepi64_epi32(high))
        }
        pub fn f64x_from_i32x(a: __m512i) -> [__m512d; 2] {
            [_mm512_cvtepi32_pd(split(a)[0]), _mm512_cvtepi32_pd(split(a)[1])]
        }
        fn truncate_f64(low: __m512d, high: __m512d) -> __m512i {
            join(_mm512_cvttpd_epi32(low), _mm512_cvttpd_epi32(high))
        }
    }
    conversions!();
}

reductions!();
