//! Internal to Alfven: from .ac text to the intermediate representation.
//!
//! [`compile()`] runs [`syntax::parse`], which gives an [`ast::Model`], and lowers that to the IR.
//! Nothing here is covered by the promise of compatibility.

pub mod ast;
mod compile;
pub mod diagnostic;
mod library;
pub mod limits;
mod lower;
pub mod source;
mod stack;
pub mod syntax;

pub use compile::{Compilation, Compiled, Options, Outline, Report, begin, compile};
pub use syntax::{Dialect, Input};
