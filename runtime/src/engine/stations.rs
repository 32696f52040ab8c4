//! *Stations* are points at which a run reads a field ([`Receivers`]), or adds to it ([`Emitters`]), at every step.
//!
//! Unlike [`super::probes`], they cost one launch for each use, with no wait for the device and no message. The
//! readings collect on the device, in one row for each step, and the amounts to add are uploaded for many steps at
//! once.
//!
//! A reading is the weighted sum of the vertices around its point, added from the lowest on. If those lie on several
//! ranks, each product is stored by itself, and rank 0 adds them in that same order. So the bits do not depend on the
//! ranks.

use super::probes::corners;
use super::statistics::Builtin;
use super::{Engine, Selection};
use crate::Result;
use crate::backend::{Buffer, Launch, Prepared, Stream};
use alfven_ir::{
    ArrayId, Box3, Builder, Compare, FieldId, Op, Place, Precision, Routine, Side, Type, Value,
};
use std::collections::BTreeMap;

/// The arrays of the two routines. Thread `n` adds the terms from `STARTS[n]` up to `STARTS[n + 1]`.
const STARTS: ArrayId = ArrayId(0);
const WEIGHTS: ArrayId = ArrayId(1);
/// Local x, y and z: of each term of a reading, or of each thread that deposits.
const VERTICES: ArrayId = ArrayId(2);
/// The readings or the amounts of one step.
const ROW: ArrayId = ArrayId(3);
/// For each term of a deposit, its place in the row.
const COLUMNS: ArrayId = ArrayId(4);

/// Sums of weighted terms, one for each thread.
#[derive(Default)]
struct Sums {
    ends: Vec<i32>,
    weights: Vec<f64>,
    vertices: Vec<[i32; 3]>,
    columns: Vec<i32>,
}

/// The same on the device, with the routine that adds them.
struct LoadedSums {
    field: FieldId,
    threads: usize,
    routine: Prepared,
    /// In the order of the routine's arrays, without the row.
    tables: Vec<Buffer>,
}

impl Sums {
    fn end_sum(&mut self) {
        self.ends.push(self.weights.len() as i32);
    }

    fn push_reading(&mut self, engine: &Engine, terms: &[([i32; 3], f64)]) {
        for &(vertex, weight) in terms {
            self.vertices.push(local(engine, vertex));
            self.weights.push(weight);
        }
        self.end_sum();
    }

    fn load(self, engine: &mut Engine, field: FieldId, routine: Builtin) -> Result<LoadedSums> {
        let starts = [&[0], &self.ends[..]].concat();
        let tables: [&[u8]; 4] = [
            bytemuck::cast_slice(&starts),
            bytemuck::cast_slice(&self.weights),
            bytemuck::cast_slice(&self.vertices),
            bytemuck::cast_slice(&self.columns),
        ];
        let (_, routine) = engine.builtins.code(&mut engine.rank, routine, &[field])?;
        let backend = &mut engine.rank.backend;
        let upload = |table: &[u8]| {
            let buffer = backend.allocate(table.len())?;
            backend.upload(Stream::MAIN, table, &buffer)?;
            Ok(buffer)
        };
        let tables = tables.into_iter().filter(|table| !table.is_empty());
        Ok(LoadedSums {
            field,
            threads: self.ends.len(),
            routine,
            tables: tables.map(upload).collect::<Result<_>>()?,
        })
    }
}

impl LoadedSums {
    fn read(&self, engine: &mut Engine, row: &Buffer) -> Result<()> {
        let interior = Selection::of_box(engine.grid.interior());
        let field = engine.buffer_to_read(self.field, Side::In, &interior)?;
        self.launch(engine, &field, row)
    }

    fn launch(&self, engine: &mut Engine, field: &Buffer, row: &Buffer) -> Result<()> {
        if self.threads == 0 {
            return Ok(());
        }
        let mut arrays = Vec::from_iter(self.tables.iter().map(|table| [table; 2]));
        arrays.insert(ROW.index(), [row; 2]);
        let launch = Launch {
            region: Box3::new([0; 3], [self.threads as i32, 1, 1]),
            slots: &[],
            fields: &[[field; 2]],
            arrays: &arrays,
            accumulators: &[],
        };
        engine.rank.join_streams()?;
        engine
            .rank
            .backend
            .launch(Stream::MAIN, self.routine, &launch)
    }
}

/// The local index of an interior vertex, which counts from 0, of this rank.
fn local(engine: &Engine, vertex: [i32; 3]) -> [i32; 3] {
    let grid = &engine.grid;
    std::array::from_fn(|axis| vertex[axis] + grid.ghosts()[axis] - grid.offset[axis])
}

/// Interior vertices of this rank at which a field is read, each with a weight.
pub(super) struct Products(LoadedSums);

