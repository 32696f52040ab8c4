//! Specialises a kernel on what the host knows at a call.
//!
//! A kernel's *decisions* are its conditions on arguments and parameters, and the bounds of its loops. A *variant* is
//! its code for one outcome of those. A variant has no code for the branches that are not taken, so its footprint is
//! exactly what that one call reads and writes.

use alfven_ir::passes::{self, Steering};
use alfven_ir::{
    ArrayId, Binary, Body, Builder, FieldId, Footprint, Item, KernelId, Known, Location, Model,
    Moment, NO_SUCH_FIELD, Occasion, Op, ParameterId, ParameterKind, Place, Scalar, Settings, Side,
    Source, Swap, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::passes::{follows_rays, tap_unchanged};
use crate::refusal::{Refusal, Result};
use crate::{Shared, body_tools};

/// Once a kernel has this many variants, further ones keep their loops. Otherwise a kernel whose bounds change at every
/// call would be compiled without end.
const MOST_UNROLLED_VARIANTS: usize = 32;
/// Beyond this many sets of decisions, the earlier ones are forgotten.
const MOST_KEPT_DECISIONS: usize = 1024;

/// What a kernel is launched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaunchRole {
    /// A call in a step.
    Step,
    /// A host program's launch on a box, which refreshes and swaps nothing.
    ByHand,
    /// A boundary condition at the face with this outward normal.
    Condition([i32; 3]),
    /// Only its reductions into this profile, at ghost vertices.
    GhostSums(ArrayId),
}

/// A kernel in one role, under one set of decisions.
#[derive(Debug)]
pub(crate) struct Variant {
    pub kernel: KernelId,
    pub role: LaunchRole,
    /// The specialised code. It has no `Fail`.
    pub body: Body,
    pub footprint: Footprint,
    /// The values that a stretch holds for a call of it.
    pub sources: Vec<(Source, Type)>,
    /// The fields that it stores to by index, or loads at other vertices.
    pub indexed: Vec<FieldId>,
    /// Whether any rank that had the fields' data would get the same at a vertex as its owner.
    pub is_portable: bool,
}

impl Variant {
    pub fn new(kernel: KernelId, role: LaunchRole, body: Body) -> Self {
        let stored = body.insts.iter().filter_map(|inst| match inst.op {
            Op::Store {
                place: Place::Field(field, ..),
                ..
            } => Some(field),
            _ => None,
        });
        Variant {
            kernel,
            role,
            footprint: Footprint::of(&body),
            sources: body_tools::sources(&body),
            is_portable: false,
            indexed: Vec::from_iter(std::collections::BTreeSet::from_iter(
                stored.chain(loaded_elsewhere(&body)),
            )),
            body,
        }
    }

    /// Whether a guard holds at every vertex.
    pub fn always(&self, guard: Value) -> bool {
        self.body.constant(guard).is_some()
    }

    /// What is swapped after it.
    pub fn swap(&self, model: &Model) -> Swap {
        if self.role == LaunchRole::Step {
            model[self.kernel].swap
        } else {
            Swap::Nothing
        }
    }
}

/// The fields that a body loads by index at other vertices than its own. Some may come twice.
pub(crate) fn loaded_elsewhere(body: &Body) -> impl Iterator<Item = FieldId> {
    let is_here = |index: [Value; 3]| {
        (0..3).all(|axis| body[index[usize::from(axis)]].op == Op::Vertex(axis))
    };
    body.insts.iter().filter_map(move |inst| match inst.op {
        Op::Load(Place::Field(field, _, index)) if !is_here(index) => Some(field),
        _ => None,
    })
}

/// What a set of decisions leads to.
struct Specialised {
    variant: Shared<Variant>,
    /// Computes all that the call really needs of the host, to see whether any of it is unset.
    needs: Body,
    failure: Option<(String, Location)>,
    /// Whether the code depends on the decision at a position. It is known only for unset ones.
    matters: FxHashMap<usize, bool>,
}

/// The variant for one call.
pub(crate) struct Choice {
    pub variant: Shared<Variant>,
    /// The value of each of the variant's sources.
    pub values: Vec<Scalar>,
    pub refusal: Option<Refusal>,
}

