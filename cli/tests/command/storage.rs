//! The folder of a run survives kills, failing writes and careless commands.

use crate::{COUNTER, Desk, errors, wait_until};
use std::collections::BTreeSet;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::time::Duration;

const FOR_EVER: &str = "--steps 1000000000000";

/// Kills a run and restarts it so many times, and compares it with an unbroken one.
fn survives_kills(seed: u64, kills: usize) {
    let (desk, mut random) = (Desk::new(), fastrand::Rng::with_seed(seed));
    let run = format!("{COUNTER} --every 1 --keep 2 --series-every 1 --quiet");
    let latest = || std::fs::read_link(desk.path("out/latest")).ok();
    desk.succeeds(&format!("{run} --steps 1 --out out"));
    for _ in 0..kills {
        let (before, ranks) = (latest(), random.usize(1..=2));
        let mut child = desk
            .command(&format!(
                "{run} {FOR_EVER} --ranks {ranks} --out out --restart out/latest"
            ))
            .spawn()
            .unwrap();
        // Most kills fall among the writes, and some during the recovery from the kill before.
        let awaits_progress = random.u8(0..5) > 0;
        let stamp = || desk.path("out").metadata().unwrap().modified().unwrap();
        let untouched = stamp();
        wait_until(|| {
            (if awaits_progress {
                latest() != before
            } else {
                stamp() != untouched
            }) || child.try_wait().unwrap().is_some()
        });
        std::thread::sleep(Duration::from_micros(random.u64(0..15_000)));
        child.kill().unwrap();
        assert_eq!(
            child.wait().unwrap().signal(),
            Some(libc::SIGKILL),
            "the restart failed"
        );
        assert_eq!(
            desk.field("out/latest", "N"),
            [desk.snapshot("out/latest").clock().step() as f64; 60]
        );
    }
    desk.succeeds(&format!("{run} --steps 2 --out out --restart out/latest"));
    let steps = desk.snapshot("out").clock().step();
    desk.succeeds(&format!(
        "{COUNTER} --series-every 1 --steps {steps} --out whole"
    ));
    desk.assert_same_runs("whole", "out");
    let mut names = desk.list("out");
    names.retain(|name| name != "series.csv.replaced");
    assert_eq!(names.len(), 6, "{names:?}");
}

#[test]
fn kills_at_any_moment_never_leave_latest_unreadable() {
    std::thread::scope(|scope| {
        (0..4).for_each(|seed| drop(scope.spawn(move || survives_kills(seed, 50))))
    });
}

#[test]
fn a_failing_write_keeps_the_snapshot_before() {
    let desk = Desk::new();
    let run = format!(
        "{COUNTER} --set AC_ngrid={{16,16,16}} --steps 2 --every 1 --keep 1 --out out --ranks 2"
    );
    desk.succeeds(&run);
    let mut limited = desk.command(&format!("{run} --restart out"));
    let limit = libc::rlimit {
        rlim_cur: 20_000,
        rlim_max: 20_000,
    };
    // SAFETY: `setrlimit` may be called between fork and exec.
    unsafe { limited.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    let output = limited.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        errors(&output).contains("N.npy: File too large"),
        "{}",
        errors(&output)
    );
    assert_eq!(
        desk.list("out"),
        [
            "latest",
            "run.xdmf",
            "series.csv",
            "series.csv.replaced",
            "step-000000002",
            "visit.xdmf"
        ]
    );
    desk.succeeds(&format!("{run} --restart out"));
    assert_eq!(desk.field("out", "N")[0], 4.0);
}