impl Products {
    /// Not collective.
    pub fn new(engine: &mut Engine, field: FieldId, terms: &[([i32; 3], f64)]) -> Result<Self> {
        let mut sums = Sums::default();
        for term in terms.chunks(1) {
            sums.push_reading(engine, term);
        }
        sums.load(engine, field, Builtin::Interpolate).map(Self)
    }

    /// Queues the filling of a row of doubles on the device. Not collective.
    pub fn read(&self, engine: &mut Engine, row: &Buffer) -> Result<()> {
        self.0.read(engine, row)
    }
}

/// Points at which a field is read. Positions count interior vertices from 0, and lie in the grid.
pub(crate) struct Receivers {
    sums: LoadedSums,
    rows: Buffer,
    /// The rows that are filled.
    held: usize,
    points: usize,
    /// On the first rank, each sum of each rank, in the order of their adding: the point, the rank, and the
    /// place in that rank's row.
    parts: Vec<(usize, usize, usize)>,
    /// The length of each rank's row.
    widths: Vec<usize>,
}

impl Receivers {
    /// With room for `most_rows` readings of each point. Not collective.
    pub fn new(
        engine: &mut Engine,
        field: FieldId,
        positions: &[[f64; 3]],
        most_rows: usize,
    ) -> Result<Self> {
        let (rank, mut widths) = (engine.comm().rank(), vec![0; engine.comm().size()]);
        let (mut sums, mut parts) = (Sums::default(), Vec::new());
        let owner = |&(vertex, _): &([i32; 3], f64)| engine.rank.decomposition.owner(vertex);
        for (point, &position) in positions.iter().enumerate() {
            let corners = Vec::from_iter(corners(position, engine.grid.size));
            let is_shared = corners.iter().any(|it| owner(it) != owner(&corners[0]));
            for terms in corners.chunks(if is_shared { 1 } else { corners.len() }) {
                let owner = owner(&terms[0]);
                parts.extend((rank == 0).then_some((point, owner, widths[owner])));
                widths[owner] += 1;
                if owner == rank {
                    sums.push_reading(engine, terms);
                }
            }
        }
        let bytes = most_rows * widths[rank].max(1) * size_of::<f64>();
        Ok(Receivers {
            sums: sums.load(engine, field, Builtin::Interpolate)?,
            rows: engine.rank.backend.allocate(bytes)?,
            held: 0,
            points: positions.len(),
            parts,
            widths,
        })
    }

    /// Queues the reading of a row. Not collective.
    pub fn read(&mut self, engine: &mut Engine) -> Result<()> {
        let bytes = self.sums.threads * size_of::<f64>();
        let row = self.rows.slice(self.held * bytes, bytes);
        self.held += 1;
        self.sums.read(engine, &row)
    }

    /// Gives the first rank the rows that have been read since the last call. Collective.
    pub fn collect(&mut self, engine: &mut Engine) -> Result<Vec<f64>> {
        let held = std::mem::take(&mut self.held);
        let mut own = vec![0; held * self.sums.threads * size_of::<f64>()];
        let filled = self.rows.slice(0, own.len());
        let backend = &mut engine.rank.backend;
        backend.download(Stream::MAIN, &filled, &mut own)?;
        let Some(by_rank) = engine.comm().gather_on_first(own)? else {
            return Ok(Vec::new());
        };
        let mut readings = vec![-0.0; held * self.points];
        for (row, readings) in readings.chunks_mut(self.points).enumerate() {
            for &(point, rank, place) in &self.parts {
                let (sums, _) = by_rank[rank].as_chunks();
                readings[point] += f64::from_ne_bytes(sums[row * self.widths[rank] + place]);
            }
        }
        Ok(readings)
    }
}

/// Points at which a field is added to. Where they share a corner, they add in their own order.
pub(crate) struct Emitters {
    sums: LoadedSums,
    /// Whether a ghost may depend on one of the vertices that are added to. If none does, the ghosts need no refresh,
    /// which saves a CPU a copy of the field's whole surface at each step.
    reaches_ghosts: bool,
    /// The first addition is always reported to the planner, which may still take the field for zero.
    has_added: bool,
}

