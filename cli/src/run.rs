//! `alfven run`.

use crate::options::Scope;
use crate::simulation::{self, speaks};
use crate::{Result, note, print};
use alfven::dynamic::{NamedOption, Topic};
use alfven::{Outcome, Run, Stop};
use clap::Args;
use std::path::Path;
use std::time::{Duration, Instant};

const EXAMPLES: &str = "\
Examples:
  alfven run examples/mhd --steps 100 --out out
  alfven run mhd.ac --conf big.conf --until 50 --wall-time 11.5h --out out --every 1000 --keep 3
  alfven run mhd.ac --conf big.conf --until 50 --out out --restart out/latest
  alfven run flow.ac --init seed --step find_dt,advance --feed dt=dt_max --load T=start.npy
  mpirun -n 8 alfven run examples/mhd --set 'AC_ngrid={256,256,256}' --set dt=1e-3 --steps 100";

/// Run a model
#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    simulation: simulation::Arguments<Everything>,
}

/// All options of a run.
pub struct Everything;

impl Scope for Everything {
    fn takes(option: &NamedOption) -> bool {
        option.topic != Topic::Host
    }
}

/// `words` is the command line. The hint on how to resume the run is made from it.
pub fn run(arguments: &Arguments, words: &[String]) -> Result<()> {
    let began = Instant::now();
    let run = Run::new().began_at(began).show_progress().stop_on_signals();
    arguments.simulation.simulate(run, |simulation, run| {
        let description = simulation.describe()?;
        let outcome = simulation.simulate(&run)?;
        if !speaks(simulation) {
            return Ok(());
        }
        let out = outcome.snapshot.as_deref().and_then(Path::parent);
        let launcher = simulation.first_rank().communicator().launcher();
        report(
            out,
            &outcome,
            &description,
            [&launcher, words].concat(),
            began.elapsed(),
        )
    })
}

fn report(
    out: Option<&Path>,
    outcome: &Outcome,
    description: &str,
    words: Vec<String>,
    elapsed: Duration,
) -> Result<()> {
    let (steps, step) = (outcome.steps_taken, outcome.clock.step());
    // Few digits, so that the rounding of a sum of time steps does not show.
    let time = outcome.clock.time() as f32;
    let noun = if steps == 1 { "step" } else { "steps" };
    let seconds = elapsed.as_secs_f64();
    print(format_args!(
        "{steps} {noun} of {description} in {seconds:.2} s: now at step {step}, time {time:?}"
    ))?;
    if let Some(snapshot) = &outcome.snapshot {
        print(format_args!("snapshot: {}", snapshot.display()))?;
    }
    let cause = match outcome.stop {
        Stop::Signal(name) => name,
        Stop::WallTime => "the wall-clock limit",
        Stop::File => "the file STOP",
        _ => return Ok(()),
    };
    match out {
        Some(out) => {
            let command = resuming(words, out, outcome.steps_left);
            note(format_args!("stopped by {cause}. To resume:\n  {command}"));
        }
        None => note(format_args!(
            "stopped by {cause}. Nothing was saved, since there is no --out"
        )),
    }
    Ok(())
}

/// The command line that resumes the run that `words` started.
fn resuming(words: Vec<String>, out: &Path, steps_left: Option<u64>) -> String {
    let mut words = words.into_iter();
    let (mut kept, mut after_options) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            after_options = Vec::from_iter([word].into_iter().chain(words));
            break;
        }
        let option = word.split('=').next().unwrap_or_default();
        match option {
            "--steps" | "--restart" | "--load" if option == word => drop(words.next()),
            "--steps" | "--restart" | "--load" | "--overwrite" | "--regrid" => {}
            _ => kept.push(word),
        }
    }
    kept.extend([
        "--restart".to_owned(),
        out.join("latest").display().to_string(),
    ]);
    if let Some(steps) = steps_left {
        kept.extend(["--steps".to_owned(), steps.to_string()]);
    }
    kept.extend(after_options);
    shlex::try_join(kept.iter().map(String::as_str)).expect("arguments hold no NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_to_resume_repeats_nothing_that_was_for_the_start() {
        let words = [
            "alfven",
            "run",
            "m",
            "--steps=9",
            "--load",
            "T=t.npy",
            "--overwrite",
            "--regrid",
            "--out",
            "a b; c",
        ];
        assert_eq!(
            resuming(words.map(String::from).into(), Path::new("a b; c"), Some(4)),
            "alfven run m --out 'a b; c' --restart 'a b; c/latest' --steps 4"
        );
    }

    #[test]
    fn the_command_to_resume_keeps_its_options_before_a_double_dash() {
        let words = ["alfven", "run", "--out", "o", "--", "-m.ac"].map(String::from);
        assert_eq!(
            resuming(words.into(), Path::new("o"), Some(4)),
            "alfven run --out o --restart o/latest --steps 4 -- -m.ac"
        );
    }
}
