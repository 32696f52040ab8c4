//! Characters outside ASCII, which arrive by pasting from papers, slides and web pages.

/// Starts a terminal's colour code, whose other characters show.
const ESCAPE: char = '\u{1b}';

/// Whether it shows nothing and means nothing, as a byte-order mark or a zero-width space does.
/// A soft hyphen is not among them: it often shows, and stands for a minus sign.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() && !c.is_whitespace() && c != ESCAPE)
        || matches!(
            c,
            '\u{200b}'..='\u{200f}'
                | '\u{202a}'..='\u{202e}'
                | '\u{2060}'
                | '\u{2061}'
                | '\u{2066}'..='\u{2069}'
                | '\u{fe00}'..='\u{fe0f}'
                | '\u{feff}'
        )
}

/// Whether it may start a name: `_`, a letter of any script, or a sign that physicists use as one. Raised
/// letters are left out, since they are powers, and so are wide ones, which stand for ASCII.
pub fn is_letter(c: char) -> bool {
    let is_raised = matches!(c, 'ª' | 'º' | 'ʰ'..='ˮ' | 'ᴬ'..='ᵡ' | 'ᶛ'..='ᶿ' | 'ⁱ' | 'ⁿ');
    let is_wide = matches!(c, '！'..='～');
    matches!(c, '_' | '∂' | '∆' | '∇') || (c.is_alphabetic() && !is_raised && !is_wide)
}

/// Whether it may follow the start of a name, as in `T₀`, `u′` and `U∞`. Accents may be characters of their own.
pub fn continues_name(c: char) -> bool {
    is_letter(c)
        || matches!(c, '0'..='9' | '₀'..='₉' | '′'..='‴' | '∞' | '\u{300}'..='\u{36f}' | '\u{20d7}')
}

/// What to write in place of a character, as advice.
pub fn cure(c: char) -> Option<String> {
    let spelling = match c {
        '\u{fffd}' => return Some("save the file as UTF-8, or retype this in ASCII".to_owned()),
        ESCAPE => return Some("remove the terminal's colour codes".to_owned()),
        '\u{2212}' | '\u{2010}'..='\u{2015}' | '\u{ad}' | '\u{fe63}' => "-",
        '×' | '·' | '⋅' | '∙' | '•' | '∗' | '\u{2062}' => "*",
        '÷' | '∕' | '⁄' => "/",
        '\u{2064}' => "+",
        '≤' | '⩽' => "<=",
        '≥' | '⩾' => ">=",
        '≠' => "!=",
        '¬' => "!",
        '“' | '”' | '„' => "\"",
        '\u{37e}' => ";",
        '²' => "pow(x, 2)",
        '³' => "pow(x, 3)",
        '¹' | '⁰' | '⁴'..='⁻' | 'ⁿ' => "pow(x, n)",
        '√' => "sqrt(x)",
        '∞' => "inf",
        'π' => "AC_REAL_PI",
        '½' => "0.5",
        '¼' => "0.25",
        '¾' => "0.75",
        '₀'..='₉' => return Some(format!("write `{}`", u32::from(c) - u32::from('₀'))),
        '！'..='～' => {
            let narrow = char::from_u32(u32::from(c) - u32::from('！') + u32::from('!'))?;
            return Some(format!("write `{narrow}`"));
        }
        _ if is_invisible(c) => return Some("delete it".to_owned()),
        _ => return None,
    };
    Some(format!("write `{spelling}`"))
}

/// A character for a message, with its number, since it may look like another or like nothing.
pub fn describe(c: char) -> String {
    let number = u32::from(c);
    match c {
        '\u{fffd}' => "a byte that is not UTF-8".to_owned(),
        _ if is_invisible(c) || c == ESCAPE => format!("the invisible character U+{number:04X}"),
        _ => format!("the character `{c}` (U+{number:04X})"),
    }
}
