//! What only threads can show: the protocols on mock GPUs, and how threads end.

use super::halos::Rig;
use super::mock_gpu::{Fault, MockGpu};
use super::simulations::{WALLS, assert_same, walled};
use super::tiers::count_uploads;
use super::{assert_refused, on_ranks, posing};
use crate::backend::reference::Reference;
use crate::{Communicator, Distribution, Error, Result, Tier, Transport, run_ranks};
use alfven_step::Reach;

fn with_transport(transport: &str) -> Distribution {
    Distribution {
        transport: transport.parse().unwrap(),
        forced_axes: [true; 3],
        ..Default::default()
    }
}

#[test]
fn packing_unpacking_and_reuse_wait_for_the_device() {
    for choices in [
        with_transport("local"),
        with_transport("ipc"),
        with_transport("staged"),
        posing("2"),
    ] {
        let machine = Default::default();
        on_ranks(4, |comm| {
            let mut rig = Rig::new(
                &comm,
                &choices,
                MockGpu::new(&machine, comm.rank()),
                [2, 3, 4],
                1,
            )?;
            assert_eq!(rig.halo.links.notice, None);
            rig.check_periodic(100)?;
            rig.check([Reach::of_offsets([[0, -1, 1]]); 2], [false; 3], 100)
        });
    }
}

#[test]
fn shuffled_boxes_wait_for_the_device() {
    for choices in ["local", "ipc", "staged"].map(with_transport) {
        let machine = Default::default();
        on_ranks(4, |comm| {
            super::shuffles::check(&comm, &choices, &mut MockGpu::new(&machine, comm.rank()))
        });
    }
}

#[test]
fn a_tier_that_fails_on_one_rank_is_dropped_at_both_ends() {
    for (fault, cause) in [
        (Fault::CannotOpen, "invalid handle"),
        (Fault::OpensElsewhere, "self-test"),
    ] {
        let machine = Default::default();
        on_ranks(3, |comm| {
            let rig = |transport| {
                let mut gpu = MockGpu::new(&machine, comm.rank());
                gpu.fault = (comm.rank() == 2).then_some(fault);
                Rig::new(&comm, &with_transport(transport), gpu, [3, 3, 9], 2)
            };
            assert_refused(rig("ipc"), &["ipc tier fails", cause]);
            assert_refused(rig("direct"), &["CUDA-aware"]);
            let mut rig = rig("no-local")?;
            let links = &rig.halo.links;
            for peer in 0..3 {
                let is_spoilt = (peer == 2) != (comm.rank() == 2);
                assert_eq!(
                    links.tier(peer),
                    if is_spoilt { Tier::Staged } else { Tier::Ipc }
                );
            }
            assert!(
                links
                    .notice
                    .as_ref()
                    .is_some_and(|notice| notice.contains(cause))
            );
            rig.check_periodic(3)
        });
    }
}

#[test]
fn gpus_are_told_apart_by_uuid_though_each_is_number_0() {
    let machine = Default::default();
    on_ranks(4, |comm| {
        for (uuids, faulty, uploads) in [
            ([7; 4], None, 1.0),
            ([1, 2, 1, 2], None, 2.0),
            ([1, 2, 3, 4], None, 4.0),
            ([7; 4], Some(3), 2.0),
        ] {
            let mut gpu = MockGpu::new(&machine, 15 + comm.rank());
            gpu.uuid = uuids[comm.rank()];
            gpu.fault = (Some(comm.rank()) == faulty).then_some(Fault::CannotOpen);
            assert_eq!(
                count_uploads(&comm, &with_transport("ipc"), gpu, b"table")?,
                uploads
            );
        }
        Ok(())
    });
}

/// Four ranks exchange halos for ever, but for what rank 2 does before its third step.
fn run_until(transport: Transport, mishap: impl Fn() -> Result<()> + Sync) -> Result<Vec<()>> {
    run_ranks(4, |comm| {
        let choices = Distribution {
            transport,
            ..Default::default()
        };
        let mut rig = Rig::new(&comm, &choices, Reference::default(), [4; 3], 1)?;
        (0..).try_for_each(|step| {
            if (comm.rank(), step) == (2, 3) {
                mishap()
            } else {
                rig.check_periodic(1)
            }
        })
    })
}

#[test]
fn an_error_or_a_panic_on_one_rank_ends_all_with_its_cause() {
    for transport in Tier::ALL.map(Transport::only) {
        assert_refused(
            run_until(transport, || Err(Error::Invalid("disk full".into()))),
            &["disk full"],
        );
    }
    let panic =
        std::panic::catch_unwind(|| run_until(Transport::default(), || panic!("at step 3")));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"at step 3"));
}

#[test]
fn waiting_for_a_rank_that_has_finished_is_an_error() {
    let lopsided = |comm: Communicator| {
        if comm.rank() == 1 {
            Ok(())
        } else {
            comm.barrier()
        }
    };
    assert_refused(run_ranks(3, lopsided), &["rank 1 has finished"]);
}

#[test]
fn the_world_is_the_threads_or_the_caller_alone() {
    let place = || Communicator::world().map(|world| (world.rank(), world.size()));
    assert_eq!(place().unwrap(), (0, 1));
    assert_eq!(run_ranks(2, |_| place()).unwrap(), [(0, 2), (1, 2)]);
    for ranks in [0, usize::MAX] {
        assert_refused(run_ranks(ranks, |_| place()), &["1 to 1024"]);
    }
}

#[test]
fn kernels_and_overlapped_exchanges_do_not_race_on_late_streams() {
    let (machine, made) = (Default::default(), std::sync::atomic::AtomicUsize::new(0));
    let gpu = move || {
        MockGpu::new(
            &machine,
            made.fetch_add(1, std::sync::atomic::Ordering::Relaxed),
        )
    };
    let builder = walled(1, [3, 6, 8], ["", "", WALLS[0]]).custom_backend(move || Box::new(gpu()));
    let choices = [with_transport("ipc"), with_transport("staged"), posing("2")];
    let overlapping = |mut choices: Distribution| {
        choices.overlap = Some(true);
        (4, choices)
    };
    assert_same(&builder, 200, choices.map(overlapping));
}

#[test]
fn transforms_and_their_transposes_do_not_race_on_late_streams() {
    let (machine, made) = (Default::default(), std::sync::atomic::AtomicUsize::new(0));
    let number = move || made.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let gpu = move || MockGpu::new(&machine, number());
    let builder = super::fourier::filtered().custom_backend(move || Box::new(gpu()));
    let choices = ["ipc", "staged"].map(with_transport);
    assert_same(&builder, 5, choices.map(|choices| (4, choices)));
}