/// Makes the variants of a kernel in one role, and picks the one for a call.
pub(crate) struct Specialiser {
    kernel: KernelId,
    role: LaunchRole,
    /// How messages name it.
    title: String,
    body: Body,
    steering: Steering,
    /// What it reads that differs between ranks.
    local: Vec<Source>,
    /// The items that any variant can read.
    pub items: Vec<Item>,
    /// Whether any variant can read something that changes by itself, such as the time.
    pub reads_moment: bool,
    outcomes: FxHashMap<Vec<Scalar>, Specialised>,
    distinct: Vec<Shared<Variant>>,
    /// The latest choice, with the arguments, the epoch of the settings and the moment for which it holds.
    latest: Option<Choice>,
    arguments: Vec<Known>,
    valid_at: Option<(u64, Moment)>,
    /// Kept only so that a call allocates nothing.
    results: Vec<Known>,
    decisions: Vec<Scalar>,
}

/// A kernel's code in a role, before any decision. `flat` names the axes without ghosts.
pub(crate) fn in_role(model: &Model, body: &Body, role: LaunchRole, flat: [bool; 3]) -> Body {
    let mut body = body.clone();
    if flat.contains(&true) {
        body = passes::flatten_axes(&body, flat);
    }
    match role {
        LaunchRole::Step | LaunchRole::ByHand => body,
        LaunchRole::Condition(normal) => passes::rewrite(&body, |b, _, op| match *op {
            Op::Source(Source::Normal(axis)) => Some(b.constant(normal[usize::from(axis)])),
            _ => None,
        }),
        LaunchRole::GhostSums(profile) => {
            let sums = passes::keep_effects(
                &body,
                |op| matches!(op, Op::Reduce { target, .. } if *target == profile),
            );
            // A tap from a ghost vertex could leave the buffer, whereas a load is checked.
            passes::rewrite(&sums, |b, _, op| match *op {
                Op::Tap { field, offset } | Op::Upstream { field, offset, .. }
                    if offset != [0; 3] =>
                {
                    let index = [0, 1, 2].map(|axis| moved(b, axis, offset[usize::from(axis)]));
                    Some(b.load(Place::Field(field, Side::In, index), model.precision.real()))
                }
                _ => None,
            })
        }
    }
}

fn moved(b: &mut Builder, axis: u8, offset: i8) -> Value {
    let (index, step) = (
        b.push(Op::Vertex(axis), Type::Int),
        b.constant(i32::from(offset)),
    );
    b.binary(Binary::Add, index, step)
}

impl Specialiser {
    /// `body` is the kernel's code [in its role](in_role). No decision depends on a source that `varies`
    /// between ranks, which is how all ranks come to the same footprint.
    pub fn new(
        kernel: KernelId,
        role: LaunchRole,
        title: String,
        body: Body,
        varies: impl Fn(Source) -> bool,
    ) -> Self {
        Specialiser {
            kernel,
            role,
            title,
            local: Vec::from_iter(
                body_tools::sources(&body)
                    .into_iter()
                    .map(|(source, _)| source)
                    .filter(|&source| varies(source)),
            ),
            steering: Steering::except(&body, varies),
            items: Item::read_by(&body),
            reads_moment: body_tools::reads(&body, |source| {
                source.is_timed() || source == Source::RandomKey
            }),
            body,
            outcomes: FxHashMap::default(),
            distinct: Vec::new(),
            latest: None,
            arguments: Vec::new(),
            valid_at: None,
            results: Vec::new(),
            decisions: Vec::new(),
        }
    }

    /// Computes the decisions on the host.
    pub fn decisions(&self) -> &Body {
        &self.steering.host
    }

    /// Forgets the latest choice, since it was made from other settings.
    pub fn forget(&mut self) {
        self.valid_at = None;
    }

    /// The variant for a call. Switches that decide it although they are not set go to `unset_switches`.
    pub fn choose(
        &mut self,
        settings: &mut Settings,
        arguments: &[Known],
        moment: Moment,
        unset_switches: &mut Vec<(ParameterId, KernelId)>,
    ) -> Result<&Choice> {
        let holds = self.valid_at.take().is_some_and(|(epoch, then)| {
            self.arguments == arguments
                && (!self.reads_moment || then == moment)
                && !settings.changed_since(&self.items, epoch)
        });
        if !holds {
            self.arguments.clear();
            self.arguments.extend_from_slice(arguments);
            self.choose_anew(
                settings,
                &Occasion {
                    arguments,
                    moment,
                    ..Occasion::default()
                },
                unset_switches,
            )?;
        }
        self.valid_at = Some((settings.epoch(), moment));
        Ok(self.latest.as_ref().expect("a choice has been made"))
    }

