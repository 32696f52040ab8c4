//! What each rank computes on.

use super::Cluster;
use crate::backend::{self, Backend, Request};
use crate::{Device, Error, Notice, Result};
use std::sync::{Arc, Once};

/// Makes a back end that the runtime does not know, such as a simulator.
pub(crate) type BackendMaker = Arc<dyn Fn() -> Box<dyn Backend> + Send + Sync>;

/// The user's choice of a back end, which changes no result.
#[derive(Clone, Default)]
pub(crate) struct BackendOptions {
    pub device: Device,
    pub gpu: Option<usize>,
    pub threads: Option<usize>,
    pub schedule: Option<String>,
    pub embedded: &'static str,
    pub custom_backend: Option<BackendMaker>,
}

impl Cluster {
    /// Opens this rank's back end, and says which kind of device that is. Collective.
    pub fn open_backend(&self, options: &BackendOptions) -> Result<(Device, Box<dyn Backend>)> {
        self.comm.require(options.threads != Some(0), || {
            Error::Invalid("the number of threads must be at least 1".to_owned())
        })?;
        let seat = self.comm.seat();
        let request = Request {
            threads: options.threads.or(seat.threads),
            schedule: options.schedule.as_deref(),
            embedded: options.embedded,
            // Ranks share GPUs when there are too few.
            choose_gpu: &|visible| options.gpu.unwrap_or(seat.number % visible.max(1)),
        };
        match &options.custom_backend {
            Some(make) => Ok((options.device, make())),
            None => self.open_together(options.device, |device| backend::open(device, &request)),
        }
    }

    /// Under `Auto`, takes the fastest kind of device that every rank can open. A job runs at the pace of
    /// its slowest rank, so one that fell back alone would only hide why.
    pub fn open_together<T>(
        &self,
        wanted: Device,
        open: impl Fn(Device) -> Result<T>,
    ) -> Result<(Device, T)> {
        let mut device = match wanted {
            Device::Auto if cfg!(feature = "cuda") => Device::Cuda,
            Device::Auto => Device::Cpu,
            named => named,
        };
        loop {
            let (opened, slower) = (open(device), slower_than(device));
            let slower = slower.filter(|_| wanted == Device::Auto);
            let lack = match &opened {
                Err(Error::Unavailable(cause)) if slower.is_some() => Some(cause.clone()),
                _ => None,
            };
            let lacks = self.comm.gather_records(&lack)?;
            let Some(cause) = why_lacking(device, &lacks) else {
                return Ok((device, self.comm.agree(opened)?));
            };
            // A rank that was told its device keeps it.
            if let Some((next, name)) = slower {
                // A sweep over parameters may build thousands of simulations.
                static SAID: [Once; 2] = [Once::new(), Once::new()];
                if self.comm.rank() == 0 {
                    let note = Notice::Note(format!("using {name}, because {cause}"));
                    SAID[usize::from(next == Device::Cpu)].call_once(|| self.comm.tell([note]));
                }
                device = next;
            }
        }
    }
}

/// What `Auto` takes next, with its name in a sentence.
fn slower_than(device: Device) -> Option<(Device, &'static str)> {
    match device {
        Device::Cuda => Some((Device::Cpu, "the CPU")),
        Device::Cpu => Some((Device::Reference, "the slow reference interpreter")),
        _ => None,
    }
}

/// The cause of the first rank that lacks the device, with its number if other ranks have one.
fn why_lacking(device: Device, lacks: &[Option<String>]) -> Option<String> {
    let mut lacking = lacks.iter().enumerate();
    let (rank, cause) = lacking.find_map(|(rank, lack)| Some((rank, lack.as_ref()?)))?;
    Some(match lacks.contains(&None) {
        false => cause.clone(),
        true => format!(
            "all ranks take the same back end, and rank {rank} cannot use `{device}`: {cause}"
        ),
    })
}
