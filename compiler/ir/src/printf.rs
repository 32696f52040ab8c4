//! C's `printf`, for [`crate::Op::Print`]. The host formats here what the GPU passes to `vprintf`.

use crate::{Scalar, Type};
use std::fmt;

/// The most arguments that a GPU's `vprintf` takes.
pub const MOST_ARGUMENTS: usize = 32;
const WIDEST: usize = 1000;

/// A part of a format.
#[derive(Clone, Debug, PartialEq)]
pub enum FormatPiece<'a> {
    /// Printed as it is.
    Text(&'a str),
    /// Prints one argument.
    Conversion(Conversion<'a>),
}

/// Such as `%-8.3f`. It displays without a length modifier unless `long` is set.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversion<'a> {
    flags: &'a str,
    width: Option<usize>,
    precision: Option<usize>,
    /// Whether it takes a 64-bit integer.
    pub long: bool,
    /// One of `d i u o x X c e E f F g G s`.
    pub letter: char,
}

/// Splits a format, or says what is wrong with it.
pub fn parse(format: &str) -> Result<Vec<FormatPiece<'_>>, String> {
    let mut pieces = Vec::new();
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('%') {
        pieces.push(FormatPiece::Text(text));
        rest = after;
        if let Some(after) = rest.strip_prefix('%') {
            pieces.push(FormatPiece::Text("%"));
            rest = after;
        } else {
            pieces.push(FormatPiece::Conversion(conversion(&mut rest)?));
        }
    }
    pieces.push(FormatPiece::Text(rest));
    Ok(pieces)
}

fn take<'a>(rest: &mut &'a str, set: &str) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !set.contains(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn count(rest: &mut &str) -> Result<Option<usize>, String> {
    match take(rest, "0123456789") {
        "" => Ok(None),
        digits => match digits.parse() {
            Ok(count) if count <= WIDEST => Ok(Some(count)),
            _ => Err(format!("a width or precision may be at most {WIDEST}")),
        },
    }
}

fn conversion<'a>(rest: &mut &'a str) -> Result<Conversion<'a>, String> {
    let flags = take(rest, "-+ #0");
    let width = count(rest)?;
    let precision = match take(rest, ".") {
        "" => None,
        _ => Some(count(rest)?.unwrap_or(0)),
    };
    take(rest, "hlLzjt");
    let letter = rest.chars().next().ok_or("it ends inside a conversion")?;
    if !"diuoxXceEfFgGs".contains(letter) {
        return Err(format!("`%{}` is not supported", letter.escape_debug()));
    }
    *rest = &rest[1..];
    Ok(Conversion {
        flags,
        width,
        precision,
        long: false,
        letter,
    })
}

impl fmt::Display for Conversion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.flags)?;
        self.width.map_or(Ok(()), |width| write!(f, "{width}"))?;
        self.precision
            .map_or(Ok(()), |digits| write!(f, ".{digits}"))?;
        write!(f, "{}{}", if self.long { "ll" } else { "" }, self.letter)
    }
}

impl Conversion<'_> {
    /// Whether it prints a float.
    pub fn is_float(&self) -> bool {
        "eEfFgG".contains(self.letter)
    }

    /// What `%s` prints.
    pub fn text(&self, text: &str) -> String {
        let kept = text.chars().take(self.precision.unwrap_or(usize::MAX));
        self.pad("", &kept.collect::<String>(), false)
    }

    fn number(&self, value: Scalar) -> String {
        let text = match self.letter {
            'c' => return self.pad("", &char::from(value.as_i32() as u8).to_string(), false),
            _ if self.is_float() => self.float(value.as_f64()),
            _ => self.integer(value),
        };
        match self.letter.is_ascii_uppercase() {
            true => text.to_ascii_uppercase(),
            false => text,
        }
    }

    fn pad(&self, prefix: &str, digits: &str, may_use_zeros: bool) -> String {
        let room = self.width.unwrap_or(0).saturating_sub(prefix.len());
        if self.flags.contains('-') {
            format!("{prefix}{digits:<room$}")
        } else if may_use_zeros && self.flags.contains('0') {
            format!("{prefix}{digits:0>room$}")
        } else {
            let spaces = " ".repeat(room.saturating_sub(digits.chars().count()));
            format!("{spaces}{prefix}{digits}")
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.flags.contains('+') => "+",
            false if self.flags.contains(' ') => " ",
            false => "",
        }
    }

    fn integer(&self, value: Scalar) -> String {
        let (signed, bits) = (value.as_i64(), value.bits());
        let marked = self.flags.contains('#') && bits != 0;
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'o' if marked => ("", format!("0{bits:o}")),
            'o' => ("", format!("{bits:o}")),
            'x' | 'X' => (if marked { "0x" } else { "" }, format!("{bits:x}")),
            _ => ("", bits.to_string()),
        };
        match self.precision {
            Some(0) if bits == 0 => self.pad(prefix, "", false),
            Some(least) => self.pad(prefix, &format!("{digits:0>least$}"), false),
            None => self.pad(prefix, &digits, true),
        }
    }

    fn float(&self, value: f64) -> String {
        let sign = self.sign(value.is_sign_negative());
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { "nan" } else { "inf" }, false);
        }
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let letter = self.letter.to_ascii_lowercase();
        let (mut digits, exponent) = match letter {
            'f' => (format!("{magnitude:.precision$}"), None),
            'e' => scientific(magnitude, precision),
            _ => shortest(magnitude, precision.max(1) - 1),
        };
        match (self.flags.contains('#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if letter == 'g' => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
            }
            _ => {}
        }
        digits.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        self.pad(sign, &digits, true)
    }
}

