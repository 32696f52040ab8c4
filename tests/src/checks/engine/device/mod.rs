//! The device API: what a host program does by itself. Most programs run on one rank and on several.

use super::{
    Check, Sim, Verdict, advance, assert_refused, label, on_ranks, read, set_up, set_up_in,
    tabulate,
};
use alfven::ndarray::{Array3, arr1, s};
use alfven::{Device, Faces, Parity, Part, Quantity, Region, Statistic};
use alfven_ir::Precision;
use std::array::from_fn;

pub fn checks() -> Vec<Check> {
    checks![
        a1_the_device_reports_itself,
        a2_simulations_share_a_device_and_come_and_go,
        a3_kernels_write_out_and_a_swap_shows_it,
        a4_profiles_and_arrays_take_any_range,
        a5_uniforms_change_in_stream_order,
        a6_parts_are_copied_to_from_and_within_the_device,
        a6_copies_run_on_streams,
        a6_copies_go_between_simulations,
        a6_single_precision_converts,
        a7_one_stream_or_all_are_waited_for,
        a8_substeps_on_boxes_make_a_runge_kutta_step,
        a9_tuning_changes_no_data,
        a10_periodic_ghosts_are_filled_in_a_box,
        a11_walls_mirror_at_either_end,
        a12_every_reduction_covers_the_interior,
        errors_name_the_thing_and_leave_the_device_usable,
    ]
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

fn holds(region: Region, vertex: [usize; 3]) -> bool {
    (0..3).all(|axis| (region.start[axis]..region.end[axis]).contains(&vertex[axis]))
}

fn a1_the_device_reports_itself(device: Device) -> Verdict {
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

fn a2_simulations_share_a_device_and_come_and_go(device: Device) -> Verdict {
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

fn a3_kernels_write_out_and_a_swap_shows_it(device: Device) -> Verdict {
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

fn a4_profiles_and_arrays_take_any_range(device: Device) -> Verdict {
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

fn a5_uniforms_change_in_stream_order(device: Device) -> Verdict {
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

fn a6_parts_are_copied_to_from_and_within_the_device(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, v, all) = (put_labels(sim, "U")?, sim.field("V")?, sim.padded());
        let labels = tabulate(all, label);
        let flat = labels.as_slice().expect("the array is contiguous");
        let run = |start, count| Part::Run { start, count };
        assert_eq!(
            sim.read_part(u, [1..4, 0..9, 7..10])?,
            labels.slice(s![7..10, .., 1..4])
        );
        assert_eq!(
            sim.read_part(u, run([9, 7, 1], 250))?.as_slice(),
            Some(&flat[9 + 7 * 11 + 99..][..250])
        );

        sim.copy(u, run([3, 0, 0], 300), v, run([5, 2, 4], 300))?;
        let mut expected = vec![0.0; flat.len()];
        expected[5 + 2 * 11 + 4 * 99..][..300].copy_from_slice(&flat[3..303]);
        assert_eq!(sim.read_part(v, all)?.as_slice(), Some(&expected[..]));

        sim.copy(u, all, v, all)?;
        sim.copy(v, [0..8, 0..9, 0..10], v, [3..11, 0..9, 0..10])?;
        assert_eq!(
            sim.read_part(v, [3..11, 0..9, 0..10])?,
            labels.slice(s![.., .., 0..8])
        );

        let transposed = Array3::from_shape_fn([7, 5, 6], |(x, y, z)| label([x, y, z]));
        sim.write(v, transposed.t())?;
        assert_eq!(sim.read(v)?, transposed.t());
        sim.write_local(v, &tabulate(sim.subdomain(), label))?;
        assert_eq!(sim.read_local(v)?, tabulate(sim.subdomain(), label));
        let whole = sim.gather(v)?;
        assert_eq!(
            whole,
            (sim.communicator().rank() == 0).then(|| tabulate(sim.interior(), label))
        );
        sim.scatter(sim.field("W")?, whole.as_ref().map(|whole| whole.view()))?;
        assert_eq!(read(sim, "W")?, tabulate(sim.interior(), label));
        Ok(())
    })
}

fn a6_copies_run_on_streams(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, v, own, stream) = (
            sim.field("U")?,
            sim.field("V")?,
            sim.subdomain(),
            sim.create_stream()?,
        );
        let (mut source, target) = (sim.host_buffer(own.shape())?, sim.host_buffer(own.shape())?);
        source.view_mut().assign(&tabulate(own, label));
        let (interior, mut queue) = (sim.interior(), sim.on(stream));
        // Its buffer outlives the copy although the transfer is dropped.
        drop(queue.write(u, own, source)?);
        queue.copy(u, interior, v, interior)?;
        let download = queue.read(v, own, target)?;
        assert_eq!(sim.wait(download)?.view(), tabulate(own, label));
        assert_eq!(sim.read(v)?, tabulate(interior, label));
        Ok(())
    })
}

