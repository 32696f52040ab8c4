//! A host program's streams, on a mock GPU that runs them late. A CPU does all at once, and so cannot tell.

use super::mock_gpu::MockGpu;
use super::simulations::{Sim, model};
use crate::{Communicator, Result};

/// `push` appends a digit to the out buffer, which so tells the launches and their order.
const MODEL: &str = "hostdefine STENCIL_ORDER (2)
    Field U
    real digit, table[1]
    gmem real stored[1]
    Kernel push(real more) { write(U, 10.0 * previous(U) + more) }
    Kernel push_settings(int at) { write(U, 10.0 * previous(U) + digit + table[at] + stored[at]) }";

/// Runs a program with each mixture of eager and lazy streams, and checks what it leaves in `U`.
fn assert_pushes(expected: [f64; 2], program: impl Fn(&mut Sim) -> Result<()>) {
    for seed in 0..16 {
        let gpu = move || {
            let machine = Default::default();
            (0..seed % 4).for_each(|_| drop(MockGpu::new(&machine, 0)));
            MockGpu::new(&machine, seed)
        };
        let builder = model(MODEL, [2, 1, 1]).communicator(&Communicator::alone());
        let mut sim = builder
            .custom_backend(move || Box::new(gpu()))
            .build()
            .unwrap();
        program(&mut sim).unwrap();
        let u = sim.field("U").unwrap();
        sim.swap(u).unwrap();
        assert_eq!(
            Vec::from_iter(sim.read(u).unwrap()),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_launch_sees_the_values_that_were_set_before_it() {
    assert_pushes([14747.0; 2], |sim| {
        let (push, stream) = (sim.kernel("push_settings")?, sim.create_stream()?);
        for value in [0.0, 1.0, 2.0, 1.0, 2.0] {
            sim.set(sim.parameter("digit")?, value + 1.0)?;
            sim.write_array(sim.array::<f64>("table")?, &[value])?;
            sim.write_array(sim.array::<f64>("stored")?, &[value])?;
            let all = sim.interior();
            sim.on(stream).launch(push, 0, all)?;
        }
        Ok(())
    });
}

#[test]
fn work_on_a_stream_follows_and_precedes_that_of_the_simulation() {
    assert_pushes([124124124.0, 134134134.0], |sim| {
        let (push, streams) = (
            sim.kernel("push")?,
            [sim.create_stream()?, sim.create_stream()?],
        );
        for _ in 0..3 {
            sim.launch(push, 1.0, sim.interior())?;
            sim.on(streams[0]).launch(push, 2.0, [1..2, 0..1, 0..1])?;
            sim.on(streams[1]).launch(push, 3.0, [2..3, 0..1, 0..1])?;
            sim.launch(push, 4.0, sim.interior())?;
        }
        Ok(())
    });
}

#[test]
fn waiting_for_one_stream_or_for_all_orders_two_streams() {
    assert_pushes([121212.0; 2], |sim| {
        let (push, streams) = (
            sim.kernel("push")?,
            [sim.create_stream()?, sim.create_stream()?],
        );
        let all = sim.interior();
        for _ in 0..3 {
            sim.on(streams[0]).launch(push, 1.0, all)?;
            sim.on(streams[0]).synchronize()?;
            sim.on(streams[1]).launch(push, 2.0, all)?;
            sim.synchronize()?;
        }
        Ok(())
    });
}
