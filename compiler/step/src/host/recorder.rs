//! Records calls in a stretch, each with the variant and the values that hold at the time.

use std::sync::Arc;

use alfven_ir::{
    ArrayId, Body, BoundsId, Item, KernelId, Known, Model, Moment, Op, ParameterId, Settings,
    Source,
};

use super::conditions::Conditions;
use super::loaded::LoadedData;
use crate::grid::LOCAL_PARAMETERS;
use crate::passes::follows_rays;
use crate::refusal::{Refusal, Result};
use crate::stretch::RecordedCall;
use crate::variant::{LaunchRole, Specialiser, in_role};
use crate::walls::{Fixed, Walls};
use crate::{Grid, Shared, StepEvent, Stretch};

/// A kernel as it is called at some places of a step. It is an index into the recorder's list.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallSite(usize);

struct Called {
    kernel: KernelId,
    /// The code that replaces the kernel's own, if outputs are [forwarded](super::forward) to it.
    code: Option<Body>,
    /// Whether its arguments differ between ranks.
    has_local_arguments: bool,
    /// A specialiser for each role in which the kernel has been needed.
    roles: Vec<(LaunchRole, Specialiser)>,
}

pub(super) struct Recorder {
    model: Arc<Model>,
    pub grid: Grid,
    pub fixed: Fixed,
    /// The settings that differ between ranks, sorted.
    local: Vec<Item>,
    called: Vec<Called>,
    /// By [`BoundsId`], each made when it is first needed. The last is for a `ComputeSteps` that names no `BoundConds`.
    conditions: Vec<Option<Conditions>>,
    stretch: Stretch,
    /// The `BoundConds` that this stretch has last put in force, if it has put any.
    named: Option<Option<BoundsId>>,
    /// The same for any stretch so far.
    pub latest: Option<Option<BoundsId>>,
    /// Whether a `ComputeSteps` has started since the last call.
    begins: bool,
    pub loaded: Option<LoadedData>,
    /// The switches that decided a kernel's code although they are not set. The first `told_switches` have had a
    /// warning.
    unset_switches: Vec<(ParameterId, KernelId)>,
    told_switches: usize,
    warnings: Vec<String>,
}

fn is_among(items: &[Item], source: Source) -> bool {
    matches!(source, Source::Parameter(parameter, _) if items.binary_search(&Item::Parameter(parameter)).is_ok())
}

impl Recorder {
    pub fn new(settings: &Settings, grid: Grid) -> Result<Self> {
        let model = settings.model().clone();
        let names = LOCAL_PARAMETERS.iter().filter(|_| grid.is_split());
        let local = names
            .filter_map(|name| ParameterId::named(&model, name))
            .map(Item::Parameter);
        Ok(Recorder {
            local: settings.with_dependents(&Vec::from_iter(local)),
            fixed: Fixed::new(settings, &grid)?,
            conditions: (0..=model.bounds.len()).map(|_| None).collect(),
            called: Vec::new(),
            stretch: Stretch::default(),
            named: None,
            latest: None,
            begins: false,
            loaded: None,
            unset_switches: Vec::new(),
            told_switches: 0,
            warnings: Vec::new(),
            model,
            grid,
        })
    }

    /// Whether an operation reads a setting that differs between ranks.
    pub fn differs_between_ranks(&self, op: &Op) -> bool {
        match *op {
            Op::Source(source) => is_among(&self.local, source),
            Op::Entry { array, .. } => self.local.binary_search(&Item::Array(array)).is_ok(),
            _ => false,
        }
    }

    pub fn callee(
        &mut self,
        kernel: KernelId,
        code: Option<Body>,
        has_local_arguments: bool,
    ) -> CallSite {
        let is_it = |called: &Called| {
            (called.kernel, &called.code, called.has_local_arguments)
                == (kernel, &code, has_local_arguments)
        };
        CallSite(self.called.iter().position(is_it).unwrap_or_else(|| {
            self.called.push(Called {
                kernel,
                code,
                has_local_arguments,
                roles: Vec::new(),
            });
            self.called.len() - 1
        }))
    }

