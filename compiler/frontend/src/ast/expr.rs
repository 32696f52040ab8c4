//! Expressions.

use std::sync::Arc;

use super::{Ident, Type};
use crate::source::Span;

/// An expression. Parentheses leave no node of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The whole expression.
    pub span: Span,
}

/// The kinds of expression.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// An integer literal. One that only `size_t` holds is given by its bits, and so is negative.
    Int(i64),
    /// A literal of type `real`. `2.5f` has already been rounded to 32 bits.
    Real(f64),
    /// A literal of type `double`, such as `2.5d`.
    Double(f64),
    /// `true` or `false`.
    Bool(bool),
    /// A string literal, with its escapes resolved.
    Str(Arc<str>),
    /// A name.
    Name(Arc<str>),
    /// A prefix operator.
    Unary(UnaryOp, Box<Expr>),
    /// Operators of one precedence, applied from the left: `a - b + c` is `a` and `[(-, b), (+, c)]`.
    Chain(Box<Expr>, Vec<(BinaryOp, Expr)>),
    /// `condition ? then : otherwise`, in that order.
    Ternary(Box<[Expr; 3]>),
    /// `base[index]`
    Index(Box<Expr>, Box<Expr>),
    /// `base.member`
    Member(Box<Expr>, Ident),
    /// `f(args)`, where `f` is not a type.
    Call(Call),
    /// `base.method(args)`, such as `m.row(0)`.
    Method(Box<Expr>, Call),
    /// A conversion or a constructor: `T(args)`, `(T){args}` or `(T)arg`.
    Construct(Type, Vec<Expr>),
    /// `{args}`: a struct whose type comes from the context.
    Braces(Vec<Expr>),
    /// `[elements]`
    Array(Vec<Expr>),
}

/// `callee(args)`
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The function, stencil or kernel.
    pub callee: Ident,
    /// The arguments.
    pub args: Vec<Expr>,
    /// The whole call.
    pub span: Span,
}

/// A prefix operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// `-`
    Neg,
    /// `+`
    Plus,
    /// `!`
    Not,
}

macro_rules! binary_ops {
    ($($op:ident = $symbol:literal at $precedence:literal,)*) => {
        /// An infix operator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum BinaryOp {
            $(#[doc = concat!("`", $symbol, "`")] $op,)*
        }

        impl BinaryOp {
            /// The operator spelt `symbol`.
            pub(crate) fn from_symbol(symbol: &str) -> Option<Self> {
                match symbol {
                    $($symbol => Some(Self::$op),)*
                    _ => None,
                }
            }

            /// How it is spelt.
            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$op => $symbol,)*
                }
            }

            /// How tightly it binds, as in C; higher is tighter.
            pub(crate) fn precedence(self) -> u8 {
                match self {
                    $(Self::$op => $precedence,)*
                }
            }
        }
    };
}

binary_ops! {
    Or = "||" at 1,
    And = "&&" at 2,
    BitOr = "|" at 3,
    BitXor = "^" at 4,
    BitAnd = "&" at 5,
    Eq = "==" at 6,
    Ne = "!=" at 6,
    Lt = "<" at 7,
    Le = "<=" at 7,
    Gt = ">" at 7,
    Ge = ">=" at 7,
    Shl = "<<" at 8,
    Shr = ">>" at 8,
    Add = "+" at 9,
    Sub = "-" at 9,
    Mul = "*" at 10,
    Div = "/" at 10,
    Rem = "%" at 10,
}
