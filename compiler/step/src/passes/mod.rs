//! The passes from a stretch to a plan. Each is a pure function, and none changes a bit of any result.

mod buffers;
mod fuse;
mod ghosts;
mod versions;

use std::sync::Arc;

use alfven_ir::{FieldId, Model, Op, Place, Side, Swap};

use crate::refusal::Result;
use crate::{Event, Grid, Host, Plan, State, plan};

/// How a back end serves the periodic axes along which a subdomain is its own neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Periodic {
    /// Taps wrap around, so those ghosts are never read.
    WrapsTaps,
    /// Taps read ghosts, and each write also stores its vertex's images in the ghosts of those axes.
    StoresImages,
}

/// What a back end can do, and what is dear on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// How it treats periodic axes.
    pub periodic: Periodic,
    /// Whether a launch or a wait costs as much as the work on many thousands of vertices.
    pub launches_are_dear: bool,
    /// Whether it keeps to the language's rules as they are written, so that it can judge the others: every
    /// call, and every region of every refresh, is then a launch of its own.
    pub is_literal: bool,
    /// How many buffers of fields its memory holds.
    pub room: usize,
}

impl Target {
    /// The interpreter.
    pub const REFERENCE: Target = Target {
        periodic: Periodic::WrapsTaps,
        launches_are_dear: false,
        is_literal: true,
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
        is_literal: false,
        ..Target::REFERENCE
    };
}

/// Makes the plans of one simulation.
pub struct Planner {
    model: Arc<Model>,
    grid: Grid,
    target: Target,
    /// By field: whether some kernel can tell what its out buffer held before a write.
    has_history: Vec<bool>,
    /// By field: whether some condition can tell what its ghosts held before a refresh.
    keeps_ghosts: Vec<bool>,
}

impl Planner {
    /// For the stretches that `host` records.
    pub fn new(host: &Host) -> Self {
        let model = host.settings.model().clone();
        Planner {
            has_history: histories(&model),
            keeps_ghosts: crate::walls::kept_ghosts(&model, &host.grid, host.fixed()),
            grid: host.grid,
            target: host.target,
            model,
        }
    }

    /// The plan for these events, when `entry` holds before them.
    pub fn plan(&self, events: &[Event], entry: &State) -> Result<Plan> {
        let (work, state) = ghosts::place(self, events, entry)?;
        let plain = versions::number(self, work, state);
        let fused = (!self.target.is_literal).then(|| fuse::fuse(self, plain.clone()));
        let mut plan = checked("assigning buffers", buffers::assign(plain));
        if let Some(fused) = fused.map(|fused| checked("fusing", buffers::assign(fused))) {
            // Buffers that only add speed may take a quarter of what is left.
            let (needed, wanted) = (plan.exit.buffers(), fused.exit.buffers());
            if wanted.saturating_sub(needed) <= self.target.room.saturating_sub(needed) / 4 {
                plan = fused;
            } else {
                fuse::note_lack_of_memory(&mut plan);
            }
        }
        plan.repeats = fuse::repeats(self, &plan, entry);
        Ok(plan)
    }

    /// Whether a field's out buffer is part of the state of a run, since a kernel can see what it holds.
    pub fn previous_is_state(&self, state: &State, field: FieldId) -> bool {
        self.has_history[field.index()] && state.has_out(field)
    }

    /// Whether its ghosts are: a kernel indexes them, or a condition reads or keeps their old values.
    pub fn ghosts_are_state(&self, state: &State, field: FieldId) -> bool {
        self.keeps_ghosts[field.index()] || state.is_indexed(field)
    }
}

/// In a debug build, checks the work of the passes so far.
fn checked(pass: &str, plan: Plan) -> Plan {
    if cfg!(debug_assertions)
        && let Err(flaw) = plan::verify(&plan)
    {
        panic!("bug in Alfven: after {pass}, {flaw}\n{plan:#?}");
    }
    plan
}

/// For each field, whether a kernel could see its out buffer, whatever its arguments and the parameters.
fn histories(model: &Model) -> Vec<bool> {
    let mut has_history = vec![false; model.fields.len()];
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
