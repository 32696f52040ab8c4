//! The statements of the 2.x dialect, which are C's.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::terminated;

use crate::ast::{BinaryOp, Block, Declarator, Expr, ExprKind, Qualifiers, Stmt, StmtKind};
use crate::diagnostic::Diagnostic;
use crate::syntax::grammar::build;
use crate::syntax::grammar::expr::{call, expr, place};
use crate::syntax::grammar::input::{Res, Tokens, enclosed, list, sym};
use crate::syntax::grammar::stmt::{assignment_operator, block, body, conditional, declarator};
use crate::syntax::grammar::types::declared_type;

pub(super) fn stmt(input: Tokens<'_>) -> Res<'_, Vec<StmtKind>> {
    let after = input.skip(1);
    let (rest, kind) = match input.word() {
        ";" => return Ok((after, Vec::new())),
        "{" => block(stmt).map(StmtKind::Block).parse(input)?,
        "if" => conditional(input, condition, stmt)?,
        "for" => for_loop(after)?,
        "while" => (condition, body(stmt))
            .map(|(condition, body)| StmtKind::While { condition, body })
            .parse(after)?,
        "return" => terminated(opt(expr), sym(";"))
            .map(StmtKind::Return)
            .parse(after)?,
        "break" => (sym(";")(after)?.0, StmtKind::Break),
        "continue" => (sym(";")(after)?.0, StmtKind::Continue),
        _ => terminated(simple, sym(";")).parse(input)?,
    };
    Ok((rest, vec![kind]))
}

fn condition(input: Tokens<'_>) -> Res<'_, Expr> {
    enclosed("(", expr, ")")(input)
}

/// The operator of a `++` or `--`, which is two tokens because today's language has neither.
pub(in crate::syntax::grammar) fn increment(input: Tokens<'_>) -> Option<BinaryOp> {
    let op = BinaryOp::from_symbol(input.word())
        .filter(|op| matches!(op, BinaryOp::Add | BinaryOp::Sub))?;
    let (first, second) = (input.peek(0), input.peek(1));
    (second.text == first.text && second.span.origin == first.span.origin && !second.follows_space)
        .then_some(op)
}

/// A declaration, a call, an assignment or an increment.
fn simple(input: Tokens<'_>) -> Res<'_, StmtKind> {
    let by_one = |place: Expr, op| StmtKind::Assign {
        value: build::int(1, place.span),
        place,
        op: Some(op),
    };
    if let Some(op) = increment(input) {
        return place.map(|place| by_one(place, op)).parse(input.skip(2));
    }
    if let (rest, (_, ty @ Some(_))) = (many0(sym("const")), declared_type).parse(input)? {
        let (rest, declarators) = separated_list1(sym(","), cut(local)).parse(rest)?;
        return Ok((
            rest,
            StmtKind::Declare {
                qualifiers: Qualifiers::default(),
                ty,
                declarators,
            },
        ));
    }
    if !input.is_at_name() {
        return input.expected("a statement");
    }
    if input.peek(1).is("(") {
        return call.map(StmtKind::Call).parse(input);
    }
    let (rest, place) = place(input)?;
    if let Some(op) = increment(rest) {
        return Ok((rest.skip(2), by_one(place, op)));
    }
    let (rest, (op, value)) = (assignment_operator, expr).parse(rest)?;
    Ok((rest, StmtKind::Assign { place, op, value }))
}

/// In `w[] = {a, b}` the braces hold an array.
pub(super) fn local(input: Tokens<'_>) -> Res<'_, Declarator> {
    let (rest, mut local) = declarator(expr).parse(input)?;
    if input.peek(1).is("[")
        && let Some(init) = &mut local.init
        && let ExprKind::Braces(elements) = &mut init.kind
    {
        init.kind = ExprKind::Array(std::mem::take(elements));
    }
    Ok((rest, local))
}

/// `for (start; test; advance) body` becomes `{ start  while test { {body} advance } }`.
fn for_loop(input: Tokens<'_>) -> Res<'_, StmtKind> {
    let header = (opt(simple), sym(";"), opt(expr), sym(";"), opt(simple));
    let (after_header, (start, _, test, _, advance)) = enclosed("(", header, ")")(input)?;
    let span = input.span_to(after_header);
    let (rest, mut body) = body(stmt)(after_header)?;
    let continues = input.all[after_header.position..rest.position]
        .iter()
        .filter(|token| token.is("continue"));
    rest.copy(continues.count() * (after_header.position - input.position))?;
    let advance = advance.map(|kind| Stmt { kind, span });
    if let Some(advance) = &advance {
        advance_before_continue(&mut body, advance);
    }
    let sequence = |first: Option<Stmt>, second: Option<Stmt>| Block {
        stmts: first.into_iter().chain(second).collect(),
        span,
    };
    let body = sequence(
        Some(Stmt {
            span: body.span,
            kind: StmtKind::Block(body),
        }),
        advance,
    );
    let condition = test.unwrap_or(Expr {
        kind: ExprKind::Bool(true),
        span,
    });
    let repeat = Stmt {
        kind: StmtKind::While { condition, body },
        span,
    };
    Ok((
        rest,
        StmtKind::Block(sequence(
            start.map(|kind| Stmt { kind, span }),
            Some(repeat),
        )),
    ))
}

fn advance_before_continue(block: &mut Block, advance: &Stmt) {
    for stmt in &mut block.stmts {
        match &mut stmt.kind {
            StmtKind::Continue => {
                stmt.kind = StmtKind::Block(Block {
                    stmts: vec![advance.clone(), stmt.clone()],
                    span: stmt.span,
                });
            }
            StmtKind::Block(inner) => advance_before_continue(inner, advance),
            StmtKind::If { arms, otherwise } => {
                let blocks = arms.iter_mut().map(|(_, block)| block).chain(otherwise);
                blocks.for_each(|inner| advance_before_continue(inner, advance));
            }
            _ => {}
        }
    }
}

/// What `base[...]` means: `m.row[i]` is a row, and `a[i, j, k]` is `a[int3(i, j, k)]`.
pub(in crate::syntax::grammar) fn index(input: Tokens<'_>, base: Expr) -> Res<'_, ExprKind> {
    let (rest, mut indices) = list("[", expr, "]")(input)?;
    let span = input.span_to(rest);
    let kind = match (indices.len(), base.kind) {
        (1, ExprKind::Member(matrix, member)) if &*member.name == "row" => {
            ExprKind::Index(matrix, indices.remove(0).into())
        }
        (1, kind) => ExprKind::Index(Expr { kind, ..base }.into(), indices.remove(0).into()),
        (3, kind) => ExprKind::Index(
            Expr { kind, ..base }.into(),
            build::construct("int3", indices, span).into(),
        ),
        _ => {
            return input.fail(Diagnostic::error(
                span,
                "expected one index, or three for a field",
            ));
        }
    };
    Ok((rest, kind))
}
