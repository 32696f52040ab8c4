//! A simulator of the PTX that Alfven emits, for testing it without a GPU.
//!
//! It runs the actual text, bit for bit, and traps what a GPU would let pass in silence:
//!
//! - an access outside a buffer or outside shared memory, or a misaligned one;
//! - a read of a register that the thread has not written;
//! - two threads touching one word of shared memory, one of them writing, with no barrier between;
//! - an access to the target of a `cp.async` before its `wait_group`;
//! - a barrier or shuffle that some of its threads never reach, and a loop that never ends.
//!
//! Shared memory that nothing has written reads as a NaN. Blocks run one after another, and each
//! thread runs alone until it has to wait, so a race in global memory shows only as a wrong result.
//!
//! ```
//! use alfven_simulator::{Launch, Memory, Module};
//!
//! let module = Module::parse(
//!     ".visible .entry answer(.param .align 8 .b8 args[8]) {
//!         .reg .b64 %rd<1>;
//!         ld.param.u64 %rd0, [args];
//!         st.global.u32 [%rd0], 42;
//!         ret;
//!     }",
//! )?;
//! let mut memory = Memory::default();
//! let out = memory.alloc(vec![0; 4]);
//! let launch = Launch { grid: [1; 3], block: [1; 3], shared_bytes: 0, args: &out.to_le_bytes() };
//! module.run("answer", &launch, &mut memory)?;
//! assert_eq!(memory.bytes(out, 4)?, 42u32.to_le_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alu;
mod block;
mod decode;
mod instruction;
mod memory;
mod operands;
mod parse;
mod shared;
#[cfg(test)]
mod tests;
mod thread;

use instruction::Entry;
pub use memory::Memory;

/// A PTX module, decoded and ready to run.
#[derive(Debug)]
pub struct Module {
    entries: Vec<Entry>,
}

/// The shape and the arguments of one launch.
#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// The kernel's parameters, laid out as it declares them.
    pub args: &'a [u8],
}

/// The work that a launch did, summed over its threads.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    /// Instructions executed, those that a guard turned off included.
    pub instructions: u64,
    /// Bytes read from global memory, by loads and asynchronous copies.
    pub global_bytes_loaded: u64,
    /// Bytes stored to global memory.
    pub global_bytes_stored: u64,
    /// Bytes loaded from shared memory.
    pub shared_bytes_loaded: u64,
}

/// Why a module could not be read or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The text is not in the simulated subset of PTX.
    #[error("PTX line {line}: {reason}, in `{text}`")]
    Syntax {
        line: u32,
        text: String,
        reason: String,
    },
    /// The driver would refuse the launch.
    #[error("cannot launch `{entry}`: {reason}")]
    Launch { entry: String, reason: String },
    /// A thread did something undefined.
    #[error("`{entry}`, block {block:?}, thread {thread}, PTX line {line} `{text}`: {trap}")]
    Trap {
        entry: String,
        block: [u32; 3],
        thread: u32,
        line: u32,
        text: String,
        trap: Trap,
    },
}

/// Undefined behaviour of one thread. Threads are numbered within their block, x fastest.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Trap {
    #[error("{bytes} bytes at offset {offset} are outside {space} of {size} bytes")]
    OutOfBounds {
        space: &'static str,
        offset: i64,
        bytes: usize,
        size: usize,
    },
    #[error("address {0:#x} is in no buffer")]
    Unmapped(u64),
    #[error("address {address:#x} is not a multiple of {bytes}")]
    Misaligned { address: u64, bytes: usize },
    #[error("register number {0}, counted in order of first mention, is read before it is written")]
    Uninitialised(u32),
    #[error("no barrier since thread {other} {action} shared address {address}")]
    Race {
        address: usize,
        other: u16,
        action: &'static str,
    },
    #[error("thread {other} has not waited for its cp.async to shared address {address}")]
    CopyInFlight { address: usize, other: u16 },
    #[error("it waits for threads that never come")]
    Deadlock,
    #[error("it has run for too long")]
    Runaway,
    #[error("it executed `trap`")]
    Requested,
}

impl Module {
    /// Reads the text of a module.
    pub fn parse(text: &str) -> Result<Self, Error> {
        parse::entries(text).map(|entries| Self { entries })
    }

    /// The names of the module's kernels.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Runs the kernel `name` to its end.
    pub fn run(&self, name: &str, launch: &Launch, memory: &mut Memory) -> Result<Counts, Error> {
        let refuse = |reason| Error::Launch {
            entry: name.to_owned(),
            reason,
        };
        let entry = self.entries.iter().find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| refuse("the module has no such kernel".into()))?;
        check_launch(entry, launch).map_err(refuse)?;
        block::run_grid(entry, launch, memory)
    }
}

/// The limits are those of the most generous card, sm_90.
fn check_launch(entry: &Entry, launch: &Launch) -> Result<(), String> {
    const MAX_SHARED_BYTES: u32 = 227 << 10;
    let Launch {
        grid,
        block,
        shared_bytes,
        args,
    } = *launch;
    let threads: u64 = block.iter().map(|&n| u64::from(n)).product();
    if threads == 0 || threads > u64::from(entry.max_threads) || block[2] > 64 {
        Err(format!(
            "a block of {block:?} threads, where the most is {}",
            entry.max_threads
        ))
    } else if grid.contains(&0) || grid[1] > 65535 || grid[2] > 65535 {
        Err(format!("a grid of {grid:?} blocks"))
    } else if shared_bytes + entry.static_shared_bytes > MAX_SHARED_BYTES {
        Err(format!("{shared_bytes} bytes of shared memory"))
    } else if args.len() != entry.param_bytes as usize {
        Err(format!(
            "{} bytes of arguments for {} of parameters",
            args.len(),
            entry.param_bytes
        ))
    } else {
        Ok(())
    }
}
