//! A field at points between the vertices. The readings stay on the device until they are written.

use super::numbers::{Located, PointList};
use super::request::members;
use super::{CheckedTrack, SampleAxis, SampleLayout, Sampler, Track, most_held};
use crate::Result;
use crate::engine::{Engine, Receivers};
use alfven_ir::{FieldId, Precision};
use alfven_step::Host;
use std::collections::BTreeMap;
use std::path::Path;

/// The points of each field. A field has one file, so those of several requests follow each other.
#[derive(Default)]
pub(super) struct Lists(BTreeMap<(FieldId, String), Vec<PointList>>);

impl Lists {
    pub fn add(&mut self, host: &mut Host, name: &str, file: &Path) -> Result<()> {
        let fields = members(host.settings.model(), name)?;
        let points = PointList::read(host, file)?;
        for field in fields {
            self.0.entry(field).or_default().push(points.clone());
        }
        Ok(())
    }

    pub fn check(self) -> impl Iterator<Item = CheckedTrack> {
        self.0
            .into_iter()
            .map(|((field, stem), files)| -> CheckedTrack {
                Box::new(move |engine| {
                    let mut points = Located::default();
                    (files.iter()).try_for_each(|it| it.locate(&mut engine.host, &mut points))?;
                    let axes = vec![SampleAxis::counting("point", points.as_given.len())];
                    let layout = SampleLayout {
                        points: points.as_given,
                        ..SampleLayout::new("probes", &stem, engine.model.precision.real(), axes)
                    };
                    let rows = most_held(layout.row_bytes());
                    let sampler =
                        Box::new(Receivers::new(engine, field, &points.in_spacings, rows)?);
                    Ok(Track { layout, sampler })
                })
            })
    }
}

impl Sampler for Receivers {
    fn take(&mut self, engine: &mut Engine, _: &mut Vec<u8>) -> Result<()> {
        self.read(engine)
    }

    fn hand_over(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()> {
        let readings = self.collect(engine)?.into_iter();
        match engine.model.precision {
            Precision::F32 => rows.extend(readings.flat_map(|it| (it as f32).to_le_bytes())),
            Precision::F64 => rows.extend(readings.flat_map(f64::to_le_bytes)),
        }
        Ok(())
    }
}
