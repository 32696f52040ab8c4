//! The Rust types that stand for the language's.

use super::{Field, make};
use alfven_ir::{Scalar, Type};

/// A value that a parameter can hold or a kernel can take.
///
/// `real` is `f64`, or `f32` in single precision; `int` is `i32`; `real3` and its kin are arrays; a
/// kernel's arguments are a tuple. A model's enums and structs are generated with it, and nothing
/// else may implement it.
pub trait Data: Sized {
    /// How many scalars it holds.
    #[doc(hidden)]
    const LEAVES: usize;

    /// Gives its scalars, depth first.
    #[doc(hidden)]
    fn flatten(&self, leaves: &mut dyn FnMut(Scalar));

    /// The inverse of `flatten`.
    #[doc(hidden)]
    fn gather(leaves: &mut dyn FnMut() -> Scalar) -> Self;
}

pub(super) mod sealed {
    use alfven_ir::{Scalar, Type};

    pub trait Element: Copy {
        const TYPE: Type;

        fn to_scalar(self) -> Scalar;

        fn from_scalar(scalar: Scalar) -> Self;
    }

    pub trait Real: bytemuck::Pod {}
}

/// The type of an array's elements: `f64`, `f32`, `i32`, `i64` or `bool`.
pub trait Element: Data + sealed::Element {}

/// `f64` or `f32`.
pub trait Real: Element + sealed::Real {}

macro_rules! elements {
    ($($rust:ty: $ty:ident by $convert:ident),*) => {$(
        impl sealed::Element for $rust {
            const TYPE: Type = Type::$ty;

            fn to_scalar(self) -> Scalar {
                self.into()
            }

            fn from_scalar(scalar: Scalar) -> Self {
                scalar.$convert()
            }
        }

        impl Element for $rust {}

        impl Data for $rust {
            const LEAVES: usize = 1;

            fn flatten(&self, leaves: &mut dyn FnMut(Scalar)) {
                leaves((*self).into());
            }

            fn gather(leaves: &mut dyn FnMut() -> Scalar) -> Self {
                leaves().$convert()
            }
        }
    )*};
}

elements!(f64: F64 by as_f64, f32: F32 by as_f32, i32: Int by as_i32, i64: Long by as_i64, bool: Bool by as_bool);

impl sealed::Real for f64 {}
impl sealed::Real for f32 {}
impl Real for f64 {}
impl Real for f32 {}

impl<T: Data, const N: usize> Data for [T; N] {
    const LEAVES: usize = N * T::LEAVES;

    fn flatten(&self, leaves: &mut dyn FnMut(Scalar)) {
        self.iter().for_each(|element| element.flatten(leaves));
    }

    fn gather(leaves: &mut dyn FnMut() -> Scalar) -> Self {
        std::array::from_fn(|_| T::gather(leaves))
    }
}

impl<M> Data for Field<M> {
    const LEAVES: usize = 1;

    fn flatten(&self, leaves: &mut dyn FnMut(Scalar)) {
        leaves((self.index() as i32).into());
    }

    fn gather(leaves: &mut dyn FnMut() -> Scalar) -> Self {
        make::field(leaves().as_i32() as u32)
    }
}

impl Data for () {
    const LEAVES: usize = 0;

    fn flatten(&self, _: &mut dyn FnMut(Scalar)) {}

    fn gather(_: &mut dyn FnMut() -> Scalar) -> Self {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Data, $($rest: Data),*> Data for ($first, $($rest),*) {
            const LEAVES: usize = $first::LEAVES $(+ $rest::LEAVES)*;

            #[allow(non_snake_case, reason = "each member is named after its type")]
            fn flatten(&self, leaves: &mut dyn FnMut(Scalar)) {
                let ($first, $($rest),*) = self;
                $first.flatten(leaves);
                $($rest.flatten(leaves);)*
            }

            fn gather(leaves: &mut dyn FnMut() -> Scalar) -> Self {
                ($first::gather(leaves), $($rest::gather(leaves)),*)
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
