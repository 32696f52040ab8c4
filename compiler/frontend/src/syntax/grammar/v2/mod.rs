//! The 2.x dialect, translated while it is parsed into the tree of today's language.
//!
//! ```text
//! uniform ScalarField H;               Field H
//! in ScalarField h(H);                 const Field h = H
//! out ScalarField o(H);
//! Kernel void solve() {                Kernel solve(int step_number) {
//!                                          real o = previous(H)
//!     o = value(h);                        { o = value(h) }
//!                                          write(H, o)
//! }                                    }
//!                                      BoundConds periodic_bounds { periodic(BOUNDARY_XYZ) }
//!                                      ComputeSteps step(periodic_bounds) { solve(0) solve(1) solve(2) }
//! ```
//!
//! The dialect's built-in names are in the header `dialect/v2.h`. Lowering does the rest: it swaps
//! every field after a kernel, and turns an index near `vertexIdx` into a stencil tap.

mod stmt;

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::terminated;

pub(super) use self::stmt::{increment, index};
use super::input::{Res, Tokens, list, name, sym};
use super::stmt::block;
use super::types::{V2_ARRAY, required_type};
use super::{build, doc};
use crate::ast::{
    Block, BoundConds, ComputeSteps, Declarator, Expr, Function, Global, Ident, Model, ModelItem,
    Param, Qualifier, QualifierKind, Qualifiers, Stmt, StmtKind, Type,
};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// The kernel that a time step runs.
const SOLVE: &str = "solve";

/// About what reading and writing an `out` name would take if it were spelt out.
const TOKENS_PER_OUTPUT: usize = 30;

/// `out ScalarField name(handles)`
struct OutField {
    name: Ident,
    handles: Vec<Ident>,
}

/// What earlier declarations mean for later kernels.
#[derive(Default)]
pub(super) struct Translator {
    outputs: Vec<OutField>,
    /// Where `solve` is named.
    solve: Option<Span>,
}

impl Translator {
    pub fn item<'a>(&mut self, input: Tokens<'a>) -> Res<'a, Vec<ModelItem>> {
        match input.word() {
            ";" => Ok((input.skip(1), Vec::new())),
            "uniform" if input.peek(1).is(V2_ARRAY) => scalar_arrays(input),
            "uniform" => globals(input, None),
            "const" => globals(input, Some(QualifierKind::Const)),
            "in" | "out" => self.field_name(input),
            _ => self.function(input),
        }
    }

    /// `in ScalarField a(H);` and the like.
    fn field_name<'a>(&mut self, input: Tokens<'a>) -> Res<'a, Vec<ModelItem>> {
        let (rest, (ty, name, handles, _)) =
            (required_type, name, list("(", name, ")"), sym(";")).parse(input.skip(1))?;
        if !matches!(
            (&*ty.name.name, handles.len()),
            ("Field", 1) | ("Field3", 3)
        ) {
            let message = "expected a `ScalarField` with one handle or a `VectorField` with three";
            return rest.fail(Diagnostic::error(input.span_to(rest), message));
        }
        if input.word() == "out" {
            self.outputs.push(OutField { name, handles });
            return Ok((rest, Vec::new()));
        }
        let declarator = Declarator {
            init: Some(group(&handles, name.span)),
            name,
            dims: Vec::new(),
        };
        Ok((
            rest,
            vec![global(None, Some(QualifierKind::Const), ty, declarator)],
        ))
    }

    fn function<'a>(&mut self, start: Tokens<'a>) -> Res<'a, Vec<ModelItem>> {
        let is_kernel = start.word() == "Kernel";
        let input = start.skip(usize::from(matches!(
            start.word(),
            "Kernel" | "Device" | "Preprocessed"
        )));
        let (input, result) = match input.word() {
            "void" => (input.skip(1), None),
            _ => required_type.map(Some).parse(input)?,
        };
        let (input, (name, mut params)) = (name, list("(", param, ")")).parse(input)?;
        let (rest, mut body) = block(stmt::stmt)(input)?;
        if is_kernel {
            params.insert(
                0,
                Param {
                    ty: Some(build::ty("int", name.span)),
                    name: build::ident("step_number", Span::NOWHERE),
                },
            );
            rest.copy(TOKENS_PER_OUTPUT * self.outputs.len())?;
            body = self.with_outputs(body);
            if &*name.name == SOLVE {
                self.solve = Some(name.span);
            }
        }
        let (doc, qualifiers) = (doc::above(start), Qualifiers::default());
        Ok((
            rest,
            vec![ModelItem::Function(Function {
                doc,
                qualifiers,
                is_kernel,
                result,
                name,
                params,
                body,
            })],
        ))
    }

    /// Puts a kernel's body between the reading and the writing of every `out` name so far.
    fn with_outputs(&self, body: Block) -> Block {
        let read = self.outputs.iter().map(|OutField { name, handles }| {
            let init = Some(build::call(
                "previous",
                vec![group(handles, name.span)],
                name.span,
            ));
            let ty = Some(build::ty(
                if handles.len() == 1 { "real" } else { "real3" },
                name.span,
            ));
            let declarators = vec![Declarator {
                name: name.clone(),
                dims: Vec::new(),
                init,
            }];
            Stmt {
                kind: StmtKind::Declare {
                    qualifiers: Qualifiers::default(),
                    ty,
                    declarators,
                },
                span: name.span,
            }
        });
        let written = self.outputs.iter().map(|OutField { name, handles }| {
            write(group(handles, name.span), build::variable(name))
        });
        let span = body.span;
        let check = StmtKind::Call(build::invocation("ac_check_v2_bounds", Vec::new(), span));
        Block {
            stmts: read
                .chain([check, StmtKind::Block(body)].map(|kind| Stmt { kind, span }))
                .chain(written)
                .collect(),
            span,
        }
    }

    /// Adds the fixed time step, if the model has a kernel `solve`.
    pub fn finish(self, model: &mut Model) {
        let Some(span) = self.solve else { return };
        let bounds = build::ident("periodic_bounds", span);
        let faces = build::variable(&build::ident("BOUNDARY_XYZ", span));
        let calls = vec![build::invocation("periodic", vec![faces], span)];
        model.items.push(ModelItem::BoundConds(BoundConds {
            name: bounds.clone(),
            calls,
        }));

        let stage = |number| Stmt {
            kind: StmtKind::Call(build::invocation(
                SOLVE,
                vec![build::int(number, span)],
                span,
            )),
            span,
        };
        let body = Block {
            stmts: (0..3).map(stage).collect(),
            span,
        };
        let doc = Some("The three Runge-Kutta stages of `solve`.".to_owned());
        let steps = ComputeSteps::new(doc, build::ident("step", span), bounds, body);
        model.items.push(ModelItem::ComputeSteps(steps));
    }
}

