//! Many box copies in one launch.
//!
//! The elements of each box are numbered, x fastest, and cut into *tasks* of one warp each. So a
//! face three elements wide keeps every lane busy, and large and small boxes share a launch evenly.
//! A table in device memory describes the boxes and names the box of each task. The buffers'
//! addresses are launch parameters, because fields swap between runs.

use crate::{BoxCopy, Strided};

/// The threads of a block.
pub const BLOCK_THREADS: u32 = 256;

const WARP: usize = 32;
/// A lane loads this many elements before it stores any, to have the loads in flight together.
const ELEMENTS_PER_LANE: usize = 8;
const TASK_ELEMENTS: usize = WARP * ELEMENTS_PER_LANE;
/// Elements are numbered in 32 bits, so a larger box is halved. Offsets have 64 bits.
const MOST_ELEMENTS: usize = 1 << 30;
/// As many addresses as fit in the parameters. A list with more takes a further launch.
const MOST_BUFFERS: usize = 254;
const HEADER_BYTES: usize = 16;
const PARAMETER_BYTES: usize = HEADER_BYTES + 8 * MOST_BUFFERS;
const DESCRIPTOR_BYTES: usize = 72;

impl BoxCopy {
    fn elements(&self) -> usize {
        self.size.iter().product()
    }

    /// Appends boxes of at most `limit` elements that make up this one.
    fn cut(self, limit: usize, pieces: &mut Vec<BoxCopy>) {
        match (0..3).rfind(|&axis| self.size[axis] > 1) {
            Some(axis) if self.elements() > limit => {
                for half in self.halves(axis) {
                    half.cut(limit, pieces);
                }
            }
            _ if self.elements() > 0 => pieces.push(self),
            _ => {}
        }
    }
}

/// The copies of one launch.
#[derive(Debug, Default)]
pub struct CopyBatch {
    /// The buffers that it uses, by their numbers in the caller's list.
    buffers: Vec<usize>,
    descriptors: Vec<u8>,
    /// For each task, the number of its descriptor.
    tasks: Vec<u32>,
}

impl CopyBatch {
    /// The launches that do all `copies`: one, unless they use hundreds of buffers.
    pub fn plan(copies: &[BoxCopy], element_bytes: usize) -> Vec<CopyBatch> {
        let mut pieces = Vec::new();
        for copy in copies {
            copy.cut(MOST_ELEMENTS, &mut pieces);
        }
        let mut batches: Vec<CopyBatch> = Vec::new();
        for piece in pieces {
            if !batches.last().is_some_and(|last| last.has_room(&piece)) {
                batches.push(CopyBatch::default());
            }
            let last = batches.len() - 1;
            batches[last].push(&piece, element_bytes);
        }
        batches
    }

    /// What the device's memory must hold, at a multiple of 8 bytes.
    pub fn table(&self) -> Vec<u8> {
        let tasks = self.tasks.iter().flat_map(|task| task.to_le_bytes());
        self.descriptors.iter().copied().chain(tasks).collect()
    }

    /// The blocks to launch, along x.
    pub fn blocks(&self) -> u32 {
        (self.tasks.len() as u32).div_ceil(BLOCK_THREADS / WARP as u32)
    }

