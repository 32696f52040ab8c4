//! Lends a field's memory to other libraries, without a copy.
//!
//! The borrower may write at any time, on any of its streams. So until the next step, each call that touches
//! the fields first waits for the whole device, and counts the lent fields as changed.

use super::Simulation;
use crate::backend::{Buffer, Stream};
use crate::engine::{Engine, Selection};
use crate::{Error, Region, Result};
use alfven_ir::{FieldId, Side};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One rank's interior of a field, in the memory of its device. Its clones share that memory.
///
/// The memory stays allocated while a view of it lives, even after its simulation has gone. But once a step,
/// a launch or a swap has run, the view is *stale*: the field may lie elsewhere, and the simulation may use
/// this memory for something else.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct View {
    /// The vertices that it holds.
    pub region: Region,
    /// The elements from a vertex to the next along z, y and x.
    pub strides: [usize; 3],
    /// 8 for `f64`, 4 for `f32` and 2 for IEEE 754 binary16, as the field is stored.
    pub element_bytes: usize,
    /// The number of the GPU whose memory it is, or none for the host's.
    pub gpu: Option<u32>,
    /// From the first vertex on.
    memory: ManuallyDrop<Buffer>,
    is_stale: Arc<AtomicBool>,
    process: u32,
}

impl View {
    /// Where its first vertex lies. All work on the field had ended when the view was made.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Whether its memory may no longer hold the field.
    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed) || self.process != std::process::id()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // After a `fork`, a GPU's memory is not ours to free.
        if self.process == std::process::id() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.memory) }
        }
    }
}

/// The fields that have been lent since the last step.
#[derive(Default)]
pub(super) struct Loans {
    fields: Vec<FieldId>,
    have_ended: Arc<AtomicBool>,
}

impl Loans {
    pub fn end(&mut self) {
        if !self.fields.is_empty() {
            std::mem::take(self).have_ended.store(true, Relaxed);
        }
    }
}

impl Simulation {
    /// Lends one rank's part of a field, to be read or changed. `rank` counts the ranks of this process.
    pub fn view(&mut self, name: &str, rank: usize) -> Result<View> {
        let (field, is_stale) = (self.catalogue.field(name)?, self.loans.have_ended.clone());
        let view = self.view_on(field, rank, is_stale, |engine| {
            let (buffer, layout) = (
                engine.buffer_to_change(field, Side::In)?,
                engine.grid.layout,
            );
            let first = layout
                .index(layout.ghosts)
                .expect("the interior is not empty")
                * engine.element(field).bytes();
            Ok((buffer.slice(first, buffer.len() - first), layout.pitch))
        })?;
        if !self.loans.fields.contains(&field) {
            self.loans.fields.push(field);
        }
        Ok(view)
    }

    /// A copy of the same on its device, with no gaps between its rows. It never goes stale.
    pub fn compact_copy(&mut self, name: &str, rank: usize) -> Result<View> {
        let field = self.catalogue.field(name)?;
        self.view_on(field, rank, Arc::default(), |engine| {
            let (own, [nx, ny, _]) = (
                engine.grid.subdomain(),
                engine.grid.layout.interior.map(|points| points as usize),
            );
            let packed = engine
                .rank
                .backend
                .allocate(own.volume() * engine.element(field).bytes())?;
            engine.queue_read(
                Stream::MAIN,
                field,
                &Selection::of_box(own),
                (&packed, engine.element(field)),
            )?;
            Ok((packed, [1, nx, nx * ny]))
        })
    }

    /// `find` gives the memory, with its strides along x, y and z.
    fn view_on(
        &mut self,
        field: FieldId,
        rank: usize,
        is_stale: Arc<AtomicBool>,
        find: impl Fn(&mut Engine) -> Result<(Buffer, [usize; 3])> + Sync,
    ) -> Result<View> {
        let count = self.local_ranks();
        if rank >= count {
            return Err(Error::Invalid(format!(
                "there is no rank {rank}: this process has {count}, numbered from 0"
            )));
        }
        self.settle_loans()?;
        let mut views = self.on_members(|member| {
            let engine = member.rank.engine();
            let (memory, [x, y, z]) = find(engine)?;
            engine.synchronize(None)?;
            Ok(View {
                region: Region::of(engine.grid.subdomain()),
                strides: [z, y, x],
                element_bytes: engine.element(field).bytes(),
                gpu: engine.rank.backend.ordinal(),
                memory: ManuallyDrop::new(memory),
                is_stale: is_stale.clone(),
                process: std::process::id(),
            })
        })?;
        Ok(views.swap_remove(rank))
    }

    /// Finishes the writes that are queued, since a borrower cannot wait for them.
    pub(super) fn show_to_borrowers(&mut self) -> Result<()> {
        if self.loans.fields.is_empty() {
            return Ok(());
        }
        self.synchronize()
    }

    /// Takes note of all that borrowers have written, and makes their views stale.
    pub(super) fn end_loans(&mut self) -> Result<()> {
        self.settle_loans()?;
        self.loans.end();
        Ok(())
    }

    /// Takes note of all that borrowers may have written so far.
    pub(super) fn settle_loans(&mut self) -> Result<()> {
        if self.loans.fields.is_empty() {
            return Ok(());
        }
        let fields = self.loans.fields.clone();
        self.on_engines_with_history(|engine, history| {
            engine.rank.backend.wait_for_others()?;
            history.note_written();
            fields
                .iter()
                .try_for_each(|&field| engine.buffer_to_change(field, Side::In).map(drop))
        })
    }
}
