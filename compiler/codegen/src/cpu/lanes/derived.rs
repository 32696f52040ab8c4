//! The operations that follow from an instruction set's own.
//!
//! Each macro is called inside a module that defines `Vector`, `Lane` and `LANES`. The instruction
//! set's `operations!` gives every function its target features.

/// Operations of two operands, a lane at a time.
macro_rules! by_lane {
    ($($name:ident: $operation:expr;)*) => { operations! {$(
        pub fn $name(a: Vector, b: Vector) -> Vector {
            let (a, b) = (lanes(a), lanes(b));
            let operation: fn(Lane, Lane) -> Lane = $operation;
            from_lanes(core::array::from_fn(|lane| operation(a[lane], b[lane])))
        }
    )*}};
}

macro_rules! number_operations {
    () => {
        operations! {
            pub fn lanes(a: Vector) -> [Lane; LANES] {
                // SAFETY: both are plain numbers.
                unsafe { core::mem::transmute_copy(&a) }
            }
            pub fn from_lanes(lanes: [Lane; LANES]) -> Vector {
                // SAFETY: both are plain numbers.
                unsafe { core::mem::transmute_copy(&lanes) }
            }
            pub unsafe fn load(base: *const Lane, offset: isize) -> Vector {
                #[repr(C, packed)]
                struct Unaligned(Vector);
                // SAFETY: the caller vouches for the memory.
                unsafe { (*(base.offset(offset) as *const Unaligned)).0 }
            }
            pub fn ne(a: Vector, b: Vector) -> mask::Vector { mask::not(eq(a, b)) }
        }
    };
}

/// Needs `mask` and `int`, the modules of the same width.
macro_rules! float_operations {
    () => {
        number_operations!();
        operations! {
            pub fn to_bits(a: Vector) -> int::Vector {
                // SAFETY: both are plain numbers.
                unsafe { core::mem::transmute::<Vector, int::Vector>(a) }
            }
            pub fn from_bits(a: int::Vector) -> Vector {
                // SAFETY: both are plain numbers.
                unsafe { core::mem::transmute::<int::Vector, Vector>(a) }
            }
            pub fn neg(a: Vector) -> Vector { from_bits(int::xor(to_bits(a), int::splat(int::Lane::MIN))) }
            pub fn abs(a: Vector) -> Vector { from_bits(int::and(to_bits(a), int::splat(int::Lane::MAX))) }
            // Equal numbers differ at most in the sign of zero, which their bits settle.
            pub fn min(a: Vector, b: Vector) -> Vector {
                let tie = from_bits(int::or(to_bits(a), to_bits(b)));
                select(mask::or(lt(b, a), ne(a, a)), b, select(eq(a, b), tie, a))
            }
            pub fn max(a: Vector, b: Vector) -> Vector {
                let tie = from_bits(int::and(to_bits(a), to_bits(b)));
                select(mask::or(lt(a, b), ne(a, a)), b, select(eq(a, b), tie, a))
            }
            /// `truncate` need only be right inside the integer's range, and give its least value below.
            pub fn to_int(a: Vector) -> int::Vector {
                let is_huge = le(splat(-(int::Lane::MIN as Lane)), a);
                let number = int::select(eq(a, a), truncate(a), int::splat(0));
                int::select(is_huge, int::splat(int::Lane::MAX), number)
            }
        }
    };
}

/// For an instruction set that has no store under a mask.
#[allow(unused_macros)]
macro_rules! store_by_lane {
    () => {
        operations! {
            pub unsafe fn store(to: *mut Lane, chosen: mask::Vector, a: Vector) {
                let (chosen, values) = (mask::to_bits(chosen), lanes(a));
                if chosen == mask::ALL {
                    // SAFETY: the caller vouches for the memory.
                    return unsafe { *to.cast() = values };
                }
                for lane in (0..LANES).filter(|lane| chosen >> lane & 1 != 0) {
                    // SAFETY: as above.
                    unsafe { *to.add(lane) = values[lane] };
                }
            }
        }
    };
}

