"""A field's memory, lent to other libraries."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _native
from ._errors import ViewError

_HOST = (1, 0)


class View:
    """One rank's part of a field, in the memory of its device, for `from_dlpack`.

    It is strided and indexed [z, y, x], and writing to it changes the field. It goes stale at the
    next step, launch, swap, save or restore. An array that was made from it then keeps its memory,
    but that no longer holds the field and must not be written to.

    Attributes:
        shape, dtype: as in NumPy.
        index: the slices of the whole field that it covers.
    """

    def __init__(
        self,
        simulation: _native.Simulation,
        name: str,
        rank: int,
        interior: _arrays.Corners,
    ) -> None:
        self._simulation, self._name, self._rank = simulation, name, rank
        self._native = simulation.view(name, rank, False)
        corners = self._native.corners()
        self.shape, self.dtype = _arrays.shape_of(corners), _arrays.dtype_of(simulation, [name])
        self.index = _arrays.slices(interior, corners)

    @property
    def is_stale(self) -> bool:
        """Whether its memory may no longer hold the field."""
        return self._native.is_stale()

    def _require_fresh(self) -> None:
        if self.is_stale:
            raise ViewError(f"this view is stale, so take a new one with view({self._name!r})")

    def _copy_to_host(self, copy: bool | None) -> _arrays.Array:
        self._require_fresh()
        if copy is False:
            raise ViewError(f"`{self._name}` is on a GPU, so only a copy can be on the host")
        copies = _arrays.read(self._simulation, [self._name], self._place(), self.shape)
        return copies.reshape(self.shape)

    def _place(self) -> _arrays.Corners | bool:
        # Under MPI each process has a box of its own, which it must not pass as a common one.
        *_, ranks, local_ranks = self._simulation.machine()
        return self._native.corners() if ranks == local_ranks else False

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._native.device()

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:  # noqa: ANN401
        # No work on the field is under way, so the consumer's stream has nothing to wait for.
        self._require_fresh()
        if dl_device is not None and tuple(dl_device) != self._native.device():
            if tuple(dl_device) != _HOST:
                raise ViewError(f"`{self._name}` is on {self._device()}, not on {dl_device}")
            array = self._copy_to_host(copy)
            return array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
        lent = self._simulation.view(self._name, self._rank, True) if copy else self._native
        return lent.capsule(max_version is not None and max_version[0] >= 1)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> _arrays.Array:
        if copy or self._native.device() != _HOST:
            return np.asarray(self._copy_to_host(copy), dtype)
        return np.asarray(np.from_dlpack(self), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        if self._native.device() == _HOST:
            raise AttributeError("a view of the host's memory has no __cuda_array_interface__")
        self._require_fresh()
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._native.address(), False),
            "strides": tuple(stride * self.dtype.itemsize for stride in self._native.strides()),
        }

    def _device(self) -> str:
        device = self._native.device()
        return "cpu" if device == _HOST else f"cuda:{device[1]}"

    def __repr__(self) -> str:
        state = ", stale" if self.is_stale else ""
        return (
            f"<alfven.View of {self._name}: {self.shape} {self.dtype} on {self._device()}{state}>"
        )
