//! The values of the language, and the operations on them.
//!
//! A value is a tree whose leaves are values of the IR. Nothing here looks at statements or at the names of locals.

pub mod access;
pub mod convert;
pub mod losses;
pub mod memory;
pub mod merge;
pub mod numbers;
pub mod operators;
pub mod types;

use std::rc::Rc;
use std::sync::Arc;

use alfven_ir::{ArrayId, Value};

use super::stored::Stored;
pub use access::Accessor;
pub use numbers::Number;
pub use types::{Axes, COMPLEX_FIELD, Prim, StructType, Ty};

/// What an expression gives. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub enum Val {
    /// The result of a function that returns nothing.
    Void,
    /// Stands in for something whose fault has been reported.
    Poison,
    Text(Arc<str>),
    Scalar(Prim, Value),
    /// A struct or an array.
    Aggregate(Ty, Rc<[Val]>),
    /// `{a, b}` before the context has given it a type.
    Braces(Rc<[Val]>),
    /// A global array that lives in memory, with the type of its elements.
    Memory(ArrayId, Ty),
    /// A large local array. Only code that asks for it gets one: see [`super::stored::split_up`].
    Stored(Rc<Stored>),
}

impl Val {
    pub fn ty(&self) -> Option<Ty> {
        match self {
            Val::Scalar(prim, _) => Some(Ty::Prim(*prim)),
            Val::Aggregate(ty, _) => Some(ty.clone()),
            Val::Stored(stored) => Some(stored.ty.clone()),
            _ => None,
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        matches!(self, Val::Aggregate(ty, _) if ty.is_named(name))
    }

    /// The members or elements; a scalar has none.
    pub fn parts(&self) -> &[Val] {
        match self {
            Val::Aggregate(_, parts) | Val::Braces(parts) => parts,
            _ => &[],
        }
    }

    /// Its scalars, depth first.
    pub fn leaves(&self) -> Vec<Value> {
        let mut leaves = Vec::new();
        self.visit(&mut |leaf| leaves.push(leaf));
        leaves
    }

    fn visit(&self, f: &mut impl FnMut(Value)) {
        match self {
            Val::Scalar(_, value) => f(*value),
            _ => self.parts().iter().for_each(|part| part.visit(f)),
        }
    }

    /// The same shape with other scalars.
    pub fn with_leaves(&self, f: &mut impl FnMut(Prim, Value) -> Value) -> Val {
        let mut parts = || {
            self.parts()
                .iter()
                .map(|part| part.with_leaves(f))
                .collect()
        };
        match self {
            Val::Scalar(prim, value) => Val::Scalar(*prim, f(*prim, *value)),
            Val::Aggregate(ty, _) => Val::Aggregate(ty.clone(), parts()),
            Val::Braces(_) => Val::Braces(parts()),
            other => other.clone(),
        }
    }

    /// The elements of an array of any rank, first index fastest. Anything else is one element.
    pub fn elements(&self) -> Vec<Val> {
        match self {
            Val::Aggregate(Ty::Array(..), parts) => {
                let rows: Vec<Vec<Val>> = parts.iter().map(Val::elements).collect();
                let columns = 0..rows.first().map_or(0, Vec::len);
                columns
                    .flat_map(|column| rows.iter().map(move |row| row[column].clone()))
                    .collect()
            }
            other => vec![other.clone()],
        }
    }

    /// The inverse of [`Val::elements`].
    pub fn from_elements(ty: &Ty, elements: &[Val]) -> Val {
        fn gather(ty: &Ty, elements: &[Val], first: usize, stride: usize) -> Val {
            let Ty::Array(inner, length) = ty else {
                return elements[first].clone();
            };
            let part = |index| gather(inner, elements, first + index * stride, stride * length);
            Val::Aggregate(ty.clone(), (0..*length).map(part).collect())
        }
        gather(ty, elements, 0, 1)
    }
}
