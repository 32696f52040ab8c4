"""Shows warnings, notes and progress."""

import html
import logging
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import AlfvenWarning

_SECONDS_BEFORE_A_BAR = 0.5
_BAR_WIDTH = 16
# In a log, the pause between lines doubles from the first of these to the second.
_LOG_PAUSES = (2.0, 60.0)
_ERASE_LINE = "\r\x1b[K"


class Progress(NamedTuple):
    """How far a long call has come. `done` runs from 0 to 1, and `text` says all of it in a line."""

    step: int
    time: float
    done: float
    steps_per_second: float
    seconds_left: float
    text: str


def warn(text: str) -> None:
    """Warns at the line of the user's code that made the call."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, AlfvenWarning, stacklevel=level)


def note(text: str) -> None:
    # Python shows nothing of a lower level until a program sets its logging up.
    logging.getLogger("alfven").warning("%s", text)


class _Terminal:
    def show(self, progress: Progress) -> None:
        filled = "#" * int(progress.done * _BAR_WIDTH)
        _print(f"{_ERASE_LINE}[{filled:-<{_BAR_WIDTH}}] {progress.text}")

    def clear(self) -> None:
        _print(_ERASE_LINE)


class _Log:
    def __init__(self) -> None:
        self._pause, self._shown = _LOG_PAUSES[0], time.monotonic()

    def show(self, progress: Progress) -> None:
        if time.monotonic() >= self._shown + self._pause:
            self._pause, self._shown = min(2 * self._pause, _LOG_PAUSES[1]), time.monotonic()
            _print(f"{progress.text}\n")

    def clear(self) -> None:
        pass


class _Notebook:
    def __init__(self) -> None:
        display = sys.modules["IPython.display"].display
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, progress: Progress) -> None:
        bar = f'<progress value="{progress.done:.3f}"></progress> {html.escape(progress.text)}'
        self._handle.update({"text/html": bar, "text/plain": progress.text}, raw=True)

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


def _print(text: str) -> None:
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        pass  # A run must outlive its terminal.


def _outlet() -> _Terminal | _Log | _Notebook:
    ipython: Any = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook()
    return _Terminal() if sys.stderr and sys.stderr.isatty() else _Log()


class Reporter:
    """Hears the progress of each long call, and then None."""

    def __init__(self, callback: Callable[[Progress], object] | None) -> None:
        self._callback = callback
        self._began: float | None = None
        self._outlet: _Terminal | _Log | _Notebook | None = None

    def __call__(self, news: tuple[int, float, float, float, float, str] | None) -> None:
        if news is None:
            outlet, self._outlet, self._began = self._outlet, None, None
            if outlet:
                outlet.clear()
        elif self._callback:
            self._callback(Progress(*news))
        else:
            self._began = self._began or time.monotonic()
            if time.monotonic() >= self._began + _SECONDS_BEFORE_A_BAR:
                self._outlet = self._outlet or _outlet()
                self._outlet.show(Progress(*news))
