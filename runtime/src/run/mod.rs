//! A whole run, from its first state to its last snapshot. [`Run`] holds the options, and has two phases.
//!
//! 1. [`start`] checks the options and brings the simulation to its first state: by `init`, from files ([`load`]), or
//!    from a snapshot ([`restart`]). It also makes the [`recipe`], which says what a step is. That comes from the
//!    user's list ([`listing`]), or from the names in the model ([`conventions`]).
//! 2. [`session`] takes batches of steps until one of the [`limits`] is reached. Between batches it looks for NaN, and
//!    writes the time [`series`], the [`samples`] and the snapshots.
//!
//! [`stock`] adds what `ac_run_mpi`, the stock program of Astaroth, does for the models that are written for it.

mod continuation;
mod conventions;
mod from_file;
mod interval;
mod limits;
mod listing;
mod load;
mod nan_watch;
mod periods;
mod recipe;
mod restart;
mod samples;
mod series;
mod series_file;
mod session;
mod start;
mod stepper;
mod stock;

pub(crate) use continuation::{import, restore};
pub(crate) use interval::Interval;
pub(crate) use listing::offers;
pub(crate) use recipe::steps_of_list;
#[cfg(feature = "plot")]
pub(crate) use samples::{LIST as SAMPLE_LIST, SampleLayout};
pub use start::Rehearsal;
pub use stepper::Stepper;
pub(crate) use stock::is_foreign;

use crate::Clock;
use crate::pacing::{Patience, signals};
use crate::snapshot::FolderOptions;
use crate::snapshot::StepOptions;
use crate::{Error, Model, Result, Simulation, Snapshot};
use session::Session;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Runs a [`Simulation`] as `alfven run` does: with snapshots, restart, a time series, limits, and a watch
/// for NaN. Under several ranks, all must execute the same run.
///
/// ```no_run
/// # fn simulate<M: alfven::Model>(mut simulation: alfven::Simulation<M>) -> alfven::Result<()> {
/// use alfven::{Run, Snapshot};
///
/// let mut run = Run::new().until(50.0).out("out").every(1000).keep(3).stop_on_signals();
/// if std::path::Path::new("out/latest").exists() {
///     run = run.restart(Snapshot::open("out/latest")?);
/// }
/// let outcome = run.execute(&mut simulation)?;
/// println!("reached t = {}", outcome.clock.time());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Run {
    init: Option<String>,
    steps: StepOptions,
    loads: Vec<(String, PathBuf)>,
    restart: Option<Snapshot>,
    /// What another program has saved, to start from in place of a snapshot.
    import: Option<PathBuf>,
    /// Whether the option `regrid` was set by name, which may come before or after the snapshot.
    regrids: bool,
    /// Set if the run goes on from the simulation's present state.
    standing: Option<Box<continuation::Standing>>,
    /// When the time on the wall clock began, if that was before the run.
    began: Option<Instant>,
    /// An option that was set by name, and means nothing without a folder.
    needs_folder: Option<&'static str>,
    count: Option<u64>,
    until: Option<f64>,
    wall_time: Option<Duration>,
    signals: bool,
    allows_nan: bool,
    progress: bool,
    out: Option<PathBuf>,
    /// What its snapshots hold, unless that is all.
    fields: Option<Vec<String>>,
    pub(crate) every: Option<Interval>,
    pub(crate) series_every: Option<Interval>,
    pub(crate) astaroth_format: Option<bool>,
    pub(crate) sampling: samples::Sampling,
    folder: FolderOptions,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It took all its steps.
    Steps,
    /// It reached its simulated time.
    Time,
    /// Its time on the wall clock ran out.
    WallTime,
    /// It got the signal of this name.
    Signal(&'static str),
    /// Its [`Monitor`](crate::Monitor) asked it to stop.
    Request,
    /// The file `STOP` was touched, as for Astaroth's stock program.
    File,
}

/// How a run ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Where it stands.
    pub clock: Clock,
    /// The steps since its start or restart.
    pub steps_taken: u64,
    /// The steps that it did not get to, if it had a number to take.
    pub steps_left: Option<u64>,
    /// Why it ended.
    pub stop: Stop,
    /// The snapshot of its last state, if it has a folder.
    pub snapshot: Option<PathBuf>,
}

impl Run {
    /// A run of `init` and then `step` that writes nothing. Without a limit of its own it keeps to the
    /// model's `AC_max_steps` and `AC_max_time`, or else takes 100 steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// What runs once at the start, as a list like that of [`step`](Self::step). It may be empty.
    pub fn init(self, list: impl Into<String>) -> Self {
        Run {
            init: Some(list.into()),
            ..self
        }
    }

    /// What runs every step: `ComputeSteps`, kernels and `BoundConds`, parted by commas. Parentheses hold a
    /// kernel's arguments and inputs to set first, as in `"find_dt, stage(number=0), smooth(T, 0.5)"`.
    pub fn step(mut self, list: impl Into<String>) -> Self {
        self.steps.step = Some(list.into());
        self
    }

