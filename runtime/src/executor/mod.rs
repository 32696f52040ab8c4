//! Keeps plans, and carries them out. It decides nothing about ghosts or swaps, since `alfven-step` has done that.
//!
//! The host submits a *stretch*, which is the calls that a step makes in a row. Then:
//!
//! 1. The executor looks for the stretch's plan in the present `State`, which says which ghosts are fresh and which
//!    buffers exist. The first time, it has the planner make one, compiles its launches and prepares its exchanges.
//! 2. It *arms* the plan, which is to compute the arguments of each launch and check its arrays ([`launch`]).
//! 3. It may hold the work back, to fuse it with the next steps ([`waiting`]). A [`contest`] chooses that fusion.
//! 4. It goes through the plan's nodes, and queues their work on the device ([`walk`]).
//!
//! A stretch that comes again in the same state costs no allocation, and little more time than its launches.

mod contest;
mod launch;
mod overlap;
mod scan;
mod waiting;
mod walk;

use crate::backend::{CopyList, Prepared, Stream, host};
use crate::fft::Laplacian;
use crate::halo;
use crate::rank::Rank;
use crate::storage::Storage;
use crate::{Activity, Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Box3, Geometry, Location, Model, Op, Scalar, Settings, Type};
use alfven_step::plan::{Launch, LaunchCode, Node, Plan, Supply, Version};
use alfven_step::{Errand, Planner, Reach, Runner, Shared, State, StepEvent, Stretch};
use launch::{ArmedLaunch, LaunchScratch};
use overlap::Overlap;
use rustc_hash::FxHashMap;
use std::time::Duration;
use waiting::{KnownStretch, Waiting};

/// Beyond this many plans, the earlier ones are forgotten.
const MOST_PLANS: usize = 2048;

/// The stream and the box of a kernel that a host program launches by itself, outside a step.
#[derive(Clone, Copy)]
pub(crate) struct HostLaunch {
    pub stream: Stream,
    /// In global indices.
    pub region: Box3,
}

/// A routine that the back end has compiled.
pub(crate) struct CompiledRoutine {
    pub code: LaunchCode,
    pub prepared: Prepared,
    /// The least time that it took while launches were being timed, with the ghosts before it.
    pub least_time: Option<Duration>,
}

/// A plan with what its nodes need in order to run.
struct ReadyPlan {
    plan: Plan,
    /// The state that the plan leaves.
    exit: Shared<State>,
    /// By node.
    tasks: Vec<NodeTask>,
}

/// What has been prepared for one node of a plan.
enum NodeTask {
    Exchange(halo::ExchangeId, Option<Box<Overlap>>),
    Copies(CopyList),
    Launch(ArmedLaunch),
    Plain,
}

/// Launches with the same instructions and the same periodic axes share their compiled code.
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
    /// One shared copy of each state so far, so that states can be compared by their addresses.
    states: FxHashMap<State, Shared<State>>,
    /// The position of each stretch among the `stretches`.
    known: FxHashMap<Vec<StepEvent>, usize>,
    stretches: Vec<KnownStretch>,
    plans: Vec<ReadyPlan>,
    routines: FxHashMap<CodeKey, usize>,
    pub compiled: Vec<CompiledRoutine>,
    waiting: Waiting,
    scratch: LaunchScratch,
    /// The values that the armed plan assigns to outputs, in order.
    assigned: Vec<Scalar>,
    /// For timing: while it is set, only the computation or only the communication is done. All ranks set it together.
    pub only: Option<Activity>,
    /// While it is set, each launch of calls is waited for and timed. It holds the end of the last one.
    pub timed_since: Option<std::time::Instant>,
    /// Asked before each trip of a loop. It gives the reason if the step is to be given up.
    pub watchdog: Option<Box<dyn FnMut() -> Option<String> + Send>>,
    /// Whether a trial of overlap or fusion has run, or is still to come, since this was last cleared.
    pub has_tuned: bool,
}

