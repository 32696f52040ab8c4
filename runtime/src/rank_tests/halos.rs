//! Halo exchanges of fields in which each point holds its own global index.

use super::{every_transport, on_ranks, random_extent};
use crate::backend::{Backend, Buffer, Stream, reference::Reference};
use crate::cluster::Cluster;
use crate::halo::Halo;
use crate::{Communicator, Distribution, ProcessGrid, Result};
use alfven_ir::{Box3, FieldId, Layout, Precision};
use alfven_step::{Reach, plan::Supply};

const UNSET: u64 = u64::MAX;

/// Two fields on one rank.
pub(super) struct Rig<B> {
    pub halo: Halo,
    pub backend: B,
    fields: [Buffer; 2],
    layout: Layout,
    grid: [i32; 3],
    subdomain: Box3,
}

impl<B: Backend> Rig<B> {
    pub fn new(
        comm: &Communicator,
        choices: &Distribution,
        mut backend: B,
        grid: [i32; 3],
        width: i32,
    ) -> Result<Self> {
        let ghosts = grid.map(|points| if points == 1 { 0 } else { width });
        let cluster = Cluster::join(comm, choices)?;
        let decomposition = cluster.decompose(grid, ghosts)?;
        let subdomain = decomposition.subdomain(comm.rank());
        let layout = Layout::new(subdomain.size(), ghosts, Precision::F64).unwrap();
        let fields = [
            backend.allocate(8 * layout.len)?,
            backend.allocate(8 * layout.len)?,
        ];
        let halo = Halo::new(
            &cluster,
            &decomposition,
            &mut backend,
            layout,
            2,
            vec![8; 2],
        )?;
        Ok(Self {
            halo,
            backend,
            fields,
            layout,
            grid,
            subdomain,
        })
    }

    /// A field in which the interior, and the ghosts within `reach` that have an owner, are labelled.
    fn labelled(&self, stamp: usize, reach: &Reach, periodic: [bool; 3]) -> Vec<u64> {
        let (mut cells, interior) = (vec![UNSET; self.layout.len], self.layout.interior_box());
        for local in reach
            .segments(interior)
            .chain([interior])
            .flat_map(|part| part.points())
        {
            let global = [0, 1, 2]
                .map(|axis| local[axis] - self.layout.ghosts[axis] + self.subdomain.start[axis]);
            let image = [0, 1, 2].map(|axis| global[axis].rem_euclid(self.grid[axis]));
            if (0..3).all(|axis| periodic[axis] || image[axis] == global[axis]) {
                cells[self.layout.index(local).unwrap()] = image
                    .iter()
                    .fold(stamp as u64, |label, &at| label << 8 | at as u64);
            }
        }
        cells
    }

    /// Runs exchanges one after another, with no wait between them, and then checks every cell of each.
    pub fn check(&mut self, reaches: [Reach; 2], periodic: [bool; 3], rounds: usize) -> Result<()> {
        let needs = [0, 1].map(|field| (FieldId(field), reaches[field as usize]));
        let exchange = self.halo.prepare(
            &mut self.backend,
            needs.into(),
            Supply::Interiors { periodic },
        )?;
        let mut results = Vec::new();
        for round in 0..rounds {
            for field in 0..2 {
                let cells = self.labelled(2 * round + field, &Reach::default(), periodic);
                self.backend.upload(
                    Stream::MAIN,
                    bytemuck::cast_slice(&cells),
                    &self.fields[field],
                )?;
            }
            let buffer = |field: usize| &self.fields[field];
            if round % 3 == 0 {
                self.halo.exchange(&mut self.backend, exchange, buffer)?;
            } else {
                self.halo.start(&mut self.backend, exchange, buffer)?;
                self.halo.finish(&mut self.backend, exchange, buffer)?;
            }
            for field in &self.fields {
                results.push(self.backend.allocate(field.len())?);
                self.backend
                    .copy(Stream::MAIN, field, &results[results.len() - 1])?;
            }
        }
        for (stamp, result) in results.iter().enumerate() {
            let mut cells = vec![0u64; self.layout.len];
            self.backend
                .download(Stream::MAIN, result, bytemuck::cast_slice_mut(&mut cells))?;
            assert!(
                cells == self.labelled(stamp, &reaches[stamp % 2], periodic),
                "wrong ghosts in round {}",
                stamp / 2
            );
        }
        Ok(())
    }

