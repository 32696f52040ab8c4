//! The user's choices about ranks, each with a spelling for command lines and the environment.

use crate::{Error, Result};
use std::fmt;
use std::str::FromStr;

/// How a grid is spread over ranks, and how they talk. No choice here changes a result.
///
/// Every rank must make the same choices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Distribution {
    /// How many subdomains lie along each axis. `ALFVEN_DECOMPOSE`.
    pub process_grid: ProcessGrid,
    /// Axes whose periodic ghosts travel as messages even if the axis has one subdomain, so that one
    /// rank can test and time the exchange. `ALFVEN_FORCE_AXES`, such as `xz`.
    pub forced_axes: [bool; 3],
    /// The tiers that may carry data. `ALFVEN_TRANSPORT`.
    pub transport: Transport,
    /// Whether the inner box computes while halos travel; by default, where that measures faster.
    /// `ALFVEN_OVERLAP`: `on`, `off` or `auto`.
    pub overlap: Option<bool>,
    /// Host names or node numbers, in the order in which the nodes take blocks of the process grid.
    /// `ALFVEN_NODE_ORDER`, with commas.
    pub node_order: Vec<String>,
    /// Whether the ranks take the subdomains in their own order, and no node a block of them.
    pub keeps_order: bool,
    /// Makes one machine pose as several. `ALFVEN_POSE`.
    pub pose: Option<Pose>,
    /// Whether exchange buffers in host memory ask for huge pages. `ALFVEN_HUGE_PAGES`: `on` or `off`.
    pub huge_pages: bool,
    /// The most bytes that a rank may use for one set of exchange buffers. `ALFVEN_HEAP_LIMIT`.
    pub heap_limit: Option<usize>,
}

impl Distribution {
    /// The defaults, changed by whichever `ALFVEN_` variables are set.
    pub fn from_env() -> Result<Self> {
        let list = |text: &str| Ok(items(text).map(String::from).collect());
        let auto_or_switch = |text: &str| (text != "auto").then(|| switch(text)).transpose();
        Ok(Self {
            process_grid: variable("ALFVEN_DECOMPOSE", str::parse)?,
            forced_axes: variable("ALFVEN_FORCE_AXES", axes)?,
            transport: variable("ALFVEN_TRANSPORT", str::parse)?,
            overlap: variable("ALFVEN_OVERLAP", auto_or_switch)?,
            node_order: variable("ALFVEN_NODE_ORDER", list)?,
            keeps_order: false,
            pose: variable("ALFVEN_POSE", |text| text.parse().map(Some))?,
            huge_pages: variable("ALFVEN_HUGE_PAGES", switch)?,
            heap_limit: variable("ALFVEN_HEAP_LIMIT", |text| {
                text.parse()
                    .map(Some)
                    .map_err(|_| expected("a number of bytes", text))
            })?,
        })
    }
}

fn variable<T: Default>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    match std::env::var_os(name)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
    {
        "" => Ok(T::default()),
        text => parse(text).map_err(|cause| Error::Invalid(format!("{name}: {cause}"))),
    }
}

fn expected(what: &str, text: &str) -> Error {
    Error::Invalid(format!("expected {what}, found `{text}`"))
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim)
}

fn switch(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" => Ok(true),
        "off" | "0" | "false" | "no" => Ok(false),
        _ => Err(expected("`on` or `off`", text)),
    }
}

fn axes(text: &str) -> Result<[bool; 3]> {
    let letters = text.to_ascii_lowercase();
    if letters.chars().any(|letter| !"xyz, ".contains(letter)) {
        return Err(expected("some of the axes x, y and z", text));
    }
    Ok(['x', 'y', 'z'].map(|axis| letters.contains(axis)))
}

/// Positive numbers between commas or `x`s.
fn counts(text: &str) -> Option<Vec<usize>> {
    let count = |item: &str| item.trim().parse().ok().filter(|&count| count > 0);
    text.split([',', 'x']).map(count).collect()
}

/// How many subdomains lie along each axis. Spelt `auto`, `pencils`, `slabs` or `X,Y,Z`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProcessGrid {
    /// Morton order for a power of two of ranks, and the least surface for any other number.
    #[default]
    Auto,
    /// The same, splitting only y and z.
    Pencils,
    /// Splitting only z.
    Slabs,
    /// This many along x, y and z.
    Exactly([usize; 3]),
}

impl FromStr for ProcessGrid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.trim(), counts(text).as_deref()) {
            ("auto", _) => Ok(Self::Auto),
            ("pencils", _) => Ok(Self::Pencils),
            ("slabs", _) => Ok(Self::Slabs),
            (_, Some(&[x, y])) => Ok(Self::Exactly([x, y, 1])),
            (_, Some(&[x, y, z])) => Ok(Self::Exactly([x, y, z])),
            _ => Err(expected(
                "a process grid such as `2,2,1`, or `auto`, `pencils` or `slabs`",
                text,
            )),
        }
    }
}

/// A way for data to get from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier {
    /// The sender writes into the memory of a receiver in the same process.
    Local,
    /// The sender writes into the memory of another process: CUDA IPC, or shared memory on CPUs.
    Ipc,
    /// A message from and to the back end's own memory. On GPUs it needs a CUDA-aware MPI.
    Direct,
    /// A message between page-locked copies on the hosts. It works everywhere.
    Staged,
}

impl Tier {
    /// The nearest first.
    pub(crate) const ALL: [Self; 4] = [Self::Local, Self::Ipc, Self::Direct, Self::Staged];

