"""Writes labels and images, in place where they say where they lie."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arrays, _matching, _native, _storage
from ._arrays import Array
from ._attempts import attempt
from ._components import Components
from ._description import Description
from ._files import Path
from ._kinds import foreign_kind
from ._progress import tell_of_wait
from ._regions import Coarsening, Regions
from ._results import Segmentation
from ._slabs import Reader
from ._views import View
from ._watch import Watch
from .errors import InputError


class WriteOptions(TypedDict, total=False):
    axes: str | None
    voxel_size: Sequence[float] | None
    unit: str | None
    attributes: Mapping[str, str]
    overwrite: bool


class _TooLarge(InputError):
    """A label does not fit the type that is being written."""


def _own_description(source: Any) -> Description | None:
    if isinstance(source, Segmentation | Coarsening | Components | Regions):
        return source._description
    return _matching.description_of(source)


def _channel_axis(description: Description, shape: Sequence[int], rank: int) -> int | None:
    """That of an array of `shape`, of which labels would have `rank` axes."""
    if len(shape) <= rank:
        return None
    described = description.grid and description.grid.channel_axis
    return len(shape) - 1 if described is None else described


def _description_like(like: Any, shape: Sequence[int]) -> Description:
    """For an array of this shape, with no channels, that lies where `like` does and has its frames."""
    description = _own_description(like)
    if description is None or description.grid is None:
        raise TypeError(f"like is a {type(like).__name__}, but must be an ImageFile, a DataArray or a result")
    grid = description.grid.without_channels(_channel_axis(description, description.grid.shape, len(shape)))
    if grid.shape != list(shape):
        raise InputError(f"like has the shape {tuple(grid.shape)} apart from channels, but must have {tuple(shape)}")
    frames = json.loads(description.record or "{}").get("frames")
    return Description(grid, record=None if frames is None else json.dumps({"frames": frames}))


def spare_inputs(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse a path that would replace any of these files, under whatever name."""
    if replaced := _native.replaced_input(path, list(dict.fromkeys(inputs))):
        raise InputError(f"{os.fspath(path)} would replace an input, {os.fspath(replaced)}, which is being read")


def refuse_to_replace(path: Path, array: Array, results: Sequence[Any]) -> None:
    """Refuse a path that would replace what is being read, or the file that any of these results came from."""
    inputs: list[Path] = [place.path for place in _storage.places_of(array) if place.path]
    for result in results:
        part = result._plan.part if isinstance(result, Segmentation) else getattr(result, "_part", None)
        inputs += part.paths if part else ()
    spare_inputs(path, inputs)


def _copy(reader: Reader, writer: _native.FileWriter, convert: Callable[[Any], NDArray[Any]], watch: Watch) -> None:
    try:
        with watch:
            for samples in reader:
                writer.write(convert(samples).view(np.uint8))
        writer.finish(tell_of_wait)
    finally:
        writer.discard()


def _reader(array: Array, fill: float | None) -> Reader:
    return Reader(_arrays.to_numpy(array) if foreign_kind(array.__class__) else array, fill=fill)


def _as_labels(samples: NDArray[Any], dtype: type[np.integer[Any]], background: int) -> NDArray[Any]:
    if samples.dtype.kind not in "biuf":
        raise TypeError(f"the labels have the type {samples.dtype}, but must be integers")
    if samples.dtype.kind == "f":
        samples = np.where(np.isnan(samples), background, samples)
        if (fractions := samples[samples != np.floor(samples)]).size:
            raise TypeError(f"the labels hold {fractions[0]}, but must be integers")
    with np.errstate(invalid="ignore"):
        labels = samples.astype(dtype, copy=False)
    if labels is not samples and (labels != samples).any():
        raise _TooLarge("the labels do not fit int32 or uint32; write them with write_image")
    return labels


