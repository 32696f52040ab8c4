//! The elements of arrays, profiles and outputs, as the host reads and writes them.

use super::{ArrayAccess, along};
use crate::backend::Stream;
use crate::{Combine, Error, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Item, Scalar, Side};
use alfven_step::Grid;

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

impl ArrayAccess<'_> {
    fn download_array(&mut self, array: ArrayId, side: Side) -> Result<Vec<Scalar>> {
        self.rank.join_streams()?;
        self.buffer(array)?;
        let (buffer, ty) = (
            self.arrays.all[array.index()].sides()[side as usize],
            self.rank.model[array].element,
        );
        let mut bytes = vec![0; buffer.len()];
        if !bytes.is_empty() {
            self.rank
                .backend
                .download(Stream::MAIN, buffer, &mut bytes)?;
        }
        Ok(elements::decode(&bytes, ty).collect())
    }

    /// One element of an output, if it has that many. Not collective.
    pub fn element(&mut self, output: ArrayId, element: usize) -> Result<Option<Scalar>> {
        if let Some(&(.., value)) = self
            .arrays
            .assigned
            .iter()
            .find(|known| (known.0, known.1) == (output, element))
        {
            return Ok(Some(value));
        }
        let (buffer, ty) = (self.buffer(output)?, self.rank.model[output].element);
        if element >= buffer.len() / ty.bytes() {
            return Ok(None);
        }
        let (mut bytes, place) = ([0; 8], buffer.slice(element * ty.bytes(), ty.bytes()));
        self.rank
            .backend
            .download(Stream::MAIN, &place, &mut bytes[..ty.bytes()])?;
        Ok(Some(Scalar::from_bits(ty, u64::from_le_bytes(bytes))))
    }

    /// The elements of an array. Collective for a profile, which spans the whole grid.
    pub fn read(&mut self, array: ArrayId, side: Side) -> Result<Vec<Scalar>> {
        let (local, model) = (self.download_array(array, side)?, self.rank.model.clone());
        let ArrayKind::Profile(axes) = &model[array].kind else {
            return Ok(local);
        };
        let owned = self.rank.grid.to_local(self.rank.grid.owned());
        let answers_for = |vertex: [i32; 3]| {
            (0..3).all(|axis| match axes.contains(&(axis as u8)) {
                true => (owned.start[axis]..owned.end[axis]).contains(&vertex[axis]),
                false => self.rank.grid.touches(axis, -1),
            })
        };
        let mut words = vec![0; along(axes, self.rank.grid.padded().end).iter().product()];
        for ((vertex, index), value) in profile_entries(&self.rank.grid, axes).zip(local) {
            words[index] = if answers_for(vertex) { value.bits() } else { 0 };
        }
        self.rank.cluster.all_reduce(&mut words, Combine::Max)?;
        Ok(words
            .into_iter()
            .map(|bits| Scalar::from_bits(model[array].element, bits))
            .collect())
    }

    /// Sets the elements of an array from `start` on. A profile is indexed over the whole grid.
    pub fn write(
        &mut self,
        array: ArrayId,
        side: Side,
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        if let Some(span) = self.settings.table_span(array)? {
            return self.write_table((array, span), start, values);
        }
        let model = self.rank.model.clone();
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
                (self.settings).require_unless_folded(Item::Array(array), &all)?;
                self.settings.give_array(array, &all);
                Ok(())
            }
            ArrayKind::Profile(axes) => {
                let mut local = self.download_array(array, side)?;
                for ((_, index), entry) in profile_entries(&self.rank.grid, axes).zip(&mut local) {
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

    pub(super) fn upload_array(
        &mut self,
        id: ArrayId,
        side: Side,
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        self.rank.join_streams()?;
        self.buffer(id)?;
        let (array, ty) = (
            &mut self.arrays.all[id.index()],
            self.rank.model[id].element,
        );
        let bytes = elements::encode(values.iter().copied(), ty);
        if !bytes.is_empty() {
            let range = array.sides()[side as usize].slice(start * ty.bytes(), bytes.len());
            self.rank.backend.upload(Stream::MAIN, &bytes, &range)?;
            array.is_written = true;
        }
        Ok(())
    }
}