    /// Whether the sender writes into the receiver's memory.
    pub(crate) fn is_mapped(self) -> bool {
        matches!(self, Self::Local | Self::Ipc)
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(["local", "ipc", "direct", "staged"][*self as usize])
    }
}

impl FromStr for Tier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "local" => Ok(Self::Local),
            "ipc" | "shared" | "shm" => Ok(Self::Ipc),
            "direct" | "gpu-direct" => Ok(Self::Direct),
            "staged" | "staging" => Ok(Self::Staged),
            _ => Err(expected(
                "a transport (`auto`, `local`, `ipc`, `direct` or `staged`)",
                text,
            )),
        }
    }
}

/// The tiers that may be used. Each pair of ranks takes the nearest that works, or the run is refused.
///
/// Spelt `auto` for all, `staged` or `ipc,staged` for only those, and `no-ipc` for all but that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transport {
    switched_off: [bool; 4],
}

impl Transport {
    /// Forces a tier.
    pub fn only(tier: Tier) -> Self {
        Self {
            switched_off: Tier::ALL.map(|other| other != tier),
        }
    }

    /// Switches a tier off.
    #[must_use]
    pub fn without(mut self, tier: Tier) -> Self {
        self.switched_off[tier as usize] = true;
        self
    }

    pub(crate) fn allows(self, tier: Tier) -> bool {
        !self.switched_off[tier as usize]
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut wanted, mut unwanted) = (Vec::<Tier>::new(), Vec::new());
        for item in items(text).filter(|&item| item != "auto") {
            match item.strip_prefix("no-") {
                Some(tier) => unwanted.push(tier.parse()?),
                None => wanted.push(item.parse()?),
            }
        }
        let is_off =
            |tier| unwanted.contains(&tier) || !(wanted.is_empty() || wanted.contains(&tier));
        Ok(Self {
            switched_off: Tier::ALL.map(is_off),
        })
    }
}

/// Pretended nodes and sockets, which let one machine use every tier.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pose {
    /// Consecutive ranks fill sockets, and consecutive sockets nodes. Spelt `2` or `2x4`.
    Evenly {
        /// How many nodes.
        nodes: usize,
        /// How many sockets each has.
        sockets: usize,
    },
    /// The node and the socket of each rank. Spelt `0,1,0,1` or `0.0,0.1,1.0,1.1`.
    Each(Vec<(usize, usize)>),
}

impl Pose {
    /// The node and the socket of a rank.
    pub(crate) fn place(&self, rank: usize, ranks: usize) -> Result<(usize, usize)> {
        match self {
            &Self::Evenly { nodes, sockets } => {
                let sockets = sockets.clamp(1, ranks);
                let socket = rank * nodes.clamp(1, ranks) * sockets / ranks;
                Ok((socket / sockets, socket % sockets))
            }
            Self::Each(places) if places.len() == ranks => Ok(places[rank]),
            Self::Each(places) => Err(Error::Invalid(format!(
                "the pose places {} ranks, but there are {ranks}",
                places.len()
            ))),
        }
    }
}

impl FromStr for Pose {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let place = |item: &str| {
            let (node, socket) = item.split_once('.').unwrap_or((item, "0"));
            Some((node.parse().ok()?, socket.parse().ok()?))
        };
        let pose = match counts(text).as_deref() {
            _ if text.contains(',') => items(text)
                .map(place)
                .collect::<Option<_>>()
                .map(Self::Each),
            Some(&[nodes]) => Some(Self::Evenly { nodes, sockets: 1 }),
            Some(&[nodes, sockets]) => Some(Self::Evenly { nodes, sockets }),
            _ => None,
        };
        pose.ok_or_else(|| {
            expected(
                "`NODES`, `NODESxSOCKETS` or each rank's node, such as `0,1,0`",
                text,
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transport_is_forced_listed_or_switched_off() {
        let allowed =
            |text: &str| Tier::ALL.map(|tier| text.parse::<Transport>().unwrap().allows(tier));
        assert_eq!(allowed("auto"), [true; 4]);
        assert_eq!(allowed("staged"), [false, false, false, true]);
        assert_eq!(allowed("shm, direct"), [false, true, true, false]);
        assert_eq!(allowed("no-ipc,no-local"), [false, false, true, true]);
        assert!(
            "pigeon"
                .parse::<Transport>()
                .unwrap_err()
                .to_string()
                .contains("`pigeon`")
        );
    }

    #[test]
    fn malformed_choices_are_refused() {
        for text in ["", "4", "2,0,1", "-1,2,2", "1,2,3,4", "2.5,1,1"] {
            assert!(text.parse::<ProcessGrid>().is_err(), "{text}");
        }
        assert_eq!(
            "2x3x1".parse::<ProcessGrid>().unwrap(),
            ProcessGrid::Exactly([2, 3, 1])
        );
        assert!(axes("xt").is_err() && "0".parse::<Pose>().is_err() && switch("maybe").is_err());
    }

    #[test]
    fn five_ranks_pose_as_three_and_two() {
        let pose: Pose = "2".parse().unwrap();
        let nodes: Vec<_> = (0..5).map(|rank| pose.place(rank, 5).unwrap().0).collect();
        assert_eq!(nodes, [0, 0, 0, 1, 1]);
        assert_eq!(
            "0.1,1".parse::<Pose>().unwrap(),
            Pose::Each(vec![(0, 1), (1, 0)])
        );
    }
}
