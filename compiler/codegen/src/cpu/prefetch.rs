//! Tells the processor what a kernel will read from memory, where it would not find out in time.
//!
//! A processor follows a limited number of rising sequences of addresses, and loses each at the end
//! of a page. A short loop hides that, because it runs many vectors ahead. A long one stalls,
//! even on what the second-level cache holds.

use super::passes::{PassStep, fixed_access};
use alfven_ir::{FieldId, FieldUse, Offset, Routine, Side};
use rustc_hash::FxHashSet;

/// A loop that reads no more rows than this needs no help.
const FEW_ROWS: usize = 8;
/// How many rows a processor's own prefetcher follows in time: with AVX2, as measured on AMD's Zen 3, and with
/// AVX-512, as on Intel's Xeon.
const FOLLOWED_ROWS: [usize; 2] = [16, 32];
/// The lines of the first-level cache that may be fetched early, for all rows together.
const EARLY_LINES: usize = 256;

/// One prefetch in the loop along x. Each is for the row at `offset` from the one being computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefetch {
    pub field: FieldId,
    pub side: Side,
    pub offset: Offset,
    pub kind: PrefetchKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PrefetchKind {
    /// Fetches every cache line into the first-level cache, so many lines ahead.
    Lines(i32),
    /// Fetches the first lines of every page, after which the processor carries on by itself.
    Pages,
    /// Fetches this many rows at the start of the strip, which its first row in the next plane will need all at once.
    /// They are fetched during the strip's last rows.
    Start(i32),
}

/// The prefetches of each pass of a routine's kernel.
pub fn prefetches(
    routine: &Routine,
    passes: &[Vec<PassStep>],
    register_bytes: usize,
) -> Vec<Vec<Prefetch>> {
    let rows_of = |used| tapped_rows(used).len() + usize::from(uses_out(used));
    let rows: usize = routine.footprint.fields.iter().map(rows_of).sum();
    let lines = PrefetchKind::Lines((EARLY_LINES / rows.max(1)).clamp(2, 6) as i32);
    let of_pass = |steps: &Vec<PassStep>| match rows {
        0..=FEW_ROWS => Vec::new(),
        rows if rows <= FOLLOWED_ROWS[usize::from(register_bytes == 64)] => {
            let touched = touched_rows(routine, steps, lines);
            let is_ours = |lead: &Prefetch| {
                touched
                    .iter()
                    .any(|row| (row.field, row.side) == (lead.field, lead.side))
            };
            leads(routine).into_iter().filter(is_ours).collect()
        }
        _ => touched_rows(routine, steps, lines),
    };
    passes.iter().map(of_pass).collect()
}

fn uses_out(used: &FieldUse) -> bool {
    used.previous || used.write.is_some()
}

/// One for each row that some steps read or write, in the order in which they first do.
fn touched_rows(routine: &Routine, steps: &[PassStep], kind: PrefetchKind) -> Vec<Prefetch> {
    let (body, mut seen, mut rows) = (&routine.body, FxHashSet::default(), Vec::new());
    for &step in steps {
        let (PassStep::Do(itself) | PassStep::Keep(itself)) = step;
        for value in step.operands(body).into_iter().chain([itself]) {
            if let Some((field, side, [_, y, z])) = fixed_access(&body[value].op)
                && seen.insert((field, side, y, z))
            {
                rows.push(Prefetch {
                    field,
                    side,
                    offset: [0, y, z],
                    kind,
                });
            }
        }
    }
    rows
}

/// The prefetches that lead the processor's own prefetcher through each buffer.
fn leads(routine: &Routine) -> Vec<Prefetch> {
    let mut prefetches = Vec::new();
    for used in &routine.footprint.fields {
        let (field, rows) = (used.field, tapped_rows(used));
        let mut add = |side, offset, kind| {
            prefetches.push(Prefetch {
                field,
                side,
                offset,
                kind,
            })
        };
        if let Some(&leading) = rows.last() {
            add(Side::In, leading, PrefetchKind::Pages);
        }
        if let Some((offset, count)) = start_of_strip(&rows) {
            add(Side::In, offset, PrefetchKind::Start(count));
        }
        if uses_out(used) {
            add(Side::Out, [0; 3], PrefetchKind::Pages);
        }
    }
    prefetches
}

/// In the order of memory.
fn tapped_rows(used: &FieldUse) -> Vec<Offset> {
    let mut rows: Vec<Offset> = used.taps.iter().map(|&[_, y, z]| [0, y, z]).collect();
    rows.sort_by_key(|&[_, y, z]| (z, y));
    rows.dedup();
    rows
}

/// The first of the rows that are new to a strip in its next plane and that no leading tap has
/// passed over, and how many they are.
fn start_of_strip(rows: &[Offset]) -> Option<(Offset, i32)> {
    let [_, leading_y, leading_z] = *rows.last()?;
    let lowest = rows.iter().map(|row| row[1]).min()?;
    let plane = rows.iter().rfind(|row| row[1] < 0)?[2];
    let end = if plane == leading_z {
        leading_y.max(0)
    } else {
        0
    };
    Some((
        [0, lowest, plane.checked_add(1)?],
        i32::from(end) - i32::from(lowest),
    ))
}
