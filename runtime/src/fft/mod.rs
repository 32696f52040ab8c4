//! Fourier transforms of real fields, of any size and on any ranks.
//!
//! A transform goes axis by axis. Each [`mod@line`] of the grid takes a few passes, whose [`butterfly`] code is IR, so every
//! back end runs the same arithmetic. The number of ranks changes only where the data lie ([`spread`]), and never what is
//! computed. Only half of the modes are computed, since the others are their conjugates.
//!
//! `transform` lists the launches and the transposes of one rank, `routines` writes their IR, and this module runs them.

mod butterfly;
mod half;
mod laplacian;
mod line;
mod roots;
mod routines;
mod shells;
mod spread;
mod transform;

pub(crate) use shells::Shells;

use crate::backend::{Buffer, Launch, Prepared, Stream};
use crate::rank::Rank;
use crate::transport::Shuffle;
use crate::{Error, Result};
use alfven_ir::{Box3, Geometry, Layout, Precision, Reduction, Routine, Scalar, Type, accumulator};
use alfven_step::spell_size;
pub(crate) use laplacian::Laplacian;
use std::collections::HashMap;
use std::sync::Arc;
use transform::{Transform, TransformBuilder, TransformKind, TransformPart, WORK_BUFFERS};

/// Routines index their buffers with an `Int`.
const MOST_ELEMENTS: usize = i32::MAX as usize;

/// A kind of transform, with the axes that it transforms.
type TransformKey = (TransformKind, [bool; 3]);

enum LoadedPart {
    Launch(Arc<Routine>, Prepared, Box3),
    Move(usize),
}

/// A transform on the device.
struct LoadedTransform {
    work: Vec<LoadedPart>,
    table: Buffer,
    shuffle: Shuffle,
}

/// One rank's part in the transforms of a simulation. It allocates nothing until the first transform. Every public method is
/// collective, works on the interior of the fields' buffers, and queues its work on the main stream.
#[derive(Default)]
pub(crate) struct Fourier {
    transforms: HashMap<TransformKey, LoadedTransform>,
    /// The work buffers, which all transforms share.
    work_space: [Option<Buffer>; WORK_BUFFERS],
    shells: Option<Buffer>,
}

impl Fourier {
    /// Transforms along some axes, which include x. Forward, `re` and `im` get all modes of `field`, divided by the number of
    /// vertices. Backward, `field` gets the real part of the sum of those modes. It may be the same buffer as `re` or `im`.
    pub fn transform(
        &mut self,
        rank: &mut Rank,
        (is_forward, along): (bool, [bool; 3]),
        field: &Buffer,
        [re, im]: [&Buffer; 2],
    ) -> Result<()> {
        let kind = if is_forward {
            TransformKind::Forward
        } else {
            TransformKind::Backward
        };
        self.run(rank, (kind, along), &[field, re, im], &[], None)
    }

    /// Solves `(shift - laplace) u = f` on a periodic grid. The fields are `f` and `u`.
    pub fn invert(
        &mut self,
        rank: &mut Rank,
        (laplacian, shift): (Laplacian, f64),
        fields: [&Buffer; 2],
    ) -> Result<()> {
        let shift = Scalar::from(shift).convert(rank.model.precision.real());
        self.run(
            rank,
            (TransformKind::Invert(laplacian), [true; 3]),
            &fields,
            &[shift],
            None,
        )
    }

    /// The energy in each shell of wavenumbers, added over `fields`. The sums are exact.
    pub fn spectrum(
        &mut self,
        rank: &mut Rank,
        fields: &[&Buffer],
        shells: &Shells,
    ) -> Result<Vec<f64>> {
        let width = accumulator::words(Reduction::Sum, Type::F64);
        let grown = grow(rank, &mut self.shells, 8 * width * shells.count);
        let sums = rank.cluster.comm.agree(grown)?;
        let mut words = vec![0u64; width * shells.count];
        rank.backend
            .upload(Stream::MAIN, bytemuck::cast_slice(&words), &sums)?;
        for &field in fields {
            self.run(
                rank,
                (TransformKind::Spectrum, [true; 3]),
                &[field],
                &shells.steps,
                Some(&sums),
            )?;
        }
        rank.backend
            .download(Stream::MAIN, &sums, bytemuck::cast_slice_mut(&mut words))?;
        rank.cluster.merge(Reduction::Sum, Type::F64, &mut words)?;
        let total =
            |words: &mut [u64]| accumulator::total(Reduction::Sum, Type::F64, words).as_f64();
        Ok(words.chunks_mut(width).map(total).collect())
    }

