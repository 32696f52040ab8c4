//! The values of number and string tokens.

use crate::ast::ExprKind;

/// The literal spelt `text`, or why there is none.
pub(super) fn number(text: &str) -> Result<ExprKind, String> {
    let integer = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let hex = integer
        .strip_prefix("0x")
        .or_else(|| integer.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((integer, 10), |digits| (digits, 16));
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let too_large =
            |_| format!("the integer `{text:.60}` is too large; a real needs a `.` or an exponent");
        return u64::from_str_radix(digits, radix)
            .map(|number| ExprKind::Int(number as i64))
            .map_err(too_large);
    }
    let value = if let Some(digits) = text.strip_suffix(['f', 'F']) {
        digits
            .parse::<f32>()
            .map(|value| ExprKind::Real(value.into()))
    } else if let Some(digits) = text.strip_suffix('d') {
        digits.parse().map(ExprKind::Double)
    } else {
        text.strip_suffix(['l', 'L'])
            .unwrap_or(text)
            .parse()
            .map(ExprKind::Real)
    };
    let hint = match text.ends_with('π') {
        true => "; for π, multiply by `AC_REAL_PI`",
        false => "",
    };
    value.map_err(|_| format!("`{text:.60}` is not a number{hint}"))
}

/// The contents of the string token `text`. An unknown escape stands for its own character.
pub(super) fn string(text: &str) -> String {
    let mut chars = text[1..text.len() - 1].chars();
    let unescape = |escaped| match escaped {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        other => other,
    };
    let next = || match chars.next()? {
        '\\' => chars.next().map(unescape),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect()
}
