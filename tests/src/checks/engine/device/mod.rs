//! The device API: what a host program does by itself. Most programs run on one rank and on several.

mod copies;
mod errors;
mod ghosts;
mod reductions;

use super::{
    Check, Sim, Verdict, advance, assert_refused, label, on_ranks, read, set_up, tabulate,
};
use alfven::ndarray::{arr1, s};
use alfven::{Device, Distribution};

pub fn checks() -> Vec<Check> {
    let own = checks![
        the_device_reports_itself,
        simulations_share_a_device_and_come_and_go,
        kernels_write_out_and_a_swap_shows_it,
        profiles_and_arrays_take_any_range,
        uniforms_change_in_stream_order,
        one_stream_or_all_are_waited_for,
        substeps_on_boxes_make_a_runge_kutta_step,
        a_report_gives_the_traffic_and_the_schedule_of_a_kernel,
        trials_of_overlap_count_as_tuning,
    ];
    let others = [
        copies::checks,
        errors::checks,
        ghosts::checks,
        reductions::checks,
    ];
    own.into_iter()
        .chain(others.iter().flat_map(|checks| checks()))
        .collect()
}

const MODEL: &str = r#"
hostdefine STENCIL_ORDER (4)
#include "$AC_HOME/acc-runtime/stdlib/integrators.h"
Field U, V, W, R
Profile<Z> LAYER
gmem real weights[3][2]
real gain = 2.0
real doubled = 2.0 * gain
real3 slope
real missing
run_const int order = 1
Stencil across { [0][0][-2] = 1.0, [0][1][0] = 2.0, [2][0][0] = 4.0 }
Kernel scale() { write(U, doubled * U + dot(slope, real3(1.0, 10.0, 100.0))) }
Kernel count() { write(U, previous(U) + 1.0) }
Kernel gather() { write(V, across(U)) }
Kernel look_up() { write(U, value(LAYER) + weights[2][1]) }
Kernel substep(int stage, real dt) { write(U, rk3(U, -value(U), stage, dt)) }
Kernel careless() { write(U, missing * U) }
Kernel leap() { write(U, 0.125 * across(U) - 0.5 * previous(U)) }
BoundConds wrap { periodic(BOUNDARY_XYZ) }
ComputeSteps step(wrap) { leap() }
"#;

const GRID: &str = "AC_ngrid = {7,5,6}\nslope = {0,0,0}";

fn on_one_and_four_ranks(device: Device, program: impl Fn(&mut Sim) -> Verdict + Sync) -> Verdict {
    on_ranks(&set_up(MODEL, GRID, device)?, &[1, 4], program)
}

/// Gives every vertex of a field, ghosts too, its label.
fn put_labels(sim: &mut Sim, field: &str) -> Verdict<alfven::Field<super::Dynamic>> {
    let field = sim.field(field)?;
    sim.write_part(field, sim.padded(), &tabulate(sim.padded(), label))?;
    Ok(field)
}

fn the_device_reports_itself(device: Device) -> Verdict {
    let sim = set_up(MODEL, GRID, device)?.build()?;
    let report = sim.device_report()?;
    assert_eq!(
        (sim.device(), report.gpu.is_some()),
        (device, device == Device::Cuda)
    );
    assert!(report.processors > 0 && report.free_memory <= report.total_memory);
    assert!(!report.name.is_empty() && report.to_string().contains(&report.name));
    Ok(())
}

fn simulations_share_a_device_and_come_and_go(device: Device) -> Verdict {
    let builder = set_up(MODEL, GRID, device)?;
    let mut lasting = builder.clone().build()?;
    put_labels(&mut lasting, "U")?;
    for _ in 0..3 {
        let mut passing = builder.clone().conf_text("gain = 5").build()?;
        assert_eq!(passing.get(passing.parameter::<f64>("doubled")?)?, 10.0);
        assert!(read(&mut passing, "U")?.iter().all(|&value| value == 0.0));
        put_labels(&mut passing, "U")?;
        advance(&mut passing, "step", 5)?;
    }
    assert_eq!(
        read(&mut lasting, "U")?,
        tabulate(lasting.interior(), label)
    );
    Ok(())
}

fn kernels_write_out_and_a_swap_shows_it(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, labels) = (put_labels(sim, "U")?, tabulate(sim.interior(), label));
        assert_eq!(
            (sim.interior(), sim.padded()),
            ([2..9, 2..7, 2..8].into(), [0..11, 0..9, 0..10].into())
        );
        sim.launch(sim.kernel("scale")?, (), sim.interior())?;
        assert_eq!(sim.read(u)?, labels);
        sim.swap(u)?;
        assert_eq!(sim.read(u)?, 4.0 * &labels);
        sim.swap(u)?;
        assert_eq!(sim.read(u)?, labels);
        sim.launch(sim.kernel("gather")?, (), sim.interior())?;
        sim.swap(sim.field("V")?)?;
        let across = |[x, y, z]: [usize; 3]| {
            label([x - 2, y, z]) + 2.0 * label([x, y + 1, z]) + 4.0 * label([x, y, z + 2])
        };
        assert_eq!(read(sim, "V")?, tabulate(sim.interior(), across));
        Ok(())
    })
}

