//! `print`, and the errors that a model raises itself.

use alfven_ir::printf::{self, Conversion, FormatPiece};
use alfven_ir::{Op, Type, Value};

use crate::lower::emit::{Memo, MemoKey};
use crate::lower::refuse::{self, escaped};
use crate::lower::report::Reporter;
use crate::lower::value::{convert, numbers};
use crate::lower::{Checked, Lowering, Prim, Val};

pub fn as_text<'v>(report: &mut Reporter, val: &'v Val) -> Checked<&'v str> {
    match val {
        Val::Text(text) => Ok(text),
        _ => report.mismatch("a string", val),
    }
}

/// Strings are pasted into the format, and each number is converted to what its conversion reads.
pub fn print(cx: &mut Lowering, format: &Val, given: &[Val]) -> Checked<()> {
    let pieces = printf::parse(as_text(&mut cx.report, format)?).or_else(|reason| {
        cx.report
            .fail(format!("this format cannot be printed: {reason}"))
    })?;
    let wanted = pieces
        .iter()
        .filter(|piece| matches!(piece, FormatPiece::Conversion(_)))
        .count();
    let mismatch = format!(
        "this format prints {wanted} values, but it is given {}",
        given.len()
    );
    if wanted > given.len() {
        return cx.report.fail(mismatch);
    } else if wanted < given.len() {
        cx.report.warn_user(mismatch);
    }
    let (mut format, mut arguments, mut given) = (String::new(), Vec::new(), given.iter());
    for piece in pieces {
        format += &match piece {
            FormatPiece::Text(text) => escaped(text),
            FormatPiece::Conversion(conversion) => print_conversion(
                cx,
                conversion,
                given.next().unwrap_or(&Val::Void),
                &mut arguments,
            )?,
        };
    }
    if arguments.len() > printf::MOST_ARGUMENTS {
        return cx.report.fail(format!(
            "`print` takes at most {} numbers",
            printf::MOST_ARGUMENTS
        ));
    }
    cx.code.b.effect(Op::Print {
        format,
        arguments,
        guard: cx.code.guard,
    });
    Ok(())
}

fn print_conversion(
    cx: &mut Lowering,
    mut conversion: Conversion,
    val: &Val,
    arguments: &mut Vec<Value>,
) -> Checked<String> {
    if conversion.letter == 's' {
        return Ok(escaped(&conversion.text(as_text(&mut cx.report, val)?)));
    }
    let number = match *val {
        Val::Scalar(prim, handle) if prim.is_handle() && !conversion.is_float() => {
            (Prim::Int, handle)
        }
        _ => convert::as_number(cx, val.clone())?,
    };
    if number.0.is_float() && !conversion.is_float() {
        cx.report.warn_user(format!(
            "`{conversion}` prints only the whole part of a real"
        ));
    }
    conversion.long =
        !conversion.is_float() && conversion.letter != 'c' && number.0.ir() == Type::Long;
    arguments.push(match (conversion.is_float(), conversion.long) {
        (true, _) => numbers::cast(&mut cx.code.b, number, Prim::Double),
        (_, true) => number.1,
        _ => numbers::cast(&mut cx.code.b, number, Prim::Int),
    });
    Ok(conversion.to_string())
}

/// Refuses the launch if the host can tell that the condition holds; else the vertex prints.
pub fn fail_if(cx: &mut Lowering, condition: Val, text: &Val) -> Checked<()> {
    let (holds, text) = (
        convert::to_prim(cx, condition, Prim::Bool)?,
        as_text(&mut cx.report, text)?.trim_end(),
    );
    refuse::fail_where(cx, holds, text);
    Ok(())
}

/// The library asks at every derivative, and one refusal under each guard is enough.
pub fn refuse_once(cx: &mut Lowering, condition: Val, text: &Val) -> Checked<()> {
    let (holds, text) = (
        convert::to_prim(cx, condition, Prim::Bool)?,
        as_text(&mut cx.report, text)?,
    );
    let guard = cx.code.b.and(cx.code.guard, holds);
    if cx.code.recall(MemoKey::Refusal(guard)).is_none() {
        cx.code
            .remember(MemoKey::Refusal(guard), Memo::Val(Val::Void));
        refuse::refuse_if(cx, guard, text.to_owned());
    }
    Ok(())
}

/// An error in the user's call of the library. Behind a parameter it waits for the launch.
pub fn library_error(cx: &mut Lowering, text: &str) -> Checked<()> {
    if cx.code.is_reached_by_choice() {
        refuse::refuse_if(cx, cx.code.guard, text.to_owned());
        return Ok(());
    }
    cx.report.fail(text)
}
