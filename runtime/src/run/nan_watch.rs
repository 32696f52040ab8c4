//! Looks for NaN and infinity, often enough to stop a broken run and seldom enough to cost nothing.

use crate::engine::Engine;
use crate::snapshot::HostCopy;
use crate::{Combine, Result, elements};
use alfven_ir::{FieldId, Side};
use std::time::{Duration, Instant};

/// The pause between two looks is this many times as long as a look.
const RESTS_FOR: u32 = 200;
/// The first look includes compiling, so the second comes after this many steps instead.
const STEPS_TO_SECOND_LOOK: u64 = 500;

pub(super) struct NanWatch {
    looks: u32,
    quickest: Duration,
    last: (Instant, u64),
}

impl NanWatch {
    pub fn new(step: u64) -> Self {
        NanWatch {
            looks: 0,
            quickest: Duration::MAX,
            last: (Instant::now(), step),
        }
    }

    /// Whether this rank thinks that it is time to look. Ranks may differ.
    pub fn is_due(&self, step: u64) -> bool {
        let (when, at_step) = self.last;
        when.elapsed() / RESTS_FOR >= self.quickest
            || (self.looks < 2 && step - at_step >= STEPS_TO_SECOND_LOOK)
    }

    /// The least value, the greatest and the root mean square of each field. Collective.
    pub fn look(&mut self, engine: &mut Engine, step: u64) -> Result<Vec<[f64; 3]>> {
        engine.synchronize(None)?;
        let (began, model) = (Instant::now(), engine.model.clone());
        let statistics = FieldId::all(&model)
            .map(|field| engine.field_stats(field))
            .collect();
        *self = NanWatch {
            looks: self.looks.saturating_add(1),
            quickest: self.quickest.min(began.elapsed()),
            last: (Instant::now(), step),
        };
        statistics
    }
}

/// Says which field is the first that is not finite, and where, if there is one. Collective.
pub(super) fn find_fault(engine: &mut Engine, statistics: &[[f64; 3]]) -> Result<Option<String>> {
    let is_broken = |[min, max, _]: &[f64; 3]| !(min.is_finite() && max.is_finite());
    let Some(position) = statistics.iter().position(is_broken) else {
        return Ok(None);
    };
    let (field, has_nan) = (FieldId(position as u32), statistics[position][0].is_nan());
    let (part, ty) = (engine.grid.own_part(), engine.model.precision.real());
    let [nx, ny, _] = engine.grid.size.map(|points| points as u64);
    let mut data = HostCopy::new(part.volume() * ty.bytes())?;
    engine.read_box(field, Side::In, engine.grid.subdomain(), &mut data)?;
    let is_sought = |value: f64| {
        if has_nan {
            value.is_nan()
        } else {
            value.is_infinite()
        }
    };
    let found = part
        .points()
        .zip(elements::decode(&data, ty))
        .find(|(_, value)| is_sought(value.as_f64()));
    let index = found.map_or(i64::MAX as u64, |([x, y, z], _)| {
        (z as u64 * ny + y as u64) * nx + x as u64
    });
    let mut from_end = [i64::MAX as u64 - index];
    engine.comm().all_reduce(&mut from_end, Combine::Max)?;
    let first = i64::MAX as u64 - from_end[0];
    let (name, what) = (
        &engine.model[field].name,
        if has_nan { "NaN" } else { "infinite" },
    );
    let (x, y, z) = (first % nx, first / nx % ny, first / nx / ny);
    Ok(Some(format!(
        "field `{name}` is {what} at vertex (x, y, z) = ({x}, {y}, {z})"
    )))
}
