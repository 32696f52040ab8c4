//! The documented commands, options and variables. The wording of messages is not pinned.

use crate::Desk;
use std::fs;

const DRIFT: &str = "run drift.ac --conf drift.conf --backend reference";

/// T of `drift.ac` after so many steps, plus `added`.
fn drifted(steps: usize, added: f64) -> Vec<f64> {
    let value = |at: usize| (at + 3 * steps) % 4 + 10 * (at / 4 % 3) + 100 * (at / 12);
    Vec::from_iter((0..24).map(|at| value(at) as f64 + added))
}

impl Desk {
    /// A field at the end of a run.
    #[track_caller]
    fn result(&self, line: &str, field: &str) -> Vec<f64> {
        let _ = fs::remove_dir_all(self.path("out"));
        self.succeeds(&format!("{line} --out out"));
        self.numbers(&format!("out/latest/{field}.npy"))
    }

    fn clock(&self) -> (u64, f64) {
        let manifest = self.manifest("out/latest");
        let (step, time) = (manifest["step"].as_u64(), manifest["time"].as_f64());
        (step.unwrap(), time.unwrap())
    }
}

#[test]
fn options_choose_the_model_and_its_parameters() {
    let desk = Desk::with("models");
    let run =
        "run decay.ac -I headers -D START=8.0 --conf decay.conf --steps 1 --backend reference";
    fs::write(desk.path("later.conf"), "factor = 2").unwrap();
    for (options, expected) in [
        ("", 2.0),
        ("--conf later.conf", 16.0),
        ("--set factor=0.1 --conf later.conf", 0.8),
        ("--set factor=0.1 --precision f32", f64::from(0.8f32)),
    ] {
        let found = desk.result(&format!("{run} {options}"), "U");
        assert_eq!(found, [expected; 24], "{options}");
    }
}

#[test]
fn a_conf_file_takes_every_spelling() {
    let run = "run spellings.ac --conf spellings.conf --steps 1 --backend reference";
    let expected = [0.5, 0.25, 0.125, 1., 64., 1e3, 1., 0., 2., 1., -4., 2., 7.];
    assert_eq!(Desk::with("models").result(run, "T"), expected);
}

#[test]
fn options_choose_what_runs() {
    let desk = Desk::with("models");
    for (options, expected) in [
        ("--steps 3", drifted(3, 0.0)),
        ("--steps 1 --init ''", vec![0.0; 24]),
        ("--steps 1 --init 'number,add(T, 0.5)'", drifted(1, 0.5)),
        ("--steps 1 --step 'drift,box,drift'", drifted(2, 0.0)),
        ("--steps 2 --step 'heat(amount=3)'", drifted(0, 6.0)),
        ("--steps 2 --step 'add(T, dt)'", drifted(0, 0.5)),
        ("--steps 3 --step heat --feed amount=step", drifted(0, 3.0)),
        ("--steps 3 --step heat --feed amount=time", drifted(0, 0.75)),
        (
            "--steps 1 --step measure,heat --feed amount=total",
            drifted(0, 1476.0),
        ),
    ] {
        let found = desk.result(&format!("{DRIFT} {options}"), "T");
        assert_eq!(found, expected, "{options}");
    }
    fs::copy(desk.path("out/latest/T.npy"), desk.path("in.npy")).unwrap();
    let loaded = desk.result(&format!("{DRIFT} --steps 1 --load T=in.npy"), "T");
    assert_eq!(loaded, drifted(1, 1476.0));

    let stirred = |seed| desk.result(&format!("{DRIFT} --steps 1 --step stir {seed}"), "SPARE");
    assert_eq!(stirred(""), stirred("--seed 0"));
    assert_ne!(stirred(""), stirred("--seed 1"));
}

#[test]
fn options_say_when_a_run_stops() {
    let desk = Desk::with("models");
    for (options, clock) in [
        ("", (100, 25.0)),
        ("--until 0.6", (3, 0.75)),
        ("--until 9 --steps 2 --wall-time 11:30:00", (2, 0.5)),
        ("--steps 2 --dt twice_dt --wall-time 11.5h -q", (2, 1.0)),
    ] {
        desk.result(&format!("{DRIFT} {options}"), "T");
        assert_eq!(desk.clock(), clock, "{options}");
    }
    desk.result(&format!("{DRIFT} --steps 1000000 --wall-time 0s"), "T");
    assert!(desk.clock().0 < 1000000);

    let blown_up = format!("{DRIFT} --steps 1 --step broken --set unset=inf");
    desk.ends_with_status(1, &blown_up);
    let found = desk.result(&format!("{blown_up} --allow-nan --quiet"), "T");
    assert_eq!(found, [f64::INFINITY; 24]);
}

#[test]
fn options_say_what_a_run_writes() {
    let desk = Desk::with("models");
    let run = format!("{DRIFT} --step step,measure --out out --every 2 --series-every 3");
    desk.succeeds(&format!("{run} --steps 7 --keep 3"));
    let exists = |step| {
        desk.path(&format!("out/step-00000000{step}/T.npy"))
            .exists()
    };
    assert_eq!([2, 4, 6, 7].map(exists), [false, true, true, true]);
    assert!(
        desk.path("out/latest/fields.xdmf").exists() && desk.path("out/latest/B_X.npy").exists()
    );
    let column = |name| desk.column("out/series.csv", name);
    assert_eq!(column("step"), [0.0, 3.0, 6.0, 7.0]);
    assert_eq!(column("time"), [0.0, 0.75, 1.5, 1.75]);
    assert_eq!((column("T.min")[3], column("T.max")[3]), (0.0, 123.0));
    assert_eq!((column("SPARE.rms")[3], column("total")[3]), (0.0, 1476.0));

    desk.ends_with_status(1, &format!("{run} --steps 1"));
    let back = "--restart out/step-000000004 --overwrite --set dt=1";
    desk.succeeds(&format!("{run} --steps 1 {back}"));
    assert_eq!((desk.clock(), exists(6)), ((5, 2.0), false));
    desk.succeeds(&format!("{run} --steps 1 --restart out"));
    assert_eq!(desk.clock(), (6, 3.0));
    assert_eq!(desk.numbers("out/latest/T.npy"), drifted(6, 0.0));
}