    /// Sets an input or a parameter before each item of the lists. `source` is the name of an output or a
    /// parameter, `"time"` or `"step"`.
    pub fn feed(mut self, input: impl Into<String>, source: impl Into<String>) -> Self {
        self.steps.feeds.push((input.into(), source.into()));
        self
    }

    /// Names the parameter, input, output or constant that holds the length of a step once that is over. The default
    /// is the first of `AC_dt`, `dt`, `time_step` and `timestep` that the model has.
    pub fn time_step(mut self, name: impl Into<String>) -> Self {
        self.steps.time_step = Some(name.into());
        self
    }

    /// Fills a field, a profile or an array from a `.npy` file. The start of the run sees the data, and may
    /// work on them, but it does not replace them unread.
    pub fn load(mut self, name: impl Into<String>, file: impl Into<PathBuf>) -> Self {
        self.loads.push((name.into(), file.into()));
        self
    }

    /// Starts from a snapshot instead of `init`, and gives the bits of an unbroken run. For another grid, see
    /// [`Snapshot::regrid`].
    pub fn restart(self, snapshot: Snapshot) -> Self {
        Run {
            restart: Some(snapshot),
            import: None,
            ..self
        }
    }

    /// Starts from whatever is saved at a path: a [`Snapshot`], the snapshots of Astaroth's stock program, or a
    /// varfile of the Pencil Code. The last two hold no parameters.
    ///
    /// # Errors
    /// As [`Snapshot::open`]. Another program's files are read when the run starts.
    pub fn restart_from(self, path: impl AsRef<Path>) -> Result<Self> {
        match is_foreign(path.as_ref()) {
            true => Ok(self.import(path.as_ref())),
            false => Snapshot::open(path).map(|snapshot| self.restart(snapshot)),
        }
    }

    pub(crate) fn import(self, path: &Path) -> Self {
        Run {
            restart: None,
            import: Some(path.to_owned()),
            ..self
        }
    }

    /// Whether its first state comes from the disk.
    fn resumes(&self) -> bool {
        self.restart.is_some() || self.import.is_some()
    }

    /// Stops after this many steps, counted from the start or the restart.
    pub fn steps(self, count: u64) -> Self {
        Run {
            count: Some(count),
            ..self
        }
    }

    /// Stops after the first step that reaches this simulated time. A negative time step runs back to it.
    pub fn until(self, time: f64) -> Self {
        Run {
            until: Some(time),
            ..self
        }
    }

    /// Stops once this much time has passed. The last snapshot is written after that.
    pub fn wall_time(self, limit: Duration) -> Self {
        Run {
            wall_time: Some(limit),
            ..self
        }
    }

    /// Counts the [`wall_time`](Self::wall_time) from an earlier moment, such as the start of the program.
    pub fn began_at(self, moment: Instant) -> Self {
        Run {
            began: Some(moment),
            ..self
        }
    }

    /// Stops on SIGINT, SIGTERM or SIGUSR1 to any rank. The program's own handlers return afterwards.
    pub fn stop_on_signals(self) -> Self {
        Run {
            signals: true,
            ..self
        }
    }

    /// Goes on although a field holds NaN or infinity.
    pub fn allow_nan(self) -> Self {
        Run {
            allows_nan: true,
            ..self
        }
    }

    /// Shows progress and hints, on standard error or to the simulation's [`Monitor`](crate::Monitor).
    pub fn show_progress(self) -> Self {
        Run {
            progress: true,
            ..self
        }
    }

