"""xarray's `DataArray`: its samples, what it says of them, and results that have its coordinates."""

import json
import sys
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._description import Description, Plan
from ._kinds import Array, foreign_kind
from ._sources import is_of, library_of
from .errors import InputError

DataArray: TypeAlias = Any

RECORD_KEY = "slic_options"
# The attributes that name the value of missing samples, until xarray has decoded those to NaN.
NODATA_KEYS = ("_FillValue", "missing_value", "nodata")
# How far apart two coordinates may be and count as one, as a share of the step.
TOLERANCE = 0.1


def is_data_array(array: object) -> bool:
    return is_of("xarray", "DataArray", array)


class _Unloaded:
    """A variable that xarray reads from its file when it is sliced."""

    def __init__(self, variable: Any) -> None:
        self._variable = variable
        self.shape = variable.shape
        self.dtype = variable.dtype
        preferred = variable.encoding.get("preferred_chunks", {})
        self.chunks = tuple(preferred.get(dimension, 1) for dimension in variable.dims)

    def __getitem__(self, key: Any) -> Any:
        return self._variable[key].values


def samples_of(array: DataArray) -> Array:
    """The array that holds the samples. Unlike `.data`, this loads no file."""
    held = array.variable._data
    if isinstance(held, np.ndarray) or foreign_kind(held.__class__) or library_of(held).startswith("dask"):
        return held
    return _Unloaded(array.variable)


def _coordinates(array: DataArray, dimension: Hashable) -> tuple[NDArray[np.float64] | None, str | None]:
    """The numbers along a dimension and their unit, if it has any."""
    if dimension not in array.coords:
        return None, None
    coordinate = array.coords[dimension]
    values = np.asarray(coordinate)
    if values.dtype.kind in "mM":
        return (values - values[:1]) / np.timedelta64(1, "s"), "s"
    if values.dtype.kind not in "iuf":
        return None, None
    unit = coordinate.attrs.get("units", coordinate.attrs.get("unit"))
    return values.astype(np.float64), unit if isinstance(unit, str) else None


def _grid_mapping(array: DataArray) -> str | None:
    """The coordinate that has the reference system, by the CF conventions."""
    name = array.encoding.get("grid_mapping", array.attrs.get("grid_mapping", "spatial_ref"))
    return name if isinstance(name, str) and name in array.coords else None


def _nodata(array: DataArray) -> float | None:
    named = [np.ravel(array.attrs[key]) for key in NODATA_KEYS if key in array.attrs]
    return next((float(values[0]) for values in named if values.size and values.dtype.kind in "iuf"), None)


def channel_names(array: DataArray, axis: int) -> list[str]:
    """The coordinates along an axis if they are text, or else the bands' descriptions as rioxarray keeps them."""
    dimension = array.dims[axis]
    if dimension in array.coords and array.coords[dimension].dtype.kind in "OSTU":
        return [str(name) for name in array.coords[dimension].values.astype(str)]
    names = array.attrs.get("long_name")
    return (
        [str(name or "") for name in names]
        if isinstance(names, tuple | list) and len(names) == array.shape[axis]
        else []
    )


def _record(array: DataArray) -> dict[str, Any]:
    """The record of labels, with the axis of their frames as a number."""
    try:
        record = json.loads(array.attrs[RECORD_KEY])
    except (KeyError, TypeError, ValueError):
        return {}
    if not isinstance(record, dict):
        return {}
    frames = record.get("frames")
    axes = {name: axis for axis, dimension in enumerate(array.dims) for name in (str(dimension), axis)}
    return record | {"frames": axes.get(frames) if array.ndim > 2 and isinstance(frames, str | int) else None}


def description_of(array: DataArray) -> Description:
    axes = [(str(dimension), *_coordinates(array, dimension)) for dimension in array.dims]
    mapping = _grid_mapping(array)
    system = array.coords[mapping].attrs.get("crs_wkt") if mapping else None
    description = Description(_native.Grid.of_axes(array.shape, axes, system), nodata=_nodata(array))
    if not (record := _record(array)):
        return description
    has_labelling = record["frames"] is not None or "start_label" in record
    labelling = (record["frames"], int(record.get("start_label") != 0)) if has_labelling else None
    return description._replace(labelling=labelling, record=json.dumps(record))


