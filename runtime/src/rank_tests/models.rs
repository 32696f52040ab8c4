//! Whole models, which must give the bits of one rank.

use super::simulations::{
    FIELDS, Sim, WALLS, assert_same, model, on_grid, start, state_after, walled,
};
use super::{assert_refused, every_transport, forcing, on_ranks, posing, random_extent};
use crate::{Communicator, Distribution, ProcessGrid, Tier};

#[test]
fn subdomains_thinner_than_the_halo_work_and_an_empty_one_is_refused() {
    for along_z in ["", WALLS[1], WALLS[2]] {
        assert_same(
            &walled(3, [5, 4, 8], ["", "", along_z]),
            3,
            [on_grid([1, 1, 4]), on_grid([1, 1, 8])],
        );
    }
    on_ranks(8, |comm| {
        assert_refused(
            start(
                &walled(3, [16, 16, 7], [""; 3]),
                &comm,
                &on_grid([1, 1, 8]).1,
            ),
            &["along z", "size 0"],
        );
        Ok(())
    });
}

#[test]
fn overlap_updates_each_cell_once() {
    for local in [3, 5, 6, 7] {
        let with_overlap = |overlap| {
            (
                4,
                Distribution {
                    overlap,
                    ..on_grid([1, 2, 2]).1
                },
            )
        };
        assert_same(
            &walled(3, [4, 2 * local, 2 * local], ["", WALLS[0], ""]),
            10,
            [Some(true), Some(false), None].map(with_overlap),
        );
    }
}

#[test]
fn awkward_rank_counts_give_the_same() {
    let builder = walled(3, [23, 17, 29], ["", WALLS[2], ""]);
    let plain = [3, 6, 7].map(|ranks| (ranks, Distribution::default()));
    assert_same(&builder, 1, plain.into_iter().chain([(5, posing("2"))]));
    on_ranks(6, |comm| {
        assert_refused(
            start(&builder, &comm, &on_grid([2, 2, 1]).1),
            &["2x2x1", "needs 4", "has 6"],
        );
        Ok(())
    });
}

#[test]
fn edges_and_corners_beside_walls_never_show_what_the_ghosts_held() {
    for periodic_axis in 0..3 {
        let builder = walled(
            2,
            [6, 7, 8],
            std::array::from_fn(|axis| if axis == periodic_axis { "" } else { WALLS[0] }),
        );
        let state = |comm: &Communicator, choices: &Distribution| {
            let mut sim = start(&builder, comm, choices)?;
            for (_, field) in sim.fields() {
                let interior = sim.read(field)?;
                sim.write_part(
                    field,
                    sim.padded(),
                    &ndarray::Array3::from_elem(sim.padded().shape(), f64::NAN),
                )?;
                sim.write(field, &interior)?;
            }
            state_after(sim, 1)
        };
        let expected = state(&Communicator::alone(), &Distribution::default()).unwrap();
        for (ranks, choices) in [[2, 2, 1], [1, 2, 2]].map(on_grid) {
            on_ranks(ranks, |comm| {
                state(&comm, &choices).map(|found| assert!(found == expected))
            });
        }
    }
}

#[test]
fn any_grid_halo_width_rank_count_boundary_and_tier_gives_the_same() {
    let (mut random, transports) = (fastrand::Rng::with_seed(1), every_transport());
    let cases = std::env::var("ALFVEN_RANK_CASES").map_or(30, |cases| cases.parse().unwrap());
    for case in 0..cases {
        let reach = random.usize(1..=4);
        let kinds = [(); 3].map(|()| {
            if random.bool() {
                ""
            } else {
                WALLS[random.usize(..WALLS.len())]
            }
        });
        // A mirror needs as many interior points as it has ghosts, and the wall's own.
        let grid = kinds.map(|kind| random.usize(if kind.is_empty() { 2 } else { reach + 1 }..10));
        let extent = random_extent(&mut random, grid);
        let choices = Distribution {
            process_grid: ProcessGrid::Exactly(extent),
            forced_axes: [(); 3].map(|()| random.u8(..4) == 0),
            overlap: Some(random.bool()),
            ..transports[case % transports.len()].clone()
        };
        println!("case {case}: reach {reach}, grid {grid:?}, walls {kinds:?}");
        assert_same(
            &walled(reach, grid, kinds),
            3,
            [(extent.iter().product(), choices)],
        );
    }
}

