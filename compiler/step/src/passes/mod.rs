//! The passes from a stretch to a plan. Each is a pure function, and none changes a bit of any result.
//!
//! They run in this order:
//!
//! | Pass | What it does |
//! |---|---|
//! | `ghosts` | Places the exchanges and the boundary conditions that the calls need. |
//! | `versions`, `scans` | Gives each write a new version of its field, and makes the launches. The result is a `draft`. |
//! | `fuse` | Joins launches. |
//! | `exchanges` | Drops the exchanges of fields that have no buffer, and splits those that are too large. |
//! | `buffers` | Gives each version a buffer. |

mod buffers;
mod draft;
mod exchanges;
mod fuse;
mod ghosts;
mod scans;
mod versions;

pub use exchanges::busy_fields;
pub use fuse::Fusion;
pub(crate) use scans::{follows_rays, tap_unchanged};

use std::sync::Arc;

use alfven_ir::{FieldId, Geometry, Model, Op, Place, Routine, Side, Swap};
use draft::Draft;
use fuse::Stages;

use crate::refusal::Result;
use crate::{Elements, Grid, Host, Plan, State, StepEvent, plan};

/// How a back end serves the periodic axes along which a subdomain is its own neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Periodic {
    /// Taps wrap around, so those ghosts are never read.
    WrapsTaps,
    /// Taps read ghosts, and each write also stores its vertex's images in the ghosts of those axes.
    StoresImages,
}

/// Whether calls that read each other's neighbours, and whole steps, may share a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusing {
    /// They may not.
    Never,
    /// Where it is faster.
    Tuned,
    /// Wherever they can, with up to this many steps in a launch.
    Forced(u32),
}

/// The seconds that a back end expects a routine to take on the whole subdomain, if it can run it.
pub type Estimate<'a> = &'a mut dyn FnMut(&Routine, &Geometry) -> Option<f64>;

/// A stretch that is run several times in a row, so that fusion may join the runs.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The events of one run.
    pub events: &'a [StepEvent],
    /// For each value of one run, whether it may differ between runs. A plan is given the values of all its
    /// runs, one after another.
    pub varies: &'a [bool],
    /// Whether one more run is sure to follow, before the host looks at anything.
    pub is_followed: bool,
}

/// What the planner must know of a back end: what it can do, and what is expensive on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// How it treats periodic axes.
    pub periodic: Periodic,
    /// Whether a launch or a wait costs as much as the work on many thousands of vertices.
    pub launches_are_dear: bool,
    /// Whether it keeps to the language's rules as they are written, so that it can judge the others: every
    /// call, and every region of every refresh, is then a launch of its own.
    pub is_literal: bool,
    /// How far it fuses.
    pub fusing: Fusing,
    /// How many buffers of fields its memory holds.
    pub room: usize,
}

impl Target {
    /// The interpreter.
    pub const REFERENCE: Target = Target {
        periodic: Periodic::WrapsTaps,
        launches_are_dear: false,
        is_literal: true,
        fusing: Fusing::Never,
        room: usize::MAX,
    };
    /// A CPU with memory to spare.
    pub const CPU: Target = Target {
        periodic: Periodic::StoresImages,
        is_literal: false,
        ..Target::REFERENCE
    };
    /// A GPU with memory to spare.
    pub const GPU: Target = Target {
        launches_are_dear: true,
        fusing: Fusing::Tuned,
        is_literal: false,
        ..Target::REFERENCE
    };

    /// This target with the user's limit, if there is one, on the steps in a launch. A limit of 0 forbids fusion.
    pub fn fusing_up_to(self, steps: Option<u32>) -> Self {
        let fusing = match steps {
            None => self.fusing,
            Some(0) => Fusing::Never,
            Some(steps) => Fusing::Forced(steps),
        };
        Target { fusing, ..self }
    }

