//! A *survey* runs steps without a device, to find their plans and all that would stop them.
//!
//! It is what `alfven check` and `alfven emit plan` show, and it lets a run compile its kernels before it starts. A
//! fault on a path that the step may never take is only a *doubt*.

use std::collections::BTreeSet;
use std::fmt::Write;

use alfven_ir::{
    ArrayId, ArrayKind, Footprint, Item, Location, Model, Moment, Scalar, Settings, StepsId,
};

use super::assignments::Assignments;
use super::interpreter::StepInterpreter;
use super::{Errand, Host, Runner};
use crate::plan::PlanText;
use crate::refusal::{Refusal, Result};
use crate::{Batch, Estimate, Fusing, Plan, Planner, State, StepEvent, Stretch};

/// Steps that each run another twice take exponentially many stretches, so a survey stops after this many.
const MOST_NESTED_STEPS: usize = 10_000;
/// Each round finds at least one more parameter that is not set.
const MOST_ROUNDS: usize = 100;

/// What the interpreter has met, in order.
pub(super) enum Trace {
    /// A stretch, and whether the step may never get there.
    Stretch(Stretch, bool),
    Enter(String, Location),
    Leave,
    Wait(ArrayId),
    Errand(Errand),
}

#[derive(Default)]
pub(super) struct Notes {
    pub traces: Vec<Trace>,
    /// Each fault, and whether the step may never get there.
    pub refusals: Vec<(Refusal, bool)>,
    pub assignments: Assignments,
    nested_steps: usize,
}

impl Notes {
    /// Counts one more nested `ComputeSteps`, and says whether that is too many.
    pub fn is_exhausted(&mut self) -> bool {
        self.nested_steps += 1;
        self.nested_steps > MOST_NESTED_STEPS
    }
}

/// One thing that a step does.
pub enum Sight {
    /// The device carries out the plan of a stretch.
    Plan(Box<Plan>, Stretch),
    /// What follows, up to the matching [`Sight::Leave`], is under this condition or in this loop.
    Enter(String, Location),
    /// The end of that condition or loop.
    Leave,
    /// The host waits for an output.
    Wait(ArrayId),
    /// The runtime does what no kernel can.
    Errand(Errand),
}

/// What some `ComputeSteps` will do when they run one after another.
pub struct Survey {
    /// What each `ComputeSteps` does.
    pub sights: Vec<Vec<Sight>>,
    /// The faults that will stop a run.
    pub refusals: Vec<Refusal>,
    /// The faults on paths that a run may never take.
    pub doubts: Vec<Refusal>,
    /// The state after the last of them.
    pub exit: State,
}

impl Survey {
    /// The plans of one `ComputeSteps`.
    pub fn plans(&self, position: usize) -> impl Iterator<Item = &Plan> {
        self.sights[position]
            .iter()
            .filter_map(|sight| match sight {
                Sight::Plan(plan, _) => Some(&**plan),
                _ => None,
            })
    }

    /// The fused plans that are likely to beat the plain ones, if the last `ComputeSteps` runs again and again. Each
    /// comes with the number of runs that it stands for.
    pub fn fusions(&self, planner: &Planner, estimate: Estimate) -> Vec<(Plan, u32)> {
        let stretches = |sights| {
            Vec::from_iter(<[Sight]>::iter(sights).filter_map(|sight| match sight {
                Sight::Plan(plan, stretch) => Some((&plan.exit, stretch)),
                _ => None,
            }))
        };
        let (Fusing::Tuned | Fusing::Forced(_), [.., before, last]) =
            (planner.fusing(), &self.sights[..])
        else {
            return Vec::new();
        };
        let (earlier, mut entry, mut fusions) = (stretches(before), &self.exit, Vec::new());
        for (position, (exit, stretch)) in stretches(last).into_iter().enumerate() {
            let old = earlier
                .get(position)
                .map_or(&[][..], |(_, stretch)| &stretch.values);
            let values = stretch.values.iter().enumerate();
            let varies = Vec::from_iter(values.map(|(nth, value)| old.get(nth) != Some(value)));
            let batch = Batch {
                events: &stretch.events,
                varies: &varies,
                is_followed: last.len() == 1,
            };
            if let Ok([likeliest, .., plain]) = planner.propose(batch, entry, estimate).as_deref()
                && likeliest.seconds < plain.seconds
                && let runs = likeliest.runs_within(2)
                && let Ok(Some(plan)) = planner.plan_fused(batch, runs, likeliest, entry)
            {
                fusions.push((plan, runs));
            }
            entry = exit;
        }
        fusions
    }

