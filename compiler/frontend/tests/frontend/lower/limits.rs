//! Models that are too large end in an error, and large ones in code of proportionate size.

use alfven_frontend::{Input, Options, compile};

use super::compiled;

/// Compiles on a thread with a very small stack.
fn refusal(text: String) -> String {
    let work = move || {
        let options = Options {
            tolerant: true,
            ..Options::default()
        };
        compile(&Input::text(text), &options)
            .expect_err("the model is refused")
            .to_string()
    };
    std::thread::Builder::new()
        .stack_size(128 << 10)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    let functions = lines(60, |n| {
        format!("f{n}() {{ return f{0}() + f{0}() }}", n + 1)
    });
    let message = refusal(format!(
        "{functions} f60() {{ return 1 }} Field F Kernel k() {{ write(F, f0()) }}"
    ));
    assert!(message.contains("steps to inline and unroll"), "{message}");
}

#[test]
fn long_chains_of_definitions_do_not_overflow_the_stack() {
    let chains = [
        lines(3000, |n| {
            format!(
                "v{n}(x) {{ if x > 0 {{ for i in 0:1 {{ return v{}(x) }} }} }}",
                n + 1
            )
        }) + "Kernel k() { v0(F) }",
        lines(3000, |n| format!("const real v{n} = v{}", n + 1)) + "Kernel k() { write(F, v0) }",
        lines(3000, |n| format!("struct S{n} {{ S{} inner }}", n + 1))
            + "struct S3000 { real x } S0 deep",
        lines(3000, |n| format!("real a{n}[size(a{})]", n + 1)),
    ];
    for chain in chains {
        let message = refusal(format!("Field F\n{chain}"));
        assert!(message.contains("levels deep"), "{message}");
    }
}

#[test]
fn values_and_declarations_of_absurd_size_are_refused() {
    let doubling = lines(40, |n| format!("const real a{} = [a{n}, a{n}]", n + 1));
    for (model, reason) in [
        ("Field F[100000][100000]".to_owned(), "fields and profiles"),
        ("gmem real a[100000][100000]".to_owned(), "may hold at most"),
        (
            "struct S { real x[1000000] } S s".to_owned(),
            "may hold at most",
        ),
        (
            format!("const real a0 = [1.0, 2.0]\n{doubling} real p = sum(a40)"),
            "at most",
        ),
    ] {
        let message = refusal(model);
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_model_that_is_too_large_names_the_switches_that_it_could_not_fold() {
    let functions = lines(1100, |n| format!("f{n}() {{ return f{}() }}", n + 1));
    let message = refusal(format!(
        "{functions} f1100() {{ return 1 }} Field F  run_const int order
         Kernel k() {{ if order == 9 write(F, f0()) }}"
    ));
    assert!(message.contains("these are neither: `order`"), "{message}");
}

#[test]
fn many_unread_locals_get_a_few_warnings_that_a_macro_silences() {
    let model = format!("Kernel k() {{ {} }}", lines(100, |n| format!("x{n} = 1")));
    let report = compiled(&model).report;
    assert_eq!(report.diagnostics.len(), 11);
    assert!(report.to_string().contains("in all, 100 locals"));
    let report = compiled(&format!("#define AC_ALLOW_UNREAD\n{model}")).report;
    assert_eq!(report.diagnostics, []);
}

#[test]
fn long_loops_stay_loops() {
    let model = compiled(
        "Field F
         Kernel k() {
             x = value(F)
             for i in 0:1000000 { for j in 0:1000 { for k in 0:1000 { x = x * x + i - j * k } } }
             n = 0
             while n < 2000000000 { n += 1 }
             write(F, x + n)
         }",
    )
    .model;
    assert!(model.kernels[0].body.insts.len() < 300);
}

#[test]
fn code_grows_in_proportion_to_the_model() {
    let size = |count: usize| {
        let fields = lines(count, |n| format!("Field F{n} real p{n} = {n}"));
        let body = lines(count, |n| {
            format!("x{n} = F{n} * p{n}  if x{n} > 0 {{ x{n} = -x{n} }}  write(F{n}, x{n})")
        });
        compiled(&format!("{fields} Kernel k() {{ {body} }}"))
            .model
            .kernels[0]
            .body
            .insts
            .len()
    };
    assert_eq!(size(1000) - size(100), 10 * (size(100) - size(10)));
}