    /// The position of a callee's specialiser for a role, which is made now if need be.
    fn role(&mut self, callee: CallSite, role: LaunchRole) -> usize {
        let called = &mut self.called[callee.0];
        called
            .roles
            .iter()
            .position(|(other, _)| *other == role)
            .unwrap_or_else(|| {
                let declared = &self.model[called.kernel];
                let flat = self.grid.ghosts().map(|layers| layers == 0);
                let body = in_role(
                    &self.model,
                    called.code.as_ref().unwrap_or(&declared.body),
                    role,
                    flat,
                );
                let varies = |source| match source {
                    Source::Argument(_) => called.has_local_arguments,
                    _ => is_among(&self.local, source),
                };
                let specialiser = Specialiser::new(
                    called.kernel,
                    role,
                    format!("`{}`", declared.name),
                    body,
                    varies,
                );
                called.roles.push((role, specialiser));
                called.roles.len() - 1
            })
    }

    /// Computes what a callee is specialised on.
    pub fn decisions(&mut self, callee: CallSite) -> &Body {
        let position = self.role(callee, LaunchRole::Step);
        self.called[callee.0].roles[position].1.decisions()
    }

    pub fn push(&mut self, event: StepEvent) {
        self.stretch.events.push(event);
    }

    pub fn len(&self) -> usize {
        self.stretch.events.len()
    }

    pub fn set(&mut self, output: ArrayId, element: u32, value: alfven_ir::Scalar) {
        let value = self.stretch.keep(&[value]);
        self.push(StepEvent::Set(output, element, value));
    }

    /// A `ComputeSteps` starts.
    pub fn begin(&mut self) {
        self.begins = true;
    }

    /// Ends the stretch, and hands it on unless it is empty.
    pub fn cut<E>(&mut self, take: impl FnOnce(&Stretch) -> Result<(), E>) -> Result<(), E> {
        let outcome = if self.stretch.events.is_empty() {
            Ok(())
        } else {
            take(&self.stretch)
        };
        self.stretch.clear();
        self.named = None;
        outcome.inspect_err(|_| self.discard())
    }

    /// Drops the stretch. The changes of settings that it recorded will be recorded again.
    pub fn discard(&mut self) {
        self.stretch.clear();
        self.named = None;
        self.conditions
            .iter_mut()
            .flatten()
            .for_each(|conditions| conditions.announced_at = None);
    }

    /// Forgets all that was learnt from settings which no longer hold.
    pub fn forget(&mut self) {
        self.conditions
            .iter_mut()
            .flatten()
            .for_each(Conditions::forget);
        self.called
            .iter_mut()
            .flat_map(|called| &mut called.roles)
            .for_each(|(_, specialiser)| specialiser.forget());
    }

    /// Puts a `BoundConds` in force for the events that follow.
    fn under(
        &mut self,
        settings: &mut Settings,
        bounds: Option<BoundsId>,
        moment: Moment,
    ) -> Result<()> {
        let place = &mut self.conditions[bounds.map_or(self.model.bounds.len(), BoundsId::index)];
        let conditions = match place {
            Some(conditions) => conditions,
            None => place.insert(Conditions::new(bounds, settings, &self.grid, |source| {
                is_among(&self.local, source)
            })?),
        };
        let has_changed = conditions.update(
            settings,
            moment,
            (&self.grid, &self.fixed),
            &mut self.unset_switches,
        )?;
        if has_changed || self.named != Some(bounds) {
            let values = self.stretch.keep(&conditions.values);
            self.stretch
                .events
                .push(StepEvent::Under(conditions.walls().clone(), values));
        }
        let announced_at = conditions.announced_at.replace(settings.epoch());
        if has_changed || announced_at.is_none() {
            let is_news = |item: &&Item| {
                announced_at.is_none_or(|epoch| settings.changed_since(&[**item], epoch))
            };
            self.stretch.events.extend(
                conditions
                    .items
                    .iter()
                    .filter(is_news)
                    .copied()
                    .map(StepEvent::Changed),
            );
        }
        (self.named, self.latest) = (Some(bounds), Some(bounds));
        Ok(())
    }

    fn enter(
        &mut self,
        settings: &mut Settings,
        bounds: Option<BoundsId>,
        moment: Moment,
    ) -> Result<()> {
        self.under(settings, bounds, moment)?;
        if std::mem::take(&mut self.begins) {
            self.push(StepEvent::Begin);
        }
        Ok(())
    }

