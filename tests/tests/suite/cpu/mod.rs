//! The CPU back end gives the interpreter's bits with every instruction set and schedule.

mod crowded;
mod form;
mod sweeps;

use alfven::__private::backend::cpu::Cpu;
use alfven::__private::backend::reference::Reference;
use alfven::__private::backend::{Backend, Launch, Stream, host};
use alfven_codegen::cpu::{self, InstructionSet};
use alfven_ir::{
    ArrayId, Binary, Box3, Builder, Compare, FieldId, Finish, Function, Geometry, Layout, Op,
    Place, Precision, Reduction, Routine, Scalar, Side, Type,
};
use alfven_tests::sweeps::thinned;
use alfven_tests::trial::{self, Trial};
use std::sync::Arc;

fn check(trials: &[Trial], sets: &[InstructionSet], schedules: &[Option<&str>]) {
    let expected = trial::run(trials, &mut Reference::default()).unwrap();
    for (&set, &schedule) in sets
        .iter()
        .flat_map(|set| schedules.iter().map(move |schedule| (set, schedule)))
    {
        let cpu = Cpu::open(Some(4), schedule).unwrap();
        let Some(mut cpu) = cpu.with_vectors(set) else {
            eprintln!("not tested: this processor has no {set}");
            continue;
        };
        let found = trial::run(trials, &mut cpu).unwrap();
        let differences = found
            .iter()
            .zip(&expected)
            .map(|(found, expected)| found.difference(expected));
        let failures: Vec<String> = trials
            .iter()
            .zip(differences)
            .filter_map(|(trial, difference)| Some(format!("{trial}:\n    {}", difference?)))
            .collect();
        assert!(
            failures.is_empty(),
            "with {set}, {schedule:?}:\n{}",
            failures.join("\n")
        );
    }
}

/// The trial on the whole of another grid.
fn resized(trial: Trial, size: [i32; 3], ghosts: i32, precision: Precision) -> Trial {
    let layout = Layout::new(size, [ghosts; 3], precision).unwrap();
    let geometry = Geometry {
        layout,
        wrap: [ghosts > 0; 3],
    };
    Trial {
        precision,
        geometry,
        region: layout.interior_box(),
        ..trial
    }
}

#[test]
fn operations_on_edge_values() {
    // The precision decides how many registers each type takes.
    let in_single_precision = trial::tables()
        .into_iter()
        .filter(|trial| trial.name.starts_with("operators"))
        .map(|trial| {
            let size = trial.geometry.layout.interior;
            resized(trial, size, 0, Precision::F32)
        });
    let trials = Vec::from_iter(trial::tables().into_iter().chain(in_single_precision));
    check(&trials, &InstructionSet::ALL, &[None]);
}

#[test]
fn random_kernels() {
    let trials = Vec::from_iter(thinned(trial::seeds(60), 3).map(trial::random));
    check(&trials, &InstructionSet::ALL, &[None]);
}

#[test]
fn random_kernels_that_outgrow_the_registers() {
    let steps = |seed| [20, 100, 700][seed as usize % 3];
    let trials = Vec::from_iter(trial::seeds(30).map(|seed| crowded::crowded(seed, steps(seed))));
    check(&trials, &InstructionSet::ALL, &[None]);
}

#[test]
fn random_stencils() {
    let trials = Vec::from_iter(trial::seeds(24).map(trial::stencils));
    let schedules = [None, Some("direct"), Some("march:rows=2,fuse=3")];
    check(&trials, &[InstructionSet::best()], &schedules);
    check(&trials, &InstructionSet::ALL[1..], &schedules[2..]);
}

#[test]
fn threads_share_fused_calls() {
    let enlarged = |trial: Trial| {
        let precision = trial.precision;
        Trial {
            launches: 7,
            ..resized(trial, [11, 37, 35], 2, precision)
        }
    };
    let is_suitable = |trial: &Trial| {
        let footprint = trial.routine().footprint;
        let reaches = [0, 1, 2].map(|axis| footprint.reach(axis).into_iter().fold(0, u32::max));
        reaches.iter().all(|reach| (1..=2).contains(reach))
            && (50..150).contains(&trial.body.insts.len())
    };
    let trials = Vec::from_iter(
        (0..1000)
            .map(trial::stencils)
            .filter(is_suitable)
            .take(2)
            .map(enlarged),
    );
    assert_eq!(trials.len(), 2);
    check(
        &trials,
        &[InstructionSet::best()],
        &[None, Some("march:rows=3,fuse=5")],
    );
}

