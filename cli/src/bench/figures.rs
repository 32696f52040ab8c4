//! What `alfven bench` has measured, as text and as JSON.

use crate::Result;
use crate::simulation::grid_size;
use alfven::dynamic::Simulation;
use alfven::{KernelReport, StepTimes};
use serde_json::{Value, json};

pub const BATCHES: usize = 5;

pub struct Figures {
    /// The milliseconds per step of each batch, in the order in which they ran.
    pub batches: [f64; BATCHES],
    /// Each call of a step, with its milliseconds if they are known.
    pub kernels: Vec<(KernelReport, Option<f64>)>,
    /// The bandwidth of a plain copy on one device, in bytes per second.
    pub bandwidth: f64,
    pub vertices: f64,
    pub ranks: usize,
    /// Where a step's time goes, if halos travel.
    pub parts: Option<StepTimes>,
}

fn milliseconds_of(parts: StepTimes) -> [f64; 4] {
    [parts.compute, parts.pack, parts.transfer, parts.wait].map(|time| 1e3 * time.as_secs_f64())
}

fn sorted(mut batches: [f64; BATCHES]) -> [f64; BATCHES] {
    batches.sort_by(f64::total_cmp);
    batches
}

pub fn median(batches: [f64; BATCHES]) -> f64 {
    sorted(batches)[BATCHES / 2]
}

impl Figures {
    /// The time that a plain copy takes to move so many bytes for each vertex, as a share of `milliseconds`.
    fn roofline_share(&self, bytes_per_vertex: usize, milliseconds: f64) -> f64 {
        let bytes_per_rank = bytes_per_vertex as f64 * self.vertices / self.ranks as f64;
        1e3 * bytes_per_rank / self.bandwidth / milliseconds
    }

    fn step_share(&self) -> f64 {
        let bytes = self
            .kernels
            .iter()
            .map(|(kernel, _)| kernel.bytes_per_vertex);
        self.roofline_share(bytes.sum(), median(self.batches))
    }

    pub fn json(&self, simulation: &Simulation, steps: u64) -> Result<Value> {
        let kernels = self.kernels.iter().map(|(kernel, milliseconds)| {
            json!({
                "name": kernel.name,
                "schedule": kernel.schedule,
                "reason": kernel.reason,
                "fused_calls": kernel.fused_calls,
                "bytes_per_point": kernel.bytes_per_vertex,
                "flops_per_point": kernel.flops_per_vertex,
                "loads_per_point": kernel.taps_per_vertex,
                "registers": kernel.registers,
                "spilled_bytes": kernel.spilled_bytes,
                "ms_per_call": milliseconds,
                "roofline_share": milliseconds.map(|time| self.roofline_share(kernel.bytes_per_vertex, time)),
            })
        });
        Ok(json!({
            "ms_per_step": median(self.batches),
            "batches_ms_per_step": self.batches,
            "steps_per_batch": steps,
            "points_per_second": 1e3 * self.vertices / median(self.batches),
            "grid": grid_size(simulation),
            "backend": simulation.device().to_string(),
            "device": simulation.first_rank().device_report()?.name,
            "ranks": self.ranks,
            "parts": self.parts.map(|parts| {
                let [compute, pack, transfer, wait] = milliseconds_of(parts);
                json!({
                    "compute_ms": compute,
                    "pack_ms": pack,
                    "transfer_ms": transfer,
                    "wait_ms": wait,
                    "bytes_sent_per_rank": parts.bytes_sent,
                })
            }),
            "memory_bytes_per_rank": simulation.first_rank().memory_in_use(),
            "copy_bytes_per_second": self.bandwidth,
            "roofline_share": self.step_share(),
            "kernels": Value::from_iter(kernels),
        }))
    }

    pub fn text(&self) -> String {
        let time = median(self.batches);
        let [fastest, .., slowest] = sorted(self.batches);
        let mut text = format!(
            "{time:.4} ms per step (the median of {BATCHES} batches, from {fastest:.4} to {slowest:.4})\n\
             {:.1} million points per second, {:.0}% of the roofline (a copy moves {:.1} GB/s)",
            self.vertices / time / 1e3,
            100.0 * self.step_share(),
            self.bandwidth / 1e9
        );
        if let Some(parts) = self.parts {
            let [compute, pack, transfer, wait] = milliseconds_of(parts);
            text += &format!(
                "\none part at a time: compute {compute:.4}, pack {pack:.4}, transfer {transfer:.4}, wait {wait:.4} ms"
            );
            text += &format!("; a rank sends {} bytes", parts.bytes_sent);
        }
        for (kernel, milliseconds) in &self.kernels {
            let KernelReport {
                name,
                schedule,
                reason,
                bytes_per_vertex: bytes,
                flops_per_vertex: flops,
                taps_per_vertex: loads,
                ..
            } = kernel;
            text += &format!("\n\n{name}\n  schedule   {schedule}\n  why        {reason}");
            text += &format!("\n  per point  {bytes} bytes, {flops} operations, {loads} loads");
            if kernel.fused_calls > 1 {
                text += &format!("\n  fused      {} steps in one launch", kernel.fused_calls);
            }
            if let Some(registers) = kernel.registers {
                text += &format!(
                    "\n  registers  {registers}, with {} bytes spilled",
                    kernel.spilled_bytes.unwrap_or(0)
                );
            }
            if let Some(time) = milliseconds {
                text += &format!(
                    "\n  time       {time:.4} ms, {:.0}% of the roofline",
                    100.0 * self.roofline_share(*bytes, *time)
                );
            }
        }
        text
    }
}
