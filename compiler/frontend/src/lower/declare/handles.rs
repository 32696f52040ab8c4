//! Allocates the fields and profiles of a declaration, and names them.

use alfven_ir::{Array, ArrayKind, Field};
use rustc_hash::FxHashSet;

use super::{Binding, Level, Symbol};
use crate::ast::{self, QualifierKind as Q};
use crate::limits;
use crate::lower::types::{Axes, COMPLEX_FIELD};
use crate::lower::{Lowerer, Outcome, Prim, Ty};
use crate::source::Span;

impl<'a> Lowerer<'a> {
    /// How many fields the model has, without those in which the library works.
    pub(in crate::lower) fn own_fields(&self) -> usize {
        let is_scratch =
            |field: &&Field| field.origin.library && alfven_ir::is_internal(&field.name);
        self.model.fields.len()
            - self
                .model
                .fields
                .iter()
                .rev()
                .take_while(is_scratch)
                .count()
    }

    /// How many of those come before the parts of the complex fields.
    pub(in crate::lower) fn real_fields(&self) -> usize {
        let own = self.storage.fields[..self.own_fields()].iter();
        own.take_while(|field| &*field.ty.name.name != COMPLEX_FIELD)
            .count()
    }

    pub(super) fn allocate(&mut self, declaration: &'a ast::Global, ty: Ty) -> Outcome<Binding> {
        let count = self.model.fields.len() + self.storage.profiles.len();
        if count.saturating_add(ty.leaves()) > limits::FIELDS {
            return self.fail(format!(
                "a model may have at most {} fields and profiles",
                limits::FIELDS
            ));
        }
        let name = &declaration.declarator.name;
        if let Some(taken) = self.taken_part(&ty, &name.name, &mut FxHashSet::default()) {
            let message = format!("this declares a part called `{taken}`, but that name is taken");
            let mut error = self.error(message);
            if let Some(other) = self.variable_called(&taken) {
                error = error.related(other, "also declared here");
            }
            let stop = self.report(error);
            // The model is refused in any case, and its uses of the other parts are no further faults.
            if self.level_of(name.span) != Level::Library {
                return self.allocate_part(declaration, &ty, name.name.to_string());
            }
            return Err(stop);
        }
        self.allocate_part(declaration, &ty, name.name.to_string())
    }

    /// The first name of a part that something else has, or that is among those `made` before it.
    fn taken_part(&self, ty: &Ty, name: &str, made: &mut FxHashSet<String>) -> Option<String> {
        (0..ty.width()).find_map(|position| {
            let part = part_name(ty, name, position);
            let is_taken = self.variable_called(&part).is_some()
                || self.storage.parts.contains_key(&part)
                || !made.insert(part.clone());
            match is_taken {
                true => Some(part),
                false => self.taken_part(ty.part(position), &part, made),
            }
        })
    }

    /// Where a global of this name is declared, unless it is a constant, which may hide a part.
    fn variable_called(&self, name: &str) -> Option<Span> {
        let &Symbol::Global(index) = self.symbols.values.get(name)? else {
            return None;
        };
        let global = self.symbols.globals[index];
        (!global.is_const).then_some(global.declaration.declarator.name.span)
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
            let part_name = part_name(ty, &name, position);
            let part = self.allocate_part(declaration, ty.part(position), part_name.clone())?;
            self.storage.parts.insert(part_name, part);
        }
        match ty {
            Ty::Prim(Prim::Profile(axes)) => self.add_profile(declaration, *axes, name)?,
            Ty::Prim(_) => self.add_field(declaration, name),
            _ if ty.is_named(COMPLEX_FIELD) => {
                for part in self.model.fields.iter_mut().rev().take(ty.leaves()) {
                    part.auxiliary = true;
                    part.communicated = declaration.qualifiers.has(Q::Communicated);
                }
            }
            _ => {}
        }
        Ok(binding)
    }

    fn add_field(&mut self, declaration: &'a ast::Global, name: String) {
        let auxiliary = declaration.qualifiers.has(Q::Auxiliary);
        let origin = self.origin(declaration.declarator.name.span, &declaration.doc);
        self.model.fields.push(Field {
            name,
            origin,
            auxiliary,
            communicated: !auxiliary || declaration.qualifiers.has(Q::Communicated),
            storage: None,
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

fn part_name(whole: &Ty, name: &str, position: usize) -> String {
    match whole {
        Ty::Struct(record) => format!("{name}_{}", record.members[position].0.to_uppercase()),
        _ => format!("{name}_{position}"),
    }
}
