//! The statements of today's language. They have no terminator: each takes all the tokens it can.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::preceded;

use super::build;
use super::expr::{call, expr, place};
use super::input::{Res, Rule, Tokens, enclosed, name, sym};
use super::recover::braced;
use super::types::declared_type;
use crate::ast::{
    BinaryOp, Block, Declarator, Expr, ExprKind, Qualifier, QualifierKind, Qualifiers, Stmt,
    StmtKind,
};
use crate::diagnostic::Diagnostic;
use crate::syntax::token::TokenKind;

/// A dialect's parser of one statement, which may stand for any number in the tree.
pub(super) type StmtRule = for<'a> fn(Tokens<'a>) -> Res<'a, Vec<StmtKind>>;

fn spanned<'a>(rule: StmtRule) -> impl Rule<'a, Vec<Stmt>> + Copy {
    move |input: Tokens<'a>| {
        let (rest, kinds) = rule(input)?;
        let span = input.span_to(rest);
        Ok((
            rest,
            kinds.into_iter().map(|kind| Stmt { kind, span }).collect(),
        ))
    }
}

pub(super) fn block<'a>(rule: StmtRule) -> impl Fn(Tokens<'a>) -> Res<'a, Block> {
    move |input| {
        let (rest, stmts) = braced(spanned(rule))(input)?;
        Ok((
            rest,
            Block {
                stmts: stmts.into_iter().flatten().collect(),
                span: input.span_to(rest),
            },
        ))
    }
}

/// A block, or one statement.
pub(super) fn body<'a>(rule: StmtRule) -> impl Fn(Tokens<'a>) -> Res<'a, Block> {
    move |input| {
        if input.word() == "{" {
            return block(rule)(input);
        }
        let (rest, stmts) = input.nested(spanned(rule))?;
        Ok((
            rest,
            Block {
                stmts,
                span: input.span_to(rest),
            },
        ))
    }
}

/// A whole `if`, `else if`, `else` chain.
pub(super) fn conditional<'a>(
    mut input: Tokens<'a>,
    condition: impl Rule<'a, Expr> + Copy,
    rule: StmtRule,
) -> Res<'a, StmtKind> {
    let mut arms = Vec::new();
    loop {
        let (rest, arm) =
            preceded((sym("if"), opt(sym("constexpr"))), (condition, body(rule))).parse(input)?;
        arms.push(arm);
        if !(rest.word() == "else" && rest.peek(1).is("if")) {
            let (rest, otherwise) = opt(preceded(sym("else"), cut(body(rule)))).parse(rest)?;
            return Ok((rest, StmtKind::If { arms, otherwise }));
        }
        input = rest.skip(1);
    }
}

