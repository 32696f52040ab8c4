//! The figures of `alfven bench`: how each call of a step runs, what it costs, and how fast the device copies.

use super::Engine;
use crate::Result;
use crate::backend::Stream;
use alfven_ir::{KernelId, StepsId};
use alfven_step::plan::Launch;
use alfven_step::{Fusing, Plan, Sight, Stretch};
use std::time::{Duration, Instant};

/// How one call of a `ComputeSteps` runs on this rank. Its texts are for people, and their wording may change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KernelReport {
    /// The kernel's name.
    pub name: String,
    /// The schedule, with its sizes.
    pub schedule: String,
    /// Why that schedule was chosen.
    pub reason: String,
    /// How many calls one launch stands for.
    pub fused_calls: u32,
    /// The bytes that pass through memory for each vertex, with a perfect cache and no fusion.
    pub bytes_per_vertex: usize,
    /// The floating-point operations for each vertex, outside loops. A fused multiply-add is two.
    pub flops_per_vertex: usize,
    /// The distinct field values that each vertex reads.
    pub taps_per_vertex: usize,
    /// The registers of a GPU thread.
    pub registers: Option<u32>,
    /// The bytes that a GPU thread spills from them.
    pub spilled_bytes: Option<u32>,
}

/// The largest buffer that [`Engine::copy_bandwidth`] copies: well beyond any cache.
const COPIED_BYTES: u64 = 256 << 20;
const TIMED_COPIES: u32 = 4;

impl Engine {
    /// A report for each call of a `ComputeSteps`, as it runs after the first step. If launches have been timed, each
    /// comes with its least seconds. A call in a loop is reported once. Not collective.
    pub fn kernel_reports(&mut self, steps: StepsId) -> Result<Vec<(KernelReport, Option<f64>)>> {
        let survey = self.survey(&[(steps, self.clock.moment(0)), (steps, self.clock.moment(1))]);
        self.executor.compile(&mut self.rank, survey.plans(1))?;
        let mut reports = Vec::new();
        for sight in &survey.sights[1] {
            if let Sight::Plan(plain, stretch) = sight {
                reports.extend(self.reports_of(plain, stretch));
            }
        }
        Ok(reports)
    }

    /// What a call costs comes from the plain plan, and how it runs from the fusion that has been chosen.
    fn reports_of(&self, plain: &Plan, stretch: &Stretch) -> Vec<(KernelReport, Option<f64>)> {
        let (chosen, calls) = (self.executor.chosen(stretch), calls_of(plain));
        let fusion = chosen.as_ref().map(|chosen| chosen.fusion);
        let (plan, runs) = chosen
            .as_ref()
            .and_then(|chosen| chosen.plan)
            .unwrap_or((plain, 1));
        let steps = fusion.map_or(1, |fusion| fusion.runs);
        // Where runs overlap, the first one starts in a way of its own.
        let running = calls_of(plan)
            .into_iter()
            .skip(if runs > steps { calls.len() } else { 0 });
        let mut reports = Vec::new();
        for ((unfused, kernel, is_own_first), (launch, _, is_first)) in
            calls.iter().copied().zip(running)
        {
            let mut report = KernelReport {
                name: self.model[kernel].name.clone(),
                fused_calls: steps,
                ..KernelReport::default()
            };
            if is_own_first {
                // The code of a scan reaches fields by index and in a loop, which the counts would pass over.
                let routine = Launch {
                    scan: None,
                    ..unfused.clone()
                }
                .code(&self.model)
                .routine;
                report.bytes_per_vertex = routine.footprint.bytes_moved();
                (report.flops_per_vertex, report.taps_per_vertex) =
                    (routine.flops(), routine.footprint.tap_count());
            }
            let compiled = self.executor.code_of(launch);
            // A call that runs within another's launch has no time of its own.
            let time = compiled.least_time.filter(|_| is_first);
            let seconds = time.map(|time| time.as_secs_f64() / f64::from(steps));
            if is_first {
                let description = self.rank.backend.describe(compiled.prepared);
                (report.schedule, report.reason) = (description.schedule, description.reason);
                (report.registers, report.spilled_bytes) =
                    (description.registers, description.spilled_bytes);
                report.fused_calls *= description.fused_calls.max(1);
                let obstacle = fusion
                    .and_then(|fusion| fusion.obstacle_to(reports.len()))
                    .or(launch.apart_because)
                    // The CPU fuses launches that the planner has left apart, and gives its own reasons.
                    .filter(|_| self.executor.planner.fusing() != Fusing::Never);
                if let Some(obstacle) = obstacle.filter(|obstacle| !obstacle.is_empty()) {
                    report.reason += &format!("; not fused with the call before it, as {obstacle}");
                }
            } else {
                let first = &self.model[launch.kernels()[0]].name;
                report.schedule = "fused".to_owned();
                report.reason = format!("it runs within `{first}`, whose time includes it");
            }
            reports.push((report, seconds));
        }
        if let (Some((report, _)), Some(gain)) = (
            reports.first_mut(),
            chosen.and_then(|chosen| chosen.plan.and(chosen.gain)),
        ) {
            report.reason += &format!("; unfused, the step took {gain:.2} times as long");
        }
        reports
    }

    /// Whether calls have tried out schedules, fusions or overlap since this was last asked. Not collective.
    pub fn is_tuning(&mut self) -> bool {
        std::mem::take(&mut self.executor.has_tuned) | self.rank.backend.is_tuning()
    }

    /// The bytes per second, read and written together, of a plain copy on the device. Not collective.
    pub fn copy_bandwidth(&mut self) -> Result<f64> {
        let report = self.rank.backend.report()?;
        let spare = if report.total_memory == 0 {
            u64::MAX
        } else {
            report.free_memory / 8
        };
        let bytes = COPIED_BYTES.min(spare).max(1 << 20) as usize & !0xfff;
        let (a, b) = (
            self.rank.backend.allocate(bytes)?,
            self.rank.backend.allocate(bytes)?,
        );
        let mut fastest = Duration::MAX;
        // The first round also touches the pages.
        for _ in 0..=TIMED_COPIES {
            self.rank.backend.synchronize(None)?;
            let began = Instant::now();
            self.rank.backend.copy(Stream::MAIN, &a, &b)?;
            self.rank.backend.copy(Stream::MAIN, &b, &a)?;
            self.rank.backend.synchronize(None)?;
            fastest = fastest.min(began.elapsed());
        }
        Ok(4.0 * bytes as f64 / fastest.as_secs_f64())
    }
}

/// Each call of a plan: its launch, its kernel, and whether it is the first in that launch.
fn calls_of(plan: &Plan) -> Vec<(&Launch, KernelId, bool)> {
    let calls = plan.launches().flat_map(|launch| {
        launch
            .kernels()
            .iter()
            .enumerate()
            .map(move |(nth, &kernel)| (launch, kernel, nth == 0))
    });
    calls.collect()
}
