//! Compiles and launches the routines of sparse sums. They serve any sum, so a back end compiles each only once.

use super::terms::{self, Terms};
use super::wire::{self, Codec};
use crate::Result;
use crate::backend::{Backend, Buffer, Launch, Prepared, Stream};
use alfven_ir::interpreter::{self, Read};
use alfven_ir::{
    ArrayId, Binary, Box3, Builder, Compare, Geometry, Layout, Op, Place, Precision, Routine,
    Scalar, Side, Source, Type, Value,
};
use bytemuck::Pod;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

/// The kinds of routine. Each is named after the function in `terms` or `wire` that writes its IR.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SparseRoutine {
    Span(Terms),
    Words(Terms),
    Spread,
    Pack(Codec),
    Unpack(Codec),
}

impl SparseRoutine {
    fn routine(self) -> (Arc<Routine>, Geometry) {
        let mut b = Builder::new();
        let (name, terms) = match self {
            SparseRoutine::Span(terms) => ("sparse_span", Some(terms)),
            SparseRoutine::Words(terms) => ("sparse_words", Some(terms)),
            SparseRoutine::Spread => ("sparse_spread", None),
            SparseRoutine::Pack(_) => ("sparse_pack", None),
            SparseRoutine::Unpack(_) => ("sparse_unpack", None),
        };
        match self {
            SparseRoutine::Span(terms) => terms::span(&mut b, terms),
            SparseRoutine::Words(terms) => terms::words(&mut b, terms),
            SparseRoutine::Spread => terms::spread(&mut b),
            SparseRoutine::Pack(codec) => wire::pack(&mut b, codec),
            SparseRoutine::Unpack(codec) => wire::unpack(&mut b, codec),
        }
        let (layout, precision) = match terms {
            Some(Terms::Lines {
                layout, precision, ..
            }) => (layout, precision),
            // Without a field, the layout only says that the threads lie in one long row.
            _ => {
                let row = Layout::new([1 << 20, 1, 1], [0; 3], Precision::F64);
                (row.expect("it is small"), Precision::F64)
            }
        };
        let routine = Routine::new(name, precision, &b.finish(Vec::new()));
        let wrap = [false; 3];
        (Arc::new(routine), Geometry { layout, wrap })
    }
}

/// The routines that one back end has compiled.
#[derive(Default)]
pub(crate) struct SparseRoutines(HashMap<SparseRoutine, (Arc<Routine>, Prepared)>);

/// What a launch works on. `arrays` is indexed by `ArrayId`.
#[derive(Default)]
pub(super) struct Operands<'a> {
    pub arguments: &'a [Scalar],
    pub arrays: &'a [&'a Buffer],
    pub field: Option<&'a Buffer>,
    pub accumulators: &'a [&'a Buffer],
}

/// A back end with its routines. All work is on the main stream.
pub(crate) struct Workshop<'a> {
    pub(super) backend: &'a mut dyn Backend,
    routines: &'a mut SparseRoutines,
}

impl<'a> Workshop<'a> {
    pub fn new(backend: &'a mut dyn Backend, routines: &'a mut SparseRoutines) -> Self {
        Self { backend, routines }
    }

    /// A buffer for `cells` values of 64 bits. It may be empty.
    pub fn allocate(&mut self, cells: usize) -> Result<Buffer> {
        Ok(self.backend.allocate(8 * cells.max(1))?.slice(0, 8 * cells))
    }

    /// Copies values into a new buffer on the device.
    pub fn load<T: Pod>(&mut self, values: &[T]) -> Result<Buffer> {
        let bytes = size_of_val(values);
        let buffer = self.allocate(bytes.div_ceil(8))?.slice(0, bytes);
        self.fill(&buffer, values)?;
        Ok(buffer)
    }

    pub(super) fn fill<T: Pod>(&mut self, buffer: &Buffer, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        (self.backend).upload(Stream::MAIN, bytemuck::cast_slice(values), buffer)
    }

    pub(super) fn fetch<T: Pod>(&mut self, buffer: &Buffer) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.len() / size_of::<T>()];
        if !values.is_empty() {
            (self.backend).download(Stream::MAIN, buffer, bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(values)
    }

    pub(super) fn compile(&mut self, job: SparseRoutine) -> Result<(Arc<Routine>, Prepared)> {
        Ok(match self.routines.0.entry(job) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let routine = [job.routine()];
                let prepared = self.backend.prepare(&routine)?[0];
                place.insert((routine[0].0.clone(), prepared)).clone()
            }
        })
    }

    pub(super) fn launch(
        &mut self,
        job: SparseRoutine,
        threads: Range<usize>,
        on: Operands,
    ) -> Result<()> {
        if threads.is_empty() {
            return Ok(());
        }
        let (routine, prepared) = self.compile(job)?;
        let slots = interpreter::results(&routine.host, &mut |read, _| match read {
            Read::Source(Source::Argument(number)) => on.arguments[number as usize],
            _ => unreachable!("the host knows only the arguments of these routines"),
        });
        let arrays = routine.footprint.arrays.iter();
        let launch = Launch {
            region: Box3::new([threads.start as i32, 0, 0], [threads.end as i32, 1, 1]),
            slots: &slots,
            fields: &Vec::from_iter(on.field.map(|field| [field; 2])),
            arrays: &Vec::from_iter(arrays.map(|used| [on.arrays[used.array.index()]; 2])),
            accumulators: on.accumulators,
        };
        self.backend.launch(Stream::MAIN, prepared, &launch)
    }
}

/// A count as an argument. [`super::SparseSum`] has refused tables that are too long for an `Int`.
pub(super) fn int(count: usize) -> Scalar {
    (count as i32).into()
}

pub(super) fn argument(b: &mut Builder, number: u32, ty: Type) -> Value {
    b.push(Op::Source(Source::Argument(number)), ty)
}

pub(super) fn thread(b: &mut Builder) -> Value {
    b.push(Op::Vertex(0), Type::Int)
}

pub(super) fn load(b: &mut Builder, array: ArrayId, index: Value, ty: Type) -> Value {
    b.load(Place::Array(array, Side::In, index), ty)
}

pub(super) fn store(b: &mut Builder, array: ArrayId, index: Value, value: Value, guard: Value) {
    b.effect(Op::Store {
        place: Place::Array(array, Side::In, index),
        value,
        guard,
    });
}

/// An operation with a constant of the first operand's type.
pub(super) fn with(b: &mut Builder, op: Binary, value: Value, constant: i64) -> Value {
    let constant = b.number(b.ty(value), constant);
    b.binary(op, value, constant)
}

/// Compares with a constant.
pub(super) fn is(b: &mut Builder, value: Value, op: Compare, constant: i64) -> Value {
    let constant = b.number(b.ty(value), constant);
    b.compare(op, value, constant)
}

/// The quotient and the remainder.
pub(super) fn divide(b: &mut Builder, index: Value, by: Value) -> [Value; 2] {
    let quotient = b.div(index, by);
    let whole = b.mul(quotient, by);
    [quotient, b.sub(index, whole)]
}

/// The index of an element in a table whose rows have `length` elements.
pub(super) fn index(b: &mut Builder, row: Value, length: Value, column: Value) -> Value {
    let start = b.mul(row, length);
    b.add(start, column)
}
