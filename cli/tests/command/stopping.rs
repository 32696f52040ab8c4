//! Limits, signals and the watch for NaN.

use crate::{COUNTER, Desk, errors, wait_until};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

#[test]
fn a_run_stops_at_the_first_step_that_reaches_the_time() {
    let desk = Desk::new();
    desk.succeeds(&format!("{COUNTER} --set dt=0.1 --until 2.3 --out out"));
    assert_eq!(desk.field("out", "N")[0], 23.0);
    desk.refuses(
        &format!("{COUNTER} --set dt=0 --until 1"),
        "the time step is 0",
    );
}

#[test]
fn a_wall_clock_limit_saves_and_says_how_to_resume() {
    let desk = Desk::new();
    let output = desk
        .command(&format!("{COUNTER} --wall-time 0s --steps 30 --out 'a b'"))
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), desk.snapshot("a b").clock().step()),
        (Some(0), 1)
    );
    let advice = errors(&output);
    let command = advice
        .lines()
        .last()
        .unwrap()
        .split_once(" run ")
        .unwrap()
        .1;
    desk.succeeds(&format!("run {}", command.replace("--wall-time 0s", "")));
    assert_eq!(desk.field("a b", "N")[0], 30.0);
}

#[test]
fn a_signal_finishes_the_step_and_saves() {
    for (signal, name) in [
        (libc::SIGINT, "SIGINT"),
        (libc::SIGTERM, "SIGTERM"),
        (libc::SIGUSR1, "SIGUSR1"),
    ] {
        let desk = Desk::new();
        let mut command = desk.command(&format!(
            "{COUNTER} --steps 1000000000000 --out out --ranks 2"
        ));
        let child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until(|| desk.path("out/series.csv").exists());
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child.id() as i32, signal) };
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(0), "{}", errors(&output));
        assert!(errors(&output).contains(&format!("stopped by {name}. To resume")));
        assert_eq!(
            desk.field("out", "N"),
            [desk.snapshot("out").clock().step() as f64; 60]
        );
    }
}

#[test]
fn a_signal_ends_a_run_whose_first_step_never_ends() {
    let desk = Desk::new();
    desk.write(
        "endless.ac",
        "Field T  Kernel step() { y = T + 1.0  while y > 0.0 { y += 1.0 }  write(T, y) }",
    );
    let run = "run endless.ac --set AC_ngrid={2,1,1} --backend reference --out out";
    let mut child = desk.command(run).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| desk.path("out/series.csv").exists());
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    wait_until(|| child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_signal_or_the_wall_clock_ends_a_loop_that_never_ends() {
    let desk = Desk::new();
    desk.write(
        "endless.ac",
        "Field T
        Kernel grow() { write(T, T + 1.0) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(box) { grow()  while AC_step == 2 { grow() } }",
    );
    let run =
        "run endless.ac --set AC_ngrid={4,1,1} --backend reference --ranks 2 --every 1 --out out";
    let mut command = desk.command(run);
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| desk.path("out/step-000000002").exists());
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", errors(&output));
    assert!(errors(&output).contains("the loop at endless.ac:4 had not ended"));
    assert_eq!(desk.field("out", "T"), [2.0; 4]);
    desk.refuses(
        &format!("{run} --restart out --wall-time 0s"),
        "after the wall-clock limit",
    );
}

#[test]
fn nan_ends_the_run_and_the_last_good_snapshot_stays() {
    let desk = Desk::new();
    let run = format!("{COUNTER} --set fails_at=9 --steps 50");
    let fault = "field `BAD` is NaN at vertex (x, y, z) = (3, 1, 2), seen at step 9; the last good snapshot is out/step-000000006";
    desk.refuses(
        &format!("{run} --out out --every 3 --keep 1 --ranks 3"),
        fault,
    );
    assert_eq!(
        desk.list("out"),
        [
            "latest",
            "run.xdmf",
            "series.csv",
            "step-000000006",
            "visit.xdmf"
        ]
    );
    desk.refuses(
        &format!("{run} --set numerator=-1 --precision f32"),
        "`BAD` is infinite at vertex (x, y, z) = (3, 1, 2)",
    );
    desk.succeeds(&format!("{run} --allow-nan --out kept"));
    assert_eq!(
        desk.field("kept", "BAD")
            .iter()
            .filter(|value| value.is_nan())
            .count(),
        1
    );
}

#[test]
fn the_watch_also_looks_when_nothing_is_written() {
    Desk::new().refuses(
        &format!("{COUNTER} --set fails_at=700 --steps 1000000000000"),
        "`BAD` is NaN",
    );
}
