//! Rings of planes in shared memory, and the copies that fill them.
//!
//! Each trip starts a copy into the slot whose plane has just dropped below the ring's lowest height.

use super::fetches::{Fetch, FetchDestination, fetches};
use super::plane_storage::{PlaneStorage, Ring};
use super::tile::Tile;
use crate::ptx::GpuSpec;
use crate::ptx::asm::{Asm, At, Reg, def, put};
use alfven_ir::Type::{self, Int};

/// The registers that serve one ring.
pub struct RingState<'a> {
    ring: &'a Ring,
    storage: &'a PlaneStorage,
    /// The bytes from the start of shared memory.
    start: i32,
    /// The bytes from the ring's start to the slot that this trip fills.
    slot: Reg,
    /// In the first slot: the thread's first point, and the first chunk that it copies.
    own: Reg,
    destination: Reg,
    fetches: Vec<Fetch>,
}

impl<'a> RingState<'a> {
    pub fn all(asm: &mut Asm, storage: &'a PlaneStorage, tile: &Tile) -> Vec<Self> {
        let mut states: Vec<Self> = Vec::new();
        for (number, ring) in storage.rings.iter().enumerate() {
            let shared = def!(asm, Int, "mov.u32", "shared");
            let start = def!(asm, Int, "add.s32", shared, storage.ring_start(number));
            let [width, _] = storage.plane_size(&ring.shape);
            let own = def!(
                asm,
                Int,
                "mad.lo.s32",
                tile.place[0],
                storage.march.points[0] as i32 * ring.shape.bytes,
                start
            );
            put!(
                asm,
                "mad.lo.s32",
                own,
                tile.place[1],
                storage.march.points[1] as i32 * width * ring.shape.bytes,
                own
            );
            if let Some(lead_in) = tile.lead_in(asm, storage, &ring.shape) {
                put!(asm, "mad.lo.s32", own, lead_in, ring.shape.bytes, own);
            }
            let destination = def!(
                asm,
                Int,
                "mad.lo.s32",
                tile.thread,
                ring.shape.chunk() * ring.shape.bytes,
                start
            );
            let twin = states.iter().find(|state| {
                (state.ring.shape.halo, state.ring.shape.bytes)
                    == (ring.shape.halo, ring.shape.bytes)
            });
            let fetches = twin.map_or_else(
                || fetches(asm, storage, &ring.shape, tile),
                |twin| twin.fetches.clone(),
            );
            states.push(RingState {
                ring,
                storage,
                slot: asm.constant(0),
                own,
                destination,
                fetches,
                start: storage.ring_start(number) as i32,
            });
        }
        states
    }

    /// The height of the plane that a trip starts to fetch.
    pub fn fetched_height(storage: &PlaneStorage, ring: &Ring) -> i32 {
        ring.shape.highest + storage.march.ahead as i32
    }

    /// The trips of fetching that must come before the first that computes.
    pub fn lead(storage: &PlaneStorage, ring: &Ring) -> i32 {
        storage.depth(&ring.shape) - 1
    }

    fn slot_bytes(&self) -> i32 {
        self.storage.plane_bytes(&self.ring.shape) * self.ring.members.len() as i32
    }

    /// The bytes from the ring's start to the slot that many after the one being filled.
    fn slot_after(&self, asm: &mut Asm, slots: i32) -> Reg {
        let ring_bytes = self.slot_bytes() * self.storage.depth(&self.ring.shape);
        let slot = def!(asm, Int, "add.s32", self.slot, slots * self.slot_bytes());
        let wrapped = def!(asm, Int, "sub.s32", slot, ring_bytes);
        def!(asm, Int, "min.u32", slot, wrapped)
    }

    pub fn advance(&self, asm: &mut Asm) {
        let next = self.slot_after(asm, 1);
        asm.assign(self.slot, next);
    }

    /// For each height from the lowest, the base of [`RingState::address`].
    pub fn bases(&self, asm: &mut Asm) -> Vec<Reg> {
        let base = |slots| {
            let slot = self.slot_after(asm, slots);
            def!(asm, Int, "add.s32", self.own, slot)
        };
        (1..=self.ring.shape.highest - self.ring.shape.lowest + 1)
            .map(base)
            .collect()
    }

    /// Where a member's value is, at x and y from the thread's first point and at a height.
    pub fn address(&self, bases: &[Reg], member: usize, [x, y, height]: [i32; 3]) -> At {
        let shape = &self.ring.shape;
        let within = (y + shape.halo[1][0]) * self.storage.plane_size(shape)[0]
            + x
            + shape.halo[0][0]
            + self.storage.skew(shape);
        At(
            bases[(height - shape.lowest) as usize],
            member as i32 * self.storage.plane_bytes(shape) + within * shape.bytes,
        )
    }

    /// Starts this trip's copies.
    pub fn fetch(&self, asm: &mut Asm, tile: &Tile, target: &GpuSpec) {
        let storage = self.storage;
        let plane = tile.plane(asm, Self::fetched_height(storage, self.ring));
        let slot = def!(asm, Int, "add.s32", self.destination, self.slot);
        for fetch in &self.fetches {
            let bytes = asm.displaced(plane, fetch.source);
            let copy_members = |asm: &mut Asm| {
                let (At(base, first), elements) = match fetch.destination {
                    FetchDestination::Chunk(offset) => (At(slot, offset), self.ring.shape.chunk()),
                    FetchDestination::Piece(address, length) => {
                        let base = def!(asm, Int, "add.s32", address, self.slot);
                        (At(base, self.start), length)
                    }
                };
                for (member, &(field, side)) in self.ring.members.iter().enumerate() {
                    let from = At(tile.arguments.field(asm, field, side, bytes), 0);
                    let to = At(
                        base,
                        first + member as i32 * storage.plane_bytes(&self.ring.shape),
                    );
                    copy(asm, target, to, from, elements * self.ring.shape.bytes);
                }
            };
            match fetch.exists {
                Some(exists) => asm.only_if(exists, copy_members),
                None => copy_members(asm),
            }
        }
    }
}

fn copy(asm: &mut Asm, target: &GpuSpec, to: At, from: At, bytes: i32) {
    // No asynchronous copy is that small.
    if bytes == 2 {
        let half = asm.load("ld.global", Type::F16, 1, from);
        return asm.store("st.shared", to, &half);
    }
    if !target.copies_asynchronously() {
        let words = asm.load("ld.global", Type::Int, bytes as usize / 4, from);
        return asm.store("st.shared", to, &words);
    }
    // Only 16-byte copies may pass by the first-level cache.
    let cache = if bytes == 16 { "cg" } else { "ca" };
    // No cache hint: for sm_90, the assembler of CUDA 12.9 can turn one into an illegal instruction.
    put!(asm, "cp.async.{cache}.shared.global", to, from, bytes);
}
