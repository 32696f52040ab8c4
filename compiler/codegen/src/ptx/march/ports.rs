//! Connects the ports of a trip to memory and to the carried registers.
//!
//! The body of a [trip](super::trip) reads and writes numbered *ports*. Here each becomes a load, a store or a move.

use super::Marcher;
use super::plane_storage::FieldSide;
use super::trip::{InputPort, OutputPort, Point};
use crate::ptx::asm::{Asm, At, Reg, def, put};
use crate::ptx::walk::Vertices;
use alfven_ir::{Body, FieldId, Op, Side, Type};
use rustc_hash::FxHashMap;

/// The state of one trip while it is being emitted.
pub struct Ports<'a> {
    marcher: &'a Marcher<'a>,
    ring_bases: Vec<Vec<Reg>>,
    /// The values that a vector load has already brought.
    loaded: FxHashMap<InputPort, Reg>,
    /// The results that wait for the rest of their vector, by field and point.
    unstored: FxHashMap<(usize, Point), Reg>,
    written_plane: Reg,
    shared_loads: u32,
    /// The outputs that must follow every read.
    deferred: Vec<(OutputPort, Reg)>,
}

impl<'a> Ports<'a> {
    /// Starts the loads from global memory, so that they are in flight while the rest is computed.
    pub fn open(asm: &mut Asm, marcher: &'a Marcher<'a>, body: &Body) -> Self {
        let mut ports = Ports {
            marcher,
            ring_bases: marcher.rings.iter().map(|ring| ring.bases(asm)).collect(),
            loaded: FxHashMap::default(),
            unstored: FxHashMap::default(),
            written_plane: marcher.tile.plane(asm, 0),
            shared_loads: 0,
            deferred: Vec::new(),
        };
        for inst in &body.insts {
            if matches!(inst.op, Op::Tap { field, .. } if matches!(marcher.trip.inputs[field.index()], InputPort::Global(..)))
            {
                ports.read(asm, &inst.op);
            }
        }
        ports
    }

    /// Loads what the body's loops read. A vector loaded inside one would be missing after it whenever
    /// it did not run.
    pub fn read_for_loops(&mut self, asm: &mut Asm, body: &Body) {
        for (_, inst, depth) in body.iter_with_depth() {
            if depth > 0 && matches!(inst.op, Op::Tap { .. }) {
                self.read(asm, &inst.op);
            }
        }
    }

    pub fn close(self, asm: &mut Asm) {
        for (output, value) in self.deferred {
            match output {
                OutputPort::Carried(register) => asm.assign(self.marcher.carried[register], value),
                OutputPort::Publish(number) => {
                    asm.store("st.shared", self.marcher.board.outgoing(number), &[value])
                }
                OutputPort::Field(..) => unreachable!("fields are stored at once"),
            }
        }
    }

    fn lanes(&self) -> i32 {
        self.marcher.storage.march.points[0] as i32
    }

    fn row_address(&self, asm: &mut Asm, (field, side): FieldSide, plane: Reg, row: i32) -> Reg {
        let tile = &self.marcher.tile;
        let bytes = asm.displaced(plane, tile.rows[row as usize].0);
        tile.arguments.field(asm, field, side, bytes)
    }

    /// Loads the aligned vector that holds the value at `x`. `lane` names the value at any x.
    fn load_vector(
        &mut self,
        asm: &mut Asm,
        (opcode, field): (&str, usize),
        from: impl Fn(i32) -> At,
        x: i32,
        lane: impl Fn(i32) -> InputPort,
    ) -> Reg {
        let first = x - x.rem_euclid(self.lanes());
        let values = asm.load(
            opcode,
            self.marcher.storage.elements[field],
            self.lanes() as usize,
            from(first),
        );
        self.loaded
            .extend((first..).map(lane).zip(values.iter().copied()));
        values[(x - first) as usize]
    }

    /// The instruction only signals a profiler, but the assembler schedules nothing across it.
    fn fence(&mut self, asm: &mut Asm) {
        self.shared_loads += 1;
        if self
            .shared_loads
            .is_multiple_of(self.marcher.storage.march.fence)
        {
            put!(asm, "pmevent", 0);
        }
    }

