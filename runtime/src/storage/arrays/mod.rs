//! The memory of arrays, profiles and outputs. Each is allocated when it is first used.

mod axes;
mod contents;
mod tables;

use crate::backend::{Buffer, Stream};
use crate::rank::Rank;
use crate::transport::TableGroup;
use crate::{Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Item, Model, Scalar, Settings, Side};
use alfven_step::Refusal;
use alfven_step::plan::{ArrayOperand, LaunchCode};
use std::collections::BTreeSet;
use tables::TableSharing;

/// The arrays of a model on this rank.
pub(crate) struct Arrays {
    /// By [`ArrayId`].
    all: Vec<StoredArray>,
    /// The elements of outputs that a step has assigned, and that no launch has needed since.
    assigned: Vec<(ArrayId, usize, Scalar)>,
    /// Formed when the first table is shared.
    pub table_group: Option<TableGroup>,
    /// If the grid shears.
    pub lines: Option<super::shear_lines::SharedLines>,
    /// For each axis, whether the user knows that derivatives ignore its vertices.
    has_warned: [bool; 3],
}

impl Arrays {
    pub fn new(model: &Model) -> Self {
        Arrays {
            all: model
                .arrays
                .iter()
                .map(|_| StoredArray::default())
                .collect(),
            assigned: Vec::new(),
            table_group: None,
            lines: None,
            has_warned: [false; 3],
        }
    }

    /// The buffers behind an array of a launch that has been provided for.
    pub fn sides(&self, operand: ArrayOperand) -> [&Buffer; 2] {
        match operand {
            ArrayOperand::Array(array) => self.all[array.index()].sides(),
            ArrayOperand::Lines => [&self.lines.as_ref().expect("the grid shears").buffer; 2],
            ArrayOperand::SavedPrevious(profile) => {
                [self.all[profile.index()]
                    .saved
                    .as_ref()
                    .expect("it has been saved"); 2]
            }
        }
    }

    /// Exchanges the buffers of a profile.
    pub fn swap(&mut self, profile: ArrayId) {
        self.all[profile.index()]
            .sides
            .iter_mut()
            .for_each(|sides| sides.swap(0, 1));
    }

    /// Sets an element of an output. It is uploaded only when something needs it there.
    pub fn assign(&mut self, output: ArrayId, element: usize, value: Scalar) {
        self.assigned
            .retain(|known| (known.0, known.1) != (output, element));
        self.assigned.push((output, element, value));
    }
}

/// The arrays, with the device that holds them and the settings that fill them.
pub(crate) struct ArrayAccess<'a> {
    pub arrays: &'a mut Arrays,
    pub(super) rank: &'a mut Rank,
    pub(super) settings: &'a mut Settings,
}

/// One array on this rank.
#[derive(Default)]
struct StoredArray {
    /// A copy of a profile's out buffer.
    saved: Option<Buffer>,
    /// By [`Side`]. Only a profile has two distinct ones.
    sides: Option<[Buffer; 2]>,
    /// The version of the settings that its size and contents follow from. None until it is first used.
    synced_at: Option<u64>,
    /// Whether the host or a kernel has stored to it, so that the settings no longer decide its contents.
    is_written: bool,
    /// The parameter or array that has no value, and without which its contents are undefined until it is written.
    unset: Option<Item>,
    sharing: TableSharing,
}

