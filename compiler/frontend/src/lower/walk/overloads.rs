//! Chooses among the definitions of a name by the types of the arguments.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::ast::{self, QualifierKind};
use crate::lower::declare::structs;
use crate::lower::symbols::{Callable, Callee, Level, Pattern};
use crate::lower::value::convert;
use crate::lower::{Lowering, Prim, Ty, Val};

/// How far an argument is from its parameter. The costs of a call's arguments add.
type Cost = usize;

/// A field for its value, an enum for an `int` or the reverse, braces for a struct.
const CONVERSION: Cost = 1;

/// Between numbers.
const WIDENING: Cost = 1 << 8;

const NARROWING: Cost = 3 << 8;

/// Orders the candidates for a call; the least wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MatchRank {
    pub is_numeric: bool,
    is_generic: bool,
    cost: Cost,
    is_mapped: bool,
    level: Reverse<Level>,
    untyped: usize,
}

pub struct Match<'a> {
    pub definition: Rc<Callable<'a>>,
    pub rank: MatchRank,
    /// The arguments that an elemental function is mapped over. The first leads.
    pub mapped: Vec<usize>,
}

fn prim_cost(from: Prim, to: Prim, real: Prim) -> Option<Cost> {
    match (from, to) {
        _ if from == to => Some(0),
        _ if from.is_handle() && to == real => Some(CONVERSION),
        _ if from.is_handle() && to.is_float() => Some(NARROWING),
        _ if from.is_handle() || to.is_handle() => None,
        (Prim::Enum(_), Prim::Int) | (Prim::Int, Prim::Enum(_)) => Some(CONVERSION),
        (Prim::Bool, Prim::Int) => Some(WIDENING),
        _ if from.common(to) == to => Some(WIDENING + CONVERSION + usize::from(to != real)),
        _ => Some(NARROWING + usize::from(!to.is_float())),
    }
}

fn type_cost(from: &Ty, to: &Ty, real: Prim) -> Option<Cost> {
    match (from, to) {
        _ if from == to => Some(0),
        (&Ty::Prim(from), &Ty::Prim(to)) => prim_cost(from, to, real),
        (Ty::Struct(a), Ty::Struct(b)) if a.is_like(b) => {
            let mut members = (0..to.width())
                .map(|position| type_cost(from.part(position), to.part(position), real));
            // Two structs that merely look alike are different types.
            let worst = members.try_fold(0, |worst, cost| Some(cost?.max(worst)))?;
            (worst > 0 || a.derived)
                .then_some(worst.max(CONVERSION) + usize::from(to.is_named("complex")))
        }
        (Ty::Array(a, first), Ty::Array(b, second)) if first == second => type_cost(a, b, real),
        _ => None,
    }
}

/// The cost of passing each innermost part of an aggregate that fits.
fn mapped_cost(from: &Ty, to: &Ty, real: Prim) -> Option<Cost> {
    let parts = match from {
        Ty::Prim(_) => return None,
        Ty::Struct(_) => from.width(),
        Ty::Array(..) => 1,
    };
    (0..parts)
        .map(|position| from.part(position))
        .try_fold(0, |worst, part| {
            Some(
                type_cost(part, to, real)
                    .or_else(|| mapped_cost(part, to, real))?
                    .max(worst),
            )
        })
}

fn pattern_of(cx: &mut Lowering, param: &ast::Param) -> Option<Pattern> {
    let Some(written) = &param.ty else {
        return Some(Pattern::Any);
    };
    if &*written.name.name == "Profile" {
        return Some(Pattern::Profile);
    }
    let mark = cx.mark();
    let ty = structs::named_type(cx, &written.name)
        .map_err(|_| cx.rewind(&mark))
        .ok()?;
    Some(if written.is_array {
        Pattern::ArrayOf(ty)
    } else {
        Pattern::Of(ty)
    })
}

/// What the parameters of a definition take, or none if it can match no call.
pub fn patterns_of<'a, 'd>(
    cx: &mut Lowering<'a>,
    definition: &'d Callable<'a>,
) -> Option<&'d [Pattern]> {
    if definition.patterns.get().is_none() {
        let patterns = match definition.callee {
            Callee::Function(function) => function
                .params
                .iter()
                .map(|param| pattern_of(cx, param))
                .collect(),
            Callee::Stencil(_) => Some(vec![Pattern::Handle]),
            Callee::Intrinsic(_) => None,
        };
        let _ = definition.patterns.set(patterns);
    }
    definition.patterns.get()?.as_deref()
}

