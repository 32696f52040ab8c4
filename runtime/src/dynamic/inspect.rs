//! What can be said of a model or a machine without a simulation: `alfven check`, `emit` and `info`.

use super::Setup;
use super::setup::LoadedModel;
use crate::backend::{self, Request};
use crate::comm::Team;
use crate::ranks_report::RanksReport;
use crate::run::{Rehearsal, offers};
use crate::{Communicator, Device, DeviceReport, Error, Notice, Result, Run};
use alfven_codegen::{ptx, rust};
use alfven_ir::Routine;
use alfven_step::{Target, plan};

/// The GPU whose figures decide which fusions a plan shows: an H100.
const PLANNED_ARCH: u32 = 90;

const NO_CUDA: &str = "\
not in this build: cargo install --path cli --features cuda";
const NO_MPI: &str = "\
not in this build; --ranks N splits a grid within one process. For mpirun, install an
             MPI library and libclang (Debian: libopenmpi-dev libclang-dev), then:
             cargo install --path cli --features mpi";

/// What [`Setup::emit`] prints. The texts are for people, and may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    /// What a step will do: its launches, walls, exchanges and buffers.
    Plan,
    /// One module for NVIDIA GPUs of this architecture, such as 90 for `sm_90`.
    Ptx(u32),
    /// Plain Rust, with a function that computes one vertex.
    Rust,
    /// The intermediate representation.
    Ir,
}

impl Code {
    /// The oldest architecture that [`Code::Ptx`] takes.
    pub const OLDEST_ARCH: u32 = ptx::GpuSpec::OLDEST_ARCH;
}

impl Setup {
    /// Compiles the model, and returns a table of what it offers to run. If the parameters are those of a whole
    /// run, it also finds all that would stop `run` before its first step. It needs no device.
    pub fn check(&self, run: &Run) -> Result<String> {
        let world = self.alone();
        let loaded = self.load(&world)?;
        if let Some(schedule) = &self.choices.schedule {
            backend::check_schedule(self.choices.device, schedule)?;
        }
        let model = loaded.settings.model();
        if self.describes_run() {
            let mut run = loaded.starting(run);
            if !run.has_step(model) {
                let warning = "the model has no `ComputeSteps step`, so a run needs --step; no step has been checked";
                world.tell([Notice::Warning(warning.to_owned())]);
                run = run.step("");
            }
            self.rehearse(&run, &loaded, self.choices.device)?;
        }
        Ok(offers(model))
    }

    /// The code of every kernel. With `is_planned`, it is the code that a step of `run` launches, specialised
    /// and fused. It needs no device.
    pub fn emit(&self, code: Code, run: &Run, is_planned: bool) -> Result<String> {
        let schedule = self.choices.schedule.as_deref().unwrap_or_default();
        let preference: ptx::Preference = schedule.parse().map_err(Error::Invalid)?;
        let loaded = self.load(&self.alone())?;
        let device = match (code, self.choices.device) {
            (Code::Rust, Device::Auto) => Device::Cpu,
            (_, chosen) => chosen,
        };
        let model = loaded.settings.model();
        let arch = match code {
            Code::Ptx(arch) => arch,
            _ => PLANNED_ARCH,
        };
        let rehearse = || {
            // The code is the same whatever the folder holds.
            let rehearsal = self.rehearse(&loaded.starting(run).without_folder(), &loaded, device);
            rehearsal.map(|rehearsal| rehearsal.fused_for(arch, &preference))
        };
        let routines = || -> Result<Vec<(Routine, ptx::GridClass)>> {
            if !is_planned {
                return Ok(ptx::every_kernel(model));
            }
            let rehearsal = rehearse()?;
            let routines = plan::routines(rehearsal.step(), model, &rehearsal.grid).into_iter();
            Ok(routines
                .map(|(routine, geometry)| {
                    (routine, ptx::GridClass::of(&geometry, model.precision))
                })
                .collect())
        };
        Ok(match code {
            Code::Plan => rehearse()?.text(model),
            Code::Ptx(arch @ Code::OLDEST_ARCH..) => ptx::module(&routines()?, arch, &preference),
            Code::Ptx(arch) => {
                return Err(Error::Invalid(format!(
                    "sm_{arch} is older than sm_{}",
                    Code::OLDEST_ARCH
                )));
            }
            Code::Rust => rust::module(&Vec::from_iter(
                routines()?.into_iter().map(|(routine, _)| routine),
            )),
            Code::Ir if is_planned => routines()?
                .iter()
                .map(|(routine, _)| format!("launch {}\n{routine}\n", routine.name))
                .collect(),
            Code::Ir => model.to_string(),
        })
    }

