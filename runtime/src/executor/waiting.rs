//! Holds back repeats of one stretch, so that several time steps can share launches.
//!
//! In this module a *run* is one execution of a stretch, which is usually one time step. Runs wait until the host needs
//! a result, another stretch comes, or too many are waiting. Then they are launched in groups:
//!
//! ```text
//! 20 steps, then the host looks:   [1 2 3 4] [5 6 7 8] [9 10 11 12] [13 14 15 16] [17 18 19] [20]
//! ```
//!
//! A run is *followed* if another is sure to come before the host looks. It then need not store a result that the next
//! run overwrites without reading it. The last run is not followed. It has a plan of its own, which leaves every buffer
//! as single steps would have.

use super::Running;
use super::contest::{FusionContest, Score};
use crate::cache::{Cache, CacheKey};
use crate::{Combine, Result, tuning_log};
use alfven_ir::{Scalar, Settings};
use alfven_step::{Batch, Fusing, Plan, Shared, State, StepEvent, Stretch};
use rustc_hash::FxHashMap;
use std::time::Instant;

/// The most runs in one plan or one trial. Twice as many may wait.
pub(super) const MOST_RUNS: u32 = 16;
/// The first runs of a stretch are not fused, so that a stretch which only sets up the fields costs no tuning.
const UNFUSED_RUNS: u64 = 3;

/// The plans of a stretch that has run before, and what has been learnt about it.
pub(super) struct KnownStretch {
    pub events: Vec<StepEvent>,
    /// The position of its plain plan, for each state that it has started in.
    pub plans: FxHashMap<Shared<State>, usize>,
    /// For each of its values, such as an argument or the time, whether that has ever changed from one run to the next.
    varies: Vec<bool>,
    runs: u64,
    /// The contest for last runs, and that for followed runs. Each has the key under which its times are cached.
    contests: [Option<(FusionContest, CacheKey)>; 2],
}

/// The runs that have been checked, and not yet launched.
#[derive(Default)]
pub(super) struct Waiting {
    stretch: usize,
    /// The plain plan of the first.
    plan: usize,
    pub count: u32,
    /// The values of each run, one run after another.
    pub values: Vec<Scalar>,
}

/// The fusion that serves a stretch, for `alfven bench`.
pub(crate) struct Chosen<'a> {
    pub fusion: &'a alfven_step::Fusion,
    /// Its plan, with the number of runs in that. None for the plain plan.
    pub plan: Option<(&'a Plan, u32)>,
    /// How much longer the plain plan took, if both were timed.
    pub gain: Option<f64>,
}

impl KnownStretch {
    pub fn new(stretch: &Stretch) -> Self {
        KnownStretch {
            events: stretch.events.clone(),
            plans: FxHashMap::default(),
            varies: vec![false; stretch.values.len()],
            runs: 0,
            contests: [None, None],
        }
    }

    fn batch(&self, is_followed: bool) -> Batch<'_> {
        Batch {
            events: &self.events,
            varies: &self.varies,
            is_followed,
        }
    }
}

impl super::Executor {
    /// The best fusion that a stretch has run in, once it has had a contest.
    pub fn chosen(&self, stretch: &Stretch) -> Option<Chosen<'_>> {
        let known_stretch = &self.stretches[*self.known.get(&stretch.events)?];
        let (contest, _) = known_stretch.contests.iter().flatten().last()?;
        let best = &contest.contenders
            [contest.best(|contender| contender.is_plain || contender.longest.is_some())?];
        let plain = contest
            .contenders
            .iter()
            .find(|contender| contender.is_plain)?;
        Some(Chosen {
            fusion: &best.fusion,
            plan: best
                .longest
                .map(|(runs, plan)| (&self.plans[plan].plan, runs)),
            gain: plain
                .seconds
                .zip(best.seconds)
                .map(|(plain, best)| plain / best),
        })
    }
}

