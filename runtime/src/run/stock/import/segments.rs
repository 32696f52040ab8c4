//! The snapshots of Astaroth's stock program: a file `FIELD-segment-X-Y-Z-SLOT.mesh` for each field and rank, and an index. The
//! *slot* is the number that tells the snapshots in one folder apart. A *segment* is one rank's box. Its file does not give its
//! size, so it is taken to end where the next one starts.

use super::{FileBlock, Import, length_of, saved_fields};
use crate::run::periods::number;
use crate::{Clock, Error, Result};
use alfven_ir::{Box3, Item, ParameterId, Type};
use alfven_step::{Host, spell_size};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const FOLDER: &str = "output-snapshots";
const INDEX: &str = "snapshots_info.csv";

/// The folder of the snapshots, if a path names that, the folder of its run, its index or a segment.
pub(super) fn folder_of(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        let is_member = Segment::of(path).is_some() || path.ends_with(INDEX);
        return is_member.then(|| Path::new(".").join(path).with_file_name(""));
    }
    let has_segments = |folder: &PathBuf| {
        let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.any(|entry| Segment::of(&entry.path()).is_some())
    };
    [path.to_owned(), path.join(FOLDER)]
        .into_iter()
        .find(has_segments)
}

/// What the name of a file says.
struct Segment {
    field: String,
    offset: [i32; 3],
    slot: i64,
}

impl Segment {
    fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_suffix(".mesh")?;
        let (field, numbers) = name.split_once("-segment-")?;
        let [x, y, z, slot] = Vec::from_iter(numbers.splitn(4, '-'))[..] else {
            return None;
        };
        Some(Segment {
            field: field.to_owned(),
            offset: [x.parse().ok()?, y.parse().ok()?, z.parse().ok()?],
            slot: slot.parse().ok()?,
        })
    }
}

/// A row of the index.
struct Row {
    real: Type,
    /// The size of one rank's subdomain, with its ghosts.
    padded: [i32; 3],
    slot: i64,
    clock: Clock,
}

impl Row {
    fn of(line: &str) -> Option<Self> {
        let cells = Vec::from_iter(line.split(',').map(str::trim));
        let [is_double, mx, my, mz, step, slot, rough_time, time] = cells[..] else {
            return None;
        };
        let real = match is_double {
            "0" => Type::F32,
            "1" => Type::F64,
            _ => return None,
        };
        // The time is listed twice. If the two differ, the row was cut short within the exponent of the exact one.
        let rough_time: f64 = rough_time.parse().ok()?;
        let time = hexadecimal(time).filter(|time| (time - rough_time).abs() <= 1e-5 * time.abs());
        Some(Row {
            real,
            padded: [mx.parse().ok()?, my.parse().ok()?, mz.parse().ok()?],
            slot: slot.parse().ok()?,
            clock: Clock::at(step.parse::<u32>().ok()?.into(), time?),
        })
    }
}

/// A finite real as `%a` in C spells it.
fn hexadecimal(text: &str) -> Option<f64> {
    let (sign, text) = text
        .strip_prefix('-')
        .map_or((1.0, text), |rest| (-1.0, rest));
    let (digits, power) = text.strip_prefix("0x")?.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u64::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let power = i32::from(power.parse::<i16>().ok()?) - 4 * fraction.len().min(999) as i32;
    Some(sign * significand as f64 * 2f64.powi(power)).filter(|value| value.is_finite())
}

fn rows(index: &Path) -> Result<Vec<Row>> {
    let text = alfven_text::read(index).map_err(Error::reading(index))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("use_double"));
    let row = |(number, line): (u32, &str)| {
        Row::of(line).ok_or_else(|| {
            Error::Invalid(format!(
                "{}:{number}: expected use_double, mx, my, mz, the step, the slot and the time in two forms",
                index.display()
            ))
        })
    };
    lines.map(row).collect()
}

