//! A back end that runs the emitted PTX on the simulator, so that whole simulations can.

use crate::sim;
use alfven::__private::backend::{
    self, Backend, BoxCopy, Buffer, CopyList, Description, Launch, Prepared, Stream, host,
};
use alfven::{DeviceReport, Error, Result};
use alfven_codegen::ptx::{
    self, Bindings, Dimensions, GpuSpec, GridClass, Preference, Program, Schedule,
};
use alfven_ir::{Geometry, Routine};
use std::sync::Arc;

/// The most steps in a launch, unless the schedules say otherwise.
const FUSED_STEPS: u32 = 3;

/// A simulated GPU. Its memory, copies and the ends of its reductions are the host's.
pub struct Simulated {
    target: GpuSpec,
    preference: Preference,
    rank: usize,
    embedded: Option<&'static str>,
    routines: Vec<Loaded>,
    copies: host::CopyLists,
}

struct Loaded {
    routine: Arc<Routine>,
    geometry: Geometry,
    /// The chosen schedule, then those to fall back on. The last is direct, if that serves.
    programs: Vec<(Program, sim::Module)>,
}

impl Simulated {
    /// A GPU of a compute capability that runs each routine in its candidate number `rank`,
    /// counting round if it has fewer.
    pub fn new(arch: u32, preference: Preference, rank: usize) -> Self {
        // With few multiprocessors, a block marches through several planes even of a small grid.
        let target = GpuSpec {
            multiprocessors: 2,
            ..GpuSpec::typical(arch)
        };
        Simulated {
            target,
            preference,
            rank,
            embedded: None,
            routines: Vec::new(),
            copies: host::CopyLists::default(),
        }
    }

    /// A GPU that runs only the PTX that was built into a program, and fails where that lacks a routine.
    pub fn embedded(module: &'static str) -> Self {
        Simulated {
            embedded: Some(module),
            ..Simulated::new(90, Preference::Among(vec![Schedule::Direct]), 0)
        }
    }

    fn load(&self, routine: &Arc<Routine>, geometry: Geometry) -> Result<Loaded> {
        let grid = GridClass::of(&geometry, routine.precision);
        let candidates = ptx::candidates(routine, &grid, &self.target, &self.preference);
        let mut schedules = vec![candidates[self.rank % candidates.len()], Schedule::Direct];
        schedules.dedup();
        schedules.truncate(if routine.footprint.is_staged { 1 } else { 2 });
        let mut programs = Vec::new();
        for schedule in schedules {
            let program = match self.embedded {
                Some(module) => ptx::embedded::find(module, routine, &grid, &self.target)
                    .ok_or("it is not built into the program"),
                None => Program::new(&routine.name, routine, &grid, &self.target, schedule),
            };
            let program = program
                .map_err(|cause| failure(schedule, format_args!("`{}`: {cause}", routine.name)))?;
            let module =
                sim::Module::parse(&program.module()).map_err(|cause| failure(schedule, cause))?;
            programs.push((program, module));
        }
        Ok(Loaded {
            routine: routine.clone(),
            geometry,
            programs,
        })
    }
}

fn failure(schedule: Schedule, cause: impl std::fmt::Display) -> Error {
    Error::Backend(format!("{schedule}: {cause}"))
}

impl Loaded {
    /// Runs the first program that suits.
    fn launch(&self, launch: &Launch) -> Result<()> {
        launch.assert_fits(&self.routine, &self.geometry);
        if launch.region.is_empty() {
            return Ok(());
        }
        let suited = self.programs.iter().find_map(|(program, module)| {
            Some((
                program,
                module,
                program.dimensions(&self.geometry.layout, launch.region, 1)?,
            ))
        });
        let (program, module, dimensions) = suited.expect("some schedule covers the box");
        self.simulate(program, module, &dimensions, launch)
    }

    fn simulate(
        &self,
        program: &Program,
        module: &sim::Module,
        dimensions: &Dimensions,
        launch: &Launch,
    ) -> Result<()> {
        let sides = launch.fields.iter().chain(launch.arrays).flatten();
        let mut mirror = Mirror::of(sides.chain(launch.accumulators).copied());
        let at = |buffer: &Buffer| mirror.address(buffer).expect("every buffer is mirrored");
        let bindings = Bindings {
            layout: &self.geometry.layout,
            region: launch.region,
            slots: launch.slots,
            fields: launch.fields.iter().map(|sides| sides.map(at)),
            arrays: launch
                .arrays
                .iter()
                .map(|sides| (sides.map(at), sides[0].len())),
            accumulators: launch
                .accumulators
                .iter()
                .map(|buffer| (at(buffer), buffer.len())),
        };
        let mut args = Vec::new();
        program.pack(bindings, dimensions, &mut args);
        let launch = sim::Launch {
            grid: dimensions.blocks,
            block: dimensions.threads,
            shared_bytes: program.shared_bytes,
            args: &args,
        };
        module
            .run(&program.entry, &launch, &mut mirror.memory)
            .map_err(|cause| failure(program.schedule, cause))?;
        mirror.write_back();
        Ok(())
    }
}

/// Copies of a launch's buffers, and of no others, in the simulator's memory.
#[derive(Default)]
struct Mirror<'a> {
    memory: sim::Memory,
    buffers: Vec<(&'a Buffer, u64)>,
}

impl<'a> Mirror<'a> {
    fn of(buffers: impl Iterator<Item = &'a Buffer>) -> Self {
        let mut mirror = Mirror::default();
        for buffer in buffers {
            if mirror.address(buffer).is_none() {
                let mut bytes = vec![0; buffer.len()];
                host::download(buffer, &mut bytes);
                mirror.buffers.push((buffer, mirror.memory.alloc(bytes)));
            }
        }
        mirror
    }

    fn address(&self, buffer: &Buffer) -> Option<u64> {
        let is_it =
            |known: &Buffer| (known.address(), known.len()) == (buffer.address(), buffer.len());
        self.buffers
            .iter()
            .find(|(known, _)| is_it(known))
            .map(|&(_, address)| address)
    }

    fn write_back(mut self) {
        for (buffer, address) in self.buffers {
            host::upload(
                &self.memory.free(address).expect("it was allocated"),
                buffer,
            );
        }
    }
}

impl Backend for Simulated {
    alfven::on_host_memory!(allocate, allocate_staging, upload, download, copy, conclude);

    fn report(&self) -> Result<DeviceReport> {
        Ok(host::memory_report("PTX simulator", 1))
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

    fn target(&self) -> backend::Target {
        // Times mean nothing here, so all is fused that can be.
        backend::Target::GPU.fusing_up_to(self.preference.fused_steps().or(Some(FUSED_STEPS)))
    }

    fn estimate(&self, routine: &Routine, geometry: &Geometry) -> Option<f64> {
        ptx::estimate(
            routine,
            &GridClass::of(geometry, routine.precision),
            &self.target,
            &self.preference,
        )
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        let first = self.routines.len();
        for (routine, geometry) in routines {
            self.routines.push(self.load(routine, *geometry)?);
        }
        Ok((first..self.routines.len()).map(Prepared).collect())
    }

    fn launch(&mut self, _: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        self.routines[routine.0].launch(launch)
    }

    fn tile(&self, routine: Prepared) -> [i32; 3] {
        self.routines[routine.0].programs[0].0.tile()
    }

    fn describe(&self, routine: Prepared) -> Description {
        let schedule = self.routines[routine.0].programs[0].0.schedule;
        Description {
            schedule: schedule.to_string(),
            reason: "the test chose it".to_owned(),
            fused_calls: 1,
            ..Description::default()
        }
    }
}
