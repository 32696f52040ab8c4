//! What the values of `run_const`s decide for a whole model: the numbers of its fields, and which code is left out.

use super::{Item, Known, Occasion, Result, SettingError, Settings};
use crate::{FieldId, Scalar, Wish};

const CURE: &str = "give the value in the .conf with which the model is compiled, or load the model \
                    at run time with `alfven::dynamic::Setup`";

impl Settings {
    /// The leaves of a parameter or the elements of an array, unless any is unset or cannot be computed.
    pub fn scalars(&mut self, item: Item) -> Option<Vec<Scalar>> {
        let values = match item {
            Item::Parameter(parameter) => self.value(parameter).ok()?,
            Item::Array(array) => self.contents(array).ok()??,
        };
        let set = |known: &Known| known.unset.is_none().then_some(known.scalar);
        values.iter().map(set).collect()
    }

    /// The model's [wishing](crate::Model::wishes) fields, in the order that these values give them.
    pub fn field_order(&mut self) -> Result<Vec<FieldId>> {
        let model = self.model.clone();
        let (mut places, mut free) = (vec![None; model.wishes.len()], Vec::new());
        let place_of = |field: FieldId| model.describe(model[field].origin.at);
        for wish in &model.wishes {
            let Some(number) = self.wished_number(wish) else {
                free.push(wish.field);
                continue;
            };
            let refusal = |why: String| {
                let (at, name) = (place_of(wish.field), &model[wish.field].name);
                SettingError(format!(
                    "{at}: the `field_order` of `{name}` is {number}, {why}"
                ))
            };
            let last = places.len() - 1;
            let place = usize::try_from(number).ok();
            let place = place
                .and_then(|place| places.get_mut(place))
                .ok_or_else(|| {
                    refusal(format!(
                        "but the fields have the numbers 0 to {last}, and -1 asks for any"
                    ))
                })?;
            if let Some(other) = place.replace(wish.field) {
                let (at, name) = (place_of(other), &model[other].name);
                return Err(refusal(format!("and so is that of `{name}` at {at}")));
            }
        }
        let mut free = free.into_iter();
        let filled = places
            .into_iter()
            .map(|place| place.or_else(|| free.next()));
        Ok(filled.flatten().collect())
    }

    fn wished_number(&mut self, wish: &Wish) -> Option<i32> {
        let mut results = Vec::new();
        self.evaluate(wish.number.as_ref()?, &Occasion::default(), &mut results)
            .ok()?;
        Some(results[0].scalar.as_i32())
            .filter(|&number| number != -1 && results[0].unset.is_none())
    }

    /// Refuses values other than those for which the model was compiled.
    pub fn require_as_compiled(&mut self) -> Result<()> {
        let model = self.model.clone();
        for (item, folded) in &model.folded {
            if self.scalars(*item).as_ref() != Some(folded) {
                let value = Vec::from_iter(folded.iter().map(Scalar::to_string)).join(", ");
                return Err(SettingError(format!(
                    "this model is too large to compile for every value of the `run_const` `{}`, and was \
                     compiled for {value}; {CURE}",
                    item.name(&model)
                )));
            }
        }
        let mut order = (0..).map(FieldId).zip(self.field_order()?);
        let Some((number, field)) = order.find(|(number, field)| number != field) else {
            return Ok(());
        };
        Err(SettingError(format!(
            "with these `run_const` values, `field_order` gives `{}` the number {}, but the model was \
             compiled with it as number {}; {CURE}",
            model[field].name, number.0, field.0
        )))
    }

    /// Refuses other elements for an array than those that the code has built in.
    pub fn require_unless_folded(&self, item: Item, elements: &[Scalar]) -> Result<()> {
        let is_same = |(old, new): (&Scalar, &Scalar)| *old == new.convert(old.ty());
        match self.model.folded.iter().find(|(folded, _)| *folded == item) {
            Some((_, folded)) if !folded.iter().zip(elements).all(is_same) => {
                Err(SettingError(format!(
                    "`{}` is a `run_const` that the model was compiled for, so these elements must be set \
                     before the simulation is built",
                    item.name(&self.model)
                )))
            }
            _ => Ok(()),
        }
    }
}
