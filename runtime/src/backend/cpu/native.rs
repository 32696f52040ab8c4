//! Calls machine code, and serves its requests. [`alfven_codegen::cpu::frame`] says how the two talk.

use super::executable::Executable;
use super::outbox::Outbox;
use super::pool::Pool;
use super::tiles::Rows;
use crate::backend::{Launch, host};
use crate::{Error, Result};
use alfven_codegen::cpu::{self, InstructionSet, MachineCode, RuntimeRequest, frame};
use alfven_ir::{Geometry, Layout, Op, Routine, Scalar, Side, Value, arithmetic};
use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

/// Passes take turns when they hold about this much, which stays in the caches.
const HELD_BYTES: usize = 48 << 10;
/// A shorter turn would not repay decoding the pass.
const SHORTEST_TURN: usize = 16;

/// Declares the functions through which kernels and the runtime call each other.
macro_rules! functions {
    ($convention:literal) => {
        type Pass = unsafe extern $convention fn(frame: *mut u64);

        /// # Safety
        /// The caller must be the one whose kernel is calling.
        unsafe extern $convention fn serve(caller: *mut Caller, request: usize) {
            // SAFETY: the caller waits for its kernel, and holds no reference to itself meanwhile.
            unsafe { (*caller).worker.serve(request, (*caller).outbox) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
functions!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
functions!("C");

/// A routine's code, ready to run.
pub struct NativeKernel {
    /// Without its instructions, which are in the executable.
    pub program: MachineCode,
    executable: Arc<Executable>,
    piece: usize,
}

/// Fails if the system does not let a program run code that it has written, as SELinux may not.
pub fn require_permission() -> Result<()> {
    Executable::new(&[]).map(drop).map_err(|cause| {
        Error::Unavailable(format!(
            "this system does not let Alfven run the code that it writes: {cause} (with ALFVEN_CPU_VECTORS=portable, all cores interpret the kernels)"
        ))
    })
}

/// The kernel of each routine, for its layout. There are none if the set is the interpreter's.
pub fn compile(
    pool: &Pool,
    routines: &[(Arc<Routine>, Geometry)],
    set: InstructionSet,
) -> Result<Vec<NativeKernel>> {
    assert!(set.is_available());
    let programs: Vec<OnceLock<_>> = routines.iter().map(|_| OnceLock::new()).collect();
    pool.run(routines.len(), |jobs| {
        for job in jobs {
            let (routine, geometry) = &routines[job];
            programs[job].get_or_init(|| cpu::compile(routine, &geometry.layout, set));
        }
    });
    let programs = programs.into_iter().filter_map(OnceLock::into_inner);
    let programs: Vec<MachineCode> = programs.flatten().collect();
    if programs.is_empty() {
        return Ok(Vec::new());
    }
    let pieces: Vec<&[u8]> = programs.iter().map(|program| &program.code[..]).collect();
    let executable = Executable::new(&pieces)
        .map_err(|cause| Error::Backend(format!("cannot map the code of CPU kernels: {cause}")))?;
    let executable = Arc::new(executable);
    let kernel = |(piece, program)| NativeKernel {
        program: MachineCode {
            code: Vec::new(),
            ..program
        },
        executable: executable.clone(),
        piece,
    };
    Ok(programs.into_iter().enumerate().map(kernel).collect())
}

thread_local! {
    /// The memory of this thread's earlier frames.
    static SPARE_FRAMES: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// The words of a frame that one launch sets, each with its position.
pub type FrameWords = Vec<(usize, u64)>;

impl NativeKernel {
    pub fn arguments(&self, routine: &Routine, layout: &Layout, launch: &Launch) -> FrameWords {
        let (places, mut words) = (&self.program.frame, Vec::new());
        for (field, sides) in launch.fields.iter().enumerate() {
            let origin = (layout.origin * routine.footprint.fields[field].element.bytes()) as u64;
            words.extend([Side::In, Side::Out].map(|side| {
                let buffer = address(host::pointer(sides[side as usize]));
                (places.origin(field, side), buffer + origin)
            }));
        }
        let slots = launch.slots.iter().enumerate();
        words.extend(slots.map(|(slot, value)| (places.slot(slot), value.bits())));
        for (array, sides) in launch.arrays.iter().enumerate() {
            let [input, output] = sides.map(|side| address(host::pointer(side)));
            let length = sides[0].len() / routine.footprint.arrays[array].element.bytes();
            let length = length.min(i32::MAX as usize) as u64;
            words.extend(places.array(array).into_iter().zip([input, output, length]));
        }
        words
    }
}

/// A kernel at work on one thread, for any number of launches.
pub struct Worker<'a> {
    kernel: &'a NativeKernel,
    routine: &'a Routine,
    layout: &'a Layout,
    memory: Vec<u64>,
    /// Where the frame starts in that.
    start: usize,
    /// How many vectors each pass takes before the next does.
    turn: usize,
    /// The words from the start of the frame to the local memory. The held values lie between.
    locals: usize,
}

/// Who serves the requests of a kernel.
struct Caller<'a, 'b, 'c> {
    worker: &'a mut Worker<'b>,
    outbox: &'a mut Outbox<'c>,
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        SPARE_FRAMES.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.memory)));
    }
}

