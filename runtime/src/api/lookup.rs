//! Handles by name, for a program that takes the names from its own input.

use super::{
    Array, Bounds, Data, Element, Field, Kernel, Model, Output, Parameter, Simulation, Steps, make,
};
use crate::{Error, Result};
use alfven_ir::{ArrayKind, Type};
use std::any::type_name;

/// How many names an error lists.
const MOST_LISTED: usize = 12;

/// The position of `name` among those of a list that are of one kind.
fn position<'a, T>(
    kind: &str,
    name: &str,
    list: &'a [T],
    name_of: impl Fn(&'a T) -> Option<&'a String>,
) -> Result<u32> {
    if let Some(found) = list
        .iter()
        .position(|item| name_of(item).is_some_and(|other| other == name))
    {
        return Ok(found as u32);
    }
    let names: Vec<&str> = list
        .iter()
        .filter_map(name_of)
        .map(String::as_str)
        .collect();
    let listed = match names.len() {
        1..=MOST_LISTED => format!("; it has {}", names.join(", ")),
        _ => String::new(),
    };
    Err(Error::Invalid(format!(
        "the model has no {kind} `{name}`{listed}"
    )))
}

/// Refuses a type with other scalars than `leaves`. Reals of either width convert.
fn require_type<T: Data>(name: &str, leaves: &[Type]) -> Result<()> {
    let mut types = Vec::new();
    T::gather(&mut || 0.into()).flatten(&mut |leaf| types.push(leaf.ty()));
    let agree = |(a, b): (&Type, &Type)| a == b || (a.is_float() && b.is_float());
    if T::LEAVES == leaves.len() && types.iter().zip(leaves).all(agree) {
        return Ok(());
    }
    let wanted: Vec<String> = leaves.iter().map(Type::to_string).collect();
    Err(Error::Invalid(format!(
        "`{name}` takes ({}), not `{}`",
        wanted.join(", "),
        type_name::<T>()
    )))
}

impl<M: Model> Simulation<M> {
    /// Every field, with its name, in the order of the numbers that `Field(n)` takes.
    pub fn fields(&self) -> Vec<(String, Field<M>)> {
        let fields = self.engine.model.fields.iter().zip(0..);
        fields
            .map(|(field, index)| (field.name.clone(), make::field(index)))
            .collect()
    }

    /// The field of this name, such as `"B_X"`.
    pub fn field(&self, name: &str) -> Result<Field<M>> {
        position("field", name, &self.engine.model.fields, |field| {
            Some(&field.name)
        })
        .map(make::field)
    }

    /// The `ComputeSteps` of this name.
    pub fn steps(&self, name: &str) -> Result<Steps<M>> {
        position("ComputeSteps", name, &self.engine.model.steps, |steps| {
            Some(&steps.name)
        })
        .map(make::steps)
    }

    /// The `BoundConds` of this name.
    pub fn bounds(&self, name: &str) -> Result<Bounds<M>> {
        position("BoundConds", name, &self.engine.model.bounds, |bounds| {
            Some(&bounds.name)
        })
        .map(make::bounds)
    }

    /// The parameter or input of this name, if it holds a `T`.
    pub fn parameter<T: Data>(&self, name: &str) -> Result<Parameter<M, T>> {
        let parameters = &self.engine.model.parameters;
        let index = position("parameter", name, parameters, |parameter| {
            Some(&parameter.name)
        })?;
        require_type::<T>(name, &parameters[index as usize].ty.leaves())?;
        Ok(make::parameter(index))
    }

    /// The kernel of this name, if its arguments are an `A`.
    pub fn kernel<A: Data>(&self, name: &str) -> Result<Kernel<M, A>> {
        let kernels = &self.engine.model.kernels;
        let index = position("kernel", name, kernels, |kernel| {
            (!kernel.is_condition).then_some(&kernel.name)
        })?;
        let arguments = kernels[index as usize].arguments.iter();
        require_type::<A>(
            name,
            &arguments
                .flat_map(|(_, ty)| ty.leaves())
                .collect::<Vec<_>>(),
        )?;
        Ok(make::kernel(index))
    }

    /// The output of this name, if it is one `T`.
    pub fn output<T: Element>(&self, name: &str) -> Result<Output<M, T>> {
        let arrays = &self.engine.model.arrays;
        let is_output = |array: &alfven_ir::Array| {
            matches!(array.kind, ArrayKind::Output { .. }) && array.extents.results.is_empty()
        };
        let index = position("output", name, arrays, |array| {
            is_output(array).then_some(&array.name)
        })?;
        require_type::<T>(name, &[arrays[index as usize].element])?;
        Ok(make::output(index))
    }

    /// The array or profile of this name, if its elements are `T`s.
    pub fn array<T: Element>(&self, name: &str) -> Result<Array<M, T>> {
        let arrays = &self.engine.model.arrays;
        let index = position("array", name, arrays, |array| {
            (array.kind != ArrayKind::Constant).then_some(&array.name)
        })?;
        require_type::<T>(name, &[arrays[index as usize].element])?;
        Ok(make::array(index))
    }
}
