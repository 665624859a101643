"""Turns the passes of a job, which the extension plans and runs, into Dask's tasks."""

import bisect
import itertools
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import concatenate3
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .. import _arrays, _native
from .._arrays import Array
from .._attempts import attempt
from .._description import Description
from .._engine import shared_engine
from ..errors import InputError

Chunks = Sequence[Sequence[int]]
Box = tuple[tuple[int, int], ...]
Key = tuple[Any, ...]
# A name, and each task's box of the samples, the pass whose labels it reads, and the pass, task and place of its parts.
Pass = tuple[str, list[tuple[list[tuple[int, int]] | None, int | None, list[tuple[int, int, int]]]]]

# A task's result is its parts, and then its labels.
LABELS = -1


@dataclass(frozen=True)
class Device:
    """What each worker runs its tasks on."""

    name: str
    threads: int | None

    def check(self) -> None:
        """Refuse bad settings, without opening a GPU: the client need not have one."""
        _native.check_device(self.name)
        shared_engine([], "cpu", self.threads)

    def engine(self, array: Array = None) -> _native.Engine:
        """The one that this process keeps. A worker runs a task on each of its threads, so a task takes one."""
        return shared_engine([array], self.name, self.threads or 1)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to plan the job again. `plan` takes the chunks."""

    plan: partial[_native.BlockJob]
    chunks: Chunks
    device: Device
    descriptions: tuple[Description | None, ...] = (None, None)
    """What each of its arrays says of its samples."""

    def native(self) -> _native.BlockJob:
        return self.plan(self.chunks)


def header(shape: Sequence[int], array: da.Array) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return tuple(shape), array.dtype.newbyteorder("=")


def in_blocks(array: da.Array, chunks: Chunks, first: int = 0) -> da.Array:
    """The array with these chunks from its axis `first` on, and with any channels in one."""
    along = itertools.chain(map(tuple, chunks), itertools.repeat(-1))
    return array.rechunk(dict(zip(range(first, array.ndim), along, strict=False)))


def readable_chunk(chunk: Array) -> Array:
    """Masked arrays have been taken apart by now, unless they did not say that they were."""
    given = _arrays.readable(chunk)
    if _arrays.is_masked(given):
        raise InputError(
            "a chunk has masked samples, but its Dask array does not declare that; "
            "give the array a masked meta, as dask.array.ma.masked_array(array) does"
        )
    return given


def _run(
    job: Job, task: tuple[int, int], only: int | None, arrays: list[Array], labels: Any, parts: list[bytes]
) -> Any:
    engine = job.device.engine(arrays[0] if arrays else None)
    inputs = [(readable_chunk(chunk), said) for chunk, said in zip(arrays, job.descriptions, strict=False)]
    given_labels = None if labels is None else np.require(labels, requirements=("C", "A"))
    given_parts = parts
    labels, parts = attempt(lambda _: job.native().run(engine, task, inputs, given_labels, given_parts), engine)
    return (*parts, labels) if only is None else (*parts, labels)[only]


def _shaped(shape: tuple[int, ...], run: partial[Any], *inputs: Any) -> Any:
    return run(*inputs).reshape(shape)


def _cut(slices: tuple[slice, ...], chunk: Array) -> Array:
    """A copy, since a view would hold on to all of the chunk."""
    return chunk[slices].copy()


class _Tasks:
    """The tasks of one job on some arrays, whose chunks are its blocks."""

    def __init__(self, job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> None:
        self.job, self.passes, self.arrays = job, passes, arrays
        self.token = tokenize(job, [array.name for array in arrays])
        self.edges = [[0, *itertools.accumulate(lengths)] for lengths in job.chunks]
        self.graph: dict[Any, Any] = {}
        self.wanted: dict[int, set[int]] = defaultdict(set)
        for _, tasks in passes:
            for _, labels, parts in tasks:
                for number, _, part in parts:
                    self.wanted[number].add(part)
                if labels is not None:
                    self.wanted[labels].add(LABELS)

    def name(self, kind: str, number: int) -> str:
        return f"slic-{kind}-{self.token}{number}"

    def box(self, number: int, box: Box) -> Key:
        """The key of a box of an array. It is made once, however many passes read it."""
        array = self.arrays[number]
        channels = (0,) * (array.ndim - len(box))

        def along(axis: int) -> list[tuple[int, slice]]:
            edges, (start, stop) = self.edges[axis], box[axis]
            blocks = range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop))
            return [(at, slice(max(start - edges[at], 0), min(stop, edges[at + 1]) - edges[at])) for at in blocks]

        def nested(blocks: tuple[int, ...], slices: tuple[slice, ...]) -> Any:
            if len(blocks) < len(box):
                return [nested((*blocks, block), (*slices, part)) for block, part in along(len(blocks))]
            key: Key = (array.name, *blocks, *channels)
            if any(part.stop - part.start < self.job.chunks[axis][blocks[axis]] for axis, part in enumerate(slices)):
                ends = [end for part in slices for end in (part.start, part.stop)]
                key, chunk = (self.name("halo", number), *blocks, *ends), key
                self.graph[key] = (partial(_cut, slices), chunk)
            return [key] if channels else key

        if all(len(along(axis)) == 1 for axis in range(len(box))):
            return (array.name, *(along(axis)[0][0] for axis in range(len(box))), *channels)
        key = (self.name("held", number), *itertools.chain(*box))
        if key not in self.graph:
            self.graph[key] = (concatenate3, nested((), ()))
        return key

    def part(self, number: int, task: int, part: int) -> Key:
        """The key of one part of a task's result, so that no more than that travels."""
        whole = (self.name(self.passes[number][0], number), task)
        if len(self.wanted[number]) == 1:
            return whole
        kind = self.passes[number][0]
        if part != LABELS and LABELS in self.wanted[number]:
            # Set apart, so that a worker need not read labels that it has spilled again for each part.
            parts = (self.name(f"{kind}-parts", number), task)
            self.graph[parts], whole = (operator.itemgetter(slice(LABELS)), whole), parts
        key = (self.name(f"{kind}-part", number), task, part)
        self.graph[key] = (operator.itemgetter(part), whole)
        return key

    def task(self, number: int, task: int, only: int | None) -> Key:
        box, labels, parts = self.passes[number][1][task]
        return (
            partial(_run, self.job, (number, task), only),
            [self.box(array, tuple(box)) for array in range(len(self.arrays))] if box else [],
            None if labels is None else self.part(labels, task, LABELS),
            [self.part(*part) for part in parts],
        )

    def finish(self, name: str, last: dict[Any, Any]) -> HighLevelGraph:
        """The whole graph, given the tasks of the last pass."""
        for number, (kind, tasks) in enumerate(self.passes[:-1]):
            only = min(self.wanted[number]) if len(self.wanted[number]) == 1 else None
            for task in range(len(tasks)):
                self.graph[self.name(kind, number), task] = self.task(number, task, only)
        return HighLevelGraph.from_collections(name, self.graph | last, dependencies=self.arrays)


def labels_of(job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> da.Array:
    """The labels that the last pass makes."""
    tasks, last = _Tasks(job, passes, arrays), {}
    name = tasks.name("labels", 0)
    for task, block in enumerate(itertools.product(*map(enumerate, job.chunks))):
        place, shape = zip(*block, strict=True)
        run, *inputs = tasks.task(len(passes) - 1, task, LABELS)
        last[name, *place] = (partial(_shaped, shape, run), *inputs)
    meta = np.empty((0,) * len(job.chunks), np.uint32)
    return da.Array(tasks.finish(name, last), name, tuple(map(tuple, job.chunks)), meta=meta)


def part_of(job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> Delayed:
    """The one part that the last pass makes."""
    tasks = _Tasks(job, passes, arrays)
    name = tasks.name("measured", 0)
    return Delayed(name, tasks.finish(name, {name: tasks.task(len(passes) - 1, 0, 0)}))
