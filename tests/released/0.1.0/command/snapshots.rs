//! The folders that `runs/write.sh` made load exactly, and their runs go on.

use crate::Desk;
use std::fs;

const STEPS: &str = "--step limit,advance --feed dt=dt_max --feed now=time --series-every 2";
const PER_RANK: &str = "-D PER_RANK --ranks 4 --decompose 2,1,2";

fn loads_exactly(folder: &str, options: &str) {
    let desk = Desk::with("runs");
    let saved = format!("{folder}/out/step-000000006");
    let restart = format!("run model.ac --backend reference {options} --restart {folder}/out");

    let snapshot = alfven::Snapshot::open(desk.path(&format!("{folder}/out"))).unwrap();
    desk.succeeds(&format!("{restart} {STEPS} --steps 0 --out again"));
    for field in ["WAVE", "HEAT"] {
        let expected = desk.numbers(&format!("{saved}/{field}.npy"));
        let read = snapshot.read(field, [0..5, 0..4, 0..6]).unwrap();
        assert_eq!(Vec::from_iter(read), expected);
        assert_eq!(desk.numbers(&format!("again/latest/{field}.npy")), expected);
    }
    let (before, after) = (desk.manifest(&saved), desk.manifest("again/latest"));
    for member in ["step", "time", "precision", "random_seed", "random_calls"] {
        assert_eq!(after[member], before[member], "{member}");
    }
    for member in ["size", "spacing", "origin"] {
        assert_eq!(after["grid"][member], before["grid"][member], "{member}");
    }

    for what in 0..fs::read_dir(desk.path(folder).join("shown"))
        .unwrap()
        .count()
    {
        desk.succeeds(&format!(
            "{restart} --step 'reveal(what={what})' --feed dt=dt_max --steps 1 --out shown{what}"
        ));
        assert_eq!(
            desk.numbers(&format!("shown{what}/latest/SHOWN.npy")),
            desk.numbers(&format!("{folder}/shown/{what}.npy")),
            "piece {what} of the kernel `show`"
        );
    }
}

#[track_caller]
fn assert_close(what: &str, found: &[f64], expected: &[f64], tolerance: f64) {
    let scale = expected.iter().fold(0.0, |most, x| x.abs().max(most));
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * scale;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{what}: {found:?}\nis not {expected:?}"
    );
}

/// Rounding may change between releases, hence the tolerance.
fn goes_on(folder: &str, options: &str, tolerance: f64) {
    let desk = Desk::with("runs");
    let (out, expected) = (format!("{folder}/out"), format!("{folder}/continued"));
    let manifest = desk.manifest(&format!("{out}/latest"));
    desk.succeeds(&format!(
        "run model.ac {STEPS} {options} --steps 6 --restart {out}/latest --out {out}"
    ));
    for field in ["WAVE", "HEAT"] {
        let found = desk.numbers(&format!("{out}/latest/{field}.npy"));
        let expected = desk.numbers(&format!("{expected}/{field}.npy"));
        assert_close(field, &found, &expected, tolerance);
    }
    let series = [&out, &expected].map(|folder| format!("{folder}/series.csv"));
    for name in desk.text(&series[1]).lines().next().unwrap().split(',') {
        let [found, expected] = series.each_ref().map(|file| desk.column(file, name));
        assert_close(name, &found, &expected, tolerance);
        assert_eq!(found[..3], expected[..3], "the old rows of {name}");
    }
    let index = desk.text(&format!("{out}/run.xdmf"));
    assert!(index.contains("step-000000006/WAVE.npy") && index.contains("step-000000012/WAVE.npy"));
    assert_eq!(desk.manifest(&format!("{out}/step-000000006")), manifest);
}

#[test]
fn a_snapshot_of_one_rank_loads_exactly_on_three() {
    loads_exactly("f64", "--ranks 3");
}

#[test]
fn a_snapshot_in_f32_of_three_ranks_loads_exactly_on_one() {
    loads_exactly("f32", "");
}

#[test]
fn a_snapshot_with_arrays_for_each_rank_loads_exactly() {
    loads_exactly("ranks", PER_RANK);
}

#[test]
fn a_run_in_f64_goes_on() {
    goes_on("f64", "--backend cpu", 1e-12);
}

#[test]
fn a_run_in_f32_goes_on() {
    goes_on("f32", "--backend reference --ranks 2", 1e-4);
}

#[test]
fn a_run_with_arrays_for_each_rank_goes_on() {
    goes_on("ranks", &format!("--backend reference {PER_RANK}"), 1e-12);
}

#[test]
fn a_run_of_exact_arithmetic_goes_on_exactly() {
    let desk = Desk::with("runs/exact");
    desk.succeeds("run . --steps 2 --backend reference --out out --ranks 2 --restart snapshot");
    let expected = [[8.0, 16.0, 24.0]; 4].concat();
    assert_eq!(desk.numbers("out/latest/FIBONACCI.npy"), expected);
    let total = 12 * (3 * (1 + 2 + 4 + 8 + 16) + 5 * 5);
    let totals = desk.column("out/series.csv", "total");
    assert_eq!(totals.last(), Some(&f64::from(total)));
}
