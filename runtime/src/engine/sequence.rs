//! The calls of a `ComputeSteps`, and getting them ready: their variants, plans, code and buffers.

use super::Engine;
use super::fusion::{Fusion, Pairing};
use super::grid::directions;
use super::launch::UNWRAPPED;
use super::needs::Plan;
use super::program::{Code, Invocation};
use super::walls::Walls;
use crate::{Error, Result};
use alfven_ir::derive::{self, Role};
use alfven_ir::{ArrayKind, BoundsId, Call, FieldId, Steps, StepsId};
use std::sync::Arc;

/// A sequence of calls: one of the model's `ComputeSteps`, or one that the host has added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SequenceId(usize);

impl From<StepsId> for SequenceId {
    fn from(steps: StepsId) -> Self {
        SequenceId(steps.index())
    }
}

#[derive(Default)]
pub(super) struct Sequence {
    /// None stands for the periodic axes of `AC_periodic_grid`.
    bounds: Option<BoundsId>,
    calls: Vec<Call>,
    /// One for each call, once the sequence has been prepared.
    pub sites: Vec<Site>,
    /// The epoch of the settings for which it was last prepared.
    prepared_at: Option<u64>,
}

impl Sequence {
    pub fn of(steps: &Steps) -> Self {
        Sequence {
            bounds: Some(steps.bounds),
            calls: steps.calls.clone(),
            ..Sequence::default()
        }
    }
}

/// One call of a sequence.
pub(super) struct Site {
    pub invocation: Invocation,
    /// The launches that form the ghost entries of profiles.
    pub ghost_sums: Vec<Invocation>,
    /// One for each variant that has been met.
    pub plans: Vec<Plan>,
    /// The plan of the latest call.
    pub current: usize,
    /// Why one of the boundary conditions that it needs cannot run.
    refusal: Option<String>,
    /// How many calls the latest launches stood for, at most.
    pub fused: u64,
    /// One for each pair of variants that it has met with the next call, the latest first.
    pub pairings: Vec<Pairing>,
    /// Whether the first of them holds now.
    pub is_paired: bool,
}

impl Site {
    /// The launch that does the next call too, if there is one.
    pub fn fusion(&self) -> Option<&Fusion> {
        self.pairings
            .first()
            .filter(|_| self.is_paired)?
            .fusion
            .as_ref()
    }

    /// What is launched: the call, alone or with the next.
    pub fn running(&self) -> &Invocation {
        self.fusion()
            .map_or(&self.invocation, |fusion| &fusion.invocation)
    }

    fn check(&self) -> Result<()> {
        self.invocation.check()?;
        self.refusal
            .clone()
            .map_or(Ok(()), |refusal| Err(Error::Invalid(refusal)))
    }
}

/// Routines to compile and second buffers to allocate, all at once.
#[derive(Default)]
struct Wanted {
    code: Vec<(Arc<Code>, [bool; 3])>,
    outputs: Vec<FieldId>,
}

impl Wanted {
    fn add_code(&mut self, invocation: &Invocation, wrap: [bool; 3]) {
        let code = &invocation.variant().code;
        if code.prepared(wrap).get().is_none() {
            self.code.push((code.clone(), wrap));
        }
    }
}

impl Engine {
    /// Adds a sequence. Without `bounds`, the axes of `AC_periodic_grid` wrap.
    pub fn add_sequence(&mut self, bounds: Option<BoundsId>, calls: Vec<Call>) -> SequenceId {
        self.sequences.push(Sequence {
            bounds,
            calls,
            ..Sequence::default()
        });
        SequenceId(self.sequences.len() - 1)
    }

    /// The calls of a sequence that has been prepared.
    pub(super) fn sites(&self, sequence: SequenceId) -> &[Site] {
        &self.sequences[sequence.0].sites
    }

    /// Lends out a sequence and its boundary conditions.
    pub(super) fn with_sequence<T>(
        &mut self,
        id: SequenceId,
        work: impl FnOnce(&mut Self, &mut Sequence, &mut Walls) -> Result<T>,
    ) -> Result<T> {
        let mut sequence = std::mem::take(&mut self.sequences[id.0]);
        let outcome = self.with_walls(sequence.bounds, |engine, walls| {
            work(engine, &mut sequence, walls)
        });
        self.sequences[id.0] = sequence;
        outcome
    }