class Template:
    """The dimensions and coordinates of labels, without their samples."""

    def __init__(self, array: DataArray) -> None:
        self.dimensions: tuple[Hashable, ...] = array.dims
        self._coordinates = array.coords.to_dataset().coords
        self._grid_mapping = _grid_mapping(array)

    @classmethod
    def for_labels(cls, image: DataArray, plan: Plan) -> "Template":
        """That of the labels that a job makes of an image."""
        completed = plan.completed
        if completed.channel_axis is not None:
            channels = image.dims[completed.channel_axis]
            of_channels = [name for name, values in image.coords.items() if channels in values.dims]
            image = image.drop_vars(of_channels).isel({channels: 0})
        return cls(image[tuple(slice(*ends) for ends in completed.crop or ())])

    def filled(self, values: Array, record: str | None = None) -> DataArray:
        """An array of these values, which may have a further axis of channels."""
        dimensions = [*self.dimensions, "channel" if "channel" not in self.dimensions else "value"]
        array = sys.modules["xarray"].DataArray(values, self._coordinates, dimensions[: len(values.shape)])
        array.name = None
        if self._grid_mapping:
            array.encoding["grid_mapping"] = self._grid_mapping
        if record is not None:
            array.attrs[RECORD_KEY] = self._lasting(record)
        return array

    def _lasting(self, record: str) -> str:
        """A record that stays true when the array is sliced or transposed: it names the frames, and has no crop."""
        options = json.loads(record)
        options.pop("crop", None)
        if options.get("frames") is not None:
            options["frames"] = str(self.dimensions[options["frames"]])
        return json.dumps(options)

    def lay(self, array: DataArray, channels: Hashable | None) -> DataArray:
        """Turn and cut an array to these coordinates, as far as it has their dimensions. Its channels come last."""
        spare = [name for name, length in array.sizes.items() if length == 1 and name not in self.dimensions]
        squeezed = array.squeeze([name for name in spare if name != channels], drop=True)
        if not set(squeezed.dims) <= {*self.dimensions, channels}:
            return array
        shared = [name for name in self.dimensions if name in squeezed.dims and name != channels]
        cuts = {name: self._cut(squeezed, name) for name in shared}
        return squeezed.isel(cuts).transpose(*shared, ...)

    def _cut(self, array: DataArray, dimension: Hashable) -> slice:
        if dimension not in array.coords or dimension not in self._coordinates:
            return slice(None)
        own = np.asarray(array.coords[dimension])
        wanted = np.asarray(self._coordinates[dimension])
        for start in _where_equal(own, wanted[:1], _step(own)):
            for step in (1, -1):
                stop = start + step * len(wanted)
                cut = slice(start, None if stop < 0 else stop, step)
                if len(own[cut]) == len(wanted) == len(_where_equal(own[cut], wanted, _step(own))):
                    return cut
        raise InputError(
            f"an array lies elsewhere: along {dimension!r} it has {len(own)} coordinates from {own[0]} to {own[-1]}, "
            f"and the labels have {len(wanted)} from {wanted[0]} to {wanted[-1]}; use reindex_like or interp_like"
        )


def _step(coordinates: NDArray[Any]) -> float:
    """The least distance between coordinates, which is 0 unless they are numbers."""
    if coordinates.dtype.kind not in "iuf" or len(coordinates) < 2:
        return 0
    return float(np.abs(np.diff(coordinates.astype(np.float64))).min())


def _where_equal(own: NDArray[Any], wanted: NDArray[Any], step: float) -> list[int]:
    if step and wanted.dtype.kind in "iuf":
        are_equal = np.abs(own.astype(np.float64) - wanted) <= TOLERANCE * step
    else:
        are_equal = own == wanted
    return [int(index) for index in np.flatnonzero(are_equal)]
