//! Where a block and its threads are in the grid. Coordinates count from the first interior vertex.

use super::plane_storage::{PlaneStorage, RingShape};
use crate::ptx::GridClass;
use crate::ptx::arguments::{ArgumentLayout, Triple};
use crate::ptx::asm::{Asm, Reg, def, put};
use alfven_ir::Type::{Bool, Int, Long};

pub struct Tile {
    pub arguments: ArgumentLayout,
    wrap: [bool; 3],
    margin: [i32; 3],
    /// The thread's number in the block, and its place along x and y.
    pub thread: Reg,
    pub place: [Reg; 2],
    /// The first vertex that the block computes in each plane, and the first that this thread does.
    pub corner: [Reg; 2],
    pub first_point: [Reg; 2],
    /// For each of the thread's rows: the displacement from the start of a plane, and whether it is written.
    pub rows: Vec<(Reg, Reg)>,
    /// Where the box ends along x.
    pub row_end: Reg,
    /// The plane of the present trip.
    pub z: Reg,
    pub z_start: Reg,
    pub z_end: Reg,
    /// When z wraps: for each height in use, the plane that is there.
    wrapped: Vec<(i32, Reg)>,
}

impl Tile {
    /// The first trip comes `early_trips` before the first plane that is written.
    pub fn new(
        asm: &mut Asm,
        arguments: ArgumentLayout,
        storage: &PlaneStorage,
        grid: &GridClass,
        early_trips: i32,
        heights: &[i32],
    ) -> Self {
        let [start, end] = [Triple::Start, Triple::End].map(|triple| {
            [0, 1, 2].map(|axis| {
                let [local, ghosts] =
                    [triple, Triple::Ghosts].map(|triple| arguments.triple(asm, triple, axis));
                def!(asm, Int, "sub.s32", local, ghosts)
            })
        });
        let march = &storage.march;
        let thread = asm.special("tid", 0);
        let place = [
            def!(asm, Int, "rem.u32", thread, march.threads[0]),
            def!(asm, Int, "div.u32", thread, march.threads[0]),
        ];
        let aligned = [
            def!(asm, Int, "and.b32", start[0], -storage.sector()),
            start[1],
        ];
        let written = storage.written_tile();
        let corner = [0, 1].map(|axis| {
            let block = asm.special("ctaid", axis);
            let corner = def!(asm, Int, "mad.lo.s32", block, written[axis], aligned[axis]);
            def!(asm, Int, "sub.s32", corner, storage.rim[axis])
        });
        let first_point = [0, 1].map(|axis| {
            def!(
                asm,
                Int,
                "mad.lo.s32",
                place[axis],
                march.points[axis],
                corner[axis]
            )
        });

        let (block, planes) = (asm.special("ctaid", 2), arguments.planes_per_block(asm));
        let z_start = def!(asm, Int, "mad.lo.s32", block, planes, start[2]);
        let z_end = def!(asm, Int, "add.s32", z_start, planes);
        put!(asm, "min.s32", z_end, z_end, end[2]);
        let z = def!(asm, Int, "sub.s32", z_start, early_trips);
        let mut tile = Tile {
            arguments,
            wrap: grid.wrap,
            margin: grid.margin,
            thread,
            place,
            corner,
            first_point,
            rows: Vec::new(),
            row_end: end[0],
            z,
            z_start,
            z_end,
            wrapped: Vec::new(),
        };

        let is_written = |asm: &mut Asm, axis: usize, at: Reg| {
            let low = def!(asm, Int, "add.s32", corner[axis], storage.rim[axis]);
            let high = def!(asm, Int, "add.s32", low, written[axis]);
            put!(asm, "max.s32", low, low, start[axis]);
            put!(asm, "min.s32", high, high, end[axis]);
            let (above, below) = (
                def!(asm, Bool, "setp.ge.s32", at, low),
                def!(asm, Bool, "setp.lt.s32", at, high),
            );
            def!(asm, Bool, "and.pred", above, below)
        };
        let column_is_written = is_written(asm, 0, first_point[0]);
        for row in 0..march.points[1] {
            let y = def!(asm, Int, "add.s32", first_point[1], row);
            let inside = is_written(asm, 1, y);
            put!(asm, "and.pred", inside, inside, column_is_written);
            let bytes = tile.in_plane(asm, [first_point[0], y], march.points[0] as i32);
            tile.rows.push((bytes, inside));
        }
        for &height in heights.iter().filter(|_| grid.wrap[2]) {
            let plane = def!(asm, Int, "add.s32", z, height);
            let plane = tile.in_range(asm, 2, plane);
            tile.wrapped.push((height, plane));
        }
        tile
    }

