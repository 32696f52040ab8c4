//! `field_order`, by which a field asks for a certain number as its handle. Such a request is a [`Wish`].

use alfven_ir::{Body, Compare, FieldId, Item, Wish};
use rustc_hash::FxHashSet;

use crate::ast::{Expr, QualifierKind as Q};
use crate::diagnostic::Diagnostic;
use crate::lower::report::listed;
use crate::lower::value::numbers;
use crate::lower::walk::top_level;
use crate::lower::{Lowering, Prim, Reported, Val, host};

/// Puts the fields, which have all been declared, in the order of their handles.
pub fn number_fields(cx: &mut Lowering) {
    let order = cx.fit.field_order();
    let (fields, declarations) = (cx.declared.model.fields.clone(), cx.declared.fields.clone());
    cx.declared.handles = vec![0; order.len()];
    for (handle, declared) in order.iter().map(|field| field.index()).enumerate() {
        cx.declared.model.fields[handle] = fields[declared].clone();
        cx.declared.fields[handle] = declarations[declared];
        cx.declared.handles[declared] = handle;
    }
}

/// Sets [`alfven_ir::Model::wishes`]. The parts of one declaration ask for numbers in a row.
pub fn lower_wishes(cx: &mut Lowering) {
    let (declarations, count) = (cx.declared.fields.clone(), cx.declared.real_fields());
    let asked = |field: usize| declarations[field].qualifiers.get(Q::FieldOrder);
    if let Some(qualifier) = (count..cx.declared.own_fields()).find_map(asked) {
        let message = "a `ComplexField` has no number, so it takes no `field_order`";
        cx.report.raise(cx.report.error_at(qualifier.span, message));
        cx.report.findings.settle_all();
    }
    if (0..count).all(|field| asked(field).is_none()) {
        return;
    }
    let run_constants = FxHashSet::from_iter(cx.symbols.run_constants(&cx.declared.model));
    let handles = Vec::from_iter((0..count).map(|field| cx.declared.handle(field)));
    let mut unknown = Vec::new();
    for parts in handles.chunk_by(|&a, &b| std::ptr::eq(declarations[a], declarations[b])) {
        let expr = asked(parts[0]).and_then(|qualifier| qualifier.argument.as_ref());
        for (position, &handle) in parts.iter().enumerate() {
            let is_fixed = |body: &Body| {
                let mut read = Item::read_by(body).into_iter();
                read.all(|item| run_constants.contains(&item))
            };
            let number = expr.and_then(|expr| wished_number(cx, expr, position));
            let (field, number) = (FieldId(handle as u32), number.filter(is_fixed));
            unknown.extend(expr.filter(|_| number.is_none()).map(|expr| (field, expr)));
            cx.declared.model.wishes.push(Wish { field, number });
        }
    }
    let names = unknown
        .iter()
        .map(|&(field, _)| &*cx.declared.model[field].name);
    if let Some(names) = listed(names) {
        let message = format!("`field_order` cannot be evaluated for {names}");
        let warning = Diagnostic::warning(unknown[0].1.span, message)
            .note("it takes an integer made of constants and `run_const`s")
            .note("such a field gets a number that is free, as with -1");
        cx.report.warn(warning);
    }
}

fn wished_number<'a>(cx: &mut Lowering<'a>, expr: &'a Expr, position: usize) -> Option<Body> {
    cx.report.findings.is_muted = true;
    let body = host::body(cx, expr.span, "the number of a field", |cx| {
        let first = match top_level::value(cx, expr)? {
            Val::Scalar(prim, first) if prim.is_whole() => {
                numbers::cast(&mut cx.code.b, (prim, first), Prim::Int)
            }
            _ => return Err(Reported),
        };
        let (any, position) = (cx.code.b.constant(-1), cx.code.int(position));
        let b = &mut cx.code.b;
        let (is_any, own) = (b.compare(Compare::Eq, first, any), b.add(first, position));
        Ok(vec![b.select(is_any, any, own)])
    });
    cx.report.findings.is_muted = false;
    body.ok()
}
