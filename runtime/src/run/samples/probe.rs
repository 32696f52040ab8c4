//! A field at points between the vertices. The readings stay on the device until they are written.

use super::numbers::{Located, Points};
use super::request::members;
use super::{Axis, Layout, Planned, Sampler, Track, most_held};
use crate::Result;
use crate::engine::{Engine, Receivers};
use alfven_ir::{FieldId, Precision};
use alfven_step::Host;
use std::collections::BTreeMap;
use std::path::Path;

/// The points of each field. A field has one file, so those of several requests follow each other.
#[derive(Default)]
pub(super) struct Lists(BTreeMap<(FieldId, String), Vec<Points>>);

impl Lists {
    pub fn add(&mut self, host: &mut Host, name: &str, file: &Path) -> Result<()> {
        let fields = members(host.settings.model(), name)?;
        let points = Points::read(host, file)?;
        for field in fields {
            self.0.entry(field).or_default().push(points.clone());
        }
        Ok(())
    }

    pub fn plan(self) -> impl Iterator<Item = Planned> {
        self.0.into_iter().map(|((field, stem), files)| -> Planned {
            Box::new(move |engine| {
                let mut points = Located::default();
                (files.iter()).try_for_each(|it| it.locate(&mut engine.host, &mut points))?;
                let axes = vec![Axis::counting("point", points.as_given.len())];
                let layout = Layout {
                    points: points.as_given,
                    ..Layout::new("probes", &stem, engine.model.precision.real(), axes)
                };
                let rows = most_held(layout.row_bytes());
                let sampler = Box::new(Receivers::new(engine, field, &points.in_spacings, rows)?);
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
