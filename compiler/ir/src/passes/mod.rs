//! Transformations of bodies. None changes a bit of any result.

mod hoist;
mod inline;
mod narrow;
mod prune;
mod rewrite;
mod specialise;

pub use hoist::{Hoisted, hoist};
pub use inline::inline;
pub(crate) use inline::{needed_at, sum};
pub use narrow::narrow;
pub use prune::{keep_effects, prune};
pub use rewrite::rewrite;
pub use specialise::{Steering, fix_choices, flatten_axes};

use crate::{Body, Op, math};

/// Replaces each elementary function by the arithmetic that defines it.
pub fn expand_functions(body: &Body) -> Body {
    rewrite(body, |b, _, op| match op {
        Op::Call(function, arguments) => Some(math::expand(b, *function, arguments)),
        _ => None,
    })
}

/// In a debug build, checks the work of the pass just run.
fn checked(pass: &str, body: Body) -> Body {
    if cfg!(debug_assertions)
        && let Err(flaw) = crate::verify(&body)
    {
        panic!("bug in Alfven: after `{pass}`, {flaw}\n{body}");
    }
    body
}
