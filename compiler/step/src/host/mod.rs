//! The host's side of a step: it runs the loops, conditions and assignments, and records the calls.
//!
//! | Module | Job |
//! |---|---|
//! | `programs`, `forward` | Prepare a `ComputeSteps` when it is first run. |
//! | `interpreter` | Runs it. |
//! | `recorder`, `conditions` | Record its calls in a stretch, with the variants and the walls that hold at the time. |
//! | `operations`, `forcing` | Serve the calls that no kernel can do. |
//! | `survey`, `assignments`, `spell` | Look through a step without a device. |
//! | `loaded` | Protects the data that the user has loaded. |

mod assignments;
mod conditions;
mod forcing;
mod forward;
mod interpreter;
mod loaded;
mod operations;
mod programs;
mod recorder;
mod spell;
mod survey;

use std::collections::BTreeSet;

use alfven_ir::{
    ArrayId, FieldId, Item, KernelId, Known, Location, Moment, ParameterId, ParameterKind, Scalar,
    Settings, Steps, StepsId,
};

use interpreter::{ReusedLists, StepInterpreter};
pub use loaded::Loadable;
pub use operations::Errand;
use programs::Programs;
use recorder::Recorder;
pub use survey::{Sight, Survey};

use crate::Elements;
use crate::refusal::{Refusal, Result};
use crate::walls::Fixed;
use crate::{Drift, Enclosure, Grid, State, StepEvent, Stretch, Target};

/// What carries out the stretches that a [`Host`] records.
pub trait Runner {
    /// An error of the runner, or a refusal by the host.
    type Error: From<Refusal>;

    /// Takes a stretch. It may hold the work back until [`Runner::drain`].
    fn submit(&mut self, stretch: &Stretch, settings: &mut Settings) -> Result<(), Self::Error>;

    /// Queues all work that it has held back.
    fn drain(&mut self, settings: &mut Settings) -> Result<(), Self::Error>;

    /// An element of an output after all the work so far, if there is such an element.
    fn fetch(
        &mut self,
        output: ArrayId,
        element: usize,
        settings: &mut Settings,
    ) -> Result<Option<Scalar>, Self::Error>;

    /// Prints after all the work so far.
    fn print(
        &mut self,
        format: &str,
        arguments: &[Scalar],
        settings: &mut Settings,
    ) -> Result<(), Self::Error>;

    /// Carries out an errand after all the work so far.
    fn operate(&mut self, errand: &Errand, settings: &mut Settings) -> Result<(), Self::Error>;

    /// The loop at this place is about to go round. An error ends the step.
    fn go_round(&mut self, at: Location) -> Result<(), Self::Error>;
}

/// The state of the random numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Randomness {
    /// The user's choice.
    pub seed: u64,
    /// The kernel calls and the draws of steps so far.
    pub calls: u64,
}

impl Randomness {
    /// The key of the next call. The calls of one seed have distinct keys.
    fn key(self) -> i64 {
        const ODD_GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        self.seed
            .wrapping_mul(ODD_GOLDEN_RATIO)
            .wrapping_add(self.calls) as i64
    }
}

/// One rank's host. All ranks must make the same calls, and then record the same events.
pub struct Host {
    /// The values that were given, and the defaults of the rest. Change parameters through [`Host::give`].
    pub settings: Settings,
    /// The state of the random numbers.
    pub random: Randomness,
    /// The parameters that steps have assigned to so far.
    pub assigned: BTreeSet<ParameterId>,
    /// The types in which the fields are stored.
    pub elements: Elements,
    pub(crate) grid: Grid,
    pub(crate) target: Target,
    /// The parameters that decide the size and the layout of the buffers. They cannot change.
    shaping: BTreeSet<ParameterId>,
    programs: Programs,
    recorder: Recorder,
    scratch: ReusedLists,
    /// The conditions of the field that is being solved for.
    enclosure: Enclosure,
    /// The state of the random waves of a forcing.
    waves: Option<Box<forcing::ForcingWaves>>,
}

impl Host {
    /// `settings` are those that made `grid`.
    pub fn new(mut settings: Settings, grid: Grid, target: Target) -> Result<Self> {
        // An array may have been given the wrong number of elements.
        for array in ArrayId::all(settings.model()) {
            if settings.is_given(Item::Array(array)) {
                settings.contents(array)?;
            }
        }
        settings.require_as_compiled()?;
        (0..3).try_for_each(|axis| settings.check_vertices(axis).map(drop))?;
        Ok(Host {
            elements: Elements::of(&mut settings),
            shaping: crate::grid::shaping(&settings),
            programs: Programs::new(settings.model()),
            recorder: Recorder::new(&settings, grid)?,
            random: Randomness::default(),
            assigned: BTreeSet::new(),
            scratch: ReusedLists::default(),
            enclosure: Enclosure::default(),
            waves: None,
            settings,
            grid,
            target,
        })
    }

    pub(crate) fn fixed(&self) -> &Fixed {
        &self.recorder.fixed
    }

    /// The grid, and this rank's part of it.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Adds a `ComputeSteps` to those of the model.
    pub fn add_steps(&mut self, steps: Steps) -> StepsId {
        self.programs.add(steps)
    }

