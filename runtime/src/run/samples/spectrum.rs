//! The energy of a field, or of a vector's members together, in shells of wavenumber.

use super::request::members;
use super::{CheckedTrack, SampleAxis, SampleLayout, Sampler, Track};
use crate::engine::{Engine, Frame};
use crate::fft::Shells;
use crate::{Result, elements};
use alfven_ir::FieldId;
use alfven_step::Host;

struct Spectrum {
    fields: Vec<FieldId>,
    shells: Shells,
}

pub(super) fn check(host: &mut Host, name: &str) -> Result<Vec<CheckedTrack>> {
    Frame::require_uniform(&mut host.settings, "a spectrum")?;
    let (model, size) = (host.settings.model().clone(), host.grid().size);
    let (fields, stems): (Vec<_>, Vec<_>) = members(&model, name)?.into_iter().unzip();
    let stem = match &stems[..] {
        [only] => only,
        _ => name,
    };
    let shells = Shells::new(size, Frame::sides(&mut host.settings, size))?;
    let axis = SampleAxis {
        positions: shells.wavenumbers(),
        ..SampleAxis::counting("k", 0)
    };
    let track = Track {
        layout: SampleLayout::new("spectra", stem, model.precision.real(), vec![axis]),
        sampler: Box::new(Spectrum { fields, shells }),
    };
    Ok(vec![Box::new(|_| Ok(track))])
}

impl Sampler for Spectrum {
    fn take(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()> {
        let energies = engine.spectrum(&self.fields, &self.shells)?;
        let energies = energies.into_iter().map(Into::into);
        rows.extend(elements::encode(energies, engine.model.precision.real()));
        Ok(())
    }
}
