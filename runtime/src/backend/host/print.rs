//! The language's `print`, whose conversions are those of the C library.

use alfven_ir::{Scalar, Type};
use std::ffi::CString;
use std::io::Write;

/// The most that one conversion prints.
const LONGEST_CONVERSION: usize = 1024;

/// Prints to standard output.
pub fn print(pattern: &str, arguments: &[Scalar]) {
    write(&format(pattern, arguments));
}

/// Prints text that is formatted already.
pub fn write(text: &str) {
    // A closed pipe is no reason to stop a run.
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// What `printf` prints. A conversion that is unknown or has no argument stays as it is.
pub fn format(pattern: &str, arguments: &[Scalar]) -> String {
    let mut arguments = arguments.iter().copied();
    let mut text = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        let unflagged =
            after.trim_start_matches(|c: char| c.is_ascii_digit() || "+- #.".contains(c));
        let flags = &after[..after.len() - unflagged.len()];
        let mut letters = unflagged
            .trim_start_matches(['h', 'l', 'L', 'z', 'j', 't'])
            .chars();
        let converted = match letters.next() {
            Some('%') => Some("%".to_owned()),
            letter => letter.and_then(|letter| convert(flags, letter, arguments.next()?)),
        };
        text.push_str(converted.as_deref().unwrap_or("%"));
        rest = if converted.is_some() {
            letters.as_str()
        } else {
            after
        };
    }
    text + rest
}

fn convert(flags: &str, letter: char, value: Scalar) -> Option<String> {
    let is_float = "aAeEfFgG".contains(letter);
    if !is_float && !"cdiouxX".contains(letter) {
        return None;
    }
    let is_long = !is_float && letter != 'c' && value.ty() == Type::Long;
    let length = if is_long { "ll" } else { "" };
    let conversion = CString::new(format!("%{flags}{length}{letter}")).ok()?;
    let mut bytes = [0u8; LONGEST_CONVERSION];
    let (to, room, conversion) = (bytes.as_mut_ptr().cast(), bytes.len(), conversion.as_ptr());
    // SAFETY: the format is one conversion without `*` or `$`, and the argument has its type.
    let written = unsafe {
        match (is_float, is_long) {
            (true, _) => libc::snprintf(to, room, conversion, value.as_f64()),
            (_, true) => libc::snprintf(to, room, conversion, value.as_i64()),
            _ => libc::snprintf(to, room, conversion, value.as_i32()),
        }
    };
    let written = usize::try_from(written).ok()?.min(room - 1);
    Some(String::from_utf8_lossy(&bytes[..written]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::format;

    #[test]
    fn conversions_are_those_of_c() {
        let arguments = [7.into(), 0.5.into(), 1e-7.into(), (1i64 << 40).into()];
        assert_eq!(
            format("%03d%% %.2lf %g %ld\n", &arguments),
            "007% 0.50 1e-07 1099511627776\n"
        );
    }

    #[test]
    fn other_conversions_stay_text() {
        assert_eq!(
            format("%s %n %*d %d %", &[1.into(), 2.into()]),
            "%s %n %*d %d %"
        );
    }
}
