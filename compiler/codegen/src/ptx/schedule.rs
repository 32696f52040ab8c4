//! Schedules as data, and their spelling. None changes a bit of the result.

use crate::schedule::{self, MarchSettings};
use std::fmt::{self, Display};

/// A thread for each vertex, or a tile that moves along z.
pub type Schedule = schedule::Schedule<March>;

/// What the user asks of the choice among the schedules that the cost model proposes.
pub type Preference = schedule::Preference<March>;

/// The choices within the march schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct March {
    /// The axis along which a block moves: 2 for z, or 1 for y. In the second case y and z trade places in all
    /// that is said of a march.
    pub along: usize,
    /// The threads of a block along x and y.
    pub threads: [u32; 2],
    /// The neighbouring vertices that one thread computes, along x and y.
    pub points: [u32; 2],
    /// Which planes stay in shared memory.
    pub keep: Keep,
    /// Whether a thread's own column is read from shared memory once, and then queued in registers.
    pub queue: bool,
    /// How values that no other thread needs arrive.
    pub stream: Streaming,
    /// Whether the rim of a fused tile is no wider than its stages need. Otherwise it is rounded up so that tiles
    /// start on the sectors of memory, which costs the more the narrower the fields are.
    pub tight: bool,
    /// How many planes are on their way to shared memory at a time.
    pub ahead: u32,
    /// If not 0, the user wants all calls fused that can be, with up to this many steps in a launch. The code
    /// of a routine does not depend on it.
    pub fuse: u32,
    /// A neighbour's value is computed again, and not passed on, if that takes at most this many operations.
    pub inline: u32,
    /// Into how many parts the routine is split, each with planes and registers of its own.
    pub parts: u32,
    /// If not 0, the assembler may not move work across every so many loads from shared memory. Left
    /// alone it starts loads so early that a large routine spills.
    pub fence: u32,
    /// How many planes one trip of the loop covers.
    pub unroll: u32,
    /// How many blocks must fit on a multiprocessor, which limits the registers.
    pub blocks: u32,
    /// The planes that a block computes, or 0 to choose them from the size of the box.
    pub planes: u32,
}

/// Which of a field's planes a march keeps in shared memory. What it needs of older ones, as far as
/// that can be summed up, is carried in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keep {
    /// All that other threads read.
    All,
    /// As `All`, but sums over the lower planes are carried, which saves their loads.
    Summed,
    /// Those from the centre up that other threads read. The rest of a column is streamed.
    Upper,
    /// Those from the centre to the top of the column, so that each plane is fetched once.
    Column,
    /// Only the newest.
    Newest,
}

/// The way from global memory for a value that only one thread reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Streaming {
    /// To a register, in the trip that uses it.
    Load,
    /// To a register, one trip early.
    Early,
    /// Through shared memory, like the planes.
    Shared,
}

const KEEPS: [(Keep, &str); 5] = [
    (Keep::All, "all"),
    (Keep::Summed, "summed"),
    (Keep::Upper, "upper"),
    (Keep::Column, "column"),
    (Keep::Newest, "newest"),
];
const STREAMS: [(Streaming, &str); 3] = [
    (Streaming::Load, "load"),
    (Streaming::Early, "early"),
    (Streaming::Shared, "shared"),
];

impl Default for March {
    fn default() -> Self {
        March {
            along: 2,
            inline: 0,
            threads: [32, 8],
            points: [1, 1],
            keep: Keep::Upper,
            queue: false,
            stream: Streaming::Load,
            tight: false,
            ahead: 1,
            fuse: 0,
            fence: 0,
            parts: 1,
            unroll: 1,
            blocks: 1,
            planes: 0,
        }
    }
}

impl March {
    /// Has the members for y and z trade places if the march is along y.
    pub(super) fn turn<T>(&self, mut triple: [T; 3]) -> [T; 3] {
        triple.swap(2, self.along);
        triple
    }

    /// The threads of a block.
    pub fn thread_count(&self) -> u32 {
        self.threads[0] * self.threads[1]
    }

    /// The vertices that a block computes in each plane, along x and y.
    pub fn tile(&self) -> [i32; 2] {
        [0, 1].map(|axis| (self.threads[axis] * self.points[axis]) as i32)
    }

