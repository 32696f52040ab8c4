//! Likely slips, and which names a function reads and assigns, for warnings and for advice.
//!
//! This looks at the text and not at what was evaluated, so that a read in a branch that a constant
//! switches off still counts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::declare::Level;
use crate::ast::{BinaryOp, Block, Expr, ExprKind, Function, StmtKind, UnaryOp};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

const UNREAD: &str = "is assigned but never read";

/// Generated code has hundreds of unread locals, so only the first few keep their warnings.
pub(super) fn shorten_unread(warnings: &mut Vec<Diagnostic>) {
    const MOST_UNREAD: usize = 10;
    let mut count = 0;
    warnings.retain(|warning| {
        let is_unread = warning.message.ends_with(UNREAD);
        count += usize::from(is_unread);
        !is_unread || count <= MOST_UNREAD
    });
    if count > MOST_UNREAD {
        let message = format!("in all, {count} locals are assigned but never read");
        let help = "`#define AC_ALLOW_UNREAD`, or `-D AC_ALLOW_UNREAD`, silences these warnings";
        warnings.push(Diagnostic::warning(Span::NOWHERE, message).help(help));
    }
}

impl<'a> Lowerer<'a> {
    fn all_mentions(&self) -> Option<&Mentions<'a>> {
        let definition = self.frame().function.as_ref()?;
        let function = definition.function()?;
        Some(definition.mentions.get_or_init(|| {
            let mut mentions = Mentions::default();
            mentions.block(&function.body);
            mentions
        }))
    }

    /// Asks about the function in hand, if it is the user's.
    fn mentions<T>(&self, ask: impl FnOnce(&Mentions<'a>) -> Option<T>) -> Option<T> {
        let is_users = self.frame().function.as_ref()?.level == Level::User;
        ask(self.all_mentions().filter(|_| is_users)?)
    }

    /// Whether the function in hand assigns to this name, or to a part of it.
    pub(super) fn is_assigned_to(&self, name: &str) -> bool {
        self.all_mentions()
            .is_some_and(|mentions| mentions.changed.contains(name))
    }

    pub(super) fn warn_if_unread(&mut self, name: &str, span: Span) {
        let is_read = self.mentions(|mentions| Some(mentions.read.contains(name)));
        if is_read != Some(false) || self.parsed.allows_unread {
            return;
        }
        let message = format!("`{name}` {UNREAD}");
        if !self.findings.has_warned(span, &message) {
            let locals = self.frame().locals.iter().rev().map(|local| local.name);
            self.warn(Diagnostic::warning(span, message).suggest(name, locals.take(100)));
        }
    }

    /// Formulas that mean something else in C than on paper: `5 / 3` and `a < x < b`.
    pub(super) fn warn_of_slips(&mut self, first: &Expr, rest: &[(BinaryOp, Expr)]) {
        use BinaryOp::{Div, Ge, Gt, Le, Lt};
        let (message, help, last) = match rest {
            [(Lt | Le | Gt | Ge, _), (Lt | Le | Gt | Ge, last), ..] => (
                "this compares the truth of the first comparison, 0 or 1".to_owned(),
                "write `a < x && x < b`".to_owned(),
                last,
            ),
            // `N / 2`, where `N` is a macro, is meant to be whole.
            [(Div, divisor), ..] if first.span.origin == divisor.span.origin => {
                match (integer_literal(first), integer_literal(divisor)) {
                    (Some(a), Some(b @ 1..)) if a % b != 0 => (
                        format!("`{a} / {b}` divides integers, and gives {}", a / b),
                        format!("for the fraction, write `{a}.0 / {b}.0`"),
                        divisor,
                    ),
                    _ => return,
                }
            }
            _ => return,
        };
        let span = self.parsed.sources.join(first.span, last.span);
        self.warn(Diagnostic::warning(span, message).help(help));
    }

    pub(super) fn warn_if_return_is_missing(&mut self, function: &Function) {
        if falls_through(&function.body) {
            let message = format!("`{}` can end without a `return`", function.name.name);
            self.warn(Diagnostic::warning(function.name.span, message).note("it then gives 0"));
        }
    }

    /// The first place where the function in hand sets a local of this name.
    pub(super) fn first_assignment(&self, name: &str) -> Option<Span> {
        self.mentions(|mentions| mentions.assigned.get(name).copied())
    }
}