    fn choose_anew(
        &mut self,
        settings: &mut Settings,
        occasion: &Occasion,
        unset_switches: &mut Vec<(ParameterId, KernelId)>,
    ) -> Result<()> {
        settings.evaluate(&self.steering.host, occasion, &mut self.results)?;
        self.decisions.clear();
        self.decisions
            .extend(self.results.iter().map(|decision| decision.scalar));
        if !self.outcomes.contains_key(&self.decisions) {
            self.add_outcome(settings.model());
            self.note_unset_switches(settings, unset_switches);
        }
        let mut unset = self.unset_decision();
        let outcome = &self.outcomes[&self.decisions];

        let mut values = self
            .latest
            .take()
            .map(|choice| choice.values)
            .unwrap_or_default();
        values.clear();
        let mut may_lack = !outcome.variant.footprint.arrays.is_empty();
        for &(source, ty) in &outcome.variant.sources {
            let known = settings.read(&Op::Source(source), 0, ty, occasion)?;
            may_lack |= known.unset.is_some();
            values.push(known.scalar);
        }
        if may_lack {
            settings.evaluate(&outcome.needs, occasion, &mut self.results)?;
            unset = unset.or(self.results.iter().find_map(|need| need.unset));
        }

        let model = settings.model();
        let failed = |(message, at): &(String, Location)| {
            Refusal::new(format!(
                "{}: {} cannot run: {message}",
                model.describe(*at),
                self.title
            ))
        };
        let refusal = unset.map(|item| Refusal::unset(model, &self.title, item));
        let refusal = refusal.or_else(|| outcome.failure.as_ref().map(failed));
        self.latest = Some(Choice {
            variant: outcome.variant.clone(),
            values,
            refusal,
        });
        Ok(())
    }

    /// An unset item on which a decision depends, if that decision makes a difference to the code.
    fn unset_decision(&mut self) -> Option<Item> {
        let matters = &mut self.outcomes.get_mut(&self.decisions)?.matters;
        let mut doubtful = self
            .results
            .iter()
            .enumerate()
            .filter(|(_, decision)| decision.unset.is_some());
        // One pass rules out those in code that is switched off, which may be hundreds.
        let still_read = std::cell::LazyCell::new(|| {
            let set = |known: &Known| known.unset.is_none().then_some(known.scalar);
            let decisions = Vec::from_iter(self.results.iter().map(set));
            self.steering.still_read(&self.body, &decisions)
        });
        let (_, decision) = doubtful.find(|&(position, _)| {
            *matters.entry(position).or_insert_with(|| {
                let (mut other, taken) = (self.decisions.clone(), self.decisions[position]);
                other[position] = Scalar::from(!taken.as_bool()).convert(taken.ty());
                still_read[position]
                    && self.steering.specialise(&self.body, &other)
                        != self.steering.specialise(&self.body, &self.decisions)
            })
        })?;
        decision.unset
    }

    fn add_outcome(&mut self, model: &Model) {
        let exact = self.steering.specialise(&self.body, &self.decisions);
        let failure = exact.insts.iter().find_map(|inst| match &inst.op {
            Op::Fail { message, .. } => Some((message.clone(), inst.at)),
            // Only now that its loop is unrolled can the host tell.
            Op::Print { format, guard, .. }
                if exact.constant(*guard).is_some() && format.contains(NO_SUCH_FIELD) =>
            {
                Some((NO_SUCH_FIELD.to_owned(), inst.at))
            }
            _ => None,
        });
        let mut body = tap_unchanged(passes::keep_effects(&exact, |op| {
            !matches!(op, Op::Fail { .. })
        }));
        let needs = passes::hoist(&body).host;

        let has_loop_bounds = self
            .decisions
            .iter()
            .any(|decision| decision.ty() != Type::Bool);
        let must_be_exact =
            matches!(self.role, LaunchRole::Condition(_)) || follows_rays(&self.body);
        if has_loop_bounds && !must_be_exact && self.distinct.len() >= MOST_UNROLLED_VARIANTS {
            body = confine(&self.body, &body);
        }
        if self.role == LaunchRole::Step && model[self.kernel].swap == Swap::Written {
            hold_unwritten(&mut body);
        }
        let twin = self
            .distinct
            .iter()
            .find(|variant| variant.body == body)
            .cloned();
        let variant = twin.unwrap_or_else(|| {
            self.distinct.push(Shared::new(Variant {
                is_portable: body_tools::is_portable(&body, model, &self.local),
                ..Variant::new(self.kernel, self.role, body)
            }));
            self.distinct[self.distinct.len() - 1].clone()
        });
        if self.outcomes.len() >= MOST_KEPT_DECISIONS {
            self.outcomes.clear();
        }
        self.outcomes.insert(
            self.decisions.clone(),
            Specialised {
                variant,
                needs,
                failure,
                matters: FxHashMap::default(),
            },
        );
    }

