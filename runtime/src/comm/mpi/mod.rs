//! Ranks as MPI processes. MPI's default handler makes its own errors end the job.
//!
//! Every call takes its [turn](turns). Collective operations are started and then polled, so that no thread
//! keeps the turn while it waits for a rank whose own turn another thread has.

mod gpus;
mod start;
mod turns;

pub(super) use start::abort_on_panic;

use super::fabric::{Combine, Fabric, Flow, GpuAwareness, MessageEnd, TransferTicket, wait_until};
use super::{Communicator, Seat};
use crate::{Error, Result};
use mpi::collective::SystemOperation;
use mpi::environment::is_finalized;
use mpi::raw::AsRaw;
use mpi::topology::{Color, Communicator as _, SimpleCommunicator};
use mpi::{Threading, ffi};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub(crate) struct MpiGroup {
    communicator: ManuallyDrop<SimpleCommunicator>,
    rank: usize,
    size: usize,
    /// Whether the program leaves MPI to us. If not, our lock does not hold back its own calls.
    is_ours: bool,
}

// SAFETY: the handle is a plain name, and each use of it takes a turn, which keeps to MPI's thread level.
unsafe impl Send for MpiGroup {}
// SAFETY: as above.
unsafe impl Sync for MpiGroup {}

/// All processes of the job. Starts MPI, unless the program has done so.
pub(super) fn world() -> Result<Communicator> {
    static WORLD: Mutex<Option<Communicator>> = Mutex::new(None);
    if is_finalized() {
        return Err(Error::Unavailable("MPI has already been finalized".into()));
    }
    let mut known = WORLD.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(world) = &*known {
        return Ok(world.clone());
    }
    let is_ours = start::unless_running()?;
    let world = copy_of(&SimpleCommunicator::world(), is_ours)?.seated()?;
    Ok(known.insert(world).clone())
}

/// The ranks of a communicator of the program's.
pub(super) fn adopt(communicator: &impl mpi::topology::Communicator) -> Result<Communicator> {
    let mut ranks = copy_of(communicator, false)?.seated()?;
    let _turn = turns::take()?;
    if communicator.size() < SimpleCommunicator::world().size() {
        // The rest of the job cannot be asked, but the launcher knows of it.
        ranks.seat.number = ranks.seat.number.max(Seat::of_lone_process().number);
    }
    Ok(ranks)
}

/// The same, by Fortran's name for it.
pub(super) fn adopt_handle(handle: i32) -> Result<Communicator> {
    use mpi::raw::FromRaw;
    if !mpi::environment::is_initialized() {
        return Err(Error::Unavailable(
            "MPI has not been started, or the program uses another MPI library than Alfven was built with".into(),
        ));
    }
    let turn = turns::take()?;
    // SAFETY: MPI is running and we have the turn. The copy is new, ours to free, and of one group.
    let own = unsafe {
        let (theirs, mut joins_groups) = (ffi::RSMPI_Comm_f2c(handle), 0);
        if theirs != ffi::RSMPI_COMM_NULL {
            ffi::MPI_Comm_test_inter(theirs, &mut joins_groups);
        }
        if theirs == ffi::RSMPI_COMM_NULL || joins_groups != 0 {
            return Err(Error::Invalid(
                "the MPI communicator is null, or joins two groups".into(),
            ));
        }
        let mut copy = ffi::RSMPI_COMM_NULL;
        ffi::MPI_Comm_dup(theirs, &mut copy);
        MpiGroup::new(SimpleCommunicator::from_raw(copy), false)
    };
    drop(turn);
    adopt(&*own.communicator)
}

/// A copy, so that our messages never meet the program's.
fn copy_of(communicator: &impl mpi::topology::Communicator, is_ours: bool) -> Result<Communicator> {
    let _turn = turns::take()?;
    let group = MpiGroup::new(communicator.duplicate(), is_ours);
    Ok(Communicator::over(Arc::new(group)))
}