fn a6_copies_go_between_simulations(device: Device) -> Verdict {
    let mut target = set_up(MODEL, "AC_ngrid = {3,2,4}", device)?.build()?;
    for (kind, name) in [(device, "V"), (Device::Reference, "W")] {
        let mut source = set_up(MODEL, GRID, kind)?.build()?;
        let (from, part) = (
            put_labels(&mut source, "U")?,
            Region::from([5..8, 0..2, 3..7]),
        );
        target.copy_from(
            &mut source,
            from,
            part,
            target.field(name)?,
            target.interior(),
        )?;
        assert_eq!(read(&mut target, name)?, tabulate(part, label));
    }
    // A simulation can move to another thread.
    std::thread::spawn(move || drop(target))
        .join()
        .map_err(|_| "dropping it panicked")?;
    Ok(())
}

fn a6_single_precision_converts(device: Device) -> Verdict {
    let mut sim = set_up_in(Precision::F32, MODEL, GRID, device)?.build()?;
    let u = sim.field("U")?;
    let thirds = tabulate(sim.interior(), |vertex| label(vertex) / 3.0);
    sim.write(u, &thirds)?;
    sim.launch(sim.kernel("scale")?, (), sim.interior())?;
    sim.swap(u)?;
    let expected = thirds.mapv(|value| f64::from(4.0 * value as f32));
    assert_eq!(sim.read(u)?, expected);
    assert_eq!(sim.reduce(Statistic::Max, u)?, expected[[5, 4, 6]]);
    Ok(())
}

fn a7_one_stream_or_all_are_waited_for(device: Device) -> Verdict {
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

fn a8_substeps_on_boxes_make_a_runge_kutta_step(device: Device) -> Verdict {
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

fn a9_tuning_changes_no_data(device: Device) -> Verdict {
    let run = |device| -> Verdict<_> {
        let mut sim = set_up(MODEL, "AC_ngrid = {19,12,13}", device)?.build()?;
        put_labels(&mut sim, "U")?;
        advance(&mut sim, "step", 60)?;
        let reports = sim.kernel_reports(sim.steps("step")?)?;
        assert_eq!(
            (
                &*reports[0].name,
                reports[0].bytes_per_vertex,
                reports[0].taps_per_vertex
            ),
            ("leap", 24, 3)
        );
        assert!(!reports[0].schedule.is_empty());
        let now = read(&mut sim, "U")?;
        sim.swap(sim.field("U")?)?;
        Ok([now, read(&mut sim, "U")?])
    };
    let expected = run(Device::Reference)?;
    // The second run finds what the first has cached.
    assert!(run(device)? == expected && run(device)? == expected);
    Ok(())
}

fn a10_periodic_ghosts_are_filled_in_a_box(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let image = |vertex: [usize; 3]| {
            from_fn(|axis| (vertex[axis] + [7, 5, 6][axis] - 2) % [7, 5, 6][axis] + 2)
        };
        for region in [sim.padded(), [0..4, 1..9, 3..10].into()] {
            let fields = [put_labels(sim, "U")?, put_labels(sim, "V")?];
            sim.fill_periodic(&fields, region)?;
            let expected = tabulate(sim.padded(), |vertex| {
                label(if holds(region, vertex) {
                    image(vertex)
                } else {
                    vertex
                })
            });
            for field in fields {
                assert_eq!(sim.read_part(field, sim.padded())?, expected);
            }
        }
        Ok(())
    })
}

fn a11_walls_mirror_at_either_end(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, all) = (put_labels(sim, "U")?, sim.padded());
        sim.fill_mirrored(&[u], Faces::X | Faces::Z_TOP, Parity::Antisymmetric, all)?;
        let expected = tabulate(all, |[x, y, z]| {
            let (mirror_x, mirror_z) = (if x < 2 { 4 - x } else { x.min(16 - x) }, z.min(14 - z));
            label([mirror_x, y, mirror_z])
                * if (mirror_x == x) == (mirror_z == z) {
                    1.0
                } else {
                    -1.0
                }
        });
        assert_eq!(sim.read_part(u, all)?, expected);

        let (u, region) = (put_labels(sim, "U")?, [3..6, 1..9, 0..10].into());
        sim.fill_mirrored(&[u], Faces::Y_BOT, Parity::Symmetric, region)?;
        let expected = tabulate(all, |[x, y, z]| {
            label([
                x,
                if y < 2 && holds(region, [x, y, z]) {
                    4 - y
                } else {
                    y
                },
                z,
            ])
        });
        assert_eq!(sim.read_part(u, all)?, expected);
        Ok(())
    })
}

