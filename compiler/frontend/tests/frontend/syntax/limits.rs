//! Input that is very deep or very long is either parsed or refused by its limit.

use alfven_frontend::limits;

use super::{items, messages, parse_text, report};

fn nest(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

fn deep_models(depth: usize) -> [String; 8] {
    [
        format!("real x = {}", nest("(", "1", ")", depth)),
        format!(
            "real x = {}",
            nest(
                "a || b && c | d & e == f < g << h + i * f(",
                "1",
                ")",
                depth
            )
        ),
        format!("real x = {}", nest("- ", "1", "", depth)),
        format!("real x = {}", nest("(real)", "1", "", depth)),
        format!("real x = {}", nest("a ? b : ", "1", "", depth)),
        format!("f() {{ {} }}", nest("if a {", "x = 1", "}", depth)),
        format!("f() {{ {} }}", nest("for i in a ", "x = 1", "", depth)),
        format!(
            "uniform Scalar s; Device Scalar f() {{ {} }}",
            nest("for (;;) {", "", "}", depth)
        ),
    ]
}

#[test]
fn nesting_is_accepted_up_to_the_limit_and_refused_beyond() {
    for model in deep_models(limits::NESTING - 2) {
        assert_eq!(report(&parse_text(&model)), "");
    }
    for model in deep_models(10 * limits::NESTING) {
        assert_eq!(messages(&model)[0], "1: this is nested more than 200 deep");
    }
    assert!(
        messages(&format!("real x = a{}", ".x".repeat(10_000)))[0].contains("more than 16 indices")
    );
}

#[test]
fn long_chains_are_not_nesting() {
    let sum = format!("real x = 1{}", " + a * b".repeat(20_000));
    let ladder = format!("f() {{ if a {{}} {} }}", "else if a {} ".repeat(10_000));
    assert_eq!(
        items(&parse_text(&(sum + &ladder.replace("f()", "\nf()")))).len(),
        2
    );
}

#[test]
fn runaway_macros_are_refused() {
    let doubling: String = (0..40)
        .map(|n| format!("#define M{n} {}\n", format!("M{} ", n + 1).repeat(2)))
        .collect();
    let wide = format!("{doubling}#define M40 {}\nM0", "x ".repeat(2000));
    assert!(messages(&wide)[0].contains("expands to more than"));

    let deep = format!("#define F(x) x\nreal y = {}", nest("F(", "1", ")", 300));
    assert_eq!(messages(&deep), ["2: macros are nested more than 200 deep"]);

    let pasted = format!(
        "#define J(x) x##x\n#define D(x) J(x)\nreal y = {}",
        nest("D(", "a", ")", 60)
    );
    assert!(messages(&pasted)[0].contains("makes a token of more than"));
}

#[test]
fn text_that_would_be_repeated_without_bound_is_refused() {
    let sum = "1 + ".repeat(3000);
    let models = [
        format!(
            "#define S \"{}\"\nf() {{ print({}) }}",
            "s".repeat(1 << 20),
            "S ".repeat(1000)
        ),
        format!(
            "uniform int n; Device int f() {{ for (;; n = {sum} 1) {{ {} }} }}",
            "continue;".repeat(1000)
        ),
    ];
    for model in models {
        assert!(messages(&model)[0].contains("expands to more than"));
    }
}

#[test]
fn the_report_stays_short() {
    assert_eq!(messages(&"real = 1\n".repeat(1000)).len(), limits::ERRORS);
    assert!(report(&parse_text(&format!("real x = {} )", "1 + ".repeat(5000)))).len() < 200);
}
