//! Messages, collectives and node discovery.

use super::{assert_refused, on_ranks, posing};
use crate::cluster::Cluster;
use crate::{Combine, Device, Distribution, Error, Heading, ProcessGrid};

#[test]
fn collectives_leave_their_result_on_every_rank() {
    on_ranks(3, |comm| {
        let rank = comm.rank();
        let mut sums = [[1e16, 1.0, -1e16][rank], rank as f64];
        comm.sum(&mut sums)?;
        assert_eq!(sums, [1.0, 3.0]);
        let mut words = [u64::MAX - 1, 5, 1 << 63][rank..=rank].to_vec();
        comm.all_reduce(&mut words, Combine::Max)?;
        assert_eq!(words, [u64::MAX - 1]);
        let mut bytes = vec![rank as u8 + 7; 2 + rank];
        assert_eq!(comm.all_gather(&bytes[2..])?, [vec![], vec![8], vec![9, 9]]);
        comm.broadcast(&mut bytes)?;
        assert_eq!(bytes, [7, 7]);
        comm.barrier()
    });
}

#[test]
fn a_maximum_keeps_nan_from_any_rank_and_starts_from_nothing() {
    on_ranks(3, |comm| {
        let mut values = [0, 1, 2].map(|holder| if holder == comm.rank() { f64::NAN } else { 1.0 });
        comm.max(&mut values)?;
        assert!(values.iter().all(|value| value.is_nan()));
        let mut negative = [-5.0 - comm.rank() as f64];
        comm.max(&mut negative)?;
        assert_eq!(negative, [-5.0]);
        Ok(())
    });
}

#[test]
fn messages_stay_apart_when_both_neighbours_are_one_rank() {
    for ranks in [1, 2, 3] {
        on_ranks(ranks, |comm| {
            let line =
                Cluster::join(&comm, &Distribution::default())?.decompose([1, 1, 9], [0; 3])?;
            let headings = [Heading::Backward, Heading::Forward];
            let along_z = headings.map(|heading| line.neighbour(comm.rank(), 2, heading).unwrap());
            for [behind, ahead] in [headings.map(|heading| comm.ring(heading)), along_z] {
                let (from_behind, mut from_ahead) =
                    (comm.receive(behind, 1, 2)?, comm.receive(ahead, 1, 2)?);
                assert!(!from_ahead.poll()?);
                comm.barrier()?;
                let rank = comm.rank() as u8;
                let sends = [
                    comm.send(behind, 1, vec![rank, b'b'])?,
                    comm.send(ahead, 1, vec![rank, b'f'])?,
                ];
                assert_eq!(from_behind.wait()?, [behind.rank() as u8, b'f']);
                assert_eq!(from_ahead.wait()?, [ahead.rank() as u8, b'b']);
                sends
                    .into_iter()
                    .try_for_each(|send| send.wait().map(drop))?;
            }
            assert_refused(comm.send(ranks, 0, Vec::new()), &["no rank"]);
            Ok(())
        });
    }
}

#[test]
fn long_messages_travel_in_pieces() {
    on_ranks(2, |comm| {
        let comm = comm.with_piece_bytes(24);
        let text = |rank: usize| Vec::from_iter((0..100).map(|byte| byte + rank as u8));
        let send = comm.send(1 - comm.rank(), 0, text(comm.rank()))?;
        assert_eq!(
            comm.receive(1 - comm.rank(), 0, 100)?.wait()?,
            text(1 - comm.rank())
        );
        send.wait()?;
        assert_eq!(comm.all_gather(&text(comm.rank()))?, [text(0), text(1)]);
        let (mut bytes, mut words) = (text(comm.rank()), [3; 10]);
        comm.broadcast(&mut bytes)?;
        comm.all_reduce(&mut words, Combine::Add)?;
        assert_eq!((bytes, words), (text(0), [6; 10]));
        Ok(())
    });
}

#[test]
fn a_message_that_is_too_short_is_an_error() {
    on_ranks(2, |comm| {
        match comm.rank() {
            0 => drop(comm.send(1, 0, vec![1; 3])?.wait()?),
            _ => assert_refused(
                comm.receive(0, 0, 5)?.wait(),
                &["3 bytes", "5 were expected"],
            ),
        }
        Ok(())
    });
}

