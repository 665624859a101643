"""Dask clusters of local processes, and a scan of any size that each worker can make its own chunks of."""

import collections
import contextlib
import ctypes
import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import key_split
from distributed import Client, LocalCluster, WorkerPlugin


class Tiled:
    """A volume that repeats the one in an NPY file."""

    def __init__(self, tile: Path, shape: Sequence[int], dtype: str) -> None:
        self.tile, self.shape, self.ndim, self.dtype = tile, tuple(shape), len(shape), np.dtype(dtype)

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray:
        tile = np.load(self.tile, mmap_mode="r")
        places = [
            np.arange(length)[part] % period for length, part, period in zip(self.shape, box, tile.shape, strict=True)
        ]
        values = np.empty([len(along) for along in places], self.dtype)
        for plane, z in zip(values, places[0], strict=True):
            plane[...] = tile[z].take(places[1], 0).take(places[2], 1)
        return values


@contextlib.contextmanager
def cluster(workers: int, threads: int = 1, memory_limit: int | str | None = "auto") -> Iterator[Client]:
    """Processes of so many threads each, which talk through the loopback address."""
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set({"distributed.admin.low-level-log-length": None, "temporary-directory": folder}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs="ERROR",
        ) as local,
        Client(local) as client,
    ):
        yield client


class Killer(WorkerPlugin):
    """Kills the first worker that starts a task of some kind, and leaves a file to say so."""

    def __init__(self, kind: str, mark: Path) -> None:
        self.kind, self.mark = kind, mark

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "executing" and key_split(key) == self.kind:
            with contextlib.suppress(FileExistsError):
                self.mark.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def gpu_with_only(free: int) -> Iterator[None]:
    """Takes all of the first GPU's memory but so many bytes."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    left, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            raise OSError(f"{name} gave the error {status}")

    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuMemGetInfo_v2", ctypes.byref(left), ctypes.byref(total))
    call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(max(left.value - free, 1)))
    try:
        yield
    finally:
        call("cuMemFree_v2", address)
        call("cuCtxPopCurrent_v2", ctypes.byref(context))
        call("cuDevicePrimaryCtxRelease_v2", 0)


def usage(device: str) -> dict[str, int]:
    """How this worker has used its device."""
    from slic_rs.dask._worker import Device

    return Device(device, None).worker().usage()


def seconds_by_kind(tasks: list[dict[str, Any]]) -> dict[str, float]:
    """The time that the tasks of a task stream spent running, the kind that took longest first."""
    seconds: dict[str, float] = collections.defaultdict(float)
    for task in tasks:
        spans = (span for span in task["startstops"] if span["action"] == "compute")
        seconds[key_split(task["key"]).removeprefix("slic-")] += sum(span["stop"] - span["start"] for span in spans)
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


def _take_sent(dask_worker: Any) -> list[tuple[str, int]]:
    log = dask_worker.transfer_outgoing_log
    return [(key_split(key), size or 0) for _ in range(len(log)) for key, size in log.popleft()["keys"].items()]


def bytes_sent(client: Client) -> dict[str, int]:
    """What the workers have sent to each other and to the client since the last call, by the kind of task."""
    sent: dict[str, int] = collections.Counter()
    for log in client.run(_take_sent).values():
        for kind, size in log:
            sent[kind] += size
    return dict(sent)


def _weighted_sum(labels: np.ndarray, block_info: Any) -> np.ndarray:
    """The sum modulo 2^64 of each label times a random weight for each of its coordinates."""
    total = labels
    for axis, (start, stop) in reversed(list(enumerate(block_info[0]["array-location"]))):
        weights = np.random.default_rng(axis).integers(2**64, size=stop, dtype=np.uint64)[start:] | 1
        total = np.einsum("...i,i", total, weights, dtype=np.uint64)
    return np.reshape(total, (1,) * labels.ndim)


def digest(labels: Any) -> str:
    """A checksum that does not depend on the chunks, which stay where they are. The labels may be any array."""
    is_lazy = isinstance(labels, da.Array)
    chunked = labels if is_lazy else da.from_array(labels, (64, *labels.shape[1:]), name=False)
    sums = chunked.map_blocks(_weighted_sum, chunks=(1,) * labels.ndim, meta=np.empty((0,) * labels.ndim, np.uint64))
    return f"{int(sums.compute(scheduler=None if is_lazy else 'threads').sum()):016x}"
