//! The direct schedule: a thread takes one vertex at a time and reads every tap from global memory.
//!
//! Threads stride over the box by the size of the launch, so any shape of launch covers any box.

use super::arguments::{ArgumentLayout, Triple};
use super::asm::{Asm, At, Reg, def, put};
use super::propose::BOOKKEEPING_REGISTERS;
use super::walk::{EntryState, Vertices};
use super::{Dimensions, GpuSpec, GridClass, order, reduce};
use alfven_ir::{Box3, FieldId, Footprint, Offset, Op, Routine, Side, Type};
use rustc_hash::FxHashMap;

pub const THREADS: u32 = 256;
const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// Returns how many blocks should fit on a multiprocessor. Left alone, the assembler would spend
/// every register on early loads, and leave too few threads to wait for them.
pub fn emit(asm: &mut Asm, entry: &mut EntryState, grid: &GridClass) -> u32 {
    let order::Ordered { body, peak } =
        order::thrifty(&reduce::numbered(&entry.routine.body), &WritesLast);
    let (routine, arguments) = (entry.routine, entry.arguments.clone());
    stride(asm, &arguments, 2, |asm, z| {
        stride(asm, &arguments, 1, |asm, y| {
            stride(asm, &arguments, 0, |asm, x| {
                let mut vertex = ThreadVertex::new(asm, routine, &arguments, grid, [x, y, z]);
                entry.walk(asm, &body, &mut vertex);
            });
        });
    });
    let offsets = entry
        .routine
        .footprint
        .fields
        .iter()
        .map(|field| field.taps.len() as u32)
        .fold(0, u32::max);
    let registers = BOOKKEEPING_REGISTERS
        + peak
        + 2 * offsets
        + 4 * entry.routine.footprint.reductions.len() as u32;
    (65_536 / THREADS / registers.next_multiple_of(8)).clamp(1, 4)
}

/// A write may overwrite what a tap or `previous` of the same vertex reads.
struct WritesLast;

impl order::Residence for WritesLast {
    fn is_resident(&self, _: &Op) -> bool {
        false
    }

    fn stays(&self, _: &Op) -> bool {
        true
    }
}

fn stride(
    asm: &mut Asm,
    arguments: &ArgumentLayout,
    axis: usize,
    inside: impl FnOnce(&mut Asm, Reg),
) {
    let [thread, threads, block, blocks] =
        ["tid", "ntid", "ctaid", "nctaid"].map(|name| asm.special(name, axis));
    let [start, end] =
        [Triple::Start, Triple::End].map(|triple| arguments.triple(asm, triple, axis));
    let index = def!(asm, Type::Int, "mad.lo.s32", block, threads, thread);
    put!(asm, "add.s32", index, index, start);
    asm.repeat_while(
        |asm| def!(asm, Type::Bool, "setp.lt.u32", index, end),
        |asm| {
            inside(asm, index);
            put!(asm, "mad.lo.s32", index, blocks, threads, index);
        },
    );
}

struct ThreadVertex<'a> {
    footprint: &'a Footprint,
    arguments: &'a ArgumentLayout,
    index: [Reg; 3],
    /// For each offset that is used: a displacement, and the vertices along x from there.
    displacements: FxHashMap<Offset, (Reg, i32)>,
}

impl<'a> ThreadVertex<'a> {
    fn new(
        asm: &mut Asm,
        routine: &'a Routine,
        arguments: &'a ArgumentLayout,
        grid: &GridClass,
        index: [Reg; 3],
    ) -> Self {
        let mut displacements =
            FxHashMap::from_iter([([0; 3], (arguments.displacement(asm, index), 0))]);
        let mut steps: FxHashMap<(usize, i8), Reg> = FxHashMap::default();
        for &offset in routine
            .footprint
            .fields
            .iter()
            .flat_map(|field| &field.taps)
        {
            let mut reached = [0; 3];
            for axis in (0..3).rev() {
                let (from, _) = displacements[&reached];
                reached[axis] = offset[axis];
                displacements.entry(reached).or_insert_with(|| {
                    if axis == 0 && !grid.wrap[0] {
                        return (from, i32::from(offset[0]));
                    }
                    let step = steps.entry((axis, offset[axis])).or_insert_with(|| {
                        step(asm, arguments, grid, axis, index[axis], offset[axis])
                    });
                    (def!(asm, Type::Long, "add.s64", from, *step), 0)
                });
            }
        }
        ThreadVertex {
            footprint: &routine.footprint,
            arguments,
            index,
            displacements,
        }
    }

