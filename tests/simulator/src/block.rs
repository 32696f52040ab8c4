//! A block: its warps take turns, and meet at shuffles, votes and barriers.

use std::ops::Range;

use super::instruction::{Collective, Entry, Op, Operand, Shuffle, Space, Vote};
use super::shared::{Clock, Shared, WARP};
use super::thread::{Context, State, Thread};
use super::{Counts, Error, Launch, Memory, Trap};

/// A trap, and the thread that raised it.
type Fault = (usize, Trap);

/// The warps that have reached one of the sixteen barriers.
#[derive(Default)]
struct Barrier {
    arrived: usize,
    /// The number of warps that it waits for; none means all that are still running.
    expected: Option<usize>,
    waiting: Vec<usize>,
    clock: Clock,
}

struct Block<'a> {
    context: Context<'a>,
    threads: Vec<Thread>,
    barriers: [Barrier; 16],
}

pub fn run_grid(entry: &Entry, launch: &Launch, global: &mut Memory) -> Result<Counts, Error> {
    let threads = launch.block.iter().product::<u32>() as usize;
    let shared_bytes = (entry.static_shared_bytes + launch.shared_bytes) as usize;
    let word = entry.code.iter().map(|instruction| match instruction.op {
        Op::Load {
            space: Space::Shared,
            ty,
            ..
        }
        | Op::Store {
            space: Space::Shared,
            ty,
            ..
        } => ty.bytes(),
        _ => 4,
    });
    let shared = Shared::new(
        shared_bytes,
        word.fold(4, usize::min),
        threads.div_ceil(WARP),
    );
    let mut block = Block {
        context: Context {
            entry,
            args: launch.args.to_vec(),
            global,
            shared,
            counts: Counts::default(),
        },
        threads: (0..threads).map(|_| Thread::default()).collect(),
        barriers: Default::default(),
    };
    for index in indices(launch.grid) {
        block.reset(launch, index);
        block.run().map_err(|(thread, trap)| {
            let (line, text) = entry.source[block.threads[thread].pc].clone();
            Error::Trap {
                entry: entry.name.clone(),
                block: index,
                thread: thread as u32,
                line,
                text,
                trap,
            }
        })?;
    }
    Ok(block.context.counts)
}

fn indices([nx, ny, nz]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
}

