//! Runs each call on all ranks of this process at once, so that Python and C can drive several ranks from one thread.

use super::Communicator;
use super::launch::{STACK_BYTES, threads_for};
use super::threads::ThreadJob;
use crate::soundness::Soundness;
use crate::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

/// The caller's thread as the first rank, and a thread for each of the others.
pub(crate) struct Team {
    others: Option<(rayon_core::ThreadPool, Arc<ThreadJob>)>,
    soundness: Soundness,
}

impl Team {
    /// Also gives the communicator of each rank. In an MPI job, `ranks` must be 1 or the job's size.
    pub fn new(world: &Communicator, ranks: usize) -> Result<(Self, Vec<Communicator>)> {
        let soundness = Soundness::default();
        let Some((job, comms)) = threads_for(world, ranks)? else {
            return Ok((
                Team {
                    others: None,
                    soundness,
                },
                vec![world.clone()],
            ));
        };
        let pool = rayon_core::ThreadPoolBuilder::new()
            .num_threads(ranks - 1)
            .stack_size(STACK_BYTES)
            .thread_name(|number| format!("rank {}", number + 1))
            .build()
            .map_err(|cause| Error::Backend(format!("cannot start {ranks} ranks: {cause}")))?;
        Ok((
            Team {
                others: Some((pool, job)),
                soundness,
            },
            comms,
        ))
    }

    /// Does `work` on all `members` at once. A mistake that all ranks meet alike leaves the team fit for more.
    pub fn each<M: Send, T: Send>(
        &self,
        members: &mut [M],
        work: impl Fn(&mut M) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.soundness.require()?;
        self.run(members, work)
    }

    /// Drops the members at once, since they may wait for each other.
    pub fn dismiss<M: Send>(self, members: Vec<M>) {
        let _nobody_hears = self.run(
            &mut Vec::from_iter(members.into_iter().map(Some)),
            |member| {
                *member = None;
                Ok(())
            },
        );
    }

    fn run<M: Send, T: Send>(
        &self,
        members: &mut [M],
        work: impl Fn(&mut M) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let seats = Vec::from_iter(members.iter_mut().map(|member| Mutex::new((member, None))));
        self.on_each_rank(&|rank| {
            let (member, result) = &mut *seats[rank].lock().expect("each rank takes its lock once");
            *result = Some(work(member)?);
            Ok(())
        })?;
        let result = |seat: Mutex<(_, Option<T>)>| seat.into_inner().ok()?.1;
        Ok(seats.into_iter().filter_map(result).collect())
    }

    /// Not generic, so that the threads' code is compiled once and not for each caller.
    fn on_each_rank(&self, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let attempt = |rank: usize| {
            catch_unwind(AssertUnwindSafe(|| work(rank))).unwrap_or_else(|panic| {
                self.soundness.lose("an earlier call panicked");
                Err(Error::of_panic(&*panic))
            })
        };
        let Some((pool, job)) = &self.others else {
            return attempt(0);
        };
        let failures = Vec::from_iter((0..=pool.current_num_threads()).map(|_| OnceLock::new()));
        let work_as = |rank: usize| {
            if let Err(error) = attempt(rank) {
                failures[rank].get_or_init(|| error);
            }
            job.end(rank, false);
        };
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| work_as(thread.index() + 1));
            work_as(0);
        });
        let ranks = failures.len();
        let errors = Vec::from_iter(failures.into_iter().filter_map(OnceLock::into_inner));
        let has_waited_in_vain = job.begin_again();
        if !errors.is_empty() && (has_waited_in_vain || errors.len() < ranks) {
            self.soundness
                .lose("one of its ranks failed while the others went on");
        }
        // A rank that has only heard of a failure does not know its kind.
        let cause = errors
            .into_iter()
            .min_by_key(|error| matches!(error, Error::Communication(_)));
        cause.map_or(Ok(()), Err)
    }
}