#[test]
fn an_existing_run_is_never_overwritten_unasked() {
    let desk = Desk::new();
    let run = format!("{COUNTER} --every 2 --out out");
    desk.succeeds(&format!("{run} --steps 6"));
    desk.write("out/notes.txt", "mine");
    let before = (desk.list("out"), desk.text("out/series.csv"));
    desk.refuses(
        &format!("{run} --steps 1"),
        "already holds a run that reached step 6",
    );
    desk.refuses(
        &format!("{run} --steps 1 --restart out/step-000000002"),
        "--overwrite",
    );
    assert_eq!((desk.list("out"), desk.text("out/series.csv")), before);

    desk.succeeds(&format!(
        "{run} --steps 1 --restart out/step-000000002 --overwrite"
    ));
    assert_eq!(desk.list("out")[6..8], ["step-000000002", "step-000000003"]);
    desk.succeeds(&format!("{run} --steps 1 --overwrite"));
    assert_eq!(
        desk.list("out"),
        [
            "latest",
            "notes.txt",
            "run.xdmf",
            "series.csv",
            "series.csv.old1",
            "series.csv.replaced",
            "step-000000000",
            "step-000000001",
            "visit.xdmf"
        ]
    );
}

#[test]
fn two_runs_cannot_share_a_folder_and_a_stray_series_is_kept() {
    let desk = Desk::new();
    let mut first = desk
        .command(&format!("{COUNTER} {FOR_EVER} --out out"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| desk.path("out/series.csv").exists());
    let second = desk
        .command(&format!("{COUNTER} --out out --overwrite"))
        .output()
        .unwrap();
    // A lock on the folder itself would not reach the other nodes of a cluster.
    let lock = std::fs::File::open(desk.path("out/.lock")).map(|file| file.try_lock().is_err());
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(lock.unwrap());
    assert!(errors(&second).contains("another run is writing"));
    desk.succeeds(&format!("{COUNTER} --steps 1 --out out"));
    assert!(
        desk.text("out/series.csv.old1")
            .starts_with("step,time,N.min")
    );
}

#[test]
fn awkward_paths_work_and_the_folder_can_move() {
    let desk = Desk::new();
    let name = "Alfvén's <run> & \"more\", $x";
    let quoted = shlex::try_quote(name).unwrap();
    desk.succeeds(&format!("{COUNTER} --steps 2 --out {quoted}/a"));
    desk.succeeds(&format!(
        "{COUNTER} --steps 2 --out {quoted}/a --restart {quoted}/a/latest"
    ));
    std::fs::rename(desk.path(name).join("a"), desk.path("moved")).unwrap();
    assert_eq!(desk.field("moved/latest", "N")[0], 4.0);
    assert!(
        desk.text("moved/run.xdmf")
            .contains(">step-000000002/N.npy<")
    );
}

#[test]
fn a_restart_with_other_columns_or_other_values_keeps_the_old_rows() {
    let desk = Desk::new();
    let run = format!("{COUNTER} --every 2 --series-every 1 --out out");
    desk.succeeds(&format!("{run} --steps 4"));
    let first = desk.text("out/series.csv");
    let back = format!("{run} --restart out/step-000000002 --overwrite --steps 2");
    desk.succeeds(&back);
    assert_eq!(desk.text("out/series.csv"), first);
    assert!(!desk.path("out/series.csv.replaced").exists());

    desk.succeeds(&format!("{back} --set dt=1"));
    let (rows, second) = (Vec::from_iter(first.lines()), desk.text("out/series.csv"));
    let replaced = desk.text("out/series.csv.replaced");
    assert_eq!(
        Vec::from_iter(replaced.lines()),
        [rows[0], rows[4], rows[5]]
    );

    desk.write(
        "counter.ac",
        desk.text("counter.ac") + "output real time, step\n",
    );
    desk.succeeds(&back);
    assert_eq!(desk.text("out/series.csv.old1"), second);
    assert!(
        desk.text("out/series.csv")
            .contains(",time.output,step.output\n")
    );
}

#[test]
fn a_restart_needs_no_link_to_the_latest_snapshot() {
    let desk = Desk::new();
    desk.succeeds(&format!("{COUNTER} --steps 2 --every 1 --out out"));
    for (restart, step) in [("out", 3.0), ("out/latest", 4.0)] {
        std::fs::remove_file(desk.path("out/latest")).unwrap();
        desk.succeeds(&format!(
            "{COUNTER} --steps 1 --out out --restart {restart}"
        ));
        assert_eq!(desk.field("out/latest", "N")[0], step);
    }
}

#[test]
fn names_that_differ_only_in_case_get_files_that_differ_in_more() {
    let desk = Desk::new();
    desk.write(
        "cased.ac",
        "Field Pa, pa  Profile<Z> PA  global output real sum_of, SUM_OF
         Kernel step() {
             write(Pa, previous(Pa) + 1.0) write(pa, previous(pa) + 2.0) write(PA, value(PA) + 3.0)
             reduce_sum_add(value(PA), sum_of) reduce_sum_add(1.0, SUM_OF)
         }",
    );
    let run = "run cased.ac --set AC_ngrid={4,4,4} --backend reference";
    desk.succeeds(&format!("{run} --steps 3 --out whole"));
    desk.succeeds(&format!("{run} --steps 2 --out parts"));
    desk.succeeds(&format!("{run} --steps 1 --out parts --restart parts"));
    desk.assert_same_runs("whole", "parts");
    assert_eq!(
        (desk.field("parts", "Pa")[0], desk.field("parts", "pa")[0]),
        (2.0, 4.0)
    );
    assert!(desk.text("parts/run.xdmf").contains("/pa-2.npy<"));
    for folder in ["parts/latest", "parts/latest/state"] {
        let names = desk.list(folder);
        let folded = BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase()));
        assert_eq!(folded.len(), names.len(), "{names:?}");
    }
}