    fn note_unset_switches(&self, settings: &Settings, found: &mut Vec<(ParameterId, KernelId)>) {
        for item in Item::read_by(&self.steering.host) {
            if let Item::Parameter(parameter) = item
                && settings.has_unset_switch(parameter)
                && settings.model()[parameter].kind != ParameterKind::Input
                && found.iter().all(|&(known, _)| known != parameter)
            {
                found.push((parameter, self.kernel));
            }
        }
    }
}

/// The unspecialised code of a kernel, cut down to the footprint of the `exact` code. It serves every set
/// of decisions that has this footprint, since what is cut away is never used under them.
fn confine(general: &Body, exact: &Body) -> Body {
    let footprint = Footprint::of(exact);
    let field = |field: FieldId| footprint.fields.iter().find(|used| used.field == field);
    let indexed = |place: Place| match place {
        Place::Field(id, side, _) => field(id).map(|used| &used.indexed[side as usize]),
        Place::Array(id, side, _) => footprint
            .arrays
            .iter()
            .find(|used| used.array == id)
            .map(|used| &used.indexed[side as usize]),
        Place::Local(..) => None,
    };
    let mut body = Body::default();
    let always = body_tools::push(
        &mut body,
        Op::Const(true.into()),
        Type::Bool,
        Location::default(),
    );
    body_tools::append(&mut body, general, |op| op);
    for position in 0..body.insts.len() {
        let is_used = match body.insts[position].op {
            ref op if op.local_array().is_some() => true,
            Op::Tap { field: id, offset } => {
                field(id).is_some_and(|used| used.taps.contains(&offset))
            }
            Op::Previous(id) => field(id).is_some_and(|used| used.previous),
            Op::Entry { array, index } => indexed(Place::Array(array, Side::In, index)).is_some(),
            Op::Load(place) => indexed(place).is_some_and(|uses| uses.loads),
            Op::Store { place, .. } => indexed(place).is_some_and(|uses| !uses.stores.is_empty()),
            Op::Write {
                field: id,
                ref mut guard,
                ..
            } => {
                let exact_guard = field(id).and_then(|used| used.write);
                if exact_guard.is_some_and(|guard| exact.constant(guard).is_some()) {
                    *guard = always;
                }
                exact_guard.is_some()
            }
            Op::Reduce {
                kind,
                target,
                index,
                ..
            } => {
                let element = body.constant(index).map(|index| index.as_i32() as u32);
                let mut reductions = footprint.reductions.iter();
                reductions
                    .any(|used| (used.kind, used.target, used.element) == (kind, target, element))
            }
            Op::Print { .. } => footprint.prints,
            Op::Fail { .. } => false,
            _ => true,
        };
        if !is_used {
            body.insts[position].op = Op::Const(Scalar::zero(body.insts[position].ty));
        }
    }
    body_tools::tidy(&body)
}

/// A write behind a condition that differs between ranks swaps on all of them, so that they keep to one
/// plan. Where the condition is false, the write therefore passes the old value on.
fn hold_unwritten(body: &mut Body) {
    let (uniform, count) = (body.uniform_values(), body.insts.len());
    for position in 0..count {
        let (old, value, guard) = match body.insts[position].op {
            Op::Write {
                field,
                value,
                guard,
            } => (
                Op::Tap {
                    field,
                    offset: [0; 3],
                },
                value,
                guard,
            ),
            Op::Store {
                place: Place::Array(array, Side::Out, index),
                value,
                guard,
            } => (Op::Load(Place::Array(array, Side::In, index)), value, guard),
            _ => continue,
        };
        if uniform[guard.index()] && body.constant(guard).is_none() {
            let (ty, at) = (body[value].ty, body.insts[position].at);
            let effect = body_tools::take_effect(&mut body.insts[position]);
            let old = body_tools::push(body, old, ty, at);
            let chosen = body_tools::push(body, Op::Select(guard, value, old), ty, at);
            let always = body_tools::push(body, Op::Const(true.into()), Type::Bool, at);
            let replaced = |operand| {
                if operand == value {
                    chosen
                } else if operand == guard {
                    always
                } else {
                    operand
                }
            };
            body_tools::push(body, effect.map(replaced), Type::Bool, at);
        }
    }
    if body.insts.len() > count {
        *body = body_tools::tidy(body);
    }
}
