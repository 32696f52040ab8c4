//! Splits the text of a `.conf` file into `name = value` entries, knowing nothing of the model.

/// One statement of a file, without its comments.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Statement {
    /// The line on which it starts, from 1.
    pub line: usize,
    pub text: String,
}

impl Statement {
    /// The text on either side of the first `=`.
    pub fn sides(&self) -> Option<(&str, &str)> {
        let (name, value) = self.text.split_once('=')?;
        Some((name.trim(), value.trim()))
    }

    fn has_open_list(&self) -> bool {
        self.text.matches(['{', '[', '(']).count() > self.text.matches(['}', ']', ')']).count()
    }
}

/// A `/*` on this line that nothing closes. Going on would drop the rest of the file in silence.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct UnclosedComment(pub usize);

/// The statements of `text`. One ends at a `;` or with its line, but a list may span lines.
pub(super) fn statements(text: &str) -> Result<Vec<Statement>, UnclosedComment> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Files joined with `cat` have byte-order marks in the middle too.
    let text = without_comments(&text.replace(alfven_text::is_invisible, ""))?;
    let mut found: Vec<Statement> = Vec::new();
    let (mut in_list, mut in_banner) = (false, true);
    for (line, content) in (1..).zip(text.lines()) {
        for piece in content.split(';').map(str::trim) {
            if piece.is_empty() {
                continue;
            }
            in_banner = !in_list && is_decoration(piece, in_banner);
            if in_banner {
                continue;
            }
            match found.last_mut() {
                Some(open) if in_list && !piece.contains('=') => {
                    open.text.extend([" ", piece]);
                    in_list = !piece.ends_with(['}', ']', ')']) || open.has_open_list();
                }
                _ => {
                    let text = piece.to_owned();
                    let statement = Statement { line, text };
                    in_list = statement.text.contains('=') && statement.has_open_list();
                    found.push(statement);
                }
            }
        }
    }
    Ok(found)
}

/// Rules, and the inside of a banner comment that has lost its opening `/`, as Astaroth's has.
/// After a setting, a line such as `* 2` is no part of a banner.
fn is_decoration(piece: &str, in_banner: bool) -> bool {
    let is_rule = |c: char| c.is_whitespace() || "=-*/_".contains(c);
    piece.chars().all(is_rule) || (in_banner && piece.starts_with('*') && !piece.contains('='))
}

/// Replaces each comment by a space, and keeps every line break.
fn without_comments(text: &str) -> Result<String, UnclosedComment> {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(['/', '#']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];
        if let Some(inside) = rest.strip_prefix("/*") {
            let Some((comment, after)) = inside.split_once("*/") else {
                return Err(UnclosedComment(kept.matches('\n').count() + 1));
            };
            kept.push(' ');
            kept.extend(comment.matches('\n'));
            rest = after;
        } else if rest.starts_with("//") || rest.starts_with('#') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else {
            kept.push('/');
            rest = &rest[1..];
        }
    }
    Ok(kept + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<String> {
        let shown = |s: &Statement| match s.sides() {
            Some((name, value)) => format!("{}:{name}={value}", s.line),
            None => format!("{}:{}", s.line, s.text),
        };
        statements(text).unwrap().iter().map(shown).collect()
    }

    #[test]
    fn comments_of_every_style_are_skipped_and_lines_still_count() {
        let text = "// a = 1\n# b = 2\n/* c = 3\n d = 4 */ e = /* x */ 5 // y\nf=6#z";
        assert_eq!(split(text), ["4:e=5", "5:f=6"]);
    }

    #[test]
    fn line_endings_marks_and_semicolons_do_not_matter() {
        let text = "\u{feff}a\u{200e}=1\u{2060};\r\n\tb\u{a0}=  2 ; c =3\rd= 4";
        assert_eq!(split(text), ["1:a=1", "2:b=2", "2:c=3", "3:d=4"]);
    }

    #[test]
    fn a_list_spans_lines_but_never_swallows_the_next_setting() {
        let text = "a = [1,\n 2, // two\n 3]\nb = {1, 2\nc = 3\nstray";
        assert_eq!(
            split(text),
            ["1:a=[1, 2, 3]", "4:b={1, 2", "5:c=3", "6:stray"]
        );
    }

    #[test]
    fn a_banner_without_its_opening_slash_is_skipped() {
        assert_eq!(split("*\n * ====\n * Title\n */\n====\nn = 4"), ["6:n=4"]);
    }

    #[test]
    fn a_line_that_looks_like_a_banner_is_kept_where_it_may_continue_a_value() {
        assert_eq!(split("n = 4\n * 2"), ["1:n=4", "2:* 2"]);
        assert_eq!(split("a = [1,\n -\n 2]"), ["1:a=[1, - 2]"]);
    }

    #[test]
    fn an_unclosed_comment_is_refused() {
        assert_eq!(statements("a = 1\n/* b = 2\n"), Err(UnclosedComment(2)));
    }
}
