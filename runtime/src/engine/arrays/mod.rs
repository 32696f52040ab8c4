//! The memory of arrays, profiles and outputs. Each is allocated when it is first used.

mod contents;
mod tables;

use super::Engine;
use super::program::{Variant, unset_message};
use crate::backend::{Buffer, Stream};
use crate::{Error, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Item, Side, derive};
use tables::Sharing;

/// One array on this rank.
#[derive(Default)]
pub(super) struct Array {
    /// By [`Side`]. Only a profile has two distinct ones.
    sides: Option<[Buffer; 2]>,
    /// The epoch of the settings for which the size and the contents hold; none for a mere placeholder.
    synced_at: Option<u64>,
    /// Whether the host or a kernel has stored to it, so that the settings no longer decide its contents.
    is_written: bool,
    /// What it lacks, until it is written.
    unset: Option<Item>,
    sharing: Sharing,
}

impl Array {
    /// An array whose contents are settled, and whose memory is to follow.
    fn filled(synced_at: u64, is_written: bool) -> Self {
        Array {
            synced_at: Some(synced_at),
            is_written,
            ..Array::default()
        }
    }

    /// The size of one side.
    fn bytes(&self) -> usize {
        self.sides.as_ref().map_or(0, |sides| sides[0].len())
    }

    pub fn sides(&self) -> [&Buffer; 2] {
        self.sides
            .as_ref()
            .expect("the array has been provided")
            .each_ref()
    }

    /// Puts other memory with the same contents in its place.
    fn rehouse(&mut self, buffer: Buffer, sharing: Sharing) {
        (self.sides, self.sharing) = (Some([buffer.clone(), buffer]), sharing);
    }

    pub fn swap(&mut self) {
        self.sides.iter_mut().for_each(|sides| sides.swap(0, 1));
    }
}

fn along(axes: &[u8], sizes: [i32; 3]) -> Vec<usize> {
    axes.iter()
        .map(|&axis| sizes[usize::from(axis)] as usize)
        .collect()
}

impl Engine {
    /// Refuses an array that was given the wrong number of elements.
    pub(super) fn check_given_arrays(&mut self) -> Result<()> {
        for array in ArrayId::all(&self.model) {
            if self.host.settings.is_given(Item::Array(array)) {
                self.host.settings.contents(array)?;
            }
        }
        Ok(())
    }

    /// The extents of an array, fastest first. Those of a profile span the whole grid. Not collective.
    pub fn extents(&mut self, array: ArrayId) -> Result<Vec<usize>> {
        match &self.model[array].kind {
            ArrayKind::Profile(axes) => Ok(along(axes, self.grid.padded().end)),
            _ => Ok(self.host.settings.extents(array)?),
        }
    }

    /// The same, fastest last, as NumPy and `ndarray` have a shape. Not collective.
    pub fn array_shape(&mut self, array: ArrayId) -> Result<Vec<usize>> {
        Ok(self.extents(array)?.into_iter().rev().collect())
    }

    /// The in buffer of an array, up to date. Not collective.
    pub(super) fn array_buffer(&mut self, array: ArrayId) -> Result<Buffer> {
        self.sync_array(array)?;
        Ok(self.arrays[array.index()].sides()[0].clone())
    }

    /// Brings the arrays of a launch up to date, and refuses one that it would read unset.
    pub(super) fn provide_arrays(&mut self, variant: &Variant) -> Result<()> {
        for used in &variant.exact.footprint.arrays {
            if derive::shadowed(&self.model, used.array).is_some() {
                continue;
            }
            self.sync_array(used.array)?;
            let array = &mut self.arrays[used.array.index()];
            array.is_written |= used.indexed.iter().any(|side| !side.stores.is_empty());
            if let Some(unset) = array.unset.filter(|_| !array.is_written) {
                return Err(Error::Invalid(unset_message(
                    &self.model,
                    &variant.exact.name,
                    unset,
                )));
            }
        }
        for used in &variant.code.routine.footprint.arrays {
            if let Some(profile) = derive::shadowed(&self.model, used.array) {
                self.fill_shadow(used.array, profile)?;
            } else if self.arrays[used.array.index()].sides.is_none() {
                // The generic routine names arrays that this launch never reads, whose size may be unset.
                self.resize_array(used.array, 0)?;
            }
        }
        Ok(())
    }

