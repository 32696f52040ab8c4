//! Fills ghosts with periodic images or mirror images, for a host program that does so without a `BoundConds`.
//!
//! The boxes are in global indices, and lie within the grid and its ghosts.

use super::Engine;
use super::statistics::Builtin;
use crate::backend::{BoxCopy, Launch, Stream, Strided};
use crate::rank::Rank;
use crate::{Error, Result};
use alfven_ir::{Box3, Faces, FieldId, Known, Occasion, Scalar, Side};
use alfven_step::plan::Supply;
use alfven_step::{Reach, StepEvent, axis_of, directions, face_name};
use std::array::from_fn;

impl Engine {
    /// Sets each ghost in a box to the interior vertex whose periodic image it is.
    pub fn fill_periodic(
        &mut self,
        stream: Stream,
        fields: &[FieldId],
        region: Box3,
    ) -> Result<()> {
        if self.comm().size() > 1 {
            return self.fill_periodic_across_ranks(fields, region);
        }
        let copies = self.rank.periodic_copies([true; 3], region);
        for &field in fields {
            let buffer = self.buffer_to_change(field, Side::In)?;
            self.rank.enter_stream(stream)?;
            self.rank
                .queue_copies(stream, (&copies, [self.element(field); 2]), &[&buffer])?;
        }
        Ok(())
    }

    fn fill_periodic_across_ranks(&mut self, fields: &[FieldId], region: Box3) -> Result<()> {
        self.rank.join_streams()?;
        let (layout, full) = (self.grid.layout, Reach::full(self.grid.ghosts()));
        let ghosts = directions([true; 3]).map(|direction| {
            self.grid
                .to_local(self.grid.region(direction).intersect(&region))
        });
        let copy = |part: Box3| BoxCopy {
            from: Strided::in_field(0, &layout, part.start),
            to: Strided::in_field(1, &layout, part.start),
            size: part.size().map(|points| points as usize),
        };
        let copies: Vec<BoxCopy> = ghosts.filter(|part| !part.is_empty()).map(copy).collect();
        let is_everywhere = region == self.grid.padded();
        for &field in fields {
            let buffer = self.buffer_to_change(field, Side::In)?;
            let Rank { halo, backend, .. } = &mut self.rank;
            let exchange = halo.prepare(
                &mut **backend,
                vec![(field, full)],
                Supply::Interiors {
                    periodic: [true; 3],
                },
            )?;
            if is_everywhere {
                halo.exchange(&mut **backend, exchange, |_| &buffer)?;
            } else {
                // An exchange fills all ghosts, so it works on a copy.
                let spare = backend.allocate(buffer.len())?;
                backend.copy(Stream::MAIN, &buffer, &spare)?;
                halo.exchange(&mut **backend, exchange, |_| &spare)?;
                self.rank.queue_copies(
                    Stream::MAIN,
                    (&copies, [self.element(field); 2]),
                    &[&spare, &buffer],
                )?;
                self.synchronize(None)?;
            }
        }
        Ok(())
    }

    /// Sets each ghost in a box, beyond these faces, to `sign` times its mirror image in the outermost
    /// interior vertex. The x faces come first, and each later axis spans the ghosts of the earlier.
    pub fn fill_mirrored(
        &mut self,
        stream: Stream,
        fields: &[FieldId],
        faces: Faces,
        sign: f64,
        region: Box3,
    ) -> Result<()> {
        let mut reflections = Vec::new();
        for normal in faces.normals() {
            reflections.extend(self.reflection(normal, sign, region)?);
        }
        let code = fields.iter().map(|&field| {
            self.builtins
                .code(&mut self.rank, Builtin::Mirror, &[field])
        });
        let code = code.collect::<Result<Vec<_>>>()?;
        self.tell(
            fields
                .iter()
                .flat_map(|&field| [StepEvent::Open(field, Side::In), StepEvent::Seams(field)]),
        )?;
        self.rank.enter_stream(stream)?;
        let mut slots = Vec::new();
        for (region, arguments) in reflections {
            let occasion = Occasion {
                arguments: &arguments,
                ..Occasion::default()
            };
            for (&field, (routine, prepared)) in fields.iter().zip(&code) {
                self.host
                    .settings
                    .evaluate(&routine.host, &occasion, &mut slots)?;
                let slots: Vec<Scalar> = slots.iter().map(|slot| slot.scalar).collect();
                let buffer = self.storage.fields.buffer(field, 0);
                let launch = Launch {
                    region,
                    slots: &slots,
                    fields: &[[buffer; 2]],
                    arrays: &[],
                    accumulators: &[],
                };
                self.rank.backend.launch(stream, *prepared, &launch)?;
            }
        }
        Ok(())
    }

    /// This rank's box beyond one face, if it has one, with the arguments of the mirror routine.
    fn reflection(
        &self,
        normal: [i32; 3],
        sign: f64,
        within: Box3,
    ) -> Result<Option<(Box3, Vec<Known>)>> {
        let axis = axis_of(normal);
        let (grid, ghosts) = (&self.grid, self.grid.ghosts()[axis]);
        if (1..=ghosts).contains(&grid.size[axis]) {
            return Err(Error::Invalid(format!(
                "cannot mirror {ghosts} ghost layers at {}: the grid has only {} points along that axis",
                face_name(axis, normal[axis]),
                grid.size[axis]
            )));
        }
        let (mut slab, face) = (grid.padded(), grid.region(normal));
        (slab.start[axis], slab.end[axis]) = (face.start[axis], face.end[axis]);
        let outermost = if normal[axis] < 0 {
            face.end[axis]
        } else {
            face.start[axis] - 1
        };
        let boundary = outermost - grid.offset[axis];
        let shift: [i32; 3] = from_fn(|other| if other == axis { 2 * boundary } else { 0 });
        let scale: [i32; 3] = from_fn(|other| if other == axis { -1 } else { 1 });
        let sign = Scalar::from(sign).convert(self.model.precision.real());
        let arguments = shift
            .into_iter()
            .chain(scale)
            .map(Scalar::from)
            .chain([sign])
            .map(Known::from);
        let region = grid.to_local(slab.intersect(&within));
        Ok((!region.is_empty()).then(|| (region, arguments.collect())))
    }
}
