//! Lists the constants that the host can ask for: those that name fields, such as
//! `const Field3 U = {UX, UY, UZ}`, and reals, such as a time step.

use alfven_ir::{Alias, Constant, FieldId};

use super::{Binding, globals, structs};
use crate::ast::Ident;
use crate::lower::symbols::Level;
use crate::lower::walk::top_level;
use crate::lower::{Lowering, Prim, Reported, Val, host};

/// A constant's faults count only where it is used, so one that has any is passed over.
pub fn list_constants(cx: &mut Lowering) {
    cx.report.findings.settle_all();
    for index in cx.symbols.standing_globals() {
        let global = cx.symbols.globals[index];
        let name = &global.declaration.declarator.name;
        if global.level != Level::User
            || !matches!(globals::binding_of(cx, index), Ok(Binding::Constant))
        {
            cx.report.findings.take_errors();
            continue;
        }
        list_real(cx, name);
        let mark = cx.mark();
        let fields = cx.in_discarded_body(name.span, |cx| {
            let ty = structs::named_type(cx, &global.declaration.ty.name).ok()?;
            ty.all(&mut |prim| prim == Prim::Field).then_some(())?;
            let val = top_level::global(cx, &name.name).ok()?;
            Some((fields_in(cx, &val)?, matches!(val, Val::Scalar(..))))
        });
        cx.rewind(&mark);
        if let Some((fields, is_single)) = fields {
            let origin = cx.declared.origin(name.span, &global.declaration.doc);
            cx.declared.model.aliases.push(Alias {
                name: name.name.to_string(),
                origin,
                fields,
                is_single,
            });
        }
    }
}

fn list_real(cx: &mut Lowering, name: &Ident) {
    let mark = cx.mark();
    let value = host::body(cx, name.span, "a constant", |cx| {
        match top_level::global(cx, &name.name)? {
            Val::Scalar(prim, value) if prim.is_float() => Ok(vec![value]),
            _ => Err(Reported),
        }
    });
    cx.rewind(&mark);
    cx.report.findings.settle_all();
    cx.declared
        .model
        .constants
        .extend(value.map(|value| Constant {
            name: name.name.to_string(),
            value,
        }));
}

fn fields_in(cx: &Lowering, val: &Val) -> Option<Vec<FieldId>> {
    let field = |handle| {
        let number = u32::try_from(cx.code.constant(handle)?.as_i32()).ok()?;
        Some(FieldId(number)).filter(|field| field.index() < cx.declared.model.fields.len())
    };
    let handles = val.elements().into_iter().flat_map(|part| part.leaves());
    handles.map(field).collect()
}
