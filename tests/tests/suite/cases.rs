//! Whole models on simulated PTX.

use alfven::Device;
use alfven_codegen::ptx::Preference;
use alfven_ir::Precision;
use alfven_tests::cases::{AWKWARD_SIZES, Case, Fields, STEPS};
use alfven_tests::checks::Verdict;
use alfven_tests::checks::engine::{advance, set_up};
use alfven_tests::simulated::Simulated;
use alfven_tests::sweeps::thinned;

/// Checks each case with what goes with it, and reports all failures.
fn for_each<T>(runs: impl Iterator<Item = (Case, T)>, check: impl Fn(Case, T) -> Verdict) {
    let failure =
        |(case, with): (Case, T)| Some(format!("{}: {}", case.name(), check(case, with).err()?));
    let failures: Vec<String> = runs.filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_first_choice_of_schedules_gives_the_expected_results() {
    let runs = Case::all().chain(Case::workloads()).map(|case| (case, ()));
    for_each(thinned(runs, 6), |case, ()| {
        let builder = case
            .builder(Precision::F64)?
            .custom_backend(|| Box::new(Simulated::new(90, Preference::Tuned, 0)));
        case.verify(&Fields::after(builder, STEPS)?, 1e-12)
    });
}

/// Each case runs directly, in its best march and in another. The grids and the cards take turns.
fn candidates_agree_with_the_interpreter(precision: Precision) {
    /// Enough for a launch that fuses three steps.
    const STEPS: u64 = 4;
    let mut runs = Vec::new();
    for (turn, case) in (precision.bytes() / 4..).zip(Case::all()) {
        let candidates = [("direct", 0), ("march", 0), ("march", 1 + turn)];
        runs.extend(candidates.map(|candidate| (case, (turn, candidate))));
    }
    // So that a short sweep has other cases in each precision.
    if precision == Precision::F32 {
        runs.rotate_left(4);
    }
    for_each(
        thinned(runs.into_iter(), 7),
        |case, (turn, (preference, rank))| {
            let builder = case.resized(precision, AWKWARD_SIZES[turn % AWKWARD_SIZES.len()])?;
            let expected = Fields::after(builder.clone().device(Device::Reference), STEPS)?;
            let arch = [75, 80, 90][(turn + rank) % 3];
            let how = format!("sm_{arch}, candidate {rank} of {preference}");
            let preference: Preference = preference.parse()?;
            let builder = builder
                .custom_backend(move || Box::new(Simulated::new(arch, preference.clone(), rank)));
            expected.require_same(&how, Fields::after(builder, STEPS))
        },
    );
}

#[test]
fn candidates_agree_with_the_interpreter_in_f64() {
    candidates_agree_with_the_interpreter(Precision::F64);
}

#[test]
fn candidates_agree_with_the_interpreter_in_f32() {
    candidates_agree_with_the_interpreter(Precision::F32);
}

#[test]
fn solves_agree_with_the_interpreter() -> Verdict {
    let walled =
        "AC_ngrid = {9, 6, 1}\nAC_len = {1, 1, 1}\nAC_periodic_grid = {false, false, true}";
    for (model, conf) in [
        (include_str!("../../gallery/poisson/model.ac"), walled),
        (
            include_str!("../../gallery/jeans-collapse/model.ac"),
            "AC_ngrid = {5, 4, 3}\ntolerance = 0.01",
        ),
    ] {
        let builder = set_up(model, conf, Device::Reference)?;
        let expected = Fields::after(builder.clone(), 1)?;
        let builder = builder.custom_backend(|| Box::new(Simulated::new(90, Preference::Tuned, 0)));
        expected.require_same("on the simulator", Fields::after(builder, 1))?;
    }
    Ok(())
}

#[test]
fn a_missing_step_is_noticed() {
    let heat = Case::all().find(|case| case.name() == "heat").unwrap();
    let builder = heat
        .builder(Precision::F64)
        .unwrap()
        .device(Device::Reference);
    let early = Fields::after(builder.clone(), STEPS - 1).unwrap();
    assert!(heat.verify(&early, 1e-12).is_err());
    assert!(
        early
            .require_same("on time", Fields::after(builder, STEPS))
            .is_err()
    );
}

#[test]
fn a_tap_sees_what_a_field_held_before_the_kernel_stored_to_it() -> Verdict {
    let model = "Field F\nglobal output real total
        Kernel fill() { write(F, 3.0) }
        Kernel poke() {
            F[vertexIdx] = 1.0
            reduce_sum(2.0 * F, total)
        }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(wrap) { fill() poke() }";
    let builder = set_up(model, "AC_ngrid = {4,4,4}", Device::Reference)?;
    let simulated = || Box::new(Simulated::new(90, Preference::Tuned, 0)) as _;
    let mut simulation = builder.custom_backend(simulated).build()?;
    advance(&mut simulation, "step", 1)?;
    let total: f64 = simulation.get(simulation.output("total")?)?;
    assert_eq!(total, 64.0 * 6.0);
    Ok(())
}
