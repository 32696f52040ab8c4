//! Carries out one plan, node by node.
//!
//! [`Running::arm`] and [`Running::grow`] come first, and do all that can be refused, so that such an error leaves the
//! data as they were. [`Running::walk`] then queues the work.

use super::launch::BoundLaunch;
use super::overlap::Trial;
use super::{Executor, HostLaunch, NodeTask, ReadyPlan, Running};
use crate::backend::Stream;
use crate::halo::{self, Split};
use crate::rank::Rank;
use crate::{Activity, Error, Result};
use alfven_ir::{Box3, Routine, Scalar, Settings};

use alfven_step::plan::{ArrayOperand, Launch, Node, Plan, Purpose};
use std::time::Instant;

/// The box of a launch on this rank.
fn region_of(launch: &Launch, by_hand: Option<HostLaunch>, rank: &Rank) -> Box3 {
    match (&launch.purpose, by_hand) {
        (Purpose::ByHand(_), Some(placement)) => rank
            .grid
            .to_local(placement.region.intersect(&rank.grid.owned())),
        _ => launch.region,
    }
}

fn require_room_for_taps(routine: &Routine, region: Box3, rank: &Rank) -> Result<()> {
    for axis in (0..3).filter(|&axis| rank.grid.ghosts()[axis] > 0 && !region.is_empty()) {
        let [below, above] = routine.footprint.reach(axis).map(|reach| reach as i32);
        if region.start[axis] < below || region.end[axis] + above > rank.grid.padded().end[axis] {
            return Err(Error::Invalid(format!(
                "from the box {:?} to {:?}, the stencils of `{}` reach beyond the ghosts along {}",
                region.start,
                region.end,
                routine.name,
                ["x", "y", "z"][axis]
            )));
        }
    }
    Ok(())
}

