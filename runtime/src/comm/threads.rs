//! Ranks as threads of one process.
//!
//! Whichever end of a message is posted second copies it, straight between the two buffers. As MPI
//! may, a send that carries bytes completes only when its receive has been posted.

use super::fabric::{Combine, Fabric, Flow, MessageEnd, TransferTicket, check_length, wait_until};
use super::tags;
use crate::{Error, Result};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// What all threads of one job share.
pub(super) struct ThreadJob {
    /// By receiving thread: both ends of every message bound for it.
    inboxes: Vec<Mutex<Vec<End>>>,
    ended: Vec<AtomicBool>,
    first_failure: OnceLock<usize>,
    /// Whether a thread has given up waiting for one that had ended.
    has_waited_in_vain: AtomicBool,
    /// Hands out tickets and group numbers.
    counter: AtomicU64,
}

struct End {
    ticket: TransferTicket,
    /// The group, the sending thread and the tag.
    channel: (u64, usize, u16),
    transfer: MessageEnd,
    /// The sender's length, once the ends have met.
    delivered: Option<usize>,
}

impl ThreadJob {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            inboxes: (0..threads)
                .map(|_| Mutex::new(Vec::with_capacity(256)))
                .collect(),
            ended: (0..threads).map(|_| AtomicBool::new(false)).collect(),
            first_failure: OnceLock::new(),
            has_waited_in_vain: AtomicBool::new(false),
            counter: AtomicU64::new(1),
        })
    }

    /// The group of all threads, as seen by one.
    pub fn fabric(self: &Arc<Self>, rank: usize) -> Arc<dyn Fabric> {
        let threads = (0..self.inboxes.len()).collect();
        Arc::new(ThreadGroup {
            job: self.clone(),
            number: 0,
            threads,
            rank,
        })
    }

    /// From now on, waiting for this thread is an error; after a failure, all waiting is.
    pub fn end(&self, thread: usize, failed: bool) {
        if failed {
            self.first_failure.get_or_init(|| thread);
        }
        self.ended[thread].store(true, Ordering::Release);
    }

    /// Lets threads that have all ended go on, and says whether one of them waited for another in vain.
    pub fn begin_again(&self) -> bool {
        self.ended
            .iter()
            .for_each(|ended| ended.store(false, Ordering::Release));
        self.has_waited_in_vain.swap(false, Ordering::Relaxed)
    }

    pub fn first_failure(&self) -> Option<usize> {
        self.first_failure.get().copied()
    }
}

struct ThreadGroup {
    job: Arc<ThreadJob>,
    number: u64,
    /// The job's thread for each rank.
    threads: Vec<usize>,
    rank: usize,
}

impl ThreadGroup {
    /// The sending and the receiving thread.
    fn route(&self, transfer: &MessageEnd) -> (usize, usize) {
        let (own, peer) = (self.threads[self.rank], self.threads[transfer.peer]);
        match transfer.flow {
            Flow::Send => (own, peer),
            Flow::Receive => (peer, own),
        }
    }

    fn inbox(&self, transfer: &MessageEnd) -> MutexGuard<'_, Vec<End>> {
        self.job.inboxes[self.route(transfer).1]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, peer: usize, bytes: &[u8]) -> Result<()> {
        self.block_on(Flow::Send, peer, bytes.as_ptr() as usize, bytes.len())
    }

    fn receive(&self, peer: usize, bytes: &mut [u8]) -> Result<()> {
        self.block_on(
            Flow::Receive,
            peer,
            bytes.as_mut_ptr() as usize,
            bytes.len(),
        )
    }

    fn block_on(&self, flow: Flow, peer: usize, address: usize, bytes: usize) -> Result<()> {
        let transfer = MessageEnd {
            flow,
            peer,
            tag: tags::COLLECTIVE,
            address,
            bytes,
        };
        // SAFETY: both callers borrow the memory, and the transfer ends before this returns.
        let ticket = unsafe { self.post(transfer) };
        wait_until(|| match self.poll(&transfer, ticket)? {
            Some(length) => check_length(&transfer, length).map(|()| true),
            None => Ok(false),
        })
        .inspect_err(|_| _ = self.withdraw(&transfer, ticket))
    }
}

/// An empty send needs no buffer, so it is complete once posted.
fn is_signal(transfer: &MessageEnd) -> bool {
    transfer.flow == Flow::Send && transfer.bytes == 0
}

