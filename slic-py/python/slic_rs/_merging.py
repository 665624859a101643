"""Merges regions again and again without touching a voxel, as a slider or a click does."""

from collections.abc import Callable

import numpy as np

from . import _arrays, _native
from ._arrays import Array
from .errors import InputError

# Makes an array of the labels' kind, on their device.
FromNumpy = Callable[[Array], Array]


class Hierarchy:
    """Regions that have been merged all the way by Ward's rule. It comes from `Regions.hierarchy`.

    It needs neither the regions nor a device, and any number of threads may use it at once.
    """

    def __init__(self, native: _native.Hierarchy, like_labels: FromNumpy) -> None:
        self._native = native
        self._like_labels = like_labels

    def cut(self, count: int) -> Array:
        """Give each region its new label where `count` are left in each frame, as `uint32`, for `Regions.paint`.

        The labels count from 1 in each frame. Regions that are together at one count are together at every lower one.
        If there are fewer regions than `count`, or more islands, the result has the nearest count.
        """
        return self._like_labels(self._native.cut(count))

    def linkage(self, frame: int = 0) -> Array:
        """Give a frame's merges as a NumPy array in the form of `scipy.cluster.hierarchy.linkage`.

        The observations are the frame's regions, in order. A distance is the root of twice what the merge adds to the
        voxels' squared distances from their means, and never falls. Groups that do not touch join last, at infinity.
        """
        return self._native.linkage(frame)


class Grower:
    """The regions' graph, with the strength of each boundary. It comes from `Regions.grower`.

    It needs neither the regions nor a device, and any number of threads may use it at once.
    """

    def __init__(self, native: _native.Grower, like_labels: FromNumpy) -> None:
        self._native = native
        self._like_labels = like_labels

    def grow(self, markers: Array, *, within: Array | None = None) -> Array:
        """Give each region the marker that reaches it, or else 0, as `uint32`, for `Regions.paint`.

        Parameters
        ----------
        markers : array
            A whole number for each region, which is 0 if it has no marker.
        within : array, optional
            A class for each region. No marker passes from one class to another, so a class of background needs none.
        """
        given = _one_for_each("markers", markers)
        with np.errstate(invalid="ignore"):
            whole = given.astype(np.uint32)
        if (wrong := given[whole != given]).size:
            raise InputError(f"the markers include {wrong[0]}, but must be whole numbers from 0 to 2^32 - 1")
        classes = None
        if within is not None:
            classes = np.unique(_one_for_each("classes", within), return_inverse=True)[1].astype(np.int64)
        return self._like_labels(self._native.grow(whole, classes))


def _one_for_each(name: str, values: Array) -> Array:
    values = _arrays.to_numpy(values, 0)
    if values.ndim != 1:
        raise InputError(f"the {name} have shape {values.shape}, but there must be one for each region")
    return values