/// `path` is what the user has named, and `folder` what that stands for.
pub(super) fn open(path: &Path, folder: &Path, host: &mut Host) -> Result<Import> {
    let refusal =
        |why: String| Error::Invalid(format!("cannot restart from {}: {why}", path.display()));
    let (model, grid) = (host.settings.model().clone(), *host.grid());
    let is_given = ParameterId::named(&model, "AC_start_step")
        .is_some_and(|it| host.settings.is_given(Item::Parameter(it)));
    let is_new_run = match number(&mut host.settings, "AC_start_step").filter(|_| is_given) {
        None | Some(-1.0) => false,
        Some(0.0) => true,
        Some(other) => {
            return Err(refusal(format!(
                "`AC_start_step` is {other}; it must be -1 to go on, or 0 to start a new run from slot 0"
            )));
        }
    };
    let slot = (Segment::of(path).map(|segment| segment.slot)).or(is_new_run.then_some(0));
    let rows = rows(&folder.join(INDEX))?;
    let row = rows
        .iter()
        .rfind(|row| slot.is_none_or(|it| it == row.slot));
    let row = row.ok_or_else(|| {
        refusal(match slot {
            Some(slot) => format!(
                "{INDEX} lists no slot {slot}; `AC_start_step = -1` and the folder give the newest"
            ),
            None => format!("{INDEX} lists no snapshot"),
        })
    })?;

    let mut offsets = BTreeMap::<String, BTreeSet<[i32; 3]>>::new();
    for entry in fs::read_dir(folder).map_err(Error::reading(folder))? {
        let segment = Segment::of(&entry.map_err(Error::reading(folder))?.path());
        if let Some(Segment { field, offset, .. }) = segment.filter(|it| it.slot == row.slot) {
            offsets.entry(field).or_default().insert(offset);
        }
    }
    let mut fields = Vec::new();
    for field in saved_fields(&model) {
        let name = &model[field].name;
        let lacks = || refusal(format!("slot {} has no files for `{name}`", row.slot));
        let tiles = tiles(offsets.get(name).ok_or_else(lacks)?, grid.size, row.padded);
        let tiles = tiles.ok_or_else(|| {
            refusal(format!(
                "the segments of `{name}`, of {} with their ghosts, do not fill this run's grid of {}; \
                 some are missing, or `AC_ngrid` is not that of Astaroth's run",
                spell_size(row.padded),
                spell_size(grid.size)
            ))
        })?;
        let mut blocks = Vec::new();
        for vertices in tiles.filter(|tile| !tile.intersect(&grid.own_part()).is_empty()) {
            let [x, y, z] = vertices.start;
            let file = folder.join(format!("{name}-segment-{x}-{y}-{z}-{}.mesh", row.slot));
            let (found, wanted) = (length_of(&file)?, vertices.volume() * row.real.bytes());
            if found != wanted as u64 {
                return Err(refusal(format!(
                    "{} has {found} bytes, but its part of this run's grid, {}, takes {wanted}",
                    file.display(),
                    spell_size(vertices.size())
                )));
            }
            blocks.push(FileBlock {
                file,
                start: 0,
                vertices,
            });
        }
        fields.push((field, blocks));
    }

    let (slot, step, time) = (row.slot, row.clock.step(), row.clock.time());
    let found = format!("slot {slot} of Astaroth's snapshots, from step {step} and time {time}");
    Ok(Import {
        clock: if is_new_run {
            Clock::default()
        } else {
            row.clock
        },
        note: match is_new_run {
            true => format!(
                "`AC_start_step` is 0, so a new run starts with {found}; set it to -1 to go on with the old"
            ),
            false => format!("the run goes on with {found}"),
        },
        continued: (!is_new_run).then(|| folder.join("..")),
        is_varfile: false,
        real: row.real,
        fields,
    })
}

/// The boxes that start at the offsets. None unless they fill a grid of `size`, and one of them is `padded` less the same
/// number of ghosts on every axis.
fn tiles(
    offsets: &BTreeSet<[i32; 3]>,
    size: [i32; 3],
    padded: [i32; 3],
) -> Option<impl Iterator<Item = Box3>> {
    let cuts = [0, 1, 2].map(|axis| BTreeSet::from_iter(offsets.iter().map(|it| it[axis])));
    let fills = offsets.len() == cuts.iter().map(BTreeSet::len).product::<usize>()
        && (0..3)
            .all(|axis| cuts[axis].first() == Some(&0) && cuts[axis].last() < Some(&size[axis]));
    fills.then_some(())?;
    let tiles = Vec::from_iter(offsets.iter().map(|&start| {
        let end = |axis: usize| cuts[axis].range(start[axis] + 1..).next().copied();
        Box3::new(start, [0, 1, 2].map(|axis| end(axis).unwrap_or(size[axis])))
    }));
    // The sizes of the files alone would let a grid with its axes exchanged pass.
    let has_even_ghosts = |tile: &Box3| {
        let active = (0..3).filter(|&axis| size[axis] > 1);
        let ghosts = active.map(|axis| padded[axis].checked_sub(tile.size()[axis]));
        BTreeSet::from_iter(ghosts).len() <= 1
    };
    tiles.iter().any(has_even_ghosts).then(|| tiles.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_time_is_read_to_the_bit() {
        let texts = ["0x0p+0", "0x1.999999999999ap-4", "-0x1.8p+1", "0xcp-3"];
        assert_eq!(texts.map(hexadecimal), [0.0, 0.1, -3.0, 1.5].map(Some));
        assert_eq!(
            ["0.1", "0x1.8", "nan", "0x1p+9999"].map(hexadecimal),
            [None; 4]
        );
    }
}
