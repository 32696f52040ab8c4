//! Allocates the fields and profiles of a declaration, and names them.

use alfven_ir::{Array, ArrayKind, Field};
use rustc_hash::FxHashSet;

use super::{Binding, Declarations};
use crate::ast::{self, QualifierKind as Q};
use crate::limits;
use crate::lower::symbols::{Level, Symbol, Symbols};
use crate::lower::value::{Axes, COMPLEX_FIELD};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Ty, host};
use crate::source::Span;

pub fn allocate<'a>(
    cx: &mut Lowering<'a>,
    declaration: &'a ast::Global,
    ty: Ty,
) -> Checked<Binding> {
    let count = cx.declared.model.fields.len() + cx.declared.profiles.len();
    if count.saturating_add(ty.leaves()) > limits::FIELDS {
        return cx.report.fail(format!(
            "a model may have at most {} fields and profiles",
            limits::FIELDS
        ));
    }
    let name = &declaration.declarator.name;
    if let Some(taken) = taken_part(cx, &ty, &name.name, &mut FxHashSet::default()) {
        let message = format!("this declares a part called `{taken}`, but that name is taken");
        let mut error = cx.report.error(message);
        if let Some(other) = variable_called(cx.symbols, &taken) {
            error = error.related(other, "also declared here");
        }
        let stop = cx.report.raise(error);
        // The model is refused in any case, and its uses of the other parts are no further faults.
        if cx.symbols.level_of(name.span) != Level::Library {
            return allocate_part(cx, declaration, &ty, name.name.to_string());
        }
        return Err(stop);
    }
    allocate_part(cx, declaration, &ty, name.name.to_string())
}

/// The first name of a part that something else has, or that is among those `made` before it.
fn taken_part(cx: &Lowering, ty: &Ty, name: &str, made: &mut FxHashSet<String>) -> Option<String> {
    (0..ty.width()).find_map(|position| {
        let part = part_name(ty, name, position);
        let is_taken = variable_called(cx.symbols, &part).is_some()
            || cx.declared.parts.contains_key(&part)
            || !made.insert(part.clone());
        match is_taken {
            true => Some(part),
            false => taken_part(cx, ty.part(position), &part, made),
        }
    })
}

/// Where a global of this name is declared, unless it is a constant, which may hide a part.
fn variable_called(symbols: &Symbols, name: &str) -> Option<Span> {
    let &Symbol::Global(index) = symbols.values.get(name)? else {
        return None;
    };
    let global = symbols.globals[index];
    (!global.is_const).then_some(global.declaration.declarator.name.span)
}

fn allocate_part<'a>(
    cx: &mut Lowering<'a>,
    declaration: &'a ast::Global,
    ty: &Ty,
    name: String,
) -> Checked<Binding> {
    let binding = Binding::Handles {
        ty: ty.clone(),
        field: cx.declared.model.fields.len(),
        profile: cx.declared.profiles.len(),
    };
    for position in 0..ty.width() {
        let part_name = part_name(ty, &name, position);
        let part = allocate_part(cx, declaration, ty.part(position), part_name.clone())?;
        cx.declared.parts.insert(part_name, part);
    }
    match ty {
        Ty::Prim(Prim::Profile(axes)) => add_profile(cx, declaration, *axes, name)?,
        Ty::Prim(_) => add_field(&mut cx.declared, declaration, name),
        _ if ty.is_named(COMPLEX_FIELD) => {
            for part in cx.declared.model.fields.iter_mut().rev().take(ty.leaves()) {
                part.auxiliary = true;
                part.communicated = declaration.qualifiers.has(Q::Communicated);
            }
        }
        _ => {}
    }
    Ok(binding)
}

fn add_field<'a>(declared: &mut Declarations<'a>, declaration: &'a ast::Global, name: String) {
    let auxiliary = declaration.qualifiers.has(Q::Auxiliary);
    let origin = declared.origin(declaration.declarator.name.span, &declaration.doc);
    declared.model.fields.push(Field {
        name,
        origin,
        auxiliary,
        communicated: !auxiliary || declaration.qualifiers.has(Q::Communicated),
        storage: None,
    });
    declared.fields.push(declaration);
}

fn add_profile<'a>(
    cx: &mut Lowering<'a>,
    declaration: &'a ast::Global,
    axes: Axes,
    name: String,
) -> Checked<()> {
    let span = declaration.declarator.name.span;
    let extents = host::body(cx, span, "the size of a profile", |cx| {
        let sizes = top_level::built_in(cx, "AC_mlocal")?;
        Ok(axes.iter().map(|axis| sizes[usize::from(axis)]).collect())
    })?;
    let origin = cx.declared.origin(span, &declaration.doc);
    let array = cx.declared.add_array(Array {
        name,
        origin,
        kind: ArrayKind::Profile(axes.iter().collect()),
        element: cx.real.ir(),
        is_unsigned: false,
        extents,
        default: None,
    });
    cx.declared.profiles.push((array, axes));
    Ok(())
}

fn part_name(whole: &Ty, name: &str, position: usize) -> String {
    match whole {
        Ty::Struct(record) => format!("{name}_{}", record.members[position].0.to_uppercase()),
        _ => format!("{name}_{position}"),
    }
}
