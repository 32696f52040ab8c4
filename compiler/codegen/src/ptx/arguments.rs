//! The one parameter of every entry: a block of bytes that the host fills and the kernel reads.

use super::asm::{Asm, Reg, def, signed};
use alfven_ir::{Box3, Layout, Routine, Scalar, Side, Type};

/// What a launch runs on. Buffers are device addresses, listed as in the routine's footprint.
pub struct Bindings<'a, F, A, R> {
    /// The storage of the fields.
    pub layout: &'a Layout,
    /// The vertices.
    pub region: Box3,
    /// The results of the routine's host part.
    pub slots: &'a [Scalar],
    /// Each field's two buffers.
    pub fields: F,
    /// Each array's two buffers, and their size in bytes.
    pub arrays: A,
    /// Each reduction's accumulators, and their size in bytes.
    pub accumulators: R,
}

/// The triples of `Int` at the head of the block.
#[derive(Clone, Copy)]
pub enum Triple {
    Start,
    End,
    Ghosts,
    Interior,
}

const PLANES_PER_BLOCK: usize = 48;
const PITCHES: usize = 56;
const FIELDS: usize = PITCHES + 3 * 8;

/// Where the parts of the block lie for one routine.
#[derive(Clone, Debug)]
pub struct ArgumentLayout {
    /// The grid's axis behind each that is asked for.
    pub axes: [usize; 3],
    /// The bytes of an element of the widest field. Pitches and displacements count bytes of such a field.
    pub unit: usize,
    /// By field.
    elements: Vec<Type>,
    arrays: usize,
    accumulators: usize,
    slots: usize,
    pub bytes: usize,
}

impl ArgumentLayout {
    pub fn of(routine: &Routine) -> Self {
        let footprint = &routine.footprint;
        let arrays = FIELDS + 16 * footprint.fields.len();
        let accumulators = arrays + 24 * footprint.arrays.len();
        let slots = accumulators + 16 * footprint.reductions.len();
        ArgumentLayout {
            axes: [0, 1, 2],
            unit: routine.widest_element(),
            elements: footprint.fields.iter().map(|used| used.element).collect(),
            arrays,
            accumulators,
            slots,
            bytes: slots + 8 * routine.host.results.len(),
        }
    }

    pub fn pack(
        &self,
        bindings: Bindings<
            impl Iterator<Item = [u64; 2]>,
            impl Iterator<Item = ([u64; 2], usize)>,
            impl Iterator<Item = (u64, usize)>,
        >,
        planes_per_block: i32,
        block: &mut Vec<u8>,
    ) {
        let Bindings { layout, region, .. } = bindings;
        block.clear();
        for number in [region.start, region.end, layout.ghosts, layout.interior]
            .as_flattened()
            .iter()
            .chain(&[planes_per_block, 0])
        {
            block.extend(number.to_le_bytes());
        }
        let origins = bindings
            .fields
            .zip(&self.elements)
            .flat_map(|(sides, element)| {
                sides.map(|buffer| buffer + (layout.origin * element.bytes()) as u64)
            });
        let words = (layout
            .pitch
            .into_iter()
            .map(|pitch| (pitch * self.unit) as u64))
        .chain(origins)
        .chain(
            bindings
                .arrays
                .flat_map(|([first, second], bytes)| [first, second, bytes as u64]),
        )
        .chain(
            bindings
                .accumulators
                .flat_map(|(buffer, bytes)| [buffer, bytes as u64]),
        )
        .chain(bindings.slots.iter().map(|slot| slot.bits()));
        words.for_each(|word| block.extend(word.to_le_bytes()));
        assert_eq!(block.len(), self.bytes, "the bindings follow the footprint");
    }

    pub fn triple(&self, asm: &mut Asm, triple: Triple, axis: usize) -> Reg {
        load(asm, Type::Int, 12 * triple as usize + 4 * self.axes[axis])
    }

    /// The size with ghosts.
    pub fn padded(&self, asm: &mut Asm, axis: usize) -> Reg {
        let [ghosts, interior] =
            [Triple::Ghosts, Triple::Interior].map(|triple| self.triple(asm, triple, axis));
        def!(asm, Type::Int, "mad.lo.s32", ghosts, 2, interior)
    }

    pub fn planes_per_block(&self, asm: &mut Asm) -> Reg {
        load(asm, Type::Int, PLANES_PER_BLOCK)
    }

    /// The bytes from a vertex to the next, as a `Long` or, where that is known to fit, an `Int`.
    pub fn pitch(&self, asm: &mut Asm, axis: usize, ty: Type) -> Reg {
        match axis {
            0 => asm.constant(Scalar::from(self.unit as i32).convert(ty)),
            _ => load(asm, ty, PITCHES + 8 * self.axes[axis]),
        }
    }

    /// The bytes from the local vertex (0, 0, 0) to another.
    pub fn displacement(&self, asm: &mut Asm, vertex: [Reg; 3]) -> Reg {
        let mut bytes = def!(asm, Type::Long, "mul.wide.s32", vertex[0], self.unit);
        for (axis, index) in vertex.into_iter().enumerate().skip(1) {
            let (index, pitch) = (
                def!(asm, Type::Long, "cvt.s64.s32", index),
                self.pitch(asm, axis, Type::Long),
            );
            bytes = def!(asm, Type::Long, "mad.lo.s64", index, pitch, bytes);
        }
        bytes
    }

    /// The address of the vertex at a displacement from a field's local vertex (0, 0, 0).
    pub fn field(&self, asm: &mut Asm, position: usize, side: Side, mut bytes: Reg) -> Reg {
        let halvings = (self.unit / self.elements[position].bytes()).ilog2();
        if halvings > 0 {
            bytes = def!(asm, Type::Long, "shr.s64", bytes, halvings);
        }
        let base = load(asm, Type::Long, FIELDS + 16 * position + 8 * side as usize);
        def!(asm, Type::Long, "add.s64", base, bytes)
    }

    /// An array's address and its size in bytes.
    pub fn array(&self, asm: &mut Asm, position: usize, side: Side) -> [Reg; 2] {
        [8 * side as usize, 16]
            .map(|part| load(asm, Type::Long, self.arrays + 24 * position + part))
    }

    /// The address of a reduction's accumulators and their size in bytes.
    pub fn accumulators(&self, asm: &mut Asm, position: usize) -> [Reg; 2] {
        [0, 8].map(|part| load(asm, Type::Long, self.accumulators + 16 * position + part))
    }

    pub fn slot(&self, asm: &mut Asm, slot: u32, ty: Type) -> Reg {
        let offset = self.slots + 8 * slot as usize;
        if ty == Type::Bool {
            let word = load(asm, Type::Int, offset);
            return def!(asm, ty, "setp.ne.s32", word, 0);
        }
        load(asm, ty, offset)
    }
}

fn load(asm: &mut Asm, ty: Type, offset: usize) -> Reg {
    let suffix = signed(ty);
    def!(asm, ty, "ld.param.{suffix}", format!("[args+{offset}]"))
}
