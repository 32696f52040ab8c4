//! Type names. The grammar needs to know them, as `real x` and `(real)x` show.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::input::{Res, Tokens};
use crate::ast::{Ident, Type};
use crate::diagnostic::Diagnostic;
use crate::syntax::Dialect;
use crate::syntax::token::{Token, TokenKind};

const BUILT_IN: &str = "real int bool float double half long uint size_t uint64_t real2 real3 real4 real5 int3 bool3 \
    complex complex_float Matrix Tensor Field Field2 Field3 Field4 ComplexField Profile Volume \
    real_symmetric_tensor FieldSymmetricTensor ProfileZ3 VecZProfile";

const ALIASES: [(&str, &str); 12] = [
    ("AcReal", "real"),
    ("AcReal2", "real2"),
    ("AcReal3", "real3"),
    ("AcReal4", "real4"),
    ("AcReal5", "real5"),
    ("AcBool3", "bool3"),
    ("AcComplex", "complex"),
    ("AcComplexFloat", "complex_float"),
    ("AcRealSymmetricTensor", "real_symmetric_tensor"),
    ("AcMatrix", "Matrix"),
    ("AcTensor", "Tensor"),
    ("VtxBuffer", "Field"),
];

/// An array of reals of any length.
pub(super) const V2_ARRAY: &str = "ScalarArray";

const V2_TYPES: [(&str, &str); 14] = [
    (V2_ARRAY, "real"),
    ("Scalar", "real"),
    ("Vector", "real3"),
    ("Complex", "complex"),
    ("Matrix", "Matrix"),
    ("ScalarField", "Field"),
    ("VectorField", "Field3"),
    ("AcReal", "real"),
    ("AcReal3", "real3"),
    ("int", "int"),
    ("int3", "int3"),
    ("bool", "bool"),
    ("float", "float"),
    ("double", "double"),
];

type Spellings = FxHashMap<Arc<str>, Arc<str>>;

/// Each spelling of a type, with its canonical name.
#[derive(Default)]
pub(super) struct TypeNames {
    current: Spellings,
    v2: Spellings,
}

impl TypeNames {
    /// The built-in types and those defined anywhere in `tokens`, since use may precede definition.
    pub fn collect(tokens: &[Token]) -> Self {
        let owned = |(spelling, name): (&str, &str)| (Arc::from(spelling), Arc::from(name));
        let built_in = BUILT_IN.split_whitespace().map(|name| (name, name));
        let mut current: Spellings = built_in.chain(ALIASES).map(owned).collect();
        for (at, pair) in tokens.windows(2).enumerate() {
            if (pair[0].is("struct") || pair[0].is("enum")) && pair[1].kind == TokenKind::Name {
                current.insert(pair[1].text.clone(), pair[1].text.clone());
                if at >= 2 && tokens[at - 2].is("typedef") {
                    current.insert(tokens[at - 1].text.clone(), pair[1].text.clone());
                }
            }
        }
        TypeNames {
            current,
            v2: V2_TYPES.into_iter().map(owned).collect(),
        }
    }
}

fn spellings<'a>(input: Tokens<'a>) -> &'a Spellings {
    match input.dialect {
        Dialect::Current => &input.context.types.current,
        Dialect::V2 => &input.context.types.v2,
    }
}

pub(super) fn ty(input: Tokens<'_>) -> Res<'_, Type> {
    let Some(canonical) = spellings(input).get(input.word()) else {
        return input.expected("a type");
    };
    let (rest, name) = match &**canonical {
        "long" if input.peek(1).is("long") => (input.skip(2), "long long".into()),
        "Profile" if input.peek(1).is("<") && input.peek(3).is(">") => {
            let axes = input.peek(2);
            if !["X", "Y", "Z", "XY", "XZ", "YX", "YZ", "ZX", "ZY"].contains(&&*axes.text) {
                return input.fail(Diagnostic::error(
                    axes.span,
                    "a profile has one or two of the axes X, Y and Z",
                ));
            }
            (input.skip(4), format!("Profile<{}>", axes.text).into())
        }
        _ => (input.skip(1), canonical.clone()),
    };
    let has_brackets = rest.word() == "[" && rest.peek(1).is("]");
    let is_array = has_brackets || (input.dialect == Dialect::V2 && input.word() == V2_ARRAY);
    let name = Ident {
        name,
        span: input.span_to(rest),
    };
    Ok((
        rest.skip(if has_brackets { 2 } else { 0 }),
        Type { name, is_array },
    ))
}

/// The type that starts a declaration, if one does. Two names on one line can be nothing else, so
/// the first is then taken for a misspelt type.
pub(super) fn declared_type(input: Tokens<'_>) -> Res<'_, Option<Type>> {
    match ty(input) {
        Ok((rest, ty)) if rest.peek(0).kind == TokenKind::Name || !input.is_at_name() => {
            Ok((rest, Some(ty)))
        }
        Err(failure @ nom::Err::Failure(_)) => Err(failure),
        _ if input.is_at_name()
            && input.peek(1).kind == TokenKind::Name
            && !input.peek(1).starts_line =>
        {
            unknown_type(input)
        }
        _ => Ok((input, None)),
    }
}

/// Like [`ty`], where nothing else may stand.
pub(super) fn required_type(input: Tokens<'_>) -> Res<'_, Type> {
    match ty(input) {
        Err(nom::Err::Error(_)) if input.is_at_name() => unknown_type(input),
        result => result,
    }
}

fn unknown_type<T>(input: Tokens<'_>) -> Res<'_, T> {
    const KEYWORDS: &str = "Kernel Stencil BoundConds ComputeSteps struct enum hostdefine const dconst run_const \
        input output global gmem auxiliary communicated elemental inline return while for";
    let known = spellings(input)
        .keys()
        .map(|name| &**name)
        .chain(KEYWORDS.split_whitespace());
    let error = Diagnostic::error(
        input.peek(0).span,
        format!("unknown type `{:.60}`", input.word()),
    );
    input.fail(match input.word() {
        "void" => error.help("a function states no result type"),
        "and" | "or" | "not" => error.help(super::input::LOGIC_ADVICE),
        word => error.suggest(word, known),
    })
}
