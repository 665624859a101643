"""Parts of stored arrays, which read nothing until they are sliced."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kinds import Array, foreign_kind
from ._slabs import Box, grain_of, read_box
from ._sources import library_of


class View:
    """A box of a stored array. Its axes are those of `order`; the box has a length of 1 along any other."""

    def __init__(self, array: Array, box: Box | None = None, order: Sequence[int] | None = None) -> None:
        self._array = array
        self._box = box or [(0, length) for length in array.shape]
        self._order = list(range(len(self._box)) if order is None else order)
        self.shape = tuple(self._box[axis][1] - self._box[axis][0] for axis in self._order)
        self.ndim = len(self.shape)
        self.dtype = np.dtype(array.dtype)
        self.chunks = tuple(grain_of(array, axis) for axis in self._order)
        self._working_memory = getattr(array, "_working_memory", 0)

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        box = list(self._box)
        for axis, part, length in zip(self._order, key, self.shape, strict=True):
            start, stop, _ = part.indices(length)
            box[axis] = (box[axis][0] + start, box[axis][0] + stop)
        left_out = [axis for axis in range(len(box)) if axis not in self._order]
        values = read_box(self._array, box).transpose(*self._order, *left_out)
        return values.reshape(values.shape[: self.ndim])


def is_stored(array: Array) -> bool:
    """Whether slicing an array reads its samples."""
    return not (isinstance(array, np.ndarray) or foreign_kind(array.__class__) or library_of(array).startswith("dask"))


def part_of(array: Array, box: Box, axes: Sequence[int]) -> Array:
    """A box of any array, with only these axes, which are in order."""
    if is_stored(array):
        return View(array, box, axes)
    return array[tuple(slice(*ends) if axis in axes else ends[0] for axis, ends in enumerate(box))]


class MaskedBy:
    """A stored image whose samples are masked where another stored array, which has no channels, is zero."""

    def __init__(self, image: Array, mask: Array, channel_axis: int | None) -> None:
        self._image = image
        self._mask = mask
        self._channel_axis = channel_axis
        self.shape = image.shape
        self.dtype = image.dtype
        self._working_memory = image._working_memory + mask._working_memory

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        values = self._image[key]
        is_masked = self._mask[tuple(part for axis, part in enumerate(key) if axis != self._channel_axis)] == 0
        if self._channel_axis is not None:
            is_masked = np.expand_dims(is_masked, self._channel_axis)
        return np.ma.masked_array(values, np.broadcast_to(is_masked, values.shape))