/// The words between the tags of each origin and each spacing.
fn geometries(index: &str) -> Vec<&str> {
    let items = index.split("Dimensions=\"3\">").skip(1);
    items.filter_map(|item| item.split('<').next()).collect()
}

#[test]
fn each_snapshot_keeps_its_own_geometry_in_each_viewers_order() {
    let desk = Desk::new();
    let run = format!("{COUNTER} --steps 1 --out out");
    desk.succeeds(&format!("{run} --set AC_ds={{1,2,4}}"));
    desk.succeeds(&format!("{run} --set AC_ds={{2,2,6}} --restart out"));
    assert_eq!(
        geometries(&desk.text("out/visit.xdmf")),
        ["0.5 1.0 2.0", "1.0 2.0 4.0", "1.0 1.0 3.0", "2.0 2.0 6.0"]
    );
    assert_eq!(
        geometries(&desk.text("out/run.xdmf")),
        ["2.0 1.0 0.5", "4.0 2.0 1.0", "3.0 1.0 1.0", "6.0 2.0 2.0"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_work_for_a_snapshot_does_not_grow_with_their_number() {
    let desk = Desk::new();
    // The bytes that a run reads and writes, and its calls for that. A shell's counts include its children's.
    let work = |steps: usize, keep: usize| {
        let run =
            format!("{COUNTER} -q --steps {steps} --every 1 --keep {keep} --out {steps}-{keep}");
        let output = std::process::Command::new("sh")
            .args([
                "-c",
                "\"$@\" >&2 && cat /proc/$$/io",
                "sh",
                env!("CARGO_BIN_EXE_alfven"),
            ])
            .args(run.split(' '))
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", errors(&output));
        let counts = String::from_utf8(output.stdout).unwrap();
        let numbers = counts
            .split_whitespace()
            .filter_map(|word| word.parse().ok());
        numbers.take(4).collect::<Vec<u64>>()
    };
    for share_kept in [1, 2] {
        let [few, many] = [40, 160].map(|steps| work(steps, steps / share_kept));
        let is_linear = (0..4).all(|count| many[count] < 5 * few[count]);
        assert!(is_linear, "{few:?}, then {many:?}");
    }
}
