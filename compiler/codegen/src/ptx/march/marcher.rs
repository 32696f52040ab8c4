//! The loops of a march, and the order of copies, barriers and computing within a trip.

use super::{
    board::Board, plane_storage::PlaneStorage, ports::Ports, ring::RingState, tile::Tile,
    trip::Trip,
};
use crate::ptx::asm::{Asm, Reg, def, put};
use crate::ptx::{GpuSpec, walk::EntryState};
use alfven_ir::{Body, Routine, Type};

/// The registers that live across trips.
pub struct Marcher<'a> {
    pub routine: &'a Routine,
    pub storage: &'a PlaneStorage,
    pub trip: &'a Trip,
    pub target: &'a GpuSpec,
    pub tile: Tile,
    pub rings: Vec<RingState<'a>>,
    pub board: Board,
    pub carried: Vec<Reg>,
}

impl Marcher<'_> {
    pub fn trips_until(
        &self,
        asm: &mut Asm,
        end: Reg,
        unroll: u32,
        mut trip: impl FnMut(&mut Asm),
    ) {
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
    pub fn fetch(&self, asm: &mut Asm, first_computing: Option<Reg>) {
        let user = def!(
            asm,
            Type::Int,
            "add.s32",
            self.tile.z,
            self.storage.march.ahead
        );
        let will_be_used = def!(asm, Type::Bool, "setp.lt.s32", user, self.tile.z_end);
        asm.only_if(will_be_used, |asm| {
            for (state, ring) in self.rings.iter().zip(&self.storage.rings) {
                let fetch = |asm: &mut Asm| state.fetch(asm, &self.tile, self.target);
                match first_computing {
                    None => fetch(asm),
                    Some(first_computing) => {
                        let turn = def!(
                            asm,
                            Type::Int,
                            "sub.s32",
                            first_computing,
                            RingState::lead(self.storage, ring)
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

    pub fn compute(&self, asm: &mut Asm, entry: &mut EntryState, body: &Body) {
        // Behind the barrier, the assembler would sink these loads to just before their use.
        let mut ports = Ports::open(asm, self, body);
        if !self.rings.is_empty() && self.target.copies_asynchronously() {
            put!(asm, "cp.async.wait_group", self.storage.march.ahead - 1);
        }
        if !self.rings.is_empty() || self.trip.published > 0 {
            put!(asm, "bar.sync", 0);
        }
        if !self.rings.is_empty() {
            self.fetch(asm, None);
        }
        ports.read_for_loops(asm, body);
        entry.walk(asm, body, &mut ports);
        ports.close(asm);
    }
}
