"""What runs on the workers."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _native
from .._arrays import Array
from .._attempts import attempt
from .._description import Description
from .._engine import _gpu_of, shared_engine
from ..errors import InputError, SlicError, SlicWarning

Chunks = Sequence[Sequence[int]]
Part = tuple[bytes, NDArray[np.uint64], _native.Ticket]

# What a worker keeps on its host takes at most one part in this many of Dask's limit for it.
KEPT_SHARE = 4

_workers: dict[tuple[str, int | None], _native.Worker] = {}
# By process, so that a forked child never finds one held.
_gpu_locks: dict[int, threading.Lock] = {}


def _dask_worker() -> Any:
    """The worker of `distributed` that runs this thread's task, if one does."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker()
    return None


def warn(messages: Sequence[str]) -> None:
    """A worker's warnings are given again in its clients."""
    for message in messages:
        (sys.modules["distributed"] if _dask_worker() else warnings).warn(message, SlicWarning)


@dataclass(frozen=True)
class Device:
    """What each worker runs its tasks on."""

    name: str
    threads: int | None

    def check(self) -> None:
        """Refuse bad settings, without opening a GPU: the client need not have one."""
        _native.check_device(self.name)
        shared_engine([], "cpu", self.threads)

    def worker(self, array: Array = None) -> _native.Worker:
        """The one that this process keeps. For an array on another GPU than the first, "auto" is that GPU."""
        gpu = _gpu_of([array]) if self.name == "auto" else None
        settings = (f"cuda:{gpu}" if gpu else self.name, self.threads)
        if settings not in _workers:
            on = _dask_worker()
            limit = on and on.memory_manager.memory_limit
            _workers.setdefault(settings, _native.Worker(*settings, limit // KEPT_SHARE if limit else None))
        return _workers[settings]

    @contextmanager
    def engine(self, array: Array = None) -> Iterator[_native.Engine]:
        """For an ordinary job on one chunk. Those plan for all of a GPU's free memory, so they take turns there."""
        if self.worker(array).device() == "cpu":
            yield shared_engine([array], "cpu", self.threads or 1)
            return
        with _gpu_locks.setdefault(os.getpid(), threading.Lock()):
            yield shared_engine([array], self.name, self.threads)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to plan the job again. `plan` takes the chunks."""

    plan: partial[_native.BlockJob]
    chunks: Chunks
    device: Device
    descriptions: tuple[Description | None, ...] = (None, None)
    """What each of its arrays says of its samples."""
    frame: int | None = None
    """Which of several frames it is."""

    def native(self) -> _native.BlockJob:
        return self.plan(self.chunks)


class Parts:
    """A task's result, or some of it. What a worker keeps for these parts is freed when this is dropped or spilled."""

    def __init__(self, parts: dict[int, Part]) -> None:
        self.parts = parts

    def __getitem__(self, place: int) -> Part:
        return self.parts.get(place) or (b"", np.empty(0, np.uint64), _native.Ticket())

    def only(self, place: int) -> "Parts":
        return Parts({place: self[place]})

    def __sizeof__(self) -> int:
        """A body that is only on the GPU counts, so that Dask knows what it would cost to move."""
        return sum(len(note) + body.nbytes + ticket.deferred_bytes() for note, body, ticket in self.parts.values())

    def __reduce__(self) -> tuple[Any, ...]:
        filled = {}
        for place, (note, body, ticket) in self.parts.items():
            deferred = ticket.deferred_body()
            if note or body.size or deferred is not None:
                filled[place] = (note, body if deferred is None else deferred)
        return _arrived, (filled,)


def _arrived(parts: dict[int, tuple[bytes, NDArray[np.uint64]]]) -> Parts:
    aligned = partial(np.require, requirements=("C", "A"))
    return Parts({place: (note, aligned(body), _native.Ticket()) for place, (note, body) in parts.items()})


def readable_chunk(chunk: Array) -> Array:
    """Masked arrays have been taken apart by now, unless they did not say that they were."""
    given = _arrays.readable(chunk)
    if _arrays.is_masked(given):
        raise InputError(
            "a chunk has masked samples, but its Dask array does not declare that; "
            "give the array a masked meta, as dask.array.ma.masked_array(array) does"
        )
    return given


def run_task(job: Job, number: int, task: int, *inputs: Any) -> Parts | NDArray[np.uint32]:
    """The inputs are any chunks, and then the results that have the task's parts."""
    native = job.native()
    places = native.places((number, task))
    chunks = inputs[: len(inputs) - len(places)]
    given = [result[place] for result, place in zip(inputs[len(chunks) :], places, strict=True)]
    arrays = [(readable_chunk(chunk), said) for chunk, said in zip(chunks, job.descriptions, strict=False)]
    worker = job.device.worker(chunks[0] if chunks else None)
    try:
        labels, parts, summary = attempt(lambda _: native.run(worker, (number, task), arrays, given), worker)
    except SlicError as error:
        if job.frame is None:
            raise
        raise type(error)(f"frame {job.frame}: {error}") from None
    if summary:
        warn(summary.warnings() if job.frame is None else _native.warnings_of_some_frames(summary))
    if parts:
        return Parts(dict(enumerate(parts)))
    block = np.unravel_index(task, [len(lengths) for lengths in job.chunks])
    return labels.reshape([lengths[int(place)] for lengths, place in zip(job.chunks, block, strict=True)])
