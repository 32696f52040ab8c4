"""What a model declares, and the values of its parameters, outputs, arrays and profiles."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._errors import UnknownNameError


class Declaration(NamedTuple):
    """Something that a model has.

    `kind` is field, group, parameter, input, output, array, profile, kernel, ComputeSteps or
    BoundConds. `type` is such as `real3`, or a kernel's signature, and `doc` is the comment beside
    it. A group, such as a `Field3`, has the names of its fields as `members`.
    """

    name: str
    kind: str
    type: str
    doc: str
    is_built_in: bool
    members: list[str]


class Values(Mapping[str, Any]):
    """The values of one kind, by name, to be read or assigned.

    A struct such as `real3` is a tuple, and `"wind.x"` names one member. An enum's constant is a
    str. An array is a NumPy copy, with the model's first index last.
    """

    def __init__(
        self,
        native: _native.Simulation,
        declarations: Iterable[Declaration],
        kinds: tuple[str, ...],
        real: np.dtype[Any],
    ) -> None:
        self._native, self._kinds = native, kinds
        self._declared = {one.name: one for one in declarations if one.kind in kinds}
        self._dtypes = {"real": real, "float": np.dtype("f4"), "int": np.dtype("i4")}

    def _require(self, name: str) -> None:
        is_known = isinstance(name, str) and (
            name in self._declared or name.partition(".")[0] in self._declared
        )
        if not is_known:
            self._native.require(name, self._kinds)

    def __getitem__(self, name: str) -> Any:  # noqa: ANN401
        self._require(name)
        value = self._native.get(name)
        if isinstance(value, np.ndarray) and name in self._declared:
            return value.astype(self._dtypes.get(self._declared[name].type, value.dtype))
        return value

    def __setitem__(self, name: str, value: object) -> None:
        self._require(name)
        self._native.set(name, value)

    def update(self, values: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Assigns several values, in order."""
        for name, value in {**(values or {}), **more}.items():
            self[name] = value

    def __iter__(self) -> Iterator[str]:
        """The names, but for those of parameters that have neither a value nor a default."""
        return iter([name for name in self._declared if self._has_value(name)])

    def _has_value(self, name: str) -> bool:
        try:
            if self._declared[name].kind in ("parameter", "input"):
                self._native.get(name)
        except UnknownNameError:
            return False
        return True

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        """Leaves out what is built in."""
        return repr({name: self[name] for name in self if not self._declared[name].is_built_in})

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._declared)