impl Running<'_> {
    /// Checks a run of a stretch, and launches it now or later.
    pub(super) fn take(&mut self, stretch: &Stretch, settings: &mut Settings) -> Result<()> {
        let (waiting, count) = (&self.executor.waiting, stretch.values.len());
        let is_same = |known_stretch: &KnownStretch| {
            known_stretch.events == stretch.events && known_stretch.varies.len() == count
        };
        if waiting.count == 0 || !is_same(&self.executor.stretches[waiting.stretch]) {
            self.launch_waiting(0, settings)?;
            let known_stretch = self.executor.position_of(stretch);
            (self.executor.waiting.stretch, self.executor.waiting.plan) = (
                known_stretch,
                self.executor.plain_plan(known_stretch, self.rank)?,
            );
        }
        let (plan, may_fuse) = (self.executor.waiting.plan, self.may_fuse());
        self.arm(plan, &stretch.values, settings)?;

        let super::Executor {
            stretches,
            waiting,
            plans,
            ..
        } = &mut *self.executor;
        let (known_stretch, plan) = (&mut stretches[waiting.stretch], &plans[plan].plan);
        let before = &waiting.values[waiting.values.len().saturating_sub(count)..];
        for ((varies, old), new) in known_stretch
            .varies
            .iter_mut()
            .zip(before)
            .zip(&stretch.values)
        {
            if old != new && !std::mem::replace(varies, true) {
                known_stretch.contests[1] = None;
            }
        }
        waiting.values.extend_from_slice(&stretch.values);
        (waiting.count, known_stretch.runs) = (waiting.count + 1, known_stretch.runs + 1);
        let may_gain = may_fuse
            && known_stretch.contests[1]
                .as_ref()
                .is_none_or(|(contest, _)| contest.has_choice());
        // A run that needs new buffers does not wait, so that a lack of memory is reported by the step that meets it.
        let grows = plan
            .fields
            .iter()
            .any(|passage| passage.gains_in || passage.gains_out);
        match may_gain && !(grows && waiting.count == 1) {
            true if waiting.count <= 2 * MOST_RUNS => Ok(()),
            true => self.launch_waiting(MOST_RUNS + 1, settings),
            false => self.launch_waiting(0, settings),
        }
    }

    /// Whether the waiting stretch is worth a contest. All ranks agree.
    fn may_fuse(&self) -> bool {
        let super::Executor {
            planner,
            stretches,
            waiting,
            ..
        } = &*self.executor;
        planner.fusing() != Fusing::Never
            && self.by_hand.is_none()
            && stretches[waiting.stretch]
                .events
                .iter()
                .any(|event| matches!(event, StepEvent::Call(_)))
    }

    /// Launches the runs that are waiting, until at most `kept` are left.
    pub(super) fn launch_waiting(&mut self, kept: u32, settings: &mut Settings) -> Result<()> {
        while self.executor.waiting.count > kept {
            if let Err(error) = self.launch_some(settings) {
                self.executor.waiting = Waiting::default();
                return Err(error);
            }
        }
        Ok(())
    }

    /// Launches one or more of the waiting runs. If it is a contender's turn for a trial, it also times them.
    fn launch_some(&mut self, settings: &mut Settings) -> Result<()> {
        let count = self.executor.waiting.count;
        let (is_followed, available) = (count > 1, (count - 1).clamp(1, MOST_RUNS));
        let is_due = self.executor.stretches[self.executor.waiting.stretch].runs > UNFUSED_RUNS
            || self.executor.planner.fusing() != Fusing::Tuned;
        if !(is_due && self.may_fuse()) {
            return self.launch_plain(settings).map(drop);
        }
        self.open_contest(is_followed)?;
        let may_time = self.executor.timed_since.is_none()
            && self.executor.only.is_none()
            && self.rank.halo.phases.is_none();
        let turn = self.contest(is_followed).turn(available, may_time);
        self.executor.has_tuned |= turn.is_undecided;
        if !turn.is_trial {
            return self
                .launch_as(turn.contender, is_followed, available, settings)
                .map(drop);
        }

        self.executor.has_tuned |= self.rank.backend.is_tuning();
        let (had_tuned, plans) = (
            std::mem::take(&mut self.executor.has_tuned),
            self.executor.plans.len(),
        );
        self.rank.synchronize(None)?;
        let (began, mut done) = (Instant::now(), 0);
        while done
            + self.contest(is_followed).contenders[turn.contender]
                .fusion
                .runs
            <= available
        {
            done += self.launch_as(turn.contender, is_followed, available - done, settings)?;
        }
        self.rank.synchronize(None)?;
        let is_disturbed = self.rank.backend.is_tuning()
            || self.executor.has_tuned
            || self.executor.plans.len() > plans;
        let mut worst = [began.elapsed().as_nanos() as u64, is_disturbed.into()];
        self.executor.has_tuned |= had_tuned;
        self.rank.cluster.all_reduce(&mut worst, Combine::Max)?;
        if worst[1] == 0
            && self
                .contest(is_followed)
                .note_trial(turn.contender, worst[0] as f64 / 1e9, done)
        {
            self.note_result(turn.contender, is_followed);
        }
        Ok(())
    }

    fn contest(&mut self, is_followed: bool) -> &mut FusionContest {
        let contest = &mut self.executor.stretches[self.executor.waiting.stretch].contests
            [usize::from(is_followed)];
        &mut contest.as_mut().expect("it has been opened").0
    }

    /// Starts the contest of the waiting stretch, unless it has one. Rank 0 proposes the fusions and sends them to the
    /// others, and each rank compiles those that are to be timed.
    fn open_contest(&mut self, is_followed: bool) -> Result<()> {
        let (executor, comm) = (&*self.executor, &self.rank.cluster.comm);
        let known_stretch = &executor.stretches[executor.waiting.stretch];
        if known_stretch.contests[usize::from(is_followed)].is_some() {
            return Ok(());
        }
        let (batch, backend, is_timed) = (
            known_stretch.batch(is_followed),
            &self.rank.backend,
            executor.planner.fusing() == Fusing::Tuned,
        );
        let calls = executor.plans[executor.waiting.plan]
            .plan
            .nodes
            .iter()
            .filter_map(|node| node.calls());
        let code = String::from_iter(
            calls.map(|call| format!("{:?}\n{}", call.wrap, executor.code_of(call).code.routine)),
        );
        let setting = format!(
            "{} {:?} {} {:?} {is_followed}",
            backend.report()?.name,
            self.rank.grid,
            comm.size(),
            batch.varies
        );
        let key = CacheKey::new("fusion", &[code.as_bytes(), setting.as_bytes()]);
        let (mut fusions, mut message) = (Vec::new(), Vec::new());
        if comm.rank() == 0 {
            let began = Instant::now();
            // An error here concerns a later run, and is reported when that run comes.
            fusions = executor
                .planner
                .propose(batch, &executor.state, &mut |routine, geometry| {
                    backend.estimate(routine, geometry)
                })
                .unwrap_or_default();
            tuning_log::write(format_args!(
                "found {} fusions in {:.3} s",
                fusions.len(),
                began.elapsed().as_secs_f64()
            ));
            let cached = (is_timed && fusions.len() > 1)
                .then(|| Cache::of_user().get(&key))
                .flatten();
            let known: Vec<Score> = cached
                .and_then(|bytes| serde_json::from_slice(&bytes).ok())
                .unwrap_or_default();
            let proposed = Vec::from_iter(fusions.iter().map(|fusion| Score::of(fusion, None)));
            message = serde_json::to_vec(&[proposed, known]).expect("scores can be written");
        }
        comm.broadcast(&mut message)?;
        let [proposed, known]: [Vec<Score>; 2] =
            serde_json::from_slice(&message).expect("the first rank wrote them");
        if comm.rank() != 0 {
            fusions = proposed.iter().map(Score::fusion).collect();
        }
        if fusions.is_empty() {
            fusions.push(
                Score {
                    runs: 1,
                    cuts: Vec::new(),
                    seconds: None,
                }
                .fusion(),
            );
        }
        let contest = FusionContest::new(fusions, known, is_timed);
        let open = contest
            .open()
            .filter(|contender| !contender.is_plain)
            .map(|contender| &contender.fusion);
        let plans = Vec::from_iter(open.filter_map(|fusion| {
            executor
                .planner
                .plan_fused(batch, fusion.runs_within(3), fusion, &executor.state)
                .ok()?
        }));
        let _shows_again_at_its_turn = self.executor.compile(self.rank, plans.iter());
        self.executor.stretches[self.executor.waiting.stretch].contests[usize::from(is_followed)] =
            Some((contest, key));
        Ok(())
    }

    /// Writes a contender's time to the cache. After the last contender, it frees the spare buffers that the trials
    /// took.
    fn note_result(&mut self, contender: usize, is_followed: bool) {
        let known_stretch = &self.executor.stretches[self.executor.waiting.stretch];
        let (contest, key) = known_stretch.contests[usize::from(is_followed)]
            .as_ref()
            .expect("it has been opened");
        if self.rank.cluster.comm.rank() == 0 {
            let (fusion, seconds) = (
                &contest.contenders[contender].fusion,
                contest.contenders[contender].seconds.unwrap_or_default(),
            );
            tuning_log::write(format_args!(
                "fused {fusion}{}: {:.4} ms a run, expected {:.4}",
                if is_followed { "" } else { " at the end" },
                1e3 * seconds,
                1e3 * fusion.seconds
            ));
            Cache::of_user().put(
                key,
                &serde_json::to_vec(&contest.scores()).expect("scores can be written"),
            );
        }
        if contest.open().next().is_none() {
            self.executor.state = self.executor.shared(self.executor.state.without_spares());
            self.storage
                .fields
                .trim(&self.executor.state, &mut self.rank.budget);
        }
    }

    /// Launches up to `available` runs in a contender's fusion, and returns how many. If that fusion turns out not to
    /// fit, it launches one plain run.
    fn launch_as(
        &mut self,
        contender: usize,
        is_followed: bool,
        available: u32,
        settings: &mut Settings,
    ) -> Result<u32> {
        let state = self.executor.state.clone();
        let own = &self.contest(is_followed).contenders[contender];
        if own.is_plain || own.is_out {
            return self.launch_plain(settings);
        }
        let runs = own.fusion.runs_within(available);
        let plan = match own.plans.get(&(state.clone(), runs)) {
            Some(&plan) => Some(plan),
            None => self.fused_plan(contender, is_followed, runs),
        };
        let plan = plan.filter(|&plan| self.has_spares(plan));
        let own = &mut self.contest(is_followed).contenders[contender];
        let Some(plan) = plan else {
            own.is_out = true;
            return self.launch_plain(settings);
        };
        own.plans.insert((state, runs), plan);
        own.longest = own.longest.max(Some((runs, plan)));
        self.arm_waiting(plan, settings)?;
        self.walk(plan, settings)?;
        Ok(self.pass(plan, runs))
    }

    /// The plan for some runs of a contender, if every rank has the memory and the code for it.
    fn fused_plan(&mut self, contender: usize, is_followed: bool, runs: u32) -> Option<usize> {
        let fusion = self.contest(is_followed).contenders[contender]
            .fusion
            .clone();
        let (executor, batch) = (
            &*self.executor,
            self.executor.stretches[self.executor.waiting.stretch].batch(is_followed),
        );
        let plan = executor
            .planner
            .plan_fused(batch, runs, &fusion, &executor.state)
            .ok()
            .flatten();
        let comm = self.rank.cluster.comm.clone();
        let is_compiled = plan.as_ref().is_some_and(|plan| {
            self.executor
                .compile(self.rank, [plan].into_iter())
                .inspect_err(|error| tuning_log::write(format_args!("dropped {fusion}: {error}")))
                .is_ok()
        });
        let has_failed = comm.any(!is_compiled).ok()?;
        self.executor
            .add(plan.filter(|_| !has_failed)?, self.rank)
            .ok()
    }

    /// Allocates the extra buffers of a fused plan on every rank, or on none, and says which.
    fn has_spares(&mut self, plan: usize) -> bool {
        if self.executor.plans[plan].exit.buffers() == self.executor.state.buffers() {
            return true;
        }
        let grown = self.grow(plan);
        let is_grown = self.rank.cluster.comm.agree(grown).is_ok();
        if !is_grown {
            self.storage
                .fields
                .trim(&self.executor.state, &mut self.rank.budget);
        }
        is_grown
    }

    /// Launches one run in its plain plan.
    fn launch_plain(&mut self, settings: &mut Settings) -> Result<u32> {
        let plan = self
            .executor
            .plain_plan(self.executor.waiting.stretch, self.rank)?;
        self.arm_waiting(plan, settings)?;
        self.grow(plan)?;
        self.walk(plan, settings)?;
        Ok(self.pass(plan, 1))
    }

    fn arm_waiting(&mut self, plan: usize, settings: &mut Settings) -> Result<()> {
        let values = std::mem::take(&mut self.executor.waiting.values);
        let outcome = self.arm(plan, &values, settings);
        self.executor.waiting.values = values;
        outcome
    }

    /// Takes `runs` runs off the waiting list, and moves to the state that the plan leaves.
    fn pass(&mut self, plan: usize, runs: u32) -> u32 {
        let super::Executor {
            waiting,
            plans,
            state,
            ..
        } = &mut *self.executor;
        let count = waiting.values.len() / waiting.count as usize;
        waiting.values.drain(..count * runs as usize);
        (waiting.count, *state) = (waiting.count - runs, plans[plan].exit.clone());
        runs
    }
}
