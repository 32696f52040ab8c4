//! The front end, from text to the syntax tree and from there to the IR.

mod lower;
mod syntax;