    /// Compiles these sequences in one batch and allocates what they will need. A call that cannot run
    /// yet, such as one that waits for an input, is left for later.
    pub fn prepare(&mut self, sequences: &[SequenceId]) -> Result<()> {
        let mut wanted = Wanted::default();
        for &id in sequences {
            self.with_sequence(id, |engine, sequence, walls| {
                engine.survey(sequence, walls, &mut wanted)
            })?;
        }
        self.require_outputs(wanted.outputs)?;
        self.compile(&wanted.code)
    }

    /// Prepares sequences again if a setting has changed.
    pub(super) fn keep_prepared(&mut self, sequences: &[SequenceId]) -> Result<()> {
        let epoch = Some(self.host.settings.epoch());
        let is_stale = |id: &SequenceId| self.sequences[id.0].prepared_at != epoch;
        if sequences.iter().any(is_stale) {
            self.prepare(sequences)?;
            for id in sequences {
                self.sequences[id.0].prepared_at = epoch;
            }
        }
        Ok(())
    }

    /// Refuses prepared sequences of which some call cannot run.
    pub(super) fn require_runnable(&self, sequences: &[SequenceId]) -> Result<()> {
        let mut sites = sequences.iter().flat_map(|&id| self.sites(id));
        sites.try_for_each(Site::check)
    }

    /// Plans each call that can run, pairs those that fuse, and notes what they lack.
    fn survey(
        &mut self,
        sequence: &mut Sequence,
        walls: &mut Walls,
        wanted: &mut Wanted,
    ) -> Result<()> {
        if sequence.sites.is_empty() {
            sequence.sites = sequence
                .calls
                .iter()
                .map(|call| self.site(&sequence.calls, call))
                .collect();
        }
        for site in &mut sequence.sites {
            (site.refusal, site.is_paired) = (None, false);
            self.update(&mut site.invocation, 0)?;
            self.note_indexing(&site.invocation, Some(walls))?;
        }
        for site in &mut sequence.sites {
            if site.invocation.check().is_err() {
                continue;
            }
            self.choose_plan(site, walls, 0)?;
            let plan = &site.plans[site.current];
            let conditions = plan.needs.iter().flat_map(|need| walls.conditions_of(need));
            for other in conditions.chain(&site.ghost_sums) {
                wanted.add_code(other, UNWRAPPED);
                if let Err(refusal) = other.check() {
                    site.refusal = Some(refusal.to_string());
                }
            }
            let apart = site.invocation.variant().apart.iter();
            wanted
                .outputs
                .extend(apart.filter(|field| self.fields[field.index()].output.is_none()));
        }
        let mut rest = &mut sequence.sites[..];
        while let Some(site) = rest.split_off_first_mut() {
            if site.invocation.check().is_err() {
                continue;
            }
            if let Some(next) = rest.first().filter(|next| next.invocation.check().is_ok()) {
                self.pair(site, next, walls)?;
            }
            wanted.add_code(site.running(), site.plans[site.current].wrap);
            rest = &mut rest[usize::from(site.fusion().is_some())..];
        }
        Ok(())
    }

    fn site(&mut self, calls: &[Call], call: &Call) -> Site {
        let (grid, mut ghost_sums) = (&self.grid, Vec::new());
        let owned = self.owned();
        for profile in derive::profiles_with_ghosts(&self.model, calls, call) {
            let ArrayKind::Profile(axes) = &self.model[profile].kind else {
                continue;
            };
            for direction in directions([0, 1, 2].map(|axis| axes.contains(&axis))) {
                let region = grid.to_local(grid.region(direction).intersect(&owned));
                ghost_sums.push(self.host.invocation(call, Role::GhostSums(profile), region));
            }
        }
        let invocation = self
            .host
            .invocation(call, Role::Interior, grid.layout.interior_box());
        Site {
            invocation,
            ghost_sums,
            plans: Vec::new(),
            current: 0,
            refusal: None,
            fused: 1,
            pairings: Vec::new(),
            is_paired: false,
        }
    }
}
