//! Box copies on the host.

use super::pointer;
use crate::backend::{BoxCopy, Buffer, CopyList, Strided};

/// The lists of copies that a host back end has prepared.
#[derive(Default)]
pub struct CopyLists {
    lists: Vec<Option<(Vec<BoxCopy>, usize)>>,
}

impl CopyLists {
    /// See [`crate::backend::Backend::prepare_copies`].
    pub fn prepare(&mut self, copies: &[BoxCopy], element_bytes: usize) -> CopyList {
        let free = self
            .lists
            .iter()
            .position(Option::is_none)
            .unwrap_or_else(|| {
                self.lists.push(None);
                self.lists.len() - 1
            });
        self.lists[free] = Some((copies.to_vec(), element_bytes));
        CopyList(free)
    }

    /// See [`crate::backend::Backend::run_copies`].
    pub fn run(&self, list: CopyList, buffers: &[&Buffer]) {
        let (copies, element_bytes) = self.lists[list.0].as_ref().expect("the list is in use");
        for copy in copies {
            match element_bytes {
                2 => copy_box::<u16>(copy, buffers),
                4 => copy_box::<u32>(copy, buffers),
                8 => copy_box::<u64>(copy, buffers),
                _ => unreachable!("elements have 2, 4 or 8 bytes"),
            }
        }
    }

    /// See [`crate::backend::Backend::release_copies`].
    pub fn release(&mut self, list: CopyList) {
        self.lists[list.0] = None;
    }
}

/// Rows shorter than this, such as those of an x face, are not worth a call of `memmove`.
const SHORT_ROW: usize = 8;

fn copy_box<T: Copy>(copy: &BoxCopy, buffers: &[&Buffer]) {
    let &BoxCopy { from, to, size } = copy;
    let corner = |side: Strided| {
        let buffer = buffers[side.buffer];
        assert!(
            side.end(size) <= buffer.len() / size_of::<T>(),
            "a copy leaves its buffer"
        );
        pointer(buffer).cast::<T>().wrapping_add(side.offset)
    };
    let (source, target) = (corner(from), corner(to));
    assert!(source.is_aligned() && target.is_aligned());
    for z in 0..size[2] {
        for y in 0..size[1] {
            // SAFETY: both boxes were found to be aligned and inside their buffers.
            unsafe {
                let source = source.add(y * from.pitch[0] + z * from.pitch[1]);
                let target = target.add(y * to.pitch[0] + z * to.pitch[1]);
                if size[0] < SHORT_ROW {
                    (0..size[0]).for_each(|x| target.add(x).write(source.add(x).read()));
                } else {
                    std::ptr::copy(source, target, size[0]);
                }
            }
        }
    }
}