    /// Writes the time series and a last snapshot to this folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Run {
            out: Some(folder.into()),
            ..self
        }
    }

    /// Also writes a snapshot at each step whose number is a multiple of `steps`. 0 means never.
    pub fn every(self, steps: u64) -> Self {
        Run {
            every: Interval::of_steps(steps),
            ..self
        }
    }

    /// As [`every`](Self::every), but at the first step at or past each multiple of a simulated time.
    pub fn every_time(mut self, time: f64) -> Self {
        self.every = Some(Interval::Time(time));
        self
    }

    /// The steps between rows of the time series. The default, and 0, mean 10 up to step 100, then 100 up to
    /// step 10000, then 1000.
    pub fn series_every(self, steps: u64) -> Self {
        Run {
            series_every: Interval::of_steps(steps),
            ..self
        }
    }

    /// As [`series_every`](Self::series_every), but in simulated time.
    pub fn series_every_time(mut self, time: f64) -> Self {
        self.series_every = Some(Interval::Time(time));
        self
    }

    /// Puts only these fields in the snapshots, with those of earlier calls. A name may stand for several, as that
    /// of a `Field3` does. A restart is refused if it would miss the data of another field.
    pub fn fields(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let chosen = self.fields.get_or_insert_default();
        chosen.extend(names.into_iter().map(Into::into));
        self
    }

    /// Also writes `timeseries.ts` and the slices of Astaroth's stock program to the [folder](Self::out).
    pub fn astaroth_format(mut self) -> Self {
        self.astaroth_format = Some(true);
        self.needing_folder_for(Some("format"))
    }

    /// Keeps only this many of the newest snapshots. 0 means all.
    pub fn keep(mut self, snapshots: usize) -> Self {
        self.folder.keep = NonZeroUsize::new(snapshots);
        self
    }

    /// Removes the snapshots that are in the way: all in the folder, or those after the restart.
    pub fn overwrite(mut self) -> Self {
        self.folder.overwrite = true;
        self
    }

    pub(crate) fn with_progress(self, progress: bool) -> Self {
        Run { progress, ..self }
    }

    pub(crate) fn with_regrid(self, regrids: bool) -> Self {
        Run { regrids, ..self }
    }

    pub(crate) fn map_restart(self, change: impl FnOnce(Snapshot) -> Snapshot) -> Self {
        Run {
            restart: self.restart.map(change),
            ..self
        }
    }

    pub(crate) fn also_init(mut self, list: &str) -> Self {
        extend_list(&mut self.init, list);
        self
    }

    pub(crate) fn also_step(mut self, list: &str) -> Self {
        extend_list(&mut self.steps.step, list);
        self
    }

    pub(crate) fn needing_folder_for(mut self, option: Option<&'static str>) -> Self {
        self.needs_folder = self.needs_folder.or(option);
        self
    }

    /// Runs to the first limit.
    ///
    /// # Errors
    /// If a name or a file is wrong, the folder holds another run, a write fails, or a field is not finite.
    /// The snapshots written by then stay sound.
    pub fn execute<M: Model>(&self, simulation: &mut Simulation<M>) -> Result<Outcome> {
        self.drive(simulation, false, |simulation, stepper, count, session| {
            stepper.take(simulation.engine(), count, |clock| session.pauses_at(clock))
        })
    }

    /// As [`execute`](Self::execute), but each step is a call of `step`, which is told where the run stands
    /// and returns the time step that it took.
    pub fn execute_with<M: Model>(
        &self,
        simulation: &mut Simulation<M>,
        mut step: impl FnMut(&mut Simulation<M>, Clock) -> Result<f64>,
    ) -> Result<Outcome> {
        self.drive(simulation, true, |simulation, _, count, session| {
            for _ in 0..count {
                // The closure's own calls may move the simulation's clock.
                let mut clock = simulation.engine().clock;
                clock.tick(step(simulation, clock)?.into());
                simulation.engine().clock = clock;
                if session.pauses_at(clock) {
                    break;
                }
            }
            Ok(())
        })
    }

    fn drive<M: Model>(
        &self,
        simulation: &mut Simulation<M>,
        has_own_step: bool,
        mut advance: impl FnMut(&mut Simulation<M>, &Stepper, u64, &Session) -> Result<()>,
    ) -> Result<Outcome> {
        let _call = simulation.engine().soundness.enter()?;
        if let Some(option) = self.needs_folder.filter(|_| self.out.is_none()) {
            return Err(Error::Invalid(format!(
                "the option `{option}` needs the option `out`"
            )));
        }
        let began = self.began.unwrap_or_else(Instant::now);
        let listener = self
            .signals
            .then(signals::SignalListener::new)
            .transpose()?;
        let patience = Patience::new(
            listener.as_ref(),
            self.wall_time.and_then(|limit| began.checked_add(limit)),
            simulation.communicator().sink(),
        );
        patience.guard(simulation, Simulation::engine, |simulation, patience| {
            let orders = stock::Orders::of(self, &simulation.engine().model);
            let start = self.start(simulation.engine_and_history(), has_own_step)?;
            let step = start.recipe.step;
            let mut session = Session::open(
                self,
                simulation.engine_and_history(),
                start,
                began,
                listener,
                orders,
            )?;
            loop {
                if let Some(stop) = session.stop {
                    return session.finish(stop);
                }
                let (before, batch_began) = (simulation.engine().clock.step(), Instant::now());
                while let Some(count) = session.steps_left_in_batch(simulation.engine().clock) {
                    advance(simulation, &Stepper { step }, count, &session)
                        .and_then(|()| session.follow_step(simulation.engine()))
                        .map_err(|error| session.explain(simulation.engine(), error))?;
                }
                let steps = simulation.engine().clock.step() - before;
                session.conclude_batch(simulation.engine(), steps, batch_began)?;
                patience.note_step(batch_began.elapsed().div_f64(steps.max(1) as f64));
            }
        })
    }

    /// Brings a simulation to its first state, for a caller that times the steps.
    pub fn stepper<M: Model>(&self, simulation: &mut Simulation<M>) -> Result<Stepper> {
        self.start(simulation.engine_and_history(), false)
            .map(|start| Stepper {
                step: start.recipe.step,
            })
    }
}

fn extend_list(list: &mut Option<String>, more: &str) {
    *list = Some(
        list.take()
            .map_or_else(|| more.to_owned(), |first| format!("{first},{more}")),
    );
}
