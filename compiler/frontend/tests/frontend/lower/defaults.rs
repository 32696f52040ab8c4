//! Errors that a model raises in code that the host evaluates.

use std::sync::Arc;

use alfven_conf as conf;
use alfven_ir::Settings;

use super::compiled;

fn settings(model: &str, conf: &str) -> Settings {
    let mut settings = Settings::new(Arc::new(compiled(model).model));
    conf::apply(&mut settings, conf, "a.conf").unwrap();
    settings
}

/// The first leaf of a parameter, or none if it is unset.
fn first(settings: &mut Settings, name: &str) -> Result<Option<f64>, String> {
    let leaves = settings.named(name).map_err(|error| error.0)?;
    Ok(leaves.map(|leaves| leaves[0].as_f64()))
}

const ROOT: &str =
    r#"root(real x) { fatal_error_message(!(x >= 0.0), "no real root") return sqrt(x) }"#;

#[test]
fn a_default_that_raises_an_error_has_no_value_until_that_is_mended() {
    let model =
        format!("{ROOT} real side = root(area)  real area = 2.0 * half_area  real half_area");
    let mut settings = settings(&model, "");
    assert_eq!(first(&mut settings, "side"), Ok(None));
    conf::assign(&mut settings, "half_area = -2").unwrap();
    assert_eq!(
        first(&mut settings, "side").unwrap_err(),
        "cannot compute `side`: no real root"
    );
    conf::assign(&mut settings, "half_area = 2").unwrap();
    assert_eq!(first(&mut settings, "side"), Ok(Some(2.0)));
}

#[test]
fn an_error_counts_in_a_default_that_has_a_loop() {
    let model = format!(
        "{ROOT} total() {{ sum = root(area) for i in 0:count {{ sum += i }} return sum }}
         real area  int count = 3  real result = total()"
    );
    assert_eq!(
        first(&mut settings(&model, "area = 4"), "result"),
        Ok(Some(5.0))
    );
    assert!(first(&mut settings(&model, "area = -4"), "result").is_err());
}

#[test]
fn a_negative_length_gives_no_spacing() {
    let spacing = |line| {
        first(
            &mut settings("", &format!("AC_ngrid = {{4, 4, 1}}\n{line}")),
            "AC_ds",
        )
    };
    assert_eq!(spacing(""), Ok(Some(1.0)));
    assert_eq!(spacing("AC_len = {2, 2, 0}"), Ok(Some(0.5)));
    let message = spacing("AC_len = {2, -2, 1}").unwrap_err();
    assert!(
        message.contains("`AC_len`") && message.contains("negative"),
        "{message}"
    );
}
