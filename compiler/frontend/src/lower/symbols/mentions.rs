//! The names that a function reads and assigns.
//!
//! This looks at the text and not at what was evaluated, so a read still counts in a branch that a constant
//! switches off.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ast::{Block, Expr, ExprKind, StmtKind};
use crate::source::Span;

/// The names that an expression reads.
pub fn names_in(expr: &Expr) -> impl Iterator<Item = &str> {
    let mut mentions = Mentions::default();
    mentions.expr(expr);
    mentions.read.into_iter()
}

/// The names in the text of a function.
#[derive(Default)]
pub struct Mentions<'a> {
    pub read: FxHashSet<&'a str>,
    /// Where each name is first declared, or assigned as a whole.
    pub assigned: FxHashMap<&'a str, Span>,
    /// The names that are assigned to, as a whole or in part.
    pub changed: FxHashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    pub fn of(body: &'a Block) -> Self {
        let mut mentions = Mentions::default();
        mentions.block(body);
        mentions
    }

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
