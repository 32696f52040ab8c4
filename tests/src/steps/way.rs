//! The ways in which a model can be run, none of which may change a bit.

use super::dice::Dice;
use super::habits::GpuHabits;
use super::{Interlude, Outcome, State, Subject};
use crate::checks::Verdict;
use crate::simulated::Simulated;
use alfven::__private::{Dynamic, Stepper, builder};
use alfven::{Device, Distribution, Error, ProcessGrid, Result, Run, Simulation, Snapshot};
use alfven_ir::Model;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

const MOST_RANKS: usize = 8;
/// Schedules that fuse all that fits their tiles, which a GPU would not do by itself on a small grid.
const FUSING: [&str; 3] = [
    "march:threads=32x16,fuse=3 march:along=y,threads=64x1,fuse=3",
    "march:threads=16x8,fuse=2 march:along=y,threads=32x1,fuse=2",
    "march:threads=16x8,points=2x2,fuse=4 march:along=y,threads=32x1,points=2x1,fuse=4",
];
/// With these, even a small grid has the CPU interleave the rows of many launches.
const SMALLEST_TILES: &str = "march:columns=1,rows=1,planes=1,fuse=12";

/// A back end.
#[derive(Clone, Copy, Debug)]
pub enum Computer {
    /// One of the product's, with a schedule if one is forced.
    Device(Device, Option<&'static str>),
    /// The interpreter, with the plans of a GPU that has up to this many steps in a launch.
    GpuHabits(u32),
    /// Simulated PTX for a compute capability, in that candidate among those of a schedule.
    Simulated(u32, &'static str, usize),
}

/// What a set of ways puts to the test.
#[derive(Clone, Copy, PartialEq)]
pub enum Tested {
    /// A device. With the CPU goes the interpreter, on several ranks and with the plans of a GPU.
    Device(Device),
    /// The emitted PTX, on the simulator.
    Simulator,
}

impl Tested {
    /// All that a machine with this device can test.
    pub fn all(device: Device) -> Vec<Tested> {
        let mut all = vec![Tested::Device(device), Tested::Device(Device::Cpu)];
        all.dedup();
        all.push(Tested::Simulator);
        all
    }

    /// Its back ends, with the usual one first.
    pub fn computers(self, dice: &Dice) -> [Computer; 3] {
        match self {
            Tested::Device(Device::Cuda) => [
                None,
                Some(dice.pick(&FUSING)),
                Some(dice.pick(&["march", "direct", FUSING[0]])),
            ]
            .map(|it| Computer::Device(Device::Cuda, it)),
            Tested::Device(device) => [
                Computer::Device(device, None),
                Computer::GpuHabits(dice.pick(&[1, 2, 3, 4])),
                dice.pick(&[
                    Way::JUDGE.place.computer,
                    Computer::GpuHabits(0),
                    Computer::GpuHabits(3),
                ]),
            ],
            Tested::Simulator => [
                (dice.pick(&FUSING), 0),
                ("march", dice.below(8)),
                ("direct", 0),
            ]
            .map(|(schedule, rank)| Computer::Simulated(dice.pick(&[75, 80, 90]), schedule, rank)),
        }
    }
}

impl fmt::Display for Tested {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tested::Device(device) => device.fmt(f),
            Tested::Simulator => f.write_str("simulator"),
        }
    }
}

/// Where a run, or a part of it, takes place.
#[derive(Clone, Copy, Debug)]
struct Place {
    computer: Computer,
    threads: usize,
    processes: [usize; 3],
    forced_axes: [bool; 3],
    overlap: bool,
}

/// How a model is run.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    place: Place,
    /// After how many steps a snapshot is taken, and where the run then goes on.
    restart: Option<(u64, Place)>,
    /// Whether it runs as under `alfven run`, and not by `Simulation::advance`.
    is_a_run: bool,
    /// The most steps of one call.
    batch: u64,
    /// Whether the host reads every field with its ghosts between the calls.
    peeks: bool,
}

