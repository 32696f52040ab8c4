//! Fits a model to the values of its `run_const`s, where it cannot be lowered for all of them.
//!
//! ```text
//! if lmagnetic && eta > 0.0 { ... }     with `lmagnetic` false: nothing, and the block is not looked at
//! ```
//!
//! Switches and integers become constants wherever they are read. Reals do so only to decide a condition, so
//! no coefficient enters the code.

use std::collections::BTreeSet;
use std::sync::Arc;

use alfven_ir::{
    ArrayId, ArrayKind, DECOMPOSITION, FieldId, Item, Op, ParameterId, ParameterKind, Scalar,
    Settings, Source, Value, arithmetic,
};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::report::listed;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// The operations that are looked at to decide one condition.
const MOST_VISITED: usize = 1000;

/// What a model is lowered for. The default is any values.
#[derive(Default)]
pub struct Fit<'a> {
    /// Whether all code is left out.
    pub(super) is_outline: bool,
    /// The fields by their positions in the text, in the order of their handles, once that is known.
    pub(super) order: Option<&'a [FieldId]>,
    /// Settings of the outline, if values are to be folded.
    values: Option<&'a Settings>,
    /// While code is lowered: the `run_const`s, each with its value if that is sure to hold for the whole run.
    fixed: FxHashMap<Item, Option<Vec<Scalar>>>,
    /// The switches among them that have neither a value nor a default.
    unset_switches: BTreeSet<Item>,
    /// Those that the code has built in, and those that it would have if they had such a value.
    folded: BTreeSet<Item>,
    open: BTreeSet<Item>,
}

impl<'a> Fit<'a> {
    pub fn outline() -> Self {
        Fit {
            is_outline: true,
            ..Fit::default()
        }
    }

    pub fn of(order: &'a [FieldId], values: Option<&'a Settings>) -> Self {
        Fit {
            order: Some(order),
            values,
            ..Fit::default()
        }
    }
}

impl Lowerer<'_> {
    /// Comes between the declarations and the code. Defaults stay formulas, whatever is folded.
    pub(super) fn begin_code(&mut self) {
        self.fit.is_outline |= self.fit.order.is_none() && !self.model.wishes.is_empty();
        if self.fit.is_outline {
            return self.bind_on_demand();
        }
        self.fit.fixed = self.run_constants().map(|item| (item, None)).collect();
        let Some(mut settings) = self.fit.values.map(|given| self.settings_from(given)) else {
            return;
        };
        let (model, fixed) = (&self.model, &mut self.fit.fixed);
        let may_change = |item: &Item| match item.name(model) {
            "AC_ngrid" => false,
            name => !fixed.contains_key(item) || DECOMPOSITION.contains(&name),
        };
        let is_table = |array: &ArrayId| model[*array].kind == ArrayKind::Constant;
        let arrays = ArrayId::all(model).filter(|array| !is_table(array));
        let all = (ParameterId::all(model).map(Item::Parameter)).chain(arrays.map(Item::Array));
        let changing = settings.with_dependents(&Vec::from_iter(all.filter(may_change)));
        for (&item, value) in fixed {
            if changing.binary_search(&item).is_err() {
                *value = settings.scalars(item);
            }
            if matches!(item, Item::Parameter(parameter) if settings.has_unset_switch(parameter)) {
                self.fit.unset_switches.insert(item);
            }
        }
    }

    /// The same values for this model, whose defaults may name fields by other numbers than the outline's.
    fn settings_from(&self, given: &Settings) -> Settings {
        let (mut given, mut own) = (given.clone(), Settings::new(Arc::new(self.model.clone())));
        let parameters = ParameterId::all(&self.model).map(Item::Parameter);
        for item in parameters.chain(ArrayId::all(&self.model).map(Item::Array)) {
            match (item, given.is_given(item).then(|| given.scalars(item))) {
                (Item::Parameter(parameter), Some(Some(leaves))) => own
                    .give(parameter, &leaves)
                    .expect("the outline has the same parameters"),
                (Item::Array(array), Some(Some(elements))) => own.give_array(array, &elements),
                _ => {}
            }
        }
        own
    }

    /// Notes what has been folded. Says whether a limit was met that folding might avoid.
    pub(super) fn end_code(&mut self) -> bool {
        let mut fixed = std::mem::take(&mut self.fit.fixed);
        let with_value = |&item: &Item| Some((item, fixed.remove(&item)??));
        self.model.folded = self.fit.folded.iter().filter_map(with_value).collect();

        let unset = self.fit.folded.intersection(&self.fit.unset_switches);
        if let Some(names) = listed(unset.map(|item| item.name(&self.model))) {
            let message = format!(
                "the code reads switches that are not set, and so are false or their enum's first constant: {names}"
            );
            (self.findings).add_warning(Diagnostic::warning(Span::NOWHERE, message));
        }
        let open = listed(self.fit.open.iter().map(|item| item.name(&self.model)));
        if let Some(names) = open.as_ref().filter(|_| self.fit.values.is_some()) {
            self.findings.explain_limit(format!(
                "the code behind a `run_const` is left out only if that is set, or has a default that \
                 cannot change; these are neither: {names}"
            ));
        }
        self.findings.has_met_limit() && open.is_some()
    }

    /// A constant in place of a value that follows from the values to be folded.
    pub(super) fn folded(&mut self, value: Value) -> Value {
        let (mut read, mut visits) = (Vec::new(), MOST_VISITED);
        match self.fixed_scalar(value, &mut read, &mut visits) {
            Some(scalar) => {
                self.fit.folded.extend(read);
                self.cx.b.constant(scalar)
            }
            None => value,
        }
    }

    /// As [`Self::folded`] for what has just been read, unless that is a real.
    pub(super) fn folded_if_whole(&mut self, value: Value) -> Value {
        match self.cx.b.ty(value).is_float() {
            true => value,
            false => self.folded(value),
        }
    }

    fn fixed_scalar(
        &mut self,
        value: Value,
        read: &mut Vec<Item>,
        visits: &mut usize,
    ) -> Option<Scalar> {
        *visits = visits
            .checked_sub(1)
            .filter(|_| self.cx.b.is_uniform(value))?;
        let inst = self.cx.b.body()[value].clone();
        let mut operands = Vec::new();
        for operand in inst.op.operands() {
            operands.push((operand, self.fixed_scalar(operand, read, visits)?));
        }
        let get = |wanted| {
            let found = operands.iter().find(|(operand, _)| *operand == wanted);
            found.expect("it is an operand").1
        };
        let (item, position) = match inst.op {
            Op::Source(Source::Parameter(id, leaf)) => (Item::Parameter(id), leaf as usize),
            Op::Entry { array, index } => (Item::Array(array), get(index).as_i32() as usize),
            ref op => return arithmetic::evaluate(op, inst.ty, get),
        };
        let Some(scalars) = self.fit.fixed.get(&item)? else {
            self.fit.open.insert(item);
            return None;
        };
        read.push(item);
        scalars.get(position).copied()
    }

    /// The parameters and the arrays of parameters that are declared `run_const`.
    pub(super) fn run_constants(&self) -> impl Iterator<Item = Item> {
        let model = &self.model;
        let parameters =
            ParameterId::all(model).filter(|&id| model[id].kind == ParameterKind::RunConstant);
        let arrays = ArrayId::all(model).filter(|&id| {
            model[id].kind == ArrayKind::Parameter && self.is_run_const(&model[id].name)
        });
        (parameters.map(Item::Parameter)).chain(arrays.map(Item::Array))
    }
}
