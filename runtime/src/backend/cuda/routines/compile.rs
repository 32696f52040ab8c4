//! Turns a routine and a schedule into a loaded kernel, on demand or in the background.

use crate::backend::cuda::driver::{Function, Gpu};
use crate::cache::{Cache, CacheKey};
use crate::{Error, Result};
use alfven_codegen::ptx::{self, GpuSpec, GridClass, Program, Schedule, embedded};
use alfven_ir::Routine;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

/// What compiling needs.
pub(super) struct Toolchain {
    pub device: Gpu,
    pub target: GpuSpec,
    pub cache: Cache,
    /// Differs between GPUs and drivers whose code or timings may differ.
    pub identity: String,
}

impl Toolchain {
    pub fn new(device: Gpu) -> Self {
        let limits = device.limits();
        let (major, minor) = limits.compute_capability;
        let target = GpuSpec {
            arch: 10 * major + minor,
            shared_bytes: limits.shared_per_block,
            multiprocessors: limits.multiprocessors,
            megahertz: limits.megahertz,
            doubles_per_cycle: GpuSpec::typical(10 * major + minor).singles_per_cycle()
                / limits.singles_per_double.max(1),
            // A copy reaches about nine tenths of the bus's rate.
            gigabytes_per_second: limits.bus_gigabytes_per_second * 9 / 10,
            cache_bytes: limits.l2_bytes,
        };
        Toolchain {
            target,
            cache: Cache::of_user(),
            identity: format!("{limits:?}"),
            device,
        }
    }
}

/// A kernel that is ready to launch.
pub(super) struct LoadedKernel {
    pub program: Program,
    pub function: Function,
    /// How many blocks a multiprocessor holds.
    pub resident_blocks: u32,
}

/// One way to run a routine.
pub(super) struct Candidate {
    pub schedule: Schedule,
    routine: Arc<Routine>,
    grid: GridClass,
    toolchain: Arc<Toolchain>,
    /// Its code, if that was built into the program.
    pub embedded: Option<Program>,
    is_requested: AtomicBool,
    kernel: OnceLock<Result<LoadedKernel>>,
}

impl Candidate {
    pub fn new(
        toolchain: &Arc<Toolchain>,
        routine: &Arc<Routine>,
        grid: GridClass,
        schedule: Schedule,
        module: &str,
    ) -> Arc<Self> {
        Arc::new(Candidate {
            schedule,
            embedded: (schedule == Schedule::Direct)
                .then(|| embedded::find(module, routine, &grid, &toolchain.target))
                .flatten(),
            routine: routine.clone(),
            grid,
            toolchain: toolchain.clone(),
            is_requested: AtomicBool::new(false),
            kernel: OnceLock::new(),
        })
    }

    /// What the cost model makes of it.
    pub fn expected_seconds(&self) -> f64 {
        ptx::seconds(
            &self.routine,
            &self.grid,
            &self.toolchain.target,
            self.schedule,
        )
        .unwrap_or(f64::NAN)
    }

    /// Whether it has been given to the [`Background`].
    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Relaxed)
    }

    /// Whether [`Candidate::kernel`] returns at once.
    pub fn is_compiled(&self) -> bool {
        self.kernel.get().is_some()
    }

    /// The kernel, which is compiled now if no other thread has done or is doing so.
    pub fn kernel(&self) -> Result<&LoadedKernel> {
        let explain = |cause| {
            Error::Backend(format!(
                "kernel `{}` in the schedule {}: {cause}",
                self.routine.name, self.schedule
            ))
        };
        // Others wait for the outcome, so even a panic must leave one.
        let compile = || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.compile()));
            outcome.unwrap_or_else(|_| {
                Err(Error::Backend(
                    "a bug in Alfven stopped its compiler".to_owned(),
                ))
            })
        };
        self.kernel.get_or_init(compile).as_ref().map_err(explain)
    }

    fn compile(&self) -> Result<LoadedKernel> {
        let Toolchain {
            device,
            target,
            cache,
            identity,
        } = &*self.toolchain;
        let (needed, most) = (
            self.routine.footprint.local_bytes,
            GpuSpec::MOST_LOCAL_BYTES,
        );
        if needed > most {
            return Err(Error::Invalid(format!(
                "its local arrays take {needed} bytes at each vertex, and a GPU allows {most}; \
                 make them smaller, or use the CPU"
            )));
        }
        let emit = || {
            Program::new(
                &self.routine.name,
                &self.routine,
                &self.grid,
                target,
                self.schedule,
            )
        };
        let program = self
            .embedded
            .clone()
            .map_or_else(emit, Ok)
            .map_err(|reason| Error::Invalid(reason.to_owned()))?;
        let ptx = program.module();
        let key = CacheKey::new("cubin", &[identity.as_bytes(), ptx.as_bytes()]);
        let cubin = match cache.get(&key) {
            Some(cubin) => cubin,
            None => device
                .assemble(&ptx)
                .inspect(|cubin| cache.put(&key, cubin))?,
        };
        let function = device.load(&cubin, &program.entry, program.shared_bytes)?;
        let resident_blocks = function.resident_blocks(program.threads(), program.shared_bytes)?;
        Ok(LoadedKernel {
            program,
            function,
            resident_blocks,
        })
    }
}

/// Threads that compile candidates while the GPU works.
#[derive(Default)]
pub(super) struct Background {
    queue: Arc<Mutex<CompileQueue>>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct CompileQueue {
    waiting: VecDeque<Arc<Candidate>>,
    workers: usize,
}

impl Background {
    /// Has a candidate compiled soon. An error stays with the candidate.
    pub fn request(&mut self, candidate: &Arc<Candidate>) {
        if candidate.is_requested.swap(true, Relaxed) {
            return;
        }
        let mut queue = self
            .queue
            .lock()
            .expect("the queue is never held during a panic");
        queue.waiting.push_back(candidate.clone());
        if queue.workers < std::thread::available_parallelism().map_or(1, usize::from) {
            queue.workers += 1;
            let queue = self.queue.clone();
            self.threads.retain(|thread| !thread.is_finished());
            self.threads.push(std::thread::spawn(move || work(&queue)));
        }
    }
}

fn work(queue: &Mutex<CompileQueue>) {
    loop {
        let mut queue = queue
            .lock()
            .expect("the queue is never held during a panic");
        let Some(candidate) = queue.waiting.pop_front() else {
            queue.workers -= 1;
            return;
        };
        drop(queue);
        let _kept_by_the_candidate = candidate.kernel();
    }
}

impl Drop for Background {
    /// The driver must not be compiling when the process ends.
    fn drop(&mut self) {
        if let Ok(mut queue) = self.queue.lock() {
            queue.waiting.clear();
        }
        for thread in self.threads.drain(..) {
            let _already_reported = thread.join();
        }
    }
}
