//! Ranks as MPI processes. MPI's default handler makes its own errors end the job.

use super::fabric::{Combine, Fabric, Flow, Ticket, Transfer};
use crate::{Error, Result};
use mpi::collective::{CommunicatorCollectives, Root, SystemOperation};
use mpi::datatype::Equivalence;
use mpi::environment::is_finalized;
use mpi::raw::AsRaw;
use mpi::topology::{Color, Communicator, SimpleCommunicator};
use mpi::{Threading, ffi};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::{Arc, Once, OnceLock};

struct MpiGroup(ManuallyDrop<SimpleCommunicator>);

// SAFETY: the handle is a plain name. We start MPI with full thread support where it has that, and
// `Communicator::from_mpi` tells a program that starts MPI itself to keep to the level it chose.
unsafe impl Send for MpiGroup {}
// SAFETY: as above.
unsafe impl Sync for MpiGroup {}

/// All processes of the job. Starts MPI, unless the program has done so.
pub(super) fn world() -> Result<super::Communicator> {
    static WORLD: OnceLock<Option<super::Communicator>> = OnceLock::new();
    if is_finalized() {
        return Err(Error::Unavailable("MPI has already been finalized".into()));
    }
    let start = || {
        if let Some((universe, granted)) = mpi::initialize_with_threading(Threading::Multiple) {
            // Dropping it on the way out of a failure would wait for ranks that wait for us.
            std::mem::forget(universe);
            finalize_at_exit();
            if granted == Threading::Single {
                return None;
            }
        }
        Some(adopt(&SimpleCommunicator::world()))
    };
    WORLD.get_or_init(start).clone().ok_or_else(|| {
        Error::Unavailable(
            "this MPI library allows no threads: use one that has MPI_THREAD_FUNNELED".into(),
        )
    })
}

/// A copy of the caller's communicator, so that our messages never meet theirs.
pub(super) fn adopt(communicator: &impl Communicator) -> super::Communicator {
    abort_on_panic();
    let group = MpiGroup(ManuallyDrop::new(communicator.duplicate()));
    let ranks = super::Communicator::over(Arc::new(group));
    ranks.clone().seated().unwrap_or(ranks)
}

fn abort_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            if !is_finalized() {
                SimpleCommunicator::world().abort(101);
            }
        }));
    });
}

/// A process that exits without finalizing makes the launcher end the job, as a failure should.
extern "C" fn finalize_on_success(status: c_int, _: *mut c_void) {
    if status == 0 && !is_finalized() {
        // SAFETY: MPI is running, and the program has ended.
        unsafe { ffi::MPI_Finalize() };
    }
}

#[cfg(target_env = "gnu")]
fn finalize_at_exit() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the handler lives as long as the program and ignores its argument.
    unsafe { on_exit(finalize_on_success, std::ptr::null_mut()) };
}

/// Only glibc tells a handler the exit status; elsewhere only `run_ranks` knows of a failure.
#[cfg(not(target_env = "gnu"))]
fn finalize_at_exit() {
    extern "C" fn handler() {
        finalize_on_success(super::launch::has_failed().into(), std::ptr::null_mut());
    }
    // SAFETY: the handler lives as long as the program.
    unsafe { libc::atexit(handler) };
}

/// A request is a pointer in Open MPI and an integer in MPICH.
#[repr(C)]
union Handle {
    ticket: Ticket,
    request: ffi::MPI_Request,
}

const _: () = assert!(size_of::<Handle>() == size_of::<Ticket>());

impl Fabric for MpiGroup {
    fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    fn size(&self) -> usize {
        self.0.size() as usize
    }

    unsafe fn post(&self, transfer: Transfer) -> Ticket {
        if is_finalized() {
            // A simulation that outlives MPI says goodbye to nobody.
            return 0;
        }
        let (address, count) = (transfer.address as *mut c_void, transfer.bytes as c_int);
        let (peer, tag) = (transfer.peer as c_int, c_int::from(transfer.tag));
        let (byte, group) = (u8::equivalent_datatype().as_raw(), self.0.as_raw());
        let mut handle = Handle { ticket: 0 };
        // SAFETY: the caller vouches for the memory, and every byte of the handle is set.
        unsafe {
            let request = &raw mut handle.request;
            match transfer.flow {
                Flow::Send => ffi::MPI_Isend(address, count, byte, peer, tag, group, request),
                Flow::Receive => ffi::MPI_Irecv(address, count, byte, peer, tag, group, request),
            };
            handle.ticket
        }
    }