    /// Wraps a coordinate, or else clamps it to the ghosts: tiles overhang, and what they read there
    /// only has to exist.
    fn in_range(&self, asm: &mut Asm, axis: usize, at: Reg) -> Reg {
        let [ghosts, size] = [Triple::Ghosts, Triple::Interior]
            .map(|triple| self.arguments.triple(asm, triple, axis));
        if self.wrap[axis] {
            return asm.modulo(at, size);
        }
        let ghosts = match self.margin[axis] {
            0 => ghosts,
            margin => def!(asm, Int, "add.s32", ghosts, margin),
        };
        let (first, end) = (
            def!(asm, Int, "neg.s32", ghosts),
            def!(asm, Int, "add.s32", size, ghosts),
        );
        let last = def!(asm, Int, "sub.s32", end, 1);
        let clamped = def!(asm, Int, "max.s32", at, first);
        def!(asm, Int, "min.s32", clamped, last)
    }

    /// The displacement from the start of a plane to an aligned vector of `lanes` vertices.
    pub fn in_plane(&self, asm: &mut Asm, at: [Reg; 2], lanes: i32) -> Reg {
        let bytes = asm.constant(0);
        for (axis, at) in at.into_iter().enumerate() {
            let at = self.in_range(asm, axis, at);
            if axis == 0 {
                put!(asm, "and.b32", at, at, -lanes);
            }
            let (local, pitch) = (
                self.local(asm, axis, at),
                self.arguments.pitch(asm, axis, Int),
            );
            put!(asm, "mad.lo.s32", bytes, local, pitch, bytes);
        }
        bytes
    }

    /// In a tight march, the elements by which a plane starts below its halo, and so on a sector.
    pub fn lead_in(&self, asm: &mut Asm, storage: &PlaneStorage, shape: &RingShape) -> Option<Reg> {
        storage.march.tight.then(|| {
            let first = def!(asm, Int, "sub.s32", self.corner[0], shape.halo[0][0]);
            def!(asm, Int, "and.b32", first, shape.sector() - 1)
        })
    }

    /// A coordinate as a local index.
    pub fn local(&self, asm: &mut Asm, axis: usize, at: Reg) -> Reg {
        let ghosts = self.arguments.triple(asm, Triple::Ghosts, axis);
        def!(asm, Int, "add.s32", at, ghosts)
    }

    /// The displacement from the first plane to the one at a height.
    pub fn plane(&self, asm: &mut Asm, height: i32) -> Reg {
        let plane = self
            .wrapped
            .iter()
            .find(|(known, _)| *known == height)
            .map(|&(_, plane)| plane)
            .unwrap_or_else(|| {
                let plane = def!(asm, Int, "add.s32", self.z, height);
                self.in_range(asm, 2, plane)
            });
        let (local, pitch) = (self.local(asm, 2, plane), self.arguments.pitch(asm, 2, Int));
        def!(asm, Long, "mul.wide.s32", local, pitch)
    }

    /// Moves up one plane.
    pub fn advance(&self, asm: &mut Asm) {
        put!(asm, "add.s32", self.z, self.z, 1);
        for &(_, plane) in &self.wrapped {
            let size = self.arguments.triple(asm, Triple::Interior, 2);
            put!(asm, "add.s32", plane, plane, 1);
            let at_end = def!(asm, Bool, "setp.eq.s32", plane, size);
            put!(asm, "selp.b32", plane, 0, plane, at_end);
        }
    }
}