    /// A grid with the margin that its fused launches may want.
    pub fn deepen(&self, grid: Grid) -> Grid {
        const DEEPEST: i32 = 8;
        grid.deepened(|thickness| match self.fusing {
            _ if self.periodic == Periodic::StoresImages => 0,
            Fusing::Never => 0,
            // Both ranks compute the layers at a seam, which must stay a small share.
            Fusing::Tuned => DEEPEST.min(thickness / 16),
            Fusing::Forced(_) => DEEPEST,
        })
    }
}

/// Makes the plans of one simulation.
pub struct Planner {
    model: Arc<Model>,
    grid: Grid,
    elements: Elements,
    target: Target,
    /// By field: whether some kernel can tell what its out buffer held before a write.
    has_history: Vec<bool>,
    /// By field: whether some condition can tell what its ghosts held before a refresh.
    keeps_ghosts: Vec<bool>,
    /// How many fields one exchange may carry.
    packet_room: usize,
}

impl Planner {
    /// For the stretches that `host` records.
    pub fn new(host: &Host) -> Self {
        let model = host.settings.model().clone();
        Planner {
            packet_room: busy_fields(&model),
            has_history: histories(&model),
            keeps_ghosts: crate::walls::kept_ghosts(&model, &host.grid, host.fixed()),
            grid: host.grid,
            elements: host.elements.clone(),
            target: host.target,
            model,
        }
    }

    /// The plan for these events, if they start in the state `entry`.
    pub fn plan(&self, events: &[StepEvent], entry: &State) -> Result<Plan> {
        let draft = self.draft(events, entry)?;
        let mut plan = self.finish(draft.clone());
        if !self.target.is_literal {
            let stages = Stages::new(self, draft);
            let fused = stages
                .fuse(&stages.plain_cuts())
                .map(|fused| self.finish(fused));
            match fused.filter(|fused| self.has_room(fused, &plan.exit)) {
                Some(fused) => plan = fused,
                None => note_lack_of_memory(&mut plan),
            }
        }
        Ok(plan)
    }

    /// How far it fuses. It is the same on every rank.
    pub fn fusing(&self) -> Fusing {
        /// On smaller subdomains a launch takes no longer than the host needs to make it.
        const LEAST_VERTICES: f64 = 32.0 * 32.0 * 32.0;
        let vertices: f64 = (0..3)
            .map(|axis| f64::from(self.grid.thinnest(axis)))
            .product();
        match self.target.fusing {
            Fusing::Tuned if vertices < LEAST_VERTICES => Fusing::Never,
            fusing => fusing,
        }
    }

    /// The fusions of a batch that may be faster than the plan of [`Planner::plan`], the likeliest first. The last is
    /// the fusion of that plan itself.
    pub fn propose(&self, batch: Batch, entry: &State, estimate: Estimate) -> Result<Vec<Fusion>> {
        fuse::propose(
            |runs| self.unroll(batch, runs, entry),
            batch.is_followed,
            estimate,
        )
    }

    /// The plan for some runs of a batch. There is none if they cannot be fused so, or memory is too short.
    pub fn plan_fused(
        &self,
        batch: Batch,
        runs: u32,
        fusion: &Fusion,
        entry: &State,
    ) -> Result<Option<Plan>> {
        let stages = self.unroll(batch, runs, entry)?;
        let fused = stages.fuse(&fusion.cuts).map(|fused| self.finish(fused));
        Ok(fused.filter(|fused| self.has_room(fused, &fused.exit.without_spares())))
    }

    fn draft(&self, events: &[StepEvent], entry: &State) -> Result<Draft> {
        let (work, state) = ghosts::place(self, events, entry)?;
        Ok(versions::number(self, work, state))
    }

