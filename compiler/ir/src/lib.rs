//! Internal to Alfven: the intermediate representation, its passes and its interpreter.
//!
//! A [`Model`] holds declarations and [`Kernel`]s, whose code is a [`Body`]; the [`body`] module
//! states the rules that all back ends keep. To be launched, a kernel is specialised
//! ([`passes::Steering`]) and turned into a [`Routine`].
//!
//! Nothing here is covered by the promise of compatibility.

pub mod accumulator;
pub mod arithmetic;
pub mod body;
mod builder;

mod footprint;
mod geometry;
mod half;
pub mod interpreter;
mod layout;
mod locals;
pub mod math;
mod model;
pub mod passes;
pub mod printf;
mod range;
mod routine;
mod scalar;
mod settings;
mod text;
mod verify;

pub use body::*;
pub use builder::{Builder, Checkpoint};
pub use footprint::{ArrayUse, FieldUse, Footprint, Indexed, ReductionUse};
pub use geometry::Box3;
pub use layout::{Geometry, Layout, ROW_ALIGNMENT};
pub use locals::LocalMemory;
pub use model::*;
pub use range::Loss;
pub use routine::Routine;
pub use scalar::{Precision, Scalar, Type};
pub use settings::{
    CoordinateSystem, Item, Known, Moment, Occasion, SettingError, Settings, TableSpan,
};
pub use verify::{Flaw, verify};
