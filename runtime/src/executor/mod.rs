//! Carries out plans. It decides nothing about ghosts, swaps or fusion: `alfven-step` has.
//!
//! A stretch that has been met before, in the same state, finds its plan ready, with the code compiled and
//! the exchanges prepared. It then costs no allocation, and little more than its launches.

mod launch;
mod overlap;
mod walk;

use crate::backend::{CopyList, Prepared, Stream, host};
use crate::halo;
use crate::rank::Rank;
use crate::storage::Storage;
use crate::{Activity, Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Box3, Geometry, Location, Model, Op, Scalar, Settings, Type};
use alfven_step::plan::{Code, Launch, Node, Plan};
use alfven_step::{Event, Planner, Runner, Shared, State, Stretch};
use launch::{Armed, Scratch};
use overlap::Overlap;
use rustc_hash::FxHashMap;
use std::time::Duration;

/// Beyond this many plans, the earlier ones are forgotten.
const MOST_PLANS: usize = 2048;
/// How many runs of a repeating plan wait for more. No back end does more of them at once.
const MOST_WAITING: u64 = 16;

/// Where a host program wants its launch.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub stream: Stream,
    /// In global indices.
    pub region: Box3,
}

/// A routine that the back end has compiled.
pub(crate) struct Compiled {
    pub code: Code,
    pub prepared: Prepared,
    /// The most runs that one launch of it has stood for.
    pub most_repeats: u64,
    /// While launches are being timed: the sum of its times, each with the ghosts before it, and their number.
    pub timed: (Duration, u32),
}

/// A plan with what its nodes need in order to run.
struct Ready {
    plan: Plan,
    exit: Shared<State>,
    /// By node.
    tasks: Vec<Task>,
}

enum Task {
    Exchange(halo::Exchange, Option<Box<Overlap>>),
    Copies(CopyList),
    Launch(Armed),
    Plain,
}

/// What tells one routine from another.
type CodeKey = (Vec<(Op, Type)>, [bool; 3]);

fn key_of(launch: &Launch) -> CodeKey {
    (
        launch
            .body
            .insts
            .iter()
            .map(|inst| (inst.op.clone(), inst.ty))
            .collect(),
        launch.wrap,
    )
}

/// The plans of one simulation, and the state that they have led to.
pub(crate) struct Executor {
    pub planner: Planner,
    pub state: Shared<State>,
    /// Every state so far, so that equal ones are the same.
    states: FxHashMap<State, Shared<State>>,
    known: FxHashMap<Shared<State>, FxHashMap<Vec<Event>, usize>>,
    plans: Vec<Ready>,
    routines: FxHashMap<CodeKey, usize>,
    pub compiled: Vec<Compiled>,
    /// A repeating plan, and how many runs of it are due.
    waiting: Option<(usize, u64)>,
    scratch: Scratch,
    /// The values that the plan in hand gives to outputs, in order.
    assigned: Vec<Scalar>,
    /// While it is set, the other half of the work is left out. All ranks set it together.
    pub only: Option<Activity>,
    /// While it is set, each launch of calls is waited for and timed. It holds the end of the last one.
    pub timed_since: Option<std::time::Instant>,
    /// Asked before each trip of a loop. It gives the reason if the step is to be given up.
    pub watchdog: Option<Box<dyn FnMut() -> Option<String> + Send>>,
    /// Whether a call has tried out overlap, or waited to, since this was last cleared.
    pub tried_overlap: bool,
}

impl Executor {
    pub fn new(planner: Planner, model: &Model) -> Self {
        Executor {
            planner,
            state: Shared::new(State::new(model.fields.len())),
            states: FxHashMap::default(),
            known: FxHashMap::default(),
            plans: Vec::new(),
            routines: FxHashMap::default(),
            compiled: Vec::new(),
            waiting: None,
            scratch: Scratch::default(),
            assigned: Vec::new(),
            only: None,
            timed_since: None,
            watchdog: None,
            tried_overlap: false,
        }
    }