fn profiles_and_arrays_take_any_range(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (layer, weights) = (sim.array::<f64>("LAYER")?, sim.array::<f64>("weights")?);
        sim.write_array(layer, &[1.0; 10])?;
        sim.write_array_from(layer, 4, &[5.0, 6.0, 7.0])?;
        let expected = [1.0, 1.0, 1.0, 1.0, 5.0, 6.0, 7.0, 1.0, 1.0, 1.0];
        assert_eq!(sim.read_array(layer)?, arr1(&expected).into_dyn());
        assert_refused(
            sim.launch(sim.kernel("look_up")?, (), sim.interior()),
            &["`look_up`", "`weights`", "not set"],
        );
        sim.write_array(
            weights,
            &alfven::ndarray::arr2(&[[0.0, 0.0, 0.0], [0.0, 0.0, 0.5]]),
        )?;
        sim.launch(sim.kernel("look_up")?, (), sim.interior())?;
        sim.swap(sim.field("U")?)?;
        assert_eq!(
            read(sim, "U")?,
            tabulate(sim.interior(), |[_, _, z]| expected[z] + 0.5)
        );
        assert_refused(
            sim.write_array_from(layer, 8, &[0.0; 3]),
            &["`LAYER`", "10 elements"],
        );
        assert_refused(
            sim.write_array(weights, &[0.0; 5]),
            &["`weights`", "[2, 3]", "[5]"],
        );
        assert_refused(sim.array::<f64>("LAYERS"), &["`LAYERS`"]);
        Ok(())
    })
}

fn uniforms_change_in_stream_order(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, scale) = (put_labels(sim, "U")?, sim.kernel("scale")?);
        let (gain, slope) = (sim.parameter("gain")?, sim.parameter("slope")?);
        let rank = sim.communicator().rank() as f64;
        sim.launch(scale, (), [2..9, 2..7, 2..4])?;
        sim.set(gain, 0.5 + rank)?;
        sim.set(slope, [1.0, 2.0, 3.0 + rank])?;
        sim.launch(scale, (), [2..9, 2..7, 4..8])?;
        sim.set(gain, 100.0)?;
        sim.swap(u)?;
        let expected = |vertex: [usize; 3]| {
            if vertex[2] < 4 {
                4.0 * label(vertex)
            } else {
                label(vertex) + 321.0
            }
        };
        assert_eq!(sim.read(u)?, tabulate(sim.interior(), expected));
        assert_eq!(sim.get(slope)?, [1.0, 2.0, 3.0]);
        Ok(())
    })
}

fn one_stream_or_all_are_waited_for(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (count, streams) = (
            sim.kernel("count")?,
            [sim.create_stream()?, sim.create_stream()?],
        );
        for _ in 0..20 {
            sim.on(streams[0]).launch(count, (), [2..9, 2..7, 2..5])?;
            sim.on(streams[1]).launch(count, (), [2..9, 2..7, 5..8])?;
        }
        sim.on(streams[0]).synchronize()?;
        sim.launch(count, (), sim.interior())?;
        sim.on(streams[1]).launch(count, (), [2..9, 2..7, 2..8])?;
        sim.synchronize()?;
        sim.swap(sim.field("U")?)?;
        assert!(read(sim, "U")?.iter().all(|&value| value == 22.0));
        Ok(())
    })
}

fn substeps_on_boxes_make_a_runge_kutta_step(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, substep) = (sim.field("U")?, sim.kernel("substep")?);
        // The first substep must not read the out buffer.
        sim.write(u, &tabulate(sim.interior(), |_| f64::NAN))?;
        sim.swap(u)?;
        sim.write(u, &tabulate(sim.interior(), |_| 1.0))?;
        for stage in 0..3 {
            sim.launch(substep, (stage, 0.1), [2..5, 2..7, 2..8])?;
            sim.launch(substep, (stage, 0.1), [5..9, 2..7, 2..7])?;
            sim.swap(u)?;
        }
        let result = sim.read(u)?;
        assert!(
            result
                .slice(s![..5, .., ..])
                .iter()
                .all(|value| (value - 5429.0 / 6000.0).abs() < 1e-15)
        );
        assert!(
            result
                .slice(s![5, .., 3..])
                .iter()
                .all(|value| value.is_nan()),
            "a vertex outside the boxes was written"
        );
        Ok(())
    })
}

fn a_report_gives_the_traffic_and_the_schedule_of_a_kernel(device: Device) -> Verdict {
    let mut sim = set_up(MODEL, GRID, device)?.build()?;
    advance(&mut sim, "step", 3)?;
    let report = sim.kernel_reports(sim.steps("step")?)?.remove(0);
    assert_eq!(
        (
            &*report.name,
            report.bytes_per_vertex,
            report.taps_per_vertex
        ),
        ("leap", 24, 3)
    );
    assert!(!report.schedule.is_empty());
    Ok(())
}

/// It takes the CPU, which has no schedules to try.
fn trials_of_overlap_count_as_tuning(_: Device) -> Verdict {
    for overlap in [None, Some(true), Some(false)] {
        let mut distribution = Distribution::default();
        distribution.overlap = overlap;
        let builder = set_up(MODEL, GRID, Device::Cpu)?.distribution(distribution);
        on_ranks(&builder, &[2], |sim| {
            let mut tuning = Vec::new();
            for _ in 0..12 {
                advance(sim, "step", 1)?;
                tuning.push(sim.is_tuning());
                assert!(!sim.is_tuning(), "nothing ran since it was asked");
            }
            // The first step has a plan of its own, since it allocates.
            let trials = if overlap.is_none() { 1 + 8 } else { 0 };
            assert_eq!(tuning, Vec::from_iter((0..12).map(|step| step < trials)));
            Ok(())
        })?;
    }
    Ok(())
}
