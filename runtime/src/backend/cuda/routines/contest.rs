//! Finds the fastest schedule for one routine and one size of box, on the run's own launches.
//!
//! All schedules give the same bits, so a trial is an ordinary launch between two events, and no
//! data is touched for the sake of tuning. The times are cached, so a later run makes no trial.

use super::compile::{Background, Candidate, LoadedKernel, Toolchain};
use crate::backend::cuda::driver::Event;
use crate::cache::CacheKey;
use crate::tuning_log;
use crate::{Error, Result};
use alfven_codegen::ptx::{Dimensions, Schedule};
use alfven_ir::{Box3, Layout};
use std::sync::Arc;

/// The trials of each schedule, of which the fastest counts.
const TRIALS: usize = 4;
/// On a box this large, times vary so little that half as many do.
const STEADY_VERTICES: usize = 1 << 24;
/// Smaller boxes take no longer than a launch does.
const LEAST_TUNED_VERTICES: usize = 32 * 32 * 32;
/// The first launches are not tuned, so that a kernel which only sets up the fields costs no trials.
const UNTUNED_LAUNCHES: u64 = 2;

pub(super) struct ScheduleContest {
    layout: Layout,
    region: Box3,
    key: CacheKey,
    /// In the cost model's order. The last is direct, and competes only if it is among the first
    /// `contenders`.
    entries: Vec<ScheduleContender>,
    contenders: usize,
    launches: u64,
}

struct ScheduleContender {
    candidate: Arc<Candidate>,

    /// Once known: the launch, or none if the schedule cannot cover the box.
    dimensions: Option<Option<Dimensions>>,
    trials: Vec<[Event; 2]>,
    milliseconds: Option<f32>,
}

/// What to launch now.
pub(super) struct Pick<'a> {
    pub kernel: &'a LoadedKernel,
    pub dimensions: Dimensions,
    /// The events to record before and after it, if it is a trial.
    pub trial: Option<&'a [Event; 2]>,
    /// Whether a schedule that could have served has no time yet.
    pub undecided: bool,
}

impl ScheduleContender {
    fn dimensions(&mut self, layout: &Layout, region: Box3) -> Result<Option<Dimensions>> {
        if self.dimensions.is_none() {
            let kernel = self.candidate.kernel()?;
            self.dimensions = Some(
                kernel
                    .program
                    .dimensions(layout, region, kernel.resident_blocks)
                    .filter(|_| kernel.resident_blocks > 0),
            );
        }
        Ok(self.dimensions.flatten())
    }

    fn read_trials(&mut self) -> Result<()> {
        let mut fastest = f32::MAX;
        for [before, after] in std::mem::take(&mut self.trials) {
            fastest = fastest.min(after.milliseconds_since(&before)?);
        }
        self.milliseconds = Some(fastest);
        Ok(())
    }
}

impl ScheduleContest {
    /// `code` is the routine's text.
    pub fn new(
        toolchain: &Toolchain,
        code: &str,
        candidates: &[Arc<Candidate>],
        contenders: usize,
        layout: Layout,
        region: Box3,
    ) -> Self {
        let schedules: Vec<String> = candidates
            .iter()
            .map(|candidate| candidate.schedule.to_string())
            .collect();
        let setting = format!("{layout:?} {region:?} {schedules:?} {contenders}");
        let key = CacheKey::new(
            "tuning",
            &[
                toolchain.identity.as_bytes(),
                code.as_bytes(),
                setting.as_bytes(),
            ],
        );
        let cached: Vec<Option<f32>> = toolchain
            .cache
            .get(&key)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        let entry = |(number, candidate): (usize, &Arc<Candidate>)| ScheduleContender {
            candidate: candidate.clone(),

            dimensions: None,
            trials: Vec::new(),
            milliseconds: cached.get(number).copied().flatten(),
        };
        ScheduleContest {
            layout,
            region,
            key,
            entries: candidates.iter().enumerate().map(entry).collect(),
            contenders,
            launches: 0,
        }
    }

    pub fn region(&self) -> Box3 {
        self.region
    }

