//! NumPy's `.npy` files, read a box at a time so that each rank touches only its own part.

mod header;
#[cfg(test)]
mod tests;

pub(crate) use header::{HEADER_BYTES, header, spell_shape};

use crate::{Error, Result, disk};
use alfven_ir::{Box3, Loss, Type};
use header::{NpyHeader, StoredType};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The most elements that are converted at once.
const CONVERTED_AT_ONCE: usize = 1 << 18;

/// The stretches of consecutive elements that `part` takes in an array of `size`, x fastest: the first
/// index and the length of each.
pub(crate) fn runs(size: [i32; 3], part: Box3) -> impl Iterator<Item = (u64, usize)> {
    let [nx, ny, nz] = part.size();
    let (length, rows, planes) = match (nx == size[0], ny == size[1]) {
        (true, true) => (part.volume(), 1, nz.min(1)),
        (true, false) => (nx as usize * ny as usize, 1, nz),
        (false, _) => (nx as usize, ny, nz),
    };
    let firsts = Box3::new([0; 3], [1, rows, planes])
        .shifted(part.start)
        .points();
    firsts.map(move |[x, y, z]| {
        (
            (z as u64 * size[1] as u64 + y as u64) * size[0] as u64 + x as u64,
            length,
        )
    })
}

/// The shape that NumPy gives to a grid of `size`.
pub(crate) fn shape_of(size: [i32; 3]) -> [usize; 3] {
    [2, 1, 0].map(|axis| size[axis] as usize)
}

/// An open file whose length agrees with its header.
pub(crate) struct NpyFile {
    file: File,
    path: PathBuf,
    header: NpyHeader,
    /// A warning, if the latest read met a number that its type could not hold.
    pub loss: Option<String>,
}

