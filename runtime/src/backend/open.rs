//! Names and opens a back end.

use super::Backend;
use super::reference::Reference;
use crate::{Error, Result};
use std::{fmt, str::FromStr};

/// What a simulation computes on. Every choice gives the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if every rank has one, else the CPU, else the interpreter.
    #[default]
    Auto,
    /// An NVIDIA GPU. Needs the `cuda` feature.
    Cuda,
    /// Native code on the cores of the host.
    Cpu,
    /// The interpreter, which is slow and defines the right result.
    Reference,
}

const NAMES: [(Device, &str); 4] = [
    (Device::Auto, "auto"),
    (Device::Cuda, "cuda"),
    (Device::Cpu, "cpu"),
    (Device::Reference, "reference"),
];

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES
            .iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(text));
        found.map(|(device, _)| *device).ok_or_else(|| {
            Error::Invalid(format!(
                "`{text}` is not a back end: choose auto, cuda, cpu or reference"
            ))
        })
    }
}

/// What a back end is opened with.
pub struct Request<'a> {
    /// The threads of a CPU back end, or none for all that the process may use.
    pub threads: Option<usize>,
    /// A schedule to force.
    pub schedule: Option<&'a str>,
    /// The PTX that was built into the program, or nothing.
    pub embedded: &'static str,
    /// Picks this rank's GPU, given how many there are.
    pub choose_gpu: &'a dyn Fn(usize) -> usize,
}

/// Opens a back end of one kind. The ranks of a simulation settle together what `Auto` comes to.
pub fn open(device: Device, request: &Request) -> Result<Box<dyn Backend>> {
    match device {
        Device::Auto => Err(Error::Invalid("`auto` is no kind of device".to_owned())),
        Device::Cuda => open_cuda(request),
        Device::Cpu => open_cpu(request),
        Device::Reference => open_reference(request),
    }
}

#[cfg(feature = "cuda")]
fn open_cuda(request: &Request) -> Result<Box<dyn Backend>> {
    let preference = request
        .schedule
        .unwrap_or_default()
        .parse()
        .map_err(Error::Invalid)?;
    let ordinal = (request.choose_gpu)(super::cuda::device_count()? as usize);
    Ok(Box::new(
        super::cuda::Cuda::new(ordinal as u32)?
            .preferring(preference)
            .with_embedded(request.embedded),
    ))
}

#[cfg(not(feature = "cuda"))]
fn open_cuda(_request: &Request) -> Result<Box<dyn Backend>> {
    Err(Error::Unavailable(
        "this build has no CUDA back end: build it with `--features cuda`".to_owned(),
    ))
}

fn open_reference(request: &Request) -> Result<Box<dyn Backend>> {
    check_schedule(Device::Reference, request.schedule.unwrap_or_default())?;
    Ok(Box::<Reference>::default())
}

/// Refuses a schedule that a kind of device does not have, without opening one. The interpreter takes that of
/// any other back end, so that a run can be repeated on it unchanged, but not a misspelt one.
pub fn check_schedule(device: Device, schedule: &str) -> Result<()> {
    match (device, schedule.parse::<alfven_codegen::ptx::Preference>()) {
        (Device::Cuda, Err(why)) => Err(Error::Invalid(why)),
        (Device::Cpu, _) | (_, Err(_)) => super::cpu::Schedule::parse(schedule).map(drop),
        _ => Ok(()),
    }
}

fn open_cpu(request: &Request) -> Result<Box<dyn Backend>> {
    let cpu = super::cpu::Cpu::open(request.threads, request.schedule)?;
    Ok(Box::new(cpu))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interpreter_takes_the_schedules_of_all_back_ends_and_no_other() {
        for (schedule, is_one) in [
            ("march:rows=2", true),
            ("direct march:threads=32x4", true),
            ("tuned", true),
            ("drect", false),
            ("march:rows=2,threads=32x4", false),
        ] {
            let request = Request {
                embedded: "",
                threads: None,
                schedule: Some(schedule),
                choose_gpu: &|_| 0,
            };
            assert_eq!(
                open(Device::Reference, &request).is_ok(),
                is_one,
                "{schedule}"
            );
        }
    }
}
