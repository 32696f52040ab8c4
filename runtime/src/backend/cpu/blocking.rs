//! Chooses the sizes of a sweep, from a routine's footprint and the size of the cache.

use super::tiles::Blocks;
use crate::{Error, Result};
use alfven_codegen::schedule::{self, Preference, Settings};
use alfven_ir::{FieldUse, Geometry, Routine, Side};

/// More calls in one sweep would save little.
const MOST_CALLS: i32 = 11;

/// What `--schedule` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// The choice is ours.
    #[default]
    Free,
    /// Whole planes, one after another.
    Direct,
    /// Strips that march along z, perhaps with a given height.
    March { height: Option<i32>, calls: i32 },
}

/// The settings of `march:rows=16,fuse=3`.
#[derive(Clone, Copy, Default)]
struct Strips {
    height: Option<i32>,
    calls: Option<i32>,
}

impl Settings for Strips {
    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        match (name, value.parse().ok()?) {
            ("rows", rows @ 1..=1_000_000) => self.height = Some(rows),
            ("fuse", fuse @ 1..100) if fuse % 2 == 1 => self.calls = Some(fuse),
            _ => return None,
        }
        Some(())
    }

    fn advice() -> String {
        " on the CPU, which has `rows=N` and `fuse=M`, with M odd and below 100".to_owned()
    }
}

impl Schedule {
    /// Reads what `--schedule` says.
    pub fn parse(text: &str) -> Result<Self> {
        let march = |strips: Strips| Schedule::March {
            height: strips.height,
            calls: strips.calls.unwrap_or(1),
        };
        match text.parse().map_err(Error::Invalid)? {
            Preference::Tuned => Ok(Schedule::Free),
            Preference::March => Ok(march(Strips::default())),
            Preference::Among(list) => match list[..] {
                [schedule::Schedule::Direct] => Ok(Schedule::Direct),
                [schedule::Schedule::March(strips)] => Ok(march(strips)),
                _ => Err(Error::Invalid(format!(
                    "`{text}` names several schedules, and the CPU takes only one"
                ))),
            },
        }
    }
}

/// The bytes of second-level cache that a thread can count on.
pub fn cache_bytes() -> usize {
    let read = |name: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index2/{name}")).ok()
    };
    let found = || {
        let kibibytes: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        let sharers: u32 = read("shared_cpu_map")?
            .chars()
            .filter_map(|digit| digit.to_digit(16))
            .map(u32::count_ones)
            .sum();
        (kibibytes << 10).checked_div(sharers as usize)
    };
    found().unwrap_or(512 << 10).max(128 << 10)
}

/// A routine on a grid, as far as its traffic with memory goes.
pub struct Traffic {
    /// How far the taps reach either way.
    pub reach: [i32; 3],
    buffers: Vec<BufferUse>,
    element_bytes: usize,
    can_fuse: bool,
}

#[derive(Clone, Copy)]
struct BufferUse {
    /// How many more rows and planes than those computed the taps reach.
    halo: [i32; 2],
    is_written: bool,
    /// Whether it changes places with another between calls.
    is_swapped: bool,
}

impl Traffic {
    pub fn new(routine: &Routine, geometry: &Geometry) -> Self {
        let (footprint, ghosts) = (&routine.footprint, geometry.layout.ghosts);
        let active = |axis: usize, reach: [u32; 2]| {
            reach.map(|reach| if ghosts[axis] > 0 { reach as i32 } else { 0 })
        };
        let mut buffers = Vec::new();
        for field in &footprint.fields {
            let is_swapped = field.write.is_some();
            let halo = [1, 2].map(|axis| active(axis, field.reach(axis)).iter().sum());
            let [input, output] =
                [(halo, false), ([0; 2], is_swapped)].map(|(halo, is_written)| BufferUse {
                    halo,
                    is_written,
                    is_swapped,
                });
            buffers.extend(field.touches(Side::In).then_some(input));
            buffers.extend(field.touches(Side::Out).then_some(output));
        }
        let is_local = |field: &FieldUse| field.indexed.iter().all(|indexed| !indexed.any());
        let stores_arrays = footprint
            .arrays
            .iter()
            .flat_map(|array| &array.indexed)
            .any(|indexed| !indexed.stores.is_empty());
        Traffic {
            reach: [0, 1, 2].map(|axis| {
                active(axis, footprint.reach(axis))
                    .into_iter()
                    .fold(0, i32::max)
            }),
            buffers,
            element_bytes: routine.precision.bytes(),
            can_fuse: footprint.fields.iter().all(is_local)
                && !stores_arrays
                && footprint.reductions.is_empty()
                && !footprint.prints
                && (0..3).all(|axis| ghosts[axis] == 0 || geometry.wrap[axis]),
        }
    }

