//! What the preprocessor and the parsers refuse. Each limit is far above any real model.

/// Levels of brackets, blocks, prefix operators and `?:` inside one another.
pub const NESTING: usize = 200;
/// Indices and members after one operand.
pub const SUFFIXES: usize = 16;
/// Levels of `#include`.
pub const INCLUDE_DEPTH: usize = 64;
/// Inclusions in one model, counting a file each time.
pub const INCLUDES: usize = 20_000;
/// Macros expanded inside one another.
pub const MACRO_DEPTH: usize = 200;
/// Tokens read from files or made by macros in one model.
pub const TOKENS: usize = 4_000_000;
/// Bytes in one file.
pub const FILE_BYTES: usize = 64 << 20;
/// Syntax errors reported in one run.
pub const ERRORS: usize = 25;
/// The largest `STENCIL_ORDER`.
pub const STENCIL_ORDER: u32 = 64;
