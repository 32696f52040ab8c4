//! The march schedule: each block takes a tile of x and y, and moves along z.
//!
//! A block runs three loops over z. The first only fetches planes, the second also fills the
//! carried registers, and the third computes and stores. Each trip has one barrier.

mod board;
mod plan;
mod ports;
mod ring;
mod tile;
mod trip;

pub use plan::can_fuse;

use super::asm::{Asm, Reg, def, put};
use super::schedule::March;
use super::walk::Entry;
use super::{Dimensions, Grid, Target, order};
use alfven_ir::{Body, Box3, Layout, Op, Routine, Scalar, Type};
use board::{Board, BoardShape};
use plan::Plan;
use ports::Ports;
use ring::RingState;
use tile::Tile;
use trip::{Input, Trip};

/// A march worked out for one routine.
pub struct Design {
    plan: Plan,
    trip: Trip,
    board: BoardShape,
}

/// What a march needs and does, in counts.
#[derive(Clone, Copy, Debug)]
pub struct Demands {
    /// The shared memory of a block.
    pub shared_bytes: u32,
    /// The 32-bit registers that a thread carries from trip to trip.
    pub carried_registers: u32,
    /// The reals that a thread loads in one trip, from shared and global memory.
    pub loads: u32,
}

/// How a march covers boxes.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    march: March,
    pub written_tile: [i32; 2],
    chunk: i32,
    /// What starting a block costs, in trips.
    start_up: f64,
}

impl Design {
    /// The design, or why this march cannot serve the routine.
    pub fn new(
        routine: &Routine,
        grid: &Grid,
        target: &Target,
        march: March,
    ) -> Result<Self, &'static str> {
        let plan = Plan::new(routine, grid, target, march)?;
        let fits = |bytes: i64| {
            if bytes <= target.shared_bytes_for(march.blocks).into() {
                Ok(())
            } else {
                Err("its planes do not fit in shared memory")
            }
        };
        let rings_end = plan.ring_start(plan.rings.len());
        fits(rings_end)?;
        let trip = Trip::new(routine, &plan);
        let board = BoardShape::new(&plan, &trip);
        fits(rings_end + 2 * i64::from(board.half))?;
        Ok(Design { plan, trip, board })
    }

    pub fn demands(&self) -> Demands {
        let is_load = |input: &&Input| {
            matches!(
                input,
                Input::Shared(..) | Input::Global(..) | Input::Published(..)
            )
        };
        Demands {
            shared_bytes: self.plan.ring_start(self.plan.rings.len()) as u32
                + 2 * self.board.half as u32,
            carried_registers: self
                .trip
                .carried
                .iter()
                .map(|ty| ty.bytes().div_ceil(4) as u32)
                .sum(),
            loads: self.trip.inputs.iter().filter(is_load).count() as u32,
        }
    }

    pub fn tiling(&self) -> Tiling {
        let Plan {
            march,
            chunk,
            warm_up,
            ..
        } = self.plan;
        Tiling {
            march,
            written_tile: self.plan.written_tile(),
            chunk,
            start_up: 2.0 + 0.7 * f64::from(warm_up),
        }
    }

    pub fn emit(&self, asm: &mut Asm, entry: &mut Entry, grid: &Grid, target: &Target) {
        let Design { plan, trip, .. } = self;
        let lead = plan
            .rings
            .iter()
            .map(|ring| RingState::lead(plan, ring))
            .fold(0, i32::max);
        let tile = Tile::new(
            asm,
            entry.arguments,
            plan,
            grid,
            lead + plan.warm_up,
            &self.heights(),
        );
        let evicts = plan.march.evict && target.copies_asynchronously();
        let marcher = Marcher {
            routine: entry.routine,
            plan,
            trip,
            target,
            rings: RingState::all(asm, plan, &tile),
            board: Board::new(
                asm,
                self.board,
                plan.ring_start(plan.rings.len()),
                tile.thread,
            ),
            carried: trip
                .carried
                .iter()
                .map(|&ty| asm.constant(Scalar::zero(ty)))
                .collect(),
            policy: evicts.then(|| {
                def!(
                    asm,
                    Type::Long,
                    "createpolicy.fractional.L2::evict_first.b64",
                    "1.0"
                )
            }),
            tile,
        };
        let is_carried = |op: &Op| matches!(op, Op::Tap { field, .. } if matches!(trip.inputs[field.index()], Input::Carried(_)));
        let first_computing = def!(
            asm,
            Type::Int,
            "sub.s32",
            marcher.tile.z_start,
            plan.warm_up
        );
        if lead > 0 {
            asm.line("// fetch the first planes");
            marcher.trips_until(asm, first_computing, 1, |asm| {
                marcher.fetch(asm, Some(first_computing))
            });
        }
        if plan.warm_up > 0 {
            asm.line("// fill the carried registers");
            let body = order::thrifty(&trip.warm_up(), is_carried, true);
            marcher.trips_until(asm, marcher.tile.z_start, 1, |asm| {
                marcher.compute(asm, entry, &body)
            });
        }
        asm.line("// compute and store");
        let body = order::thrifty(&trip.body, is_carried, true);
        marcher.trips_until(asm, marcher.tile.z_end, plan.march.unroll, |asm| {
            marcher.compute(asm, entry, &body)
        });
    }

    /// The heights at which global memory is touched.
    fn heights(&self) -> Vec<i32> {
        let fetched = self
            .plan
            .rings
            .iter()
            .map(|ring| RingState::fetched_height(&self.plan, ring));
        let loaded = self.trip.inputs.iter().filter_map(|input| {
            if let Input::Global(_, _, height) = input {
                Some(*height)
            } else {
                None
            }
        });
        let mut heights: Vec<i32> = fetched.chain(loaded).chain([0]).collect();
        heights.sort_unstable();
        heights.dedup();
        heights
    }
}

