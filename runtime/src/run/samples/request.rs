//! The samples that a user asks for, and what their names stand for.

use super::{CheckedSamples, CheckedSource, CheckedTrack, probe, profile, sight, slice, spectrum};
use crate::catalogue::Catalogue;
use crate::run::from_file::joined;
use crate::run::{Interval, Run};
use crate::snapshot::Stems;
use crate::{Error, Result};
use alfven_ir::{FieldId, Model};
use alfven_step::Host;
use std::path::PathBuf;

/// One request for samples. The name of its field or profile has not been looked up yet.
#[derive(Clone, Debug)]
pub(super) enum SampleRequest {
    /// The plane across an axis, at an interior vertex or else in the middle.
    Slice(String, char, Option<usize>),
    /// The points of a file.
    Probe(String, PathBuf),
    Profile(String),
    Spectrum(String),
    /// Sums along a direction in the model's coordinates.
    Sight(String, [f64; 3]),
}

/// What a run is to sample, and to add.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sampling {
    pub interval: Option<Interval>,
    requests: Vec<SampleRequest>,
    /// For each source, the name of its field, and the files of its points and of its amounts.
    sources: Vec<(String, [PathBuf; 2])>,
}

/// Samples are light output, which goes to the run's [folder](Run::out) beside `samples.csv`, the list of their
/// steps and times. Each is a `.npy` file whose first axis counts the samples. Where a name stands for several
/// fields, each has a file of its own, except in a spectrum.
impl Run {
    /// Takes a sample at the start, and at each step whose number is a multiple of `steps`. The default, and 0,
    /// mean every step.
    pub fn sample_every(mut self, steps: u64) -> Self {
        self.sampling.interval = Interval::of_steps(steps);
        self
    }

    /// As [`sample_every`](Self::sample_every), but at the first step at or past each multiple of a simulated time.
    pub fn sample_every_time(mut self, time: f64) -> Self {
        self.sampling.interval = Some(Interval::Time(time));
        self
    }

    /// Samples the plane across the axis `'x'`, `'y'` or `'z'`, into a file such as `slices/T.z8.npy`. The index
    /// counts interior vertices from 0, and the default is the middle.
    pub fn slice(self, field: impl Into<String>, axis: char, index: Option<usize>) -> Self {
        self.sampling("slice", SampleRequest::Slice(field.into(), axis, index))
    }

    /// Samples a field by trilinear interpolation, into `probes/FIELD.npy`. `points` is a `.npy` or CSV file with
    /// rows of x, y and z in the model's coordinates.
    pub fn probe(self, field: impl Into<String>, points: impl Into<PathBuf>) -> Self {
        self.sampling("probe", SampleRequest::Probe(field.into(), points.into()))
    }

    /// Samples the energy of a field in shells of wavenumber, into `spectra/FIELD.npy`. The members of a vector add.
    /// The shells sum to half the mean square.
    pub fn spectrum(self, field: impl Into<String>) -> Self {
        self.sampling("spectrum", SampleRequest::Spectrum(field.into()))
    }

    /// Samples a profile of the model without its ghosts, into `profiles/NAME.npy`.
    pub fn profile(self, name: impl Into<String>) -> Self {
        self.sampling("profile", SampleRequest::Profile(name.into()))
    }

    /// Samples the sums of a field along [lines of sight](crate::Simulation::projection), into a file such as
    /// `projections/T.z.npy`. The direction is `[x, y, z]` in the model's coordinates.
    pub fn project(self, field: impl Into<String>, direction: [f64; 3]) -> Self {
        self.sampling("project", SampleRequest::Sight(field.into(), direction))
    }

    /// After step `n`, counted from 1, adds row `n - 1` of `amounts` to a field, at points and with weights like
    /// those of a [`probe`](Self::probe). A row has an amount for each point. After the last row it adds nothing.
    pub fn source(
        mut self,
        field: impl Into<String>,
        points: impl Into<PathBuf>,
        amounts: impl Into<PathBuf>,
    ) -> Self {
        let files = [points.into(), amounts.into()];
        self.sampling.sources.push((field.into(), files));
        self
    }

    fn sampling(mut self, option: &'static str, request: SampleRequest) -> Self {
        self.sampling.requests.push(request);
        self.needing_folder_for(Some(option))
    }
}

/// The fields that a name stands for, each with the stem of its files' names.
pub(super) fn members(model: &Model, name: &str) -> Result<Vec<(FieldId, String)>> {
    let (fields, stems) = (Catalogue::of(model).fields(&[name])?, Stems::of(model));
    let named = |field: FieldId| {
        let stem = stems.fields[field.index()].as_ref();
        (field, stem.unwrap_or(&model[field].name).clone())
    };
    Ok(fields.into_iter().map(named).collect())
}

impl Sampling {
    /// Adds what a file of options asks for: its sources, and also its samples if the run has a folder to write them to.
    pub(in crate::run) fn completed_by(self, file: Self, has_folder: bool) -> Self {
        let requests = file.requests.into_iter().filter(|_| has_folder);
        Sampling {
            interval: self.interval.or(file.interval.filter(|_| has_folder)),
            requests: requests.chain(self.requests).collect(),
            sources: joined(file.sources, self.sources),
        }
    }

    /// Looks up the names and reads the files. It returns every fault that it finds, and not just the first.
    pub(in crate::run) fn check(
        &self,
        host: &mut Host,
    ) -> (CheckedSamples, Vec<CheckedSource>, Vec<Error>) {
        let (mut tracks, mut probes) = (Vec::<CheckedTrack>::new(), probe::Lists::default());
        let (mut sources, mut faults) = (Vec::new(), Vec::new());
        for request in &self.requests {
            let checked = match request {
                SampleRequest::Slice(name, axis, index) => slice::check(host, name, *axis, *index),
                SampleRequest::Probe(name, file) => {
                    probes.add(host, name, file).map(|()| Vec::new())
                }
                SampleRequest::Profile(name) => profile::check(host, name),
                SampleRequest::Spectrum(name) => spectrum::check(host, name),
                SampleRequest::Sight(name, direction) => sight::check(host, name, *direction),
            };
            match checked {
                Ok(checked) => tracks.extend(checked),
                Err(fault) => faults.push(fault),
            }
        }
        tracks.extend(probes.check());
        for (name, [points, amounts]) in &self.sources {
            match CheckedSource::new(host, name, points, amounts) {
                Ok(source) => sources.push(source),
                Err(fault) => faults.push(fault),
            }
        }
        let interval = (self.interval).or((!tracks.is_empty()).then_some(Interval::EACH_STEP));
        (CheckedSamples { tracks, interval }, sources, faults)
    }
}
