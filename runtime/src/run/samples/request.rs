//! The samples that a user asks for, and what their names stand for.

use super::{Plan, Planned, PlannedSource, probe, profile, sight, slice, spectrum};
use crate::catalogue::Catalogue;
use crate::run::described::joined;
use crate::run::{Interval, Run};
use crate::snapshot::Stems;
use crate::{Error, Result};
use alfven_ir::{FieldId, Model};
use alfven_step::Host;
use std::path::PathBuf;

/// A kind of sample, of a name that has not been looked up yet.
#[derive(Clone, Debug)]
pub(super) enum Request {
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
    requests: Vec<Request>,
    /// Each with the files of its points and of its amounts.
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
        self.sampling("slice", Request::Slice(field.into(), axis, index))
    }

    /// Samples a field by trilinear interpolation, into `probes/FIELD.npy`. `points` is a `.npy` or CSV file with
    /// rows of x, y and z in the model's coordinates.
    pub fn probe(self, field: impl Into<String>, points: impl Into<PathBuf>) -> Self {
        self.sampling("probe", Request::Probe(field.into(), points.into()))
    }

    /// Samples the energy of a field in shells of wavenumber, into `spectra/FIELD.npy`. The members of a vector add.
    /// The shells sum to half the mean square.
    pub fn spectrum(self, field: impl Into<String>) -> Self {
        self.sampling("spectrum", Request::Spectrum(field.into()))
    }

    /// Samples a profile of the model without its ghosts, into `profiles/NAME.npy`.
    pub fn profile(self, name: impl Into<String>) -> Self {
        self.sampling("profile", Request::Profile(name.into()))
    }

    /// Samples the sums of a field along [lines of sight](crate::Simulation::projection), into a file such as
    /// `projections/T.z.npy`. The direction is `[x, y, z]` in the model's coordinates.
    pub fn project(self, field: impl Into<String>, direction: [f64; 3]) -> Self {
        self.sampling("project", Request::Sight(field.into(), direction))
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

    fn sampling(mut self, option: &'static str, request: Request) -> Self {
        self.sampling.requests.push(request);
        self.needing_folder_for(Some(option))
    }
}

/// The fields that a name stands for, each with what its files are named after.
pub(super) fn members(model: &Model, name: &str) -> Result<Vec<(FieldId, String)>> {
    let (fields, stems) = (Catalogue::of(model).fields(&[name])?, Stems::of(model));
    let named = |field: FieldId| {
        let stem = stems.fields[field.index()].as_ref();
        (field, stem.unwrap_or(&model[field].name).clone())
    };
    Ok(fields.into_iter().map(named).collect())
}

impl Sampling {
    /// With the sources of a file of options, and its samples if they have a folder to go to.
    pub(in crate::run) fn completed_by(self, file: Self, has_folder: bool) -> Self {
        let requests = file.requests.into_iter().filter(|_| has_folder);
        Sampling {
            interval: self.interval.or(file.interval.filter(|_| has_folder)),
            requests: requests.chain(self.requests).collect(),
            sources: joined(file.sources, self.sources),
        }
    }

    /// Looks up the names and reads the files. It also gives all that is wrong with them.
    pub(in crate::run) fn plan(&self, host: &mut Host) -> (Plan, Vec<PlannedSource>, Vec<Error>) {
        let (mut tracks, mut probes) = (Vec::<Planned>::new(), probe::Lists::default());
        let (mut sources, mut faults) = (Vec::new(), Vec::new());
        for request in &self.requests {
            let planned = match request {
                Request::Slice(name, axis, index) => slice::plan(host, name, *axis, *index),
                Request::Probe(name, file) => probes.add(host, name, file).map(|()| Vec::new()),
                Request::Profile(name) => profile::plan(host, name),
                Request::Spectrum(name) => spectrum::plan(host, name),
                Request::Sight(name, direction) => sight::plan(host, name, *direction),
            };
            match planned {
                Ok(planned) => tracks.extend(planned),
                Err(fault) => faults.push(fault),
            }
        }
        tracks.extend(probes.plan());
        for (name, [points, amounts]) in &self.sources {
            match PlannedSource::new(host, name, points, amounts) {
                Ok(source) => sources.push(source),
                Err(fault) => faults.push(fault),
            }
        }
        let interval = (self.interval).or((!tracks.is_empty()).then_some(Interval::EACH_STEP));
        (Plan { tracks, interval }, sources, faults)
    }
}
