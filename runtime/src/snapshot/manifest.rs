//! `manifest.json`: what a snapshot holds, and all of its state that is not an array.

use crate::clock::{Clock, SavedClock};
use crate::engine::Frame;
use alfven_ir::{Precision, Scalar, Type};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

pub(super) const FILE: &str = "manifest.json";
/// Raised only by a change that an older reader would misread.
pub(super) const FORMAT: u32 = 1;
/// The folder, within a snapshot, of all that is not a field's current value.
pub(super) const STATE: &str = "state";
/// What stands in the place of the manifest's own checksum while that is computed.
const BLANK: &str = "0000000000000000";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format: u32,
    /// Of this file's bytes.
    pub checksum: Hex,
    pub alfven_version: String,
    pub model_hash: Hex,
    #[serde(flatten, with = "SavedClock")]
    pub clock: Clock,
    pub precision: SavedPrecision,
    pub grid: Frame,
    pub fields: Vec<FieldEntry>,
    /// The fields that the run chose not to save: those that had been filled, and those that were still zero.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfilled: Vec<String>,
    pub arrays: Vec<ArrayEntry>,
    /// The parameters and inputs that the model declares or that were given.
    pub parameters: BTreeMap<String, Value>,
    /// Those that a restart gives again. The others follow from them.
    pub given: Vec<String>,
    /// Those that the steps have assigned to. The first release did not say.
    #[serde(default)]
    pub assigned: Option<Vec<String>>,
    /// For the reader. A restart takes outputs from `arrays`.
    pub outputs: BTreeMap<String, Value>,
    pub random_seed: u64,
    pub random_calls: u64,
    /// The subdomains along each axis, if some array differs between ranks.
    pub process_grid: Option<[usize; 3]>,
    /// What a step was, unless a program took the steps itself or an earlier version wrote this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<StepOptions>,
    /// The names of the fields that sources added to, each with the last step after which one does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<(String, u64)>,
}

/// What the user has said about the steps of a run. What is not said follows from the model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StepOptions {
    pub step: Option<String>,
    /// Each input with its source.
    pub feeds: Vec<(String, String)>,
    pub time_step: Option<String>,
}

/// As the command's options.
impl std::fmt::Display for StepOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.step {
            Some(list) => write!(f, "--step '{list}'")?,
            None => write!(f, "the model's own step")?,
        }
        self.feeds
            .iter()
            .try_for_each(|(input, source)| write!(f, ", --feed {input}={source}"))?;
        self.time_step
            .iter()
            .try_for_each(|name| write!(f, ", --dt {name}"))
    }
}

/// A word that JSON holds as 16 hexadecimal digits, since many readers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Hex(pub u64);

impl From<Hex> for String {
    fn from(word: Hex) -> String {
        format!("{:016x}", word.0)
    }
}

impl TryFrom<String> for Hex {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Hex)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum SavedPrecision {
    F32,
    F64,
}

impl SavedPrecision {
    pub fn of(precision: Precision) -> Self {
        if precision == Precision::F32 {
            SavedPrecision::F32
        } else {
            SavedPrecision::F64
        }
    }

