//! Copies to, from and within a device.

use super::{GRID, MODEL, on_one_and_four_ranks, put_labels};
use crate::checks::engine::{label, read, set_up, set_up_in, tabulate};
use crate::checks::{Check, Verdict};
use alfven::ndarray::{Array3, s};
use alfven::{Device, Part, Region, Statistic};
use alfven_ir::Precision;

pub fn checks() -> Vec<Check> {
    checks![
        parts_are_copied_to_from_and_within_the_device,
        copies_run_on_streams,
        copies_go_between_simulations,
        copies_convert_single_precision
    ]
}

fn parts_are_copied_to_from_and_within_the_device(device: Device) -> Verdict {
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

fn copies_run_on_streams(device: Device) -> Verdict {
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

fn copies_go_between_simulations(device: Device) -> Verdict {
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

fn copies_convert_single_precision(device: Device) -> Verdict {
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
