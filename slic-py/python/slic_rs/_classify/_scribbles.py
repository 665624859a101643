"""Finds the class with which each region is scribbled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._arrays import Array
from .._regions import Regions
from .._slabs import read_box
from ..errors import InputError

MOST_CLASS = 2**32 - 1
# Stored labels are read in boxes of at most this length along each axis, whichever way a stroke runs.
BOX_SIDE = 128


@dataclass(frozen=True, eq=False)
class Scribbles:
    """Scribbles as a list of voxels, for a volume that is too large to have an array of them.

    A voxel that is listed again takes its last value, as in painting.
    """

    voxels: Array
    """(k, d): each voxel's index along each axis of the labels."""
    values: Array
    """(k,): each voxel's class, which is a whole number from 1. A voxel of 0 is not scribbled."""


class Marks(NamedTuple):
    """Each region's commonest scribble or 0, and the number of its voxels that have it."""

    classes: NDArray[np.uint32]
    voxels: NDArray[np.int64]


def marks_of(regions: Regions, sizes: NDArray[np.int64], scribbles: Scribbles | Array) -> Marks:
    if isinstance(scribbles, Scribbles):
        return _of_list(regions, scribbles)
    laid = regions._laid(scribbles, None)
    shape = tuple(laid.samples.shape)
    if [length for length in shape if length != 1] != [length for length in regions.shape if length != 1]:
        raise InputError(f"the scribbles have shape {shape}, but the labels have shape {regions.shape}")
    found = regions._measure("majority", laid)
    return Marks(_as_classes(found["values"]), np.rint(found["shares"] * sizes).astype(np.int64))


def _as_classes(values: NDArray[Any]) -> NDArray[np.uint32]:
    with np.errstate(invalid="ignore"):
        classes = values.astype(np.uint32)
    if (wrong := values[classes != values]).size:
        raise InputError(f"the scribbles include {wrong[0]}, but must be whole numbers from 0 to {MOST_CLASS}")
    return classes


def _checked(scribbles: Scribbles, shape: tuple[int, ...]) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """The scribbled voxels, each once, and their classes."""
    classes = _as_classes(_arrays.to_numpy(scribbles.values, 0))
    given = _arrays.to_numpy(scribbles.voxels)
    if given.size == 0:
        given = given.reshape(0, len(shape))
    if classes.ndim != 1 or given.shape != (len(classes), len(shape)):
        raise InputError(
            f"the scribbles' voxels have shape {given.shape} and their values {classes.shape}, "
            f"but each value must have a row of {len(shape)} indices"
        )
    with np.errstate(invalid="ignore"):
        voxels = given.astype(np.int64)
    if (wrong := given[((voxels != given) | (voxels < 0) | (voxels >= shape)).any(axis=1)]).size:
        raise InputError(f"a scribble lies at {wrong[0].tolist()}, which is no voxel of labels of shape {shape}")
    places = np.ravel_multi_index(tuple(voxels.T), shape)
    last = len(places) - 1 - np.unique(places[::-1], return_index=True)[1]
    kept = last[classes[last] != 0]
    return voxels[kept], classes[kept]


def _groups(keys: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    """The places of each key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _rows_at(regions: Regions, voxels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The row of the region at each voxel, or -1. Only the labels near those voxels are read."""
    sides = np.full(len(regions.shape), BOX_SIDE)
    if regions._frame_axis is not None:
        sides[regions._frame_axis] = 1
    boxes = np.ravel_multi_index(tuple((voxels // sides).T), tuple(-(-np.array(regions.shape) // sides)))
    rows = np.empty(len(voxels), np.int64)
    for group in _groups(boxes):
        corner = voxels[group].min(axis=0)
        box = list(zip(corner.tolist(), (voxels[group].max(axis=0) + 1).tolist(), strict=True))
        ids = read_box(regions._labels, box)[tuple((voxels[group] - corner).T)]
        rows[group] = regions.rows_of(ids, 0 if regions._frame_axis is None else box[regions._frame_axis][0])
    regions._watch.check()
    return rows


def _of_list(regions: Regions, scribbles: Scribbles) -> Marks:
    voxels, classes = _checked(scribbles, regions.shape)
    rows = _rows_at(regions, voxels)
    pairs, counts = np.unique(rows[rows >= 0] << 32 | classes[rows >= 0], return_counts=True)
    # Each region's commonest class comes first, and of equals the lowest.
    order = np.lexsort((-counts, pairs >> 32))
    marked, first = np.unique(pairs[order] >> 32, return_index=True)
    marks = Marks(np.zeros(len(regions), np.uint32), np.zeros(len(regions), np.int64))
    marks.classes[marked] = pairs[order[first]] & MOST_CLASS
    marks.voxels[marked] = counts[order[first]]
    return marks
