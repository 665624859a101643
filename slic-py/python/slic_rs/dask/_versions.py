"""Refuses workers of another version. Tasks exchange bytes whose form any release may change, and so may the labels."""

import sys

from .. import _native
from ..errors import SlicError


def _refusal(workers: str, found: str, wanted: str) -> SlicError:
    return SlicError(f"{workers} has slic-rs {found}, but the client has {wanted}; install the same version on all")


def check_this_worker(wanted: str) -> None:
    if wanted != _native.VERSION:
        raise _refusal("a worker", _native.VERSION, wanted)


def check_the_cluster() -> None:
    """Ask the current client's workers, if there is a client. Those before 0.2 do not check for themselves."""

    # It is sent as code, since it is local.
    def version() -> str:
        from importlib import import_module

        try:
            return str(import_module("slic_rs._native").VERSION)
        except ImportError:
            return "not installed"

    distributed = sys.modules.get("distributed")
    try:
        client = distributed and distributed.Client.current()
    except ValueError:
        return
    if not client or client.asynchronous or client.status != "running":
        return
    for address, found in client.run(version, on_error="ignore").items():
        if found != _native.VERSION:
            raise _refusal(f"the worker at {address}", found, _native.VERSION)