impl Running<'_> {
    /// Computes the slots of a plan's launches, and allocates and checks their arrays. After an error, no data have
    /// changed.
    pub(super) fn arm(
        &mut self,
        plan: usize,
        values: &[Scalar],
        settings: &mut Settings,
    ) -> Result<()> {
        let Executor {
            plans,
            compiled,
            scratch,
            assigned,
            ..
        } = &mut *self.executor;
        let ReadyPlan { plan, tasks, .. } = &mut plans[plan];
        (self.storage.fields).make_readable(self.rank, plan.unfilled())?;
        assigned.clear();
        for (node, task) in plan.nodes.iter().zip(tasks) {
            match (node, task) {
                (Node::Launch(launch), NodeTask::Launch(armed)) => {
                    let (compiled, region) = (
                        &compiled[armed.compiled],
                        region_of(launch, self.by_hand, self.rank),
                    );
                    if let (Purpose::ByHand(_), Some(placement)) = (&launch.purpose, self.by_hand) {
                        require_room_for_taps(&compiled.code.routine, placement.region, self.rank)?;
                    }
                    if !armed.holds_for(launch, values, region, settings) {
                        armed.arm((launch, compiled), values, region, settings, scratch)?;
                    }
                    self.storage.provide(self.rank, settings, &compiled.code)?;
                }
                (&Node::Set(_, _, value), _) => assigned.push(values[value as usize]),
                _ => {}
            }
        }
        Ok(())
    }

    /// Allocates the buffers that a plan adds to the fields.
    pub(super) fn grow(&mut self, plan: usize) -> Result<()> {
        // Fields without a buffer read from shared zeros. The one that gets its buffer now may have been the last to do
        // so.
        let own = &self.executor.plans[plan].plan;
        if own.fields.iter().any(|passage| passage.gains_in) && own.unfilled().next().is_none() {
            self.storage.fields.drop_zeros(self.rank)?;
        }
        let Rank {
            grid,
            elements,
            budget,
            backend,
            ..
        } = &mut *self.rank;
        self.storage.fields.grow(
            &self.executor.plans[plan].plan,
            (grid, elements),
            budget,
            &mut **backend,
        )
    }

    /// Does the work of a plan that has been armed.
    pub(super) fn walk(&mut self, position: usize, settings: &mut Settings) -> Result<()> {
        let stream = self.enter(position)?;
        let mut sets = 0;
        // Set between an exchange that may have overlapped with the inner box of a call, and the launch of the rest of
        // that call: the exchange's node, and the choice that was made.
        let mut rim: Option<(usize, Trial)> = None;
        for index in 0..self.executor.plans[position].plan.nodes.len() {
            let Executor {
                plans,
                only,
                assigned,
                ..
            } = &mut *self.executor;
            let ReadyPlan { plan, tasks, .. } = &plans[position];
            let computes = *only != Some(Activity::Communication);
            match (&plan.nodes[index], &tasks[index]) {
                (Node::Exchange(_) | Node::ShareLines(_), _)
                    if *only == Some(Activity::Computation) => {}
                (&Node::ShareLines(fields), _) => {
                    let lines = self.storage.arrays.lines.as_mut().expect("the grid shears");
                    lines.share(&mut *self.rank.backend, fields)?;
                }
                (Node::Exchange(_), NodeTask::Exchange(_, Some(_))) if computes => {
                    rim = Some((index, self.overlap(position, index, settings)?))
                }
                (Node::Exchange(_), &NodeTask::Exchange(exchange, _)) => {
                    let Rank { halo, backend, .. } = &mut *self.rank;
                    halo.exchange(&mut **backend, exchange, sources(plan, index, self.storage))?;
                }
                (Node::Wrap(version, _), NodeTask::Copies(list)) => {
                    self.rank.backend.run_copies(
                        Stream::MAIN,
                        *list,
                        &[self.storage.fields.of(plan, *version)],
                    )?;
                }
                (Node::Copy(from, to), _) => {
                    let [from, to] =
                        [from, to].map(|&version| self.storage.fields.of(plan, version));
                    self.rank.backend.copy(Stream::MAIN, from, to)?;
                }
                (&Node::Set(output, element, _), _) => {
                    self.storage
                        .arrays
                        .assign(output, element as usize, assigned[sets]);
                    sets += 1;
                }
                (node, _) => {
                    let rim = rim.take_if(|_| node.calls().is_some());
                    self.launch(position, index, stream, rim, settings)?;
                }
            }
        }
        self.storage
            .fields
            .trade(&self.executor.plans[position].plan);
        Ok(())
    }

    /// Orders a plan after the work that it must follow, and returns the stream for a host program's launch.
    fn enter(&mut self, position: usize) -> Result<Stream> {
        let ReadyPlan { plan, tasks, .. } = &self.executor.plans[position];
        let stream = match (self.by_hand, &tasks[..]) {
            (_, []) => return Ok(Stream::MAIN),
            // There is only one of each accumulator and of each copy of a profile, so launches that use them must share
            // a stream.
            (Some(placement), [NodeTask::Launch(armed)])
                if plan.fields.iter().all(|passage| passage.trades.is_empty()) =>
            {
                let code = &self.executor.compiled[armed.compiled].code;
                let has_copy = code
                    .arrays
                    .iter()
                    .any(|operand| matches!(operand, ArrayOperand::SavedPrevious(_)));
                if has_copy || !code.routine.footprint.reductions.is_empty() {
                    Stream::MAIN
                } else {
                    placement.stream
                }
            }
            _ => Stream::MAIN,
        };
        self.rank.enter_stream(stream)?;
        self.rank
            .backend
            .hold_launches(self.by_hand.is_none())
            .map(|()| stream)
    }

    /// Runs an exchange, and perhaps beside it the inner box of the next call.
    fn overlap(&mut self, position: usize, index: usize, settings: &mut Settings) -> Result<Trial> {
        let Executor {
            plans,
            compiled,
            scratch,
            has_tuned,
            ..
        } = &mut *self.executor;
        let ReadyPlan { plan, tasks, .. } = &mut plans[position];
        let call = index
            + plan.nodes[index..]
                .iter()
                .position(|node| node.calls().is_some())
                .expect("a rim has a call");
        let [
            NodeTask::Exchange(exchange, Some(overlap)),
            NodeTask::Launch(armed),
        ] = tasks.get_disjoint_mut([index, call]).expect("they differ")
        else {
            unreachable!("tasks follow their nodes")
        };
        let (launch, compiled) = (
            plan.nodes[call].calls().expect("it is a call"),
            &compiled[armed.compiled],
        );
        let trial = overlap.begin(self.rank, has_tuned, launch.region, compiled.prepared)?;
        let (bound, exchange): (_, halo::ExchangeId) = (
            BoundLaunch {
                plan,
                launch,
                armed,
                compiled,
            },
            *exchange,
        );
        let Some(Split { inner, .. }) = overlap.split(trial) else {
            let Rank { halo, backend, .. } = &mut *self.rank;
            return halo
                .exchange(&mut **backend, exchange, sources(plan, index, self.storage))
                .map(|()| trial);
        };
        bound.begin(Stream::MAIN, self.rank, self.storage, settings)?;
        self.rank.halo.start(
            &mut *self.rank.backend,
            exchange,
            sources(plan, index, self.storage),
        )?;
        bound.run(Stream::MAIN, *inner, self.rank, self.storage, scratch)?;
        self.rank.halo.finish(
            &mut *self.rank.backend,
            exchange,
            sources(plan, index, self.storage),
        )?;
        Ok(trial)
    }

    /// Runs a launch. If its inner box has been computed during an exchange, only the slabs around that are left.
    fn launch(
        &mut self,
        position: usize,
        index: usize,
        stream: Stream,
        rim: Option<(usize, Trial)>,
        settings: &mut Settings,
    ) -> Result<()> {
        let Executor {
            plans,
            compiled,
            scratch,
            only,
            timed_since,
            ..
        } = &mut *self.executor;
        let ReadyPlan { plan, tasks, .. } = &mut plans[position];
        let (Node::Launch(launch), NodeTask::Launch(armed)) = (&plan.nodes[index], &tasks[index])
        else {
            unreachable!("tasks follow their nodes")
        };
        let (code, region) = (armed.compiled, region_of(launch, self.by_hand, self.rank));
        let bound = BoundLaunch {
            plan,
            launch,
            armed,
            compiled: &compiled[code],
        };
        let split = rim.and_then(|(exchange, trial)| match &tasks[exchange] {
            NodeTask::Exchange(_, overlap) => overlap.as_ref()?.split(trial),
            _ => None,
        });
        if split.is_none() {
            bound.begin(stream, self.rank, self.storage, settings)?;
        }
        if let Some(scan) = &launch.scan {
            super::scan::run(bound, scan, *only, (self.rank, self.storage), scratch)?;
        } else if *only != Some(Activity::Communication) {
            for &region in split.map_or(&[region][..], |split| &split.slabs) {
                bound.run(stream, region, self.rank, self.storage, scratch)?;
            }
        }
        if matches!(launch.purpose, Purpose::Calls { .. } | Purpose::ByHand(_)) {
            bound.conclude(self.rank, self.storage, settings)?;
        }
        if let Some((exchange, trial)) = rim
            && let NodeTask::Exchange(_, Some(overlap)) = &mut tasks[exchange]
        {
            overlap.end(self.rank, trial)?;
        }

        let compiled = &mut compiled[code];
        if let Some(since) = timed_since.as_mut().filter(|_| {
            matches!(
                launch.purpose,
                Purpose::Calls {
                    is_lifted: false,
                    ..
                }
            )
        }) {
            self.rank.synchronize(None)?;
            let time = std::mem::replace(since, Instant::now()).elapsed();
            compiled.least_time = Some(compiled.least_time.map_or(time, |least| least.min(time)));
        }
        Ok(())
    }
}

/// The buffer of each field of the exchange at a node.
fn sources<'a>(
    plan: &'a Plan,
    index: usize,
    storage: &'a crate::storage::Storage,
) -> impl Fn(usize) -> &'a crate::backend::Buffer {
    let Node::Exchange(exchange) = &plan.nodes[index] else {
        unreachable!("it is an exchange")
    };
    |nth| storage.fields.of(plan, exchange.ghosts[nth].0)
}
