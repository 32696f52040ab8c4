//! The samples and the sources of a run.

use super::{Check, Sim, Verdict, advance, on_ranks, read, set_up_in};
use crate::simulated::Simulated;
use alfven::__private::Dynamic;
use alfven::ndarray::{Array2, Axis};
use alfven::{Builder, Device, Run, Wire};
use alfven_codegen::ptx::Preference;
use alfven_ir::Precision;
use std::fs;
use std::path::Path;

pub fn checks() -> Vec<Check> {
    checks![
        samples_are_what_a_host_program_reads,
        samples_have_the_same_bits_on_any_device_and_ranks,
        a_source_reaches_the_ghosts_from_any_depth
    ]
}

const MODEL: &str = "
    hostdefine STENCIL_ORDER (2)
    Field T
    Profile<XZ> MEAN
    Stencil near { [0][0][1] = 0.3, [0][-1][0] = 0.3, [1][0][0] = 0.3 }
    Kernel mark() { write(T, sin(1.0 + globalVertexIdx.x + 0.3 * globalVertexIdx.y * globalVertexIdx.z)) }
    Kernel mix() { write(T, near(T) - 0.1 * previous(T)) }
    Kernel average() { reduce_average(T, MEAN) }
    BoundConds box { periodic(BOUNDARY_XYZ) }
    ComputeSteps init(box) { mark() }
    ComputeSteps step(box) {
        mix()
        average()
    }";
const CONF: &str = "AC_ngrid = {6,5,4}; AC_ds = {0.5,1,2}; AC_first_gridpoint = {1,0,0}";
const STEPS: usize = 4;
/// In spacings: on a vertex, between ranks, twice in one cell, and across the periodic seam.
const POINTS: [[f64; 3]; 5] = [
    [1.0, 1.0, 1.0],
    [2.5, 2.25, 1.75],
    [0.25, 0.5, 0.125],
    [0.75, 0.5, 0.0],
    [5.5, 4.75, 3.5],
];
const FILES: [&str; 5] = [
    "probes/T.npy",
    "slices/T.y2.npy",
    "slices/T.x5.npy",
    "projections/T.z.npy",
    "profiles/MEAN.npy",
];

fn amount(step: usize, point: usize) -> f64 {
    0.1 * (1 + step) as f64 - 0.07 * point as f64
}

/// The data of each of the [`FILES`].
fn sampled(builder: &Builder<Dynamic>, ranks: usize) -> Verdict<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let [points, amounts, out] = ["points", "amounts", "out"].map(|it| folder.path().join(it));
    let rows = POINTS.map(|[x, y, z]| format!("{},{y},{}\n", 1.0 + 0.5 * x, 2.0 * z));
    fs::write(&points, rows.concat())?;
    let row = |step| [0, 1, 2, 3, 4].map(|at| amount(step, at).to_string());
    let rows = (0..STEPS).map(|step| row(step).join(",") + "\n");
    fs::write(&amounts, String::from_iter(rows))?;
    let run = (Run::new().steps(STEPS as u64).out(&out))
        .source("T", &points, amounts)
        .probe("T", points)
        .slice("T", 'y', None)
        .slice("T", 'x', Some(5))
        .project("T", [0.0, 0.0, 1.0])
        .profile("MEAN");
    on_ranks(builder, &[ranks], |sim| Ok(run.execute(sim).map(drop)?))?;
    FILES.iter().map(|file| data(&out.join(file))).collect()
}

pub(super) fn data(file: &Path) -> Verdict<Vec<u8>> {
    let bytes = fs::read(file)?;
    let header = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    Ok(bytes[header..].to_vec())
}

