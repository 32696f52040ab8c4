"""Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.

    sim = alfven.Simulation("examples/mhd", params={"AC_ngrid": (64, 64, 64)})
    sim.run("init")
    sim.advance("step", 100)
    ux = sim["UX"]  # a NumPy array, indexed [z, y, x]

`help(alfven.Simulation)` has the rest. `xarray.open_dataset("out", engine="alfven")` opens a run.
"""

import importlib
from typing import TYPE_CHECKING

from . import _native
from ._errors import (
    AlfvenWarning,
    BackendError,
    BrokenError,
    CommunicationError,
    Error,
    FileError,
    InvalidValueError,
    MissingFileError,
    ModelError,
    NotFiniteError,
    StoppedError,
    UnavailableError,
    UnknownNameError,
    ViewError,
    WrongTypeError,
)

__version__ = _native.VERSION
__all__ = [
    "AlfvenWarning",
    "BackendError",
    "BrokenError",
    "CommunicationError",
    "Declaration",
    "Error",
    "FileError",
    "InvalidValueError",
    "MissingFileError",
    "ModelError",
    "NotFiniteError",
    "Outcome",
    "Progress",
    "Simulation",
    "StoppedError",
    "UnavailableError",
    "UnknownNameError",
    "Values",
    "View",
    "ViewError",
    "WrongTypeError",
    "info",
]


def info() -> str:
    """Describes the back ends and the devices of this machine, as `alfven info` does."""
    return _native.overview()


if TYPE_CHECKING:
    from ._reporting import Progress
    from ._simulation import Outcome, Simulation
    from ._values import Declaration, Values
    from ._view import View
else:
    # These are imported on first use, so that the command starts without NumPy and its threads.
    _MODULES = {
        "Declaration": "._values",
        "Outcome": "._simulation",
        "Progress": "._reporting",
        "Simulation": "._simulation",
        "Values": "._values",
        "View": "._view",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'alfven' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