    fn unroll(&self, batch: Batch, runs: u32, entry: &State) -> Result<Stages<'_>> {
        let count = batch.varies.len() as u32;
        let events = (0..runs).flat_map(|run| {
            batch
                .events
                .iter()
                .map(move |event| event.with_values_from(run * count))
        });
        let mut draft = self.draft(&Vec::from_iter(events), entry)?;
        if batch.is_followed {
            draft.note_spent(&self.draft(batch.events, &draft.plan.exit)?);
        }
        // A value that is the same in every run is one argument, however many runs share a launch.
        let first_of = |input: u32| {
            if batch.varies[(input % count) as usize] {
                input
            } else {
                input % count
            }
        };
        Ok(Stages::new(self, draft).with_inputs((0..runs * count).map(first_of).collect()))
    }

    fn finish(&self, draft: Draft) -> Plan {
        let plan = draft.into_plan(self.target.launches_are_dear);
        let mut plan = buffers::assign(exchanges::fit(plan, self.packet_room));
        for node in &mut plan.nodes {
            if let plan::Node::Launch(launch) = node {
                self.narrow(launch, &plan.versions);
            }
        }
        if cfg!(debug_assertions)
            && let Err(flaw) = plan::verify(&plan)
        {
            panic!("bug in Alfven: {flaw}\n{plan:#?}");
        }
        plan
    }

    /// Has a launch read and write each field in the type of its elements.
    fn narrow(&self, launch: &mut plan::Launch, versions: &[plan::Holding]) {
        let element = |operand: &plan::FieldOperand| {
            self.elements[versions[operand.sides()[0].0 as usize].field]
        };
        let elements = Vec::from_iter(launch.operands.iter().map(element));
        if elements.iter().any(|&ty| ty != self.model.precision.real()) {
            let scan = launch.scan.as_mut().map(|scan| &mut scan.body);
            for body in scan.into_iter().chain([&mut launch.body]) {
                *body = alfven_ir::passes::narrow(body, |field| elements[field.index()]);
            }
        }
    }

    /// Whether memory allows a fused plan. Its spare buffers may take a quarter of what the `needed` ones leave free.
    fn has_room(&self, fused: &Plan, needed: &State) -> bool {
        fused.exit.buffers().saturating_sub(needed.buffers())
            <= self.target.room.saturating_sub(needed.buffers()) / 4
    }

    /// Whether a field's out buffer is part of the state of a run, since a kernel can see what it holds.
    pub fn previous_is_state(&self, state: &State, field: FieldId) -> bool {
        self.has_history[field.index()] && state.has_out(field)
    }

    /// Whether a field's ghosts are part of the state of a run. They are if a kernel indexes them, or if a condition
    /// reads or keeps their old values.
    pub fn ghosts_are_state(&self, state: &State, field: FieldId) -> bool {
        self.keeps_ghosts[field.index()] || state.is_indexed(field)
    }
}

/// Records lack of memory as the reason why the calls of a plan are not fused.
fn note_lack_of_memory(plan: &mut Plan) {
    for node in plan
        .nodes
        .iter_mut()
        .filter(|node| node.calls().is_some())
        .skip(1)
    {
        if let plan::Node::Launch(launch) = node {
            launch.apart_because = Some("memory is too short for the buffers that fusing takes");
        }
    }
}

/// For each field, whether a kernel could see its out buffer, whatever its arguments and the parameters.
fn histories(model: &Model) -> Vec<bool> {
    let mut has_history = vec![false; FieldId::stored(model).len()];
    for kernel in &model.kernels {
        if kernel.swap == Swap::Everything {
            has_history.fill(true);
        }
        let uniform = kernel.body.uniform_values();
        for inst in &kernel.body.insts {
            match (&inst.op, inst.op.place()) {
                (&Op::Previous(field), _) | (_, Some(Place::Field(field, Side::Out, _))) => {
                    has_history[field.index()] = true
                }
                (&Op::Write { field, guard, .. }, _) => {
                    has_history[field.index()] |=
                        !uniform[guard.index()] || kernel.swap != Swap::Written;
                }
                _ => {}
            }
        }
    }
    has_history
}