impl Fabric for ThreadGroup {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.threads.len()
    }

    unsafe fn post(&self, transfer: MessageEnd) -> TransferTicket {
        let ticket = self.job.counter.fetch_add(1, Ordering::Relaxed);
        let channel = (self.number, self.route(&transfer).0, transfer.tag);
        let mut end = End {
            ticket,
            channel,
            transfer,
            delivered: None,
        };
        let mut inbox = self.inbox(&transfer);
        let awaits_this = |other: &End| {
            other.channel == channel
                && other.transfer.flow != transfer.flow
                && other.delivered.is_none()
        };
        if let Some(position) = inbox.iter().position(awaits_this) {
            let other = &mut inbox[position];
            let (from, to) = match transfer.flow {
                Flow::Send => (transfer, other.transfer),
                Flow::Receive => (other.transfer, transfer),
            };
            let bytes = from.bytes.min(to.bytes);
            if bytes > 0 {
                // SAFETY: both ends are posted, and neither can be withdrawn while the inbox is locked.
                unsafe { std::ptr::copy(from.address as *const u8, to.address as *mut u8, bytes) };
            }
            (other.delivered, end.delivered) = (Some(from.bytes), Some(from.bytes));
            if is_signal(&other.transfer) {
                inbox.remove(position);
            }
        }
        if !(is_signal(&transfer) && end.delivered.is_some()) {
            inbox.push(end);
        }
        ticket
    }

    fn poll(&self, transfer: &MessageEnd, ticket: TransferTicket) -> Result<Option<usize>> {
        if is_signal(transfer) {
            return Ok(Some(0));
        }
        // Read first: all that the peer posted before it ended is then in the inbox.
        let peer = self.threads[transfer.peer];
        let peer_has_ended = self.job.ended[peer].load(Ordering::Acquire);
        let mut inbox = self.inbox(transfer);
        let is_over = |end: &End| end.ticket == ticket && end.delivered.is_some();
        if let Some(position) = inbox.iter().position(is_over) {
            return Ok(inbox.remove(position).delivered);
        }
        match self.job.first_failure() {
            Some(thread) => Err(Error::RankFailed(thread)),
            None if peer_has_ended => {
                self.job.has_waited_in_vain.store(true, Ordering::Relaxed);
                Err(Error::Communication(format!(
                    "rank {peer} has finished, but rank {} waits for it: do all ranks make the same calls?",
                    self.threads[self.rank]
                )))
            }
            None => Ok(None),
        }
    }

    fn withdraw(&self, transfer: &MessageEnd, ticket: TransferTicket) -> bool {
        if !is_signal(transfer) {
            self.inbox(transfer).retain(|end| end.ticket != ticket);
        }
        true
    }

    fn all_reduce(&self, words: &mut [u64], combine: Combine) -> Result<()> {
        let mut incoming = [0u64; 1024];
        for chunk in words.chunks_mut(incoming.len()) {
            if self.rank != 0 {
                self.send(0, bytemuck::cast_slice(chunk))?;
                continue;
            }
            for peer in 1..self.size() {
                self.receive(peer, bytemuck::cast_slice_mut(&mut incoming[..chunk.len()]))?;
                for (word, &other) in chunk.iter_mut().zip(&incoming) {
                    *word = match combine {
                        Combine::Add => word.wrapping_add(other),
                        Combine::Max => other.max(*word),
                    };
                }
            }
        }
        self.broadcast(0, bytemuck::cast_slice_mut(words))
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        if self.rank != root {
            return self.receive(root, bytes);
        }
        (0..self.size())
            .filter(|&peer| peer != root)
            .try_for_each(|peer| self.send(peer, bytes))
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        if self.rank == 0 {
            all[..own.len()].copy_from_slice(own);
            for peer in 1..self.size() {
                self.receive(peer, &mut all[peer * own.len()..][..own.len()])?;
            }
        } else {
            self.send(0, own)?;
        }
        self.broadcast(0, all)
    }

    fn split(&self, colour: u32, key: u32) -> Result<Arc<dyn Fabric>> {
        let fresh_number = self.job.counter.fetch_add(1, Ordering::Relaxed);
        let own = [colour.into(), key.into(), fresh_number];
        let mut all = vec![[0u64; 3]; self.size()];
        self.all_gather(
            bytemuck::cast_slice(&own),
            bytemuck::cast_slice_mut(&mut all),
        )?;
        let mut members: Vec<_> = (0..self.size())
            .filter(|&rank| all[rank][0] == own[0])
            .collect();
        members.sort_by_key(|&rank| all[rank][1]);
        Ok(Arc::new(Self {
            job: self.job.clone(),
            number: all[members[0]][2],
            threads: members.iter().map(|&rank| self.threads[rank]).collect(),
            rank: members
                .iter()
                .take_while(|&&rank| rank != self.rank)
                .count(),
        }))
    }

    fn first_on_node(&self) -> Result<usize> {
        Ok(0)
    }

    fn is_one_process(&self) -> bool {
        true
    }
}
