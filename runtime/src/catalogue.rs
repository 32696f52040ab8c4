//! Looks up a model's declarations by name, and suggests the right name for a wrong one.

use crate::{Error, Result};
use alfven_ir::{ArrayKind, DataType, FieldId, Kernel, Model, Origin, ParameterKind};
use rustc_hash::FxHashMap;
use std::fmt;

/// How many names an error lists.
const MOST_LISTED: usize = 12;

/// Something that a model declares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// As the model spells it.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// The type of its value or of its elements, such as `real3`. For a kernel it is the signature.
    pub type_name: String,
    /// The comment beside it.
    pub doc: String,
    /// Whether it comes from the language or its library, and not from the model's own files.
    pub is_built_in: bool,
    /// For a [`Kind::Group`], the names of its fields.
    pub members: Vec<String>,
    /// Its positions in the model's list of its kind. Only a group has several.
    pub(crate) ids: Vec<u32>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// One real at each vertex.
    Field,
    /// Several fields under one name, such as a `Field3`.
    Group,
    /// A parameter.
    Parameter,
    /// An `input`.
    Input,
    /// An `output`.
    Output,
    /// An array.
    Array,
    /// A profile.
    Profile,
    /// A kernel.
    Kernel,
    /// A `ComputeSteps`.
    Steps,
    /// A `BoundConds`.
    Bounds,
}

const KINDS: [(Kind, &str); 10] = [
    (Kind::Field, "field"),
    (Kind::Group, "group"),
    (Kind::Parameter, "parameter"),
    (Kind::Input, "input"),
    (Kind::Output, "output"),
    (Kind::Array, "array"),
    (Kind::Profile, "profile"),
    (Kind::Kernel, "kernel"),
    (Kind::Steps, "ComputeSteps"),
    (Kind::Bounds, "BoundConds"),
];

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(KINDS[*self as usize].1)
    }
}

impl std::str::FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = KINDS.iter().find(|(_, name)| *name == text);
        found.map(|&(kind, _)| kind).ok_or_else(|| {
            let names = KINDS.map(|(_, name)| name).join(", ");
            Error::Invalid(format!(
                "`{text}` is no kind of declaration: choose among {names}"
            ))
        })
    }
}

/// The declarations of one model.
pub(crate) struct Catalogue {
    pub all: Vec<Declaration>,
    /// A kernel and a `ComputeSteps`, for example, may share a name.
    by_name: FxHashMap<String, Vec<usize>>,
}

impl Catalogue {
    pub fn of(model: &Model) -> Self {
        let mut catalogue = Catalogue {
            all: Vec::new(),
            by_name: FxHashMap::default(),
        };
        let mut add = |name: &str, origin: &Origin, kind, type_name, ids: Vec<u32>| {
            let members = ids.iter().filter(|_| kind == Kind::Group);
            if !alfven_ir::is_internal(name) {
                catalogue
                    .by_name
                    .entry(name.to_owned())
                    .or_default()
                    .push(catalogue.all.len());
                catalogue.all.push(Declaration {
                    name: name.to_owned(),
                    kind,
                    type_name,
                    doc: origin.doc.clone(),
                    is_built_in: origin.library,
                    members: members.map(|&id| model[FieldId(id)].name.clone()).collect(),
                    ids,
                });
            }
        };
        for (field, id) in model.fields.iter().zip(0..) {
            add(
                &field.name,
                &field.origin,
                Kind::Field,
                "real".into(),
                vec![id],
            );
        }
        let is_new =
            |group: &alfven_ir::Alias| model.aliases.iter().all(|alias| alias.name != group.name);
        for group in model
            .aliases
            .iter()
            .cloned()
            .chain(model.field_groups().into_iter().filter(is_new))
        {
            let ids = group.fields.iter().map(|field| field.0).collect();
            add(&group.name, &group.origin, Kind::Group, "real".into(), ids);
        }
        for (parameter, id) in model.parameters.iter().zip(0..) {
            let kind = match parameter.kind {
                ParameterKind::Input => Kind::Input,
                _ => Kind::Parameter,
            };
            add(
                &parameter.name,
                &parameter.origin,
                kind,
                type_name(model, &parameter.ty),
                vec![id],
            );
        }
        for (array, id) in model.arrays.iter().zip(0..) {
            let kind = match array.kind {
                ArrayKind::Constant => continue,
                ArrayKind::Parameter | ArrayKind::Device => Kind::Array,
                ArrayKind::Profile(_) => Kind::Profile,
                ArrayKind::Output { .. } => Kind::Output,
            };
            add(
                &array.name,
                &array.origin,
                kind,
                type_name(model, &element_type(array)),
                vec![id],
            );
        }
        for (steps, id) in model.steps.iter().zip(0..) {
            add(
                &steps.name,
                &steps.origin,
                Kind::Steps,
                String::new(),
                vec![id],
            );
        }
        for (kernel, id) in model
            .kernels
            .iter()
            .zip(0..)
            .filter(|(kernel, _)| !kernel.is_condition)
        {
            add(
                &kernel.name,
                &kernel.origin,
                Kind::Kernel,
                signature(model, kernel),
                vec![id],
            );
        }
        for (bounds, id) in model.bounds.iter().zip(0..) {
            add(
                &bounds.name,
                &bounds.origin,
                Kind::Bounds,
                String::new(),
                vec![id],
            );
        }
        catalogue
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Declaration> {
        self.by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|&position| &self.all[position])
    }