/// The same, from the calls of a host program.
fn by_hand(sim: &mut Sim) -> Verdict<[Vec<f64>; 5]> {
    let mut probes = sim.probes(&[sim.field("T")?], &POINTS, Wire::Exact)?;
    let [mut points, mut across_y, mut across_x, mut sums, mut means] = [const { Vec::new() }; 5];
    advance(sim, "init", 1)?;
    for step in 0..=STEPS {
        if step > 0 {
            advance(sim, "step", 1)?;
            means.extend(read(sim, "T")?.mean_axis(Axis(1)).ok_or("no vertices")?);
            let amounts = Array2::from_shape_fn([POINTS.len(), 1], |(at, _)| amount(step - 1, at));
            sim.deposit(&mut probes, &amounts)?;
        } else {
            means.extend([0.0; 6 * 4]);
        }
        let field = read(sim, "T")?;
        points.extend(sim.sample(&mut probes)?);
        across_y.extend(field.index_axis(Axis(1), 2));
        across_x.extend(field.index_axis(Axis(2), 5));
        sums.extend(field.sum_axis(Axis(0)));
    }
    Ok([points, across_y, across_x, sums, means])
}

fn samples_are_what_a_host_program_reads(device: Device) -> Verdict {
    let builder = set_up_in(Precision::F64, MODEL, CONF, device)?;
    let (found, wanted) = (sampled(&builder, 1)?, by_hand(&mut builder.build()?)?);
    for ((file, found), wanted) in FILES.iter().zip(found).zip(wanted) {
        let tolerance = if file.starts_with("slices") {
            0.0
        } else {
            1e-14
        };
        assert_eq!(found.len(), 8 * wanted.len(), "{file}");
        for (&found, wanted) in found.as_chunks().0.iter().zip(wanted) {
            let found = f64::from_le_bytes(found);
            assert!(
                (found - wanted).abs() <= tolerance,
                "{file}: {found} is not {wanted}"
            );
        }
    }
    Ok(())
}

fn samples_have_the_same_bits_on_any_device_and_ranks(device: Device) -> Verdict {
    for (precision, ranks) in [(Precision::F64, 4), (Precision::F32, 3)] {
        let judge = set_up_in(precision, MODEL, CONF, Device::Reference)?;
        let wanted = sampled(&judge, 1)?;
        assert_eq!(
            wanted[0].len(),
            (STEPS + 1) * POINTS.len() * precision.bytes()
        );
        assert_eq!(sampled(&judge.clone().device(device), ranks)?, wanted);
        if device != Device::Cuda {
            let simulated = || Box::new(Simulated::new(90, Preference::Tuned, 0)) as _;
            assert_eq!(sampled(&judge.custom_backend(simulated), 2)?, wanted);
        }
    }
    Ok(())
}

fn a_source_reaches_the_ghosts_from_any_depth(device: Device) -> Verdict {
    let conf = "AC_ngrid = {4,4,8}; AC_ds = {1,1,1}; AC_first_gridpoint = {0,0,0}";
    let builder = set_up_in(Precision::F64, MODEL, conf, device)?;
    let folder = tempfile::tempdir()?;
    let [point, amounts] = ["point", "amounts"].map(|it| folder.path().join(it));
    fs::write(&amounts, "1\n".repeat(STEPS))?;
    for position @ [x, y, z] in [[1.5, 1.5, 1.5], [0.5, 1.0, 1.0], [1.0, 1.0, 4.0]] {
        let mut judge = builder.clone().device(Device::Reference).build()?;
        let mut probes = judge.probes(&[judge.field("T")?], &[position], Wire::Exact)?;
        advance(&mut judge, "init", 1)?;
        for _ in 0..STEPS {
            advance(&mut judge, "step", 1)?;
            judge.deposit(&mut probes, &Array2::ones([1, 1]))?;
        }
        let wanted = read(&mut judge, "T")?;
        fs::write(&point, format!("{x},{y},{z}"))?;
        let run = Run::new().steps(STEPS as u64).source("T", &point, &amounts);
        on_ranks(&builder, &[1, 2], |sim| {
            run.execute(sim)?;
            assert_eq!(read(sim, "T")?, wanted, "{position:?}");
            Ok(())
        })?;
    }
    Ok(())
}