fn cost_of(cx: &Lowering, argument: &Val, pattern: &Pattern) -> Option<Cost> {
    match (pattern, argument) {
        (Pattern::Any, _) | (Pattern::Handle, Val::Scalar(Prim::Field, _)) => Some(0),
        (Pattern::Handle | Pattern::Profile, Val::Scalar(Prim::Profile(_), _)) => Some(CONVERSION),
        (Pattern::Handle | Pattern::Of(Ty::Prim(Prim::Field)), Val::Scalar(Prim::Int, _)) => {
            cx.symbols.numbers_are_fields.then_some(2 * NARROWING)
        }
        (Pattern::Of(to), Val::Braces(parts)) if parts.len() == to.width() => {
            let mut members = parts
                .iter()
                .enumerate()
                .map(|(position, part)| cost_of(cx, part, &Pattern::Of(to.part(position).clone())));
            members.try_fold(CONVERSION, |worst, cost| Some(cost?.max(worst)))
        }
        (Pattern::Of(to), _) => type_cost(&argument.ty()?, to, cx.real),
        (Pattern::ArrayOf(to), Val::Aggregate(..) | Val::Stored(_)) => {
            let from = argument.ty().filter(Ty::is_array)?;
            type_cost(from.dims().0, to, cx.real)
        }
        (Pattern::ArrayOf(to), Val::Memory(array, _)) => {
            (cx.declared.memory(*array).element == *to).then_some(0)
        }
        _ => None,
    }
}

fn cost_if_mapped(cx: &Lowering, argument: &Val, pattern: &Pattern) -> Option<Cost> {
    let from = match argument {
        Val::Memory(array, _) => Ty::array(cx.declared.memory(*array).element.clone(), &[1]),
        _ => argument.ty()?,
    };
    match pattern {
        Pattern::Of(to) => mapped_cost(&from, to, cx.real),
        Pattern::Handle if from.is_handles() => Some(0),
        Pattern::Profile if from.is_handles() => Some(CONVERSION),
        _ => None,
    }
}

/// How well a definition fits the arguments, if it does.
pub fn try_match<'a>(
    cx: &mut Lowering<'a>,
    definition: &Rc<Callable<'a>>,
    arguments: &[Val],
) -> Option<Match<'a>> {
    let patterns =
        patterns_of(cx, definition).filter(|patterns| patterns.len() == arguments.len())?;
    let is_elemental = definition
        .function()
        .is_none_or(|function| function.qualifiers.has(QualifierKind::Elemental));
    let (mut cost, mut mapped) = (0, Vec::new());
    for (position, (argument, pattern)) in arguments.iter().zip(patterns).enumerate() {
        let as_numbers = || match pattern {
            Pattern::Of(ty) if definition.level == Level::User => {
                let numbers = convert::holding_numbers(cx, ty, std::slice::from_ref(argument))?;
                Some(NARROWING + cost_of(cx, argument, &Pattern::Of(numbers))?)
            }
            _ => None,
        };
        cost += cost_of(cx, argument, pattern)
            .or_else(as_numbers)
            .or_else(|| {
                mapped.push(position);
                cost_if_mapped(cx, argument, pattern).filter(|_| is_elemental)
            })?;
    }
    // `write(F, vector)` must not write each member to the one field.
    let is_field =
        |position: &usize| matches!(&patterns[*position], Pattern::Of(ty) if ty.is_handles());
    mapped.sort_by_key(|position| !is_field(position));
    if mapped.first().is_some_and(|lead| !is_field(lead))
        && (0..patterns.len()).any(|position| is_field(&position))
    {
        return None;
    }
    let untyped = patterns
        .iter()
        .filter(|pattern| **pattern == Pattern::Any)
        .count();
    let rank = MatchRank {
        is_numeric: cost >= WIDENING,
        is_generic: untyped > 0,
        cost,
        is_mapped: !mapped.is_empty(),
        level: Reverse(definition.level),
        untyped,
    };
    Some(Match {
        definition: definition.clone(),
        rank,
        mapped,
    })
}
