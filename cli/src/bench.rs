//! `alfven bench`.

use crate::simulation::{self, Simulation, describe, grid_size};
use crate::{Result, print};
use alfven::__private::Stepper;
use alfven::{KernelReport, StepTimes};
use clap::Args;
use serde_json::{Value, json};
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

const BATCHES: usize = 5;
/// Tuning rides on the first launches, and is waited for this long at most.
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);
const WARM_UP_STEPS: u64 = 8;

const EXAMPLES: &str = "\
Examples:
  alfven bench examples/mhd --set 'AC_ngrid={256,256,256}' --set dt=1e-4
  alfven bench examples/heat --schedule direct --json";

/// Time a model's step, and say how each kernel runs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The steps in each of the five timed batches
    #[arg(long, value_name = "N", default_value = "20")]
    steps: NonZeroU64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    simulation: simulation::Arguments,
}

struct Figures {
    /// The milliseconds per step of each batch, in the order in which they ran.
    batches: [f64; BATCHES],
    /// Each call of a step, with its milliseconds if they are known.
    kernels: Vec<(KernelReport, Option<f64>)>,
    /// Of a plain copy on one device, in bytes per second.
    bandwidth: f64,
    vertices: f64,
    ranks: usize,
    /// Where a step's time goes, if halos travel.
    parts: Option<StepTimes>,
}

pub fn bench(arguments: &Arguments) -> Result<()> {
    arguments.simulation.on_ranks(None, |simulation, run| {
        let mut stepper = run.stepper(simulation)?;
        let figures = measure(simulation, &mut stepper, arguments.steps.get())?;
        match simulation.communicator().rank() {
            0 if arguments.json => print(figures.json(simulation, arguments.steps.get())?),
            0 => print(format_args!(
                "{}\n{}",
                describe(simulation)?,
                figures.text()
            )),
            _ => Ok(()),
        }
    })
}

fn measure(simulation: &mut Simulation, stepper: &mut Stepper, steps: u64) -> Result<Figures> {
    stepper.advance(simulation, steps.min(WARM_UP_STEPS))?;
    let began = Instant::now();
    loop {
        simulation.synchronize()?;
        let mut is_tuning = [f64::from(u8::from(
            simulation.is_tuning() && began.elapsed() < LONGEST_WARM_UP,
        ))];
        simulation.communicator().max(&mut is_tuning)?;
        if is_tuning == [0.0] {
            break;
        }
        stepper.advance(simulation, steps.clamp(WARM_UP_STEPS, 4 * WARM_UP_STEPS))?;
    }
    let mut batches = [0.0; BATCHES];
    for batch in &mut batches {
        simulation.synchronize()?;
        let began = Instant::now();
        stepper.advance(simulation, steps)?;
        simulation.synchronize()?;
        *batch = 1e3 * began.elapsed().as_secs_f64() / steps as f64;
    }
    let reports = stepper.kernel_reports(simulation);
    let times = match reports.len() {
        1 => vec![median(batches)],
        _ => stepper
            .time_calls(simulation, steps.min(WARM_UP_STEPS))?
            .iter()
            .map(|seconds| 1e3 * seconds)
            .collect(),
    };
    let is_timed = times.len() == reports.len();
    let few = steps.min(WARM_UP_STEPS);
    let parts = simulation.time_parts(few, |simulation| stepper.advance(simulation, few))?;
    Ok(Figures {
        parts: (parts.bytes_sent > 0).then_some(parts),
        batches,
        kernels: reports
            .into_iter()
            .enumerate()
            .map(|(call, report)| (report, is_timed.then(|| times[call])))
            .collect(),
        bandwidth: Stepper::copy_bandwidth(simulation)?,
        vertices: grid_size(simulation)?.into_iter().map(f64::from).product(),
        ranks: simulation.communicator().size(),
    })
}

fn milliseconds_of(parts: StepTimes) -> [f64; 4] {
    [parts.compute, parts.pack, parts.transfer, parts.wait].map(|time| 1e3 * time.as_secs_f64())
}

fn median(mut batches: [f64; BATCHES]) -> f64 {
    batches.sort_by(f64::total_cmp);
    batches[BATCHES / 2]
}

impl Figures {
    /// The time that a plain copy takes to move so many bytes for each vertex, as a share of `milliseconds`.
    fn roofline_share(&self, bytes_per_vertex: usize, milliseconds: f64) -> f64 {
        1e3 * bytes_per_vertex as f64 * self.vertices
            / self.ranks as f64
            / self.bandwidth
            / milliseconds
    }

    fn step_share(&self) -> f64 {
        self.roofline_share(
            self.kernels
                .iter()
                .map(|(kernel, _)| kernel.bytes_per_vertex)
                .sum(),
            median(self.batches),
        )
    }

    fn json(&self, simulation: &mut Simulation, steps: u64) -> Result<Value> {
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
            "grid": grid_size(simulation)?,
            "backend": simulation.device().to_string(),
            "device": simulation.device_report()?.name,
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
            "memory_bytes_per_rank": simulation.memory_in_use(),
            "copy_bytes_per_second": self.bandwidth,
            "roofline_share": self.step_share(),
            "kernels": Value::from_iter(kernels),
        }))
    }

    fn text(&self) -> String {
        let (time, [fastest, slowest]) = (
            median(self.batches),
            [f64::min, f64::max].map(|pick| self.batches.into_iter().fold(f64::NAN, pick)),
        );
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