impl NpyFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_if(path, |needed, found| needed == found)
    }

    /// For a file that may have more data than its header counts yet.
    pub fn open_growing(path: &Path) -> Result<Self> {
        Self::open_if(path, |needed, found| needed <= found)
    }

    fn open_if(path: &Path, fits: fn(u64, u64) -> bool) -> Result<Self> {
        let open = || {
            let mut file = File::open(path)?;
            let header = NpyHeader::read(&mut file)?;
            let mut extents = header.shape.iter().map(|&extent| extent as u64);
            let needed = extents.try_fold(header.element.bytes as u64, u64::checked_mul);
            let found = file.metadata()?.len().saturating_sub(header.length);
            if !needed.is_some_and(|needed| fits(needed, found)) {
                let (shape, bytes) = (spell_shape(&header.shape), header.element.bytes);
                let fault = format!(
                    "it holds {found} bytes of data, which is not {shape} elements of {bytes} bytes"
                );
                return Err(io::Error::other(fault));
            }
            Ok(NpyFile {
                file,
                path: path.to_owned(),
                header,
                loss: None,
            })
        };
        open().map_err(Error::reading(path))
    }

    /// Slowest first, as NumPy indexes it.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// Whether it has this shape, of which it may leave out extents of 1. It may also start with more of them.
    pub fn has_shape(&self, shape: &[usize]) -> bool {
        let mut own = self.shape().iter().rev().peekable();
        let is_matched = |wanted: &usize| own.next_if_eq(&wanted).is_some() || *wanted == 1;
        shape.iter().rev().all(is_matched) && own.all(|&extent| extent == 1)
    }

    pub fn holds_reals(&self) -> bool {
        self.header.element.is_float()
    }

    pub fn holds_unsigned(&self) -> bool {
        self.header.element.is_unsigned()
    }

    /// Whether its elements are stored as Alfven stores this type.
    pub fn holds(&self, ty: Type) -> bool {
        self.header.element == StoredType::of(ty)
    }

    /// All elements in C order, as `ty`.
    pub fn read_all(&mut self, ty: Type) -> Result<Vec<u8>> {
        let mut extents: Vec<usize> = self
            .shape()
            .iter()
            .rev()
            .copied()
            .filter(|&n| n != 1)
            .collect();
        if !self.header.fortran_order {
            extents = vec![extents.iter().product()];
        }
        let size = [0, 1, 2].map(|axis| i32::try_from(extents.get(axis).copied().unwrap_or(1)));
        let ([Ok(x), Ok(y), Ok(z)], ..=3) = (size, extents.len()) else {
            let path = self.path.display();
            return Err(Error::Invalid(format!(
                "{path} is too large, or has over three axes in Fortran order"
            )));
        };
        let whole = Box3::new([0; 3], [x, y, z]);
        let mut data = vec![0; whole.volume() * ty.bytes()];
        self.read_box(whole.end, whole, ty, &mut data)
            .map(|()| data)
    }

    /// The elements of some values of the first index, as doubles. The file has one to three axes.
    pub fn read_rows(&mut self, rows: Range<usize>) -> Result<Vec<f64>> {
        let size = [2, 1, 0].map(|axis| self.shape().get(axis).map_or(1, |&extent| extent as i32));
        let (start, end) = (rows.start as i32, rows.end as i32);
        let part = Box3::new([0, 0, start], [size[0], size[1], end]);
        let mut values = vec![0.0; part.volume()];
        self.read_box(size, part, Type::F64, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Reads `part` of the grid of `size` that the file holds, x fastest, as `ty`.
    pub fn read_box(
        &mut self,
        size: [i32; 3],
        part: Box3,
        ty: Type,
        data: &mut [u8],
    ) -> Result<()> {
        let outcome = if self.header.element == StoredType::of(ty) && !self.header.fortran_order {
            let mut rest = data;
            runs(size, part).try_for_each(|(first, length)| {
                let run = rest
                    .split_off_mut(..length * ty.bytes())
                    .expect("there is room for the box");
                self.read_at(first, run)
            })
        } else {
            self.read_converting(size, part, ty, data)
        };
        outcome.map_err(Error::reading(&self.path))
    }

    fn read_converting(
        &mut self,
        size: [i32; 3],
        part: Box3,
        ty: Type,
        data: &mut [u8],
    ) -> io::Result<()> {
        let (element, fortran_order) = (self.header.element, self.header.fortran_order);
        let stored = |[x, y, z]: [i32; 3]| if fortran_order { [z, y, x] } else { [x, y, z] };
        let [nx, ny, _] = part.size().map(|points| points as usize);
        let mut places = Box3::new([0; 3], stored(part.size()))
            .points()
            .map(|point| {
                let [x, y, z] = stored(point).map(|index| index as usize);
                ((z * ny + y) * nx + x) * ty.bytes()
            });
        let (mut buffer, mut first_loss) = (Vec::new(), None);
        for (first, length) in runs(
            stored(size),
            Box3::new(stored(part.start), stored(part.end)),
        ) {
            for done in (0..length).step_by(CONVERTED_AT_ONCE) {
                buffer.resize(CONVERTED_AT_ONCE.min(length - done) * element.bytes, 0);
                self.read_at(first + done as u64, &mut buffer)?;
                for (bytes, place) in buffer.chunks_exact(element.bytes).zip(&mut places) {
                    let held = element.decode(bytes, ty);
                    if matches!(ty, Type::F16 | Type::F32) && first_loss.is_none() {
                        let exact = element.decode(bytes, Type::F64);
                        let is_rounded = exact.as_f64() != held.as_f64();
                        first_loss = Loss::of_float(held)
                            .filter(|_| is_rounded)
                            .map(|loss| (exact, loss));
                    }
                    let converted = held.bits().to_le_bytes();
                    data[place..][..ty.bytes()].copy_from_slice(&converted[..ty.bytes()]);
                }
            }
        }
        let path = self.path.display();
        self.loss = first_loss.map(|(exact, loss)| format!("{path} holds {exact}, which {loss}"));
        Ok(())
    }

    /// Says that these elements will not be read again.
    pub fn release(&self, elements: Range<u64>) {
        disk::release(
            &self.file,
            self.offset(elements.start)..self.offset(elements.end),
        );
    }

    fn offset(&self, element: u64) -> u64 {
        self.header.length + element * self.header.element.bytes as u64
    }

    /// The stored bytes from this element on.
    pub fn read_at(&mut self, element: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.offset(element)))?;
        self.file.read_exact(bytes)
    }
}
