//! What `--schedule` can ask of the CPU.

use crate::{Error, Result};
use alfven_codegen::schedule::{self, MarchSettings, Preference};

/// What `--schedule` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// The choice is ours.
    #[default]
    Free,
    /// Whole planes, one after another.
    Direct,
    /// Tiles that march.
    March(Strips),
}

/// The settings of `march:rows=16,fuse=3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strips {
    /// The size of a tile along each axis.
    pub tile: [Option<i32>; 3],
    /// How many calls share a sweep. Without it, each launch has its own.
    pub calls: Option<usize>,
}

impl MarchSettings for Strips {
    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        let axis = ["columns", "rows", "planes"]
            .iter()
            .position(|&own| own == name);
        match (name, axis, value.parse().ok()?) {
            (_, Some(axis), size @ 1..=1_000_000) => self.tile[axis] = Some(size),
            ("fuse", _, calls @ 1..100) => self.calls = Some(calls as usize),
            _ => return None,
        }
        Some(())
    }

    fn advice() -> String {
        " on the CPU, which has `columns=N`, `rows=N`, `planes=N` and `fuse=M`, with M below 100"
            .to_owned()
    }
}

impl Schedule {
    /// Reads what `--schedule` says.
    pub fn parse(text: &str) -> Result<Self> {
        match text.parse().map_err(Error::Invalid)? {
            Preference::Tuned => Ok(Schedule::Free),
            Preference::March => Ok(Schedule::March(Strips::default())),
            Preference::Among(list) => match list[..] {
                [schedule::Schedule::Direct] => Ok(Schedule::Direct),
                [schedule::Schedule::March(strips)] => Ok(Schedule::March(strips)),
                _ => Err(Error::Invalid(format!(
                    "`{text}` names several schedules, and the CPU takes only one"
                ))),
            },
        }
    }

    /// Whether launches may share a sweep.
    pub fn fuses(self) -> bool {
        matches!(
            self,
            Schedule::Free | Schedule::March(Strips { calls: Some(_), .. })
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_are_read_or_refused() {
        let expected = Schedule::March(Strips {
            tile: [None, Some(8), Some(2)],
            calls: Some(4),
        });
        assert_eq!(
            Schedule::parse("march:rows=8,planes=2,fuse=4").unwrap(),
            expected
        );
        for text in [
            "direct march:rows=2",
            "fast",
            "march:rows=0",
            "march:fuse=0",
            "march:rows",
            "march:ahead=1",
        ] {
            assert!(
                matches!(Schedule::parse(text), Err(Error::Invalid(_))),
                "{text}"
            );
        }
    }
}
