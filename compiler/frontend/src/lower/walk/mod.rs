//! Walks the syntax tree: statements, expressions and calls.
//!
//! This is the only module that knows the names of locals, which a [`Scope`](scope::Scope) holds. It finds
//! the values that the text means, and leaves the work on them to [`value`](super::value) and
//! [`builtin`](super::builtin). There are two ways in: [`run_function`], and [`top_level`] for text outside any function.

mod assign;
mod calls;
mod commands;
mod expr;
mod flow;
mod lints;
mod loops;
mod names;
mod overloads;
mod rolled;
mod scope;
mod statements;
pub mod top_level;
mod unmatched;

pub use commands::StepCalls;
pub use statements::run_function;
