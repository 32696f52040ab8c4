//! The loop of a run. Steps are taken in batches. Between two batches the ranks look for NaN, write what is due, and
//! decide together whether to stop.
//!
//! Within a batch the steps pause for sources and samples, but the host does not wait for the device.

use super::limits::{Limits, epsilon, fixed_time_step};
use super::nan_watch::{self, NanWatch};
use super::periods::Periods;
use super::recipe::Recipe;
use super::samples::{PointSource, Samples};
use super::series::{self, Earlier, TimeSeries};
use super::start::Start;
use super::stock::{self, Orders};
use super::{Outcome, Run, Stop};
use crate::api::History;
use crate::engine::Engine;
use crate::pacing::signals::{self, SignalListener};
use crate::pacing::{Meter, Stride};
use crate::snapshot::SnapshotWriter;
use crate::{Clock, Combine, Error, Notice, Result};
use std::time::Instant;

/// No warning is given about a wall vertex that differs from what its boundary condition would set by less than this
/// fraction of the field's magnitude, or by less than this many rounding errors.
const HARMLESS_DRIFT: (f64, f64) = (1e-10, 100.0);

/// What a run writes.
struct Records {
    writer: SnapshotWriter,
    series: TimeSeries,
    samples: Option<Samples>,
    astaroth: Option<stock::Files>,
}

/// One rank's view of a run under way. Every method is collective.
pub(super) struct Session<'a> {
    run: &'a Run,
    clock: Clock,
    first: Clock,
    recipe: Recipe,
    /// Whether the model has a time step.
    has_time: bool,
    limits: Limits,
    periods: Periods,
    began: Instant,
    listener: Option<SignalListener>,
    orders: Orders,
    records: Option<Records>,
    sources: Vec<PointSource>,
    watch: NanWatch,
    progress: Option<Meter>,
    stride: Stride,
    /// Whether [`Session::look_at_walls`] has warned, which it does only once.
    has_told_of_wall: bool,
    pub stop: Option<Stop>,
}