#[test]
fn a_kernel_gets_the_ghosts_of_what_the_one_before_wrote() {
    let text = format!(
        "{FIELDS}
        Stencil diagonal {{ [0][1][1] = 1 }}
        Stencil upwind {{ [0][0][-2] = 0.5, [0][0][-1] = 0.25 }}
        Kernel first() {{ write(B, 2.0 * A + 1.0) }}
        Kernel second() {{ write(A, diagonal(B)) }}
        Kernel third() {{ write(A, upwind(A) + upwind(B)) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ first() second() third() }}"
    );
    assert_same(
        &model(&text, [6, 5, 4]),
        3,
        [on_grid([2, 2, 1]), on_grid([4, 1, 1])],
    );
}

#[test]
fn indices_sizes_and_noise_are_those_of_the_whole_grid() {
    let text = format!(
        "{FIELDS}
        Kernel shake() {{ write(B, rand_uniform()) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ shake() }}"
    );
    let builder = model(&text, [4, 6, 6]).seed(8);
    assert_same(
        &builder,
        2,
        [2, 6].map(|ranks| (ranks, Distribution::default())),
    );
    on_ranks(6, |comm| {
        let (_, noise) =
            state_after(start(&builder, &comm, &Distribution::default())?, 1)?.swap_remove(1);
        assert_eq!(
            std::collections::BTreeSet::from_iter(noise).len(),
            4 * 6 * 6
        );
        Ok(())
    });
}

#[test]
fn a_refresh_alone_fills_every_ghost_with_the_corners() {
    let builder = walled(2, [5, 6, 7], [""; 3]);
    on_ranks(4, |comm| {
        let mut sim = start(&builder, &comm, &on_grid([2, 1, 2]).1)?;
        let field = sim.field("A")?;
        let interior = sim.read(field)?;
        sim.apply(sim.bounds("bounds")?)?;
        for ((z, y, x), &value) in sim.read_part(field, sim.padded())?.indexed_iter() {
            let image = [(z + 7 - 2) % 7, (y + 6 - 2) % 6, (x + 5 - 2) % 5];
            assert_eq!(value, interior[image], "at {:?}", [x, y, z]);
        }
        Ok(())
    });
}

#[test]
fn timing_the_parts_changes_no_result_and_either_half_can_be_switched_off() {
    let builder = walled(1, [4, 4, 6], [""; 3]);
    let time_parts =
        |sim: &mut Sim, steps| sim.time_parts(steps, |sim| sim.advance(sim.steps("step")?, steps));
    on_ranks(2, |comm| {
        let start = || start(&builder, &comm, &forcing(Tier::Staged));
        let mut timed = start()?;
        let times = time_parts(&mut timed, 2)?;
        assert!(
            [times.compute, times.pack, times.transfer, times.wait]
                .iter()
                .all(|time| !time.is_zero())
        );
        assert_eq!(times.bytes_sent, 2 * 2 * 6 * 6 * 8);
        assert_eq!(state_after(timed, 0)?, state_after(start()?, 2)?);

        let mut halved = start()?;
        halved.restrict_to(Some(crate::Activity::Computation));
        assert_eq!(time_parts(&mut halved, 1)?.bytes_sent, 0);
        let mut halved = start()?;
        halved.restrict_to(Some(crate::Activity::Communication));
        assert_eq!(time_parts(&mut halved, 1)?.bytes_sent, times.bytes_sent);
        assert!(
            halved
                .read(halved.field("B")?)?
                .iter()
                .all(|&value| value == 0.0)
        );
        Ok(())
    });
}