/// Every kind of reduction, into an output and into entries that follow x, follow z and jump about.
fn reductions(precision: Precision, wild: bool) -> Trial {
    const ENTRIES: usize = 19;
    let mut trial = resized(trial::stencils(0), [21, 18, 20], 0, precision);
    let (mut b, real) = (Builder::new(), precision.real());
    let [tap, other] = [0, 1].map(|field| b.tap(FieldId(field), [0; 3], real));
    let [x, z] = [0, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
    let (zero, one, sixty) = (b.constant(0), b.constant(1), b.number(real, 60));
    // These span more digits than a pair of floats holds.
    let exponent = b.mul(other, sixty);
    let scale = b.call(Function::Exp, &[exponent]);
    let float = b.mul(tap, scale);
    let (integer, guard) = (b.convert(float, Type::Int), b.compare(Compare::Ne, x, z));
    let indices = [zero, b.sub(x, one), z, b.binary(Binary::Xor, x, z)];
    trial.arrays.clear();
    for kind in [Reduction::Sum, Reduction::Min, Reduction::Max] {
        for (value, index) in indices
            .iter()
            .flat_map(|&index| [(float, index), (integer, index)])
        {
            let target = ArrayId(trial.arrays.len() as u32);
            trial.arrays.push(vec![Scalar::zero(b.ty(value)); ENTRIES]);
            b.effect(Op::Reduce {
                kind,
                target,
                index,
                value,
                guard,
                finish: Finish::Total,
            });
        }
    }
    let name = format!("reductions/{precision:?}/{wild}");
    Trial {
        name,
        body: b.finish(Vec::new()),
        wild,
        launches: 1,
        ..trial
    }
}

#[test]
fn threads_share_reductions() {
    let trials = [Precision::F64, Precision::F32]
        .map(|precision| [false, true].map(|wild| reductions(precision, wild)));
    check(trials.as_flattened(), &InstructionSet::ALL, &[None]);
}

/// A long chain of arithmetic, after which values of every type from before it are used.
fn long_kernel(precision: Precision) -> Trial {
    let trial = resized(trial::stencils(0), [43, 70, 2], 1, precision);
    let (mut b, real) = (Builder::new(), precision.real());
    let [centre, near] = [[0; 3], [1, -1, 0]].map(|offset| b.tap(FieldId(0), offset, real));
    let (scale, guard) = (b.number(real, 1000), b.constant(true));
    let scaled = b.mul(near, scale);
    let mut early =
        Vec::from([Type::Int, Type::Long, Type::F32, Type::F64].map(|ty| b.convert(scaled, ty)));
    early.push(b.compare(Compare::Lt, centre, near));
    early.push(b.call(Function::Sin, &[scaled]));
    let [mut chain, mut value] = [near, centre];
    for &value in &early {
        let value = b.convert(value, real);
        chain = b.add(chain, value);
    }
    let half = b.number(real, 0.5);
    for _ in 0..1400 {
        chain = b.fma(chain, half, centre);
    }
    for early in early {
        let (late, is_early) = (
            b.convert(chain, b.ty(early)),
            b.compare(Compare::Lt, chain, near),
        );
        let chosen = b.select(is_early, early, late);
        let chosen = b.convert(chosen, real);
        value = b.fma(value, chain, chosen);
    }
    b.effect(Op::Write {
        field: FieldId(0),
        value,
        guard,
    });
    Trial {
        name: format!("long/{precision:?}"),
        body: b.finish(Vec::new()),
        wild: false,
        launches: 1,
        ..trial
    }
}

#[test]
fn passes_hand_on_values_of_every_type() {
    let trials = [Precision::F64, Precision::F32].map(long_kernel);
    for trial in &trials {
        let program = cpu::compile(
            &trial.routine(),
            &trial.geometry.layout,
            InstructionSet::Neon,
        );
        assert_eq!(program.unwrap().passes.len(), 3);
    }
    check(&trials, &InstructionSet::ALL, &[Some("direct")]);
}

#[test]
fn a_kernel_may_have_tens_of_thousands_of_operations() {
    let trial = resized(crowded::crowded(0, 14_000), [5, 2, 1], 1, Precision::F64);
    assert!(trial.routine().body.insts.len() > 30_000);
    check(&[trial], &[InstructionSet::best()], &[None]);
}

#[test]
fn taps_and_loads_reach_across_huge_planes() {
    let layout = Layout::new([8192, 8200, 1], [1; 3], Precision::F64).unwrap();
    let (mut b, field) = (Builder::new(), FieldId(0));
    let [below, above] = [-1, 1].map(|z| b.tap(field, [0, 0, z], Type::F64));
    let [x, y, z] = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
    let index = [x, y, b.add(z, z)];
    let loaded = b.load(Place::Field(field, Side::In, index), Type::F64);
    let (value, guard) = (b.fma(below, above, loaded), b.constant(true));
    b.effect(Op::Write {
        field,
        value,
        guard,
    });
    let routine = Arc::new(Routine::new("far", Precision::F64, &b.finish(Vec::new())));
    let wrap = [false; 3];

    // Only the pages that are touched take memory.
    let sides = [(); 2].map(|()| host::allocate(8 * layout.len).unwrap());
    let at = |z| layout.index([8000, 8100, z]).unwrap();
    host::store(&sides[0], at(0), 3.0.into());
    host::store(&sides[0], at(2), 5.0.into());
    let mut cpu = Cpu::open(Some(1), None).unwrap();
    let prepared = cpu
        .prepare(&[(routine, Geometry { layout, wrap })])
        .unwrap();
    let launch = Launch {
        region: Box3::new([8000, 8100, 1], [8001, 8101, 2]),
        slots: &[],
        fields: &[sides.each_ref()],
        arrays: &[],
        accumulators: &[],
    };
    cpu.launch(Stream::MAIN, prepared[0], &launch).unwrap();
    assert_eq!(host::load(&sides[1], Type::F64, at(1)), Some(20.0.into()));
}
