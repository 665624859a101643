"""Keeps calls of the extension out of PyTorch's graphs, which cannot see them. PyTorch is not imported here."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def is_recorded() -> bool:
    """Whether `torch.jit.trace`, `torch.export` or `make_fx` is recording this thread's operations."""
    jit = sys.modules.get("torch.jit")
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool((jit and jit.is_tracing()) or (proxies and proxies.get_proxy_mode()))


def uncompiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have `torch.compile` end its graph at a function, and call it anew each time."""
    disabled: Callable[Arguments, Result] | None = None

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        nonlocal disabled
        if disabled is None:
            # The compiler has this name once its import is over.
            if not hasattr(sys.modules.get("torch._dynamo"), "disable"):
                return function(*arguments, **keywords)
            disabled = sys.modules["torch._dynamo"].disable(function)
        return disabled(*arguments, **keywords)

    return call


def level_of_the_caller() -> int:
    """The `stacklevel` of the code that called this package, past the frames that `uncompiled` adds."""
    level = 1
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("slic_rs.", "torch.")):
        frame = frame.f_back
        level += 1
    return level
