//! The memory of arrays, profiles and outputs. Each is allocated when it is first used.

use super::program::{Variant, unset_message};
use super::tables::Sharing;
use super::{Engine, Grid};
use crate::backend::{Buffer, Stream};
use crate::{Combine, Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Item, Scalar, Side, Type, derive};

/// One array on this rank.
#[derive(Default)]
pub(super) struct Array {
    /// By [`Side`]. Only a profile has two distinct ones.
    sides: Option<[Buffer; 2]>,
    /// The epoch of the settings for which the size and the contents hold.
    synced_at: u64,
    /// Whether the host or a kernel has stored to it, so that the settings no longer decide its contents.
    is_written: bool,
    /// What it lacks, until it is written.
    unset: Option<Item>,
    pub sharing: Sharing,
}

impl Array {
    /// An array whose contents are settled, and whose memory is to follow.
    pub fn filled(synced_at: u64, is_written: bool) -> Self {
        Array {
            synced_at,
            is_written,
            ..Array::default()
        }
    }

    /// The size of one side.
    pub fn bytes(&self) -> usize {
        self.sides.as_ref().map_or(0, |sides| sides[0].len())
    }

    pub fn sides(&self) -> [&Buffer; 2] {
        self.sides
            .as_ref()
            .expect("the array has been provided")
            .each_ref()
    }

    /// Puts other memory with the same contents in its place.
    pub fn rehouse(&mut self, buffer: Buffer, sharing: Sharing) {
        (self.sides, self.sharing) = (Some([buffer.clone(), buffer]), sharing);
    }

    pub fn swap(&mut self) {
        self.sides.iter_mut().for_each(|sides| sides.swap(0, 1));
    }
}

pub(super) fn to_bytes(values: impl Iterator<Item = Scalar>, ty: Type) -> Vec<u8> {
    values
        .flat_map(|value| {
            value
                .convert(ty)
                .bits()
                .to_le_bytes()
                .into_iter()
                .take(ty.bytes())
        })
        .collect()
}

fn from_bytes(element: &[u8], ty: Type) -> Scalar {
    let mut bytes = [0; 8];
    bytes[..element.len()].copy_from_slice(element);
    Scalar::from_bits(ty, u64::from_le_bytes(bytes))
}

