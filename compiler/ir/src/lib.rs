//! Internal to Alfven: the intermediate representation, its passes and its interpreter.
//!
//! A [`Model`] holds declarations and [`Kernel`]s, whose code is a [`Body`]; the [`body`] module states the rules that
//! all back ends keep. To be launched, a kernel is specialised ([`passes::Steering`]) and turned into a [`Routine`].
//! [`Settings`] holds the values of a model's parameters.
//!
//! # Words that the comments use
//!
//! - A *tap* is a read of a field at a fixed offset from the vertex.
//! - A *guard* is the condition under which an effect, such as a write, happens.
//! - A value is *uniform* if it is the same at every vertex, so that the host can compute it.
//! - A *leaf* is one scalar of a struct or an array.
//! - A *handle* is the number that stands for a field or a profile in the language.
//!
//! Nothing here is covered by the promise of compatibility.

pub mod accumulator;
pub mod arithmetic;
pub mod body;
mod builder;

mod box3;
mod footprint;
mod half;
pub mod interpreter;
mod layout;
mod locals;
mod loss;
pub mod math;
mod model;
pub mod passes;
pub mod printf;
mod routine;
mod scalar;
mod settings;
mod text;
mod verify;

pub use body::*;
pub use box3::Box3;
pub use builder::{Builder, Checkpoint};
pub use footprint::{ArrayUse, FieldUse, Footprint, Indexed, ReductionUse};
pub use layout::{Geometry, Layout, ROW_ALIGNMENT};
pub use locals::LocalMemory;
pub use loss::Loss;
pub use model::*;
pub use routine::Routine;
pub use scalar::{Precision, Scalar, Type};
pub use settings::{
    CoordinateSystem, Item, Known, Moment, Occasion, SettingError, Settings, TableSpan,
};
pub use verify::{Flaw, verify};
