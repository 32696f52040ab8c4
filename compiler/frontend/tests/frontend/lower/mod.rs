//! Tests of checking and lowering, through `compile`.

mod arrays;
mod code;
mod defaults;
mod diagnostics;
mod flow;
mod limits;
mod ranges;
mod spacing;

use alfven_frontend::{Compiled, Input, Options, compile};

fn compiled(text: &str) -> Compiled {
    compile(&Input::text(text), &Options::default()).unwrap_or_else(|report| panic!("{report}"))
}
