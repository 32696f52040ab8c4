//! Checks that take a device. `cargo test` runs them on the CPU, and the program `gpu-suite` on a GPU.
//!
//! To add some, write a module with functions of the type `fn(Device) -> Verdict`, list them with
//! `checks!` in its `pub fn checks()`, and add that to `all`. A check may also fail by panicking.
//! Checks run side by side in one process, on a machine that may have no Rust and no source tree.

/// A list of checks, each named after its module and its function.
macro_rules! checks {
    ($($function:ident),* $(,)?) => {{
        let module = module_path!().trim_start_matches("alfven_tests::checks::");
        vec![$($crate::checks::Check::new(format!("{module}/{}", stringify!($function)), $function)),*]
    }};
}

/// The same for functions of the type `fn(Tested) -> Verdict`. Given a device, it lists them for all that this can test.
macro_rules! on_each_back_end {
    ($($function:ident),* $(,)?) => {
        |device| {
            let module = module_path!().trim_start_matches("alfven_tests::checks::");
            $crate::steps::Tested::all(device).into_iter().flat_map(move |tested| {
                let name = |function| format!("{module}/{function}/{tested}");
                [$($crate::checks::Check::new(name(stringify!($function)), move |_| $function(tested))),*]
            })
        }
    };
}

mod built_in;
mod cases;
mod division;
pub mod engine;
mod fused;
mod gallery;
mod ghosts;
mod kernels;
mod language;
mod large;
mod lattice;
pub mod print;
mod random_steps;
mod rays;
mod shifts;

use crate::sweeps;
use alfven::Device;
use libtest_mimic::{Arguments, Trial};
use std::process::ExitCode;

/// What a check returns.
pub type Verdict<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A named check.
pub struct Check {
    name: String,
    is_only_in_sweeps: bool,
    run: Box<dyn FnOnce(Device) -> Verdict + Send>,
}

impl Check {
    /// A check that `run` carries out.
    pub fn new(
        name: impl Into<String>,
        run: impl FnOnce(Device) -> Verdict + Send + 'static,
    ) -> Self {
        Check {
            name: name.into(),
            is_only_in_sweeps: false,
            run: Box::new(run),
        }
    }

    /// Puts it among those that the filter `quick` picks, which are few enough for compute-sanitizer.
    pub fn quick_if(mut self, condition: bool) -> Self {
        if condition {
            self.name += "/quick";
        }
        self
    }

    /// Has `cargo test` ignore it, unless [sweeps] are whole. Others must cover its kind.
    pub fn only_in_sweeps_if(mut self, condition: bool) -> Self {
        self.is_only_in_sweeps = condition;
        self
    }
}

fn all(device: Device) -> Vec<Check> {
    let mut all = cases::checks(device);
    all.extend(built_in::checks());
    all.extend(print::checks());
    all.extend(language::checks());
    all.extend(large::checks());
    all.extend(division::checks());
    all.extend(engine::checks());
    all.extend(fused::checks(device));
    all.extend(gallery::checks(device));
    all.extend(random_steps::checks(device));
    all.extend(ghosts::checks(device));
    all.extend(rays::checks(device));
    all.extend(shifts::checks(device));
    if device == Device::Cuda {
        all.extend(kernels::checks());
    }
    all
}

/// Runs the checks that the command line picks. It takes the options of any Rust test program.
pub fn main(device: Device) -> ExitCode {
    let arguments = Arguments::from_args();
    let is_short = device != Device::Cuda && !sweeps::are_whole();
    let trial = |check: Check| {
        Trial::test(check.name, move || Ok((check.run)(device)?))
            .with_ignored_flag(is_short && check.is_only_in_sweeps)
    };
    let conclusion = libtest_mimic::run(&arguments, all(device).into_iter().map(trial).collect());
    if !arguments.list {
        if conclusion.num_ignored > 0 {
            println!(
                "note: the ignored checks are parts of sweeps; {}",
                sweeps::ADVICE
            );
        }
        println!(
            "{} passed, {} failed",
            conclusion.num_passed, conclusion.num_failed
        );
    }
    conclusion.exit_code()
}