pub(super) fn stmt(input: Tokens<'_>) -> Res<'_, Vec<StmtKind>> {
    let (rest, kind) = match input.word() {
        "if" => conditional(input, expr, stmt)?,
        "{" => block(stmt).map(StmtKind::Block).parse(input)?,
        "for" => for_loop(input.skip(1))?,
        "while" => (expr, body(stmt))
            .map(|(condition, body)| StmtKind::While { condition, body })
            .parse(input.skip(1))?,
        "return" if input.peek(1).is("}") => (input.skip(1), StmtKind::Return(None)),
        "return" => expr
            .map(|value| StmtKind::Return(Some(value)))
            .parse(input.skip(1))?,
        "break" => (input.skip(1), StmtKind::Break),
        "continue" => (input.skip(1), StmtKind::Continue),
        _ => return simple(input),
    };
    Ok((rest, vec![kind]))
}

fn for_loop(input: Tokens<'_>) -> Res<'_, StmtKind> {
    if input.word() == "(" {
        let error = Diagnostic::error(input.peek(0).span, "a `for` loop has no parentheses");
        return input.fail(error.help("`for i in 0:n` counts from 0 to n - 1"));
    }
    let (rest, (variable, _, start, end, body)) = (
        name,
        sym("in"),
        expr,
        opt(preceded(sym(":"), cut(expr))),
        body(stmt),
    )
        .parse(input)?;
    Ok(match end {
        Some(end) => (
            rest,
            StmtKind::ForRange {
                variable,
                start,
                end,
                body,
            },
        ),
        None => (
            rest,
            StmtKind::ForEach {
                variable,
                array: start,
                body,
            },
        ),
    })
}

/// A declaration, a call or an assignment.
fn simple(input: Tokens<'_>) -> Res<'_, Vec<StmtKind>> {
    let (rest, (qualifiers, ty)) =
        (many0(local_qualifier).map(Qualifiers), declared_type).parse(input)?;
    if ty.is_some() || !qualifiers.0.is_empty() {
        let (rest, mut declarators) =
            separated_list1(sym(","), cut(declarator(local_value))).parse(rest)?;
        let unpack = take_unpacking(&mut declarators);
        let declare = (ty.is_some() || unpack.is_none()).then_some(StmtKind::Declare {
            qualifiers,
            ty,
            declarators,
        });
        return Ok((rest, declare.into_iter().chain(unpack).collect()));
    }
    let (rest, kind) = match input.is_at_name() {
        true if input.peek(1).is("(") => call.map(StmtKind::Call).parse(input)?,
        true if input.peek(1).is("return") => (input.skip(1), lone_name(input)),
        true => assignment(input)?,
        false => input.expected("a statement")?,
    };
    Ok((rest, vec![kind]))
}

/// Astaroth's own headers have `if c name` where `if c return name` was meant, in functions that
/// nothing calls. So this is an error only when it is reached.
fn lone_name(input: Tokens<'_>) -> StmtKind {
    let span = input.peek(0).span;
    let message = build::text(
        &format!("`{}` alone is not a statement", input.word()),
        span,
    );
    StmtKind::Call(build::invocation("ac_compile_error", vec![message], span))
}

/// `real p, q = e` declares both names and then unpacks `e` into them.
fn take_unpacking(declarators: &mut [Declarator]) -> Option<StmtKind> {
    let (last, others) = declarators.split_last_mut()?;
    if others.is_empty() || others.iter().any(|other| other.init.is_some()) {
        return None;
    }
    let value = last
        .init
        .take_if(|value| !matches!(value.kind, ExprKind::Int(_) | ExprKind::Real(_)))?;
    let place = |local: &Declarator| build::variable(&local.name);
    Some(StmtKind::Unpack {
        places: declarators.iter().map(place).collect(),
        value,
    })
}

fn assignment(input: Tokens<'_>) -> Res<'_, StmtKind> {
    let (rest, mut places) = separated_list1(sym(","), cut(place)).parse(input)?;
    if places.len() > 1 {
        let (rest, value) = preceded(sym("="), expr).parse(rest)?;
        return Ok((rest, StmtKind::Unpack { places, value }));
    }
    if let Some(op) = super::v2::increment(rest) {
        let error = Diagnostic::error(
            rest.span_to(rest.skip(2)),
            format!("there is no `{0}{0}`", op.symbol()),
        );
        return rest
            .skip(2)
            .fail(error.help(format!("write `{}= 1`", op.symbol())));
    }
    let (rest, (op, value)) = (assignment_operator, local_value).parse(rest)?;
    Ok((
        rest,
        StmtKind::Assign {
            place: places.remove(0),
            op,
            value,
        },
    ))
}

pub(super) fn assignment_operator(input: Tokens<'_>) -> Res<'_, Option<BinaryOp>> {
    match input.word().strip_suffix('=') {
        Some(symbol)
            if !matches!(symbol, "=" | "!" | "<" | ">")
                && input.peek(0).kind == TokenKind::Symbol =>
        {
            Ok((input.skip(1), BinaryOp::from_symbol(symbol)))
        }
        _ => input.expected("`=`"),
    }
}

/// An expression, or several with commas between: the old spelling of an array.
fn local_value(input: Tokens<'_>) -> Res<'_, Expr> {
    values(input, |next| next.is_at_name() && next.peek(1).is("="))
}

/// Like [`local_value`], but any name after a comma is the next global.
pub(super) fn global_value(input: Tokens<'_>) -> Res<'_, Expr> {
    values(input, Tokens::is_at_name)
}

fn values<'a>(input: Tokens<'a>, starts_declarator: fn(Tokens<'a>) -> bool) -> Res<'a, Expr> {
    let comma = |at: Tokens<'a>| {
        if starts_declarator(at.skip(1)) {
            at.expected("a value")
        } else {
            sym(",")(at)
        }
    };
    let (rest, mut values) = separated_list1(comma, cut(expr)).parse(input)?;
    Ok(match values.len() {
        1 => (rest, values.remove(0)),
        _ => (
            rest,
            Expr {
                kind: ExprKind::Array(values),
                span: input.span_to(rest),
            },
        ),
    })
}

/// `name[size]... = value`
pub(super) fn declarator<'a>(value: impl Rule<'a, Expr>) -> impl Rule<'a, Declarator> {
    let no_size = opt((sym("["), sym("]")));
    (
        name,
        no_size,
        many0(enclosed("[", expr, "]")),
        opt(preceded(sym("="), cut(value))),
    )
        .map(|(name, _, dims, init)| Declarator { name, dims, init })
}

/// In a block, `halo(x)` is a call.
fn local_qualifier(input: Tokens<'_>) -> Res<'_, Qualifier> {
    if input.peek(1).is("(") {
        input.expected("a qualifier")
    } else {
        qualifier(input)
    }
}

/// A qualifier is followed by another word, which lets `input` or `halo` name a local too.
pub(super) fn qualifier(input: Tokens<'_>) -> Res<'_, Qualifier> {
    use QualifierKind::{Dims, FieldOrder, Halo, Precision};
    let (rest, kind, argument) = match QualifierKind::from_word(input.word()) {
        Some(kind @ (Dims | FieldOrder | Halo | Precision)) => {
            let (rest, argument) = enclosed("(", expr, ")")(input.skip(1))?;
            (rest, kind, Some(argument))
        }
        Some(kind) if input.peek(1).kind == TokenKind::Name => (input.skip(1), kind, None),
        _ => return input.expected("a qualifier"),
    };
    Ok((
        rest,
        Qualifier {
            kind,
            argument,
            span: input.span_to(rest),
        },
    ))
}
