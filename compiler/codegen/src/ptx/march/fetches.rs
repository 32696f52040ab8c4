//! Decides which thread copies which part of a plane to shared memory.
//!
//! Copies are aligned *chunks* of 16 bytes, `c` below. If the length of a periodic row is no multiple of a chunk, its
//! images are not aligned. So the elements near its two ends are copied in smaller *pieces*, `p`:
//!
//! ```text
//! p p p p | c c c c c c c c ... c c c c p p | p p p p p p
//! ```

use super::plane_storage::{PlaneStorage, RingShape};
use super::tile::Tile;
use crate::ptx::arguments::Triple;
use crate::ptx::asm::{Asm, Reg, def, put};
use alfven_ir::Type::{Bool, Int};

/// One copy of a thread, for each member of a ring.
#[derive(Clone, Copy)]
pub struct Fetch {
    /// The displacement from the start of a plane in global memory.
    pub source: Reg,
    pub destination: FetchDestination,
    /// Whether the thread makes it, unless all do.
    pub exists: Option<Reg>,
}

#[derive(Clone, Copy)]
pub enum FetchDestination {
    /// The bytes after the thread's first chunk.
    Chunk(i32),
    /// The address of a piece, if its plane lay at the start of shared memory, and its elements.
    Piece(Reg, i32),
}

/// A thread's copies for planes of this shape.
pub fn fetches(
    asm: &mut Asm,
    storage: &PlaneStorage,
    shape: &RingShape,
    tile: &Tile,
) -> Vec<Fetch> {
    let seam = storage.piece(shape).map(|_| {
        let length = tile.arguments.triple(asm, Triple::Interior, 0);
        def!(asm, Int, "and.b32", length, -shape.chunk())
    });
    // What the halo is counted from.
    let mut corner = tile.corner;
    if let Some(lead_in) = tile.lead_in(asm, storage, shape) {
        corner[0] = def!(asm, Int, "sub.s32", corner[0], lead_in);
    }
    let mut fetches = chunks(asm, storage, shape, (tile, corner), seam);
    if let Some(seam) = seam.zip(storage.piece(shape)) {
        fetches.extend(pieces(asm, storage, shape, (tile, corner), seam));
    }
    fetches
}

/// `seam` is where the whole chunks of a row end.
fn chunks(
    asm: &mut Asm,
    storage: &PlaneStorage,
    shape: &RingShape,
    (tile, corner): (&Tile, [Reg; 2]),
    seam: Option<Reg>,
) -> Vec<Fetch> {
    let [width, rows] = storage.plane_size(shape);
    let (per_row, threads) = (width / shape.chunk(), storage.march.thread_count() as i32);
    let skipped = storage.skew(shape) / shape.chunk();
    let fetch = |first: i32| {
        let chunk = def!(asm, Int, "add.s32", tile.thread, first);
        let place = [
            (def!(asm, Int, "rem.u32", chunk, per_row), shape.chunk()),
            (def!(asm, Int, "div.u32", chunk, per_row), 1),
        ];
        let at = [0, 1].map(|axis| {
            let (steps, step) = place[axis];
            let at = def!(asm, Int, "mad.lo.s32", steps, step, corner[axis]);
            def!(asm, Int, "sub.s32", at, shape.halo[axis][0])
        });
        let in_plane = (first < 0 || first + threads > per_row * rows)
            .then(|| def!(asm, Bool, "setp.lt.u32", chunk, per_row * rows));
        let is_whole = seam.map(|seam| def!(asm, Bool, "setp.lt.u32", at[0], seam));
        let conditions = in_plane.into_iter().chain(is_whole);
        Fetch {
            exists: conditions.reduce(|a, b| def!(asm, Bool, "and.pred", a, b)),
            source: tile.in_plane(asm, at, shape.chunk()),
            destination: FetchDestination::Chunk((first + skipped) * shape.chunk() * shape.bytes),
        }
    };
    (-skipped..per_row * rows)
        .step_by(threads as usize)
        .map(fetch)
        .collect()
}

/// What a written vertex can depend on, below the row's start and from `seam` on.
fn pieces(
    asm: &mut Asm,
    storage: &PlaneStorage,
    shape: &RingShape,
    (tile, corner): (&Tile, [Reg; 2]),
    (seam, length): (Reg, i32),
) -> Vec<Fetch> {
    let [width, rows] = storage.plane_size(shape);
    let [below, above] =
        shape.halo[0].map(|halo| (halo + storage.rim[0] + length - 1) / length * length);
    let per_row = (below + shape.chunk() + above) / length;
    let fetch = |first: i32| {
        let piece = def!(asm, Int, "add.s32", tile.thread, first);
        let (along, row) = (
            def!(asm, Int, "rem.u32", piece, per_row),
            def!(asm, Int, "div.u32", piece, per_row),
        );
        let x = def!(asm, Int, "mad.lo.s32", along, length, -below);
        let is_above = def!(asm, Bool, "setp.ge.s32", x, 0);
        put!(asm.when(is_above), "add.s32", x, x, seam);
        let y = def!(asm, Int, "add.s32", row, corner[1]);
        put!(asm, "sub.s32", y, y, shape.halo[1][0]);

        let column = def!(asm, Int, "sub.s32", x, corner[0]);
        put!(asm, "add.s32", column, column, shape.halo[0][0]);
        let (has_row, has_column) = (
            def!(asm, Bool, "setp.lt.u32", row, rows),
            def!(asm, Bool, "setp.lt.u32", column, width),
        );
        let within = def!(asm, Int, "mad.lo.s32", row, width, column);
        put!(asm, "add.s32", within, within, storage.skew(shape));
        let address = def!(asm, Int, "mov.u32", "shared");
        put!(asm, "mad.lo.s32", address, within, shape.bytes, address);
        Fetch {
            exists: Some(def!(asm, Bool, "and.pred", has_row, has_column)),
            source: tile.in_plane(asm, [x, y], length),
            destination: FetchDestination::Piece(address, length),
        }
    };
    (0..per_row * rows)
        .step_by(storage.march.thread_count() as usize)
        .map(fetch)
        .collect()
}