def write_labels(
    path: Path,
    labels: Segmentation | Coarsening | Components | Array,
    *,
    like: Any = None,
    dtype: DTypeLike | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Write labels as .npy, .tif, .ome.tif, .h5, .nxs, .zarr, .ome.zarr, .nii, .nii.gz or .mrc.

    The file takes its name only when it is whole. Stored arrays are copied by slabs.

    Parameters
    ----------
    path : path
        A name such as "workspace.h5:/supervoxels" adds or replaces that dataset, and keeps the rest.
    labels : Segmentation, Coarsening, Components or array of whole numbers
        A result, a `DataArray` or an `ImageFile` is written in its place, with the record of its frames and its first
        label. A bare array, such as a result's `.labels`, has neither. Masked labels and NaN become the background.
    like : ImageFile, DataArray, Segmentation or Regions, optional
        Gives the labels its axes, its place and its frames.
    dtype : integer type, optional
        The type to store, which is refused if a label does not fit. By default it has 32 bits.
    axes : str, optional
        A letter for each axis but the channels', such as "TZYX". A bare array of four axes needs it.
    voxel_size : sequence of float, optional
    unit : str, optional
        That of the voxel size, such as "um".
    attributes : dict, optional
        Text to record.
    overwrite : bool
        Whether it may replace a whole HDF5 file or Zarr group, or an array in one that is not an earlier result.
    """
    if isinstance(like, Segmentation) and labels is like.labels:
        labels, like = like, None
    array = _arrays.as_array(labels.labels if isinstance(labels, Segmentation | Coarsening | Components) else labels)
    description = _own_description(labels) or Description()
    if like is not None:
        placed = _description_like(like, array.shape)
        description = description._replace(grid=placed.grid, record=description.record or placed.record)
    if isinstance(labels, Segmentation):
        description = description._replace(nodata=labels.summary.outside_label)
    refuse_to_replace(path, array, [labels, like])

    background = description.labelling[1] - 1 if description.labelling else 0
    reader = _reader(array, background)
    watch = Watch(array)

    stored = None if dtype is None else np.dtype(dtype)

    def write(given: type[np.integer[Any]]) -> None:
        writer = _native.FileWriter(
            path, reader.shape, np.dtype(given), True, False, description, label_type=stored, **options
        )
        _copy(reader, writer, lambda samples: _as_labels(samples, given, background), watch)

    def write_in_a_type_that_fits(_: bool) -> None:
        if reader.dtype.kind in "if":
            try:
                return write(np.int32)
            except _TooLarge:
                pass
        return write(np.uint32)

    attempt(write_in_a_type_that_fits)


def _guessed_channel_axis(shape: tuple[int, ...], axes: str | None) -> int | None:
    has_channels = len(shape) > len(axes) if axes else len(shape) == 4 or shape[2:] == (3,)
    return len(shape) - 1 if has_channels else None


def write_image(
    path: Path, image: Array, *, channels_last: bool | None = None, like: Any = None, **options: Unpack[WriteOptions]
) -> None:
    """Write an image as `write_labels` does, in its own type. A 2D one of 8 or 16 bits may be a .png too.

    The channels of an `ImageFile` or a `DataArray` are those that it names, and are written last. In a bare array the
    last axis holds channels in the shape (H, W, 3), and where it is one more than `axes`, than those of `like`, or
    than three. `channels_last` overrides all that. Masked samples become NaN, so integers that have any become floats.
    """
    array = _arrays.as_array(image)
    shape = tuple(array.shape)
    description = _matching.description_of(image) or Description()
    model = None if like is None else _own_description(like)
    if channels_last is not None:
        channel_axis = len(shape) - 1 if channels_last else None
    elif description.grid:
        channel_axis = _native.channel_axis(description, shape, None)
    elif model and model.grid:
        channel_axis = _channel_axis(
            Description(), shape, len(model.grid.without_channels(model.grid.channel_axis).shape)
        )
    else:
        channel_axis = _guessed_channel_axis(shape, options.get("axes"))

    axes = [axis for axis in range(len(shape)) if axis != channel_axis]
    if like is not None:
        description = _description_like(like, [shape[axis] for axis in axes])._replace(nodata=description.nodata)
    elif description.grid:
        description = description._replace(grid=description.grid.without_channels(channel_axis))
    if channel_axis is not None and channel_axis != len(axes):
        array = View(array, order=[*axes, channel_axis])
    refuse_to_replace(path, array, [like])

    reader = _reader(array, np.nan)
    watch = Watch(array)

    def write(_: bool) -> None:
        described = description._replace(nodata=np.nan) if reader.is_masked else description
        has_channels = channel_axis is not None
        writer = _native.FileWriter(path, reader.shape, reader.dtype, False, has_channels, described, **options)
        _copy(reader, writer, _as_stored, watch)

    attempt(write)


def _as_stored(samples: NDArray[Any]) -> NDArray[Any]:
    # NumPy takes any byte but 0 for true.
    return samples.view(np.uint8) != 0 if samples.dtype == np.bool_ else samples
