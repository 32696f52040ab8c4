//! What a step must not do once it has been prepared.

use super::simulations::{case, on_grid, start};
use super::{every_transport, on_ranks};
use crate::Distribution;

#[test]
fn exchanges_reductions_and_profiles_allocate_nothing() {
    for (name, choices) in ["heat_walls", "adaptive_dt", "layer_means"]
        .into_iter()
        .cycle()
        .zip(every_transport())
    {
        let builder = case(name).conf_text("AC_ngrid = {4,6,8}");
        on_ranks(4, |comm| {
            let mut sim = start(
                &builder,
                &comm,
                &Distribution {
                    overlap: Some(true),
                    ..choices.clone()
                },
            )?;
            let step = sim.steps("step")?;
            sim.advance(step, 3)?;
            // The interpreter allocates for each launch, so the kernels are left out.
            sim.restrict_to(Some(crate::Activity::Communication));
            let allocations = allocation_counter::measure(|| sim.advance(step, 5).unwrap());
            assert_eq!(allocations.count_total, 0, "{name} with {choices:?}");
            Ok(())
        });
    }
}

#[test]
fn a_rank_takes_a_step_while_a_distant_one_has_not_begun() {
    let builder = case("heat").conf_text("AC_ngrid = {4,4,8}");
    on_ranks(4, |comm| {
        let mut sim = start(&builder, &comm, &on_grid([1, 1, 4]).1)?;
        let step = sim.steps("step")?;
        sim.run(step)?;
        if comm.rank() == 2 {
            comm.receive(0, 0, 1)?.wait()?;
        }
        sim.run(step)?;
        if comm.rank() == 0 {
            comm.send(2, 0, vec![1])?.wait()?;
        }
        let field = sim.read(sim.field("T")?)?;
        let mut alone = start(
            &builder,
            &crate::Communicator::alone(),
            &Distribution::default(),
        )?;
        alone.advance(step, 2)?;
        assert_eq!(field, alone.read(alone.field("T")?)?);
        Ok(())
    });
}