    /// What one `ComputeSteps` does, as text.
    pub fn text(&self, position: usize, model: &Model) -> String {
        let (mut text, mut depth) = (String::new(), 1);
        for sight in &self.sights[position] {
            depth -= usize::from(matches!(sight, Sight::Leave));
            let lines = match sight {
                Sight::Plan(plan, _) => PlanText(plan, model).to_string(),
                Sight::Enter(header, at) => format!("{header}, line {}:", at.line),
                Sight::Leave => String::new(),
                Sight::Errand(errand) => errand.text(model),
                Sight::Wait(output) => format!("wait for {}", model[*output].name),
            };
            lines
                .lines()
                .for_each(|line| _ = writeln!(text, "{}{line}", "    ".repeat(depth)));
            depth += usize::from(matches!(sight, Sight::Enter(..)));
        }
        text
    }

    fn note(&mut self, refusal: Refusal, is_in_doubt: bool) {
        let is_same = |other: &Refusal| {
            *other == refusal || (other.unset.is_some() && other.unset == refusal.unset)
        };
        if !is_in_doubt {
            self.doubts.retain(|other| !is_same(other));
        }
        if !self.refusals.iter().chain(&self.doubts).any(is_same) {
            if is_in_doubt {
                &mut self.doubts
            } else {
                &mut self.refusals
            }
            .push(refusal);
        }
    }
}

impl Host {
    /// Surveys `ComputeSteps`, each at its moment, and leaves all as it was. `filled` are the arrays that
    /// have contents other than those of the settings. One that repeats the one before is in doubt, since
    /// there may be no second step.
    pub fn survey(
        &mut self,
        planner: &Planner,
        entry: &State,
        runs: &[(StepsId, Moment)],
        filled: &BTreeSet<ArrayId>,
    ) -> Survey {
        let (real, random, latest, loaded) = (
            self.settings.clone(),
            self.random,
            self.recorder.latest,
            self.recorder.loaded.clone(),
        );
        let mut survey = Survey {
            sights: Vec::new(),
            refusals: Vec::new(),
            doubts: Vec::new(),
            exit: entry.clone(),
        };
        let mut stood_in: Vec<Item> = Vec::new();
        for round in 0..MOST_ROUNDS {
            (survey.sights, survey.exit) = (Vec::new(), entry.clone());
            let mut filled = filled.clone();
            let mut assignments = Assignments::default();
            for (position, &(steps, moment)) in runs.iter().enumerate() {
                let is_repeat = position > 0 && runs[position - 1].0 == steps;
                let assigned = self.assigned_by(steps).into_iter().map(Item::Parameter);
                let assigned = Vec::from_iter(assigned);
                assignments.begin(self.settings.with_dependents(&assigned));
                let mut notes = Notes {
                    assignments,
                    ..Notes::default()
                };
                let outcome =
                    StepInterpreter::new(self, moment, &mut NoDevice, Some(&mut notes)).run(steps);
                assignments = notes.assignments;
                // Only the start of a run is kept from replacing loaded data.
                self.recorder.loaded = None;
                let failure = outcome.err().map(|refusal| (refusal, false));
                for (refusal, is_in_doubt) in notes.refusals.into_iter().chain(failure) {
                    let is_in_doubt = is_in_doubt || is_repeat;
                    let counts = match refusal.unset {
                        // It may have been assigned by the time that the step goes that way.
                        Some(item) => !(is_in_doubt && assigned.contains(&item)),
                        // A value that stands in for a missing one, or the time of a later step, is a guess.
                        None => round == 0 && !is_repeat,
                    };
                    if counts {
                        survey.note(refusal, is_in_doubt);
                    }
                }
                let sights = notes.traces.into_iter().filter_map(|trace| {
                    let trace = match trace {
                        Trace::Stretch(stretch, _) if is_repeat => Trace::Stretch(stretch, true),
                        trace => trace,
                    };
                    look_at(trace, planner, &mut self.settings, &mut filled, &mut survey)
                });
                let sights = sights.collect();
                survey.sights.push(sights);
            }

            (self.settings, self.random, self.recorder.latest) = (real.clone(), random, latest);
            self.recorder.loaded = loaded.clone();
            self.recorder.forget();
            let unset = survey
                .refusals
                .iter()
                .chain(&survey.doubts)
                .filter_map(|refusal| refusal.unset);
            let unset = Vec::from_iter(unset);
            if unset.len() == stood_in.len() {
                break;
            }
            stood_in = unset;
            stood_in
                .iter()
                .for_each(|&item| stand_in(&mut self.settings, item));
        }
        self.settings = real;
        survey
    }
}

