//! Holds launches back, and runs them together once something needs their results.

use super::caches::Caches;
use super::contest::TacticContest;
use super::course::{HeldBatch, Leg, Tactic};
use super::execute;
use super::pool::Pool;
use super::schedule::Schedule;
use super::stage::{Runnable, Stage};
use super::tiles::StageShape;
use crate::backend::{Conclusion, Launch, Prepared, host};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::Instant;

/// The most kernel calls that are held, and the most launches if boundary conditions count too. The first is a multiple
/// of the number of calls in most steps.
const MOST_HELD: (usize, usize) = (60, 4096);
/// While tactics are on trial, fewer calls are held, so that a poor one costs little.
const CALLS_OF_A_TRIAL: usize = 24;
/// Beyond this many courses, the earlier ones are forgotten.
const MOST_COURSES: usize = 512;

/// A batch with its sweeps.
pub struct Course {
    pub batch: HeldBatch,
    pub tactic: Tactic,
    pub legs: Vec<Leg>,
}

/// The routines of a back end, and their launches that have not yet run.
pub struct LaunchQueue {
    pub pool: Pool,
    pub schedule: Schedule,
    caches: Caches,
    /// Each kernel is its routine's, for its layout.
    routines: Vec<Runnable>,
    stages: Vec<Stage>,
    /// The shape of each stage. A shape names a buffer by its position in `buffers`, which holds addresses.
    shapes: Vec<StageShape>,
    buffers: Vec<u64>,
    calls: usize,
    most_calls: usize,
    courses: FxHashMap<HeldBatch, Vec<Arc<Course>>>,
    known_courses: usize,
    /// One for each kind of batch: the routines of its calls, and the logarithm of the number of calls.
    contests: FxHashMap<(Vec<usize>, u32), TacticContest>,
    /// For reports: the longest course that each routine has been in, with the number of calls in that.
    longest: FxHashMap<usize, (usize, Arc<Course>)>,
    /// Whether a contest has been open since this was last cleared.
    pub has_tuned: std::cell::Cell<bool>,
}

impl LaunchQueue {
    pub fn new(pool: Pool, schedule: Schedule) -> Self {
        LaunchQueue {
            pool,
            schedule,
            caches: Caches::of_machine(),
            routines: Vec::new(),
            stages: Vec::new(),
            shapes: Vec::new(),
            buffers: Vec::new(),
            calls: 0,
            most_calls: if schedule == Schedule::Free {
                CALLS_OF_A_TRIAL
            } else {
                MOST_HELD.0
            },
            courses: FxHashMap::default(),
            known_courses: 0,
            contests: FxHashMap::default(),
            longest: FxHashMap::default(),
            has_tuned: false.into(),
        }
    }

    /// # Safety
    /// The kernel must be the routine's, for its layout.
    pub unsafe fn add(&mut self, runnable: Runnable) -> Prepared {
        self.routines.push(runnable);
        Prepared(self.routines.len() - 1)
    }

    pub fn routine(&self, prepared: Prepared) -> &Runnable {
        &self.routines[prepared.0]
    }

    /// The course that shows best how a routine runs, if it has run.
    pub fn course_of(&self, prepared: Prepared) -> Option<&Course> {
        self.longest.get(&prepared.0).map(|(_, course)| &**course)
    }

    /// Takes a launch on a box that is not empty. It runs now, unless it `may_wait` and can.
    pub fn launch(&mut self, prepared: Prepared, launch: &Launch, may_wait: bool) {
        let runnable = &self.routines[prepared.0];
        let stage = Stage::new(prepared, runnable, launch);
        let is_call = launch.region == runnable.geometry.layout.interior_box();
        let grid = |runnable: &Runnable| (runnable.geometry.layout, runnable.routine.precision);
        let is_elsewhere = |first: &Stage| grid(&self.routines[first.routine.0]) != grid(runnable);
        let is_full =
            (is_call && self.calls >= self.most_calls) || self.stages.len() >= MOST_HELD.1;
        let may_wait = may_wait && self.schedule.fuses();
        if !may_wait
            || is_full
            || self.stages.first().is_some_and(is_elsewhere)
            || (!launch.arrays.is_empty()
                && self.stages.iter().any(|earlier| stage.waits_for(earlier)))
        {
            self.flush();
        }
        let shape = stage.shape(&self.routines[prepared.0], launch, &mut self.buffers);
        let is_alone = shape.is_none();
        if is_alone {
            self.flush();
        }
        let runnable = &self.routines[prepared.0];
        self.shapes
            .push(shape.unwrap_or_else(|| stage.lone_shape(runnable, launch)));
        self.stages.push(stage);
        self.calls += usize::from(is_call);
        if is_alone || !may_wait {
            self.flush();
        }
    }

