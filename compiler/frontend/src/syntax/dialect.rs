//! Tells the generations of the language apart by the words that a model uses.

use super::Dialect;
use super::token::Token;
use crate::source::SourceMap;

/// The dialect of `tokens`, and the library headers that supply its built-in names.
pub(super) fn recognise(
    tokens: &[Token],
    sources: &SourceMap,
) -> (Dialect, &'static [&'static str]) {
    if tokens
        .windows(2)
        .any(|pair| starts_v2_definition(pair) && sources.is_user(pair[0].span))
    {
        (Dialect::V2, &["dialect/v2.h"])
    } else {
        (Dialect::Current, &[])
    }
}

/// `uniform` alone is not enough: today's language lets it name a parameter.
fn starts_v2_definition(pair: &[Token]) -> bool {
    let is_v2_type = matches!(
        &*pair[1].text,
        "Scalar" | "Vector" | "ScalarField" | "ScalarArray"
    );
    let opens_line = pair[0].starts_line && !pair[1].starts_line;
    matches!(&*pair[0].text, "uniform" | "Preprocessed" | "Device")
        && (is_v2_type || (opens_line && matches!(&*pair[1].text, "int" | "int3" | "Matrix")))
}
