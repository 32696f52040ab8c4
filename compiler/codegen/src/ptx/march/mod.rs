//! The march schedule: each block takes a tile of x and y, and moves along z.
//!
//! A block runs three loops over z. The first only fetches planes, the second also fills the carried registers, and the
//! third computes and stores. Each trip has one barrier.
//!
//! # Words
//!
//! - A *trip* is one round of such a loop, in which the block moves up one plane.
//! - A *height* counts planes above the one that the block is writing.
//! - A thread's *points* are the neighbouring vertices that it computes in a plane. A *column* is the line along z
//!   through one.
//! - A *ring* is a circular buffer of planes in shared memory. A *queue* is a run of registers that holds part of a
//!   column.
//! - A *carried* value stays in a register from one trip to the next.
//! - In a fused routine, a thread *publishes* a value in shared memory for its neighbours to read.
//!
//! # From a routine to code
//!
//! | Module | Job |
//! |---|---|
//! | `split`, `stages` | Cut a routine that is too large into parts, and find the stages of a fused one. |
//! | `plane_storage`, `carrying` | Decide where each field's planes wait, and which values are carried. |
//! | `trip` | Builds what a thread computes in one trip. |
//! | `marcher`, `ports` | Emit the loops, and connect a trip to memory and to the carried registers. |
//! | `tile`, `ring`, `fetches`, `board` | Emit the addresses, the copies to shared memory, and the publishing. |
//! | `tiling` | Cuts the box of a launch into blocks. |

mod board;
mod carrying;
mod fetches;
mod marcher;
mod plane_storage;
mod ports;
mod ring;
mod split;
mod stages;
mod tile;
mod tiling;
mod trip;

pub use plane_storage::{can_overhang, widest_vector};
pub use tiling::Tiling;

use super::asm::{Asm, def, put};
use super::cost::{InstructionCounts, LaunchLoad};
use super::schedule::March;
use super::walk::EntryState;
use super::{GpuSpec, GridClass, order, reduce};
use alfven_ir::{Body, Op, Routine, Scalar, Type, passes};
use board::{Board, BoardShape};
use marcher::Marcher;
use plane_storage::PlaneStorage;
use ring::RingState;
use tile::Tile;
use trip::{InputPort, Trip};

/// A march worked out for one routine.
pub struct Design {
    parts: Vec<MarchPart>,
}

/// One part of the routine, for which a block marches once over its planes.
struct MarchPart {
    storage: PlaneStorage,
    trip: Trip,
    board: BoardShape,
}

