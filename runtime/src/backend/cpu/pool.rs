//! The threads of the back end.

use crate::{Error, Result};
use std::sync::atomic::{AtomicUsize, Ordering};

/// As much as a main thread has, since compiling recurses into nested loops.
const STACK_BYTES: usize = 8 << 20;

/// The calling thread, and others that help it.
pub struct Pool {
    helpers: Option<rayon_core::ThreadPool>,
    threads: usize,
}

/// The numbers of some jobs. Each thread starts with its own share, which is the same in every
/// launch and so lies in its own cache and memory, and then helps with those of the others.
pub struct Jobs<'a> {
    shares: &'a [ThreadShare],
    own: usize,
    finished_shares: usize,
}

#[repr(align(128))]
struct ThreadShare {
    next: AtomicUsize,
    end: usize,
}

impl Iterator for Jobs<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.finished_shares < self.shares.len() {
            let share = &self.shares[(self.own + self.finished_shares) % self.shares.len()];
            if share.next.load(Ordering::Relaxed) < share.end {
                let job = share.next.fetch_add(1, Ordering::Relaxed);
                if job < share.end {
                    return Some(job);
                }
            }
            self.finished_shares += 1;
        }
        None
    }
}

impl Pool {
    /// A pool of that many threads, of which the caller is one.
    pub fn new(threads: usize) -> Result<Self> {
        let builder = rayon_core::ThreadPoolBuilder::new()
            .num_threads(threads - 1)
            .thread_name(|number| format!("alfven-{number}"))
            .stack_size(STACK_BYTES);
        let helpers = (threads > 1).then(|| builder.build()).transpose();
        let helpers = helpers
            .map_err(|cause| Error::Backend(format!("cannot start {threads} threads: {cause}")))?;
        Ok(Pool { helpers, threads })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Lets each thread work through some of `count` jobs, and returns when all are done.
    pub fn run(&self, count: usize, work: impl Fn(Jobs) + Sync) {
        let threads = if count > 1 { self.threads } else { 1 };
        let share = |thread: usize| ThreadShare {
            next: AtomicUsize::new(count * thread / threads),
            end: count * (thread + 1) / threads,
        };
        let shares: Vec<ThreadShare> = (0..threads).map(share).collect();
        let work_as = |own| {
            work(Jobs {
                shares: &shares,
                own,
                finished_shares: 0,
            })
        };
        match &self.helpers {
            Some(helpers) if threads > 1 => helpers.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, helper| work_as(helper.index()));
                work_as(threads - 1);
            }),
            _ => work_as(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Mutex;

    #[test]
    fn every_job_is_done_once() {
        for threads in [1, 3] {
            let pool = Pool::new(threads).unwrap();
            for count in [0, 1, 2, 100] {
                let done = Mutex::new(Vec::new());
                pool.run(count, |jobs| {
                    jobs.for_each(|job| done.lock().unwrap().push(job))
                });
                let mut done = done.into_inner().unwrap();
                done.sort();
                assert_eq!(done, Vec::from_iter(0..count));
            }
        }
    }
}
