//! A restart gives the bits of an unbroken run, or is refused.

use crate::{COUNTER, Desk, STATEFUL, errors};
use std::fs;

#[test]
fn all_state_comes_back_on_other_ranks_and_another_back_end() {
    let desk = Desk::new();
    let run = format!("{STATEFUL} --series-every 3");
    let start = format!("{run} --set strength=2 --set damping=0.1 --seed 7 --backend reference");
    desk.succeeds(&format!("{start} --steps 20 --out whole"));
    desk.succeeds(&format!("{start} --steps 10 --out parts --ranks 4"));
    assert!(desk.path("parts/latest/state/HEAT.ghosts.npy").exists());
    desk.succeeds(&format!(
        "{run} --steps 5 --out parts --restart parts/latest --ranks 3 --backend reference"
    ));
    desk.succeeds(&format!(
        "{run} --steps 5 --out parts --restart parts/latest --backend cpu"
    ));
    desk.assert_same_runs("whole", "parts");

    desk.succeeds(&format!(
        "{run} --steps 10 --out elsewhere --restart parts/step-000000010 --backend reference"
    ));
    desk.assert_same_runs("whole", "elsewhere");
}

#[test]
fn set_changes_a_parameter_and_an_overruled_conf_is_noted() {
    let desk = Desk::new();
    desk.write("a.conf", "dt = 8");
    desk.succeeds(&format!(
        "{COUNTER} --set dt=1 --steps 2 --out out --precision f32"
    ));
    let resume =
        "run counter.ac --backend reference --conf a.conf --steps 1 --out out --restart out";
    assert!(
        errors(&desk.command(resume).output().unwrap())
            .contains("`dt` keeps its value from the snapshot")
    );
    desk.succeeds(&format!("{resume} --set dt=0.5"));
    assert_eq!(desk.snapshot("out").clock().time(), 3.5);
}

#[test]
fn another_mesh_precision_or_field_list_is_refused() {
    let desk = Desk::new();
    desk.succeeds(&format!("{COUNTER} --steps 1 --out out"));
    let resume = format!("{COUNTER} --restart out/latest --out next");
    desk.refuses(
        &format!("{resume} --set AC_ngrid={{3,4,5}}"),
        "AC_ngrid = {5,4,3}",
    );
    desk.refuses(&format!("{resume} --precision f32"), "its precision is f64");
    desk.refuses(&format!("{resume} --precision f32"), "--regrid");
    desk.refuses(
        &format!("{resume} -D BAD=WORSE"),
        "lacks the model's field `WORSE`",
    );
    assert!(!desk.path("next").exists());
}

#[test]
fn a_damaged_file_is_refused_by_name() {
    let desk = Desk::new();
    desk.succeeds(&format!(
        "{STATEFUL} --backend reference --steps 2 --out out"
    ));
    let resume = format!("{STATEFUL} --backend reference --steps 0 --restart out --ranks 2");
    for name in [
        "manifest.json",
        "WAVE.npy",
        "state/WAVE.previous.npy",
        "state/HEAT.ghosts.npy",
        "state/MEMORY.npy",
    ] {
        let file = format!("out/latest/{name}");
        let sound = fs::read(desk.path(&file)).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() - 30] ^= 1;
        for damaged in [&sound[..sound.len() - 1], &flipped] {
            desk.write(&file, damaged);
            desk.refuses(&resume, name);
        }
        desk.write(&file, sound);
    }
    desk.succeeds(&resume);
    let manifest = "out/latest/manifest.json";
    desk.write(
        manifest,
        desk.text(manifest)
            .replace("\"format\": 1", "\"format\": 2"),
    );
    desk.refuses(&resume, "has format 2");
}

const RUN: &str = "run m.ac --set AC_ngrid={4,2,1} --backend reference";

/// Checks that eight steps equal four, a restart on two ranks and four more. Only the start gets `options`.
#[track_caller]
fn assert_unbroken(desk: &Desk, both: &str, options: &str) {
    desk.succeeds(&format!(
        "{RUN} {both} {options} --steps 8 --out whole --overwrite"
    ));
    desk.succeeds(&format!(
        "{RUN} {both} {options} --steps 4 --out parts --overwrite"
    ));
    desk.succeeds(&format!(
        "{RUN} {both} --steps 4 --out parts --restart parts --ranks 2"
    ));
    assert_eq!(desk.field("whole", "U"), desk.field("parts", "U"));
    let [whole, parts] =
        ["whole", "parts"].map(|run| desk.text(&format!("{run}/latest/manifest.json")));
    assert_eq!(whole, parts);
}

