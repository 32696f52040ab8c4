//! Writes a field through MPI-IO, which merges the ranks' short rows into long writes and keeps them
//! coherent on a network file system.

use super::parts::Placement;
use crate::{Combine, Communicator, Error, Result, npy};
use mpi::ffi;
use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

/// The most bytes of one call, which keeps counts within 32 bits and the library's buffers small.
const ROUND_BYTES: usize = 64 << 20;

/// Whether a second thread may call MPI.
pub(super) fn allows_threads() -> bool {
    mpi::environment::threading_support() == mpi::Threading::Multiple
}

/// MPI takes what precedes a colon for the kind of file system.
pub(super) fn can_name(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().contains(&b':')
}

/// Writes this rank's part of a file that exists, and returns once it is on the disk. Collective.
pub(super) fn write(
    comm: &Communicator,
    raw: ffi::MPI_Comm,
    placement: Placement,
    path: &Path,
    data: &[u8],
) -> Result<()> {
    let agree = |outcome: io::Result<()>| comm.agree(outcome.map_err(Error::writing(path)));
    let name = CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default();
    let mut file = MaybeUninit::uninit();
    // SAFETY: `raw` lives as long as `comm`, the name ends in a NUL, and `file` has room for a handle.
    agree(checked(unsafe {
        ffi::MPI_File_open(
            raw,
            name.as_ptr(),
            ffi::MPI_MODE_WRONLY as c_int,
            ffi::RSMPI_INFO_NULL,
            file.as_mut_ptr(),
        )
    }))?;
    // SAFETY: the open succeeded.
    let mut file = unsafe { file.assume_init() };
    let written = agree(set_view(file, placement)).and_then(|()| {
        let mut rounds = [data.len().div_ceil(ROUND_BYTES) as u64];
        comm.all_reduce(&mut rounds, Combine::Max)?;
        let mut pieces = data.chunks(ROUND_BYTES);
        (0..rounds[0])
            .try_for_each(|_| agree(write_next(file, pieces.next().unwrap_or_default())))?;
        // SAFETY: the file is open.
        agree(checked(unsafe { ffi::MPI_File_sync(file) }))
    });
    // SAFETY: the file is open, and is not used again.
    let closed = checked(unsafe { ffi::MPI_File_close(&mut file) });
    written.and_then(|()| agree(closed))
}

/// Makes this rank's part appear as consecutive bytes.
fn set_view(file: ffi::MPI_File, Placement { size, part, ty }: Placement) -> io::Result<()> {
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
