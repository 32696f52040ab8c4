//! The qualifiers that ask for a field to be stored in some other way. The IR records them, but the
//! back ends hold every field on the model's grid.

use alfven_ir::{Compare, FieldId, Type, Value};

use crate::ast::{Expr, QualifierKind as Q};
use crate::lower::context::{Key, Memo};
use crate::lower::{Lowerer, Outcome, Val};

/// A narrow format, numbered as in the prelude's `AcPrecision`.
#[derive(Clone, Copy)]
enum Narrow {
    Single = 1,
    Half = 2,
}

impl<'a> Lowerer<'a> {
    /// Sets [`alfven_ir::Field::storage`]. A qualifier's faults count only where its field is used.
    pub(in crate::lower) fn describe_storage(&mut self) {
        const WORDS: [Q; 5] = [
            Q::Dims,
            Q::Halo,
            Q::Precision,
            Q::SinglePrecision,
            Q::HalfPrecision,
        ];
        for field in FieldId::all(&self.model) {
            let declaration = self.storage.fields[field.index()];
            if !WORDS.iter().any(|&word| declaration.qualifiers.has(word)) {
                continue;
            }
            let mark = self.mark();
            let body = self.host_body(
                declaration.declarator.name.span,
                "the storage of a field",
                |this| {
                    let mut bits = this.cx.b.constant(8 * this.model.precision.bytes() as i32);
                    for (format, narrow) in [(Narrow::Single, 32), (Narrow::Half, 16)] {
                        let (holds, narrow) = (
                            this.has_precision(field, format)?,
                            this.cx.b.constant(narrow),
                        );
                        bits = this.cx.b.select(holds, narrow, bits);
                    }
                    let mut results = vec![bits];
                    for (word, usual) in [(Q::Dims, "AC_mlocal"), (Q::Halo, "AC_nmin")] {
                        results.extend(
                            match declaration
                                .qualifiers
                                .get(word)
                                .and_then(|it| it.argument.as_ref())
                            {
                                Some(given) => this.int3(given)?,
                                None => Vec::from_iter(this.built_in(usual)?),
                            },
                        );
                    }
                    Ok(results)
                },
            );
            self.rewind(&mark);
            self.findings.settle_all();
            self.model.fields[field.index()].storage = body.ok();
        }
    }

    fn int3(&mut self, given: &'a Expr) -> Outcome<Vec<Value>> {
        let given = self.at_top_level(|this| this.expr(given))?;
        let int3 = self.core_type("int3");
        Ok(Vec::from_iter(self.convert(given, &int3)?.leaves()))
    }

    fn has_precision(&mut self, field: FieldId, format: Narrow) -> Outcome<Value> {
        let qualifiers = &self.storage.fields[field.index()].qualifiers;
        let chosen = qualifiers.get(Q::Precision);
        if let Some(precision) = chosen.and_then(|qualifier| qualifier.argument.as_ref()) {
            let precision = self.at_top_level(|this| this.integer(precision))?;
            return Ok(self.equals(precision, format as usize));
        }
        let word = match format {
            Narrow::Single => Q::SinglePrecision,
            Narrow::Half => Q::HalfPrecision,
        };
        Ok(self.cx.b.constant(qualifiers.has(word)))
    }

    /// A value as a field holds it. Rounding here, and not where memory is written, lets fused calls see it too.
    pub(super) fn as_stored(&mut self, field: FieldId, value: Value) -> Outcome<Value> {
        let mut stored = value;
        for (format, ty) in [(Narrow::Single, Type::F32), (Narrow::Half, Type::F16)] {
            let holds = self.has_precision(field, format)?;
            if self.decided(holds) != Some(false) {
                let narrow = self.cx.b.convert(value, ty);
                let rounded = self.cx.b.convert(narrow, self.real.ir());
                stored = self.cx.b.select(holds, rounded, stored);
            }
        }
        Ok(stored)
    }

    /// Refuses a launch that touches a field whose size or ghosts are not the usual ones.
    pub(super) fn check_storage(&mut self, field: FieldId, is_this: Value) -> Outcome<()> {
        let qualifiers = &self.storage.fields[field.index()].qualifiers;
        if qualifiers.0.is_empty() {
            return Ok(());
        }
        let touched = self.cx.b.and(self.cx.guard, is_this);
        if self.cx.recall(Key::Storage(field, touched)).is_some() {
            return Ok(());
        }
        self.cx
            .remember(Key::Storage(field, touched), Memo::Val(Val::Void));
        for qualifier in &qualifiers.0 {
            let is_unusual = match (qualifier.kind, &qualifier.argument) {
                (Q::Dims, Some(size)) => self.differs(size, "AC_mlocal")?,
                (Q::Halo, Some(width)) => self.differs(width, "AC_nmin")?,
                _ => continue,
            };
            let guard = self.cx.b.and(touched, is_unusual);
            let (word, name) = (qualifier.kind.word(), &self.model[field].name);
            self.refuse_if(
                guard,
                format!("the qualifier `{word}` of the field `{name}` is not supported"),
            );
        }
        Ok(())
    }

    /// Whether an `int3` differs from the built-in one called `usual`.
    fn differs(&mut self, given: &'a Expr, usual: &str) -> Outcome<Value> {
        let given = self.int3(given)?;
        let mut differs = self.cx.b.constant(false);
        for (given, usual) in given.into_iter().zip(self.built_in(usual)?) {
            let here = self.cx.b.compare(Compare::Ne, given, usual);
            differs = self.cx.b.or(differs, here);
        }
        Ok(differs)
    }
}