impl Block<'_> {
    fn reset(&mut self, launch: &Launch, index: [u32; 3]) {
        self.context.shared.reset();
        self.barriers = Default::default();
        for ((id, tid), thread) in (0..).zip(indices(launch.block)).zip(&mut self.threads) {
            let lane = u32::from(id) % WARP as u32;
            let special = [tid, launch.block, index, launch.grid]
                .into_iter()
                .flatten()
                .chain([lane]);
            thread.reset(id, self.context.entry, special);
        }
    }

    fn run(&mut self) -> Result<(), Fault> {
        loop {
            for warp in 0..self.warps() {
                self.run_warp(warp)?;
            }
            if !self.release_barriers() {
                let stuck = self
                    .threads
                    .iter()
                    .position(|thread| thread.state != State::Done);
                return stuck.map_or(Ok(()), |thread| Err((thread, Trap::Deadlock)));
            }
        }
    }

    fn warps(&self) -> usize {
        self.threads.len().div_ceil(WARP)
    }

    fn lanes(&self, warp: usize) -> Range<usize> {
        warp * WARP..self.threads.len().min((warp + 1) * WARP)
    }

    fn run_warp(&mut self, warp: usize) -> Result<(), Fault> {
        let mut progress = true;
        while progress {
            for id in self.lanes(warp) {
                if self.threads[id].state == State::Ready {
                    self.threads[id]
                        .run(&mut self.context)
                        .map_err(|trap| (id, trap))?;
                }
            }
            progress = false;
            for id in self.lanes(warp) {
                if self.threads[id].state == State::Gathering {
                    progress |= self.try_collective(id)?;
                }
            }
        }
        Ok(())
    }

    fn get(&self, thread: usize, operand: Operand) -> Result<usize, Fault> {
        self.threads[thread]
            .get(operand)
            .map(|value| value as u32 as usize)
            .map_err(|trap| (thread, trap))
    }

    /// Executes the instruction at which `leader` stands, if all its partners stand there too.
    fn try_collective(&mut self, leader: usize) -> Result<bool, Fault> {
        let (warp, pc) = (leader / WARP, self.threads[leader].pc);
        let Op::Collective(collective) = &self.context.entry.code[pc].op else {
            unreachable!("threads gather only at collective instructions")
        };
        let mask = match *collective {
            Collective::Barrier { .. } => usize::MAX,
            Collective::WarpBarrier { mask }
            | Collective::Shuffle { mask, .. }
            | Collective::Vote { mask, .. } => self.get(leader, mask)?,
        };
        let takes_part =
            |&id: &usize| mask >> (id % WARP) & 1 == 1 && self.threads[id].state != State::Done;
        let members: Vec<_> = self.lanes(warp).filter(takes_part).collect();
        let is_here =
            |&id: &usize| self.threads[id].state == State::Gathering && self.threads[id].pc == pc;
        if !members.contains(&leader) || !members.iter().all(is_here) {
            return Ok(false);
        }
        self.exchange(collective, &members)?;
        for id in members {
            match collective {
                Collective::Barrier { wait: true, .. } => self.threads[id].state = State::Blocked,
                _ => self.threads[id].resume(),
            }
        }
        Ok(true)
    }

    fn exchange(&mut self, collective: &Collective, members: &[usize]) -> Result<(), Fault> {
        let (leader, warp) = (members[0], members[0] / WARP);
        match *collective {
            Collective::WarpBarrier { .. } => self.context.shared.clocks[warp][warp] += 1,
            Collective::Barrier { id, threads, wait } => {
                let expected = threads.map(|count| self.get(leader, count)).transpose()?;
                self.arrive(
                    warp,
                    self.get(leader, id)? % self.barriers.len(),
                    expected,
                    wait,
                );
            }
            Collective::Shuffle {
                mode,
                to,
                value,
                lane,
                clamp,
                ..
            } => {
                let mut received = Vec::new();
                for &id in members {
                    let source = warp * WARP
                        + source_lane(mode, id % WARP, self.get(id, lane)?, self.get(id, clamp)?);
                    received.push(
                        members
                            .contains(&source)
                            .then(|| self.get(source, value))
                            .transpose()?,
                    );
                }
                for (&id, value) in members.iter().zip(received) {
                    match value {
                        Some(value) => self.threads[id].set(to, value as u64),
                        None => self.threads[id].forget(to),
                    }
                }
            }
            Collective::Vote {
                mode, to, value, ..
            } => {
                let mut ballot = 0u64;
                for &id in members {
                    ballot |= (self.get(id, value)? as u64) << (id % WARP);
                }
                let result = match mode {
                    Vote::Any => u64::from(ballot != 0),
                    Vote::All => u64::from(ballot.count_ones() as usize == members.len()),
                    Vote::Ballot => ballot,
                };
                members
                    .iter()
                    .for_each(|&id| self.threads[id].set(to, result));
            }
        }
        Ok(())
    }

    fn arrive(&mut self, warp: usize, id: usize, threads: Option<usize>, wait: bool) {
        let (barrier, clock) = (
            &mut self.barriers[id],
            &mut self.context.shared.clocks[warp],
        );
        clock[warp] += 1;
        join(&mut barrier.clock, clock);
        barrier.arrived += 1;
        barrier.expected = threads.map(|threads| threads / WARP);
        barrier.waiting.extend(wait.then_some(warp));
    }

    /// Opens the barriers that are complete, and says whether there was one.
    fn release_barriers(&mut self) -> bool {
        let is_running = |warp: &[Thread]| warp.iter().any(|thread| thread.state != State::Done);
        let running = self
            .threads
            .chunks(WARP)
            .filter(|warp| is_running(warp))
            .count();
        let mut released = false;
        for id in 0..self.barriers.len() {
            let Barrier {
                arrived, expected, ..
            } = self.barriers[id];
            if arrived == 0 || arrived != expected.unwrap_or(running) {
                continue;
            }
            released = true;
            let barrier = std::mem::take(&mut self.barriers[id]);
            for warp in barrier.waiting {
                join(&mut self.context.shared.clocks[warp], &barrier.clock);
                let lanes = self.lanes(warp);
                self.threads[lanes]
                    .iter_mut()
                    .filter(|thread| thread.state == State::Blocked)
                    .for_each(Thread::resume);
            }
        }
        released
    }
}

fn join(clock: &mut Clock, other: &Clock) {
    clock
        .iter_mut()
        .zip(other)
        .for_each(|(mine, &theirs)| *mine = theirs.max(*mine));
}

/// The lane whose value `lane` receives. `clamp` packs a segment mask above a bound.
fn source_lane(mode: Shuffle, lane: usize, operand: usize, clamp: usize) -> usize {
    let (operand, segment) = (operand % WARP, (clamp >> 8) % WARP);
    let first = lane & segment;
    let bound = first | (clamp % WARP) & !segment;
    let source = match mode {
        Shuffle::Up => {
            return lane
                .checked_sub(operand)
                .filter(|&source| source >= bound)
                .unwrap_or(lane);
        }
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | operand & !segment,
    };
    if source <= bound { source } else { lane }
}
