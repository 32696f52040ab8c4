//! A profile of the model, without its ghosts, as the step has left it.

use super::{CheckedTrack, SampleAxis, SampleLayout, Sampler, Track};
use crate::catalogue::{Catalogue, Kind};
use crate::engine::Engine;
use crate::snapshot::Stems;
use crate::{Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Side};
use alfven_step::Host;

struct ProfileSampler {
    array: ArrayId,
    /// The indices of the interior entries in the whole profile, which includes the ghosts.
    interior: Vec<usize>,
}

pub(super) fn check(host: &Host, name: &str) -> Result<Vec<CheckedTrack>> {
    let (model, grid) = (host.settings.model(), host.grid());
    Catalogue::of(model).find(name, &[Kind::Profile])?;
    let array = ArrayId::named(model, name).expect("the catalogue has it");
    let ArrayKind::Profile(axes) = &model[array].kind else {
        unreachable!("the catalogue has it as a profile")
    };
    let slowest_first = Vec::from_iter(axes.iter().rev().map(|&axis| usize::from(axis)));
    let (inner, padded) = (grid.interior(), grid.padded().end);
    let interior = slowest_first.iter().fold(vec![0], |slower, &axis| {
        let entries = |slower: usize| {
            let along = inner.start[axis]..inner.end[axis];
            along.map(move |index| slower * padded[axis] as usize + index as usize)
        };
        slower.into_iter().flat_map(entries).collect()
    });
    let stem = Stems::of(model).arrays.swap_remove(array.index());
    let (stem, element) = (stem.unwrap_or(name.to_owned()), model[array].element);
    Ok(vec![Box::new(move |engine| {
        let frame = engine.frame();
        let axes = slowest_first
            .iter()
            .map(|&it| SampleAxis::of_grid(&frame, it));
        Ok(Track {
            layout: SampleLayout::new("profiles", &stem, element, axes.collect()),
            sampler: Box::new(ProfileSampler { array, interior }),
        })
    })])
}

impl Sampler for ProfileSampler {
    fn take(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()> {
        let all = engine.arrays().read(self.array, Side::In)?;
        let interior = self.interior.iter().map(|&entry| all[entry]);
        rows.extend(elements::encode(interior, engine.model[self.array].element));
        Ok(())
    }
}