impl<'a> Session<'a> {
    /// Takes over a simulation that has been started, and records its first state.
    pub fn open(
        run: &'a Run,
        (engine, history): (&mut Engine, &mut History),
        start: Start,
        began: Instant,
        listener: Option<SignalListener>,
        orders: Orders,
    ) -> Result<Self> {
        let (clock, limits) = (engine.clock, start.limits);
        let sources = start.sources.into_iter().map(|source| source.open(engine));
        let sources = sources.collect();
        let mut session = Session {
            run,
            clock,
            first: clock,
            recipe: start.recipe,
            has_time: start.has_time,
            limits,
            periods: Periods::new(run, &mut engine.host.settings, start.has_time),
            began,
            listener,
            orders,
            records: None,
            sources: engine.comm().agree(sources)?,
            watch: NanWatch::new(clock.step()),
            progress: run.progress.then(|| Meter::new(engine.comm(), true)),
            stride: Stride::default(),
            has_told_of_wall: false,
            stop: limits.reached(clock),
        };
        // This comes before the folder is opened, so that a first state with NaN does not replace an earlier run.
        let statistics = session.inspect(engine)?;
        if let Some(out) = &run.out {
            let writer =
                SnapshotWriter::open(engine, out, run.folder, run.earlier(), start.provenance)?;
            writer.keep(session.periods.keep);
            let is_saved_step = run
                .earlier()
                .is_some_and(|saved| saved.clock().step() == clock.step());
            if let Some(saved) = writer
                .newest()
                .filter(|_| start.changes_snapshot && is_saved_step && session.stop.is_some())
            {
                return Err(Error::Invalid(format!(
                    "the run takes no step, so the new data would have to replace {}; give another folder to save them in",
                    saved.display()
                )));
            }
            let earlier = run.earlier().map(|snapshot| {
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
            let earlier_folder = earlier.as_ref().and_then(|it| it.file.parent());
            let samples = Samples::open(start.samples, engine, out, earlier_folder)?;
            let foreign_folder = history.foreign_folder.as_deref();
            let astaroth = (run.astaroth_format == Some(true))
                .then(|| stock::Files::open(engine, out, earlier_folder, foreign_folder));
            let astaroth = astaroth.transpose()?;
            let series = TimeSeries::open(engine, out, earlier)?;
            session.records = Some(Records {
                writer,
                series,
                samples,
                astaroth,
            });
        }
        session.record(engine, Some(statistics))?;
        Ok(session)
    }

    /// The most steps that the batch may still take, unless it has ended at `now`.
    pub fn steps_left_in_batch(&self, now: Clock) -> Option<u64> {
        let taken = now.step() - self.clock.step();
        let has_ended = taken >= self.stride.0 || (taken > 0 && self.ends_batch_at(now));
        (!has_ended).then(|| self.stride.0 - taken)
    }

    fn ends_batch_at(&self, clock: Clock) -> bool {
        let is_recorded = || {
            self.periods.has_row(clock)
                || self.periods.snapshots.is_due(clock)
                || self.has_slices(clock)
        };
        self.limits.reached(clock).is_some()
            || self.limits.is_stuck(clock)
            || (self.records.is_some() && is_recorded())
    }

    /// Whether something is to be done after the step that has led to `clock`.
    pub fn pauses_at(&self, clock: Clock) -> bool {
        let samples = self.records.as_ref().and_then(|it| it.samples.as_ref());
        self.sources.iter().any(|source| !source.has_ended)
            || samples.is_some_and(|samples| samples.interval.is_due(clock))
            || self.ends_batch_at(clock)
    }

    /// Adds the sources of the latest step, and then takes a sample if one is due.
    pub fn follow_step(&mut self, engine: &mut Engine) -> Result<()> {
        for source in &mut self.sources {
            source.add(engine)?;
        }
        match self.records.as_mut().and_then(|it| it.samples.as_mut()) {
            Some(samples) if samples.interval.is_due(engine.clock) => samples.take(engine),
            _ => Ok(()),
        }
    }

    /// Does what is due after a batch of `steps` that began at `batch_began`.
    pub fn conclude_batch(
        &mut self,
        engine: &mut Engine,
        steps: u64,
        batch_began: Instant,
    ) -> Result<()> {
        engine.synchronize(None)?;
        self.clock = engine.clock;
        if let Some(samples) = self.records.as_mut().and_then(|it| it.samples.as_mut()) {
            samples.flush(engine)?;
        }
        // Each rank has its own wall clock and gets its own signals, but all must decide alike. So they share what they
        // have seen.
        let is_over = |limit| self.began.elapsed() >= limit;
        let is_busy = |records: &Records| !records.writer.is_idle();
        let [is_told_to_stop, is_told_to_reload] = self.orders.look(engine.comm());
        let mut news = [
            batch_began.elapsed().as_nanos() as u64,
            self.listener.as_ref().map_or(0, SignalListener::received) as u64,
            self.limits.wall_time.is_some_and(is_over).into(),
            self.watch.is_due(self.clock.step()).into(),
            self.records.as_ref().is_some_and(is_busy).into(),
            engine.comm().sink().wants_stop().into(),
            is_told_to_stop.into(),
            is_told_to_reload.into(),
        ];
        engine.comm().all_reduce(&mut news, Combine::Max)?;
        let [
            nanoseconds,
            signal,
            is_late,
            is_watch_due,
            is_writing,
            is_asked,
            is_stopped,
            is_reloaded,
        ] = news;
        if is_reloaded != 0 {
            self.reload(engine)?;
        }
        self.stride.adjust(steps, nanoseconds);
        if let Some(records) = self.records.as_mut().filter(|_| is_writing == 0) {
            records.writer.finish()?;
        }
        self.stop = (self.limits.reached(self.clock))
            .or((signal != 0).then(|| Stop::Signal(signals::name(signal as i32))))
            .or((is_late != 0).then_some(Stop::WallTime))
            .or((is_asked != 0).then_some(Stop::Request))
            .or((is_stopped != 0).then_some(Stop::File));

        let has_bad_pace = self.limits.is_stuck(self.clock);
        let must_look =
            !self.run.allows_nan && (is_watch_due != 0 || self.stop.is_some() || has_bad_pace);
        let statistics = must_look.then(|| self.inspect(engine)).transpose()?;
        if has_bad_pace {
            return Err(self.blown_up(self.limits.explain_stuck(self.clock)));
        }
        self.record(engine, statistics)?;
        if let Some(progress) = self.progress.as_mut().filter(|_| self.stop.is_none()) {
            progress.update(
                self.clock,
                self.limits
                    .share_done(self.first, self.clock, self.began.elapsed()),
            );
        }
        Ok(())
    }

    /// Adds the number of steps taken, and the last good snapshot, to the error of a step.
    pub fn explain(&mut self, engine: &Engine, error: Error) -> Error {
        let place =
            |saved: String| format!("; the run had taken {} steps{saved}", engine.clock.step());
        match error {
            Error::Interrupted(cause) => {
                Error::Interrupted(cause + &place(self.last_good_snapshot()))
            }
            Error::Invalid(cause) if !cause.contains('\n') => {
                Error::Invalid(cause + &place(self.last_good_snapshot()))
            }
            other => other,
        }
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

    /// Takes over what has changed in the `.conf` files, unless the run could not go on with that.
    fn reload(&mut self, engine: &mut Engine) -> Result<()> {
        let limits = stock::reload(engine, &self.recipe, |settings| {
            let dt = fixed_time_step(self.recipe.time_step, &self.recipe.unsettled, settings);
            Limits::new(self.run, settings, self.first, self.has_time, dt)
        })?;
        self.limits = limits.unwrap_or(self.limits);
        self.periods = Periods::new(self.run, &mut engine.host.settings, self.has_time);
        if let Some(records) = &self.records {
            records.writer.keep(self.periods.keep);
        }
        Ok(())
    }

    fn has_slices(&self, clock: Clock) -> bool {
        self.run.astaroth_format == Some(true) && self.periods.slices.is_due(clock)
    }

    /// Writes a row of the series, slices and a snapshot, if they are due. It first looks for NaN, so that a broken
    /// state is never written.
    fn record(&mut self, engine: &mut Engine, statistics: Option<Vec<[f64; 3]>>) -> Result<()> {
        let is_new = self.clock != self.first || self.run.earlier().is_none();
        let is_saved = self.stop.is_some() || (is_new && self.periods.snapshots.is_due(self.clock));
        let has_row = self.stop.is_some() || self.periods.has_row(self.clock);
        let has_slices = self.has_slices(self.clock);
        if self.records.is_none() || !(has_row || is_saved || has_slices) {
            return Ok(());
        }
        let statistics = statistics.map_or_else(|| self.inspect(engine), Ok)?;
        if !self.has_told_of_wall && self.clock != self.first && is_saved {
            self.look_at_walls(engine, &statistics)?;
        }
        let Records {
            writer,
            series,
            samples,
            astaroth,
        } = self.records.as_mut().expect("the run has a folder");
        if has_row {
            series.append(engine, self.clock, &statistics)?;
        }
        if is_saved {
            series.sync(engine)?;
            samples.iter_mut().try_for_each(|it| it.sync(engine))?;
            astaroth.iter_mut().try_for_each(|it| it.sync(engine))?;
            writer.save(engine, self.clock)?;
        }
        // These come last, since a row needs a look at the coming step. A restart from this step writes them again.
        if let Some(files) = astaroth {
            if has_slices {
                files.add_slices(engine)?;
            }
            if has_row {
                files.add_row(engine, &self.recipe, &statistics)?;
            }
        }
        Ok(())
    }

    /// The statistics of each field. It is an error if one is not finite, unless the run allows that.
    fn inspect(&mut self, engine: &mut Engine) -> Result<Vec<[f64; 3]>> {
        let statistics = self.watch.look(engine, self.clock.step())?;
        if !self.run.allows_nan
            && let Some(fault) = nan_watch::find_fault(engine, &statistics)?
        {
            return Err(self.blown_up(fault));
        }
        Ok(statistics)
    }

    /// Warns if a step has ended with a wall vertex that its condition would change.
    fn look_at_walls(&mut self, engine: &mut Engine, statistics: &[[f64; 3]]) -> Result<()> {
        let rounding = epsilon(engine.model.precision);
        let is_off = |(drift, change): &(alfven_step::Drift, f64)| {
            let [min, max, _] = statistics[drift.field.index()];
            *change > HARMLESS_DRIFT.0.max(HARMLESS_DRIFT.1 * rounding) * min.abs().max(max.abs())
        };
        let Some((drift, change)) = engine.drifts()?.into_iter().find(is_off) else {
            return Ok(());
        };
        let (model, axis) = (&engine.model, alfven_step::axis_of(drift.normal));
        let (condition, field) = (&model[drift.condition], &model[drift.field].name);
        let bounds = model.bounds.iter().find(|bounds| {
            bounds
                .conditions
                .iter()
                .any(|&(_, other)| other == drift.condition)
        });
        let warning = format!(
            "step {} ends with `{field}` up to {change:.3e} off what `{}` ({}) makes of its wall at {}, and snapshots and \
             the series show it so. A condition is applied before a kernel reads a field, not after one writes it: end \
             the `ComputeSteps` with `{}()` to apply it there too",
            self.clock.step(),
            condition.name,
            model.describe(condition.origin.at),
            alfven_step::face_name(axis, drift.normal[axis]),
            bounds.map_or("", |bounds| &bounds.name)
        );
        engine.comm().tell([Notice::Warning(warning)]);
        self.has_told_of_wall = true;
        Ok(())
    }

    fn last_good_snapshot(&mut self) -> String {
        let Some(Records { writer, .. }) = &mut self.records else {
            return String::new();
        };
        match (writer.finish(), writer.newest()) {
            (Ok(()), Some(path)) => format!("; the last good snapshot is {}", path.display()),
            (Ok(()), None) => "; no snapshot was written".to_owned(),
            (Err(error), _) => format!("; also, {error}"),
        }
    }

    fn blown_up(&mut self, fault: String) -> Error {
        Error::NotFinite(format!(
            "{fault}, seen at step {}{}",
            self.clock.step(),
            self.last_good_snapshot()
        ))
    }
}