    fn store_field(
        &mut self,
        asm: &mut Asm,
        field: usize,
        [x, y]: Point,
        value: Reg,
        guard: Option<Reg>,
    ) {
        let mut inside = self.marcher.tile.rows[y as usize].1;
        let always = self.marcher.routine.footprint.fields[field]
            .write
            .and_then(|guard| self.marcher.routine.body.constant(guard))
            .is_some();
        let (first, values) = if always {
            self.unstored.insert((field, [x, y]), value);
            let Some(row) = (0..self.lanes())
                .map(|x| self.unstored.get(&(field, [x, y])).copied())
                .collect()
            else {
                return;
            };
            (0, row)
        } else {
            inside = guard.map_or(inside, |guard| {
                def!(asm, Type::Bool, "and.pred", inside, guard)
            });
            (x, vec![value])
        };
        let address = self.row_address(asm, (field, Side::Out), self.written_plane, y);
        let (storage, tile) = (self.marcher.storage, &self.marcher.tile);
        let at = |lane: i32| At(address, (first + lane) * value.ty.bytes() as i32);
        if !storage.overhangs() {
            return asm.when(inside).store("st.global", at(0), &values);
        }
        let left = def!(asm, Type::Int, "sub.s32", tile.row_end, tile.first_point[0]);
        let mut store_if_left = |fewest: i32, most: i32, lane: i32, values: &[Reg]| {
            let beyond = def!(asm, Type::Int, "sub.s32", left, fewest);
            let applies = def!(asm, Type::Bool, "setp.le.u32", beyond, most - fewest);
            put!(asm, "and.pred", applies, applies, inside);
            asm.when(applies).store("st.global", at(lane), values);
        };
        let (lanes, piece) = (self.lanes(), storage.end_multiple);
        store_if_left(lanes, i32::MAX, 0, &values);
        for lane in (0..lanes - piece).step_by(piece as usize) {
            store_if_left(
                lane + piece,
                lanes - piece,
                lane,
                &values[lane as usize..][..piece as usize],
            );
        }
    }
}

impl Vertices for Ports<'_> {
    fn read(&mut self, asm: &mut Asm, op: &Op) -> Reg {
        let Op::Tap { field: port, .. } = *op else {
            unreachable!("a trip reads only ports")
        };
        let marcher = self.marcher;
        let (tile, input) = (&marcher.tile, marcher.trip.inputs[port.index()]);
        if let Some(&value) = self.loaded.get(&input) {
            return value;
        }
        match input {
            InputPort::Shared(member, [x, y, height]) => {
                self.fence(asm);
                let bases = self.ring_bases[member.ring].clone();
                let from =
                    |x| marcher.rings[member.ring].address(&bases, member.member, [x, y, height]);
                let (field, _) = marcher.storage.rings[member.ring].members[member.member];
                self.load_vector(asm, ("ld.shared", field), from, x, |x| {
                    InputPort::Shared(member, [x, y, height])
                })
            }
            InputPort::Global(buffer, [x, y], height) => {
                let plane = tile.plane(asm, height);
                let address = self.row_address(asm, buffer, plane, y);
                let field = &marcher.routine.footprint.fields[buffer.0];
                let opcode = crate::ptx::load_opcode(field, buffer.1);
                self.load_vector(
                    asm,
                    (opcode, buffer.0),
                    |_| At(address, 0),
                    x,
                    |x| InputPort::Global(buffer, [x, y], height),
                )
            }
            InputPort::Published(number, thread) => asm.load(
                "ld.shared",
                marcher.routine.precision.real(),
                1,
                marcher.board.incoming(number, thread),
            )[0],
            InputPort::Carried(register) => asm.copy(marcher.carried[register]),
            InputPort::Vertex(axis, step) => {
                let at = def!(
                    asm,
                    Type::Int,
                    "add.s32",
                    [tile.first_point[0], tile.first_point[1], tile.z][axis],
                    step
                );
                tile.local(asm, axis, at)
            }
            InputPort::Inside(row) => tile.rows[row as usize].1,
        }
    }

    fn write(&mut self, asm: &mut Asm, port: FieldId, value: Reg, guard: Option<Reg>) {
        match self.marcher.trip.outputs[port.index()] {
            OutputPort::Field(field, point) => self.store_field(asm, field, point, value, guard),
            output => self.deferred.push((output, value)),
        }
    }
}
