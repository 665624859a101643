"""Lays the arrays that go with an image, such as masks and features, on the voxels of its labels."""

from typing import NamedTuple

from . import _native, _xarray
from ._arrays import Array, as_array
from ._description import Description
from ._files import ImageFile
from ._views import part_of
from .errors import InputError


class Target(NamedTuple):
    """Where labels lie."""

    grid: _native.Grid
    template: _xarray.Template | None = None


class Laid(NamedTuple):
    """An array that has been laid on labels."""

    samples: Array
    description: Description | None
    channel_axis: int | None


def description_of(array: Array) -> Description | None:
    """What a file or a `DataArray` says of itself. Other arrays say nothing."""
    if isinstance(array, ImageFile):
        return array._description
    return _xarray.description_of(array) if _xarray.is_data_array(array) else None


def channel_names_of(array: Array, channel_axis: int | None) -> list[str]:
    """What a file or a `DataArray` calls the channels along this axis, or nothing."""
    if isinstance(array, ImageFile):
        return (array.channel_names or []) if array.channel_axis == channel_axis else []
    return (
        _xarray.channel_names(array, channel_axis) if _xarray.is_data_array(array) and channel_axis is not None else []
    )


def as_it_is(array: Array, channel_axis: int | None = None) -> Laid:
    return Laid(as_array(array), description_of(array), channel_axis)


def laid_on(array: Array, target: Target, channel_axis: int | None = None) -> Laid:
    """An array, turned and cut to the labels' voxels. One that says that it lies elsewhere is refused."""
    if isinstance(array, ImageFile):
        return _file_on(array, target.grid, channel_axis)
    if target.template and _xarray.is_data_array(array):
        channels = None if channel_axis is None else array.dims[channel_axis]
        array = target.template.lay(array, channels)
        channel_axis = None if channels is None else array.dims.index(channels)
    return _array_on(as_it_is(array, channel_axis), target.grid)


def mask_on(mask: Array, target: Target, frame_axis: int | None) -> Laid:
    """A mask for all the frames, or for one. A file's may have another resolution."""
    grids = [target.grid] if frame_axis is None else [target.grid, target.grid.without_axis(frame_axis)]
    if target.template and _xarray.is_data_array(mask):
        mask = target.template.lay(mask, None)
    own = as_it_is(mask)
    grid = _grid_of(own)
    best = min(grids, key=lambda each: (_MISFITS.get(grid.fit(each)[0], 0), len(each.shape) != len(grid.shape)))
    if isinstance(mask, ImageFile):
        return as_it_is(mask if grid.fit(best)[0] == "same" else mask._laid_on(best, None))
    return _array_on(own, best)


_MISFITS = {"resampled": 1, "elsewhere": 2}


def _grid_of(array: Laid) -> _native.Grid:
    """That of an array's voxels, without its channels."""
    grid = (array.description and array.description.grid) or _native.Grid.bare(array.samples.shape)
    return grid.without_channels(array.channel_axis)


def _file_on(file: ImageFile, target: _native.Grid, channel_axis: int | None) -> Laid:
    """Labels of one level of a pyramid take that level."""
    fit, _, reason = _grid_of(as_it_is(file, channel_axis)).fit(target)
    if fit == "same":
        return as_it_is(file, channel_axis)
    for level in [file] if fit not in _MISFITS else file._levels():
        if _grid_of(as_it_is(level, channel_axis)).fit(target)[0] not in _MISFITS:
            laid = level._laid_on(target, channel_axis)
            return as_it_is(laid, laid.channel_axis if isinstance(laid.channel_axis, int) else None)
    raise InputError(f"{file._name} does not lie on the labels of shape {tuple(target.shape)}: {reason}")


def _array_on(array: Laid, target: _native.Grid) -> Laid:
    grid = _grid_of(array)
    fit, box, reason = grid.fit(target)
    if fit == "same" or (fit in _MISFITS and array.description is None):
        # The engine refuses a bare array of the wrong shape.
        return array
    box = box or [(0, length) for length in grid.shape]
    part = grid.cropped(box)
    axes = _without_spare_axes(part.shape, target.shape)
    for axis in reversed(range(len(box))):
        part = part if axis in axes else part.without_axis(axis)
    if fit in _MISFITS or part.fit(target)[0] != "same":
        if array.description is None:
            return array
        reason = reason or "its axes have another order or direction; transpose or reverse it"
        raise InputError(f"an array does not lie on the labels of shape {tuple(target.shape)}: {reason}")

    channel_axis = array.channel_axis
    if channel_axis is not None:
        box.insert(channel_axis, (0, array.samples.shape[channel_axis]))
        axes = sorted([channel_axis, *(axis + (axis >= channel_axis) for axis in axes)])
        channel_axis = axes.index(channel_axis)
    description = array.description and array.description._replace(grid=None)
    return Laid(part_of(array.samples, box, axes), description, channel_axis)


def _without_spare_axes(shape: list[int], target: list[int]) -> list[int]:
    """The axes of a shape, less those of length 1 that the target lacks."""
    kept: list[int] = []
    for axis, length in enumerate(shape):
        if length != 1 or target[len(kept) : len(kept) + 1] == [1]:
            kept.append(axis)
    return kept