impl Place {
    const fn alone(computer: Computer) -> Self {
        Place {
            computer,
            threads: 1,
            processes: [1; 3],
            forced_axes: [false; 3],
            overlap: false,
        }
    }

    /// On two ranks or more, whose subdomains may be one vertex thin.
    fn spread(computer: Computer, size: [i32; 3], dice: &Dice) -> Self {
        let processes = dice.until(|| {
            let counts = size.map(|points| dice.pick(&[1, 1, 1, 2, 2, 2, 3, 4, 5, 7]).min(points));
            let counts = counts.map(|count| count as usize);
            (2..=MOST_RANKS)
                .contains(&counts.iter().product())
                .then_some(counts)
        });
        Place {
            processes,
            forced_axes: [(); 3].map(|()| dice.one_in(8)),
            overlap: dice.one_in(2),
            ..Place::alone(computer)
        }
    }

    /// Runs a program on each rank, and returns the result of the first.
    fn host<T: Send>(
        &self,
        subject: &Subject,
        model: &Arc<Model>,
        program: impl Fn(Simulation<Dynamic>) -> Result<T> + Sync,
    ) -> Result<T> {
        let mut distribution = Distribution::default();
        distribution.process_grid = ProcessGrid::Exactly(self.processes);
        (distribution.forced_axes, distribution.overlap) = (self.forced_axes, Some(self.overlap));
        let plain = builder(model.clone())
            .conf_text(&subject.conf)
            .threads(self.threads)
            .distribution(distribution);
        let builder = match self.computer {
            Computer::Device(device, None) => plain.device(device),
            Computer::Device(device, Some(schedule)) => plain.device(device).schedule(schedule),
            Computer::GpuHabits(steps) => {
                plain.custom_backend(move || Box::new(GpuHabits(Default::default(), steps)))
            }
            Computer::Simulated(arch, schedule, candidate) => plain.custom_backend(move || {
                let preference = schedule.parse().expect("the schedule is known");
                Box::new(Simulated::new(arch, preference, candidate))
            }),
        };
        let mut results = alfven::run_ranks(self.processes.iter().product(), |comm| {
            program(builder.clone().communicator(&comm).build()?)
        })?;
        Ok(results.swap_remove(0))
    }
}

impl Way {
    /// The way whose results are right by definition.
    pub const JUDGE: Way = Way::plain(Computer::Device(Device::Reference, None));

    /// On one rank, with all steps in one call.
    pub const fn plain(computer: Computer) -> Self {
        Way {
            place: Place::alone(computer),
            restart: None,
            is_a_run: false,
            batch: u64::MAX,
            peeks: false,
        }
    }

    /// The same on this many ranks along each axis.
    pub fn split(mut self, processes: [usize; 3]) -> Self {
        self.place.processes = processes;
        self
    }

    /// The same until a snapshot after some steps, from which it goes on where `later` runs.
    pub fn restarted(self, steps: u64, later: Way) -> Self {
        Way {
            restart: Some((steps, later.place)),
            is_a_run: true,
            ..self
        }
    }

    /// Two or three ways on one rank, two on several, and one with a restart. The simulator is slow, and gets two in all.
    pub(super) fn assorted(
        subject: &Subject,
        model: &Arc<Model>,
        tested: Tested,
        dice: &Dice,
    ) -> Verdict<Vec<Way>> {
        let size: [i32; 3] = (Way::JUDGE.place).host(subject, model, |mut sim| {
            sim.get(sim.parameter("AC_ngrid")?)
        })?;
        let computers @ [usual, second, _] = tested.computers(dice);
        let anywhere = |computer| match dice.one_in(2) {
            true => Place::spread(computer, size, dice),
            false => Place {
                threads: dice.pick(&[1, 3]),
                forced_axes: [(); 3].map(|()| dice.one_in(6)),
                overlap: dice.one_in(2),
                ..Place::alone(computer)
            },
        };
        let driven = |place| Way {
            place,
            restart: None,
            is_a_run: dice.one_in(2),
            batch: dice.pick(&[1, 2, 3, 5, u64::MAX, u64::MAX]),
            peeks: dice.one_in(4),
        };
        if tested == Tested::Simulator {
            let other = anywhere(dice.pick(&computers));
            return Ok(vec![Way::plain(usual), driven(other)]);
        }
        // A run that writes a snapshot has no interlude.
        let latest = subject.interlude.as_ref().map_or(subject.steps, |it| it.0);
        let mut ways = vec![
            Way::plain(usual),
            Way::plain(second),
            driven(Place::spread(usual, size, dice)),
            driven(Place::spread(dice.pick(&computers[1..]), size, dice)),
            Way {
                restart: Some((
                    dice.within(0..=latest as i32 - 1) as u64,
                    anywhere(dice.pick(&computers)),
                )),
                is_a_run: true,
                ..driven(anywhere(dice.pick(&computers)))
            },
        ];
        if tested == Tested::Device(Device::Cpu) {
            ways.push(Way::plain(Computer::Device(
                Device::Cpu,
                Some(SMALLEST_TILES),
            )));
        }
        Ok(ways)
    }