    /// Compiles, in one batch, the launches of these plans that have no code yet.
    pub fn compile<'a>(
        &mut self,
        rank: &mut Rank,
        plans: impl Iterator<Item = &'a Plan>,
    ) -> Result<()> {
        let (mut keys, mut codes) = (FxHashMap::default(), Vec::new());
        for launch in plans.flat_map(Plan::launches) {
            let key = key_of(launch);
            if !self.routines.contains_key(&key) && !keys.contains_key(&key) {
                keys.insert(key, self.compiled.len() + codes.len());
                codes.push((
                    launch.code(&rank.model),
                    Geometry {
                        layout: rank.grid.layout,
                        wrap: launch.wrap,
                    },
                ));
            }
        }
        if codes.is_empty() {
            return Ok(());
        }
        let batch = Vec::from_iter(
            codes
                .iter()
                .map(|(code, geometry)| (code.routine.clone(), *geometry)),
        );
        let compiled = codes.into_iter().zip(rank.backend.prepare(&batch)?);
        self.compiled
            .extend(compiled.map(|((code, _), prepared)| Compiled {
                code,
                prepared,
                most_repeats: 1,
                timed: Default::default(),
            }));
        self.routines.extend(keys);
        Ok(())
    }

    /// The code of a launch of a plan that has been compiled.
    pub fn code_of(&self, launch: &Launch) -> &Compiled {
        &self.compiled[self.routines[&key_of(launch)]]
    }

    /// The position of the plan for these events in the present state, which is made now if need be.
    fn plan_for(&mut self, events: &[Event], rank: &mut Rank) -> Result<usize> {
        if let Some(&known) = self
            .known
            .get(&self.state)
            .and_then(|plans| plans.get(events))
        {
            return Ok(known);
        }
        let plan = self.planner.plan(events, &self.state)?;
        self.compile(rank, [&plan].into_iter())?;
        let tasks = plan
            .nodes
            .iter()
            .map(|node| self.task(&plan, node, rank))
            .collect::<Result<_>>()?;
        let exit = self
            .states
            .entry(plan.exit.clone())
            .or_insert_with_key(|state| Shared::new(state.clone()))
            .clone();
        self.plans.push(Ready { plan, exit, tasks });
        self.known
            .entry(self.state.clone())
            .or_default()
            .insert(events.to_vec(), self.plans.len() - 1);
        Ok(self.plans.len() - 1)
    }

    fn task(&self, plan: &Plan, node: &Node, rank: &mut Rank) -> Result<Task> {
        Ok(match node {
            Node::Exchange(exchange) => {
                let ghosts = exchange
                    .ghosts
                    .iter()
                    .map(|&(version, reach)| (plan[version].field, reach));
                let prepared =
                    rank.halo
                        .prepare(&mut *rank.backend, ghosts.collect(), exchange.from)?;
                let rim = exchange.rim.filter(|_| rank.halo.travels(prepared));
                Task::Exchange(
                    prepared,
                    rim.and_then(|rim| Overlap::new(rim, rank.cluster.choices.overlap))
                        .map(Box::new),
                )
            }
            Node::Wrap(_, axes) => Task::Copies(rank.wrapping(*axes)?),
            Node::Launch(launch) => Task::Launch(Armed::new(self.routines[&key_of(launch)])),
            Node::Copy(..) | Node::Set(..) => Task::Plain,
        })
    }
}

/// An executor with the device and the memory that it works on.
pub(crate) struct Running<'a> {
    pub executor: &'a mut Executor,
    pub rank: &'a mut Rank,
    pub storage: &'a mut Storage,
    /// Where the launch goes, if it is a host program's own.
    pub by_hand: Option<Placement>,
}

impl Running<'_> {
    /// Launches the runs that are waiting, but for `kept` of them.
    fn launch_waiting(&mut self, kept: u64, settings: &mut Settings) -> Result<()> {
        while let Some((plan, count)) = self.executor.waiting.take() {
            // The last run is one by itself, which leaves both buffers as single runs would.
            let done = self.walk(plan, (count - 1).max(1), settings)?;
            self.executor.waiting = (done < count).then_some((plan, count - done));
            if count - done <= kept {
                break;
            }
        }
        Ok(())
    }
}

impl Runner for Running<'_> {
    type Error = Error;

    fn submit(&mut self, stretch: &Stretch, settings: &mut Settings) -> Result<()> {
        if self.executor.plans.len() >= MOST_PLANS {
            self.launch_waiting(0, settings)?;
            let Executor {
                states,
                known,
                plans,
                ..
            } = &mut *self.executor;
            (*states, *known, *plans) = Default::default();
        }
        let plan = self.executor.plan_for(&stretch.events, self.rank)?;
        let earlier = match self.executor.waiting {
            Some((waiting, count)) if waiting == plan && self.is_armed(plan, stretch, settings) => {
                count
            }
            _ => {
                self.launch_waiting(0, settings)?;
                self.arm(plan, stretch, settings)?;
                0
            }
        };
        let Ready {
            plan: Plan { repeats, .. },
            exit,
            ..
        } = &self.executor.plans[plan];
        let waits = *repeats && self.executor.timed_since.is_none();
        (self.executor.state, self.executor.waiting) = (exit.clone(), Some((plan, earlier + 1)));
        match waits {
            true if earlier < MOST_WAITING => Ok(()),
            true => self.launch_waiting(MOST_WAITING, settings),
            false => self.launch_waiting(0, settings),
        }
    }

    fn drain(&mut self, settings: &mut Settings) -> Result<()> {
        self.launch_waiting(0, settings)?;
        self.rank.backend.hold_launches(false)
    }

    fn fetch(
        &mut self,
        output: ArrayId,
        element: usize,
        settings: &mut Settings,
    ) -> Result<Option<Scalar>> {
        self.drain(settings)?;
        let mut value = self
            .storage
            .arrays(self.rank, settings)
            .element(output, element)?;
        if self.rank.model[output].kind == (ArrayKind::Output { global: false }) {
            self.rank
                .cluster
                .comm
                .take_from_first_rank(value.as_mut_slice())?;
        }
        Ok(value)
    }

    fn print(&mut self, format: &str, arguments: &[Scalar], settings: &mut Settings) -> Result<()> {
        self.drain(settings)?;
        self.rank.synchronize(None)?;
        if self.rank.cluster.comm.rank() == 0 {
            host::print(format, arguments);
        }
        Ok(())
    }

    fn go_round(&mut self, at: Location) -> Result<()> {
        let Some(reason) = self
            .executor
            .watchdog
            .as_mut()
            .and_then(|watchdog| watchdog())
        else {
            return Ok(());
        };
        Err(Error::Interrupted(format!(
            "the loop at {} had not ended {reason}",
            self.rank.model.describe(at)
        )))
    }
}
