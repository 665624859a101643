"""Lays arrays out for the extension's pooling, which takes batches: (B, C, ...) over labels of (B, ...)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _native
from ._kinds import Array
from ._matching import Laid
from ._tracing import uncompiled
from .errors import InputError, OptionError

if TYPE_CHECKING:
    from ._regions import Regions

Reduce = Literal["mean", "sum", "max"]


class Padded(NamedTuple):
    """A batch's pooled values, with as many rows for each image as the one with the most regions has."""

    values: Array
    """(B, K, C), with zeros in the rows that are no region's."""
    mask: Array
    """(B, K): true in the rows that are a region's."""


def check_reduce(reduce: str) -> None:
    if reduce not in ("mean", "sum", "max"):
        raise OptionError(f"reduce is {reduce!r}, but must be 'mean', 'sum' or 'max'")


@dataclass(frozen=True)
class Axes:
    """The roles of an array's axes. All but its channels' are the labels'."""

    count: int
    channels: int | None
    frames: int | None

    @classmethod
    def beside(cls, label_axes: int, frame_axis: int | None, channel_axis: int | None) -> "Axes":
        if channel_axis is None:
            return cls(label_axes, None, frame_axis)
        count = label_axes + 1
        if not -count <= channel_axis < count:
            raise OptionError(f"channel_axis is {channel_axis}, but the array has {count} axes")
        channels = channel_axis % count
        return cls(count, channels, None if frame_axis is None else frame_axis + (frame_axis >= channels))

    @property
    def order(self) -> list[int]:
        """The frames' axis, the channels' and the spatial ones, as far as the array has them."""
        leading = [axis for axis in (self.frames, self.channels) if axis is not None]
        return leading + [axis for axis in range(self.count) if axis not in leading]

    def as_batch(self, array: Array) -> Array:
        """A view of a NumPy array or a tensor as (B, C, ...)."""
        array = array.transpose(self.order) if isinstance(array, np.ndarray) else array.permute(self.order)
        if self.frames is None:
            array = array[None]
        return array[:, None] if self.channels is None else array

    def from_batch(self, tensor: Array) -> Array:
        if self.channels is None:
            tensor = tensor.squeeze(1)
        if self.frames is None:
            tensor = tensor.squeeze(0)
        order = self.order
        return tensor.permute([order.index(axis) for axis in range(self.count)])


def _lengths(shape: Sequence[int], channel_axis: int | None) -> tuple[int, ...]:
    return tuple(shape[axis] for axis in range(len(shape)) if axis != channel_axis)


def _divides(lengths: Sequence[int], labels: Sequence[int], frame_axis: int | None) -> bool:
    if len(lengths) != len(labels) or (frame_axis is not None and lengths[frame_axis] != labels[frame_axis]):
        return False
    return all(length > 0 and whole % length == 0 for length, whole in zip(lengths, labels, strict=True))


def fitting_axes(shape: Sequence[int], labels: Sequence[int], frame_axis: int | None, asked: int | str) -> list[Axes]:
    """The ways in which features lie on the labels' grid, or else on a coarser one.

    Unless an axis is asked for, the channels come last or else just before the spatial axes.
    """
    places: list[int | None] = [None]
    if len(shape) > len(labels) and asked == "auto":
        places = [-1, 1 if frame_axis == 0 else 0]
    elif len(shape) > len(labels):
        places = [_native.channel_axis(None, tuple(shape), asked) if isinstance(asked, str) else asked]
    ways = [Axes.beside(len(labels), frame_axis, place) for place in places]
    for way in ways:
        if _lengths(shape, way.channels) == tuple(labels):
            return [way]
    return [way for way in ways if _divides(_lengths(shape, way.channels), labels, frame_axis)]


def axes_of(shape: Sequence[int], labels: Sequence[int], frame_axis: int | None, asked: int | str) -> Axes:
    """The one way in which features lie on labels."""
    ways = fitting_axes(shape, labels, frame_axis, asked)
    if len(ways) == 1:
        return ways[0]
    both = f"features of shape {tuple(shape)} and labels of shape {tuple(labels)}"
    if ways:
        raise InputError(f"{both} fit with the channels on axis {ways[1].channels} or last; give channel_axis")
    raise InputError(
        f"{both} do not fit: but for an axis of channels, the features must have the labels' lengths or whole "
        "fractions of them, and their frames"
    )