    /// It fails on a panic, and on any error but a refusal of the model.
    pub(super) fn run(&self, subject: &Subject, model: &Arc<Model>) -> Verdict<Outcome> {
        let folder = tempfile::tempdir()?;
        let whole = || {
            let (mut run, mut place, mut taken) = (Run::new().allow_nan(), self.place, 0);
            if let Some((steps, later)) = self.restart {
                let first = run.clone().steps(steps).out(folder.path());
                place.host(subject, model, |mut sim| first.execute(&mut sim))?;
                (run, place, taken) = (run.restart(Snapshot::open(folder.path())?), later, steps);
            }
            place.host(subject, model, |mut sim| {
                let stepper = match self.is_a_run {
                    true => Some(run.stepper(&mut sim)?),
                    false => sim.run(sim.steps("init")?).map(|()| None)?,
                };
                self.finish(&mut sim, stepper, subject, taken)?;
                State::of(sim, subject, model)
            })
        };
        match catch_unwind(AssertUnwindSafe(whole)).map_err(|_| "it panics")? {
            Ok(state) => Ok(Ok(state)),
            Err(Error::Invalid(refusal)) => Ok(Err(refusal)),
            Err(failure) => Err(failure.into()),
        }
    }

    /// Takes the steps that are left.
    fn finish(
        &self,
        sim: &mut Simulation<Dynamic>,
        mut stepper: Option<Stepper>,
        subject: &Subject,
        mut taken: u64,
    ) -> Result<()> {
        while taken < subject.steps {
            let interlude = subject.interlude.as_ref().filter(|it| it.0 > taken);
            let count = (interlude.map_or(subject.steps, |it| it.0) - taken).min(self.batch);
            match &mut stepper {
                Some(stepper) => stepper.advance(sim, count)?,
                None => sim.advance(sim.steps("step")?, count)?,
            }
            taken += count;
            for (_, field) in sim.fields().into_iter().filter(|_| self.peeks) {
                sim.read_part(field, sim.padded())?;
            }
            match interlude.filter(|it| it.0 == taken).map(|it| &it.1) {
                Some(&Interlude::Set(name, value)) => sim.set(sim.parameter(name)?, value)?,
                Some(Interlude::Halve(name)) => {
                    let field = sim.field(name)?;
                    let halved = sim.read(field)? * 0.5;
                    sim.write(field, &halved)?
                }
                Some(Interlude::Apply(name)) => sim.apply(sim.bounds(name)?)?,
                None => {}
            }
        }
        Ok(())
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let driver = if self.is_a_run { "`Run`" } else { "`advance`" };
        write!(f, "by {driver} on {:?}", self.place)?;
        if let Some((steps, place)) = self.restart {
            write!(f, ",\nrestarted after {steps} steps on {place:?}")?;
        }
        if self.batch != u64::MAX {
            write!(f, ", {} steps at a time", self.batch)?;
        }
        if self.peeks {
            write!(f, ", with a look at the ghosts after each call")?;
        }
        Ok(())
    }
}
