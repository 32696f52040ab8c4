//! Merges a run's own options with those from a file of options, such as `run.options`. Its own win.

use super::Run;
use crate::snapshot::{FolderOptions, StepOptions};
use std::path::Path;

impl Run {
    /// The options of an empty file. Progress is on in them, since a file can only turn it off.
    pub(crate) fn undescribed() -> Self {
        Run::new().show_progress()
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.out.as_deref()
    }

    pub(crate) fn without_folder(self) -> Self {
        Run { out: None, ..self }
    }

    /// This run, with each option that it does not set taken from `file`. The file's `init` and loads count only if the
    /// run `starts_afresh`, and its samples only if the run has a folder.
    pub(crate) fn completed_by(self, file: &Run, starts_afresh: bool) -> Self {
        let mut file = file.clone();
        if !starts_afresh || self.resumes() {
            (file.init, file.loads, file.folder.overwrite) = (None, Vec::new(), false);
        }
        let out = self.out.or(file.out);
        // No field is left to a default, so that a new one must be thought of here.
        Run {
            init: self.init.or(file.init),
            steps: StepOptions {
                step: self.steps.step.or(file.steps.step),
                feeds: joined(file.steps.feeds, self.steps.feeds),
                time_step: self.steps.time_step.or(file.steps.time_step),
            },
            loads: joined(file.loads, self.loads),
            count: self.count.or(file.count),
            until: self.until.or(file.until),
            wall_time: self.wall_time.or(file.wall_time),
            allows_nan: self.allows_nan || file.allows_nan,
            progress: self.progress && file.progress,
            fields: self.fields.or(file.fields),
            every: self.every.or(file.every),
            series_every: self.series_every.or(file.series_every),
            astaroth_format: self.astaroth_format.or(file.astaroth_format),
            sampling: self.sampling.completed_by(file.sampling, out.is_some()),
            folder: FolderOptions {
                keep: self.folder.keep.or(file.folder.keep),
                overwrite: self.folder.overwrite || file.folder.overwrite,
                disk: self.folder.disk,
            },
            out,
            restart: self.restart,
            import: self.import,
            regrids: self.regrids,
            standing: self.standing,
            began: self.began,
            needs_folder: self.needs_folder,
            signals: self.signals,
        }
    }
}

/// Joins two lists of named items. An item of the file is dropped if the run has its own of that name.
pub(super) fn joined<T>(mut of_file: Vec<(String, T)>, own: Vec<(String, T)>) -> Vec<(String, T)> {
    of_file.retain(|(name, _)| own.iter().all(|(other, _)| other != name));
    of_file.extend(own);
    of_file
}
