"""Following a job."""

import copy
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from .errors import SlicWarning


@dataclass(frozen=True)
class Progress:
    """What a progress callback is told."""

    stage: str
    """The stage that has just done some work, such as "assign". Stages recur. A job on files gives its own name."""
    fraction: float
    """The share of the job that is done. It never falls, and is 1 in the last call."""


ProgressArgument = bool | Callable[[Progress], object] | None


class _Line:
    """Shows the percentage on standard error."""

    def __init__(self) -> None:
        self.shown = -1

    def __call__(self, _stage: str, fraction: float) -> None:
        percent = int(100 * fraction)
        if percent > self.shown:
            self.shown = percent
            print(f"\rslic: {percent:3}%", end="\n" if percent == 100 else "", file=sys.stderr, flush=True)


class _Caller:
    """Calls the user's function."""

    def __init__(self, function: Callable[[Progress], object]) -> None:
        self.function = function
        self.done = 0.0

    def __call__(self, stage: str, fraction: float) -> None:
        # A job may begin again.
        self.done = max(self.done, fraction)
        self.function(Progress(stage, self.done))


def callback_for(progress: ProgressArgument) -> Callable[[str, float], object] | None:
    """What the extension calls for a `progress` argument."""
    if callable(progress):
        return _Caller(progress)
    if progress not in (None, False, True):
        raise TypeError(f"progress is {progress!r}, but must be True, False or a function")
    return _Line() if progress else None


class Reporter:
    """Tells the `progress` argument of a job that has several parts."""

    def __init__(self, progress: ProgressArgument) -> None:
        self._callback = callback_for(progress)
        self._start = 0.0
        self._end = 1.0

    def __call__(self, stage: str, fraction: float) -> None:
        if self._callback:
            self._callback(stage, self._share(fraction))

    def _share(self, fraction: float) -> float:
        return self._start * (1 - fraction) + self._end * fraction

    def between(self, start: float, end: float) -> "Reporter":
        """The reporter of the part that lies between these fractions of this one's work."""
        part = copy.copy(self)
        part._start = self._share(start)
        part._end = self._share(end)
        return part

    @property
    def argument(self) -> ProgressArgument:
        """The `progress` for a call that does this one's work."""
        return (lambda progress: self(progress.stage, progress.fraction)) if self._callback else None


def tell_of_wait(what: str) -> None:
    """What the extension calls when an output has waited long for a lock."""
    warnings.warn(what, SlicWarning, stacklevel=1)
