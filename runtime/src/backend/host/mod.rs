//! What the back ends that compute on the host share: memory, copies and the end of a reduction.
//!
//! The functions that take a [`Buffer`] panic unless the host can reach it. The thread that drives a
//! back end calls them between launches, so nothing else touches the buffers meanwhile. Only [`load`] and
//! [`store`] serve many threads at once.

mod copies;
mod machine;
mod memory;
mod methods;
mod print;

pub use alfven_ir::printf::format;
pub use copies::CopyLists;
pub use machine::memory_report;
pub(crate) use machine::processor_name;
pub use memory::allocate;
pub use print::{print, write};

use super::{Buffer, Conclusion};
use alfven_ir::{Scalar, Type, accumulator};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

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
    assert!(pointer(buffer).addr().is_multiple_of(ty.bytes()));
    (index < buffer.len() / ty.bytes()).then(|| pointer(buffer).wrapping_add(index * ty.bytes()))
}

/// One element of a buffer, if it has that many.
pub fn load(buffer: &Buffer, ty: Type, index: usize) -> Option<Scalar> {
    let place = element(buffer, ty, index)?;
    // SAFETY: `element` has checked that the place lies in the buffer and is aligned.
    let bits = unsafe {
        match ty.bytes() {
            1 => AtomicU8::from_ptr(place).load(Relaxed).into(),
            2 => AtomicU16::from_ptr(place.cast()).load(Relaxed).into(),
            4 => AtomicU32::from_ptr(place.cast()).load(Relaxed).into(),
            _ => AtomicU64::from_ptr(place.cast()).load(Relaxed),
        }
    };
    Some(Scalar::from_bits(ty, bits))
}

/// Sets one element of a buffer, if it has that many.
pub fn store(buffer: &Buffer, index: usize, value: Scalar) {
    let (Some(place), bits) = (element(buffer, value.ty(), index), value.bits()) else {
        return;
    };
    // SAFETY: `element` has checked that the place lies in the buffer and is aligned.
    unsafe {
        match value.ty().bytes() {
            1 => AtomicU8::from_ptr(place).store(bits as u8, Relaxed),
            2 => AtomicU16::from_ptr(place.cast()).store(bits as u16, Relaxed),
            4 => AtomicU32::from_ptr(place.cast()).store(bits as u32, Relaxed),
            _ => AtomicU64::from_ptr(place.cast()).store(bits, Relaxed),
        }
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
        ref accumulators,
        ref target,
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
