//! The top-level definitions of today's language.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::{preceded, terminated};

use super::doc;
use super::expr::{call, expr};
use super::input::{Res, Tokens, enclosed, list, name, sym};
use super::recover::braced;
use super::stmt::{block, declarator, global_value, qualifier, stmt};
use super::types::{declared_type, required_type};
use crate::ast::{
    BoundConds, Call, ComputeSteps, Declarator, Enum, Function, Global, Ident, Intrinsic,
    ModelItem, Param, Qualifiers, Ray, Stencil, StencilKind, Struct, Tap, Type,
};
use crate::diagnostic::Diagnostic;

/// One definition, or all the globals of one declaration.
pub(super) fn item(start: Tokens<'_>) -> Res<'_, Vec<ModelItem>> {
    let (input, qualifiers) = many0(qualifier).map(Qualifiers).parse(start)?;
    let after = input.skip(1);
    let (rest, item) = match (input.word(), after.word()) {
        ("Stencil", _) => stencil(after, StencilKind::Sum)?,
        ("Sum", "Stencil") => stencil(after.skip(1), StencilKind::Sum)?,
        ("Max", "Stencil") => stencil(after.skip(1), StencilKind::Max)?,
        ("ExpSum", "Stencil") => stencil(after.skip(1), StencilKind::ExpSum)?,
        ("struct", _) => structure(after)?,
        ("enum", _) => enumeration(after)?,
        ("typedef", "enum") => enumeration(after.skip(1))?,
        ("typedef", _) => preceded((struct_name, sym("struct")), structure).parse(after)?,
        ("Raytrace", _) => ray(after)?,
        ("BoundConds", _) => (name, braced(listed_call))
            .map(|(name, calls)| ModelItem::BoundConds(BoundConds { name, calls }))
            .parse(after)?,
        ("ComputeSteps", _) => steps(start, after)?,
        ("Kernel", _) => function(start, after, qualifiers, true, None)?,
        _ => match declared_type(input)? {
            (rest, result) if rest.word() == "intrinsic" => intrinsic(rest.skip(1), result)?,
            (rest, result) if rest.peek(1).is("(") => {
                function(start, rest, qualifiers, false, result)?
            }
            (rest, Some(ty)) => return globals(start, rest, &qualifiers, &ty),
            (rest, None) if rest.is_at_name() && rest.peek(1).is("=") => {
                let error = Diagnostic::error(rest.peek(0).span, "a global needs a type");
                return rest
                    .fail(error.help(format!("write, for example, `real {} = ...`", rest.word())));
            }
            (rest, None) => return rest.expected("a declaration, a function or a kernel"),
        },
    };
    Ok((rest, vec![item]))
}

fn globals<'a>(
    start: Tokens<'a>,
    input: Tokens<'a>,
    qualifiers: &Qualifiers,
    ty: &Type,
) -> Res<'a, Vec<ModelItem>> {
    let above = doc::above(start);
    let shared = input.position - start.position + above.as_ref().map_or(0, |doc| doc.len() / 32);
    let global = |input: Tokens<'a>| {
        input.copy(shared)?;
        let (rest, declarator) = declarator(global_value).parse(input)?;
        let doc = doc::trailing(rest).or_else(|| above.clone());
        Ok((
            rest,
            ModelItem::Global(Global {
                doc,
                qualifiers: qualifiers.clone(),
                ty: ty.clone(),
                declarator,
            }),
        ))
    };
    separated_list1(sym(","), cut(global)).parse(input)
}

fn function<'a>(
    start: Tokens<'a>,
    input: Tokens<'a>,
    qualifiers: Qualifiers,
    is_kernel: bool,
    result: Option<Type>,
) -> Res<'a, ModelItem> {
    let (rest, (name, params, body)) = (name, list("(", param, ")"), block(stmt)).parse(input)?;
    let doc = doc::above(start);
    Ok((
        rest,
        ModelItem::Function(Function {
            doc,
            qualifiers,
            is_kernel,
            result,
            name,
            params,
            body,
        }),
    ))
}

