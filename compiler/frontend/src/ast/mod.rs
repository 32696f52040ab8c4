//! The syntax tree. Every dialect parses into this one tree.
//!
//! Its depth is bounded by [`crate::limits::NESTING`]: operator chains and `else if` chains are flat
//! lists, so a pass may recurse over it. Names are not resolved, and types are plain names.

mod expr;

use std::sync::Arc;

pub use expr::{BinaryOp, Call, Expr, ExprKind, UnaryOp};

use crate::source::Span;

/// A name where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Ident {
    /// The spelling.
    pub name: Arc<str>,
    /// Its place.
    pub span: Span,
}

/// A type, by its canonical name.
///
/// Aliases are resolved (`AcReal` is `real`, `AcMatrix` is `Matrix`, `VtxBuffer` is `Field`), and
/// compound spellings are one name (`long long`, `Profile<XY>`).
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// The name; for an array, that of its elements.
    pub name: Ident,
    /// Whether `[]` follows, as in the parameter `real[] weights`.
    pub is_array: bool,
}

/// A whole model in text order, starting with the prelude.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The top-level definitions.
    pub items: Vec<ModelItem>,
}

/// A top-level definition.
#[derive(Clone, Debug, PartialEq)]
pub enum ModelItem {
    /// Fields, parameters, constants and the like.
    Global(Global),
    /// A function or a kernel.
    Function(Function),
    /// `Stencil name { ... }`
    Stencil(Stencil),
    /// `struct name { ... }`
    Struct(Struct),
    /// `enum name { ... }`
    Enum(Enum),
    /// `Raytrace (dx, dy, dz) name`
    Ray(Ray),
    /// `BoundConds name { ... }`
    BoundConds(BoundConds),
    /// `ComputeSteps name(bounds) { ... }`
    ComputeSteps(ComputeSteps),
    /// `type intrinsic name(types)`
    Intrinsic(Intrinsic),
}

/// A word that qualifies a declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Qualifier {
    /// Which word.
    pub kind: QualifierKind,
    /// The argument of `dims`, `halo`, `precision` and `field_order`.
    pub argument: Option<Expr>,
    /// Its place.
    pub span: Span,
}

macro_rules! qualifier_kinds {
    ($($kind:ident = $word:literal,)*) => {
        /// The qualifiers of the language.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum QualifierKind {
            $(#[doc = concat!("`", $word, "`")] $kind,)*
        }

        impl QualifierKind {
            /// The qualifier spelt `word`.
            pub(crate) fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$kind),)*
                    _ => None,
                }
            }

            /// How it is spelt.
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$kind => $word,)*
                }
            }
        }
    };
}

qualifier_kinds! {
    Auxiliary = "auxiliary",
    BoundaryCondition = "boundary_condition",
    Communicated = "communicated",
    Const = "const",
    Constexpr = "constexpr",
    Dconst = "dconst",
    Dead = "dead",
    DeviceOnly = "device_only",
    Dims = "dims",
    Dynamic = "dynamic",
    Elemental = "elemental",
    FieldOrder = "field_order",
    FixedBoundary = "fixed_boundary",
    Global = "global",
    Gmem = "gmem",
    HalfPrecision = "half_precision",
    Halo = "halo",
    Inline = "inline",
    Input = "input",
    NoSwap = "no_swap",
    Output = "output",
    Override = "override",
    Precision = "precision",
    RunConst = "run_const",
    Shared = "__shared__",
    SinglePrecision = "single_precision",
    Utility = "utility",
}

/// The qualifiers of one declaration, in text order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Qualifiers(pub Vec<Qualifier>);

impl Qualifiers {
    /// The first qualifier of this kind.
    pub fn get(&self, kind: QualifierKind) -> Option<&Qualifier> {
        self.0.iter().find(|qualifier| qualifier.kind == kind)
    }

    /// Whether one is of this kind.
    pub fn has(&self, kind: QualifierKind) -> bool {
        self.get(kind).is_some()
    }
}

/// One declared name: `name[dims]... = init`.
#[derive(Clone, Debug, PartialEq)]
pub struct Declarator {
    /// The name.
    pub name: Ident,
    /// The array sizes, as written.
    pub dims: Vec<Expr>,
    /// The value. The old spelling `real w = 1.0, 2.0` arrives as an array literal.
    pub init: Option<Expr>,
}

/// One global. `Field A, B` gives two.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// The comment just above the declaration or trailing on its line.
    pub doc: Option<String>,
    /// Its qualifiers.
    pub qualifiers: Qualifiers,
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Its name, sizes and value.
    pub declarator: Declarator,
}

/// A function or a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The comment just above it.
    pub doc: Option<String>,
    /// Its qualifiers.
    pub qualifiers: Qualifiers,
    /// Whether it is marked `Kernel`.
    pub is_kernel: bool,
    /// The type that returned values convert to, if one is written, as the 2.x dialect does.
    pub result: Option<Type>,
    /// Its name.
    pub name: Ident,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its statements.
    pub body: Block,
}