    /// The bytes that a strip keeps in use while it marches.
    fn working_set(&self, blocks: Blocks, size: [i32; 3]) -> usize {
        let trail = (blocks.calls - 1) * self.reach[2];
        let rows = |buffer: &BufferUse| {
            let planes = (1 + trail + buffer.halo[1]).min(size[2] + buffer.halo[1]);
            let halo = if blocks.calls > 1 && buffer.is_swapped {
                2 * self.reach[1]
            } else {
                buffer.halo[0]
            };
            planes as usize * (blocks.height as usize + halo as usize / 2)
        };
        let row_bytes =
            blocks.width as usize * self.element_bytes + if self.reach[0] > 0 { 128 } else { 0 };
        self.buffers.iter().map(rows).sum::<usize>() * row_bytes
    }

    /// The reals that pass to or from memory for each vertex and call, if the working set fits.
    pub fn reals_moved(&self, blocks: Blocks) -> f64 {
        let moved = |buffer: &BufferUse| {
            let is_fused = blocks.calls > 1;
            let rows = blocks.height + buffer.halo[0] + (blocks.calls - 1) * self.reach[1];
            f64::from(rows)
                * if buffer.is_written || (is_fused && buffer.is_swapped) {
                    2.0
                } else {
                    1.0
                }
        };
        self.buffers.iter().map(moved).sum::<f64>()
            / f64::from(blocks.height)
            / f64::from(blocks.calls)
    }

    /// The highest strip that fits, if one row does.
    fn highest(&self, width: i32, calls: i32, size: [i32; 3], cache: usize) -> Option<Blocks> {
        let heights = (1..=size[1].min(512)).rev();
        let mut strips = heights.map(|height| Blocks {
            width,
            height,
            calls,
        });
        // The rest is for what is being fetched, and for sets that fill early.
        strips.find(|&blocks| self.working_set(blocks, size) <= cache * 5 / 8)
    }

    /// The blocks for a single call on a box of this size.
    pub fn single(&self, schedule: Schedule, size: [i32; 3], cache: usize) -> Blocks {
        let whole = Blocks {
            width: size[0],
            height: size[1],
            calls: 1,
        };
        match schedule {
            Schedule::Direct => whole,
            Schedule::March {
                height: Some(height),
                ..
            } => Blocks { height, ..whole },
            _ => {
                // Short rows defeat the prefetchers, so they are cut only to gain a useful height.
                let wanted = (2 * self.reach[1]).clamp(1, size[1]);
                let widths = std::iter::successors(Some(size[0]), |&width| {
                    (width >= 256).then_some(width / 2)
                });
                let mut fitting = widths
                    .clone()
                    .filter_map(|width| self.highest(width, 1, size, cache));
                let narrowest = Blocks {
                    width: widths.last().unwrap_or(size[0]),
                    height: wanted,
                    calls: 1,
                };
                fitting
                    .find(|blocks| blocks.height >= wanted)
                    .unwrap_or(narrowest)
            }
        }
    }

