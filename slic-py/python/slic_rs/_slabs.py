"""Reads and writes stored arrays by slabs, in whole layers of their chunks where there is room."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

# NumPy would import this when it is first used, under a lock that a forked child might inherit.
import numpy.ma
from numpy.typing import DTypeLike, NDArray

from ._attempts import Restart
from ._kinds import foreign_kind
from ._sources import library_of
from .errors import InputError

# A slab takes at most this share of a memory limit, or these bytes where there is none.
SHARE_OF_LIMIT = 1 / 16
MOST_BYTES = 1 << 29
# Thin layers are taken together up to this size.
AMPLE_BYTES = 1 << 24
# The most that a writer is given at a time.
PIECE_BYTES = 1 << 20

Box = list[tuple[int, int]]

# A job reads and writes on several threads, and the netCDF library can take only one at a time.
_netcdf_lock = threading.Lock()


def _renew_netcdf_lock() -> None:
    global _netcdf_lock
    _netcdf_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_netcdf_lock)


def _turn_with(array: Any) -> AbstractContextManager[object]:
    return _netcdf_lock if library_of(array) == "netCDF4" else nullcontext()


def usable_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The type in which the extension takes samples of this one."""
    stored = np.dtype(dtype)
    return np.dtype(np.float64) if stored.type is np.longdouble else stored.newbyteorder("=")


def has_masked_samples(values: NDArray[Any]) -> bool:
    # Plain arrays should not wait for NumPy to import `ma`.
    return type(values) is not np.ndarray and bool(np.ma.is_masked(values))


def values_of(array: Any) -> NDArray[Any]:
    """The values that an array gives, on the host, with their own type and any mask."""
    if library_of(array).startswith("dask"):
        array = array.compute()
    if kind := foreign_kind(array.__class__):
        return kind.to_numpy(array)
    if isinstance(array, list | tuple) and any(
        isinstance(row, np.ndarray) and has_masked_samples(row) for row in array
    ):
        return np.ma.stack(array)
    values = np.asanyarray(array)
    return values if has_masked_samples(values) else np.asarray(values)


def read_box(array: Any, box: Box) -> NDArray[Any]:
    with _turn_with(array):
        values = values_of(array[tuple(slice(*ends) for ends in box)])
    if values.shape != tuple(high - low for low, high in box):
        raise InputError(
            f"an array of shape {tuple(array.shape)} gave a part of shape {values.shape} for the box {box}"
        )
    return values


def _begins_in(box: Box, slab: Box, axis: int) -> bool:
    """Whether a slab has the first plane of a box."""
    has_the_same_sides = [*slab[:axis], box[axis], *slab[axis + 1 :]] == box
    return has_the_same_sides and slab[axis][0] <= box[axis][0] < slab[axis][1]


def _first_long_axis(shape: Sequence[int]) -> int:
    return next((axis for axis, length in enumerate(shape) if length > 1), 0)


def grain_of(array: Any, axis: int) -> int:
    """The length of a chunk along an axis."""
    chunks = getattr(array, "shards", None) or getattr(array, "chunks", None)
    length = chunks[axis] if isinstance(chunks, tuple) else 1
    # Dask lists every chunk.
    return max(int(length[0] if isinstance(length, tuple) else length), 1)


def _room(memory_limit: int | None) -> int:
    return MOST_BYTES if memory_limit is None else int(memory_limit * SHARE_OF_LIMIT)


