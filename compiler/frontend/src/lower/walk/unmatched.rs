//! Calls that no one definition fits: what stands in for them, or what is said about them.

use std::rc::Rc;

use super::scope::Scope;
use crate::ast::{self, Ident, QualifierKind};
use crate::diagnostic::Diagnostic;
use crate::lower::declare::structs;
use crate::lower::fields::rays;
use crate::lower::symbols::{Callable, Callee, Level};
use crate::lower::{Checked, Lowering, Prim, Ty, Val, builtin, refuse};

/// The library's most used functions, and where they are.
const HEADERS: &[(&str, &str)] = &[
    (
        "derx dery derz derxx deryy derzz derxy derxz deryz",
        "derivs.h",
    ),
    (
        "der4x2y der4x2z der4y2x der4y2z der4z2x der4z2y der5x1y der5x1z der5y1x der5y1z der5z1x der5z1y",
        "general_derivs.h",
    ),
    (
        "gradient divergence curl laplace hessian gradient_tensor",
        "operators.h",
    ),
    (
        "rk3 rk3_intermediate rk3_final rk_intermediate rk_final",
        "integrators.h",
    ),
    (
        "ac_bc_sym ac_bc_a2 ac_const_bc ac_prescribed_derivative",
        "bc.h",
    ),
    ("grid_position grid_center", "grid"),
    ("norm sign modulo", "math"),
    (
        "derx_up dery_up derz_up derx_down dery_down derz_down gradient_up divergence_down curl_up curl_down",
        "staggered.h",
    ),
    ("draw_helical_wave helical_force helical_kick", "forcing.h"),
    ("limit_time_step courant_time_step", "courant.h"),
    (
        "absorbing_rates sponge_rate sponge sponge_leapfrog pml",
        "absorbing.h",
    ),
    (
        "rk_intermediate_update rk_final_update rk_intermediate_split_first rk_number_of_substeps rkf4_update",
        "optimized_integrators.h",
    ),
    ("smooth smooth_121 binomial_smooth max5", "smooth_max.h"),
    (
        "shock_divu shock_max shock_smooth shock_momentum_update",
        "shock.h",
    ),
    (
        "get_slope_limited_divergence calculate_characteristic_speed",
        "slope_limited_diffusion.h",
    ),
];

/// Lowers a call that no definition fits. It is an error, unless it names a declared intrinsic or a ray.
pub fn without_match<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    callee: &Ident,
    overloads: &[Rc<Callable<'a>>],
    arguments: &[Val],
) -> Checked {
    let name = &*callee.name;
    let declared = overloads
        .iter()
        .find_map(|definition| match definition.callee {
            Callee::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        });
    if let Some(intrinsic) = declared {
        refuse::unsupported(cx, &format!("the intrinsic `{name}`"));
        let result = intrinsic
            .result
            .as_ref()
            .map_or(Ok(Ty::Prim(cx.real)), |ty| {
                structs::named_type(cx, &ty.name)
            })?;
        return Ok(result.build(&mut |prim| cx.blank(prim)));
    }
    if let Some(ray) = rays::ray_of(cx.symbols, name) {
        return match arguments {
            [fields] => rays::follow_ray(cx, ray, fields),
            _ => Err(cx
                .report
                .raise(cx.report.wrong_count(name, 1, arguments.len()))),
        };
    }
    let error = match overloads {
        [] => unknown_function(cx, scope, callee),
        _ => no_overload(cx, name, overloads, arguments),
    };
    // A type that is misspelt keeps a definition from matching anything.
    if let [only] = overloads {
        let written = only
            .function()
            .into_iter()
            .flat_map(|function| &function.params)
            .filter_map(|param| param.ty.as_ref());
        for ty in written {
            structs::named_type(cx, &ty.name)?;
        }
    }
    Err(cx.report.raise(error))
}

fn no_overload<'a>(
    cx: &Lowering<'a>,
    name: &str,
    overloads: &[Rc<Callable<'a>>],
    arguments: &[Val],
) -> Diagnostic {
    let error = cx.report.error(format!(
        "no definition of `{name}` fits the call `{}`",
        cx.report.describe_call(name, arguments)
    ));
    let is_stencil = overloads
        .iter()
        .any(|definition| matches!(definition.callee, Callee::Stencil(_)));
    let error = match arguments {
        [Val::Scalar(prim, _)] if is_stencil && *prim != Prim::Field => {
            error.help("a stencil applies to a field; to apply it to an expression, write that to a field in an earlier kernel")
        }
        _ => error,
    };
    with_candidates(cx, error, "these were considered:", overloads)
}

fn unknown_function<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, callee: &Ident) -> Diagnostic {
    let name = &*callee.name;
    cx.report
        .findings
        .count_work(cx.symbols.functions.len() / 4);
    if cx.symbols.kernels.contains_key(name) {
        let error = cx.report.error_at(
            callee.span,
            format!("the kernel `{name}` cannot be called by other code"),
        );
        return error.help("move its statements to a function that both call");
    }
    let error = cx
        .report
        .error_at(callee.span, format!("unknown function `{name}`"));
    if scope.find(name).is_some() || cx.symbols.values.contains_key(name) {
        return error.note(format!(
            "`{name}` is a variable, and a `(` continues a statement even on a new line"
        ));
    }
    let error = match HEADERS
        .iter()
        .find(|(names, _)| names.split(' ').any(|known| known == name))
    {
        Some((_, header)) => error.help(format!(
            "the library has it: `#include \"stdlib/{header}\"`"
        )),
        None => error,
    };
    let is_public = |name: &&str| !name.starts_with("__");
    error.suggest(
        name,
        cx.symbols
            .functions
            .keys()
            .copied()
            .chain(builtin::names())
            .filter(is_public),
    )
}

/// Lists definitions in a note, and points at the user's own.
pub fn with_candidates<'a>(
    cx: &Lowering<'a>,
    mut error: Diagnostic,
    heading: &str,
    candidates: &[Rc<Callable<'a>>],
) -> Diagnostic {
    const MOST_LISTED: usize = 12;
    let mut lines = heading.to_owned();
    for definition in candidates.iter().take(MOST_LISTED) {
        let place = match definition.level {
            Level::Prelude => "built in".to_owned(),
            _ => cx
                .parsed
                .sources
                .location(definition.ident().span)
                .to_string(),
        };
        lines += &format!("\n  {}  ({place})", signature(definition));
    }
    if candidates.len() > MOST_LISTED {
        lines += &format!("\n  and {} more", candidates.len() - MOST_LISTED);
    }
    if let [only] = candidates
        && only.level == Level::User
    {
        error = error.related(only.ident().span, "defined here");
    }
    error.note(lines)
}

fn signature(definition: &Callable) -> String {
    let Some(function) = definition.function() else {
        return format!("Stencil {}(Field)", definition.name());
    };
    let written = |param: &ast::Param| match &param.ty {
        Some(ty) => format!(
            "{}{} {}",
            ty.name.name,
            if ty.is_array { "[]" } else { "" },
            param.name.name
        ),
        None => param.name.name.to_string(),
    };
    let params: Vec<String> = function.params.iter().map(written).collect();
    let prefix = if function.qualifiers.has(QualifierKind::Elemental) {
        "elemental "
    } else {
        ""
    };
    format!("{prefix}{}({})", definition.name(), params.join(", "))
}