    /// The parameters that a `ComputeSteps`, or one that it runs, may assign.
    pub fn assigned_by(&self, steps: StepsId) -> BTreeSet<ParameterId> {
        self.programs.assigned_by(steps)
    }

    /// Sets a parameter for the calls that follow. All ranks must give the same value.
    pub fn give(&mut self, parameter: ParameterId, values: &[Scalar]) -> Result<()> {
        give(&mut self.settings, &self.shaping, parameter, values)
    }

    /// Runs a `ComputeSteps` once, and returns the first result of its body if it has one. The key of the
    /// random numbers is not taken from `moment`.
    ///
    /// After an error, the calls since the last stretch have not been made.
    pub fn run<R: Runner>(
        &mut self,
        steps: StepsId,
        moment: Moment,
        runner: &mut R,
    ) -> Result<Option<Scalar>, R::Error> {
        StepInterpreter::new(self, moment, runner, None).run(steps)
    }

    /// Launches a kernel for a host program. It refreshes no ghost and swaps nothing.
    pub fn launch<R: Runner>(
        &mut self,
        kernel: KernelId,
        arguments: &[Known],
        moment: Moment,
        runner: &mut R,
    ) -> Result<(), R::Error> {
        let moment = Moment {
            random_key: self.random.key(),
            ..moment
        };
        self.recorder
            .by_hand(&mut self.settings, kernel, arguments, moment)
            .inspect_err(|_| self.recorder.discard())?;
        self.recorder
            .cut(|stretch| runner.submit(stretch, &mut self.settings))?;
        self.random.calls = self.random.calls.wrapping_add(1);
        Ok(())
    }

    /// Tells the planner, as events, what a host program does to fields and arrays without a kernel.
    pub fn tell<R: Runner>(
        &mut self,
        events: impl IntoIterator<Item = StepEvent>,
        moment: Moment,
        runner: &mut R,
    ) -> Result<(), R::Error> {
        for event in events {
            if matches!(event, StepEvent::Look(_) | StepEvent::Index(_)) {
                self.recorder
                    .recall_conditions(&mut self.settings, moment)
                    .inspect_err(|_| self.recorder.discard())?;
            }
            self.recorder.push(event);
        }
        self.recorder
            .cut(|stretch| runner.submit(stretch, &mut self.settings))
    }

    /// Until [`Host::release_loaded`], keeps calls from overwriting these data before any has read them.
    pub fn keep_loaded(&mut self, loaded: Vec<Loadable>) {
        self.recorder.loaded = Some(loaded::LoadedData::new(loaded));
    }

    /// Ends what [`Host::keep_loaded`] began, and warns of data that may not agree with what was loaded.
    pub fn release_loaded(&mut self) -> Vec<String> {
        self.recorder
            .loaded
            .take()
            .map(|loaded| loaded.notes)
            .unwrap_or_default()
    }

    /// The warnings since this was last asked.
    pub fn take_warnings(&mut self) -> impl Iterator<Item = String> {
        self.recorder.take_warnings()
    }

    /// The walls that would change a field as it now stands, each with the arguments of its code.
    pub fn drifts(&mut self, state: &State, moment: Moment) -> Result<Vec<(Drift, Vec<Scalar>)>> {
        let (Some(walls), model) = (&state.walls, self.settings.model().clone()) else {
            return Ok(Vec::new());
        };
        let is_stale = |field: &FieldId| {
            state.fields[field.index()].ghosts.applied == crate::walls::ConditionSet::None
                && model[*field].communicated
        };
        let mut measures = Vec::new();
        for drift in FieldId::all(&model)
            .filter(is_stale)
            .flat_map(|field| walls.drifts(field))
        {
            let (mut slots, occasion) = (
                Vec::new(),
                alfven_ir::Occasion {
                    moment,
                    ..Default::default()
                },
            );
            self.settings.evaluate(
                &alfven_ir::passes::hoist(&drift.body).host,
                &occasion,
                &mut slots,
            )?;
            measures.push((drift, slots.iter().map(|slot| slot.scalar).collect()));
        }
        Ok(measures)
    }
}

/// Sets a parameter, unless that would change what is fixed for a simulation.
fn give(
    settings: &mut Settings,
    shaping: &BTreeSet<ParameterId>,
    parameter: ParameterId,
    values: &[Scalar],
) -> Result<()> {
    let reason = match settings.model()[parameter].kind {
        _ if shaping.contains(&parameter) => "shapes the grid",
        ParameterKind::RunConstant => "is a `run_const`",
        _ => return Ok(settings.give(parameter, values)?),
    };
    let is_same = |(old, new): (&Known, &Scalar)| {
        old.unset.is_none() && old.scalar == new.convert(old.scalar.ty())
    };
    if settings
        .value(parameter)
        .is_ok_and(|old| old.iter().zip(values).all(is_same))
    {
        return Ok(());
    }
    let name = Item::Parameter(parameter).name(settings.model());
    Err(Refusal::new(format!(
        "`{name}` {reason}, so it must be set before the simulation is built"
    )))
}
