//! Internal to Alfven: the intermediate representation, its passes and its interpreter.

mod geometry;

pub use geometry::Box3;
