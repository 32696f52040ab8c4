//! Shared memory, and the detection of races in it.
//!
//! Barriers act on whole warps, so each warp has a vector clock. A warp's *epoch* is the number of
//! barriers that it has passed; its clock holds, for every warp, how many epochs of that warp are
//! known to be over. An access precedes another thread's if its epoch is over by that thread's clock.

use std::ops::Range;

use super::Trap;
use super::memory::range;

pub const WARP: usize = 32;

pub type Clock = [u32; 1024 / WARP];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Atomic,
    /// A `cp.async` that its thread has not yet waited for.
    InFlight,
}

/// The accesses of one kind that one warp made to a word in one epoch.
#[derive(Debug, Clone, Copy)]
struct Access {
    kind: Kind,
    thread: u16,
    /// A second thread that did the same, or `thread` again.
    also: u16,
    epoch: u32,
}

impl Access {
    fn warp(self) -> usize {
        usize::from(self.thread) / WARP
    }
}

pub struct Shared {
    bytes: Vec<u8>,
    /// The bytes of a word: those of the smallest access.
    word: usize,
    /// For each word, the accesses that a later one could race with.
    history: Vec<Vec<Access>>,
    pub clocks: Vec<Clock>,
}

impl Shared {
    pub fn new(bytes: usize, word: usize, warps: usize) -> Self {
        Self {
            word,
            bytes: vec![0; bytes],
            history: vec![Vec::new(); bytes.div_ceil(word)],
            clocks: vec![Clock::default(); warps],
        }
    }

    /// Prepares for the next block. All ones is a NaN in both precisions.
    pub fn reset(&mut self) {
        self.bytes.fill(0xff);
        self.history.iter_mut().for_each(Vec::clear);
        self.clocks.fill(Clock::default());
    }

    /// Checks and records an access, and returns the bytes.
    pub fn access(
        &mut self,
        kind: Kind,
        thread: u16,
        address: u64,
        len: usize,
    ) -> Result<&mut [u8], Trap> {
        let bytes = range(
            "shared memory",
            (address as i32).into(),
            len,
            self.bytes.len(),
        )?;
        let new = self.access_by(kind, thread);
        for word in self.words(&bytes) {
            record(
                &mut self.history[word],
                new,
                &self.clocks[new.warp()],
                self.word * word,
            )?;
        }
        Ok(&mut self.bytes[bytes])
    }

    /// Turns a copy in flight into a write that `thread` makes now.
    pub fn land(&mut self, thread: u16, bytes: &Range<usize>) {
        let write = self.access_by(Kind::Write, thread);
        for word in self.words(bytes) {
            self.history[word].fill(write);
        }
    }

    fn access_by(&self, kind: Kind, thread: u16) -> Access {
        let warp = usize::from(thread) / WARP;
        Access {
            kind,
            thread,
            also: thread,
            epoch: self.clocks[warp][warp],
        }
    }
    fn words(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start / self.word..bytes.end / self.word
    }
}

fn record(
    history: &mut Vec<Access>,
    new: Access,
    clock: &Clock,
    address: usize,
) -> Result<(), Trap> {
    let mut own = None;
    for (index, old) in history.iter().enumerate() {
        let action = match (old.kind, new.kind) {
            (Kind::InFlight, _) => {
                return Err(Trap::CopyInFlight {
                    address,
                    other: old.thread,
                });
            }
            (Kind::Read, Kind::Read) | (Kind::Atomic, Kind::Atomic) => {
                if old.warp() == new.warp() {
                    own = Some(index);
                }
                continue;
            }
            (Kind::Read, _) => "read",
            _ => "wrote",
        };
        let other = if old.thread == new.thread {
            old.also
        } else {
            old.thread
        };
        if other != new.thread && clock[old.warp()] <= old.epoch {
            return Err(Trap::Race {
                address,
                other,
                action,
            });
        }
    }
    match (new.kind, own.map(|index| &mut history[index])) {
        (Kind::Write | Kind::InFlight, _) => {
            history.clear();
            history.push(new);
        }
        (_, Some(old)) if old.epoch < new.epoch => *old = new,
        (_, Some(old)) if old.thread != new.thread => old.also = new.thread,
        (_, Some(_)) => {}
        (_, None) => history.push(new),
    }
    Ok(())
}
