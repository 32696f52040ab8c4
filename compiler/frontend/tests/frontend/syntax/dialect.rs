//! The 2.x dialect, and how it is told from today's language.

use alfven_frontend::syntax::Dialect;

use super::{messages, parse_text, tree};

#[track_caller]
fn assert_body(text: &str, expected: &str) {
    assert_eq!(
        tree(&format!("Device Scalar f() {{ {text} }}")),
        format!("real f() {{ {expected}; }}")
    );
}

#[test]
fn a_solver_becomes_fields_a_kernel_and_a_step() {
    let model = "
        uniform Scalar AC_dt = 0.1;
        uniform ScalarField H, X, Y, Z;
        uniform ScalarArray table;
        in ScalarField h(H);
        out VectorField v(X, Y, Z);
        Preprocessed Scalar east(in ScalarField a) { return a[vertexIdx.x + 1, j, k]; }
        Kernel void solve() { v.x = east(h); }";
    let expected = "\
real AC_dt = 0.1
Field H
Field X
Field Y
Field Z
gmem real table[AC_mlocal_max_dim]
const Field h = H
real east(Field a) { return a[int3<(vertexIdx.x + 1), j, k>]; }
Kernel solve(int step_number) { real3 v = previous(Field3<X, Y, Z>); ac_check_v2_bounds(); \
{ v.x = east(h); }; write(Field3<X, Y, Z>, v); }
bounds periodic_bounds { periodic(BOUNDARY_XYZ) }
steps step(periodic_bounds) { solve(0); solve(1); solve(2); }";
    assert_eq!(tree(model), expected);
}

#[test]
fn statements_are_those_of_c() {
    assert_body(
        "const Scalar w[] = {1, 2}, real = 0;;",
        "real w = [1, 2], real = 0",
    );
    assert_body(
        "m.row[1].x = (Vector){a, b, c}.y - -d;",
        "m[1].x = (real3<a, b, c>.y - (-d))",
    );
    assert_body("--i; j++;", "i -= 1; j += 1");
    assert_body(
        "for (int i = 0; i < n; ++i) { if (i) continue; }",
        "{ int i = 0; while (i < n) { { if i { { i += 1; continue; }; }; }; i += 1; }; }",
    );
}

#[test]
fn mistakes_are_reported_in_its_terms() {
    let model = "uniform Scalar a\nuniform Scaler b;\nin VectorField v(A, B);\nDevice Scalar f() { x = ++i; }";
    let expected = [
        "2: expected `;`, found the reserved word `uniform`",
        "2: unknown type `Scaler`",
        "3: expected a `ScalarField` with one handle or a `VectorField` with three",
        "4: `++` and `--` must be statements of their own",
    ];
    assert_eq!(messages(model), expected);
}

#[test]
fn the_word_uniform_alone_does_not_make_a_model_old() {
    assert_eq!(
        parse_text("bool uniform\nint n\n// uniform Scalar x;").dialect,
        Dialect::Current
    );
    assert_eq!(parse_text("uniform int n;").dialect, Dialect::V2);
}