    fn fill_shadow(&mut self, shadow: ArrayId, profile: ArrayId) -> Result<()> {
        self.join_streams()?;
        self.sync_array(profile)?;
        let previous = self.arrays[profile.index()].sides()[Side::Out as usize].clone();
        let shadow = &mut self.arrays[shadow.index()];
        if shadow.sides.is_none() {
            let copy = self.backend.allocate(previous.len())?;
            shadow.sides = Some([copy.clone(), copy]);
        }
        self.backend
            .copy(Stream::MAIN, &previous, shadow.sides()[0])
    }

    fn sync_array(&mut self, id: ArrayId) -> Result<()> {
        let (array, settings) = (&self.arrays[id.index()], &self.host.settings);
        let is_current = |epoch| !settings.changed_since(&[Item::Array(id)], epoch);
        if array.synced_at.is_some_and(is_current) {
            return Ok(());
        }
        let (model, epoch) = (self.model.clone(), settings.epoch());
        let declared = &model[id];
        let extents = match &declared.kind {
            ArrayKind::Profile(axes) => along(axes, self.grid.layout.padded()),
            _ => self.extents(id)?,
        };
        // Earlier launches on any stream may still read it.
        self.backend.synchronize(None)?;
        if !self.arrays[id.index()].is_written {
            self.unshare_table(id)?;
        }
        self.resize_array(
            id,
            extents.iter().product::<usize>() * declared.element.bytes(),
        )?;
        let array = &mut self.arrays[id.index()];
        let starts_at_zero = matches!(
            declared.kind,
            ArrayKind::Profile(_) | ArrayKind::Output { .. }
        );
        if !array.is_written {
            array.unset = (!starts_at_zero).then_some(Item::Array(id));
            if let Some(contents) = self.host.settings.contents(id)? {
                array.unset = contents.iter().find_map(|element| element.unset);
                let values = contents.iter().map(|element| element.scalar);
                let bytes = elements::encode(values, declared.element);
                if !bytes.is_empty() && bytes.len() == array.sides()[0].len() {
                    self.backend
                        .upload(Stream::MAIN, &bytes, array.sides()[0])?;
                    self.backend.synchronize(None)?;
                }
            }
        }
        array.synced_at = Some(epoch);
        Ok(())
    }

    /// Gives an array new buffers of zeros, unless it has this size already.
    fn resize_array(&mut self, id: ArrayId, bytes: usize) -> Result<()> {
        let (array, declared) = (&mut self.arrays[id.index()], &self.model[id]);
        let count = if matches!(declared.kind, ArrayKind::Profile(_)) {
            2
        } else {
            1
        };
        match array.sides.as_ref().map(|sides| sides[0].len()) {
            Some(old) if old == bytes => return Ok(()),
            old => self.budget.release(count * old.unwrap_or(0)),
        }
        *array = Array {
            sharing: array.sharing.ended(),
            ..Array::default()
        };
        self.budget
            .commit(count, bytes, || format!("`{}`", declared.name))?;
        let mut allocate = || {
            self.backend
                .allocate(bytes.max(1))
                .map(|buffer| buffer.slice(0, bytes))
        };
        let input = allocate()?;
        let output = if count == 2 {
            allocate()?
        } else {
            input.clone()
        };
        array.sides = Some([input, output]);
        Ok(())
    }

    /// Whether an array has contents of its own: the host gave some, or a launch has used it.
    pub fn array_is_state(&self, id: ArrayId) -> bool {
        let array = &self.arrays[id.index()];
        match self.model[id].kind {
            ArrayKind::Constant => false,
            ArrayKind::Parameter | ArrayKind::Device => {
                array.is_written || self.host.settings.is_given(Item::Array(id))
            }
            ArrayKind::Profile(_) | ArrayKind::Output { .. } => true,
        }
    }
}