impl Design {
    /// The design, or why this march cannot serve the routine.
    pub fn new(
        routine: &Routine,
        grid: &GridClass,
        target: &GpuSpec,
        march: March,
    ) -> Result<Self, &'static str> {
        Design::of_turned(&turned(routine, &march)?, grid, target, march)
    }

    /// The same for a routine that has been [`turned`] for a march with this axis and this inlining.
    pub fn of_turned(
        routine: &Routine,
        grid: &GridClass,
        target: &GpuSpec,
        march: March,
    ) -> Result<Self, &'static str> {
        if routine.footprint.local_bytes > 0 {
            return Err("it keeps an array in local memory");
        }
        let grid = &turned_grid(grid, &march);
        let parts = split::split(routine, march.parts)?;
        let parts = parts.iter().map(|part| {
            MarchPart::new(
                part,
                PlaneStorage::new(routine, part, grid, target, march)?,
                grid,
                target,
            )
        });
        Ok(Design {
            parts: parts.collect::<Result<_, _>>()?,
        })
    }

    /// A quick lower bound on [`Design::registers`].
    pub fn carried_registers(&self) -> u32 {
        let carried = |part: &MarchPart| {
            part.trip
                .carried
                .iter()
                .map(|ty| ty.bytes().div_ceil(4) as u32)
                .sum()
        };
        self.parts.iter().map(carried).fold(0, u32::max)
    }

    /// The 32-bit registers that a thread's values fill at once, without addresses.
    pub fn registers(&self) -> u32 {
        let peak = |part: &MarchPart| order::thrifty(&part.trip.body, &part.trip).peak;
        self.parts.iter().map(peak).fold(0, u32::max)
    }

    /// A quick guess at what the assembler will need beyond addresses: the carried values, those that are on their
    /// way from global memory, and some room to compute in.
    pub fn likely_registers(&self) -> u32 {
        let likely = |part: &MarchPart| {
            let (march, words) = (&part.storage.march, part.storage.real_bytes as u32 / 4);
            let is_streamed = |input: &&InputPort| matches!(input, InputPort::Global(..));
            let streamed = part.trip.inputs.iter().filter(is_streamed).count() as u32;
            let working =
                10 + 3 * march.points[0] * march.points[1] + part.trip.outputs.len() as u32 / 8;
            words * (streamed / 2 + working)
        };
        self.carried_registers() + self.parts.iter().map(likely).fold(0, u32::max)
    }

    /// The shared memory of a block.
    pub fn shared_bytes(&self) -> u32 {
        self.parts
            .iter()
            .map(MarchPart::shared_bytes)
            .fold(0, i64::max) as u32
    }

    /// The reals that a thread loads in one trip, from shared and global memory.
    pub fn loads(&self) -> u32 {
        let is_load = |input: &&InputPort| {
            matches!(
                input,
                InputPort::Shared(..) | InputPort::Global(..) | InputPort::Published(..)
            )
        };
        let inputs = self.parts.iter().flat_map(|part| &part.trip.inputs);
        inputs.filter(is_load).count() as u32
    }

    /// The seconds that the cost model expects, if so many blocks share a multiprocessor.
    pub fn seconds(
        &self,
        routine: &Routine,
        grid: &GridClass,
        target: &GpuSpec,
        resident: u32,
    ) -> Option<f64> {
        let tiling = self.tiling();
        let dimensions = tiling.cover(grid.size, resident * target.multiprocessors)?;
        let blocks: f64 = dimensions.blocks.into_iter().map(f64::from).product();
        let (trips, warps) = (
            f64::from(dimensions.planes_per_block) + tiling.start_up,
            f64::from(tiling.march.thread_count() / 32),
        );
        let busiest = (blocks / f64::from(target.multiprocessors)).ceil();
        let resident = busiest.min(resident.into());
        let seconds = |part: &MarchPart| {
            let (fetched, in_flight) = part.fetched_bytes();
            let load = LaunchLoad {
                work: part.work(routine, fetched),
                warp_trips: busiest * trips * warps,
                resident_warps: resident * warps,
                fetched_bytes: blocks * trips * fetched,
                bytes_in_flight: (resident * in_flight).max(1.0),
            };
            load.seconds(routine, grid, target)
        };
        Some(self.parts.iter().map(seconds).sum())
    }

    pub fn tiling(&self) -> Tiling {
        let storage = &self.parts[0].storage;
        let warm_up = self
            .parts
            .iter()
            .map(|part| part.storage.warm_up)
            .fold(0, i32::max);
        Tiling {
            march: storage.march,
            written_tile: storage.written_tile(),
            sector: storage.sector(),
            end_multiple: storage.end_multiple,
            start_up: 2.0 + 0.7 * f64::from(warm_up),
        }
    }

    pub fn emit(&self, asm: &mut Asm, entry: &mut EntryState, grid: &GridClass, target: &GpuSpec) {
        for (number, part) in self.parts.iter().enumerate() {
            if number > 0 {
                asm.line("// the next part takes over the shared memory");
                put!(asm, "bar.sync", 0);
            }
            part.emit(asm, entry, &turned_grid(grid, &part.storage.march), target);
        }
    }
}

/// Beyond this, inlining has gone too far.
const MOST_INLINED_INSTRUCTIONS: usize = 8000;

