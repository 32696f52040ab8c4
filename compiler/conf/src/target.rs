//! What a name in a `.conf` file stands for, and values of its type.

use super::literal::{self, quoted};
use alfven_ir::{Array, ArrayId, ArrayKind, DataType, Loss, Model, ParameterId, Scalar, Type};

/// Something that a statement can set.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// A parameter or one of its members, which starts at the leaf `first`.
    Leaves {
        /// The whole.
        parameter: ParameterId,
        /// Where the member starts.
        first: usize,
        /// The member's type.
        ty: &'a DataType,
    },
    /// An array.
    Array(ArrayId),
}

impl<'a> Destination<'a> {
    /// Looks up `name` or `name.member`. It is an error if it exists and cannot be set.
    pub fn named(model: &'a Model, name: &str) -> Result<Option<Self>, String> {
        if let Some(array) = ArrayId::named(model, model.spelt_in_full(name)) {
            return match model[array].kind {
                ArrayKind::Parameter | ArrayKind::Device => Ok(Some(Destination::Array(array))),
                ArrayKind::Constant => Err(format!("`{name}` is a constant of the model")),
                _ => Err(format!(
                    "`{name}` is computed by the model, and is not a parameter"
                )),
            };
        }
        let name = match name {
            _ if ParameterId::named(model, name).is_some() => name,
            "AC_nx" | "AC_nxgrid" => "AC_ngrid.x",
            "AC_ny" | "AC_nygrid" => "AC_ngrid.y",
            "AC_nz" | "AC_nzgrid" => "AC_ngrid.z",
            _ => name,
        };
        let mut path = name.split('.');
        let Some(parameter) = path
            .next()
            .and_then(|root| ParameterId::named(model, model.spelt_in_full(root)))
        else {
            return Ok(None);
        };
        let (mut first, mut ty) = (0, &model[parameter].ty);
        for wanted in path {
            let members = match ty {
                DataType::Struct(_, members) => &members[..],
                _ => &[],
            };
            let position = members.iter().position(|(member, _)| member == wanted);
            let position =
                position.ok_or_else(|| format!("there is no member {}", quoted(name)))?;
            first += members[..position]
                .iter()
                .map(|(_, ty)| ty.leaves().len())
                .sum::<usize>();
            ty = &members[position].1;
        }
        Ok(Some(Destination::Leaves {
            parameter,
            first,
            ty,
        }))
    }
}

/// The names that can be set.
pub(super) fn names(model: &Model) -> impl Iterator<Item = &str> {
    let is_settable = |kind: &ArrayKind| matches!(kind, ArrayKind::Parameter | ArrayKind::Device);
    let arrays = model
        .arrays
        .iter()
        .filter(move |array| is_settable(&array.kind));
    let parameters = model
        .parameters
        .iter()
        .map(|parameter| parameter.name.as_str());
    parameters.chain(arrays.map(|array| array.name.as_str()))
}

/// The scalars of a value of type `ty`. `losses` gains what is to be said of those that it cannot hold.
pub(super) fn parse(
    model: &Model,
    ty: &DataType,
    text: &str,
    losses: &mut Vec<String>,
) -> Result<Vec<Scalar>, String> {
    let mut leaves = Vec::new();
    ty.for_each_leaf(&mut |leaf| leaves.push(leaf));
    let items = match (ty, literal::list(text)) {
        (DataType::Struct(..) | DataType::Array(..), Some(items))
            if items.len() == leaves.len() =>
        {
            items
        }
        (DataType::Struct(..) | DataType::Array(..), _) => {
            let (count, found, advice) = (leaves.len(), quoted(text), literal::advice(text));
            return Err(format!(
                "expected {count} values, in braces and parted by commas, found {found}{advice}"
            ));
        }
        _ => vec![text],
    };
    leaves
        .iter()
        .zip(items)
        .map(|(ty, item)| leaf(model, ty, item, losses))
        .collect()
}

/// The elements of an array, however many there are.
pub(super) fn elements(
    array: &Array,
    text: &str,
    losses: &mut Vec<String>,
) -> Result<Vec<Scalar>, String> {
    let items = literal::list(text).ok_or_else(|| {
        format!(
            "expected a list such as [1, 2, 3], found {}{}",
            quoted(text),
            literal::advice(text)
        )
    })?;
    items
        .into_iter()
        .map(|item| scalar(array.element, array.is_unsigned, item, losses))
        .collect()
}

fn leaf(
    model: &Model,
    ty: &DataType,
    text: &str,
    losses: &mut Vec<String>,
) -> Result<Scalar, String> {
    let choices: Vec<(&str, i32)> = match ty {
        DataType::Scalar(ty) => return scalar(*ty, false, text, losses),
        DataType::Unsigned(ty) => return scalar(*ty, true, text, losses),
        DataType::Enum(id) => model[*id]
            .constants
            .iter()
            .map(|(name, n)| (name.as_str(), *n))
            .collect(),
        _ => model
            .fields
            .iter()
            .map(|field| field.name.as_str())
            .zip(0..)
            .collect(),
    };
    let number = literal::integer(text).ok();
    let chosen = choices
        .iter()
        .find(|&&(name, n)| name == text || number == Some(n.into()));
    chosen.map(|&(_, n)| n.into()).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        format!(
            "expected one of {}, found {}",
            names.join(", "),
            quoted(text)
        )
    })
}

/// A real is rounded, however far. A negative number wraps in an unsigned type, as it does in C.
fn scalar(
    ty: Type,
    is_unsigned: bool,
    text: &str,
    losses: &mut Vec<String>,
) -> Result<Scalar, String> {
    let (held, loss) = match ty {
        Type::Bool => (literal::boolean(text)?.into(), None),
        Type::F16 | Type::F32 | Type::F64 => {
            let held = Scalar::from(literal::real(text)?).convert(ty);
            (held, Loss::of_numeral(text, held))
        }
        Type::Int | Type::Long => {
            let (exact, range) = (literal::integer(text)?, ty.integer_range(is_unsigned));
            if !range.contains(&exact) && !ty.integer_range(false).contains(&exact) {
                let (text, name) = (quoted(text), ty.integer_name(is_unsigned));
                let (least, greatest) = range.into_inner();
                return Err(format!(
                    "{text} does not fit `{name}`, which holds from {least} to {greatest}"
                ));
            }
            let held = Scalar::from_bits(ty, exact as u64);
            (held, Loss::of_integer(exact, held, is_unsigned))
        }
    };
    losses.extend(loss.map(|loss| format!("{} {loss}", quoted(text))));
    Ok(held)
}
