//! `alfven._native`: `alfven::dynamic` for Python. The package around it is what users see.

mod convert;
mod dlpack;
mod error;
mod listener;
mod shared;
mod simulation;
mod snapshot;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use alfven::dynamic::{Count, Guest, NamedOption};
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use crate::{dlpack::View, simulation::Simulation, snapshot::Snapshot};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| {
            let _guest = Guest::enter();
            alfven_cli::main(words)
        })
    }

    #[pyfunction]
    fn overview(py: Python) -> String {
        py.detach(alfven::dynamic::overview)
    }

    /// Each name and help, and whether it takes many values, is for a setup, and is for a run.
    #[pyfunction]
    fn options() -> Vec<(&'static str, &'static str, bool, bool, bool)> {
        let describe = |option: &NamedOption| {
            let takes_many = option.count == Count::Many;
            (
                option.name,
                option.help,
                takes_many,
                option.is_for_setup(),
                option.is_for_run(),
            )
        };
        NamedOption::all().iter().map(describe).collect()
    }
}
