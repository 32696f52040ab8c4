//! Allocates the fields and profiles of a declaration, and names them.

use alfven_ir::{Array, ArrayKind, Field};

use super::{Binding, Symbol};
use crate::ast::{self, QualifierKind as Q};
use crate::limits;
use crate::lower::types::Axes;
use crate::lower::{Lowerer, Outcome, Prim, Ty};

impl<'a> Lowerer<'a> {
    pub(super) fn allocate(&mut self, declaration: &'a ast::Global, ty: Ty) -> Outcome<Binding> {
        let count = self.model.fields.len() + self.storage.profiles.len();
        if count.saturating_add(ty.leaves()) > limits::FIELDS {
            return self.fail(format!(
                "a model may have at most {} fields and profiles",
                limits::FIELDS
            ));
        }
        self.allocate_part(
            declaration,
            &ty,
            declaration.declarator.name.name.to_string(),
        )
    }

    fn allocate_part(
        &mut self,
        declaration: &'a ast::Global,
        ty: &Ty,
        name: String,
    ) -> Outcome<Binding> {
        let binding = Binding::Handles {
            ty: ty.clone(),
            field: self.model.fields.len(),
            profile: self.storage.profiles.len(),
        };
        for position in 0..ty.width() {
            let part_name = match ty {
                Ty::Struct(record) => {
                    format!("{name}_{}", record.members[position].0.to_uppercase())
                }
                _ => format!("{name}_{position}"),
            };
            self.check_part_name(&part_name)?;
            let part = self.allocate_part(declaration, ty.part(position), part_name.clone())?;
            self.storage.parts.insert(part_name, part);
        }
        match ty {
            Ty::Prim(Prim::Profile(axes)) => self.add_profile(declaration, *axes, name)?,
            Ty::Prim(_) => self.add_field(declaration, name),
            _ => {}
        }
        Ok(binding)
    }

    fn check_part_name(&mut self, name: &str) -> Outcome<()> {
        let is_declared = match self.symbols.values.get(name) {
            Some(&Symbol::Global(index)) => !self.symbols.globals[index].is_const,
            _ => false,
        };
        if is_declared || self.storage.parts.contains_key(name) {
            return self.fail(format!(
                "this declares a part called `{name}`, but that name is taken"
            ));
        }
        Ok(())
    }

    fn add_field(&mut self, declaration: &'a ast::Global, name: String) {
        let auxiliary = declaration.qualifiers.has(Q::Auxiliary);
        let origin = self.origin(declaration.declarator.name.span, &declaration.doc);
        self.model.fields.push(Field {
            name,
            origin,
            auxiliary,
            communicated: !auxiliary || declaration.qualifiers.has(Q::Communicated),
        });
        self.storage.fields.push(declaration);
    }

    fn add_profile(
        &mut self,
        declaration: &'a ast::Global,
        axes: Axes,
        name: String,
    ) -> Outcome<()> {
        let span = declaration.declarator.name.span;
        let extents = self.host_body(span, "the size of a profile", |this| {
            let sizes = this.built_in("AC_mlocal")?;
            Ok(axes.iter().map(|axis| sizes[usize::from(axis)]).collect())
        })?;
        let origin = self.origin(span, &declaration.doc);
        let array = self.add_array(Array {
            name,
            origin,
            kind: ArrayKind::Profile(axes.iter().collect()),
            element: self.real.ir(),
            is_unsigned: false,
            extents,
            default: None,
        });
        self.storage.profiles.push((array, axes));
        Ok(())
    }
}
