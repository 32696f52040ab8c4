//! Carries fields and profiles from a snapshot's files onto the new grid. Each rank reads what lies under and
//! around its own part, and computes on the host in f64.

use super::Regrid;
use super::resample::resample;
use super::weights::RegridAxis;
use crate::engine::Engine;
use crate::npy::NpyFile;
use crate::snapshot::manifest::{ArrayEntry, FieldEntry, Hex};
use crate::snapshot::parts::FilePart;
use crate::snapshot::range::Range;
use crate::snapshot::{Snapshot, checksum, ghosts, verify};
use crate::{Result, elements};
use alfven_ir::{Box3, FieldId, Scalar, Side, Type};
use std::array::from_fn;

/// A box with its values.
type ValueBox = (Box3, Vec<f64>);

/// One buffer of the old grid, in indices that count from the first interior vertex.
struct Saved {
    /// The interior, unless that is among the blocks.
    file: Option<(NpyFile, FilePart)>,
    blocks: Vec<ValueBox>,
}

impl Saved {
    fn read(&mut self, row: Box3, values: &mut [f64]) -> Result<()> {
        let within = |part: Box3| {
            let first = (part.start[0] - row.start[0]) as usize;
            first..first + part.volume()
        };
        if let Some((file, FilePart { size, part, ty })) = &mut self.file
            && let part = row.intersect(part)
            && !part.is_empty()
        {
            let values = &mut values[within(part)];
            if *ty == Type::F64 {
                file.read_box(*size, part, *ty, bytemuck::cast_slice_mut(values))?;
            } else {
                let mut floats = vec![0f32; values.len()];
                file.read_box(*size, part, *ty, bytemuck::cast_slice_mut(&mut floats))?;
                (values.iter_mut().zip(floats)).for_each(|(value, float)| *value = float.into());
            }
        }
        for (block, data) in &self.blocks {
            let part = row.intersect(block);
            if !part.is_empty() {
                let [x, y, z] = from_fn(|axis| (part.start[axis] - block.start[axis]) as usize);
                let [width, height, _] = block.size().map(|points| points as usize);
                let first = (z * height + y) * width + x;
                values[within(part)].copy_from_slice(&data[first..][..part.volume()]);
            }
        }
        Ok(())
    }
}

/// The interior of the old grid, and the same with its ghosts.
fn old_boxes(axes: &[RegridAxis; 3]) -> [Box3; 2] {
    [0, 1].map(|layers| {
        Box3::new(
            axes.map(|axis| -layers * axis.ghosts),
            axes.map(|axis| axis.points[0] + layers * axis.ghosts),
        )
    })
}

/// An earlier value that lies `ratio` times as far from the present one.
fn retimed(present: f64, earlier: f64, ratio: f64) -> f64 {
    present + ratio * (earlier - present)
}

impl Regrid {
    /// Collective.
    pub(in crate::snapshot) fn restore_field(
        &self,
        snapshot: &Snapshot,
        engine: &mut Engine,
        field: FieldId,
        entry: &FieldEntry,
    ) -> Result<()> {
        let axes = self.axes_of(&engine.model, field);
        let shells = engine.comm().agree(shells(snapshot, entry, &axes))?;
        let mut shells = shells.into_iter();
        let mut open = |file: &str, sum: Option<Hex>| -> Result<Saved> {
            let file = sum.map(|sum| {
                open_checked(
                    snapshot,
                    engine,
                    (file, snapshot.manifest.type_of(entry)),
                    sum,
                )
            });
            Ok(Saved {
                file: file.transpose()?,
                blocks: shells.next().unwrap_or_default(),
            })
        };
        let mut present = open(&entry.file(), Some(entry.checksum))?;
        let mut earlier = open(&entry.previous_file(), entry.previous)?;

        let has_ghosts = entry.ghosts.is_some();
        let outcome = write(
            engine,
            (field, Side::In),
            &axes,
            has_ghosts,
            |row, values| present.read(row, values),
        );
        engine.comm().agree(outcome)?.warn(engine)?;
        if engine.model[field].auxiliary || (earlier.file.is_none() && earlier.blocks.is_empty()) {
            return Ok(());
        }
        let (has_ghosts, ratio) = (!earlier.blocks.is_empty(), self.time_step_ratio);
        let outcome = write(
            engine,
            (field, Side::Out),
            &axes,
            has_ghosts,
            |row, values| {
                earlier.read(row, values)?;
                if let Some(ratio) = ratio.filter(|_| earlier.file.is_some()) {
                    let mut now = vec![0.0; values.len()];
                    present.read(row, &mut now)?;
                    (values.iter_mut().zip(now))
                        .for_each(|(then, now)| *then = retimed(now, *then, ratio));
                }
                Ok(())
            },
        );
        engine.comm().agree(outcome).map(drop)
    }

