//! What a large local array costs: code that does not grow with it, and work in proportion to it.

use alfven_ir::interpreter::{Read, results};
use alfven_ir::{Body, Op, Routine, Scalar, Type};

use super::compiled;

/// Kernels that fill and use `real t[N]`, with the functions that they call.
const USES: [(&str, &str); 9] = [
    ("", "x = t[vertexIdx.x]"),
    ("", "x = 0.0  for i in 0:N { x += t[N - 1 - i] }"),
    ("", "x = 0.0  for v in t { x += v }"),
    (
        "",
        "u = 2.0 * t - abs(t)  u += t  x = sum(u) + dot(t, u) + max(t)",
    ),
    (
        "",
        "for i in 1:N { if t[i] > 0.0 { t[i] += t[i - 1] } }  x = t[N - 1]",
    ),
    (
        "at(a, i) { return a[i] }",
        "x = 0.0  for i in 0:N { x += at(t, i) }",
    ),
    (
        "elemental twice(real a) { return 2.0 * a }",
        "x = twice(t)[vertexIdx.x]",
    ),
    (
        "find(a) { for i in 0:N { if a[i] > 9.0 return a } return -a }",
        "x = find(t)[0]",
    ),
    (
        "struct S { int n  real v[N] }",
        "S s  for i in 0:N { s.v[i] = t[i] }  x = s.v[s.n]",
    ),
];

fn routine(length: usize, (functions, statements): (&str, &str)) -> Routine {
    let model = compiled(&format!(
        "#define N {length}\nField F {functions}
        Kernel k() {{ real t[N]  for i in 0:N {{ t[i] = F + i }}  {statements}  write(F, x) }}"
    ))
    .model;
    Routine::new("k", model.precision, &model.kernels[0].body)
}

fn deepest_loop(body: &Body) -> Option<usize> {
    body.iter_with_depth().map(|(_, _, depth)| depth).max()
}

#[test]
fn the_code_for_an_array_does_not_grow_with_it() {
    for case in USES {
        let [small, large] = [600, 99_999].map(|length| routine(length, case));
        assert_eq!(small.body.insts.len(), large.body.insts.len(), "{case:?}");
        assert!(large.body.insts.len() < 200, "{case:?}");
        assert!(large.footprint.local_bytes <= 4 * 800_000, "{case:?}");
        // Only the copy of a result lies within another loop, and it runs once.
        let copies_result = usize::from(case.0.starts_with("find"));
        assert_eq!(
            deepest_loop(&large.body),
            Some(1 + copies_result),
            "{case:?}"
        );
    }
}

#[test]
fn a_large_array_makes_little_code_even_if_every_index_could_be_a_constant() {
    for case in [
        ("", "real u[50000] = F  x = sum(u * u)"),
        (
            "real given[20000]",
            "u = given  u[0] = F  x = sum(u + given)",
        ),
        (
            "",
            "real u[90][90]  for i in 0:90 { for j in 0:90 { u[i][j] = F * i + j } }  x = sum(u)",
        ),
    ] {
        assert!(routine(4, case).body.insts.len() < 300, "{case:?}");
    }
}

#[test]
fn the_calls_of_a_function_share_the_memory_of_its_array() {
    let function = "f(x) { real u[N]  for i in 0:N { u[i] = x * i }  return u[vertexIdx.y] }";
    let calls = "x = t[vertexIdx.x]  for i in 0:20 { x = f(x) }";
    assert_eq!(routine(1000, (function, calls)).footprint.local_bytes, 8000);
}

#[test]
fn a_2x_function_copies_an_array_only_if_it_changes_it() {
    let model = compiled(
        "uniform ScalarField H;  out ScalarField h(H);
        Device Scalar at(Scalar a[], int i) { return a[i]; }
        Kernel void k() {
            Scalar t[1000];
            for (int i = 0; i < 1000; ++i) { t[i] = at(t, i / 2) + h; }
            h = t[vertexIdx.x];
        }",
    )
    .model;
    assert_eq!(deepest_loop(&model.kernels[0].body), Some(1));
}

#[test]
fn small_arrays_tables_and_choices_of_the_host_take_no_memory() {
    for (length, statements) in [
        (64, "x = t[vertexIdx.x]"),
        (200, "x = t[7] + t[199]"),
        (200, "x = t[AC_ngrid.x]"),
        (
            4,
            "real c[500]  for i in 0:500 { c[i] = i }  x = c[vertexIdx.x]",
        ),
    ] {
        let body = routine(length, ("", statements)).body;
        let is_local = |op: &Op| matches!(op, Op::Local { .. });
        assert!(
            !body.insts.iter().any(|inst| is_local(&inst.op)),
            "{statements}"
        );
    }
}

#[test]
fn a_constant_that_is_computed_in_memory_is_not_changed_through_a_copy() {
    let model = compiled(
        "int n  squares() { real t[100]  for i in 0:n { t[i] = i * i }  return 1.0 * t }
        const real table = squares()
        changed() { copy = table  copy[n - 1] = 0.0  return table[n - 1] + copy[n - 1] }
        real p = changed()",
    )
    .model;
    let declared = model.parameters.iter().find(|it| it.name == "p");
    let default = declared.unwrap().default.as_ref().unwrap();
    let p = results(default, &mut |_: Read, _: Type| Scalar::from(10));
    assert_eq!(p, [81.0.into()]);
}