/// Gives a missing parameter some value, so that the next one that is missing comes to light.
fn stand_in(settings: &mut Settings, item: Item) {
    let (model, one) = (settings.model().clone(), Scalar::from(1));
    match item {
        Item::Parameter(parameter) => {
            let leaves = model[parameter].ty.leaves().into_iter();
            let ones = Vec::from_iter(leaves.map(|ty| one.convert(ty)));
            let _any_fault_shows_again = settings.give(parameter, &ones);
        }
        Item::Array(array) if model[array].kind == ArrayKind::Parameter => {
            if let Ok(extents) = settings.extents(array) {
                settings.give_array(array, &vec![one; extents.iter().product()]);
            }
        }
        // Only a launch reads it, so it hides no other missing value.
        Item::Array(_) => {}
    }
}

fn look_at(
    trace: Trace,
    planner: &Planner,
    settings: &mut Settings,
    filled: &mut BTreeSet<ArrayId>,
    survey: &mut Survey,
) -> Option<Sight> {
    let (stretch, is_in_doubt) = match trace {
        Trace::Stretch(stretch, is_in_doubt) => (stretch, is_in_doubt),
        Trace::Enter(header, at) => return Some(Sight::Enter(header, at)),
        Trace::Leave => return Some(Sight::Leave),
        Trace::Errand(errand) => return Some(Sight::Errand(errand)),
        Trace::Wait(output) => return Some(Sight::Wait(output)),
    };
    let plans = match planner.plan(&stretch.events, &survey.exit) {
        Ok(plan) => vec![plan],
        Err(_) => plan_apart(&stretch.events, planner, survey, is_in_doubt),
    };
    let model = settings.model().clone();
    for launch in plans.iter().flat_map(Plan::launches) {
        let arrays = Footprint::of(&launch.body).arrays.into_iter();
        for used in arrays.filter(|used| used.array != crate::shifts::LINES) {
            if used.indexed.iter().any(|side| !side.stores.is_empty()) {
                filled.insert(used.array);
            }
            let is_filled = filled.contains(&used.array)
                || (settings.vertex_tables(used.array)).any(|table| filled.contains(&table));
            let outcome = require_contents(settings, used.array, is_filled, || {
                format!("`{}`", launch.name(&model))
            });
            outcome.unwrap_or_else(|refusal| survey.note(refusal, is_in_doubt));
        }
    }
    let plan = plans.into_iter().last()?;
    survey.exit = plan.exit.clone();
    Some(Sight::Plan(Box::new(plan), stretch))
}

/// Plans each call of a stretch that is refused, so that every fault in it is found.
fn plan_apart(
    events: &[StepEvent],
    planner: &Planner,
    survey: &mut Survey,
    is_in_doubt: bool,
) -> Vec<Plan> {
    let (mut conditions, mut plans) = (None, Vec::new());
    for event in events {
        if matches!(event, StepEvent::Under(..)) {
            conditions = Some(event);
        } else if matches!(event, StepEvent::Call(_) | StepEvent::Fill) {
            let alone = Vec::from_iter(conditions.into_iter().chain([event]).cloned());
            match planner.plan(&alone, &survey.exit.stale()) {
                Ok(plan) => plans.push(plan),
                Err(refusal) => survey.note(refusal, is_in_doubt),
            }
        }
    }
    plans
}

/// Refuses an array that a launch would read before anything has filled it.
fn require_contents(
    settings: &mut Settings,
    array: ArrayId,
    is_filled: bool,
    reader: impl Fn() -> String,
) -> Result<()> {
    let model = settings.model().clone();
    if matches!(
        model[array].kind,
        ArrayKind::Profile(_) | ArrayKind::Output { .. }
    ) {
        return Ok(());
    }
    settings.extents(array)?;
    let unset = match settings.contents(array)? {
        _ if is_filled => None,
        Some(contents) => contents.iter().find_map(|element| element.unset),
        None => Some(Item::Array(array)),
    };
    unset.map_or(Ok(()), |item| Err(Refusal::unset(&model, &reader(), item)))
}

/// A survey asks nothing of its runner.
struct NoDevice;

impl Runner for NoDevice {
    type Error = Refusal;

    fn submit(&mut self, _: &Stretch, _: &mut Settings) -> Result<()> {
        unreachable!("a survey keeps its stretches")
    }

    fn drain(&mut self, _: &mut Settings) -> Result<()> {
        unreachable!("a survey keeps its stretches")
    }

    fn fetch(&mut self, _: ArrayId, _: usize, _: &mut Settings) -> Result<Option<Scalar>> {
        unreachable!("a survey guesses outputs")
    }

    fn print(&mut self, _: &str, _: &[Scalar], _: &mut Settings) -> Result<()> {
        unreachable!("a survey prints nothing")
    }

    fn operate(&mut self, _: &Errand, _: &mut Settings) -> Result<()> {
        unreachable!("a survey keeps its errands")
    }

    fn go_round(&mut self, _: Location) -> Result<()> {
        unreachable!("a survey goes through a loop once")
    }
}
