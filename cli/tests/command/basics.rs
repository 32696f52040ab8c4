//! The contract of each subcommand.

use crate::{COUNTER, Desk};

#[test]
fn a_run_matches_the_expected_result_in_the_layout_of_numpy() {
    let desk = Desk::new();
    desk.copy_in("../tests/cases/wave", "wave");
    desk.copy_in("../tests/cases/wave/expected", "expected");
    desk.succeeds("run wave --steps 10 --out out");
    desk.succeeds(
        "run wave --steps 0 --out loaded --load P=expected/P.npy --backend reference --ranks 3",
    );
    let (found, expected) = (desk.field("out", "P"), desk.field("loaded", "P"));
    assert!(
        found
            .iter()
            .zip(&expected)
            .all(|(a, b)| (a - b).abs() < 1e-12)
    );
    let bytes = |name| std::fs::read(desk.path(name)).unwrap();
    assert_eq!(bytes("loaded/latest/P.npy"), bytes("expected/P.npy"));
}

#[test]
fn each_example_has_a_stable_time_step() {
    let desk = Desk::new();
    for example in ["heat", "wave", "mhd"] {
        desk.copy_in(&format!("../examples/{example}"), example);
        // A small box with the example's own spacing.
        let points = if example == "mhd" { 48 } else { 96 };
        assert!(
            desk.text(&format!("{example}/run.conf"))
                .contains(&format!("{{{points}, "))
        );
        let length = 6.0 * std::f64::consts::TAU / f64::from(points);
        let small = format!("--set AC_ngrid={{6,6,6}} --set AC_len={{{length},{length},{length}}}");
        desk.succeeds(&format!(
            "run {example} {small} --steps 30 --backend reference --out {example}/out"
        ));
        let snapshot = desk.snapshot(&format!("{example}/out"));
        let values = snapshot
            .fields()
            .flat_map(|field| desk.field(&format!("{example}/out"), field));
        assert!(values.map(f64::abs).fold(0.0, f64::max) < 10.0, "{example}");
    }
}

#[test]
fn set_wins_over_the_conf() {
    let desk = Desk::new();
    desk.write(
        "a.conf",
        "\u{feff}dt=1d-2; # slow\r\nAC_ngrid = {2,2,2}\r\n",
    );
    desk.succeeds(&format!("{COUNTER} --conf a.conf --steps 3 --out out"));
    assert_eq!(
        (
            desk.snapshot("out").size(),
            desk.snapshot("out").clock().time()
        ),
        ([5, 4, 3], 0.03)
    );
}

#[test]
fn bad_input_gives_one_message_and_status_1() {
    let desk = Desk::new();
    desk.write("broken.ac", "Field T\nKernel k() { write(T, oops) }");
    desk.write("a.conf", "\ndt = 0,01");
    desk.refuses("check broken.ac", "broken.ac:2");
    desk.refuses("run missing.ac", "missing.ac");
    desk.refuses("run .", "has no model.ac");
    desk.refuses("run counter.ac", "AC_ngrid");
    desk.refuses(&format!("{COUNTER} --conf a.conf --out out"), "a.conf:2");
    desk.refuses(
        &format!("{COUNTER} --set fails_ta=1"),
        "did you mean `fails_at`",
    );
    desk.refuses(
        &format!("{COUNTER} --set AC_ngrid={{90000,90000,90000}}"),
        "90000",
    );
    assert!(!desk.path("out").exists());
    if !cfg!(feature = "cuda") {
        desk.refuses(
            "run counter.ac --set AC_ngrid={2,2,2} --backend cuda",
            "--features cuda",
        );
        assert!(desk.succeeds("info").contains("--features cuda"));
    }
}

#[test]
fn wrong_usage_gives_status_2() {
    let desk = Desk::new();
    for line in [
        "",
        "run",
        "run m --every 3",
        "run m --steps -1",
        "run m --backend gpu",
        "emit ptx m --arch sm_20",
        "run m --ranks 0",
        "run m --step ''",
    ] {
        assert_eq!(
            desk.command(line).output().unwrap().status.code(),
            Some(2),
            "{line}"
        );
    }
}