#[test]
fn what_steps_assign_and_draw_comes_back() {
    let desk = Desk::with_model(
        "Field U
         input real dt, start, seldom = 1.0
         global output real peak, history[3]
         global output int rounds
         Kernel add(real x) { write(U, neighbour(U, 1, 0, 0) + x * globalVertexIdx.x) }
         Kernel halve() { write(U, 0.5 * U)  reduce_max(0.5 * U, peak) }
         ComputeSteps init(box) { start = 1.0 + rand_shared() }
         ComputeSteps relax(box) { while peak > 1.0 { halve()  rounds += 1 } }
         ComputeSteps step(box) {
             if AC_step % 3 == 0 { dt = 0.5 * rand_shared() }
             if AC_step == 5 { seldom = 2.0 }
             add(dt + start * seldom + AC_time + history[(AC_step + 1) % 3])
             halve()
             relax()
             history[AC_step % 3] = peak + rounds
         }",
    );
    assert_unbroken(&desk, "", "--seed 3");
}

#[test]
fn a_random_force_and_a_courant_time_step_come_back() {
    let desk = Desk::with_model(
        "#include \"stdlib/forcing.h\"\n#include \"stdlib/courant.h\"
         Field U, V, W  const Field3 FLOW = {U, V, W}  input real dt
         Kernel measure() { limit_time_step(value(FLOW), 1.0, 0.0) }
         Kernel stir(HelicalWave wave, real dt) { write(FLOW, FLOW + helical_kick(wave, 1.0, dt)) }
         ComputeSteps step(box) {
             measure()
             dt = courant_time_step(0.5)
             stir(draw_helical_wave(1.0, 2.0, 0.5), dt)
         }",
    );
    assert_unbroken(&desk, "", "--seed 3");
    desk.succeeds(&format!(
        "{} --seed 3 --steps 8 --out native",
        RUN.replace("reference", "cpu")
    ));
    desk.assert_same_runs("whole", "native");
}

#[test]
fn an_input_that_no_step_has_assigned_yet_is_a_parameter_like_any_other() {
    let desk = Desk::with_model(
        "Field U  real base = 1.0  input real rate = 2.0 * base
         Kernel add(real x) { write(U, U + x) }
         ComputeSteps step(box) { if AC_step == 2 { rate = 100.0 }  add(rate) }",
    );
    let resume = format!("{RUN} --steps 1 --out o --restart o");
    desk.succeeds(&format!("{RUN} --steps 1 --out o"));
    desk.notes(&format!("{resume} --set base=5"), "`rate` is 10");
    assert_eq!(desk.field("o", "U")[0], 12.0);
    desk.succeeds(&resume);
    desk.succeeds(&format!("{resume} --set base=7"));
    assert_eq!(desk.field("o", "U")[0], 212.0);
}

#[test]
fn feeds_and_what_a_list_sets_come_back() {
    let desk = Desk::with_model(
        "Field U  real now = 0.0, h = 0.5, gain = 1.0  global output real next
         Kernel drive() { write(U, U + gain * cos(now)) }
         Kernel measure() { reduce_max(0.25 * U, next) }
         ComputeSteps step(box) { drive() }",
    );
    assert_unbroken(&desk, "", "--feed now=time --dt h");
    assert_unbroken(&desk, "--step drive,measure,drive(gain=next)", "");
    desk.notes(&format!("{RUN} --restart parts"), "the run before had");
}

#[test]
fn a_new_seed_branches_an_ensemble() {
    let desk = Desk::with_model("Field U  Kernel step() { write(U, U + rand_uniform()) }");
    assert_unbroken(&desk, "--seed 9", "");
    let member = |seed: u64| {
        let line = format!("{RUN} --restart parts --seed {seed} --steps 1 --out m --overwrite");
        desk.notes(&line, &format!("the seed is {seed}, and was 9"));
        desk.field("m", "U")
    };
    assert!(member(1).iter().zip(member(2)).all(|(&a, b)| a != b));
    assert_eq!(member(1), member(1));
}

#[test]
fn the_limits_of_a_run_are_no_part_of_its_state() {
    let desk = Desk::with_model("Field U  int AC_max_steps  Kernel step() { write(U, U + 1.0) }");
    let run = format!("{RUN} --conf a.conf --out o");
    desk.write("a.conf", "AC_max_steps = 10");
    desk.succeeds(&run);
    desk.notes(&format!("{run} --restart o"), "has reached its end already");
    desk.write("a.conf", "AC_max_steps = 14");
    desk.succeeds(&format!("{run} --restart o"));
    assert_eq!(desk.field("o", "U")[0], 14.0);
}

