"""Checks the arrays, counts and indices that users pass."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import Error, InvalidValueError, WrongTypeError

Array = NDArray[Any]
Index = SupportsIndex | slice | None
# The first vertex and the one past the last, each as x, y, z with the ghosts counted.
Corners = tuple[Sequence[int], Sequence[int]]


def whole(value: SupportsIndex, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise WrongTypeError(f"{what} must be an int, not {type(value).__name__}") from None


def count(value: SupportsIndex, what: str) -> int:
    number = whole(value, what)
    if not 0 <= number < 1 << 64:
        raise InvalidValueError(f"{what} cannot be {number}")
    return number


def reals(values: ArrayLike, what: str) -> Array:
    """An array of real numbers in any form."""
    try:
        array = np.asarray(values)
    except Error:
        raise
    except ValueError as error:
        raise InvalidValueError(f"{what} must be an array: {error}") from None
    except (TypeError, RuntimeError) as error:
        raise WrongTypeError(f"{what} must be an array in the host's memory: {error}") from None
    if array.dtype.kind not in "biuf":
        raise WrongTypeError(f"{what} must be real numbers or integers, not {array.dtype}")
    if array is not values and np.ma.is_masked(values):
        raise InvalidValueError(f"{what} must not be masked")
    return array


def packed(array: Array, shape: tuple[int, ...], what: str, keeps_single: bool = False) -> Array:
    """The same in C order and as floats. One number stands for an array that is full of it."""
    dtype = np.float32 if keeps_single and array.dtype == np.float32 else np.float64
    if array.ndim == 0:
        return np.full(shape or 1, array, dtype)
    if array.shape != shape:
        hint = "; the order is z, y, x" if array.shape == shape[::-1] and len(shape) == 3 else ""
        raise InvalidValueError(f"{what} must have the shape {shape}, not {array.shape}{hint}")
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def points(values: ArrayLike) -> Array:
    array = reals(values, "the points")
    if array.shape[-1:] != (3,):
        raise InvalidValueError(f"the points must be rows of x, y, z, not of shape {array.shape}")
    return packed(array, array.shape, "the points")


def shape_of(corners: Corners) -> tuple[int, ...]:
    (x, y, z), (x_end, y_end, z_end) = corners
    return z_end - z, y_end - y, x_end - x


def slices(whole: Corners, part: Corners) -> tuple[slice, ...]:
    """The index of a part in an array of the whole."""
    axes = zip(whole[0], *part, strict=True)
    return tuple(slice(start - first, end - first) for first, start, end in axes)[::-1]


def select(within: Corners, x: Index, y: Index, z: Index) -> tuple[Corners, tuple[int, ...]]:
    """The box that NumPy's indices pick out of another, and its shape without the axes of ints."""
    if x is None and y is None and z is None:
        return within, shape_of(within)
    start, end, shape = [], [], []
    for axis, index, first, last in zip("xyz", (x, y, z), *within, strict=True):
        vertices = range(first, last)
        try:
            chosen = vertices if index is None else vertices[index]
        except TypeError:
            raise WrongTypeError(f"{axis} must be an int or a slice, not {index!r}") from None
        except (IndexError, ValueError):
            raise InvalidValueError(
                f"{axis}={index} is not within {len(vertices)} vertices"
            ) from None
        if isinstance(chosen, int):
            chosen = range(chosen, chosen + 1)
        elif chosen.step == 1:
            shape.append(len(chosen))
        else:
            raise InvalidValueError(f"{axis}={index} has a step, but a box has no gaps")
        start.append(chosen.start)
        end.append(chosen.start + len(chosen))
    return (start, end), tuple(reversed(shape))


def dtype_of(simulation: _native.Simulation, fields: Sequence[str]) -> np.dtype[Any]:
    """The type in which the widest of some fields is stored."""
    return np.dtype(f"f{max(map(simulation.element_bytes, fields))}")


def read(
    simulation: _native.Simulation,
    fields: Sequence[str],
    place: Corners | bool,
    shape: tuple[int, ...],
) -> Array:
    """Copies of some fields in their own type, along one more axis in front."""
    dtype = dtype_of(simulation, fields)
    # Halves arrive as the floats that equal them.
    array = np.empty((len(fields), *shape), np.promote_types(dtype, np.float32))
    for number, field in enumerate(fields):
        simulation.read(field, place, array[number : number + 1])
    return array.astype(dtype, copy=False)
