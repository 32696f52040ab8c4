//! What a step costs, and what the device can do.

use super::sequence::Site;
use super::{Engine, SequenceId};
use crate::Result;
use crate::backend::Stream;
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
    /// A report for each call of a sequence that has been compiled. Not collective.
    pub fn kernel_reports(&self, sequence: SequenceId) -> Vec<KernelReport> {
        let mut host: Option<&Site> = None;
        let reports = self.sites(sequence).iter().filter_map(|site| {
            if let Some(host) = host.take() {
                return Some(KernelReport {
                    name: self.model[site.invocation.kernel].name.clone(),
                    schedule: "fused".to_owned(),
                    reason: format!(
                        "it reads only centres, so it runs within `{}`, whose figures include it",
                        self.model[host.invocation.kernel].name
                    ),
                    fused_calls: 1,
                    ..KernelReport::default()
                });
            }
            host = site.fusion().map(|_| site);

            let (plan, variant) = (site.plans.get(site.current)?, site.running().variant());
            let description = self
                .backend
                .describe(*variant.code.prepared(plan.wrap).get()?);
            let routine = &variant.exact;
            Some(KernelReport {
                name: self.model[site.invocation.kernel].name.clone(),
                schedule: description.schedule,
                reason: description.reason,
                fused_calls: if site.fused > 1 {
                    description.fused_calls.max(1)
                } else {
                    1
                },
                bytes_per_vertex: routine.footprint.reals_moved() * self.grid.element_bytes,
                flops_per_vertex: routine.flops(),
                taps_per_vertex: routine.footprint.tap_count(),
                registers: description.registers,
                spilled_bytes: description.spilled_bytes,
            })
        });
        reports.collect()
    }

    /// The bytes per second, read and written together, of a plain copy on the device. Not collective.
    pub fn copy_bandwidth(&mut self) -> Result<f64> {
        let report = self.backend.report()?;
        let spare = if report.total_memory == 0 {
            u64::MAX
        } else {
            report.free_memory / 8
        };
        let bytes = COPIED_BYTES.min(spare).max(1 << 20) as usize & !0xfff;
        let (a, b) = (self.backend.allocate(bytes)?, self.backend.allocate(bytes)?);
        let mut fastest = Duration::MAX;
        // The first round also touches the pages.
        for _ in 0..=TIMED_COPIES {
            self.backend.synchronize(None)?;
            let began = Instant::now();
            self.backend.copy(Stream::MAIN, &a, &b)?;
            self.backend.copy(Stream::MAIN, &b, &a)?;
            self.backend.synchronize(None)?;
            fastest = fastest.min(began.elapsed());
        }
        Ok(4.0 * bytes as f64 / fastest.as_secs_f64())
    }
}
