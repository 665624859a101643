"""Runs a call of the extension again, where a second attempt can succeed."""

from collections.abc import Callable
from typing import TypeVar

from . import _native
from ._kinds import caching_kinds, has_caching_kinds
from .errors import OutOfMemoryError

Result = TypeVar("Result")


class Restart(Exception):
    """A reader has found other values than its array claimed, and has adapted. The call must begin again."""


def attempt(call: Callable[[bool], Result], engine: _native.Engine | _native.Worker | None = None) -> Result:
    """Call until no reader asks for a restart.

    PyTorch and CuPy keep the GPU memory that they have freed. If memory runs out, they give it back, and the call is
    made once more. It is told whether this is its last chance of memory.
    """
    is_last = not has_caching_kinds()
    while True:
        try:
            return call(is_last)
        except Restart:
            continue
        except (MemoryError, RuntimeError) as error:
            kinds = [] if is_last else caching_kinds()
            if not any(isinstance(error, (OutOfMemoryError, kind.out_of_memory_error)) for kind in kinds):
                raise
        # Only now are the failed attempt's arrays free, which the exception kept alive.
        number = engine.device().partition(":")[2] if engine else ""
        for kind in kinds:
            kind.empty_cache(int(number) if number else None)
        is_last = True
