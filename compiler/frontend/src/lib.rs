//! Internal to Alfven: from .ac text to the intermediate representation.

pub mod ast;
pub mod diagnostic;
pub mod limits;
pub mod source;
pub mod syntax;
