//! Models that are known only at run time, with everything done by name.
//!
//! The `alfven` command, the Python package and the C library stand on this module.
//!
//! ```
//! use alfven::dynamic::{Portion, Setup, Value};
//!
//! let mut setup = Setup::of_text("Field T\nreal gain\nKernel warm() { write(T, T + gain) }");
//! setup.option("ranks", "2")?;
//! setup.set("AC_ngrid", [4, 4, 4]);
//! let mut simulation = setup.build()?;
//! simulation.set("gain", 0.5)?;
//! simulation.advance("warm", 3)?;
//! assert_eq!(simulation.reduce("max", &["T"])?, 1.5);
//! assert_eq!(simulation.get("gain")?, Value::Real(0.5));
//! let mut values = [0.0; 64];
//! simulation.read("T", Portion::Interior, &mut values)?;
//! # Ok::<_, alfven::Error>(())
//! ```
//!
//! A [`Simulation`] holds an [`alfven::Simulation`](crate::Simulation) for each rank of this process. That is
//! the type that a compiled-in model has too, so both do the same work with the same checks.

mod fields;
mod guest;
mod inspect;
mod options;
mod options_file;
mod points;
mod setup;
mod simulation;
mod value;
mod view;

pub use crate::api::Dynamic;
pub use crate::catalogue::{Declaration, Kind};
pub use crate::run::Stepper;
pub use fields::Portion;
pub use guest::Guest;
pub use inspect::{Code, overview};
pub use options::{Count, NamedOption, Topic};
pub use setup::Setup;
pub use simulation::Simulation;
pub use value::Value;
pub use view::View;

#[cfg(test)]
mod tests;
