//! `check` finds all that would stop a run before its first step, in one go.

use crate::{COUNTER, Desk, errors, npy};

const GRID: &str = "m.ac --set AC_ngrid={4,4,4} --backend reference";

/// The message with which both `check` and `run` refuse these options.
#[track_caller]
fn refusal(desk: &Desk, options: &str) -> String {
    let [checked, run] = ["check", "run"].map(|command| {
        let output = desk.command(&format!("{command} {options}")).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", errors(&output));
        errors(&output)
    });
    assert_eq!(checked, run);
    checked
}

#[track_caller]
fn assert_names(message: &str, causes: &[&str]) {
    for cause in causes {
        assert!(message.contains(cause), "lacks `{cause}`: {message}");
    }
}

#[test]
fn all_faults_are_listed_at_once() {
    let desk = Desk::with_model(
        r#"Field T, U
        real warmth, viscosity, drag, unused
        real dt = -1.0, courant = 3.0
        gmem real table[2]
        Kernel seed() { write(T, warmth) }
        Kernel advance() { write(T, viscosity * T + drag + table[0]) }
        Kernel guard() { fatal_error_message(courant > 1.0, "unstable")  write(U, 0.0) }
        ComputeSteps init(box) { seed() }
        ComputeSteps step(box) { advance() guard() }"#,
    );
    desk.write("a.conf", "AC_ngrid = {4,4,4}");
    desk.write("u.npy", npy("<f8", "(1,)", [[0; 8]]));
    let message = refusal(
        &desk,
        "m.ac --conf a.conf --backend reference --until 1 --load U=u.npy --out o",
    );
    let causes = ["`warmth`", "`viscosity`", "`drag`", "`table`", "unstable"];
    assert_names(&message, &causes);
    assert_names(&message, &["u.npy has the shape", "away from the end"]);
    assert!(!message.contains("unused") && !desk.path("o").exists());

    desk.write(
        "a.conf",
        "AC_ngrid = {4,4,4}; warmth = 1; viscosity = 1; drag = 1; table = [1, 2]; courant = 1",
    );
    assert!(desk.succeeds("check m.ac --conf a.conf").contains("ok"));
}

#[test]
fn neither_an_unset_array_nor_a_missing_file_hides_another_fault() {
    let desk = Desk::with_model(
        "Field U  real first, weights[3], more[2]  real3 wind  input real last
         Kernel add(real x) { write(U, first + weights[1] + wind.x + more[0] + x) }
         ComputeSteps step(box) { add(last) }",
    );
    let causes = ["`first`", "`weights`", "`more`", "`wind`", "`last`"];
    assert_names(&refusal(&desk, GRID), &causes);
    for cause in ["none.npy", "`first`"] {
        desk.refuses(&format!("check {GRID} --load U=none.npy"), cause);
    }
}

#[test]
fn every_bad_line_of_a_conf_is_listed() {
    let desk = Desk::with_model("Field T  real a, b  int c  Kernel step() { write(T, a + b + c) }");
    desk.write("a.conf", "a = 0,5\nb = 2\u{d7}3\nc = 3000000000\n");
    let message = refusal(&desk, &format!("{GRID} --conf a.conf"));
    assert_names(&message, &["a.conf:1", "a.conf:2", "a.conf:3"]);
}

#[test]
fn an_unset_input_in_a_condition_is_named() {
    let desk = Desk::with_model(
        r#"#include "stdlib/bc.h"
        Field T
        input real heat, limit
        input int trips
        Kernel shift() { write(T, neighbour(T, 0, 0, 1)) }
        BoundConds plates { periodic(BOUNDARY_XY)  ac_const_bc(BOUNDARY_Z, T, heat) }
        ComputeSteps walled(plates) { shift() }
        ComputeSteps tested(box) { if limit > 0.0 { shift() } }
        ComputeSteps looped(box) { for trip in 0:trips { shift() } }"#,
    );
    let walled = format!("{GRID} --set AC_periodic_grid={{true,true,false}} --step walled");
    let message = refusal(&desk, &walled);
    assert_names(&message, &["`ac_const_bc`", "`heat`", "not set"]);
    desk.succeeds(&format!("run {walled} --set heat=1"));
    for (steps, input) in [("tested", "`limit`"), ("looped", "`trips`")] {
        let message = refusal(&desk, &format!("{GRID} --step {steps}"));
        assert_names(&message, &[steps, input, "not set"]);
    }
}

#[test]
fn a_fatal_error_in_the_argument_of_a_call_is_not_lost() {
    let desk = Desk::with_model(
        r#"#include "stdlib/bc.h"
        Field T
        real rate
        root(real x) { fatal_error_message(x < 0.0, "negative rate")  return sqrt(x) }
        Kernel add(real x) { write(T, x + neighbour(T, 0, 0, 1)) }
        BoundConds plates { periodic(BOUNDARY_XY)  ac_const_bc(BOUNDARY_Z, T, root(rate)) }
        ComputeSteps step(box) { add(root(rate)) }
        ComputeSteps walled(plates) { add(1.0) }
        ComputeSteps later(box) { add(root(rate - AC_step)) }"#,
    );
    let walled = "--set AC_periodic_grid={true,true,false} --step walled";
    for options in ["", walled] {
        let message = refusal(&desk, &format!("{GRID} {options} --set rate=-1"));
        assert_names(&message, &["negative rate", "m.ac:4"]);
    }
    desk.succeeds(&format!("run {GRID} --set rate=4 --steps 1 --out o"));
    assert_eq!(desk.field("o", "T"), [2.0; 64]);
    let later = format!("run {GRID} --step later --set rate=4");
    desk.succeeds(&format!("{later} --steps 5"));
    desk.refuses(&format!("{later} --steps 6"), "had taken 5 steps");
}

#[test]
fn a_fault_that_the_run_may_never_meet_is_a_warning() {
    let desk = Desk::with_model(
        r#"Field T
        real rescue
        input real dt
        global output real peak
        Kernel measure() { reduce_max(T + 2.0, peak) }
        Kernel add(real x) { write(T, T + x) }
        ComputeSteps step(box) {
            measure()
            dt = 1.0 / peak
            fatal_error_message(dt > 1.0, "too long a step")
            if peak > 1e9 { add(rescue) }
        }"#,
    );
    for command in ["check", "run"] {
        let said = desk.notes(
            &format!("{command} {GRID}"),
            "warning: a step may be refused",
        );
        assert!(
            said.contains("`rescue`") && !said.contains("too long"),
            "{said}"
        );
    }
}

#[test]
fn the_folder_the_snapshot_and_the_schedule_are_checked_too() {
    let desk = Desk::new();
    let check = COUNTER.replace("run", "check");
    desk.succeeds(&format!("{COUNTER} --steps 1 --out o"));
    desk.refuses(&format!("{check} --out o"), "--overwrite");
    desk.succeeds(&format!("{check} --out o --overwrite"));
    desk.succeeds(&format!("{check} --out o --restart o"));
    desk.refuses(&format!("{check} --schedule diretc"), "diretc");

    let whole = std::fs::read(desk.path("o/latest/N.npy")).unwrap();
    desk.write("o/latest/N.npy", &whole[..whole.len() - 1]);
    desk.refuses(&format!("{check} --restart o"), "N.npy");
}