    /// Runs a transform, and prepares it on first use. At most one of its routines takes `arguments` or adds to `sums`.
    fn run(
        &mut self,
        rank: &mut Rank,
        key: TransformKey,
        fields: &[&Buffer],
        arguments: &[Scalar],
        sums: Option<&Buffer>,
    ) -> Result<()> {
        if !self.transforms.contains_key(&key) {
            let ready = self.prepare(rank, key)?;
            self.transforms.insert(key, ready);
        }
        let LoadedTransform {
            work,
            table,
            shuffle,
        } = self.transforms.get_mut(&key).expect("it is prepared");
        let own = self.work_space.iter().flatten().chain([&*table]);
        let buffers = Vec::from_iter(own.chain(fields.iter().copied()));
        for work in work {
            match *work {
                LoadedPart::Move(set) => shuffle.run(&mut *rank.backend, set, &buffers)?,
                LoadedPart::Launch(ref routine, prepared, region) => {
                    let footprint = &routine.footprint;
                    let arrays = footprint
                        .arrays
                        .iter()
                        .map(|used| [buffers[used.array.index()]; 2]);
                    let sums = sums.filter(|_| !footprint.reductions.is_empty());
                    let launch = Launch {
                        region,
                        slots: &arguments[..routine.host.results.len()],
                        fields: &[],
                        arrays: &Vec::from_iter(arrays),
                        accumulators: &Vec::from_iter(sums),
                    };
                    rank.backend.launch(Stream::MAIN, prepared, &launch)?;
                }
            }
        }
        Ok(())
    }

    fn prepare(&mut self, rank: &mut Rank, (kind, along): TransformKey) -> Result<LoadedTransform> {
        let (number, grid) = (rank.cluster.comm.rank(), rank.grid);
        let mut transform = TransformBuilder::new(
            &rank.decomposition,
            number,
            grid.layout,
            rank.model.precision,
            along,
        )
        .build(kind);
        let moves = std::mem::take(&mut transform.moves);
        let loaded = self.load(rank, transform);
        let (work, table) = rank.cluster.comm.agree(loaded)?;
        let shuffle = Shuffle::new(
            &rank.cluster,
            &mut *rank.backend,
            &moves,
            grid.element_bytes,
        )?;
        Ok(LoadedTransform {
            work,
            table,
            shuffle,
        })
    }

    /// Allocates and compiles what a transform needs. Not collective.
    fn load(&mut self, rank: &mut Rank, transform: Transform) -> Result<(Vec<LoadedPart>, Buffer)> {
        let (grid, precision) = (rank.grid, rank.model.precision);
        let mut lengths = transform
            .room
            .into_iter()
            .chain([transform.table.len(), grid.layout.len]);
        if lengths.any(|length| length > MOST_ELEMENTS) {
            return Err(Error::Invalid(format!(
                "the Fourier transform of a grid of {} needs more than 2^31 elements in one buffer; use more ranks",
                spell_size(grid.size)
            )));
        }
        for (buffer, length) in self.work_space.iter_mut().zip(transform.room) {
            grow(rank, buffer, length.max(1) * grid.element_bytes)?;
        }
        let mut bytes: Vec<u8> = match precision {
            Precision::F64 => transform
                .table
                .iter()
                .flat_map(|x| x.to_ne_bytes())
                .collect(),
            Precision::F32 => transform
                .table
                .iter()
                .flat_map(|&x| (x as f32).to_ne_bytes())
                .collect(),
        };
        bytes.resize(bytes.len().max(grid.element_bytes), 0);
        let table = grow(rank, &mut None, bytes.len())?;
        rank.backend.upload(Stream::MAIN, &bytes, &table)?;

        let routines = transform.parts.iter().filter_map(|part| match part {
            TransformPart::Launch(routine, region) => {
                Some((routine.clone(), geometry(*region, precision)))
            }
            TransformPart::Move(_) => None,
        });
        let mut prepared = rank.backend.prepare(&Vec::from_iter(routines))?.into_iter();
        let work = transform.parts.into_iter().map(|part| match part {
            TransformPart::Launch(routine, region) => {
                LoadedPart::Launch(routine, prepared.next().expect("each is prepared"), region)
            }
            TransformPart::Move(set) => LoadedPart::Move(set),
        });
        Ok((work.collect(), table))
    }
}

/// A geometry large enough for `region`, since back ends need one. The routines use no fields, so no buffer has this layout.
fn geometry(region: Box3, precision: Precision) -> Geometry {
    Geometry {
        layout: Layout::new(region.end, [0; 3], precision)
            .expect("it is no larger than a few grids"),
        wrap: [false; 3],
    }
}

/// The first `bytes` of a buffer, which is replaced if it is too short.
fn grow(rank: &mut Rank, buffer: &mut Option<Buffer>, bytes: usize) -> Result<Buffer> {
    let held = buffer.as_ref().map_or(0, Buffer::len);
    if held < bytes {
        let size = rank.grid.size;
        rank.budget.commit(1, bytes - held, || {
            format!("the Fourier transform of a grid of {}", spell_size(size))
        })?;
        // Queued work may still use the old one.
        rank.backend.synchronize(None)?;
        *buffer = Some(rank.backend.allocate(bytes)?);
    }
    Ok(buffer.as_ref().expect("it is long enough").slice(0, bytes))
}
