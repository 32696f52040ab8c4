//! Decides where each field's planes wait during a march: in a ring in shared memory, in a queue of registers, or in
//! global memory. It goes by the footprint alone.

use super::stages::StageHeights;
use crate::ptx::schedule::{Keep, March, Streaming};
use crate::ptx::{GpuSpec, GridClass, reduce};
use alfven_ir::{Op, Routine, Side, Type};

/// The unit in which global memory is read.
const SECTOR_BYTES: i32 = 32;
/// The size of a copy to shared memory, and of the widest vector.
const CHUNK_BYTES: i32 = 16;

/// A field's position in the footprint, and which of its buffers.
pub type FieldSide = (usize, Side);

/// A circular buffer of planes in shared memory. It serves all the field buffers that need planes of one shape.
#[derive(Clone, Debug)]
pub struct Ring {
    pub shape: RingShape,
    pub members: Vec<FieldSide>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingShape {
    /// The bytes of an element.
    pub bytes: i32,
    /// What a plane holds beyond the tile: along x and y, below and above.
    pub halo: [[i32; 2]; 2],
    /// The heights that can be read.
    pub lowest: i32,
    pub highest: i32,
}

impl RingShape {
    /// The elements in one copy to shared memory.
    pub fn chunk(&self) -> i32 {
        CHUNK_BYTES / self.bytes
    }

    /// The elements in a sector.
    pub fn sector(&self) -> i32 {
        SECTOR_BYTES / self.bytes
    }
}

/// One of the field buffers that a ring serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RingMember {
    pub ring: usize,
    pub member: usize,
}

/// Where a queue of registers gets its newest value.
#[derive(Clone, Copy, Debug)]
pub enum Head {
    Shared(RingMember),
    Global(FieldSide),
}

/// How the taps of one buffer are served.
#[derive(Clone, Copy, Debug, Default)]
pub struct TapSupply {
    pub planes: Option<RingMember>,
    /// A value that is computed only from planes below this height is carried in a register.
    pub summed_below: i32,
    /// If a thread's own columns are queued: the height of the newest value, and its source.
    pub queue: Option<(i32, Head)>,
}

/// Where the data of one part of a routine wait, and how its tile is laid out.
#[derive(Clone, Debug)]
pub struct PlaneStorage {
    pub march: March,
    pub real_bytes: i32,
    /// The type of each field.
    pub elements: Vec<Type>,
    /// The elements in a chunk of the narrowest.
    chunk: i32,
    /// A number that divides the length of a row, if rows are periodic.
    period: Option<i32>,
    /// A box must end on a multiple of this. If it is less than a thread's vector, the last vector of a row is
    /// computed whole and stored in part.
    pub end_multiple: i32,
    /// The margin of a tile, along x and y, that only feeds later stages.
    pub rim: [i32; 2],
    pub stages: StageHeights,
    pub rings: Vec<Ring>,
    /// By field and side.
    pub supplies: Vec<[TapSupply; 2]>,
    /// The trips that fill the carried registers before the first plane is written.
    pub warm_up: i32,
    /// The shared memory that lies before the rings.
    pub reserved_bytes: i32,
}

/// Whether the routine only computes and writes, so that it may be computed for vertices beyond a row's end.
pub fn can_overhang(routine: &Routine) -> bool {
    routine.body.insts.iter().all(|inst| match &inst.op {
        Op::Write { guard, .. } => routine.body.constant(*guard) == Some(true.into()),
        op => {
            op.is_arithmetic()
                || matches!(
                    op,
                    Op::Tap { .. } | Op::Previous(_) | Op::Shifted { .. } | Op::Vertex(_)
                )
        }
    })
}

/// The most vertices that one load or store can take of each field.
pub fn widest_vector(routine: &Routine) -> i32 {
    (CHUNK_BYTES / routine.widest_element() as i32).min(4)
}

fn is_off_axis(tap: &[i32; 3]) -> bool {
    tap[0] != 0 || tap[1] != 0
}

fn span(values: impl Iterator<Item = i32> + Clone) -> Option<(i32, i32)> {
    values.clone().min().zip(values.max())
}

fn round_up(value: i32, multiple: i32) -> i32 {
    (value + multiple - 1) / multiple * multiple
}

