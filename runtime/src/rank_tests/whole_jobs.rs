//! Tests that each need an MPI job of four processes to themselves. `.ci/checks/mpi.sh` runs them.

use super::halos::Rig;
use crate::backend::reference::Reference;
use crate::{Communicator, Distribution, Error, Result, Tier, Transport, run_ranks};
use mpi::traits::{Communicator as _, CommunicatorCollectives};

fn rig(comm: &Communicator, transport: Transport) -> Result<Rig<Reference>> {
    assert!(!comm.is_one_process(), "this test needs mpirun");
    Rig::new(
        comm,
        &Distribution {
            transport,
            ..Default::default()
        },
        Reference::default(),
        [6; 3],
        2,
    )
}

/// Exchanges halos for ever, but for what rank 2 does before its third step. Ends as `main` would.
fn run_until(mishap: impl Fn() -> Result<()> + Sync) {
    let outcome = run_ranks(1, |comm| {
        let mut rig = rig(&comm, Transport::default())?;
        (0..).try_for_each(|step| {
            if (comm.rank(), step) == (2, 3) {
                mishap()
            } else {
                rig.check_periodic(1)
            }
        })
    });
    eprintln!("error: {}", outcome.unwrap_err());
    std::process::exit(1);
}

#[test]
#[ignore = "ends its MPI job"]
fn an_error_on_one_rank_ends_the_job() {
    run_until(|| Err(Error::Invalid("the disk is full".into())));
}

#[test]
#[ignore = "ends its MPI job"]
fn a_panic_on_one_rank_ends_the_job() {
    run_until(|| panic!("a bug at step 3"));
}

#[test]
#[ignore = "ends its MPI job"]
fn a_killed_rank_ends_the_job() {
    run_until(|| {
        // SAFETY: it takes no memory.
        unsafe { libc::raise(libc::SIGKILL) };
        Ok(())
    });
}

#[test]
#[ignore = "needs an MPI job"]
fn a_rank_that_cannot_share_memory_takes_a_slower_tier() {
    let world = Communicator::world().unwrap();
    // MPI opens its own paths between the ranks on first use.
    rig(&world, Transport::only(Tier::Staged))
        .unwrap()
        .check_periodic(1)
        .unwrap();
    if world.rank() == 2 {
        let no_more_files = libc::rlimit {
            rlim_cur: 3,
            rlim_max: 3,
        };
        // SAFETY: it reads one struct.
        let status = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &no_more_files) };
        assert_eq!(status, 0);
    }
    for _ in 0..2 {
        let mut rig = rig(&world, Transport::default().without(Tier::Direct)).unwrap();
        let links = &rig.halo.links;
        for link in 0..3 {
            let is_spoilt = [world.rank(), links.peer(link)].contains(&2);
            assert_eq!(
                links.tier(link),
                if is_spoilt { Tier::Staged } else { Tier::Ipc }
            );
        }
        rig.check_periodic(3).unwrap();
    }
    world.barrier().unwrap();
}

#[test]
#[ignore = "needs an MPI job"]
fn set_up_and_tear_down_leave_nothing_behind() {
    let world = Communicator::world().unwrap();
    let segments = || {
        std::fs::read_to_string("/proc/self/maps")
            .unwrap()
            .matches("memfd:alfven")
            .count()
    };
    let files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    world.barrier().unwrap();
    let files_before = files();
    for _ in 0..50 {
        let mut rig = rig(&world, Transport::default()).unwrap();
        assert_eq!(segments(), 4);
        rig.check_periodic(1).unwrap();
        drop(rig);
        world.barrier().unwrap();
    }
    // A rank that was slow to let go has its peers free their heaps at their next set-up.
    Rig::new(
        &world,
        &Distribution::default(),
        Reference::default(),
        [6; 3],
        0,
    )
    .unwrap();
    assert_eq!((segments(), files()), (0, files_before));
}

#[test]
#[ignore = "needs an MPI job with ALFVEN_POSE=2"]
fn a_sparse_plan_takes_its_settings_from_the_environment() {
    let world = Communicator::world().unwrap();
    let plan = crate::SparsePlan::new(&world, &[0], |_| 0, &Default::default()).unwrap();
    assert_eq!(plan.traffic().entries[2], 1);
}

#[test]
#[ignore = "needs an MPI job"]
fn a_program_hands_over_its_own_communicator() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let half = world
        .split_by_color(mpi::topology::Color::with_value(world.rank() % 2))
        .unwrap();
    let ours = Communicator::from_mpi(&half);
    assert_eq!((ours.rank(), ours.size()), (world.rank() as usize / 2, 2));
    let mut rig = rig(&ours, Transport::default()).unwrap();
    rig.check_periodic(3).unwrap();
    // At this thread level, another thread is refused.
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| ours.barrier()).join().unwrap());
    super::assert_refused(elsewhere, &["only the thread that started it"]);
    assert_eq!(ours.seat().number, world.rank() as usize);
    world.barrier();
    // Our objects may outlive MPI.
    drop((half, universe));
    drop(rig);
}

#[test]
#[ignore = "needs an MPI job"]
fn threads_share_an_mpi_that_takes_one_call_at_a_time() {
    let world = Communicator::world().unwrap();
    let level = mpi::environment::threading_support();
    assert_eq!(level, mpi::Threading::Serialized);
    let work = |group: Communicator| {
        for round in 0..30 {
            let (half, mut total) = (group.split(group.rank() % 2, 0)?, [f64::from(round)]);
            half.sum(&mut total)?;
            assert_eq!(total, [f64::from(2 * round)]);
        }
        Ok::<_, Error>(())
    };
    let groups = [(); 3].map(|()| world.duplicate().unwrap());
    std::thread::scope(|scope| {
        for group in groups {
            scope.spawn(|| work(group).unwrap());
        }
    });
}