#[test]
fn no_choice_of_machine_changes_the_result() {
    let desk = Desk::with("models");
    let run = "run drift.ac --conf drift.conf --steps 3";
    let split = format!("{run} --backend reference --ranks 4");
    for line in [
        format!("{run} --backend auto --threads 2"),
        format!("{run} --backend cpu --schedule direct"),
        format!("{run} --backend cpu --schedule march"),
        format!("{run} --backend cpu --schedule march:rows=2,fuse=3"),
        format!("ALFVEN_CPU_VECTORS=portable ALFVEN_CACHE_DIR=cache {run} --backend cpu"),
        format!("{split} --decompose 2,2,1 --transport staged"),
        format!("{split} --decompose pencils --transport no-ipc"),
        format!("{split} --decompose auto --transport shm,gpu-direct,staging"),
        format!("{run} --backend reference --ranks 2 --decompose slabs --transport local"),
        format!("ALFVEN_DECOMPOSE=4,1,1 ALFVEN_TRANSPORT=direct ALFVEN_OVERLAP=on {split}"),
        format!("ALFVEN_POSE=2x2 ALFVEN_NODE_ORDER=1,0 ALFVEN_OVERLAP=off {split}"),
        format!("ALFVEN_POSE=0.0,1.0,0.1,1.1 ALFVEN_HUGE_PAGES=on {split}"),
        format!("ALFVEN_FORCE_AXES=xyz ALFVEN_LOG_TUNING=1 {run} --backend reference"),
    ] {
        assert_eq!(desk.result(&line, "T"), drifted(3, 0.0), "{line}");
    }
    desk.ends_with_status(1, &format!("ALFVEN_DECOMPOSE=3,1,1 {split}"));
    desk.ends_with_status(1, &format!("ALFVEN_HEAP_LIMIT=1 {split}"));
}

#[test]
fn bench_prints_its_keys() {
    let bench = "ALFVEN_DECOMPOSE=2,1,1 bench drift.ac --conf drift.conf --backend reference --steps 2 --ranks 2 --json";
    let json: serde_json::Value =
        serde_json::from_str(&Desk::with("models").succeeds(bench)).unwrap();
    for (object, keys) in [
        (
            &json,
            "ms_per_step batches_ms_per_step steps_per_batch points_per_second roofline_share \
             copy_bytes_per_second grid backend device ranks memory_bytes_per_rank",
        ),
        (
            &json["parts"],
            "compute_ms pack_ms transfer_ms wait_ms bytes_sent_per_rank",
        ),
        (
            &json["kernels"][0],
            "name schedule reason fused_calls bytes_per_point flops_per_point loads_per_point \
             registers spilled_bytes ms_per_call roofline_share",
        ),
    ] {
        for key in keys.split(' ') {
            assert!(object.get(key).is_some(), "{key} is not in {object}");
        }
    }
    assert!(json["steps_per_batch"] == 2 && json["ranks"] == 2);
}

#[test]
fn plot_draws_slices_animations_and_the_series() {
    let desk = Desk::with("models");
    desk.succeeds(&format!("{DRIFT} --steps 2 --every 1 --out out"));
    for (options, picture) in [
        ("out/latest T", "a.png"),
        ("out/latest T --slice y=0 --colours diverging", "b.png"),
        ("out/latest T --slice x --colours inferno --smooth", "c.png"),
        ("out/latest T --range 1,200 --log --colours grey", "d.png"),
        ("out T --fps 5 --colours viridis", "e.gif"),
        ("out/series.csv T.rms,T.max --log", "f.png"),
    ] {
        desk.succeeds(&format!("plot {options} --out {picture}"));
        let bytes = fs::read(desk.path(picture)).unwrap();
        let kind = picture[2..].to_uppercase();
        assert!(String::from_utf8_lossy(&bytes[..4]).contains(&kind));
    }
}

#[test]
fn the_other_commands_answer() {
    let desk = Desk::with("models");
    for (line, word) in [
        ("check drift.ac", "measure"),
        ("emit ir drift.ac", "drift"),
        ("emit rust drift.ac", "drift"),
        ("emit ptx drift.ac --arch sm_90 --schedule direct", ".entry"),
        ("info", "cpu"),
        ("info --ranks 2 --backend reference", "rank"),
        ("completions bash", "--restart"),
        ("help run", "--restart"),
    ] {
        assert!(desk.succeeds(line).contains(word), "{line}");
    }
    desk.succeeds("new blob");
    desk.result(
        "run blob --steps 1 --set 'AC_ngrid={8,8,8}' --backend reference",
        "T",
    );
    desk.succeeds("new crate_of_blob --rust");
    assert!(desk.path("crate_of_blob/Cargo.toml").exists());
    desk.ends_with_status(1, "check missing.ac");
    desk.ends_with_status(2, "run drift.ac --no-such-option");
}