impl PlaneStorage {
    /// The storage for one part of a routine, or why this march cannot serve it.
    pub fn new(
        whole: &Routine,
        routine: &Routine,
        grid: &GridClass,
        target: &GpuSpec,
        march: March,
    ) -> Result<Self, &'static str> {
        let real_bytes = routine.precision.bytes() as i32;
        let elements = Vec::from_iter(whole.footprint.fields.iter().map(|used| used.element));
        let narrowest = elements.iter().map(|element| element.bytes() as i32).min();
        let chunk = CHUNK_BYTES / narrowest.unwrap_or(real_bytes);
        let period = grid.wrap[0].then_some(grid.row_multiple);
        let (lanes, vector) = (march.points[0] as i32, widest_vector(whole));
        let (widest, end_multiple) = if can_overhang(whole) {
            (vector, lanes.min(grid.row_multiple))
        } else {
            (vector.min(period.unwrap_or(vector)), lanes)
        };
        check(whole, grid, target, &march, [chunk, widest])?;
        let stages = StageHeights::of(&routine.body);
        let [rim_x, rim_y] = stages.rim;
        let mut storage = PlaneStorage {
            march,
            real_bytes,
            elements,
            chunk,
            period,
            end_multiple,
            rim: [
                round_up(rim_x, if march.tight { lanes } else { chunk }),
                rim_y,
            ],
            stages,
            rings: Vec::new(),
            supplies: Vec::new(),
            warm_up: 0,
            reserved_bytes: reduce::shared_bytes(whole) as i32,
        };
        if storage.written_tile().iter().any(|&size| size <= 0) {
            return Err("the tile is all rim");
        }
        // For each field, its taps at their heights, and the height of the lowest stage that has one.
        let mut taps = vec![(Vec::new(), 0); routine.footprint.fields.len()];
        for &height in &storage.stages.heights {
            let needed = storage.stages.needed(&routine.body, height, |_| false);
            for (_, inst) in routine
                .body
                .iter()
                .filter(|(value, _)| needed[value.index()])
            {
                if let Op::Tap { field, offset } = inst.op {
                    let ([x, y, z], (taps, centre)) = (
                        offset.map(i32::from),
                        &mut taps[routine.footprint.field_position(field)],
                    );
                    taps.push([x, y, z + height]);
                    *centre = height;
                }
            }
        }
        for (position, (field, (taps, centre))) in
            routine.footprint.fields.iter().zip(taps).enumerate()
        {
            let previous = Vec::from_iter(field.previous.then_some([0; 3]));
            let supplies = [
                storage.supply((position, Side::In), &taps, centre),
                storage.supply((position, Side::Out), &previous, 0),
            ];
            storage.supplies.push(supplies);
        }
        storage.warm_up += storage.stages.warm_up;
        Ok(storage)
    }

    /// The elements in one copy at the seam of a row, if that is periodic and no whole number of chunks long.
    pub fn piece(&self, shape: &RingShape) -> Option<i32> {
        self.period.filter(|&period| period < shape.chunk())
    }

    /// Whether a row's last vector may reach beyond its end.
    pub fn overhangs(&self) -> bool {
        self.end_multiple < self.march.points[0] as i32
    }

    /// The vertices that a block writes in each plane.
    pub fn written_tile(&self) -> [i32; 2] {
        [0, 1].map(|axis| self.march.tile()[axis] - 2 * self.rim[axis])
    }

    /// The size of a plane in shared memory, along x and y.
    pub fn plane_size(&self, shape: &RingShape) -> [i32; 2] {
        [0, 1].map(|axis| self.march.tile()[axis] + shape.halo[axis][0] + shape.halo[axis][1])
    }

    pub fn plane_bytes(&self, shape: &RingShape) -> i32 {
        let reals = self.plane_size(shape).iter().product::<i32>() + self.skew(shape);
        round_up(reals * shape.bytes, SECTOR_BYTES)
    }

    /// The elements in a sector of the narrowest field. The first tile starts on a multiple of it.
    pub fn sector(&self) -> i32 {
        self.chunk * SECTOR_BYTES / CHUNK_BYTES
    }

    /// The reals by which a plane is shifted so that its rows lie in sectors as they do in global
    /// memory. Otherwise each half of a sector would be fetched apart.
    pub fn skew(&self, shape: &RingShape) -> i32 {
        if self.march.tight {
            return 0;
        }
        (self.rim[0] + shape.halo[0][0]) % shape.sector()
    }

    /// What a plane holds beyond the tile along x, below and above, for taps that reach so far. Its rows are whole
    /// sectors. In a tight march they start on one, which may be further below: see [`super::tile::Tile::lead_in`].
    fn halo_across(&self, bytes: i32, reach: [i32; 2]) -> [i32; 2] {
        let (sector, tile) = (SECTOR_BYTES / bytes, self.march.tile()[0]);
        if !self.march.tight {
            let [left, right] = reach.map(|reach| round_up(reach, CHUNK_BYTES / bytes));
            return [left, round_up(left + right, sector) - left];
        }
        let [left, right] = reach.map(|reach| round_up(reach, self.march.points[0] as i32));
        let lead_in =
            |block: i32| (block * self.written_tile()[0] - self.rim[0] - left).rem_euclid(sector);
        let longest = (0..sector).map(lead_in).fold(0, i32::max);
        [
            left,
            round_up(longest + left + tile + right, sector) - tile - left,
        ]
    }

    /// The planes of each member, counting those on their way.
    pub fn depth(&self, shape: &RingShape) -> i32 {
        shape.highest - shape.lowest + 1 + self.march.ahead as i32
    }

    /// Where a ring starts in shared memory; for the number of rings, where they end.
    pub fn ring_start(&self, ring: usize) -> i64 {
        let bytes = |ring: &Ring| {
            i64::from(self.plane_bytes(&ring.shape))
                * i64::from(self.depth(&ring.shape))
                * ring.members.len() as i64
        };
        i64::from(round_up(self.reserved_bytes, 128))
            + self.rings[..ring].iter().map(bytes).sum::<i64>()
    }

    fn supply(&mut self, buffer: FieldSide, taps: &[[i32; 3]], centre: i32) -> TapSupply {
        let Some((bottom, top)) = span(taps.iter().map(|tap| tap[2])) else {
            return TapSupply::default();
        };
        let Some((low, high)) = span(taps.iter().filter(|tap| is_off_axis(tap)).map(|tap| tap[2]))
        else {
            return TapSupply {
                planes: None,
                summed_below: top,
                queue: Some(self.stream(buffer, bottom, top)),
            };
        };
        let (lowest, highest) = match self.march.keep {
            Keep::All | Keep::Summed if low < high => (bottom, top),
            Keep::All | Keep::Summed | Keep::Upper => (centre.clamp(low, high), high),
            Keep::Column => (centre.clamp(low, high), top),
            Keep::Newest => (top, top),
        };
        let reach = |axis: usize| {
            [-1, 1].map(|sign| taps.iter().map(|tap| sign * tap[axis]).fold(0, i32::max))
        };
        let bytes = self.elements[buffer.0].bytes() as i32;
        let planes = self.join_ring(
            buffer,
            RingShape {
                bytes,
                halo: [self.halo_across(bytes, reach(0)), reach(1)],
                lowest,
                highest,
            },
        );
        let queue = if highest < top {
            Some(self.stream(buffer, bottom, top))
        } else {
            self.march.queue.then_some((highest, Head::Shared(planes)))
        };
        let summed_below = if self.march.keep == Keep::Summed {
            centre.clamp(low, high)
        } else {
            lowest
        };
        self.warm_up = self.warm_up.max(
            if queue.is_some() {
                highest
            } else {
                summed_below
            } - bottom,
        );
        TapSupply {
            planes: Some(planes),
            summed_below,
            queue,
        }
    }

    fn stream(&mut self, buffer: FieldSide, bottom: i32, top: i32) -> (i32, Head) {
        let bytes = self.elements[buffer.0].bytes() as i32;
        let (height, head) = match self.march.stream {
            Streaming::Load => (top, Head::Global(buffer)),
            Streaming::Early => (top + 1, Head::Global(buffer)),
            Streaming::Shared => (
                top,
                Head::Shared(self.join_ring(
                    buffer,
                    RingShape {
                        bytes,
                        halo: [self.halo_across(bytes, [0; 2]), [0; 2]],
                        lowest: top,
                        highest: top,
                    },
                )),
            ),
        };
        self.warm_up = self.warm_up.max(height - bottom);
        (height, head)
    }

    fn join_ring(&mut self, buffer: FieldSide, shape: RingShape) -> RingMember {
        let ring = self
            .rings
            .iter()
            .position(|ring| ring.shape == shape)
            .unwrap_or_else(|| {
                self.rings.push(Ring {
                    shape,
                    members: Vec::new(),
                });
                self.rings.len() - 1
            });
        self.rings[ring].members.push(buffer);
        RingMember {
            ring,
            member: self.rings[ring].members.len() - 1,
        }
    }
}

