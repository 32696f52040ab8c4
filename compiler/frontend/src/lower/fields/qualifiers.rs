//! The qualifiers that say how a field is stored. A narrow precision rounds each value that is written. A size or a
//! ghost width other than the grid's is recorded in the IR, but a launch that touches such a field is refused.

use alfven_ir::{Body, Compare, FieldId, Type, Value};

use crate::ast::{Expr, QualifierKind as Q};
use crate::lower::declare::structs;
use crate::lower::emit::{Memo, MemoKey};
use crate::lower::value::convert;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Val, host, refuse};

/// A narrow format, numbered as in the prelude's `AcPrecision`.
#[derive(Clone, Copy)]
enum NarrowFormat {
    Single = 1,
    Half = 2,
}

/// The body for [`alfven_ir::Field::storage`]. A qualifier's faults count only where its field is used.
pub fn description(cx: &mut Lowering, field: FieldId) -> Option<Body> {
    const WORDS: [Q; 5] = [
        Q::Dims,
        Q::Halo,
        Q::Precision,
        Q::SinglePrecision,
        Q::HalfPrecision,
    ];

    let declaration = cx.declared.declaration_of(field);
    if !WORDS.iter().any(|&word| declaration.qualifiers.has(word)) {
        return None;
    }
    let mark = cx.mark();
    let body = host::body(
        cx,
        declaration.declarator.name.span,
        "the storage of a field",
        |cx| {
            let mut bits = cx
                .code
                .b
                .constant(8 * cx.declared.model().precision.bytes() as i32);
            for (format, narrow) in [(NarrowFormat::Single, 32), (NarrowFormat::Half, 16)] {
                let (holds, narrow) = (
                    has_precision(cx, field, format)?,
                    cx.code.b.constant(narrow),
                );
                bits = cx.code.b.select(holds, narrow, bits);
            }
            let mut results = vec![bits];
            for (word, usual) in [(Q::Dims, "AC_mlocal"), (Q::Halo, "AC_nmin")] {
                results.extend(
                    match declaration
                        .qualifiers
                        .get(word)
                        .and_then(|it| it.argument.as_ref())
                    {
                        Some(given) => int3_of(cx, given)?,
                        None => Vec::from_iter(top_level::built_in(cx, usual)?),
                    },
                );
            }
            Ok(results)
        },
    );
    cx.rewind(&mark);
    cx.report.findings.settle_all();
    body.ok()
}

fn int3_of<'a>(cx: &mut Lowering<'a>, given: &'a Expr) -> Checked<Vec<Value>> {
    let given = cx.at_top_level(|cx| top_level::value(cx, given))?;
    let int3 = structs::core_type(cx, "int3");
    Ok(Vec::from_iter(convert::to_type(cx, given, &int3)?.leaves()))
}

fn has_precision(cx: &mut Lowering, field: FieldId, format: NarrowFormat) -> Checked<Value> {
    let qualifiers = &cx.declared.declaration_of(field).qualifiers;
    let chosen = qualifiers.get(Q::Precision);
    if let Some(precision) = chosen.and_then(|qualifier| qualifier.argument.as_ref()) {
        let precision = cx.at_top_level(|cx| top_level::integer_of(cx, precision))?;
        return Ok(cx.code.equals(precision, format as usize));
    }
    let word = match format {
        NarrowFormat::Single => Q::SinglePrecision,
        NarrowFormat::Half => Q::HalfPrecision,
    };
    Ok(cx.code.b.constant(qualifiers.has(word)))
}

/// A value as a field holds it. Rounding here, and not where memory is written, lets fused calls see it too.
pub fn as_stored(cx: &mut Lowering, field: FieldId, value: Value) -> Checked<Value> {
    let mut stored = value;
    for (format, ty) in [
        (NarrowFormat::Single, Type::F32),
        (NarrowFormat::Half, Type::F16),
    ] {
        let holds = has_precision(cx, field, format)?;
        if cx.code.decided(holds) != Some(false) {
            let narrow = cx.code.b.convert(value, ty);
            let rounded = cx.code.b.convert(narrow, cx.real.ir());
            stored = cx.code.b.select(holds, rounded, stored);
        }
    }
    Ok(stored)
}

/// Refuses a launch that touches a field whose size or ghosts are not the usual ones.
pub fn check_storage(cx: &mut Lowering, field: FieldId, is_this: Value) -> Checked<()> {
    let qualifiers = &cx.declared.declaration_of(field).qualifiers;
    if qualifiers.0.is_empty() {
        return Ok(());
    }
    let touched = cx.code.b.and(cx.code.guard, is_this);
    if cx.code.recall(MemoKey::Storage(field, touched)).is_some() {
        return Ok(());
    }
    cx.code
        .remember(MemoKey::Storage(field, touched), Memo::Val(Val::Void));
    for qualifier in &qualifiers.0 {
        let is_unusual = match (qualifier.kind, &qualifier.argument) {
            (Q::Dims, Some(size)) => differs_from(cx, size, "AC_mlocal")?,
            (Q::Halo, Some(width)) => differs_from(cx, width, "AC_nmin")?,
            _ => continue,
        };
        let guard = cx.code.b.and(touched, is_unusual);
        let (word, name) = (qualifier.kind.word(), &cx.declared.model()[field].name);
        refuse::refuse_if(
            cx,
            guard,
            format!("the qualifier `{word}` of the field `{name}` is not supported"),
        );
    }
    Ok(())
}

/// Whether an `int3` differs from the built-in one called `usual`.
fn differs_from<'a>(cx: &mut Lowering<'a>, given: &'a Expr, usual: &str) -> Checked<Value> {
    let given = int3_of(cx, given)?;
    let mut differs = cx.code.b.constant(false);
    for (given, usual) in given.into_iter().zip(top_level::built_in(cx, usual)?) {
        let here = cx.code.b.compare(Compare::Ne, given, usual);
        differs = cx.code.b.or(differs, here);
    }
    Ok(differs)
}