#[test]
fn each_difference_from_the_run_before_is_noted() {
    const MODEL: &str = "Field U  real kappa = 1.0  real extra  real weights[2]  gmem real table[2]
        gmem real fixed[1] = [0.0]
        Kernel step() { write(U, kappa + weights[1] + table[1] + fixed[0]) }";
    const CONF: &str = "extra = 1; weights = [0, 10]; table = [0, 100]";
    let desk = Desk::with_model(MODEL);
    desk.write("a.conf", CONF);
    let run = format!("{RUN} --conf a.conf --steps 1 --quiet");
    desk.succeeds(&format!("{run} --out first"));
    let resume = format!("{run} --restart first --out o --overwrite");
    assert_eq!(errors(&desk.command(&resume).output().unwrap()), "");

    let check = |options: &str, note: &str, value: f64| {
        desk.notes(&format!("{resume} {options}"), note);
        assert_eq!(desk.field("o", "U")[0], value, "{note}");
    };
    check("--set kappa=2", "`kappa` is 2", 112.0);
    check("--set table=[0,200]", "`table` does not take", 211.0);
    check("--set weights=[0,20]", "`weights` does not take", 121.0);
    check("--set AC_len={8,8,8}", "`AC_len` is", 111.0);
    for (line, note, value) in [
        ("kappa = 5", "`kappa` is 5", 115.0),
        ("weights = [0, 20]", "`weights` keeps its elements", 111.0),
        ("table = [0, 200]", "`table` keeps its elements", 111.0),
    ] {
        desk.write("a.conf", format!("{CONF}; {line}"));
        check("", note, value);
    }
    desk.write("a.conf", CONF);
    for (old, new, note, value) in [
        ("kappa = 1.0", "kappa = 3.0", "`kappa` is 3", 113.0),
        ("kappa +", "-kappa +", "the model has changed", 109.0),
        ("real extra", "", "`extra`, which the model lacks", 111.0),
    ] {
        desk.write("m.ac", MODEL.replace(old, new));
        check("", note, value);
    }
}

/// The first release dropped all but ASCII from names, so it saved what a model without those letters does.
#[test]
fn a_name_that_the_first_release_shortened_stands_for_the_full_one() {
    const MODEL: &str = "Field ρ_gas, T₀  real γ_1  gmem real κ_table[1]
        Kernel step() { write(ρ_gas, ρ_gas + γ_1 + κ_table[0])  write(T₀, T₀ + 1.0) }";
    let desk = Desk::with_model(&MODEL.replace(|letter: char| !letter.is_ascii(), ""));
    desk.write("a.conf", "_1 = 2; _table = [10]");
    desk.succeeds(&format!("{RUN} --conf a.conf --steps 1 --out old"));
    desk.write("m.ac", MODEL);
    desk.succeeds(&format!("{RUN} --restart old --steps 1 --out new"));
    desk.succeeds(&format!("{RUN} --restart new --steps 1 --out new"));
    let found = ["ρ_gas", "T₀"].map(|name| desk.field("new", name)[0]);
    assert_eq!(found, [36.0, 3.0]);

    desk.succeeds(&format!(
        "{RUN} --conf a.conf --load _gas=old/latest/_gas.npy --steps 1 --out loaded"
    ));
    assert_eq!(desk.field("loaded", "ρ_gas")[0], 24.0);
    desk.write("m.ac", MODEL.replace("T₀  ", "T₀, μ_gas  "));
    desk.refuses(&format!("{RUN} --restart old"), "_gas`");
}

#[test]
fn a_snapshot_of_the_first_release_need_not_have_a_complex_field() {
    let old = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/released/0.1.0/runs/exact"
    );
    let (desk, model) = (
        Desk::new(),
        fs::read_to_string(format!("{old}/model.ac")).unwrap(),
    );
    std::os::unix::fs::symlink(format!("{old}/snapshot"), desk.path("old")).unwrap();
    desk.write("m.ac", format!("ComplexField IDLE\n{model}"));
    desk.notes(
        "run m.ac --restart old --steps 1 --out new",
        "has changed since",
    );
    assert!(desk.field("new", "IDLE_RE").iter().all(|&part| part == 0.0));
    desk.write("m.ac", format!("ComplexField IDLE, MORE\n{model}"));
    desk.refuses("run m.ac --restart new", "`MORE_IM`");
}
