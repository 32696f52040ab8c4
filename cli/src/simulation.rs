//! What `run` and `bench` share: which steps to take, on what, and on how many ranks.

use crate::model::{self, Checked, Loaded};
use crate::{Result, name_and_value, note};
use alfven::__private::{Rehearsal, step::Target};
use alfven::{Communicator, Device, Distribution, Error, ProcessGrid, Run, Transport};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub type Simulation = alfven::Simulation<alfven::__private::Dynamic>;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub model: model::Arguments,
    #[command(flatten)]
    pub steps: Steps,
    #[command(flatten)]
    pub machine: Machine,
    /// The threads of each rank on the CPU [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Machine")]
    threads: Option<NonZeroUsize>,
    /// Force a schedule, such as `direct` or `march` [default: tuned]
    #[arg(long, value_name = "NAME", help_heading = "Machine")]
    pub schedule: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "What to run")]
pub struct Steps {
    /// ComputeSteps or kernels to run once, parted by commas [default: init]
    #[arg(long, value_name = "LIST")]
    init: Vec<String>,
    /// ComputeSteps or kernels to run every step, such as `find_dt,stage(0),stage(1)` [default: step]
    #[arg(long, value_name = "LIST", value_parser = filled_list)]
    step: Vec<String>,
    /// Before each item of the lists, set an input from an output, `time` or `step`
    #[arg(long, value_name = "INPUT=SOURCE", value_parser = name_and_value)]
    feed: Vec<(String, String)>,
    /// The parameter, input or output that holds the time step [default: AC_dt, dt, time_step or timestep]
    #[arg(long, value_name = "NAME")]
    dt: Option<String>,
    /// Fill a field, a profile or an array from a NumPy file; a field has the shape (nz, ny, nx)
    #[arg(long, value_name = "FIELD=FILE.npy", value_parser = name_and_value)]
    load: Vec<(String, String)>,
    /// The seed of the model's random numbers [default: 0, or that of the snapshot]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// An unset shell variable must not make a run whose steps do nothing.
fn filled_list(text: &str) -> std::result::Result<String, &'static str> {
    if text.split(',').all(|item| item.trim().is_empty()) {
        return Err("expected at least one ComputeSteps or kernel");
    }
    Ok(text.to_owned())
}

/// The device and the ranks.
#[derive(Args, Clone)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// What to compute on; each gives the same bits
    #[arg(long, default_value = "auto", value_name = "NAME", value_parser = device())]
    pub backend: Device,
    /// Split the grid into N subdomains in this process; under mpirun each process has one
    #[arg(long, value_name = "N", default_value = "1")]
    pub ranks: NonZeroUsize,
    /// The subdomains along each axis, or `auto`, `pencils` or `slabs`
    #[arg(long, value_name = "X,Y,Z")]
    decompose: Option<ProcessGrid>,
    /// Force the way in which halos travel: `local`, `ipc`, `direct` or `staged`, a list, or `no-NAME`
    #[arg(long, value_name = "NAME")]
    transport: Option<Transport>,
}

fn device() -> impl TypedValueParser<Value = Device> {
    PossibleValuesParser::new(["auto", "cuda", "cpu", "reference"])
        .try_map(|name| name.parse::<Device>())
}

impl Machine {
    pub fn distribution(&self) -> alfven::Result<Distribution> {
        let mut distribution = Distribution::from_env()?;
        distribution.process_grid = self.decompose.unwrap_or(distribution.process_grid);
        distribution.transport = self.transport.unwrap_or(distribution.transport);
        Ok(distribution)
    }

    /// Finds what a run would do, without a device. Unless another back end is named, that is for a GPU.
    pub fn rehearse(&self, run: &Run, loaded: &Loaded) -> Result<Rehearsal> {
        let target = match self.backend {
            Device::Cpu => Target::CPU,
            Device::Reference => Target::REFERENCE,
            _ => Target::GPU,
        };
        let rehearsal = run.rehearse(
            loaded.settings.clone(),
            target,
            self.ranks.get(),
            &self.distribution()?,
        )?;
        rehearsal
            .warnings
            .iter()
            .for_each(|warning| note(format_args!("warning: {warning}")));
        rehearsal
            .notes
            .iter()
            .for_each(|line| note(format_args!("note: {line}")));
        Ok(rehearsal)
    }
}

impl Steps {
    /// A run of these steps, from the snapshot if there is one.
    pub fn run(&self, loaded: &Loaded) -> Run {
        let mut run = Run::new();
        if let Some(snapshot) = &loaded.restart {
            run = run.restart(snapshot.clone());
        }
        if !self.init.is_empty() {
            run = run.init(self.init.join(","));
        }
        if !self.step.is_empty() {
            run = run.step(self.step.join(","));
        }
        if let Some(name) = &self.dt {
            run = run.time_step(name);
        }
        for (input, source) in &self.feed {
            run = run.feed(input, source.trim());
        }
        for (name, file) in &self.load {
            run = run.load(name, at_home(file));
        }
        run
    }
}

/// A shell does not expand the `~` of `NAME=~/file`.
fn at_home(file: &str) -> PathBuf {
    let below_home = file.strip_prefix("~/").zip(std::env::home_dir());
    below_home.map_or_else(|| file.into(), |(rest, home)| home.join(rest))
}

impl Arguments {
    /// Calls `work` on each rank of this process, with its simulation and a run of the chosen steps.
    pub fn on_ranks(
        &self,
        restart: Option<&Path>,
        work: impl Fn(&mut Simulation, Run) -> Result<()> + Sync,
    ) -> Result<()> {
        // An error waits for the ranks to start, so that a job reports it once.
        let loaded = self.model.load(Checked::KernelsThatRun, restart);
        let ranks = alfven::run_ranks(self.machine.ranks.get(), |comm| {
            let own = loaded
                .as_ref()
                .map_err(|error| Error::Invalid(error.to_string()));
            let loaded = comm.agree(own)?;
            if comm.rank() == 0 {
                loaded.warn();
            }
            work(&mut self.build(loaded, &comm)?, self.steps.run(loaded))
        });
        ranks.map(drop)
    }

    fn build(&self, loaded: &Loaded, comm: &Communicator) -> alfven::Result<Simulation> {
        let mut builder = alfven::__private::builder(loaded.settings.model().clone())
            .with_settings(loaded.settings.clone())
            .communicator(comm)
            .distribution(self.machine.distribution()?)
            .device(self.machine.backend);
        if let Some(seed) = self.steps.seed {
            builder = builder.seed(seed);
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.get());
        }
        if let Some(schedule) = &self.schedule {
            builder = builder.schedule(schedule);
        }
        builder.build()
    }
}

/// The vertices of the whole grid along x, y and z.
pub fn grid_size(simulation: &mut Simulation) -> Result<[i32; 3]> {
    Ok(simulation.get(simulation.parameter::<[i32; 3]>("AC_ngrid")?)?)
}

/// Such as `64 x 64 x 64 on cpu (AMD EPYC), 4 ranks`.
pub fn describe(simulation: &mut Simulation) -> Result<String> {
    let ([x, y, z], device) = (grid_size(simulation)?, simulation.device_report()?.name);
    let ranks = match simulation.communicator().size() {
        1 => String::new(),
        ranks => format!(", {ranks} ranks"),
    };
    Ok(format!(
        "{x} x {y} x {z} on {} ({device}){ranks}",
        simulation.device()
    ))
}