#[test]
fn every_rank_learns_why_one_failed() {
    on_ranks(4, |comm| {
        let outcome = if comm.rank() == 2 {
            Err(Error::Invalid("no such file".into()))
        } else {
            Ok(())
        };
        assert_refused(comm.agree(outcome), &["no such file"]);
        let disagreeing = Distribution {
            huge_pages: comm.rank() == 3,
            ..Default::default()
        };
        assert_refused(Cluster::join(&comm, &disagreeing), &["ranks disagree"]);
        comm.agree(Ok(()))
    });
}

#[test]
fn a_split_group_has_its_own_ranks_and_nodes() {
    on_ranks(6, |comm| {
        let group = comm.split(comm.rank() % 2, 10 - comm.rank())?;
        assert_eq!((group.rank(), group.size()), (2 - comm.rank() / 2, 3));
        let cluster = Cluster::join(&group, &posing("0,1,0"))?;
        assert_eq!(cluster.topology.nodes, [vec![0, 2], vec![1]]);
        let mut total = [comm.rank() as u64];
        cluster.all_reduce(&mut total, Combine::Add)?;
        assert_eq!(total, [[6, 9][comm.rank() % 2]]);
        Ok(())
    });
}

#[test]
fn reductions_climb_sockets_and_nodes_of_any_shape() {
    on_ranks(7, |comm| {
        for pose in ["1", "7", "2x2", "1.0,0.1,1.1,0.1,2.0,1.0,0.0"] {
            let mut words = [1 << comm.rank(), u64::MAX];
            Cluster::join(&comm, &posing(pose))?.all_reduce(&mut words, Combine::Add)?;
            assert_eq!(words, [127, 7u64.wrapping_neg()]);
        }
        Ok(())
    });
}

#[test]
fn nodes_take_blocks_of_the_process_grid() {
    on_ranks(4, |comm| {
        let mut round_robin = posing("0,1,0,1");
        round_robin.process_grid = ProcessGrid::Slabs;
        round_robin.node_order = vec!["1".into(), "0".into()];
        let cluster = Cluster::join(&comm, &round_robin)?;
        let decomposition = cluster.decompose([8; 3], [1; 3])?;
        assert_eq!(
            [0, 1, 2, 3].map(|rank| decomposition.coordinate(rank)[2]),
            [2, 0, 3, 1]
        );
        assert_eq!(decomposition.node_block(), Some([1, 1, 2]));
        Ok(())
    });
}

#[test]
fn the_simulations_of_one_job_take_different_gpus_and_share_the_cores() {
    on_ranks(4, |comm| {
        let half = comm.split(comm.rank() / 2, comm.rank())?;
        let seat = Cluster::join(&half, &Default::default())?.comm.seat();
        let cores = std::thread::available_parallelism().unwrap().get();
        assert_eq!(seat.number, comm.rank());
        assert!(
            seat.threads
                .is_some_and(|threads| threads <= (cores / 4).max(1))
        );
        Ok(())
    });
}

#[test]
fn under_auto_all_ranks_take_the_device_that_all_can_open() {
    on_ranks(3, |comm| {
        let cluster = Cluster::join(&comm, &Default::default())?;
        let open = |device| match device {
            Device::Cuda | Device::Cpu if comm.rank() == 1 => {
                Err(Error::Unavailable("it is broken".into()))
            }
            _ => Ok(device),
        };
        let taken = cluster.open_together(Device::Auto, open)?;
        assert_eq!(taken, (Device::Reference, Device::Reference));
        assert_refused(cluster.open_together(Device::Cpu, open), &["it is broken"]);
        Ok(())
    });
}

#[test]
fn a_rank_learns_who_will_send_to_it() {
    for ranks in [1, 2, 5, 8] {
        let sends =
            |from: usize, to: usize| fastrand::Rng::with_seed((from * 8 + to) as u64).bool();
        on_ranks(ranks, |comm| {
            let mut senders = comm.senders((0..ranks).filter(|&to| sends(comm.rank(), to)))?;
            senders.sort();
            let expected = (0..ranks).filter(|&from| sends(from, comm.rank()));
            assert_eq!(senders, Vec::from_iter(expected));
            Ok(())
        });
    }
}
