//! No visible character is skipped, and no invisible one gets in the way.

use alfven_frontend::syntax::{Input, ParseOptions, parse};

use super::{messages, parse_text, report, shown, tree};

#[test]
fn a_pasted_character_is_an_error_with_its_place_and_its_cure() {
    for (line, cure) in [
        ("real x = \u{2212}9.81", "write `-`"),
        ("real x = 1e\u{2013}3", "write `-`"),
        ("real x = \u{ad}1", "write `-`"),
        ("real x = y²", "write `pow(x, 2)`"),
        ("real x = y × (z)", "write `*`"),
        ("real x = y\u{2062}(z)", "write `*`"),
        ("real x = √(2)", "write `sqrt(x)`"),
        ("real x = 2π", "`AC_REAL_PI`"),
        ("real x = 30°", "spell this in ASCII"),
        ("real x = （1)", "write `(`"),
        ("real x = ₀", "write `0`"),
        ("real x = yⁿ", "write `pow(x, n)`"),
        ("real x = 1\u{200b}0", "delete it"),
        ("real x = \u{fffd}1", "save the file as UTF-8"),
        ("\u{1b}[32mreal x", "colour codes"),
        ("#if \u{2212}1 < 0\n#endif", "write `-`"),
        ("#ifdef x²\n#endif", "write `pow(x, 2)`"),
        ("#define G \u{2212}9.81\nreal x = G", "write `-`"),
        ("hostdefine N (\u{2212}3)\nint n = N", "write `-`"),
    ] {
        let parsed = parse_text(&format!("real y\n{line}"));
        let report = report(&parsed);
        assert!(parsed.has_errors(), "{line}");
        assert!(report.contains("model.ac:2:"), "{line}\n{report}");
        assert!(report.contains(cure), "{line}\n{report}");
    }
}

#[test]
fn a_pasted_character_in_a_macro_of_the_command_line_is_an_error() {
    let options = ParseOptions {
        defines: vec!["G=\u{2212}9.81".into()],
        ..ParseOptions::default()
    };
    let parsed = parse(&Input::text("real x = G"), &options);
    assert!(parsed.has_errors() && report(&parsed).contains("write `-`"));
}

#[test]
fn text_that_never_reaches_the_parser_may_hold_anything() {
    let model = "// ∂u/∂t = −u²\n/* ≈ */ #define UNUSED 30°\n#if 0\n√2\n#endif // ∎\n\
                 f() { print(\"−π\") }";
    assert_eq!(messages(model), [""; 0]);
    assert!(tree(model).contains("−π"));
}

#[test]
fn invisible_characters_are_white_space() {
    let model = "\u{feff}\u{200b}#define A\u{a0}1\u{200e}\n#if A\u{2060}\n\
                 real\u{2009}x = sin\u{2061}(A)\n#endif\n\u{1a}";
    assert_eq!(messages(model), [""; 0]);
    assert_eq!(tree(model), tree("real x = sin(1)"));
}

#[test]
fn a_name_keeps_its_greek_or_accented_letters() {
    assert_eq!(
        tree("real Δt = ρ_0 * température"),
        tree("real dt = r_0 * T")
            .replace('T', "température")
            .replace("dt", "Δt")
            .replace("r_0", "ρ_0")
    );
}

#[test]
fn a_name_may_have_subscripts_primes_and_the_letters_of_any_script() {
    for name in [
        "T₀", "cₛ", "xᵢ", "u′", "U∞", "∂t", "∇P", "ℏ_bar", "v\u{304}", "温度",
    ] {
        assert_eq!(
            tree(&format!("real y = 2 * {name}")),
            tree("real y = 2 * q").replace('q', name)
        );
    }
}

#[test]
fn a_directive_says_when_it_ignores_the_rest_of_its_line() {
    assert_eq!(
        messages("#ifdef A && B\n#else if C\n#endif A\n#include \"units.h\" real x"),
        [
            "1: `#ifdef` ignores the rest of its line",
            "2: `#else` ignores the rest of its line",
            "4: `#include` ignores the rest of its line"
        ]
    );
}

#[test]
fn a_comment_ends_at_any_kind_of_line_end() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.ac");
    std::fs::write(&path, "// one\rreal a // two\r\nreal b // three\nreal c").unwrap();
    let parsed = parse(&Input::Path(path), &ParseOptions::default());
    assert_eq!(shown(&parsed), "real a\nreal b\nreal c");
}
