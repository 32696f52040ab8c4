//! Stepping by hand, and streams.

use crate::{Drift, drifted, started};
use alfven::{Faces, HostBuffer, Parity, Result, Stream, Transfer};

#[test]
fn a_launch_fills_no_ghost_and_swaps_nothing() -> Result<()> {
    let mut sim = started()?;
    let (interior, all) = (sim.interior(), sim.padded());
    sim.fill_periodic(&[Drift::T], all)?;
    sim.launch(Drift::drift, (), interior)?;
    assert_eq!(sim.read(Drift::T)?, drifted(0));
    sim.swap(Drift::T)?;
    sim.launch(Drift::add, (Drift::T, 0.5), interior)?;
    sim.swap(Drift::T)?;
    assert_eq!(sim.read(Drift::T)?, drifted(1) + 0.5);
    Ok(())
}

#[test]
fn a_mirror_reflects_about_the_outermost_vertex() -> Result<()> {
    let mut sim = started()?;
    for parity in [Parity::Symmetric, Parity::Antisymmetric] {
        let sign = match parity {
            Parity::Symmetric => 1.0,
            Parity::Antisymmetric => -1.0,
        };
        sim.fill_mirrored(
            &[Drift::T],
            Faces::X_BOT | Faces::X_TOP,
            parity,
            sim.padded(),
        )?;
        let row = Vec::from_iter(sim.read_part(Drift::T, [0..6, 2..3, 1..2])?);
        assert_eq!(row, [sign * 11.0, 10.0, 11.0, 12.0, 13.0, sign * 12.0]);
    }
    assert_eq!(Faces::X | Faces::Y | Faces::Z, Faces::ALL);
    Ok(())
}

#[test]
fn a_stream_does_its_work_in_order() -> Result<()> {
    let mut sim = started()?;
    let stream: Stream = sim.create_stream()?;
    let (own, all) = (sim.subdomain(), sim.padded());
    let mut buffer: HostBuffer<f64> = sim.host_buffer(own.shape())?;
    buffer.view_mut().assign(&drifted(1));
    let upload: Transfer<f64> = sim.on(stream).write(Drift::SPARE, own, buffer)?;
    let buffer = sim.wait(upload)?;

    let mut queue = sim.on(stream);
    queue.copy(Drift::SPARE, own, Drift::T, own)?;
    queue.fill_mirrored(&[Drift::T], Faces::Z, Parity::Symmetric, all)?;
    queue.fill_periodic(&[Drift::T], all)?;
    queue.launch(Drift::drift, (), own)?;
    queue.synchronize()?;
    sim.swap(Drift::T)?;
    let download = sim.on(stream).read(Drift::T, own, buffer)?;
    assert_eq!(sim.wait(download)?.view(), drifted(2));
    Ok(())
}
