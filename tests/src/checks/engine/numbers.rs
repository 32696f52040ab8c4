//! The ways in which reductions and large indices go wrong.

use super::{
    Check, Sim, Verdict, advance, assert_refused, label, on_ranks, read, set_up, tabulate,
};
use alfven::{Device, Statistic, Wire};

pub fn checks() -> Vec<Check> {
    checks![
        nan_is_never_lost,
        reductions_start_from_nothing,
        sums_do_not_move_with_threads_or_ranks,
        a_grid_too_large_is_refused_before_allocating,
        a_long_thin_grid_is_processed_whole,
        a_long_list_of_vertices_is_processed_whole,
    ]
}

const MODEL: &str = r#"
hostdefine STENCIL_ORDER (2)
Field U
global output real most, least, total
global output int positive
Stencil below { [-1][0][0] = 1.0 }
Kernel probe() {
    reduce_max(U, most)
    reduce_min(U, least)
    reduce_sum(U, total)
    reduce_sum(value(U) > 0.0 ? 1 : 0, positive)
}
Kernel decay() { write(U, U - below(U) / total) }
Kernel rise() { write(U, below(U) + 1.0) }
BoundConds wrap { periodic(BOUNDARY_XYZ) }
ComputeSteps measure(wrap) { probe() }
ComputeSteps step(wrap) { probe() decay() }
ComputeSteps shift(wrap) { rise() }
"#;

const GRID: &str = "AC_ngrid = {5,3,7}";

/// The greatest, the least and the sum, on which the model's reductions and the built-in ones agree.
fn measure(sim: &mut Sim) -> Verdict<[f64; 3]> {
    advance(sim, "measure", 1)?;
    let mut results = [0.0; 3];
    let kinds = [
        ("most", Statistic::Max),
        ("least", Statistic::Min),
        ("total", Statistic::Sum),
    ];
    for (result, (output, statistic)) in results.iter_mut().zip(kinds) {
        *result = sim.get(sim.output(output)?)?;
        assert_eq!(
            sim.reduce(statistic, sim.field("U")?)?.to_bits(),
            f64::to_bits(*result)
        );
    }
    Ok(results)
}

fn nan_is_never_lost(device: Device) -> Verdict {
    on_ranks(&set_up(MODEL, GRID, device)?, &[1, 3], |sim| {
        let (u, all) = (sim.field("U")?, sim.padded());
        for place in [Some([1, 1, 1]), Some([3, 2, 4]), Some([5, 3, 7]), None] {
            sim.write_part(
                u,
                all,
                &tabulate(all, |vertex| {
                    if place.is_none_or(|place| place == vertex) {
                        f64::NAN
                    } else {
                        1.0
                    }
                }),
            )?;
            assert!(
                measure(sim)?.iter().all(|result| result.is_nan()),
                "{place:?}"
            );
            assert!(
                sim.reduce(Statistic::Rms, u)?.is_nan()
                    && sim.reduce(Statistic::Min, [u; 3])?.is_nan()
            );
        }
        // Only the ghosts are NaN now.
        sim.write(u, &tabulate(sim.interior(), |_| 1.0))?;
        assert_eq!(measure(sim)?, [1.0, 1.0, 105.0]);
        Ok(())
    })
}

fn reductions_start_from_nothing(device: Device) -> Verdict {
    on_ranks(&set_up(MODEL, GRID, device)?, &[1, 3], |sim| {
        for (value, positive) in [(-5.0, 0), (7.0, 105), (1.0, 105)] {
            sim.write(sim.field("U")?, &tabulate(sim.interior(), |_| value))?;
            assert_eq!(measure(sim)?, [value, value, 105.0 * value]);
            assert_eq!(sim.get(sim.output::<i32>("positive")?)?, positive);
        }
        // Only one rank has a part in this box.
        sim.launch(sim.kernel("probe")?, (), [1..2, 1..2, 1..3])?;
        assert_eq!(
            [
                sim.get(sim.output::<f64>("least")?)?,
                sim.get(sim.output::<f64>("total")?)?
            ],
            [1.0, 2.0]
        );
        Ok(())
    })
}

fn sums_do_not_move_with_threads_or_ranks(device: Device) -> Verdict {
    let run = |sim: &mut Sim| -> Verdict<_> {
        let spread = |vertex| label(vertex).sin() * 10f64.powf(8.0 * label(vertex).cos());
        sim.write(sim.field("U")?, &tabulate(sim.interior(), spread))?;
        advance(sim, "step", 12)?;
        Ok((measure(sim)?, read(sim, "U")?))
    };
    let conf = "AC_ngrid = {37,9,11}";
    let expected = run(&mut set_up(MODEL, conf, Device::Reference)?.build()?)?;
    for (threads, ranks) in [(1, 1), (3, 1), (1, 3)] {
        on_ranks(
            &set_up(MODEL, conf, device)?.threads(threads),
            &[ranks],
            |sim| {
                assert_eq!(run(sim)?, expected);
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn a_grid_too_large_is_refused_before_allocating(device: Device) -> Verdict {
    let build = |size: &str| {
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>(
            set_up(MODEL, &format!("AC_ngrid = {size}"), device)?.build(),
        )
    };
    assert_refused(
        build("{130000,130000,1300}")?,
        &["memory", "130000 x 130000 x 1300"],
    );
    assert_refused(build("{1000000000,1000000000,1000000000}")?, &["too large"]);
    assert_refused(build("{2147483647,2,2}")?, &["out of range"]);
    Ok(())
}

fn a_long_thin_grid_is_processed_whole(device: Device) -> Verdict {
    let mut sim = set_up(MODEL, "AC_ngrid = {4,4,70000}", device)?.build()?;
    let u = sim.field("U")?;
    sim.write(u, &tabulate(sim.interior(), |[_, _, z]| z as f64))?;
    advance(&mut sim, "shift", 1)?;
    sim.fill_periodic(&[u], sim.padded())?;
    let shifted = |[_, _, z]: [usize; 3]| ((z + 69_998) % 70_000 + 2) as f64;
    assert!(sim.read_part(u, sim.padded())? == tabulate(sim.padded(), shifted));
    assert_eq!(
        sim.reduce(Statistic::Sum, u)?,
        16.0 * (70_001.0 * 35_001.0 - 1.0)
    );
    Ok(())
}

fn a_long_list_of_vertices_is_processed_whole(device: Device) -> Verdict {
    // A million where launches have limits. An unoptimised CPU takes half a minute for that, so it gets
    // just over 65535.
    let side = if device == Device::Cuda { 100 } else { 41 };
    let conf = format!("AC_ngrid = {{{side},{side},{side}}}");
    let mut sim = set_up(MODEL, &conf, device)?.build()?;
    let (u, labels) = (sim.field("U")?, tabulate(sim.interior(), label));
    sim.write(u, &labels)?;
    let vertices = labels.indexed_iter().map(|((z, y, x), _)| [x, y, z]);
    let positions = Vec::from_iter(vertices.map(|vertex| vertex.map(|index| index as f64)));
    let mut probes = sim.probes(&[u], &positions, Wire::Exact)?;
    let samples = sim.sample(&mut probes)?;
    assert!(samples.iter().eq(&labels));
    sim.deposit(&mut probes, &samples)?;
    assert!(sim.read(u)? == 2.0 * labels);
    Ok(())
}