/// The routine as the march sees it: with its axes in the march's order, and its reductions numbered.
pub fn turned(routine: &Routine, march: &March) -> Result<Routine, &'static str> {
    let mut body = routine.body.clone();
    if body.is_staged() {
        body = passes::inline(&body, march.inline as usize, MOST_INLINED_INSTRUCTIONS)
            .ok_or("too much would be inlined")?;
    }
    for inst in &mut body.insts {
        match &mut inst.op {
            Op::Tap { offset, .. } | Op::Shifted { offset, .. } => *offset = march.turn(*offset),
            Op::Vertex(axis) => *axis = march.turn([0, 1, 2])[usize::from(*axis)],
            _ => {}
        }
    }
    if routine.has_narrow_fields() {
        body = with_wide_reads(body, routine);
    }
    Ok(split::with_body(routine, reduce::numbered(&body)))
}

/// Makes a read of a narrow field and its widening one instruction. A trip then converts a value once, as it
/// arrives, and carries the real.
fn with_wide_reads(mut body: Body, routine: &Routine) -> Body {
    for position in 0..body.insts.len() {
        if let Op::Convert(read) = body.insts[position].op
            && matches!(body[read].op, Op::Tap { .. } | Op::Previous(_))
            && routine.is_narrow(body[read].ty)
        {
            body.insts[position].op = body[read].op.clone();
        }
    }
    passes::prune(&body)
}

fn turned_grid(grid: &GridClass, march: &March) -> GridClass {
    GridClass {
        wrap: march.turn(grid.wrap),
        margin: march.turn(grid.margin),
        ..*grid
    }
}

