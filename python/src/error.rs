//! Turns errors and panics into the exceptions of `alfven._errors`.

use alfven::Error;
use alfven::dynamic::Guest;
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn raise(py: Python, error: Error) -> PyErr {
    let class = match &error {
        Error::Invalid(_) => "InvalidValueError",
        Error::Model(_) => "ModelError",
        Error::Unknown(_) => "UnknownNameError",
        Error::Type(_) => "WrongTypeError",
        Error::Unavailable(_) => "UnavailableError",
        Error::Backend(_) => "BackendError",
        Error::Communication(_) | Error::RankFailed(_) => "CommunicationError",
        Error::NotFinite(_) => "NotFiniteError",
        Error::Interrupted(_) => "StoppedError",
        Error::Broken(_) => "BrokenError",
        Error::Io { source, .. } if source.kind() == ErrorKind::NotFound => "MissingFileError",
        Error::Io { .. } => "FileError",
        _ => "Error",
    };
    let find = || {
        Ok(py
            .import("alfven._errors")?
            .getattr(class)?
            .cast_into::<PyType>()?)
    };
    find().map_or_else(
        |failure| failure,
        |class| PyErr::from_type(class, error.to_string()),
    )
}

/// Does `work` in the standard floating-point mode, and turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> alfven::Result<T>) -> alfven::Result<T> {
    let _guest = Guest::enter();
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
}

/// The same without the GIL.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> alfven::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| guarded(work))
        .map_err(|error| raise(py, error))
}