/// For each local entry of a profile along `axes`, the local vertex at which it stands (with 0 on the
/// other axes) and its index in the profile of the whole grid.
fn profile_entries<'a>(
    grid: &'a Grid,
    axes: &'a [u8],
) -> impl Iterator<Item = ([i32; 3], usize)> + 'a {
    let (local, global) = (grid.layout.padded(), grid.padded().end);
    let axes = axes.iter().map(|&axis| usize::from(axis));
    (0..axes.clone().map(|axis| local[axis] as usize).product()).map(move |mut entry: usize| {
        let (mut vertex, mut index, mut stride) = ([0; 3], 0, 1);
        for axis in axes.clone() {
            vertex[axis] = (entry % local[axis] as usize) as i32;
            entry /= local[axis] as usize;
            index += stride * (vertex[axis] + grid.offset[axis]) as usize;
            stride *= global[axis] as usize;
        }
        (vertex, index)
    })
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
                self.arrays[used.array.index()].synced_at = u64::MAX;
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
        let is_placeholder = array.sides.is_none() || array.synced_at == u64::MAX;
        if !is_placeholder && !settings.changed_since(&[Item::Array(id)], array.synced_at) {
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
                let bytes = to_bytes(
                    contents.iter().map(|element| element.scalar),
                    declared.element,
                );
                if !bytes.is_empty() && bytes.len() == array.sides()[0].len() {
                    self.backend
                        .upload(Stream::MAIN, &bytes, array.sides()[0])?;
                    self.backend.synchronize(None)?;
                }
            }
        }
        array.synced_at = epoch;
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

    fn download_array(&mut self, array: ArrayId, side: Side) -> Result<Vec<Scalar>> {
        self.join_streams()?;
        self.sync_array(array)?;
        let (buffer, ty) = (
            self.arrays[array.index()].sides()[side as usize],
            self.model[array].element,
        );
        let mut bytes = vec![0; buffer.len()];
        if !bytes.is_empty() {
            self.backend.download(Stream::MAIN, buffer, &mut bytes)?;
        }
        Ok(bytes
            .chunks(ty.bytes())
            .map(|element| from_bytes(element, ty))
            .collect())
    }

    /// The elements of an array. Collective for a profile, which spans the whole grid.
    pub fn read_array(&mut self, array: ArrayId, side: Side) -> Result<Vec<Scalar>> {
        let (local, model) = (self.download_array(array, side)?, self.model.clone());
        let ArrayKind::Profile(axes) = &model[array].kind else {
            return Ok(local);
        };
        let owned = self.grid.to_local(self.grid.owned_by(self.comm().rank()));
        let answers_for = |vertex: [i32; 3]| {
            (0..3).all(|axis| match axes.contains(&(axis as u8)) {
                true => (owned.start[axis]..owned.end[axis]).contains(&vertex[axis]),
                false => self.grid.touches(axis, -1),
            })
        };
        let mut words = vec![0; along(axes, self.grid.padded().end).iter().product()];
        for ((vertex, index), value) in profile_entries(&self.grid, axes).zip(local) {
            words[index] = if answers_for(vertex) { value.bits() } else { 0 };
        }
        self.cluster.all_reduce(&mut words, Combine::Max)?;
        Ok(words
            .into_iter()
            .map(|bits| Scalar::from_bits(model[array].element, bits))
            .collect())
    }

    /// Sets the elements of an array from `start` on. A profile is indexed over the whole grid.
    pub fn write_array(
        &mut self,
        array: ArrayId,
        side: Side,
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        let model = self.model.clone();
        let (declared, length) = (
            &model[array],
            self.extents(array)?.iter().product::<usize>(),
        );
        if start > length || values.len() > length - start {
            let (name, count) = (&declared.name, values.len());
            return Err(Error::Invalid(format!(
                "`{name}` has {length} elements, so {count} do not fit from element {start} on"
            )));
        }
        match &declared.kind {
            ArrayKind::Constant => {
                Err(Error::Invalid(format!("`{}` is a constant", declared.name)))
            }
            ArrayKind::Parameter => {
                let all = self.patched(array, length, start, values)?;
                self.host.settings.give_array(array, &all);
                Ok(())
            }
            ArrayKind::Profile(axes) => {
                let mut local = self.download_array(array, side)?;
                for ((_, index), entry) in profile_entries(&self.grid, axes).zip(&mut local) {
                    *entry = values
                        .get(index.wrapping_sub(start))
                        .copied()
                        .unwrap_or(*entry);
                }
                self.upload_array(array, side, 0, &local)
            }
            ArrayKind::Output { .. } => self.upload_array(array, side, start, values),
            ArrayKind::Device if self.is_new_table(array) => {
                let all = self.patched(array, length, start, values)?;
                self.share_table(array, &all, true)
            }
            ArrayKind::Device => {
                self.unshare_table(array)?;
                self.upload_array(array, side, start, values)
            }
        }
    }

    /// All `length` elements of an array, with `values` in place from `start` on.
    fn patched(
        &mut self,
        array: ArrayId,
        length: usize,
        start: usize,
        values: &[Scalar],
    ) -> Result<Vec<Scalar>> {
        if values.len() == length {
            return Ok(values.to_vec());
        }
        let mut all = self.download_array(array, Side::In)?;
        all[start..][..values.len()].copy_from_slice(values);
        Ok(all)
    }

    fn upload_array(
        &mut self,
        id: ArrayId,
        side: Side,
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        self.join_streams()?;
        self.sync_array(id)?;
        let (array, ty) = (&mut self.arrays[id.index()], self.model[id].element);
        let bytes = to_bytes(values.iter().copied(), ty);
        if !bytes.is_empty() {
            let range = array.sides()[side as usize].slice(start * ty.bytes(), bytes.len());
            self.backend.upload(Stream::MAIN, &bytes, &range)?;
            array.is_written = true;
        }
        Ok(())
    }
}
