"""The exceptions. Each is also the built-in one that a Python programmer would expect."""


class Error(Exception):
    """The base of all of Alfven's exceptions."""


class ModelError(Error):
    """The text of a model has a fault. The message shows the file, the line and the place in it."""


class UnknownNameError(Error, KeyError):
    """The model has nothing of that name, or that has no value."""

    def __str__(self) -> str:
        # That of KeyError would put the message in quotes.
        return Exception.__str__(self)


class WrongTypeError(Error, TypeError):
    """A value is of the wrong type."""


class InvalidValueError(Error, ValueError):
    """A value, a shape or an option cannot be used, or a step has refused to go on."""


class UnavailableError(Error, RuntimeError):
    """This build or this machine lacks a back end, or MPI."""


class BackendError(Error, RuntimeError):
    """A device or its driver has failed."""


class CommunicationError(Error, RuntimeError):
    """The ranks could not exchange data, or another rank has failed."""


class NotFiniteError(Error, FloatingPointError):
    """A run has produced NaN or infinity."""


class StoppedError(Error, RuntimeError):
    """Another MPI process was interrupted, or a loop that did not end was given up."""


class BrokenError(Error, RuntimeError):
    """The simulation was closed, came through `fork`, or was left half changed by a failure."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class ViewError(Error, BufferError):
    """A view is stale, or cannot be lent in the way that was asked for."""


class AlfvenWarning(UserWarning):
    """Something that is likely a mistake, and stops nothing."""


for _exception in list(globals().values()):
    if isinstance(_exception, type):
        # A traceback then shows the name by which it is caught.
        _exception.__module__ = "alfven"
