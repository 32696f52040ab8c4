//! `field_order`: the numbers that fields ask for, and the handles that they get.

use alfven_ir::{Body, Compare, FieldId, Item, Wish};
use rustc_hash::FxHashSet;

use crate::ast::{BinaryOp, Expr, QualifierKind as Q};
use crate::diagnostic::Diagnostic;
use crate::lower::lints::names_in;
use crate::lower::report::listed;
use crate::lower::{Lowerer, Prim, Stop, Val};

impl<'a> Lowerer<'a> {
    /// Puts the fields, which have all been declared, in the order of their handles.
    pub(super) fn number_fields(&mut self) {
        let order = self.fit.order.unwrap_or_default();
        let (fields, declarations) = (self.model.fields.clone(), self.storage.fields.clone());
        self.storage.handles = vec![0; order.len()];
        for (handle, declared) in order.iter().map(|field| field.index()).enumerate() {
            self.model.fields[handle] = fields[declared].clone();
            self.storage.fields[handle] = declarations[declared];
            self.storage.handles[declared] = handle;
        }
    }

    /// Sets [`alfven_ir::Model::wishes`]. The parts of one declaration ask for numbers in a row.
    pub(in crate::lower) fn lower_wishes(&mut self) {
        let (declarations, count) = (self.storage.fields.clone(), self.real_fields());
        let asked = |field: usize| declarations[field].qualifiers.get(Q::FieldOrder);
        if let Some(qualifier) = (count..self.own_fields()).find_map(asked) {
            let message = "a `ComplexField` has no number, so it takes no `field_order`";
            self.report(self.error_at(qualifier.span, message));
            self.findings.settle_all();
        }
        if (0..count).all(|field| asked(field).is_none()) {
            return;
        }
        let run_constants = FxHashSet::from_iter(self.run_constants());
        let handles = Vec::from_iter((0..count).map(|field| self.storage.handle(field)));
        let mut unknown = Vec::new();
        for parts in handles.chunk_by(|&a, &b| std::ptr::eq(declarations[a], declarations[b])) {
            let expr = asked(parts[0]).and_then(|qualifier| qualifier.argument.as_ref());
            for (position, &handle) in parts.iter().enumerate() {
                let is_fixed = |body: &Body| {
                    let mut read = Item::read_by(body).into_iter();
                    read.all(|item| run_constants.contains(&item))
                };
                let number = expr.and_then(|expr| self.wish(expr, position));
                let (field, number) = (FieldId(handle as u32), number.filter(is_fixed));
                unknown.extend(expr.filter(|_| number.is_none()).map(|expr| (field, expr)));
                self.model.wishes.push(Wish { field, number });
            }
        }
        let names = unknown.iter().map(|&(field, _)| &*self.model[field].name);
        if let Some(names) = listed(names) {
            let message = format!("`field_order` cannot be evaluated for {names}");
            let warning = Diagnostic::warning(unknown[0].1.span, message)
                .note("it takes an integer made of constants and `run_const`s")
                .note("such a field gets a number that is free, as with -1");
            self.warn(warning);
        }
    }

    /// Where `run_const`s number the fields, `F == n` with such an integer asks whether `F` is `Field(n)`.
    pub(in crate::lower) fn compared_by_number(
        &self,
        op: BinaryOp,
        exprs: [&'a Expr; 2],
        mut sides: [Val; 2],
    ) -> [Val; 2] {
        if self.model.wishes.is_empty() || !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            return sides;
        }
        let is_switch = |name| self.frame().find(name).is_none() && self.is_run_const(name);
        for (field, number) in [(0, 1), (1, 0)] {
            if let (&Val::Scalar(Prim::Field, handle), Val::Scalar(Prim::Int, _)) =
                (&sides[field], &sides[number])
                && names_in(exprs[number]).any(is_switch)
            {
                sides[field] = Val::Scalar(Prim::Int, handle);
            }
        }
        sides
    }

    fn wish(&mut self, expr: &'a Expr, position: usize) -> Option<Body> {
        self.findings.is_muted = true;
        let body = self.host_body(expr.span, "the number of a field", |this| {
            let first = match this.expr(expr)? {
                Val::Scalar(prim, first) if prim.is_whole() => this.cast((prim, first), Prim::Int),
                _ => return Err(Stop),
            };
            let (any, position) = (this.cx.b.constant(-1), this.int(position));
            let b = &mut this.cx.b;
            let (is_any, own) = (b.compare(Compare::Eq, first, any), b.add(first, position));
            Ok(vec![b.select(is_any, any, own)])
        });
        self.findings.is_muted = false;
        body.ok()
    }
}
