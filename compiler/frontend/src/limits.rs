//! What the front end refuses. Each limit is far above any real model.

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
pub const FILE_BYTES: usize = alfven_text::MOST_BYTES;
/// Errors reported in one run.
pub const ERRORS: usize = 25;
/// The largest `STENCIL_ORDER`.
pub const STENCIL_ORDER: u32 = 64;
/// Steps of evaluation for one kernel or other definition, once calls are inlined and loops unrolled.
pub const KERNEL_STEPS: usize = 1_000_000;
/// Steps of evaluation for a whole model.
pub const MODEL_STEPS: usize = 5_000_000;
/// Calls, blocks and expressions inside one another, once calls are inlined.
pub const INLINED_DEPTH: usize = 2_000;
/// Scalars in one struct, local array or constant array.
pub const VALUE_SCALARS: usize = 100_000;
/// Structs and arrays inside one another.
pub const VALUE_DEPTH: usize = 16;
/// Fields and profiles in one model.
pub const FIELDS: usize = 10_000;
