//! What a step costs, and what the device can do.

use super::Engine;
use crate::Result;
use crate::backend::Stream;
use alfven_ir::StepsId;
use alfven_step::plan::Purpose;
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
    /// A report for each call of a `ComputeSteps` once it has settled in, with the mean seconds of the call if
    /// launches have been timed. A call in a loop is reported once. Not collective.
    pub fn kernel_reports(&mut self, steps: StepsId) -> Result<Vec<(KernelReport, Option<f64>)>> {
        let survey = self.survey(&[(steps, self.clock.moment(0)), (steps, self.clock.moment(1))]);
        self.executor.compile(&mut self.rank, survey.plans(1))?;
        let mut reports = Vec::new();
        for launch in survey.plans(1).flat_map(|plan| plan.launches()) {
            let Purpose::Calls(kernels) = &launch.purpose else {
                continue;
            };
            let (compiled, name) = (self.executor.code_of(launch), &self.model[kernels[0]].name);
            let (description, routine) = (
                self.rank.backend.describe(compiled.prepared),
                &compiled.code.routine,
            );
            let report = KernelReport {
                name: name.clone(),
                schedule: description.schedule,
                reason: description.reason,
                fused_calls: if compiled.most_repeats > 1 {
                    description.fused_calls.max(1)
                } else {
                    1
                },
                bytes_per_vertex: routine.footprint.reals_moved() * self.grid.element_bytes,
                flops_per_vertex: routine.flops(),
                taps_per_vertex: routine.footprint.tap_count(),
                registers: description.registers,
                spilled_bytes: description.spilled_bytes,
            };
            let (total, count) = compiled.timed;
            let seconds = (count > 0).then(|| total.as_secs_f64() / f64::from(count));
            reports.push((report, seconds));
            reports.extend(kernels[1..].iter().map(|&kernel| {
                let report = KernelReport {
                    name: self.model[kernel].name.clone(),
                    schedule: "fused".to_owned(),
                    reason: format!("it reads only centres, so it runs within `{name}`, whose figures include it"),
                    fused_calls: 1,
                    ..KernelReport::default()
                };
                (report, seconds.map(|_| 0.0))
            }));
        }
        Ok(reports)
    }

    /// Whether calls have tried out schedules or overlap since this was last asked. Not collective.
    pub fn is_tuning(&mut self) -> bool {
        std::mem::take(&mut self.executor.tried_overlap) | self.rank.backend.is_tuning()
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
