//! Why a step cannot run.

use alfven_ir::{Item, Model, SettingError};

/// A fault in the model or its settings that stops a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The cause and its place.
    pub message: String,
    /// What has no value, if that is the cause.
    pub unset: Option<Item>,
}

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    /// For any cause but a missing value.
    pub fn new(message: impl Into<String>) -> Self {
        Refusal {
            message: message.into(),
            unset: None,
        }
    }

    /// `reader`, such as "`diffuse`", needs an item that has no value.
    pub fn unset(model: &Model, reader: &str, item: Item) -> Self {
        let origin = match item {
            Item::Parameter(parameter) => &model[parameter].origin,
            Item::Array(array) => &model[array].origin,
        };
        let (name, at) = (item.name(model), model.describe(origin.at));
        let cure = match name {
            "AC_y" | "AC_z" if origin.library => format!(
                "a stretched axis needs its vertices, as from `--load {name}=FILE` or a kernel of `init`"
            ),
            _ => format!("give it a value, or a default where it is declared ({at})"),
        };
        Refusal {
            message: format!("{reader} reads `{name}`, which is not set: {cure}"),
            unset: Some(item),
        }
    }
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Refusal::new(error.0)
    }
}
