//! Types and calls as messages spell them.

use super::{Lowerer, Prim, Ty, Val};

impl Lowerer<'_> {
    pub(super) fn describe_call(&self, name: &str, arguments: &[Val]) -> String {
        let types: Vec<String> = arguments.iter().map(|val| self.describe(val)).collect();
        format!("{name}({})", types.join(", "))
    }

    /// The type of a value as the user writes it.
    pub(super) fn describe(&self, val: &Val) -> String {
        match val {
            Val::Void | Val::Poison => "nothing".into(),
            Val::Text(_) => "string".into(),
            Val::Scalar(prim, _) => self.type_name(&Ty::Prim(*prim)),
            Val::Aggregate(ty, _) => self.type_name(ty),
            Val::Stored(stored) => self.type_name(&stored.ty),
            Val::Braces(_) => "{...}".into(),
            Val::Memory(array) => {
                format!("{}[]", self.type_name(&self.storage.memory(*array).element))
            }
        }
    }

    pub(super) fn type_name(&self, ty: &Ty) -> String {
        let (element, dims) = ty.dims();
        let name = match element {
            Ty::Struct(record) => record.name.clone(),
            Ty::Prim(prim) => self.prim_name(*prim),
            Ty::Array(..) => unreachable!("an element is no array"),
        };
        dims.iter()
            .fold(name, |name, length| format!("{name}[{length}]"))
    }

    fn prim_name(&self, prim: Prim) -> String {
        match prim {
            _ if prim == self.real => "real".into(),
            Prim::Ulong => "size_t".into(),
            Prim::Enum(id) => self.model[id].name.clone(),
            Prim::Field => "Field".into(),
            Prim::Profile(axes) => {
                let letters: String = axes.iter().map(|axis| char::from(b'X' + axis)).collect();
                format!("Profile<{letters}>")
            }
            _ => format!("{prim:?}").to_lowercase(),
        }
    }
}
