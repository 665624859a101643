"""Turns the passes of a job, which the extension plans and runs, into Dask's tasks."""

import bisect
import itertools
import operator
import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import concatenate3
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from .. import _native
from .._arrays import Array
from ._versions import check_this_worker
from ._worker import Chunks, Job, run_task

Box = Sequence[tuple[int, int]]
Key = tuple[Any, ...]
# A name; each task's box of the samples, if they read any; the number of parts that each reads; and for all those parts
# in turn their pass, their task, their place and whether they are the reader's own.
Pass = tuple[str, list[list[tuple[int, int]]], list[int], NDArray[np.uint32]]

# In place of a part's place: all that its task has made.
WHOLE = 2**32 - 1


def header(shape: Sequence[int], array: da.Array) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return tuple(shape), array.dtype.newbyteorder("=")


def in_blocks(array: da.Array, chunks: Chunks, first: int = 0) -> da.Array:
    """The array with these chunks from its axis `first` on, and with any channels in one."""
    along = itertools.chain(map(tuple, chunks), itertools.repeat(-1))
    return array.rechunk(dict(zip(range(first, array.ndim), along, strict=False)))


@lru_cache(maxsize=16)
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed)


def _run(version: str, packed: bytes, *arguments: Any, block_info: Any = None, **_awaited: Any) -> Any:
    """Every release has this name, so that a worker can load a task far enough to refuse it."""
    check_this_worker(version)
    return _unpacked(packed)(*arguments, **({} if block_info is None else {"block_info": block_info}))


def on_this_version(function: Callable[..., Any], *arguments: Any) -> partial[Any]:
    """The function with its first arguments, for tasks that only a worker of this version runs.

    They go as bytes. So they are pickled once, and no other version or scheduler tries to read them.
    """
    return partial(_run, _native.VERSION, pickle.dumps(partial(function, *arguments)))


def _cut(slices: tuple[slice, ...], chunk: Array) -> Array:
    """A copy, since a view would hold on to all of the chunk."""
    return chunk[slices].copy()


def _reference(key: Key) -> Any:
    """An argument for a key's result. Some releases of Dask would wrap a `TaskRef` again for each reader."""
    return Task(None, _cut, TaskRef(key)).args[0]


