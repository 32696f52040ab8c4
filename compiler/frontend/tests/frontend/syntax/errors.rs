//! What a user is told about a syntax error.

use super::{messages, parse_text, report};

#[test]
fn one_run_reports_every_broken_statement_and_definition() {
    let model = "\
Feild A
real ok
Kernel first() {
    a = (1 +
         2
    b = 3 * * 4
    if (a = 1) { c = 1 } else { c = 2 }
    rael d = 2
    a++
    e = 1.2.3
}
Stencil s { [0][1] = 1 }
Kernel unclosed() {
    x = 1
Kernel last() { y = x ^ 2 }";
    let expected = [
        "1: unknown type `Feild`",
        "6: expected `)`, found `b`",
        "6: expected an expression, found `*`",
        "7: expected `)`, found `=`",
        "8: unknown type `rael`",
        "9: there is no `++`",
        "10: `1.2.3` is not a number",
        "12: a tap has three offsets, `[z][y][x]`",
        "13: this `{` is never closed",
        "15: expected a statement, found `^`",
    ];
    assert_eq!(messages(model), expected);
}

#[test]
fn common_slips_get_advice() {
    let cases = [
        ("Feild A", "did you mean `Field`?"),
        ("kernel k() {}", "did you mean `Kernel`?"),
        ("nu = 0.1", "`real nu = ...`"),
        ("void f() {}", "states no result type"),
        ("f() { x = y**2 }", "pow(x, y)"),
        ("f() { if (x = 2) {} }", "`==`"),
        ("f() { if (x > 0 and x < 1) {} }", "`&&`"),
        ("f() { if x > 0 or x < 1 {} }", "`||`"),
        ("f() { x = F[i, j, k] }", "its own brackets"),
        ("f() { for (int i = 0; i < 3; ++i) {} }", "for i in 0:n"),
        (
            "Stencil s { [0][0][1] = a\n [0][0][2] = b }",
            "a comma is missing",
        ),
        ("f() { print(\"open) }", "this string is never closed"),
        (
            "#include \"../stdlib/derivs.hh\"",
            "did you mean `derivs.h`?",
        ),
    ];
    for (text, advice) in cases {
        let report = report(&parse_text(text));
        assert!(report.contains(advice), "{text}\n{report}");
    }
}

#[test]
fn an_error_in_a_macro_shows_both_its_text_and_its_use() {
    let expected = "\
error: expected an expression, found `/`
  --> model.ac:1:22
  |
1 | #define HALF(x) (x * / 2)
  |                      ^
2 | real y = HALF(3)
  |          ---- in this use of the macro `HALF`
";
    assert_eq!(
        report(&parse_text("#define HALF(x) (x * / 2)\nreal y = HALF(3)")).trim_end(),
        expected.trim_end()
    );
}