#[test]
fn braces_that_the_shell_expanded_get_a_tip() {
    let output = Desk::new()
        .command("run counter.ac --set AC_ngrid=8 AC_ngrid=8 AC_ngrid=4")
        .output()
        .unwrap();
    assert!(crate::errors(&output).contains("quote the value"));
}

#[test]
fn bench_prints_one_object_with_the_median_and_each_kernel() {
    let desk = Desk::new();
    let line = crate::STATEFUL.replacen("run", "bench", 1);
    let text = desk.succeeds(&format!("{line} --steps 2 --json --backend reference"));
    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    let mut batches: Vec<f64> =
        serde_json::from_value(report["batches_ms_per_step"].clone()).unwrap();
    batches.sort_by(f64::total_cmp);
    assert_eq!(
        (batches.len(), report["ms_per_step"].as_f64()),
        (5, Some(batches[2]))
    );
    let kernels = report["kernels"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(kernels.iter().map(|kernel| &kernel["name"])),
        ["find_limit", "evolve", "remember", "add_up"]
    );
    assert!(
        kernels
            .iter()
            .all(|kernel| kernel["ms_per_call"].as_f64().unwrap() > 0.0)
    );
    assert_eq!(kernels[0]["bytes_per_point"], 8);
    assert!(kernels[0]["roofline_share"].as_f64().unwrap() > 0.0);
}

#[test]
fn bench_gives_no_time_for_a_call_that_runs_within_another() {
    let desk = Desk::new();
    desk.copy_in("../tests/cases/stirred_dye", "dye");
    let text = desk.succeeds("bench dye --steps 2 --json --backend cpu");
    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    let kernels = report["kernels"].as_array().unwrap();
    let fused = kernels.iter().find(|kernel| kernel["schedule"] == "fused");
    assert!(fused.unwrap()["ms_per_call"].is_null());
}

#[test]
fn check_and_emit_need_no_conf() {
    let desk = Desk::new();
    assert!(
        desk.succeeds("check stateful.ac")
            .contains("evolve(real dt, real now)")
    );
    assert!(
        desk.succeeds("emit ptx counter.ac --arch sm_90")
            .contains(".target sm_90")
    );
    assert!(
        desk.succeeds("emit ptx counter.ac --precision f32")
            .contains("add.rn.f32")
    );
    assert!(desk.succeeds("emit rust counter.ac").contains("/// count"));
    assert!(desk.succeeds("emit ir counter.ac").contains("count"));
    assert!(desk.succeeds("completions bash").contains("--restart"));
}

#[test]
fn emit_does_not_repeat_a_stencil_for_each_field_that_a_kernel_could_be_given() {
    let offsets = (0..125).map(|n| [n / 25 - 2, n / 5 % 5 - 2, n % 5 - 2]);
    let taps = Vec::from_iter(offsets.map(|[x, y, z]| format!("[{x}][{y}][{z}] = 0.5")));
    for kernel in [
        "k(Field f) { write(f, wide(f)) }",
        "k(int n) { write(F[n], wide(F[n])) }",
        "k() { write(F[0], wide(F[which + 1])) }",
    ] {
        let stencil = taps.join(", ");
        let desk = Desk::with_model(&format!(
            "Field F[30]  int which  Stencil wide {{ {stencil} }}  Kernel {kernel}"
        ));
        let code = desk.succeeds("emit ptx m.ac --schedule direct");
        assert_eq!(code.matches("ld.global").count(), 125, "{kernel}");
    }
}

#[test]
fn a_new_model_runs_and_nothing_is_written_over() {
    let desk = Desk::new();
    desk.succeeds("new '3 \"blobs\"' --rust");
    assert!(
        desk.text("3 \"blobs\"/Cargo.toml")
            .contains("name = \"model-3--blobs-\"")
    );
    desk.succeeds(
        "run '3 \"blobs\"' --set AC_ngrid={8,8,8} --steps 2 --backend reference --out out",
    );
    assert!(desk.field("out", "T").iter().any(|&value| value > 0.1));
    desk.refuses("new out", "not empty");
}
