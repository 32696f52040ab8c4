//! What a name stands for: a local, else a global, else a built-in variable.

use alfven_ir::{Op, Source, Type};

use super::scope::Scope;
use crate::lower::declare::read::{self, VERTEX};
use crate::lower::declare::{Binding, globals, spacing, structs};
use crate::lower::symbols::Symbol;
use crate::lower::{Checked, Lowering, Prim, Reported, Val, refuse};

const VARIABLES: [&str; 10] = [
    "AC_ITERATION_NUMBER",
    "AC_step",
    "AC_time",
    "vertexIdx",
    "start",
    "end",
    "NGHOST",
    "STENCIL_ORDER",
    "NUM_FIELDS",
    "NUM_PROFILES",
];

pub fn lookup<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str) -> Checked {
    match scope.find(name).map(|slot| &cx.code.state.locals[slot]) {
        Some(Val::Poison) => Err(Reported),
        Some(val) => Ok(val.clone()),
        None => global(cx, scope, name),
    }
}

/// Where the global of this name lives, unless a local hides it.
pub fn global_binding<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str) -> Option<Binding> {
    match cx.symbols.values.get(name) {
        Some(&Symbol::Global(index)) if scope.find(name).is_none() => {
            globals::binding_of(cx, index).ok()
        }
        _ => None,
    }
}

/// The value of a name that is not a local's.
pub fn global<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str) -> Checked {
    match cx.symbols.values.get(name) {
        Some(&Symbol::Global(index)) => read::global(cx, index),
        Some(&Symbol::Enumerator(index, position)) => read::enumerator(cx, index, position),
        None => match cx.declared.parts().get(name) {
            Some(binding) => read::bound(cx, binding.clone()),
            None => built_in_variable(cx, scope, name),
        },
    }
}

fn per_axis(cx: &mut Lowering, op: impl Fn(u8) -> Op) -> Val {
    structs::core_type(cx, "int3")
        .build_numbered(|axis, _| cx.code.b.push(op(axis as u8), Type::Int))
}

fn built_in_variable<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str) -> Checked {
    if matches!(name, "vertexIdx" | "__vertex" | "start" | "__start" | "end") {
        refuse::check_not_in_steps(cx, VERTEX)?;
    }
    let count = match name {
        "AC_step" => {
            return Ok(Val::Scalar(
                Prim::Long,
                cx.code.source(Source::Step, Type::Long),
            ));
        }
        "AC_time" => {
            return Ok(Val::Scalar(
                Prim::Double,
                cx.code.source(Source::Time, Type::F64),
            ));
        }
        "vertexIdx" | "__vertex" => return Ok(per_axis(cx, Op::Vertex)),
        "start" | "__start" => {
            return Ok(per_axis(cx, |axis| Op::Source(Source::BoxStart(axis))));
        }
        "__older_spacing" => return spacing::older_spacing(cx),
        "end" => return Ok(per_axis(cx, |axis| Op::Source(Source::BoxEnd(axis)))),
        "AC_boundary_normal" => {
            return Ok(per_axis(cx, |axis| Op::Source(Source::Normal(axis))));
        }
        "AC_ITERATION_NUMBER" => {
            return Ok(Val::Scalar(
                Prim::Int,
                cx.code.source(Source::Iteration, Type::Int),
            ));
        }
        "threadIdx" | "blockIdx" | "blockDim" | "gridDim" => {
            refuse::unsupported(cx, &format!("`{name}`"));
            return Ok(per_axis(cx, Op::Vertex));
        }
        "FIELD_IN" | "FIELD_OUT" => return refuse::abandon(cx, &format!("`{name}`")),
        "NGHOST" => cx.declared.model().ghost_width as usize,
        "STENCIL_ORDER" => cx.parsed.stencil_order as usize,
        "NUM_FIELDS" | "NUM_PROFILES" if !cx.declared.is_counted() => {
            return cx.report.fail(format!(
                "`{name}` is not known until all fields and enums are declared"
            ));
        }
        "NUM_FIELDS" => cx.declared.real_fields(),
        "NUM_PROFILES" => cx.declared.profiles().len(),
        _ => return Err(unknown_name(cx, scope, name)),
    };
    Ok(Val::Scalar(Prim::Int, cx.code.int(count)))
}

fn unknown_name<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str) -> Reported {
    if cx.report.findings.is_muted {
        return Reported;
    }
    // The search for a similar name is long, and a loop may come here many times.
    cx.report.findings.count_work(cx.symbols.values.len() / 4);
    let error = cx.report.error(format!("unknown name `{name}`"));
    let error = if name.starts_with("AC_COORDS") {
        error.help("`AC_COORDS` exists only with `-D AC_LAGRANGIAN_GRID=1`")
    } else if let Some(assigned) = scope
        .first_assignment(name)
        .filter(|&span| span != cx.report.at)
    {
        error
            .related(
                assigned,
                "a local exists only from here to the end of its block",
            )
            .help(format!(
                "declare it earlier, outside that block, as in `real {name} = 0.0`"
            ))
    } else if let Some(cure) = name.parse().ok().and_then(alfven_text::cure) {
        error.help(cure)
    } else if cx.symbols.functions.contains_key(name) {
        error.help(format!("`{name}` is a function; call it as `{name}(...)`"))
    } else {
        let locals = scope.locals().iter().map(|local| local.name);
        let globals = cx
            .symbols
            .values
            .keys()
            .copied()
            .chain(cx.declared.parts().keys().map(String::as_str));
        error.suggest(name, locals.chain(globals).chain(VARIABLES))
    };
    cx.report.raise(error)
}
