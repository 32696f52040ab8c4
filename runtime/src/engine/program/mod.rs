//! The host's side of a launch: which routine runs, and with which slots.
//!
//! A [`Program`] is a kernel in one role, with a [`Variant`] for each set of decisions met so far. An
//! [`Invocation`] is one place from which it is launched. It remembers its variant and slots, and
//! computes them again only after something that they read has changed.

mod invocation;
mod variant;

pub(super) use invocation::{Invocation, Moment};
pub(super) use variant::{Code, Variant};

use super::Grid;
use super::grid::LOCAL_PARAMETERS;
use crate::{Communicator, Result};
use alfven_ir::derive::{self, Derivation, Role};
use alfven_ir::{
    Box3, Call, Item, KernelId, Known, Occasion, ParameterId, Routine, Scalar, Settings, Source,
};
use std::collections::HashMap;
use std::sync::Arc;
use variant::{Inputs, indexed_fields, written_apart};

/// Beyond this many variants a kernel runs unspecialised, rather than be compiled without end.
const MOST_COMPILED_VARIANTS: usize = 32;

/// Beyond this many, variants are not remembered either.
pub(super) const MOST_KEPT_VARIANTS: usize = 256;

struct Program {
    kernel: KernelId,
    role: Role,
    /// Whether the arguments differ between ranks.
    local_arguments: bool,
    derivation: Derivation,
    variants: HashMap<Vec<Scalar>, Arc<Variant>>,
    generic: Option<Arc<Code>>,
    /// Whether the code depends on a decision, given all decisions. Known only for unset ones.
    matters: HashMap<(Vec<Scalar>, usize), bool>,
}

/// The settings, and the programs that have been derived.
pub(super) struct Host {
    pub settings: Settings,
    programs: Vec<Program>,
    /// The axes without ghosts.
    flat: [bool; 3],
    /// The settings that differ between ranks, sorted.
    local: Vec<Item>,
    /// The unset switches that have been reported. Only rank 0 reports any.
    reported: Option<Vec<ParameterId>>,
    /// Scratch.
    results: Vec<Known>,
    decisions: Vec<Scalar>,
}

impl Host {
    pub fn new(settings: Settings, grid: &Grid, comm: &Communicator) -> Self {
        let names = LOCAL_PARAMETERS.iter().filter(|_| comm.size() > 1);
        let local = names.filter_map(|name| ParameterId::named(settings.model(), name));
        Host {
            local: settings.with_dependents(&local.map(Item::Parameter).collect::<Vec<_>>()),
            flat: grid.ghosts().map(|layers| layers == 0),
            reported: (comm.rank() == 0).then(Vec::new),
            programs: Vec::new(),
            results: Vec::new(),
            decisions: Vec::new(),
            settings,
        }
    }

    /// Whether a setting differs between ranks.
    fn is_local(&self, item: Item) -> bool {
        self.local.binary_search(&item).is_ok()
    }

    /// A call of the model on a local box.
    pub fn invocation(&mut self, call: &Call, role: Role, region: Box3) -> Invocation {
        let inputs = Inputs::of(&[&call.arguments]);
        let local_arguments = inputs.items.iter().any(|&item| self.is_local(item));
        let arguments = Some((call.arguments.clone(), inputs));
        Invocation {
            arguments,
            region,
            ..self.blank(call.kernel, role, local_arguments)
        }
    }

    /// A kernel that waits for [`Invocation::aim`].
    pub fn bare_invocation(&mut self, kernel: KernelId) -> Invocation {
        self.blank(kernel, Role::Interior, false)
    }

    fn blank(&mut self, kernel: KernelId, role: Role, local_arguments: bool) -> Invocation {
        Invocation {
            kernel,
            normal: if let Role::Condition { normal, .. } = role {
                normal
            } else {
                [0; 3]
            },
            program: self.program(kernel, role, local_arguments),
            arguments: None,
            argument_values: Vec::new(),
            region: Box3::default(),
            governs: Vec::new(),
            valid_for: None,
            variant: None,
            slots: Vec::new(),
            exact_slots: Vec::new(),
            complaint: None,
        }
    }

    fn program(&mut self, kernel: KernelId, role: Role, local_arguments: bool) -> usize {
        let is_it = |program: &Program| {
            (program.kernel, &program.role, program.local_arguments)
                == (kernel, &role, local_arguments)
        };
        if let Some(found) = self.programs.iter().position(is_it) {
            return found;
        }
        let varies = |source| match source {
            Source::Parameter(parameter, _) => self.is_local(Item::Parameter(parameter)),
            Source::Argument(_) => local_arguments,
            _ => false,
        };
        let derivation = Derivation::new(self.settings.model(), kernel, &role, self.flat, varies);
        self.programs.push(Program {
            kernel,
            role,
            local_arguments,
            derivation,
            variants: HashMap::new(),
            generic: None,
            matters: HashMap::new(),
        });
        self.programs.len() - 1
    }

    /// Brings an invocation's variant and slots up to date.
    pub fn update(&mut self, invocation: &mut Invocation, moment: Moment) -> Result<()> {
        let is_valid = invocation.valid_for.take().is_some_and(|(epoch, then)| {
            !invocation.reads(|inputs| {
                (inputs.random_key && then.random_key != moment.random_key)
                    || (inputs.iteration && then.iteration != moment.iteration)
                    || self.settings.changed_since(&inputs.items, epoch)
            })
        });
        if !is_valid {
            self.compute(invocation, moment)?;
        }
        invocation.valid_for = Some((self.settings.epoch(), moment));
        Ok(())
    }

