//! The one error type of the runtime.

use std::path::Path;

/// Why an operation failed. The message names the cause and, where there is one, the cure. Its wording
/// may change between releases.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter, option, name or array given by the caller cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The text of a model has a fault. The message shows the file, the line and the place in it.
    #[error("{0}")]
    Model(String),
    /// The model has nothing of a name that was asked for, or that has no value.
    #[error("{0}")]
    Unknown(String),
    /// A value that was given by name is of the wrong type.
    #[error("{0}")]
    Type(String),
    /// A back end or transport was asked for that this build or machine does not have.
    #[error("{0}")]
    Unavailable(String),
    /// A device, its driver or a compiler reported a failure.
    #[error("{0}")]
    Backend(String),
    /// Ranks could not exchange data.
    #[error("{0}")]
    Communication(String),
    /// A run has produced NaN or infinity.
    #[error("{0}")]
    NotFinite(String),
    /// A [`Monitor`](crate::Monitor) has stopped an `advance`. Or a step was given up, because a loop in it did
    /// not end after such a request, a signal or the limit on the wall clock.
    #[error("{0}")]
    Interrupted(String),
    /// The simulation refuses all further work, because a call was cut short and has left it half changed.
    #[error("{0}")]
    Broken(String),
    /// Another rank failed, and that rank reports the cause.
    #[error("stopped because rank {0} failed")]
    RankFailed(usize),
    /// The operating system refused an operation.
    #[error("{action}: {}", r#source)]
    Io {
        /// What was being done, such as `cannot read out/T.npy`.
        action: String,
        /// The system's answer. It is part of the message, and so is not given again as the error's source.
        r#source: std::io::Error,
    },
}

impl Error {
    /// What a caught panic becomes. A binding to another language needs this, since a panic must not reach it.
    pub fn of_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Self::Broken(format!(
            "a bug in Alfven stopped the call: {}",
            text.unwrap_or("a panic")
        ))
    }

    /// One error that names all of these, if there are any.
    pub(crate) fn of_refusals(refusals: &[alfven_step::Refusal]) -> Result<()> {
        let messages = Vec::from_iter(refusals.iter().map(|refusal| refusal.message.as_str()));
        match messages[..] {
            [] => Ok(()),
            [only] => Err(Self::Invalid(only.to_owned())),
            _ => Err(Self::Invalid(format!(
                "{} things stop the run:\n- {}",
                messages.len(),
                messages.join("\n- ")
            ))),
        }
    }

    /// For `map_err`: wraps an I/O error with what was being done.
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            action: action.into(),
            source,
        }
    }

    /// For `map_err`: a file or a folder could not be read.
    pub(crate) fn reading(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::io(format!("cannot read {}", path.display()))(source)
    }

    /// For `map_err`: a file could not be written.
    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::io(format!("cannot write {}", path.display()))(source)
    }
}

#[doc(hidden)]
impl From<alfven_step::Refusal> for Error {
    fn from(refusal: alfven_step::Refusal) -> Self {
        Self::Invalid(refusal.message)
    }
}

#[doc(hidden)]
impl From<alfven_ir::SettingError> for Error {
    fn from(error: alfven_ir::SettingError) -> Self {
        Self::Invalid(error.0)
    }
}

/// The result of a runtime operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_the_whole_chain_shows_the_cause_once() {
        let error = Error::reading(Path::new("T.npy"))(std::io::Error::other("it is lost"));
        assert_eq!(error.to_string(), "cannot read T.npy: it is lost");
        assert!(std::error::Error::source(&error).is_none());
    }
}