    /// The declaration of this name that is of one of the `kinds`.
    pub fn get(&self, name: &str, kinds: &[Kind]) -> Option<&Declaration> {
        self.named(name).find(|found| kinds.contains(&found.kind))
    }

    /// The same, or an error that helps to find the right name.
    pub fn find(&self, name: &str, kinds: &[Kind]) -> Result<&Declaration> {
        self.get(name, kinds).ok_or_else(|| self.lack(name, kinds))
    }

    /// The error for a name that no declaration of these `kinds` has.
    pub fn lack(&self, name: &str, kinds: &[Kind]) -> Error {
        let mut wanted = Vec::from_iter(
            kinds
                .iter()
                .filter(|&&kind| kind != Kind::Group)
                .map(Kind::to_string),
        );
        let last = wanted.pop().unwrap_or_default();
        let wanted = if wanted.is_empty() {
            last
        } else {
            format!("{} or {last}", wanted.join(", "))
        };
        let fitting = || self.all.iter().filter(|other| kinds.contains(&other.kind));
        let own = Vec::from_iter(
            fitting()
                .filter(|other| !other.is_built_in)
                .map(|other| other.name.as_str()),
        );
        let hint = match (
            self.named(name).next(),
            alfven_text::suggestion(name, fitting().map(|other| other.name.as_str())),
        ) {
            (Some(other), _) => format!("; that is the name of its {}", other.kind),
            (_, near) if near.is_empty() && (1..=MOST_LISTED).contains(&own.len()) => {
                format!("; it has {}", own.join(", "))
            }
            (_, near) => near,
        };
        Error::Unknown(format!("the model has no {wanted} `{name}`{hint}"))
    }

    /// The fields that these names stand for, with each group spelt out.
    pub fn fields(&self, names: &[&str]) -> Result<Vec<FieldId>> {
        let mut fields = Vec::new();
        for name in names {
            fields.extend(
                self.find(name, &[Kind::Field, Kind::Group])?
                    .ids
                    .iter()
                    .copied()
                    .map(FieldId),
            );
        }
        Ok(fields)
    }

    /// The one field of this name.
    pub fn field(&self, name: &str) -> Result<FieldId> {
        let found = self.find(name, &[Kind::Field, Kind::Group])?;
        match found.ids[..] {
            [only] => Ok(FieldId(only)),
            _ => Err(Error::Invalid(format!(
                "`{name}` is several fields, so name one of {}",
                found.members.join(", ")
            ))),
        }
    }
}

pub(crate) fn element_type(array: &alfven_ir::Array) -> DataType {
    match array.is_unsigned {
        true => DataType::Unsigned(array.element),
        false => DataType::Scalar(array.element),
    }
}

/// A kernel with the types and the names of its arguments.
pub(crate) fn signature(model: &Model, kernel: &Kernel) -> String {
    let arguments = kernel
        .arguments
        .iter()
        .map(|(name, ty)| format!("{} {name}", type_name(model, ty)));
    format!("{}({})", kernel.name, Vec::from_iter(arguments).join(", "))
}

/// A type as a model spells it.
pub(crate) fn type_name(model: &Model, ty: &DataType) -> String {
    match ty {
        DataType::Scalar(ty) if *ty == model.precision.real() => "real".to_owned(),
        DataType::Scalar(ty) => ty.to_string(),
        DataType::Unsigned(ty) => ty.integer_name(true).to_owned(),
        DataType::Enum(id) => model[*id].name.clone(),
        DataType::Field => "Field".to_owned(),
        DataType::Struct(name, _) => name.clone(),
        DataType::Array(element, length) => format!("{}[{length}]", type_name(model, element)),
    }
}
