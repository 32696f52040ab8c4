//! When a run writes what: as its options say, or else as the parameters of Astaroth's stock program do.

use super::{Interval, Run};
use crate::Clock;
use alfven_ir::Settings;
use std::num::NonZeroUsize;

/// Something is due when either interval says so.
#[derive(Clone, Copy)]
pub(super) struct Period([Option<Interval>; 2]);

impl Period {
    pub fn is_due(self, clock: Clock) -> bool {
        self.0.iter().flatten().any(|it| it.is_due(clock))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Periods {
    rows: Option<Interval>,
    pub snapshots: Period,
    /// Those of Astaroth's format.
    pub slices: Period,
    /// How many snapshots stay.
    pub keep: Option<NonZeroUsize>,
}

impl Periods {
    /// `has_time` says whether the steps have a length.
    pub fn new(run: &Run, settings: &mut Settings, has_time: bool) -> Self {
        let mut steps = |name| Interval::of_steps(positive(settings, name)? as u64);
        let [rows, snapshot_steps, slice_steps] =
            ["AC_save_steps", "AC_bin_steps", "AC_slice_steps"].map(&mut steps);
        let [snapshot_time, slice_time] = ["AC_bin_save_t", "AC_slice_save_t"].map(|name| {
            let time = positive(settings, name).map(Interval::Time);
            time.filter(|time| time.flaw(has_time).is_none())
        });
        let period = |own: Option<Interval>, of_model| {
            Period(if own.is_some() { [own, None] } else { of_model })
        };
        // `AC_num_snapshots` counts only if the model's parameters also set the period. It must not remove a snapshot
        // that the user has asked for.
        let is_models = run.every.is_none() && snapshot_steps.or(snapshot_time).is_some();
        let slots = positive(settings, "AC_num_snapshots");
        let slots = slots.filter(|_| is_models && run.count != Some(0));
        Periods {
            rows: run.series_every.or(rows),
            snapshots: period(run.every, [snapshot_steps, snapshot_time]),
            slices: period(run.sampling.interval, [slice_steps, slice_time]),
            keep: (run.folder.keep).or(slots.and_then(|slots| NonZeroUsize::new(slots as usize))),
        }
    }

    /// By default a short run gets enough rows for a chart, and a long one pays little for them.
    pub fn has_row(self, clock: Clock) -> bool {
        let default = match clock.step() {
            ..100 => 10,
            100..10_000 => 100,
            10_000.. => 1000,
        };
        (self.rows).map_or(clock.step().is_multiple_of(default), |it| it.is_due(clock))
    }
}

/// The value of a parameter, if the model has it and it is set.
pub(super) fn number(settings: &mut Settings, name: &str) -> Option<f64> {
    Some(settings.named(name).ok()??.first()?.as_f64())
}

/// The same for one that is off unless it is above zero.
pub(super) fn positive(settings: &mut Settings, name: &str) -> Option<f64> {
    number(settings, name).filter(|&value| value > 0.0)
}
