//! The loop of a run: batches of steps, and between them the watch, the series, snapshots and the limits.

use super::progress::Progress;
use super::series::{self, Cadence, Earlier, Series};
use super::signals::{self, Listener};
use super::watch::{self, Watch};
use super::{Clock, Outcome, Run, Stop, conventions};
use crate::engine::Engine;
use crate::snapshot::Writer;
use crate::{Combine, Error, Result};
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

/// About how long a batch lasts, and so how soon a signal is heard.
const BATCH_SECONDS: f64 = 0.25;
/// Batches grow by at most this factor, since the first ones say little about the pace.
const BATCH_GROWTH: u64 = 8;
const DEFAULT_STEPS: u64 = 100;

/// Where a run ends.
#[derive(Clone, Copy)]
struct Limits {
    last_step: Option<u64>,
    until: Option<f64>,
    wall_time: Option<Duration>,
}

impl Limits {
    fn new(run: &Run, engine: &mut Engine, clock: Clock) -> Result<Self> {
        let after = |steps: u64| clock.step().saturating_add(steps);
        let mut limits = Limits {
            last_step: run.steps.map(after),
            until: run.until,
            wall_time: run.wall_time,
        };
        if run.steps.is_none() && run.until.is_none() {
            let mut positive = |name| {
                conventions::number(engine, name).map(|value| value.filter(|&value| value > 0.0))
            };
            limits.last_step = positive("AC_max_steps")?.map(|steps| steps as u64);
            limits.until = positive("AC_max_time")?;
        }
        if (limits.last_step, limits.until, limits.wall_time) == (None, None, None) {
            limits.last_step = Some(after(DEFAULT_STEPS));
        }
        Ok(limits)
    }

    fn reached(self, clock: Clock) -> Option<Stop> {
        let is_late = self.until.is_some_and(|time| clock.steps_to(time) == 0);
        let is_last = self.last_step.is_some_and(|step| clock.step() >= step);
        is_last
            .then_some(Stop::Steps)
            .or(is_late.then_some(Stop::Time))
    }

    /// The share of the way to the nearest limit.
    fn share_done(self, first: Clock, now: Clock, elapsed: Duration) -> f64 {
        let shares = [
            self.last_step
                .map(|last| (now.step() - first.step()) as f64 / (last - first.step()) as f64),
            self.until
                .map(|time| (now.time() - first.time()) / (time - first.time())),
            self.wall_time
                .map(|limit| elapsed.as_secs_f64() / limit.as_secs_f64()),
        ];
        shares.into_iter().flatten().fold(0.0, f64::max).min(1.0)
    }
}

/// What a run writes.
struct Records {
    writer: Writer,
    series: Series,
}

/// One rank's view of a run under way. Every method is collective.
pub(super) struct Session<'a> {
    run: &'a Run,
    pub clock: Clock,
    first: Clock,
    limits: Limits,
    began: Instant,
    listener: Option<Listener>,
    records: Option<Records>,
    watch: Watch,
    progress: Option<Progress>,
    /// The most steps of a batch.
    stride: u64,
    pub stop: Option<Stop>,
}

impl<'a> Session<'a> {
    /// Takes over a simulation that is at `clock`, and records its first state.
    pub fn open(
        run: &'a Run,
        engine: &mut Engine,
        clock: Clock,
        began: Instant,
        listener: Option<Listener>,
    ) -> Result<Self> {
        let limits = Limits::new(run, engine, clock)?;
        let mut session = Session {
            run,
            clock,
            first: clock,
            limits,
            began,
            listener,
            records: None,
            watch: Watch::new(clock.step()),
            progress: (run.progress && engine.comm().rank() == 0).then(Progress::new),
            stride: 1,
            stop: limits.reached(clock),
        };
        // A start that is broken already must not displace an earlier run.
        let statistics = session.inspect(engine)?;
        if let Some(out) = &run.out {
            let writer = Writer::open(engine, out, run.folder, run.restart.as_ref())?;
            let earlier = run.restart.as_ref().map(|snapshot| {
                // The snapshot may be a copy of one in this folder, whose own series then goes on.
                let continued = writer.newest().and_then(|_| out.canonicalize().ok());
                let file = match continued {
                    Some(out) => out.join(series::FILE),
                    None => snapshot.path().with_file_name(series::FILE),
                };
                Earlier {
                    file,
                    step: clock.step(),
                }
            });
            let series = Series::open(engine, out, earlier)?;
            session.records = Some(Records { writer, series });
        }
        session.record(engine, Some(statistics), session.stop.is_some())?;
        Ok(session)
    }

    /// The most steps that the next batch may take, and the time at which it must end.
    pub fn next_batch(&self) -> (u64, Option<f64>) {
        let step = self.clock.step();
        let to_multiple = |interval: u64| interval - step % interval;
        let recorded = [
            Some(self.cadence().interval_at(step)),
            self.run.every.map(NonZeroU64::get),
        ];
        let recorded = recorded
            .into_iter()
            .flatten()
            .filter(|_| self.records.is_some())
            .map(to_multiple);
        let to_end = self.limits.last_step.map(|last| last - step);
        (
            recorded.chain(to_end).fold(self.stride, u64::min),
            self.limits.until,
        )
    }

