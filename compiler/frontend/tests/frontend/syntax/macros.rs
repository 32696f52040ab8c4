//! Macros, conditionals and `hostdefine`.

use alfven_frontend::syntax::{Input, ParseOptions, parse};

use super::{messages, parse_text, report, shown, tree};

#[test]
fn macros_expand_as_in_c() {
    let cases = [
        ("#define A 1 + \\\n 2\nint x = A * 3", "(1 + (2 * 3))"),
        (
            "#define F(a, b) a * b\nint x = F(g(1, 2),\n F(3, 4))",
            "((g(1, 2) * 3) * 4)",
        ),
        ("#define F (a)\nint x = F", "a"),
        ("#define F(a) 1\nint x = F + F()", "(F + 1)"),
        (
            "#define A B + 1\n#define B A + 2\nint x = A",
            "((A + 2) + 1)",
        ),
        (
            "#define I(a) a\n#define A I(A) + 1\nint x = I(A)",
            "(A + 1)",
        ),
        ("#define G F\n#define F(a) a + 1\nint x = G(2)", "(2 + 1)"),
        (
            "#define B 9\n#define J(a, b, c) a##b##c\nint x = J(A, , B) + J(, , B) + J(1, e, 2)",
            "((AB + 9) + 100.0)",
        ),
        ("#define Q(a) #a\nint x = Q(a  +  \"b\")", r#""a + \"b\"""#),
        (
            "#define V(a, ...) a(__VA_ARGS__)\nint x = V(f, 1, 2) + V(g)",
            "(f(1, 2) + g())",
        ),
        (
            "#define A 1\n#define A 2\n#\nint x = A\n#undef A\n + A",
            "(2 + A)",
        ),
    ];
    for (text, value) in cases {
        assert_eq!(tree(text), format!("int x = {value}"), "{text}");
    }
}

#[test]
fn conditions_are_integer_expressions() {
    let holds = |condition: &str| {
        tree(&format!(
            "#define ONE (1);\n#define EMPTY\nint x =\n#if {condition}\n1\n#else\n0\n#endif"
        )) == "int x = 1"
    };
    for condition in [
        "ONE",
        "!UNKNOWN",
        "defined EMPTY && !defined(NO)",
        "7 / 2 == 3",
        "1 || 1 / 0",
        "AC_DOUBLE_PRECISION",
    ] {
        assert!(holds(condition), "{condition}");
    }
    for condition in [
        "UNKNOWN",
        "ONE ? 0 : 1",
        "2 ^ 2",
        "defined(STENCIL_ORDER)",
        "TWO_D",
        "-1 > 0",
    ] {
        assert!(!holds(condition), "{condition}");
    }
}

#[test]
fn only_the_first_true_branch_is_read() {
    let text = "#if 0\n#include \"missing\"\n#if 1 / 0\n#else\nit's \"junk\n#endif\n#elif 1\nint x\n#elif 1\nint y\n#else\nint z\n#endif";
    assert_eq!(tree(text), "int x");
}

#[test]
fn broken_directives_are_named() {
    assert_eq!(
        messages("#if 1\n#else\n#else"),
        [
            "3: `#else` after `#else`",
            "1: this conditional has no `#endif`"
        ]
    );
    assert_eq!(
        messages("#endif\n#defin A\n#error no way"),
        [
            "1: `#endif` without `#if`",
            "2: unknown directive `#defin`",
            "3: #error no way"
        ]
    );
    assert_eq!(
        messages("#if 0.5\n#endif"),
        ["1: the preprocessor computes with integers only"]
    );
    assert_eq!(
        messages("#define F(a) a\nint x = F(1, 2)"),
        ["2: the macro `F` takes 1 argument, not 2"]
    );
    assert_eq!(
        messages("int x\n/* open"),
        ["2: this comment is never closed"]
    );
}

#[test]
fn hostdefine_is_a_macro_and_sets_the_stencil_order() {
    let parsed = parse_text(
        "#define HALF 2\nhostdefine STENCIL_ORDER (2 * HALF); // four\nhostdefine NAME\nint x = STENCIL_ORDER",
    );
    assert_eq!(shown(&parsed), "int x = (2 * 2)");
    assert_eq!(parsed.stencil_order, 4);
    let defines: Vec<_> = parsed
        .host_defines
        .iter()
        .map(|it| (&*it.name.name, &*it.text, it.value))
        .collect();
    assert_eq!(
        defines,
        [("STENCIL_ORDER", "(2 * HALF)", Some(4)), ("NAME", "", None)]
    );

    assert_eq!(parse_text("#define STENCIL_ORDER 2").stencil_order, 6);
    for order in ["3", "-2", "2.0", "1000", ""] {
        assert!(
            report(&parse_text(&format!("hostdefine STENCIL_ORDER {order}")))
                .contains("must be an even integer")
        );
    }
}

#[test]
fn the_command_line_defines_macros() {
    let defines = ["A", "B=2+3", "STENCIL_ORDER=2", "C=1"]
        .map(String::from)
        .into();
    let options = ParseOptions {
        defines,
        single_precision: true,
        ..ParseOptions::default()
    };
    let parsed = parse(
        &Input::text("#define C 7\nint x = [A, B, C, AC_DOUBLE_PRECISION]"),
        &options,
    );
    assert_eq!(shown(&parsed), "int x = [1, (2 + 3), 7, 0]");
    assert_eq!(parsed.stencil_order, 2);
    assert!(report(&parsed).starts_with("warning: this replaces the value that `-D` gave to `C`"));
}

#[test]
fn a_models_macros_do_not_reach_into_the_library() {
    let text = "#define dt 0.1\n#define f 3\n#include \"../stdlib/derivs.h\"\n#define DER2_0 )\n\
                #include \"../stdlib/integrators.h\"\n#include \"../stdlib/general_derivs.h\"\nreal x = DER1_1";
    assert_eq!(tree(text), "real x = (3.0 / 4.0)");
}
