//! The CPU back end: native kernels on the cores of the host.
//!
//! Each kernel is compiled to machine code when it is prepared, by [`alfven_codegen::cpu`]. A launch does not run at
//! once, because a large grid does not fit in the cache. Instead:
//!
//! 1. `queue` holds launches back until something needs their results.
//! 2. `course` divides those launches into *sweeps*. A sweep does several launches on one tile of the grid before it
//!    moves to the next, so that the data stay in the cache.
//! 3. `blocking` chooses the size of the tiles, and `tiles` finds an order that keeps every dependence.
//! 4. `execute` runs that on the threads of the `pool`.
//!
//! `contest` times a few ways to choose the sizes, and keeps the fastest. `docs/cpu.md` has an example.

mod blocking;
mod caches;
mod contest;
mod course;
mod executable;
mod execute;
mod images;
mod interpreted;
mod native;
mod outbox;
mod pool;
mod queue;
mod report;
mod schedule;
mod stage;
mod tiles;
mod touches;

use super::host::{self, CopyLists};
use super::{
    Backend, BoxCopy, Buffer, Conclusion, CopyList, Description, Event, Launch, Prepared, Stream,
    Target,
};
use crate::{DeviceReport, Error, Result};
use alfven_codegen::cpu::{self as codegen, InstructionSet};
use alfven_ir::{Geometry, Routine};
use pool::Pool;
use queue::LaunchQueue;
pub(super) use schedule::Schedule;
use stage::Runnable;
use std::sync::Arc;

/// More threads than this are a mistake.
const MOST_THREADS: usize = 4096;

/// The back end.
pub struct Cpu {
    set: InstructionSet,
    queue: LaunchQueue,
    holds_launches: bool,
    copies: CopyLists,
}

/// The instruction set that `ALFVEN_CPU_VECTORS` names, or else the best.
fn chosen_set() -> Result<InstructionSet> {
    let Some(name) = std::env::var_os("ALFVEN_CPU_VECTORS").filter(|name| !name.is_empty()) else {
        return Ok(InstructionSet::best());
    };
    let sets: Vec<_> = InstructionSet::ALL
        .into_iter()
        .filter(|set| set.is_available())
        .collect();
    sets.iter()
        .copied()
        .find(|set| name.eq_ignore_ascii_case(set.name()))
        .ok_or_else(|| {
            let names: Vec<_> = sets.iter().map(|set| set.name()).collect();
            Error::Invalid(format!(
                "ALFVEN_CPU_VECTORS is {name:?}, but this processor has only {}",
                names.join(", ")
            ))
        })
}

impl Cpu {
    /// Without a number of threads it takes all that the affinity mask and the CPU quota allow.
    pub fn open(threads: Option<usize>, schedule: Option<&str>) -> Result<Self> {
        let threads =
            threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        if !(1..=MOST_THREADS).contains(&threads) {
            return Err(Error::Invalid(format!(
                "{threads} threads were asked for: choose from 1 to {MOST_THREADS}"
            )));
        }
        let schedule = Schedule::parse(schedule.unwrap_or_default())?;
        let set = chosen_set()?;
        if set != InstructionSet::Portable {
            native::require_permission()?;
        }
        Ok(Cpu {
            set,
            queue: LaunchQueue::new(Pool::new(threads)?, schedule),
            holds_launches: false,
            copies: CopyLists::default(),
        })
    }

    /// The same with another instruction set, if the processor has it.
    pub fn with_vectors(self, set: InstructionSet) -> Option<Self> {
        set.is_available().then_some(Cpu { set, ..self })
    }
}

impl Backend for Cpu {
    crate::on_host_memory!(allocate, allocate_staging);

    fn report(&self) -> Result<DeviceReport> {
        Ok(host::memory_report(
            &format!("{} with {}", host::processor_name(), self.set),
            self.queue.pool.threads() as u32,
        ))
    }

    fn upload(&mut self, _: Stream, data: &[u8], to: &Buffer) -> Result<()> {
        self.queue.flush();
        host::upload(data, to);
        Ok(())
    }

    fn download(&mut self, _: Stream, from: &Buffer, data: &mut [u8]) -> Result<()> {
        self.queue.flush();
        host::download(from, data);
        Ok(())
    }

    fn copy(&mut self, _: Stream, from: &Buffer, to: &Buffer) -> Result<()> {
        const PIECE: usize = 1 << 20;
        assert_eq!(from.len(), to.len());
        self.queue.flush();
        self.queue.pool.run(from.len().div_ceil(PIECE), |pieces| {
            for start in pieces.map(|piece| piece * PIECE) {
                let len = PIECE.min(from.len() - start);
                host::copy(&from.slice(start, len), &to.slice(start, len));
            }
        });
        Ok(())
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        Ok(self.copies.prepare(copies, element_bytes))
    }

    fn run_copies(&mut self, _: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        self.queue.flush();
        self.copies.run(list, buffers);
        Ok(())
    }

    fn release_copies(&mut self, list: CopyList) {
        self.copies.release(list);
    }

    fn target(&self) -> Target {
        Target::CPU
    }

    fn hold_launches(&mut self, holds: bool) -> Result<()> {
        self.holds_launches = holds;
        if !holds {
            self.queue.flush();
        }
        Ok(())
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        let mut kernels = native::compile(&self.queue.pool, routines, self.set)?.into_iter();
        let add = |(routine, geometry): &(Arc<Routine>, Geometry)| {
            let runnable = Runnable {
                routine: routine.clone(),
                geometry: *geometry,
                entry_spreads: codegen::entry_spreads(routine),
                kernel: kernels.next(),
            };
            // SAFETY: the kernels come in the order of the routines.
            unsafe { self.queue.add(runnable) }
        };
        Ok(routines.iter().map(add).collect())
    }

    fn launch(&mut self, _: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        if !launch.region.is_empty() {
            self.queue.launch(routine, launch, self.holds_launches);
        }
        Ok(())
    }

    fn tile(&self, _: Prepared) -> [i32; 3] {
        [tiles::X_GRAIN, 1, 1]
    }

    fn is_tuning(&self) -> bool {
        self.queue.has_tuned.take()
    }

    fn describe(&self, prepared: Prepared) -> Description {
        report::describe(&self.queue, prepared, self.set)
    }

    fn conclude(&mut self, _: Stream, conclusions: &[Conclusion]) -> Result<()> {
        self.queue.conclude(conclusions);
        Ok(())
    }

    fn record(&mut self, stream: Stream, _: Event) -> Result<()> {
        self.synchronize(Some(stream))
    }

    fn synchronize(&mut self, _: Option<Stream>) -> Result<()> {
        self.queue.flush();
        Ok(())
    }
}