    pub fn ty(self) -> Type {
        if self == SavedPrecision::F32 {
            Type::F32
        } else {
            Type::F64
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FieldEntry {
    pub name: String,
    /// What its files are named after, if that is not its name: see [`super::names`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stem: Option<String>,
    /// That of its two buffers' files, if it is narrower than the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<SavedPrecision>,
    pub checksum: Hex,
    /// The checksum of the out buffer, where kernels can see that.
    pub previous: Option<Hex>,
    /// The checksum of the ghosts around the grid, where they are state.
    pub ghosts: Option<Hex>,
}

impl FieldEntry {
    fn stem(&self) -> &str {
        self.stem.as_ref().unwrap_or(&self.name)
    }

    pub fn file(&self) -> String {
        format!("{}.npy", self.stem())
    }

    pub fn ghosts_file(&self) -> String {
        format!("{STATE}/{}.ghosts.npy", self.stem())
    }

    pub fn previous_file(&self) -> String {
        format!("{STATE}/{}.previous.npy", self.stem())
    }
}

/// One buffer of an array, a profile or an output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ArrayEntry {
    pub name: String,
    /// What its files are named after, if that is not its name: see [`super::names`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stem: Option<String>,
    /// Whether it is the out buffer of a profile.
    pub previous: bool,
    /// One for all ranks, or one for each if they differ.
    pub checksums: Vec<Hex>,
}

impl ArrayEntry {
    fn stem(&self) -> &str {
        self.stem.as_ref().unwrap_or(&self.name)
    }

    /// The file of the copy that `checksums[copy]` belongs to.
    pub fn file(&self, copy: usize) -> String {
        let side = if self.previous { ".previous" } else { "" };
        match self.checksums.len() {
            1 => format!("{STATE}/{}{side}.npy", self.stem()),
            _ => format!("{STATE}/{}{side}.rank{copy}.npy", self.stem()),
        }
    }
}

impl Manifest {
    /// The type in the files of a field's buffers. Its ghosts are saved as reals.
    pub fn type_of(&self, field: &FieldEntry) -> Type {
        field.precision.unwrap_or(self.precision).ty()
    }
    /// The checksum of each buffer of each field, in the order in which their files are written.
    pub fn field_checksums(&mut self) -> impl Iterator<Item = &mut Hex> {
        let fields = self.fields.iter_mut();
        fields.flat_map(|field| [&mut field.checksum].into_iter().chain(&mut field.previous))
    }

    pub fn to_text(&self) -> String {
        let blank = Manifest {
            checksum: Hex(0),
            ..self.clone()
        };
        let text = serde_json::to_string_pretty(&blank).expect("all keys are strings") + "\n";
        text.replacen(BLANK, &String::from(hash(&text)), 1)
    }

    /// An error completes the sentence "the manifest ...".
    pub fn from_text(text: &str) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| format!("is damaged: {error}");
        let tree: Value = serde_json::from_str(text).map_err(damaged)?;
        if let Some(format) = tree["format"]
            .as_u64()
            .filter(|&format| format > FORMAT.into())
        {
            return Err(format!(
                "has format {format}, but this version of Alfven reads up to format {FORMAT}"
            ));
        }
        let manifest: Manifest = serde_json::from_value(tree).map_err(damaged)?;
        if hash(&text.replacen(&String::from(manifest.checksum), BLANK, 1)) != manifest.checksum {
            return Err("is damaged: it does not match its checksum".to_owned());
        }
        let fields = manifest
            .fields
            .iter()
            .map(|field| [&field.name, field.stem()]);
        let arrays = manifest
            .arrays
            .iter()
            .map(|array| [&array.name, array.stem()]);
        let is_plain = |letter: char| alfven_text::continues_name(letter) || letter == '-';
        let is_sound = (fields.chain(arrays).flatten()).all(|name| name.chars().all(is_plain))
            && manifest.grid.is_sound()
            && manifest.clock.is_sound()
            && manifest
                .arrays
                .iter()
                .all(|array| !array.checksums.is_empty());
        is_sound
            .then_some(manifest)
            .ok_or_else(|| "was not written by Alfven".to_owned())
    }
}

pub(super) fn hash(text: &str) -> Hex {
    Hex(xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

/// One scalar as itself and several as a list. JSON has no NaN or infinity, so those are strings.
pub(super) fn to_json(leaves: &[Scalar], is_unsigned: &[bool]) -> Value {
    let one = |(position, leaf): (usize, &Scalar)| match leaf.ty() {
        _ if is_unsigned.get(position) == Some(&true) => leaf.bits().into(),
        Type::Bool => leaf.as_bool().into(),
        Type::Int | Type::Long => leaf.as_i64().into(),
        _ if leaf.as_f64().is_finite() => leaf.as_f64().into(),
        _ => Value::String(leaf.as_f64().to_string()),
    };
    match leaves {
        [only] => one((0, only)),
        _ => leaves.iter().enumerate().map(one).collect(),
    }
}

/// A value of [`to_json`] as a `.conf` file spells it.
pub(super) fn to_conf(value: &Value) -> String {
    value.to_string().replace('"', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_no_run_can_reach_is_refused() {
        let text = include_str!("../../../tests/released/0.1.0/runs/exact/snapshot/manifest.json");
        let at = |step: u64| {
            let manifest = Manifest {
                clock: Clock::at(step, 0.0),
                ..Manifest::from_text(text).unwrap()
            };
            Manifest::from_text(&manifest.to_text()).map(drop)
        };
        assert_eq!(at(1 << 40), Ok(()));
        for step in [i64::MAX as u64, u64::MAX] {
            assert_eq!(at(step).unwrap_err(), "was not written by Alfven");
        }
    }
}
