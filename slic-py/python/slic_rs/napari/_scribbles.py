"""Scribbles, as the voxels that they cover."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._classify import Scribbles

Slices = tuple[slice, ...]


class SparseClasses:
    """An array of classes that holds only those that are not 0, so that it takes no room in a volume of any size."""

    dtype = np.dtype(np.uint8)

    def __init__(self, shape: tuple[int, ...], on_change: Callable[[], None] = lambda: None) -> None:
        self.shape = shape
        self._on_change = on_change
        # The voxels' places in C order, sorted, and their classes. An edit replaces both arrays and changes neither.
        self._places = np.empty(0, np.int64)
        self._classes = np.empty(0, self.dtype)

    def __len__(self) -> int:
        return len(self._places)

    def copy(self) -> "SparseClasses":
        """One that later edits do not reach, for another thread to read. No voxel is copied."""
        twin = SparseClasses(self.shape)
        twin._places = self._places
        twin._classes = self._classes
        return twin

    def listed(self) -> Scribbles:
        return Scribbles(self._voxels(self._places), self._classes)

    def _voxels(self, places: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.stack(np.unravel_index(places, self.shape), axis=1)

    def __getitem__(self, box: Slices) -> NDArray[np.uint8]:
        ends = np.array([part.indices(length)[:2] for part, length in zip(box, self.shape, strict=True)])
        starts, stops = ends.T
        dense = np.zeros(np.maximum(stops - starts, 0), self.dtype)
        if dense.size:
            corners = np.ravel_multi_index(tuple(np.stack([starts, stops - 1], axis=1)), self.shape)
            first, end = np.searchsorted(self._places, [corners[0], corners[1] + 1])
            voxels = self._voxels(self._places[first:end])
            inside = np.all((voxels >= starts) & (voxels < stops), axis=1)
            dense[tuple((voxels[inside] - starts).T)] = self._classes[first:end][inside]
        return dense

    def _find(self, places: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Where each place is or would be in the list, and whether it is there."""
        at = np.searchsorted(self._places, places)
        return at, np.append(self._places, math.prod(self.shape))[at] == places

    def at(self, voxels: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The class of each row of indices."""
        at, is_there = self._find(np.ravel_multi_index(tuple(voxels.T), self.shape))
        classes = np.zeros(len(voxels), self.dtype)
        classes[is_there] = self._classes[at[is_there]]
        return classes

    def put(self, voxels: NDArray[np.int64], classes: Any) -> None:
        """Give each row of indices a class, or erase it with 0."""
        places, kept = np.unique(np.ravel_multi_index(tuple(voxels.T), self.shape), return_index=True)
        classes = np.broadcast_to(np.asarray(classes, self.dtype), len(voxels))[kept]
        at, is_there = self._find(places)
        other_places = np.delete(self._places, at[is_there])
        other_classes = np.delete(self._classes, at[is_there])
        drawn = classes != 0
        at = np.searchsorted(other_places, places[drawn])
        self._places = np.insert(other_places, at, places[drawn])
        self._classes = np.insert(other_classes, at, classes[drawn])
        self._on_change()