    /// The walls of these conditions, under the present settings.
    pub fn walls(
        &mut self,
        settings: &mut Settings,
        bounds: Option<BoundsId>,
        moment: Moment,
    ) -> Result<Shared<Walls>> {
        self.under(settings, bounds, moment)?;
        let conditions = &self.conditions[bounds.map_or(self.model.bounds.len(), BoundsId::index)];
        Ok(conditions
            .as_ref()
            .expect("they have just been named")
            .walls()
            .clone())
    }

    /// Puts the latest `BoundConds` in force again, so that ghosts which were left out under it can be filled.
    pub fn recall_conditions(&mut self, settings: &mut Settings, moment: Moment) -> Result<()> {
        self.latest
            .map_or(Ok(()), |bounds| self.under(settings, bounds, moment))
    }

    pub fn fill(
        &mut self,
        settings: &mut Settings,
        bounds: BoundsId,
        moment: Moment,
    ) -> Result<()> {
        self.begin();
        self.enter(settings, Some(bounds), moment)?;
        self.push(StepEvent::Fill);
        Ok(())
    }

    /// Records a call of a step. Its reductions into the profiles that are `stencilled` cover their ghosts.
    pub fn call(
        &mut self,
        settings: &mut Settings,
        (callee, arguments): (CallSite, &[Known]),
        (bounds, stencilled): (Option<BoundsId>, &[ArrayId]),
        moment: Moment,
    ) -> Result<&RecordedCall> {
        let call = self.choose(settings, callee, LaunchRole::Step, arguments, moment)?;
        self.enter(settings, bounds, moment)?;
        let targets = call
            .variant
            .footprint
            .reductions
            .iter()
            .map(|reduction| reduction.target);
        let mut summed: Vec<ArrayId> = targets
            .filter(|target| stencilled.contains(target))
            .collect();
        summed.dedup();
        for profile in summed {
            if follows_rays(&call.variant.body) {
                let kernel = &self.model[call.variant.kernel];
                return Err(Refusal::new(format!(
                    "{}: `{}` follows rays, so it cannot sum into the ghosts of `{}`, which a stencil reads: \
                     reduce in a kernel of its own",
                    self.model.describe(kernel.origin.at),
                    kernel.name,
                    self.model[profile].name
                )));
            }
            let sums = self.choose(
                settings,
                callee,
                LaunchRole::GhostSums(profile),
                arguments,
                moment,
            )?;
            self.push(StepEvent::Call(sums));
        }
        let call = match &mut self.loaded {
            Some(loaded) => loaded.guard(&self.model, call, &mut self.stretch),
            None => call,
        };
        self.push(StepEvent::Call(call));
        let Some(StepEvent::Call(call)) = self.stretch.events.last() else {
            unreachable!("it has just been added")
        };
        Ok(call)
    }

    pub fn by_hand(
        &mut self,
        settings: &mut Settings,
        kernel: KernelId,
        arguments: &[Known],
        moment: Moment,
    ) -> Result<()> {
        let callee = self.callee(kernel, None, false);
        let call = self.choose(settings, callee, LaunchRole::ByHand, arguments, moment)?;
        self.recall_conditions(settings, moment)?;
        self.push(StepEvent::Call(call));
        Ok(())
    }

    fn choose(
        &mut self,
        settings: &mut Settings,
        callee: CallSite,
        role: LaunchRole,
        arguments: &[Known],
        moment: Moment,
    ) -> Result<RecordedCall> {
        let position = self.role(callee, role);
        let (_, specialiser) = &mut self.called[callee.0].roles[position];
        let choice = specialiser.choose(settings, arguments, moment, &mut self.unset_switches)?;
        choice.refusal.clone().map_or(Ok(()), Err)?;
        Ok(RecordedCall {
            variant: choice.variant.clone(),
            values: self.stretch.keep(&choice.values),
        })
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub fn take_warnings(&mut self) -> impl Iterator<Item = String> {
        let told = std::mem::replace(&mut self.told_switches, self.unset_switches.len());
        self.warnings.extend(self.unset_switches[told..].iter().map(|&(parameter, kernel)| {
            let (name, kernel) = (&self.model[parameter].name, &self.model[kernel].name);
            format!("`{kernel}` reads `{name}`, which is not set and so is false, or its enum's first constant")
        }));
        self.warnings.drain(..)
    }
}