impl Executor {
    pub fn new(planner: Planner, model: &Model) -> Self {
        Executor {
            planner,
            state: Shared::new(State::new(model)),
            states: FxHashMap::default(),
            known: FxHashMap::default(),
            plans: Vec::new(),
            routines: FxHashMap::default(),
            compiled: Vec::new(),
            waiting: Waiting::default(),
            stretches: Vec::new(),
            scratch: LaunchScratch::default(),
            assigned: Vec::new(),
            only: None,
            timed_since: None,
            watchdog: None,
            has_tuned: false,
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
            .extend(compiled.map(|((code, _), prepared)| CompiledRoutine {
                code,
                prepared,
                least_time: None,
            }));
        self.routines.extend(keys);
        Ok(())
    }

    /// The code of a launch of a plan that has been compiled.
    pub fn code_of(&self, launch: &Launch) -> &CompiledRoutine {
        &self.compiled[self.routines[&key_of(launch)]]
    }

    /// The position of a stretch among those that are known.
    fn position_of(&mut self, stretch: &Stretch) -> usize {
        self.known.get(&stretch.events).copied().unwrap_or_else(|| {
            self.known
                .insert(stretch.events.clone(), self.stretches.len());
            self.stretches.push(KnownStretch::new(stretch));
            self.stretches.len() - 1
        })
    }

    /// The position of a stretch's *plain* plan, which is the one that needs no contest, for the present state. It is
    /// made now if there is none.
    fn plain_plan(&mut self, stretch: usize, rank: &mut Rank) -> Result<usize> {
        if let Some(&known) = self.stretches[stretch].plans.get(&self.state) {
            return Ok(known);
        }
        let plan = self
            .planner
            .plan(&self.stretches[stretch].events, &self.state)?;
        self.compile(rank, [&plan].into_iter())?;
        let position = self.add(plan, rank)?;
        self.stretches[stretch]
            .plans
            .insert(self.state.clone(), position);
        Ok(position)
    }

    /// Prepares the nodes of a plan whose launches have been compiled, and returns its position among the `plans`.
    fn add(&mut self, plan: Plan, rank: &mut Rank) -> Result<usize> {
        let tasks = plan
            .nodes
            .iter()
            .map(|node| self.task(&plan, node, rank))
            .collect::<Result<_>>()?;
        let exit = self.shared(plan.exit.clone());
        self.plans.push(ReadyPlan { plan, exit, tasks });
        Ok(self.plans.len() - 1)
    }

    fn shared(&mut self, state: State) -> Shared<State> {
        self.states
            .entry(state)
            .or_insert_with_key(|state| Shared::new(state.clone()))
            .clone()
    }

    fn task(&self, plan: &Plan, node: &Node, rank: &mut Rank) -> Result<NodeTask> {
        let prepare = |rank: &mut Rank, ghosts: &[(Version, Reach)], from| {
            let ghosts = ghosts
                .iter()
                .map(|&(version, reach)| (plan[version].field, reach));
            rank.halo
                .prepare(&mut *rank.backend, ghosts.collect(), from)
        };
        Ok(match node {
            Node::Exchange(exchange) => {
                let prepared = prepare(rank, &exchange.ghosts, exchange.from)?;
                let rim = exchange.rim.filter(|_| rank.halo.travels(prepared));
                NodeTask::Exchange(
                    prepared,
                    rim.and_then(|rim| Overlap::new(rim, rank.cluster.choices.overlap))
                        .map(Box::new),
                )
            }
            &Node::Wrap(version, axes) => {
                NodeTask::Copies(rank.wrapping(plan[version].field, axes)?)
            }
            Node::Launch(launch) => {
                let from = Supply::Interiors {
                    periodic: [false; 3],
                };
                let seams = launch
                    .scan
                    .as_ref()
                    .map(|scan| prepare(rank, &scan.seams, from));
                NodeTask::Launch(ArmedLaunch::new(
                    self.routines[&key_of(launch)],
                    seams.transpose()?,
                ))
            }
            Node::Copy(..) | Node::Set(..) | Node::ShareLines(_) => NodeTask::Plain,
        })
    }
}

/// An executor with the device and the memory that it works on.
pub(crate) struct Running<'a> {
    pub executor: &'a mut Executor,
    pub rank: &'a mut Rank,
    pub storage: &'a mut Storage,
    /// Where the launch goes, if it is a host program's own.
    pub by_hand: Option<HostLaunch>,
}

impl Runner for Running<'_> {
    type Error = Error;

    fn submit(&mut self, stretch: &Stretch, settings: &mut Settings) -> Result<()> {
        if self.executor.plans.len() >= MOST_PLANS {
            self.launch_waiting(0, settings)?;
            let Executor {
                states,
                known,
                stretches,
                plans,
                ..
            } = &mut *self.executor;
            (*states, *known, *stretches, *plans) = Default::default();
        }
        self.take(stretch, settings)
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

    fn operate(&mut self, errand: &Errand, settings: &mut Settings) -> Result<()> {
        self.drain(settings)?;
        (self.storage.fields).make_readable(self.rank, errand.fields())?;
        let Storage {
            fields,
            multigrid,
            fourier,
            widened,
            ..
        } = &mut *self.storage;
        match errand {
            Errand::SettleTables => self.storage.arrays(self.rank, settings).settle_tables(),
            Errand::Invert {
                residual,
                correction,
                shift,
                order,
                stiffness,
                enclosure,
                is_by_transforms,
            } => {
                let fields = [residual, correction].map(|&field| fields.buffer(field, 0));
                match is_by_transforms {
                    true => fourier.invert(
                        self.rank,
                        (Laplacian::new(*order, *stiffness), *shift),
                        fields,
                    ),
                    false => {
                        multigrid.run(self.rank, settings, (enclosure, *stiffness, *shift), fields)
                    }
                }
            }
            &Errand::Fourier {
                field,
                modes,
                is_forward,
                along,
            } => {
                let used = [
                    (field, !is_forward),
                    (modes[0], is_forward),
                    (modes[1], is_forward),
                ];
                widened.lend(self.rank, fields, &used, |rank, reals| {
                    fourier.transform(rank, (is_forward, along), reals[0], [reals[1], reals[2]])
                })
            }
        }?;
        // The time of the errand must not count towards the next launch.
        if let Some(since) = &mut self.executor.timed_since {
            self.rank.synchronize(None)?;
            *since = std::time::Instant::now();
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