/// A request is a pointer in Open MPI and an integer in MPICH. In neither is it zero.
#[repr(C)]
union RequestHandle {
    ticket: TransferTicket,
    request: ffi::MPI_Request,
}

const _: () = assert!(size_of::<RequestHandle>() == size_of::<TransferTicket>());

/// The ticket of a transfer that got no turn, such as the goodbye of a simulation that outlives MPI.
const NOT_POSTED: TransferTicket = 0;

impl MpiGroup {
    /// The caller has the turn.
    fn new(communicator: SimpleCommunicator, is_ours: bool) -> Self {
        MpiGroup {
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            communicator: ManuallyDrop::new(communicator),
            is_ours,
        }
    }

    /// Whether a thread of ours may call MPI while the program goes on.
    pub fn allows_background(&self) -> bool {
        let level = *turns::LEVEL;
        level == Threading::Multiple || (level == Threading::Serialized && self.is_ours)
    }

    /// Makes a collective call that has no form to poll. Collective.
    ///
    /// It keeps the turn while it waits. If two threads made such calls at once, and got their turns in
    /// another order on each rank, they would wait for ever. So the ranks first settle whose call is next.
    pub fn blocking<T>(&self, call: impl FnOnce(&SimpleCommunicator) -> T) -> Result<T> {
        // No rank asks for leave before all have come.
        self.all_reduce(&mut [0], Combine::Max)?;
        loop {
            let leave = turns::try_to_block();
            let mut is_refused = [leave.is_none().into()];
            self.all_reduce(&mut is_refused, Combine::Max)?;
            if is_refused == [0] {
                let _turn = turns::take()?;
                return Ok(call(&self.communicator));
            }
            drop(leave);
            // At random, so that two threads do not keep refusing each other.
            let pause = RandomState::new().hash_one(self.rank) % 1000;
            std::thread::sleep(Duration::from_micros(pause));
        }
    }

    /// Starts a collective operation, and waits for it. `start` must set the request that it is given.
    fn collective(&self, start: impl FnOnce(ffi::MPI_Comm, *mut ffi::MPI_Request)) -> Result<()> {
        let mut handle = RequestHandle { ticket: NOT_POSTED };
        turns::take().map(|_turn| start(self.communicator.as_raw(), &raw mut handle.request))?;
        let mut is_done = || {
            // This thread got a turn just now, so only the end of MPI, and of the request, can refuse one.
            let (_turn, mut done) = (turns::take()?, 0);
            // SAFETY: the request is unspent.
            unsafe { ffi::MPI_Test(&raw mut handle.request, &mut done, ffi::RSMPI_STATUS_IGNORE) };
            Ok(done != 0)
        };
        if !turns::is_main_thread() {
            return wait_until(is_done);
        }
        // Each rank that slept would delay one round of the operation, and so the step.
        while !is_done()? {
            std::thread::yield_now();
        }
        Ok(())
    }
}

impl Fabric for MpiGroup {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    unsafe fn post(&self, transfer: MessageEnd) -> TransferTicket {
        let Ok(_turn) = turns::take() else {
            return NOT_POSTED;
        };
        let (address, count) = (transfer.address as *mut c_void, transfer.bytes as c_int);
        let (peer, tag) = (transfer.peer as c_int, c_int::from(transfer.tag));
        let mut handle = RequestHandle { ticket: NOT_POSTED };
        // SAFETY: the caller vouches for the memory, and every byte of the handle is set.
        unsafe {
            let (byte, group) = (ffi::RSMPI_UINT8_T, self.communicator.as_raw());
            let request = &raw mut handle.request;
            match transfer.flow {
                Flow::Send => ffi::MPI_Isend(address, count, byte, peer, tag, group, request),
                Flow::Receive => ffi::MPI_Irecv(address, count, byte, peer, tag, group, request),
            };
            handle.ticket
        }
    }

