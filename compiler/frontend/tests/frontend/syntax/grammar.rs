//! What today's language parses to.

use alfven_frontend::ast::ModelItem;

use super::{items, parse_text, tree};

#[track_caller]
fn assert_body(text: &str, expected: &str) {
    assert_eq!(
        tree(&format!("f() {{ {text} }}")),
        format!("f() {{ {expected}; }}")
    );
}

#[track_caller]
fn assert_expr(text: &str, expected: &str) {
    assert_body(&format!("x = {text}"), &format!("x = {expected}"));
}

#[test]
fn operators_bind_as_in_c() {
    assert_expr("a - b - c * d / e % g", "((a - b) - (((c * d) / e) % g))");
    assert_expr(
        "a * b + c << 1 < d == e & g | h && i || j",
        "(((((((((a * b) + c) << 1) < d) == e) & g) | h) && i) || j)",
    );
    assert_expr(
        "a || b && c | d & e != g >= h >> i + j",
        "(a || (b && (c | (d & (e != (g >= (h >> (i + j))))))))",
    );
    assert_expr("a ? b : c ? d : e", "(a ? b : (c ? d : e))");
    assert_expr("-a.x * !b[1]--c", "(((-a.x) * (!b[1])) - (-c))");
    assert_expr("a - (b - c)", "(a - (b - c))");
}

#[test]
fn literals_have_their_values() {
    assert_expr(
        "[2., .5, 2e-3, 1E+2, 0x1F, 010, 2.5d, inf, true]",
        "[2.0, 0.5, 0.002, 100.0, 31, 10, 2.5d, inf, true]",
    );
    assert_expr("0.1f", &format!("{:?}", f64::from(0.1_f32)));
    assert_expr("0xe+1", "(14 + 1)");
    assert_expr(r#""a; //\"b\"\n" "c""#, r#""a; //\"b\"\nc""#);
}

#[test]
fn types_construct_and_cast() {
    assert_expr(
        "real3(a, b, c) + (AcReal3){a, b, c,}",
        "(real3<a, b, c> + real3<a, b, c>)",
    );
    assert_expr("(real)a.x / (long long)-b", "(real<a.x> / long long<(-b)>)");
    assert_expr(
        "(a) - g({1, 2}).y * m.row(0).z",
        "(a - (g({1, 2}).y * m.row(0).z))",
    );
}

#[test]
fn a_statement_takes_all_the_tokens_it_can() {
    assert_body(
        "rate = source;\n - decay * Q",
        "rate = (source - (decay * Q))",
    );
    assert_body("lo = 0 hi = 4", "lo = 0; hi = 4");
    assert_body("if lo < hi lo += 1", "if (lo < hi) { lo += 1; }");
    assert_body(
        "if a if b x = 1 else x = 2",
        "if a { if b { x = 1; } else { x = 2; }; }",
    );
    assert_body(
        "if constexpr (a) {} else if b g() else {}",
        "if a { } else if b { g(); } else { }",
    );
    assert_body(
        "for i in 0:n + 1 s[i].x <<= 1",
        "for i in 0:(n + 1) { s[i].x <<= 1; }",
    );
    assert_body(
        "for v in a { continue } while a { break }",
        "for v in a { continue; }; while a { break; }",
    );
}

#[test]
fn commas_declare_unpack_or_make_arrays() {
    assert_body("real w = 1.0, b", "real w = [1.0, b]");
    assert_body("const real a = 1.0, b = 2.0", "const real a = 1.0, b = 2.0");
    assert_body("p, q.x = e", "(p, q.x) = e");
    assert_body("real p, q = e", "real p, q; (p, q) = e");
    assert_eq!(
        tree("const real a = 1, b[2] = [2, 3], c"),
        "const real a = 1\nconst real b[2] = [2, 3]\nconst real c"
    );
}

#[test]
fn rare_keywords_can_name_locals() {
    assert_body(
        "input = 1 half = input halo(half)",
        "input = 1; half = input; halo(half)",
    );
}

#[test]
fn every_kind_of_definition_parses() {
    let model = "
        dims(n) communicated auxiliary Field A, B[2]
        Profile<XY> P
        Later early
        typedef Alias struct Later { real a, b[2]; Profile<Z> p };
        enum Mode { OFF, ON = 1 | 2, }
        Max Stencil peak { [1][2][-3] = 0.5, }
        Raytrace (+1, 0, -1) ray
        real intrinsic erf(real)
        elemental f(const Alias s, real[] w, any) { return w[0] }
        fixed_boundary Kernel k(VtxBuffer F) {}
        BoundConds walls { periodic(X) wall(Z, A) }
        ComputeSteps step(walls) { k(A), k(B[1]) }";
    let expected = "\
dims(n) communicated auxiliary Field A
dims(n) communicated auxiliary Field B[2]
Profile<XY> P
Later early
struct Later { real a, real b[2], Profile<Z> p }
enum Mode { OFF, ON = (1 | 2) }
Max peak { xyz((-3), 2, 1) = 0.5 }
ray ray((+1), 0, (-1))
intrinsic erf/1
elemental f(Later s, real[] w, any) { return w[0]; }
fixed_boundary Kernel k(Field F) { }
bounds walls { periodic(X), wall(Z, A) }
steps step(walls) { k(A); k(B[1]); }";
    assert_eq!(tree(model), expected);
}

#[test]
fn comments_beside_a_definition_document_it() {
    let parsed = parse_text(
        "// About the file.\n\n// Viscosity,\n// in code units.\nreal nu\nreal dt = 0.1; // Step.\nreal bare\n\
         Field A, // First.\n      B  /* Second. */\nreal after\n/**\n * Heats.\n */\nKernel k() {}\n\
         /// One step.\nComputeSteps step(b) {}",
    );
    let docs = items(&parsed).into_iter().map(|item| match item {
        ModelItem::Global(global) => global.doc.as_deref(),
        ModelItem::Function(function) => function.doc.as_deref(),
        ModelItem::ComputeSteps(steps) => steps.function.doc.as_deref(),
        _ => unreachable!(),
    });
    let docs: Vec<_> = docs.map(Option::unwrap_or_default).collect();
    assert_eq!(
        docs,
        [
            "Viscosity,\nin code units.",
            "Step.",
            "",
            "First.",
            "Second.",
            "",
            "Heats.",
            "One step."
        ]
    );
}
