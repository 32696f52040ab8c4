"""The simulation as users see it."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _options
from ._arrays import Array, Corners, Index
from ._errors import CommunicationError, Error, InvalidValueError, WrongTypeError
from ._reporting import Progress, Reporter
from ._values import Declaration, Values
from ._view import View

_Path = str | os.PathLike[str]


class _Communicator(Protocol):
    def py2f(self) -> int: ...


class Outcome(NamedTuple):
    """How `Simulation.simulate` ended.

    `stopped_by` is "steps", "until", "wall_time", "STOP", a signal's name, or "request" if another
    MPI process was interrupted. `snapshot` is the last one, if the run had a folder.
    """

    step: int
    time: float
    steps_taken: int
    stopped_by: str
    snapshot: Path | None


class Simulation:
    """A model with its grid and its data, on a CPU or a GPU.

        sim = alfven.Simulation("examples/heat", params={"AC_ngrid": (64, 64, 64)})
        sim.run("init")
        sim.advance("step", 100)
        sim["T"] = 2 * sim["T"]

    After a wrong name, type, shape or value, nothing has changed. Threads may share a simulation,
    and take turns. Under MPI all processes must make the same calls in the same order.

    Args:
        model: an .ac file, or a folder with model.ac and, if present, run.conf and run.options.
        source: the model as text, in place of `model`.
        params: values for parameters, inputs and arrays. They win over files and snapshots.
        comm: an mpi4py communicator, whose processes share the grid.
        progress: False for silence, or a function that long calls give each `Progress` to.

    Attributes:
        params, outputs, arrays, profiles: the model's `Values`. Its inputs are among `params`.
        fields, kernels, steps: the names of its fields, kernels and ComputeSteps.
        declarations: all that it has, with types and comments.
        shape, dtype: those of a field as a NumPy array, unless it is stored in fewer bits.
        backend, ranks: what it runs on.
        local_index: the slices of a field that this MPI process computes.

    Any other keyword is an option of the `alfven` command:
    """

    def __init__(
        self,
        model: _Path | None = None,
        *,
        source: str | None = None,
        params: Mapping[str, object] | None = None,
        backend: str | None = None,
        precision: str | None = None,
        ranks: int | None = None,
        restart: _Path | None = None,
        comm: _Communicator | None = None,
        progress: bool | Callable[[Progress], object] = True,
        **options: object,
    ) -> None:
        if (model is None) == (source is None):
            raise WrongTypeError("give either the path of a model, or its text as `source`")
        if not isinstance(source, str | None):
            raise WrongTypeError(f"`source` takes a str, not {type(source).__name__}")
        if isinstance(model, str) and "\n" in model:
            raise InvalidValueError("the first argument is a path; give a model's text as `source`")
        if not isinstance(params, Mapping | None):
            raise WrongTypeError(f"`params` takes a dict, not {type(params).__name__}")
        if comm is not None and not hasattr(comm, "py2f"):
            raise WrongTypeError(
                f"`comm` takes a communicator of mpi4py, not {type(comm).__name__}"
            )
        path = None if model is None else _options.path(model, "`model`")
        options.update(backend=backend, precision=precision, ranks=ranks, restart=restart)
        self._native = native = _native.Simulation(
            path,
            source or "",
            _options.spell(options),
            list((params or {}).items()),
            None if comm is None else comm.py2f(),
        )
        self._report = Reporter(progress if callable(progress) else None) if progress else None
        machine, self.backend, is_single, self.ranks, _ = native.machine()
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if is_single else np.float64)
        self._title = f"{path or 'a text'}: {machine}, {self.dtype}"
        self._interior, self._padded, self._own, self._own_padded = native.boxes()
        self.shape = _arrays.shape_of(self._interior)
        self.local_index = _arrays.slices(self._interior, self._own)
        self._has_lent = False

        self.declarations = [Declaration(*one) for one in native.declarations()]
        self.fields, self.kernels, self.steps = (
            [one.name for one in self.declarations if one.kind == kind]
            for kind in ("field", "kernel", "ComputeSteps")
        )
        self._groups = {one.name: one.members for one in self.declarations if one.kind == "group"}
        self.params, self.outputs, self.arrays, self.profiles = (
            Values(native, self.declarations, kinds, self.dtype)
            for kinds in (("parameter", "input"), ("output",), ("array",), ("profile",))
        )

    @property
    def step(self) -> int:
        """The steps that have been taken."""
        return self._native.clock()[0]

    @property
    def time(self) -> float:
        """The sum of their time steps. In a model that names no time step, each counts as 1."""
        return self._native.clock()[1]

    @property
    def coords(self) -> dict[str, Array]:
        """The positions of the vertices along "x", "y" and "z"."""
        return dict(zip("xyz", map(np.array, self._native.coordinates()), strict=True))

    def run(self, steps: str) -> None:
        """Runs ComputeSteps, kernels or BoundConds once, such as "init" or "seed, smooth(T, 0.5)".

        The clock stays where it is.
        """
        self._native.run(steps)

    def advance(self, steps: str = "step", count: SupportsIndex = 1) -> None:
        """Takes `count` steps, each of which runs a list like that of `run` and moves the clock.

        Ctrl-C stops it between two steps, and the simulation can go on from there. On a GPU it may
        return before the work is done; whatever returns data waits for that.
        """
        self._native.advance(steps, _arrays.count(count, "the count of steps"), self._report)

    def simulate(
        self,
        *,
        steps: int | None = None,
        until: float | None = None,
        out: _Path | None = None,
        every: int | str | None = None,
        **options: object,
    ) -> Outcome:
        """Runs the loop of `alfven run`, from where the simulation stands.

        It starts with the model's `init` only if no kernel has run and no field has been written
        yet. After Ctrl-C it writes its last snapshot before KeyboardInterrupt is raised.

        The keywords are the options of the command. One that may be repeated takes a list, or a
        dict for NAME=VALUE:
        """
        options.update(steps=steps, until=until, out=out, every=every)
        report = None if options.get("quiet") else self._report
        return Outcome(*self._native.simulate(_options.spell(options), report))

    def launch(
        self, kernel: str, *arguments: object, z: Index = None, y: Index = None, x: Index = None
    ) -> None:
        """Runs a kernel on the interior, or on a box of it, and does nothing else.

        Run a BoundConds first to fill the ghosts, and `swap` what it wrote afterwards. `run` does
        both by itself.
        """
        self._native.launch(kernel, arguments, _arrays.select(self._interior, x, y, z)[0])

    def swap(self, name: str) -> None:
        """Exchanges the in and out buffers of a field, a group of fields or a profile."""
        self._native.swap(name)

    def synchronize(self) -> None:
        """Waits until the device has done all queued work, as a timing needs."""
        self._native.synchronize()

    def _select(
        self, x: Index, y: Index, z: Index, ghosts: bool, local: bool
    ) -> tuple[Corners | bool, tuple[int, ...]]:
        if not local:
            return _arrays.select(self._padded if ghosts else self._interior, x, y, z)
        if (x, y, z) != (None, None, None):
            raise InvalidValueError("a local part is copied whole, so it takes no x, y or z")
        return bool(ghosts), _arrays.shape_of(self._own_padded if ghosts else self._own)

    def _members(self, name: str) -> list[str] | None:
        return self._groups.get(name) if isinstance(name, str) else None

    def read(
        self,
        name: str,
        *,
        z: Index = None,
        y: Index = None,
        x: Index = None,
        ghosts: bool = False,
        local: bool = False,
    ) -> Array:
        """Copies a field, or a box of it, to a NumPy array that is indexed [z, y, x].

        `read("T", z=8)` is `sim["T"][8]`, but copies only that plane. A group such as a Field3 has
        its members along one more axis in front.

        Args:
            z, y, x: an int or a slice for each axis that is not wanted whole.
            ghosts: whether the ghosts are part of the array. They hold what last filled them.
            local: under MPI, whether to copy only this process's part, at `local_index`.
        """
        place, shape = self._select(x, y, z, ghosts, local)
        members = self._members(name)
        array = _arrays.read(self._native, members or [name], place, shape)
        return array if members else array.reshape(shape)

    def write(
        self,
        name: str,
        values: ArrayLike,
        *,
        z: Index = None,
        y: Index = None,
        x: Index = None,
        ghosts: bool = False,
        local: bool = False,
    ) -> None:
        """Sets what `read` reads, from one number or from real numbers or integers of that shape."""
        place, shape = self._select(x, y, z, ghosts, local)
        members, what = self._members(name), f"the values for `{name}`"
        try:
            wanted = (len(members), *shape) if members else shape
            array = _arrays.packed(_arrays.reals(values, what), wanted, what, keeps_single=True)
        except Error:
            if local:
                self._native.agree(False)
            self._native.require(name, ("field", "group"))
            raise
        if local and not self._native.agree(True):
            raise CommunicationError(f"{what} were refused on another process")
        if self._has_lent and array.base is not None:
            array = array.copy()  # It may be the field's own memory.
        rows = array.reshape(len(members), array.size // len(members)) if members else [array]
        for member, row in zip(members or [name], rows, strict=True):
            self._native.write(member, place, row)

    def __getitem__(self, name: str) -> Array:
        """A copy of a field. See `read`."""
        return self.read(name)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Sets a field. See `write`."""
        self.write(name, values)

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __contains__(self, name: str) -> bool:
        return name in self.fields or self._members(name) is not None

    def view(self, name: str, rank: SupportsIndex = 0) -> View:
        """Lends a field without a copy, as in `torch.from_dlpack(sim.view("T"))`. See `View`.

        With several ranks in this process, it covers the part of `rank`.
        """
        self._has_lent = True
        return View(self._native, name, _arrays.count(rank, "a rank"), self._interior)

    def reduce(self, statistic: str, *names: str) -> float:
        """Reduces the whole grid to its "max", "min", "sum", "mean", "rms" or "rms_exp".

        Sums are exact, and rounded once. Of a vector, which is a Field3 or three names, it is the
        length that is reduced. With the logarithm of the density as a fourth, it is the Alfvén speed.
        """
        return self._native.reduce(statistic, names)

    def _spelt_out(self, names: str | Sequence[str]) -> tuple[list[str], tuple[int, ...]]:
        """The fields, and the axis that they make: none if one field was named by itself."""
        if isinstance(names, list | tuple):
            fields = [field for name in names for field in self._members(name) or [name]]
            return fields, (len(fields),)
        if not isinstance(names, str):
            raise WrongTypeError(f"expected a name or a list of them, not {type(names).__name__}")
        return self._spelt_out([names]) if names in self._groups else ([names], ())

    def probe(self, names: str | Sequence[str], points: ArrayLike) -> Array:
        """Interpolates fields trilinearly at points, which are rows of x, y, z as in `coords`.

        The result has a value for each point. For a group or a list of names it has a row for each.
        """
        (fields, axis), places = self._spelt_out(names), _arrays.points(points)
        return self._native.probe(fields, places).reshape(places.shape[:-1] + axis)

    def deposit(self, names: str | Sequence[str], points: ArrayLike, amounts: ArrayLike) -> None:
        """Adds amounts to the vertices around points, with the weights and the shapes of `probe`."""
        (fields, axis), places = self._spelt_out(names), _arrays.points(points)
        given = _arrays.reals(amounts, "the amounts")
        packed = _arrays.packed(given, places.shape[:-1] + axis, "the amounts")
        self._native.deposit(fields, places, packed)

    def project(self, names: str | Sequence[str], direction: ArrayLike) -> Array:
        """Sums fields along the lines in a direction x, y, z, to one image for each."""
        fields, axis = self._spelt_out(names)
        along = _arrays.packed(_arrays.reals(direction, "the direction"), (3,), "the direction")
        images = self._native.project(fields, along.tolist())
        return images.reshape(axis + images.shape[1:])

    def save(self, out: _Path, *, overwrite: bool = False) -> Path:
        """Writes a snapshot to the folder of a run, and returns the snapshot's own folder."""
        return self._native.save(_options.path(out, "`out`"), bool(overwrite))

    def restore(self, snapshot: _Path) -> None:
        """Takes the state, the clock and the parameters of a snapshot, or of a run's newest."""
        self._native.restore(_options.path(snapshot, "`snapshot`"))

    def close(self) -> None:
        """Frees its memory and its threads now. The end of a `with` block does so too."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise WrongTypeError("a simulation cannot be copied or pickled; use `save` and `restart`")

    def __repr__(self) -> str:
        try:
            state = "step {}, time {:g}".format(*self._native.clock())
        except Error as error:
            state = str(error)
        lines = [f"<alfven.Simulation of {self._title}; {state}>"]
        for label, kinds in _LISTED.items():
            names = [d.name for d in self.declarations if d.kind in kinds and not d.is_built_in]
            more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
            if names:
                lines.append(f"  {label:9}{', '.join(names[:_MOST_LISTED])}{more}")
        return "\n".join(lines)

    def _ipython_key_completions_(self) -> list[str]:
        return [*self.fields, *self._groups]


_MOST_LISTED = 12
_LISTED = {
    "fields": ("field",),
    "params": ("parameter", "input"),
    "outputs": ("output",),
    "arrays": ("array",),
    "profiles": ("profile",),
    "steps": ("ComputeSteps",),
    "kernels": ("kernel",),
}

for _documented, _is_for_run in ((Simulation, False), (Simulation.simulate, True)):
    _documented.__doc__ = f"{inspect.getdoc(_documented)}\n{_options.table(_is_for_run)}"
