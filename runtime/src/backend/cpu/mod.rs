//! The CPU back end: native kernels on the cores of the host.
//!
//! Each kernel is compiled to machine code when it is prepared, by [`alfven_codegen::cpu`].

mod blocking;
mod executable;
mod execute;
mod images;
mod interpreted;
mod native;
mod outbox;
mod pool;
mod tiles;

use super::host::{self, CopyLists};
use super::{Backend, BoxCopy, Buffer, CopyList, Description, Launch, Prepared, Stream, Target};
use crate::{DeviceReport, Error, Result};
use alfven_codegen::cpu::{self as codegen, InstructionSet, Spread};
use alfven_ir::{Box3, Geometry, Routine};
pub(super) use blocking::Schedule;
use blocking::Traffic;
use execute::Runnable;
use native::Kernel;
use pool::Pool;
use std::sync::Arc;
use tiles::{Blocks, Sweep};

/// More threads than this are a mistake.
const MOST_THREADS: usize = 4096;
/// A thread is worth waking for about this many operations on vertices.
const WORK_PER_THREAD: usize = 200_000;

/// The back end.
pub struct Cpu {
    set: InstructionSet,
    pool: Pool,
    schedule: Schedule,
    cache_bytes: usize,
    routines: Vec<Ready>,
    copies: CopyLists,
}

struct Ready {
    routine: Arc<Routine>,
    geometry: Geometry,
    /// None if it is interpreted.
    kernel: Option<Kernel>,
    traffic: Traffic,
    entry_spreads: Vec<Spread>,
    /// The blocks of the launch with the most calls so far.
    largest: Option<Blocks>,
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
            pool: Pool::new(threads)?,
            schedule,
            cache_bytes: blocking::cache_bytes(),
            routines: Vec::new(),
            copies: CopyLists::default(),
        })
    }

    /// The same with another instruction set, if the processor has it.
    pub fn with_vectors(self, set: InstructionSet) -> Option<Self> {
        set.is_available().then_some(Cpu { set, ..self })
    }

    /// How to run up to `at_most` calls on a region that is not empty.
    fn plan(&self, ready: &Ready, region: Box3, at_most: u64) -> ([i32; 3], Blocks) {
        let (size, traffic) = (region.size(), &ready.traffic);
        let work = region
            .volume()
            .saturating_mul(ready.routine.body.insts.len());
        let cells = tiles::cells(
            size,
            traffic.reach,
            (work / WORK_PER_THREAD).clamp(1, self.pool.threads()),
        );
        let at_most = tiles::most_calls(size, traffic.reach, cells)
            .min(at_most.try_into().unwrap_or(i32::MAX));
        let fused = traffic.fused(self.schedule, size, self.cache_bytes, at_most);
        (
            cells,
            fused.unwrap_or_else(|| traffic.single(self.schedule, size, self.cache_bytes)),
        )
    }

    fn run(&mut self, prepared: Prepared, launch: &Launch, at_most: u64) -> u64 {
        let ready = &self.routines[prepared.0];
        let (routine, geometry) = (&*ready.routine, &ready.geometry);
        if launch.region.is_empty() {
            return 1;
        }
        let (cells, blocks) = self.plan(ready, launch.region, at_most);
        let sweep = Sweep::new(launch.region, ready.traffic.reach, cells, blocks);
        let runnable = Runnable {
            routine,
            geometry,
            entry_spreads: &ready.entry_spreads,
            kernel: ready.kernel.as_ref(),
        };
        // SAFETY: `prepare` made the kernel for this routine and layout.
        unsafe { runnable.run(&self.pool, launch, &sweep) };
        let largest = &mut self.routines[prepared.0].largest;
        *largest = Some(
            largest
                .filter(|largest| largest.calls >= blocks.calls)
                .unwrap_or(blocks),
        );
        blocks.calls as u64
    }
}

fn processor_name() -> String {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = text
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or("CPU", |(_, name)| name.trim()).to_owned()
}

impl Backend for Cpu {
    crate::on_host_memory!(allocate, allocate_staging, upload, download, conclude);

    fn report(&self) -> Result<DeviceReport> {
        Ok(host::memory_report(
            &format!("{} with {}", processor_name(), self.set),
            self.pool.threads() as u32,
        ))
    }

    fn copy(&mut self, _: Stream, from: &Buffer, to: &Buffer) -> Result<()> {
        const PIECE: usize = 1 << 20;
        assert_eq!(from.len(), to.len());
        self.pool.run(from.len().div_ceil(PIECE), |pieces| {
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
        self.copies.run(list, buffers);
        Ok(())
    }

    fn release_copies(&mut self, list: CopyList) {
        self.copies.release(list);
    }

    fn target(&self) -> Target {
        Target::CPU
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        let first = self.routines.len();
        let mut kernels = native::compile(&self.pool, routines, self.set)?.into_iter();
        for (routine, geometry) in routines {
            self.routines.push(Ready {
                routine: routine.clone(),
                geometry: *geometry,
                kernel: kernels.next(),
                traffic: Traffic::new(routine, geometry),
                entry_spreads: codegen::entry_spreads(routine),
                largest: None,
            });
        }
        Ok((first..self.routines.len()).map(Prepared).collect())
    }

    fn launch(&mut self, _: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        self.run(routine, launch, 1);
        Ok(())
    }

    fn launch_repeatedly(
        &mut self,
        _: Stream,
        prepared: Prepared,
        launch: &Launch,
        at_most: u64,
    ) -> Result<u64> {
        let Ready {
            routine, geometry, ..
        } = &self.routines[prepared.0];
        let writes = routine
            .footprint
            .fields
            .iter()
            .filter(|field| field.write.is_some());
        // Whether a field swaps although its write is switched off is for the caller to say.
        let is_plain = execute::written_fields(routine, launch).len() == writes.count()
            && launch.region == geometry.layout.interior_box();
        Ok(self.run(prepared, launch, if is_plain { at_most } else { 1 }))
    }

    fn tile(&self, _: Prepared) -> [i32; 3] {
        [16, 1, 1]
    }

    fn describe(&self, prepared: Prepared) -> Description {
        let ready = &self.routines[prepared.0];
        let interior = ready.geometry.layout.interior_box();
        let blocks = ready
            .largest
            .unwrap_or_else(|| self.plan(ready, interior, 1).1);
        let Blocks {
            width,
            height,
            calls,
        } = blocks;
        let name = if self.schedule == Schedule::Direct {
            "direct".to_owned()
        } else {
            format!("march:rows={height},fuse={calls}")
        };
        let reason = match self.schedule {
            Schedule::Free => format!(
                "such strips fit {} KiB of cache and move {:.1} reals for each vertex",
                self.cache_bytes >> 10,
                ready.traffic.reals_moved(blocks)
            ),
            _ => "it was asked for".to_owned(),
        };
        let program = ready.kernel.as_ref().map(|kernel| &kernel.program);
        Description {
            schedule: format!("{name}, rows of {width}, {}", self.set),
            reason,
            fused_calls: calls as u32,
            registers: program.map(|program| program.registers as u32),
            spilled_bytes: program.map(|program| program.spilled_bytes as u32),
        }
    }
}