    /// One buffer of a profile `along` some axes, over the whole new grid. Not collective.
    pub(in crate::snapshot) fn profile(
        &self,
        snapshot: &Snapshot,
        engine: &Engine,
        entry: &ArrayEntry,
        along: &[u8],
    ) -> Result<Vec<Scalar>> {
        let nth = |nth: usize| along.get(nth).map(|&axis| usize::from(axis));
        let axes = from_fn(|at| nth(at).map_or(RegridAxis::FLAT, |axis| self.axes[axis]));
        let [_, old] = old_boxes(&axes);
        let read = |entry: &ArrayEntry| -> Result<Vec<f64>> {
            let elements = snapshot.read_elements(entry, 0, Type::F64, old.volume())?;
            Ok(Vec::from_iter(elements.into_iter().map(Scalar::as_f64)))
        };
        let mut values = read(entry)?;
        let mut entries = snapshot.manifest.arrays.iter();
        if let Some(ratio) = self.time_step_ratio.filter(|_| entry.previous)
            && let Some(present) = entries.find(|other| other.name == entry.name && !other.previous)
        {
            let pairs = values.iter_mut().zip(read(present)?);
            pairs.for_each(|(then, now)| *then = retimed(now, *then, ratio));
        }
        let mut saved = Saved {
            file: None,
            blocks: vec![(old, values)],
        };
        let ghosts: [i32; 3] = from_fn(|at| nth(at).map_or(0, |axis| engine.grid.ghosts()[axis]));
        let new = Box3::new(
            ghosts.map(|layers| -layers),
            from_fn(|at| axes[at].points[1] + ghosts[at]),
        );
        // A profile has at most two axes, so it is one plane.
        let mut entries = Vec::new();
        resample(
            &axes,
            new,
            |row, values| saved.read(row, values),
            |_, plane| {
                entries.extend(plane.into_iter().map(Scalar::from));
                Ok(())
            },
        )?;
        Ok(entries)
    }
}

/// The saved ghosts of each buffer of a field.
fn shells(
    snapshot: &Snapshot,
    entry: &FieldEntry,
    axes: &[RegridAxis; 3],
) -> Result<Vec<Vec<ValueBox>>> {
    let Some(sum) = entry.ghosts else {
        return Ok(Vec::new());
    };
    let ([interior, padded], ty) = (old_boxes(axes), snapshot.manifest.precision.ty());
    let bytes = (padded.volume() - interior.volume()) * ty.bytes();
    let data = snapshot.read_ghosts(&entry.ghosts_file(), sum, bytes)?;
    let slabs = |data| {
        let mut values = elements::decode(data, ty).map(Scalar::as_f64);
        let filled = |slab: Box3| (slab, values.by_ref().take(slab.volume()).collect());
        Vec::from_iter(ghosts::between(interior, padded).into_iter().map(filled))
    };
    Ok(Vec::from_iter(data.chunks(bytes).map(slabs)))
}

/// The ranks read parts that overlap, so the checksum takes a pass of its own. Collective.
fn open_checked(
    snapshot: &Snapshot,
    engine: &Engine,
    (name, ty): (&str, Type),
    sum: Hex,
) -> Result<(NpyFile, FilePart)> {
    let (comm, size) = (engine.comm(), snapshot.manifest.grid.size);
    let placement = FilePart {
        size,
        part: Box3::new([0; 3], size),
        ty,
    };
    let file = comm.agree(snapshot.open_field(name))?;
    let mut found = [comm.agree(verify::read_share(
        comm,
        placement,
        &snapshot.path.join(name),
    ))?];
    checksum::add_over_ranks(comm, &mut found)?;
    (found == [sum.0])
        .then_some((file, placement))
        .ok_or_else(|| snapshot.damaged(name))
}

/// Fills this rank's part of a buffer. Not collective.
fn write(
    engine: &mut Engine,
    (field, side): (FieldId, Side),
    axes: &[RegridAxis; 3],
    has_ghosts: bool,
    mut read: impl FnMut(Box3, &mut [f64]) -> Result<()>,
) -> Result<Range> {
    let (grid, mut range) = (engine.grid, Range::of(engine, field, Type::F64));
    let stored = grid.layout.padded_box().shifted(grid.offset);
    let shell = ghosts::between(grid.interior(), grid.padded());
    let shell = (shell.iter().filter(|_| has_ghosts)).map(|slab| slab.intersect(&stored));
    for part in [grid.subdomain()].into_iter().chain(shell) {
        let part = part.shifted(grid.ghosts().map(|layers| -layers));
        resample(axes, part, &mut read, |place, plane| {
            let place = place.shifted(grid.ghosts());
            range.note(plane.iter().copied());
            engine.write_box_as(
                Type::F64,
                (field, side),
                place,
                bytemuck::cast_slice(&plane),
            )
        })?;
    }
    Ok(range)
}
