//! Statements, and the turning of control flow into selects.

mod assign;
mod flow;
mod locals;
mod loops;
mod rolled;
mod statements;

pub use flow::{Deferred, State};