    pub fn pick(&mut self, toolchain: &Toolchain, background: &mut Background) -> Result<Pick<'_>> {
        self.launches += 1;
        let is_tuned = self.contenders > 1 && self.region.volume() >= LEAST_TUNED_VERTICES;
        let undecided = is_tuned
            && self.entries[..self.contenders]
                .iter()
                .any(|entry| entry.milliseconds.is_none());
        let tried = if undecided && self.launches > UNTUNED_LAUNCHES {
            self.next_trial(toolchain, background)?
        } else {
            None
        };
        let stand_in = self.stand_in()?;
        let undecided = undecided || stand_in.is_some();
        let chosen = match tried.or(stand_in) {
            Some(chosen) => chosen,
            None => self.favourite()?,
        };
        let entry = &self.entries[chosen];
        let dimensions = entry
            .dimensions
            .flatten()
            .expect("a chosen schedule covers the box");
        Ok(Pick {
            kernel: entry.candidate.kernel()?,
            dimensions,
            trial: tried.and(entry.trials.last()),
            undecided,
        })
    }

    /// The direct schedule, for as long as no other has been compiled.
    fn stand_in(&mut self) -> Result<Option<usize>> {
        let mut compiled = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.candidate.is_compiled());
        let is_awaited = |entry: &ScheduleContender| {
            entry.candidate.is_requested() && !entry.candidate.is_compiled()
        };
        match (compiled.next(), compiled.next()) {
            (Some((only, entry)), None)
                if entry.candidate.schedule == Schedule::Direct
                    && self.entries.iter().any(is_awaited) =>
            {
                self.entries[only]
                    .dimensions(&self.layout, self.region)
                    .map(|_| Some(only))
            }
            _ => Ok(None),
        }
    }

    /// The fastest schedule so far. Without times, it is the one that the cost model prefers.
    fn favourite(&mut self) -> Result<usize> {
        loop {
            let rank = |entry: &ScheduleContender| entry.milliseconds.unwrap_or(f32::INFINITY);
            let serving = self
                .entries
                .iter()
                .enumerate()
                .filter(|(_, entry)| entry.dimensions != Some(None));
            let (best, _) = serving
                .min_by(|(_, a), (_, b)| rank(a).total_cmp(&rank(b)))
                .ok_or_else(|| {
                    Error::Backend("no schedule of a fused launch fits this GPU".to_owned())
                })?;
            if self.entries[best]
                .dimensions(&self.layout, self.region)?
                .is_some()
            {
                return Ok(best);
            }
        }
    }

    /// Sets up a trial of a compiled schedule that lacks one. With none left, it reads the times.
    fn next_trial(
        &mut self,
        toolchain: &Toolchain,
        background: &mut Background,
    ) -> Result<Option<usize>> {
        let is_open = |entry: &ScheduleContender| entry.milliseconds.is_none();
        let contenders = &mut self.entries[..self.contenders];
        for entry in contenders.iter_mut().filter(|entry| is_open(entry)) {
            background.request(&entry.candidate);
        }
        // Loading code stalls the device, so trials wait for the last of it.
        if contenders
            .iter()
            .any(|entry| is_open(entry) && !entry.candidate.is_compiled())
        {
            return Ok(None);
        }
        for entry in contenders.iter_mut().filter(|entry| is_open(entry)) {
            if entry.dimensions(&self.layout, self.region)?.is_none() {
                entry.milliseconds = Some(f32::MAX);
            }
        }
        let trials = if self.region.volume() < STEADY_VERTICES {
            TRIALS
        } else {
            TRIALS / 2
        };
        let untried = contenders
            .iter_mut()
            .enumerate()
            .filter(|(_, entry)| is_open(entry) && entry.trials.len() < trials);
        if let Some((number, entry)) = untried.min_by_key(|(_, entry)| entry.trials.len()) {
            entry.trials.push([
                Event::timed(&toolchain.device)?,
                Event::timed(&toolchain.device)?,
            ]);
            return Ok(Some(number));
        }
        contenders
            .iter_mut()
            .filter(|entry| is_open(entry))
            .try_for_each(ScheduleContender::read_trials)?;
        let times: Vec<Option<f32>> = self
            .entries
            .iter()
            .map(|entry| entry.milliseconds)
            .collect();
        toolchain.cache.put(
            &self.key,
            &serde_json::to_vec(&times).expect("numbers can be written"),
        );
        if tuning_log::is_on() {
            self.log()?;
        }
        Ok(None)
    }

    /// The schedules that were timed, with their milliseconds, fastest first.
    pub fn ranking(&self) -> Vec<(f32, &Candidate)> {
        let timed = self.entries.iter().filter_map(|entry| {
            Some((
                entry.milliseconds.filter(|&time| time < f32::MAX)?,
                &*entry.candidate,
            ))
        });
        let mut ranking: Vec<_> = timed.collect();
        ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranking
    }

    fn log(&self) -> Result<()> {
        for (milliseconds, candidate) in self.ranking() {
            let LoadedKernel {
                program,
                function,
                resident_blocks,
            } = candidate.kernel()?;
            tuning_log::write(format_args!(
                "tuned {} on {:?}: {milliseconds:.4} ms, expected {:.4}, {} registers, {} B local, {resident_blocks} blocks, {}",
                program.entry,
                self.region.size(),
                1e3 * candidate.expected_seconds(),
                function.registers,
                function.local_bytes,
                program.schedule
            ));
        }
        Ok(())
    }
}
