//! Macros that compile an Alfven stencil model into a Rust crate, which also depends on `alfven`.
//!
//! [`include_model!`] takes an `.ac` file and [`model!`] takes the model inline. Each defines a
//! type, such as `Heat`, with a typed handle, such as `Heat::T`, for all that the model declares.
//! The model's enums and structs are in a module beside it, such as `heat_model`. The program holds
//! the compiled model, and needs neither the source nor a compiler to run.
//!
//! # Options
//!
//! They follow the name, before or after the model. Paths start at the crate's `Cargo.toml`.
//!
//! | option | meaning |
//! |---|---|
//! | `precision = f32` | the width of `real`; the default is `f64` |
//! | `define = "NAME=VALUE"` | a preprocessor macro; may be repeated |
//! | `include = "folder"` | a folder to search for includes; may be repeated |
//! | `conf = "run.conf"` | values to build in as defaults |

mod arguments;
mod expand;
mod inline;

use expand::Form;
use proc_macro::TokenStream;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

/// Compiles the model in an `.ac` file. An edit to it, or to a file that it includes, rebuilds the crate.
///
/// ```
/// alfven_dsl::include_model!(pub Decay, "tests/models/decay.ac", precision = f32);
///
/// # fn main() -> alfven::Result<()> {
/// let mut simulation = alfven::Simulation::<Decay>::builder().set(Decay::AC_ngrid, [8; 3]).build()?;
/// simulation.run(Decay::init)?;
/// simulation.advance(Decay::step, 2)?;
/// assert_eq!(simulation.read(Decay::U)?[[0, 0, 0]], 0.25);
/// # Ok(())
/// # }
/// ```
///
/// See the [options](crate#options).
#[proc_macro]
pub fn include_model(input: TokenStream) -> TokenStream {
    expand::expand(input.into(), Form::File).into()
}

/// Compiles a model that is written inline, in braces or as a string.
///
/// In braces it must consist of Rust's tokens, so it cannot use `##` or continue a line with `\`.
/// A `///` comment documents the handle, and an error points at the tokens at fault. A raw string
/// may hold any model.
///
/// ```
/// alfven_dsl::model!(Ramp, {
///     /// Grows along x.
///     Field U
///     Kernel fill(real slope) { write(U, slope * (globalVertexIdx.x - NGHOST)) }
/// });
///
/// alfven_dsl::model!(Pair, precision = f32, r"
///     #define TWO(stem) Field stem##_old, \
///                             stem##_new
///     TWO(rho)
/// ");
///
/// let fill: alfven::Kernel<Ramp, (f64,)> = Ramp::fill;
/// let fields: [alfven::Field<Pair>; 2] = [Pair::rho_old, Pair::rho_new];
/// ```
///
/// See the [options](crate#options).
#[proc_macro]
pub fn model(input: TokenStream) -> TokenStream {
    expand::expand(input.into(), Form::Inline).into()
}
