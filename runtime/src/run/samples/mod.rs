//! *Samples* are light output, such as slices and spectra, which a run takes without a snapshot. *Sources* are the
//! reverse: amounts that it adds at some points after each step.
//!
//! 1. The user's options give each [`request::SampleRequest`].
//! 2. Its names and files are checked without a device, which gives a [`CheckedTrack`] for each file to write.
//! 3. Opening that on the device gives a [`Track`]: a [`Sampler`], and the [`SampleLayout`] of its file.
//! 4. [`Samples`] holds the rows that the samplers take, and now and then hands them to the [`Ledger`], which writes
//!    them.
//!
//! A new kind of sample needs a variant of the request with its method of `Run`, a row in the table of options, and a
//! module like [`mod@slice`] with a function `check`. Writing, restarts, the xarray back end and the pictures all go by
//! the layout.

mod layout;
mod ledger;
mod numbers;
mod probe;
mod profile;
mod request;
mod sight;
mod slice;
mod source;
mod spectrum;
mod table;

pub(crate) use layout::{SampleAxis, SampleLayout};
pub(super) use numbers::Numbers;
pub(crate) use request::Sampling;
pub(super) use source::{CheckedSource, PointSource};
#[cfg(feature = "plot")]
pub(crate) use table::LIST;

use super::Interval;
use crate::engine::Engine;
use crate::{Clock, Result};
use ledger::Ledger;
use std::path::Path;
use table::SampleRows;

/// Samples wait for the end of a batch of steps, unless there are this many, or they have this many bytes.
const MOST_HELD: (usize, usize) = (1024, 16 << 20);

/// Takes one kind of sample. Its methods are collective, but only rank 0's rows are written.
trait Sampler {
    /// Adds a row of the present state to `rows`, or leaves it on the device for [`Sampler::hand_over`].
    fn take(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()>;

    /// Adds the rows that have been left on the device.
    fn hand_over(&mut self, _engine: &mut Engine, _rows: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// One file, and what fills it.
struct Track {
    layout: SampleLayout,
    sampler: Box<dyn Sampler>,
}

/// Opens a track whose names and files have been checked. Calling it is collective.
type CheckedTrack = Box<dyn FnOnce(&mut Engine) -> Result<Track>>;

/// What a run is to sample, as far as that can be known without a device.
pub(super) struct CheckedSamples {
    tracks: Vec<CheckedTrack>,
    /// None if it takes no samples.
    interval: Option<Interval>,
}

/// How many samples of this size may wait before they are written.
fn most_held(row_bytes: usize) -> usize {
    (MOST_HELD.1 / row_bytes.max(1)).clamp(1, MOST_HELD.0)
}

/// One rank's part in taking the samples of a run. Every method that takes the engine is collective.
pub(super) struct Samples {
    pub interval: Interval,
    samplers: Vec<Box<dyn Sampler>>,
    held: SampleRows,
    most_held: usize,
    /// Only rank 0 writes.
    ledger: Option<Ledger>,
}

impl Samples {
    /// Starts the files in `run`, with the samples of the run in the folder `earlier` up to the present step,
    /// and takes the first sample. None if the run takes no samples.
    pub fn open(
        checked: CheckedSamples,
        engine: &mut Engine,
        run: &Path,
        earlier: Option<&Path>,
    ) -> Result<Option<Self>> {
        let comm = engine.comm().clone();
        let Some(interval) = checked.interval else {
            let continues = earlier.is_some_and(|earlier| ledger::is_same(earlier, run));
            let is_stale = comm.rank() == 0 && !continues && SampleLayout::all_in(run).is_ok();
            let cleared = is_stale.then(|| ledger::clear(run, &[], comm.sink()));
            return comm.agree(cleared.transpose()).map(|_| None);
        };
        let (mut layouts, mut samplers) = (Vec::<SampleLayout>::new(), Vec::new());
        for open in checked.tracks {
            let Track { layout, sampler } = comm.agree(open(engine))?;
            // Two requests can name one file: `T:z` and `T:z=8`, or a group of fields and one of its members.
            if layouts.iter().all(|other| other.file != layout.file) {
                layouts.push(layout);
                samplers.push(sampler);
            }
        }
        let earlier = earlier.map(|folder| (folder, engine.clock.step()));
        let ledger = (comm.rank() == 0).then(|| Ledger::open(run, &layouts, earlier, comm.sink()));
        let ledger = comm.agree(ledger.transpose())?;
        let is_first = comm.broadcast_record(ledger.as_ref().map(Ledger::is_empty))?;
        let mut samples = Samples {
            interval,
            held: SampleRows::none(samplers.len()),
            most_held: most_held(layouts.iter().map(SampleLayout::row_bytes).sum()),
            samplers,
            ledger,
        };
        if is_first || interval.is_due(engine.clock) {
            samples.take(engine)?;
        }
        samples.flush(engine).map(|()| Some(samples))
    }

    /// Takes a sample of the present state.
    pub fn take(&mut self, engine: &mut Engine) -> Result<()> {
        for (sampler, rows) in self.samplers.iter_mut().zip(&mut self.held.arrays) {
            sampler.take(engine, rows)?;
        }
        self.held.lines.push(line(engine.clock));
        if self.held.lines.len() >= self.most_held {
            self.flush(engine)?;
        }
        Ok(())
    }

    /// Puts the samples that are held back into their files.
    pub fn flush(&mut self, engine: &mut Engine) -> Result<()> {
        if self.held.lines.is_empty() {
            return Ok(());
        }
        let mut held = std::mem::replace(&mut self.held, SampleRows::none(self.samplers.len()));
        for (sampler, rows) in self.samplers.iter_mut().zip(&mut held.arrays) {
            sampler.hand_over(engine, rows)?;
        }
        let written = self.ledger.as_mut().map(|ledger| ledger.append(held));
        engine.comm().agree(written.unwrap_or(Ok(())))
    }

    /// Flushes the samples to the disk. Call it before writing a snapshot, so that a restart finds all samples up to there.
    pub fn sync(&mut self, engine: &mut Engine) -> Result<()> {
        self.flush(engine)?;
        let synced = self.ledger.as_mut().map_or(Ok(()), Ledger::sync);
        engine.comm().agree(synced)
    }
}

fn line(clock: Clock) -> String {
    format!("{},{:?}\n", clock.step(), clock.time())
}
