"""The arrays that napari's layers hold. They read or paint only the part that napari asks for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import Array
from .._views import View
from ._scribbles import SparseClasses


class LayerData:
    """An array that gives boxes, with its axes in napari's order. Its `source` may be replaced by another like it."""

    def __init__(self, source: Array, order: Sequence[int]) -> None:
        self.source = source
        self.order = list(order)
        self.shape = tuple(source.shape[axis] for axis in order)
        self.dtype = np.dtype(source.dtype)
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)

    def _chosen(self, key: Any) -> list[int | range]:
        """What integers, slices and an ellipsis choose along each axis."""
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((place for place, each in enumerate(keys) if each is ...), len(keys))
        keys[gap : gap + 1] = [slice(None)] * (self.ndim - len(keys) + (gap < len(keys)))
        return [range(length)[each] for each, length in zip(keys, self.shape, strict=True)]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        chosen = self._chosen(key)
        runs = [each if isinstance(each, range) else range(each, each + 1) for each in chosen]
        if not all(runs):
            return np.empty([len(each) for each in chosen if isinstance(each, range)], self.dtype)
        box = tuple(slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs)
        values = View(self.source, order=self.order)[box]
        return values[tuple(slice(None, None, each.step) if isinstance(each, range) else 0 for each in chosen)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def __deepcopy__(self, memo: object) -> "LayerData":
        """A duplicate of the layer keeps what is shown now."""
        return LayerData(self.source, self.order)


def _is_list_of_voxels(key: Any) -> bool:
    return isinstance(key, tuple) and all(isinstance(each, np.ndarray) and each.ndim == 1 for each in key)


class Canvas(LayerData):
    """Scribbles, for napari's own brush, eraser and history to edit."""

    source: SparseClasses

    def _voxels(self, indices: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
        """Rows of the source's indices, from napari's indices along each axis."""
        return np.stack([indices[self.order.index(axis)] for axis in range(self.ndim)], axis=1)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return self.source.at(self._voxels(key)) if _is_list_of_voxels(key) else super().__getitem__(key)

    def __setitem__(self, key: Any, classes: Any) -> None:
        if _is_list_of_voxels(key):
            self.source.put(self._voxels(key), classes)
            return
        along = [np.array(each, np.int64, ndmin=1) for each in self._chosen(key)]
        old = self[key]
        new = np.broadcast_to(classes, old.shape)
        changed = np.reshape(new != old, [len(each) for each in along])
        indices = [each[places] for each, places in zip(along, np.nonzero(changed), strict=True)]
        self.source.put(self._voxels(indices), new.reshape(changed.shape)[changed])

    def __deepcopy__(self, memo: object) -> "Canvas":
        return Canvas(self.source.copy(), self.order)