    /// The kernel's parameter, from the address of the table and of each buffer of the list.
    pub fn parameters(&self, table: u64, address: impl Fn(usize) -> u64) -> [u8; PARAMETER_BYTES] {
        let descriptors = (self.descriptors.len() / DESCRIPTOR_BYTES) as u64;
        let header = [table, descriptors | (self.tasks.len() as u64) << 32];
        let addresses = self.buffers.iter().map(|&buffer| address(buffer));
        let mut bytes = [0; PARAMETER_BYTES];
        for (place, word) in bytes.chunks_mut(8).zip(header.into_iter().chain(addresses)) {
            place.copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }

    fn has_room(&self, piece: &BoxCopy) -> bool {
        let is_new = |corner: &Strided| usize::from(!self.buffers.contains(&corner.buffer));
        self.buffers.len() + is_new(&piece.from) + is_new(&piece.to) <= MOST_BUFFERS
    }

    fn push(&mut self, piece: &BoxCopy, element_bytes: usize) {
        let number = (self.descriptors.len() / DESCRIPTOR_BYTES) as u32;
        for Strided { offset, pitch, .. } in [piece.from, piece.to] {
            for elements in [offset, pitch[0], pitch[1]] {
                let bytes = elements as u64 * element_bytes as u64;
                self.descriptors.extend(bytes.to_le_bytes());
            }
        }
        let [from, to] = [piece.from, piece.to].map(|corner| self.place_of(corner.buffer));
        let ([nx, ny, _], first_task) = (piece.size, self.tasks.len());
        for word in [from, to, nx, ny, piece.elements(), first_task] {
            self.descriptors.extend((word as u32).to_le_bytes());
        }
        let tasks = piece.elements().div_ceil(TASK_ELEMENTS);
        self.tasks.resize(first_task + tasks, number);
    }

    fn place_of(&mut self, buffer: usize) -> usize {
        let known = self.buffers.iter().position(|&known| known == buffer);
        known.unwrap_or_else(|| {
            self.buffers.push(buffer);
            self.buffers.len() - 1
        })
    }
}

/// The name of the kernel for elements of 2, 4 or 8 bytes.
pub fn entry(element_bytes: usize) -> String {
    format!("alfven_copy_b{}", 8 * element_bytes)
}

pub(super) fn kernel(element_bytes: usize) -> String {
    let (name, bits) = (entry(element_bytes), 8 * element_bytes);
    let warps = BLOCK_THREADS as usize / WARP;
    let sides = side("from", 0, 48) + &side("to", 24, 52);
    let each = || 0..ELEMENTS_PER_LANE;
    let loads: String = each().map(|nth| load(nth, element_bytes)).collect();
    let stores: String = each()
        .map(|nth| format!("    @%inside{nth} st.global.b{bits} [%target{nth}], %value{nth};\n"))
        .collect();
    format!(
        ".visible .entry {name}(.param .align 8 .b8 args[{PARAMETER_BYTES}])
.maxntid {BLOCK_THREADS}, 1, 1
{{
    .reg .pred %idle, %inside<{ELEMENTS_PER_LANE}>;
    .reg .b32 %thread, %task, %tasks, %word, %first, %count, %nx, %ny, %element, %x, %row, %y, %z;
    .reg .b64 %table, %descriptor, %addresses, %address, %offset, %wide_y, %wide_z;
    .reg .b64 %from, %from_row, %from_plane, %to, %to_row, %to_plane, %target<{ELEMENTS_PER_LANE}>;
    .reg .b{bits} %value<{ELEMENTS_PER_LANE}>;

    mov.u32 %thread, %tid.x;
    shr.u32 %task, %thread, 5;
    mov.u32 %word, %ctaid.x;
    mad.lo.u32 %task, %word, {warps}, %task;
    ld.param.u32 %tasks, [args+12];
    setp.ge.u32 %idle, %task, %tasks;
    @%idle ret;

    // The tasks follow the descriptors.
    ld.param.u64 %table, [args];
    ld.param.u32 %word, [args+8];
    mad.wide.u32 %address, %word, {DESCRIPTOR_BYTES}, %table;
    mad.wide.u32 %address, %task, 4, %address;
    ld.global.nc.u32 %word, [%address];
    mad.wide.u32 %descriptor, %word, {DESCRIPTOR_BYTES}, %table;
    mov.u64 %addresses, args;
{sides}    ld.global.nc.u32 %nx, [%descriptor+56];
    ld.global.nc.u32 %ny, [%descriptor+60];
    ld.global.nc.u32 %count, [%descriptor+64];
    ld.global.nc.u32 %word, [%descriptor+68];
    sub.u32 %task, %task, %word;
    and.b32 %first, %thread, 31;
    mad.lo.u32 %first, %task, {TASK_ELEMENTS}, %first;
{loads}
{stores}    ret;
}}
"
    )
}

/// Reads one corner from the descriptor, given where its offsets and its buffer's place are.
fn side(name: &str, offsets: usize, place: usize) -> String {
    let (row, plane) = (offsets + 8, offsets + 16);
    format!(
        "    ld.global.nc.u32 %word, [%descriptor+{place}];
    mad.wide.u32 %address, %word, 8, %addresses;
    ld.param.u64 %{name}, [%address+{HEADER_BYTES}];
    ld.global.nc.u64 %offset, [%descriptor+{offsets}];
    add.u64 %{name}, %{name}, %offset;
    ld.global.nc.u64 %{name}_row, [%descriptor+{row}];
    ld.global.nc.u64 %{name}_plane, [%descriptor+{plane}];
"
    )
}

/// Loads a lane's `nth` element, and finds where it goes.
fn load(nth: usize, element_bytes: usize) -> String {
    let (step, bits) = (nth * WARP, 8 * element_bytes);
    format!(
        "
    add.u32 %element, %first, {step};
    setp.lt.u32 %inside{nth}, %element, %count;
    div.u32 %row, %element, %nx;
    mul.lo.u32 %word, %row, %nx;
    sub.u32 %x, %element, %word;
    div.u32 %z, %row, %ny;
    mul.lo.u32 %word, %z, %ny;
    sub.u32 %y, %row, %word;
    cvt.u64.u32 %wide_y, %y;
    cvt.u64.u32 %wide_z, %z;
    mad.wide.u32 %address, %x, {element_bytes}, %from;
    mad.lo.u64 %address, %wide_y, %from_row, %address;
    mad.lo.u64 %address, %wide_z, %from_plane, %address;
    @%inside{nth} ld.global.b{bits} %value{nth}, [%address];
    mad.wide.u32 %address, %x, {element_bytes}, %to;
    mad.lo.u64 %address, %wide_y, %to_row, %address;
    mad.lo.u64 %target{nth}, %wide_z, %to_plane, %address;
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cube(side: usize) -> BoxCopy {
        let corner = |buffer, row| Strided {
            buffer,
            offset: 5,
            pitch: [row, row * side],
        };
        BoxCopy {
            from: corner(0, side + 6),
            to: corner(1, side),
            size: [side; 3],
        }
    }

    /// The offsets that are read and written, in order.
    fn moves(copy: &BoxCopy) -> impl Iterator<Item = [usize; 2]> {
        let [nx, ny, _] = copy.size;
        (0..copy.elements()).map(move |n| {
            [copy.from, copy.to].map(|at| {
                at.offset + n % nx + n / nx % ny * at.pitch[0] + n / nx / ny * at.pitch[1]
            })
        })
    }

    #[test]
    fn the_pieces_of_a_box_move_what_it_moves() {
        for limit in [1, 3, 20, 100] {
            let mut pieces = Vec::new();
            cube(7).cut(limit, &mut pieces);
            assert!(pieces.iter().all(|piece| piece.elements() <= limit));
            assert!(pieces.iter().flat_map(moves).eq(moves(&cube(7))));
        }
    }

    #[test]
    fn a_box_of_over_two_to_the_31_elements_is_one_launch_of_pieces() {
        let batches = CopyBatch::plan(&[cube(1300)], 8);
        assert_eq!(batches.len(), 1);
        let counts = batches[0].descriptors.chunks(DESCRIPTOR_BYTES);
        let counts = counts.map(|bytes| u32::from_le_bytes(bytes[64..68].try_into().unwrap()));
        assert_eq!(counts.map(u64::from).sum::<u64>(), 1300u64.pow(3));
    }
}
