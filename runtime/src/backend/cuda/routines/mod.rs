//! The routines of a model on a GPU: their schedules, code and tuning.

mod compile;
mod contest;

use super::driver::{Gpu, Stream};
use crate::backend::{Buffer, Description, Launch, Prepared};
use crate::{Error, Result};
use alfven_codegen::ptx::{self, Bindings, GridClass, Preference, Schedule};
use alfven_ir::{Geometry, Routine};
use compile::{Background, Candidate, Toolchain};
use contest::ScheduleContest;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A host that launches ever new boxes starts each contest anew past this many.
const MOST_CONTESTS: usize = 256;

/// Code from the cache is there sooner. After this long the direct schedule is compiled too, to serve meanwhile.
const PATIENCE: Duration = Duration::from_millis(300);

/// Every routine that a device has prepared. The methods are those of [`crate::backend::Backend`].
pub(super) struct Routines {
    background: Background,
    toolchain: Arc<Toolchain>,
    pub preference: Preference,
    /// The PTX that was built into the program, if any.
    pub embedded: &'static str,
    prepared: Vec<Tunable>,
    /// Whether a launch was undecided since this was last asked.
    tuned_lately: Cell<bool>,
    parameter: Vec<u8>,
}

struct Tunable {
    routine: Arc<Routine>,
    geometry: Geometry,
    /// The `contenders`, then direct if it is not among them and can serve.
    candidates: Vec<Arc<Candidate>>,
    contenders: usize,
    /// One for each box that has been launched.
    contests: Vec<ScheduleContest>,
}

impl Tunable {
    /// The contest for the largest box.
    fn ranking(&self) -> Vec<(f32, &Candidate)> {
        self.contests
            .iter()
            .max_by_key(|contest| contest.region().volume())
            .map(ScheduleContest::ranking)
            .unwrap_or_default()
    }

    fn best(&self) -> &Candidate {
        let in_use = self
            .candidates
            .iter()
            .find(|candidate| candidate.is_compiled());
        self.ranking()
            .first()
            .map_or(in_use.unwrap_or(self.first_choice()), |&(_, candidate)| {
                candidate
            })
    }

    fn direct(&self) -> Option<&Arc<Candidate>> {
        self.candidates
            .iter()
            .find(|candidate| candidate.schedule == Schedule::Direct)
    }

    /// What can run now.
    fn compiled(&self) -> Option<&Arc<Candidate>> {
        [self.first_choice()]
            .into_iter()
            .chain(self.direct())
            .find(|candidate| candidate.is_compiled())
    }

    fn first_choice(&self) -> &Arc<Candidate> {
        &self.candidates[0]
    }
}

impl Routines {
    pub fn new(device: Gpu) -> Self {
        Routines {
            background: Background::default(),
            toolchain: Arc::new(Toolchain::new(device)),
            preference: Preference::Tuned,
            embedded: "",
            prepared: Vec::new(),
            tuned_lately: Cell::new(false),
            parameter: Vec::new(),
        }
    }

