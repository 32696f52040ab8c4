//! What the back ends that compute on the host share: memory, copies and the end of a reduction.
//!
//! The functions that take a [`Buffer`] panic unless the host can reach it. The thread that drives a
//! back end calls them between launches, so nothing else touches the buffers meanwhile.

mod copies;
mod memory;
mod print;

pub use alfven_ir::printf::format;
pub use copies::CopyLists;
pub use memory::{allocate, memory_report};
pub use print::{print, write};

use super::{Buffer, Conclusion};
use alfven_ir::{Scalar, Type, accumulator};

/// Where a buffer starts.
pub fn pointer(buffer: &Buffer) -> *mut u8 {
    buffer.host_pointer().expect("the buffer is on the host")
}

/// Fills a buffer.
pub fn upload(data: &[u8], to: &Buffer) {
    assert_eq!(data.len(), to.len());
    // SAFETY: the buffer holds that many bytes.
    unsafe { std::ptr::copy(data.as_ptr(), pointer(to), data.len()) }
}

/// Reads a buffer.
pub fn download(from: &Buffer, data: &mut [u8]) {
    assert_eq!(data.len(), from.len());
    // SAFETY: the buffer holds that many bytes.
    unsafe { std::ptr::copy(pointer(from), data.as_mut_ptr(), data.len()) }
}

/// Copies between two buffers of one length.
pub fn copy(from: &Buffer, to: &Buffer) {
    assert_eq!(from.len(), to.len());
    // SAFETY: both buffers hold that many bytes.
    unsafe { std::ptr::copy(pointer(from), pointer(to), from.len()) }
}

fn element(buffer: &Buffer, ty: Type, index: usize) -> Option<*mut u8> {
    (index < buffer.len() / ty.bytes()).then(|| pointer(buffer).wrapping_add(index * ty.bytes()))
}

/// One element of a buffer, if it has that many.
pub fn load(buffer: &Buffer, ty: Type, index: usize) -> Option<Scalar> {
    let mut bytes = [0; 8];
    // SAFETY: `element` has checked that these bytes lie in the buffer.
    unsafe { std::ptr::copy(element(buffer, ty, index)?, bytes.as_mut_ptr(), ty.bytes()) };
    Some(Scalar::from_bits(ty, u64::from_le_bytes(bytes)))
}

/// Sets one element of a buffer, if it has that many.
pub fn store(buffer: &Buffer, index: usize, value: Scalar) {
    if let Some(place) = element(buffer, value.ty(), index) {
        let bytes = value.bits().to_le_bytes();
        // SAFETY: `element` has checked that these bytes lie in the buffer.
        unsafe { std::ptr::copy(bytes.as_ptr(), place, value.ty().bytes()) }
    }
}

/// Lets `change` work on a copy of accumulator `index`, of `words` words, and stores the result.
/// Does nothing if there is no such accumulator.
pub fn with_accumulator(
    buffer: &Buffer,
    words: usize,
    index: usize,
    change: impl FnOnce(&mut [u64]),
) {
    if index < buffer.len() / (8 * words) {
        let place = buffer.slice(8 * words * index, 8 * words);
        let accumulator = &mut [0; accumulator::DIGITS + 3][..words];
        download(&place, bytemuck::cast_slice_mut(accumulator));
        change(accumulator);
        upload(bytemuck::cast_slice(accumulator), &place);
    }
}

/// Turns accumulators into the elements of their target, and empties them.
pub fn conclude(conclusion: &Conclusion) {
    let &Conclusion {
        kind,
        ty,
        finish,
        accumulators,
        target,
    } = conclusion;
    for index in 0..target.len() / ty.bytes() {
        with_accumulator(accumulators, accumulator::words(kind, ty), index, |words| {
            let total = accumulator::total(kind, ty, words);
            let old = load(target, ty, index).expect("the index is in range");
            store(target, index, accumulator::finish(finish, total, old));
            words.fill(0);
        });
    }
}
