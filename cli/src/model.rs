//! Finds and compiles a model, and gathers its parameters.

use crate::{Result, name_and_value, note};
use alfven::Snapshot;
use alfven_conf as conf;
use alfven_frontend::{Input, Options};
use alfven_ir::Settings;
use clap::{Args, ValueEnum};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MODEL_FILE: &str = "model.ac";
const CONF_FILE: &str = "run.conf";

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F64,
    F32,
}

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// An .ac file, or a folder with model.ac and, if present, run.conf
    pub model: PathBuf,
    /// Read parameters from FILE instead of the folder's run.conf; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    conf: Vec<PathBuf>,
    /// Set a parameter or an input; wins over files and snapshots
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value, help_heading = "Model")]
    set: Vec<(String, String)>,
    /// Also search DIR for includes
    #[arg(short = 'I', value_name = "DIR", help_heading = "Model")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Model")]
    define: Vec<String>,
    /// The width of `real` [default: f64, or that of the snapshot]
    #[arg(long, help_heading = "Model")]
    precision: Option<Precision>,
}

/// A compiled model with its parameters.
pub struct Loaded {
    pub settings: Settings,
    pub restart: Option<Snapshot>,
    pub warnings: Vec<String>,
    /// Whether the parameters are meant to be those of a whole run.
    pub describes_run: bool,
}

/// Which errors stop the compiler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checked {
    EveryKernel,
    KernelsThatRun,
}

impl Arguments {
    /// Parameters come from the files, then from the snapshot `restart`, then from `--set`.
    pub fn load(&self, checked: Checked, restart: Option<&Path>) -> Result<Loaded> {
        let restart = restart.map(Snapshot::open).transpose()?;
        let is_single = restart.as_ref().is_some_and(Snapshot::is_single_precision);
        let options = Options {
            precision: match (self.precision, is_single) {
                (Some(Precision::F32), _) | (None, true) => alfven_ir::Precision::F32,
                (Some(Precision::F64), _) | (None, false) => alfven_ir::Precision::F64,
            },
            include_dirs: self.include.clone(),
            defines: self.define.clone(),
            tolerant: checked == Checked::KernelsThatRun,
        };
        let compiled = alfven_frontend::compile(&Input::Path(self.source()?), &options)
            .map_err(|report| report.to_string())?;
        let mut loaded = Loaded {
            settings: Settings::new(Arc::new(compiled.model)),
            describes_run: restart.is_some()
                || !self.conf_files().is_empty()
                || self
                    .set
                    .iter()
                    .any(|(name, _)| name.starts_with("AC_ngrid")),
            restart,
            warnings: Vec::new(),
        };
        let report = compiled.report.to_string();
        if !report.is_empty() {
            loaded.warnings.push(report);
        }
        for file in self.conf_files() {
            let name = file.display().to_string();
            let text = conf::read(&file).map_err(|error| format!("cannot read {name}: {error}"))?;
            let warnings = conf::apply(&mut loaded.settings, &text, &name)?;
            loaded.add_warnings(warnings);
        }
        loaded.take_from_snapshot(&self.set)?;
        for (name, value) in &self.set {
            let warnings = conf::assign(&mut loaded.settings, &format!("{name}={value}"))?;
            loaded.add_warnings(warnings);
        }
        let warnings = loaded.settings.take_range_warnings();
        loaded.add_warnings(warnings);
        Ok(loaded)
    }

    fn source(&self) -> Result<PathBuf> {
        let (given, inside) = (self.model.display(), self.model.join(MODEL_FILE));
        let found = self.model.metadata();
        if !found
            .map_err(|error| format!("cannot read {given}: {error}"))?
            .is_dir()
        {
            return Ok(self.model.clone());
        }
        if !inside.exists() {
            return Err(format!(
                "the folder {given} has no {MODEL_FILE}; name the .ac file itself"
            )
            .into());
        }
        Ok(inside)
    }

    fn conf_files(&self) -> Vec<PathBuf> {
        let beside = Some(self.model.join(CONF_FILE)).filter(|file| file.exists());
        if self.conf.is_empty() {
            Vec::from_iter(beside)
        } else {
            self.conf.clone()
        }
    }
}

impl Loaded {
    /// Takes the snapshot's parameters, and says where they overrule a file that may have been edited.
    fn take_from_snapshot(&mut self, set: &[(String, String)]) -> Result<()> {
        let Some(snapshot) = &mut self.restart else {
            return Ok(());
        };
        set.iter().for_each(|(target, _)| snapshot.forget(target));
        let notes = snapshot.overrule(&mut self.settings)?;
        // Where only a member is set, the others have come from the snapshot by now.
        set.iter()
            .filter_map(|(target, _)| target.split_once('.'))
            .for_each(|(name, _)| snapshot.forget(name));
        self.warnings
            .extend(notes.iter().map(|note| format!("note: {note}")));
        Ok(())
    }

    fn add_warnings(&mut self, warnings: Vec<String>) {
        let shown = warnings.iter().map(|warning| format!("warning: {warning}"));
        self.warnings.extend(shown);
    }

    pub fn warn(&self) {
        self.warnings.iter().for_each(note);
    }
}
