//! Lists the constants that the host can ask for: those that name fields, such as
//! `const Field3 U = {UX, UY, UZ}`, and reals, such as a time step.

use alfven_ir::{Alias, Constant, FieldId};

use super::{Binding, Level};
use crate::lower::{Lowerer, Prim, Val};

impl Lowerer<'_> {
    /// A constant's faults count only where it is used, so one that has any is passed over.
    pub(in crate::lower) fn list_constants(&mut self) {
        self.findings.settle_all();
        for index in self.standing_globals() {
            let global = self.symbols.globals[index];
            let name = &global.declaration.declarator.name;
            if global.level != Level::User || !matches!(self.binding(index), Ok(Binding::Constant))
            {
                self.findings.take_errors();
                continue;
            }
            self.list_real(name);
            let mark = self.mark();
            let fields = self.in_scratch(name.span, |this| {
                let ty = this.named_type(&global.declaration.ty.name).ok()?;
                ty.all(&mut |prim| prim == Prim::Field).then_some(())?;
                let val = this.global(&name.name).ok()?;
                Some((this.fields_in(&val)?, matches!(val, Val::Scalar(..))))
            });
            self.rewind(&mark);
            if let Some((fields, is_single)) = fields {
                let origin = self.origin(name.span, &global.declaration.doc);
                self.model.aliases.push(Alias {
                    name: name.name.to_string(),
                    origin,
                    fields,
                    is_single,
                });
            }
        }
    }

    fn list_real(&mut self, name: &crate::ast::Ident) {
        let mark = self.mark();
        let value = self.host_body(name.span, "a constant", |this| {
            match this.global(&name.name)? {
                Val::Scalar(prim, value) if prim.is_float() => Ok(vec![value]),
                _ => Err(crate::lower::Stop),
            }
        });
        self.rewind(&mark);
        self.findings.settle_all();
        self.model.constants.extend(value.map(|value| Constant {
            name: name.name.to_string(),
            value,
        }));
    }

    fn fields_in(&self, val: &Val) -> Option<Vec<FieldId>> {
        let field = |handle| {
            let number = u32::try_from(self.constant(handle)?.as_i32()).ok()?;
            Some(FieldId(number)).filter(|field| field.index() < self.model.fields.len())
        };
        let handles = val.elements().into_iter().flat_map(|part| part.leaves());
        handles.map(field).collect()
    }
}
