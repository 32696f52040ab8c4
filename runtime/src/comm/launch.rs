//! Finding the other ranks, and starting ranks as threads.

use super::launcher::Launcher;
use super::threads::ThreadJob;
use super::{Communicator, Seat};
use crate::{Error, Result};
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const MOST_THREAD_RANKS: usize = 1024;
/// As much as a main thread has, since a rank runs what `main` otherwise would.
pub(super) const STACK_BYTES: usize = 8 << 20;
/// Long enough for a launcher to end the job after rank 0 has reported a fault that all ranks met.
const TIME_FOR_RANK_0_TO_REPORT: Duration = Duration::from_secs(3);

static FAILED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static THREAD_WORLD: RefCell<Option<Communicator>> = const { RefCell::new(None) };
}

#[cfg(all(feature = "mpi", not(target_env = "gnu")))]
pub(super) fn has_failed() -> bool {
    FAILED.load(Ordering::Relaxed)
}

impl Communicator {
    /// All ranks of this run: the threads of [`run_ranks`] when called on one of them, the
    /// processes of an MPI job when started by `mpirun` or `srun`, and otherwise the caller alone.
    ///
    /// Under MPI a panic or a non-zero exit on one rank ends the job.
    ///
    /// # Errors
    /// If a launcher started several processes, but the `mpi` feature is off or MPI has not joined them.
    /// `ALFVEN_INDEPENDENT=1` says that each is meant to run alone.
    pub fn world() -> Result<Self> {
        let world = Self::world_without_hook()?;
        #[cfg(feature = "mpi")]
        if world.as_mpi().is_some() {
            super::mpi::abort_on_panic();
        }
        Ok(world)
    }

    /// As [`world`](Self::world), but a panic does not end the job. A program in another language decides that for
    /// itself.
    pub(crate) fn world_without_hook() -> Result<Self> {
        if let Some(world) = THREAD_WORLD.with_borrow(Clone::clone) {
            return Ok(world);
        }
        Ok(mpi_world(&Launcher::of_process()?)?.unwrap_or_else(Self::alone))
    }

    /// A group of one rank, whatever launched the program.
    pub fn alone() -> Self {
        let world = THREAD_WORLD.with_borrow(|world| world.as_ref().map(Self::seat));
        Self {
            seat: world.unwrap_or_else(Seat::of_lone_process),
            ..Self::over(ThreadJob::new(1).fabric(0))
        }
    }

    /// The words before a command that start as many processes as this group has, such as `mpirun -n 8`.
    pub fn launcher(&self) -> Vec<String> {
        let launch = Launcher::of_process()
            .ok()
            .filter(|_| !self.is_one_process());
        launch.map_or_else(Vec::new, |launch| launch.command(self.size()))
    }

