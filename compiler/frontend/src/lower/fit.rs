//! Fits a model to the values of its `run_const`s, if it is too large to be lowered for all values.
//!
//! ```text
//! if lmagnetic && eta > 0.0 { ... }     with `lmagnetic` false: nothing, and the block is not looked at
//! ```
//!
//! To *fold* a parameter is to put its value into the code. Switches and integers are folded wherever they are read.
//! Reals are folded only to decide a condition, so no coefficient enters the code.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use alfven_ir::{
    ArrayId, ArrayKind, Builder, DECOMPOSITION, FieldId, Item, Model, Op, ParameterId, Scalar,
    Settings, Source, Value, arithmetic,
};
use rustc_hash::FxHashMap;

use super::report::{Findings, listed};
use super::symbols::Symbols;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// The operations that are looked at to decide one condition.
const MOST_VISITED: usize = 1000;

/// What a model is lowered for. The default is any values.
#[derive(Default)]
pub struct Fit<'a> {
    is_outline: bool,
    /// The fields by their positions in the text, in the order of their handles, once that is known.
    order: Option<&'a [FieldId]>,
    /// Settings of the outline, if values are to be folded.
    values: Option<&'a Settings>,
    /// While code is lowered: the `run_const`s, each with its value if that is sure to hold for the whole run.
    fixed: FxHashMap<Item, Option<Vec<Scalar>>>,
    /// The switches among them that have neither a value nor a default.
    unset_switches: BTreeSet<Item>,
    /// The `run_const`s that have been folded.
    folded: BTreeSet<Item>,
    /// Those that would have been folded, had their values been sure.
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

    /// Whether the model gets only its declarations, and no code.
    pub fn is_outline(&self) -> bool {
        self.is_outline
    }

    /// The fields by their positions in the text, in the order of their handles. Empty if that is the order of the text.
    pub fn field_order(&self) -> &'a [FieldId] {
        self.order.unwrap_or_default()
    }

    /// Comes between the declarations and the code. Defaults stay formulas, whatever is folded.
    pub fn begin_code(&mut self, model: &Model, symbols: &Symbols) {
        self.is_outline |= self.order.is_none() && !model.wishes.is_empty();
        if self.is_outline {
            return;
        }
        self.fixed = symbols
            .run_constants(model)
            .map(|item| (item, None))
            .collect();
        let Some(mut settings) = self.values.map(|given| settings_for(model, given)) else {
            return;
        };
        let fixed = &mut self.fixed;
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
                self.unset_switches.insert(item);
            }
        }
    }

    /// Gives the values that have been folded, and whether a limit was met that more folding might avoid.
    pub fn end_code(
        &mut self,
        model: &Model,
        findings: &mut Findings,
    ) -> (Vec<(Item, Vec<Scalar>)>, bool) {
        let mut fixed = mem::take(&mut self.fixed);
        let with_value = |&item: &Item| Some((item, fixed.remove(&item)??));
        let folded = self.folded.iter().filter_map(with_value).collect();

        let unset = self.folded.intersection(&self.unset_switches);
        if let Some(names) = listed(unset.map(|item| item.name(model))) {
            let message = format!(
                "the code reads switches that are not set, and so are false or their enum's first constant: {names}"
            );
            findings.add_warning(Diagnostic::warning(Span::NOWHERE, message));
        }
        let open = listed(self.open.iter().map(|item| item.name(model)));
        if let Some(names) = open.as_ref().filter(|_| self.values.is_some()) {
            findings.explain_limit(format!(
                "the code behind a `run_const` is left out only if that is set, or has a default that \
                 cannot change; these are neither: {names}"
            ));
        }
        (folded, findings.has_met_limit() && open.is_some())
    }

    /// A constant in place of a value that follows from the values to be folded.
    pub fn folded(&mut self, b: &mut Builder, value: Value) -> Value {
        let (mut read, mut visits) = (Vec::new(), MOST_VISITED);
        match self.fixed_scalar(b, value, &mut read, &mut visits) {
            Some(scalar) => {
                self.folded.extend(read);
                b.constant(scalar)
            }
            None => value,
        }
    }

    /// As [`Self::folded`] for what has just been read, unless that is a real.
    pub fn folded_if_whole(&mut self, b: &mut Builder, value: Value) -> Value {
        match b.ty(value).is_float() {
            true => value,
            false => self.folded(b, value),
        }
    }

    fn fixed_scalar(
        &mut self,
        b: &Builder,
        value: Value,
        read: &mut Vec<Item>,
        visits: &mut usize,
    ) -> Option<Scalar> {
        *visits = visits.checked_sub(1).filter(|_| b.is_uniform(value))?;
        let inst = b.body()[value].clone();
        let mut operands = Vec::new();
        for operand in inst.op.operands() {
            operands.push((operand, self.fixed_scalar(b, operand, read, visits)?));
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
        let Some(scalars) = self.fixed.get(&item)? else {
            self.open.insert(item);
            return None;
        };
        read.push(item);
        scalars.get(position).copied()
    }
}

/// The same values for this model, whose defaults may name fields by other numbers than the outline's.
fn settings_for(model: &Model, given: &Settings) -> Settings {
    let (mut given, mut own) = (given.clone(), Settings::new(Arc::new(model.clone())));
    let parameters = ParameterId::all(model).map(Item::Parameter);
    for item in parameters.chain(ArrayId::all(model).map(Item::Array)) {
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
