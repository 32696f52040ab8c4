//! Routines as machine code, with the vertices of a row in vector lanes.
//!
//! ```text
//! body ─ order ─► steps ─ cut ─► passes ─ lower ─► vector code ─ allocate registers ─► x86-64 or Arm
//! ```
//!
//! Each stage takes time in proportion to the body. The code computes the rows that its [`KernelFrame`]
//! names, and holds no address. Mapping it, threads, blocking and periodic images are the runtime's.
//!
//! | Module | Job |
//! |---|---|
//! | `passes` | Orders the body, and cuts a long one into passes. |
//! | `lower`, `vector` | Turn each pass into vector code, which is the same for all processors. |
//! | `spread`, `prefetch` | Find which indexed accesses need no gather, and what to fetch early. |
//! | `registers` | Allocates the registers, and drives an `assembler`: `x86` or `neon`. |

mod assembler;
pub mod frame;
mod instruction_set;
mod lower;
mod neon;
mod passes;
mod prefetch;
mod registers;
mod spread;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use frame::{KernelFrame, RuntimeRequest};
pub use instruction_set::InstructionSet;
pub use spread::{Spread, entry_spreads};

use alfven_ir::{Layout, Routine};
use assembler::Assembler;

/// The machine code of a routine.
#[derive(Clone, Debug)]
pub struct MachineCode {
    /// The instructions, and nothing else.
    pub code: Vec<u8>,
    /// Where the function of each pass starts. Its one argument is the address of the frame.
    /// There is one pass, unless the body is long.
    pub passes: Vec<usize>,
    /// The vertices in a vector.
    pub lanes: usize,
    /// The bytes that one pass leaves for later ones, for each vector. So each pass must be given the same rows.
    pub held_bytes: usize,
    /// The memory that the code works in.
    pub frame: KernelFrame,
    /// The most vector registers that a pass uses.
    pub registers: usize,
    /// The most bytes that a pass spills for each vector, for want of registers.
    pub spilled_bytes: usize,
}

/// Compiles a routine for fields of one layout. There is no program for [`InstructionSet::Portable`].
pub fn compile(routine: &Routine, layout: &Layout, set: InstructionSet) -> Option<MachineCode> {
    let bytes = set.register_bytes();
    let lanes = bytes / routine.precision.bytes();
    let mut assembler: Box<dyn Assembler> = match set {
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx512 | InstructionSet::Avx2 => Box::new(x86::X86::new(bytes, lanes)),
        InstructionSet::Neon => Box::new(neon::Neon::new(lanes)),
        _ => return None,
    };
    let sequence = passes::PassSequence::new(routine);
    let mut frame = KernelFrame::new(routine, bytes);
    let lowered = lower::lower(routine, layout, &sequence, &mut frame);
    let held_bytes = sequence.held_registers * bytes;
    let (mut entries, mut registers, mut spilled_bytes, mut homes) = (Vec::new(), 0, 0, 0);
    for code in &lowered {
        entries.push(assembler.text().here());
        let usage = registers::assemble(code, &frame, held_bytes, &mut *assembler);
        registers = registers.max(usage.registers);
        spilled_bytes = spilled_bytes.max(usage.spilled_bytes - usage.steady_bytes);
        homes = homes.max(usage.spilled_bytes);
    }
    frame.reserve_spills(homes);
    let (code, passes) = assembler.finish(&entries);
    Some(MachineCode {
        code,
        passes,
        lanes,
        held_bytes,
        frame,
        registers,
        spilled_bytes,
    })
}