class _Tasks:
    """The tasks of one job on some arrays, whose chunks are its blocks."""

    def __init__(self, job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> None:
        self.job = job
        self.passes = passes
        self.arrays = arrays
        self.token = tokenize(job, _native.VERSION, [array.name for array in arrays])
        self.names = [self.name(kind, number) for number, (kind, *_) in enumerate(passes)]
        self.edges = [[0, *itertools.accumulate(lengths)] for lengths in job.chunks]
        self.graph: dict[Any, Task] = {}
        self.references: dict[Any, Any] = {}
        # By the pass and the task, the parts that have been set apart from its result.
        self.set_apart: dict[tuple[int, int], list[Key]] = defaultdict(list)
        self.run = on_this_version(run_task, job)
        self.has_one_part = self.find_passes_of_one_part()

    def name(self, kind: str, number: int) -> str:
        return f"slic-{kind}-{self.token}{number}"

    def find_passes_of_one_part(self) -> NDArray[np.bool_]:
        """Whether all that is read of each pass is one part of each task."""
        least = np.full(len(self.passes), WHOLE, np.uint32)
        greatest = np.zeros(len(self.passes), np.uint32)
        for *_, addresses in self.passes:
            np.minimum.at(least, addresses[0::4], addresses[2::4])
            np.maximum.at(greatest, addresses[0::4], addresses[2::4])
        return np.asarray(least == greatest)

    def add(self, key: Key, function: Callable[..., Any], *arguments: Any, **awaited: Any) -> Key:
        self.graph[key] = Task(key, function, *arguments, **awaited)
        return key

    def box_key(self, number: int, box: Box) -> Key:
        array = self.arrays[number]
        channels = (0,) * (array.ndim - len(box))

        def along(axis: int) -> list[tuple[int, slice]]:
            edges, (start, stop) = self.edges[axis], box[axis]
            blocks = range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop))
            return [(at, slice(max(start - edges[at], 0), min(stop, edges[at + 1]) - edges[at])) for at in blocks]

        def nested(blocks: tuple[int, ...], slices: tuple[slice, ...]) -> Any:
            if len(blocks) < len(box):
                return List(*(nested((*blocks, block), (*slices, part)) for block, part in along(len(blocks))))
            key: Key = (array.name, *blocks, *channels)
            if any(part.stop - part.start < self.job.chunks[axis][blocks[axis]] for axis, part in enumerate(slices)):
                ends = [end for part in slices for end in (part.start, part.stop)]
                key = self.add((self.name("halo", number), *blocks, *ends), partial(_cut, slices), TaskRef(key))
            return List(TaskRef(key)) if channels else TaskRef(key)

        if all(len(along(axis)) == 1 for axis in range(len(box))):
            return (array.name, *(along(axis)[0][0] for axis in range(len(box))), *channels)
        return self.add((self.name("held", number), *itertools.chain(*box)), concatenate3, nested((), ()))

    def samples(self, box: Box) -> list[Any]:
        """A box of each array. It is made once, however many passes read it."""
        box = tuple(box)
        if box not in self.references:
            self.references[box] = [_reference(self.box_key(number, box)) for number in range(len(self.arrays))]
        return list(self.references[box])

    def result(self, number: int, task: int, place: int) -> Any:
        """A task's result, or one part that a further task sets apart from it, so that no more than that travels."""
        if (number, task, place) not in self.references:
            key: Key = (self.names[number], task)
            if place != WHOLE:
                name = self.name(f"{self.passes[number][0]}-part", number)
                whole = self.result(number, task, WHOLE)
                key = self.add((name, task, place), operator.methodcaller("only", place), whole)
                self.set_apart[number, task].append(key)
            self.references[number, task, place] = _reference(key)
        return self.references[number, task, place]

    def results(self, addresses: NDArray[np.uint32]) -> list[Any]:
        """The results that have some parts. Most have many readers, so each is looked up once."""
        numbers, tasks, places, are_own = addresses.reshape(-1, 4).T.astype(np.int64)
        places = np.where(self.has_one_part[numbers] | (are_own != 0), -1, places) + 1
        codes = np.ravel_multi_index(
            (numbers, tasks, places), [each.max(initial=0) + 1 for each in (numbers, tasks, places)]
        )
        _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
        distinct = zip(numbers[firsts].tolist(), tasks[firsts].tolist(), places[firsts].tolist(), strict=True)
        found = [self.result(number, task, place - 1 if place else WHOLE) for number, task, place in distinct]
        return [found[place] for place in inverse.tolist()]

    def awaited(self, addresses: NDArray[np.uint32]) -> dict[int, dict[str, Any]]:
        """For each task, the parts that are set apart from its own block's results, as a keyword.

        A task waits for those. Otherwise it could take its worker's only thread while its neighbours wait for them.
        """
        rows = addresses.reshape(-1, 4)
        keys: dict[int, list[Key]] = defaultdict(list)
        for number, task in np.unique(rows[rows[:, 3] != 0, :2], axis=0).tolist():
            keys[task] += self.set_apart.pop((number, task), [])
        return {task: {"after": List(*map(TaskRef, own))} for task, own in keys.items() if own}

    def finish(self, name: str, last_keys: Sequence[Any]) -> HighLevelGraph:
        """The whole graph, whose last pass has these keys."""
        for number, (_, boxes, counts, addresses) in enumerate(self.passes):
            results = iter(self.results(addresses))
            awaited = self.awaited(addresses)
            for task, count in enumerate(counts):
                key = last_keys[task] if number == len(self.passes) - 1 else (self.names[number], task)
                chunks = self.samples(boxes[task]) if boxes else []
                inputs = itertools.islice(results, count)
                self.add(key, self.run, number, task, *chunks, *inputs, **awaited.get(task, {}))
        return HighLevelGraph.from_collections(name, self.graph, dependencies=self.arrays)


def labels_of(job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> da.Array:
    """The labels that the last pass makes."""
    tasks = _Tasks(job, passes, arrays)
    name = tasks.name("labels", 0)
    keys = [(name, *block) for block in np.ndindex(*map(len, job.chunks))]
    meta = np.empty((0,) * len(job.chunks), np.uint32)
    return da.Array(tasks.finish(name, keys), name, tuple(map(tuple, job.chunks)), meta=meta)


def result_of(job: Job, passes: Sequence[Pass], arrays: Sequence[da.Array]) -> Delayed:
    """That of the last pass, which has one task."""
    tasks = _Tasks(job, passes, arrays)
    name = tasks.name("measured", 0)
    return Delayed(name, tasks.finish(name, [name]))