impl Emitters {
    /// `column` says where a row has the amount of a point. Not collective.
    pub fn new(
        engine: &mut Engine,
        field: FieldId,
        positions: &[[f64; 3]],
        column: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let own = engine.rank.decomposition.subdomain(engine.comm().rank());
        let mut by_vertex: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (point, &position) in positions.iter().enumerate() {
            let corners = corners(position, engine.grid.size);
            for (vertex, weight) in corners.filter(|&(vertex, _)| own.contains(vertex)) {
                by_vertex.entry(vertex).or_default().push((point, weight));
            }
        }
        let layout = engine.grid.layout;
        let is_at_rim = |(vertex, _): ([i32; 3], f64)| {
            let decomposition = &engine.rank.decomposition;
            let part = decomposition.subdomain(decomposition.owner(vertex));
            (0..3).any(|axis| {
                let depth = layout.ghosts[axis] + layout.margin[axis];
                !(part.start[axis] + depth..part.end[axis] - depth).contains(&vertex[axis])
            })
        };
        let mut all_corners = positions
            .iter()
            .flat_map(|&it| corners(it, engine.grid.size));
        let has_walls = engine
            .model
            .bounds
            .iter()
            .any(|it| !it.conditions.is_empty());
        let reaches_ghosts = has_walls || all_corners.any(is_at_rim);
        let mut sums = Sums::default();
        for (vertex, terms) in by_vertex {
            sums.vertices.push(local(engine, vertex));
            for (point, weight) in terms {
                sums.columns.push(column(point) as i32);
                sums.weights.push(weight);
            }
            sums.end_sum();
        }
        let sums = sums.load(engine, field, Builtin::Deposit)?;
        Ok(Emitters {
            sums,
            reaches_ghosts,
            has_added: false,
        })
    }

    /// Queues the adding of a row of doubles on the device. It sends no message, but every rank must call it.
    pub fn add(&mut self, engine: &mut Engine, row: &Buffer) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.has_added, true);
        let field = match self.reaches_ghosts || is_first {
            true => engine.buffer_to_change(self.sums.field, Side::In)?,
            false => engine.buffer(self.sums.field, Side::In)?,
        };
        self.sums.launch(engine, &field, row)
    }

    /// The same, when anything may have happened to the field since the last time.
    pub(super) fn add_afresh(&mut self, engine: &mut Engine, row: &Buffer) -> Result<()> {
        self.has_added = false;
        self.add(engine, row)
    }
}

fn element(b: &mut Builder, array: ArrayId, index: Value, ty: Type) -> Value {
    b.load(Place::Array(array, Side::In, index), ty)
}

fn plus(b: &mut Builder, index: Value, more: i32) -> Value {
    let more = b.constant(more);
    b.add(index, more)
}

/// The field at one of the [`VERTICES`].
fn vertex(b: &mut Builder, number: Value) -> Place {
    let three = b.constant(3);
    let first = b.mul(number, three);
    let indices = [0, 1, 2].map(|axis| {
        let index = plus(b, first, axis);
        element(b, VERTICES, index, Type::Int)
    });
    Place::Field(FieldId(0), Side::In, indices)
}

/// Adds the terms of a thread to `start`, one after another, in doubles. No sum is empty.
fn add_terms(
    b: &mut Builder,
    thread: Value,
    start: Value,
    factor: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let next_thread = plus(b, thread, 1);
    let [first, end] = [thread, next_thread].map(|index| element(b, STARTS, index, Type::Int));
    let has_terms = b.compare(Compare::Lt, first, end);
    let carried = b.begin_loop(&[has_terms, first, start]);
    let (term, sum) = (carried[1], carried[2]);
    let (weight, factor) = (element(b, WEIGHTS, term, Type::F64), factor(b, term));
    let product = b.mul(weight, factor);
    let (next_sum, next_term) = (b.add(sum, product), plus(b, term, 1));
    let goes_on = b.compare(Compare::Lt, next_term, end);
    b.end_loop(vec![goes_on, next_term, next_sum]);
    sum
}

fn storing(
    mut b: Builder,
    name: &str,
    precision: Precision,
    place: Place,
    value: Value,
) -> Routine {
    let guard = b.constant(true);
    b.effect(Op::Store {
        place,
        value,
        guard,
    });
    Routine::new(name, precision, &b.finish(Vec::new()))
}

/// The routine of [`Receivers`].
pub(super) fn interpolate(precision: Precision) -> Routine {
    let mut b = Builder::new();
    let (thread, nothing) = (b.push(Op::Vertex(0), Type::Int), b.constant(-0.0f64));
    let sum = add_terms(&mut b, thread, nothing, |b, term| {
        let place = vertex(b, term);
        let value = b.load(place, precision.real());
        b.convert(value, Type::F64)
    });
    let place = Place::Array(ROW, Side::In, thread);
    storing(b, "interpolate", precision, place, sum)
}

/// The routine of [`Emitters`].
pub(super) fn deposit(precision: Precision) -> Routine {
    let mut b = Builder::new();
    let thread = b.push(Op::Vertex(0), Type::Int);
    let place = vertex(&mut b, thread);
    let old = b.load(place, precision.real());
    let old = b.convert(old, Type::F64);
    let sum = add_terms(&mut b, thread, old, |b, term| {
        let column = element(b, COLUMNS, term, Type::Int);
        element(b, ROW, column, Type::F64)
    });
    let new = b.convert(sum, precision.real());
    storing(b, "deposit", precision, place, new)
}
