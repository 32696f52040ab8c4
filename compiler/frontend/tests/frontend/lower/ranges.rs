//! Numbers that their type cannot hold are reported, wherever they come from.

use std::sync::Arc;

use alfven_conf as conf;
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{ArrayId, Precision, Settings};

/// The settings of a model in f32, and the warnings of the compiler, the `.conf` and the defaults.
fn in_f32(model: &str, conf: &str) -> (Settings, String) {
    let options = Options {
        precision: Precision::F32,
        defines: vec!["TINY=1e-60".into()],
        ..Options::default()
    };
    let compiled = compile(&Input::text(model), &options).unwrap_or_else(|why| panic!("{why}"));
    let diagnostics = compiled.report.diagnostics.iter();
    let mut warnings = Vec::from_iter(diagnostics.map(|warning| warning.message.clone()));
    let mut settings = Settings::new(Arc::new(compiled.model));
    warnings.extend(conf::apply(&mut settings, conf, "a.conf").unwrap());
    warnings.extend(settings.take_range_warnings());
    (settings, warnings.join("\n"))
}

fn of_statement(statement: &str) -> String {
    let model = format!("Field F Kernel k() {{ {statement} write(F, x) }}");
    in_f32(&model, "").1
}

#[test]
fn a_literal_or_a_folded_constant_out_of_range_gets_one_warning() {
    #[rustfmt::skip]
    let cases = [
        ("x = 9e-48", "`9e-48` is too small for f32, and becomes 0"),
        ("x = TINY", "`1e-60` is too small for f32, and becomes 0"),
        ("x = -1e-40", "`1e-40` is so small that f32 keeps only some of its digits"),
        ("x = (2e39)", "`2e39` is too large for f32, and becomes inf"),
        ("x = 1e-400d", "`1e-400d` is too small for f64, and becomes 0"),
        ("real x = 1e-50d", "this constant is too small for f32, and becomes 0"),
        ("x = 2e30 * 2e30 * 1e-30", "this constant is too large for f32, and becomes inf"),
        ("x = 3e38 + 3e38", "this constant is too large for f32, and becomes inf"),
        ("x = pow(10.0, -48)", "this constant is too small for f32, and becomes 0"),
        ("x = max([1.0, 1e50])", "`1e50` is too large for f32, and becomes inf"),
        ("int x = 4000000000", "4000000000 is out of range for `int`, and becomes -294967296"),
        ("int x = 1e10", "10000000000.0 is out of range for `int`, and becomes 2147483647"),
        ("uint x = -1", "-1 is out of range for `uint`, and becomes 4294967295"),
        ("long x = 65536 * 65536", "this constant is out of range for `int`, and becomes 0"),
    ];
    for (statement, warning) in cases {
        assert_eq!(of_statement(statement), warning);
    }
}

#[test]
fn numbers_that_fit_get_no_warning() {
    for statement in [
        "x = 0.0e-99 + AC_REAL_MIN + AC_REAL_MAX * 0.0",
        "x = inf",
        "x = pow(1e-30, 1.0)",
        "x = 1e-50d * 1e50d",
        "uint x = 4000000000  x *= 3  x += -1",
        "size_t x = 18446744073709551615  x = 1e19d",
        "int x = -2147483648  x = 2.5",
    ] {
        assert_eq!(of_statement(statement), "", "{statement}");
    }
}

#[test]
fn a_value_in_a_conf_that_is_out_of_range_is_reported_with_its_line() {
    let model = "real area  real3 wind  real table[3]  double wide";
    let conf =
        "area = 9e-48\nwind.y = 1d40; wind = {0, 0, 0}\ntable = [1, 1e-40, 1e-60]\nwide = 1e-60";
    let (mut settings, warnings) = in_f32(model, conf);
    assert_eq!(
        warnings,
        "a.conf:1: `area`: `9e-48` is too small for f32, and becomes 0\n\
         a.conf:2: `wind.y`: `1d40` is too large for f32, and becomes inf\n\
         a.conf:3: `table`: `1e-40` is so small that f32 keeps only some of its digits; \
         in all, 2 of its numbers are out of range"
    );
    assert_eq!(
        conf::assign(&mut settings, "wide=1e999").unwrap(),
        ["`wide`: `1e999` is too large for f64, and becomes inf"]
    );
}

#[test]
fn a_default_that_leaves_the_range_is_reported_if_the_model_needs_it() {
    let warnings = |model, conf| in_f32(model, conf).1;
    let square = "real mass = 2e30  real square = mass * mass / 1e30";
    assert_eq!(
        warnings(square, ""),
        "a number in the default of `square` is too large for f32, and becomes inf"
    );
    assert_eq!(warnings(square, "mass = 2"), "");
    assert_eq!(warnings(square, "square = 4e30"), "");
    let harmless = "real a = 1e-30  real b = 1.0 + a * a  real c = a > 1.0 ? a * a : a";
    assert_eq!(warnings(harmless, ""), "");
    assert!(warnings("int n = 2048  int cube = n * n * n", "").contains("`cube` is out of range"));
    assert_eq!(warnings("uint n = 2000000000  uint twice = 2 * n", ""), "");

    let fine = "AC_ngrid = {4, 4, 4}\nAC_ds = {1e-7, 1e-7, 1e-7}";
    let reads_square = "Field F Kernel k() { write(F, AC_inv_ds_2.x) }";
    let reads_sixth = "Field F Kernel k() { write(F, AC_inv_ds_6.x) }";
    assert_eq!(warnings(reads_square, fine), "");
    assert!(warnings(reads_sixth, fine).contains("`AC_inv_ds_6` is too large"));
}

#[test]
fn a_default_is_reported_again_only_when_it_has_changed() {
    let (mut settings, _) = in_f32("real a = 2e30  real b = a * a  real c", "");
    conf::assign(&mut settings, "c = 1").unwrap();
    assert_eq!(settings.take_range_warnings().len(), 0);
    conf::assign(&mut settings, "a = 3e30").unwrap();
    assert_eq!(settings.take_range_warnings().len(), 1);
}

#[test]
fn each_integer_type_takes_its_whole_range_and_no_more() {
    for (ty, least, greatest) in [
        ("int", i32::MIN.into(), i32::MAX.into()),
        ("uint", 0, u32::MAX.into()),
        ("long", i64::MIN.into(), i64::MAX.into()),
        ("size_t", 0_i128, i128::from(u64::MAX)),
    ] {
        let model = format!("{ty} n  {ty} list[2]  double real_n = n");
        let conf = format!("n = {greatest}\nlist = [{least}, {greatest}]");
        let (mut settings, warnings) = in_f32(&model, &conf);
        assert_eq!(warnings, "");
        let real = settings.named("real_n").unwrap().unwrap()[0];
        assert_eq!(real.as_f64(), greatest as f64, "{ty}");
        let list = ArrayId::named(settings.model(), "list").unwrap();
        let list = settings.contents(list).unwrap().unwrap().iter();
        let list = Vec::from_iter(list.map(|element| element.scalar.as_integer(least == 0)));
        assert_eq!(list, [least, greatest]);

        let beyond = conf::assign(&mut settings, &format!("n = {}", greatest + 1));
        assert!(beyond.unwrap_err().0.contains(&format!("not fit `{ty}`")));
        let below = conf::assign(&mut settings, &format!("n = {}", least - 1));
        match least {
            0 => assert!(below.unwrap()[0].ends_with(&format!("becomes {greatest}"))),
            _ => assert!(below.is_err()),
        }
    }
}