fn param(input: Tokens<'_>) -> Res<'_, Param> {
    (many0(qualifier), declared_type, name)
        .map(|(_, ty, name)| Param { ty, name })
        .parse(input)
}

fn intrinsic(input: Tokens<'_>, result: Option<Type>) -> Res<'_, ModelItem> {
    let (rest, (name, params)) = (name, opt(list("(", required_type, ")"))).parse(input)?;
    Ok((
        rest,
        ModelItem::Intrinsic(Intrinsic {
            result,
            name,
            params: params.unwrap_or_default(),
        }),
    ))
}

fn stencil(input: Tokens<'_>, kind: StencilKind) -> Res<'_, ModelItem> {
    (name, list("{", tap, "}"))
        .map(|(name, taps)| ModelItem::Stencil(Stencil { kind, name, taps }))
        .parse(input)
}

fn tap(input: Tokens<'_>) -> Res<'_, Tap> {
    let (rest, offsets) = many0(enclosed("[", expr, "]")).parse(input)?;
    if offsets.is_empty() {
        return input.expected("a tap such as `[0][0][1] = 0.5`");
    }
    let span = input.span_to(rest);
    let Ok([z, y, x]) = <[_; 3]>::try_from(offsets) else {
        return rest.fail(Diagnostic::error(
            span,
            "a tap has three offsets, `[z][y][x]`",
        ));
    };
    let (rest, coefficient) = preceded(sym("="), expr).parse(rest)?;
    if rest.word() == "=" && rest.previous().is("]") {
        return rest.fail(Diagnostic::error(
            coefficient.span,
            "a comma is missing between two taps",
        ));
    }
    Ok((
        rest,
        Tap {
            offset: [x, y, z],
            coefficient,
            span,
        },
    ))
}

fn structure(input: Tokens<'_>) -> Res<'_, ModelItem> {
    let (rest, (name, members)) = (struct_name, braced(members)).parse(input)?;
    Ok((
        rest,
        ModelItem::Struct(Struct {
            name,
            members: members.into_iter().flatten().collect(),
        }),
    ))
}

/// The prelude defines types whose names are reserved.
fn struct_name(input: Tokens<'_>) -> Res<'_, Ident> {
    let token = input.peek(0);
    if input.context.sources.is_user(token.span) {
        return name(input);
    }
    Ok((input.skip(1), super::build::ident(&token.text, token.span)))
}

fn members(input: Tokens<'_>) -> Res<'_, Vec<(Type, Declarator)>> {
    let (rest, (_, ty, names)) = (
        many0(qualifier),
        required_type,
        separated_list1(sym(","), cut(declarator(expr))),
    )
        .parse(input)?;
    if let Some(value) = names.iter().find_map(|member| member.init.as_ref()) {
        return rest.fail(Diagnostic::error(
            value.span,
            "a member of a struct cannot have a default",
        ));
    }
    Ok((
        rest,
        names
            .into_iter()
            .map(|member| (ty.clone(), member))
            .collect(),
    ))
}

fn enumeration(input: Tokens<'_>) -> Res<'_, ModelItem> {
    let constant = (name, opt(preceded(sym("="), cut(expr))));
    (name, list("{", constant, "}"))
        .map(|(name, constants)| ModelItem::Enum(Enum { name, constants }))
        .parse(input)
}

fn ray(input: Tokens<'_>) -> Res<'_, ModelItem> {
    let (rest, ((x, _, y, _, z), name)) = (
        enclosed("(", (expr, sym(","), expr, sym(","), expr), ")"),
        name,
    )
        .parse(input)?;
    Ok((
        rest,
        ModelItem::Ray(Ray {
            name,
            direction: [x, y, z].into(),
        }),
    ))
}

fn steps<'a>(start: Tokens<'a>, input: Tokens<'a>) -> Res<'a, ModelItem> {
    let (rest, (name, bounds, body)) =
        (name, enclosed("(", name, ")"), block(listed_stmt)).parse(input)?;
    Ok((
        rest,
        ModelItem::ComputeSteps(ComputeSteps::new(doc::above(start), name, bounds, body)),
    ))
}

/// Some models put commas between the calls of a step.
fn listed_stmt(input: Tokens<'_>) -> Res<'_, Vec<crate::ast::StmtKind>> {
    if input.is_at_name() && input.peek(1).is("(") {
        return listed_call
            .map(|call| vec![crate::ast::StmtKind::Call(call)])
            .parse(input);
    }
    stmt(input)
}

fn listed_call(input: Tokens<'_>) -> Res<'_, Call> {
    terminated(call, opt(sym(","))).parse(input)
}
