"""Opens a run's folder or one snapshot as a lazy dataset: `open_dataset("out", engine="alfven")`."""

import csv
import io
import json
import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from . import _options
from ._arrays import Array
from ._errors import FileError, InvalidValueError
from ._native import Snapshot

_MANIFEST = "manifest.json"
_SERIES = "series.csv"
_SAMPLES = "samples.csv"
_LAYOUTS = "samples.json"
_COORDINATES = {"spherical": ("r", "theta", "phi"), "cylindrical": ("r", "phi", "z")}


class _Field(BackendArray):
    """One field of some snapshots, indexed [time, z, y, x]."""

    def __init__(self, name: str, snapshots: Sequence[Snapshot], shape: Sequence[int]) -> None:
        self._name, self._snapshots = name, snapshots
        self.shape = (len(snapshots), *shape)
        is_single = all(snapshot.is_single_precision(name) for snapshot in snapshots)
        self.dtype = np.dtype("f4" if is_single else "f8")

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:  # noqa: ANN401
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice | Array, ...]) -> Array:
        picked = [np.arange(size)[index] for size, index in zip(self.shape, key, strict=True)]
        times, z, y, x = map(np.atleast_1d, picked)
        values = np.empty((times.size, z.size, y.size, x.size), self.dtype)
        if values.size:
            across = [(int(axis.min()), int(axis.max()) + 1) for axis in (x, y)]
            rows, columns = _within(y), _within(x)
            # Plane by plane, so that it needs little memory beside the result.
            for time, plane in np.ndindex(times.size, z.size):
                ranges = [*across, (int(z[plane]), int(z[plane]) + 1)]
                read = self._snapshots[int(times[time])].read(self._name, ranges)
                values[time, plane] = read[0, rows][:, columns]
        return values.reshape([axis.size for axis in picked if axis.ndim])


class _Samples(BackendArray):
    """The first rows of a file of samples, which a run may still be adding to."""

    def __init__(self, file: Path, rows: int) -> None:
        self._file = file
        array = self._open()
        self.shape, self.dtype = array[:rows].shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:  # noqa: ANN401
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _open(self) -> Array:
        try:
            array: Array = np.load(self._file, mmap_mode="r")
        except OSError as error:
            raise FileError(f"cannot read {self._file}: {error}") from None
        except (ValueError, EOFError) as error:
            raise InvalidValueError(f"{self._file} is damaged: {error}") from None
        return array

    def _read(self, key: tuple[int | slice | Array, ...]) -> Array:
        array = self._open()[: self.shape[0]]
        if array.shape != self.shape:
            raise InvalidValueError(f"{self._file} has changed since the run was opened")
        # In one index, a number and a list together would move the list's axis to the front.
        views = [slice(None) if isinstance(index, np.ndarray) else index for index in key]
        kept = [index for index in key if isinstance(index, np.ndarray | slice)]
        lists = [index if isinstance(index, np.ndarray) else slice(None) for index in kept]
        return np.array(array[tuple(views)][tuple(lists)])


def _within(indices: Array) -> Array | slice:
    """The same indices, for the span from the least to the greatest of them."""
    return slice(None) if np.all(np.diff(indices) == 1) else indices - indices.min()


def _free_name(name: str, suffix: str, taken: Container[object]) -> str:
    return f"{name}.{suffix}" if name in taken else name


def _add_snapshots(dataset: xarray.Dataset, snapshots: Sequence[Snapshot]) -> None:
    first = snapshots[0]
    axes, names = first.coordinates(), first.fields()
    for other in snapshots:
        if other.coordinates() != axes or set(other.fields()) != set(names):
            steps = f"{first.clock()[0]} and {other.clock()[0]}"
            raise InvalidValueError(
                f"the snapshots of steps {steps} differ in their grid or their fields; open each alone"
            )
    clocks = [snapshot.clock() for snapshot in snapshots]
    dataset.coords.update(dict(zip("xyz", axes, strict=True)))
    dataset.attrs["coordinate_system"] = first.coordinate_system()
    dataset.coords["time"] = [time for _, time in clocks]
    dataset.coords["step"] = "time", [step for step, _ in clocks]
    shape = [len(axis) for axis in reversed(axes)]
    for name in names:
        lazy = indexing.LazilyIndexedArray(_Field(name, snapshots, shape))
        encoding = {"preferred_chunks": {"time": 1}}
        variable = xarray.Variable(("time", "z", "y", "x"), lazy, encoding=encoding)
        dataset[_free_name(name, "field", dataset.variables)] = variable


def _read_table(file: Path) -> tuple[list[str], Array]:
    """The heading and the rows of a file whose first columns are the step and the time."""
    try:
        # A run that is under way may have written half a row.
        header, *rows = csv.reader(io.StringIO(file.read_text("utf-8").rpartition("\n")[0] + "\n"))
        table = np.array(rows, float).reshape(len(rows), len(header))
    except OSError as error:
        raise FileError(f"cannot read {file}: {error}") from None
    except (ValueError, csv.Error) as error:
        raise InvalidValueError(f"{file} is damaged: {error}") from None
    if header and header[:2] != ["step", "time"]:
        raise InvalidValueError(f"{file} is damaged: it does not start with `step,time`")
    return header, table


