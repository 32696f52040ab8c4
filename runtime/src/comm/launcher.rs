//! What `mpirun`, `srun` and their kin tell a process through its environment.
//!
//! Processes that are meant to share a grid but are not joined would each compute all of it, and take
//! themselves for rank 0. So a process that is one of several must have MPI, or be declared independent.

use crate::{Error, Result};

const INDEPENDENT: &str = "ALFVEN_INDEPENDENT";
/// The number of processes, from Open MPI, MPICH and Intel MPI, MVAPICH, and Slurm. A launcher that runs
/// inside a Slurm step knows better than Slurm, so the first that is set counts.
const SIZES: [&str; 4] = [
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
];
/// This process's number, from launchers that need not say how many there are: PMIx, PMI by a socket or
/// by a port, and Cray's two.
const RANKS: [&str; 5] = [
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "ALPS_APP_PE",
];
/// Its number on its machine.
const LOCAL_RANKS: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

/// How this process was started.
pub(super) struct Launcher {
    /// The user says that each process is a run of its own.
    pub is_independent: bool,
    pub local_rank: Option<usize>,
    /// Each with the variable that gave it.
    size: Option<(&'static str, usize)>,
    rank: Option<(&'static str, usize)>,
    /// Whether `srun` started it, and not an `mpirun` that runs under Slurm.
    is_from_srun: bool,
}

impl Launcher {
    pub fn of_process() -> Result<Self> {
        Self::of(|name| std::env::var(name).ok())
    }

    fn of(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let first = |names: &[&'static str]| {
            let mut names = names.iter();
            names.find_map(|&name| Some((name, variable(name)?.parse().ok()?)))
        };
        let is_independent = match variable(INDEPENDENT).unwrap_or_default().as_str() {
            "1" | "on" => true,
            "" | "0" | "off" => false,
            other => {
                return Err(Error::Invalid(format!(
                    "{INDEPENDENT} is `{other}`: choose 1 or 0"
                )));
            }
        };
        let local_rank = first(&LOCAL_RANKS);
        Ok(Launcher {
            is_independent,
            local_rank: local_rank.map(|(_, rank)| rank),
            size: first(&SIZES),
            rank: first(&RANKS),
            is_from_srun: local_rank.is_some_and(|(name, _)| name.starts_with("SLURM"))
                && variable("SLURM_STEP_NUM_TASKS").is_some(),
        })
    }

    /// Whether MPI may find other processes.
    #[cfg(feature = "mpi")]
    pub fn offers_mpi(&self) -> bool {
        let is_offer = |(name, size): (&str, usize)| size > 1 || !name.starts_with("SLURM");
        self.rank.is_some() || self.size.is_some_and(is_offer)
    }

    /// Refuses, for the reason `why`, if the environment shows that there are other processes.
    pub fn require_alone(&self, why: &str) -> Result<()> {
        match (self.size, self.rank) {
            (Some((name, size @ 2..)), _) => {
                self.refuse(&format!("{size} processes ({name})"), why)
            }
            (_, Some((name, 1..))) => self.refuse(&format!("several processes ({name})"), why),
            _ => Ok(()),
        }
    }

    /// Only MPI could tell rank 0 of a job of unknown size that it is alone.
    #[cfg(any(test, not(feature = "mpi")))]
    pub fn require_alone_without_mpi(&self, why: &str) -> Result<()> {
        self.require_alone(why)?;
        match (self.size, self.rank) {
            (None, Some((name, _))) => {
                self.refuse(&format!("a launcher's processes ({name})"), why)
            }
            _ => Ok(()),
        }
    }

    fn refuse(&self, company: &str, why: &str) -> Result<()> {
        if self.is_independent {
            return Ok(());
        }
        Err(Error::Unavailable(format!(
            "this is one of {company}, but {why}. If each process is a run of its own, set {INDEPENDENT}=1"
        )))
    }

    /// The words that start so many processes in the same way.
    pub fn command(&self, processes: usize) -> Vec<String> {
        let launcher = match self.rank {
            Some(("PMIX_RANK", _)) if self.is_from_srun => "srun --mpi=pmix",
            _ if self.is_from_srun => "srun",
            _ => "mpirun",
        };
        let line = format!("{launcher} -n {processes}");
        line.split(' ').map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(environment: &str) -> Launcher {
        let pairs = || {
            environment
                .split(' ')
                .filter_map(|pair| pair.split_once('='))
        };
        Launcher::of(|name| Some(pairs().find(|pair| pair.0 == name)?.1.to_owned())).unwrap()
    }

    #[test]
    fn one_of_many_processes_is_refused_unless_they_are_independent() {
        let verdict = |environment: &str| launch(environment).require_alone_without_mpi("why");
        for many in [
            "OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0",
            "PMIX_RANK=1",
            "PMIX_RANK=0",
            "PMI_ID=1 PMI_PORT=none",
            "PMI_RANK=3 SLURM_STEP_NUM_TASKS=1",
            "PALS_RANKID=2",
            "MV2_COMM_WORLD_SIZE=4",
            "SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0",
        ] {
            let refusal = verdict(many).unwrap_err().to_string();
            assert!(refusal.contains("set ALFVEN_INDEPENDENT=1"), "{many}");
            verdict(&format!("{many} ALFVEN_INDEPENDENT=1")).unwrap();
        }
        for alone in [
            "",
            "SLURM_NTASKS=8 SLURM_PROCID=0",
            "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
            "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=4",
        ] {
            verdict(alone).unwrap();
        }
    }

    #[test]
    fn a_job_is_resumed_by_the_launcher_that_started_it() {
        let slurm = "SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=0";
        for (more, command) in [
            ("PMIX_RANK=0", "srun --mpi=pmix -n 4"),
            ("PMI_RANK=0", "srun -n 4"),
            ("PMIX_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0", "mpirun -n 4"),
            ("PMI_RANK=0 MPI_LOCALRANKID=0", "mpirun -n 4"),
        ] {
            assert_eq!(
                launch(&format!("{slurm} {more}")).command(4).join(" "),
                command
            );
        }
    }
}
