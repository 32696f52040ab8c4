//! Values whose type is known only at run time, and how they become a model's scalars.

use crate::catalogue::type_name;
use crate::{Error, Result};
use alfven_ir::{DataType, Loss, Model, Scalar, Type};
use ndarray::ArrayD;

/// The value of a parameter, an input, an output, an array or a kernel's argument.
///
/// A whole number may stand for a real, and a real for an integer if it is whole. The numbers 0 and 1 may
/// stand for a `bool`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A `bool`.
    Bool(bool),
    /// An integer of any width and sign.
    Int(i128),
    /// A real of either width.
    Real(f64),
    /// A constant of an enum, or a field.
    Name(String),
    /// The members of a struct such as `real3`, in order.
    List(Vec<Value>),
    /// The elements of an array, with the fastest axis last. One that is flat fits any shape.
    Array(Box<ArrayD<Value>>),
}

macro_rules! conversions {
    ($($variant:ident: $($rust:ty),*;)*) => {$($(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Value::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Bool: bool;
    Int: i32, i64, u32, u64;
    Real: f32, f64;
    Name: &str, String;
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(members: [T; N]) -> Self {
        Value::List(members.into_iter().map(Into::into).collect())
    }
}

impl Value {
    /// Visits the numbers, truth values and names in it, depth first.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        match self {
            Value::List(members) => members
                .iter()
                .for_each(|member| member.for_each_leaf(visit)),
            Value::Array(elements) => elements
                .iter()
                .for_each(|element| element.for_each_leaf(visit)),
            leaf => visit(leaf),
        }
    }

    fn leaves(&self) -> Vec<&Value> {
        let mut leaves = Vec::new();
        self.for_each_leaf(&mut |leaf| leaves.push(leaf));
        leaves
    }

    /// Its extents, slowest first. Those of nested lists are those of their first members.
    pub(super) fn shape(&self) -> Vec<usize> {
        match self {
            Value::Array(elements) => elements.shape().to_vec(),
            Value::List(members) => [
                vec![members.len()],
                members.first().map_or(Vec::new(), Value::shape),
            ]
            .concat(),
            _ => Vec::new(),
        }
    }

    /// Whether it has these extents throughout.
    fn fills(&self, shape: &[usize]) -> bool {
        match (self, shape) {
            (Value::List(members), [length, inner @ ..]) => {
                members.len() == *length && members.iter().all(|member| member.fills(inner))
            }
            (Value::Array(elements), _) => {
                elements.shape() == shape && elements.iter().all(|element| element.fills(&[]))
            }
            _ => self.shape() == shape,
        }
    }

    /// The value of type `ty` that has these scalars.
    pub(super) fn of(
        model: &Model,
        ty: &DataType,
        scalars: &mut impl Iterator<Item = Scalar>,
    ) -> Value {
        let members = match ty {
            DataType::Struct(_, members) => Vec::from_iter(members.iter().map(|(_, ty)| ty)),
            DataType::Array(element, length) => vec![&**element; *length as usize],
            _ => return Value::of_leaf(model, ty, scalars.next().expect("a value fills its type")),
        };
        Value::List(
            members
                .into_iter()
                .map(|ty| Value::of(model, ty, scalars))
                .collect(),
        )
    }

    pub(super) fn of_leaf(model: &Model, ty: &DataType, scalar: Scalar) -> Value {
        let number = scalar.as_integer(matches!(ty, DataType::Unsigned(_)));
        match choices(model, ty).find(|&(_, other)| other == number) {
            Some((name, _)) => name.into(),
            None if scalar.ty() == Type::Bool => scalar.as_bool().into(),
            None if scalar.ty().is_float() => scalar.as_f64().into(),
            None => Value::Int(number),
        }
    }

    fn spelt(&self) -> String {
        match self {
            Value::Bool(truth) => format!("the truth value {truth}"),
            Value::Int(number) => number.to_string(),
            Value::Real(number) => format!("{number:?}"),
            Value::Name(name) => format!("the text `{name}`"),
            Value::List(_) | Value::Array(_) => "a list".to_owned(),
        }
    }
}

/// The names that a value of this type can have, with their numbers.
fn choices<'a>(model: &'a Model, ty: &DataType) -> impl Iterator<Item = (&'a str, i128)> + use<'a> {
    let (constants, fields) = match ty {
        DataType::Enum(id) => (&model[*id].constants[..], &[][..]),
        DataType::Field => (&[][..], &model.fields[..]),
        _ => (&[][..], &[][..]),
    };
    let constants = constants
        .iter()
        .map(|(name, number)| (name.as_str(), (*number).into()));
    constants.chain(fields.iter().map(|field| field.name.as_str()).zip(0..))
}

/// Turns values into the scalars of what the model calls `name`.
pub(super) struct Converter<'a> {
    model: &'a Model,
    name: &'a str,
    /// About the first number that its type holds only in part.
    pub warning: Option<String>,
}