/// Needs `mask`, and the shifts `left`, `right` and `right_logical` by less than the width.
macro_rules! integer_operations {
    () => {
        number_operations!();
        by_lane! {
            div: |a, b| if b == 0 { 0 } else { a.wrapping_div(b) };
            rem: |a, b| if b == 0 { a } else { a.wrapping_rem(b) };
        }
        operations! {
            /// `first`, `first + 1` and so on.
            pub fn ramp(first: Lane) -> Vector {
                add(splat(first), from_lanes(core::array::from_fn(|lane| lane as Lane)))
            }
            pub fn not(a: Vector) -> Vector { xor(a, splat(-1)) }
            pub fn neg(a: Vector) -> Vector { sub(splat(0), a) }
            pub fn abs(a: Vector) -> Vector { select(lt(a, splat(0)), neg(a), a) }
            pub fn le(a: Vector, b: Vector) -> mask::Vector { mask::not(lt(b, a)) }
            pub fn min(a: Vector, b: Vector) -> Vector { select(lt(a, b), a, b) }
            pub fn max(a: Vector, b: Vector) -> Vector { select(lt(b, a), a, b) }
            fn count(b: Vector) -> Vector { and(b, splat(Lane::BITS as Lane - 1)) }
            pub fn shl(a: Vector, b: Vector) -> Vector { left(a, count(b)) }
            pub fn shr(a: Vector, b: Vector) -> Vector { right(a, count(b)) }
            pub fn shr_logical(a: Vector, b: Vector) -> Vector { right_logical(a, count(b)) }
        }
    };
}

/// Needs `to_bits` and `from_bits`, with a bit for each lane.
macro_rules! mask_operations {
    () => {
        /// The bits of all lanes.
        pub const ALL: u32 = (1 << LANES) - 1;
        operations! {
            pub fn splat(byte: u8) -> Vector { from_bits(if byte != 0 { ALL } else { 0 }) }
            /// The first `count` lanes, or all of them.
            pub fn first(count: isize) -> Vector {
                from_bits(if count < LANES as isize { (1 << count) - 1 } else { ALL })
            }
            pub fn any(a: Vector) -> bool { to_bits(a) != 0 }
            pub fn not(a: Vector) -> Vector { xor(a, splat(1)) }
            pub fn select(chosen: Vector, a: Vector, b: Vector) -> Vector {
                or(and(chosen, a), and(not(chosen), b))
            }
            pub fn lanes(a: Vector) -> [u8; LANES] {
                let bits = to_bits(a);
                core::array::from_fn(|lane| (bits >> lane & 1) as u8)
            }
            pub fn from_lanes(bytes: [u8; LANES]) -> Vector {
                from_bits(bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u32::from(byte != 0)))
            }
        }
    };
}

/// Needs `truncate_f64`, which need only be right inside the range of `i32`.
macro_rules! conversions {
    () => { operations! {
        pub fn i32x_from_f64x(low: f64x::Vector, high: f64x::Vector) -> i32x::Vector {
            truncate_f64(clamp_to_i32(low), clamp_to_i32(high))
        }
        fn clamp_to_i32(a: f64x::Vector) -> f64x::Vector {
            let (least, greatest) = (f64x::splat(i32::MIN as f64), f64x::splat(i32::MAX as f64));
            let a = f64x::select(f64x::eq(a, a), a, f64x::splat(0.0));
            f64x::select(f64x::lt(a, least), least, f64x::select(f64x::lt(greatest, a), greatest, a))
        }
        pub fn i64x_from_f32x(a: f32x::Vector) -> [i64x::Vector; 2] {
            let [low, high] = f64x_from_f32x(a);
            [f64x::to_int(low), f64x::to_int(high)]
        }
        // A way through `f64` would round twice.
        pub fn f32x_from_i64x(low: i64x::Vector, high: i64x::Vector) -> f32x::Vector {
            let halves = [i64x::lanes(low), i64x::lanes(high)];
            f32x::from_lanes(core::array::from_fn(|lane| halves.as_flattened()[lane] as f32))
        }
    }};
}