    /// Ends reductions after the work so far.
    pub fn conclude(&mut self, conclusions: &[Conclusion]) {
        match self.stages.last_mut() {
            Some(last) => last.conclusions.extend_from_slice(conclusions),
            None => conclusions.iter().for_each(host::conclude),
        }
    }

    /// Runs all that is held.
    pub fn flush(&mut self) {
        let (stages, calls) = (
            std::mem::take(&mut self.stages),
            std::mem::take(&mut self.calls),
        );
        self.buffers.clear();
        let Some(first) = stages.first().map(|stage| &self.routines[stage.routine.0]) else {
            return;
        };
        let weighed = |stage: &Stage| {
            (
                stage.routine,
                self.routines[stage.routine.0].routine.body.insts.len(),
            )
        };
        let batch = HeldBatch {
            layout: first.geometry.layout,
            element_bytes: stages
                .iter()
                .map(|stage| self.routines[stage.routine.0].routine.widest_element())
                .fold(0, usize::max),
            routines: stages.iter().map(weighed).collect(),
            shapes: std::mem::take(&mut self.shapes),
        };
        let kind = (self.schedule == Schedule::Free && calls > 1)
            .then(|| self.open_contest(&batch, calls));
        let contest = kind.as_ref().map(|kind| &self.contests[kind]);
        let is_trial = contest.is_some_and(TacticContest::is_open);
        let tactic = match self.schedule {
            Schedule::Free => contest.map_or(Tactic::APART, TacticContest::turn),
            Schedule::Direct => Tactic::Direct,
            Schedule::March(strips) => Tactic::Asked(strips),
        };
        let (course, began) = (self.course(&batch, tactic), Instant::now());
        for leg in &course.legs {
            // SAFETY: `add` has asked for the kernels, and the batch has the shapes of these stages.
            unsafe {
                execute::run(
                    &self.pool,
                    &self.routines,
                    &stages[leg.stages.clone()],
                    &leg.sweep,
                )
            };
        }
        if let Some(contest) = kind
            .filter(|_| is_trial)
            .and_then(|kind| self.contests.get_mut(&kind))
        {
            contest.note(began.elapsed(), calls);
            self.has_tuned.set(true);
        }
        if calls >= self.most_calls {
            self.most_calls = if is_trial {
                CALLS_OF_A_TRIAL
            } else {
                MOST_HELD.0
            };
        }
        for stage in batch.calls(0..stages.len()) {
            let longest = self
                .longest
                .entry(stages[stage].routine.0)
                .or_insert_with(|| (0, course.clone()));
            if calls >= longest.0 && !is_trial {
                *longest = (calls, course.clone());
            }
        }
    }

    /// Finds the tactics that differ for a batch of this kind, unless that has been done, and returns the kind.
    fn open_contest(&mut self, batch: &HeldBatch, calls: usize) -> (Vec<usize>, u32) {
        let mut routines = Vec::from_iter(
            batch
                .calls(0..batch.shapes.len())
                .map(|stage| batch.routines[stage].0.0),
        );
        routines.sort_unstable();
        routines.dedup();
        let kind = (routines, calls.min(CALLS_OF_A_TRIAL).ilog2());
        if !self.contests.contains_key(&kind) {
            let Caches { near, far } = self.caches;
            let caches = [far / 2, near, (far / 8).max(near)];
            let mut seen = Vec::new();
            let tactics = caches
                .map(Tactic::Within)
                .into_iter()
                .chain([Tactic::APART])
                .filter(|&tactic| {
                    let sizes = Vec::from_iter(
                        self.course(batch, tactic)
                            .legs
                            .iter()
                            .map(|leg| (leg.stages.end, leg.blocks)),
                    );
                    let is_new = !seen.contains(&sizes);
                    seen.push(sizes);
                    is_new
                });
            let contest = TacticContest::new(tactics);
            self.contests.insert(kind.clone(), contest);
        }
        kind
    }

    fn course(&mut self, batch: &HeldBatch, tactic: Tactic) -> Arc<Course> {
        let mut known = self.courses.get(batch).into_iter().flatten();
        if let Some(course) = known.find(|course| course.tactic == tactic) {
            return course.clone();
        }
        self.known_courses += 1;
        if self.known_courses.is_multiple_of(MOST_COURSES) {
            self.courses.clear();
        }
        let course = Arc::new(Course {
            legs: batch.legs(tactic, self.caches, self.pool.threads()),
            batch: batch.clone(),
            tactic,
        });
        self.courses
            .entry(batch.clone())
            .or_default()
            .push(course.clone());
        course
    }
}