/// The value of a literal as it is typed, with its sign.
fn integer_literal(expr: &Expr) -> Option<i64> {
    match &expr.kind {
        &ExprKind::Int(number @ 0..) => Some(number),
        ExprKind::Unary(UnaryOp::Neg, operand) => integer_literal(operand)?.checked_neg(),
        _ => None,
    }
}

/// Whether some way through `block` plainly misses a `return`. A chain of `else if` may cover every
/// case, and a `while` may never end, so they get the benefit of the doubt.
fn falls_through(block: &Block) -> bool {
    block.stmts.iter().all(|stmt| match &stmt.kind {
        StmtKind::Return(_) | StmtKind::While { .. } => false,
        StmtKind::Block(block) => falls_through(block),
        StmtKind::If { arms, otherwise } => {
            let mut blocks = arms.iter().map(|(_, block)| block).chain(otherwise);
            (arms.len() == 1 && otherwise.is_none()) || blocks.any(falls_through)
        }
        _ => true,
    })
}

/// The names that an expression reads.
pub(super) fn names_in(expr: &Expr) -> impl Iterator<Item = &str> {
    let mut mentions = Mentions::default();
    mentions.expr(expr);
    mentions.read.into_iter()
}

/// The names in the text of a function.
#[derive(Default)]
pub struct Mentions<'a> {
    read: FxHashSet<&'a str>,
    assigned: FxHashMap<&'a str, Span>,
    changed: FxHashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    fn block(&mut self, block: &'a Block) {
        for stmt in &block.stmts {
            self.statement(&stmt.kind);
        }
    }

    fn statement(&mut self, stmt: &'a StmtKind) {
        match stmt {
            StmtKind::Declare { declarators, .. } => {
                for name in declarators.iter().map(|one| &one.name) {
                    self.assigned.entry(&name.name).or_insert(name.span);
                }
                self.all(
                    declarators
                        .iter()
                        .flat_map(|one| one.dims.iter().chain(&one.init)),
                );
            }
            StmtKind::Assign { place, value, .. } => self.assignment([place], value),
            StmtKind::Unpack { places, value } => self.assignment(places, value),
            StmtKind::Call(call) => self.all(&call.args),
            StmtKind::Return(value) => self.all(value),
            StmtKind::Break | StmtKind::Continue => {}
            StmtKind::If { arms, otherwise } => {
                self.all(arms.iter().map(|(condition, _)| condition));
                let blocks = arms.iter().map(|(_, block)| block).chain(otherwise);
                blocks.for_each(|block| self.block(block));
            }
            StmtKind::While {
                condition: head,
                body,
            }
            | StmtKind::ForEach {
                array: head, body, ..
            } => {
                self.expr(head);
                self.block(body);
            }
            StmtKind::ForRange {
                start, end, body, ..
            } => {
                self.all([start, end]);
                self.block(body);
            }
            StmtKind::Block(block) => self.block(block),
        }
    }

    fn assignment(&mut self, places: impl IntoIterator<Item = &'a Expr>, value: &'a Expr) {
        for place in places {
            let mut root = place;
            while let ExprKind::Index(base, _) | ExprKind::Member(base, _) = &root.kind {
                root = base;
            }
            if let ExprKind::Name(name) = &root.kind {
                self.changed.insert(name);
            }
            match &place.kind {
                ExprKind::Name(name) => _ = self.assigned.entry(name).or_insert(place.span),
                _ => self.expr(place),
            }
        }
        self.expr(value);
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Name(name) => _ = self.read.insert(name),
            ExprKind::Unary(_, inner) | ExprKind::Member(inner, _) => self.expr(inner),
            ExprKind::Chain(first, rest) => {
                self.expr(first);
                self.all(rest.iter().map(|(_, operand)| operand));
            }
            ExprKind::Ternary(parts) => self.all(parts.iter()),
            ExprKind::Index(base, index) => self.all([&**base, index]),
            ExprKind::Call(call) => self.all(&call.args),
            ExprKind::Method(base, call) => self.all(call.args.iter().chain([&**base])),
            ExprKind::Construct(_, parts) | ExprKind::Braces(parts) | ExprKind::Array(parts) => {
                self.all(parts)
            }
            ExprKind::Int(_)
            | ExprKind::Real(_)
            | ExprKind::Double(_)
            | ExprKind::Bool(_)
            | ExprKind::Str(_) => {}
        }
    }
}