impl MarchPart {
    fn new(
        routine: &Routine,
        storage: PlaneStorage,
        grid: &GridClass,
        target: &GpuSpec,
    ) -> Result<Self, &'static str> {
        let room = target.shared_bytes_for(storage.march.blocks).into();
        let fits = |bytes: i64| {
            if bytes <= room {
                Ok(())
            } else {
                Err("its planes do not fit in shared memory")
            }
        };
        // Checked first, since a trip is slow to build.
        fits(storage.ring_start(storage.rings.len()))?;
        let trip = Trip::new(routine, &storage);
        // Beyond the end of a periodic row, such a load does not bring the row's start.
        let crosses_seam = |input: &InputPort| match *input {
            InputPort::Global((field, _), ..) => routine.footprint.fields[field].reach(0) != [0; 2],
            _ => false,
        };
        if storage.overhangs() && grid.wrap[0] && trip.inputs.iter().any(crosses_seam) {
            return Err("its vectors cannot be loaded across the seam of a row");
        }
        let board = BoardShape::new(&storage, &trip);
        let part = MarchPart {
            storage,
            trip,
            board,
        };
        fits(part.shared_bytes()).map(|()| part)
    }

    fn shared_bytes(&self) -> i64 {
        self.storage.ring_start(self.storage.rings.len()) + 2 * i64::from(self.board.half)
    }

    fn emit(&self, asm: &mut Asm, entry: &mut EntryState, grid: &GridClass, target: &GpuSpec) {
        let MarchPart { storage, trip, .. } = self;
        let lead = storage
            .rings
            .iter()
            .map(|ring| RingState::lead(storage, ring))
            .fold(0, i32::max);
        let mut arguments = entry.arguments.clone();
        arguments.axes = storage.march.turn(arguments.axes);
        let tile = Tile::new(
            asm,
            arguments,
            storage,
            grid,
            lead + storage.warm_up,
            &self.heights(),
        );
        let marcher = Marcher {
            routine: entry.routine,
            storage,
            trip,
            target,
            rings: RingState::all(asm, storage, &tile),
            board: Board::new(
                asm,
                self.board,
                storage.ring_start(storage.rings.len()),
                tile.thread,
            ),
            carried: trip
                .carried
                .iter()
                .map(|&ty| asm.constant(Scalar::zero(ty)))
                .collect(),
            tile,
        };
        let first_computing = def!(
            asm,
            Type::Int,
            "sub.s32",
            marcher.tile.z_start,
            storage.warm_up
        );
        if lead > 0 {
            asm.line("// fetch the first planes");
            marcher.trips_until(asm, first_computing, 1, |asm| {
                marcher.fetch(asm, Some(first_computing))
            });
        }
        if storage.warm_up > 0 {
            asm.line("// fill the carried registers");
            let body = order::thrifty(&trip.warm_up(), trip).body;
            marcher.trips_until(asm, marcher.tile.z_start, 1, |asm| {
                marcher.compute(asm, entry, &body)
            });
        }
        asm.line("// compute and store");
        let body = order::thrifty(&trip.body, trip).body;
        marcher.trips_until(asm, marcher.tile.z_end, storage.march.unroll, |asm| {
            marcher.compute(asm, entry, &body)
        });
    }

    /// What a block fetches in a trip, and what it has on its way.
    fn fetched_bytes(&self) -> (f64, f64) {
        let storage = &self.storage;
        let planes: i32 = storage
            .rings
            .iter()
            .map(|ring| storage.plane_bytes(&ring.shape) * ring.members.len() as i32)
            .sum();
        let streamed = self.trip.inputs.iter().map(|input| match *input {
            InputPort::Global((field, _), ..) => storage.elements[field].bytes() as u32,
            _ => 0,
        });
        let streamed = f64::from(streamed.sum::<u32>() * storage.march.thread_count());
        let waits = if storage.march.stream == super::Streaming::Early {
            1.0
        } else {
            0.5
        };
        (
            f64::from(planes) + streamed,
            f64::from(planes * storage.march.ahead as i32) + waits * streamed,
        )
    }

    /// What a thread does in a trip in which its block fetches so many bytes.
    fn work(&self, routine: &Routine, fetched: f64) -> InstructionCounts {
        const BOOKKEEPING: f64 = 30.0;
        let (storage, trip, real) = (
            &self.storage,
            &self.trip,
            f64::from(self.storage.real_bytes),
        );
        let lanes = storage.march.points[0] as i32;
        let vectors = trip.inputs.iter().filter_map(|input| match *input {
            InputPort::Shared(member, [x, y, height]) => {
                Some((member, [x.div_euclid(lanes), y, height]))
            }
            _ => None,
        });
        let vectors = rustc_hash::FxHashSet::from_iter(vectors);
        let loaded = vectors
            .iter()
            .map(|(member, _)| lanes * storage.rings[member.ring].shape.bytes);
        let (loaded, vectors) = (f64::from(loaded.sum::<i32>()), vectors.len() as f64);
        let passed = (trip.published
            + trip
                .inputs
                .iter()
                .filter(|input| matches!(input, InputPort::Published(..)))
                .count()) as f64;
        let stored = trip.outputs.iter().map(|output| match *output {
            trip::OutputPort::Field(field, _) => storage.elements[field].bytes() as f64,
            _ => 0.0,
        });
        let copied = fetched / f64::from(storage.march.thread_count()) + stored.sum::<f64>();
        let words = |&ty: &Type| {
            if ty.is_float() && routine.has_narrow_fields() {
                ty.bytes().div_ceil(4) as f64
            } else {
                real / 4.0
            }
        };
        let moves = trip.carried.iter().map(words).sum::<f64>() / f64::from(storage.march.unroll);
        let arithmetic = InstructionCounts::within(routine, &trip.body);
        InstructionCounts {
            others: arithmetic.others + vectors + passed + moves + copied / 4.0 + BOOKKEEPING,
            near_bytes: loaded + passed * real + copied,
            ..arithmetic
        }
    }

    /// The heights at which global memory is touched.
    fn heights(&self) -> Vec<i32> {
        let fetched = self
            .storage
            .rings
            .iter()
            .map(|ring| RingState::fetched_height(&self.storage, ring));
        let loaded = self.trip.inputs.iter().filter_map(|input| {
            if let InputPort::Global(_, _, height) = input {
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
