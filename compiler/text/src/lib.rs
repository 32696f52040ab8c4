//! Internal to Alfven: what the readers of models, `.conf` files and options share.
//!
//! Nothing here is covered by the promise of compatibility.

mod characters;
mod file;
mod spelling;

pub use characters::{continues_name, cure, describe, is_invisible, is_letter};
pub use file::{MOST_BYTES, read, too_large};
pub use spelling::{nearest, suggestion};
