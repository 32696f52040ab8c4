//! Whole models, whose calls and walls share sweeps, give the interpreter's bits.

use alfven::{Device, Distribution};
use alfven_ir::Precision;
use alfven_tests::cases::{Case, Fields, start};
use alfven_tests::checks::{Verdict, engine::set_up};

/// A schedule, the threads of each rank, and the ranks.
const WAYS: [(&str, usize, usize); 5] = [
    ("march:columns=16,rows=2,planes=1,fuse=7", 1, 1),
    ("march:rows=3,planes=2,fuse=3", 3, 1),
    ("march:columns=32,rows=5,fuse=4", 4, 1),
    ("march:rows=2,fuse=5", 2, 2),
    ("tuned", 2, 1),
];

/// Gives the fewest steps in a sweep of the first way.
fn check(name: &str, precision: Precision, size: [i32; 3], steps: u64) -> Verdict<u32> {
    let mut cases = Case::workloads().chain(Case::all());
    let case = cases.find(|case| case.name() == name).ok_or(name)?;
    let builder = case.resized(precision, size)?;
    let expected = Fields::after(builder.clone().device(Device::Reference), steps)?;
    let mut depths = Vec::new();
    for (schedule, threads, ranks) in WAYS {
        let builder = builder.clone().device(Device::Cpu).schedule(schedule);
        let builder = builder
            .threads(threads)
            .distribution(Distribution::default());
        depths.extend(alfven::run_ranks(ranks, |comm| -> Verdict<_> {
            let mut simulation = start(builder.clone().communicator(&comm))?;
            let step = simulation.steps("step")?;
            simulation.advance(step, steps)?;
            let how = format!("{name} with {schedule} on {ranks} ranks of {threads} threads");
            expected.require_same(&how, Fields::of(&mut simulation))?;
            Ok(simulation.kernel_reports(step)?)
        })?);
    }
    let launches = depths[0].iter().filter(|call| call.schedule != "fused");
    Ok(launches.map(|call| call.fused_calls).min().ok_or(name)?)
}

#[test]
fn periodic_steps_share_sweeps() {
    for (name, precision, size, depth) in [
        ("gray_scott", Precision::F32, [150, 140, 1], 5),
        ("hdiff", Precision::F64, [70, 60, 2], 2),
        ("elastic", Precision::F32, [5, 40, 18], 3),
        ("wave", Precision::F64, [18, 60, 9], 5),
    ] {
        assert_eq!(check(name, precision, size, 5).unwrap(), depth, "{name}");
    }
    check("weno", Precision::F64, [3, 50, 4], 1).unwrap();
}

#[test]
fn steps_with_walls_share_sweeps() {
    for (name, precision, size, depth) in [
        ("heat_walls", Precision::F64, [35, 24, 19], 5),
        ("stokes", Precision::F32, [18, 22, 14], 3),
    ] {
        assert_eq!(check(name, precision, size, 5).unwrap(), depth, "{name}");
    }
}

#[test]
fn a_sweep_ends_where_a_reduction_is_read() {
    for (name, precision, size) in [
        ("cg", Precision::F64, [33, 24, 19]),
        ("shallow", Precision::F32, [70, 50, 1]),
    ] {
        assert_eq!(check(name, precision, size, 4).unwrap(), 1, "{name}");
    }
}

#[test]
fn reductions_that_no_call_reads_end_no_sweep() {
    let source = "hostdefine STENCIL_ORDER (2)
        Field A
        global output real total, most
        Stencil mix { [0][0][-1] = 0.3, [0][1][0] = 0.2, [1][-1][1] = 0.1, [-1][0][0] = 0.3 }
        Kernel fill() { write(A, rand_uniform()) }
        Kernel blend() { write(A, mix(A)) reduce_sum(A * A, total) reduce_max(A, most) }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(wrap) { fill() }
        ComputeSteps step(wrap) { blend() }";
    let run = |device, schedule: &str| -> Verdict<([f64; 2], u32)> {
        let builder = set_up(source, "AC_ngrid = {20,40,20}", device)?;
        let mut simulation = start(builder.schedule(schedule).threads(3))?;
        let step = simulation.steps("step")?;
        simulation.advance(step, 6)?;
        let outputs = [
            simulation.get(simulation.output("total")?)?,
            simulation.get(simulation.output("most")?)?,
        ];
        Ok((outputs, simulation.kernel_reports(step)?[0].fused_calls))
    };
    let (expected, _) = run(Device::Reference, "tuned").unwrap();
    assert_eq!(
        run(Device::Cpu, "march:rows=3,fuse=4").unwrap(),
        (expected, 4)
    );
}
