//! What makes the benchmarks fast on a GPU, as counts that need none.

use alfven_codegen::ptx::{GpuSpec, GridClass, March, Preference, Program, Schedule, candidates};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::passes::Steering;
use alfven_ir::{Geometry, KernelId, Layout, Precision, Routine, Scalar, Source, interpreter};
use std::path::Path;

/// The proposals for a kernel on a periodic 256³ grid in f64.
fn programs(model: &str, defines: &[&str], kernel: &str, arch: u32) -> Vec<Program> {
    programs_on([256; 3], Precision::F64, model, defines, kernel, arch)
}

/// The same on any periodic grid. An argument is 1, and switches are off.
pub fn programs_on(
    size: [i32; 3],
    precision: Precision,
    model: &str,
    defines: &[&str],
    kernel: &str,
    arch: u32,
) -> Vec<Program> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(model);
    let defines = defines.iter().map(|&define| define.to_owned()).collect();
    let model = compile(
        &Input::Path(path),
        &Options {
            defines,
            precision,
            ..Options::default()
        },
    )
    .unwrap_or_else(|report| panic!("{report}"))
    .model;
    let body = &model[KernelId::named(&model, kernel).unwrap()].body;
    let steering = Steering::of(body);
    let decisions = interpreter::results(&steering.host, &mut |read, ty| match read {
        interpreter::Read::Source(Source::Argument(_)) => Scalar::from(1).convert(ty),
        _ => Scalar::zero(ty),
    });
    let routine = Routine::new(kernel, precision, &steering.specialise(body, &decisions));
    let layout = Layout::new(size, [model.ghost_width as i32; 3], precision).unwrap();
    let (grid, target) = (
        GridClass::of(
            &Geometry {
                layout,
                wrap: [true; 3],
            },
            precision,
        ),
        GpuSpec::typical(arch),
    );
    let emit = |schedule| Program::new(kernel, &routine, &grid, &target, schedule).unwrap();
    candidates(&routine, &grid, &target, &Preference::Tuned)
        .into_iter()
        .map(emit)
        .collect()
}

#[test]
fn mhd_carries_the_lower_half_of_its_mixed_derivatives() {
    for (model, kernel) in [
        ("examples/mhd/model.ac", "stage_1"),
        ("benchmarks/models/mhd_library.ac", "substep"),
    ] {
        let programs = programs(model, &[], kernel, 90);
        assert_eq!(programs[0].loads_per_point, 232.0, "{model}");
        assert_eq!(
            programs.last().unwrap().loads_per_point,
            304.0,
            "{model}, direct"
        );
    }
}

#[test]
fn the_wave_loads_half_its_taps() {
    let programs = programs("examples/wave/model.ac", &[], "propagate", 90);
    assert_eq!(programs[0].loads_per_point, 15.0);
}

#[test]
fn rows_of_any_length_are_copied_in_whole_chunks_but_for_their_seam() {
    for (length, precision, piece) in [
        (250, Precision::F32, 8),
        (251, Precision::F32, 4),
        (251, Precision::F64, 8),
    ] {
        let model = "examples/wave/model.ac";
        let text =
            programs_on([length, 246, 254], precision, model, &[], "propagate", 90)[0].module();
        let copies = |cache: &str, bytes: u32| {
            let is_such = |line: &&str| {
                line.contains(&format!("cp.async.{cache}."))
                    && line.contains(&format!("], {bytes}"))
            };
            text.lines().filter(is_such).count()
        };
        assert!(copies("cg", 16) > 0 && copies("ca", piece) > 0, "{length}");
    }
}

#[test]
fn a_large_model_marches_in_parts() {
    let first = &programs(
        "benchmarks/models/many_fields.ac",
        &["SPECIES=21"],
        "substep",
        90,
    )[0];
    assert!(
        matches!(first.schedule, Schedule::March(March { parts: 2..=3, .. })),
        "{}",
        first.schedule
    );
}

#[test]
fn older_cards_get_marches_that_fit() {
    let (mhd, wave) = (
        ("examples/mhd/model.ac", "stage_1"),
        ("examples/wave/model.ac", "propagate"),
    );
    for (arch, (model, kernel)) in [(75, wave), (80, mhd), (86, mhd)] {
        let programs = programs(model, &[], kernel, arch);
        assert_ne!(programs[0].schedule, Schedule::Direct, "sm_{arch}");
        for program in programs {
            assert!(program.shared_bytes <= GpuSpec::typical(arch).shared_bytes);
            assert!(arch >= 80 || !program.module().contains("cp.async"));
        }
    }
}
