//! Loads and stores by index. Out of range, a load gives 0 and a store does nothing.
//!
//! A `chosen` argument has a bit for each lane. The memory must be valid as the fields describe it.

/// A list of elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Span<T> {
    pub start: *mut T,
    pub len: usize,
}

/// A buffer of a field.
#[derive(Clone, Copy)]
pub struct Grid<T> {
    pub origin: *mut T,
    pub pitch: [isize; 3],
    pub padded: [i32; 3],
}

impl<T: Copy + Default> Span<T> {
    #[inline(always)]
    fn holds(self, first: i32, count: usize) -> bool {
        first >= 0 && first as usize + count <= self.len.min(1 << 31)
    }

    #[inline(always)]
    pub unsafe fn get(self, index: i32) -> T {
        if self.holds(index, 1) {
            // SAFETY: it is in range.
            unsafe { *self.start.add(index as usize) }
        } else {
            T::default()
        }
    }

    #[inline(always)]
    unsafe fn set(self, index: i32, value: T) {
        if self.holds(index, 1) {
            // SAFETY: it is in range.
            unsafe { *self.start.add(index as usize) = value }
        }
    }

    #[inline]
    pub unsafe fn gather<const N: usize>(self, indices: &[i32]) -> [T; N] {
        let mut values = [T::default(); N];
        for (value, &index) in values.iter_mut().zip(indices) {
            // SAFETY: the caller vouches for the span.
            *value = unsafe { self.get(index) };
        }
        values
    }

    /// As `gather`, for indices that rise by one.
    #[inline(always)]
    pub unsafe fn gather_run<const N: usize>(self, indices: &[i32]) -> [T; N] {
        if self.holds(indices[0], N) {
            // SAFETY: all are in range.
            unsafe { *self.start.add(indices[0] as usize).cast() }
        } else {
            // SAFETY: the caller vouches for the span.
            unsafe { self.gather_at_an_end(indices[0]) }
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn gather_at_an_end<const N: usize>(self, first: i32) -> [T; N] {
        // SAFETY: the caller vouches for the span.
        core::array::from_fn(|lane| unsafe { self.get(first.wrapping_add(lane as i32)) })
    }

    #[inline(never)]
    pub unsafe fn scatter<const N: usize>(self, indices: &[i32], values: [T; N], chosen: u32) {
        for (lane, (&index, value)) in indices.iter().zip(values).enumerate() {
            if chosen >> lane & 1 != 0 {
                // SAFETY: the caller vouches for the span.
                unsafe { self.set(index, value) }
            }
        }
    }

    /// As `scatter`, for indices that rise by one.
    #[inline(always)]
    pub unsafe fn scatter_run<const N: usize>(self, indices: &[i32], values: [T; N], chosen: u32) {
        if !chosen & ((1 << N) - 1) == 0 && self.holds(indices[0], N) {
            // SAFETY: all are in range.
            unsafe { *self.start.add(indices[0] as usize).cast() = values }
        } else {
            // SAFETY: the caller vouches for the span.
            unsafe { self.scatter(indices, values, chosen) }
        }
    }
}

impl<T: Copy + Default> Grid<T> {
    /// A row, which is empty if the grid has no such row.
    #[inline(always)]
    pub fn row(self, y: i32, z: i32) -> Span<T> {
        let exists = (y as u32) < self.padded[1] as u32 && (z as u32) < self.padded[2] as u32;
        if exists {
            let offset = y as isize * self.pitch[1] + z as isize * self.pitch[2];
            Span {
                start: self.origin.wrapping_offset(offset),
                len: self.padded[0] as usize,
            }
        } else {
            Span {
                start: self.origin,
                len: 0,
            }
        }
    }

    #[inline(never)]
    pub unsafe fn gather<const N: usize>(self, x: &[i32], y: &[i32], z: &[i32]) -> [T; N] {
        // SAFETY: the caller vouches for the grid.
        core::array::from_fn(|lane| unsafe { self.row(y[lane], z[lane]).get(x[lane]) })
    }

    #[inline(never)]
    pub unsafe fn scatter<const N: usize>(
        self,
        x: &[i32],
        y: &[i32],
        z: &[i32],
        values: [T; N],
        chosen: u32,
    ) {
        for lane in (0..N).filter(|lane| chosen >> lane & 1 != 0) {
            // SAFETY: the caller vouches for the grid.
            unsafe { self.row(y[lane], z[lane]).set(x[lane], values[lane]) }
        }
    }
}

/// An array for each of `N` lanes, with their elements side by side.
#[derive(Clone, Copy)]
pub struct Local<T, const N: usize> {
    pub start: *mut [T; N],
    pub len: u32,
}

impl<T: Copy + Default, const N: usize> Local<T, N> {
    #[inline(always)]
    pub unsafe fn get(self, index: i32) -> [T; N] {
        if (index as u32) < self.len {
            // SAFETY: it is in range.
            unsafe { *self.start.add(index as usize) }
        } else {
            [T::default(); N]
        }
    }

    #[inline(always)]
    pub unsafe fn set(self, index: i32, values: [T; N], chosen: u32) {
        if !chosen & ((1 << N) - 1) == 0 && (index as u32) < self.len {
            // SAFETY: it is in range.
            unsafe { *self.start.add(index as usize) = values }
        } else {
            // SAFETY: the caller vouches for the array.
            unsafe { self.scatter(&[index; N], values, chosen) }
        }
    }

    #[inline(never)]
    pub unsafe fn gather(self, indices: &[i32]) -> [T; N] {
        // SAFETY: the caller vouches for the array.
        core::array::from_fn(|lane| unsafe { self.get(indices[lane]) }[lane])
    }

    #[inline(never)]
    pub unsafe fn scatter(self, indices: &[i32], values: [T; N], chosen: u32) {
        for (lane, (&index, value)) in indices.iter().zip(values).enumerate() {
            if chosen >> lane & 1 != 0 && (index as u32) < self.len {
                // SAFETY: it is in range.
                unsafe { (*self.start.add(index as usize))[lane] = value }
            }
        }
    }
}

/// The same pointer, hidden from the optimiser. It would otherwise make a loop variable of each of
/// a kernel's hundreds of addresses, which takes long and spills them all.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
pub fn opaque<T>(mut pointer: *mut T) -> *mut T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("/* {0} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// As [`opaque`], but anew each time, so that what is read through it is read again.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
pub fn afresh<T>(mut pointer: *const T) -> *const T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("/* {0} */", inout(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer
}

/// Room for what a pass hands on, for each of `N` vectors. `T` must be a tuple of `MaybeUninit`.
#[inline(always)]
#[allow(clippy::uninit_assumed_init)]
pub unsafe fn room_to_hold<T, const N: usize>() -> [T; N] {
    // SAFETY: such a tuple needs no value.
    unsafe { core::mem::MaybeUninit::uninit().assume_init() }
}

/// Aligns the caller's frame, so that no spilled register straddles two cache lines.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(64))]
    struct Line(#[allow(dead_code)] u8);
    core::hint::black_box(&Line(0));
}

/// Starts to fetch an address, which need not be valid, into the second-level cache.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can see, whatever the address.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}

/// Fetches into the first-level cache, two lines ahead of an address that rises.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch_lines<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        let ahead = address.wrapping_byte_add(128).cast();
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(ahead);
    }
}

/// Fetches the start of each page, well ahead of an address that rises.
#[inline(always)]
pub fn prefetch_pages<T>(address: *const T) {
    let ahead = address.wrapping_byte_add(1024);
    if ahead.addr() % 4096 < 512 {
        prefetch(ahead);
    }
}