impl StoredArray {
    /// An array whose contents are settled, and whose memory is to follow.
    fn filled(synced_at: u64, is_written: bool) -> Self {
        StoredArray {
            synced_at: Some(synced_at),
            is_written,
            ..StoredArray::default()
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
    fn rehouse(&mut self, buffer: Buffer, sharing: TableSharing) {
        (self.sides, self.sharing) = (Some([buffer.clone(), buffer]), sharing);
    }
}

fn along(axes: &[u8], sizes: [i32; 3]) -> Vec<usize> {
    axes.iter()
        .map(|&axis| sizes[usize::from(axis)] as usize)
        .collect()
}

/// The extents of an array, fastest first. Those of a profile span the whole grid.
pub(crate) fn extents(
    settings: &mut Settings,
    grid: &alfven_step::Grid,
    array: ArrayId,
) -> Result<Vec<usize>> {
    match &settings.model()[array].kind {
        ArrayKind::Profile(axes) => Ok(along(axes, grid.padded().end)),
        _ => Ok(settings.extents(array)?),
    }
}

impl ArrayAccess<'_> {
    /// See [`extents`]. Not collective.
    pub fn extents(&mut self, array: ArrayId) -> Result<Vec<usize>> {
        extents(self.settings, &self.rank.grid, array)
    }

    /// The same, fastest last, as NumPy and `ndarray` have a shape. Not collective.
    pub fn shape(&mut self, array: ArrayId) -> Result<Vec<usize>> {
        Ok(self.extents(array)?.into_iter().rev().collect())
    }

    /// The in buffer of an array, up to date. Not collective.
    pub fn buffer(&mut self, array: ArrayId) -> Result<Buffer> {
        self.sync_array(array)?;
        self.upload_assigned(array)?;
        Ok(self.arrays.all[array.index()].sides()[0].clone())
    }

    /// Brings the arrays of a launch up to date, and refuses one that it would read unset.
    pub(super) fn provide(&mut self, code: &LaunchCode) -> Result<()> {
        for (operand, used) in code.arrays.iter().zip(&code.routine.footprint.arrays) {
            let &ArrayOperand::Array(id) = operand else {
                continue;
            };
            self.sync_array(id)?;
            let array = &mut self.arrays.all[id.index()];
            array.is_written |= used.indexed.iter().any(|side| !side.stores.is_empty());
            if let Some(unset) = array.unset.filter(|_| !array.is_written) {
                return Err(Refusal::unset(
                    &self.rank.model,
                    &format!("`{}`", code.routine.name),
                    unset,
                )
                .into());
            }
        }
        Ok(())
    }

    /// Copies the out buffer of a profile for [`ArrayOperand::SavedPrevious`].
    pub fn save_previous(&mut self, stream: Stream, profile: ArrayId) -> Result<()> {
        let array = &mut self.arrays.all[profile.index()];
        let previous = array.sides()[Side::Out as usize].clone();
        let saved = match &mut array.saved {
            Some(saved) => saved,
            none => none.insert(self.rank.backend.allocate(previous.len())?),
        };
        self.rank.backend.copy(stream, &previous, saved)
    }

    /// Uploads what steps have assigned to an output.
    pub fn upload_assigned(&mut self, output: ArrayId) -> Result<()> {
        while let Some(position) = self
            .arrays
            .assigned
            .iter()
            .position(|assigned| assigned.0 == output)
        {
            self.sync_array(output)?;
            let (_, element, value) = self.arrays.assigned.swap_remove(position);
            let (array, bytes) = (&mut self.arrays.all[output.index()], value.ty().bytes());
            array.is_written = true;
            let place = array.sides()[0].slice(element * bytes, bytes);
            self.rank
                .backend
                .upload(Stream::MAIN, &value.bits().to_le_bytes()[..bytes], &place)?;
        }
        Ok(())
    }

    /// Exchanges the buffers of a profile, for a host program.
    pub fn swap_now(&mut self, profile: ArrayId) -> Result<()> {
        self.rank.join_streams()?;
        self.sync_array(profile).map(|()| self.arrays.swap(profile))
    }

    /// The arrays that the host or a kernel has stored to.
    pub fn written(&self) -> BTreeSet<ArrayId> {
        ArrayId::all(&self.rank.model)
            .filter(|array| self.arrays.all[array.index()].is_written)
            .collect()
    }

    fn sync_array(&mut self, id: ArrayId) -> Result<()> {
        let (array, settings) = (&self.arrays.all[id.index()], &self.settings);
        let is_current = |epoch| !settings.changed_since(&[Item::Array(id)], epoch);
        if array.synced_at.is_some_and(is_current) {
            return Ok(());
        }
        let (model, epoch) = (self.rank.model.clone(), settings.epoch());
        let declared = &model[id];
        let extents = match &declared.kind {
            ArrayKind::Profile(axes) => along(axes, self.rank.grid.layout.padded()),
            _ => self.extents(id)?,
        };
        // Earlier launches on any stream may still read it.
        self.rank.backend.synchronize(None)?;
        if !self.arrays.all[id.index()].is_written {
            self.unshare_table(id)?;
        }
        self.resize_array(
            id,
            extents.iter().product::<usize>() * declared.element.bytes(),
        )?;
        let array = &mut self.arrays.all[id.index()];
        let starts_at_zero = matches!(
            declared.kind,
            ArrayKind::Profile(_) | ArrayKind::Output { .. }
        );
        if !array.is_written {
            array.unset = (!starts_at_zero).then_some(Item::Array(id));
            if let Some(contents) = self.settings.contents(id)? {
                array.unset = contents.iter().find_map(|element| element.unset);
                let values = contents.iter().map(|element| element.scalar);
                let bytes = elements::encode(values, declared.element);
                if !bytes.is_empty() && bytes.len() == array.sides()[0].len() {
                    self.rank
                        .backend
                        .upload(Stream::MAIN, &bytes, array.sides()[0])?;
                    self.rank.backend.synchronize(None)?;
                }
            }
        }
        array.synced_at = Some(epoch);
        Ok(())
    }

    /// Gives an array new buffers of zeros, unless it has this size already.
    fn resize_array(&mut self, id: ArrayId, bytes: usize) -> Result<()> {
        let (array, declared) = (&mut self.arrays.all[id.index()], &self.rank.model[id]);
        let count = if matches!(declared.kind, ArrayKind::Profile(_)) {
            2
        } else {
            1
        };
        match array.sides.as_ref().map(|sides| sides[0].len()) {
            Some(old) if old == bytes => return Ok(()),
            old => self.rank.budget.release(count * old.unwrap_or(0)),
        }
        *array = StoredArray {
            sharing: array.sharing.ended(),
            ..StoredArray::default()
        };
        self.rank
            .budget
            .commit(count, bytes, || format!("`{}`", declared.name))?;
        let mut allocate = || {
            self.rank
                .backend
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
    pub fn is_state(&self, id: ArrayId) -> bool {
        let array = &self.arrays.all[id.index()];
        match self.rank.model[id].kind {
            ArrayKind::Constant => false,
            ArrayKind::Parameter | ArrayKind::Device => {
                array.is_written || self.settings.is_given(Item::Array(id))
            }
            ArrayKind::Profile(_) | ArrayKind::Output { .. } => true,
        }
    }
}
