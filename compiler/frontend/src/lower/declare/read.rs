//! The value of a global, at a place where code reads it.

use alfven_ir::{EnumId, ParameterKind, Source};

use super::{Binding, globals, structs};
use crate::lower::emit::{BodyPurpose, Memo, MemoKey};
use crate::lower::stored::{LocalUsage, placement};
use crate::lower::symbols::Level;
use crate::lower::value::memory;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Val, refuse};

/// What a `ComputeSteps` is told that it cannot reach.
pub const VERTEX: &str = "a vertex or its box";

/// The value of the global at an index into `Symbols::globals`.
pub fn global(cx: &mut Lowering, index: usize) -> Checked {
    if let Some(Memo::Val(val)) = cx.code.recall(MemoKey::Global(index)) {
        return Ok(val.clone());
    }
    let global = cx.symbols.globals[index];
    let (ty, declarator) = (&global.declaration.ty, &global.declaration.declarator);
    let val = match globals::binding_of(cx, index)? {
        Binding::Constant if global.value.is_none() => {
            return cx.report.fail(format!(
                "the constant `{}` has no value",
                declarator.name.name
            ));
        }
        // The fault is then in the user's text, and not in the prelude's.
        Binding::Constant
            if cx.code.is_in_steps()
                && global.level == Level::Prelude
                && matches!(
                    &*declarator.name.name,
                    "globalVertexIdx" | "localCompdomainVertexIdx" | "tid"
                ) =>
        {
            return refuse::check_not_in_steps(cx, VERTEX).map(|()| Val::Poison);
        }
        Binding::Constant => cx.defining(&declarator.name, |cx| {
            cx.at_top_level(|cx| {
                let val = top_level::initial_value(cx, Some(ty), &declarator.dims, global.value)?;
                placement::placed(cx, LocalUsage::Unchanged, val)
            })
        })?,
        // Memory may change between two reads.
        binding @ Binding::Memory(_) => return bound(cx, binding),
        binding => bound(cx, binding)?,
    };
    cx.code
        .remember(MemoKey::Global(index), Memo::Val(val.clone()));
    Ok(val)
}

/// The value of a global that is not a constant.
pub fn bound(cx: &mut Lowering, binding: Binding) -> Checked {
    match binding {
        Binding::Constant => unreachable!("a constant is evaluated from its declaration"),
        Binding::Unsupported(feature) => refuse::abandon(cx, &feature),
        Binding::Handles {
            ty,
            mut field,
            mut profile,
        } => Ok(ty.build(&mut |prim| {
            let next = if prim == Prim::Field {
                &mut field
            } else {
                &mut profile
            };
            *next += 1;
            cx.code.int(match prim {
                Prim::Field => cx.declared.handle(*next - 1),
                _ => *next - 1,
            })
        })),
        Binding::Parameter(id, _)
            if cx.declared.model[id].kind == ParameterKind::Input
                && cx.code.purpose == BodyPurpose::Kernel =>
        {
            let error = cx.report.error(format!(
                "a kernel cannot read the input `{}`",
                cx.declared.model[id].name
            ));
            Err(cx.report.raise(error.help(
                "give the kernel a parameter, and pass the input to it in the `ComputeSteps`",
            )))
        }
        Binding::Parameter(id, ty) => Ok(ty.build_numbered(|leaf, prim| {
            let value = cx
                .code
                .source(Source::Parameter(id, leaf as u32), prim.ir());
            cx.fit.folded_if_whole(&mut cx.code.b, value)
        })),
        Binding::Memory(array) if cx.declared.memory(array).extents.is_empty() => {
            memory::read_whole(cx, array)
        }
        Binding::Memory(array) => Ok(cx.declared.array_value(array)),
    }
}

/// The constant at `position` of the enum at `index`.
pub fn enumerator(cx: &mut Lowering, index: usize, position: usize) -> Checked {
    if cx.declared.model.enums[index].constants.len() <= position {
        structs::number_enum(cx, index)?;
    }
    let value = cx.declared.model.enums[index].constants[position].1;
    Ok(cx.code.number(Prim::Enum(EnumId(index as u32)), value))
}
