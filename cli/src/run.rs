//! `alfven run`.

use crate::simulation::{self, describe};
use crate::{Result, command_line, note, print};
use alfven::{Outcome, Run, Stop};
use clap::Args;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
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
    /// Stop after N steps, counted from the start or the restart [default: 100, if there is no other limit]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Stop at this simulated time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<f64>,
    /// Stop after this long, such as 90s, 30m, 11.5h or 11:30:00; leave time for the last snapshot
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    wall_time: Option<Duration>,
    /// Write the time series and a last snapshot to DIR
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write a snapshot every N steps
    #[arg(long, value_name = "N", requires = "out")]
    every: Option<NonZeroU64>,
    /// Keep only the newest N snapshots
    #[arg(long, value_name = "N", requires = "out")]
    keep: Option<NonZeroUsize>,
    /// Add a row to DIR/series.csv every N steps [default: 10; 100 from step 100; 1000 from step 10000]
    #[arg(long, value_name = "N", requires = "out")]
    series_every: Option<NonZeroU64>,
    /// Remove the snapshots in DIR that are in the way
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Go on from a snapshot, such as out/latest
    #[arg(long, value_name = "SNAPSHOT")]
    pub restart: Option<PathBuf>,
    /// Go on although a field holds NaN or infinity
    #[arg(long)]
    allow_nan: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    pub simulation: simulation::Arguments,
}

impl Arguments {
    /// Adds the limits and the output. `elapsed` has already been spent of the wall time.
    pub fn complete(&self, mut run: Run, elapsed: Duration) -> Run {
        if let Some(steps) = self.steps {
            run = run.steps(steps);
        }
        if let Some(time) = self.until {
            run = run.until(time);
        }
        if let Some(limit) = self.wall_time {
            run = run.wall_time(limit.saturating_sub(elapsed));
        }
        if let Some(out) = &self.out {
            run = run.out(out);
        }
        if self.overwrite {
            run = run.overwrite();
        }
        if self.allow_nan {
            run = run.allow_nan();
        }
        if !self.quiet {
            run = run.show_progress();
        }
        run.every(self.every.map_or(0, NonZeroU64::get))
            .series_every(self.series_every.map_or(0, NonZeroU64::get))
            .keep(self.keep.map_or(0, NonZeroUsize::get))
            .stop_on_signals()
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let began = Instant::now();
    let restart = arguments.restart.as_deref();
    arguments.simulation.on_ranks(restart, |simulation, run| {
        let description = describe(simulation)?;
        let outcome = arguments
            .complete(run, began.elapsed())
            .execute(simulation)?;
        match simulation.communicator().rank() {
            0 => {
                let launcher = simulation.communicator().launcher();
                report(arguments, &outcome, &description, launcher, began.elapsed())
            }
            _ => Ok(()),
        }
    })
}

fn report(
    arguments: &Arguments,
    outcome: &Outcome,
    description: &str,
    launcher: Vec<String>,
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
        _ => return Ok(()),
    };
    match &arguments.out {
        Some(out) => {
            let command = resuming([launcher, command_line()].concat(), out, outcome.steps_left);
            note(format_args!("stopped by {cause}. To resume:\n  {command}"));
        }
        None => note(format_args!(
            "stopped by {cause}. Nothing was saved, since there is no --out"
        )),
    }
    Ok(())
}

/// The command that goes on from where the command `words` has stopped.
fn resuming(words: Vec<String>, out: &Path, steps_left: Option<u64>) -> String {
    let mut words = words.into_iter();
    let (mut kept, mut had_steps, mut has_limit) = (Vec::new(), false, false);
    let mut after_options = Vec::new();
    while let Some(word) = words.next() {
        if word == "--" {
            after_options = Vec::from_iter([word].into_iter().chain(words));
            break;
        }
        let option = word.split('=').next().unwrap_or_default();
        had_steps |= option == "--steps";
        has_limit |= option == "--until";
        match option {
            "--steps" | "--restart" | "--load" if option == word => drop(words.next()),
            "--steps" | "--restart" | "--load" | "--overwrite" => {}
            _ => kept.push(word),
        }
    }
    kept.extend([
        "--restart".to_owned(),
        out.join("latest").display().to_string(),
    ]);
    if let Some(steps) = steps_left.filter(|_| had_steps || !has_limit) {
        kept.extend(["--steps".to_owned(), steps.to_string()]);
    }
    kept.extend(after_options);
    shlex::try_join(kept.iter().map(String::as_str)).expect("arguments hold no NUL")
}

fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    const UNITS: [(&str, f64); 6] = [
        ("min", 60.0),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("d", 86400.0),
        ("", 1.0),
    ];
    let number = |digits: &str| {
        digits
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
    };
    let seconds = match text.split(':').map(number).collect::<Vec<_>>()[..] {
        [Some(hours), Some(minutes), Some(seconds)] => {
            Some(3600.0 * hours + 60.0 * minutes + seconds)
        }
        _ => UNITS
            .iter()
            .find_map(|(unit, seconds)| Some(number(text.strip_suffix(unit)?)? * seconds)),
    };
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a length of time such as 90s, 30m, 11.5h, 2d or 11:30:00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_units_or_three_parts() {
        let seconds = |text| duration(text).ok().map(|duration| duration.as_secs());
        assert_eq!(
            ["90", "90s", "1.5m", "1.5 min", "0:01:30"].map(seconds),
            [Some(90); 5]
        );
        assert_eq!(["1:30", "-1", "inf", "soon", "5ms"].map(seconds), [None; 5]);
    }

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