    fn poll(&self, transfer: &Transfer, ticket: Ticket) -> Result<Option<usize>> {
        if is_finalized() {
            return Err(Error::Communication(
                "MPI was finalized with a message in flight".into(),
            ));
        }
        let (mut handle, mut status) = (Handle { ticket }, MaybeUninit::uninit());
        let (mut done, mut length) = (0, transfer.bytes as c_int);
        // SAFETY: the ticket is an unspent request, and a completed receive sets the status.
        unsafe {
            ffi::MPI_Test(&raw mut handle.request, &mut done, status.as_mut_ptr());
            if done != 0 && transfer.flow == Flow::Receive {
                let byte = u8::equivalent_datatype().as_raw();
                ffi::MPI_Get_count(status.as_ptr(), byte, &mut length);
            }
        }
        Ok((done != 0).then_some(length as usize))
    }

    fn withdraw(&self, transfer: &Transfer, ticket: Ticket) -> bool {
        if is_finalized() {
            return true;
        }
        let (mut handle, mut done) = (Handle { ticket }, 0);
        // SAFETY: the ticket is an unspent request, and is freed only if testing did not free it.
        unsafe {
            if transfer.flow == Flow::Receive {
                ffi::MPI_Cancel(&raw mut handle.request);
            }
            ffi::MPI_Test(&raw mut handle.request, &mut done, ffi::RSMPI_STATUS_IGNORE);
            if done == 0 {
                ffi::MPI_Request_free(&raw mut handle.request);
            }
        }
        done != 0 || transfer.bytes == 0
    }

    fn all_reduce(&self, words: &mut [u64], combine: Combine) -> Result<()> {
        thread_local! {
            /// The crate has no reduction in place. Kept, so that a step allocates nothing.
            static OWN: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) };
        }
        // Some libraries compare unsigned words as signed. With the top bit flipped, signed is right.
        let (operation, flip) = match combine {
            Combine::Add => (SystemOperation::sum(), 0),
            Combine::Max => (SystemOperation::max(), i64::MIN),
        };
        let words: &mut [i64] = bytemuck::cast_slice_mut(words);
        OWN.with_borrow_mut(|own| {
            own.clear();
            own.extend(words.iter().map(|word| word ^ flip));
            self.0.all_reduce_into(&own[..], &mut *words, operation);
        });
        words.iter_mut().for_each(|word| *word ^= flip);
        Ok(())
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        self.0.process_at_rank(root as c_int).broadcast_into(bytes);
        Ok(())
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        self.0.all_gather_into(own, all);
        Ok(())
    }

    fn split(&self, colour: u32, key: u32) -> Result<Arc<dyn Fabric>> {
        let group = self
            .0
            .split_by_color_with_key(Color::with_value(colour as c_int), key as c_int);
        let group =
            group.ok_or_else(|| Error::Communication("MPI could not split the ranks".into()))?;
        Ok(Arc::new(Self(ManuallyDrop::new(group))))
    }

    fn first_on_node(&self) -> Result<usize> {
        let mut first = self.0.rank();
        self.0
            .split_shared(first)
            .process_at_rank(0)
            .broadcast_into(&mut first);
        Ok(first as usize)
    }

    fn is_one_process(&self) -> bool {
        self.size() == 1
    }

    fn takes_device_memory(&self) -> bool {
        if std::env::var_os("MPICH_GPU_SUPPORT_ENABLED").is_some_and(|value| value == "1") {
            return true;
        }
        // SAFETY: Open MPI and MPICH both declare this extension as `int (void)`.
        unsafe {
            let query = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
            let query = std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> c_int>>(query);
            query.is_some_and(|query| query() == 1)
        }
    }

    fn raw_mpi(&self) -> Option<ffi::MPI_Comm> {
        Some(self.0.as_raw())
    }
}

impl Drop for MpiGroup {
    fn drop(&mut self) {
        if !is_finalized() {
            // SAFETY: the communicator is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}