/// A parameter of a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    /// Its type; without one the function is generic.
    pub ty: Option<Type>,
    /// Its name.
    pub name: Ident,
}

/// How a stencil combines its taps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StencilKind {
    /// The sum of coefficient times value.
    Sum,
    /// The largest coefficient times value.
    Max,
    /// The sum of coefficient times `exp(value)`.
    ExpSum,
}

/// `Stencil name { taps }`
#[derive(Clone, Debug, PartialEq)]
pub struct Stencil {
    /// How the taps combine.
    pub kind: StencilKind,
    /// Its name.
    pub name: Ident,
    /// The taps in text order.
    pub taps: Vec<Tap>,
}

/// `[z][y][x] = coefficient`
#[derive(Clone, Debug, PartialEq)]
pub struct Tap {
    /// The offsets in **x, y, z** order, the reverse of the text.
    pub offset: [Expr; 3],
    /// The weight.
    pub coefficient: Expr,
    /// The place of the three brackets.
    pub span: Span,
}

/// `struct name { members }`
#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    /// Its name.
    pub name: Ident,
    /// Each member's type, with its name and sizes.
    pub members: Vec<(Type, Declarator)>,
}

/// `enum name { constants }`
#[derive(Clone, Debug, PartialEq)]
pub struct Enum {
    /// Its name.
    pub name: Ident,
    /// Each constant, with its value if one is written.
    pub constants: Vec<(Ident, Option<Expr>)>,
}

/// `Raytrace (dx, dy, dz) name`
#[derive(Clone, Debug, PartialEq)]
pub struct Ray {
    /// Its name.
    pub name: Ident,
    /// Its direction in x, y, z order.
    pub direction: Box<[Expr; 3]>,
}

/// `BoundConds name { calls }`
#[derive(Clone, Debug, PartialEq)]
pub struct BoundConds {
    /// Its name.
    pub name: Ident,
    /// The conditions in text order.
    pub calls: Vec<Call>,
}

/// `ComputeSteps name(bounds) { statements }`
#[derive(Clone, Debug, PartialEq)]
pub struct ComputeSteps {
    /// Its name, its comment and its statements, as a function without parameters.
    pub function: Function,
    /// The `BoundConds` it uses.
    pub bounds: Ident,
}

impl ComputeSteps {
    /// From its parts, in the order of the text.
    pub fn new(doc: Option<String>, name: Ident, bounds: Ident, body: Block) -> Self {
        let (qualifiers, params) = (Qualifiers::default(), Vec::new());
        ComputeSteps {
            function: Function {
                doc,
                qualifiers,
                is_kernel: false,
                result: None,
                name,
                params,
                body,
            },
            bounds,
        }
    }
}

/// `type intrinsic name(types)`: a function that the back end provides.
#[derive(Clone, Debug, PartialEq)]
pub struct Intrinsic {
    /// The type of its result, if written.
    pub result: Option<Type>,
    /// Its name.
    pub name: Ident,
    /// The types of its parameters, if written.
    pub params: Vec<Type>,
}

/// Statements in a scope of their own. A body without braces is a block of one statement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The statements.
    pub stmts: Vec<Stmt>,
    /// The whole block.
    pub span: Span,
}

/// A statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// The whole statement.
    pub span: Span,
}

/// The kinds of statement.
#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    /// A declaration with a type or a qualifier, which always makes new locals.
    Declare {
        /// Its qualifiers.
        qualifiers: Qualifiers,
        /// The type; `const x = 1` has none.
        ty: Option<Type>,
        /// The locals.
        declarators: Vec<Declarator>,
    },
    /// `place = value` or `place op= value`. With `=`, an unknown name is declared.
    Assign {
        /// A name, followed by any indices and members.
        place: Expr,
        /// The operator of a compound assignment.
        op: Option<BinaryOp>,
        /// The right-hand side.
        value: Expr,
    },
    /// `p, q = value` assigns the members of a struct in order, declaring unknown names.
    Unpack {
        /// Two or more places.
        places: Vec<Expr>,
        /// The struct.
        value: Expr,
    },
    /// A call whose result is dropped.
    Call(Call),
    /// `return value`; only the 2.x dialect can leave the value out.
    Return(Option<Expr>),
    /// `break`
    Break,
    /// `continue`
    Continue,
    /// `if a {...} else if b {...} else {...}`; `if constexpr` is the same.
    If {
        /// Each condition with its block; the first that holds is taken.
        arms: Vec<(Expr, Block)>,
        /// The final `else`.
        otherwise: Option<Block>,
    },
    /// `while condition {...}`
    While {
        /// Tested before each round.
        condition: Expr,
        /// The body.
        body: Block,
    },
    /// `for variable in start:end`
    ForRange {
        /// The counter.
        variable: Ident,
        /// Its first value.
        start: Expr,
        /// One past its last value.
        end: Expr,
        /// The body.
        body: Block,
    },
    /// `for variable in array`
    ForEach {
        /// The element.
        variable: Ident,
        /// The array.
        array: Expr,
        /// The body.
        body: Block,
    },
    /// A nested scope.
    Block(Block),
}