    fn settings(&self) -> [(&'static str, String); 15] {
        [
            ("along", ["x", "y", "z"][self.along].to_owned()),
            (
                "threads",
                format!("{}x{}", self.threads[0], self.threads[1]),
            ),
            ("points", format!("{}x{}", self.points[0], self.points[1])),
            ("keep", KEEPS[self.keep as usize].1.to_owned()),
            ("queue", self.queue.to_string()),
            ("stream", STREAMS[self.stream as usize].1.to_owned()),
            ("tight", self.tight.to_string()),
            ("ahead", self.ahead.to_string()),
            ("fuse", self.fuse.to_string()),
            ("inline", self.inline.to_string()),
            ("parts", self.parts.to_string()),
            ("fence", self.fence.to_string()),
            ("unroll", self.unroll.to_string()),
            ("blocks", self.blocks.to_string()),
            ("planes", self.planes.to_string()),
        ]
    }
}

impl MarchSettings for March {
    fn advice() -> String {
        let defaults = March::default().settings();
        let defaults = defaults.map(|(name, value)| format!("{name}={value}"));
        format!(", whose defaults are {}", defaults.join(","))
    }

    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        let number = |text: &str, range: std::ops::RangeInclusive<u32>| {
            text.parse().ok().filter(|number| range.contains(number))
        };
        let pair = |most| {
            value
                .split_once('x')
                .and_then(|(x, y)| Some([number(x, 1..=most)?, number(y, 1..=most)?]))
        };
        match name {
            "threads" => self.threads = pair(1024)?,
            "points" => self.points = pair(8)?,
            "keep" => self.keep = KEEPS.iter().find(|(_, name)| *name == value)?.0,
            "queue" => self.queue = value.parse().ok()?,
            "stream" => self.stream = STREAMS.iter().find(|(_, name)| *name == value)?.0,
            "tight" => self.tight = value.parse().ok()?,
            "ahead" => self.ahead = number(value, 1..=8)?,
            "fuse" => self.fuse = number(value, 0..=8)?,
            "inline" => self.inline = number(value, 0..=1000)?,
            "along" => self.along = 1 + ["y", "z"].iter().position(|axis| *axis == value)?,
            "parts" => self.parts = number(value, 1..=32)?,
            "fence" => self.fence = number(value, 0..=1024)?,
            "unroll" => self.unroll = number(value, 1..=8)?,
            "blocks" => self.blocks = number(value, 1..=16)?,
            "planes" => self.planes = number(value, 0..=1 << 20)?,
            _ => return None,
        }
        Some(())
    }
}

impl Preference {
    /// None if the choice is ours, or else the most steps that the user wants in one launch, which may be 0.
    pub fn fused_steps(&self) -> Option<u32> {
        let Preference::Among(schedules) = self else {
            return None;
        };
        let steps = |schedule: &Schedule| {
            if let Schedule::March(march) = schedule {
                march.fuse
            } else {
                0
            }
        };
        Some(schedules.iter().map(steps).fold(0, u32::max))
    }
}

/// `direct`, or `march:` with the threads and each setting that differs from the default.
impl Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Schedule::March(march) = self else {
            return f.write_str("direct");
        };
        let settings = march
            .settings()
            .into_iter()
            .zip(March::default().settings());
        let shown =
            settings.filter(|(setting, default)| setting != default || setting.0 == "threads");
        write!(
            f,
            "march:{}",
            shown
                .map(|((name, value), _)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(",")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_reads_back_as_it_is_written() {
        for text in [
            "direct",
            "march:threads=32x8",
            "march:threads=16x4,points=2x4,keep=newest,queue=true,stream=shared,tight=true,ahead=3,fuse=4,unroll=2,blocks=2,planes=64",
        ] {
            assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_setting_is_named() {
        assert!(
            "march:ahead=0"
                .parse::<Schedule>()
                .unwrap_err()
                .starts_with("`ahead=0` is no setting")
        );
        assert!(
            "sideways"
                .parse::<Preference>()
                .unwrap_err()
                .starts_with("`sideways` is no schedule")
        );
    }
}
