//! The types of the language.

use std::rc::Rc;
use std::sync::Arc;

use alfven_ir::{DataType, EnumId, Type, Value};

use crate::lower::Val;

/// The prelude's pair of fields whose values are `complex`.
pub const COMPLEX_FIELD: &str = "ComplexField";

/// A type that is one IR value. `real` is `Float` or `Double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prim {
    Bool,
    Int,
    Uint,
    Long,
    Ulong,
    Float,
    Double,
    Enum(EnumId),
    Field,
    Profile(Axes),
}

/// The one or two axes of a profile, the fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes(pub u8, pub Option<u8>);

impl Axes {
    /// From a type's name, such as `Profile<ZX>`.
    pub fn of_type(name: &str) -> Option<Axes> {
        let letters = name.strip_prefix("Profile<")?.strip_suffix('>')?;
        let axis = |letter: u8| letter.checked_sub(b'X').filter(|&axis| axis < 3);
        match *letters.as_bytes() {
            [a] => Some(Axes(axis(a)?, None)),
            [a, b] if a != b => Some(Axes(axis(a)?, Some(axis(b)?))),
            _ => None,
        }
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        std::iter::once(self.0).chain(self.1)
    }
}

impl Prim {
    pub fn ir(self) -> Type {
        match self {
            Prim::Bool => Type::Bool,
            Prim::Long | Prim::Ulong => Type::Long,
            Prim::Float => Type::F32,
            Prim::Double => Type::F64,
            Prim::Int | Prim::Uint | Prim::Enum(_) | Prim::Field | Prim::Profile(_) => Type::Int,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Prim::Float | Prim::Double)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Prim::Uint | Prim::Ulong)
    }

    pub fn is_handle(self) -> bool {
        matches!(self, Prim::Field | Prim::Profile(_))
    }

    /// Whether it is an integer, a `bool` or an enum.
    pub fn is_whole(self) -> bool {
        !self.is_float() && !self.is_handle()
    }

    /// The type in which C does arithmetic on two numbers.
    pub fn common(self, other: Prim) -> Prim {
        [
            Prim::Double,
            Prim::Float,
            Prim::Ulong,
            Prim::Long,
            Prim::Uint,
        ]
        .into_iter()
        .find(|&wide| self == wide || other == wide)
        .unwrap_or(Prim::Int)
    }
}

/// A struct. `Matrix` is three rows, and `Tensor` three matrices.
#[derive(Debug)]
pub struct StructType {
    pub name: String,
    pub members: Vec<(Arc<str>, Ty)>,
    /// Whether the compiler made it up, to hold the results of mapping over another struct.
    pub derived: bool,
    leaves: usize,
    depth: usize,
}

impl PartialEq for StructType {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl StructType {
    pub fn new(name: String, members: Vec<(Arc<str>, Ty)>) -> Self {
        let types = members.iter().map(|(_, ty)| ty);
        StructType {
            leaves: types.clone().map(Ty::leaves).fold(0, usize::saturating_add),
            depth: 1 + types.map(Ty::depth).max().unwrap_or(0),
            derived: false,
            name,
            members,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|(name, _)| &**name)
    }

