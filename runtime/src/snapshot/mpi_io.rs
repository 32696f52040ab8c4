//! Writes a field through MPI-IO, which merges the ranks' short rows into long writes and keeps them
//! coherent on a network file system. Its word that a write succeeded is not trusted: see [`super::verify`].

use super::parts::{FilePart, PIECE_BYTES};
use crate::comm::MpiGroup;
use crate::disk::Disk;
use crate::{Combine, Communicator, Error, Result, npy};
use mpi::ffi;
use mpi::raw::AsRaw;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

/// The most bytes of one call, which keeps counts within 32 bits and the library's buffers small.
const ROUND_BYTES: usize = 64 << 20;

/// MPI takes what precedes a colon for the kind of file system.
pub(super) fn can_name(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().contains(&b':')
}

/// Claims a file's space by filling this rank's stretch with zeros, for a file system that has no other way.
/// A plain write says when the disk is full. Inside MPI-IO, Open MPI 5 hangs.
pub(super) fn claim_space(
    comm: &Communicator,
    disk: &dyn Disk,
    placement: FilePart,
    path: &Path,
) -> io::Result<()> {
    let (file, stretch) = (
        File::options().write(true).open(path)?,
        placement.stretch_of(comm),
    );
    let (zeros, end) = (vec![0; PIECE_BYTES], placement.offset(stretch.end));
    for offset in (placement.offset(stretch.start)..end).step_by(PIECE_BYTES) {
        let bytes = (end - offset).min(PIECE_BYTES as u64) as usize;
        disk.write_at(&file, &zeros[..bytes], offset)?;
    }
    disk.sync(&file)
}

/// Writes this rank's part of a file that exists, and returns once it is on the disk. Collective.
pub(super) fn write(
    comm: &Communicator,
    group: &MpiGroup,
    disk: &dyn Disk,
    placement: FilePart,
    path: &Path,
    data: &[u8],
) -> Result<()> {
    let agree = |outcome: io::Result<()>| comm.agree(outcome.map_err(Error::writing(path)));
    // `MPI_File_sync` would keep the steps from calling MPI for as long as the disk takes. This handle
    // is opened first, so that it hears of the errors of all writes from this node.
    let plain = File::options().write(true).open(path);
    let plain = comm.agree(plain.map_err(Error::writing(path)))?;
    let name = CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default();
    let mut file = MaybeUninit::uninit();
    // SAFETY: the name ends in a NUL, and `file` has room for a handle.
    agree(group.blocking(|ranks| unsafe {
        checked(ffi::MPI_File_open(
            ranks.as_raw(),
            name.as_ptr(),
            ffi::MPI_MODE_WRONLY as c_int,
            ffi::RSMPI_INFO_NULL,
            file.as_mut_ptr(),
        ))
    })?)?;
    // SAFETY: the open succeeded.
    let mut file = unsafe { file.assume_init() };
    let written = agree(group.blocking(|_| set_view(file, placement))?).and_then(|()| {
        let mut rounds = [data.len().div_ceil(ROUND_BYTES) as u64];
        comm.all_reduce(&mut rounds, Combine::Max)?;
        let mut pieces = data.chunks(ROUND_BYTES);
        (0..rounds[0]).try_for_each(|_| {
            agree(group.blocking(|_| write_next(file, pieces.next().unwrap_or_default()))?)
        })
    });
    // SAFETY: the file is open, and is not used again.
    let closed = group.blocking(|_| checked(unsafe { ffi::MPI_File_close(&mut file) }))?;
    written?;
    agree(closed)?;
    agree(disk.sync(&plain))
}

/// Makes this rank's part appear as consecutive bytes.
fn set_view(file: ffi::MPI_File, FilePart { size, part, ty }: FilePart) -> io::Result<()> {
    let (mut element, mut view) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each array has three members, the part lies in the grid and is not empty, and a failure to
    // make a type ends the job, so the types are set before they are used.
    unsafe {
        let byte = ffi::RSMPI_UINT8_T;
        ffi::MPI_Type_contiguous(ty.bytes() as c_int, byte, element.as_mut_ptr());
        let (extents, order) = (part.size(), ffi::MPI_ORDER_FORTRAN as c_int);
        let [size, extents, start] = [&size, &extents, &part.start].map(|triple| triple.as_ptr());
        ffi::MPI_Type_create_subarray(
            3,
            size,
            extents,
            start,
            order,
            element.assume_init(),
            view.as_mut_ptr(),
        );
        ffi::MPI_Type_commit(view.as_mut_ptr());
        let after_header = npy::HEADER_BYTES as ffi::MPI_Offset;
        let code = ffi::MPI_File_set_view(
            file,
            after_header,
            byte,
            view.assume_init(),
            c"native".as_ptr(),
            ffi::RSMPI_INFO_NULL,
        );
        ffi::MPI_Type_free(view.as_mut_ptr());
        ffi::MPI_Type_free(element.as_mut_ptr());
        checked(code)
    }
}

fn write_next(file: ffi::MPI_File, piece: &[u8]) -> io::Result<()> {
    let (mut status, mut written) = (MaybeUninit::zeroed(), 0);
    // SAFETY: the file is open, the count is the length of `piece`, and the write fills `status`.
    unsafe {
        let byte = ffi::RSMPI_UINT8_T;
        checked(ffi::MPI_File_write_all(
            file,
            piece.as_ptr().cast(),
            piece.len() as c_int,
            byte,
            status.as_mut_ptr(),
        ))?;
        ffi::MPI_Get_count(status.as_ptr(), byte, &mut written);
    }
    if piece.is_empty() || written as usize == piece.len() {
        Ok(())
    } else {
        Err(io::ErrorKind::WriteZero.into())
    }
}

fn checked(code: c_int) -> io::Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut text, mut length) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: the buffer has the length that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast::<c_char>(), &mut length) };
    Err(io::Error::other(
        CStr::from_bytes_until_nul(&text)
            .unwrap_or_default()
            .to_string_lossy(),
    ))
}
