"""Turns keywords into the options of the command, from the table that the command itself uses."""

import datetime
import numbers
import os
import textwrap
from collections.abc import Mapping

import numpy as np

from . import _native
from ._errors import InvalidValueError, WrongTypeError

_TAKES_MANY = {name.replace("-", "_"): many for name, _, many, _, _ in _native.options()}


def spell(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """Each name with one value as text. None stands for the default."""
    given = ((name, value) for name, value in options.items() if value is not None)
    return [(name, text) for name, value in given for text in _texts(name, value)]


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, Mapping) and _TAKES_MANY.get(name, True):
        return [
            _text(name, key) if item is None else f"{_text(name, key)}={_text(name, item)}"
            for key, item in value.items()
        ]
    if isinstance(value, list | tuple):
        texts = [_text(name, item) for item in value]
        # An empty list of steps is not the same as none: it stands for no start at all.
        is_many = _TAKES_MANY.get(name) and name not in ("init", "step")
        return texts if is_many else [",".join(texts)]
    return [_text(name, value)]


def _text(name: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        return repr(value.total_seconds())
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        # So that 1e4 will do for a count. A macro's 2.0 must stay a real.
        return repr(float(value)) if name == "define" else repr(float(value)).removesuffix(".0")
    return path(value, f"the option `{name}`", "text, a number or a path")


def path(value: object, what: str, wanted: str = "a path") -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise WrongTypeError(f"{what} takes {wanted}, not {type(value).__name__}")
    try:
        return os.fsdecode(os.fsencode(value))
    except UnicodeError as error:
        raise InvalidValueError(f"{what} cannot be {value!r}: {error}") from None


def table(is_for_run: bool) -> str:
    """The options with their meanings, for a docstring."""
    lines = [
        textwrap.fill(f"{name.replace('-', '_')}: {text}", 92, subsequent_indent="    ")
        for name, text, _, for_setup, for_run in _native.options()
        if (for_run if is_for_run else for_setup)
    ]
    return "\n" + "\n".join(lines)