def _slab_end(start: int, grain: int, plane_bytes: int, room: int) -> int:
    """Where a slab ends: at the edge of a chunk, unless the room holds too few planes to reach one."""
    fitting = max(room // max(plane_bytes, 1), 1)
    end = start + min(fitting, max(grain, AMPLE_BYTES // max(plane_bytes, 1)))
    return end - end % grain if end - end % grain > start else end


def _type_to_hold(dtype: np.dtype[Any], fill: float) -> np.dtype[Any]:
    """A type for samples of this one, and for the value that stands in for those that are masked."""
    if fill == 0:
        return dtype
    return np.promote_types(dtype, np.float32 if math.isnan(fill) else np.min_scalar_type(fill))


class Reader:
    """Gives the extension boxes of an array, as bytes in C order and in this machine's byte order.

    An array's slices may have another type than it claims, as those of nibabel and netCDF4 do, and may be masked.
    The reader believes the array until a slice says otherwise. Then it adapts, and raises `Restart`.
    """

    is_masked = False
    """Whether a slice had masked samples."""
    is_settled = False
    """Whether it is too late to adapt, because the extension keeps the reader."""
    reads = 0
    """How many times the extension has read through it."""

    def __init__(self, array: Any, memory_limit: int | None = None, fill: float | None = None) -> None:
        """Masked samples are given as `fill`, or else as the values under the mask."""
        self.array = array
        self.shape = tuple(array.shape)
        self.dtype = usable_type(array.dtype)
        self._room = _room(memory_limit)
        self._fill = fill
        self._has_seen_samples = False
        self._slab: tuple[Box, NDArray[Any]] | None = None

    @property
    def _sample_bytes(self) -> int:
        """The memory that reading one sample takes."""
        return int(getattr(self.array, "_sample_bytes", self.dtype.itemsize + self.is_masked))

    @property
    def working_memory(self) -> int:
        size = math.prod(self.shape) * self._sample_bytes
        plane = size // max(self.shape[_first_long_axis(self.shape)], 1) if self.shape else size
        # A slab, and as much again while it is decoded or converted.
        return 2 * min(size, max(self._room, plane)) + int(getattr(self.array, "_working_memory", 0))

    def read(self, axis: int, box: Box) -> NDArray[np.uint8]:
        """The first planes along `axis` of a box, and at least one. The rest of their slab waits for the next call."""
        self.reads += 1
        start, stop = box[axis]
        if self._slab and not _begins_in(box, self._slab[0], axis):
            self._slab = None
        if not self._slab:
            self._slab = self._load(axis, box)
        held, slab = self._slab
        first = held[axis][0]
        part = slab[(slice(None),) * axis + (slice(start - first, stop - first),)]
        return self._samples(part).reshape(-1).view(np.uint8)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """The samples of the whole array, a flat slab at a time."""
        axis = _first_long_axis(self.shape)
        box = [(0, length) for length in self.shape]
        while all(start < stop for start, stop in box):
            held, slab = self._load(axis, box)
            yield self._samples(slab).reshape(-1)
            box[axis] = (held[axis][1], self.shape[axis])

    def _load(self, axis: int, box: Box) -> tuple[Box, NDArray[Any]]:
        start, stop = box[axis]
        grain = grain_of(self.array, axis)
        plane = math.prod(high - low for low, high in box) // (stop - start) * self._sample_bytes
        # Nothing is read ahead but the rest of a chunk.
        end = min(_slab_end(start, grain, plane, self._room), stop + -stop % grain, self.shape[axis])
        box = [*box[:axis], (start, end), *box[axis + 1 :]]
        return box, read_box(self.array, box)

    def _samples(self, part: NDArray[Any]) -> NDArray[Any]:
        """A part of a slab in the reader's type, contiguous and with no mask."""
        self._adapt_to(part)
        if self.is_masked and self._fill is not None:
            part = np.ma.filled(part.astype(self.dtype), self._fill)
        return np.require(part, self.dtype, ["C", "A", "E"])

    def _adapt_to(self, part: NDArray[Any]) -> None:
        dtype = usable_type(part.dtype)
        is_masked = self.is_masked or has_masked_samples(part)
        if is_masked and self._fill is not None:
            dtype = _type_to_hold(dtype, self._fill)
        if self._has_seen_samples:
            dtype = np.promote_types(self.dtype, dtype)
        self._has_seen_samples = True
        if dtype == self.dtype and is_masked == self.is_masked:
            return
        if self.is_settled:
            raise InputError("an array has changed since it was first read")
        self.dtype = dtype
        self.is_masked = is_masked
        raise Restart


class Writer:
    """Takes the bytes of an array's values from the extension, in C order, and stores each slab when it is full."""

    def __init__(self, array: Any, dtype: np.dtype[Any], memory_limit: int | None) -> None:
        self._array, self._dtype, self._room = array, dtype, _room(memory_limit)
        self._shape = tuple(array.shape)
        self._axis = _first_long_axis(self._shape)
        self._plane = math.prod(self._shape[self._axis + 1 :]) * dtype.itemsize
        self._start = self._filled = 0
        self._slab = np.empty(self._end() * self._plane, np.uint8)
        self.piece = max(min(self._slab.size, PIECE_BYTES), 1)
        # The slab, and as much again while it is encoded.
        self.working_memory = 2 * self._slab.size + self.piece

    def _end(self) -> int:
        end = _slab_end(self._start, grain_of(self._array, self._axis), self._plane, self._room)
        return min(end, self._shape[self._axis])

    def write(self, values: NDArray[np.uint8]) -> None:
        while values.size:
            end = self._end()
            slab = self._slab[: (end - self._start) * self._plane]
            taken = min(values.size, slab.size - self._filled)
            if taken == 0:
                raise InputError(f"out has shape {self._shape}, which is too small for the result")
            slab[self._filled : self._filled + taken], values = values[:taken], values[taken:]
            self._filled += taken
            if self._filled == slab.size:
                planes = slab.view(self._dtype).reshape(*self._shape[: self._axis], -1, *self._shape[self._axis + 1 :])
                with _turn_with(self._array):
                    self._array[(slice(None),) * self._axis + (slice(self._start, end),)] = planes
                # The array may have kept the slab, as Dask's would.
                self._slab, self._start, self._filled = np.empty_like(self._slab), end, 0
