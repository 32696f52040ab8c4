//! The [`Backend`] trait, which is all that the rest of the runtime knows of a device, and its implementations: `cuda`,
//! [`cpu`], and the interpreter in [`mod@reference`].
//!
//! Work is queued on a stream, and runs in that stream's order. The interpreter does it at once.

mod buffer;
pub mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub mod host;
mod open;
pub mod reference;
mod work;

pub use alfven_codegen::{BoxCopy, Strided};
pub use alfven_step::{Fusing, Periodic, Target};
pub use buffer::{Buffer, Memory};
pub use open::{Device, Request, check_schedule, open};
pub(crate) use work::recycled;
pub use work::{Conclusion, Launch};

use crate::Result;
use alfven_ir::{Geometry, Routine};
use std::sync::Arc;

/// A queue of work. Every back end starts with [`Stream::MAIN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Stream {
    pub const MAIN: Stream = Stream(0);
}

/// A point in a stream that can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event(pub usize);

/// A routine that is ready to launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Prepared(pub usize);

/// A list of box copies that is ready to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyList(pub usize);

/// How a routine is run, for `alfven bench`.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The schedule with its sizes.
    pub schedule: String,
    /// Why that one.
    pub reason: String,
    /// How many of its launches the back end does as one.
    pub fused_calls: u32,
    pub registers: Option<u32>,
    pub spilled_bytes: Option<u32>,
}

/// A device. One thread drives it. The provided methods are those of a device that does its work at once,
/// and one whose memory is the host's gets the rest from [`crate::on_host_memory`].
pub trait Backend: Send {
    /// What the device is.
    fn report(&self) -> Result<crate::DeviceReport>;

    /// Memory full of zeros, on the device.
    fn allocate(&mut self, bytes: usize) -> Result<Buffer>;

    /// Memory full of zeros that both the host and the device can reach; page-locked for a GPU.
    fn allocate_staging(&mut self, bytes: usize) -> Result<Buffer>;

    /// Fills a buffer. `data` is free again on return.
    fn upload(&mut self, stream: Stream, data: &[u8], to: &Buffer) -> Result<()>;

    /// Reads a buffer, after waiting for the stream.
    fn download(&mut self, stream: Stream, from: &Buffer, data: &mut [u8]) -> Result<()>;

    /// Copies between two buffers of one length that do not overlap.
    fn copy(&mut self, stream: Stream, from: &Buffer, to: &Buffer) -> Result<()>;

    /// Prepares copies of elements of 2, 4 or 8 bytes, to be run many times.
    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList>;

    /// Runs a list in one launch, on the buffers that its copies number.
    fn run_copies(&mut self, stream: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()>;

    /// Frees a list.
    fn release_copies(&mut self, list: CopyList);

    /// Describes it to the planner: what it can do, and what is slow on it. The caller fills in how much memory is
    /// free.
    fn target(&self) -> Target;

    /// With `true`, the launches of a plan follow, and may be held back in order to be replayed or fused with those
    /// around them. With `false`, all that is held back is queued. Any other work on a stream does that too.
    fn hold_launches(&mut self, _holds: bool) -> Result<()> {
        Ok(())
    }

    /// How many times it has queued launches that it held back as one graph.
    fn replays(&self) -> u64 {
        0
    }

    /// The seconds that it expects a routine to take on the whole subdomain, if it can run it. Only a back end
    /// that [fuses](Target::fusing) is asked.
    fn estimate(&self, _routine: &Routine, _geometry: &Geometry) -> Option<f64> {
        None
    }

    /// Compiles routines. Give it many at once, so that it can use all cores.
    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>>;

    /// Runs a routine. A back end may tune itself on these launches.
    fn launch(&mut self, stream: Stream, routine: Prepared, launch: &Launch) -> Result<()>;

    /// The size of a routine's tiles. They begin at multiples of it, counted from the start of the interior.
    fn tile(&self, _routine: Prepared) -> [i32; 3] {
        [1; 3]
    }

    /// Whether launches have tried schedules since this was last asked.
    fn is_tuning(&self) -> bool {
        false
    }

    /// How a routine is being run.
    fn describe(&self, routine: Prepared) -> Description;

    /// Turns accumulators into the results of their reductions, on the device and in this order.
    fn conclude(&mut self, stream: Stream, conclusions: &[Conclusion]) -> Result<()>;

    /// Another stream. An urgent one has the highest priority.
    fn create_stream(&mut self, _urgent: bool) -> Result<Stream> {
        Ok(Stream::MAIN)
    }

    /// An event that counts as reached until it is recorded.
    fn create_event(&mut self) -> Result<Event> {
        Ok(Event(0))
    }

    /// Puts the event at the present end of the stream.
    fn record(&mut self, _stream: Stream, _event: Event) -> Result<()> {
        Ok(())
    }

    /// Makes the stream's later work wait for the event's latest record.
    fn wait_for(&mut self, _stream: Stream, _event: Event) -> Result<()> {
        Ok(())
    }

    /// Whether the event's latest record has been reached. It does not block.
    fn has_reached(&mut self, _event: Event) -> Result<bool> {
        Ok(true)
    }

    /// Blocks until one stream, or every stream, is idle.
    fn synchronize(&mut self, _stream: Option<Stream>) -> Result<()> {
        Ok(())
    }

    /// Blocks until the device is idle, also of the work of other libraries in this process.
    fn wait_for_others(&mut self) -> Result<()> {
        Ok(())
    }

    /// For a GPU, its number among those that the process sees.
    fn ordinal(&self) -> Option<u32> {
        None
    }

    /// How to share device memory and events with other processes. A host back end has no need:
    /// its buffers may be any memory that the host maps.
    fn sharing(&mut self) -> Option<&mut dyn Sharing> {
        None
    }
}

/// The opaque bytes by which another process opens a buffer or an event.
pub type SharedHandle = Vec<u8>;

/// Device memory and events across the processes of a node.
pub trait Sharing {
    /// Device memory full of zeros that others can open. It must outlive their buffers.
    fn allocate_shared(&mut self, bytes: usize) -> Result<(Buffer, SharedHandle)>;

    /// Maps another process's buffer until the result is dropped.
    fn open_buffer(&mut self, handle: &[u8], bytes: usize) -> Result<Buffer>;

    /// An event that others can open. It must outlive their use of it.
    fn create_shared_event(&mut self) -> Result<(Event, SharedHandle)>;

    /// Opens an event of another back end, in this process or another, to wait for it.
    fn open_event(&mut self, handle: &[u8]) -> Result<Event>;

    /// Lets this device reach the memory of another device that this process drives.
    fn reach_peer(&mut self, uuid: [u8; 16]) -> Result<()>;

    /// Keeps the device open until the process ends, for an MPI library that has handles of its own on it.
    fn keep_open(&mut self) -> Result<()> {
        Ok(())
    }
}