    /// Finds what a run would do. Unless another back end is named, that is for a GPU.
    fn rehearse(&self, run: &Run, loaded: &LoadedModel, device: Device) -> Result<Rehearsal> {
        let target = match device {
            Device::Cpu => Target::CPU,
            Device::Reference => Target::REFERENCE,
            _ => Target::GPU,
        };
        let rehearsal = run.rehearse(
            loaded.settings.clone(),
            target,
            self.choices.ranks(),
            &self.choices.distribution()?,
        )?;
        let warnings = rehearsal.warnings.iter().cloned().map(Notice::Warning);
        self.alone()
            .tell(warnings.chain(rehearsal.notes.iter().cloned().map(Notice::Note)));
        Ok(rehearsal)
    }

    fn alone(&self) -> Communicator {
        Communicator::alone().heard_by(self.sink.clone())
    }

    /// If there are several ranks, a table of where each runs and how fast it reaches its neighbours.
    /// Collective.
    pub fn survey_ranks(&self) -> Result<Option<String>> {
        let (team, mut comms) = Team::new(&self.world()?, self.choices.ranks())?;
        if comms[0].size() == 1 {
            return Ok(None);
        }
        let reports = team.each(&mut comms, |comm| {
            RanksReport::measure(comm, self.choices.device, &self.choices.distribution()?)
        })?;
        Ok(Some(reports[0].to_string()))
    }
}

/// The back ends and the devices of this machine, and what a missing one needs, as text.
pub fn overview() -> String {
    let describe = |found: Result<String>| match found {
        Ok(report) => report.replace('\n', "\n           "),
        Err(cause) => format!("not available: {cause}"),
    };
    let cuda = if cfg!(feature = "cuda") {
        describe(gpus())
    } else {
        NO_CUDA.to_owned()
    };
    let cpu = describe(report(Device::Cpu, 0).map(|(report, _)| report.to_string()));
    let mpi = if cfg!(feature = "mpi") {
        "in this build: start the command with mpirun or srun"
    } else {
        NO_MPI
    };
    format!(
        "alfven {}\n\ncuda         {cuda}\ncpu          {cpu}\nreference    the interpreter, always available\nmpi          {mpi}",
        env!("CARGO_PKG_VERSION")
    )
}

fn gpus() -> Result<String> {
    let (first, count) = report(Device::Cuda, 0)?;
    let others = (1..count).map(|gpu| {
        report(Device::Cuda, gpu)
            .map_or_else(|cause| cause.to_string(), |(report, _)| report.to_string())
    });
    Ok(others.fold(first.to_string(), |all, next| format!("{all}\n  {next}")))
}

/// The report of one device of a kind, and how many there are.
fn report(device: Device, ordinal: usize) -> Result<(DeviceReport, usize)> {
    let count = std::cell::Cell::new(1);
    let choose_gpu = &|visible| {
        count.set(visible);
        ordinal
    };
    let request = Request {
        embedded: "",
        threads: None,
        schedule: None,
        choose_gpu,
    };
    let backend = backend::open(device, &request)?;
    Ok((backend.report()?, count.get()))
}