    fn compute(&mut self, invocation: &mut Invocation, moment: Moment) -> Result<()> {
        if let Some((body, _)) = &invocation.arguments {
            let occasion = Occasion {
                iteration: moment.iteration,
                ..Occasion::default()
            };
            self.settings
                .evaluate(body, &occasion, &mut invocation.argument_values)?;
        }
        let unset_decision = self.decide(invocation, moment)?;
        let variant = match invocation.variant.take() {
            Some(variant) if variant.decisions == self.decisions => variant,
            _ => self.variant(invocation.program),
        };
        invocation.variant = Some(variant.clone());
        self.settings.evaluate(
            &variant.exact.host,
            &invocation.occasion(moment),
            &mut self.results,
        )?;
        let unset = unset_decision.or(self.results.iter().find_map(|slot| slot.unset));
        fill(&mut invocation.exact_slots, &self.results);
        if !variant.is_specialised() {
            let host = &variant.code.routine.host;
            self.settings
                .evaluate(host, &invocation.occasion(moment), &mut self.results)?;
        }
        fill(&mut invocation.slots, &self.results);
        invocation.complaint = self.complaint(&variant.exact, unset);
        Ok(())
    }

    /// Computes the decisions, and names something unset on which one that matters depends.
    fn decide(&mut self, invocation: &Invocation, moment: Moment) -> Result<Option<Item>> {
        let Program {
            derivation,
            matters,
            ..
        } = &mut self.programs[invocation.program];
        self.settings.evaluate(
            derivation.decisions(),
            &invocation.occasion(moment),
            &mut self.results,
        )?;
        fill(&mut self.decisions, &self.results);
        let mut doubtful = self
            .results
            .iter()
            .enumerate()
            .filter(|(_, decision)| decision.unset.is_some());
        let found = doubtful.find(|&(position, _)| {
            *matters
                .entry((self.decisions.clone(), position))
                .or_insert_with(|| {
                    let (mut other, taken) = (self.decisions.clone(), self.decisions[position]);
                    other[position] = Scalar::from(!taken.as_bool()).convert(taken.ty());
                    derivation.specialise(&other) != derivation.specialise(&self.decisions)
                })
        });
        Ok(found.and_then(|(_, decision)| decision.unset))
    }

    fn variant(&mut self, program: usize) -> Arc<Variant> {
        let program = &mut self.programs[program];
        if let Some(variant) = program.variants.get(&self.decisions) {
            return variant.clone();
        }
        let exact = Arc::new(program.derivation.routine(&self.decisions));
        let twin = program
            .variants
            .values()
            .find(|variant| variant.exact == exact)
            .cloned();
        let (exact, code) = match twin {
            Some(twin) => (twin.exact.clone(), twin.code.clone()),
            None if program.variants.len() < MOST_COMPILED_VARIANTS => {
                (exact.clone(), Code::new(exact))
            }
            None => {
                let generic = || {
                    Code::new(derive::generic(
                        self.settings.model(),
                        program.kernel,
                        &program.role,
                    ))
                };
                (exact, program.generic.get_or_insert_with(generic).clone())
            }
        };
        let variant = Arc::new(Variant {
            decisions: self.decisions.clone(),
            inputs: Inputs::of(&[
                program.derivation.decisions(),
                &exact.host,
                &code.routine.host,
            ]),
            indexed: indexed_fields(&exact.body),
            apart: written_apart(&exact, &code.routine),
            exact,
            code,
        });
        if program.variants.len() < MOST_KEPT_VARIANTS {
            program
                .variants
                .insert(self.decisions.clone(), variant.clone());
        }
        let deciding = Item::read_by(program.derivation.decisions());
        self.report_unset_switches(&deciding, &variant.exact.name);
        variant
    }

    fn report_unset_switches(&mut self, read: &[Item], kernel: &str) {
        let Some(reported) = &mut self.reported else {
            return;
        };
        for &item in read {
            if let Item::Parameter(parameter) = item
                && self.settings.has_unset_switch(parameter)
                && self.settings.model()[parameter].kind != alfven_ir::ParameterKind::Input
                && !reported.contains(&parameter)
            {
                reported.push(parameter);
                let name = item.name(self.settings.model());
                eprintln!(
                    "warning: `{kernel}` reads `{name}`, which is not set and so is false, or its enum's first constant"
                );
            }
        }
    }

    fn complaint(&self, routine: &Routine, unset: Option<Item>) -> Option<String> {
        let model = self.settings.model();
        unset
            .map(|item| unset_message(model, &routine.name, item))
            .or_else(|| {
                let (message, at) = routine.failure.as_ref()?;
                Some(format!(
                    "{}: `{}` cannot run: {message}",
                    model.describe(*at),
                    routine.name
                ))
            })
    }
}

/// Says that a kernel reads something that has no value.
pub(super) fn unset_message(model: &alfven_ir::Model, kernel: &str, item: Item) -> String {
    let origin = match item {
        Item::Parameter(parameter) => &model[parameter].origin,
        Item::Array(array) => &model[array].origin,
    };
    let (name, at) = (item.name(model), model.describe(origin.at));
    format!(
        "`{kernel}` reads `{name}`, which is not set: give it a value, or a default where it is declared ({at})"
    )
}

fn fill(scalars: &mut Vec<Scalar>, results: &[Known]) {
    scalars.clear();
    scalars.extend(results.iter().map(|result| result.scalar));
}
