//! `alfven emit plan`, and the code of a plan's launches.

use crate::{Desk, STATEFUL, in_package};

/// What `emit` prints for a folder of the repository.
fn emit(language: &str, folder: &str, options: &str) -> String {
    let desk = Desk::new();
    desk.copy_in(&format!("../{folder}"), "model");
    desk.succeeds(&format!("emit {language} model {options}"))
}

fn assert_snapshot(name: &str, plan: String) {
    insta::with_settings!({ snapshot_path => "../plans", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, plan);
    });
}

#[test]
fn the_workloads_on_a_gpu() {
    let folders = std::fs::read_dir(in_package("../benchmarks/workloads")).unwrap();
    for folder in folders.map(Result::unwrap).filter(|it| it.path().is_dir()) {
        let name = folder.file_name().into_string().unwrap();
        let folder = format!("benchmarks/workloads/{name}");
        assert_snapshot(&name, emit("plan", &folder, ""));
    }
}

#[test]
fn a_loop_between_walls_on_each_back_end_and_on_ranks() {
    for (name, options) in [
        ("settling", ""),
        ("settling.cpu", "--backend cpu"),
        ("settling.reference", "--backend reference"),
        ("settling.ranks", "--ranks 4 --decompose 2,2,1"),
    ] {
        assert_snapshot(name, emit("plan", "tests/cases/settling", options));
    }
}

#[test]
fn runge_kutta_stages_on_ranks() {
    assert_snapshot("mhd.ranks", emit("plan", "tests/cases/mhd", "--ranks 2"));
}

#[test]
fn listed_steps_with_feeds() {
    let line = STATEFUL.replacen("run", "emit plan", 1);
    assert_snapshot("stateful", Desk::new().succeeds(&line));
}

#[test]
fn the_manual_shows_the_plan_as_it_is() {
    let manual = include_str!("../../../docs/command-line.md");
    let (_, rest) = manual.split_once("```text\neach step:").unwrap();
    let (shown, _) = rest.split_once("```").unwrap();
    let plan = emit("plan", "tests/cases/settling", "");
    assert!(plan.contains(&format!("each step:{shown}")), "{plan}");
}

#[test]
fn planned_code_is_specialised_and_fused_and_leaves_out_what_never_runs() {
    let desk = Desk::new();
    desk.write(
        "two.ac",
        "Field T, RATE
        bool has_root = false
        Kernel slope() { write(RATE, neighbour(T, 1, 0, 0) - (has_root ? sqrt(T) : T)) }
        Kernel update() { write(T, T + 0.1 * RATE) }
        Kernel forgotten() { write(T, 1.0) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(box) { slope() update() }",
    );
    for language in ["ptx", "rust", "ir"] {
        let found = |options: &str| {
            let line = format!("emit {language} two.ac --set AC_ngrid={{8,8,8}} {options}");
            let code = desk.succeeds(&line).to_lowercase();
            ["slope_and_update", "forgotten", "sqrt"].map(|word| code.contains(word))
        };
        assert_eq!(found(""), [false, true, true], "{language}");
        assert_eq!(found("--planned"), [true, false, false], "{language}");
        let with_root = found("--planned --set has_root=true");
        assert_eq!(with_root, [true, false, true], "{language}");
    }
}

#[test]
fn a_plan_names_the_fields_with_a_storage_of_their_own() {
    let desk = Desk::new();
    let model = "hostdefine STENCIL_ORDER (2)
        int3 coarse
        Field T
        single_precision Field S
        dims(coarse) Field C
        dims(AC_mlocal) Field SAME
        Kernel copy() { write(S, T) }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(wrap) { copy() }";
    desk.write("model.ac", model);
    let plan = desk.succeeds("emit plan model.ac --set AC_ngrid={8,8,8} --set coarse={6,6,4}");
    let declared = Vec::from_iter(
        plan.lines()
            .filter_map(|line| line.split_once(" with ghosts"))
            .map(|(start, _)| start),
    );
    assert_eq!(declared, ["C is declared as 64 bits on 6 x 6 x 4"]);
    assert!(plan.contains("\nS is held in 32 bits\n"), "{plan}");
}

#[test]
fn a_large_grid_on_two_ranks_is_fused_with_a_deep_exchange() {
    let plan = emit(
        "plan",
        "benchmarks/workloads/hdiff",
        "--set AC_ngrid={256,256,4} --ranks 2 --decompose 1,2,1",
    );
    let (_, fused) = plan
        .split_once("fused, if that proves faster:")
        .expect(&plan);
    assert!(
        fused.contains("exchange deep layers of")
            && fused.contains("launch laplacian + fluxes + update"),
        "{plan}"
    );
}