impl<'a> Converter<'a> {
    pub fn new(model: &'a Model, name: &'a str) -> Self {
        Converter {
            model,
            name,
            warning: None,
        }
    }

    pub fn scalars(&mut self, ty: &DataType, value: &Value) -> Result<Vec<Scalar>> {
        let (mut types, leaves) = (Vec::new(), value.leaves());
        ty.for_each_leaf(&mut |leaf| types.push(leaf));
        if types.len() != leaves.len() {
            let (name, ty, wanted) = (self.name, type_name(self.model, ty), types.len());
            let noun = if wanted == 1 { "value" } else { "values" };
            return Err(Error::Invalid(format!(
                "`{name}` is of type {ty}, so it takes {wanted} {noun}, not {}",
                leaves.len()
            )));
        }
        types
            .into_iter()
            .zip(leaves)
            .map(|(ty, leaf)| self.scalar(ty, leaf))
            .collect()
    }

    /// For an array, however many elements there are.
    pub fn elements(&mut self, ty: &DataType, value: &Value) -> Result<Vec<Scalar>> {
        if !value.fills(&value.shape()) {
            return Err(Error::Invalid(format!(
                "the rows given for `{}` differ in length",
                self.name
            )));
        }
        value
            .leaves()
            .into_iter()
            .map(|leaf| self.scalar(ty, leaf))
            .collect()
    }

    fn scalar(&mut self, ty: &DataType, value: &Value) -> Result<Scalar> {
        let (model, name) = (self.model, self.name);
        let takes = |what: &str| format!("`{name}` takes {what}, not {}", value.spelt());
        let whole = match *value {
            Value::Int(number) => Some(number),
            Value::Real(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        };
        let (&DataType::Scalar(held) | &DataType::Unsigned(held)) = ty else {
            let is_meant = |&(other, number): &(&str, i128)| {
                whole == Some(number) || matches!(value, Value::Name(given) if given == other)
            };
            return choices(model, ty)
                .find(is_meant)
                .map(|(_, number)| (number as i32).into())
                .ok_or_else(|| {
                    let names = Vec::from_iter(choices(model, ty).map(|(name, _)| name));
                    Error::Invalid(takes(&format!("one of {}", names.join(", "))))
                });
        };
        match (held, value) {
            (Type::Bool, &Value::Bool(truth)) => Ok(truth.into()),
            (Type::Bool, _) if matches!(whole, Some(0 | 1)) => Ok((whole == Some(1)).into()),
            (Type::Bool, _) => Err(Error::Type(takes("a truth value"))),
            (Type::F32 | Type::F64, &Value::Real(number)) => Ok(self.real(held, number)),
            (Type::F32 | Type::F64, &Value::Int(number)) => Ok(self.real(held, number as f64)),
            (Type::F32 | Type::F64, _) => Err(Error::Type(takes("a number"))),
            _ => {
                let whole = whole.ok_or_else(|| Error::Type(takes("a whole number")))?;
                let range = held.integer_range(matches!(ty, DataType::Unsigned(_)));
                if !range.contains(&whole) {
                    return Err(Error::Invalid(takes(&format!(
                        "a number from {} to {}",
                        range.start(),
                        range.end()
                    ))));
                }
                Ok(Scalar::from_bits(held, whole as u64))
            }
        }
    }

    fn real(&mut self, ty: Type, exact: f64) -> Scalar {
        let held = Scalar::from(exact).convert(ty);
        if let Some(loss) = Loss::of_float(held).filter(|_| held.as_f64() != exact) {
            self.warning
                .get_or_insert_with(|| format!("`{}`: {exact:e} {loss}", self.name));
        }
        held
    }
}

/// Refuses a value that has neither this shape nor is flat.
pub(super) fn require_shape(name: &str, given: &[usize], wanted: &[usize]) -> Result<()> {
    if given == wanted || given == [wanted.iter().product::<usize>()] {
        return Ok(());
    }
    let [given, wanted] = [given, wanted].map(crate::npy::spell_shape);
    Err(Error::Invalid(format!(
        "`{name}` has the shape {wanted}, with its first index last, and not {given}"
    )))
}