def _add_clock(dataset: xarray.Dataset, table: Array, kind: str) -> str:
    """Adds the times and the steps of a table as coordinates, and returns their dimension."""
    dataset.coords[along := _free_name(f"{kind}_time", kind, dataset.variables)] = table[:, 1]
    steps = along, table[:, 0].astype(int)
    dataset.coords[_free_name(f"{kind}_step", kind, dataset.variables)] = steps
    return along


def _add_series(dataset: xarray.Dataset, file: Path) -> None:
    header, table = _read_table(file)
    if header:
        along = _add_clock(dataset, table, "series")
        for name, column in zip(header[2:], table.T[2:], strict=True):
            dataset[_free_name(name, "output", dataset.variables)] = along, column


def _add_axis(dataset: xarray.Dataset, name: str, positions: Array, points: Array, of: str) -> str:
    """Returns the dimension for an axis of the samples `of`. Equal axes share one."""

    def coordinates(along: str) -> dict[str, Array]:
        places = {f"{along}_{axis}": row for axis, row in zip("xyz", points.T, strict=False)}
        return {along: positions, **places}

    fits = all(
        key not in dataset.variables
        or (key in dataset.coords and np.array_equal(dataset[key], own))
        for key, own in coordinates(name).items()
    )
    along = name if fits else f"{of}.{name}"
    dataset.coords.update({key: (along, own) for key, own in coordinates(along).items()})
    return along


def _add_samples(dataset: xarray.Dataset, run: Path) -> None:
    # The list comes first, since a run that is under way adds to it last.
    header, table = _read_table(run / _SAMPLES)
    try:
        layouts = [
            (
                str(layout["file"]),
                [(str(axis["name"]), np.array(axis["positions"])) for axis in layout["axes"]],
                np.array(layout.get("points", [])),
                [str(axis["system"]) for axis in layout["axes"] if "system" in axis],
            )
            for layout in json.loads((run / _LAYOUTS).read_text("utf-8"))
        ]
    except OSError as error:
        raise FileError(f"cannot read {run / _LAYOUTS}: {error}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidValueError(f"{run / _LAYOUTS} is damaged: {error}") from None
    if not header:
        raise InvalidValueError(f"{run / _SAMPLES} is damaged: it is empty")
    along = _add_clock(dataset, table, "sample")
    for file, axes, points, systems in layouts:
        if systems:
            dataset.attrs["coordinate_system"] = systems[0]
        name, array = file.removesuffix(".npy").replace("/", "."), _Samples(run / file, len(table))
        if array.shape != (len(table), *(len(positions) for _, positions in axes)):
            raise InvalidValueError(f"{run / file} is damaged: it has the shape {array.shape}")
        dimensions = [along, *(_add_axis(dataset, *axis, points, name) for axis in axes)]
        dataset[name] = xarray.Variable(dimensions, indexing.LazilyIndexedArray(array))


def _name_coordinates(dataset: xarray.Dataset) -> None:
    """Gives the axes of a curved grid their own names too, where those are free."""
    names = _COORDINATES.get(dataset.attrs.get("coordinate_system", ""), ())
    for axis, name in zip("xyz", names, strict=False):
        if axis in dataset.coords and name not in dataset.variables:
            dataset.coords[name] = axis, dataset[axis].values
            dataset[axis].attrs["long_name"] = name


class Backend(BackendEntrypoint):
    """Reads a field only when, and only where, it is used."""

    description = "Open the folder of an Alfven run, or one of its snapshots"
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def open_dataset(
        self, filename_or_obj: object, *, drop_variables: str | Iterable[str] | None = None
    ) -> xarray.Dataset:
        path, dataset = Path(_options.path(filename_or_obj, "the engine")), xarray.Dataset()
        path = path.expanduser()
        if (path / _MANIFEST).exists():
            _add_snapshots(dataset, [Snapshot(path)])
            dataset = dataset.isel(time=0)
        else:
            snapshots, has_series = Snapshot.all_in(path), (path / _SERIES).exists()
            has_samples = (path / _LAYOUTS).exists()
            if not (snapshots or has_series or has_samples):
                raise InvalidValueError(f"{path} is neither the folder of a run nor a snapshot")
            if snapshots:
                _add_snapshots(dataset, snapshots)
            if has_series:
                _add_series(dataset, path / _SERIES)
            if has_samples:
                _add_samples(dataset, path.absolute())
        _name_coordinates(dataset)
        return dataset.drop_vars(drop_variables or [], errors="ignore")

    def guess_can_open(self, filename_or_obj: object) -> bool:
        if not isinstance(filename_or_obj, str | os.PathLike):
            return False
        marks = ("fields.xdmf", "latest/fields.xdmf", "run.xdmf", _LAYOUTS)
        return any(os.path.exists(os.path.join(filename_or_obj, mark)) for mark in marks)
