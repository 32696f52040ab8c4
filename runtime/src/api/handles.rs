//! Handles: the names of a model's declarations, as typed Rust values.

use super::{Data, Real};
use crate::{Error, Result};
use alfven_ir::{self as ir, ArrayId, BoundsId, FieldId, Item, KernelId, ParameterId, StepsId};
use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, hash};

/// A model that was compiled into the program. `alfven-dsl` and `alfven-kernels-gen` implement it, and
/// give the type a constant for each handle. Nothing else may implement it.
pub trait Model: 'static {
    /// The language's `real`.
    type Real: Real;

    #[doc(hidden)]
    fn definition() -> Definition;
}

/// All that a program holds of a model.
#[derive(Clone, Default)]
pub struct Definition {
    /// The IR.
    pub model: Arc<ir::Model>,
    /// The text of the `.conf` that it was specialised on, which is applied first.
    pub conf: &'static str,
    /// The PTX of the launches that the build has foreseen.
    pub ptx: &'static str,
}

/// A model that is known only at run time. Its handles are looked up by name, and its fields are read
/// and written as `f64` in either precision.
#[derive(Clone, Copy, Debug)]
pub struct Dynamic;

impl Model for Dynamic {
    type Real = f64;

    fn definition() -> Definition {
        Definition::default()
    }
}

/// Only handles of the dynamic kind can come from another model.
pub(super) fn require_known(index: u32, count: usize) -> Result<()> {
    if index as usize >= count {
        return Err(Error::Invalid(
            "the handle belongs to another model".to_owned(),
        ));
    }
    Ok(())
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident<$($parameter:ident),*> = $id:ident in $list:ident, by $make:ident;)*) => {
        $(
            $(#[$doc])*
            pub struct $name<$($parameter),*>(u32, PhantomData<($(fn($parameter) -> $parameter,)*)>);

            impl<$($parameter),*> $name<$($parameter),*> {
                pub(crate) fn index(self) -> u32 {
                    self.0
                }

                pub(crate) fn id(self, model: &ir::Model) -> Result<$id> {
                    require_known(self.0, model.$list.len()).map(|()| $id(self.0))
                }
            }

            impl<$($parameter),*> Copy for $name<$($parameter),*> {}

            impl<$($parameter),*> Clone for $name<$($parameter),*> {
                fn clone(&self) -> Self {
                    *self
                }
            }

            impl<$($parameter),*> Eq for $name<$($parameter),*> {}

            impl<$($parameter),*> PartialEq for $name<$($parameter),*> {
                fn eq(&self, other: &Self) -> bool {
                    self.index() == other.index()
                }
            }

            impl<$($parameter),*> hash::Hash for $name<$($parameter),*> {
                fn hash<H: hash::Hasher>(&self, state: &mut H) {
                    self.0.hash(state);
                }
            }

            impl<$($parameter),*> fmt::Debug for $name<$($parameter),*> {
                fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                    f.debug_tuple(stringify!($name)).field(&self.0).finish()
                }
            }
        )*

        /// Makes handles from positions in the IR's lists.
        pub mod make {
            use super::*;
            pub use self::{array as profile, parameter as input};

            $(
                #[doc = concat!("A [`", stringify!($name), "`].")]
                pub const fn $make<$($parameter),*>(index: u32) -> $name<$($parameter),*> {
                    $name(index, PhantomData)
                }
            )*
        }
    };
}

handles! {
    /// A field of the model `M`: one real at each vertex.
    Field<M> = FieldId in fields, by field;
    /// A parameter of the model `M` that holds a `T`.
    Parameter<M, T> = ParameterId in parameters, by parameter;
    /// An `output` of the model `M`: the result of a reduction, of type `T`.
    Output<M, T> = ArrayId in arrays, by output;
    /// An array of the model `M`, with elements of type `T`.
    Array<M, T> = ArrayId in arrays, by array;
    /// A kernel of the model `M`, whose arguments are the tuple `A`.
    Kernel<M, A> = KernelId in kernels, by kernel;
    /// A `ComputeSteps` of the model `M`.
    Steps<M> = StepsId in steps, by steps;
    /// A `BoundConds` of the model `M`.
    Bounds<M> = BoundsId in bounds, by bounds;
}

/// An `input` of the model `M`. To the host it is a parameter like any other.
pub type Input<M, T> = Parameter<M, T>;

/// A profile of the model `M`: an array with a real for each index of its axes, ghosts included.
pub type Profile<M> = Array<M, <M as Model>::Real>;

/// A handle of the model `M` that has one value: a [`Parameter`], an [`Input`] or an [`Output`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a parameter, input or output of the model `{M}`"
)]
pub trait Variable<M>: Copy + sealed::Variable {
    /// The type of the value.
    type Value: Data;
}

pub(super) mod sealed {
    pub trait Variable {
        fn item(self, model: &alfven_ir::Model) -> crate::Result<alfven_ir::Item>;
    }
}

impl<M, T: Data> Variable<M> for Parameter<M, T> {
    type Value = T;
}

impl<M, T> sealed::Variable for Parameter<M, T> {
    fn item(self, model: &ir::Model) -> Result<Item> {
        self.id(model).map(Item::Parameter)
    }
}

impl<M, T: Data> Variable<M> for Output<M, T> {
    type Value = T;
}

impl<M, T> sealed::Variable for Output<M, T> {
    fn item(self, model: &ir::Model) -> Result<Item> {
        self.id(model).map(Item::Array)
    }
}