/// The registers that live across trips.
struct Marcher<'a> {
    routine: &'a Routine,
    plan: &'a Plan,
    trip: &'a Trip,
    target: &'a Target,
    tile: Tile,
    rings: Vec<RingState<'a>>,
    board: Board,
    carried: Vec<Reg>,
    policy: Option<Reg>,
}

impl Marcher<'_> {
    fn trips_until(&self, asm: &mut Asm, end: Reg, unroll: u32, mut trip: impl FnMut(&mut Asm)) {
        // Each of these loops has at least one trip.
        let (head, done) = (asm.label(), asm.label());
        asm.place(head);
        asm.line(".pragma \"nounroll\";");
        for copy in 1..=unroll {
            trip(asm);
            self.tile.advance(asm);
            self.rings.iter().for_each(|ring| ring.advance(asm));
            self.board.advance(asm);
            let (test, to) = if copy == unroll {
                ("lt", head)
            } else {
                ("ge", done)
            };
            let taken = def!(asm, Type::Bool, "setp.{test}.s32", self.tile.z, end);
            put!(asm.when(taken), "bra.uni", to);
        }
        asm.place(done);
    }

    /// Before `first_computing`, a shallow ring waits for its turn.
    fn fetch(&self, asm: &mut Asm, first_computing: Option<Reg>) {
        let user = def!(
            asm,
            Type::Int,
            "add.s32",
            self.tile.z,
            self.plan.march.ahead
        );
        let will_be_used = def!(asm, Type::Bool, "setp.lt.s32", user, self.tile.z_end);
        asm.only_if(will_be_used, |asm| {
            for (state, ring) in self.rings.iter().zip(&self.plan.rings) {
                let fetch = |asm: &mut Asm| state.fetch(asm, &self.tile, self.target, self.policy);
                match first_computing {
                    None => fetch(asm),
                    Some(first_computing) => {
                        let turn = def!(
                            asm,
                            Type::Int,
                            "sub.s32",
                            first_computing,
                            RingState::lead(self.plan, ring)
                        );
                        let has_turn = def!(asm, Type::Bool, "setp.ge.s32", self.tile.z, turn);
                        asm.only_if(has_turn, fetch);
                    }
                }
            }
        });
        if self.target.copies_asynchronously() {
            put!(asm, "cp.async.commit_group");
        }
    }

    fn compute(&self, asm: &mut Asm, entry: &mut Entry, body: &Body) {
        if !self.rings.is_empty() && self.target.copies_asynchronously() {
            put!(asm, "cp.async.wait_group", self.plan.march.ahead - 1);
        }
        if !self.rings.is_empty() || self.trip.published > 0 {
            put!(asm, "bar.sync", 0);
        }
        if !self.rings.is_empty() {
            self.fetch(asm, None);
        }
        let mut ports = Ports::open(asm, self, body);
        entry.walk(asm, body, &mut ports);
        ports.close(asm);
    }
}

impl Tiling {
    /// The launch for a box, if a march can cover it. `places` blocks can run at once.
    pub fn dimensions(&self, layout: &Layout, region: Box3, places: u32) -> Option<Dimensions> {
        let [start, end] = [region.start[0], region.end[0]].map(|x| x - layout.ghosts[0]);
        let lanes = self.march.points[0] as i32;
        if region.intersect(&layout.interior_box()) != region
            || start % lanes != 0
            || end % lanes != 0
        {
            return None;
        }
        let size = [
            region.size()[0] + start % self.chunk,
            region.size()[1],
            region.size()[2],
        ]
        .map(|size| size as u32);
        let [across, along] =
            [0, 1].map(|axis| size[axis].div_ceil(self.written_tile[axis] as u32));
        let cost = |planes: u32| {
            let blocks = u64::from(across) * u64::from(along) * u64::from(size[2].div_ceil(planes));
            blocks.div_ceil(places.into()) as f64 * (f64::from(planes) + self.start_up)
        };
        let planes = match self.march.planes {
            0 => (1..=size[2].min(places))
                .map(|layers| size[2].div_ceil(layers))
                .min_by(|&a, &b| cost(a).total_cmp(&cost(b)))?,
            planes => planes,
        };
        let blocks = [across, along, size[2].div_ceil(planes)];
        (blocks[1].max(blocks[2]) <= 65_535).then_some(Dimensions {
            blocks,
            threads: [self.march.thread_count(), 1, 1],
            planes_per_block: planes as i32,
        })
    }
}
