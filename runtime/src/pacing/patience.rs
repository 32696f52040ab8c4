//! Gives up a step that does not end after the run has been asked to stop.
//!
//! A run stops between steps, where it has a state to save. A loop in the model that never ends would keep it from
//! getting there. So once a stop is wanted, a step that takes far longer than any before it fails with an error.

use super::signals::{self, SignalListener};
use crate::Result;
use crate::engine::Engine;
use crate::monitor::Sink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const LEAST_WAIT: Duration = Duration::from_millis(1500);
/// How many times as long as the longest step so far a step may take.
const LONGEST_STEPS: u32 = 10;

/// All the reasons to stop, and how long a step may then still take.
#[derive(Clone)]
pub(crate) struct Patience {
    signal: Option<signals::Latest>,
    /// When the time on the wall clock runs out.
    deadline: Option<Instant>,
    sink: Sink,
    /// In nanoseconds.
    longest_step: Arc<AtomicU64>,
    has_run_out: Arc<AtomicBool>,
}

impl Patience {
    pub fn new(listener: Option<&SignalListener>, deadline: Option<Instant>, sink: &Sink) -> Self {
        Patience {
            signal: listener.map(SignalListener::latest),
            deadline,
            sink: sink.clone(),
            longest_step: Arc::default(),
            has_run_out: Arc::default(),
        }
    }

    pub fn note_step(&self, time: Duration) {
        self.longest_step.fetch_max(time.as_nanos() as u64, Relaxed);
    }

    /// Does `work` with the watchdog set in the engine of `owner`.
    pub fn guard<S, T>(
        &self,
        owner: &mut S,
        engine_of: fn(&mut S) -> &mut Engine,
        work: impl FnOnce(&mut S, &Self) -> Result<T>,
    ) -> Result<T> {
        // `Run::execute_with` may call `advance` within a run. The run's watchdog then stays, since it hears all that
        // this one would.
        let is_outermost = engine_of(owner).executor.watchdog.is_none();
        if is_outermost {
            engine_of(owner).executor.watchdog = Some(self.watchdog());
        }
        let outcome = work(owner, self);
        let engine = engine_of(owner);
        if is_outermost {
            engine.executor.watchdog = None;
        }
        if self.has_run_out.load(Relaxed) && engine.comm().size() > 1 {
            engine
                .soundness
                .lose("its ranks gave up a step at different places");
        }
        outcome
    }

    /// What a loop asks before each trip. It gives the reason once the step is to be given up.
    fn watchdog(&self) -> Box<dyn FnMut() -> Option<String> + Send> {
        let (patience, mut asked_since) = (self.clone(), None);
        Box::new(move || {
            let signal = patience.signal.as_ref().and_then(signals::Latest::name);
            let is_late = || {
                patience
                    .deadline
                    .is_some_and(|deadline| Instant::now() >= deadline)
            };
            let cause = signal
                .or_else(|| is_late().then_some("the wall-clock limit"))
                .or_else(|| patience.sink.wants_stop().then_some("the request to stop"))?;
            let waited = asked_since.get_or_insert_with(Instant::now).elapsed();
            let allowed = LEAST_WAIT
                .max(LONGEST_STEPS * Duration::from_nanos(patience.longest_step.load(Relaxed)));
            patience.has_run_out.store(waited > allowed, Relaxed);
            (waited > allowed).then(|| format!("{:.1} s after {cause}", waited.as_secs_f64()))
        })
    }
}