fn globals<'a>(input: Tokens<'a>, qualifier: Option<QualifierKind>) -> Res<'a, Vec<ModelItem>> {
    let names = separated_list1(sym(","), cut(stmt::local));
    let (rest, (ty, declarators)) =
        terminated((required_type, names), sym(";")).parse(input.skip(1))?;
    let doc = doc::trailing(rest).or_else(|| doc::above(input));
    Ok((
        rest,
        declarators
            .into_iter()
            .map(|one| global(doc.clone(), qualifier, ty.clone(), one))
            .collect(),
    ))
}

/// As in C, the length of an array parameter is only a remark.
fn param(input: Tokens<'_>) -> Res<'_, Param> {
    let (rest, (_, _, mut ty, name, brackets)) = (
        many0(sym("const")),
        opt(sym("in")),
        required_type,
        name,
        opt((sym("["), opt(super::expr::expr), sym("]"))),
    )
        .parse(input)?;
    ty.is_array |= brackets.is_some();
    Ok((rest, Param { ty: Some(ty), name }))
}

/// `uniform ScalarArray A;` has room for the longest axis of a subdomain, ghosts included.
fn scalar_arrays(input: Tokens<'_>) -> Res<'_, Vec<ModelItem>> {
    let names = separated_list1(sym(","), cut(name));
    let (rest, names) = terminated(names, sym(";")).parse(input.skip(2))?;
    let declare = |name: Ident| {
        let ty = build::ty("real", name.span);
        let length = build::variable(&build::ident("AC_mlocal_max_dim", name.span));
        let declarator = Declarator {
            name,
            dims: vec![length],
            init: None,
        };
        global(doc::above(input), Some(QualifierKind::Gmem), ty, declarator)
    };
    Ok((rest, names.into_iter().map(declare).collect()))
}

fn global(
    doc: Option<String>,
    qualifier: Option<QualifierKind>,
    ty: Type,
    declarator: Declarator,
) -> ModelItem {
    let qualifier = qualifier.map(|kind| Qualifier {
        kind,
        argument: None,
        span: ty.name.span,
    });
    ModelItem::Global(Global {
        doc,
        qualifiers: Qualifiers(qualifier.into_iter().collect()),
        ty,
        declarator,
    })
}

/// One handle, or the `Field3` of three.
fn group(handles: &[Ident], span: Span) -> Expr {
    match handles {
        [handle] => build::variable(handle),
        _ => build::construct(
            "Field3",
            handles.iter().map(build::variable).collect(),
            span,
        ),
    }
}

fn write(field: Expr, value: Expr) -> Stmt {
    let span = value.span;
    Stmt {
        kind: StmtKind::Call(build::invocation("write", vec![field, value], span)),
        span,
    }
}