    fn address(&self, asm: &mut Asm, field: FieldId, side: Side, offset: Offset) -> At {
        let (bytes, more) = self.displacements[&offset];
        let position = self.footprint.field_position(field);
        At(
            self.arguments.field(asm, position, side, bytes),
            more * self.footprint.fields[position].element.bytes() as i32,
        )
    }
}

/// The bytes from the vertex to the one `offset` further along an axis.
fn step(
    asm: &mut Asm,
    arguments: &ArgumentLayout,
    grid: &GridClass,
    axis: usize,
    index: Reg,
    offset: i8,
) -> Reg {
    let mut vertices = asm.constant(i32::from(offset));
    if grid.wrap[axis] {
        let [ghosts, size] =
            [Triple::Ghosts, Triple::Interior].map(|triple| arguments.triple(asm, triple, axis));
        let here = def!(asm, Type::Int, "sub.s32", index, ghosts);
        let there = def!(asm, Type::Int, "add.s32", here, offset);
        if grid.wraps_repeatedly {
            let there = asm.modulo(there, size);
            vertices = def!(asm, Type::Int, "sub.s32", there, here);
        } else {
            let outside = def!(asm, Type::Bool, "setp.ge.u32", there, size);
            let back = if offset > 0 { "sub" } else { "add" };
            put!(asm.when(outside), "{back}.s32", vertices, vertices, size);
        }
    }
    let (vertices, pitch) = (
        def!(asm, Type::Long, "cvt.s64.s32", vertices),
        arguments.pitch(asm, axis, Type::Long),
    );
    def!(asm, Type::Long, "mul.lo.s64", vertices, pitch)
}

impl Vertices for ThreadVertex<'_> {
    fn read(&mut self, asm: &mut Asm, op: &Op) -> Reg {
        let (field, side, offset) = match *op {
            Op::Vertex(axis) => return self.index[usize::from(axis)],
            Op::Tap { field, offset } => (field, Side::In, offset),
            Op::Previous(field) => (field, Side::Out, [0; 3]),
            _ => unreachable!("a routine has no {op:?}"),
        };
        let address = self.address(asm, field, side, offset);
        let used = &self.footprint.fields[self.footprint.field_position(field)];
        asm.load(super::load_opcode(used, side), used.element, 1, address)[0]
    }

    fn write(&mut self, asm: &mut Asm, field: FieldId, value: Reg, guard: Option<Reg>) {
        let address = self.address(asm, field, Side::Out, [0; 3]);
        asm.when(guard).store("st.global", address, &[value]);
    }
}

/// The axes along which a thread should take many vertices, because every reduction gathers them
/// into one accumulator. There are none if there is no reduction.
pub fn gathered_axes(routine: &Routine) -> [bool; 3] {
    let mut depends: Vec<u8> = Vec::with_capacity(routine.body.insts.len());
    let mut kept = if routine.footprint.reductions.is_empty() {
        0b111
    } else {
        0
    };
    for inst in &routine.body.insts {
        depends.push(match inst.op {
            Op::Vertex(axis) => 1 << axis,
            ref op => op
                .operands()
                .iter()
                .fold(0, |axes, operand| axes | depends[operand.index()]),
        });
        if let Op::Reduce { index, .. } = inst.op {
            kept |= depends[index.index()];
        }
    }
    [0, 1, 2].map(|axis| kept >> axis & 1 == 0)
}

/// A launch that suits a box.
pub fn dimensions(region: Box3, gathered: [bool; 3], target: &GpuSpec) -> Dimensions {
    let size = region.size().map(|size| size as u32);
    let mut block = [1; 3];
    for axis in 0..3 {
        let limit = if axis == 0 && (size[1] > 1 || size[2] > 1) {
            32
        } else if axis == 2 {
            64
        } else {
            THREADS
        };
        block[axis] = size[axis]
            .next_power_of_two()
            .min(limit)
            .min(THREADS / block.iter().product::<u32>());
    }
    block[0] *= THREADS / block.iter().product::<u32>();
    let mut blocks = [0, 1, 2].map(|axis| size[axis].div_ceil(block[axis]).min(MOST_BLOCKS[axis]));
    let enough = u64::from(8 * target.multiprocessors);
    for axis in (0..3).rev().filter(|&axis| gathered[axis]) {
        let others = u64::from(blocks[(axis + 1) % 3]) * u64::from(blocks[(axis + 2) % 3]);
        blocks[axis] = blocks[axis].min(enough.div_ceil(others) as u32);
    }
    Dimensions {
        blocks,
        threads: block,
        planes_per_block: 0,
    }
}
