//! Several ranks: messages, subdomains, probes and sparse sums.

use crate::{Drift, builder, drifted};
use alfven::ndarray::{Axis, array};
use alfven::{Activity, Communicator, Distribution, Error, Heading, Pose, ProcessGrid, Result};
use alfven::{SparseOptions, SparsePlan, Statistic, Tier, Transport, Wire, run_ranks};

#[cfg(feature = "mpi")]
fn a_program_hands_over_its_communicator(own: &mpi::topology::SimpleCommunicator) -> Communicator {
    Communicator::from_mpi(own)
}

#[test]
fn a_communicator_sends_sums_and_splits() -> Result<()> {
    let ranks = run_ranks(3, |world| {
        let rank = world.rank();
        assert_eq!(
            (Communicator::world()?.size(), Communicator::alone().size()),
            (3, 1)
        );
        let (mut total, mut most, mut bytes) = ([rank as f64], [rank as f64], vec![7; rank + 1]);
        world.sum(&mut total)?;
        world.max(&mut most)?;
        world.broadcast(&mut bytes)?;
        assert_eq!((total, most, bytes), ([3.0], [2.0], vec![7]));

        let [ahead, behind] = [Heading::Forward, Heading::Backward].map(|way| world.ring(way));
        let sent = world.send(ahead, 1, vec![rank as u8])?;
        let mut received = world.receive(behind, 1, 1)?;
        while !received.poll()? {}
        assert_eq!(received.wait()?, [behind.rank() as u8]);
        sent.wait()?;
        world.barrier()?;

        let own = if rank == 1 {
            Err(Error::Invalid("no".into()))
        } else {
            Ok(())
        };
        assert!(world.agree(own).is_err());

        let group = world.split(rank / 2, rank)?;
        let mut sim = builder().communicator(&group).build()?;
        sim.run(Drift::init)?;
        sim.advance(Drift::step, 1 + rank as u64 / 2)?;
        assert_eq!(sim.read(Drift::T)?, drifted(1 + rank / 2));
        Ok::<_, Error>(sim.communicator().size())
    })?;
    assert_eq!(ranks, [2, 2, 1]);
    Ok(())
}

#[test]
fn ranks_share_a_grid() -> Result<()> {
    let mut distribution = Distribution::from_env()?;
    distribution.process_grid = ProcessGrid::Exactly([2, 1, 2]);
    distribution.transport = Transport::default().without(Tier::Ipc);
    distribution.pose = Some(Pose::Evenly {
        nodes: 2,
        sockets: 1,
    });
    distribution.node_order = vec!["0".into(), "1".into()];
    distribution.forced_axes = [false, true, false];
    (distribution.overlap, distribution.heap_limit) = (Some(true), Some(1 << 30));
    distribution.huge_pages = false;
    assert_eq!(
        "staged".parse::<Transport>()?,
        Transport::only(Tier::Staged)
    );
    let ranks = run_ranks(4, |world| {
        let rank = world.rank();
        let mut sim = builder().distribution(distribution.clone()).build()?;
        let layout = sim.decomposition().clone();
        let [x, _, z] = layout.coordinate(rank);
        assert_eq!(layout.process_grid(), [2, 1, 2]);
        assert_eq!(layout.points(rank), [2 * x..2 * x + 2, 0..3, z..z + 1]);
        let beside = layout.neighbour(rank, 0, Heading::Forward)?;
        assert_eq!(beside.rank(), layout.displaced(rank, [1, 0, 0]));
        assert!(layout.node_block().is_some());

        sim.scatter(Drift::T, (rank == 0).then_some(drifted(0).view()))?;
        let times = sim.time_parts(2, |sim| sim.advance(Drift::step, 2))?;
        assert!(times.bytes_sent > 0);
        assert_eq!(sim.gather(Drift::T)?, (rank == 0).then(|| drifted(2)));
        let own = sim.read_local(Drift::T)?;
        sim.write_local(Drift::T, &(own * 2.0))?;
        sim.set(Drift::amount, 1.0 + rank as f64)?;
        sim.run(Drift::heat)?;
        sim.run(Drift::measure)?;
        assert_eq!(sim.read(Drift::T)?, drifted(2) * 2.0 + 1.0);
        assert_eq!(
            (sim.get(Drift::total)?, sim.get(Drift::own_total)?),
            (2976.0, 6.0)
        );
        for activity in [
            Some(Activity::Computation),
            Some(Activity::Communication),
            None,
        ] {
            sim.restrict_to(activity);
            sim.run(Drift::step)?;
        }
        Ok::<_, Error>(())
    });
    ranks.map(drop)
}

#[test]
fn probes_sample_deposit_and_project() -> Result<()> {
    let ranks = run_ranks(2, |_| {
        let mut sim = builder().build()?;
        sim.run(Drift::init)?;
        let mut probes = sim.probes(&[Drift::T], &[[1.5, 1.0, 0.5]], Wire::Exact)?;
        assert_eq!(sim.sample(&mut probes)?, array![[61.5]]);
        let mut camera = sim.projection(&[Drift::T], [0.0, 0.0, 1.0], Wire::F64)?;
        let image = sim.project(&mut camera)?;
        assert_eq!(image.index_axis(Axis(0), 0), drifted(0).sum_axis(Axis(0)));
        assert!(camera.traffic().entries.iter().sum::<u64>() > 0);
        assert!(!probes.traffic().to_string().is_empty());
        sim.deposit(&mut probes, &array![[4.0]])?;
        sim.reduce(Statistic::Sum, Drift::T)
    })?;
    assert_eq!(ranks, [1480.0; 2]);
    Ok(())
}

#[test]
fn a_sparse_plan_adds_and_gathers() -> Result<()> {
    for wire in [Wire::Exact, Wire::F64, Wire::F32, Wire::F16] {
        let mut options = SparseOptions::default();
        (options.batch, options.wire, options.distribution) = (2, wire, None);
        let gathered = run_ranks(2, |world| {
            let mut plan = SparsePlan::new(&world, &[7], |_| 1, &options)?;
            assert_eq!(plan.owned(), &[7][..world.rank()]);
            let totals = plan.scatter_add(&[1.5, 2.0])?;
            plan.gather(&totals)
        })?;
        assert_eq!(gathered, [[3.0, 4.0]; 2]);
    }
    Ok(())
}
