//! Projections, probes and deposits, whose sums are formed on the device and travel between ranks.

use super::{Check, Sim, Verdict, label, on_ranks, read, set_up_in, tabulate};
use alfven::ndarray::{Array2, Array3, Axis};
use alfven::{Device, Distribution, Wire};
use alfven_ir::{Precision, Reduction, Type, accumulator};

pub fn checks() -> Vec<Check> {
    checks![
        a_projection_is_the_exact_sum_of_any_values,
        a_large_image_is_rounded_in_several_parts,
        a_narrow_wire_rounds_to_its_precision,
        a_deposit_is_the_transpose_of_a_probe,
    ]
}

const MODEL: &str = "#define STENCIL_ORDER 2\nField A, B";

/// Runs a program on one rank, and on four that pose as two nodes.
fn on_nodes(
    (device, precision, size): (Device, Precision, &str),
    program: impl Fn(&mut Sim) -> Verdict + Sync,
) -> Verdict {
    let conf = format!("AC_ngrid = {{{size}}}\nAC_periodic_grid = {{true, true, true}}");
    let builder = set_up_in(precision, MODEL, &conf, device)?;
    on_ranks(&builder, &[1], &program)?;
    let mut two_nodes = Distribution::default();
    two_nodes.pose = Some("2".parse()?);
    on_ranks(&builder.distribution(two_nodes), &[4], &program)
}

fn fill(sim: &mut Sim, field: &str, value: impl Fn([usize; 3]) -> f64) -> Verdict<Array3<f64>> {
    sim.write(sim.field(field)?, &tabulate(sim.interior(), value))?;
    Ok(read(sim, field)?)
}

fn exact_sums(values: &Array3<f64>, along: usize) -> Array2<u64> {
    values.map_axis(Axis(2 - along), |line| {
        let mut sum = vec![0; accumulator::words(Reduction::Sum, Type::F64)];
        line.for_each(|&value| accumulator::add_float(&mut sum, value));
        bits(accumulator::total(Reduction::Sum, Type::F64, &sum).as_f64())
    })
}

fn bits(value: f64) -> u64 {
    if value.is_nan() { 1 } else { value.to_bits() }
}

fn a_projection_is_the_exact_sum_of_any_values(device: Device) -> Verdict {
    let wild = |vertex| match fastrand::Rng::with_seed(label(vertex) as u64) {
        _ if vertex == [0, 1, 2] => f64::NAN,
        _ if vertex == [3, 0, 0] || vertex == [5, 4, 1] => f64::INFINITY,
        _ if vertex == [6, 4, 1] => f64::NEG_INFINITY,
        mut random => (random.f64() - 0.5) * 2f64.powi(random.i32(-1060..1020)),
    };
    let cancelling = |[x, y, z]: [usize; 3]| [1e30, 0.1, -1e30, 5e-324][(x + y + z) % 4];
    for precision in [Precision::F64, Precision::F32] {
        on_nodes((device, precision, "7, 6, 4"), |sim| {
            let fields = [sim.field("A")?, sim.field("B")?];
            for along in 0..3 {
                let direction = std::array::from_fn(|axis| f64::from(axis == along));
                let mut lines = sim.projection(&fields, direction, Wire::Exact)?;
                fill(sim, "A", |_| 0.0)?;
                fill(sim, "B", |_| -0.0)?;
                assert!(sim.project(&mut lines)?.iter().all(|&sum| bits(sum) == 0));
                let values = [fill(sim, "A", wild)?, fill(sim, "B", cancelling)?];
                for (image, values) in sim.project(&mut lines)?.outer_iter().zip(&values) {
                    assert_eq!(image.mapv(bits), exact_sums(values, along));
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn a_large_image_is_rounded_in_several_parts(device: Device) -> Verdict {
    let builder = set_up_in(Precision::F64, MODEL, "AC_ngrid = {130, 127, 2}", device)?;
    on_ranks(&builder, &[1], |sim| {
        let values = fill(sim, "A", label)?;
        let mut lines = sim.projection(&[sim.field("A")?], [0.0, 0.0, 1.0], Wire::Exact)?;
        let image = sim.project(&mut lines)?.remove_axis(Axis(0));
        assert_eq!(image, values.sum_axis(Axis(0)));
        Ok(())
    })
}

fn a_narrow_wire_rounds_to_its_precision(device: Device) -> Verdict {
    on_nodes((device, Precision::F64, "7, 5, 4"), |sim| {
        let sums = fill(sim, "A", |vertex| label(vertex).sqrt() * -1e20)?.sum_axis(Axis(1));
        let has_partners = sim.communicator().size() > 1;
        for (wire, least, most) in [
            (Wire::F64, 0.0, 1e-15),
            (Wire::F32, 1e-10, 2e-7),
            (Wire::F16, 1e-6, 2e-3),
        ] {
            let mut lines = sim.projection(&[sim.field("A")?], [0.0, 1.0, 0.0], wire)?;
            let errors = sim.project(&mut lines)? / &sums - 1.0;
            let worst = errors.fold(0.0, |worst, error| error.abs().max(worst));
            let is_rounded = worst >= least || !has_partners;
            assert!(is_rounded && worst < most, "{wire:?} is off by {worst}");
            assert!(errors.iter().all(|error| !error.is_nan()));
        }
        Ok(())
    })
}

/// With eighths for weights and small integers for values, nothing is rounded.
fn a_deposit_is_the_transpose_of_a_probe(device: Device) -> Verdict {
    let mut random = fastrand::Rng::with_seed(3);
    let position = |_| [8, 6, 4].map(|size| f64::from(random.u32(..8 * size)) / 8.0);
    let positions = Vec::from_iter((0..60).map(position));
    let amounts = Array2::from_shape_fn([60, 2], |_| f64::from(random.i32(-9..9)));
    on_nodes((device, Precision::F64, "8, 6, 4"), |sim| {
        let fields = [sim.field("A")?, sim.field("B")?];
        let mut points = sim.probes(&fields, &positions, Wire::Exact)?;
        sim.deposit(&mut points, &amounts)?;
        let deposited = [read(sim, "A")?, read(sim, "B")?];
        let values = [
            fill(sim, "A", label)?,
            fill(sim, "B", |at| label(at) % 7.0)?,
        ];
        let readings = sim.sample(&mut points)?;
        for lane in 0..2 {
            let at_points = readings.column(lane).dot(&amounts.column(lane));
            assert_ne!(at_points, 0.0);
            assert_eq!(at_points, (&deposited[lane] * &values[lane]).sum());
        }
        Ok(())
    })
}
