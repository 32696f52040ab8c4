//! The sums of a field along parallel lines of sight.

use super::request::members;
use super::{CheckedTrack, SampleAxis, SampleLayout, Sampler, Track};
use crate::engine::{Engine, Frame, Sightlines, check_direction};
use crate::{Result, Wire, elements};
use alfven_step::Host;

pub(super) fn check(host: &mut Host, name: &str, direction: [f64; 3]) -> Result<Vec<CheckedTrack>> {
    check_direction(direction)?;
    Frame::require_uniform(&mut host.settings, "a line of sight")?;
    let along = (0..3).find(|&axis| (0..3).all(|other| other == axis || direction[other] == 0.0));
    let checked = |(field, stem)| -> CheckedTrack {
        Box::new(move |engine| {
            let frame = engine.frame();
            let in_spacings = frame.direction_in_spacings(direction);
            let lines = engine.sightlines(vec![field], in_spacings, Wire::Exact)?;
            let (label, axes) = match along {
                Some(along) => {
                    let across = (0..3).rev().filter(|&axis| axis != along);
                    let axes = across.map(|axis| SampleAxis::of_grid(&frame, axis));
                    (SampleAxis::OF_GRID[along].to_owned(), axes.collect())
                }
                None => {
                    let [columns, rows] = lines.size;
                    let axes = [("row", rows), ("column", columns)];
                    let axes = axes.map(|(name, pixels)| SampleAxis::counting(name, pixels));
                    (direction.map(|it| it.to_string()).join("_"), axes.into())
                }
            };
            let real = engine.model.precision.real();
            Ok(Track {
                layout: SampleLayout::new("projections", &format!("{stem}.{label}"), real, axes),
                sampler: Box::new(lines),
            })
        })
    };
    let fields = members(host.settings.model(), name)?;
    Ok(fields.into_iter().map(checked).collect())
}

impl Sampler for Sightlines {
    fn take(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()> {
        let sums = engine.project(self)?.into_iter().map(Into::into);
        rows.extend(elements::encode(sums, engine.model.precision.real()));
        Ok(())
    }
}
