//! Internal to Alfven: from .ac text to the intermediate representation.

pub mod ast;
pub mod diagnostic;
mod library;
pub mod limits;
mod lower;
pub mod source;
pub mod syntax;

mod compile;

pub use compile::{Compiled, Options, Report, compile};
pub use syntax::{Dialect, Input};
