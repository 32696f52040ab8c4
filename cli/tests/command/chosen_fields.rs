//! `--fields`, and restarts from snapshots that lack some.

use crate::Desk;

const MODEL: &str = "
Field T, HEAT, IDLE[40]
Field3 U
Kernel start() { write(HEAT, 2.0) }
Kernel warm() { write(T, T + HEAT) write(U, U + 1.0) }
ComputeSteps init(box) { start() }
ComputeSteps step(box) { warm() }";
const RUN: &str = "run m.ac --set AC_ngrid={4,3,2} --backend reference --steps 2";

#[test]
fn a_run_that_saves_the_fields_in_use_restarts_exactly() {
    let desk = Desk::with_model(MODEL);
    desk.notes(
        &format!("{RUN} --out all"),
        "40 fields have never been filled, and are saved as zeros; `--fields T,HEAT,U_X,U_Y,U_Z`",
    );
    assert_eq!(desk.snapshot("all").fields().count(), 45);
    assert_eq!(desk.field("all", "IDLE_39"), [0.0; 24]);

    let few = format!("{RUN} --fields 'T, U' --fields HEAT");
    let longer = few.replace("--steps 2", "--steps 4");
    desk.succeeds(&format!("{longer} --out whole --series-every 2"));
    desk.succeeds(&format!("{few} --out halves --series-every 2"));
    desk.succeeds(&format!(
        "{few} --out halves --series-every 2 --restart halves --ranks 2"
    ));
    desk.assert_same_runs("whole", "halves");
    let saved = desk.snapshot("halves");
    assert!(saved.fields().eq(["T", "HEAT", "U_X", "U_Y", "U_Z"]));
    assert!(!desk.path("halves/latest/IDLE_0.npy").exists());
}

#[test]
fn a_restart_that_would_miss_data_is_refused_unless_they_are_made_anew() {
    let desk = Desk::with_model(MODEL);
    let line = format!("{RUN} --fields T,U --out out");
    desk.notes(&line, "the snapshots leave out the data of `HEAT`");
    for verb in ["run", "check"] {
        let line = format!("{verb} m.ac --restart out");
        desk.refuses(&line, "left out the data of `HEAT`");
    }
    desk.notes(
        &format!("{RUN} --restart out --regrid --out more"),
        "`init` runs to give first values to `HEAT`;",
    );
    assert_eq!(desk.field("more", "T"), [8.0; 24]);
}

#[test]
fn a_wrong_name_is_refused_before_anything_is_written() {
    let desk = Desk::with_model(MODEL);
    let line = format!("{RUN} --fields T,HAET --out out");
    desk.refuses(&line, "no field `HAET`; did you mean `HEAT`?");
    assert!(!desk.path("out").exists());
}

#[test]
fn a_field_that_damage_has_made_zero_is_not_taken_for_an_idle_one() {
    let desk = Desk::with_model(MODEL);
    desk.succeeds(&format!("{RUN} --out out"));
    let [idle, heat] = ["IDLE_0", "HEAT"].map(|name| desk.path(&format!("out/latest/{name}.npy")));
    std::fs::copy(idle, heat).unwrap();
    desk.refuses("run m.ac --restart out", "HEAT.npy is damaged");
}
