//! Choosing tiers, and the memory that they share.

use super::halos::Rig;
use super::{assert_refused, forcing, on_ranks, posing};
use crate::backend::{Backend, Stream, reference::Reference};
use crate::cluster::Cluster;
use crate::transport::TableGroup;
use crate::{Communicator, Distribution, Result, Tier, Transport};

fn rig(comm: &Communicator, choices: &Distribution) -> Result<Rig<Reference>> {
    Rig::new(comm, choices, Reference::default(), [6, 7, 9], 2)
}

#[test]
fn each_pair_takes_the_nearest_tier_that_is_allowed() {
    on_ranks(3, |comm| {
        let nearest = if comm.is_one_process() {
            Tier::Local
        } else {
            Tier::Ipc
        };
        let cases = [
            ("auto", [nearest, Tier::Direct]),
            ("ipc,staged", [Tier::Ipc, Tier::Staged]),
            ("no-local,no-ipc", [Tier::Direct; 2]),
        ];
        for (transport, tiers) in cases {
            let mut rig = rig(
                &comm,
                &Distribution {
                    transport: transport.parse()?,
                    ..posing("0,0,1")
                },
            )?;
            let links = &rig.halo.links;
            for link in 0..2 {
                assert_eq!(
                    links.tier(link),
                    tiers[usize::from(links.peer(link).max(comm.rank()) == 2)]
                );
            }
            assert_eq!(links.notice, None);
            rig.check_periodic(1)?;
        }
        Ok(())
    });
}

#[test]
fn a_tier_that_cannot_work_is_refused_on_every_rank() {
    on_ranks(4, |comm| {
        let choices = Distribution {
            transport: Transport::only(Tier::Ipc),
            ..posing("0,0,0,1")
        };
        assert_refused(rig(&comm, &choices), &["transport", "different nodes"]);
        Ok(())
    });
}

#[test]
fn a_heap_limit_is_refused_with_both_numbers_unless_nothing_travels() {
    on_ranks(2, |comm| {
        let choices = Distribution {
            heap_limit: Some(1000),
            ..Default::default()
        };
        assert_refused(rig(&comm, &choices), &["need 7040 bytes", "allows 1000"]);
        Rig::new(&comm, &choices, Reference::default(), [6; 3], 0)?.check_periodic(1)
    });
}

#[test]
fn two_groups_on_a_node_keep_their_heaps_apart() {
    on_ranks(6, |comm| {
        let group = comm.split(comm.rank() % 2, comm.rank())?;
        let choices = Distribution {
            transport: Transport::only(Tier::Ipc),
            huge_pages: comm.rank() % 2 == 0,
            ..Default::default()
        };
        Rig::new(
            &group,
            &choices,
            Reference::default(),
            [4, 5 + comm.rank() as i32 % 2, 10],
            3,
        )?
        .check_periodic(4)
    });
}

/// Uploads `own` as a table, checks what the device then holds, and counts the uploads of all ranks.
pub(super) fn count_uploads(
    comm: &Communicator,
    choices: &Distribution,
    mut backend: impl Backend,
    own: &[u8],
) -> Result<f64> {
    let mut group = TableGroup::new(&Cluster::join(comm, choices)?, &backend)?;
    let (table, mut held) = (group.upload(&mut backend, own)?, vec![0; own.len()]);
    backend.download(Stream::MAIN, &table, &mut held)?;
    assert_eq!(held, own);
    let mut uploads = [group.uploads as f64];
    comm.sum(&mut uploads).map(|()| uploads[0])
}

#[test]
fn a_node_holds_a_table_once_unless_its_ranks_differ() {
    on_ranks(4, |comm| {
        let uploads =
            |choices, own: &[u8]| count_uploads(&comm, &choices, Reference::default(), own);
        assert_eq!(uploads(Distribution::default(), b"table")?, 1.0);
        assert_eq!(uploads(forcing(Tier::Ipc), b"table")?, 1.0);
        assert_eq!(uploads(forcing(Tier::Ipc), b"")?, 1.0);
        assert_eq!(uploads(posing("0,1,0,1"), b"table")?, 2.0);
        assert_eq!(uploads(forcing(Tier::Staged), b"table")?, 4.0);
        assert_eq!(
            uploads(
                Distribution::default(),
                if comm.rank() == 2 { b"other" } else { b"table" }
            )?,
            2.0
        );
        Ok(())
    });
}

#[test]
fn a_survey_prints_each_neighbours_tier_and_rate_and_six_times_of_a_sum() {
    on_ranks(3, |comm| {
        let choices = Distribution {
            transport: "ipc,staged".parse()?,
            ..posing("0,1,0")
        };
        let survey =
            crate::ranks_report::RanksReport::measure(&comm, crate::Device::Reference, &choices)?;
        let table = survey.to_string();
        assert!(table.starts_with("ranks: 3, nodes: 2, GPUs: 0, process grid: 1x1x3\n"));
        let (_, last_rank) = table.split_once("rank 2 at (0,0,2)").unwrap();
        assert!(table.contains("\nbetween nodes           1 "), "{table}");
        assert_eq!(table.matches(" us").count(), 6, "{table}");
        let paths = Vec::from_iter(last_rank.lines().skip(1));
        for (line, path) in paths[..2].iter().zip(["0    ipc", "1    staged"]) {
            let rate = line.strip_prefix(&format!("  to rank {path}")).unwrap();
            let rate: f64 = rate.strip_suffix("GB/s").unwrap().trim().parse().unwrap();
            assert!(rate.is_finite(), "{line}");
        }
        Ok(())
    });
}
