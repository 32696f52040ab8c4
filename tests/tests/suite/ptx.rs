//! The emitted PTX, on the simulator, gives the interpreter's bits in every schedule.

use alfven::__private::backend::reference::Reference;
use alfven_codegen::ptx::{self, Grid, Preference, Schedule, Target};
use alfven_tests::simulated::Simulated;
use alfven_tests::trial::{self, Trial};

/// Runs each trial direct, as a candidate and as some random marches. Cards and candidates take turns.
fn check(trials: &[Trial], random_marches: usize) {
    let expected = trial::run(trials, &mut Reference::default()).unwrap();
    let (mut failures, mut marched) = (Vec::new(), 0);
    for (trial, expected) in trials.iter().zip(expected) {
        let turn = trial.body.insts.len();
        let arch = [75, 80, 90][turn % 3];
        let (target, grid) = (
            Target::typical(arch),
            Grid::of(&trial.geometry, trial.precision),
        );
        let mut schedules = trial::marches(trial, &target, random_marches);
        marched += schedules.len();
        let candidates = ptx::candidates(&trial.routine(), &grid, &target, &Preference::Tuned);
        schedules.extend([Schedule::Direct, candidates[turn % candidates.len()]]);
        schedules.dedup();
        for schedule in schedules {
            let mut backend = Simulated::new(
                arch,
                Preference::Among(vec![schedule]),
                schedule.fused_calls() as usize - 1,
            );
            let failure = match trial::run(std::slice::from_ref(trial), &mut backend) {
                Ok(found) => found[0].difference(&expected),
                Err(error) => Some(error.to_string()),
            };
            failures.extend(
                failure
                    .map(|failure| format!("{trial} on sm_{arch} as {schedule}:\n    {failure}")),
            );
        }
    }
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures.join("\n")
    );
    assert!(
        marched > 0 || random_marches == 0,
        "no random march served any trial"
    );
}

#[test]
fn operations_on_edge_values() {
    check(&trial::tables(), 0);
}

#[test]
fn random_kernels() {
    check(&Vec::from_iter(trial::seeds(40).map(trial::random)), 1);
}

#[test]
fn random_stencils() {
    check(&Vec::from_iter(trial::seeds(40).map(trial::stencils)), 3);
}