    pub fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        let first = self.prepared.len();
        for (routine, geometry) in routines {
            let grid = GridClass::of(geometry, routine.precision);
            let mut schedules =
                ptx::candidates(routine, &grid, &self.toolchain.target, &self.preference);
            let contenders = schedules.len();
            if !schedules.contains(&Schedule::Direct) && !routine.footprint.is_staged {
                schedules.push(Schedule::Direct);
            }
            if schedules.is_empty() {
                return Err(Error::Backend(format!(
                    "no schedule serves `{}`",
                    routine.name
                )));
            }
            let candidates: Vec<_> = schedules
                .into_iter()
                .map(|schedule| {
                    Candidate::new(&self.toolchain, routine, grid, schedule, self.embedded)
                })
                .collect();
            let tunable = Tunable {
                routine: routine.clone(),
                geometry: *geometry,
                candidates,
                contenders,
                contests: Vec::new(),
            };
            self.background.request(tunable.first_choice());
            self.prepared.push(tunable);
        }
        let (new, began) = (&self.prepared[first..], Instant::now());
        let mut has_stand_ins = self.preference != Preference::Tuned;
        while new.iter().any(|tunable| tunable.compiled().is_none()) {
            if began.elapsed() > PATIENCE && !std::mem::replace(&mut has_stand_ins, true) {
                let waiting = new.iter().filter(|tunable| tunable.compiled().is_none());
                waiting
                    .filter_map(Tunable::direct)
                    .for_each(|direct| self.background.request(direct));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        new.iter()
            .filter_map(Tunable::compiled)
            .try_for_each(|candidate| candidate.kernel().map(drop))?;
        Ok((first..self.prepared.len()).map(Prepared).collect())
    }

    pub fn estimate(&self, routine: &Routine, geometry: &Geometry) -> Option<f64> {
        ptx::estimate(
            routine,
            &GridClass::of(geometry, routine.precision),
            &self.toolchain.target,
            &self.preference,
        )
    }

    pub fn launch(&mut self, stream: &Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        let Tunable {
            routine,
            geometry,
            candidates,
            contenders,
            contests,
        } = &mut self.prepared[routine.0];
        launch.assert_fits(routine, geometry);
        if launch.region.is_empty() {
            return Ok(());
        }
        let contest = contests
            .iter()
            .position(|contest| contest.region() == launch.region)
            .unwrap_or_else(|| {
                contests.truncate(MOST_CONTESTS - 1);
                let code = format!("{:?}\n{routine}", geometry.wrap);
                contests.push(ScheduleContest::new(
                    &self.toolchain,
                    &code,
                    candidates,
                    *contenders,
                    geometry.layout,
                    launch.region,
                ));
                contests.len() - 1
            });
        let pick = contests[contest].pick(&self.toolchain, &mut self.background)?;
        self.tuned_lately
            .set(self.tuned_lately.get() || pick.undecided);

        let (program, dimensions) = (&pick.kernel.program, pick.dimensions);
        let bindings = Bindings {
            layout: &geometry.layout,
            region: launch.region,
            slots: launch.slots,
            fields: launch.fields.iter().map(|sides| sides.map(Buffer::address)),
            arrays: launch
                .arrays
                .iter()
                .map(|sides| (sides.map(Buffer::address), sides[0].len())),
            accumulators: launch
                .accumulators
                .iter()
                .map(|buffer| (buffer.address(), buffer.len())),
        };
        program.pack(bindings, &dimensions, &mut self.parameter);
        pick.trial
            .map_or(Ok(()), |[before, _]| before.record(stream))?;
        // SAFETY: the program packed its own parameter, and the routine stays inside the buffers.
        unsafe {
            pick.kernel.function.launch(
                stream,
                [dimensions.blocks, dimensions.threads],
                program.shared_bytes,
                &self.parameter,
                launch.buffers(),
            )
        }?;
        pick.trial.map_or(Ok(()), |[_, after]| after.record(stream))
    }

    pub fn tile(&self, routine: Prepared) -> [i32; 3] {
        self.prepared[routine.0]
            .best()
            .kernel()
            .map_or([1; 3], |kernel| kernel.program.tile())
    }

    pub fn is_tuning(&self) -> bool {
        self.tuned_lately.take()
    }

    pub fn describe(&self, routine: Prepared) -> Description {
        let tunable = &self.prepared[routine.0];
        let (best, ranking) = (tunable.best(), tunable.ranking());
        let choice = match ranking[..] {
            [(fastest, _), (next, runner_up), ..] => {
                format!(
                    "fastest of {} timed; {} took {:.0}% longer",
                    ranking.len(),
                    runner_up.schedule,
                    100.0 * (next / fastest - 1.0)
                )
            }
            _ if self.preference != Preference::Tuned => {
                "asked for, or nearest to what was".to_owned()
            }
            _ => "the cost model's first choice, not timed".to_owned(),
        };
        let kernel = best.kernel().ok();
        let loads = kernel.map_or(String::new(), |kernel| {
            format!("{:.1} loads a point; ", kernel.program.loads_per_point)
        });
        let origin = match best.embedded {
            Some(_) => "; its PTX was built into the program",
            None => "",
        };
        Description {
            schedule: best.schedule.to_string(),
            reason: loads + &choice + origin,
            fused_calls: 1,
            registers: kernel.map(|kernel| kernel.function.registers),
            spilled_bytes: kernel.map(|kernel| kernel.function.local_bytes),
        }
    }
}