    /// Does what is due after a batch of `steps` that began at `batch_began`.
    pub fn conclude_batch(
        &mut self,
        engine: &mut Engine,
        steps: u64,
        batch_began: Instant,
    ) -> Result<()> {
        engine.synchronize(None)?;
        // Clocks and signals differ between ranks, and what they decide must not.
        let is_over = |limit| self.began.elapsed() >= limit;
        let is_busy = |records: &Records| !records.writer.is_idle();
        let mut news = [
            batch_began.elapsed().as_nanos() as u64,
            self.listener.as_ref().map_or(0, Listener::received) as u64,
            self.limits.wall_time.is_some_and(is_over).into(),
            self.watch.is_due(self.clock.step()).into(),
            self.records.as_ref().is_some_and(is_busy).into(),
        ];
        engine.comm().all_reduce(&mut news, Combine::Max)?;
        let [nanoseconds, signal, is_late, is_watch_due, is_writing] = news;
        let fitting = (BATCH_SECONDS * 1e9 * steps as f64 / nanoseconds.max(1) as f64) as u64;
        self.stride = fitting.clamp(1, self.stride.saturating_mul(BATCH_GROWTH));
        if let Some(records) = self.records.as_mut().filter(|_| is_writing == 0) {
            records.writer.finish()?;
        }
        self.stop = (self.limits.reached(self.clock))
            .or((signal != 0).then(|| Stop::Signal(signals::name(signal as i32))))
            .or((is_late != 0).then_some(Stop::WallTime));

        let has_bad_pace = !self.clock.time().is_finite()
            || (self.limits.until.is_some() && self.clock.dt() <= 0.0);
        let must_look =
            !self.run.allows_nan && (is_watch_due != 0 || self.stop.is_some() || has_bad_pace);
        let statistics = must_look.then(|| self.inspect(engine)).transpose()?;
        if has_bad_pace {
            return Err(self.blown_up(format!("the time step is {}", self.clock.dt())));
        }
        let is_saved = self.stop.is_some()
            || self
                .run
                .every
                .is_some_and(|every| self.clock.step() % every == 0);
        self.record(engine, statistics, is_saved)?;
        if let Some(progress) = self.progress.as_mut().filter(|_| self.stop.is_none()) {
            progress.update(
                self.clock,
                self.limits
                    .share_done(self.first, self.clock, self.began.elapsed()),
            );
        }
        Ok(())
    }

    /// Waits for the last snapshot.
    pub fn finish(mut self, stop: Stop) -> Result<Outcome> {
        self.records
            .as_mut()
            .map_or(Ok(()), |records| records.writer.finish())?;
        Ok(Outcome {
            clock: self.clock,
            steps_taken: self.clock.step() - self.first.step(),
            steps_left: self
                .limits
                .last_step
                .map(|last| last.saturating_sub(self.clock.step())),
            stop,
            snapshot: self.records.and_then(|records| records.writer.newest()),
        })
    }

    fn cadence(&self) -> Cadence {
        Cadence(self.run.series_every)
    }

    /// Writes a row if one is due, and a snapshot if `is_saved`. Neither holds a state that failed the watch.
    fn record(
        &mut self,
        engine: &mut Engine,
        statistics: Option<Vec<[f64; 3]>>,
        is_saved: bool,
    ) -> Result<()> {
        let has_row = self.stop.is_some() || self.cadence().is_due(self.clock.step());
        if self.records.is_none() || !(has_row || is_saved) {
            return Ok(());
        }
        let statistics = statistics.map_or_else(|| self.inspect(engine), Ok)?;
        let Records { writer, series } = self.records.as_mut().expect("the run has a folder");
        if has_row {
            series.append(engine, self.clock, &statistics)?;
        }
        if is_saved {
            series.sync(engine)?;
            writer.save(engine, self.clock)?;
        }
        Ok(())
    }

    /// The statistics of each field, unless the watch finds a fault.
    fn inspect(&mut self, engine: &mut Engine) -> Result<Vec<[f64; 3]>> {
        let statistics = self.watch.look(engine, self.clock.step())?;
        if !self.run.allows_nan
            && let Some(fault) = watch::find_fault(engine, &statistics)?
        {
            return Err(self.blown_up(fault));
        }
        Ok(statistics)
    }

    fn blown_up(&mut self, fault: String) -> Error {
        let saved = match &mut self.records {
            None => String::new(),
            Some(Records { writer, .. }) => match (writer.finish(), writer.newest()) {
                (Ok(()), Some(path)) => format!("; the last good snapshot is {}", path.display()),
                (Ok(()), None) => "; no snapshot was written".to_owned(),
                (Err(error), _) => format!("; also, {error}"),
            },
        };
        Error::NotFinite(format!(
            "{fault}, seen at step {}{saved}",
            self.clock.step()
        ))
    }
}
