//! The emitted PTX, on the simulator, gives the interpreter's bits in every schedule.

use alfven_codegen::ptx::{GpuSpec, Preference};
use alfven_ir::Scalar;
use alfven_tests::simulated::Simulated;
use alfven_tests::sweeps::thinned;
use alfven_tests::trial::{self, Trial};

fn check(trials: impl IntoIterator<Item = Trial>, marches: usize) {
    let (mut failures, mut marched) = (Vec::new(), 0);
    for trial in trials {
        // The cards take turns, in a way that does not depend on which other trials run.
        let arch = [70, 75, 80, 90][trial.body.insts.len() % 4];
        let schedules = trial::schedules(&trial, &GpuSpec::typical(arch), marches);
        marched += schedules.len() - 1;
        let faults = trial::disagreements(&trial, &schedules, |schedule| {
            Ok(Box::new(Simulated::new(
                arch,
                Preference::Among(vec![schedule]),
                0,
            )))
        });
        failures.extend(faults.iter().map(|fault| format!("sm_{arch}, {fault}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(marched > 0 || marches == 0, "no march served any trial");
}

#[test]
fn operations_on_edge_values() {
    check(trial::tables(), 0);
}

#[test]
fn random_kernels() {
    check(thinned(trial::seeds(40), 3).map(trial::random), 1);
}

#[test]
fn random_stencils() {
    check(thinned(trial::seeds(40), 3).map(trial::stencils), 2);
}

#[test]
fn one_wrong_bit_in_a_coefficient_is_noticed() {
    let mut trials = [trial::stencils(0), trial::stencils(0)];
    for argument in &mut trials[1].arguments {
        *argument = Scalar::from_bits(argument.ty(), argument.bits() ^ 1);
    }
    let outcomes = trial::run(&trials, &mut Simulated::new(80, Preference::Tuned, 0)).unwrap();
    assert!(outcomes[1].difference(&outcomes[0]).is_some());
}
