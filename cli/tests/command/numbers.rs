//! Numbers at the edge of their type, and the grid's spacing, from the options to the snapshot.

use super::{Desk, errors, npy};

const RUN: &str = "run m.ac --backend reference --steps 1 --set AC_ngrid={2,2,1}";

#[test]
fn an_unsigned_parameter_keeps_its_value_through_a_snapshot() {
    let desk = Desk::new();
    desk.write(
        "m.ac",
        "Field U  uint n  size_t m  Kernel step() { write(U, U + n + (m - 18446744073709551600)) }",
    );
    desk.succeeds(&format!(
        "{RUN} --set n=4000000000 --set m=18446744073709551615 --out a"
    ));
    assert!(desk.text("a/latest/manifest.json").contains("4000000000"));
    desk.succeeds(&format!("{RUN} --restart a --out b"));
    assert_eq!(desk.field("b/latest", "U"), [8000000030.0; 4]);
}

#[test]
fn a_number_that_f32_cannot_hold_is_reported_once() {
    let desk = Desk::new();
    desk.write(
        "m.ac",
        "Field U  real a  real mass = 1.0  real square = mass * mass
         Kernel step() { write(U, a) }  Kernel fill(real x) { write(U, x) }",
    );
    let line = format!("{RUN} --precision f32 --set a=9e-48 --set mass=2e30");
    let said = errors(&desk.command(&line).output().unwrap());
    for warning in ["`9e-48` is too small", "`square` is too large"] {
        assert_eq!(said.matches(warning).count(), 1, "{said}");
    }
    desk.refuses(
        &format!("{line} --step fill(1e-60)"),
        "`1e-60` is too small",
    );
}

#[test]
fn the_spacing_must_be_positive_unless_the_axis_is_flat() {
    let desk = Desk::new();
    desk.write("m.ac", "Field U  Kernel step() { write(U, AC_dsmin) }");
    for setting in [
        "AC_ds={1,-1,1}",
        "AC_ds={1,0,1}",
        "AC_ds={1,nan,1}",
        "AC_len={1,0,1}",
    ] {
        desk.refuses(&format!("{RUN} --set {setting}"), "`AC_ds.y`");
    }
    desk.succeeds(&format!("{RUN} --set AC_ds={{3,2,0}} --out a"));
    assert_eq!(desk.field("a/latest", "U"), [2.0; 4]);
}

#[test]
fn a_loaded_file_is_held_whole_or_reported() {
    let desk = Desk::new();
    let save = |name: &str, values: [f64; 4]| {
        desk.write(name, npy("<f8", "(2, 2)", values.map(f64::to_le_bytes)));
    };
    save("tiny.npy", [0.0, 1.0, 9e-48, 1.0]);
    save("large.npy", [4e9; 4]);
    desk.write(
        "m.ac",
        "Field U  gmem real table[2][2]  gmem uint counts[2][2]  gmem int signed[2][2]
         Kernel step() { write(U, counts[0][0]) }",
    );
    let run = format!("{RUN} --precision f32 --load counts=large.npy");
    for name in ["U", "table"] {
        let said = errors(
            &desk
                .command(&format!("{run} --load {name}=tiny.npy"))
                .output()
                .unwrap(),
        );
        assert!(
            said.contains("tiny.npy holds 9e-48, which is too small"),
            "{said}"
        );
    }
    desk.succeeds(&format!("{run} --out a"));
    assert_eq!(desk.field("a/latest", "U"), [4e9; 4]);
    desk.refuses(
        &format!("{run} --load signed=large.npy"),
        "holds 4000000000",
    );
}

#[test]
fn the_rms_of_the_series_neither_overflows_nor_underflows() {
    let desk = Desk::with_model(
        "Field U  real scale
         Kernel step() { write(U, scale * (globalVertexIdx.x == AC_nmin.x ? -1.0 : 7.0)) }",
    );
    for (precision, scale) in [
        ("f32", 1e25),
        ("f32", 1e-30),
        ("f64", 1e200),
        ("f64", 1e-200),
    ] {
        desk.succeeds(&format!(
            "{RUN} --precision {precision} --set scale={scale:e} --ranks 2 --out o --overwrite"
        ));
        let series = desk.text("o/series.csv");
        let rms: f64 = series.trim().rsplit(',').next().unwrap().parse().unwrap();
        assert!((rms / scale - 5.0).abs() < 1e-6, "{series}");
    }
}