fn check(
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
    march: &March,
    [chunk, widest_vector]: [i32; 2],
) -> Result<(), &'static str> {
    let footprint = &routine.footprint;
    let stores_to_fields = footprint
        .fields
        .iter()
        .flat_map(|field| &field.indexed)
        .any(|indexed| !indexed.stores.is_empty());
    let threads = march.thread_count();
    let refusals = [
        (
            !grid.can_march[march.along],
            "the grid is flat, or its planes are too large",
        ),
        (stores_to_fields, "it stores to a field by index"),
        (
            footprint
                .reductions
                .iter()
                .any(|reduction| reduction.element.is_none()),
            "it reduces to a profile",
        ),
        (
            march.parts > 1 && routine.footprint.is_staged,
            "its stages cannot be cut into parts",
        ),
        (
            !threads.is_multiple_of(32) || threads > 1024,
            "a block must be whole warps, and at most 1024 threads",
        ),
        (
            threads * march.blocks > target.threads_per_multiprocessor(),
            "the blocks have too many threads for a multiprocessor",
        ),
        (
            widest_vector % march.points[0] as i32 != 0 || march.tile()[0] % chunk != 0,
            "the rows do not divide into vectors",
        ),
    ];
    refusals
        .into_iter()
        .find(|(applies, _)| *applies)
        .map_or(Ok(()), |(_, reason)| Err(reason))
}