    fn poll(&self, transfer: &MessageEnd, ticket: TransferTicket) -> Result<Option<usize>> {
        let _turn = turns::take()?;
        if ticket == NOT_POSTED {
            return Err(Error::Communication(
                "the message was started on a thread that may not call MPI".into(),
            ));
        }
        let (mut handle, mut status) = (RequestHandle { ticket }, MaybeUninit::uninit());
        let (mut done, mut length) = (0, transfer.bytes as c_int);
        // SAFETY: the ticket is an unspent request, and a completed receive sets the status.
        unsafe {
            ffi::MPI_Test(&raw mut handle.request, &mut done, status.as_mut_ptr());
            if done != 0 && transfer.flow == Flow::Receive {
                ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT8_T, &mut length);
            }
        }
        Ok((done != 0).then_some(length as usize))
    }

    fn withdraw(&self, transfer: &MessageEnd, ticket: TransferTicket) -> bool {
        if ticket == NOT_POSTED {
            return true;
        }
        let Ok(_turn) = turns::take() else {
            return is_finalized();
        };
        let (mut handle, mut done) = (RequestHandle { ticket }, 0);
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
            static OWN: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
        }
        // Some libraries compare unsigned words as signed. With the top bit flipped, signed is right.
        let (operation, flip) = match combine {
            Combine::Add => (SystemOperation::sum(), 0),
            Combine::Max => (SystemOperation::max(), 1 << 63),
        };
        OWN.with_borrow_mut(|own| {
            own.clear();
            own.extend(words.iter().map(|word| word ^ flip));
            let (from, to, count) = (
                own.as_ptr().cast(),
                words.as_mut_ptr().cast(),
                own.len() as c_int,
            );
            // SAFETY: both lists have `count` words, and outlive the operation.
            self.collective(|group, request| unsafe {
                ffi::MPI_Iallreduce(
                    from,
                    to,
                    count,
                    ffi::RSMPI_INT64_T,
                    operation.as_raw(),
                    group,
                    request,
                );
            })
        })?;
        words.iter_mut().for_each(|word| *word ^= flip);
        Ok(())
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        let (address, count) = (bytes.as_mut_ptr().cast(), bytes.len() as c_int);
        // SAFETY: the bytes outlive the operation.
        self.collective(|group, request| unsafe {
            ffi::MPI_Ibcast(
                address,
                count,
                ffi::RSMPI_UINT8_T,
                root as c_int,
                group,
                request,
            );
        })
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        assert_eq!(all.len(), own.len() * self.size);
        let (from, to, count) = (
            own.as_ptr().cast(),
            all.as_mut_ptr().cast(),
            own.len() as c_int,
        );
        // SAFETY: `all` has room for each rank's bytes, and both lists outlive the operation.
        self.collective(|group, request| unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Iallgather(from, count, byte, to, count, byte, group, request);
        })
    }

    fn split(&self, colour: u32, key: u32) -> Result<Arc<dyn Fabric>> {
        let colour = Color::with_value(colour as c_int);
        let group = self.blocking(|whole| {
            let part = whole.split_by_color_with_key(colour, key as c_int)?;
            Some(Self::new(part, self.is_ours))
        })?;
        let failed = || Error::Communication("MPI could not split the ranks".into());
        Ok(Arc::new(group.ok_or_else(failed)?))
    }

    fn first_on_node(&self) -> Result<usize> {
        let node =
            self.blocking(|whole| Self::new(whole.split_shared(whole.rank()), self.is_ours))?;
        let mut first = self.rank;
        node.broadcast(0, bytemuck::bytes_of_mut(&mut first))?;
        Ok(first)
    }

    fn is_one_process(&self) -> bool {
        self.size == 1
    }

    fn gpu_awareness(&self) -> GpuAwareness {
        turns::take().map_or(GpuAwareness::Unaware, |_turn| gpus::awareness())
    }

    fn as_mpi(&self) -> Option<&MpiGroup> {
        Some(self)
    }
}

impl Drop for MpiGroup {
    /// Without a turn, the communicator stays until MPI ends.
    fn drop(&mut self) {
        if let Ok(_turn) = turns::take() {
            // SAFETY: the communicator is not used again.
            unsafe { ManuallyDrop::drop(&mut self.communicator) };
        }
    }
}