    /// Whether the members of the two correspond.
    pub fn is_like(&self, other: &StructType) -> bool {
        self.members.len() == other.members.len()
            && (self.derived
                || other.derived
                || self.names().eq(other.names())
                || [self, other]
                    .iter()
                    .all(|record| matches!(&*record.name, "complex" | COMPLEX_FIELD)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Prim(Prim),
    Struct(Rc<StructType>),
    /// `a[i][j]` is an array over `i` of arrays over `j`.
    Array(Rc<Ty>, usize),
}

impl Ty {
    /// The array `element[dims[0]][dims[1]]...`.
    pub fn array(element: Ty, dims: &[usize]) -> Ty {
        let nest = |ty, &length| Ty::Array(Rc::new(ty), length);
        dims.iter().rev().fold(element, nest)
    }

    /// The inverse of [`Ty::array`].
    pub fn dims(&self) -> (&Ty, Vec<usize>) {
        let (mut element, mut dims) = (self, Vec::new());
        while let Ty::Array(inner, length) = element {
            dims.push(*length);
            element = inner;
        }
        (element, dims)
    }

    /// The number of scalars. What is empty counts as one, so that this bounds the size of a value.
    pub fn leaves(&self) -> usize {
        match self {
            Ty::Prim(_) => 1,
            Ty::Struct(record) => record.leaves.max(1),
            Ty::Array(element, length) => element.leaves().saturating_mul(*length).max(1),
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Ty::Prim(_) => 0,
            Ty::Struct(record) => record.depth,
            Ty::Array(element, _) => 1 + element.depth(),
        }
    }

    /// The number of members or elements.
    pub fn width(&self) -> usize {
        match self {
            Ty::Prim(_) => 0,
            Ty::Struct(record) => record.members.len(),
            Ty::Array(_, length) => *length,
        }
    }

    /// The type of a member or element.
    pub fn part(&self, position: usize) -> &Ty {
        match self {
            Ty::Prim(_) => self,
            Ty::Struct(record) => &record.members[position].1,
            Ty::Array(element, _) => element,
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Ty::Array(..))
    }

    pub fn is_named(&self, name: &str) -> bool {
        matches!(self, Ty::Struct(record) if record.name == name)
    }

    /// Whether every scalar in it passes.
    pub fn all(&self, test: &mut impl FnMut(Prim) -> bool) -> bool {
        match self {
            Ty::Prim(prim) => test(*prim),
            Ty::Struct(record) => record.members.iter().all(|(_, ty)| ty.all(test)),
            Ty::Array(element, _) => element.all(test),
        }
    }

    pub fn is_handles(&self) -> bool {
        self.all(&mut Prim::is_handle)
    }

    pub fn has_handles(&self) -> bool {
        !self.all(&mut |prim| !prim.is_handle())
    }

    /// The value whose scalars `leaf` gives, depth first.
    pub fn build(&self, leaf: &mut impl FnMut(Prim) -> Value) -> Val {
        match self {
            Ty::Prim(prim) => Val::Scalar(*prim, leaf(*prim)),
            _ => {
                let parts = (0..self.width()).map(|position| self.part(position).build(leaf));
                Val::Aggregate(self.clone(), parts.collect())
            }
        }
    }

    /// As [`Ty::build`], and `leaf` is told which scalar it gives, counting from 0.
    pub fn build_numbered(&self, mut leaf: impl FnMut(usize, Prim) -> Value) -> Val {
        let mut count = 0;
        self.build(&mut |prim| {
            count += 1;
            leaf(count - 1, prim)
        })
    }
}

/// The type as the host sees it.
pub fn data_type(ty: &Ty) -> DataType {
    match ty {
        Ty::Prim(Prim::Enum(id)) => DataType::Enum(*id),
        Ty::Prim(Prim::Field) => DataType::Field,
        Ty::Prim(prim) if prim.is_unsigned() => DataType::Unsigned(prim.ir()),
        Ty::Prim(prim) => DataType::Scalar(prim.ir()),
        Ty::Struct(record) => {
            let members = record
                .members
                .iter()
                .map(|(name, ty)| (name.to_string(), data_type(ty)));
            DataType::Struct(record.name.clone(), members.collect())
        }
        Ty::Array(element, length) => DataType::Array(Box::new(data_type(element)), *length as u32),
    }
}

/// The one type of all the scalars in `ty`, if there is one and they are no handles.
pub fn element_type(ty: &Ty) -> Option<Type> {
    let mut first = None;
    let is_uniform =
        ty.all(&mut |prim| !prim.is_handle() && *first.get_or_insert(prim.ir()) == prim.ir());
    first.filter(|_| is_uniform)
}
