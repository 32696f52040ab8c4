//! Where a run ends, and whether it can get there.

use super::periods::positive;
use super::{Run, Stop};
use crate::engine::{TimeStep, parameter_value};
use crate::{Clock, Error, Result};
use alfven_ir::{Occasion, ParameterId, Precision, Settings};
use std::collections::BTreeSet;
use std::time::Duration;

const DEFAULT_STEPS: u64 = 100;

/// The limits of one run. It ends at the first.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub last_step: Option<u64>,
    until: Option<Goal>,
    pub wall_time: Option<Duration>,
}

/// A simulated time to reach.
#[derive(Clone, Copy)]
struct Goal {
    time: f64,
    /// 1 if the clock is to run forward, and -1 if backward.
    heading: f64,
    /// The relative error of a time step that has been rounded to the model's precision.
    rounding: f64,
}

impl Goal {
    fn is_reached(self, clock: Clock) -> bool {
        const LEAST_SLACK: f64 = 1e-6;
        const MOST_SLACK: f64 = 0.25;
        // The share of a step by which the clock may fall short, since its steps are not quite what was meant.
        let slack =
            (self.rounding * (clock.time() / clock.dt()).abs()).clamp(LEAST_SLACK, MOST_SLACK);
        self.heading * (self.time - clock.time())
            <= if clock.dt() == 0.0 {
                0.0
            } else {
                slack * clock.dt().abs()
            }
    }
}

/// The relative spacing of the model's reals.
pub(super) fn epsilon(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => f32::EPSILON.into(),
        Precision::F64 => f64::EPSILON,
    }
}

/// The time step, if it is known before any step and no step changes it.
pub(super) fn fixed_time_step(
    time_step: Option<TimeStep>,
    assigned: &BTreeSet<ParameterId>,
    settings: &mut Settings,
) -> Option<f64> {
    let model = settings.model().clone();
    let follows_assigned = settings.with_dependents(&Vec::from_iter(
        assigned.iter().copied().map(alfven_ir::Item::Parameter),
    ));
    match time_step? {
        TimeStep::Parameter(parameter)
            if !follows_assigned.contains(&alfven_ir::Item::Parameter(parameter)) =>
        {
            Some(parameter_value(settings, parameter).ok()?.first()?.as_f64())
        }
        TimeStep::Constant(position) if assigned.is_empty() => {
            let mut results = Vec::new();
            settings
                .evaluate(
                    &model.constants[position].value,
                    &Occasion::default(),
                    &mut results,
                )
                .ok()?;
            results[0]
                .unset
                .is_none()
                .then(|| results[0].scalar.as_f64())
        }
        _ => None,
    }
}

impl Limits {
    /// For a run that starts at `clock`. `has_time` says whether its steps have a length, and `dt` is that
    /// length if it is fixed.
    pub fn new(
        run: &Run,
        settings: &mut Settings,
        clock: Clock,
        has_time: bool,
        dt: Option<f64>,
    ) -> Result<Self> {
        if run.until.is_some_and(f64::is_nan) {
            return Err(Error::Invalid("the limit on the time is NaN".to_owned()));
        }
        if run.until.is_some() && !has_time {
            return Err(Error::Invalid(
                "a limit on the time needs a time step: name the parameter or output that holds it (--dt NAME)".to_owned(),
            ));
        }
        let (mut last_step, mut until) = (
            run.count.map(|steps| clock.step().saturating_add(steps)),
            run.until,
        );
        if last_step.is_none() && until.is_none() {
            let [steps, time] =
                ["AC_max_steps", "AC_max_time"].map(|name| positive(settings, name));
            (last_step, until) = (steps.map(|steps| steps as u64), time);
        }
        if (last_step, until, run.wall_time) == (None, None, None) {
            last_step = Some(clock.step().saturating_add(DEFAULT_STEPS));
        }

        if let Some(dt) = dt.filter(|dt| !dt.is_finite() && run.count != Some(0)) {
            return Err(Error::NotFinite(format!("the time step is {dt}")));
        }

        let rounding = epsilon(settings.model().precision);
        let until = until.map(|time| {
            // The sign of the time step decides the direction, even if a restart is already past the end.
            let known = [dt.unwrap_or(0.0), clock.dt(), time - clock.time()]
                .into_iter()
                .find(|&way| way != 0.0);
            Goal {
                time,
                heading: known.map_or(1.0, f64::signum),
                rounding,
            }
        });
        if let (Some(goal), Some(dt)) = (until, dt) {
            let (time, now) = (goal.time, clock.time());
            let has_passed = clock.dt() * dt > 0.0
                || Goal {
                    heading: -goal.heading,
                    ..goal
                }
                .is_reached(clock);
            if goal.is_reached(clock) && !has_passed {
                return Err(Error::Invalid(format!(
                    "the time step is {dt}, which leads from the time {now} away from the end at {time}"
                )));
            }
            if time.is_finite()
                && time + dt == time
                && (last_step.is_none() || dt == 0.0)
                && !goal.is_reached(clock)
            {
                return Err(Error::Invalid(format!(
                    "the time step is {dt:?}, which is too small ever to bring the time from {now} to {time}"
                )));
            }
        }
        Ok(Limits {
            last_step,
            until,
            wall_time: run.wall_time,
        })
    }

    pub fn reached(self, clock: Clock) -> Option<Stop> {
        let is_late = self.until.is_some_and(|goal| goal.is_reached(clock));
        let is_last = self.last_step.is_some_and(|step| clock.step() >= step);
        is_last
            .then_some(Stop::Steps)
            .or(is_late.then_some(Stop::Time))
    }

    /// Whether the step just taken shows that the run cannot get to its end.
    pub fn is_stuck(self, clock: Clock) -> bool {
        let stands = |goal: Goal| {
            goal.heading * clock.dt() <= 0.0 || clock.time() + clock.dt() == clock.time()
        };
        !clock.time().is_finite()
            || (self.until.is_some_and(stands) && self.reached(clock).is_none())
    }

    /// Says why the run [is stuck](Limits::is_stuck).
    pub fn explain_stuck(self, clock: Clock) -> String {
        let (dt, now) = (clock.dt(), clock.time());
        match self.until.filter(|_| now.is_finite()) {
            Some(goal) => format!(
                "the time step is {dt:?}, which cannot bring the time from {now} to {}",
                goal.time
            ),
            None => format!("the time step is {dt}"),
        }
    }

    /// The share of the way to the nearest limit.
    pub fn share_done(self, first: Clock, now: Clock, elapsed: Duration) -> f64 {
        let shares = [
            self.last_step
                .map(|last| (now.step() - first.step()) as f64 / (last - first.step()) as f64),
            self.until
                .map(|goal| (now.time() - first.time()) / (goal.time - first.time())),
            self.wall_time
                .map(|limit| elapsed.as_secs_f64() / limit.as_secs_f64()),
        ];
        shares.into_iter().flatten().fold(0.0, f64::max).min(1.0)
    }
}