    pub fn check_periodic(&mut self, rounds: usize) -> Result<()> {
        self.check([Reach::full(self.layout.ghosts); 2], [true; 3], rounds)
    }
}

#[test]
fn any_grid_width_rank_count_boundary_and_tier_fills_exactly_the_ghosts_asked_for() {
    let (mut random, transports) = (fastrand::Rng::with_seed(17), every_transport());
    for case in 0..40 {
        let grid: [i32; 3] = std::array::from_fn(|_| random.i32(1..10));
        let extent = random_extent(&mut random, grid.map(|points| points as usize));
        let mut choices = transports[case % transports.len()].clone();
        choices.process_grid = ProcessGrid::Exactly(extent);
        choices.forced_axes = [(); 3].map(|()| random.bool());
        let (width, periodic) = (random.i8(0..5), [(); 3].map(|()| random.bool()));
        let ghosts = grid.map(|points| if points == 1 { 0 } else { width });
        let taps = [(); 2].map(|()| ghosts.map(|ghosts| random.i8(-ghosts..=ghosts)));
        let (all, some) = (Reach::full(ghosts.map(i32::from)), Reach::of_offsets(taps));
        on_ranks(extent.iter().product(), |comm| {
            let mut rig = Rig::new(&comm, &choices, Reference::default(), grid, width.into())?;
            rig.check([some, Reach::default()], periodic, 2)?;
            rig.check([all, some], periodic, 2)
        });
    }
}

#[test]
fn ghosts_are_right_with_one_neighbour_on_both_sides_or_oneself() {
    for (ranks, mut choices) in every_transport()
        .into_iter()
        .flat_map(|choices| [(2, choices.clone()), (1, choices)])
    {
        choices.process_grid = ProcessGrid::Exactly([ranks, 1, 1]);
        choices.forced_axes = [ranks == 1; 3];
        on_ranks(ranks, |comm| {
            let mut rig = Rig::new(&comm, &choices, Reference::default(), [8, 4, 5], 2)?;
            assert_eq!(
                (rig.halo.links.len(), rig.halo.links.peer(0)),
                (1, ranks - 1 - comm.rank())
            );
            rig.check_periodic(2)
        });
    }
}

#[test]
fn only_needed_segments_travel_and_none_to_a_missing_neighbour() {
    on_ranks(2, |comm| {
        let mut rig = Rig::new(
            &comm,
            &Distribution::default(),
            Reference::default(),
            [5, 6, 8],
            3,
        )?;
        rig.halo.phases = Some(Default::default());
        rig.check(
            [Reach::of_offsets([[0, 0, -2], [3, 0, 0]]), Reach::default()],
            [true, true, false],
            1,
        )?;
        assert_eq!(
            rig.halo.phases.unwrap().bytes_sent,
            [5 * 6 * 2 * 8, 0][comm.rank()]
        );
        Ok(())
    });
}

#[test]
fn a_late_rank_changes_nothing() {
    for choices in every_transport() {
        on_ranks(4, |comm| {
            let mut rig = Rig::new(&comm, &choices, Reference::default(), [2, 3, 4], 1)?;
            let mut random = fastrand::Rng::with_seed(comm.rank() as u64);
            // With a one-sided stencil nothing but the slot's signal holds a sender back.
            (0..10).try_for_each(|_| {
                std::thread::sleep(std::time::Duration::from_micros(random.u64(..500)));
                rig.check([Reach::of_offsets([[0, 1, 1]]); 2], [false; 3], 20)
            })
        });
    }
}