def _missing_on_a_coarser_grid(features: Sequence[int], labels: Sequence[int]) -> OptionError:
    return OptionError(
        f"features of shape {tuple(features)} on labels of shape {tuple(labels)} cannot have missing samples; give "
        "nodata='none'"
    )


def without_missing(rows: Array, features: Array, nodata: float) -> Array:
    """Rows of (B, ...) with the background where features of (B, C, ...) are missing, by the engine's rule."""
    if tuple(features.shape[2:]) != tuple(rows.shape[1:]):
        raise _missing_on_a_coarser_grid(features.shape, rows.shape)
    matches = features == nodata
    is_colour = features.shape[1] == 3
    is_missing = features.isnan().any(1) | (matches.all(1) if is_colour else matches.any(1))
    return rows.masked_fill(is_missing, -1)


def _span(array: NDArray[Any]) -> tuple[int, str, int, tuple[int, ...]]:
    return array.ctypes.data, array.dtype.kind, array.itemsize, array.shape


def without_spare_axes(array: Array, labels: Sequence[int]) -> Array:
    """An array in the labels' shape, if it has more axes than one of channels explains, and those have length 1."""
    if len(array.shape) > len(labels) + 1 and math.prod(array.shape) == math.prod(labels):
        lengths = [length for length in array.shape if length != 1]
        if lengths == [length for length in labels if length != 1]:
            return array.reshape(tuple(labels))
    return array


def numbered(regions: "Regions", padded: bool, out: Array) -> Array:
    """Fill an `int32` array with each voxel's row, or -1. With `padded`, each frame's rows count from 0."""
    numbers = np.arange(len(regions))
    if padded:
        numbers -= np.repeat(regions._offsets[:-1], np.diff(regions._offsets))
    return regions._painted(numbers.astype(np.int32), -1, out)


def _pool_coarse(regions: "Regions", laid: Laid, reduce: Reduce, asked: int | str) -> NDArray[np.float64]:
    """Pool features that lie on a coarser grid, on the CPU. They and the labels are read whole."""
    from ._engine import shared_engine

    if not regions._is_in_this_process:
        raise NotImplementedError("features on a coarser grid cannot be used with Dask; slic_rs.regions takes them")
    given = _arrays.whole(laid.samples)
    nodata = laid.description.nodata if laid.description else None
    if regions._nodata != "none" and (nodata is not None or np.ma.is_masked(given)):
        raise _missing_on_a_coarser_grid(given.shape, regions.shape)
    samples = np.ma.filled(given.astype(np.float64, copy=False), math.nan)
    features = axes_of(samples.shape, regions.shape, regions._frame_axis, asked).as_batch(samples)
    features = np.ascontiguousarray(np.moveaxis(features, 1, -1))
    rows = numbered(regions, False, np.empty(regions.shape, np.int32))
    rows = np.ascontiguousarray(
        rows[None] if regions._frame_axis is None else np.moveaxis(rows, regions._frame_axis, 0)
    )
    values = np.empty((len(regions), features.shape[-1]))
    pooling = _native.Pooling(shared_engine([], "cpu"), _span(rows), len(regions), 0, True, False)
    pooling.pool(_span(features), reduce, _span(values), None)
    return values


@uncompiled
def pool_any(regions: "Regions", image: Array, reduce: Reduce, padded: bool, channel_axis: int | str) -> Array:
    """`Regions.pool`, for any image but a floating-point tensor."""
    laid = regions._laid(image, channel_axis)
    asked = channel_axis if laid.description is None or laid.channel_axis is None else laid.channel_axis
    shape = tuple(laid.samples.shape)
    ways = fitting_axes(shape, regions.shape, regions._frame_axis, asked)
    if ways and _lengths(shape, ways[0].channels) != regions.shape:
        values = _pool_coarse(regions, laid, reduce, asked)
    else:
        laid = laid._replace(channel_axis=ways[0].channels) if ways else laid
        values = regions._measure("pool", laid) if reduce == "mean" else regions._measure("intensities", laid)[reduce]
    if not padded:
        return regions._kind.from_numpy(regions._labels, values)
    mask = padding_mask(regions._offsets)
    table = np.zeros(mask.shape + values.shape[1:])
    table[mask] = values
    return Padded(**regions._like_labels({"values": table, "mask": mask}))


def padding_mask(frame_offsets: NDArray[np.int64]) -> NDArray[np.bool_]:
    counts = np.diff(frame_offsets)
    mask: NDArray[np.bool_] = np.arange(counts.max(initial=0)) < counts[:, None]
    return mask
