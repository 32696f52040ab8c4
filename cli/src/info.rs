//! `alfven info`.

use crate::simulation::Machine;
use crate::{Result, print};
use alfven::__private::Survey;
use alfven::__private::backend::{self, Request};
use alfven::{Device, DeviceReport};
use clap::Args;

const NO_CUDA: &str = "\
not in this build. It needs an NVIDIA driver, and a CUDA toolkit to link against:
             cargo install --path cli --features cuda";
const NO_MPI: &str = "\
not in this build; --ranks N splits a grid within one process. For mpirun, install an
             MPI library and libclang (Debian: libopenmpi-dev libclang-dev), then:
             cargo install --path cli --features mpi";

/// Show the back ends and devices, and what a missing one needs
#[derive(Args)]
#[command(
    after_help = "Examples:\n  alfven info\n  mpirun -n 8 alfven info    also the ranks, and the speed between neighbours"
)]
pub struct Arguments {
    #[command(flatten)]
    machine: Machine,
}

pub fn info(Arguments { machine }: &Arguments) -> Result<()> {
    let ranks = alfven::run_ranks(machine.ranks.get(), |comm| {
        if comm.rank() == 0 {
            print(overview())?;
        }
        if comm.size() > 1 {
            let survey = Survey::measure(&comm, machine.backend, &machine.distribution()?)?;
            if comm.rank() == 0 {
                print(format_args!("\n{survey}"))?;
            }
        }
        Ok(())
    });
    ranks.map(drop)
}

fn overview() -> String {
    let describe = |found: alfven::Result<String>| match found {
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

fn gpus() -> alfven::Result<String> {
    let (first, count) = report(Device::Cuda, 0)?;
    let others = (1..count).map(|gpu| {
        report(Device::Cuda, gpu)
            .map_or_else(|cause| cause.to_string(), |(report, _)| report.to_string())
    });
    Ok(others.fold(first.to_string(), |all, next| format!("{all}\n  {next}")))
}

/// The report of one device of a kind, and how many there are.
fn report(device: Device, ordinal: usize) -> alfven::Result<(DeviceReport, usize)> {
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