    /// The ranks of a communicator that the program made itself. Collective.
    ///
    /// It is a communicator of the `mpi` crate, version 0.8. The program starts and finalizes MPI.
    /// Communication from a thread that its threading level does not allow is an error. From here on a
    /// panic ends the job.
    ///
    /// # Panics
    /// If this thread may not call MPI, or MPI has been finalized.
    #[cfg(feature = "mpi")]
    pub fn from_mpi(communicator: &impl mpi::topology::Communicator) -> Self {
        super::mpi::abort_on_panic();
        super::mpi::adopt(communicator).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The ranks of a communicator of a program in any language, by the integer that stands for it in Fortran.
    /// `MPI_Comm_c2f` gives that in C. Collective.
    ///
    /// The program starts and finalizes MPI, and no hook for panics is installed. MPI itself ends the job if the
    /// integer is no communicator's.
    ///
    /// # Errors
    /// If the `mpi` feature is off, MPI is not running, or the communicator is null or joins two groups.
    pub fn from_fortran_handle(handle: i32) -> Result<Self> {
        #[cfg(feature = "mpi")]
        return super::mpi::adopt_handle(handle);
        #[cfg(not(feature = "mpi"))]
        Err(Error::Unavailable(format!(
            "this build cannot use the MPI communicator {handle}: build it with `--features mpi`"
        )))
    }
}

#[cfg(feature = "mpi")]
fn mpi_world(launch: &Launcher) -> Result<Option<Communicator>> {
    if launch.is_independent || !(launch.offers_mpi() || mpi::environment::is_initialized()) {
        return Ok(None);
    }
    let world = super::mpi::world()?;
    if world.size() == 1 {
        launch.require_alone(
            "MPI has not joined them: start it with the `mpirun` of the MPI library that it was built \
             with, or with `srun --mpi=pmix`",
        )?;
    }
    Ok(Some(world))
}

#[cfg(not(feature = "mpi"))]
fn mpi_world(launch: &Launcher) -> Result<Option<Communicator>> {
    let cure = "it was built without MPI: build it with `--features mpi`";
    launch.require_alone_without_mpi(cure).map(|()| None)
}

/// Runs `program` once on each of `ranks` ranks, and returns the results of this process's ranks.
///
/// The ranks are threads, and [`Communicator::world`] finds them. In an MPI job the processes are the
/// ranks, so `ranks` must be 1 or their number.
///
/// ```
/// let totals = alfven::run_ranks(3, |world| {
///     let mut total = [world.rank() as f64];
///     world.sum(&mut total)?;
///     Ok::<_, alfven::Error>(total[0])
/// })?;
/// assert_eq!(totals, [3.0, 3.0, 3.0]);
/// # Ok::<_, alfven::Error>(())
/// ```
///
/// # Errors
/// An error or a panic on one rank stops the others, and the first is passed on. In an MPI job, print
/// the error and exit with a non-zero status: that ends the other processes.
pub fn run_ranks<T: Send, E: Send + From<Error>>(
    ranks: usize,
    program: impl Fn(Communicator) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let world = Communicator::world()?;
    match threads_for(&world, ranks) {
        Ok(Some((job, worlds))) => run_threads(&job, worlds, program),
        Ok(None) => run_in_place(world, program).map(|result| vec![result]),
        Err(refusal) => run_in_place(world, |_| Err(refusal.into())),
    }
}

/// A job of `ranks` threads with the communicator of each, or none if `world` already has the ranks.
pub(super) fn threads_for(
    world: &Communicator,
    ranks: usize,
) -> Result<Option<(Arc<ThreadJob>, Vec<Communicator>)>> {
    let refusal = match world.size() {
        size if ranks == 1 || ranks == size => return Ok(None),
        1 if (1..=MOST_THREAD_RANKS).contains(&ranks) => {
            let job = ThreadJob::new(ranks);
            let communicator = |rank| Communicator {
                fabric: job.fabric(rank),
                seat: world.seat.divided(rank, ranks),
                ..world.clone()
            };
            let communicators = (0..ranks).map(communicator).collect();
            return Ok(Some((job, communicators)));
        }
        1 => format!("one process runs 1 to {MOST_THREAD_RANKS} ranks, not {ranks}"),
        size => format!("{ranks} ranks were asked for, but the job already has {size}"),
    };
    Err(Error::Invalid(refusal))
}

fn run_in_place<T, E>(
    world: Communicator,
    program: impl FnOnce(Communicator) -> Result<T, E>,
) -> Result<T, E> {
    let defers = world.rank() != 0 && !world.is_one_process();
    program(world).inspect_err(|_| {
        FAILED.store(true, Ordering::Relaxed);
        if defers {
            std::thread::sleep(TIME_FOR_RANK_0_TO_REPORT);
        }
    })
}

fn run_threads<T: Send, E: Send + From<Error>>(
    job: &ThreadJob,
    worlds: Vec<Communicator>,
    program: impl Fn(Communicator) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let program = &program;
    let run_rank = move |rank, world: Communicator| {
        THREAD_WORLD.set(Some(world.clone()));
        let outcome = catch_unwind(AssertUnwindSafe(|| program(world)));
        job.end(rank, !matches!(outcome, Ok(Ok(_))));
        outcome
    };
    let mut outcomes: Vec<_> = std::thread::scope(|scope| {
        let start = |(rank, world)| {
            let thread = std::thread::Builder::new().name(format!("rank {rank}"));
            let started = thread
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || run_rank(rank, world));
            started.inspect_err(|_| job.end(rank, true))
        };
        let threads: Vec<_> = worlds.into_iter().enumerate().map(start).collect();
        let outcomes = threads.into_iter().map(|thread| match thread {
            Ok(thread) => thread.join().and_then(|outcome| outcome),
            Err(cause) => Ok(Err(Error::io("cannot start a rank")(cause).into())),
        });
        outcomes.collect()
    });
    outcomes.swap(0, job.first_failure().unwrap_or(0));
    outcomes
        .into_iter()
        .map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
        .collect()
}
