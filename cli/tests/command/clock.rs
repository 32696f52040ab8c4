//! What a model sees of the clock, and runs that cannot reach their end.

use crate::Desk;

const RUN: &str = "run m.ac --set AC_ngrid={4,2,1} --backend reference";

/// A model with these declarations, whose step is `body`. `count` adds 1 to `N`.
fn desk_with(declarations: &str, body: &str) -> Desk {
    Desk::with_model(&format!(
        "Field N  {declarations}
         Kernel count() {{ write(N, N + 1.0) }}
         ComputeSteps step(box) {{ count() {body} }}"
    ))
}

fn end_of(desk: &Desk, options: &str) -> (u64, f64) {
    desk.succeeds(&format!("{RUN} {options} --out o --overwrite"));
    let clock = desk.snapshot("o").clock();
    (clock.step(), clock.time())
}

#[test]
fn the_step_and_the_time_depend_on_no_interval_and_no_restart() {
    let desk = Desk::with_model(
        "Field ITERATIONS, STEPS, TIMES
         real dt = 0.25
         Kernel add(real time) {
             write(ITERATIONS, ITERATIONS + AC_ITERATION_NUMBER)
             write(STEPS, STEPS + AC_step)
             write(TIMES, TIMES + AC_time + time)
         }
         ComputeSteps step(box) { add(AC_time) }",
    );
    let assert_sums = |options: &str| {
        assert_eq!(end_of(&desk, options), (100, 25.0), "{options}");
        let sums = ["ITERATIONS", "STEPS", "TIMES"].map(|name| desk.field("o", name));
        assert_eq!(sums, [[4950.0; 8], [4950.0; 8], [2475.0; 8]], "{options}");
    };
    for options in ["", "--series-every 1", "--every 7 --ranks 2", "--until 25"] {
        assert_sums(options);
    }
    desk.succeeds(&format!("{RUN} --steps 37 --out first"));
    assert_sums("--restart first --steps 63");
}

#[test]
fn the_time_is_kept_in_f64_in_either_precision() {
    let desk = desk_with("real dt = 0.01", "");
    for precision in ["f32", "f64"] {
        let options = format!("--precision {precision} --until");
        assert_eq!(end_of(&desk, &format!("{options} 1")), (100, 1.0));
        assert_eq!(end_of(&desk, &format!("{options} 30")), (3000, 30.0));
    }
    let desk = desk_with("input real dt", "dt = AC_step == 0 ? 16777216.0 : 1.0");
    assert_eq!(end_of(&desk, "--precision f32 --steps 4"), (4, 16777219.0));
}

#[test]
fn a_negative_time_step_runs_back_to_its_end() {
    let desk = desk_with("real dt = -0.25", "");
    assert_eq!(end_of(&desk, "--until -1"), (4, -1.0));
    desk.refuses(&format!("{RUN} --until 1"), "away from the end at 1");
    desk.refuses(
        &format!("{RUN} --set dt=0.25 --until -1"),
        "away from the end at -1",
    );
}

#[test]
fn the_time_step_may_be_a_constant_an_output_or_assigned() {
    for (declarations, body, options) in [
        ("const real dt = 0.5", "", ""),
        ("const real h = 0.5", "", "--dt h"),
        ("global output real dt", "dt = 0.5", ""),
        ("input real h  real dt = 2.0 * h", "h = 0.25", ""),
        ("input real dt  ComputeSteps init(box) { dt = 0.5 }", "", ""),
    ] {
        let desk = desk_with(declarations, body);
        let end = end_of(&desk, &format!("{options} --until 2"));
        assert_eq!(end, (4, 2.0), "{declarations}");
    }
}

#[test]
fn a_model_without_a_time_step_is_told_so() {
    let desk = desk_with("real3 h = real3(1.0, 2.0, 3.0)", "");
    desk.notes(&format!("{RUN} --out o"), "each step counts as a time of 1");
    desk.refuses(&format!("{RUN} --until 1"), "--dt NAME");
    desk.refuses(&format!("{RUN} --dt h"), "holds one number");
}

#[test]
fn a_run_that_cannot_reach_its_end_says_so() {
    let desk = desk_with(
        "input real dt  real later",
        "dt = AC_step < 3 ? 0.125 : later",
    );
    for later in ["0.0", "1e-25", "-0.125"] {
        desk.refuses(
            &format!("{RUN} --set later={later} --until 1"),
            &format!("the time step is {later}, which cannot bring the time"),
        );
    }
    desk.refuses(&format!("{RUN} --set later=inf"), "the time step is inf");

    let desk = desk_with("real dt", "");
    for command in [RUN, &RUN.replace("run", "check")] {
        desk.refuses(&format!("{command} --set dt=1e-25 --until 1"), "too small");
        desk.refuses(
            &format!("{command} --set dt=1 --until nan"),
            "the time is NaN",
        );
        desk.refuses(&format!("{command} --set dt=nan"), "the time step is NaN");
    }
}