    /// The blocks for an odd number of calls, from 3 up to `at_most`, if that saves traffic.
    pub fn fused(
        &self,
        schedule: Schedule,
        size: [i32; 3],
        cache: usize,
        at_most: i32,
    ) -> Option<Blocks> {
        match schedule {
            _ if !self.can_fuse || at_most < 3 => None,
            Schedule::March { height, calls } if calls > 1 => {
                let (width, calls) = (size[0], calls.min((at_most - 1) | 1));
                let fitting = || {
                    self.highest(width, calls, size, cache)
                        .map_or(1, |blocks| blocks.height)
                };
                Some(Blocks {
                    width,
                    height: height.unwrap_or_else(fitting),
                    calls,
                })
            }
            Schedule::Free => {
                let single = self.single(schedule, size, cache);
                let counts = (3..=at_most.min(MOST_CALLS)).step_by(2);
                let choices = counts.filter_map(|calls| self.highest(size[0], calls, size, cache));
                let best =
                    choices.min_by(|&a, &b| self.reals_moved(a).total_cmp(&self.reals_moved(b)));
                best.filter(|&best| self.reals_moved(best) < 0.8 * self.reals_moved(single))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::{Builder, FieldId, Layout, Op, Precision, Type};

    const MEBIBYTE: usize = 1 << 20;

    /// A kernel that updates each of some fields from a star of taps.
    fn star(fields: u32, reach: i8, size: [i32; 3], wrap: bool) -> Traffic {
        let mut b = Builder::new();
        let guard = b.constant(true);
        for field in (0..fields).map(FieldId) {
            let offsets =
                (-reach..=reach).flat_map(|step| [[step, 0, 0], [0, step, 0], [0, 0, step]]);
            let taps: Vec<_> = offsets
                .map(|offset| b.tap(field, offset, Type::F64))
                .collect();
            let value = taps.into_iter().reduce(|sum, tap| b.add(sum, tap)).unwrap();
            b.effect(Op::Write {
                field,
                value,
                guard,
            });
        }
        let layout = Layout::new(size, [reach.into(); 3], Precision::F64).unwrap();
        let routine = Routine::new("star", Precision::F64, &b.finish(Vec::new()));
        Traffic::new(
            &routine,
            &Geometry {
                layout,
                wrap: [wrap; 3],
            },
        )
    }

    #[test]
    fn fusing_a_small_stencil_saves_most_of_its_traffic() {
        let (size, heat) = ([256; 3], star(1, 1, [256; 3], true));
        assert!(heat.reals_moved(heat.single(Schedule::Free, size, MEBIBYTE)) < 3.1);
        let fused = heat.fused(Schedule::Free, size, MEBIBYTE, 100).unwrap();
        assert!(heat.reals_moved(fused) < 0.8, "{fused:?}");
        for at_most in 1..20 {
            let calls = heat
                .fused(Schedule::Free, size, MEBIBYTE, at_most)
                .map_or(1, |blocks| blocks.calls);
            assert!(calls % 2 == 1 && calls <= at_most);
        }
    }

    #[test]
    fn walls_and_wide_stencils_are_not_fused() {
        for traffic in [star(1, 1, [256; 3], false), star(8, 3, [256; 3], true)] {
            assert_eq!(traffic.fused(Schedule::Free, [256; 3], MEBIBYTE, 100), None);
        }
    }

    #[test]
    fn strips_fit_the_cache_and_only_long_rows_are_cut() {
        for (side, is_cut) in [(128, false), (1024, true)] {
            let traffic = star(8, 3, [side; 3], true);
            let blocks = traffic.single(Schedule::Free, [side; 3], MEBIBYTE);
            assert!(blocks.height >= 6 && traffic.working_set(blocks, [side; 3]) < MEBIBYTE);
            assert_eq!(blocks.width < side, is_cut);
        }
    }

    #[test]
    fn schedules_are_read_or_refused() {
        let expected = Schedule::March {
            height: Some(8),
            calls: 3,
        };
        assert_eq!(Schedule::parse("march:rows=8,fuse=3").unwrap(), expected);
        for text in [
            "direct march:rows=2",
            "fast",
            "march:rows=0",
            "march:fuse=2",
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
