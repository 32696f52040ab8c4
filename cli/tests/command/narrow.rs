//! Fields that are stored in 32 or 16 bits, in a run's files.

use crate::{Desk, npy};

const FIELDS: &str = "Field D\nsingle_precision Field S\nhalf_precision Field H";
const CODE: &str = "
    Kernel fill() { x = 0.1 * globalVertexIdx.x  write(D, x)  write(S, x)  write(H, x) }
    Kernel grow() { write(D, 1e6 * D) }
    ComputeSteps init(box) { fill() }
    ComputeSteps step(box) { grow() }";
const RUN: &str = "run m.ac --set AC_ngrid={4,1,1}";

fn holds(desk: &Desk, file: &str, kind: &str) -> bool {
    String::from_utf8_lossy(&std::fs::read(desk.path(file)).unwrap()).contains(kind)
}

#[test]
fn the_cases_go_on_from_a_snapshot_on_other_ranks() {
    for case in ["narrow_storage", "half_storage"] {
        let desk = Desk::new();
        desk.copy_in(&format!("../tests/cases/{case}"), "case");
        desk.succeeds("run case --steps 10 --out whole");
        desk.succeeds("run case --steps 4 --ranks 3 --out parts");
        desk.succeeds("run case --steps 6 --ranks 4 --restart parts --out parts");
        for field in desk.snapshot("whole").fields() {
            assert_eq!(
                desk.field("whole", field),
                desk.field("parts", field),
                "{field}"
            );
        }
    }
}

#[test]
fn they_are_saved_in_32_bits_and_carried_onto_another_grid() {
    let desk = Desk::with_model(&format!("{FIELDS}{CODE}"));
    desk.succeeds(&format!("{RUN} --steps 0 --out a"));
    for (field, kind) in [("D", "<f8"), ("S", "<f4"), ("H", "<f4")] {
        assert!(holds(&desk, &format!("a/latest/{field}.npy"), kind));
    }
    assert_eq!(desk.field("a", "S")[0], f64::from(0.3f32));
    assert_eq!(desk.field("a", "H")[0], 1229.0 / 4096.0);
    let xdmf = desk
        .list("a/latest")
        .into_iter()
        .find(|name| name.contains(".x"))
        .unwrap();
    let xdmf = desk.text(&format!("a/latest/{xdmf}"));
    assert_eq!(xdmf.matches(r#"Precision="4""#).count(), 2);

    desk.succeeds("run m.ac --set AC_ngrid={8,1,1} --restart a --regrid --steps 0 --out b");
    for (field, tolerance) in [("S", 1e-7), ("H", 1e-3)] {
        let pairs = desk.field("b", field).into_iter().zip(desk.field("b", "D"));
        assert!(
            pairs
                .map(|(narrow, wide)| (narrow - wide).abs())
                .all(|gap| gap < tolerance)
        );
    }
}

/// Earlier versions saved every field so.
#[test]
fn a_snapshot_that_holds_them_at_full_width_is_rounded() {
    let desk = Desk::with_model(&format!("Field D, S, H{CODE}"));
    desk.succeeds(&format!("{RUN} --steps 1 --out wide"));
    let narrow = desk
        .text("m.ac")
        .replace("Field D, S, H", &format!("half_precision {FIELDS}"));
    desk.write("m.ac", narrow.replace("write(D, 1e6 * D)", ""));
    let warning = "the snapshot's `D` reaches 6";
    let output = desk
        .command(&format!("{RUN} --steps 1 --restart wide --out lost"))
        .output();
    assert!(crate::errors(&output.unwrap()).contains(warning));

    desk.write("m.ac", narrow.replacen("half_precision ", "", 1));
    desk.succeeds(&format!("{RUN} --steps 1 --restart wide --out on"));
    desk.succeeds(&format!("{RUN} --steps 2 --out anew"));
    for field in ["D", "S", "H"] {
        assert_eq!(desk.field("on", field), desk.field("anew", field));
    }
}

#[test]
fn files_of_halves_load_and_what_a_half_cannot_hold_is_named() {
    let desk = Desk::with_model(&format!("{FIELDS}{CODE}"));
    let halves = [0x3c00u16, 0xc000, 0x7bff, 0x0001].map(u16::to_le_bytes);
    desk.write("halves.npy", npy("<f2", "(4,)", halves));
    desk.write("tiny.npy", npy("<f8", "(4,)", [1e-9f64.to_le_bytes(); 4]));
    desk.succeeds(&format!(
        "{RUN} --steps 0 --load D=halves.npy --load H=halves.npy --out a"
    ));
    for field in ["D", "H"] {
        assert_eq!(
            desk.field("a", field),
            [1.0, -2.0, 65504.0, 0.5f64.powi(24)]
        );
    }
    desk.notes(
        &format!("{RUN} --steps 0 --load H=tiny.npy --out b"),
        "too small for f16",
    );
}