impl<'a> Worker<'a> {
    pub fn new(kernel: &'a NativeKernel, routine: &'a Routine, layout: &'a Layout) -> Self {
        let (places, held_bytes) = (&kernel.program.frame, kernel.program.held_bytes);
        let turn = (HELD_BYTES / held_bytes.max(1)).max(SHORTEST_TURN);
        let mut memory = SPARE_FRAMES.with_borrow_mut(Vec::pop).unwrap_or_default();
        let local_bytes = routine.footprint.local_bytes * kernel.program.lanes;
        let locals = places.words + turn * held_bytes / 8;
        memory.resize(memory.len().max(8 + locals + local_bytes / 8), 0);
        let start = memory.as_ptr().addr().wrapping_neg() % 64 / 8;
        let words = &mut memory[start..];
        words[..places.image.len()].copy_from_slice(&places.image);
        words[frame::SERVE] = address(serve as *const ());
        words[frame::ROW_BYTES] = (layout.pitch[1] * routine.precision.bytes()) as u64;
        Worker {
            kernel,
            routine,
            layout,
            memory,
            start,
            turn,
            locals,
        }
    }

    /// Computes some rows of a launch.
    ///
    /// # Safety
    /// The kernel must be the routine's, for this layout. The arguments and the outbox must be those of a launch
    /// that fits the routine and whose buffers are alive, and the rows must be in its region and be this thread's.
    pub unsafe fn compute(&mut self, arguments: &FrameWords, outbox: &mut Outbox, rows: Rows) {
        let (program, words) = (&self.kernel.program, &mut self.memory[self.start..]);
        arguments.iter().for_each(|&(at, word)| words[at] = word);
        for (reduction, ([high, low], entries)) in outbox.tallies().enumerate() {
            let tally = [address(high), address(low), entries as u64];
            (program.frame.tally(reduction).into_iter().zip(tally))
                .for_each(|(at, word)| words[at] = word);
        }
        let height = (rows.y[1] - rows.y[0]) as u64;
        words[frame::STRIP_END] = rows.y[1] as u64;
        words[frame::STRIP_BACK] = (height * words[frame::ROW_BYTES]).wrapping_neg();
        if let [only] = program.passes[..] {
            // SAFETY: the caller vouches for the rows, and a single pass holds nothing.
            return unsafe { self.call(only, outbox, rows) };
        }
        let vectors = ((rows.x[1] - rows.x[0]) as usize).div_ceil(program.lanes);
        let [columns, lines] = [self.turn * program.lanes, (self.turn / vectors).max(1)];
        let pieces = |[start, end]: [i32; 2], size: usize| {
            let starts = (start..end).step_by(size);
            starts.map(move |first| [first, first + (size as i32).min(end - first)])
        };
        for y in pieces(rows.y, lines) {
            for x in pieces(rows.x, columns) {
                for &pass in &program.passes {
                    // SAFETY: the caller vouches for the rows, and the frame holds a turn's values.
                    unsafe { self.call(pass, outbox, Rows { x, y, ..rows }) };
                }
            }
        }
    }

    /// # Safety
    /// As for [`Worker::compute`], and the rows must not be empty or exceed a turn.
    unsafe fn call(&mut self, pass: usize, outbox: &mut Outbox, Rows { x, y, z }: Rows) {
        let (kernel, pitch, start) = (self.kernel, self.layout.pitch, self.start);
        let first = x[0] as usize + y[0] as usize * pitch[1] + z as usize * pitch[2];
        let words = &mut self.memory[start..];
        words[frame::OFFSET] = (first * self.routine.precision.bytes()) as u64;
        [words[frame::WIDTH], words[frame::X_END]] = [(x[1] - x[0]) as u64, x[1] as u64];
        [words[frame::Y], words[frame::Y_END]] = [y[0] as u64, y[1] as u64];
        words[frame::Z] = z as u64;
        let locals = self.locals;
        let mut caller = Caller {
            worker: self,
            outbox,
        };
        let caller = &raw mut caller;
        // SAFETY: the frame is in the worker's memory, and is whole once its addresses are in place.
        // The code is a pass of this kernel, and is mapped as long as that lives. A vector that
        // overhangs a row reads the layout's margin.
        unsafe {
            let words = (*caller).worker.memory.as_mut_ptr().add(start);
            *words.add(frame::CONTEXT) = address(caller);
            *words.add(frame::ZEROS_ADDRESS) = address(words.add(frame::ZEROS));
            *words.add(frame::SINK_ADDRESS) = address(words.add(frame::SINK));
            *words.add(frame::HELD_ADDRESS) = address(words.add(kernel.program.frame.words));
            *words.add(frame::LOCALS_ADDRESS) = address(words.add(locals));
            let code = kernel.executable.start(kernel.piece).add(pass);
            std::mem::transmute::<*const u8, Pass>(code)(words);
        }
    }

    fn serve(&mut self, request: usize, outbox: &mut Outbox) {
        let (program, body) = (&self.kernel.program, &self.routine.body);
        let (places, words) = (&program.frame, &mut self.memory[self.start..]);
        for lane in 0..program.lanes {
            let letter = |letter: usize| words[places.letter(letter) + lane];
            match places.requests[request] {
                RuntimeRequest::Divide(op) => {
                    let [a, b] = [0, 1].map(|operand| Scalar::from(letter(operand) as i64));
                    words[places.letter(0) + lane] = arithmetic::binary(op, a, b).bits();
                }
                _ if letter(0) == 0 => {}
                RuntimeRequest::Reduce { reduction, values } => {
                    for value in (2..2 + values).map(letter) {
                        outbox.reduce(reduction, letter(1) as i32, value);
                    }
                }
                RuntimeRequest::Print(print) => {
                    let Op::Print {
                        format, arguments, ..
                    } = &body[print].op
                    else {
                        unreachable!("a request names a print")
                    };
                    let scalar =
                        |(&value, n): (&Value, _)| Scalar::from_bits(body[value].ty, letter(n));
                    let scalars: Vec<Scalar> = arguments.iter().zip(2..).map(scalar).collect();
                    let vertex = [letter(1), words[frame::Y], words[frame::Z]];
                    outbox.print(vertex.map(|index| index as i32), format, &scalars);
                }
            }
        }
    }
}