fn a12_every_reduction_covers_the_interior(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let fields = [
            sim.field("U")?,
            sim.field("V")?,
            sim.field("W")?,
            sim.field("R")?,
        ];
        let data: [Array3<f64>; 4] = from_fn(|nth| {
            tabulate(sim.interior(), |vertex| {
                (label(vertex) + nth as f64).sin() - 0.25
            })
        });
        for (field, data) in fields.into_iter().zip(&data) {
            sim.write_part(field, sim.padded(), &tabulate(sim.padded(), |_| 1e9))?;
            sim.write(field, data)?;
        }
        let [u, v, w, r] = &data;
        let length = (u.pow2() + v.pow2() + w.pow2()).sqrt();
        let length_of_exponentials = (u.exp().pow2() + v.exp().pow2() + w.exp().pow2()).sqrt();
        let speed = &length / (4.0 * std::f64::consts::PI * r.exp()).sqrt();
        let vector = [fields[0], fields[1], fields[2]];
        let cases = [
            (Quantity::Scalar(fields[0]), u, Some(u.exp())),
            (
                Quantity::Vector(vector),
                &length,
                Some(length_of_exponentials),
            ),
            (Quantity::AlfvenSpeed(vector, fields[3]), &speed, None),
        ];
        let rms = |values: &Array3<f64>| (values.pow2().sum() / 210.0).sqrt();
        for (quantity, values, exponentials) in cases {
            let expected = [
                (
                    Statistic::Max,
                    Some(values.iter().copied().fold(f64::MIN, f64::max)),
                ),
                (
                    Statistic::Min,
                    Some(values.iter().copied().fold(f64::MAX, f64::min)),
                ),
                (Statistic::Sum, Some(values.sum())),
                (Statistic::Rms, Some(rms(values))),
                (Statistic::RmsExp, exponentials.as_ref().map(rms)),
            ];
            for (statistic, expected) in expected {
                match (sim.reduce(statistic, quantity), expected) {
                    (found, Some(expected)) => {
                        assert!((found? / expected - 1.0).abs() < 1e-13, "{statistic:?}")
                    }
                    (found, None) => assert_refused(found, &["RmsExp"]),
                }
            }
        }
        Ok(())
    })
}

fn errors_name_the_thing_and_leave_the_device_usable(device: Device) -> Verdict {
    let builder = set_up(MODEL, GRID, device)?;
    let (mut sim, mut other) = (builder.clone().build()?, builder.build()?);
    let (u, scale, careless) = (
        put_labels(&mut sim, "U")?,
        sim.kernel("scale")?,
        sim.kernel("careless")?,
    );
    assert_refused(
        sim.write(u, &Array3::zeros([7, 5, 6])),
        &["`U`", "[6, 5, 7]", "[7, 5, 6]"],
    );
    assert_refused(
        sim.launch(scale, (), [2..12, 2..7, 2..8]),
        &["[12, 7, 8]", "[11, 9, 10]"],
    );
    assert_refused(
        sim.read_part(u, [0..usize::MAX, 0..1, 0..1]),
        &["does not lie in the grid"],
    );
    assert_refused(
        sim.read_part(
            u,
            Part::Run {
                start: [10, 8, 9],
                count: 2,
            },
        ),
        &["2 vertices"],
    );
    assert_refused(
        sim.copy(u, [0..2, 0..2, 0..2], u, [0..3, 0..1, 0..1]),
        &["8 vertices", "`U`"],
    );
    assert_refused(
        sim.launch(sim.kernel("gather")?, (), sim.padded()),
        &["`gather`", "beyond the ghosts"],
    );
    assert_refused(
        sim.launch(careless, (), sim.interior()),
        &["`careless`", "`missing`", "not set"],
    );
    assert_refused(sim.get(sim.parameter::<f64>("missing")?), &["`missing`"]);
    assert_refused(
        sim.set(sim.parameter("order")?, 2),
        &["`order`", "run_const"],
    );
    assert_refused(sim.set(sim.parameter("AC_ngrid")?, [8; 3]), &["`AC_ngrid`"]);
    assert_refused(sim.parameter::<i32>("gain"), &["`gain`", "f64", "i32"]);
    assert_refused(
        sim.on(other.create_stream()?).synchronize(),
        &["another simulation"],
    );
    sim.set(sim.parameter("missing")?, 3.0)?;
    sim.launch(careless, (), sim.interior())?;
    sim.swap(u)?;
    assert_eq!(sim.read(u)?, 3.0 * tabulate(sim.interior(), label));
    assert_refused(set_up(MODEL, "", device)?.build(), &["AC_ngrid"]);
    assert_refused(
        set_up(MODEL, "AC_ngrid = {4,0,4}", device)?.build(),
        &["AC_ngrid", "4 x 0 x 4"],
    );
    Ok(())
}