fn scientific(magnitude: f64, decimals: usize) -> (String, Option<i32>) {
    let text = format!("{magnitude:.decimals$e}");
    let (digits, exponent) = text.split_once('e').expect("`e` gives an exponent");
    (digits.to_owned(), exponent.parse().ok())
}

/// `%g`, before trailing zeros are dropped.
fn shortest(magnitude: f64, decimals: usize) -> (String, Option<i32>) {
    match scientific(magnitude, decimals) {
        (_, Some(exponent)) if (-4..=decimals as i32).contains(&exponent) => {
            let decimals = (decimals as i32 - exponent) as usize;
            (format!("{magnitude:.decimals$}"), None)
        }
        scientific => scientific,
    }
}

/// What `printf` prints. A conversion that is malformed or has no argument prints as it is written.
pub fn format(format: &str, arguments: &[Scalar]) -> String {
    let Ok(pieces) = parse(format) else {
        return format.to_owned();
    };
    let mut arguments = arguments.iter();
    let print = |piece| match piece {
        FormatPiece::Text(text) => text.to_owned(),
        FormatPiece::Conversion(conversion) => match arguments.next() {
            Some(&value) if value.ty().is_float() && !conversion.is_float() => {
                conversion.number(value.convert(Type::Long))
            }
            Some(&value) => conversion.number(value),
            None => conversion.to_string(),
        },
    };
    pieces.into_iter().map(print).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_print_as_in_c() {
        let line = |spec: &str, value: i32| format(spec, &[value.into()]);
        assert_eq!(line("%d%%", -7), "-7%");
        assert_eq!(line("[%+05d]", 42), "[+0042]");
        assert_eq!(line("[%-5i]", 42), "[42   ]");
        assert_eq!(line("[%6.3d]", -4), "[  -004]");
        assert_eq!(line("%u", -1), "4294967295");
        assert_eq!(line("%#X", 255), "0XFF");
        assert_eq!(line("%#o", 8), "010");
        assert_eq!(line("%c", 65), "A");
        assert_eq!(format("%lld", &[i64::MIN.into()]), "-9223372036854775808");
    }

    #[test]
    fn floats_print_as_in_c() {
        let line = |spec: &str, value: f64| format(spec, &[value.into()]);
        assert_eq!(line("%f", 1.5), "1.500000");
        assert_eq!(line("%08.2lf", -1.005), "-0001.00");
        assert_eq!(line("%.3e", 12345.678), "1.235e+04");
        assert_eq!(line("%E", 1e-120), "1.000000E-120");
        assert_eq!(line("%g", 100000.0), "100000");
        assert_eq!(line("%g", 999999.5), "1e+06");
        assert_eq!(line("%g", 0.0001), "0.0001");
        assert_eq!(line("%g", 0.0), "0");
        assert_eq!(line("%#.3g", 2.0), "2.00");
        assert_eq!(line("%05f", f64::NEG_INFINITY), " -inf");
    }

    #[test]
    fn conversions_that_a_gpu_could_misread_are_refused() {
        for format in ["%n", "%p", "%*d", "50%", "%99999d", "%é"] {
            assert!(parse(format).is_err(), "{format}");
        }
    }
}
