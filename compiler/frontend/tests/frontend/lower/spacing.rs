//! The grid's spacing, and what is derived from it.

use std::sync::Arc;

use alfven_conf as conf;
use alfven_ir::Settings;

use super::compiled;

fn value(model: &str, conf: &str, name: &str) -> Vec<f64> {
    let mut settings = Settings::new(Arc::new(compiled(model).model));
    let text = format!("AC_ngrid = {{4, 4, 4}}\n{conf}");
    assert_eq!(conf::apply(&mut settings, &text, "a.conf"), Ok(vec![]));
    let leaves = settings.named(name).unwrap().unwrap();
    leaves.iter().map(|leaf| leaf.as_f64()).collect()
}

#[test]
fn the_least_spacing_leaves_out_every_flat_axis() {
    for flat in 0..7 {
        let is_flat = [1, 2, 4].map(|bit| flat & bit != 0);
        let size = is_flat.map(|is_flat| if is_flat { 1 } else { 8 });
        let spacing = [0, 1, 2].map(|axis| if is_flat[axis] { 1 } else { 5 + axis });
        let least = 5.0 + is_flat.iter().position(|&is_flat| !is_flat).unwrap() as f64;
        let conf = format!("AC_ngrid = {size:?}\nAC_ds = {spacing:?}");
        assert_eq!(value("", &conf, "AC_dsmin"), [least], "{conf}");
        assert_eq!(value("", &conf, "AC_dsmin_2"), [least * least], "{conf}");
    }
    assert_eq!(value("", "AC_ngrid = {1, 1, 1}", "AC_dsmin"), [1.0]);
}

#[test]
fn the_grid_follows_the_spacings_that_an_older_model_declares() {
    let model = "real AC_dsx, AC_dsy, AC_dsz, AC_dsmin";
    let conf = "AC_dsx = 0.25\nAC_dsy = 0.5\nAC_dsz = 0.125";
    assert_eq!(value(model, conf, "AC_ds"), [0.25, 0.5, 0.125]);
    assert_eq!(value(model, conf, "AC_len"), [1.0, 2.0, 0.5]);
    assert_eq!(
        value(model, conf, "AC_first_gridpoint"),
        [0.125, 0.25, 0.0625]
    );
    assert_eq!(value(model, conf, "AC_dsmin"), [0.125]);
    assert_eq!(value(model, "AC_dsy = 2", "AC_ds"), [1.0, 2.0, 1.0]);

    let with_values = "real width = 8.0  real AC_dsx = width / AC_nx  const real AC_dsy = 3.0";
    assert_eq!(value(with_values, "", "AC_ds"), [2.0, 3.0, 1.0]);
}

#[test]
fn the_newer_keys_win_over_the_older() {
    let model = "real AC_dsx = 0.25";
    assert_eq!(value(model, "AC_len = {8, 8, 8}", "AC_ds"), [2.0; 3]);
    assert_eq!(value(model, "AC_ds = {3, 3, 3}", "AC_ds"), [3.0; 3]);
}

#[test]
fn an_older_name_may_be_defined_by_the_newer_ones() {
    let model =
        "real AC_dsx = AC_ds.x  const real AC_dsy = AC_len.y / AC_ny  const real AC_dsz = oops";
    assert_eq!(value(model, "", "AC_dsx"), [1.0]);
    assert_eq!(value(model, "AC_dsx = 5", "AC_ds"), [5.0, 1.0, 1.0]);
}
