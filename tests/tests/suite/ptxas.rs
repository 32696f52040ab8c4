//! NVIDIA's assembler accepts what we emit. It is stricter about types than the simulator.

use alfven_codegen::ptx::{self, GpuSpec, GridClass, Program};
use alfven_codegen::ptx_support;
use alfven_frontend::{Input, Options, compile};
use alfven_ir::Precision;
use alfven_tests::cases::Case;
use alfven_tests::{checks, trial};
use std::process::Command;

const CARDS: [u32; 4] = [70, 75, 80, 90];

/// Returns what ptxas says of the code.
fn assemble(name: &str, arch: u32, module: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.ptx"), module).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.current_dir(&folder).args([
        "--gpu-name",
        &format!("sm_{arch}"),
        "--verbose",
        "module.ptx",
    ]);
    let output = ptxas.output().expect("ptxas should be on the PATH");
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{name} for sm_{arch}: {report}");
    report
}

#[test]
#[ignore = "needs ptxas"]
fn the_benchmarks_have_marches_that_do_not_spill() {
    for (model, kernel) in [
        ("mhd", "stage_1"),
        ("wave", "propagate"),
        ("heat", "diffuse"),
    ] {
        for precision in [Precision::F64, Precision::F32] {
            let path = format!("examples/{model}/model.ac");
            let programs = crate::costs::programs_on([256; 3], precision, &path, &[], kernel, 90);
            let reports = Vec::from_iter(
                programs[..2]
                    .iter()
                    .map(|program| assemble(model, 90, &program.module())),
            );
            assert!(
                reports
                    .iter()
                    .any(|report| report.contains(" 0 bytes spill stores")),
                "{model} in {precision:?}: {reports:#?}"
            );
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn models_assemble() {
    let printing = compile(&Input::text(checks::print::MODEL), &Options::default())
        .unwrap()
        .model;
    for (arch, precision) in CARDS
        .into_iter()
        .zip([Precision::F64, Precision::F32].into_iter().cycle())
    {
        let module = |model| ptx::module(&ptx::every_kernel(&model), arch, &ptx::Preference::Tuned);
        assemble("the fixed kernels", arch, &ptx_support::module());
        assemble("print", arch, &module(printing.clone()));
        for case in Case::all() {
            assemble(
                case.name(),
                arch,
                &module(alfven_ir::Model::clone(&case.model(precision).unwrap())),
            );
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn generated_kernels_assemble() {
    let random = trial::seeds(9).flat_map(|seed| [trial::random(seed), trial::stencils(seed)]);
    for (trial, arch) in trial::tables()
        .into_iter()
        .chain(random)
        .zip(CARDS.into_iter().cycle())
    {
        let (target, grid) = (
            GpuSpec::typical(arch),
            GridClass::of(&trial.geometry, trial.precision),
        );
        for schedule in trial::schedules(&trial, &target, 1) {
            let program =
                Program::new("trial", &trial.routine(), &grid, &target, schedule).unwrap();
            assemble(&format!("{trial} as {schedule}"), arch, &program.module());
        }
    }
}
