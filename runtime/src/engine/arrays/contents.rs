//! The elements of arrays, profiles and outputs, as the host reads and writes them.

use super::along;
use crate::backend::Stream;
use crate::engine::{Engine, Grid};
use crate::{Combine, Error, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Scalar, Side};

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

impl Engine {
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
        Ok(elements::decode(&bytes, ty).collect())
    }

    /// The elements of an array. Collective for a profile, which spans the whole grid.
    pub fn read_array(&mut self, array: ArrayId, side: Side) -> Result<Vec<Scalar>> {
        let (local, model) = (self.download_array(array, side)?, self.model.clone());
        let ArrayKind::Profile(axes) = &model[array].kind else {
            return Ok(local);
        };
        let owned = self.grid.to_local(self.owned());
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
        let bytes = elements::encode(values.iter().copied(), ty);
        if !bytes.is_empty() {
            let range = array.sides()[side as usize].slice(start * ty.bytes(), bytes.len());
            self.backend.upload(Stream::MAIN, &bytes, &range)?;
            array.is_written = true;
        }
        Ok(())
    }
}
