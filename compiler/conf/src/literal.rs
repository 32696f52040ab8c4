//! The spellings of values in a `.conf` file. An error says what was expected.

use alfven_ir::Loss;

/// A real as C or Fortran writes it.
pub(super) fn real(text: &str) -> Result<f64, String> {
    let plain = text.replace('\u{2212}', "-");
    let unsuffixed = plain
        .strip_suffix(['f', 'F', 'd', 'D', 'l', 'L'])
        .filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'));
    let number = unsuffixed.unwrap_or(&plain).replace(['d', 'D'], "e");
    number.parse().map_err(|_| {
        format!(
            "expected a real number, found {}{}",
            quoted(text),
            advice(text)
        )
    })
}

/// An integer, in decimal or `0x` hex, or a real that is whole, such as `1e6`.
pub(super) fn integer(text: &str) -> Result<i128, String> {
    let plain = text.replace('\u{2212}', "-");
    let hex = plain.strip_prefix("0x").or(plain.strip_prefix("0X"));
    let exact = hex.map_or_else(|| plain.parse(), |digits| i128::from_str_radix(digits, 16));
    // `1.000` may be a thousand, written with a separator.
    let grouped = text.ends_with(".000");
    let is_whole =
        |value: f64| value.fract() == 0.0 && Loss::of_numeral(text, value.into()).is_none();
    match (exact, real(text)) {
        (Ok(value), _) => Ok(value),
        (_, Ok(value)) if is_whole(value) && !grouped => Ok(value as i128),
        _ => Err(format!(
            "expected a whole number, found {}{}",
            quoted(text),
            advice(text)
        )),
    }
}

pub(super) fn boolean(text: &str) -> Result<bool, String> {
    match text.to_lowercase().trim_matches('.') {
        "true" | "t" | "yes" | "on" => Ok(true),
        "false" | "f" | "no" | "off" => Ok(false),
        _ => (integer(text).map(|value| value != 0))
            .map_err(|_| format!("expected true or false, found {}", quoted(text))),
    }
}

/// The items of a list in braces or brackets. Nested lists are flattened in text order.
pub(super) fn list(text: &str) -> Option<Vec<&str>> {
    const OPEN: [char; 3] = ['{', '[', '('];
    const CLOSE: [char; 3] = ['}', ']', ')'];
    let balanced = text.matches(OPEN).count() == text.matches(CLOSE).count();
    let inside = text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.trim();
    let items = inside.split_terminator(',').map(|item| {
        item.trim_start_matches(|c: char| c.is_whitespace() || OPEN.contains(&c))
            .trim_end_matches(|c: char| c.is_whitespace() || CLOSE.contains(&c))
    });
    balanced.then(|| items.collect())
}

/// The user's text for a message: short, and with no control characters.
pub(super) fn quoted(text: &str) -> String {
    const LIMIT: usize = 60;
    if text.is_empty() {
        return "nothing".to_owned();
    }
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    let start: String = text.chars().take(LIMIT).map(printable).collect();
    let more = if text.chars().nth(LIMIT).is_some() {
        "..."
    } else {
        ""
    };
    format!("`{start}{more}`")
}

pub(super) fn advice(text: &str) -> String {
    if let Some(foreign) = text
        .chars()
        .find(|&c| !c.is_ascii() && c != '\u{2212}' && !c.is_whitespace())
    {
        let cure = match alfven_text::cure(foreign) {
            Some(cure) if cure.ends_with("`-`") || foreign == '\u{fffd}' => cure,
            _ => "write a plain number, such as `-1.5e-3`".to_owned(),
        };
        format!("; it holds {}: {cure}", alfven_text::describe(foreign))
    } else if text.starts_with(['"', '\'']) {
        "; leave out the quotes".to_owned()
    } else if text.replacen(',', ".", 1).parse::<f64>().is_ok() {
        "; use a point for decimals, and no separator for thousands".to_owned()
    } else if text.contains(['*', '/', '^']) {
        "; expressions are not evaluated here, so write the result".to_owned()
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reals_are_read_as_c_and_fortran_write_them() {
        for text in ["0.01", ".01", "+1e-2", "1E-02", "1d-2", "1.D-2", "0.01f"] {
            assert_eq!(real(text), Ok(0.01), "{text}");
        }
        assert_eq!(real("\u{2212}2."), Ok(-2.0));
        assert_eq!(real("1e666"), Ok(f64::INFINITY));
        assert_eq!(real("inf"), Ok(f64::INFINITY));
    }

    #[test]
    fn what_is_not_a_real_is_never_read_in_part() {
        for text in ["0,01", "five", "5./3.", "1 000", "1.0 m", "1e", "", "1.2.3"] {
            assert!(real(text).is_err(), "{text}");
        }
        assert!(real("0,01").unwrap_err().contains("use a point"));
    }

    #[test]
    fn a_pasted_character_is_read_rightly_or_named_with_its_cure() {
        assert_eq!(real("1e\u{2212}2"), Ok(0.01));
        assert_eq!(integer("\u{2212}9007199254740993"), Ok(-9007199254740993));
        for dash in ["\u{2013}1", "\u{ad}1", "1e\u{2010}3"] {
            assert!(real(dash).unwrap_err().ends_with("write `-`"), "{dash}");
            assert!(integer(dash).unwrap_err().ends_with("write `-`"), "{dash}");
        }
        for text in ["2π", "10²", "3×10", "½", "30°", "１"] {
            assert!(real(text).unwrap_err().contains("(U+"), "{text}");
        }
    }

    #[test]
    fn integers_must_be_whole() {
        for text in ["64", "+64", "064", "0x40", "64.0", "6.4e1"] {
            assert_eq!(integer(text), Ok(64), "{text}");
        }
        for text in ["64.5", "1.000", "inf", "nan", "6 4", "1e-400"] {
            assert!(integer(text).is_err(), "{text}");
        }
    }

    #[test]
    fn booleans_come_in_any_case() {
        for text in ["true", "TRUE", "T", ".true.", "1", "2"] {
            assert_eq!(boolean(text), Ok(true), "{text}");
        }
        for text in ["False", "f", "0"] {
            assert_eq!(boolean(text), Ok(false), "{text}");
        }
        assert!(boolean("ture").is_err());
    }

    #[test]
    fn lists_flatten_and_keep_their_gaps() {
        assert_eq!(list("[[1, 2], [3 ,4],]").unwrap(), ["1", "2", "3", "4"]);
        assert_eq!(list("{1,,3}").unwrap(), ["1", "", "3"]);
        assert_eq!(list("{1, 2"), None);
    }
}
