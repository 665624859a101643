"""The one mask of a job, from the `mask` argument, a file's own mask, and the samples that an image has masked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native, _xarray
from ._arrays import as_array
from ._description import Plan
from ._files import ImageFile
from ._kinds import Array, foreign_kind
from ._matching import Target, description_of, mask_on
from ._slabs import Box, Reader, grain_of, read_box, values_of


class Mask(NamedTuple):
    """An array that is zero outside."""

    samples: Array
    nodata: float | None = None
    """A further value that is outside. If there is one, NaN is outside too."""

    def inside(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Where a part of the samples is inside."""
        values = np.ma.filled(values, 0)
        inside: NDArray[np.bool_] = values != 0
        if self.nodata is not None:
            inside &= (values != self.nodata) & (values == values)
        return inside


def masks_of(image: Array, mask: Array | None, plan: Plan) -> list[Mask]:
    """The masks that are known before any sample is read, each on the voxels of the labels or of the whole image."""
    given = [] if mask is None else [mask]
    if isinstance(image, ImageFile) and image._uses_its_mask(plan.options.keeps_nodata):
        given.append(image._own_mask())
    return [_mask(each, image, plan) for each in given]


def _mask(mask: Array, image: Array, plan: Plan) -> Mask:
    samples = as_array(mask)
    description = description_of(mask)
    if description is None and 1 not in samples.shape:
        return Mask(samples)
    grid = plan.label_description.grid
    assert grid is not None
    template = _xarray.Template.for_labels(image, plan) if _xarray.is_data_array(image) else None
    samples = mask_on(mask, Target(grid, template), plan.completed.labelling[0]).samples
    if description is None or plan.options.keeps_nodata:
        return Mask(samples)
    has_floats = np.dtype(mask.dtype).kind == "f"
    return Mask(samples, description.nodata or (np.nan if has_floats else None))


def _shifted(part: slice, start: int) -> tuple[int, int]:
    return start + part.start, start + part.stop


class Unmasked:
    """A stored array of the labels' shape, which is true where an image has all the channels that a job uses."""

    dtype = np.dtype(bool)

    def __init__(self, image: Array, completed: _native.Completed) -> None:
        found = completed.arrangement(None)
        self._image = image
        self._ends: Box = found["ends"]
        self._picks: list[int] | None = found["picks"]
        self._channel_axis = completed.channel_axis
        self._axes = [axis for axis in range(len(image.shape)) if axis != self._channel_axis]
        self.shape = tuple(completed.label_shape)
        self.chunks = tuple(grain_of(image, axis) for axis in self._axes)
        channels = 1 if self._channel_axis is None else image.shape[self._channel_axis]
        # A stored image's slice has samples of up to 8 bytes beside its mask.
        self._sample_bytes = channels * (1 if isinstance(image, np.ndarray) else 9)

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[np.bool_]:
        box = list(self._ends)
        for axis, part in zip(self._axes, key, strict=True):
            box[axis] = _shifted(part, box[axis][0])
        is_masked = np.ma.getmaskarray(read_box(self._image, box))
        if self._picks is not None:
            is_masked = is_masked.take(self._picks, self._channel_axis)
        if self._channel_axis is not None:
            is_masked = np.asarray(is_masked.any(self._channel_axis))
        return ~is_masked


def masked_samples(image: Array, completed: _native.Completed, memory_limit: int | None) -> list[Mask]:
    """An image's masked samples as a mask. A mask changes where the seeds go, so there is none unless it must be."""
    unmasked = Unmasked(image, completed)
    return [] if all(slab.all() for slab in Reader(unmasked, memory_limit)) else [Mask(unmasked)]


class Joined:
    """A stored array of the labels' shape, which is true inside all of some masks."""

    dtype = np.dtype(bool)

    def __init__(self, masks: Sequence[Mask], completed: _native.Completed) -> None:
        on_host = [values_of(mask.samples) if foreign_kind(mask.samples.__class__) else mask.samples for mask in masks]
        self._masks = [mask._replace(samples=samples) for mask, samples in zip(masks, on_host, strict=True)]
        self._ends: list[Box] = [completed.arrangement(samples.shape)["mask_ends"] for samples in on_host]
        self._frame_axis = completed.labelling[0]
        self.shape = tuple(completed.label_shape)
        whole = [samples for samples in on_host if len(samples.shape) == len(self.shape)]
        self.chunks = tuple(max((grain_of(each, axis) for each in whole), default=1) for axis in range(len(self.shape)))
        self._sample_bytes = 2 + max(getattr(each, "_sample_bytes", each.dtype.itemsize) for each in on_host)
        self._working_memory = sum(getattr(samples, "_working_memory", 0) for samples in on_host)

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[np.bool_]:
        joined = np.ones([part.stop - part.start for part in key], bool)
        for mask, ends in zip(self._masks, self._ends, strict=True):
            # A mask for one frame serves them all.
            lacking_axis = self._frame_axis if len(ends) < len(key) else None
            parts = [part for axis, part in enumerate(key) if axis != lacking_axis]
            box = [_shifted(part, start) for part, (start, _) in zip(parts, ends, strict=True)]
            inside = mask.inside(read_box(mask.samples, box))
            joined &= inside if lacking_axis is None else np.expand_dims(inside, lacking_axis)
        return joined


def one_mask(masks: Sequence[Mask], plan: Plan) -> Array:
    """An array that is zero outside any of one mask or more."""
    return masks[0].samples if len(masks) == 1 and masks[0].nodata is None else Joined(masks, plan.completed)
