//! What a simulation remembers between runs, so that the next one can go on from where it stands.

use crate::Snapshot;
use crate::snapshot::StepOptions;
use std::path::PathBuf;

/// What has happened to a simulation so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// The snapshot that it last wrote, or came from.
    pub origin: Option<Snapshot>,
    /// Whether its state may differ from that.
    pub has_changed: bool,
    /// Whether anything has given its fields data, so that a run must not start with `init`.
    pub has_written_fields: bool,
    /// Whether the program has written to a field since the last run.
    pub has_new_data: bool,
    /// The folder of the run of Astaroth that it continues.
    pub foreign_folder: Option<PathBuf>,
    /// What a step was in its last run.
    pub steps: Option<StepOptions>,
}

impl History {
    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    /// The program has written to a field, which `init` must not undo.
    pub fn note_written(&mut self) {
        (self.has_changed, self.has_written_fields, self.has_new_data) = (true, true, true);
    }
}
